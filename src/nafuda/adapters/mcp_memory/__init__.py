"""The MCP reference memory server, emulated: `tools` are its tools, and `operations` keep its graph as notes."""
