"""The Backend class. An interface gets one from `connect` and passes it to operations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

from nafuda.backend.operation import Operation
from nafuda.base.environment import CallerHints
from nafuda.git.checkout import Checkout
from nafuda.git.citations import MAX_CITATIONS, Citation


class Backend(ABC):
    """Runs operations for one caller in one project."""

    write_timeout = float("inf")  # a shorter wait for a server's writes, for a caller who can send them later

    def __init__(self, start: str, cwd: str, hints: CallerHints) -> None:
        self.start = start  # the folder from which the project is looked for
        self.cwd = cwd  # the caller's folder, which may be outside the project
        self.hints = hints
        # Called at the end of a local transaction, which it can roll back by raising. A server cannot call it.
        self.before_commit: Callable[[], None] = lambda: None
        # Called before each operation, and returns the backend to run it on.
        self.prepare: Callable[[Backend, Operation], Backend] = lambda backend, _: backend

    @property
    @abstractmethod
    def root(self) -> str:
        """The project's folder in this checkout. Raises NoProject."""

    @abstractmethod
    def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run the operation in one transaction, and return its result."""

    @abstractmethod
    def with_project(self, root: str, project: str) -> "Backend":
        """Return a backend for that project, whose first successful write registers `root` as a checkout of it."""

    @abstractmethod
    def close(self, *, exiting: bool = False) -> None:
        """Close any connection. `exiting` skips the tidying that a process about to end can do without."""

    def call(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.prepare(self, operation).run(operation, args, kwargs)

    def with_hints(self, hints: CallerHints) -> Self:
        """Return a backend for another caller that shares this one's connection."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), hints=hints)
        return other

    def pin(self, specs: Sequence[str]) -> tuple[Citation, ...]:
        """Turn each FILE:LINE[-LINE] into a citation of the caller's files."""
        # One more than the limit is enough for the note to be refused.
        return tuple(Checkout(self.root).pin(spec, self.cwd) for spec in specs[: MAX_CITATIONS + 1])

    def relative_folder(self, root: str) -> str:
        """Return the caller's folder, relative to the project's root."""
        is_inside = f"{self.cwd}/".startswith(f"{root.rstrip('/')}/")
        return (self.cwd if is_inside else self.start)[len(root) :].strip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
