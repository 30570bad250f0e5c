"""The first half of an import: resolving each entry against the store, and staging it if it is new.

A note is recognized by its origin (see `conversion`). The origin outlives forgetting and even erasing, which
is why nothing that was ended here returns with a second import.
"""

from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.memory import scopes, writing
from nafuda.store import erasing, notes, transfer
from nafuda.store.notes import ERASED, LIVE, VOID, Note
from nafuda.store.staging import StagedNote
from nafuda.transfer import conversion, sanitize
from nafuda.transfer.importer import tombstones
from nafuda.transfer.importer.context import ALREADY_HERE, ImportContext
from nafuda.transfer.records import NoteEntry


class IncomingNote(Record):
    """A staged note, with what `insert` needs to know of its entry."""

    note: Note
    changed_at: str  # at the source
    injected: bool


def stage_entry(importing: ImportContext, entry: NoteEntry) -> None:
    """Stage the entry, or count it as skipped. Either way, record what it supersedes."""
    try:
        text, secrets = writing.clean_text(entry.text)
    except BadInput:
        is_empty = len(entry.text) < 1000 or entry.text.isspace()
        why = "has no text" if is_empty else "is over the limit of 64 KiB for a note"
        importing.tally.skip(entry.where, why)
        return

    scope = importing.scope_for(entry)
    note = conversion.to_note(importing.ctx, entry, text, scope, as_person=importing.as_person)
    skip_reason = _match_stored(importing, entry, note) if importing.occupied_scopes else None
    if not skip_reason:
        note = _reserve_id_and_key(importing, entry, note)
        skip_reason = None if _stage(importing, entry, note) else "repeats an earlier record"
    if skip_reason:
        importing.tally.skip(entry.where, skip_reason)
    elif secrets:
        importing.tally.counts["masked"] += 1

    successor = None if skip_reason else note.id
    for superseded in map(conversion.origin_of, entry.supersedes):
        if superseded != note.origin:
            importing.staging.end(superseded, "superseded", successor, is_news=not skip_reason)


def _match_stored(importing: ImportContext, entry: NoteEntry, note: Note) -> str | None:
    """Return why the store makes this note redundant, if it does.

    A stored copy follows the source's changes.
    """
    earlier_ids = filter(None, (entry.history.get("id"), entry.history.get("origin")))
    origins = {str(note.origin), *map(conversion.origin_of, earlier_ids)}
    matches = [stored for origin in origins for stored in importing.find_by_origin(origin, note.scope)]
    if any(stored.state == ERASED for stored in matches):
        return "was erased here, or ended at its source"
    if copies := [stored for stored in matches if _has_same_text(stored, note)]:
        if entry.id and all(stored.state != VOID for stored in copies):
            for stored in copies:
                tombstones.follow_source(importing, stored, note)
        return ALREADY_HERE
    if any(stored.ended_by for stored in matches):
        return "was changed or forgotten here"
    return ALREADY_HERE if not matches and _has_duplicate(importing, entry, note) else None


def _has_same_text(stored: Note, note: Note) -> bool:
    if str(note.origin).startswith(conversion.CONTENT_ORIGIN_PREFIX) or erasing.ERASED in stored.text:
        return True
    return notes.text_digest(stored.text) == notes.text_digest(note.text)


def _has_duplicate(importing: ImportContext, entry: NoteEntry, note: Note) -> bool:
    """Return whether a note of another origin says the same."""
    searched = [note.scope]
    if note.at == scopes.AGENT:  # a format without addresses gives a shared note back as the agent's own
        searched += [scope for scope in importing.occupied_scopes if not scope.startswith(scopes.AGENT)]
    day = entry.created_at and clock.day(entry.created_at)
    return transfer.has_duplicate(importing.ctx.db, note, searched, day=day, up_to=importing.last_old_seq)


def _reserve_id_and_key(importing: ImportContext, entry: NoteEntry, note: Note) -> Note:
    """Return the note with the id that it had in another store, if that is free, and a key of its own."""
    former_id = entry.history.get("id") or entry.id or ""
    if (
        conversion.NATIVE_ID.fullmatch(former_id)
        and not transfer.has_id(importing.ctx.db, "notes", former_id)
        and importing.staging.claim("ids", former_id, note.id)
    ):
        note = note.replace(id=former_id)
    # Two agents' notes may end up on one shelf, and the source did not mean one to supersede the other.
    owner = sanitize.key(entry.agent) or ""
    if note.key_given and not importing.staging.claim(note.scope, note.key, owner):
        note = note.replace(key=f"{note.key[:500]}-{owner[:64] or 'imported'}")
    return note


def _stage(importing: ImportContext, entry: NoteEntry, note: Note) -> bool:
    """Stage the note, and return whether it is new to this import."""
    changed_at = entry.updated_at or note.created_at
    row = StagedNote(
        id=note.id,
        scope=note.scope,
        origin=str(note.origin),
        digest=notes.text_digest(note.text),
        lineage=f"key {note.key}" if note.key_given else f"origin {note.origin}",
        created_at=note.created_at,
        rank=f"{note.written_by.is_person:d}{changed_at}",  # a person's note wins, and then the latest
        live=note.state == LIVE,
    )
    if first_origin := entry.history.get("origin"):
        note = note.replace(origin=conversion.origin_of(first_origin))
    elif note.origin == note.id:
        note = note.replace(origin=None)
    return importing.staging.add(row, IncomingNote(note, changed_at, entry.injected))
