"""Posting to one server with `http.client`.

This adds one deadline for a whole request, the reuse of connections across threads, and an error that
says when nothing was sent. Redirects are not followed, since they would carry the token elsewhere.
"""

import io
import os
import select
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from http.client import (
    HTTPConnection,
    HTTPException,
    HTTPResponse,
    HTTPSConnection,
    IncompleteRead,
    RemoteDisconnected,
)
from typing import Any
from urllib.parse import urlsplit

from nafuda.base.errors import BadInput
from nafuda.base.record import Record

_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_CONNECT_SECONDS = 5
_MAX_IDLE_SECONDS = 20  # for a connection to be reused; the server waits longer


class NotSent(OSError):
    """No connection was made, so the server has certainly done nothing."""


class Response(Record):
    status: int
    headers: dict[str, str]  # by lower-case name
    body: bytes


class HttpClient:
    """A client of one server. Threads may share it: each request has a connection to itself."""

    def __init__(self, url: str) -> None:
        try:
            self._host, self._port = _parse_address(url)
        except ValueError:
            raise BadInput(
                "NAFUDA_URL is not a server's address. Give one such as https://nafuda.example.com."
            ) from None
        self.url = url
        self._parts = urlsplit(url)
        self._idle: list[tuple[HTTPConnection, int, float]] = []  # each with its process, and since when

    def post(self, path: str, headers: dict[str, str], body: Iterable[bytes], seconds: float) -> Response:
        """Send a request and read its response within `seconds`, or raise OSError. `headers` has the length."""
        deadline = time.monotonic() + seconds
        connection = self._take_idle() or self._connect(seconds)
        try:
            response = _exchange(connection, self._parts.path.rstrip("/") + path, headers, body, deadline)
        except BaseException:
            connection.close()
            raise
        if connection.sock:  # else one side has closed it
            self._idle.append((connection, os.getpid(), time.monotonic()))
        return response

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _take_idle(self) -> HTTPConnection | None:
        while True:
            try:
                connection, process, since = self._idle.pop()
            except IndexError:
                return None
            is_recent = time.monotonic() - since < _MAX_IDLE_SECONDS
            if process == os.getpid() and is_recent and _is_open(connection.sock):
                return connection
            connection.close()

    def _connect(self, seconds: float) -> HTTPConnection:
        """Connect before the request, so that a failure is known to have sent nothing."""
        # The timeout is for each of the host's addresses, so one that does not answer leaves time for the next.
        timeout = min(seconds / 2, _MAX_CONNECT_SECONDS)
        connection = (
            HTTPSConnection(self._host, self._port, timeout=timeout, context=ssl.create_default_context())
            if self._parts.scheme == "https"
            else HTTPConnection(self._host, self._port, timeout=timeout)
        )
        try:
            connection.connect()
        except (OSError, UnicodeError) as error:  # the second is for a name that DNS does not allow
            connection.close()
            raise NotSent(getattr(error, "strerror", None) or str(error)) from error
        return connection


def _parse_address(url: str) -> tuple[str, int]:
    """Return a URL's host and port. Raise ValueError if it has anything but those, its scheme and a path."""
    parts = urlsplit(url)
    is_plain = url.isascii() and url.isprintable() and not any(sign in url for sign in " @?#")
    has_bad_port = parts.port == 0 or parts.netloc.endswith(":")
    if not (is_plain and parts.scheme in _DEFAULT_PORTS and parts.hostname) or has_bad_port:
        raise ValueError(url)
    return parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme]


def _is_open(sock: socket.socket) -> bool:
    """An idle connection has nothing to read, unless the server has ended it."""
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    return not poller.poll(0)


def _exchange(
    connection: HTTPConnection, path: str, headers: dict[str, str], body: Iterable[bytes], deadline: float
) -> Response:
    def pieces() -> Iterator[bytes]:
        for piece in body:
            _set_deadline(connection.sock, deadline)
            yield piece

    connection.response_class = partial(_TimedResponse, deadline=deadline)  # type: ignore[assignment]
    was_cut_off = False
    try:
        _set_deadline(connection.sock, deadline)
        connection.request("POST", path, pieces(), headers)
    except ConnectionError:
        was_cut_off = True  # the server may have refused early, and said why
    try:
        with connection.getresponse() as response:
            content = response.read()
    except (RemoteDisconnected, IncompleteRead):
        raise ConnectionError("the connection was closed") from None
    except (HTTPException, ValueError):
        raise OSError("the answer was not HTTP") from None
    if was_cut_off:
        connection.close()
    return Response(response.status, {name.lower(): text for name, text in response.getheaders()}, content)


def _set_deadline(sock: socket.socket, deadline: float) -> None:
    """Give the socket's next call the time that is left."""
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    sock.settimeout(seconds)


class _TimedResponse(HTTPResponse):
    """A response that must end by a deadline. A socket's own timeout starts afresh with every byte."""

    def __init__(self, sock: socket.socket, *args: Any, deadline: float, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), sock, deadline))


class _TimedReader(io.RawIOBase):
    def __init__(self, raw: Any, sock: socket.socket, deadline: float) -> None:
        self._raw = raw
        self._sock = sock
        self._deadline = deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        _set_deadline(self._sock, self._deadline)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()
