"""The process between a waker and a program, which makes sure that nothing of the program outlives its run.

    python -I -S supervisor.py CONTROL_FD GROUP_LOCK_FD TIMEOUT LEASE INTERRUPT PROGRAM [ARGUMENT]...

It leads a new session, and the program joins its process group. CONTROL_FD is a socket to the waker, which the
kernel closes however the waker ends. The run is over when the program exits, TIMEOUT seconds pass, the socket
closes, or nothing has come through it for LEASE seconds. A program that is still running then gets SIGINT and
INTERRUPT seconds to exit, unless that is 0. The supervisor ends everything that the program started, and writes one
report to the socket. It runs as a script, so it imports nothing of nafuda.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL
INTERRUPT_SECONDS = 3.0  # between SIGINT and SIGTERM; Claude Code reports its cost only on SIGINT

# The first word of the report.
EXITED = "exited"  # followed by the exit code
NOT_STARTED = "unstarted"  # followed by the reason
TIMED_OUT = "timed_out"
STOPPED = "stopped"

_PR_SET_CHILD_SUBREAPER = 36
_HAS_SUBREAPER = sys.platform == "linux"
_WATCH_SECONDS = 3600 if _HAS_SUBREAPER else 0.5  # select() refuses a huge timeout
_PS = ("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "state=", "-o", "lstart=")


class _Descendants:
    """The processes to end besides the group. Clients start their shells in other groups, which killpg misses.

    On Linux, orphans become this process's children. Elsewhere nothing ties an orphan to its ancestors, so `ps` is
    read while the program runs, and one that leaves both its parent and its group between two looks is missed.
    """

    def __init__(self) -> None:
        self._started: dict[int, str] = {}  # when each began, which tells it from a later one with its pid
        self._groups: set[int] = set()

    def list_living(self) -> list[int]:
        self.refresh()
        return _list_children() if _HAS_SUBREAPER else list(self._started)

    def refresh(self) -> None:
        if _HAS_SUBREAPER or not (table := _read_process_table()):
            return
        found = {os.getpid()} | {
            pid
            for pid, (_, group, started) in table.items()
            if self._started.get(pid) == started or group in self._groups
        }
        while more := {pid for pid, (parent, _, _) in table.items() if parent in found} - found:
            found |= more
        self._started = {pid: table[pid][2] for pid in found - {os.getpid()}}
        self._groups = {table[pid][1] for pid in self._started}


def main(
    control: int, group_lock: int, timeout: float, lease: float, interrupt: float, command: list[str]
) -> None:
    os.set_inheritable(control, False)
    if group_lock >= 0:
        os.write(group_lock, f" {os.getpid()}".encode())
    _become_subreaper()
    descendants = _Descendants()
    signals = _open_signal_pipe()
    try:
        pid = os.posix_spawnp(command[0], command, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        report = f"{NOT_STARTED} {error.strerror}"
    else:
        report = _wait(pid, control, signals, timeout, lease, descendants)
        descendants.refresh()
        if interrupt and not report.startswith(EXITED):
            _interrupt(pid, interrupt)
        _terminate(descendants)
    with suppress(OSError):
        os.write(control, report.encode())
    os.killpg(0, signal.SIGKILL)


def _become_subreaper() -> None:
    if _HAS_SUBREAPER:
        with suppress(ImportError, OSError, AttributeError):
            import ctypes  # some builds of Python lack it

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _open_signal_pipe() -> int:
    """Return a descriptor that becomes readable on a signal.

    A signal to the whole group is meant for the program, so here it only interrupts a wait.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _wait(
    pid: int, control: int, signals: int, timeout: float, lease: float, descendants: _Descendants
) -> str:
    """Wait until the run is over, and return the report."""
    deadline = time.monotonic() + timeout
    lease_end = time.monotonic() + lease
    while pid not in (exit_codes := _reap()[0]):
        now = time.monotonic()
        if now >= deadline:
            return TIMED_OUT
        if now >= lease_end:
            return STOPPED
        seconds = min(deadline - now, lease_end - now, _WATCH_SECONDS)
        readable, _, _ = select.select([control, signals], [], [], seconds)
        if not readable:
            descendants.refresh()
        for descriptor in readable:
            try:
                if not os.read(descriptor, 4096):
                    return STOPPED
            except ConnectionError:
                return STOPPED
        if control in readable:
            lease_end = time.monotonic() + lease
    return f"{EXITED} {exit_codes[pid]}"


def _reap() -> tuple[dict[int, int], bool]:
    """Return the exit code of each child that has ended, and whether any child is left."""
    exit_codes: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return exit_codes, False
        if not pid:
            return exit_codes, True
        exit_codes[pid] = os.waitstatus_to_exitcode(status)


def _interrupt(pid: int, timeout: float) -> None:
    """Do as Ctrl-C does, and wait for the program to exit."""
    os.killpg(0, signal.SIGINT)
    deadline = time.monotonic() + timeout
    while pid not in _reap()[0] and time.monotonic() < deadline:
        time.sleep(0.02)


def _terminate(descendants: _Descendants) -> None:
    """Send SIGTERM to the group and to each descendant, and SIGKILL to those that outlast the grace period."""
    os.killpg(0, signal.SIGTERM)
    started = time.monotonic()
    signalled: set[int] = set()
    while (waited := time.monotonic() - started) < 2 * GRACE_SECONDS:
        has_children = _reap()[1]
        children = descendants.list_living() if has_children or not _HAS_SUBREAPER else []
        if not children and (waited > GRACE_SECONDS or not has_children):
            return  # any that cannot be listed die with the group
        for child in children:
            with suppress(OSError):
                if waited > GRACE_SECONDS:
                    os.kill(child, signal.SIGKILL)
                elif child not in signalled and os.getpgid(child) != os.getpid():
                    os.kill(child, signal.SIGTERM)
        signalled.update(children)
        time.sleep(0.02)


def _list_children() -> list[int]:
    pids = filter(str.isdecimal, os.listdir("/proc"))
    children = []
    for pid in pids:
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])  # after "PID (NAME) STATE"
            if parent == os.getpid():
                children.append(int(pid))
    return children


def _read_process_table() -> dict[int, tuple[int, int, str]]:
    """Return the parent, group and start of each living process, but for the `ps` that lists them."""
    import subprocess  # slow to import, and Linux has no use for it

    with suppress(OSError, ValueError), subprocess.Popen(_PS, stdout=subprocess.PIPE, text=True) as ps:
        rows = (line.split(maxsplit=4) for line in ps.communicate()[0].splitlines())
        return {
            int(pid): (int(parent), int(group), started)
            for pid, parent, group, state, started in rows
            if int(pid) != ps.pid and not state.startswith("Z")
        }
    return {}


if __name__ == "__main__":
    timeout, lease, interrupt = map(float, sys.argv[3:6])
    main(int(sys.argv[1]), int(sys.argv[2]), timeout, lease, interrupt, sys.argv[6:])
