"""Running a program under a supervisor, with a time limit, and collecting its output."""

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
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from nafuda.agents import allowlist
from nafuda.base.errors import NotAllowed
from nafuda.base.home import home
from nafuda.base.record import Record
from nafuda.base.text import count
from nafuda.git import repository
from nafuda.runs import supervisor

CHECK_VARIABLES = {
    "CI": "true",  # a check runs code that agents wrote, which must count as the service ci and not as the person
    "NO_COLOR": "1",
    "COLUMNS": "250",  # pytest cuts its summary to the width of the terminal
}

# How much of each output stream is kept.
_HEAD_BYTES = 256 * 1024
_TAIL_BYTES = 1024 * 1024

_STOP_POLL_SECONDS = 0.2
_DRAIN_SECONDS = 1  # a process that has left the group may hold the streams open for ever


class ProcessResult(Record):
    """How a supervised program ended, with the start and end of what it printed."""

    status: str  # one of those in `supervisor`
    code: int  # negative for a signal
    stdout: str
    stderr: str

    def describe_exit(self) -> str:
        if self.code < 0:
            return f"It was killed by signal {-self.code}."
        return f"It exited with status {self.code}."


class RunLease(Record):
    """A run's lease. The run is ended if it lapses, because a waker elsewhere would then take over."""

    renew: Callable[[], bool | None]  # False if the lease is lost; None if that is not known
    interval: float  # seconds between renewals
    duration: float  # seconds that a renewal lasts


def describe_timeout(seconds: int) -> str:
    return f"It was ended at its limit of {count(seconds, 'second')} (wake.run_limit)."


def check_approved(project: str, needed: Iterable[str]) -> str | None:
    """Return the refusal for the first of these commands that is not approved on this machine, if any."""
    try:
        for command in needed:
            allowlist.require(project, command)
    except NotAllowed as error:
        return str(error)
    return None


def child_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` for a program that should find its project from its own folder, and be able to run `nafuda`."""
    child = dict(env)
    child.pop("NAFUDA_PROJECT", None)
    child["PATH"] = os.pathsep.join([env.get("PATH") or os.defpath, os.path.dirname(sys.executable)])
    child["NAFUDA_HOME"] = home()
    return child


def run(
    command: list[str],
    *,
    cwd: str,
    env: dict[str, str],
    stdin: str = "",
    timeout: float,
    stopping: threading.Event,
    group_lock: int = -1,
    lease: RunLease | None = None,
    on_line: Callable[[str], None] | None = None,
    interrupt_seconds: float = 0,
) -> ProcessResult:
    """Run a program until it exits, times out, loses its lease or `stopping` is set.

    Everything that the program started is ended when this returns, or when this process dies. `on_line` is given
    each line of its standard output as it comes. It gets SIGINT `interrupt_seconds` before SIGTERM, unless that is 0.
    """
    command = [*map(os.path.expanduser, command[:1]), *command[1:]]
    control, supervisor_end = socket.socketpair()
    lease_seconds = lease.duration if lease else math.inf
    arguments = (supervisor_end.fileno(), group_lock, timeout, lease_seconds, interrupt_seconds)
    # The input is a file and not a pipe, since the program need not read it.
    with control, supervisor_end, tempfile.TemporaryFile() as input_file:
        input_file.write(stdin.encode("utf-8", "replace"))
        input_file.seek(0)
        with subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, *map(str, arguments), *command],
            cwd=cwd,
            env={**_without_foreign_git(env, cwd), "PWD": cwd},
            stdin=input_file,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[fd for fd in (supervisor_end.fileno(), group_lock) if fd >= 0],
            start_new_session=True,
        ) as process:
            supervisor_end.close()
            try:
                report, stdout, stderr = _communicate(process, control, stopping, lease, on_line)
            finally:
                _kill_group(process)
    status, _, detail = report.partition(" ")
    if status == supervisor.NOT_STARTED:
        return ProcessResult(status, 127, "", f"{command[0]} could not be started: {detail}.")
    code = int(detail) if detail else process.returncode
    return ProcessResult(status or supervisor.EXITED, code, stdout, stderr)


def _without_foreign_git(env: dict[str, str], cwd: str) -> dict[str, str]:
    """In a worktree, the person's GIT_DIR would make the program commit to the person's checkout."""
    repo = repository.find_repository(cwd)
    return repository.environment(env) if repo and os.path.exists(f"{repo.top}/.git") else env


def _communicate(
    process: subprocess.Popen[bytes],
    control: socket.socket,
    stopping: threading.Event,
    lease: RunLease | None,
    on_line: Callable[[str], None] | None,
) -> list[str]:
    """Return the supervisor's report and the program's stdout and stderr, renewing the lease meanwhile."""
    assert process.stdout and process.stderr
    buffers = {
        stream.fileno(): _OutputBuffer(on_line if stream is process.stdout else None)
        for stream in (control, process.stdout, process.stderr)
    }
    renewed_at = time.monotonic()
    deadline = math.inf
    with selectors.DefaultSelector() as selector:
        for descriptor in buffers:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and time.monotonic() < deadline:
            for key, _ in selector.select(_STOP_POLL_SECONDS):
                if data := _read(key.fd):
                    buffers[key.fd].append(data)
                    continue
                selector.unregister(key.fd)
                if key.fd == control.fileno():
                    _kill_group(process)
                    deadline = time.monotonic() + _DRAIN_SECONDS
            if stopping.is_set():
                _signal_supervisor(control, keep_running=False)
            elif lease and time.monotonic() - renewed_at >= lease.interval:
                renewed_at = time.monotonic()
                if (is_held := lease.renew()) is not None:
                    _signal_supervisor(control, keep_running=is_held)
    return [buffer.text() for buffer in buffers.values()]


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 65536)
    except ConnectionError:
        return b""


def _signal_supervisor(control: socket.socket, *, keep_running: bool) -> None:
    with suppress(OSError):  # the supervisor has gone
        if keep_running:
            control.send(b".")
        else:
            control.shutdown(socket.SHUT_WR)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    """Kill what a killed supervisor left behind. It has not been reaped, so its pid is still the group's."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


class _OutputBuffer:
    """Keeps the start and the end of a stream, and passes on each whole line."""

    def __init__(self, on_line: Callable[[str], None] | None) -> None:
        self._on_line, self._partial_line = on_line, b""
        self._data = bytearray()
        self._gap = b""

    def append(self, data: bytes) -> None:
        if self._on_line:
            *lines, rest = (self._partial_line + data).split(b"\n")
            self._partial_line = rest[:_HEAD_BYTES]
            for line in lines:
                self._on_line(line.decode("utf-8", "replace"))
        self._data += data
        if len(self._data) > _HEAD_BYTES + 2 * _TAIL_BYTES:
            del self._data[_HEAD_BYTES:-_TAIL_BYTES]
            self._gap = b"\n"

    def text(self) -> str:
        return (self._data[:_HEAD_BYTES] + self._gap + self._data[_HEAD_BYTES:]).decode("utf-8", "replace")
