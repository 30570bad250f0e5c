"""Whether an agent may be woken now.

There is no queue: the unread mail that asks for a wake-up is the queue, and each budget is worked out from
the runs in the store. So a restart resets nothing, and any number of wakers share the same budgets.
"""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.mail import notices, pauses
from nafuda.store import messages, runs, sessions
from nafuda.store.agents import Agent
from nafuda.store.messages import Message

# An agent's states. In all but the first two, no run may start.
IDLE = "idle"
DUE = "due"
RUNNING = "running"
PAUSED = "paused"
OPEN = "open"  # a session is active, and gets the mail
RESTING = "resting"  # after a failed run or a rate limit
SPENT = "spent"  # its budget or the project's is used up
QUEUED = "queued"  # as many runs as are allowed are under way
STUCK = "stuck"  # it has mail that will not wake it


class Standing(Record):
    state: str
    why: str = ""
    until: str | None = None  # when this ends by itself, if that is known


class Allowance(Record):
    """Wake-ups in a window that ends now."""

    used: int
    limit: int
    free_at: str | None  # if it is used up: when there is room again


def waking_mail(ctx: Context, agent: Agent, limit: int) -> list[Message]:
    settings = ctx.settings_of(agent)
    hops, tries = settings.number("wake.hops"), settings.number("wake.tries")
    return messages.waking(ctx.db, ctx.project.id, agent.name, hops=hops, tries=tries, limit=limit)


def standing(ctx: Context, agent: Agent) -> Standing:
    settings, live = ctx.settings_of(agent), runs.live(ctx.db, ctx.project.id)
    if any(run.agent == agent.id for run in live):
        return Standing(RUNNING)
    if pauses.is_paused(ctx, agent):
        return Standing(PAUSED)
    open_for = settings.seconds("wake.open_for")
    if active := sessions.active_since(ctx.db, agent.id, clock.shift(ctx.now, -open_for)):
        return Standing(OPEN, until=clock.shift(max(session.seen_at for session in active), open_for))
    if not waking_mail(ctx, agent, 1):
        return _without_due_mail(ctx, agent)
    if until := pauses.rests_until(ctx, agent):
        return Standing(RESTING, "its last run did not succeed", until)
    if (day := daily(ctx)).used >= day.limit:
        return Standing(SPENT, f"the project has had its {day.limit} wake-ups for a day", day.free_at)
    if (hour := hourly(ctx, agent)).used >= hour.limit:
        return Standing(SPENT, f"it has had its {hour.limit} wake-ups for an hour", hour.free_at)
    return Standing(QUEUED if len(live) >= settings.number("wake.at_once") else DUE)


def _without_due_mail(ctx: Context, agent: Agent) -> Standing:
    held = messages.waking(ctx.db, ctx.project.id, agent.name, hops=2**30, tries=2**30, limit=1)
    if not held:
        return Standing(IDLE)
    if held[0].hops >= ctx.settings_of(agent).number("wake.hops"):
        return Standing(STUCK, "its mail ends a chain that was stopped; a new message with --wake goes on")
    return Standing(STUCK, f"every try failed; `nafuda resume {agent.name}` tries again")


def hourly(ctx: Context, agent: Agent) -> Allowance:
    return _allowance(ctx, agent.id, clock.HOUR, ctx.settings_of(agent).number("wake.per_agent_hour"))


def daily(ctx: Context) -> Allowance:
    return _allowance(ctx, None, clock.DAY, ctx.settings_of(None).number("wake.per_project_day"))


def _allowance(ctx: Context, agent: str | None, window: int, limit: int) -> Allowance:
    starts = runs.starts_since(ctx.db, ctx.project.id, agent, clock.shift(ctx.now, -window))
    return Allowance(
        len(starts), limit, clock.shift(starts[-limit], window) if 0 < limit <= len(starts) else None
    )


def report_spent(ctx: Context, agent: Agent, held: Standing) -> None:
    """Tell the person, once in each window of the budget."""
    day = daily(ctx)
    topic, window, setting = (
        ("day", clock.DAY, "wake.per_project_day")
        if day.used >= day.limit
        else (f"hour.{agent.id}", clock.HOUR, "wake.per_agent_hour")
    )
    when = f", and is taken up at {held.until[:16].replace('T', ' ')} UTC" if held.until else ""
    text = (
        f"{agent.name} is not being woken: {held.why}.\n"
        f"Its mail is kept{when}. For a larger budget, raise {setting}."
    )
    notices.tell_once(ctx, topic, text, again_after=window if held.until else None)
