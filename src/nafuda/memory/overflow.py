"""Refusing a write to a full shelf, with advice, so that the writer decides what to drop while it knows the task."""

from collections.abc import Sequence

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.memory import lifetimes, reading, turns
from nafuda.memory.shelves import Shelf, ShelfFull
from nafuda.store import key_values, notes
from nafuda.store.notes import ARCHIVED, Note

REFUSED = "refused: the shelf was full"
_MAX_REFUSALS = 3  # in a row, after which the writer is told to stop
_STREAK_SECONDS = clock.HOUR


def refuse(
    ctx: Context,
    note: Note,
    shelf: Shelf,
    without_replaced: Shelf,
    *,
    along: Sequence[Note] = (),
    advice: str = "",
) -> ShelfFull:
    """Return the error to raise, and arrange to count the refusal and archive the text after the rollback.

    `along` are other notes of the same write. `advice` is for an interface whose tools are not nafuda's.
    """
    in_a_row = _refusal_count(ctx) + 1
    ctx.after_rollback.append(lambda: _save_refusal_count(ctx, in_a_row))
    ctx.after_rollback.append(lambda: _archive_once(ctx, *along, note))
    if in_a_row >= _MAX_REFUSALS:
        advice = f"That is {in_a_row} refusals in a row. Stop trying, and get on with the task."
    advice = advice or _advice(ctx, note, shelf, _others(without_replaced, note))
    return _shelf_full(ctx, [*along, note], shelf, without_replaced, advice)


def no_room(ctx: Context, note: Note, shelf: Shelf, without_replaced: Shelf) -> ShelfFull:
    """Return the error for a text that needs no archiving, since it is stored already or is in a person's draft."""
    remedies = [] if notes.get(ctx.db, note.id) else ["Shorten it"]
    if shelf.size(note) <= shelf.ceiling:
        remedies.append("Forget or merge other notes first")
    advice = ", or ".join(remedies or [f"Raise ceilings.{shelf.name}"]).capitalize()
    return _shelf_full(ctx, [note], shelf, without_replaced, f"{advice}.")


def reset_refusal_count(ctx: Context) -> None:
    key_values.delete(ctx.db, ctx.project.id, _streak_key(ctx))


def _shelf_full(
    ctx: Context, new: list[Note], shelf: Shelf, without_replaced: Shelf, advice: str
) -> ShelfFull:
    needed = sum(map(shelf.size, (*_others(without_replaced, new[-1]), *new))) - shelf.ceiling
    message = (
        f"Not stored: the {shelf.name} shelf holds {shelf.bytes:,} of {shelf.ceiling:,} bytes, "
        f"and this {'write' if new[1:] else 'note'} needs {needed:,} more than are free. {advice}"
    )
    shelved = reading.mark_withheld(ctx, shelf.notes)
    return ShelfFull(message, notes=shelved, bytes=shelf.bytes, ceiling=shelf.ceiling, needed=needed)


def _others(shelf: Shelf, note: Note) -> list[Note]:
    return [other for other in shelf.notes if other.id != note.id]


def _streak_key(ctx: Context) -> str:
    return f"refusals:{ctx.author}"


def _save_refusal_count(ctx: Context, in_a_row: int) -> None:
    streak = f"{in_a_row} {clock.shift(ctx.now, _STREAK_SECONDS)} {ctx.caller.session or ''}"
    key_values.put(ctx.db, ctx.project.id, _streak_key(ctx), streak)


def _refusal_count(ctx: Context) -> int:
    """Count the caller's refusals in a row. A new session or a later task starts at 0, and gets advice again."""
    number, until, session = (key_values.get(ctx.db, ctx.project.id, _streak_key(ctx)) or "0  ").split(" ", 2)
    is_current = ctx.now < until <= clock.shift(clock.horizon(ctx.now), _STREAK_SECONDS)
    return int(number) if is_current and session == (ctx.caller.session or "") else 0


def _advice(ctx: Context, note: Note, shelf: Shelf, staying: list[Note]) -> str:
    from nafuda.skills.procedures import reads_like_procedure  # slow to import, and only a refusal needs it

    candidates = _suggest_removals(ctx, staying)
    if shelf.size(note) > shelf.ceiling or not candidates:
        advice = "Shorten it."
    else:
        listing = ", ".join(f"{other.key} ({shelf.size(other)} bytes)" for other in candidates)
        advice = (
            "Shorten it, or write it again with archive, naming notes that still hold and that recall is to go on "
            "finding, or with replaces, naming notes that it merges or corrects. "
            f"Least worth keeping: {listing}."
        )
    if reads_like_procedure(note.text):
        advice += " It reads like a procedure: save it as a skill, which costs no bytes until it is needed."
    return advice


def _suggest_removals(ctx: Context, staying: list[Note]) -> list[Note]:
    """Pick three notes: first those with stale citations, then those due to expire, then the least recently kept."""

    def worth(note: Note) -> tuple[bool, bool, bool, str]:
        holds = all(map(ctx.checkout.holds, note.citations))
        return holds, note.written_by.is_person, not note.expires_at, note.lease_ends_at or note.created_at

    return sorted((n for n in staying if ctx.author.is_person or not n.written_by.is_person), key=worth)[:3]


def _archive_once(ctx: Context, *refused: Note) -> None:
    for note in refused:
        duplicates = notes.list_by_text(ctx.db, note.text)
        if not any(
            other.id == note.id or (other.scope, other.state) == (note.scope, ARCHIVED)
            for other in duplicates
        ):
            notes.insert(ctx.db, note.replace(state=ARCHIVED, reason=REFUSED, ended_at=ctx.now))
            lifetimes.track_branch(ctx, note.scope)
            turns.link(ctx, note)
