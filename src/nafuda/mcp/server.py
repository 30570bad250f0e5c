"""Serving a toolbox by MCP, and working out whose call each one is."""

from collections.abc import Callable
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from nafuda import __version__
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.base.events import SESSION_ARGUMENT
from nafuda.mcp.toolbox import Tool, Toolbox
from nafuda.mcp.tools import TOOLBOX

# Returns the caller's backend, given the request and the session that the before-tool hook named in it.
BackendFor = Callable[[ServerRequestContext[Any], str | None], Backend]
_JSON = "application/json"


def serve_stdio(backend: Backend, toolbox: Toolbox = TOOLBOX) -> None:
    """Serve the tools on standard input and output, until the client closes them."""

    def backend_for(_: object, session: str | None) -> Backend:
        # Whoever calls a tool is in a client, and so is never taken for the person. The server's
        # own variables may be stale, so they give the session only when the call does not.
        sessions = (session,) if session else backend.hints.sessions
        return backend.with_hints(backend.hints.replace(in_client=True, sessions=sessions))

    async def serve() -> None:
        server = build(toolbox, backend_for)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(serve)


def build(toolbox: Toolbox, backend_for: BackendFor) -> Server[Any]:
    """Return an MCP server for the toolbox, for any transport."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_to_mcp_tool(tool) for tool in toolbox.tools.values()])

    async def call_tool(
        request: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            toolbox.find(call.name)
        except Error as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        arguments = dict(call.arguments or {})
        session = arguments.pop(SESSION_ARGUMENT, None) or dict(call.meta or {}).get("sessionId")
        backend = backend_for(request, str(session) if session else None)
        result = await anyio.to_thread.run_sync(toolbox.call, backend, call.name, arguments)
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=result.text)],
            structured_content=result.structured,
            is_error=result.failed,
        )

    async def list_resources(*_: object) -> types.ListResourcesResult:
        offered = toolbox.resources.items()
        return types.ListResourcesResult(
            resources=[types.Resource(uri=uri, name=each.name, mime_type=_JSON) for uri, each in offered]
        )

    async def read_resource(
        request: ServerRequestContext[Any], asked: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if not (resource := toolbox.resources.get(asked.uri)):
            raise MCPError(types.INVALID_PARAMS, f"The resources are {', '.join(toolbox.resources)}.")
        try:
            text = await anyio.to_thread.run_sync(resource.read, backend_for(request, None))
        except Error as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        contents = types.TextResourceContents(uri=asked.uri, mime_type=_JSON, text=text)
        return types.ReadResourceResult(contents=[contents])

    return Server(
        "nafuda",
        version=__version__,
        instructions=toolbox.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources if toolbox.resources else None,
        on_read_resource=read_resource if toolbox.resources else None,
    )


def _to_mcp_tool(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        output_schema=tool.result_schema,
        annotations=types.ToolAnnotations.model_validate(tool.annotations),
    )
