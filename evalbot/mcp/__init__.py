"""The MCP server: evalbot for coding agents."""
