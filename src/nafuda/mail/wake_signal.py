"""Telling a waker that there is mail, and telling whether there is a waker.

A waker holds a named pipe open. Opening the other end fails unless it does, however it died, and a byte
written there wakes it at once. That is only a hint: wakers poll as well, and those on other machines show
that they are alive by a heartbeat in the store.
"""

from __future__ import annotations

import os

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.home import home, private_folder
from nafuda.base.text import digest, new_id
from nafuda.store import marks

FOLDER = "wakers"
HEARTBEAT = 5  # seconds between a waker's signs of life
LEASE = 30  # seconds without one, after which a waker elsewhere is taken for dead
_MARK = "wake.heartbeat"


def machine() -> str:
    """A name for all that share these pipes and locks. Neither a host name nor a copied home is enough alone."""
    path = os.path.join(private_folder(FOLDER), "machine")
    try:
        os.symlink(new_id(""), path)  # made and filled in one step
    except FileExistsError:
        pass
    return f"{os.uname().nodename}/{os.readlink(path)}"


def install(project: str) -> int:
    """A descriptor that becomes readable when the bell is rung."""
    private_folder(FOLDER)
    try:
        os.mkfifo(_path(project), 0o600)
    except FileExistsError:
        pass
    return os.open(_path(project), os.O_RDWR | os.O_NONBLOCK)


def ring(project: str, sound: bytes = b".") -> bool:
    """Gives whether a waker on this machine is listening."""
    try:
        bell = os.open(_path(project), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        os.write(bell, sound)
    except OSError:
        pass  # it is ringing already, or the waker has just gone
    finally:
        os.close(bell)
    return True


def beat(ctx: Context, on: str) -> None:
    marks.put(ctx.db, ctx.project.id, _MARK, f"{ctx.now} {on}")


def is_answered(ctx: Context) -> bool:
    """Whether a waker is running for the project, here or elsewhere."""
    if ring(ctx.project.id, b""):
        return True
    heard_at, _, on = (marks.get(ctx.db, ctx.project.id, _MARK) or "").partition(" ")
    return bool(on) and clock.seconds_between(heard_at, ctx.now) < LEASE and on != machine()


def _path(project: str) -> str:
    return os.path.join(home(), FOLDER, f"{digest(project)}.bell")
