"""Deciding whether an agent may be woken now.

There is no separate queue: the unread mail that asks for a wake-up is the queue, and each budget is computed from
the runs in the store. So a restart resets nothing, and any number of wakers share the same budgets.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.mail import chains, wakeups
from nafuda.mail.messages import notify_once
from nafuda.store import key_values, messages, runs, sessions, tasks
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import COMMAND
from nafuda.store.tasks import DONE, LANDED, NEEDS_YOU, Task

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
_MAX_WAKING = 1000  # messages read for one agent
_MAX_BACKOFF_SECONDS = clock.HOUR


class WakeState(Record):
    """One of the states above, with its reason."""

    state: str
    why: str = ""
    until: str | None = None  # when the state ends by itself, if that is known

    def describe(self, name: str) -> str:
        return f"{name} is {self.state}{f': {self.why}' if self.why else ''}".removesuffix(".") + "."


class Quota(Record):
    """The wake-ups used in a sliding window that ends now."""

    used: int
    limit: int
    free_at: str | None  # if it is used up: when there is room again

    @property
    def is_spent(self) -> bool:
        return self.used >= self.limit


class SpentBudget(Record):
    """A budget that is used up."""

    setting: str
    why: str
    until: str | None  # when there is room again
    topic: str  # under which the person is told
    window: int  # seconds


def wake_state(ctx: Context, agent: Agent) -> WakeState:
    """Return the agent's state: DUE, or the first reason why it cannot be woken."""
    live = runs.list_running(ctx.db, ctx.project.id)
    if any(run.agent == agent.id for run in live):
        return WakeState(RUNNING)
    if wakeups.is_paused(ctx, agent):
        return WakeState(PAUSED)
    if until := open_until(ctx, agent):
        return WakeState(OPEN, until=until)
    if not any(waking_mail(ctx, agent)):
        return _explain_idle(ctx, agent)
    if until := backoff_until(ctx, agent):
        return WakeState(RESTING, "its last run did not succeed", until)
    if spent := find_spent_budget(ctx, agent):
        return WakeState(SPENT, spent.why, spent.until)
    return WakeState(QUEUED if len(live) >= ctx.settings_of(agent).number("wake.at_once") else DUE)


def explain_state(ctx: Context, agent: Agent) -> WakeState:
    """Return the agent's state for a person: `wake_state`, and whatever keeps a waker from acting on it."""
    wake = wake_state(ctx, agent)
    run = runs.get_running(ctx.db, ctx.project.id, agent.id) if wake.state == RUNNING else None
    if run and wakeups.has_lost_waker(ctx, run):
        return WakeState(STUCK, "its waker has gone, and `nafuda up` takes up its mail again")
    if wake.state != DUE:
        return wake
    if not (agent.command or wakeups.client_of(ctx, agent)):
        return WakeState(STUCK, "its passport has no client or command to wake it with")
    if obstacle := get_obstacle(ctx, agent):
        return WakeState(STUCK, f"it cannot be woken. {obstacle}")
    if not wakeups.is_waker_running(ctx):
        return WakeState(DUE, "no waker is running; `nafuda up` starts one")
    return wake


def open_until(ctx: Context, agent: Agent) -> str | None:
    """Return until when the agent counts as having an open session, or None if it has none."""
    open_for = ctx.settings_of(agent).seconds("wake.open_for")
    active = sessions.list_active(ctx.db, agent.id, clock.shift(ctx.now, -open_for), clock.horizon(ctx.now))
    return clock.shift(max(session.seen_at for session in active), open_for) if active else None


def waking_mail(ctx: Context, agent: Agent) -> Iterator[Message]:
    """Yield the agent's unread messages that ask for a wake-up, have hops and tries left, and whose task can run."""
    settings = ctx.settings_of(agent)
    hops, tries = settings.number("wake.hops"), settings.number("wake.tries")

    @cache
    def can_run(task_id: str | None) -> bool:
        if not (task := tasks.get(ctx.db, ctx.project.id, task_id)):
            return True
        must_take_turns = not agent.command
        return not (is_blocked(ctx, task) or (must_take_turns and _has_client_running(ctx, task)))

    return (message for message in _read_waking(ctx, agent, hops, tries) if can_run(message.task))


