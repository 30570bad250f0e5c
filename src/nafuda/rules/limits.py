"""What each client cannot do for a rule."""

from collections.abc import Callable

from nafuda.backend.base import Backend
from nafuda.base.text import clip, one_line
from nafuda.rules import operations
from nafuda.store.rules import ASK, TELL, Rule


def _asks(rule: Rule) -> bool:
    return rule.action == ASK and not rule.before_finish


def _fires_on_read(rule: Rule) -> bool:
    return rule.action == TELL and bool(rule.paths) and not (rule.matching or rule.before_finish)


_CANNOT_ASK = (_asks, "cannot ask you, so `ask` denies")
# For each client: which rules it falls short for, and how.
_LIMITS: dict[str, list[tuple[Callable[[Rule], bool], str]]] = {
    "codex": [
        _CANNOT_ASK,
        (_fires_on_read, "reads with its shell, so only a file that a command names is seen"),
    ],
    "opencode": [_CANNOT_ASK],
}


def describe(backend: Backend, client: str) -> list[str]:
    """Return a line for each thing that the client cannot do for this project's rules."""
    rules = operations.list_all(backend)
    limits = (
        (", ".join(rule.name for rule in rules if applies(rule)), how)
        for applies, how in _LIMITS.get(client, ())
    )
    return [f"It {how}: {clip(one_line(names), 200)}." for names, how in limits if names]
