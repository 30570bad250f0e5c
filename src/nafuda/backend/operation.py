"""Operations: everything that an interface can do.

An operation is written as a function of a Context, and called with a Backend in that place. The backend finds
the project, identifies the caller, and runs the function in one transaction, here or on a server. So its
arguments and its result are plain values and records, and it reads the caller's files only through
`ctx.checkout`.
"""

from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from nafuda.backend.context import Context
from nafuda.base.authors import CI
from nafuda.base.errors import NotAllowed
from nafuda.base.record import Record

P = ParamSpec("P")
R = TypeVar("R")

# Who may call an operation.
ANYONE = "anyone"  # even a caller with no identity
KNOWN = "known"  # any caller who can be identified
OPERATOR = "operator"  # the person, or their CI
PERSON = "person"


class Operation(Record):
    """A function that a backend can run, with the rules for running it."""

    name: str  # on the wire and in stored receipts, so it never changes
    function: Callable[..., Any]
    who: str
    writes: bool  # changes something at the caller's request; any operation may do housekeeping
    session_only: bool  # writes only the record of the caller's own session, so a read-only token may call it
    before: Callable[[Context], None] | None  # housekeeping to do first, in the same transaction

    def name_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return a call's arguments by the names of their parameters."""
        code = self.function.__code__  # `inspect` is too slow to import in a hook
        names = code.co_varnames[1 : code.co_argcount]  # the first is the context
        return dict(zip(names[: len(args)], args, strict=True), **kwargs)

    def reads_stream(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether a call has an argument that can be read only once, so that it cannot be started again."""
        return any(map(is_stream, (*args, *kwargs.values())))

    def perform(self, ctx: Context, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Check that the caller may run this operation, and run it."""
        if self.who != ANYONE:
            _ = ctx.caller  # raises if the caller cannot be identified
        if self.who == OPERATOR:
            require_operator(ctx)
        if self.who == PERSON:
            require_person(ctx)
        if self.before:
            self.before(ctx)
        return self.function(ctx, *args, **kwargs)


class Runner(Protocol):
    """The part of a Backend that calling an operation needs."""

    def call(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


REGISTRY: dict[str, Operation] = {}  # those whose modules have been imported


def operation(
    name: str,
    *,
    writes: bool = False,
    who: str = KNOWN,
    session_only: bool = False,
    before: Callable[[Context], None] | None = None,
) -> Callable[[Callable[Concatenate[Context, P], R]], Callable[Concatenate[Runner, P], R]]:
    """Register a function as an operation. One that reads or writes notes needs `before=expire_due`."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        REGISTRY[name] = entry = Operation(name, function, who, writes, session_only, before)

        @wraps(function)
        def call(backend: Runner, /, *args: Any, **kwargs: Any) -> Any:
            return backend.call(entry, args, kwargs)

        return call

    return register


def is_stream(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, Collection)


def require_person(ctx: Context) -> None:
    """Raise NotAllowed unless the caller is a person."""
    if not ctx.author.is_person:
        raise NotAllowed(
            f"Only a person may do this, and you are the {ctx.author.type} {ctx.author.name}. "
            "Ask the person to run it in their own terminal."
        )


def require_operator(ctx: Context) -> None:
    """Raise NotAllowed unless the caller is a person, or a CI job with direct access to the store.

    Whoever starts agents sees every briefing and all mail. A token for the service `ci` is not enough.
    """
    if not (ctx.author == CI and ctx.hints.in_ci):
        require_person(ctx)
