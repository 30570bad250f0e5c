"""Operations that show the agents' status and runs, and that pause and resume their wake-ups."""

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation, require_operator
from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON, Author
from nafuda.base.errors import Conflict, NotFound
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.mail import chains, wakeups
from nafuda.memory.lifetimes import expire_due
from nafuda.runs import lifecycle
from nafuda.runs.lifecycle import RunResult
from nafuda.sessions import briefing, session_runs
from nafuda.sessions.briefing import Section
from nafuda.store import messages, plans, tasks
from nafuda.store import runs as stored
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import STOPPED, Run
from nafuda.tasks import budgets, reports, states
from nafuda.tasks.budgets import Quota, WakeState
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


class FleetStatus(Record):
    agents: list[AgentStatus]
    waker: bool  # whether one is running
    paused: bool
    wakes: Quota  # in the last day
    unread: int  # in the person's mailbox
    tasks: list[TaskReport]  # those that have not ended
    cost_usd: float  # in the last day
    usd_per_day: float | None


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


@operation("fleet.status", before=expire_due)
def status(ctx: Context) -> FleetStatus:
    """Return the state, memory use, mail and budget of each agent, and those of the project."""
    states.settle_stale(ctx)
    return FleetStatus(
        agents=[_agent_status(ctx, agent) for agent in ctx.team],
        waker=wakeups.is_waker_running(ctx),
        paused=wakeups.is_paused(ctx, None),
        wakes=budgets.daily_quota(ctx),
        unread=messages.count_unread(ctx.db, ctx.project.id, PERSON.name),
        tasks=reports.list_visible(ctx, tasks.list_open(ctx.db, ctx.project.id)),
        cost_usd=round(budgets.daily_cost(ctx), 6),
        usd_per_day=ctx.settings_of(None).dollars("wake.usd_per_day"),
    )


def _agent_status(ctx: Context, agent: Agent) -> AgentStatus:
    wake = budgets.wake_state(ctx, agent)
    if wake.state == budgets.DUE and not (agent.command or wakeups.client_of(ctx, agent)):
        wake = WakeState(budgets.STUCK, "its passport has no client or command to wake it with")
    if wake.state == budgets.RUNNING and not wakeups.is_waker_running(ctx):
        wake = wake.replace(why="its waker has gone, and the next one takes up its mail")
    plan = plans.get_current(ctx.db, agent.id)
    progress = (
        PlanProgress(plan.goal, sum(step.done for step in plan.steps), len(plan.steps)) if plan else None
    )
    sections = briefing.assemble(ctx.with_caller(Author(AGENT, agent.name), agent)).sections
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
    """Return the messages that led to a run, from the one that began its chain."""
    return [_envelope(message) for message in chains.trace_chain(ctx, _find_run(ctx, run_id).cause)]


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
    return RunReport(**fields)


@operation("fleet.stop", writes=True, who=OPERATOR, before=states.settle_stale)
def stop(ctx: Context, run_or_task: str) -> list[str]:
    """Have a run, or a task's runs, ended, and hold the task until the person acts. Return the runs' ids."""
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
    ctx.after_commit.append(lambda: wakeups.notify(ctx.project.id))
    return [run.id for run in live]


@operation("fleet.pause", writes=True, who=OPERATOR)
def pause(ctx: Context, name: str | None = None) -> list[str]:
    """Start no more runs of this agent, or of any. Return the names of all paused agents."""
    wakeups.pause(ctx, None if name is None else names.find(ctx.agents, name))
    return _paused_names(ctx)


@operation("fleet.resume", writes=True, who=OPERATOR)
def resume(ctx: Context, name: str | None = None) -> list[str]:
    """End the pause of this agent, or of all, with fresh tries. Return the names of those still paused."""
    if name is None:
        wakeups.resume(ctx, None)
    for agent in ctx.team if name is None else [names.find(ctx.agents, name)]:
        wakeups.resume(ctx, agent)
        lifecycle.reset_failures(ctx, agent)
    ctx.after_commit.append(lambda: wakeups.notify(ctx.project.id))
    return _paused_names(ctx)


def _paused_names(ctx: Context) -> list[str]:
    return [agent.name for agent in ctx.team if wakeups.is_paused(ctx, agent)]
