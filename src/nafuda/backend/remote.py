"""Running operations on a `nafuda serve` elsewhere. `wire` describes the protocol.

Every write carries an idempotency key of its own, so it can be sent again whatever became of it.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import IO, Any, get_args

from nafuda import __version__
from nafuda.backend import briefing_cache, codec, remote_checkout, wire
from nafuda.backend.base import Backend
from nafuda.backend.http import HttpClient, NotSent, Response
from nafuda.backend.operation import Operation, is_stream
from nafuda.base import clock
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput, Error, IdentityUnclear, StoreError
from nafuda.base.events import Event
from nafuda.base.text import clip, digest, one_line
from nafuda.git import project_keys
from nafuda.git.checkout import Checkout
from nafuda.store.database import dump_json

_MAX_ROUNDS = 20  # of checkout queries; an answer can lead to more
_MAX_STREAM_SECONDS = 4 * 3600
_RETRY_STATUSES = (429, 502, 503, 504)
# Shares of the timeout within which a request is retried. A server that is down should be reported promptly.
_SHARE_IF_DOWN = 1 / 20
_SHARE_IF_UNSURE = 1 / 3


class RemoteBackend(Backend):
    """The backend of a caller who has NAFUDA_URL and NAFUDA_TOKEN. Threads may share it."""

    def __init__(
        self, start: str, cwd: str, hints: CallerHints, timeout: float, url: str, token: str
    ) -> None:
        super().__init__(start, cwd, hints)
        self._http = HttpClient(url)
        self._token = token
        self._timeout = timeout
        self._root: str | None = None
        self._project: str | None = None

    @property
    def root(self) -> str:
        self._root = self._root or project_keys.default_root(self.start)
        return self._root

    def with_project(self, root: str, project: str) -> Backend:
        """The token decides the project, so the server only checks that it is this one."""
        other = self.with_hints(self.hints)
        other.start, other._root, other._project = root, root, project
        return other

    def close(self, *, exiting: bool = False) -> None:
        self._http.close()

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise IdentityUnclear(
                "NAFUDA_URL is set, but NAFUDA_TOKEN holds no token. Set it to one from `nafuda token add NAME`."
            )
        request = _Request(operation, operation.name_arguments(args, kwargs))
        try:
            return codec.decode(self._call(request), codec.result_type(operation))
        except ValueError as error:
            raise StoreError(
                f"The answer from {self._http.url} cannot be read ({error}). Check that NAFUDA_URL names a "
                f"`nafuda serve` of version {__version__}."
            ) from error
        finally:
            request.close()

    def _call(self, request: "_Request") -> Any:
        """Send the request until the server has no unresolved checkout query, and return the encoded result."""
        checkout = Checkout(self.root)
        # All events of a session are one operation, and each kind makes different queries.
        cache_name = digest(f"{self._token} {self.root} {request.operation.name} {request.event_kind}")
        expected = remote_checkout.load_queries(cache_name)
        try:
            answers = remote_checkout.answer(checkout, expected)
        except ValueError:
            answers = {}  # the cache is damaged, and the server will ask again
        key = os.urandom(16).hex() if request.operation.writes else None
        project = self._project or project_keys.configured_id(self.root)  # the token must be this project's
        call = wire.Call(self.hints, self.relative_folder(self.root), project, key=key)
        for _ in range(_MAX_ROUNDS):
            request.set_call(call.replace(branch=checkout.branch(), answers=answers))
            reply = self._read_reply(self._post(request))
            if "unresolved" not in reply:
                break
            answers |= remote_checkout.answer(checkout, reply["unresolved"])
        else:
            raise StoreError(
                "The notes kept changing while they were checked against this checkout. Try again."
            )
        if not reply.get("erased") and reply.get("queries", expected) != expected:
            remote_checkout.save_queries(cache_name, reply["queries"])
        return reply["result"]

    def _post(self, request: "_Request") -> Response:
        """Post the request, and retry for a while if the server is busy or out of reach."""
        operation = request.operation
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/x-ndjson",
            "Content-Length": str(request.size),
            "User-Agent": f"nafuda/{__version__}",
            wire.UTC_OFFSET_HEADER: str(clock.utc_offset()),
        }
        began = time.monotonic()
        timeout = min(self._timeout, self.write_timeout) if operation.writes else self._timeout
        deadline = began + (_MAX_STREAM_SECONDS if request.stream else timeout)
        pause = 0.05
        unsure = False  # whether some attempt may have been carried out
        while True:
            response, share = None, _SHARE_IF_DOWN
            try:
                response = self._http.post(
                    wire.ROUTE + operation.name, headers, request, deadline - time.monotonic()
                )
                if response.status not in _RETRY_STATUSES:
                    return response
                cause = f"status {response.status}"
                unsure |= response.status in (502, 504)
            except OSError as error:
                cause = error.strerror or str(error)
                unsure |= not isinstance(error, NotSent)
            if response and response.status == 429:
                share, pause = 1, max(pause, _retry_after(response))
            elif unsure and operation.writes:
                share = _SHARE_IF_UNSURE
            if time.monotonic() + pause > began + timeout * share:
                if response and response.status in (429, 503) and not unsure:
                    return response
                raise self._unreachable_error(request, cause, unsure)
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _unreachable_error(self, request: "_Request", cause: str, unsure: bool) -> StoreError:
        sentences = [f"The server {self._http.url} cannot be reached ({cause})."]
        if request.operation.writes and not request.event_kind:
            sentences.append(
                "It is not known whether this was stored; look before you repeat it."
                if unsure
                else "Nothing was stored."
            )
        sentences.append(
            "Check the name in NAFUDA_URL, or set SSL_CERT_FILE to the certificate of whoever signed the server's."
            if "certificate" in cause
            else "Check NAFUDA_URL and that `nafuda serve` is running, then try again."
        )
        return StoreError(" ".join(sentences))

    def _read_reply(self, response: Response) -> dict[str, Any]:
        """Parse a reply, bring the cached briefings in line with it, and raise the error that it holds."""
        try:
            reply = json.loads(response.body.decode())
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise self._not_nafuda_error(response)
        # A server of protocol 1 gives no number, but refuses every later request with `raised`.
        is_rpc_reply = isinstance(reply.get("protocol"), int) or "raised" in reply
        if is_rpc_reply:
            wire.require_same_protocol(client=wire.THIS_RELEASE, server=wire.pop_release(reply))
        if reply.get("erased"):
            briefing_cache.drop_cached_briefings()
        if isinstance(labels := reply.get("invalidated"), list) and labels:
            briefing_cache.invalidate(list(map(str, labels)))
        match reply:
            case {"error": str(code), "message": str(message), "details": dict(details)} if is_rpc_reply:
                raise codec.decode_error(code, message, details)
            case {"error": str(code), "message": str(message)} if response.status != 404:
                raise codec.decode_error(code, clip(one_line(message), 1000), {})
            case {"result": _} | {"unresolved": list()} if is_rpc_reply:
                return reply
        raise self._not_nafuda_error(response)

    def _not_nafuda_error(self, response: Response) -> Error:
        """Return the error for a response that is not nafuda's own, such as a proxy's."""
        kind = {401: IdentityUnclear, 403: IdentityUnclear, 413: BadInput}.get(response.status, StoreError)
        return kind(
            f"{self._http.url} answered with status {response.status}, and not as `nafuda serve` does. "
            "Check NAFUDA_URL, which takes no /v1, and any proxy in front of the server."
        )


def _retry_after(response: Response) -> int:
    seconds = response.headers.get("retry-after", "").strip()
    return int(seconds) if seconds.isdecimal() else 1


class _Request:
    """The body of a request, which can be sent many times.

    An argument that is iterable and has no length is streamed. Its items wait in a temporary file.
    """

    def __init__(self, operation: Operation, arguments: dict[str, Any]) -> None:
        self.operation = operation
        self.event_kind = "".join(value.kind for value in arguments.values() if isinstance(value, Event))
        self.stream = next((name for name, value in arguments.items() if is_stream(value)), None)
        types = codec.annotations_of(operation.function)
        self._arguments = {
            name: codec.encode(value, types.get(name, Any))
            for name, value in arguments.items()
            if name != self.stream
        }
        self._first_line = b""
        self._items = _spool(arguments[self.stream], *get_args(types[self.stream])) if self.stream else None
        self._items_size = self._items.tell() if self._items else 0

    @property
    def size(self) -> int:
        return len(self._first_line) + self._items_size

    def set_call(self, call: wire.Call) -> None:
        """Write the first line. Raise BadInput if the request is then too large."""
        fields = codec.encode(call.replace(stream=self.stream))
        self._first_line = _line({**wire.THIS_RELEASE.fields(), "arguments": self._arguments, **fields})
        if self.size > (limit := wire.MAX_STREAM_BYTES if self.stream else wire.MAX_BODY_BYTES):
            raise BadInput(
                f"This is past the server's limit of {limit // 2**20:,} MiB for one request; a note takes 64 KiB, "
                "and a message 256 KiB. Give less."
            )

    def __iter__(self) -> Iterator[bytes]:
        yield self._first_line
        if self._items:
            self._items.seek(0)
            while piece := self._items.read(2**18):
                yield piece

    def close(self) -> None:
        if self._items:
            self._items.close()


def _spool(items: Iterable[Any], item_type: Any) -> IO[bytes]:
    from tempfile import TemporaryFile  # slow to import, and no hook streams

    file = TemporaryFile()  # noqa: SIM115
    try:
        file.writelines(_line(codec.encode(item, item_type)) for item in items)
    except BaseException:
        file.close()
        raise
    return file


def _line(value: Any) -> bytes:
    return dump_json(value).encode() + b"\n"  # NaN becomes null, as it would in the store
