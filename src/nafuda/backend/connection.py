"""Choosing the backend for a caller."""

import os
from typing import TYPE_CHECKING

from nafuda.backend.base import Backend
from nafuda.base.environment import CallerHints, caller_hints, server_url
from nafuda.base.errors import BadInput
from nafuda.base.variables import absolute_path, getcwd, getenv
from nafuda.store.database import TIMEOUT

if TYPE_CHECKING:
    from nafuda.store.connection_cache import ConnectionCache


def connect(
    project: str | None = None,
    *,
    cwd: str | None = None,
    hints: CallerHints | None = None,
    timeout: float = TIMEOUT,
    cache: "ConnectionCache | None" = None,
) -> Backend:
    """Return a remote backend if NAFUDA_URL is set, or else a local one.

    `project` is any folder of the project. Nothing is opened until the first operation.
    """
    try:
        cwd = os.path.realpath(cwd or getcwd())
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Change to one that does.") from None
    named = project or getenv("NAFUDA_PROJECT")
    start = os.path.realpath(absolute_path(named)) if named else cwd
    if named and not os.path.isdir(start):
        raise BadInput(f"The project folder {named} does not exist. Correct --project or NAFUDA_PROJECT.")
    hints = hints or caller_hints()
    # Each backend has imports that a hook using the other should not wait for.
    if url := server_url():
        from nafuda.backend.remote import RemoteBackend

        return RemoteBackend(start, cwd, hints, timeout, url, getenv("NAFUDA_TOKEN").strip())
    from nafuda.backend.local import LocalBackend

    return LocalBackend(start, cwd, hints, timeout, cache)
