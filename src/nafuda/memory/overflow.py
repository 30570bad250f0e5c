"""What a full shelf answers. The writer decides what to drop while the task is still in front of it."""

from __future__ import annotations

from collections.abc import Sequence

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.memory import lifetimes, reading
from nafuda.memory.shelves import Shelf, ShelfFull
from nafuda.store import key_values, notes
from nafuda.store.notes import ARCHIVED, Note

REFUSED = "refused: the shelf was full"
_TIMEOUT = 3  # refusals in a row
_STREAK_LASTS = clock.HOUR


def refuse(
    ctx: Context,
    note: Note,
    shelf: Shelf,
    without_replaced: Shelf,
    *,
    along: Sequence[Note] = (),
    advice: str = "",
) -> ShelfFull:
    """The error to raise. Once the write is undone, the refusal is counted and the text is archived.

    `along` are other notes of the same write. `advice` is for a door whose tools are not nafuda's.
    """
    staying = [other for other in without_replaced.notes if other.id != note.id]
    needed = sum(map(shelf.size, (*staying, *along, note))) - shelf.ceiling
    in_a_row = _refusals_so_far(ctx) + 1
    ctx.after_rollback.append(
        lambda: key_values.put(ctx.db, ctx.project.id, _streak(ctx), _mark(ctx, in_a_row))
    )
    ctx.after_rollback.append(lambda: _archive_once(ctx, *along, note))
    figures = (
        f"Not stored: the {shelf.name} shelf holds {shelf.bytes:,} of {shelf.ceiling:,} bytes, "
        f"and this {'write' if along else 'note'} needs {needed:,} more than are free."
    )
    if in_a_row >= _TIMEOUT:
        advice = f"That is {in_a_row} refusals in a row. Stop trying, and get on with the task."
    elif not advice:
        advice = _advice(ctx, note, shelf, staying)
    held = reading.mark_withheld(ctx, shelf.notes)
    return ShelfFull(
        f"{figures} {advice}", notes=held, bytes=shelf.bytes, ceiling=shelf.ceiling, needed=needed
    )


def reset_refusal_count(ctx: Context) -> None:
    key_values.delete(ctx.db, ctx.project.id, _streak(ctx))


def _streak(ctx: Context) -> str:
    return f"refusals:{ctx.author}"


def _mark(ctx: Context, in_a_row: int) -> str:
    return f"{in_a_row} {clock.shift(ctx.now, _STREAK_LASTS)} {ctx.caller.session or ''}"


def _refusals_so_far(ctx: Context) -> int:
    """Another session, or a later task, starts afresh: otherwise nobody would be advised to consolidate again."""
    number, until, session = (key_values.get(ctx.db, ctx.project.id, _streak(ctx)) or "0  ").split(" ", 2)
    return int(number) if ctx.now < until and session == (ctx.caller.session or "") else 0


def _advice(ctx: Context, note: Note, shelf: Shelf, staying: list[Note]) -> str:
    from nafuda.skills.procedures import reads_like_procedure

    weakest = _least_worth_keeping(ctx, staying)
    if shelf.size(note) > shelf.ceiling or not weakest:
        advice = "Shorten it."
    else:
        listing = ", ".join(f"{other.key} ({shelf.size(other)} bytes)" for other in weakest)
        advice = (
            "Shorten it, or write it again with replaces, naming notes to merge into it or drop. "
            f"Least worth keeping: {listing}."
        )
    if reads_like_procedure(note.text):
        advice += " It reads like a procedure: save it as a skill, which costs no bytes until it is needed."
    return advice


def _least_worth_keeping(ctx: Context, staying: list[Note]) -> list[Note]:
    """First what no longer holds here, then what is due to expire, then what was confirmed longest ago."""

    def worth(note: Note) -> tuple[bool, bool, bool, str]:
        holds = all(map(ctx.checkout.holds, note.citations))
        return holds, note.written_by.is_person, not note.expires_at, note.lease_ends_at or note.created_at

    return sorted((n for n in staying if ctx.author.is_person or not n.written_by.is_person), key=worth)[:3]


def _archive_once(ctx: Context, *refused: Note) -> None:
    for note in refused:
        twins = notes.list_by_text(ctx.db, note.text)
        if not any(
            twin.id == note.id or (twin.scope, twin.state) == (note.scope, ARCHIVED) for twin in twins
        ):
            notes.insert(ctx.db, note.replace(state=ARCHIVED, reason=REFUSED, ended_at=ctx.now))
            lifetimes.track_branch(ctx, note.scope)
