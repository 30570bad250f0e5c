"""The store's side of an adoption: what was taken over before, and where adopted notes are kept."""

from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.environment import CLIENTS
from nafuda.base.text import digest
from nafuda.memory import scopes, shelves, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.recall.eligibility import LOADED_BY
from nafuda.store import key_values, notes
from nafuda.store.notes import ARCHIVED, LIVE, VOID, Note

# The attribute that says why a note is in the archive while its client's memory is on.
REASON = "adopted.reason"
_NO_ROOM = "no room on the shelf"
_MARK_PREFIX = "adopted."


@operation("adoption.marks", who=PERSON)
def list_marks(ctx: Context) -> list[str]:
    """Return the marks that earlier adoptions left."""
    return list(key_values.get_by_prefix(ctx.db, ctx.project.id, _MARK_PREFIX).values())


@operation("adoption.mark", writes=True, who=PERSON)
def add_marks(ctx: Context, marks: list[str]) -> None:
    for mark in marks:
        key_values.put(ctx.db, ctx.project.id, _MARK_PREFIX + digest(mark), mark)


@operation("adoption.place_notes", writes=True, who=PERSON, before=expire_due)
def place_notes(ctx: Context, loading: list[str]) -> int:
    """Archive the notes adopted from the clients that are `loading` their memory, and shelve the others' that fit.

    Return how many came onto a shelf.
    """
    waiting = []
    for note in _latest_versions(ctx):
        reason, is_loading = str((note.attributes or {})[REASON]), note.written_by.name in loading
        if is_loading and (note.state == LIVE or note.reason == _NO_ROOM):
            shelves.archive(ctx, note, reason)
        elif not is_loading and note.state == ARCHIVED and note.reason == reason:
            waiting.append(note)
    return sum(_shelve_if_room(ctx, note) for note in sorted(waiting, key=_priority, reverse=True))


@operation("adoption.shelved", who=PERSON)
def list_shelved(ctx: Context) -> list[str]:
    """Return the clients from which a note on a shelf was adopted."""
    return sorted({note.written_by.name for note in _list_adopted(ctx) if note.state == LIVE} & set(CLIENTS))


def _list_adopted(ctx: Context) -> list[Note]:
    stored = notes.list_in_scopes(ctx.db, [scopes.of_agent(agent) for agent in ctx.team])
    return [note for note in stored if REASON in (note.attributes or {}) and not note.written_by.is_person]


def _latest_versions(ctx: Context) -> list[Note]:
    """Return the adopted notes, after ending each that its client has rewritten since."""
    latest: dict[tuple[str, str, str], Note] = {}
    for note in sorted(_list_adopted(ctx), key=lambda note: note.seq):
        key = note.scope, note.written_by.name, note.key
        if key in latest and latest[key].state != VOID:
            writing.void(ctx, latest[key], "superseded", note.id)
        latest[key] = note
    return list(latest.values())


def _priority(note: Note) -> tuple[bool, str, int]:
    """Rank first what the client put in every session, then the newest, and then the top of a file."""
    return note.reason == LOADED_BY.format(client=note.written_by.name), note.created_at, -note.seq


def _shelve_if_room(ctx: Context, note: Note) -> bool:
    """Put the note on its shelf, unless that would push another off."""
    shelf = shelves.load(ctx, note.scope, note.kind)
    if shelf.bytes + shelf.size(note) > shelf.ceiling or writing.find_key_holder(ctx, note):
        shelves.archive(ctx, note, _NO_ROOM)
        return False
    writing.shelve(ctx, note, has_room=True)
    return True
