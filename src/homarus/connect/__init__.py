"""The two ways in which a coding client calls Homarus: hooks, and an MCP server."""
