"""Knowing, on one machine, whether a run's waker and its processes are still alive.

The store allows one run of an agent, but cannot tell when that run has died. File locks can: they go with
their last holder, however it ends. A waker holds an agent's *seat* from before it claims a run until it has
recorded the end. The run's own processes inherit a second lock, its *pulse*, whose file names their group.
"""

import fcntl
import os
import signal
import time
from contextlib import suppress
from typing import Self

from nafuda.base.home import private_folder
from nafuda.mail import wake_signal
from nafuda.runs.supervisor import GRACE


class Seat:
    def __init__(self, path: str, lock: int) -> None:
        self._pulse_path, self._locks = f"{path}.pulse", [lock]

    @classmethod
    def take(cls, agent_id: str) -> Self | None:
        """None if another waker has it."""
        path = os.path.join(private_folder(wake_signal.FOLDER), agent_id)
        lock = _lock(f"{path}.seat")
        return None if lock is None else cls(path, lock)

    def end_leftovers(self) -> None:
        """Wait for a dead waker's run to be ended by its keeper. If that was killed too, end it from here."""
        if not self._pulse_stops(GRACE + 1):
            with suppress(OSError, ValueError), open(self._pulse_path) as file:
                host, group = file.read().rsplit(" ", 1)
                if host == os.uname().nodename and int(group) > 1:
                    os.killpg(int(group), signal.SIGKILL)
            self._pulse_stops(GRACE)
        os.unlink(self._pulse_path)  # whatever holds it still has left the group, and is not waited for again

    def new_pulse(self) -> int:
        """The descriptor for a run's processes to inherit."""
        self.end_leftovers()
        pulse = os.open(self._pulse_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        self._locks.append(pulse)
        fcntl.flock(pulse, fcntl.LOCK_EX)
        return pulse

    def _pulse_stops(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while (lock := _lock(self._pulse_path)) is None:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        os.close(lock)
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._locks:
            os.close(self._locks.pop())


def _lock(path: str) -> int | None:
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
