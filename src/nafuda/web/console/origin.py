"""Keeping the console to itself in a browser: no other origin may use it, and it loads nothing from one.

A browser sends a cookie to any port of a host, and calls that the same site. So a cookie shows whose browser
this is, and not which page is asking; `Sec-Fetch-Site` and `Origin` do, and no page can forge them.
"""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form would send `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_STATIC_HEADERS = {
    "Cache-Control": "private, max-age=300"
}  # styles and scripts, which hold nothing of a project


class SameOriginGuard:
    """Middleware that refuses other origins' requests, and adds the security headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and is_foreign(Headers(scope=scope)):
            text = 'Another site sent you here, so nothing was done. <a href="">Open this page yourself</a>.'
            return await plain_page(text, 403)(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS | _STATIC_HEADERS if "etag" in headers else HEADERS)
            await send(message)

        # A mount inside the console changes root_path, and links are made from the console's own.
        scope["console_path"] = scope.get("root_path", "")
        return await self._app(scope, receive, with_headers)


def is_foreign(headers: Headers) -> bool:
    """Whether another origin's page made the request. One with none of these headers came from no page."""
    site = headers.get("sec-fetch-site")
    if site == "same-origin":
        return False  # whatever a proxy has made of Host
    if site not in (None, "none"):
        return True
    source = headers.get("origin") or headers.get("referer")
    return source is not None and source.partition("://")[2].partition("/")[0] != headers.get("host")


def plain_page(markup: str, status: int) -> HTMLResponse:
    """Return a page that needs no other file, for a visitor who may fetch none."""
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        '<meta name="viewport" content="width=device-width"><title>nafuda</title>'
    )
    return HTMLResponse(f"{head}<main><h1>nafuda</h1><p>{markup}</p></main></html>\n", status, HEADERS)
