"""Which of an agent's unread messages its session may be shown.

No session is shown the mail of a task that is on hold or waits for other tasks. A client's run is shown only its own
task's mail and mail outside tasks, and not the messages that it already has.
"""

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT
from nafuda.store import messages, runs, sessions
from nafuda.store.messages import Envelope
from nafuda.store.runs import Run


def list_visible(ctx: Context) -> list[Envelope]:
    """Return the unread mail that the caller may be shown, oldest first."""
    return filter_visible(ctx, messages.list_envelopes(ctx.db, ctx.project.id, ctx.agent.name))


def filter_visible(ctx: Context, mail: list[Envelope]) -> list[Envelope]:
    run = client_run(ctx) if mail else None
    hidden = {task for task in {each.task for each in mail} if task and _is_hidden(ctx, task, run)}
    return [each for each in mail if each.task not in hidden and not (run and each.id in run.mail)]


def client_run(ctx: Context) -> Run | None:
    """Return the calling agent's run, if that is a headless client's run in a task."""
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session) if ctx.caller.session else None
    if ctx.author.type != AGENT or (session and session.attended):
        return None
    run = runs.get_running(ctx.db, ctx.project.id, ctx.agent.id)
    return run if run and run.task and run.is_headless_client else None


def _is_hidden(ctx: Context, task_id: str, run: Run | None) -> bool:
    from nafuda.store import tasks  # most hooks find no task's mail

    task = tasks.get(ctx.db, ctx.project.id, task_id)
    if task is None or task.ended_at:
        return False
    earlier = (tasks.get(ctx.db, ctx.project.id, each) for each in task.prerequisites)
    waits = any(each and each.state not in (tasks.LANDED, tasks.DONE) for each in earlier)
    return bool(task.hold or waits or (run and run.task != task.id))
