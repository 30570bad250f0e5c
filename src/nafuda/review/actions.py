"""What a person can do to a note. Every way onto a shelf is the core's `shelve`, so ceilings hold."""

from collections.abc import Sequence

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.errors import BadInput
from nafuda.base.text import new_id
from nafuda.git import citations as checkout_citations
from nafuda.memory import keys, lifecycle, scopes, writing
from nafuda.review import holdings, queue, signs
from nafuda.review.items import ref_of
from nafuda.review.undoing import Action
from nafuda.store import notes, transfer
from nafuda.store.notes import FACT, LIVE, VOID, Note


def keep(ctx: Context, action: Action, note: Note) -> Note:
    """Leave the note where it is, with a fresh lease, and out of the queue until something changes."""
    action.may_change([note])
    kept = lifecycle.keep(ctx, note) if note.state == LIVE else note
    action.wave_through(note.id, queue.keys_of(ctx, kept))
    return kept


def restore(ctx: Context, action: Action, note: Note) -> Note:
    ended = note.scope == scopes.of_ended_branches(ctx)
    action.may_change([note])
    action.may_shelve(scopes.resolve(ctx, scopes.PROJECT) if ended else note.scope, note.key)
    return mark_read(action, lifecycle.restore(ctx, note))


def rewrite(ctx: Context, action: Action, old: Sequence[Note], new: Note) -> Note:
    """Shelve `new` as the person's own note, in the place of the old ones. Dead citations are not carried on."""
    dead = holdings.dead_citations(ctx, new)
    new = new.replace(
        id=new_id("n"),
        written_by=ctx.author,
        created_at=ctx.now,
        session=None,
        origin=None,
        citations=tuple(citation for citation in new.citations if str(citation) not in dead),
    )
    if new.scope == scopes.of_ended_branches(ctx):
        new = new.replace(scope=scopes.resolve(ctx, scopes.PROJECT))
    if all(note.scope != new.scope for note in old):
        new = _with_free_key(ctx, new)
    action.may_change(old)
    action.may_shelve(new.scope, new.key)
    return mark_read(action, writing.shelve(ctx, new, old))


def add(ctx: Context, action: Action, note: Note) -> Note:
    """A new note of the person's. It takes the place of any at its address that says the very same."""
    same = notes.list_by_text(ctx.db, note.text)
    twins = [
        twin for twin in same if (twin.scope, twin.kind) == (note.scope, note.kind) and twin.state != VOID
    ]
    if not note.key_given:
        inherited = (twin.key for twin in twins if twin.state == LIVE or not _key_is_taken(ctx, twin))
        note = note.replace(
            key=next(inherited, None) or keys.make_unique(ctx, note.scope, note.key, new_id("n"))
        )
    return rewrite(ctx, action, twins, note)


def _merged(old: Sequence[Note], text: str) -> Note:
    """The note that stands for them all, where every reader of each will find it."""
    widest = max(old, key=lambda note: (scopes.ADDRESSES.index(note.at), note.state == LIVE))
    citations = {str(citation): citation for note in old for citation in note.citations}
    ends = [note.expires_at for note in old if note.expires_at]
    return widest.replace(
        text=text,
        citations=tuple(citations.values())[: checkout_citations.MAX_CITATIONS],
        expires_at=max(ends) if len(ends) == len(old) else None,
    )


def merge(ctx: Context, action: Action, old: Sequence[Note], text: str) -> Note:
    if len({note.id for note in old}) < 2:
        raise BadInput("A merge takes two notes or more. Choose another to merge this one with.")
    new = _merged(old, text)
    if len({note.scope for note in old if note.at == new.at}) > 1:
        new = new.replace(scope=scopes.resolve(ctx, scopes.PROJECT), kind=FACT)
    return rewrite(ctx, action, old, new)


def set_lifetime(ctx: Context, action: Action, note: Note, expires_at: str | None) -> Note:
    action.may_change([note])
    return mark_read(action, notes.update(ctx.db, note, expires_at=expires_at))


def expiry(ctx: Context, ttl: str | None) -> str | None:
    return clock.shift(ctx.now, clock.parse_duration(ttl)) if ttl and ttl.strip() else None


def move(ctx: Context, action: Action, note: Note, scope: str, kind: str) -> Note:
    """It stays its author's note."""
    if (scope, kind, LIVE) == (note.scope, note.kind, note.state):
        raise BadInput(f"The note {note.key!r} is there already. Choose another address.")
    moved = _with_free_key(ctx, note.replace(scope=scope, kind=kind))
    action.may_change([note])
    action.may_shelve(scope, moved.key)
    transfer.record_move(ctx.db, note)
    return mark_read(action, writing.shelve(ctx, moved))


def forget(ctx: Context, action: Action, note: Note, reason: str | None = None) -> Note:
    action.may_change([note])
    return writing.void(ctx, note, reason) if reason else lifecycle.forget(ctx, note)


def mark_read(action: Action, note: Note) -> Note:
    """What the note now says about other notes is news, and still comes up."""
    action.wave_through(note.id, [signs.read_key(ref_of(note))])
    return note


def masked(secrets: Sequence[str]) -> str:
    return f" A secret ({', '.join(dict.fromkeys(secrets))}) was masked." if secrets else ""


def _with_free_key(ctx: Context, note: Note) -> Note:
    """Arriving at an address must not supersede a note that the person has not seen."""
    if not _key_is_taken(ctx, note):
        return note
    if note.key_given:
        raise BadInput(f"There is a note {note.key!r} at {note.at} already. Merge the two, or forget one.")
    return note.replace(key=keys.make_unique(ctx, note.scope, note.key, note.id))


def _key_is_taken(ctx: Context, note: Note) -> bool:
    return any(
        other.state == LIVE and other.id != note.id
        for other in notes.list_by_key(ctx.db, [note.scope], note.key)
    )
