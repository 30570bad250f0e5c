"""LoreKit's memory server, emulated: `tools` are its MCP tools, and `operations` keep its entries as notes."""
