"""The command line."""

import os
import sys


def main() -> None:
    # Bytes that are not UTF-8 would otherwise fail much later, far from their cause.
    arguments = [os.fsencode(argument).decode(errors="replace") for argument in sys.argv[1:]]
    at = 2 * (arguments[:1] == ["--agent"]) + "".join(arguments[:1]).startswith("--agent=")
    if arguments[at : at + 1] == ["hook"] and not {"-h", "--help"}.intersection(arguments):
        from homarus.connect import hook

        # Not through click, which exits 2 on bad usage: to a client, that means "block".
        hook.main(arguments[at + 1 :] + arguments[:at])
    from homarus.cli.root import cli
    from homarus.connect.connections import blocks_kept_current

    with blocks_kept_current():
        cli(arguments)
