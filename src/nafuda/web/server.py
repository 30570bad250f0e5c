"""Running the application of `nafuda serve` under uvicorn."""

import socket
import sys
from contextlib import suppress
from typing import Any

import uvicorn

from nafuda.backend.pool import Pool
from nafuda.base.errors import BadInput, Error
from nafuda.store.opening import database_url
from nafuda.web import app, workers

_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 75  # longer than proxies and remote backends keep an idle connection
_GRACE_SECONDS = 8  # for requests under way, after a signal to stop
# The one writer releases the GIL at each round trip to PostgreSQL, and by default waits 5 ms to get it back.
_SWITCH_SECONDS = 0.0005


class HttpServer:
    """A server that opens the store and binds its address at once, so a fault shows before it is announced."""

    def __init__(self, host: str, port: int, rate: int, worker_count: int = 1) -> None:
        self._listeners = _listen(host, port, worker_count)
        self._pool = Pool()
        try:
            with self._pool.borrow(write=False):
                pass
        except BaseException:
            for listener in self._listeners:
                listener.close()
            raise
        self.address, port = self._listeners[0].getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self.app = app.build(self._pool, rate, lambda: self._server.should_exit)
        config = uvicorn.Config(
            self.app,
            ws="none",
            log_level="warning",
            access_log=False,  # a URL can hold a query's words
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server: uvicorn.Server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until a signal, or with one worker, until `stop`."""
        with suppress(KeyboardInterrupt):
            if len(self._listeners) == 1:
                self._serve(*self._listeners)
            else:
                self._pool.close()  # a connection must not cross a fork
                self.app.openapi()  # made once here, and not by each worker
                workers.supervise(self._serve, self._listeners, grace=_GRACE_SECONDS + 1)

    def stop(self) -> None:
        self._server.should_exit = True

    def _serve(self, listener: socket.socket) -> None:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS if database_url() else usual)
        try:
            self._server.run([listener])
        finally:
            sys.setswitchinterval(usual)
            self._pool.close()


def _listen(host: str, port: int, count: int) -> list[socket.socket]:
    """Return a listener for each worker. On a shared one, the first worker to wake takes a whole burst of clients."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise BadInput(f"{host[:80]!r} is not an address. Give one such as 127.0.0.1 or 0.0.0.0.") from None
    family, kind, protocol, _, address = min(found, key=lambda each: each[0])  # IPv4, if it has both

    def bind(address: Any, *options: int) -> socket.socket:
        # With its protocol named, or asyncio leaves Nagle's delay on for the connections.
        listener = socket.socket(family, kind, protocol)
        try:
            for option in (socket.SO_REUSEADDR, *options):
                listener.setsockopt(socket.SOL_SOCKET, option, 1)
            listener.bind(address)
            listener.listen(_BACKLOG)
        except OSError as error:
            listener.close()
            raise Error(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Give another --host or --port."
            ) from None
        return listener

    alone = bind(address)
    if count == 1 or sys.platform != "linux":
        return [alone] * count
    with alone:  # it has shown that the port is free, which SO_REUSEPORT would not
        address = alone.getsockname()
    return [bind(address, socket.SO_REUSEPORT) for _ in range(count)]
