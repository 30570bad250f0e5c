"""Results and errors as HTTP responses. An error has the same JSON as on the command line."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from nafuda.backend import wire
from nafuda.backend.tokens import TokenRefused
from nafuda.base import errors
from nafuda.base.record import to_json
from nafuda.memory import shelves

_STATUS: dict[type[Exception], int] = {
    TokenRefused: 401,
    errors.IdentityUnclear: 403,
    errors.NotAllowed: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    shelves.ShelfFull: 409,
    errors.StoreError: 503,
}
_CODES = {404: errors.NotFound.code, 429: "rate_limited"}


def reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Return a record or a plain value as a JSON response that is never cached."""
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(wire.dumps(to_json(value)), status, headers, "application/json")


def status_of(error: errors.Error) -> int:
    """Return the HTTP status for an error."""
    return next((_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS), 400)


def error_response(error: Exception) -> Response:
    """Return the response for any exception, with a code and a message that names the next step."""
    if isinstance(error, errors.Error):
        challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, TokenRefused) else {}
        return reply(error.as_json(), status_of(error), challenge)
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):  # as `curl --data` sends it
            return error_response(
                errors.BadInput("The body must be JSON. Send `Content-Type: application/json`.")
            )
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))[:80]
        return error_response(
            errors.BadInput(f"{where}: {fault['msg']}. Correct it; /openapi.json has the schema.")
        )
    if isinstance(error, HTTPException):
        advice = "" if error.detail.endswith(".") else ". See /openapi.json."
        code = _CODES.get(error.status_code, errors.BadInput.code)
        return reply({"error": code, "message": error.detail + advice}, error.status_code, error.headers)
    # Its own text might quote anything, so that goes only to the server's log.
    return reply(errors.Error("nafuda itself failed. The server's log has the cause.").as_json(), 500)


async def _handle(_: Request, error: Exception) -> Response:
    return error_response(error)


EXCEPTION_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (errors.Error, RequestValidationError, HTTPException, Exception), _handle
)
