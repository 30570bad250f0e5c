"""The guard of a console on this machine: a link with a secret, which a browser trades for a cookie.

Every server on a host gets that host's cookies, whatever its port. So the console lives under a random path,
and its cookie is limited to that path: another local server that the person visits is never sent it.
"""

import secrets

from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nafuda.web.console.origin import HEADERS, is_foreign, plain_page

ADDRESS = "127.0.0.1"
_COOKIE = "nafuda_console"
_USE_THE_LINK = (
    "Open the whole link that <code>nafuda review --web</code> printed. Each start makes a new one."
)


class LoopbackGuard:
    """Middleware that lets in only a browser that has opened the secret link."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._port = app, port
        # Any other name for this address is a page's attempt to make it its own origin, through DNS.
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (ADDRESS, "localhost")}
        self._path = f"/{secrets.token_hex(8)}"
        self._secret, self._cookie = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._ticket: str | None = None

    @property
    def url(self) -> str:
        return self._url(self._secret)

    def single_use_url(self) -> str:
        """Return a link that works once, since other users can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(32)
        return self._url(self._ticket)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if response := self._intercept(HTTPConnection(scope)):
            return await response(scope, receive, send)
        return await self._app({**scope, "root_path": self._path}, receive, send)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Return the response to a request that must not reach the console, or None if it may."""
        path = request.scope["path"]
        if request.headers.get("host", "").lower() not in self._hosts:
            return plain_page(f"The console does not answer to this name. {_USE_THE_LINK}", 403)
        if path == "/" and request.scope["method"] == "GET" and "origin" not in request.headers:
            return self._log_in(request)
        if _matches(request.cookies.get(_COOKIE), self._cookie) and path.startswith(f"{self._path}/"):
            return None
        return plain_page(_USE_THE_LINK, 403)

    def _log_in(self, request: HTTPConnection) -> Response:
        """Trade the secret in the link for a cookie."""
        given, home = request.query_params.get("secret"), f"{self._path}/"
        if self._ticket and _matches(given, self._ticket):
            self._ticket = None
        elif not _matches(given, self._secret):
            return plain_page(_USE_THE_LINK, 403)
        response: Response = RedirectResponse(home, 303, HEADERS)
        if is_foreign(request.headers):
            # As from a terminal in a web page. A redirect would count as that page's request; a refresh is ours.
            response = plain_page(f'<a href="{home}">Go on to the console</a>.', 200)
            response.headers["Refresh"] = f"0; url={home}"
        response.set_cookie(_COOKIE, self._cookie, path=home, httponly=True, samesite="strict")
        return response

    def _url(self, secret: str) -> str:
        return f"http://{ADDRESS}:{self._port}/?secret={secret}"


def _matches(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode("utf-8", "replace"), secret.encode())