def _read_waking(ctx: Context, agent: Agent, hops: int, tries: int) -> Iterator[Message]:
    """Yield the first message before fetching the rest, since most callers need no more."""
    select = partial(messages.list_waking, ctx.db, ctx.project.id, agent.name, hops=hops, tries=tries)
    if first := select(limit=1):
        yield first[0]
        yield from select(limit=_MAX_WAKING)[1:]


def is_blocked(ctx: Context, task: Task) -> bool:
    """Return whether no run of the task may start, whoever its agent is."""
    is_out_of_money = task_dollars_left(ctx, task) <= 0
    return bool(task.ended_at or task.hold or is_out_of_money or unmet_prerequisites(ctx, task))


def unmet_prerequisites(ctx: Context, task: Task) -> list[Task]:
    found = (chains.find_task(ctx, task_id) for task_id in task.prerequisites)
    return [each for each in found if each.state not in (LANDED, DONE)]


def _has_client_running(ctx: Context, task: Task) -> bool:
    live = runs.list_running_of(ctx.db, ctx.project.id, task.agents)
    return any(run.task == task.id and run.program != COMMAND for run in live)


def _explain_idle(ctx: Context, agent: Agent) -> WakeState:
    """Return IDLE, or why the agent's oldest waking message does not wake it."""
    for message in _read_waking(ctx, agent, UNLIMITED, UNLIMITED):
        settings, task = ctx.settings_of(agent), tasks.get(ctx.db, ctx.project.id, message.task)
        if task and task.ended_at:  # its outcome, which is only for an open session
            continue
        if message.hops >= settings.number("wake.hops"):
            remedy = f"`nafuda task retry {task.id}`" if task else "a new message with --wake"
            return WakeState(STUCK, f"its mail ends a chain that was stopped; {remedy} goes on")
        if not task or message.tries >= settings.number("wake.tries"):
            return WakeState(STUCK, f"every try failed; `nafuda resume {agent.name}` tries again")
        if task.state == NEEDS_YOU:
            return WakeState(STUCK, f"its task {task.id} needs you")
        return WakeState(QUEUED, f"its task {task.id} waits for other work")
    return WakeState(IDLE)


def task_dollars_left(ctx: Context, task: Task) -> float:
    return _dollars_left(ctx, "wake.usd_per_task", task.cost or 0)


def daily_dollars_left(ctx: Context) -> float:
    return _dollars_left(ctx, "wake.usd_per_day", daily_cost(ctx))


def daily_cost(ctx: Context) -> float:
    return sum(cost for _, cost in _costs_of_last_day(ctx))


def _costs_of_last_day(ctx: Context) -> list[tuple[str, float]]:
    costs = runs.costs_since(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.DAY))
    return [(start, cost) for start, cost in costs if clock.age(start, ctx.now) < clock.DAY]


def _dollars_left(ctx: Context, setting: str, spent: float) -> float:
    limit = ctx.settings_of(None).dollars(setting)
    return math.inf if limit is None else round(limit - spent, 6)  # to drop floating-point error


