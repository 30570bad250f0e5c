"""The server's side of the warm path (see `warm`): threads of `nafuda mcp` or `nafuda up` that answer hooks.

Nothing of the server's own identity is used. Each request is answered with the hook's variables and folder.
"""

import marshal
import os
import select
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from nafuda.base import variables
from nafuda.base.errors import BadInput
from nafuda.hook import warm
from nafuda.hook.handler import Handler
from nafuda.hook.request import DEADLINE_SECONDS, Request
from nafuda.sessions import deferring
from nafuda.store.connection_cache import ConnectionCache

MAX_THREADS = 32  # further hooks go to another server, or answer by themselves
_RECHECK_SECONDS = 5  # for a project that is set up, or a pipe that is removed, while the server runs


@contextmanager
def serving(start: str) -> Iterator[None]:
    """Answer the hooks of the project around `start` until the block ends.

    No signal is caught, so that a client can always end this process. The next hook removes a pipe that is left.
    """
    server = _Server(start)
    server.start()
    try:
        yield
    finally:
        server.stop()


def serve_queue(request_ids: list[str], key: str, deadline: float) -> None:
    """Answer the hooks that have waited for this one, or as many as there is time for."""
    connections = ConnectionCache()
    threads = [
        threading.Thread(target=_serve, args=(each, key, connections), daemon=True) for each in request_ids
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


class _ForwardedRequest(Request):
    """A request that a hook has sent through `pipe`, which it keeps open for as long as it waits."""

    def __init__(self, pipe: int) -> None:
        message = warm.receive(pipe, time.monotonic() + DEADLINE_SECONDS)
        self.key, argv, pid, deadline, request_id, self.environ, self.cwd, payload = marshal.loads(message)
        super().__init__(argv, pid, deadline)
        self.id, self.payload, self._pipe = request_id, bytearray(payload), pipe

    def is_abandoned(self) -> bool:
        return not self.seconds_left() or bool(select.select([self._pipe], [], [], 0)[0])


class _Server:
    """A thread that reads the servers' pipe, and starts another for each request."""

    def __init__(self, start: str) -> None:
        self._folder = start
        self._key, self._path = "", ""
        self._pipe: int | None = None
        self._slots = threading.BoundedSemaphore(MAX_THREADS)
        self._connections = ConnectionCache()
        modules = [module for name, module in sys.modules.copy().items() if name.startswith("nafuda.")]
        self._sources = [module.__file__ for module in modules if module.__file__]
        self._installed = self._source_times()
        self._stopped, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._listen()
        self._thread.start()

    def stop(self) -> None:
        os.close(self._stop)
        self._thread.join()
        os.close(self._stopped)

    def _run(self) -> None:
        """Take requests until stopped, or until nafuda is upgraded under this process."""
        try:
            while True:
                pipes = [self._stopped] if self._pipe is None else [self._stopped, self._pipe]
                ready = select.select(pipes, [], [], _RECHECK_SECONDS)[0]
                if self._stopped in ready or self._source_times() != self._installed:
                    return
                if ready:
                    self._accept(ready[0])
                else:
                    self._listen()
                    threading.Thread(target=deferring.try_drain, args=(self._folder,), daemon=True).start()
        finally:
            self._close()
            self._connections.close()

    def _listen(self) -> None:
        """Open the servers' pipe, unless it is open already. If it cannot be made, hooks answer by themselves."""
        with suppress(OSError):
            if self._pipe is not None and os.path.samestat(os.fstat(self._pipe), os.stat(self._path)):
                return
        self._close()
        with suppress(OSError):
            if not (key := warm.find_key(self._folder)):
                return
            self._key, self._path = key, warm.servers_pipe(key)
            self._pipe = warm.listen(self._path)

    def _close(self) -> None:
        """Stop listening, and remove the pipe unless another server reads it."""
        if self._pipe is None:
            return
        os.close(self._pipe)
        self._pipe = None
        with suppress(OSError):
            os.close(warm.open_servers_pipe(self._path))

    def _source_times(self) -> list[int] | None:
        """Return when each source file was last written. Installs from git can share a version number."""
        try:
            return [os.stat(path).st_mtime_ns for path in self._sources]
        except OSError:
            return None

    def _accept(self, pipe: int) -> None:
        if not self._slots.acquire(timeout=0.1):
            return
        try:
            request_id = os.read(pipe, warm.ID_LENGTH).decode("ascii", "replace")
        except BlockingIOError:  # another server was quicker
            self._slots.release()
            return
        threading.Thread(target=self._serve, args=(request_id,), daemon=True).start()

    def _serve(self, request_id: str) -> None:
        try:
            _serve(request_id, self._key, self._connections)
        finally:
            self._slots.release()


def _serve(request_id: str, key: str, connections: ConnectionCache) -> None:
    """Answer one hook. Closing its pipes with no reply makes it answer by itself."""
    request_path, reply_path = warm.request_pipes(request_id)
    with suppress(OSError, EOFError, BadInput), ExitStack() as stack:
        stack.callback(os.close, requests := os.open(request_path, os.O_RDONLY | os.O_NONBLOCK))
        stack.callback(os.close, replies := os.open(reply_path, os.O_WRONLY | os.O_NONBLOCK))
        os.write(replies, warm.ACCEPTED)
        request = _ForwardedRequest(requests)
        if request.environ.get("TZ") != os.environ.get("TZ"):
            return  # dates are in the caller's time zone, and a process has only one
        variables.override(request.environ, request.cwd)
        handler = Handler(request, connections)
        # A later part of a long briefing only waits for the part before it, perhaps past the deadline.
        if request.key != key or handler.part > 1:
            return
        outcome = handler.run()
        if not request.is_abandoned():
            warm.send(replies, handler.render(outcome), request.deadline)
