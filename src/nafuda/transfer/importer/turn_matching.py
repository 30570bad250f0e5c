"""Finding which of an import's turns the store lacks.

A stored turn with the same origin had the same prompt in the same session. But a person says "continue" more than once,
and the hooks' time and answer may differ from a transcript's. So each stored turn stands for one entry only, and the
surest pairs are made first: by time, then by text, then in order. An entry that is left over is new, unless it is a
copy of another session's turn. Turns that were ended or erased match like any other, so none comes back.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

from nafuda.base import clock
from nafuda.base.authors import PERSON
from nafuda.store import notes, transfer, turns
from nafuda.store.notes import VOID
from nafuda.store.transfer import TurnMatch
from nafuda.store.turns import Turn
from nafuda.transfer.importer.context import ImportContext
from nafuda.transfer.records import TurnEntry
from nafuda.transfer.spool import Spool

_HOOK_SECONDS = 2  # between a hook's time for a turn and the client's


def pair_with_stored(
    importing: ImportContext, entries: Iterable[TurnEntry]
) -> Iterator[tuple[TurnEntry, TurnMatch | None]]:
    """Yield each entry with the stored turn that it is. The unmatched come last, and a fork's copies last of all."""
    rounds: list[Callable[[ImportContext, TurnEntry], list[TurnMatch]]] = [
        _at_same_time,
        _with_same_text,
        _from_hooks_or_ended,
    ]
    with ExitStack() as spools:
        for find in rounds:
            unmatched = spools.enter_context(Spool())
            for entry in entries:
                importing.transaction.pause(write=False)
                candidates = find(importing, entry)
                claimed = (
                    each
                    for each in candidates
                    if importing.staging.claim("turns", each.id, identity_of(entry))
                )
                if match := next(claimed, None):
                    yield entry, match
                else:
                    unmatched.add(entry)
            entries = unmatched.of_type(TurnEntry)
        for is_copy in (False, True):
            yield from ((entry, None) for entry in unmatched.of_type(TurnEntry) if entry.is_copy == is_copy)


def find_elsewhere(importing: ImportContext, entry: TurnEntry) -> TurnMatch | None:
    """Return the turn as another session has it. A fork keeps the times of the turns that it copies."""
    ctx = importing.ctx
    same_text = transfer.list_turn_matches(ctx.db, ctx.project.id, "digest", digest_of(entry), *_span(entry))
    for match in same_text:
        if match.created_at == entry.created_at or (
            match.session != entry.session and not _was_imported(match)
        ):
            return match
    return None


def _at_same_time(importing: ImportContext, entry: TurnEntry) -> list[TurnMatch]:
    found = _with_origin(importing, entry, *_span(entry))
    return sorted(found, key=lambda match: abs(clock.seconds_between(match.created_at, entry.created_at)))


def _with_same_text(importing: ImportContext, entry: TurnEntry) -> list[TurnMatch]:
    return [match for match in _at_any_time(importing, entry) if match.digest == digest_of(entry)]


def _from_hooks_or_ended(importing: ImportContext, entry: TurnEntry) -> list[TurnMatch]:
    """Return the turns that may have a hook's time. One that an export brought may too, which matters if it ended."""
    return [
        match for match in _at_any_time(importing, entry) if match.state == VOID or not _was_imported(match)
    ]


def _at_any_time(importing: ImportContext, entry: TurnEntry) -> list[TurnMatch]:
    """Return the turns with the entry's origin, oldest first. An export has the stored times, so it needs none."""
    found = [] if entry.origin else _with_origin(importing, entry, "0", "9999")
    return sorted(found, key=lambda match: match.created_at)


def _with_origin(importing: ImportContext, entry: TurnEntry, start: str, end: str) -> list[TurnMatch]:
    ctx = importing.ctx
    origin = entry.origin or turns.origin_of(
        Turn("", "", entry.session, PERSON, "", "", entry.prompt, entry.answer)
    )
    return transfer.list_turn_matches(ctx.db, ctx.project.id, "origin", origin, start, end)


def _was_imported(match: TurnMatch) -> bool:
    return match.stored_at not in (None, match.created_at)


def _span(entry: TurnEntry) -> tuple[str, str]:
    seconds = 0 if entry.origin else _HOOK_SECONDS
    return clock.shift(entry.created_at, -seconds), clock.shift(entry.created_at, seconds)


def digest_of(entry: TurnEntry) -> str:
    return entry.digest or notes.text_digest(turns.join_text(entry.prompt, entry.answer))


def identity_of(entry: TurnEntry) -> str:
    """Return what all copies of a turn have in common."""
    return f"{entry.created_at} {digest_of(entry)}"
