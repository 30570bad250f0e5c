"""What a request must pass before any route sees it: a good token, the rate limit and the size limit.

A path needs a token unless it is listed as public, so a new route cannot be left unguarded. What a token may do is
decided further down, in backend/server.py.
"""

import base64
import logging
from contextlib import suppress

from anyio import move_on_after, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nafuda.backend import tokens, wire
from nafuda.backend.pool import Pool
from nafuda.backend.tokens import Bearer
from nafuda.base.authors import HUMAN
from nafuda.base.errors import Error, StoreError
from nafuda.store import projects
from nafuda.store.tokens import Token
from nafuda.web.console import sign_in
from nafuda.web.limits import Limits
from nafuda.web.responses import error_response

PUBLIC_PATHS = ("/", "/health", "/openapi.json")
CONSOLE_PATH = "/console"
_PUBLIC_PREFIXES = tuple(CONSOLE_PATH + path for path in sign_in.PUBLIC_PATHS)
_DISCARD_SECONDS = 1


class AccessMiddleware:
    """Checks a request, and leaves its token in `state.bearer`."""

    def __init__(self, app: ASGIApp, pool: Pool, limits: Limits) -> None:
        self._app, self._pool, self._limits = app, pool, limits
        self._known: dict[str, Bearer] = {}  # by text

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_public(scope["path"]):
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        try:
            text = _read_token(request)
            if _runs_small_operation(request) and (bearer := self._known.get(text)):
                send = self._checking_on_refusal(text, scope, receive, send)
            else:
                bearer = await self._look_up(text)
            token = bearer.token
            self._limits.spend(token.id)
            if _is_console(request):
                sign_in.require_person(token)
            limit = _max_body_bytes(scope["path"], token)
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except (Error, HTTPException) as error:
            if "expect" not in request.headers:  # else the client is holding its body back
                await _discard_body(receive)
            if _is_console(request):
                return await sign_in.refusal_page(request, error, CONSOLE_PATH)(scope, receive, send)
            return await error_response(error)(scope, receive, send)
        request.state.bearer = bearer
        return await self._app(scope, _limit_body(receive, limit), send)

    async def _look_up(self, text: str) -> Bearer:
        self._known.pop(text, None)
        self._known[text] = bearer = await to_thread.run_sync(_authenticate, self._pool, text)
        return bearer

    def _checking_on_refusal(self, text: str, scope: Scope, receive: Receive, send: Send) -> Send:
        """Wrap `send` to look the token up on any 4xx, so that a revoked token gets a 401 whatever else is wrong."""
        is_replaced = False

        async def checking(message: Message) -> None:
            nonlocal is_replaced
            if 400 <= message.get("status", 0) < 500:
                try:
                    with suppress(StoreError):
                        await self._look_up(text)
                except tokens.TokenRefused as error:
                    is_replaced = True
                    await error_response(error)(scope, receive, send)
            if not is_replaced:
                await send(message)

        return checking


def _runs_small_operation(request: HTTPConnection) -> bool:
    """Whether a cached token will do, since the body is small and the operation checks the token itself."""
    return (
        request.scope["path"].startswith(("/v1/", wire.ROUTE))
        and "transfer-encoding" not in request.headers
        and int(request.headers.get("content-length", 0)) <= wire.MAX_BODY_BYTES
    )


def _authenticate(pool: Pool, text: str) -> Bearer:
    def look_up() -> Bearer:
        with pool.borrow(write=False) as db, db.transaction(write=False):
            token = tokens.authenticate(db, text)
            project = projects.get(db, token.project)
            assert project
            return Bearer(text, token, project.owner)

    with suppress(StoreError):
        return look_up()
    try:
        return look_up()  # on a new connection, in case the database has only restarted
    except StoreError as error:
        # The cause names the store, and this caller is not yet known.
        logging.getLogger(__name__).warning("%s", error)
        raise StoreError(
            "The server's store is busy or out of reach; its log has the cause. Try again."
        ) from None


def _read_token(request: HTTPConnection) -> str:
    if _is_console(request) and (signed_in := sign_in.read_token(request)):
        return signed_in
    scheme, _, text = request.headers.get("authorization", "").partition(" ")
    # A browser sends its password to any page that asks. Only the console refuses other sites' requests.
    if scheme.lower() == "basic" and _is_console(request):
        with suppress(ValueError):
            scheme, text = "bearer", base64.b64decode(text).decode().rpartition(":")[2]
    if scheme.lower() != "bearer" or not text.strip():
        raise tokens.TokenRefused(
            "This needs a token. Send `Authorization: Bearer TOKEN`, with one from `nafuda token add NAME`."
        )
    return text.strip()


def _is_public(path: str) -> bool:
    return path in (*PUBLIC_PATHS, CONSOLE_PATH) or path.startswith(_PUBLIC_PREFIXES)


def _is_console(request: HTTPConnection) -> bool:
    return f"{request.scope['path']}/".startswith(f"{CONSOLE_PATH}/")


def _max_body_bytes(path: str, token: Token) -> int:
    may_import = token.type == HUMAN and not token.read_only and path.startswith(wire.ROUTE)
    return wire.MAX_STREAM_BYTES if may_import else wire.MAX_BODY_BYTES


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The request is past the limit of {limit // 2**20:,} MiB. Send less.")


def _limit_body(receive: Receive, limit: int) -> Receive:
    """Enforce the limit on a body that does not say how long it is."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit and message.get("more_body"):
            await _discard_body(receive)
        _check_size(size, limit)
        return message

    return counting


async def _discard_body(receive: Receive) -> None:
    """Read what is still coming. Closing on it would reset the connection before the refusal is read."""
    with move_on_after(_DISCARD_SECONDS):
        while (await receive()).get("more_body"):
            pass
