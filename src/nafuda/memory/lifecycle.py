"""Keeping, forgetting and restoring notes that are stored already."""

from nafuda.backend.context import Context
from nafuda.base.authors import HUMAN
from nafuda.base.errors import BadInput, NotAllowed
from nafuda.memory import keys, lifetimes, overflow, scopes, writing
from nafuda.store import notes
from nafuda.store.notes import ARCHIVED, LIVE, VOID, Note


def keep(ctx: Context, note: Note) -> Note:
    """Renew a note's lease. An archived note is restored, since its last warning may still be on screen."""
    if note.state == LIVE:
        return notes.update(ctx.db, note, **lifetimes.new_lease(ctx, note))
    if note.state == ARCHIVED:
        return restore(ctx, note)
    raise BadInput(
        f"The note {note.key!r} is void ({note.reason}). If it holds, restore it or write it again."
    )


def forget(ctx: Context, note: Note) -> Note:
    """Make a note void, unless it is already."""
    overflow.reset_refusal_count(ctx)
    return note if note.state == VOID else writing.void(ctx, note, f"forgotten by {ctx.author}")


def restore(ctx: Context, note: Note) -> Note:
    """Put a note back on its shelf, or on the project's if its branch has ended."""
    if note.state == LIVE:
        return note
    writing.require_may_change(ctx, note)
    if (note.ended_by or "").partition(":")[0] == HUMAN and not ctx.author.is_person:
        raise NotAllowed(f"A person removed the note {note.key!r}, and only a person can restore it.")
    if note.scope == scopes.of_ended_branches(ctx):
        scope = scopes.resolve(ctx, scopes.PROJECT)
        key = note.key if note.key_given else keys.make_unique(ctx, scope, note.key, note.id)
        note = note.replace(scope=scope, key=key)
    expired = note.expires_at and note.expires_at <= ctx.now
    return writing.shelve(ctx, note.replace(expires_at=None) if expired else note)
