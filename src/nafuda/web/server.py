"""Running the application of `nafuda serve` under uvicorn."""

import socket
import sys
from contextlib import suppress

import uvicorn

from nafuda.backend.pool import Pool
from nafuda.base.errors import BadInput, Error
from nafuda.store.opening import database_url
from nafuda.web import app

_BACKLOG = 2048
_KEEP_ALIVE_SECONDS = 75  # longer than proxies and remote backends keep an idle connection
_GRACE_SECONDS = 8  # for requests under way, after a signal to stop
# The one writer releases the GIL at each round trip to PostgreSQL, and by default waits 5 ms to get it back.
_SWITCH_SECONDS = 0.0005


class HttpServer:
    """A server that opens the store and binds its address at once, so a fault shows before it is announced."""

    def __init__(self, host: str, port: int, rate: int) -> None:
        self._socket = _listen(host, port)
        self._pool = Pool()
        try:
            with self._pool.borrow(write=False):
                pass
        except BaseException:
            self._socket.close()
            raise
        self.address, port = self._socket.getsockname()[:2]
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
        """Serve until a signal or `stop`."""
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS if database_url() else usual)
        try:
            with suppress(KeyboardInterrupt):
                self._server.run([self._socket])
        finally:
            sys.setswitchinterval(usual)
            self._pool.close()

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise BadInput(f"{host[:80]!r} is not an address. Give one such as 127.0.0.1 or 0.0.0.0.") from None
    family, kind, protocol, _, address = min(found, key=lambda each: each[0])  # IPv4, if it has both
    # With its protocol named, or asyncio leaves Nagle's delay on for the connections.
    listener = socket.socket(family, kind, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        raise Error(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Give another --host or --port."
        ) from None
    return listener
