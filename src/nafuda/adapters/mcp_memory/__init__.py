"""The tools of the MCP reference memory server."""
