"""Facts, the wiki compiled from them, their sources, and forgetting."""
