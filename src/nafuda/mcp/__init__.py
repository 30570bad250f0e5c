"""The MCP interface: the agents' eight `tools`, in a `toolbox`, and the `server` that offers one."""
