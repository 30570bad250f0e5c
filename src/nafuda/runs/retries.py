"""What follows a run that did not succeed: which try it was, and when the next is."""

from nafuda.backend.context import Context
from nafuda.base.record import Record
from nafuda.runs import lifecycle
from nafuda.store import messages, runs, tasks
from nafuda.store.runs import FAILED, LOST, SUCCEEDED, TIMED_OUT, Run
from nafuda.tasks import actions, budgets, reports

_USES_A_TRY = (FAILED, TIMED_OUT, LOST)


class NextTry(Record):
    """Where a run stands among the tries at its mail."""

    attempt: int  # which try this run was
    tries: int | None = None  # how many there are in all, while this is the latest
    why: str = ""  # what becomes of the mail
    at: str | None = None  # when it is tried again, if that is known
    run: str | None = None  # the run that tried again
    retry: str | None = None  # the id of a task that can be retried now

    def describe(self) -> str:
        return f"This was try {self.attempt}{f' of {self.tries}' if self.tries else ''}. {self.why}".strip()


def find_next(ctx: Context, run: Run) -> NextTry | None:
    """Return what follows a run, or None if it succeeded or has not ended."""
    message = messages.get(ctx.db, ctx.project.id, run.cause)
    if not (message and run.ended_at) or run.outcome == SUCCEEDED:
        return None
    history = runs.list_by_message(ctx.db, ctx.project.id, message.id, message.sent_at)
    position = next((at for at, each in enumerate(history) if each.id == run.id), len(history))
    used = sum(each.outcome in _USES_A_TRY for each in history[:position])
    found = NextTry(used + 1)
    if later := history[position + 1 :]:
        return found.replace(why="It has been tried again.", run=later[0].id)
    task, agent = tasks.get(ctx.db, ctx.project.id, message.task), lifecycle.agent_of(ctx, run)
    if message.read_at or agent.retired_at or (task and task.ended_at):
        return found.replace(why="There will be no other, since its mail no longer waits.")

    left = max(ctx.settings_of(agent).number("wake.tries") - message.tries, 0)
    report = reports.make_report(ctx, task) if task else None
    found = found.replace(
        tries=max(used + (run.outcome in _USES_A_TRY) + left, found.attempt),
        retry=report.id if report and actions.RETRY in report.actions else None,
    )
    if not left or (report and report.state == tasks.NEEDS_YOU):
        return found.replace(why="There is no other until you ask for one.")
    wake = budgets.explain_state(ctx, agent)
    return found.replace(
        why="" if wake.state == budgets.RESTING else wake.describe(agent.name), at=wake.until
    )
