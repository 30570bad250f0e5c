"""Operations on notes."""

from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.authors import AGENT
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.memory import lifecycle, reading, render, scopes, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.recall import index
from nafuda.memory.writing import Erased, NewNote, Written
from nafuda.store import notes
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
def list_notes(ctx: Context, *, everything: bool = False) -> list[Note]:
    if everything:
        return reading.mark_withheld(ctx, stored.list_in_scopes(ctx.db, scopes.with_all_branches(ctx)))
    return reading.list_visible(ctx)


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
        return render.fit_to_ceiling(found, ctx.settings.number("ceilings.recall"))
    return found


@operation("notes.history", before=expire_due)
def history(ctx: Context, name: str, *, at: str | None = None) -> list[Note]:
    return reading.mark_withheld(ctx, reading.list_versions(ctx, name, at))


@operation("notes.forget", writes=True, before=expire_due)
def forget(ctx: Context, name: str, *, at: str | None = None) -> Note:
    return lifecycle.forget(ctx, reading.find(ctx, name, at))


@operation("notes.restore", writes=True, before=expire_due)
def restore(ctx: Context, name: str, *, at: str | None = None) -> Note:
    """By key, this is the version that left last, so it undoes a forget or a rewrite."""
    versions = reading.list_versions(ctx, name, at, prefer=(VOID, ARCHIVED, LIVE))
    named = [note for note in versions if note.id == name]
    left = sorted((note for note in versions if note.state != LIVE), key=lambda note: note.ended_at or "")
    return reading.mark_withheld(ctx, [lifecycle.restore(ctx, (named or left or versions)[-1])])[0]


@operation("notes.erase", writes=True, who=PERSON, before=expire_due)
def erase(ctx: Context, name: str, *, at: str | None = None) -> Erased:
    """Erase every version of a key, or the one note that an id names."""
    from nafuda.memory import erasing

    versions = reading.list_versions(ctx, name, at)
    return erasing.erase(ctx, [note for note in versions if note.id == name] or versions)


MAX_CHANGES = 500


class Change(Record):
    cursor: int
    note: Note  # as stored: whether its citations hold is for each checkout to say


class Changes(Record):
    changes: list[Change]
    cursor: int  # to go on from
    more: bool


@operation("changes.since", before=expire_due)
def list_changes(ctx: Context, cursor: int, *, limit: int = MAX_CHANGES) -> Changes:
    """The notes that the caller may read and that changed after `cursor`, each once and as it is now."""
    if not 1 <= limit <= MAX_CHANGES:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_CHANGES}.")
    latest = notes.latest_change(ctx.db)
    if not 0 <= cursor <= latest:
        raise BadInput(
            "This store never gave that cursor; it may have been restored since. Begin again from 0."
        )
    readable = scopes.with_all_branches(ctx) if ctx.hints.chosen else scopes.accessible(ctx)
    found = [Change(*each) for each in notes.list_changes(ctx.db, readable, cursor, limit + 1)]
    if len(found) > limit:
        return Changes(found[:limit], found[limit - 1].cursor, more=True)
    return Changes(found, max([latest, *(change.cursor for change in found)]), more=False)
