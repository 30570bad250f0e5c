"""The hook's side of the warm path: handing a request to a running `nafuda mcp`, which has its imports done.

The two talk through named pipes in NAFUDA_HOME/warm, because importing `socket` would cost half of what is saved.
Servers with the same `key` all read one pipe, so whichever is free takes a request:

1. The hook makes two pipes named after a random id, and writes that id to the servers' pipe.
2. A server opens both, and writes ACCEPTED. If none does in time, the hook answers by itself. No server has seen
   the payload, so none can handle it too.
3. The hook sends its arguments, variables, folder and payload, and the server sends back the output. If the
   server dies first, the hook answers by itself under the same id, by which the store knows a repeated event.
   If the hook dies or gives up first, the server rolls the event back.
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
_HEADER_BYTES = 4


def ask(request: Request) -> bytes | None:
    """Return the output that a warm process gives for the request, or None if the hook must answer by itself."""
    try:
        key = find_key(getenv("NAFUDA_PROJECT") or getcwd())
        if not (key and is_private(folder())):
            return None
        with open(open_servers_pipe(servers_pipe(key)), "wb", buffering=0) as servers:
            request.read_input()
            return _exchange(servers.fileno(), key, request) if request.input_ended else None
    except (OSError, EOFError):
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


def is_private(path: str) -> bool:
    """Return whether this user, and nobody else, can use the path."""
    status = os.lstat(path)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def send(pipe: int, data: bytes, deadline: float) -> None:
    """Write one message, after its length, to a non-blocking pipe."""
    rest = memoryview(len(data).to_bytes(_HEADER_BYTES) + data)
    while rest:
        _wait([], [pipe], deadline)
        rest = rest[os.write(pipe, rest) :]


def receive(pipe: int, deadline: float) -> bytes:
    """Read one message from a non-blocking pipe. Raises EOFError if the writer has gone."""
    return _read(pipe, int.from_bytes(_read(pipe, _HEADER_BYTES, deadline)), deadline)


def _find_project(start: str) -> str | None:
    path = os.path.realpath(absolute_path(start))
    while not os.path.isfile(f"{path}/.nafuda/config.toml"):
        if path == os.path.dirname(path):
            return None
        path = os.path.dirname(path)
    return path


def _exchange(servers: int, key: str, request: Request) -> bytes:
    request_id = os.urandom(ID_LENGTH // 2).hex()
    request_path, reply_path = paths = request_pipes(request_id)
    pipes: list[int] = []
    try:
        try:
            for path in paths:
                os.mkfifo(path, 0o600)
            pipes.append(replies := os.open(reply_path, os.O_RDONLY | os.O_NONBLOCK))
            os.write(servers, request_id.encode())
            _read(replies, len(ACCEPTED), time.monotonic() + _ACCEPT_SECONDS)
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
