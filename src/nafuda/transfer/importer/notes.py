"""Importing notes, in three steps that keep memory flat.

1. `stage_entry` drops a note that is already here, and stages the rest. A note is recognized by its origin (see
   `conversion`), which outlives forgetting and even erasing, so nothing that was ended here ever returns.
2. `insert_staged` stores them oldest first, hidden. Every note that may be true goes into the archive, and for each
   shelf the newest that could fit under its ceiling are queued.
3. In the last transaction, `give_way` settles them with what others wrote meanwhile, and `fill_shelves` makes the
   queued notes live, as far as there is room.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.memory import keys, lifetimes, scopes, shelves, writing
from nafuda.memory.shelves import Shelf
from nafuda.store import erasing, notes, sessions, transfer
from nafuda.store.notes import ARCHIVED, ERASED, LIVE, VOID, Note
from nafuda.store.staging import StagedNote
from nafuda.transfer import conversion, sanitize
from nafuda.transfer.importer import tombstones
from nafuda.transfer.importer.context import ALREADY_HERE, ImportContext, RaisedCeiling
from nafuda.transfer.importer.shelf_queue import ShelfQueue, ShelfQueues
from nafuda.transfer.records import NoteEntry

_NO_ROOM = "too much for an import"
_CHANGED_LATER = "superseded by a later change here"


class Source(NamedTuple):
    """What the later steps need to know of a staged note's entry."""

    changed_at: str
    injected: bool
    in_reading_order: bool
    end: str | None  # see `tombstones`
    was_here: bool  # with another text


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
    matches = _find_stored(importing, entry, note) if importing.occupied_scopes else None
    skip_reason = None if matches is None else _why_redundant(importing, entry, note, matches)
    if not skip_reason:
        note = _reserve_id_and_key(importing, entry, note)
        skip_reason = None if _stage(importing, entry, note, bool(matches)) else "repeats an earlier record"
    if skip_reason:
        importing.tally.skip(entry.where, skip_reason)
    elif secrets:
        importing.tally.counts["masked"] += 1

    successor = None if skip_reason else note.id
    for superseded in map(conversion.origin_of, entry.supersedes):
        if superseded != note.origin:
            importing.staging.end(superseded, "superseded", successor, affects_stored=not skip_reason)


def _find_stored(importing: ImportContext, entry: NoteEntry, note: Note) -> list[Note]:
    """Return the stored notes that have any of the origins by which this one was ever known."""
    earlier_ids = filter(None, (entry.history.get("id"), entry.history.get("origin"), entry.former_origin))
    origins = {str(note.origin), *map(conversion.origin_of, earlier_ids)}
    return [stored for origin in origins for stored in importing.find_by_origin(origin, note.scope)]


def _why_redundant(importing: ImportContext, entry: NoteEntry, note: Note, matches: list[Note]) -> str | None:
    """Return why the store makes this note redundant, if it does. A stored copy follows the source's changes."""
    if any(stored.state == ERASED for stored in matches):
        return "was erased here, or ended at its source"
    if copies := [stored for stored in matches if _has_same_text(stored, note)]:
        if entry.id and all(stored.state != VOID for stored in copies):
            for stored in copies:
                tombstones.follow_source(importing, stored, note)
        return ALREADY_HERE
    if any(stored.ended_by or _is_kept_by_session(importing, stored) for stored in matches):
        return "was changed or forgotten here"
    return ALREADY_HERE if not matches and _has_duplicate(importing, entry, note) else None


def _is_kept_by_session(importing: ImportContext, stored: Note) -> bool:
    """Whether the note is a session's automatic entry. That is rewritten in place, so any other text is older."""
    session = sessions.get(importing.ctx.db, stored.project, stored.session) if stored.session else None
    return session is not None and session.journal_entry == stored.id


def _has_same_text(stored: Note, note: Note) -> bool:
    if str(note.origin).startswith(conversion.CONTENT_ORIGIN_PREFIX) or erasing.ERASED in stored.text:
        return True
    return notes.text_digest(stored.text) == notes.text_digest(note.text)


