"""Forgetting by the clock and by git. Every operation settles what is due first, so no process has to run."""

from __future__ import annotations

from typing import Any

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import SERVICE
from nafuda.memory import scopes, shelves
from nafuda.store import key_values, notes
from nafuda.store.notes import ARCHIVED, JOURNAL, VOID, Note

LAPSED = "lease lapsed"
_WARNING_SHARE = 0.25  # sessions are warned in the last quarter of a lease, and after it


def expire_due(ctx: Context) -> None:
    for note in notes.list_expired(ctx.db, ctx.now):
        notes.update(ctx.db, note, state=VOID, reason="expired", ended_at=note.expires_at)
    for note in notes.list_lapsed(ctx.db, ctx.now):
        shelves.archive(ctx, note, LAPSED)
    renames = []
    for name, mark in notes.branch_markers(ctx.db, ctx.project.id).items():
        fate, _, new_name = ctx.checkout.branch_fate(name, mark).partition(" ")
        if fate == "renamed":
            renames.append((name, new_name, mark))  # last, since it may take the name of one that has ended
        elif fate != "open":
            _end_branch(ctx, name, merged=fate == "merged")
    for rename in renames:
        _rename_branch(ctx, *rename)


def _rename_branch(ctx: Context, name: str, new_name: str, mark: str) -> None:
    if new_name in notes.branch_markers(ctx.db, ctx.project.id):
        return  # that name has a shelf of its own, which could not take these notes unweighed
    for note in notes.list_in_scopes(ctx.db, [scopes.of_branch(ctx, name)]):
        notes.update(ctx.db, note, scope=scopes.of_branch(ctx, new_name), branch=new_name)
    notes.delete_branch_marker(ctx.db, ctx.project.id, name)
    notes.set_branch_marker(ctx.db, ctx.project.id, new_name, mark)


def _end_branch(ctx: Context, name: str, *, merged: bool) -> None:
    state, reason = (ARCHIVED, "branch merged") if merged else (VOID, "branch deleted unmerged")
    for note in notes.list_in_scopes(ctx.db, [scopes.of_branch(ctx, name)]):
        ending = {} if note.state == VOID else {"state": state, "reason": reason, "ended_at": ctx.now}
        notes.update(ctx.db, note, scope=scopes.of_ended_branches(ctx), **ending)
    notes.delete_branch_marker(ctx.db, ctx.project.id, name)


def track_branch(ctx: Context, scope: str | None = None) -> None:
    """Record where the checked-out branch stands, if it has notes or `scope` is about to give it one."""
    if not (name := ctx.checkout.branch()):
        return
    is_marked = name in notes.branch_markers(ctx.db, ctx.project.id)
    if is_marked and ctx.author.type == SERVICE:
        return  # a job's clone is thrown away, and could never tell what became of the branch
    if is_marked or scope == scopes.of_branch(ctx, name):
        notes.set_branch_marker(ctx.db, ctx.project.id, name, ctx.checkout.mark_branch())


def new_lease(ctx: Context, note: Note) -> dict[str, Any]:
    """The fields of a lease that starts now. A person's note and a journal entry have none."""
    if note.written_by.is_person or note.kind == JOURNAL:
        return {"lease_ends_at": None, "warnings_left": 0}
    settings = ctx.settings_of(scopes.agent_of(ctx, note.scope))
    ends_at = clock.shift(ctx.now, settings.seconds("lease.length"))
    return {"lease_ends_at": ends_at, "warnings_left": settings.number("lease.warnings")}


def filter_lapsing(ctx: Context, candidates: list[Note], moment: str | None = None) -> list[Note]:
    """Those that a briefing warns of, now or at another moment."""
    horizon = clock.shift(moment or ctx.now, ctx.settings.seconds("lease.length") * _WARNING_SHARE)
    return [note for note in candidates if note.lease_ends_at and note.lease_ends_at <= horizon]


def record_warning_day(ctx: Context, warned_of: list[Note]) -> None:
    """A program has no sessions, so for it the days on which it fetches its briefing count in their place."""
    name, needed = f"warned.{ctx.agent.id}", ctx.settings.number("lease.warnings")
    times = (key_values.get(ctx.db, ctx.project.id, name) or "").split()
    if not needed or clock.day(ctx.now) in map(clock.day, times):
        return
    times = [*times, ctx.now][-needed:]
    key_values.put(ctx.db, ctx.project.id, name, " ".join(times))
    tomorrow = clock.shift(ctx.now, clock.DAY)  # time to act on the last warning
    for note in filter_lapsing(ctx, warned_of, times[0]) if len(times) == needed else ():
        if note.warnings_left:
            notes.update(ctx.db, note, warnings_left=0, lease_ends_at=max(str(note.lease_ends_at), tomorrow))
