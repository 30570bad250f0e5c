"""Everything that `nafuda serve` offers, as one ASGI application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from mcp.server import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager

from nafuda import __version__
from nafuda.backend import wire
from nafuda.backend.base import Backend
from nafuda.backend.pool import Pool
from nafuda.backend.server import ServerBackend
from nafuda.base.environment import CallerHints
from nafuda.base.errors import StoreError
from nafuda.mcp import server as mcp_server
from nafuda.mcp.tools import TOOLBOX
from nafuda.web import rpc, v1
from nafuda.web.console import app as console
from nafuda.web.limits import Limits
from nafuda.web.middleware import CONSOLE_PATH, AccessMiddleware
from nafuda.web.responses import EXCEPTION_HANDLERS, reply
from nafuda.web.v1 import changes, routes, schemas

# Nearly all of them wait for a connection. With fewer, writers queueing behind an import would shut readers out.
_MAX_THREADS = 256


def build(pool: Pool, rate: int, is_stopping: Callable[[], bool]) -> FastAPI:
    """Return the application. `rate` is requests a minute for each token. Streams end once `is_stopping`."""
    mcp = _mcp_handler(pool)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _MAX_THREADS
        async with mcp.run():
            yield

    def console_backend(request: Request) -> Backend:
        return ServerBackend(pool, request.state.bearer, CallerHints())

    app = FastAPI(
        title="nafuda",
        version="1",
        description=v1.__doc__,
        docs_url=None,  # those pages load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers=EXCEPTION_HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.pool, app.state.change_poller = pool, changes.ChangePoller(pool, is_stopping)
    app.state.limits = Limits(rate)
    app.add_route(wire.ROUTE + "{operation}", rpc.call_operation, ["POST"])
    app.add_route("/mcp", StreamableHTTPASGIApp(mcp))  # type: ignore[arg-type]
    app.add_api_route("/", about, tags=["server"], response_model=schemas.About)
    app.add_api_route(
        "/health",
        health,
        tags=["server"],
        response_model=schemas.Health,
        responses={503: {"model": schemas.Health}},
    )
    app.add_route("/health", health, ["HEAD"])  # as monitors ask
    app.include_router(routes.agents_router)
    app.include_router(routes.notes_router)
    app.include_router(changes.router)
    app.include_router(routes.mail_router)
    app.include_router(routes.plans_router)
    app.add_route(CONSOLE_PATH, lambda _: RedirectResponse(f"{CONSOLE_PATH}/"))
    app.mount(CONSOLE_PATH, console.build(console_backend, has_sign_in=True))
    app.add_middleware(AccessMiddleware, pool, app.state.limits)
    return app


def _mcp_handler(pool: Pool) -> StreamableHTTPSessionManager:
    """Return the handler of /mcp. It keeps no session, so any server of a store can take any call."""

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
        mcp_server.build(TOOLBOX, backend_for), json_response=True, stateless=True
    )


async def about() -> Response:
    """What this is. It needs no token, and does not touch the store."""
    return reply({"name": "nafuda", "version": __version__, "openapi": "/openapi.json"})


def health(request: Request) -> Response:
    """Whether the store answers. It needs no token."""
    try:
        with request.app.state.pool.borrow(write=False) as db, db.transaction(write=False):
            db.schema_version()
    except StoreError:
        return reply({"status": "unavailable"}, 503)
    return reply({"status": "ok"})
