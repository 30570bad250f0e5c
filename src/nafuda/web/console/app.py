"""The console as an ASGI application, to be mounted under any prefix.

It does not authenticate: whoever mounts it does that, and `backend_for` says who is calling.
"""

from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Error
from nafuda.web.console import forms, pages, sign_in
from nafuda.web.console.guards import SameOriginGuard
from nafuda.web.console.landings import Landings
from nafuda.web.console.visit import render
from nafuda.web.responses import status_of


def build(backend_for: Callable[[Request], Backend], *, has_sign_in: bool = False) -> FastAPI:
    """Return the console. `backend_for` is called once for each request, and refuses one by raising."""
    app = FastAPI(openapi_url=None)
    for kind in (Error, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_page)
    app.state.backend_for = backend_for
    app.state.has_sign_in = has_sign_in
    app.state.landings = Landings()
    app.include_router(pages.router)
    app.include_router(forms.router)
    if has_sign_in:
        app.include_router(sign_in.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(SameOriginGuard)
    return app


def _error_page(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = BadInput(
            f"The address has a wrong {error.errors()[0]['loc'][-1]}. Follow the console's links."
        )
    if isinstance(error, HTTPException):
        message = "There is no such page." if error.status_code == 404 else error.detail
        response = render(request, "problem", error.status_code, error=message)
        response.headers.update(error.headers or {})
        return response
    return render(request, "problem", status_of(error) if isinstance(error, Error) else 500, error=str(error))
