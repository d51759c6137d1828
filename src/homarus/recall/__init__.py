"""Finding the right line: one index of keywords and meanings over all that an agent knows."""
