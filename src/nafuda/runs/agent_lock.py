"""The file locks that show whether a run's waker and its processes are still alive.

The store allows one live run of an agent, but cannot tell when that run has died. File locks can, since the kernel
releases them however their last holder ends. A waker holds the *agent lock* from before it claims a run until it
has recorded the end. The run's processes inherit a *process-group lock*, whose file names their group.
"""

import os
import signal
import time
from contextlib import ExitStack, suppress
from typing import Self

from nafuda.base import locks
from nafuda.base.home import private_folder
from nafuda.base.machine import host_id
from nafuda.mail import wakeups
from nafuda.runs import supervisor

_POLL_SECONDS = 0.02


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
            time.sleep(_POLL_SECONDS)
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
