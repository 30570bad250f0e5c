"""Signing in to the console of `nafuda serve`, and out again.

The cookie holds the token itself, which the server checks on each request. So any process can answer, and revoking
the token ends the sign-in.
"""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp

from nafuda.backend.tokens import TYPE_NAMES, TokenRefused
from nafuda.base.authors import HUMAN
from nafuda.base.errors import Error, NotAllowed
from nafuda.store.tokens import Token
from nafuda.web.console.actions import Form
from nafuda.web.console.forms import read_form
from nafuda.web.console.guards import SameOriginGuard
from nafuda.web.console.visit import render, root_of
from nafuda.web.responses import error_response

router = APIRouter()

PUBLIC_PATHS = ("/sign-in", "/sign-out", "/static/")  # how they start, from the console's root
_COOKIE = "nafuda_token"
_SIGNED_OUT = "none"  # kept in the cookie, since a browser cannot be made to forget a Basic password
_MAX_TOKEN_CHARS = 200


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in", 200, error=None, back="")


@router.post("/sign-in")
def sign_in(request: Request, form: Annotated[Form, Depends(read_form)]) -> Response:
    """Keep the token. The page that this leads to says whether it is a good one."""
    return _redirect(request, form["back"], quote(form["token"].strip()[:_MAX_TOKEN_CHARS], safe=""))


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    return _redirect(request, "sign-in", _SIGNED_OUT)


def read_token(request: HTTPConnection) -> str | None:
    """Return the token with which the browser has signed in, if any."""
    token = request.cookies.get(_COOKIE)
    if token == _SIGNED_OUT:
        raise TokenRefused("You have signed out.")
    return token


def require_person(token: Token) -> None:
    if token.type != HUMAN:
        raise NotAllowed(
            f"This token is for the {TYPE_NAMES[token.type]} {token.name}, and the console is for people. "
            "Sign in with a person's token."
        )


def refusal_page(connection: HTTPConnection, error: Exception, console_path: str) -> ASGIApp:
    """Return the page for a request that was stopped before it reached the console."""
    request, answer = Request({**connection.scope, "console_path": console_path}), error_response(error)
    message = str(error) if isinstance(error, Error) else getattr(error, "detail", "")
    if isinstance(error, TokenRefused | NotAllowed):
        has_tried = (
            "authorization" in request.headers or request.cookies.get(_COOKIE, _SIGNED_OUT) != _SIGNED_OUT
        )
        back = {} if request.method == "GET" else {"back": ""}
        page = render(request, "sign_in", answer.status_code, error=has_tried and message, **back)
    else:
        page = render(request, "problem", answer.status_code, error=message)
    page.headers.update(
        {name: answer.headers[name] for name in ("Retry-After", "WWW-Authenticate") if name in answer.headers}
    )
    if answer.status_code == 401 and "text/html" not in request.headers.get("accept", ""):
        # A browser would cover the page with its own dialog.
        page.headers["WWW-Authenticate"] = 'Basic realm="nafuda: any name, and your token as the password"'
    return SameOriginGuard(page)


def _redirect(request: Request, path: str, token: str) -> Response:
    root = root_of(request)
    response = RedirectResponse(root + path.lstrip("/\\"), 303)
    is_secure = request.headers.get("origin", str(request.url)).startswith("https:")  # also behind a proxy
    response.set_cookie(_COOKIE, token, path=root, secure=is_secure, httponly=True, samesite="strict")
    return response