def _has_duplicate(importing: ImportContext, entry: NoteEntry, note: Note) -> bool:
    """Return whether a note of another origin says the same."""
    searched = [note.scope]
    if note.at == scopes.AGENT:  # a format without addresses gives a shared note back as the agent's own
        searched += [scope for scope in importing.occupied_scopes if not scope.startswith(scopes.AGENT)]
    day = entry.created_at and clock.utc_day(entry.created_at)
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


def _stage(importing: ImportContext, entry: NoteEntry, note: Note, was_here: bool) -> bool:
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
    source = Source(changed_at, entry.injected, entry.in_reading_order, tombstones.source_end(note), was_here)
    return importing.staging.add(row, note, tuple(source))


def insert_staged(importing: ImportContext) -> ShelfQueues:
    """Store every staged note as archived or void, and return those that could be made live."""
    ctx, transaction, counts = importing.ctx, importing.transaction, importing.tally.counts
    queues: ShelfQueues = {}
    for note, source in _staged_notes(importing):
        transaction.pause(write=False)
        if not (queue := queues.get((note.scope, note.kind))):
            queue = queues[note.scope, note.kind] = ShelfQueue(shelves.load(ctx, note.scope, note.kind))
            transaction.defer(_track_branch, importing, note.scope)
        if note.scope in importing.occupied_scopes and (note.key_given or source.was_here):
            note = _resolve_conflicts(importing, note, source, queue.shelf)
        if note.state == LIVE:
            note = note.replace(state=ARCHIVED, reason=_NO_ROOM, ended_at=ctx.now)
            counts["no room"] += 1
            queue.add(note, injected=source.injected, in_reading_order=source.in_reading_order)
        transaction.add(note, source.end)
        counts[note.state] += 1
    transaction.flush()
    tombstones.apply_staged_ends(importing)
    return queues


def give_way(importing: ImportContext, changed: list[Note]) -> None:
    """Settle the imported notes with those that others wrote or ended during the import, which are the later."""
    ctx = importing.ctx
    for other in changed:
        rivals = notes.list_valid_by_key(ctx.db, other.scope, other.key)
        if other.origin:
            rivals += importing.find_by_origin(other.origin, other.scope)
        for note in {each.id: each for each in rivals if importing.transaction.has_added(each)}.values():
            if not (note.key_given or (other.origin and note.origin == other.origin)):
                notes.update(ctx.db, note, key=f"{note.key}-{note.id[-6:]}")
            elif note.state == ARCHIVED and _last_change(other) >= ctx.now:
                notes.update(ctx.db, note, state=VOID, reason=_CHANGED_LATER, ended_at=ctx.now)
                importing.tally.counts.update({VOID: 1, ARCHIVED: -1, "no room": -(note.reason == _NO_ROOM)})


def required_ceilings(importing: ImportContext, queues: ShelfQueues) -> Iterator[RaisedCeiling]:
    """Yield a higher ceiling for each shelf that is too small for what the other tool injected."""
    for (scope, kind), queue in queues.items():
        shelf = shelves.load(importing.ctx, scope, kind)
        needed = shelf.bytes + sum(map(shelf.size, queue.injected))
        if queue.injected and needed > shelf.ceiling:
            agent = scopes.agent_of(importing.ctx, scope)
            yield RaisedCeiling(agent.name if agent else None, shelf.name, shelf.ceiling, needed)


def fill_shelves(importing: ImportContext, queues: ShelfQueues) -> None:
    """Make the queued notes live, as far as there is room."""
    ctx = importing.ctx
    for (scope, kind), queue in queues.items():
        stored = (notes.get(ctx.db, note.id) for note in queue.by_priority())  # some have given way since
        taken = {note.key for note in notes.list_live(ctx.db, [scope])}
        candidates = [note for note in stored if note and note.state == ARCHIVED and note.key not in taken]
        for note in _notes_that_fit(importing, shelves.load(ctx, scope, kind), candidates):
            lease = lifetimes.new_lease(ctx, note)
            notes.update(ctx.db, note, state=LIVE, reason=None, ended_at=None, **lease)
            importing.tally.counts.update({LIVE: 1, ARCHIVED: -1, "no room": -1})


