"""Operations that show the agents' status and runs, and that pause and resume their wake-ups."""

from typing import Any

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation, require_operator
from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON
from nafuda.base.errors import Conflict, NotFound
from nafuda.base.record import Record, to_json
from nafuda.base.text import storable
from nafuda.mail import chains, wakeups
from nafuda.memory.lifetimes import expire_due
from nafuda.runs import lifecycle, retries
from nafuda.runs.lifecycle import RunResult
from nafuda.runs.retries import NextTry
from nafuda.sessions import briefing, session_runs
from nafuda.sessions.briefing import Section
from nafuda.store import messages, plans, tasks
from nafuda.store import runs as stored
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import LOST, STOPPED, Run
from nafuda.tasks import budgets, reports, states
from nafuda.tasks.budgets import Quota
from nafuda.tasks.reports import TaskReport

_OWN_SHELVES = ("journal", "facts", "observations")


class PlanProgress(Record):
    goal: str
    done: int
    steps: int


class AgentStatus(Record):
    name: str
    role: str
    state: str  # one of those in `budgets`
    why: str
    until: str | None
    shelves: list[Section]
    unread: int
    plan: PlanProgress | None
    wakes: Quota  # in the last hour
    paused: bool  # by itself, whatever its state
    paused_with_fleet: bool
    can_retry: bool  # failures are holding its mail back


class FleetStatus(Record):
    agents: list[AgentStatus]
    waker: bool  # whether one is running
    paused: bool
    wakes: Quota  # in the last day
    unread: int  # in the person's mailbox
    tasks: list[TaskReport]  # those that have not ended
    cost_usd: float  # in the last day
    usd_per_day: float | None

    @property
    def stuck_agents(self) -> list[AgentStatus]:
        """The stuck agents that block a waiting task, or have no task that already reports the problem."""
        held = {(name, task.state) for task in self.tasks for name in task.agents}
        return [
            agent
            for agent in self.agents
            if agent.state == budgets.STUCK
            and ((agent.name, tasks.WAITING) in held or (agent.name, tasks.NEEDS_YOU) not in held)
        ]

    @property
    def needs_waker(self) -> bool:
        """Whether work is waiting for a waker, and none is running."""
        has_work = any(task.state == tasks.WAITING for task in self.tasks)
        return not self.waker and (has_work or any(agent.state == budgets.DUE for agent in self.agents))


class ChainMessage(Record):
    """The envelope of one message in a chain of wake-ups."""

    id: str
    sender: str
    to: str
    subject: str


class RunReport(Record):
    """A run as it is shown, with its agent's name and the message that caused it."""

    id: str
    agent: str
    program: str
    outcome: str
    summary: str
    started_at: str
    ended_at: str | None
    seconds: float
    cause: ChainMessage | None
    hops: int
    mail: tuple[str, ...]
    tokens: int | None
    cost: float | None  # in US dollars
    session: str | None
    branch: str | None
    output: str
    diff: str
    task: str | None
    denied: list[str]  # the calls that its client refused
    activity: list[str]  # the latest lines on what it has been doing
    activity_lines: int  # how many there have been in all


class RunDetails(Record):
    """A run, with what led to it and what follows it."""

    run: RunReport
    chain: list[ChainMessage]  # from the message that began it
    next_try: NextTry | None
    session: str | None  # the one on record, also while the run is under way
    prompt: str  # what it was told after its briefing

    def as_json(self) -> dict[str, Any]:
        return {**self.run.as_json(), **to_json({"chain": self.chain, "next_try": self.next_try})}


@operation("fleet.status", before=expire_due)
def status(ctx: Context, *, shelves: bool = True) -> FleetStatus:
    """Return the state, mail and budget of each agent and of the project, and with `shelves` their memory use."""
    session_runs.end_abandoned(ctx)
    states.settle_stale(ctx)
    return FleetStatus(
        agents=[_agent_status(ctx, agent, shelves) for agent in ctx.team],
        waker=wakeups.is_waker_running(ctx),
        paused=wakeups.is_paused(ctx, None),
        wakes=budgets.daily_quota(ctx),
        unread=messages.count_unread(ctx.db, ctx.project.id, PERSON.name),
        tasks=reports.list_visible(ctx, tasks.list_open(ctx.db, ctx.project.id)),
        cost_usd=round(budgets.daily_cost(ctx), 6),
        usd_per_day=ctx.settings_of(None).dollars("wake.usd_per_day"),
    )


def _agent_status(ctx: Context, agent: Agent, shelves: bool) -> AgentStatus:
    wake = budgets.explain_state(ctx, agent)
    plan = plans.get_current(ctx.db, agent.id)
    progress = (
        PlanProgress(plan.goal, sum(step.done for step in plan.steps), len(plan.steps)) if plan else None
    )
    sections = briefing.assemble(ctx.as_agent(agent)).sections if shelves else []
    return AgentStatus(
        name=agent.name,
        role=agent.role,
        state=wake.state,
        why=wake.why,
        until=wake.until,
        shelves=[section for section in sections if section.name in _OWN_SHELVES],
        unread=messages.count_unread(ctx.db, ctx.project.id, agent.name),
        plan=progress,
        wakes=budgets.hourly_quota(ctx, agent),
        paused=wakeups.has_own_pause(ctx, agent),
        paused_with_fleet=wakeups.is_paused_with_project(ctx, agent),
        can_retry=budgets.is_held_by_failures(ctx, agent),
    )


@operation("fleet.runs", before=session_runs.end_abandoned)
def runs(ctx: Context, limit: int = 1000) -> list[RunReport]:
    """Return the latest runs, oldest first: those of every agent, unless the caller is one or has chosen one."""
    latest = stored.list_latest(ctx.db, ctx.project.id, _agent_filter(ctx), limit)
    return [_make_report(ctx, run) for run in reversed(latest)]


