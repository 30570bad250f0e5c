"""Forgetting by the clock and by git. Every operation settles what is due first, so no process has to run."""

from __future__ import annotations

from nafuda.base import clock
from nafuda.memory import scopes, shelves
from nafuda.store import notes
from nafuda.store.notes import ARCHIVED, JOURNAL, VOID, Note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from nafuda.identity.context import Context

LAPSED = "lease lapsed"
_WARNING_SHARE = 0.25  # sessions are warned in the last quarter of a lease, and after it


def settle(ctx: Context) -> None:
    for note in notes.expired(ctx.db, ctx.now):
        notes.update(ctx.db, note, state=VOID, reason="expired", ended_at=note.expires_at)
    for note in notes.lapsed(ctx.db, ctx.now):
        shelves.archive(ctx, note, LAPSED)
    for name, mark in notes.branch_marks(ctx.db, ctx.project.id).items():
        if (fate := ctx.checkout.branch_fate(name, mark)) != "open":
            _end_branch(ctx, name, merged=fate == "merged")


def _end_branch(ctx: Context, name: str, *, merged: bool) -> None:
    state, reason = (ARCHIVED, "branch merged") if merged else (VOID, "branch deleted unmerged")
    for note in notes.in_every_state(ctx.db, [scopes.of_branch(ctx, name)]):
        ending = {} if note.state == VOID else {"state": state, "reason": reason, "ended_at": ctx.now}
        notes.update(ctx.db, note, scope=scopes.of_ended_branches(ctx), **ending)
    notes.unmark_branch(ctx.db, ctx.project.id, name)


def follow_branch(ctx: Context, scope: str | None = None) -> None:
    """Record where the checked-out branch stands, if it has notes or `scope` is about to give it one."""
    name = ctx.checkout.branch()
    if name and (scope == scopes.of_branch(ctx, name) or name in notes.branch_marks(ctx.db, ctx.project.id)):
        notes.mark_branch(ctx.db, ctx.project.id, name, ctx.checkout.mark_branch())


def fresh_lease(ctx: Context, note: Note) -> dict[str, Any]:
    """The fields of a lease that starts now. A person's note and a journal entry have none."""
    if note.written_by.is_person or note.kind == JOURNAL:
        return {"lease_ends_at": None, "warnings_left": 0}
    settings = ctx.settings_of(scopes.agent_of(ctx, note.scope))
    ends_at = clock.shift(ctx.now, settings.seconds("lease.length"))
    return {"lease_ends_at": ends_at, "warnings_left": settings.number("lease.warnings")}


def lapsing(ctx: Context, candidates: list[Note]) -> list[Note]:
    horizon = clock.shift(ctx.now, ctx.settings.seconds("lease.length") * _WARNING_SHARE)
    return [note for note in candidates if note.lease_ends_at and note.lease_ends_at <= horizon]
