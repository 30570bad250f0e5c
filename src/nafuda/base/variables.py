"""The caller's environment variables and working folder.

They are this process's own, except in a thread that answers a hook for another process. Code that a hook can
reach reads them here, and never from `os.environ` or `os.getcwd`.
"""

import os
from contextvars import ContextVar

_caller: ContextVar[tuple[dict[str, str], str] | None] = ContextVar("caller", default=None)


def getenv(name: str) -> str:
    """Return the variable's value, or "" if it is not set."""
    caller = _caller.get()
    return (caller[0] if caller else os.environ).get(name, "")


def environ() -> dict[str, str]:
    """Return a copy of all the variables."""
    caller = _caller.get()
    return dict(caller[0] if caller else os.environ)


def getcwd() -> str:
    caller = _caller.get()
    return caller[1] if caller else os.getcwd()


def absolute_path(path: str) -> str:
    """Expand ~ in a path, and resolve it from the caller's folder."""
    path = os.path.expanduser(path)
    return os.path.normpath(path if os.path.isabs(path) else os.path.join(getcwd(), path))


def override(variables: dict[str, str], cwd: str) -> None:
    """Use another process's variables and folder for the rest of this thread's life."""
    _caller.set((variables, cwd))
