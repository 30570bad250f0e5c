"""The operations: all that any door can do.

An operation is written as a function of a Context, and called with a Link in that place. The link finds the
project, establishes the caller, and runs the function in one transaction, here or on a server. So its
arguments and its result are plain values and records, and it touches the caller's files only through
`ctx.checkout`.
"""

from __future__ import annotations

from nafuda.base.errors import NotAllowed
from nafuda.base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

    from nafuda.identity.context import Context

    P = ParamSpec("P")
    R = TypeVar("R")

    class Runner(Protocol):
        def run(self, operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


# Who may call.
ANYONE = "anyone"  # even a caller with no identity
KNOWN = "known"
PERSON = "person"


class Operation(Record):
    name: str  # module.function
    function: Callable[..., Any]
    who: str
    writes: bool  # changes something at the caller's wish; any operation may do housekeeping
    settles: bool  # first ends the notes whose time is up

    def perform(self, ctx: Context, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.who != ANYONE:
            _ = ctx.caller  # raises if there is no telling who it is
        if self.who == PERSON:
            require_person(ctx)
        if self.settles:
            from nafuda.memory import lifetimes

            lifetimes.settle(ctx)
        return self.function(ctx, *args, **kwargs)


REGISTRY: dict[str, Operation] = {}


def operation(
    *, writes: bool = False, who: str = KNOWN, settles: bool = True
) -> Callable[[Callable[Concatenate[Context, P], R]], Callable[Concatenate[Runner, P], R]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        name = f"{function.__module__.removeprefix(__name__ + '.')}.{function.__name__}"
        REGISTRY[name] = entry = Operation(name, function, who, writes, settles)
        return lambda link, *args, **kwargs: link.run(entry, args, kwargs)

    return register


def require_person(ctx: Context) -> None:
    if not ctx.author.is_person:
        raise NotAllowed(
            f"Only a person may do this, and you are the {ctx.author.type} {ctx.author.name}. "
            "Ask the person to run it in their own terminal."
        )
