"""The hook's side of the warm path: handing a request to a running `nafuda mcp`, which has its imports done.

The two talk through named pipes in NAFUDA_HOME/warm, because importing `socket` would cost half of what is saved.
Servers with the same `key` all read one pipe, so whichever is free takes a request:

1. The hook makes two pipes named after a random id, and writes that id to the servers' pipe.
2. A server opens both, and writes ACCEPTED. If none does in time, the hook answers by itself. No server has seen
   the payload, so none can handle it too.
3. The hook sends its arguments, variables, folder and payload, and the server sends back the output. If the
   server dies first, the hook answers by itself under the same id, by which the store knows a repeated event.
   If the hook dies or gives up first, the server rolls the event back.

With no server, many hooks that start at once would each load nafuda, and on a small machine all miss their deadline.
So the first opens a pipe of its own, on which the others queue, and it serves them once it has answered.
"""

import errno
import marshal
import os
import select
import sys
import time
import zlib

from nafuda import __version__
from nafuda.base.home import home
from nafuda.base.machine import host_id
from nafuda.base.variables import absolute_path, environ, getcwd, getenv
from nafuda.hook.request import Request

ID_LENGTH = 16
ACCEPTED = b"+"
_ACCEPT_SECONDS = 0.5
_QUEUE_SECONDS = 2.0
_HEADER_BYTES = 4


def ask(request: Request) -> bytes | None:
    """Return the output that another process gives for the request, or None if the hook must answer by itself.

    In that case it opens a queue, `request.queue`, for the hooks that start while it loads.
    """
    try:
        key = find_key(getenv("NAFUDA_PROJECT") or getcwd())
        output = _offer(request, key, servers_pipe(key), _ACCEPT_SECONDS) if key else None
        # A request that a server dropped has lost time, and the parts of a long briefing wait for each other.
        if not key or output is not None or request.id or "--part" in request.argv:
            return output
        if (output := _offer(request, key, queue_pipe(key), _QUEUE_SECONDS)) is None:
            request.read_input()
            request.queue = (key, listen(queue_pipe(key))) if request.input_ended else None
        return output
    except OSError:
        return None


def find_key(start: str) -> str | None:
    """Return all that a hook and a server must have in common, or None if there is to be no warm path.

    That is the user, the code, the store and the project around `start`, and the settings that libraries read
    from the process itself. Every other variable is sent with each request.
    """
    if getenv("NAFUDA_WARM").strip().lower() == "off" or not (project := _find_project(start)):
        return None
    store = [home()]
    for variable, prefix in (("NAFUDA_DATABASE_URL", "PG"), ("NAFUDA_URL", "SSL_")):
        if url := getenv(variable):
            store += [
                url,
                *sorted(f"{name}={text}" for name, text in environ().items() if name.startswith(prefix)),
            ]
    user = [host_id(), os.geteuid(), getenv("HOME"), sys.getfilesystemencoding()]
    return ascii([user, [__version__, __file__, sys.version], store, project])


def folder() -> str:
    return os.path.join(home(), "warm")


def servers_pipe(key: str) -> str:
    """Return the path of the pipe that servers read. They compare the whole key, so a short hash is enough."""
    return os.path.join(folder(), f"{zlib.crc32(key.encode()):08x}")


def queue_pipe(key: str) -> str:
    return f"{servers_pipe(key)}.queue"


def listen(path: str) -> int:
    """Open a pipe to take requests from, making it if need be. Raise OSError if it would not be private."""
    if not os.path.exists(folder()):
        os.mkdir(folder(), 0o700)
    _require_private_folder()
    if not os.path.exists(path):
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, so it never ends


def close_queue(key: str, pipe: int) -> list[str]:
    """Let no more hooks queue, and return the ids of those that have."""
    try:
        if os.path.exists(queue_pipe(key)):
            os.unlink(queue_pipe(key))
        ids = os.read(pipe, 2**16).decode("ascii", "replace")
    except OSError:  # also when it is empty
        ids = ""
    os.close(pipe)
    return [ids[start : start + ID_LENGTH] for start in range(0, len(ids), ID_LENGTH)]


def open_servers_pipe(path: str) -> int:
    """Open the servers' pipe for writing. If no server reads it, remove it and raise OSError."""
    try:
        return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:
            os.unlink(path)
        raise


def request_pipes(request_id: str) -> tuple[str, str]:
    """Return the paths of the pipes for a request and for its reply."""
    return os.path.join(folder(), f"{request_id}.request"), os.path.join(folder(), f"{request_id}.reply")


def send(pipe: int, data: bytes, deadline: float) -> None:
    """Write one message, after its length, to a non-blocking pipe."""
    rest = memoryview(len(data).to_bytes(_HEADER_BYTES) + data)
    while rest:
        _wait([], [pipe], deadline)
        rest = rest[os.write(pipe, rest) :]


def receive(pipe: int, deadline: float) -> bytes:
    """Read one message from a non-blocking pipe. Raises EOFError if the writer has gone."""
    return _read(pipe, int.from_bytes(_read(pipe, _HEADER_BYTES, deadline)), deadline)


def _require_private_folder() -> None:
    status = os.lstat(folder())
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError


def _find_project(start: str) -> str | None:
    path = os.path.realpath(absolute_path(start))
    while not os.path.isfile(f"{path}/.nafuda/config.toml"):
        if path == os.path.dirname(path):
            return None
        path = os.path.dirname(path)
    return path


def _offer(request: Request, key: str, path: str, accept_seconds: float) -> bytes | None:
    try:
        _require_private_folder()
        with open(open_servers_pipe(path), "wb", buffering=0) as servers:
            request.read_input()
            return _exchange(servers.fileno(), key, request, accept_seconds) if request.input_ended else None
    except (OSError, EOFError):
        return None


def _exchange(servers: int, key: str, request: Request, accept_seconds: float) -> bytes:
    request_id = os.urandom(ID_LENGTH // 2).hex()
    request_path, reply_path = paths = request_pipes(request_id)
    pipes: list[int] = []
    try:
        try:
            for path in paths:
                os.mkfifo(path, 0o600)
            pipes.append(replies := os.open(reply_path, os.O_RDONLY | os.O_NONBLOCK))
            os.write(servers, request_id.encode())
            _read(replies, len(ACCEPTED), time.monotonic() + accept_seconds)
            pipes.append(requests := os.open(request_path, os.O_WRONLY | os.O_NONBLOCK))
        finally:
            for path in filter(os.path.exists, paths):
                os.unlink(path)
        request.id = request_id
        fields = (
            key,
            request.argv,
            request.pid,
            request.deadline,
            request.id,
            environ(),
            getcwd(),
            request.payload,
        )
        send(requests, marshal.dumps(fields), request.deadline)
        return receive(replies, request.deadline)
    finally:
        for pipe in pipes:
            os.close(pipe)


def _read(pipe: int, size: int, deadline: float) -> bytes:
    data = bytearray()
    while len(data) < size:
        _wait([pipe], [], deadline)
        if not (chunk := os.read(pipe, min(size - len(data), 2**20))):
            raise EOFError
        data += chunk
    return bytes(data)


def _wait(readers: list[int], writers: list[int], deadline: float) -> None:
    if not any(select.select(readers, writers, [], max(deadline - time.monotonic(), 0))):
        raise TimeoutError
