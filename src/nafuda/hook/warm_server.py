"""The server's side of the warm path: threads of `nafuda mcp` that answer hooks. `warm` describes the protocol.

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

MAX_THREADS = 8  # further hooks go to another server, or answer by themselves
_RECHECK_SECONDS = 5  # for a project that is set up, or a pipe that is removed, while the server runs


@contextmanager
def serving(start: str) -> Iterator[None]:
    """Answer the hooks of the project around `start` until the block ends."""
    server = _Server(start)
    server.listen()
    stopped, stop = os.pipe()
    thread = threading.Thread(target=server.run, args=(stopped,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.close(stop)
        thread.join()
        os.close(stopped)


class _Server:
    def __init__(self, start: str) -> None:
        self._start = start
        self._key, self._path = "", ""
        self._pipe: int | None = None
        self._slots = threading.BoundedSemaphore(MAX_THREADS)
        modules = [module for name, module in sys.modules.copy().items() if name.startswith("nafuda.")]
        self._sources = [module.__file__ for module in modules if module.__file__]
        self._version = self._installed_version()

    def run(self, stopped: int) -> None:
        """Take requests until `stopped` can be read, or until nafuda is upgraded under this process."""
        try:
            while True:
                pipes = [stopped] if self._pipe is None else [stopped, self._pipe]
                ready = select.select(pipes, [], [], _RECHECK_SECONDS)[0]
                if stopped in ready or self._installed_version() != self._version:
                    return
                if ready:
                    self._accept(ready[0])
                else:
                    self.listen()
        finally:
            self._close()

    def listen(self) -> None:
        """Open the servers' pipe, unless it is open already. If it cannot be made, hooks answer by themselves."""
        with suppress(OSError):
            if self._pipe is not None and os.path.samestat(os.fstat(self._pipe), os.stat(self._path)):
                return
        self._close()
        with suppress(OSError):
            if not (key := warm.find_key(self._start)):
                return
            with suppress(FileExistsError):
                os.mkdir(warm.folder(), 0o700)
            if not warm.is_private(warm.folder()):
                return
            self._key, self._path = key, warm.servers_pipe(key)
            with suppress(FileExistsError):
                os.mkfifo(self._path, 0o600)
            self._pipe = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, so it never ends

    def _close(self) -> None:
        """Stop listening, and remove the pipe unless another server reads it."""
        if self._pipe is None:
            return
        os.close(self._pipe)
        self._pipe = None
        with suppress(OSError):
            os.close(warm.open_servers_pipe(self._path))

    def _installed_version(self) -> list[int] | None:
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
        """Answer one hook. Closing its pipes with no reply makes it answer by itself."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        request_path, reply_path = warm.request_pipes(request_id)
        with suppress(OSError, EOFError, BadInput), ExitStack() as stack:
            stack.callback(self._slots.release)
            stack.callback(os.close, requests := os.open(request_path, os.O_RDONLY | os.O_NONBLOCK))
            stack.callback(os.close, replies := os.open(reply_path, os.O_WRONLY | os.O_NONBLOCK))
            os.write(replies, warm.ACCEPTED)
            key, argv, pid, environ, cwd, payload = marshal.loads(warm.receive(requests, deadline))
            request = Request(argv, pid, deadline)
            request.id, request.payload = request_id, bytearray(payload)
            variables.override(environ, cwd)
            handler = Handler(request)
            # A later part of a long briefing only waits for the part before it, for longer than the deadline.
            if key == self._key and handler.part == 1 and request.seconds_left():
                warm.send(replies, _run(handler), deadline)


def _run(handler: Handler) -> bytes:
    try:
        handler.parse()
        reply = handler.handle()
    except Exception as error:
        return handler.render(error)
    return handler.render(reply)
