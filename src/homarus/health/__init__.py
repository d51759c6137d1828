"""`status` and `doctor` as plain data, for the command line and the web page."""
