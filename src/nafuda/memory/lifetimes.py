"""Expiry by the clock (time to live, leases) and by git (a branch that is merged, deleted or renamed).

Every operation on notes runs `expire_due` first, so no background process is needed.
"""

from typing import Any

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import SERVICE
from nafuda.memory import journal, scopes, shelves, turns
from nafuda.store import key_values, notes
from nafuda.store.notes import ARCHIVED, JOURNAL, VOID, WITHHELD, Note

LAPSED = "lease lapsed"
_WARNING_SHARE = 0.25  # sessions are warned in the last quarter of a lease, and after it


def expire_due(ctx: Context) -> None:
    """End expired notes, archive lapsed ones, delete old turns, and follow branches that ended or were renamed."""
    turns.delete_old(ctx)
    for note in notes.list_expired(ctx.db, ctx.now):
        notes.update(ctx.db, note, state=VOID, reason="expired", ended_at=note.expires_at)
        journal.rewrite_dependents(ctx, note)
    for note in notes.list_lapsed(ctx.db, ctx.now):
        shelves.archive(ctx, note, LAPSED)
    renames = []
    for name, marker in notes.branch_markers(ctx.db, ctx.project.id).items():
        fate, _, new_name = ctx.checkout.branch_fate(name, marker).partition(" ")
        if fate == "renamed":
            renames.append((name, new_name, marker))  # last, since it may take the name of one that has ended
        elif fate != "open":
            _end_branch(ctx, name, merged=fate == "merged")
    for rename in renames:
        _rename_branch(ctx, *rename)


def withhold_due(ctx: Context) -> bool:
    """Make this context's reads show notes as `expire_due` would leave them, without writing.

    Return False if that leaves out the notes of a renamed branch, which only `expire_due` can move.
    """
    ctx.overdue.update((note.id, ARCHIVED) for note in notes.list_lapsed(ctx.db, ctx.now))
    is_complete = True
    for name, marker in notes.branch_markers(ctx.db, ctx.project.id).items():
        if (fate := ctx.checkout.branch_fate(name, marker)).startswith("renamed"):
            is_complete = False
        elif fate != "open":
            ended = notes.list_live(ctx.db, [scopes.of_branch(ctx, name)])
            ctx.overdue.update((note.id, ARCHIVED if fate == "merged" else WITHHELD) for note in ended)
    ctx.overdue.update((note.id, WITHHELD) for note in notes.list_expired(ctx.db, ctx.now))
    return is_complete


def track_branch(ctx: Context, scope: str | None = None) -> None:
    """Update the checked-out branch's marker, if it has notes or a write to `scope` is about to give it one."""
    if not (name := ctx.checkout.branch()):
        return
    has_notes = name in notes.branch_markers(ctx.db, ctx.project.id)
    if has_notes and ctx.author.type == SERVICE:
        return  # a job's clone is thrown away, and could never tell what became of the branch
    if has_notes or scope == scopes.of_branch(ctx, name):
        notes.set_branch_marker(ctx.db, ctx.project.id, name, ctx.checkout.mark_branch())


def new_lease(ctx: Context, note: Note) -> dict[str, Any]:
    """Return the note fields for a lease that starts now. A person's note and a journal entry have none."""
    if note.written_by.is_person or note.kind == JOURNAL:
        return {"lease_ends_at": None, "warnings_left": 0}
    settings = ctx.settings_of(scopes.agent_of(ctx, note.scope))
    ends_at = clock.shift(ctx.now, settings.seconds("lease.length"))
    return {"lease_ends_at": ends_at, "warnings_left": settings.number("lease.warnings")}


def filter_lapsing(ctx: Context, candidates: list[Note], moment: str | None = None) -> list[Note]:
    """Return the notes whose lease a briefing warns of, now or at another moment."""
    horizon = clock.shift(moment or ctx.now, ctx.settings.seconds("lease.length") * _WARNING_SHARE)
    return [note for note in candidates if note.lease_ends_at and note.lease_ends_at <= horizon]


def record_warning_day(ctx: Context, warned_of: list[Note]) -> None:
    """Count today as a lease warning for a program, which fetches its briefing but has no sessions to count."""
    name, needed = f"warned.{ctx.agent.id}", ctx.settings.number("lease.warnings")
    times = (key_values.get(ctx.db, ctx.project.id, name) or "").split()
    if not needed or clock.day(ctx.now) in map(clock.day, times):
        return
    times = [*times, ctx.now][-needed:]
    key_values.put(ctx.db, ctx.project.id, name, " ".join(times))
    if len(times) < needed:
        return
    tomorrow = clock.shift(ctx.now, clock.DAY)  # time to act on the last warning
    for note in filter_lapsing(ctx, warned_of, times[0]):
        if note.warnings_left:
            notes.update(ctx.db, note, warnings_left=0, lease_ends_at=max(str(note.lease_ends_at), tomorrow))


def _rename_branch(ctx: Context, name: str, new_name: str, marker: str) -> None:
    if new_name in notes.branch_markers(ctx.db, ctx.project.id):
        return  # that name has a shelf of its own, which these notes might overfill
    for note in notes.list_in_scopes(ctx.db, [scopes.of_branch(ctx, name)]):
        notes.update(ctx.db, note, scope=scopes.of_branch(ctx, new_name), branch=new_name)
    notes.delete_branch_marker(ctx.db, ctx.project.id, name)
    notes.set_branch_marker(ctx.db, ctx.project.id, new_name, marker)


def _end_branch(ctx: Context, name: str, *, merged: bool) -> None:
    state, reason = (ARCHIVED, "branch merged") if merged else (VOID, "branch deleted unmerged")
    for note in notes.list_in_scopes(ctx.db, [scopes.of_branch(ctx, name)]):
        ending = {} if note.state == VOID else {"state": state, "reason": reason, "ended_at": ctx.now}
        notes.update(ctx.db, note, scope=scopes.of_ended_branches(ctx), **ending)
        journal.rewrite_dependents(ctx, note)
    notes.delete_branch_marker(ctx.db, ctx.project.id, name)
