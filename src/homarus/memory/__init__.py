"""Facts and their sources, index cards, samples, the diary, and forgetting."""