@operation("fleet.run", before=session_runs.end_abandoned)
def run(ctx: Context, run_id: str) -> RunReport:
    """Return one run."""
    return _make_report(ctx, _find_run(ctx, run_id))


@operation("fleet.chain")
def chain(ctx: Context, run_id: str) -> list[ChainMessage]:
    """Return the messages that led to a run, from the one that began its chain. Earlier releases call this."""
    return [_envelope(message) for message in chains.trace_chain(ctx, _find_run(ctx, run_id).cause)]


@operation("fleet.run_details", before=states.settle_stale)
def details(ctx: Context, run_id: str) -> RunDetails:
    """Return one run with its chain, its prompt, its session and its next try."""
    session_runs.end_abandoned(ctx)
    found = _find_run(ctx, run_id)
    return RunDetails(
        _make_report(ctx, found),
        [_envelope(message) for message in chains.trace_chain(ctx, found.cause)],
        retries.find_next(ctx, found),
        stored.find_session(ctx.db, found),
        lifecycle.get_prompt(ctx, found),
    )


def _agent_filter(ctx: Context) -> str | None:
    """Return the id of the only agent whose runs the caller is shown, or None for all of them."""
    # A run's output may repeat its agent's briefing and mail, so no other agent or service sees it.
    if ctx.author.type == AGENT:
        return ctx.agent.id
    require_operator(ctx)
    return ctx.agent.id if ctx.hints.chosen else None


def _find_run(ctx: Context, run_id: str) -> Run:
    found = stored.get(ctx.db, ctx.project.id, storable(run_id).strip())
    if found is None or _agent_filter(ctx) not in (None, found.agent):
        raise NotFound(f"There is no run {run_id[:40]!r}. `nafuda runs` lists the ids.")
    return found


def _envelope(message: Message) -> ChainMessage:
    return ChainMessage(message.id, message.sender, message.to, message.subject)


def _make_report(ctx: Context, run: Run) -> RunReport:
    cause = messages.get(ctx.db, ctx.project.id, run.cause)
    fields = {name: value for name, value in run.fields().items() if name in RunReport._fields}
    fields.update(
        agent=lifecycle.agent_of(ctx, run).name,
        cause=_envelope(cause) if cause else None,
        seconds=clock.seconds_between(run.started_at, run.ended_at or ctx.now),
        denied=run.denied.splitlines(),
        activity=run.activity.splitlines(),
    )
    if wakeups.has_lost_waker(ctx, run):
        fields.update(
            outcome=LOST,
            summary="Its waker has gone. `nafuda up` takes up its mail again.",
            seconds=clock.seconds_between(run.started_at, run.heard_at),
        )
    return RunReport(**fields)


@operation("fleet.stop", writes=True, who=OPERATOR, before=states.settle_stale)
def stop(ctx: Context, run_or_task: str) -> list[str]:
    """Request the end of a run or of a task's runs, and hold the task until the person acts. Return the runs' ids."""
    if task := tasks.get(ctx.db, ctx.project.id, storable(run_or_task).strip().lower()):
        if task.state not in (tasks.WAITING, tasks.WORKING) and not states.has_work_left(ctx, task):
            raise Conflict(f"Task {task.id} has nothing to stop: its state is {task.state}.")
        live, held = states.list_running(ctx, task), [task]
    elif not (found := stored.get(ctx.db, ctx.project.id, storable(run_or_task).strip())):
        raise NotFound(
            f"There is no run or task {run_or_task[:40]!r}. `nafuda status` lists those under way."
        )
    elif found.ended_at:
        raise Conflict(f"Run {found.id} has ended already ({found.outcome}).")
    else:
        live, held = [found], lifecycle.list_tasks(ctx, found)
    for each in held:
        states.hold(ctx, each, states.STOPPED, "It was stopped.")
    for run in (run.replace(stop_requested_at=ctx.now) for run in live):
        stored.save(ctx.db, ctx.project.id, run)
        if run.machine == stored.IN_SESSION:
            session_runs.end_abandoned(ctx)
        elif not wakeups.is_waker_running(ctx):  # its supervisor has ended it, and nobody is left to say so
            lifecycle.finish(ctx, run, RunResult(STOPPED))
    wakeups.notify_after_commit(ctx)
    return [run.id for run in live]


@operation("fleet.pause", writes=True, who=OPERATOR)
def pause(ctx: Context, name: str | None = None) -> list[str]:
    """Start no more runs of this agent, or of any. Return the names of all paused agents."""
    wakeups.pause(ctx, None if name is None else names.find(ctx.agents, name))
    return _paused_names(ctx)


@operation("fleet.resume", writes=True, who=OPERATOR)
def resume(ctx: Context, name: str | None = None) -> list[str]:
    """End the pause of this agent, or the fleet's, with fresh tries. Return the names of those still paused."""
    chosen = None if name is None else names.find(ctx.agents, name)
    wakeups.resume(ctx, chosen)
    for agent in [chosen] if chosen else ctx.team:
        lifecycle.reset_failures(ctx, agent)
    wakeups.notify_after_commit(ctx)
    return _paused_names(ctx)


@operation("fleet.retry", writes=True, who=OPERATOR)
def retry(ctx: Context, name: str) -> None:
    """Give an agent's mail fresh tries, with no delay. A pause stays."""
    lifecycle.reset_failures(ctx, names.find(ctx.agents, name))
    wakeups.notify_after_commit(ctx)


def _paused_names(ctx: Context) -> list[str]:
    return [agent.name for agent in ctx.team if wakeups.is_paused(ctx, agent)]
