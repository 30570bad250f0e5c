"""Following the notes as they change."""

from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.memory import scopes
from nafuda.memory.lifetimes import expire_due
from nafuda.store import changes as stored
from nafuda.store.notes import Note

MAX_CHANGES = 500


class Change(Record):
    cursor: int
    note: Note  # as stored: whether its citations hold is for each checkout to say


class Changes(Record):
    changes: list[Change]
    cursor: int  # to go on from
    more: bool


@operation("changes.since", before=expire_due)
def since(ctx: Context, cursor: int, *, limit: int = MAX_CHANGES) -> Changes:
    """The notes that the caller may read and that changed after `cursor`, each once and as it is now."""
    if not 1 <= limit <= MAX_CHANGES:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_CHANGES}.")
    latest = stored.latest(ctx.db)
    if not 0 <= cursor <= latest:
        raise BadInput(
            "This store never gave that cursor; it may have been restored since. Begin again from 0."
        )
    readable = scopes.with_every_branch(ctx) if ctx.hints.chosen else scopes.reachable(ctx)
    found = [Change(*each) for each in stored.after(ctx.db, readable, cursor, limit + 1)]
    if len(found) > limit:
        return Changes(found[:limit], found[limit - 1].cursor, more=True)
    return Changes(found, max([latest, *(change.cursor for change in found)]), more=False)
