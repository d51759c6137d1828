"""The web page: rendered on the server, from the same functions that the command line calls."""
