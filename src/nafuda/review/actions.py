"""The changes that a person can make to a note, each recorded for undo.

A note reaches a shelf only through the memory package, so ceilings hold for a person too.
"""

from collections.abc import Sequence

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.text import new_id
from nafuda.git.citations import MAX_CITATIONS
from nafuda.memory import keys, scopes, writing
from nafuda.review import listing, queue
from nafuda.review.items import SAID, Statement, note_ref, read_key
from nafuda.review.undo_log import UndoRecorder
from nafuda.store import notes, transfer
from nafuda.store.notes import FACT, LIVE, VOID, Note


def keep(ctx: Context, recorder: UndoRecorder, note: Note) -> Note:
    """Renew the note's lease, and take it out of the queue until something changes."""
    recorder.track([note])
    kept = writing.keep(ctx, note) if note.state == LIVE else note
    recorder.waive(note.id, queue.reason_keys(ctx, kept))
    return kept


def restore(ctx: Context, recorder: UndoRecorder, note: Note) -> Note:
    """Put an archived or void note on its shelf, or let a turn be recalled again."""
    recorder.track([note])
    recorder.track_shelf(_live_scope(ctx, note), note.key)
    return _mark_read(recorder, writing.restore(ctx, note))


def rewrite(ctx: Context, recorder: UndoRecorder, old: Sequence[Note], new: Note) -> Note:
    """Replace the old notes with `new`, as the person's own note and without its dead citations."""
    dead = listing.dead_citations(ctx, new)
    new = new.replace(
        id=new_id("n"),
        scope=_live_scope(ctx, new),
        written_by=ctx.author,
        created_at=ctx.now,
        session=None,
        origin=None,
        citations=tuple(citation for citation in new.citations if str(citation) not in dead),
    )
    if all(note.scope != new.scope for note in old):
        new = _with_free_key(ctx, new)
    writing.require_free_key(ctx, new, "Merge with it too, or forget it first.", old)
    recorder.track(old)
    recorder.track_shelf(new.scope, new.key)
    return _mark_read(recorder, writing.shelve(ctx, new, old))


def add(ctx: Context, recorder: UndoRecorder, note: Note) -> Note:
    """Shelve a new note of the person's, in the place of any with the same text on that shelf."""
    duplicates = [
        other
        for other in notes.list_by_text(ctx.db, note.text)
        if (other.scope, other.kind) == (note.scope, note.kind) and other.state != VOID
    ]
    if not note.key_given:
        usable = (old.key for old in duplicates if old.state == LIVE or not listing.is_key_taken(ctx, old))
        note = note.replace(
            key=next(usable, None) or keys.make_unique(ctx, note.scope, note.key, new_id("n"))
        )
    return rewrite(ctx, recorder, duplicates, note)


def merge(ctx: Context, recorder: UndoRecorder, old: Sequence[Note], text: str) -> Note:
    """Replace the notes with one, at an address where every reader of each will find it."""
    if len({note.id for note in old}) < 2:
        raise BadInput("A merge takes two notes or more. Choose another to merge this one with.")
    widest = max(old, key=lambda note: (scopes.ADDRESSES.index(note.at), note.state == LIVE))
    citations = {str(citation): citation for note in old for citation in note.citations}
    expiries = [note.expires_at for note in old if note.expires_at]
    new = widest.replace(
        text=text,
        citations=tuple(citations.values())[:MAX_CITATIONS],
        expires_at=max(expiries) if len(expiries) == len(old) else None,
    )
    if len({note.scope for note in old if note.at == new.at}) > 1:
        new = new.replace(scope=scopes.resolve(ctx, scopes.PROJECT), kind=FACT)
    return rewrite(ctx, recorder, old, new)


def set_lifetime(ctx: Context, recorder: UndoRecorder, note: Note, expires_at: str | None) -> Note:
    recorder.track([note])
    chosen = writing.with_chosen_lifetime(note, expires_at)
    return _mark_read(
        recorder, notes.update(ctx.db, note, expires_at=expires_at, attributes=chosen.attributes)
    )


