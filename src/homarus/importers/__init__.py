"""In from other tools, and out as a profile or an archive."""
