from homarus.cli import main

main()
