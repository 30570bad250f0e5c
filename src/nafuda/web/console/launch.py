"""Running the console on this machine, for the person at its terminal."""

import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from nafuda.agents import approvals
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.web.console.app import build
from nafuda.web.console.guards import ADDRESS, LoopbackGuard

_GRACE_SECONDS = 5  # for requests under way, after a signal to stop


class Console:
    """A console that checks the caller and binds its port at once, so a fault shows before a link is given."""

    def __init__(self, backend: Backend, port: int | None = None) -> None:
        approvals.confirm_person(backend)
        whole_fleet = backend.with_hints(backend.hints.replace(chosen=None))
        self._socket = _listen(port or 0)
        self.guard = LoopbackGuard(build(lambda _: whole_fleet), self._socket.getsockname()[1])
        config = uvicorn.Config(
            self.guard,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold the secret
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until a signal or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def serve(backend: Backend, port: int | None, open_browser: bool, announce: Callable[[str], object]) -> None:
    """Run the console until the process is interrupted. `announce` is given the link once it works."""
    console = Console(backend, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        announce(console.guard.url)
        sys.stdout.flush()
        if open_browser:
            # Opening one can last for as long as the browser does.
            threading.Thread(
                target=webbrowser.open, args=[console.guard.single_use_url()], daemon=True
            ).start()
        console.run()


def _listen(port: int) -> socket.socket:
    # With its protocol named, or asyncio leaves Nagle's delay on for the connections.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((ADDRESS, port))
        listener.listen()
    except (OSError, OverflowError) as error:
        listener.close()
        cause = error.strerror if isinstance(error, OSError) else "there is no such port"
        raise Error(f"Cannot listen on port {port}: {cause}. Give another --port, or none.") from None
    return listener
