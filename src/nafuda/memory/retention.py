"""Deleting turns that are older than `turns.keep`."""

from nafuda.backend.context import Context
from nafuda.memory import journal
from nafuda.store import erasing, links, sessions, turns
from nafuda.store.notes import ERASED, VOID, Note


def delete(ctx: Context, old: list[Note]) -> None:
    """Delete the turns and their traces. Journal entries stay, and go on following the notes written in them."""
    ids = [note.id for note in old]
    ended = _filter_ended(ctx, old)
    links.bypass(ctx.db, ids)
    erasing.erase_turns(ctx.db, [note for note in old if note.id in ended])
    erasing.delete_turns(ctx.db, [note for note in old if note.id not in ended])
    erasing.compact_index(ctx.db)
    erasing.blank_injected_lines(ctx.db, ctx.project.id, old, turns.RECALL_OCCASIONS)
    for session_id in {note.session or "" for note in old}:
        if session := sessions.get(ctx.db, ctx.project.id, session_id):
            sessions.save(ctx.db, ctx.project.id, journal.drop_turns(session, ids))


def _filter_ended(ctx: Context, old: list[Note]) -> set[str]:
    """Return the ids of the turns that need a tombstone, so that no import brings them back."""
    ids = [note.id for note in old]
    sources = links.list_sources(ctx.db, ids)
    void = (n.id for n in old if any(each.state in (VOID, ERASED) for each in (n, *sources[n.id])))
    return {*void, *turns.filter_changed(ctx.db, ids)}
