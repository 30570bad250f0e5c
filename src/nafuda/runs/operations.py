"""Operations that show the fleet and its runs, and that pause and resume its wake-ups."""

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation, require_operator
from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON, Author
from nafuda.base.errors import NotFound
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.mail import messages as mail_messages
from nafuda.mail import pauses, wake_signal
from nafuda.memory.lifetimes import expire_due
from nafuda.runs import budgets, lifecycle
from nafuda.runs.budgets import Quota
from nafuda.runs.wakes import client_of
from nafuda.sessions import briefing
from nafuda.sessions.briefing import Section
from nafuda.store import messages, plans
from nafuda.store import runs as stored
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import Run

_OWN_SHELVES = ("journal", "facts", "observations")


class Progress(Record):
    goal: str
    done: int
    steps: int


class AgentStatus(Record):
    name: str
    role: str
    state: str  # one of those in fleet/budgets.py
    why: str
    until: str | None
    shelves: list[Section]
    unread: int
    plan: Progress | None
    wakes: Quota  # in the last hour


class Status(Record):
    agents: list[AgentStatus]
    waker: bool  # whether one is running
    paused: bool
    wakes: Quota  # in the last day
    unread: int  # the person's


class Step(Record):
    """One message of a chain."""

    id: str
    sender: str
    to: str
    subject: str


class RunReport(Record):
    """A run as people see it."""

    id: str
    agent: str
    program: str
    outcome: str
    summary: str
    started_at: str
    ended_at: str | None
    seconds: float
    cause: Step | None
    hops: int
    mail: tuple[str, ...]
    tokens: int | None
    cost: float | None  # in US dollars
    session: str | None
    branch: str | None
    output: str
    diff: str


@operation("fleet.status", before=expire_due)
def status(ctx: Context) -> Status:
    return Status(
        agents=[_status_of(ctx, agent) for agent in ctx.team],
        waker=wake_signal.is_waker_running(ctx),
        paused=pauses.is_paused(ctx, None),
        wakes=budgets.daily_quota(ctx),
        unread=messages.count_unread(ctx.db, ctx.project.id, PERSON.name),
    )


def _status_of(ctx: Context, agent: Agent) -> AgentStatus:
    standing, plan = budgets.wake_state(ctx, agent), plans.get_current(ctx.db, agent.id)
    if standing.state == budgets.DUE and not (agent.command or client_of(ctx, agent)):
        standing = budgets.WakeState(budgets.STUCK, "its passport has no client or command to wake it with")
    if standing.state == budgets.RUNNING and not wake_signal.is_waker_running(ctx):
        standing = standing.replace(why="its waker has gone, and the next one takes up its mail")
    sections = briefing.assemble(ctx.acting(Author(AGENT, agent.name), agent)).sections
    return AgentStatus(
        name=agent.name,
        role=agent.role,
        **standing.fields(),
        shelves=[section for section in sections if section.name in _OWN_SHELVES],
        unread=messages.count_unread(ctx.db, ctx.project.id, agent.name),
        plan=Progress(plan.goal, sum(step.done for step in plan.steps), len(plan.steps)) if plan else None,
        wakes=budgets.hourly_quota(ctx, agent),
    )


@operation("fleet.runs")
def runs(ctx: Context, limit: int = 1000) -> list[RunReport]:
    """The latest runs, oldest first: all agents', unless the caller is one or has chosen one."""
    return [
        _report(ctx, run) for run in reversed(stored.list_latest(ctx.db, ctx.project.id, _whose(ctx), limit))
    ]


@operation("fleet.run")
def run(ctx: Context, run_id: str) -> RunReport:
    return _report(ctx, _find(ctx, run_id))


@operation("fleet.chain")
def chain(ctx: Context, run_id: str) -> list[Step]:
    """The messages that led to a run, from the one that began its chain."""
    return [_step(message) for message in mail_messages.trace_chain(ctx, _find(ctx, run_id).cause)]


def _whose(ctx: Context) -> str | None:
    """A run's output may repeat its agent's briefing and mail, so no other agent sees it."""
    if ctx.author.type == AGENT:
        return ctx.agent.id
    require_operator(ctx)
    return ctx.agent.id if ctx.hints.chosen else None


def _find(ctx: Context, run_id: str) -> Run:
    found = stored.get(ctx.db, ctx.project.id, storable(run_id).strip())
    if found is None or _whose(ctx) not in (None, found.agent):
        raise NotFound(f"There is no run {run_id[:40]!r}. `nafuda runs` lists the ids.")
    return found


def _step(message: Message) -> Step:
    return Step(message.id, message.sender, message.to, message.subject)


def _report(ctx: Context, run: Run) -> RunReport:
    cause = messages.get(ctx.db, ctx.project.id, run.cause)
    shown = {name: value for name, value in run.fields().items() if name in RunReport._fields}
    shown["agent"], shown["cause"] = lifecycle.agent_of(ctx, run).name, _step(cause) if cause else None
    return RunReport(seconds=clock.seconds_between(run.started_at, run.ended_at or ctx.now), **shown)


@operation("fleet.pause", writes=True, who=OPERATOR)
def pause(ctx: Context, name: str | None = None) -> list[str]:
    """Start no more runs of this agent, or of any. Gives the names of all that are now paused."""
    pauses.pause(ctx, None if name is None else names.find(ctx.agents, name))
    return _paused(ctx)


@operation("fleet.resume", writes=True, who=OPERATOR)
def resume(ctx: Context, name: str | None = None) -> list[str]:
    """End the pause of this agent, or of all, with fresh tries. Gives the names of those still paused."""
    if name is None:
        pauses.resume(ctx, None)
    for agent in ctx.team if name is None else [names.find(ctx.agents, name)]:
        pauses.resume(ctx, agent)
        lifecycle.start_afresh(ctx, agent)
    ctx.after_commit.append(lambda: wake_signal.notify(ctx.project.id))
    return _paused(ctx)


def _paused(ctx: Context) -> list[str]:
    return [agent.name for agent in ctx.team if pauses.is_paused(ctx, agent)]
