"""Following a source that has ended a note since an earlier import brought it.

What a source last said of a note's end is kept, and only a change in that counts. So a note that was restored
here outlives a second import of the same file.
"""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.memory import lifetimes, shelves
from nafuda.store import key_values, notes
from nafuda.store.notes import ARCHIVED, LIVE, VOID, Note

_HEARD = "imported.end."


def record(ctx: Context, arriving: Note) -> None:
    """A note that keeps its own id has no origin, so this is also what shows that it was imported."""
    if _end_of(arriving) or not arriving.origin:
        key_values.put(ctx.db, ctx.project.id, _HEARD + arriving.id, _end_of(arriving))


def follow(ctx: Context, stored: Note, theirs: Note) -> str | None:
    """Archive the note or shorten its life as the source did. If it is now to be void, gives the reason."""
    end, heard = _end_of(theirs), key_values.get(ctx.db, stored.project, _HEARD + stored.id)
    if heard is None and not stored.origin:
        return theirs.reason if _ended_after_its_last_word_here(ctx, stored, theirs) else None
    if end == (heard or ""):
        return None
    key_values.put(ctx.db, stored.project, _HEARD + stored.id, end)
    if theirs.state == VOID:
        return theirs.reason
    if theirs.expires_at and theirs.expires_at <= ctx.now:
        return "expired"
    if theirs.expires_at and theirs.expires_at < (stored.expires_at or "9999"):
        stored = notes.update(ctx.db, stored, expires_at=theirs.expires_at)
    if (theirs.state, stored.state) == (ARCHIVED, LIVE):
        shelves.archive(ctx, stored, str(theirs.reason))
    return None


def _end_of(note: Note) -> str:
    if note.state == VOID:
        return VOID
    return " ".join(filter(None, (ARCHIVED * (note.state == ARCHIVED), note.expires_at)))


def _ended_after_its_last_word_here(ctx: Context, own: Note, theirs: Note) -> bool:
    """A note written here may meet its own old export. Only its lease tells when it last held here."""
    renewed = lifetimes.new_lease(ctx, own)["lease_ends_at"]
    if theirs.state != VOID or not (own.lease_ends_at and renewed):
        return False
    last_word = clock.shift(ctx.now, clock.seconds_between(renewed, own.lease_ends_at))
    return last_word < str(theirs.ended_at)
