"""The route of remote mode, which runs any operation by name. `backend.wire` describes its private protocol."""

import json
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from anyio import to_thread
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from nafuda.backend import codec, validation, wire
from nafuda.backend.operation import Operation
from nafuda.backend.receipts import MAX_KEY_CHARS
from nafuda.backend.remote_checkout import RemoteCheckout, UnresolvedQueries
from nafuda.backend.server import ServerBackend
from nafuda.base.errors import BadInput, Error, StoreError
from nafuda.store.database import OutcomeUnknown
from nafuda.web.registry import OPERATIONS
from nafuda.web.responses import status_of

_MAX_LINE_BYTES = 64 * 2**20


async def call_operation(request: Request) -> Response:
    # The whole body is read first, so that a slow client never holds the store's lock.
    with SpooledTemporaryFile(wire.MAX_BODY_BYTES) as body:
        try:
            async for piece in request.stream():
                body.write(piece)
        except ClientDisconnect:
            return Response(status_code=400)
        return await to_thread.run_sync(_respond, request, body)


def _respond(request: Request, body: IO[bytes]) -> Response:
    try:
        first_line = _read_first_line(body)
        try:
            wire.require_same_protocol(client=wire.pop_release(first_line), server=wire.THIS_RELEASE)
        except StoreError as error:
            return _response(400, codec.encode_error(error))  # a client would retry a store's usual 503
        operation, call, arguments = _parse(request.path_params["operation"], first_line, body)
        return _response(200, _run(request, operation, call, arguments))
    except UnresolvedQueries as unresolved:
        return _response(200, {"unresolved": unresolved.queries})
    except OutcomeUnknown as error:
        # This is what a proxy says when it cannot tell, so the client sends the write again until it knows.
        return _response(504, codec.encode_error(error))
    except Error as error:
        return _response(status_of(error), codec.encode_error(error))


def _response(status: int, reply: dict[str, Any]) -> Response:
    text = wire.dumps(wire.THIS_RELEASE.fields() | reply)
    return Response(text, status, {"Cache-Control": "no-store"}, "application/json")


def _read_first_line(body: IO[bytes]) -> dict[str, Any]:
    line = next(iter(_JsonLines(body, 0)), None)
    if not isinstance(line, dict):
        raise BadInput(
            "The request does not open with a JSON object. Use nafuda itself, or the API under /v1."
        )
    return line


def _parse(
    name: str, first_line: dict[str, Any], body: IO[bytes]
) -> tuple[Operation, wire.Call, dict[str, Any]]:
    if not (operation := OPERATIONS.get(name)):
        raise validation.bad_request(f"it has no operation {name[:80]!r}")
    given = first_line.pop("arguments", {})
    call: wire.Call = validation.parse(first_line, wire.Call, "call")
    if not isinstance(given, dict) or len(call.key or "") > MAX_KEY_CHARS:
        raise BadInput(
            "The request's arguments or key are malformed. Use nafuda itself, or the API under /v1."
        )
    items = _JsonLines(body, body.tell())
    return operation, call, validation.parse_arguments(operation, given, call.stream, items)


def _run(
    request: Request, operation: Operation, call: wire.Call, arguments: dict[str, Any]
) -> dict[str, Any]:
    wire.use_client_zone(request.headers)
    checkout = RemoteCheckout(call.branch, call.answers or {})
    backend = ServerBackend(
        request.app.state.pool,
        request.state.bearer,
        call.hints,
        checkout=checkout,
        folder=call.folder,
        project=call.project,
        key=call.key,
    )
    try:
        result = backend.run(operation, (), arguments)
    except StoreError as error:
        if isinstance(error, OutcomeUnknown) or not backend.erased:
            raise
        # Only the rewriting of the store's files failed. A retry would be given the receipt, and hide that.
        return {**codec.encode_error(error), "erased": True}
    return {
        "result": codec.encode(result, codec.result_type(operation)),
        "queries": list(checkout.queries),
        "erased": backend.erased,
        "invalidated": backend.invalidated,
    }


class _JsonLines:
    """The JSON values of a body from some offset. They can be read more than once."""

    def __init__(self, body: IO[bytes], offset: int) -> None:
        self._body = body
        self._offset = offset

    def __iter__(self) -> Iterator[Any]:
        self._body.seek(self._offset)
        while line := self._body.readline(_MAX_LINE_BYTES):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                raise BadInput("A line of the request is not JSON, or is past 64 MiB. Send less.") from None
