"""Running a program under a supervisor, and the file locks that show whether its processes are still alive.

The store allows one live run of an agent, but cannot tell when that run has died. File locks can, since the kernel
releases them however their last holder ends. A waker holds the *agent lock* from before it claims a run until it
has recorded the end. The run's processes inherit a *process-group lock*, whose file names their group.
"""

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
from contextlib import ExitStack, suppress
from typing import Self

from nafuda.agents import allowlist
from nafuda.base import locks
from nafuda.base.errors import NotAllowed
from nafuda.base.home import home, private_folder
from nafuda.base.machine import host_id
from nafuda.base.record import Record
from nafuda.git import repository
from nafuda.mail import wakeups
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
_LOCK_POLL_SECONDS = 0.02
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
    """A right to run that lapses unless it is renewed, because a waker elsewhere would then take over."""

    renew: Callable[[], bool | None]  # False if the lease is lost; None if that is not known
    interval: float  # seconds between renewals
    duration: float  # seconds that a renewal lasts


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
    notice: float = 0,
) -> ProcessResult:
    """Run a program until it exits, times out, loses its lease or `stopping` is set.

    Everything that the program started is ended when this returns, or when this process dies. `on_line` is given
    each line of its standard output as it comes. `notice` is the time that it gets after SIGINT, before it is ended.
    """
    command = [*map(os.path.expanduser, command[:1]), *command[1:]]
    control, supervisor_end = socket.socketpair()
    arguments = (supervisor_end.fileno(), group_lock, timeout, lease.duration if lease else math.inf, notice)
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


class AgentLock:
    """The right to run an agent on this machine. Leaving it as a context manager releases it."""

    def __init__(self, descriptor: int, group_lock_path: str) -> None:
        self._descriptors = [descriptor]
        self._group_lock_path = group_lock_path

    @classmethod
    def acquire(cls, agent_id: str) -> Self | None:
        """Take the agent's lock, or return None if another waker has it."""
        # Wakers of other versions use the same two files.
        path = os.path.join(private_folder(wakeups.FOLDER), agent_id)
        descriptor = _try_lock(f"{path}.seat")
        return None if descriptor is None else cls(descriptor, f"{path}.pulse")

    def kill_orphans(self) -> None:
        """Wait for the supervisor of a dead waker's run to end it. If that was killed too, end it from here."""
        if not self._wait_for_group(supervisor.GRACE_SECONDS + 1):
            with suppress(OSError, ValueError), open(self._group_lock_path) as file:
                host, group = file.read().rsplit(" ", 1)
                # An earlier release wrote the host's name.
                if host in (host_id(), os.uname().nodename) and int(group) > 1:
                    os.killpg(int(group), signal.SIGKILL)
            self._wait_for_group(supervisor.GRACE_SECONDS)
        # Whatever still holds it has left the group, and is not waited for again.
        os.unlink(self._group_lock_path)

    def create_group_lock(self) -> int:
        """End any earlier run's processes, and return a locked descriptor for a new run's to inherit."""
        self.kill_orphans()
        descriptor = os.open(self._group_lock_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        self._descriptors.append(descriptor)
        locks.lock(descriptor, self._group_lock_path)
        os.write(descriptor, host_id().encode())  # the supervisor adds its group
        return descriptor

    def _wait_for_group(self, timeout: float) -> bool:
        """Return whether every holder of the process-group lock ended in time."""
        deadline = time.monotonic() + timeout
        while (descriptor := _try_lock(self._group_lock_path)) is None:
            if time.monotonic() > deadline:
                return False
            time.sleep(_LOCK_POLL_SECONDS)
        os.close(descriptor)
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())


def _try_lock(path: str) -> int | None:
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    with ExitStack() as cleanup:
        cleanup.callback(os.close, descriptor)
        if not locks.lock(descriptor, path, wait=False):
            return None
        cleanup.pop_all()
    return descriptor
