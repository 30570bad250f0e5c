"""The agents' tools, by MCP over streamable HTTP. It keeps no session, so any server of a store can take any call."""

from typing import Any

from mcp.server import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from nafuda.backend.base import Backend
from nafuda.backend.pool import Pool
from nafuda.backend.server import ServerBackend
from nafuda.base.environment import CallerHints
from nafuda.mcp import server
from nafuda.mcp.tools import TOOLBOX


def session_manager(pool: Pool) -> StreamableHTTPSessionManager:
    """Return the handler of /mcp, which runs each tool call as the request's token."""

    def backend_for(call: ServerRequestContext[Any], session: str | None) -> Backend:
        request = call.request
        assert request
        # Whoever calls a tool is in a client, and so is never taken for the person.
        hints = CallerHints(
            request.headers.get("nafuda-agent") or None, (session,) if session else (), in_client=True
        )
        return ServerBackend(
            pool, request.state.bearer, hints, branch=request.query_params.get("branch") or None
        )

    return StreamableHTTPSessionManager(
        server.build(TOOLBOX, backend_for), json_response=True, stateless=True
    )
