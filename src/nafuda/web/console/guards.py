"""The console's two guards: against other sites, and against other users of this machine.

A browser sends a cookie to any port of a host, and calls that the same site. So a cookie shows whose browser
this is, and not which page is asking. SameOriginGuard reads that from `Sec-Fetch-Site` and `Origin`, which no
page can forge.

LoopbackGuard gives out a link with a secret, which a browser trades for a cookie. The console lives under a
random path, and the cookie is limited to that path, so another local server is never sent it.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS = "127.0.0.1"
_COOKIE = "nafuda_console"
_USE_THE_LINK = (
    "Open the whole link that <code>nafuda review --web</code> printed. Each start makes a new one."
)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form would send `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# For styles and scripts, which hold nothing of a project.
_STATIC_HEADERS = {"Cache-Control": "private, max-age=300"}


class SameOriginGuard:
    """Middleware that refuses other origins' requests, and adds the security headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _is_foreign(Headers(scope=scope)):
            text = 'Another site sent you here, so nothing was done. <a href="">Open this page yourself</a>.'
            return await _plain_page(text, 403)(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS | _STATIC_HEADERS if "etag" in headers else _HEADERS)
            await send(message)

        # A mount inside the console changes root_path, and links are made from the console's own.
        scope["console_path"] = scope.get("root_path", "")
        return await self._app(scope, receive, with_headers)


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
            return _plain_page(f"The console does not answer to this name. {_USE_THE_LINK}", 403)
        if path == "/" and request.scope["method"] == "GET" and "origin" not in request.headers:
            return self._log_in(request)
        if _matches(request.cookies.get(_COOKIE), self._cookie) and path.startswith(f"{self._path}/"):
            return None
        return _plain_page(_USE_THE_LINK, 403)

    def _log_in(self, request: HTTPConnection) -> Response:
        """Trade the secret in the link for a cookie."""
        given, home = request.query_params.get("secret"), f"{self._path}/"
        if self._ticket and _matches(given, self._ticket):
            self._ticket = None
        elif not _matches(given, self._secret):
            return _plain_page(_USE_THE_LINK, 403)
        response: Response = RedirectResponse(home, 303, _HEADERS)
        if _is_foreign(request.headers):
            # As from a terminal in a web page. A redirect would count as that page's request; a refresh is ours.
            response = _plain_page(f'<a href="{home}">Go on to the console</a>.', 200)
            response.headers["Refresh"] = f"0; url={home}"
        response.set_cookie(_COOKIE, self._cookie, path=home, httponly=True, samesite="strict")
        return response

    def _url(self, secret: str) -> str:
        return f"http://{ADDRESS}:{self._port}/?secret={secret}"


def _matches(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode("utf-8", "replace"), secret.encode())


def _is_foreign(headers: Headers) -> bool:
    """Whether another origin's page made the request. One with none of these headers came from no page."""
    site = headers.get("sec-fetch-site")
    if site == "same-origin":
        return False  # whatever a proxy has made of Host
    if site not in (None, "none"):
        return True
    source = headers.get("origin") or headers.get("referer")
    return source is not None and source.partition("://")[2].partition("/")[0] != headers.get("host")


def _plain_page(markup: str, status: int) -> HTMLResponse:
    """Return a page that needs no other file, for a visitor who may fetch none."""
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        '<meta name="viewport" content="width=device-width"><title>nafuda</title>'
    )
    return HTMLResponse(f"{head}<main><h1>nafuda</h1><p>{markup}</p></main></html>\n", status, _HEADERS)
