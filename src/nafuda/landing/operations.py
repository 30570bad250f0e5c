"""Operations that say what a landing needs, and record how it ended."""

from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation
from nafuda.base.authors import CI, NAFUDA, PERSON
from nafuda.base.errors import Conflict
from nafuda.base.record import Record
from nafuda.base.text import count, digest
from nafuda.mail import chains
from nafuda.mail.messages import post
from nafuda.store import messages, runs, tasks
from nafuda.store.tasks import READY, Check, Task
from nafuda.tasks import notices, reports, states
from nafuda.tasks.reports import TaskReport


class Plan(Record):
    """A task's current state, and the approved settings for landing it."""

    project: str
    task: Task
    report: TaskReport
    version: str  # changes when the task gets a commit, a run or more to do, or ends
    is_running: bool
    owns: list[str]  # the globs of its agents
    setup: str
    copy: list[str]
    checks: list[str]
    timeout: int  # for each command, in seconds

    @property
    def commands(self) -> list[str]:
        return [self.setup, *self.checks] if self.setup else self.checks


class Failure(Record):
    """Why a task's changes cannot land."""

    summary: str  # one sentence
    details: str = ""
    hold: str = ""  # the kind of hold, if an agent cannot fix this
    checks: tuple[Check, ...] = ()


@operation("landing.plan", who=OPERATOR, before=states.settle_stale)
def plan(ctx: Context, task_id: str) -> Plan:
    return _make_plan(ctx, chains.find_task(ctx, task_id))


@operation("landing.plan_automatic", who=OPERATOR, before=states.settle_stale)
def plan_automatic(ctx: Context) -> list[Plan]:
    """Return a plan for each task that `land.auto` is to look at, oldest first."""
    found = tasks.list_open(ctx.db, ctx.project.id) if states.lands_automatically(ctx) else []
    return [_make_plan(ctx, task) for task in found if task.state == READY]


def _make_plan(ctx: Context, task: Task) -> Plan:
    settings = ctx.settings_of(None)
    return Plan(
        project=ctx.project.id,
        task=task,
        report=reports.make_report(ctx, task),
        version=_version(ctx, task),
        is_running=bool(states.list_running(ctx, task)),
        owns=[glob for agent in ctx.agents if agent.id in task.agents for glob in agent.owns],
        setup=settings.text("wake.setup"),
        copy=settings.items("wake.copy"),
        checks=settings.checks(),
        timeout=settings.seconds("wake.run_limit"),
    )


def _version(ctx: Context, task: Task) -> str:
    pending = states.list_pending(messages.list_by_task(ctx.db, task.id))
    history = runs.list_by_task(ctx.db, ctx.project.id, task)
    return digest(repr([task.head, task.ended_at, [each.id for each in pending], len(history)]))


def _find_unchanged(ctx: Context, task_id: str, version: str) -> Task:
    task = chains.find_task(ctx, task_id)
    if _version(ctx, task) != version:
        change = f"was {task.state}" if task.ended_at else "got new commits or more to do"
        raise Conflict(f"It {change} meanwhile. See `nafuda task show {task.id}`.")
    return task


@operation("landing.record_pass", writes=True, who=OPERATOR, before=states.settle_stale)
def record_pass(ctx: Context, task_id: str, version: str, checks: tuple[Check, ...]) -> None:
    """Record the checks that a task has passed. Raises Conflict if it is no longer what was checked."""
    tasks.save(ctx.db, ctx.project.id, _find_unchanged(ctx, task_id, version).replace(checks=checks))


@operation("landing.record_failure", writes=True, who=OPERATOR, before=states.settle_stale)
def record_failure(ctx: Context, task_id: str, version: str, failure: Failure) -> str:
    """Send a task back to its agent, or hold it for the person. Return a sentence that says which."""
    task = _find_unchanged(ctx, task_id, version).replace(checks=failure.checks)
    reason = f"{failure.summary}\n{failure.details}".strip()
    if failure.hold or not (agent := states.current_agent(ctx, task)):
        states.hold(ctx, task, failure.hold or states.NOT_LANDED, reason)
        return f"It needs you: see `nafuda task show {task.id}`."

    task = task.replace(hold="" if task.hold == states.BASE_FAILS else task.hold)
    mail = messages.list_by_task(ctx.db, task.id)
    if not any(each.author == CI for each in states.list_pending(mail)):  # or else the agent has yet to try
        task = task.replace(failed_landings=task.failed_landings + 1, reported="")
        if task.failed_landings > ctx.settings_of(agent).number("wake.tries"):
            times = count(task.failed_landings, "time")
            task = task.replace(hold=states.NOT_LANDED, reason=f"It failed to land {times}. {reason}")
        tasks.save(ctx.db, ctx.project.id, task)
        # Under a hold this wakes nobody, until the person retries.
        text = f"Task {task.id} did not land. {reason}\nPut that right in the task's worktree."
        post(ctx, CI, agent.name, text, task=task.id, wake=True)
        task = chains.find_task(ctx, task.id)
    if states.settle(ctx, task).hold:
        return f"It needs you: `nafuda task retry {task.id}` gives it back to {agent.name}."
    return f"It is back with {agent.name}."


@operation("landing.report_landed", writes=True, who=OPERATOR)
def report_landed(ctx: Context, task_id: str, message: str) -> None:
    """Tell the person that `land.auto` has landed a task."""
    task = chains.find_task(ctx, task_id)
    text = f"{message}\n{notices.quote_summary(ctx, task)}"
    post(ctx, NAFUDA, PERSON.name, text, task=task.id)


@operation("landing.report_left", writes=True, who=OPERATOR, before=states.settle_stale)
def report_left(ctx: Context, task_id: str, version: str, message: str) -> None:
    """Tell the person, once, why `land.auto` has left a task to them, unless it has moved on since."""
    task = chains.find_task(ctx, task_id)
    if task.state == READY and _version(ctx, task) == version:
        states.settle(ctx, task, not_landed=message)
