"""The private protocol between a RemoteBackend and `nafuda serve`.

A request is a POST to ROUTE and the operation's name. Its first line is a JSON object with the sender's
`protocol` and `version`, the operation's `arguments` by name, and the fields of `Call`. If an argument is
streamed, a line follows for each of its items. The client's time zone is in a header, which an older server ignores.

A reply is a JSON object with the server's `protocol` and `version`, and one of these:

- `result`, with the checkout `queries` that it depended on.
- `unresolved`: queries that the client must answer before it calls again (see `remote_checkout`).
- `error` and `message`, as in the HTTP API, with the error's `details`.

`erased` and `invalidated` tell the client what its cached briefings must lose. A request that is refused for
its token, rate or size gets the HTTP API's reply instead, which is the same in every protocol.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from nafuda import __version__
from nafuda.base import clock
from nafuda.base.environment import CallerHints
from nafuda.base.errors import StoreError
from nafuda.base.record import Record

PROTOCOL = 5  # raise it when an operation, an argument or a record's field is removed or renamed
ROUTE = "/link/"  # the same in every protocol, so that any client can be told of a mismatch
UTC_OFFSET_HEADER = "Nafuda-UTC-Offset"  # in seconds
MAX_BODY_BYTES = 2 * 2**20
MAX_STREAM_BYTES = 4 * 2**30  # for a request with a streamed argument, such as an import


class Release(Record):
    """What one side says of itself. The defaults are for the first protocol, which said nothing."""

    protocol: int = 1
    version: str = "0.1.0"

    def __str__(self) -> str:
        return f"nafuda {self.version[:40]} (protocol {self.protocol})"


THIS_RELEASE = Release(PROTOCOL, __version__)


class Call(Record):
    """What a request says besides its arguments."""

    hints: CallerHints = CallerHints()
    folder: str | None = None  # the caller's, from the project's root
    project: str | None = None  # the id that the token's project must have
    branch: str | None = None
    answers: dict[str, str | bool] | None = None  # to checkout queries, by their digests
    key: str | None = None  # a write's idempotency key
    stream: str | None = None  # the name of the argument whose items follow


def pop_release(message: dict[str, Any]) -> Release:
    """Remove the sender's protocol and version from a request or a reply, and return them."""
    protocol, version = message.pop("protocol", None), message.pop("version", None)
    is_valid = isinstance(protocol, int) and isinstance(version, str) and version.isprintable()
    return Release(protocol, version) if is_valid else Release()


def require_same_protocol(*, client: Release, server: Release) -> None:
    if client.protocol != server.protocol:
        older = "this client" if client.protocol < server.protocol else "the server"
        raise StoreError(
            f"This client, {client}, cannot work with the server, {server}. Upgrade nafuda on {older}."
        )


def use_client_zone(headers: Mapping[str, str]) -> None:
    """Give days in the client's time zone for the rest of this request, if its headers say which that is."""
    with suppress(ValueError, OverflowError):
        clock.set_reader_offset(int(headers.get(UTC_OFFSET_HEADER, "")))


def dumps(value: Any) -> str:
    """Return compact JSON in ASCII, so that no character of a note can end a line or fail to be encoded."""
    return json.dumps(value, separators=(",", ":"))
