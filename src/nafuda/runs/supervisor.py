"""The process between a waker and a program: it sees to it that nothing of the program outlives its run.

    python -I -S keeper.py LINE PULSE LIMIT SILENCE PROGRAM [ARGUMENT]...

It leads a new session, and the program joins its process group. LINE is a socket to the waker, which the
kernel closes however the waker ends. The run is over when the program exits, LIMIT seconds pass, the line
closes, or it has been silent for SILENCE seconds. Then all that the program started is ended, and the
keeper writes one report to the line. It runs as a script, so it imports nothing of nafuda.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

GRACE = 2.0  # seconds between SIGTERM and SIGKILL
# Reports. The first two are followed by a status and by a reason.
EXITED, UNSTARTED, TIMED_OUT, STOPPED = "exited", "unstarted", "timed_out", "stopped"
_PR_SET_CHILD_SUBREAPER = 36


def main(line: int, pulse: int, limit: float, silence: float, command: list[str]) -> None:
    os.set_inheritable(line, False)
    if pulse >= 0:
        os.write(pulse, f"{os.uname().nodename} {os.getpid()}".encode())
    _adopt_orphans()
    signals = _signals_as_bytes()
    try:
        program = os.posix_spawnp(command[0], command, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        report = f"{UNSTARTED} {error.strerror}"
    else:
        report = _watch(program, line, signals, limit, silence)
        _end_descendants()
    with suppress(OSError):
        os.write(line, report.encode())
    os.killpg(0, signal.SIGKILL)


def _adopt_orphans() -> None:
    """Clients start their shells in groups of their own. On Linux, those become our children, and are found."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _signals_as_bytes() -> int:
    """A signal to the whole group is meant for the program, so here it only ends a wait."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _watch(program: int, line: int, signals: int, limit: float, silence: float) -> str:
    began = heard = time.monotonic()
    while program not in (ended := _reap()[0]):
        now = time.monotonic()
        if now >= began + limit:
            return TIMED_OUT
        if now >= heard + silence:
            return STOPPED
        for ready in select.select(
            [line, signals], [], [], min(began + limit - now, heard + silence - now, 3600)
        )[0]:
            try:
                if not os.read(ready, 4096):
                    return STOPPED
            except ConnectionError:
                return STOPPED
            heard = time.monotonic() if ready == line else heard
    return f"{EXITED} {ended[program]}"


def _reap() -> tuple[dict[int, int], bool]:
    """The exit status of each child that has ended, and whether any is left."""
    ended = {}
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = os.waitstatus_to_exitcode(found[1])
    except ChildProcessError:
        return ended, False
    return ended, True


def _end_descendants() -> None:
    os.killpg(0, signal.SIGTERM)
    began, asked = time.monotonic(), set()
    while _reap()[1] and (waited := time.monotonic() - began) < 2 * GRACE:
        children = _children()
        if waited > GRACE and not children:
            return  # they cannot be listed here, and go with the group
        for child in children:
            with suppress(OSError):
                if waited > GRACE:
                    os.kill(child, signal.SIGKILL)
                elif child not in asked and os.getpgid(child) != os.getpid():
                    os.kill(child, signal.SIGTERM)
        asked.update(children)
        time.sleep(0.02)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else []):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4]), sys.argv[5:])
