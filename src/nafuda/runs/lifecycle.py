"""Recording the start and end of a run, and acting on its outcome: marking mail as read, retrying or giving up."""

from itertools import takewhile
from typing import Self

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import clip, count, new_id, one_line, size
from nafuda.mail.messages import clear_notice, notify_once
from nafuda.runs import budgets
from nafuda.store import jobs, messages, runs
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import LOST, RATE_LIMITED, STOPPED, SUCCEEDED, Run

# Mail beyond these limits waits for the next run.
_MAX_MAIL_BYTES = 100_000
_MAX_MESSAGES = 500

_MAX_SUMMARY_BYTES = 300
_MAX_OUTPUT_CHARS = 16_000
_MAX_DIFF_CHARS = 64_000
_MAX_RUNS_KEPT = 1000  # besides those of the last day, which the budgets count
_RATE_LIMIT_BACKOFF_FACTOR = 10  # compared with the backoff after a failure
_NOTICE_TOPICS = ("failing", "limited", "obstacle")  # stored, each with an agent's id


class RunResult(Record):
    """How a run ended, as its waker saw it."""

    outcome: str
    summary: str = ""
    output: str = ""
    diff: str = ""
    branch: str | None = None
    session: str | None = None
    tokens: int | None = None
    cost: float | None = None

    def sanitize(self) -> Self:
        """Return a copy with secrets masked and long texts cut down for storage."""
        return self.replace(
            summary=clip(one_line(mask_and_elide(self.summary, _MAX_OUTPUT_CHARS)), _MAX_SUMMARY_BYTES),
            output=mask_and_elide(self.output, _MAX_OUTPUT_CHARS),
            diff=mask_and_elide(self.diff, _MAX_DIFF_CHARS),
        )


def begin(ctx: Context, agent: Agent, program: str, machine: str) -> tuple[Run, list[Message]]:
    """Record a new run of an agent that is due. Return it with its mail, oldest first."""
    waking = budgets.waking_mail(ctx, agent, _MAX_MESSAGES)
    unread = messages.list_unread(ctx.db, ctx.project.id, agent.name, limit=_MAX_MESSAGES)
    selected = _select_mail(waking + unread)
    cause = max((message for message in waking if message.id in selected), key=lambda message: message.hops)
    mail = sorted(selected.values(), key=lambda message: message.seq)
    ids = tuple(message.id for message in mail)
    run = Run(new_id("r"), agent.id, program, machine, cause.id, cause.hops, ids, ctx.now, ctx.now)
    runs.save(ctx.db, ctx.project.id, run)
    runs.prune(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.DAY), _MAX_RUNS_KEPT)
    return run, mail


def _select_mail(candidates: list[Message]) -> dict[str, Message]:
    """Return, by id, the first candidates that fit in one run. The very first always does."""
    selected: dict[str, Message] = {}
    total_bytes = 0
    for message in candidates:
        if message.id in selected:
            continue
        total_bytes += size(message.text)
        if selected and (total_bytes > _MAX_MAIL_BYTES or len(selected) == _MAX_MESSAGES):
            break
        selected[message.id] = message
    return selected


def finish(ctx: Context, run: Run, result: RunResult) -> Run:
    """Record the end of a run. Only the first result counts, so a run that was marked as lost stays lost."""
    if run.ended_at:
        return run
    run = run.replace(ended_at=ctx.now, **result.sanitize().fields())
    runs.save(ctx.db, ctx.project.id, run)
    runs.end_sessions(ctx.db, run, ctx.now)
    agent = agent_of(ctx, run)
    if run.outcome == SUCCEEDED:
        messages.mark_read(ctx.db, list(run.mail), ctx.now)
        _clear_notices(ctx, agent)
    elif run.outcome == RATE_LIMITED:
        _handle_rate_limit(ctx, agent, run)
    elif run.outcome != STOPPED:
        _handle_failure(ctx, agent, run)
    return run


def mark_lost(ctx: Context, run: Run) -> Run:
    """End a run whose waker has died, and free its job for another waker."""
    jobs.release(ctx.db, run.agent, only_if_stalled=False)
    return finish(ctx, run, RunResult(LOST, "Its waker died."))


def reset_failures(ctx: Context, agent: Agent) -> None:
    """Give the agent's mail all its tries again, and end any backoff."""
    messages.reset_tries(ctx.db, ctx.project.id, agent.name)
    budgets.clear_backoff(ctx, agent)
    _clear_notices(ctx, agent)


def agent_of(ctx: Context, run: Run) -> Agent:
    return next(agent for agent in ctx.agents if agent.id == run.agent)


def client_of(ctx: Context, agent: Agent) -> str | None:
    """Return the client to wake an agent with: its passport's, or the last that it used. None if it has a command."""
    if agent.command:
        return None
    return agent.client or runs.last_client(ctx.db, agent.id)


def _clear_notices(ctx: Context, agent: Agent) -> None:
    for topic in _NOTICE_TOPICS:
        clear_notice(ctx, f"{topic}.{agent.id}")


def _handle_rate_limit(ctx: Context, agent: Agent, run: Run) -> None:
    """Back off without using up a try."""
    latest = runs.list_latest(ctx.db, ctx.project.id, agent.id, 10)
    in_a_row = len(list(takewhile(lambda each: each.outcome == RATE_LIMITED, latest)))
    base_seconds = ctx.settings_of(agent).seconds("wake.retry_after") * _RATE_LIMIT_BACKOFF_FACTOR
    budgets.start_backoff(ctx, agent, base_seconds, in_a_row or 1)
    text = (
        f"{agent.name} has met a rate limit, and will be tried again later.\n{run.summary}\n"
        f"Its mail is kept. `nafuda resume {agent.name}` tries at once."
    )
    notify_once(ctx, f"limited.{agent.id}", text)


def _handle_failure(ctx: Context, agent: Agent, run: Run) -> None:
    """Use up a try of the run's mail. Back off if any is left, and tell the person of mail that has none."""
    settings = ctx.settings_of(agent)
    allowed = settings.number("wake.tries")
    used = messages.record_try(ctx.db, run.mail, settings.number("wake.hops"))
    # A lost run is no fault of the agent's, so there is no backoff. It costs a try in case it killed its waker.
    if run.outcome != LOST and (retried := [tries for tries in used if tries < allowed]):
        budgets.start_backoff(ctx, agent, settings.seconds("wake.retry_after"), max(retried))
    if used and max(used) >= allowed:
        headline = f"{agent.name} failed {count(allowed, 'time')}, and is not woken for that mail again."
        advice = f"The mail is kept, and `nafuda resume {agent.name}` tries again."
    elif not used and run.outcome != LOST:
        headline = f"A run of {agent.name} failed after it had marked its mail as read."
        advice = "It is not tried again."
    else:
        return
    text = f"{headline}\n{run.summary}\n{advice} `nafuda runs {run.id}` shows the output."
    notify_once(ctx, f"failing.{agent.id}", text)
