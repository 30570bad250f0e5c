"""Tasks as a person is shown them."""

from typing import Any

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, CI, PERSON
from nafuda.base.record import Record
from nafuda.mail import wakeups
from nafuda.store import messages, runs
from nafuda.store.messages import Message
from nafuda.store.tasks import NEEDS_YOU, READY, WAITING, WORKING, Check, Task
from nafuda.tasks import actions, budgets, scope, states

OPEN_STATES = (NEEDS_YOU, READY, WORKING, WAITING)


class TaskReport(Record):
    id: str
    title: str
    state: str
    reason: str  # why it waits, or needs the person; the first line stands by itself
    asked_by: str
    agents: list[str]
    branch: str | None
    base: str | None
    summary: str
    cost_usd: float | None  # None if no client has reported any
    created_at: str
    ended_at: str | None
    after: list[str]
    files: list[str]  # those that it changes
    warnings: list[str]
    actions: list[str]  # those that would move it on, the likeliest first

    @property
    def urgency(self) -> int:
        """A sort key that puts first the tasks that need the person."""
        return len(OPEN_STATES) if self.ended_at else OPEN_STATES.index(self.state)

    def describe_leftover(self) -> str:
        return (
            f"Task {self.id} ({self.title}) still has a worktree and the branch {self.branch}. "
            f"`nafuda land {self.id}` or `nafuda task drop {self.id}` removes them."
        )


class TaskRun(Record):
    id: str
    agent: str
    outcome: str
    summary: str
    started_at: str
    ended_at: str | None
    cost: float | None
    denied: list[str]


class TaskDetails(Record):
    task: TaskReport
    messages: list[Message]
    runs: list[TaskRun]
    checks: list[Check]  # of the latest attempt to land it

    def as_json(self) -> dict[str, Any]:
        parts = super().as_json()
        return {**parts.pop("task"), **parts}


def list_visible(ctx: Context, found: list[Task]) -> list[TaskReport]:
    """Return the reports of those tasks that the caller may see: all for the person, and its own for an agent."""
    sees_all = ctx.author.is_person or (ctx.author == CI and ctx.hints.in_ci)
    made = (make_report(ctx, task) for task in found)
    return [each for each in made if sees_all or ctx.author.name in (each.asked_by, *each.agents)]


def make_report(ctx: Context, task: Task) -> TaskReport:
    first = messages.get(ctx.db, ctx.project.id, task.message)
    names = {agent.id: agent.name for agent in ctx.agents}
    state, reason = task.state, task.reason
    if state == WORKING and all(wakeups.has_lost_waker(ctx, run) for run in states.list_running(ctx, task)):
        state, reason = WAITING, "Its waker has gone. `nafuda up` takes it up again."
    elif state == WAITING:
        reason = _explain_waiting(ctx, task)
    return TaskReport(
        id=task.id,
        title=task.title,
        state=state,
        reason=reason,
        asked_by=first.sender if first else PERSON.name,
        agents=[names[agent_id] for agent_id in task.agents],
        branch=task.branch,
        base=task.base,
        summary=task.summary,
        cost_usd=task.cost,
        created_at=task.created_at,
        ended_at=task.ended_at,
        after=list(task.prerequisites),
        files=list(task.files),
        warnings=[*_warn_of_pending(ctx, task), *scope.list_warnings(ctx, task)],
        actions=actions.list_possible(ctx, task),
    )


def _warn_of_pending(ctx: Context, task: Task) -> list[str]:
    is_landable = task.files and not task.ended_at and task.state != WORKING
    pending = states.list_pending(messages.list_by_task(ctx.db, task.id)) if is_landable else []
    return [
        f"Landing it now cancels this message to {each.to}: {each.subject}"
        for each in pending
        if each.author != CI
    ]


def make_details(ctx: Context, task: Task) -> TaskDetails:
    """Return a task with its thread, runs and checks. An agent is shown only its own mail and runs."""
    mail, history = messages.list_by_task(ctx.db, task.id), runs.list_by_task(ctx.db, ctx.project.id, task)
    if ctx.author.type == AGENT:
        mail = [each for each in mail if each.to == ctx.author.name or each.author == ctx.author]
        history = [run for run in history if run.agent == ctx.agent.id]
    names = {agent.id: agent.name for agent in ctx.agents}
    shown = [
        TaskRun(
            id=run.id,
            agent=names[run.agent],
            outcome=runs.LOST if wakeups.has_lost_waker(ctx, run) else run.outcome,
            summary=run.summary,
            started_at=run.started_at,
            ended_at=run.ended_at,
            cost=run.cost,
            denied=run.denied.splitlines(),
        )
        for run in history
    ]
    return TaskDetails(make_report(ctx, task), mail, shown, list(task.checks))


def _explain_waiting(ctx: Context, task: Task) -> str:
    if unmet := budgets.unmet_prerequisites(ctx, task):
        return f"It waits for task {', '.join(each.id for each in unmet)}."
    if not (agent := states.current_agent(ctx, task)):
        return ""
    wake = budgets.explain_state(ctx, agent)
    if wake == budgets.WakeState(budgets.DUE) and task.clone:
        return f"{agent.name} is due, in the clone that has the branch."
    return wake.describe(agent.name)
