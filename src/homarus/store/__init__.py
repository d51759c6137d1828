"""The home folder: its files, their history, transcripts and state."""
