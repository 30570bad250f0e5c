"""The check before a tool runs. It is on the path of every edit, so it seldom writes and imports little."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base import clock
from nafuda.base.errors import IdentityUnclear
from nafuda.base.events import Event, Reply
from nafuda.sessions import binding
from nafuda.store import sessions

_ACTIVITY_GRAIN = 30  # seconds within which a second sign of life is not recorded


@operation("tool_calls.check", who=ANYONE)
def check(ctx: Context, event: Event) -> Reply:
    try:
        session = binding.bind(ctx, event)
        _ = ctx.caller
    except IdentityUnclear:
        return Reply()  # it was told so at its start, and it is the person's work that would be held up
    if abs(clock.seconds_between(session.seen_at, ctx.now)) > _ACTIVITY_GRAIN:
        sessions.save(ctx.db, ctx.project.id, session.replace(seen_at=ctx.now, ended_at=None))
    if not event.edits:
        return Reply()
    from nafuda.sessions import guard

    return guard.check(ctx, event.edits)