def find_spent_budget(ctx: Context, agent: Agent) -> SpentBudget | None:
    """Return the first of the project's and the agent's budgets that is used up."""
    if (left := daily_dollars_left(ctx)) <= 0:
        costs = _costs_of_last_day(ctx)
        freed = zip(costs, accumulate(cost for _, cost in costs), strict=True)
        until = next((clock.shift(start, clock.DAY) for (start, _), total in freed if left + total > 0), None)
        why = f"the project's runs have cost ${daily_cost(ctx):.2f} in a day"
        return SpentBudget("wake.usd_per_day", why, until, "usd", clock.DAY)
    if (day := daily_quota(ctx)).is_spent:
        why = f"the project has had its {day.limit} wake-ups for a day"
        return SpentBudget("wake.per_project_day", why, day.free_at, "day", clock.DAY)
    if (hour := hourly_quota(ctx, agent)).is_spent:
        why = f"it has had its {hour.limit} wake-ups for an hour"
        return SpentBudget("wake.per_agent_hour", why, hour.free_at, f"hour.{agent.id}", clock.HOUR)
    return None


def hourly_quota(ctx: Context, agent: Agent) -> Quota:
    return _quota(ctx, agent.id, clock.HOUR, ctx.settings_of(agent).number("wake.per_agent_hour"))


def daily_quota(ctx: Context) -> Quota:
    return _quota(ctx, None, clock.DAY, ctx.settings_of(None).number("wake.per_project_day"))


def _quota(ctx: Context, agent_id: str | None, window: int, limit: int) -> Quota:
    starts = runs.start_times_since(ctx.db, ctx.project.id, agent_id, clock.shift(ctx.now, -window))
    starts = [start for start in starts if clock.age(start, ctx.now) < window]
    free_at = clock.shift(starts[-limit], window) if 0 < limit <= len(starts) else None
    return Quota(len(starts), limit, free_at)


def report_spent(ctx: Context, agent: Agent) -> None:
    """Tell the person if a budget is holding the agent back, once in each window of that budget."""
    if spent := find_spent_budget(ctx, agent):
        when = f", and is taken up at {spent.until[:16].replace('T', ' ')} UTC" if spent.until else ""
        text = (
            f"{agent.name} is not being woken: {spent.why}.\n"
            f"Its mail is kept{when}. For a larger budget, raise {spent.setting}."
        )
        notify_once(ctx, spent.topic, text, repeat_after=spent.window if spent.until else None, about=agent)


def start_backoff(ctx: Context, agent: Agent, base_seconds: int, failures: int) -> None:
    """Hold the agent back for `base_seconds` after one failure, and three times as long after each further one."""
    seconds = min(base_seconds * 3 ** min(failures - 1, 10), max(base_seconds, _MAX_BACKOFF_SECONDS))
    key_values.put(ctx.db, ctx.project.id, _backoff_key(agent), f"{clock.shift(ctx.now, seconds)} {ctx.now}")


def backoff_until(ctx: Context, agent: Agent) -> str | None:
    """Return when the agent's backoff ends, or None if it is not backing off."""
    until, _, since = (key_values.get(ctx.db, ctx.project.id, _backoff_key(agent)) or "").partition(" ")
    return until if until > ctx.now and since <= clock.horizon(ctx.now) else None


def is_held_by_failures(ctx: Context, agent: Agent) -> bool:
    """Return whether the agent is backing off, or its oldest waking message is out of tries."""
    mail = messages.list_waking(ctx.db, ctx.project.id, agent.name, hops=UNLIMITED, tries=UNLIMITED, limit=1)
    tries = ctx.settings_of(agent).number("wake.tries")
    return bool(mail and (backoff_until(ctx, agent) or mail[0].tries >= tries))


def clear_backoff(ctx: Context, agent: Agent) -> None:
    key_values.delete(ctx.db, ctx.project.id, _backoff_key(agent))


def _backoff_key(agent: Agent) -> str:
    return f"wake.rest.{agent.id}"


def get_obstacle(ctx: Context, agent: Agent) -> str:
    """Return why a waker could not start the agent, if none has started it since."""
    return key_values.get(ctx.db, ctx.project.id, f"wake.obstacle.{agent.id}") or ""


def set_obstacle(ctx: Context, agent: Agent, problem: str) -> None:
    key_values.put(ctx.db, ctx.project.id, f"wake.obstacle.{agent.id}", problem)
