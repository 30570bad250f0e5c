"""The one route of remote mode: any registered operation, by name. It is between versions of nafuda, and private."""

import json
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from anyio import to_thread
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from nafuda import __version__
from nafuda.backend import operation as ops
from nafuda.backend import validation, wire
from nafuda.backend.remote_checkout import RemoteCheckout, UnresolvedQueries
from nafuda.backend.server import MAX_KEY_CHARS, ServerBackend
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput, Error, StoreError
from nafuda.base.record import Record
from nafuda.store.database import OutcomeUnknown
from nafuda.web.responses import as_text, status_of

_LONGEST_LINE = 64 * 2**20


class Call(Record):
    """The first line of a request."""

    hints: CallerHints = CallerHints()
    folder: str | None = None
    project: str | None = None
    branch: str | None = None
    answers: dict[str, str | bool] | None = None
    key: str | None = None


async def call(request: Request) -> Response:
    # The whole body is taken in first, so that a slow client never holds the store's lock.
    with SpooledTemporaryFile(wire.MAX_BODY_BYTES) as body:
        try:
            async for piece in request.stream():
                body.write(piece)
            status, answer = 200, await to_thread.run_sync(_perform, request, body)
        except ClientDisconnect:
            return Response(status_code=400)
        except UnresolvedQueries as unanswered:
            status, answer = 200, as_text({"questions": unanswered.questions})
        except Error as error:
            # 504 is what a proxy says when it cannot tell, so the link sends the write again until it knows.
            status = 504 if isinstance(error, OutcomeUnknown) else status_of(error)
            answer = as_text({"error": error.code, "message": str(error), "raised": wire.encode(error)})
    return Response(answer, status, {"Cache-Control": "no-store"}, "application/json")


def _perform(request: Request, body: IO[bytes]) -> str:
    name = request.path_params["operation"]
    if not (operation := ops.REGISTRY.get(name)):
        raise BadInput(
            f"The server, nafuda {__version__}, has no operation {name[:80]!r}. Use the same version."
        )
    opening = next(iter(_Lines(body, 0)), None)
    if not isinstance(opening, dict):
        raise BadInput(
            "The request does not open with a JSON object. Use nafuda itself, or the API under /v1."
        )
    args, kwargs = opening.pop("args", []), opening.pop("kwargs", {})
    caller: Call = validation.checked({**opening, wire.TAG: wire.name_of(Call)}, Call, "call")
    if not (isinstance(args, list) and isinstance(kwargs, dict) and len(caller.key or "") <= MAX_KEY_CHARS):
        raise BadInput(
            "The request's arguments or key are malformed. Use nafuda itself, or the API under /v1."
        )
    arguments = validation.arguments(operation, args, kwargs, _Lines(body, body.tell()))
    checkout = RemoteCheckout(caller.branch, caller.answers or {})
    backend = ServerBackend(
        request.app.state.pool, request.state.bearer, caller.hints,
        checkout=checkout, folder=caller.folder, project=caller.project, key=caller.key,
    )  # fmt: skip
    try:
        result = wire.encode(backend.run(operation, (), arguments))
    except StoreError as error:
        if isinstance(error, OutcomeUnknown) or not backend.erased:
            raise
        # Only the rewriting of the files failed. A retry would be given the receipt, and hide that.
        return as_text({"raised": wire.encode(error), "erased": True})
    asked = list(checkout.asked)
    return as_text(
        {"result": result, "asked": asked, "erased": backend.erased, "struck": backend.invalidated}
    )


class _Lines:
    """The JSON values of a body from some offset, as often as they are wanted."""

    def __init__(self, body: IO[bytes], offset: int) -> None:
        self._body, self._offset = body, offset

    def __iter__(self) -> Iterator[Any]:
        self._body.seek(self._offset)
        while line := self._body.readline(_LONGEST_LINE):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                raise BadInput("A line of the request is not JSON, or is past 64 MiB. Send less.") from None
