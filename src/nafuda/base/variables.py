"""The caller's environment variables.

They are this process's own, except in a thread that answers a hook for another process. Code that a hook can
reach reads them here and never from `os.environ`.
"""

import os
from contextvars import ContextVar

_override: ContextVar[dict[str, str] | None] = ContextVar("variables", default=None)


def getenv(name: str) -> str:
    """Return the variable's value, or "" if it is not set."""
    given = _override.get()
    return (os.environ if given is None else given).get(name, "")


def environ() -> dict[str, str]:
    """Return a copy of all the variables, to start a program with."""
    given = _override.get()
    return dict(os.environ if given is None else given)


def override(variables: dict[str, str]) -> None:
    """Use these variables for the rest of this thread's life."""
    _override.set(variables)
