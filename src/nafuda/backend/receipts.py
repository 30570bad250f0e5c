"""Doing a write once, however often it is sent with the same idempotency key.

A receipt is stored in the write's own transaction. It holds a fingerprint of the request and the encoded
result, with which a retry is answered. Receipts last a day, so a retry can meet one from before an upgrade.
"""

import json
from collections.abc import Callable
from typing import Any

from nafuda.backend import codec, wire
from nafuda.backend.operation import Operation
from nafuda.backend.tokens import TokenContext
from nafuda.backend.validation import Stream
from nafuda.base.environment import CallerHints
from nafuda.base.errors import Conflict
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.store.tokens import Receipt, get_receipt, save_receipt

MAX_KEY_CHARS = 200


class Write(Record):
    """The parts of a request that go into its fingerprint."""

    operation: Operation
    arguments: dict[str, Any]
    hints: CallerHints
    branch: str | None


def run_once(ctx: TokenContext, key: str, write: Write, perform: Callable[[], Any]) -> Any:
    """Call `perform` and keep its result under the key, or return the result that is already there."""
    result_type = codec.result_type(write.operation)
    if receipt := get_receipt(ctx.db, ctx.token.id, key):
        return codec.decode(_stored_answer(receipt, write), result_type)
    result = perform()
    if ctx.db.writing:  # a dry run has rolled itself back
        answer = wire.dumps(codec.encode(result, result_type))
        save_receipt(ctx.db, ctx.token.id, key, Receipt(_fingerprint(write), answer), ctx.now)
    return result


def _stored_answer(receipt: Receipt, write: Write) -> Any:
    if receipt.answer is None:
        raise Conflict(
            "This write was done already, and its answer has since been erased. Do not send it again."
        )
    if receipt.request == _fingerprint(write):
        return json.loads(receipt.answer)
    if receipt.request == _protocol_1_fingerprint(write):
        return json.loads(receipt.answer, object_hook=_drop_protocol_1_tag)
    raise Conflict("This idempotency key was used for a different request. Give each write a key of its own.")


def _fingerprint(write: Write) -> str:
    arguments = {name: value for name, value in write.arguments.items() if not isinstance(value, Stream)}
    return digest(wire.dumps(codec.encode([write.operation.name, write.hints, write.branch, arguments])))


# Protocol 1 tagged each record and tuple, in fingerprints and answers alike. Its clients are refused, so only
# its writes through /v1 can be retried. These are their records, with the fields in the order that /v1 sets them.
_PROTOCOL_1_HINTS = ("base.environment.Claim", "named chosen")
_PROTOCOL_1_ARGUMENTS = {
    "notes.remember": ("memory.writing.Draft", "text key kind at ttl about replaces if_version"),
    "mail.send": ("fleet.mail.Letter", "text to subject kind wake reply_to once"),
}


def _protocol_1_fingerprint(write: Write) -> str:
    name = write.operation.name
    values = [value for value in write.arguments.values() if not isinstance(value, Stream)]
    if name in _PROTOCOL_1_ARGUMENTS:
        values = [_protocol_1_record(values[0], *_PROTOCOL_1_ARGUMENTS[name])]
    hints = _protocol_1_record(write.hints, *_PROTOCOL_1_HINTS)
    return digest(wire.dumps(codec.encode([name, hints, write.branch, *values])))


def _protocol_1_record(record: Record, tag: str, names: str) -> dict[str, Any]:
    values = (
        {"$": "tuple", "of": tuple(item)} if isinstance(item, tuple | list) else item
        for item in vars(record).values()
    )
    return {"$": tag, **dict(zip(names.split(), values, strict=False))}


def _drop_protocol_1_tag(data: dict[str, Any]) -> Any:
    tag = data.pop("$", None)
    if tag == "map":
        return dict(data["of"])
    return data["of"] if tag == "tuple" else data
