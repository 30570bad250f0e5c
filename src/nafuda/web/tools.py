"""The agents' tools, by MCP over streamable HTTP. It keeps no session, so any server of a store can take any call."""

from typing import Any

from mcp.server import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from nafuda.base.environment import Claim
from nafuda.link.connection import Link
from nafuda.link.pool import Pool
from nafuda.link.served import ServedLink
from nafuda.mcp import server
from nafuda.mcp.tools import TOOLBOX


def manager(pool: Pool) -> StreamableHTTPSessionManager:
    def link_for(call: ServerRequestContext[Any], session: str | None) -> Link:
        request = call.request
        assert request
        # Whoever calls a tool is in a client, and so is never taken for the person.
        claim = Claim(
            request.headers.get("nafuda-agent") or None, (session,) if session else (), in_client=True
        )
        return ServedLink(
            pool, request.state.bearer, claim, branch=request.query_params.get("branch") or None
        )

    return StreamableHTTPSessionManager(server.build(TOOLBOX, link_for), json_response=True, stateless=True)
