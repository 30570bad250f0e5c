"""Exclusive file locks, which the kernel releases however their holder ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from nafuda.base.errors import StoreError
from nafuda.base.home import home


def lock(descriptor: int, path: str, *, wait: bool = True) -> bool:
    """Lock the open file at `path`. Return False if another holds it and `wait` is false."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    except OSError as error:
        is_in_home = path.startswith(os.path.join(home(), ""))
        advice = "Set NAFUDA_HOME to a folder" if is_in_home else "Keep this folder, and NAFUDA_HOME,"
        raise StoreError(
            f"{path} cannot be locked ({error.strerror}): its file system has no working locks, as can happen "
            f"on NFS. {advice} on a local disk."
        ) from error
    return True


@contextmanager
def hold(path: str, *, wait: bool = True) -> Iterator[int]:
    """Create and lock a file, and yield its descriptor. Without `wait`, raise BlockingIOError if another holds it."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        if not lock(descriptor, path, wait=wait):
            raise BlockingIOError
        yield descriptor
    finally:
        os.close(descriptor)
