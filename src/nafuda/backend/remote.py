"""Running operations on a `nafuda serve` elsewhere.

A request is a line of JSON with the arguments and what is known of the caller, then a line for each item of an
argument that is streamed. Every write carries a key of its own, so it can be sent again whatever became of it.
"""

from __future__ import annotations

import os
import time
from _collections_abc import Collection, Iterable
from collections.abc import Iterator
from typing import IO, Any

from nafuda import __version__
from nafuda.backend import remote_checkout, wire
from nafuda.backend.base import Backend
from nafuda.backend.http import Response, Server, Unsent
from nafuda.backend.operation import Operation
from nafuda.base import errors, jsonlite
from nafuda.base.environment import CallerHints
from nafuda.base.errors import BadInput, Error, IdentityUnclear, StoreError
from nafuda.base.events import Event
from nafuda.base.text import clip, digest, one_line
from nafuda.git import project_keys
from nafuda.git.checkout import Checkout

_MAX_ROUNDS = 20  # of questions; an answer can lead to more
_STREAM_SECONDS = 4 * 3600
_BUSY = (429, 502, 503, 504)
# Shares of the link's patience within which it tries again: a server that is down should be reported promptly.
_SHARE_IF_DOWN, _SHARE_IF_UNSURE = 1 / 20, 1 / 3


class RemoteBackend(Backend):
    def __init__(
        self, start: str, cwd: str, hints: CallerHints, timeout: float, url: str, token: str
    ) -> None:
        super().__init__(start, cwd, hints)
        self._server, self._token, self._timeout = Server(url), token, timeout
        self._root: str | None = None
        self._joins: str | None = None

    @property
    def root(self) -> str:
        self._root = self._root or project_keys.default_root(self.start)
        return self._root

    def with_project(self, root: str, project: str) -> Backend:
        """The token names the project, so the server only checks that this is the one."""
        other = self.with_hints(self.hints)
        other.start, other._root, other._joins = root, root, project
        return other

    def close(self, *, exiting: bool = False) -> None:
        self._server.close()

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise IdentityUnclear(
                "NAFUDA_URL is set, but NAFUDA_TOKEN holds no token. Set it to one from `nafuda token add NAME`."
            )
        body = _Body(args, kwargs)
        # The events of a session are one operation, and each kind is asked different things.
        memo = digest(f"{self._token} {self.root} {operation.name} {body.event_kind}")
        try:
            return self._converse(operation, body, memo)
        except ValueError as error:
            raise StoreError(
                f"The answer from {self._server.url} cannot be read ({error}). Check that NAFUDA_URL names a "
                f"`nafuda serve` of version {__version__}."
            ) from error
        finally:
            body.close()

    def _converse(self, operation: Operation, body: _Body, memo: str) -> Any:
        checkout, key = Checkout(self.root), os.urandom(16).hex() if operation.writes else None
        expected = remote_checkout.remembered(memo)
        answers = _answers_in_advance(checkout, expected)
        caller = {
            "hints": wire.encode(self.hints),
            "folder": self.relative_folder(self.root),
            "project": self._joins,
        }
        for _ in range(_MAX_ROUNDS):
            body.open_with({**caller, "branch": checkout.branch(), "answers": answers, "key": key})
            reply = self._read(self._post(operation, body))
            if "questions" not in reply:
                break
            answers |= remote_checkout.answer(checkout, reply["questions"])
        else:
            raise StoreError(
                "The notes kept changing while they were checked against this checkout. Try again."
            )
        if not reply.get("erased") and reply.get("asked", expected) != expected:
            remote_checkout.remember(memo, reply["asked"])
        return wire.decode(reply["result"])

    def _post(self, operation: Operation, body: _Body) -> Response:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/x-ndjson",
            "Content-Length": body.size,
            "User-Agent": f"nafuda/{__version__}",
        }
        allowed = _STREAM_SECONDS if body.is_streamed else self._timeout
        began, pause, unsure = time.monotonic(), 0.05, False
        while True:
            response, share = None, _SHARE_IF_DOWN
            try:
                response = self._server.post(
                    wire.ROUTE + operation.name, headers, body, began + allowed - time.monotonic()
                )
                if response.status not in _BUSY:
                    return response
                cause = f"status {response.status}"
                unsure |= response.status in (502, 504)
            except OSError as error:
                cause = error.strerror or str(error)
                unsure |= not isinstance(error, Unsent)
            if response and response.status == 429:
                share, pause = 1, max(pause, _retry_after(response))
            elif unsure and operation.writes:
                share = _SHARE_IF_UNSURE
            if time.monotonic() + pause > began + self._timeout * share:
                if response and response.status in (429, 503) and not unsure:
                    return response
                raise self._out_of_reach(cause, operation.writes and not body.event_kind, unsure)
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _out_of_reach(self, cause: str, stores: bool, unsure: bool) -> StoreError:
        outcome = (
            "It is not known whether this was stored; look before you repeat it."
            if unsure
            else "Nothing was stored."
        )
        advice = (
            "Check the name in NAFUDA_URL, or set SSL_CERT_FILE to the certificate of whoever signed the server's."
            if "certificate" in cause
            else "Check NAFUDA_URL and that `nafuda serve` is running, then try again."
        )
        return StoreError(
            f"The server {self._server.url} cannot be reached ({cause}). {outcome + ' ' if stores else ''}{advice}"
        )

    def _read(self, response: Response) -> dict[str, Any]:
        try:
            reply = jsonlite.loads(response.body.decode())
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or reply.keys().isdisjoint(("result", "questions", "raised", "error")):
            raise _foreign(self._server.url, response.status)
        if reply.get("erased"):
            from nafuda.backend.briefing_cache import drop_cached_briefings

            drop_cached_briefings()
        if isinstance(invalidated := reply.get("struck"), list) and invalidated:
            from nafuda.backend import briefing_cache

            briefing_cache.invalidate(list(map(str, invalidated)))
        if "raised" in reply and isinstance(raised := wire.decode(reply["raised"]), Error):
            raise raised
        if "error" in reply:
            if "message" not in reply or response.status == 404:  # an operation's own is "raised"
                raise _foreign(self._server.url, response.status)
            kinds = (kind for kind in vars(errors).values() if getattr(kind, "code", None) == reply["error"])
            raise next(kinds, StoreError)(clip(one_line(str(reply["message"])), 1000))
        return reply


