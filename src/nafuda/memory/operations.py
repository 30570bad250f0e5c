"""Operations on notes."""

from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.authors import AGENT
from nafuda.base.errors import BadInput
from nafuda.base.text import storable
from nafuda.memory import lifecycle, reading, render, scopes, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.recall import index
from nafuda.memory.writing import Erased, NewNote, Written
from nafuda.store import notes as stored
from nafuda.store.notes import ARCHIVED, LIVE, VOID, Note

MAX_RESULTS = 1000
_LONGEST_QUERY = 64 * 1024


@operation("notes.remember", writes=True, before=expire_due)
def remember(ctx: Context, draft: NewNote) -> Written:
    written = writing.write(ctx, draft)
    index.catch_up(ctx.db)
    return written


@operation("notes.notes", before=expire_due)
def notes(ctx: Context, *, everything: bool = False) -> list[Note]:
    if everything:
        return reading.as_seen(ctx, stored.in_every_state(ctx.db, scopes.with_every_branch(ctx)))
    return reading.visible(ctx)


@operation("notes.recall", before=expire_due)
def recall(
    ctx: Context, query: str, *, limit: int = 10, history: bool = False, bounded: bool = True
) -> list[Note]:
    """`bounded` holds an agent's answer to its ceiling; a program that wants whole notes turns it off."""
    from nafuda.memory.recall import ranking

    if not 1 <= limit <= MAX_RESULTS:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_RESULTS:,}.")
    if not query.strip() or len(query) > _LONGEST_QUERY:
        raise BadInput("A query takes 1 to 65,536 characters. Give a few words of what you are looking for.")
    found = ranking.search(ctx, storable(query), limit, history)
    if bounded and ctx.author.type == AGENT:
        return render.within(found, ctx.settings.number("ceilings.recall"))
    return found


@operation("notes.history", before=expire_due)
def history(ctx: Context, name: str, *, at: str | None = None) -> list[Note]:
    return reading.as_seen(ctx, reading.versions(ctx, name, at))


@operation("notes.forget", writes=True, before=expire_due)
def forget(ctx: Context, name: str, *, at: str | None = None) -> Note:
    return lifecycle.forget(ctx, reading.find(ctx, name, at))


@operation("notes.restore", writes=True, before=expire_due)
def restore(ctx: Context, name: str, *, at: str | None = None) -> Note:
    """By key, this is the version that left last, so it undoes a forget or a rewrite."""
    versions = reading.versions(ctx, name, at, prefer=(VOID, ARCHIVED, LIVE))
    named = [note for note in versions if note.id == name]
    left = sorted((note for note in versions if note.state != LIVE), key=lambda note: note.ended_at or "")
    return reading.as_seen(ctx, [lifecycle.restore(ctx, (named or left or versions)[-1])])[0]


@operation("notes.erase", writes=True, who=PERSON, before=expire_due)
def erase(ctx: Context, name: str, *, at: str | None = None) -> Erased:
    """Erase every version of a key, or the one note that an id names."""
    from nafuda.memory import erasing

    versions = reading.versions(ctx, name, at)
    return erasing.erase(ctx, [note for note in versions if note.id == name] or versions)