def _staged_notes(importing: ImportContext) -> Iterator[tuple[Note, Source]]:
    """Yield each note with its key and version, and void if it is superseded, deleted or expired."""
    now = importing.ctx.now
    for note, source, version, reason, successor in importing.staging.oldest_first():
        changes = {"version": note.version or version, "superseded_by": successor}
        if not note.key_given:
            changes["key"] = _generate_key(importing, note)
        if note.state != VOID and (reason or successor):
            changes |= {"state": VOID, "reason": reason or "superseded", "ended_at": now}
        elif note.state != VOID and note.expires_at and note.expires_at <= now:
            changes |= {"state": VOID, "reason": "expired", "ended_at": note.expires_at}
        yield note.replace(**changes), Source._make(source)


def _generate_key(importing: ImportContext, note: Note) -> str:
    """Return a key that no stored or staged note has, since a generated key must supersede nothing."""
    base = note.key or keys.from_text(note.text)
    visible_scopes = [
        scope
        for scope in importing.occupied_scopes
        if scope in (note.scope, *importing.shared_scopes) or note.at != scopes.AGENT
    ]
    for key in chain([base], (f"{base}-{note.id[-length:]}" for length in range(3, len(note.id)))):
        is_stored = visible_scopes and notes.has_key(importing.ctx.db, visible_scopes, key)
        if not is_stored and importing.staging.claim(note.scope, key, note.id):
            break
    return key


def _track_branch(importing: ImportContext, scope: str) -> None:
    """Start to track the scope's branch, if it has one that is new here."""
    ctx, branch = importing.ctx, scopes.branch_of(scope)
    if branch and branch not in notes.branch_markers(ctx.db, ctx.project.id):
        # With no marker, no clone can end the branch before it has had it.
        notes.set_branch_marker(ctx.db, ctx.project.id, branch, "")
        lifetimes.track_branch(ctx, scope)


def _resolve_conflicts(importing: ImportContext, note: Note, source: Source, shelf: Shelf) -> Note:
    """Decide between a note and those stored under its key or origin, and return it in its final state."""
    now, last_old_seq = importing.ctx.now, importing.last_old_seq
    same_key = transfer.list_by_key(importing.ctx.db, note.scope, note.key, up_to=last_old_seq)
    same_origin = importing.find_by_origin(note.origin or note.id, note.scope) if source.was_here else []
    earlier = {old.id: old for old in same_key + same_origin if old.seq <= last_old_seq}.values()
    note = note.replace(version=note.version + max((old.version for old in earlier), default=0))
    if note.state != LIVE:
        return note
    if any(_last_change(old) > source.changed_at for old in earlier):
        return note.replace(state=VOID, reason=_CHANGED_LATER, ended_at=now)
    current = [old for old in earlier if old.state != VOID]
    if not note.written_by.is_person and any(old.written_by.is_person for old in current):
        return note.replace(state=ARCHIVED, reason="a person's note has its key", ended_at=now)
    if current and (source.injected or shelf.size(note) <= shelf.ceiling):
        for old in current:
            tombstones.void_later(importing, old, "superseded", note.id)
    return note


def _last_change(note: Note) -> str:
    """Return when someone last wrote or ended the note. An automatic end does not count."""
    return max(note.created_at, note.ended_at) if note.ended_by and note.ended_at else note.created_at


def _notes_that_fit(importing: ImportContext, shelf: Shelf, candidates: list[Note]) -> Iterator[Note]:
    """Yield each candidate for which there is room. On a shelf that rolls, older notes make way."""
    room = shelf.ceiling - shelf.bytes
    for note in candidates:
        if shelf.size(note) > room and shelf.rolls:
            older = [other for other in shelf.notes if other.created_at <= note.created_at]
            older_part = shelf.replace(notes=older, ceiling=room + sum(map(shelf.size, older)))
            if older and shelves.make_room(importing.ctx, older_part, note):
                shelf = shelves.load(importing.ctx, note.scope, note.kind)
                room = shelf.ceiling - shelf.bytes
        if shelf.size(note) <= room:
            room -= shelf.size(note)
            yield note
