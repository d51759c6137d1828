"""The agent: one loop, its context, its consolidator and its tools."""
