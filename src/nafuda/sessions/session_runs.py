"""The record of a turn that nafuda has started in an open session: a run with no waker and no process of its own."""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import clip, new_id, one_line
from nafuda.store import runs
from nafuda.store.messages import Message
from nafuda.store.runs import IN_SESSION, STOPPED, Run
from nafuda.store.sessions import Session

_MAX_SUMMARY_BYTES = 300


def begin(ctx: Context, session: Session, mail: list[Message]) -> None:
    cause, ids = max(mail, key=lambda message: message.hops), tuple(message.id for message in mail)
    run = Run(
        new_id("r"), ctx.agent.id, session.client, IN_SESSION, cause.id, cause.hops, ids, ctx.now, ctx.now
    )
    _save(ctx, run.replace(session=session.id, task=cause.task, summary="A turn of an open session."))


def list_live(ctx: Context) -> list[Run]:
    return [run for run in runs.list_running(ctx.db, ctx.project.id) if run.machine == IN_SESSION]


def end(ctx: Context, run: Run, outcome: str, problem: str = "") -> None:
    summary = clip(one_line(f"{run.summary} {problem}"), _MAX_SUMMARY_BYTES)
    _save(ctx, run.replace(ended_at=ctx.now, outcome=outcome, summary=summary))


def end_abandoned(ctx: Context) -> None:
    """End the runs that the person has stopped, or whose turns have outlasted `wake.run_limit` or their clients."""
    for run in list_live(ctx):
        agent = next(agent for agent in ctx.agents if agent.id == run.agent)
        if run.stop_requested_at:
            end(ctx, run, STOPPED, "Only its client can interrupt it.")
        elif clock.age(run.started_at, ctx.now) > ctx.settings_of(agent).seconds("wake.run_limit"):
            end(ctx, run, STOPPED, "Its client reported no end within wake.run_limit.")


def _save(ctx: Context, run: Run) -> None:
    from nafuda.store import tasks  # few hooks get here

    runs.save(ctx.db, ctx.project.id, run)
    if task := tasks.get(ctx.db, ctx.project.id, run.task):
        tasks.save(ctx.db, ctx.project.id, task.replace(is_stale=True))
