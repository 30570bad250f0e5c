"""Ending stored notes that their source has since deleted, superseded, archived or let expire.

Each note's last known end at its source is remembered, and only a change in that counts. So a note that was
restored here survives a second import of the same file.
"""

from itertools import chain

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import NAFUDA
from nafuda.base.text import new_id
from nafuda.memory import lifetimes, shelves
from nafuda.store import imports, notes, transfer
from nafuda.store.notes import ARCHIVED, ERASED, FACT, LIVE, VOID, Note
from nafuda.transfer import conversion
from nafuda.transfer.importer.context import ImportContext
from nafuda.transfer.records import Tombstone

_DELETED = "deleted at its source"


def stage_tombstone(importing: ImportContext, tombstone: Tombstone) -> None:
    origin = conversion.origin_of(tombstone.id)
    is_new = all(note.state != ERASED for note in importing.find_by_origin(origin))
    importing.staging.end(origin, _DELETED, None, affects_stored=is_new)


def source_end(incoming: Note) -> str | None:
    """Return what to remember of how a new note ends at its source.

    A note that keeps its own id has no origin, so this record is also what shows that it was imported.
    """
    end = _describe_end(incoming)
    return end if end or not incoming.origin else None


def follow_source(importing: ImportContext, stored: Note, incoming: Note) -> None:
    """Void or archive a stored note, or shorten its life, if its source has done so since the last import."""
    ctx, end = importing.ctx, _describe_end(incoming)
    last_end = imports.get_source_end(ctx.db, stored.project, stored.id)
    if last_end is None and not stored.origin:  # it was written here, and is meeting its own export
        if _ended_since_renewal(ctx, stored, incoming):
            _stage_end(importing, stored, str(incoming.reason))
        return
    if end == (last_end or ""):
        return

    importing.defer_in_batches(imports.put_source_ends, ctx.db, stored.project, item=(stored.id, end))
    if incoming.state == VOID:
        _stage_end(importing, stored, str(incoming.reason))
    elif incoming.expires_at and incoming.expires_at <= ctx.now:
        _stage_end(importing, stored, "expired")
    else:
        importing.transaction.defer(_shorten_life, ctx, stored.id, incoming)


def _shorten_life(ctx: Context, note_id: str, incoming: Note) -> None:
    if not (stored := notes.get(ctx.db, note_id)):
        return
    if incoming.expires_at and incoming.expires_at < (stored.expires_at or "9999"):
        stored = notes.update(ctx.db, stored, expires_at=incoming.expires_at)
    if incoming.state == ARCHIVED and stored.state == LIVE:
        shelves.archive(ctx, stored, str(incoming.reason))


def apply_staged_ends(importing: ImportContext) -> None:
    """Void the stored notes that the source has ended, and keep out any that it may send again."""
    ctx, staged_ends = importing.ctx, importing.staging.list_new_endings
    # A note may be ended twice, and the end that names a successor must come first.
    with_successor = ((origin, reason, successor) for origin, reason, successor in staged_ends() if successor)
    without = ((origin, reason, None) for origin, reason, successor in staged_ends() if not successor)
    for origin, reason, successor in chain(with_successor, without):
        importing.transaction.pause(write=True)  # only a writer sees what the import has stored
        matches = importing.find_by_origin(origin)
        for note in matches:
            if note.state in (LIVE, ARCHIVED) and note.seq <= importing.last_old_seq:
                void_later(importing, note, reason, successor)
        if reason == _DELETED or not (matches or conversion.NATIVE_ID.fullmatch(origin)):
            blank = Note(new_id("n"), ctx.project.id, importing.project_scope, FACT, "", "", NAFUDA, ctx.now)
            importing.transaction.add(blank.replace(state=ERASED, origin=origin))
            importing.transaction.flush()


def void_later(importing: ImportContext, note: Note, reason: str, successor: str | None) -> None:
    """Void a note that was here before the import, when that finishes, unless it has ended by then."""
    importing.defer_in_batches(_void, importing, item=transfer.Ending(note.id, reason, successor))


def _void(importing: ImportContext, endings: list[transfer.Ending]) -> None:
    importing.tally.counts["ended"] += transfer.void_notes(importing.ctx.db, endings, importing.ctx.now)


def _stage_end(importing: ImportContext, stored: Note, reason: str) -> None:
    importing.staging.end(stored.id, reason, None, affects_stored=True)


def _describe_end(note: Note) -> str:
    """Return the stored form of a note's end: "void", or "archived" and its expiry, each if it applies."""
    if note.state == VOID:
        return VOID
    parts = (ARCHIVED if note.state == ARCHIVED else None, note.expires_at)
    return " ".join(filter(None, parts))


def _ended_since_renewal(ctx: Context, stored: Note, incoming: Note) -> bool:
    """Return whether the source voided the note after its lease was last renewed here."""
    fresh_lease_end = lifetimes.new_lease(ctx, stored)["lease_ends_at"]
    if incoming.state != VOID or not (stored.lease_ends_at and fresh_lease_end):
        return False
    renewed_at = clock.shift(ctx.now, clock.seconds_between(fresh_lease_end, stored.lease_ends_at))
    return renewed_at < str(incoming.ended_at)
