"""Running a program under a keeper, with a bounded record of what it prints."""

import math
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from nafuda.base.record import Record
from nafuda.runs import supervisor

_HEAD_BYTES, _TAIL_BYTES = 256 * 1024, 1024 * 1024  # of each stream
_GLANCE = 0.2  # seconds between looks at whether to stop


class Finished(Record):
    how: str  # one of the keeper's reports
    code: int  # negative for a signal
    stdout: str
    stderr: str


class Lease(Record):
    """A right to run that lapses unless it is renewed, because someone elsewhere would then take over."""

    renew: Callable[[], bool | None]  # False if it is lost; None if that could not be learned
    every: float
    lasts: float


def run(
    command: list[str],
    *,
    cwd: str,
    env: dict[str, str],
    stdin: str = "",
    limit: float,
    stopping: threading.Event,
    pulse: int = -1,
    lease: Lease | None = None,
) -> Finished:
    """When this returns, or this process dies, all that the program started is ended."""
    command = [*map(os.path.expanduser, command[:1]), *command[1:]]
    line, theirs = socket.socketpair()
    settings = (theirs.fileno(), pulse, limit, lease.lasts if lease else math.inf)
    # A file and not a pipe, since the program need not read it.
    with line, theirs, tempfile.TemporaryFile() as given:
        given.write(stdin.encode("utf-8", "replace"))
        given.seek(0)
        with subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, *map(str, settings), *command],
            cwd=cwd,
            env={**env, "PWD": cwd},
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[fd for fd in (theirs.fileno(), pulse) if fd >= 0],
            start_new_session=True,
        ) as process:
            theirs.close()
            try:
                report, stdout, stderr = _follow(process, line, stopping, lease)
            finally:
                _kill_group(process)
    how, _, detail = report.partition(" ")
    if how == supervisor.UNSTARTED:
        return Finished(how, 127, "", f"{command[0]} could not be started: {detail}.")
    return Finished(how or supervisor.EXITED, int(detail) if detail else process.returncode, stdout, stderr)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    """In case the keeper was killed. It has not been waited for, so its number is still the group's."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


class _Capture:
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self._kept, self._cut = bytearray(), False

    def add(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > _HEAD_BYTES + 2 * _TAIL_BYTES:
            del self._kept[_HEAD_BYTES:-_TAIL_BYTES]
            self._cut = True

    def __str__(self) -> str:
        return (self._kept[:_HEAD_BYTES] + b"\n" * self._cut + self._kept[_HEAD_BYTES:]).decode(
            "utf-8", "replace"
        )


def _follow(
    process: subprocess.Popen[bytes], line: socket.socket, stopping: threading.Event, lease: Lease | None
) -> list[str]:
    """The keeper's report and the program's two streams."""
    assert process.stdout and process.stderr
    captures = {stream.fileno(): _Capture() for stream in (line, process.stdout, process.stderr)}
    renewed_at, drained_at = time.monotonic(), math.inf
    with selectors.DefaultSelector() as selector:
        for descriptor in captures:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and time.monotonic() < drained_at:
            for key, _ in selector.select(_GLANCE):
                if data := _read(key.fd):
                    captures[key.fd].add(data)
                    continue
                selector.unregister(key.fd)
                if key.fd == line.fileno():
                    _kill_group(process)
                    drained_at = time.monotonic() + 1  # a stray outside the group may hold the streams open
            if stopping.is_set():
                _tell(line, go_on=False)
            elif lease and time.monotonic() - renewed_at >= lease.every:
                renewed_at = time.monotonic()
                if (renewed := lease.renew()) is not None:
                    _tell(line, go_on=renewed)
    return [str(capture) for capture in captures.values()]


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 65536)
    except ConnectionError:
        return b""


def _tell(line: socket.socket, *, go_on: bool) -> None:
    with suppress(OSError):  # the keeper has gone
        if go_on:
            line.send(b".")
        else:
            line.shutdown(socket.SHUT_WR)
