"""Deciding whether an agent may be woken now.

There is no separate queue: the unread mail that asks for a wake-up is the queue, and each budget is computed from
the runs in the store. So a restart resets nothing, and any number of wakers share the same budgets.
"""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.mail import wakeups
from nafuda.mail.messages import notify_once
from nafuda.store import key_values, messages, runs, sessions
from nafuda.store.agents import Agent
from nafuda.store.messages import Message

# An agent's states. A run starts only when it is DUE.
IDLE = "idle"
DUE = "due"
RUNNING = "running"
PAUSED = "paused"
OPEN = "open"  # a session is active, and gets the mail
RESTING = "resting"  # backing off after a failed run or a rate limit
SPENT = "spent"  # its budget or the project's is used up
QUEUED = "queued"  # as many runs as are allowed are under way
STUCK = "stuck"  # it has mail that will not wake it

UNLIMITED = 2**30  # for a query's limit
_MAX_BACKOFF_SECONDS = clock.HOUR


class WakeState(Record):
    """One of the states above, with its reason."""

    state: str
    why: str = ""
    until: str | None = None  # when the state ends by itself, if that is known


class Quota(Record):
    """The wake-ups used in a sliding window that ends now."""

    used: int
    limit: int
    free_at: str | None  # if it is used up: when there is room again

    @property
    def is_spent(self) -> bool:
        return self.used >= self.limit


def wake_state(ctx: Context, agent: Agent) -> WakeState:
    """Return the agent's state: DUE, or the first reason why it cannot be woken."""
    settings = ctx.settings_of(agent)
    live = runs.list_running(ctx.db, ctx.project.id)
    if any(run.agent == agent.id for run in live):
        return WakeState(RUNNING)
    if wakeups.is_paused(ctx, agent):
        return WakeState(PAUSED)
    open_for = settings.seconds("wake.open_for")
    if active := sessions.list_active_since(ctx.db, agent.id, clock.shift(ctx.now, -open_for)):
        return WakeState(OPEN, until=clock.shift(max(session.seen_at for session in active), open_for))
    if not waking_mail(ctx, agent, 1):
        return _idle_or_stuck(ctx, agent)
    if until := backoff_until(ctx, agent):
        return WakeState(RESTING, "its last run did not succeed", until)
    if (day := daily_quota(ctx)).is_spent:
        return WakeState(SPENT, f"the project has had its {day.limit} wake-ups for a day", day.free_at)
    if (hour := hourly_quota(ctx, agent)).is_spent:
        return WakeState(SPENT, f"it has had its {hour.limit} wake-ups for an hour", hour.free_at)
    return WakeState(QUEUED if len(live) >= settings.number("wake.at_once") else DUE)


def waking_mail(ctx: Context, agent: Agent, limit: int) -> list[Message]:
    """Return the agent's unread messages that ask for a wake-up and have hops and tries left."""
    settings = ctx.settings_of(agent)
    hops, tries = settings.number("wake.hops"), settings.number("wake.tries")
    return messages.list_waking(ctx.db, ctx.project.id, agent.name, hops=hops, tries=tries, limit=limit)


def _idle_or_stuck(ctx: Context, agent: Agent) -> WakeState:
    stuck = messages.list_waking(ctx.db, ctx.project.id, agent.name, hops=UNLIMITED, tries=UNLIMITED, limit=1)
    if not stuck:
        return WakeState(IDLE)
    if stuck[0].hops >= ctx.settings_of(agent).number("wake.hops"):
        return WakeState(STUCK, "its mail ends a chain that was stopped; a new message with --wake goes on")
    return WakeState(STUCK, f"every try failed; `nafuda resume {agent.name}` tries again")


def hourly_quota(ctx: Context, agent: Agent) -> Quota:
    return _quota(ctx, agent.id, clock.HOUR, ctx.settings_of(agent).number("wake.per_agent_hour"))


def daily_quota(ctx: Context) -> Quota:
    return _quota(ctx, None, clock.DAY, ctx.settings_of(None).number("wake.per_project_day"))


def _quota(ctx: Context, agent_id: str | None, window: int, limit: int) -> Quota:
    starts = runs.start_times_since(ctx.db, ctx.project.id, agent_id, clock.shift(ctx.now, -window))
    free_at = clock.shift(starts[-limit], window) if 0 < limit <= len(starts) else None
    return Quota(len(starts), limit, free_at)


def report_spent(ctx: Context, agent: Agent, state: WakeState) -> None:
    """Tell the person that a budget is holding the agent back, once in each window of that budget."""
    if daily_quota(ctx).is_spent:
        topic, window, setting = "day", clock.DAY, "wake.per_project_day"
    else:
        topic, window, setting = f"hour.{agent.id}", clock.HOUR, "wake.per_agent_hour"
    when = f", and is taken up at {state.until[:16].replace('T', ' ')} UTC" if state.until else ""
    text = (
        f"{agent.name} is not being woken: {state.why}.\n"
        f"Its mail is kept{when}. For a larger budget, raise {setting}."
    )
    notify_once(ctx, topic, text, repeat_after=window if state.until else None)


def start_backoff(ctx: Context, agent: Agent, base_seconds: int, failures: int) -> None:
    """Hold the agent back for `base_seconds` after one failure, and three times as long after each further one."""
    seconds = min(base_seconds * 3 ** min(failures - 1, 10), max(base_seconds, _MAX_BACKOFF_SECONDS))
    key_values.put(ctx.db, ctx.project.id, _backoff_key(agent), clock.shift(ctx.now, seconds))


def backoff_until(ctx: Context, agent: Agent) -> str | None:
    """Return when the agent's backoff ends, or None if it is not backing off."""
    until = key_values.get(ctx.db, ctx.project.id, _backoff_key(agent))
    return until if until and until > ctx.now else None


def clear_backoff(ctx: Context, agent: Agent) -> None:
    key_values.delete(ctx.db, ctx.project.id, _backoff_key(agent))


def _backoff_key(agent: Agent) -> str:
    return f"wake.rest.{agent.id}"
