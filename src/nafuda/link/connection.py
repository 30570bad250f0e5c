"""A link joins one caller to one project. Every door makes one with `connect` and passes it to operations."""

from __future__ import annotations

import os

from nafuda.base.environment import Claim, claim_of_process, server_url
from nafuda.base.errors import BadInput
from nafuda.store.database import PATIENCE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Self

    from nafuda.checkout.citations import Citation
    from nafuda.ops import Operation


class Link:
    def __init__(self, start: str, cwd: str, claim: Claim) -> None:
        """The project is looked for from `start`. The caller is in `cwd`, which may be outside it."""
        self.start, self.cwd, self.claim = start, cwd, claim

    @property
    def root(self) -> str:
        """The project's folder in this checkout. Raises NoProject."""
        raise NotImplementedError

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def joining(self, root: str, project: str) -> Link:
        """A link whose first successful write makes `root` a place of that project."""
        raise NotImplementedError

    def close(self, *, exiting: bool = False) -> None:
        raise NotImplementedError

    def claiming(self, claim: Claim) -> Self:
        """The same connection, for another caller."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, claim=claim)
        return other

    def pin(self, specs: Sequence[str]) -> tuple[Citation, ...]:
        """Citations of the caller's files, from FILE:LINE[-LINE]."""
        from nafuda.checkout.local import Checkout
        from nafuda.memory.writing import MOST_CITATIONS

        # One too many is enough to be refused.
        return tuple(Checkout(self.root).pin(spec, self.cwd) for spec in specs[: MOST_CITATIONS + 1])

    def folder_in(self, root: str) -> str:
        """Where the caller is, from the project's root."""
        here = self.cwd if f"{self.cwd}/".startswith(f"{root.rstrip('/')}/") else self.start
        return here[len(root) :].strip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    project: str | None = None,
    *,
    cwd: str | None = None,
    claim: Claim | None = None,
    patience: float = PATIENCE,
) -> Link:
    """Nothing is opened until the first operation. `project` is any folder of it."""
    try:
        cwd = os.path.realpath(cwd or os.getcwd())
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Change to one that does.") from None
    named = project or os.environ.get("NAFUDA_PROJECT")
    start = os.path.realpath(os.path.expanduser(named)) if named else cwd
    if named and not os.path.isdir(start):
        raise BadInput(f"The project folder {named} does not exist. Correct --project or NAFUDA_PROJECT.")
    claim = claim or claim_of_process()
    if url := server_url():
        from nafuda.link.remote import RemoteLink

        return RemoteLink(start, cwd, claim, patience, url, os.environ.get("NAFUDA_TOKEN", "").strip())
    from nafuda.link.local import LocalLink

    return LocalLink(start, cwd, claim, patience)
