"""Just enough HTTP/1.1 to post to one server, on the hook's path.

Importing `http.client` costs more than the rest of the hook, so this uses the socket's C module directly, and
loads `ssl` only for https. Redirects are not followed, since they would carry the token elsewhere.
"""

from __future__ import annotations

import _socket
import os
import time
from collections.abc import Iterable

from nafuda.base.errors import BadInput
from nafuda.base.record import Record

_PORTS = {"http": 80, "https": 443}
_CONNECT_SECONDS = 5
_IDLE_SECONDS = 20  # for which a connection is used again; the server waits longer


class Unsent(OSError):
    """No connection was made, so the server has certainly done nothing."""


class Response(Record):
    status: int
    headers: dict[str, str]
    body: bytes


class Server:
    """Threads may share one. Each request has a connection to itself."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        self._authority, slash, path = rest.partition("/")
        host, colon, port = self._authority.rpartition(":")
        if not colon or "]" in port:
            host, port = self._authority, str(_PORTS.get(scheme.lower(), ""))
        is_plain = url.isascii() and url.isprintable() and not any(sign in url for sign in " @?#")
        if not (
            is_plain and scheme.lower() in _PORTS and host and port.isdecimal() and 0 < int(port) < 2**16
        ):
            raise BadInput(
                "NAFUDA_URL is not a server's address. Give one such as https://nafuda.example.com."
            )
        self.url, self._prefix = url, (slash + path).rstrip("/")
        self._host, self._port, self._is_secure = host.strip("[]"), int(port), scheme.lower() == "https"
        self._idle: list[tuple[_socket.socket, int, float]] = []

    def post(self, path: str, headers: dict[str, object], body: Iterable[bytes], seconds: float) -> Response:
        """Raises OSError. `headers` gives the body's length."""
        deadline = time.monotonic() + seconds
        line = _Line(self._reused() or self._connect(min(seconds, _CONNECT_SECONDS)), deadline)
        fields = "".join(
            f"{name}: {value}\r\n" for name, value in {"Host": self._authority, **headers}.items()
        )
        try:
            line.send(f"POST {self._prefix}{path} HTTP/1.1\r\n{fields}\r\n".encode(), body)
            response = line.response()
        except BaseException:
            line.socket.close()
            raise
        if line.is_reusable:
            self._idle.append((line.socket, os.getpid(), time.monotonic()))
        else:
            line.socket.close()
        return response

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _reused(self) -> _socket.socket | None:
        while True:
            try:
                socket, process, since = self._idle.pop()
            except IndexError:
                return None
            if process == os.getpid() and time.monotonic() - since < _IDLE_SECONDS and _is_open(socket):
                return socket
            socket.close()

    def _connect(self, seconds: float) -> _socket.socket:
        try:
            # As bytes, or the name would go through the IDNA codec, which imports `re`.
            *others, last = _socket.getaddrinfo(self._host.encode(), self._port, 0, _socket.SOCK_STREAM)
            for address in others:
                try:
                    return self._open(address[0], address[4], seconds / 2)
                except OSError:
                    continue
            return self._open(last[0], last[4], seconds)
        except OSError as error:
            raise Unsent(error.errno, error.strerror or str(error)) from error

    def _open(self, family: int, address: tuple[object, ...], seconds: float) -> _socket.socket:
        socket = _socket.socket(family, _socket.SOCK_STREAM)
        try:
            socket.settimeout(seconds)
            socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            socket.connect(address)
            return _secured(socket, self._host, seconds) if self._is_secure else socket
        except BaseException:
            socket.close()
            raise


def _secured(plain: _socket.socket, host: str, seconds: float) -> _socket.socket:
    import socket
    import ssl

    whole = socket.socket(fileno=plain.detach())
    whole.settimeout(seconds)
    return ssl.create_default_context().wrap_socket(whole, server_hostname=host)


def _is_open(socket: _socket.socket) -> bool:
    """An idle connection has nothing to read, unless the server has ended it."""
    import select

    waiting = select.poll()
    waiting.register(socket, select.POLLIN)
    return not waiting.poll(0)


class _Line:
    """One request and its response, within one deadline."""

    def __init__(self, socket: _socket.socket, deadline: float) -> None:
        self.socket, self._deadline = socket, deadline
        self.is_reusable = True
        self._buffer = bytearray()

    def send(self, head: bytes, body: Iterable[bytes]) -> None:
        try:
            for piece in body:
                self._allow_time()
                self.socket.sendall(head + piece)
                head = b""
        except ConnectionError:
            self.is_reusable = False  # the server may have refused early, and said why

    def response(self) -> Response:
        try:
            first, *lines = self._until(b"\r\n\r\n").decode("latin-1").split("\r\n")
            headers = {
                name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)
            }
            self.is_reusable &= (
                first.startswith("HTTP/1.1") and headers.get("connection", "").lower() != "close"
            )
            return Response(int(first[9:12]), headers, self._body(headers))
        except ValueError:
            raise OSError("the answer was not HTTP") from None

    def _body(self, headers: dict[str, str]) -> bytes:
        if headers.get("transfer-encoding", "").lower() == "chunked":
            chunks = []
            while size := int(self._until(b"\r\n").partition(b";")[0], 16):
                chunks.append(self._take(size + 2)[:-2])
            while self._until(b"\r\n"):
                pass  # a trailer
            return b"".join(chunks)
        if "content-length" in headers:
            return self._take(int(headers["content-length"]))
        self.is_reusable = False
        while self._receive(may_end=True):
            pass
        return bytes(self._buffer)

    def _until(self, ending: bytes) -> bytes:
        while (found := self._buffer.find(ending)) < 0:
            self._receive()
        return self._take(found + len(ending))[:found]

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._receive()
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    def _receive(self, *, may_end: bool = False) -> bool:
        self._allow_time()
        self._buffer += (piece := self.socket.recv(2**16))
        if not (piece or may_end):
            raise ConnectionError("the connection was closed")
        return bool(piece)

    def _allow_time(self) -> None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        self.socket.settimeout(left)
