"""Working with coding clients: their sessions, what they may be told, and their setup."""