def move(ctx: Context, recorder: UndoRecorder, note: Note, scope: str, kind: str) -> Note:
    """Move the note to another shelf. It keeps its author."""
    if (scope, kind, LIVE) == (note.scope, note.kind, note.state):
        raise BadInput(f"The note {note.key!r} is there already. Choose another address.")
    moved = _with_free_key(ctx, note.replace(scope=scope, kind=kind))
    recorder.track([note])
    recorder.track_shelf(scope, moved.key)
    transfer.record_move(ctx.db, note)
    return _mark_read(recorder, writing.shelve(ctx, moved))


def forget(ctx: Context, recorder: UndoRecorder, note: Note, reason: str | None = None) -> Note:
    recorder.track([note])
    return writing.void(ctx, note, reason) if reason else writing.forget(ctx, note)


def dismiss_statement(recorder: UndoRecorder, statement: Statement) -> None:
    """Keep each of the statement's wordings out of the queue for good."""
    for key in statement.keys:
        recorder.waive(key, [SAID])


def add_statement(ctx: Context, recorder: UndoRecorder, statement: Statement, text: str) -> Note:
    """Shelve the text as a note of the person's, for the agent that was told it, or else for the project."""
    agent = names.find(ctx.team, statement.agent) if statement.agent else None
    scope = scopes.of_agent(agent) if agent else scopes.resolve(ctx, scopes.PROJECT)
    note = Note(new_id("n"), ctx.project.id, scope, FACT, keys.from_text(text), text, ctx.author, ctx.now)
    dismiss_statement(recorder, statement)
    return add(ctx, recorder, note.replace(key_given=False))


def confirm_replacing(ctx: Context, note: Note, replacing: str | None) -> list[Note]:
    """Return the live note with this one's key, if any. Raise Conflict unless `replacing` is its ref."""
    holder = writing.find_key_holder(ctx, note)
    confirmed = [holder] if holder and note_ref(holder) == replacing else []
    writing.require_free_key(ctx, note, "Confirm that this one is to replace it.", confirmed)
    return confirmed


def describe_overrides(ctx: Context, note: Note) -> str:
    """Return sentences for the end of a summary, if some agents get only one of the notes with this one's key."""
    same_key = notes.list_by_key(ctx.db, listing.list_scopes(ctx, None), note.key)
    entries = listing.mark_overridden(ctx, listing.to_entries(ctx, same_key), None)
    return "".join(
        f" {'It' if entry.note.id == note.id else f'The one in {entry.place}'} is withheld from "
        f"{', '.join(entry.withheld_from)}, for whom another note with that key comes first."
        for entry in entries
        if entry.withheld_from
    )


def expiry_after(ctx: Context, ttl: str | None) -> str | None:
    """Return the time at which a span such as "7d" ends, or None for a blank one."""
    return clock.shift(ctx.now, clock.parse_duration(ttl)) if ttl and ttl.strip() else None


def describe_masking(secrets: Sequence[str]) -> str:
    """Return a sentence for the end of a summary that names the kinds of secret masked, if any were."""
    return f" A secret ({', '.join(dict.fromkeys(secrets))}) was masked." if secrets else ""


def _mark_read(recorder: UndoRecorder, note: Note) -> Note:
    """Waive only what reading the note settles. A conflict with another note still comes up."""
    recorder.waive(note.id, [read_key(note)])
    return note


def _live_scope(ctx: Context, note: Note) -> str:
    """Return the note's scope, or the project's if its branch has ended."""
    return scopes.resolve(ctx, scopes.PROJECT) if note.scope == scopes.of_ended_branches(ctx) else note.scope


def _with_free_key(ctx: Context, note: Note) -> Note:
    """Return the note with a key that is free in its scope, so that it supersedes nothing unseen."""
    if not listing.is_key_taken(ctx, note):
        return note
    if note.key_given:
        raise BadInput(f"There is a note {note.key!r} at {note.at} already. Merge the two, or forget one.")
    return note.replace(key=keys.make_unique(ctx, note.scope, note.key, note.id))
