"""Memory and rules for coding agents: hooks, an MCP server, and the setup of both."""
