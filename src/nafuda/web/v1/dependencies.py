"""What all the routes share: the caller's backend, made from the request, and the error responses."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.security import HTTPBearer

from nafuda.backend.base import Backend
from nafuda.backend.receipts import MAX_KEY_CHARS
from nafuda.backend.server import ServerBackend
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput
from nafuda.web.v1.schemas import Problem

_ERROR_STATUSES = {
    400: "`bad_input`: the request is malformed, or past a limit.",
    401: "`identity_unclear`: the token is missing, unknown, revoked or expired.",
    403: "`not_allowed` or `identity_unclear`: this caller may not do this.",
    404: "`not_found`: there is no such note, message, plan or agent.",
    409: "`conflict`: the version or the idempotency key does not match. `shelf_full`: the note does not fit.",
    413: "`bad_input`: the body is past 2 MiB.",
    429: "`rate_limited`: wait for the seconds in `Retry-After`.",
    503: "`store_error`: the store is busy or out of reach. A write may be sent again with the same key.",
    "4XX": "Any other refusal.",
}
_BEARER = HTTPBearer(scheme_name="token", description="From `nafuda token add NAME`.", auto_error=False)

_AgentQuery = Annotated[
    str, Query(max_length=64, description="For a person's token: whose shelves and mail.")
]
_BranchQuery = Annotated[
    str,
    Query(
        max_length=250, pattern=r"^[^\x00-\x20\x7f]*$", description="The git branch whose notes are meant."
    ),
]
_AgentHeader = Annotated[
    str,
    Header(
        max_length=64,
        description="As NAFUDA_AGENT: a person's token acts as this agent, and any other must be its.",
    ),
]
_KeyHeader = Annotated[
    str, Header(max_length=MAX_KEY_CHARS, description="Any text that is new for each write, such as a UUID.")
]


def router_for(tag: str) -> APIRouter:
    """Return a router under /v1 whose routes document the token and the error responses."""
    responses: dict[Any, Any] = {
        code: {"model": Problem, "description": text} for code, text in _ERROR_STATUSES.items()
    }
    return APIRouter(prefix="/v1", tags=[tag], responses=responses, dependencies=[Depends(_BEARER)])


def _refuse_unknown_parameters(request: Request) -> None:
    """To ignore `?ttl=7d` or `?erase=true` would be to do something other than what was asked."""
    described = request.app.openapi()["paths"][request.scope["route"].path_format][request.method.lower()]
    known = [each["name"] for each in described["parameters"] if each["in"] == "query"]
    if unknown := [name for name in request.query_params if name not in known]:
        raise BadInput(
            f"This route has no query parameter {unknown[0][:80]!r}. Leave it out; it takes {', '.join(known)}."
        )


async def _reader(
    request: Request, agent: _AgentQuery = "", branch: _BranchQuery = "", nafuda_agent: _AgentHeader = ""
) -> Backend:
    return _make_backend(request, agent, branch, nafuda_agent, "")


async def _writer(
    request: Request,
    agent: _AgentQuery = "",
    branch: _BranchQuery = "",
    nafuda_agent: _AgentHeader = "",
    idempotency_key: _KeyHeader = "",
) -> Backend:
    # Ignoring a condition would overwrite the very thing that the caller meant to protect.
    if {"if-match", "if-none-match"} & {*request.headers} or "if_version" in request.query_params:
        raise BadInput(
            "A condition is not taken from a header or the query, and nothing was changed. Give if_version in "
            "the body of a new note; to keep or forget only the version that you read, name it by its id."
        )
    return _make_backend(request, agent, branch, nafuda_agent, idempotency_key)


def _make_backend(request: Request, agent: str, branch: str, named: str, key: str) -> Backend:
    if request.query_params:
        _refuse_unknown_parameters(request)
    hints = CallerHints(named=named or None, chosen=agent or None)
    pool, bearer = request.app.state.pool, request.state.bearer
    return ServerBackend(pool, bearer, hints, branch=branch or None, key=key or None)


Reader = Annotated[Backend, Depends(_reader)]
Writer = Annotated[Backend, Depends(_writer)]
