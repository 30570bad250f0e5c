"""A link joins one caller to one project. Every door makes one with `connect` and passes it to operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from nafuda.backend.operation import Operation
from nafuda.base.environment import CallerHints
from nafuda.git.citations import Citation


class Backend:
    def __init__(self, start: str, cwd: str, hints: CallerHints) -> None:
        """The project is looked for from `start`. The caller is in `cwd`, which may be outside it."""
        self.start, self.cwd, self.hints = start, cwd, hints

    @property
    def root(self) -> str:
        """The project's folder in this checkout. Raises NoProject."""
        raise NotImplementedError

    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def with_project(self, root: str, project: str) -> Backend:
        """A link whose first successful write makes `root` a place of that project."""
        raise NotImplementedError

    def close(self, *, exiting: bool = False) -> None:
        raise NotImplementedError

    def with_hints(self, hints: CallerHints) -> Self:
        """The same connection, for another caller."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, hints=hints)
        return other

    def pin(self, specs: Sequence[str]) -> tuple[Citation, ...]:
        """Citations of the caller's files, from FILE:LINE[-LINE]."""
        from nafuda.git.checkout import Checkout
        from nafuda.git.citations import MAX_CITATIONS

        # One too many is enough to be refused.
        return tuple(Checkout(self.root).pin(spec, self.cwd) for spec in specs[: MAX_CITATIONS + 1])

    def relative_folder(self, root: str) -> str:
        """Where the caller is, from the project's root."""
        here = self.cwd if f"{self.cwd}/".startswith(f"{root.rstrip('/')}/") else self.start
        return here[len(root) :].strip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
