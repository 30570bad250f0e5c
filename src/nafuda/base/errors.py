"""Every failure that nafuda expects. A message names the cause and the next step."""

from typing import Any

from nafuda.base.record import to_json

MAX_DEPTH = 100  # of nesting, in any input


class Error(Exception):
    """The base class. `code` names the failure in JSON, and `exit_code` is the command's status."""

    code = "failed"
    exit_code = 1

    def as_json(self) -> dict[str, Any]:
        return {"error": self.code, "message": str(self), **to_json(self.__dict__)}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without calling a subclass's constructor, so that any error can leave a worker process."""
        return Exception.__new__, (type(self), *self.args), self.__dict__


class NotFound(Error):
    """No such note, message, plan, skill or agent."""

    code = "not_found"
    exit_code = 2


class NoProject(Error):
    """The folder is in no project that the store knows."""

    code = "no_project"


class Conflict(Error):
    """What was to be changed has changed since it was read."""

    code = "conflict"


class StoreError(Error):
    """The store is locked, full, damaged, too new or out of reach."""

    code = "store_error"


class StoreBusy(StoreError):
    """Others have the store for now, and nothing is wrong with it."""


class BadInput(Error):
    """An argument or a file is malformed, or past a limit."""

    code = "bad_input"
    exit_code = 2


class IdentityUnclear(Error):
    """It is not certain who is calling, and a wrong identity is worse than none."""

    code = "identity_unclear"
    exit_code = 4


class NotAllowed(Error):
    """The caller is known, and may not do this."""

    code = "not_allowed"
    exit_code = 4


def too_deep(where: str) -> BadInput:
    """Return the error for nesting past `MAX_DEPTH`."""
    return BadInput(f"{where}: this is nested deeper than the limit of {MAX_DEPTH}. Flatten it.")
