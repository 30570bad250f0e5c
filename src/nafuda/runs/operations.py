"""Operations that show the agents' status and runs, and that pause and resume their wake-ups."""

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation, require_operator
from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON, Author
from nafuda.base.errors import NotFound
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.mail import wakeups
from nafuda.mail.messages import trace_chain
from nafuda.memory.lifetimes import expire_due
from nafuda.runs import budgets, lifecycle
from nafuda.runs.budgets import Quota, WakeState
from nafuda.sessions import briefing
from nafuda.sessions.briefing import Section
from nafuda.store import messages, plans
from nafuda.store import runs as stored
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import Run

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


@operation("fleet.status", before=expire_due)
def status(ctx: Context) -> FleetStatus:
    """Return the state, memory use, mail and budget of each agent, and those of the project."""
    return FleetStatus(
        agents=[_agent_status(ctx, agent) for agent in ctx.team],
        waker=wakeups.is_waker_running(ctx),
        paused=wakeups.is_paused(ctx, None),
        wakes=budgets.daily_quota(ctx),
        unread=messages.count_unread(ctx.db, ctx.project.id, PERSON.name),
    )


def _agent_status(ctx: Context, agent: Agent) -> AgentStatus:
    wake = budgets.wake_state(ctx, agent)
    if wake.state == budgets.DUE and not (agent.command or lifecycle.client_of(ctx, agent)):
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


@operation("fleet.runs")
def runs(ctx: Context, limit: int = 1000) -> list[RunReport]:
    """Return the latest runs, oldest first: those of every agent, unless the caller is one or has chosen one."""
    latest = stored.list_latest(ctx.db, ctx.project.id, _agent_filter(ctx), limit)
    return [_make_report(ctx, run) for run in reversed(latest)]


@operation("fleet.run")
def run(ctx: Context, run_id: str) -> RunReport:
    """Return one run."""
    return _make_report(ctx, _find_run(ctx, run_id))


@operation("fleet.chain")
def chain(ctx: Context, run_id: str) -> list[ChainMessage]:
    """Return the messages that led to a run, from the one that began its chain."""
    return [_envelope(message) for message in trace_chain(ctx, _find_run(ctx, run_id).cause)]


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
    )
    return RunReport(**fields)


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