def _foreign(url: str, status: int) -> Error:
    """For an answer that is not nafuda's own, such as a proxy's."""
    kind = {401: IdentityUnclear, 403: IdentityUnclear, 413: BadInput}.get(status, StoreError)
    return kind(
        f"{url} answered with status {status}, and not as `nafuda serve` does. "
        "Check NAFUDA_URL, which takes no /v1, and any proxy in front of the server."
    )


def _retry_after(response: Response) -> int:
    seconds = response.headers.get("retry-after", "")
    return int(seconds) if seconds.isdecimal() else 1


def _answers_in_advance(checkout: Checkout, expected: list[str]) -> dict[str, Any]:
    try:
        return remote_checkout.answer(checkout, expected)
    except ValueError:
        return {}  # the file is damaged, and the server will ask again


class _Body:
    """A request that can be sent many times. The items of a stream wait in a nameless file."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._items: IO[bytes] | None = None
        self._opening = b""
        self.event_kind = "".join(value.kind for value in args if isinstance(value, Event))
        try:
            self._arguments = {
                "args": [self._encoded(value) for value in args],
                "kwargs": {name: self._encoded(value) for name, value in kwargs.items()},
            }
        except BaseException:
            self.close()
            raise
        self._items_size = self._items.tell() if self._items else 0

    @property
    def is_streamed(self) -> bool:
        return self._items is not None

    @property
    def size(self) -> int:
        return len(self._opening) + self._items_size

    def open_with(self, caller: dict[str, Any]) -> None:
        self._opening = _line({**self._arguments, **caller})
        if self.size > (limit := wire.MAX_STREAM_BYTES if self.is_streamed else wire.MAX_BODY_BYTES):
            raise BadInput(
                f"This is past the server's limit of {limit // 2**20:,} MiB for one request; a note takes 64 KiB, "
                "and a message 256 KiB. Give less."
            )

    def __iter__(self) -> Iterator[bytes]:
        yield self._opening
        if self._items:
            self._items.seek(0)
            while piece := self._items.read(2**18):
                yield piece

    def close(self) -> None:
        if self._items:
            self._items.close()

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, Collection) or not isinstance(value, Iterable):
            return wire.encode(value)
        from tempfile import TemporaryFile

        assert not self._items, "an operation streams one argument at most"
        self._items = TemporaryFile()  # noqa: SIM115
        self._items.writelines(_line(wire.encode(item)) for item in value)
        return wire.STREAM


def _line(value: Any) -> bytes:
    return jsonlite.dumps(value).encode() + b"\n"
