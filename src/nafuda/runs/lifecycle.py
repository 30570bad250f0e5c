"""Beginning a run, and what follows from how it ends."""

from itertools import takewhile

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, count, new_id, one_line, size, storable
from nafuda.mail import messages as mail_messages
from nafuda.runs import budgets
from nafuda.store import jobs, messages, runs
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import LOST, RATE_LIMITED, STOPPED, SUCCEEDED, Run

_MAIL_BYTES, _MAIL_COUNT = 100_000, 500  # for one run; the rest waits for the next
_OUTPUT_CHARACTERS, _DIFF_CHARACTERS = 16_000, 64_000
_LONGEST_SECRET = 8_000
_RUNS_KEPT = 1000  # beyond those of the last day, which the budgets count
_RATE_LIMIT_RESTS = 10  # times as long as after a failure
_TROUBLES = ("failing", "limited", "obstacle")


class Ending(Record):
    """How a run ended, as its waker saw it."""

    outcome: str
    summary: str = ""
    output: str = ""
    diff: str = ""
    branch: str | None = None
    session: str | None = None
    tokens: int | None = None
    cost: float | None = None

    def fit_to_keep(self) -> "Ending":
        return self.replace(
            summary=clip(one_line(_masked(self.summary, _OUTPUT_CHARACTERS)), 300),
            output=_masked(self.output, _OUTPUT_CHARACTERS),
            diff=_masked(self.diff, _DIFF_CHARACTERS),
        )


def _masked(text: str, limit: int) -> str:
    """The text's start and end. More than those is masked, since half a secret would not be recognised."""
    return _ends(mask(storable(_ends(text, limit + 2 * _LONGEST_SECRET)))[0], limit)


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[… left out …]\n{text[-limit // 2 :]}"


def begin(ctx: Context, agent: Agent, program: str, machine: str) -> tuple[Run, list[Message]]:
    """Record a run of an agent that is due, and choose its mail: first what woke it, then the other unread."""
    waking = budgets.waking_mail(ctx, agent, _MAIL_COUNT)
    unread = messages.list_unread(ctx.db, ctx.project.id, agent.name, limit=_MAIL_COUNT)
    given: dict[str, Message] = {}
    room = _MAIL_BYTES
    for message in {message.id: message for message in waking + unread}.values():
        room -= size(message.text)
        if given and (room < 0 or len(given) == _MAIL_COUNT):
            break
        given[message.id] = message
    cause = max((message for message in waking if message.id in given), key=lambda message: message.hops)
    mail = sorted(given.values(), key=lambda message: message.seq)
    ids = tuple(message.id for message in mail)
    run = Run(new_id("r"), agent.id, program, machine, cause.id, cause.hops, ids, ctx.now, ctx.now)
    runs.save(ctx.db, ctx.project.id, run)
    runs.prune(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.DAY), _RUNS_KEPT)
    return run, mail


def finish(ctx: Context, run: Run, ending: Ending) -> Run:
    """Only the first ending counts: a run that was given up for lost stays so."""
    if run.ended_at:
        return run
    run = run.replace(ended_at=ctx.now, **ending.fit_to_keep().fields())
    runs.save(ctx.db, ctx.project.id, run)
    runs.end_sessions(ctx.db, run, ctx.now)
    agent = agent_of(ctx, run)
    if run.outcome == SUCCEEDED:
        messages.mark_read(ctx.db, list(run.mail), ctx.now)
        _settle_troubles(ctx, agent)
    elif run.outcome == RATE_LIMITED:
        _wait_out_limit(ctx, agent, run)
    elif run.outcome != STOPPED:
        _spend_try(ctx, agent, run)
    return run


def give_up(ctx: Context, run: Run) -> Run:
    jobs.release(ctx.db, run.agent, only_if_stalled=False)
    return finish(ctx, run, Ending(LOST, "Its waker died."))


def start_afresh(ctx: Context, agent: Agent) -> None:
    """At the person's word: forget the tries that were spent, and end any rest."""
    messages.reset_tries(ctx.db, ctx.project.id, agent.name)
    budgets.clear_backoff(ctx, agent)
    _settle_troubles(ctx, agent)


def agent_of(ctx: Context, run: Run) -> Agent:
    return next(agent for agent in ctx.agents if agent.id == run.agent)


def _settle_troubles(ctx: Context, agent: Agent) -> None:
    for trouble in _TROUBLES:
        mail_messages.clear_notice(ctx, f"{trouble}.{agent.id}")


def _wait_out_limit(ctx: Context, agent: Agent, run: Run) -> None:
    latest = runs.list_latest(ctx.db, ctx.project.id, agent.id, 10)
    in_a_row = len(list(takewhile(lambda each: each.outcome == RATE_LIMITED, latest)))
    budgets.start_backoff(
        ctx, agent, ctx.settings_of(agent).seconds("wake.retry_after") * _RATE_LIMIT_RESTS, in_a_row or 1
    )
    text = (
        f"{agent.name} has met a rate limit, and will be tried again later.\n{run.summary}\n"
        f"Its mail is kept. `nafuda resume {agent.name}` tries at once."
    )
    mail_messages.notify_once(ctx, f"limited.{agent.id}", text)


def _spend_try(ctx: Context, agent: Agent, run: Run) -> None:
    settings = ctx.settings_of(agent)
    allowed = settings.number("wake.tries")
    spent = messages.record_try(ctx.db, run.mail, settings.number("wake.hops"))
    # A lost run is no fault of the agent's, so it earns no rest. It costs a try in case it killed its waker.
    if run.outcome != LOST and (retried := [tries for tries in spent if tries < allowed]):
        budgets.start_backoff(ctx, agent, settings.seconds("wake.retry_after"), max(retried))
    if spent and max(spent) >= allowed:
        news = f"{agent.name} failed {count(allowed, 'time')}, and is not woken for that mail again."
        advice = f"The mail is kept, and `nafuda resume {agent.name}` tries again."
    elif not spent and run.outcome != LOST:
        news = f"A run of {agent.name} failed after it had marked its mail as read."
        advice = "It is not tried again."
    else:
        return
    text = f"{news}\n{run.summary}\n{advice} `nafuda runs {run.id}` shows the output."
    mail_messages.notify_once(ctx, f"failing.{agent.id}", text)
