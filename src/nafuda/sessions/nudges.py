"""Starting a turn in an idle session when the work that it delegated is answered.

After each turn the client starts a waiter (`hook/waiter.py`), which polls here. A nudge only starts the turn, and the
prompt's hook delivers the mail. The turn is recorded as a run, so that it counts against the budgets.
"""

from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base import clock
from nafuda.mail import unread, wakeups
from nafuda.sessions import mail, session_runs
from nafuda.store import messages, runs, sessions, tasks
from nafuda.store.messages import Message
from nafuda.store.runs import FAILED
from nafuda.store.sessions import Session
from nafuda.tasks import budgets, states

# What a waiter is to do.
WAIT, NUDGE, EXIT = "wait", "nudge", "exit"

_HEARTBEAT_SECONDS = 30
_MAX_WAKING = 1000


@operation("sessions.poll_answers")
def poll(ctx: Context, waiter: str, is_first: bool) -> str:
    """Return what a waiter of the caller's session is to do. Its first poll retires any earlier waiter."""
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session or "")
    if not session or session.ended_at or not session.attended or ctx.is_read_only:
        return EXIT
    if not (is_first or session.waiter == waiter):
        return EXIT
    if not (requests := messages.list_delegated(ctx.db, ctx.project.id, ctx.agent.name, session)):
        return EXIT
    session_runs.end_abandoned(ctx)
    states.settle_stale(ctx)  # which passes answers on
    waking = _list_waking(ctx, {request.task for request in requests})
    new = _filter_new(ctx, session, waking)
    if not (new or any(request.awaits_answer for request in requests)):
        return EXIT
    if new and session.is_idle and _may_start_turn(ctx, new[0]):
        session_runs.begin(ctx, session, [message for message in new if message.task == new[0].task])
        sessions.save(ctx.db, ctx.project.id, session.replace(seen_at=ctx.now, waiter=waiter, is_idle=False))
        return NUDGE
    # Mail that the session has left lying, or cannot be nudged for, goes to a run once it no longer counts as open.
    is_waiting = not waking or bool(new and session.is_idle)
    if is_first or (is_waiting and _is_heartbeat_due(ctx, session)):
        sessions.save(ctx.db, ctx.project.id, session.replace(seen_at=ctx.now, waiter=waiter))
    return WAIT


@operation("sessions.report_failed_nudge", writes=True)
def report_failure(ctx: Context, problem: str) -> None:
    """End the run of a turn that the client would not start."""
    for run in session_runs.list_live(ctx):
        if run.session == ctx.caller.session:
            session_runs.end(ctx, run, FAILED, problem)


def _list_waking(ctx: Context, task_ids: set[str | None]) -> list[Message]:
    hops, tries = ctx.settings.number("wake.hops"), ctx.settings.number("wake.tries")
    found = messages.list_waking(
        ctx.db, ctx.project.id, ctx.agent.name, hops=hops, tries=tries, limit=_MAX_WAKING
    )
    return [message for message in found if message.task in task_ids]


def _filter_new(ctx: Context, session: Session, waking: list[Message]) -> list[Message]:
    """Return the messages that the session may be given, and has been neither given nor just nudged for."""
    if not waking:
        return []
    new = {each.id for each in unread.filter_visible(ctx, mail.list_new(ctx, session))}
    for run in runs.list_latest(ctx.db, ctx.project.id, ctx.agent.id, 10):
        new -= set(run.mail if run.session == session.id else ())
    return [message for message in waking if message.id in new]


def _may_start_turn(ctx: Context, cause: Message) -> bool:
    is_running = any(run.agent == ctx.agent.id for run in runs.list_running(ctx.db, ctx.project.id))
    task = tasks.get(ctx.db, ctx.project.id, cause.task)
    if (
        is_running
        or wakeups.is_paused(ctx, ctx.agent)
        or (task and budgets.task_dollars_left(ctx, task) <= 0)
    ):
        return False
    budgets.report_spent(ctx, ctx.agent)
    return not budgets.find_spent_budget(ctx, ctx.agent)


def _is_heartbeat_due(ctx: Context, session: Session) -> bool:
    every = min(_HEARTBEAT_SECONDS, ctx.settings.seconds("wake.open_for") / 4)
    return clock.age(session.seen_at, ctx.now) >= every
