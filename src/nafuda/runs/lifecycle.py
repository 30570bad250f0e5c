"""Recording the start and end of a run, and acting on its outcome: marking mail as read, retrying or giving up."""

from functools import cache
from itertools import takewhile
from typing import Self

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import clip, count, new_id, one_line, size
from nafuda.mail import chains
from nafuda.mail.messages import clear_notice, notify_once
from nafuda.sessions.injection import WAKE
from nafuda.store import injections, jobs, messages, runs, tasks
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import COMMAND, LOST, RATE_LIMITED, STOPPED, SUCCEEDED, UNAVAILABLE, Run
from nafuda.store.tasks import Task
from nafuda.tasks import budgets, states
from nafuda.tasks.operations import BranchState

# Mail beyond these limits waits for the next run.
_MAX_MAIL_BYTES = 100_000
_MAX_MESSAGES = 500

_MAX_SUMMARY_BYTES = 300
_MAX_OUTPUT_CHARS = 16_000
_MAX_DIFF_CHARS = 64_000
_MAX_DENIED_CHARS = 2000
_MAX_RUNS_KEPT = 1000  # besides those of the last day, which the budgets count
_PROVIDER_ERRORS = {RATE_LIMITED: "a rate limit", UNAVAILABLE: "an outage of its model's server"}
_RATE_LIMIT_BACKOFF_FACTOR = 10  # compared with the backoff after a failure
_NOTICE_TOPICS = ("failing", "limited", "obstacle")  # stored, each with an agent's id


class RunResult(Record):
    """How a run ended, as its waker saw it."""

    outcome: str
    summary: str = ""
    output: str = ""
    diff: str = ""
    session: str | None = None
    tokens: int | None = None
    cost: float | None = None
    answer: str = ""
    denied: str = ""
    over_budget: bool = False
    is_shared: bool = False  # it worked in the person's checkout, as other runs may have
    edited: tuple[str, ...] = ()  # on its task's branch
    branch_state: BranchState | None = None
    hold: str = ""  # the kind of problem that it left its task with
    reason: str = ""

    def sanitize(self) -> Self:
        """Return a copy with secrets masked and long texts cut down for storage."""
        return self.replace(
            summary=clip(one_line(mask_and_elide(self.summary, _MAX_OUTPUT_CHARS)), _MAX_SUMMARY_BYTES),
            output=mask_and_elide(self.output, _MAX_OUTPUT_CHARS),
            diff=mask_and_elide(self.diff, _MAX_DIFF_CHARS),
            answer=mask_and_elide(self.answer, _MAX_OUTPUT_CHARS),
            denied=mask_and_elide(self.denied, _MAX_DENIED_CHARS),
            reason=mask_and_elide(self.reason, _MAX_OUTPUT_CHARS),
        )


def begin(
    ctx: Context, agent: Agent, waking: list[Message], program: str, machine: str
) -> tuple[Run, list[Message]]:
    """Record a new run of an agent for mail that is due. Return it with all its mail, oldest first.

    A client gets the first message's task, and a command every task that can run. Both get the mail outside tasks.
    """
    waking = _assign_missing_task(ctx, agent, waking)
    served = {message.task for message in (waking if program == COMMAND else waking[:1])}

    @cache
    def is_given(task_id: str | None) -> bool:
        if not (task := tasks.get(ctx.db, ctx.project.id, task_id)) or task.ended_at or task.id in served:
            return True
        return program == COMMAND and not budgets.is_blocked(ctx, task)

    waking = [message for message in waking if message.task in served]
    unread = messages.list_unread(ctx.db, ctx.project.id, agent.name, limit=_MAX_MESSAGES)
    selected = _select_mail(waking + [message for message in unread if is_given(message.task)])
    cause = max((message for message in waking if message.id in selected), key=lambda message: message.hops)
    mail = sorted(selected.values(), key=lambda message: message.seq)
    ids = tuple(message.id for message in mail)
    run = Run(
        new_id("r"), agent.id, program, machine, cause.id, cause.hops, ids, ctx.now, ctx.now, task=cause.task
    )
    runs.save(ctx.db, ctx.project.id, run)
    runs.prune(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.DAY), _MAX_RUNS_KEPT)
    budgets.set_obstacle(ctx, agent, "")
    for task in list_tasks(ctx, run):
        states.settle(ctx, task)
    return run, mail


def _assign_missing_task(ctx: Context, agent: Agent, waking: list[Message]) -> list[Message]:
    """Open one task for the messages that have none, since they were imported or are from an earlier release."""
    if not (
        unassigned := [message for message in waking if not tasks.get(ctx.db, ctx.project.id, message.task)]
    ):
        return waking
    task = chains.open_task(ctx, unassigned[0], None)
    tasks.save(ctx.db, ctx.project.id, task.replace(agents=(agent.id,)))
    return [
        messages.update(ctx.db, message, task=task.id, awaits_answer=True)
        if message in unassigned
        else message
        for message in waking
    ]


def list_tasks(ctx: Context, run: Run) -> list[Task]:
    """Return the tasks that a run serves, that of its cause first."""
    mail = filter(None, (messages.get(ctx.db, ctx.project.id, message_id) for message_id in run.mail))
    ids = dict.fromkeys([run.task, *(message.task for message in mail if message.wake)])
    return [task for task_id in ids if (task := tasks.get(ctx.db, ctx.project.id, task_id))]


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
    if run.stop_requested_at and result.outcome != SUCCEEDED:
        result = result.replace(outcome=STOPPED, summary="It was stopped by the person.")
    result = result.sanitize()
    recorded = {name: value for name, value in result.fields().items() if name in Run._fields}
    run = run.replace(ended_at=ctx.now, **recorded | {"diff": _note_overlap(ctx, run, result) + result.diff})
    runs.save(ctx.db, ctx.project.id, run)
    runs.end_sessions(ctx.db, run, ctx.now)
    agent = agent_of(ctx, run)
    if task := tasks.get(ctx.db, ctx.project.id, run.task):
        _add_to_task(ctx, task, run, result)
    if run.outcome == SUCCEEDED:
        messages.mark_read(ctx.db, list(run.mail), ctx.now)
        _clear_notices(ctx, agent)
    elif run.program != COMMAND:  # a model marks its mail as read long before it has done what that asks
        messages.mark_unread(ctx.db, run.mail)
    if run.outcome in _PROVIDER_ERRORS:
        _handle_provider_error(ctx, agent, run)
    elif run.outcome not in (SUCCEEDED, STOPPED) and not result.over_budget:
        _handle_failure(ctx, agent, run)
    for task in list_tasks(ctx, run):
        states.settle(ctx, task)
    return run


def _note_overlap(ctx: Context, run: Run, result: RunResult) -> str:
    """Return a line for the top of the diff, if other runs were at work in the same checkout."""
    others = runs.list_overlapping(ctx.db, ctx.project.id, run, ctx.now) if result.is_shared else []
    here = [each for each in others if each.machine == run.machine and not each.branch]
    named = [f"{each.id} ({agent_of(ctx, each).name})" for each in here]
    return f"# This run overlapped with {', '.join(named)}, whose edits may be here too.\n" if named else ""


def _add_to_task(ctx: Context, task: Task, run: Run, result: RunResult) -> None:
    if run.cost is not None:
        task = task.replace(cost=round((task.cost or 0) + run.cost, 6))
    if run.outcome == SUCCEEDED and run.answer.strip():
        task = task.replace(summary=run.answer)
    if result.branch_state:
        editors = dict.fromkeys([*task.editors, *((path, run.agent) for path in result.edited)])
        task = task.replace(**result.branch_state.fields(), editors=tuple(editors))
    if result.over_budget and min(budgets.daily_dollars_left(ctx), budgets.task_dollars_left(ctx, task)) > 0:
        # The limit was not one of nafuda's, and another try would only meet it again.
        reason = f"Its run {run.id} ran out of money. {run.summary}"
        result = result.replace(hold=states.OVER_BUDGET, reason=reason)
    if result.hold and not (task.hold or task.ended_at):
        task = task.replace(hold=result.hold, reason=result.reason)
    tasks.save(ctx.db, ctx.project.id, task)


def cancel(ctx: Context, run: Run, hold: str, reason: str) -> None:
    """Delete a run whose program never started, so that it counts against nothing, and hold its task."""
    runs.delete(ctx.db, run)
    states.hold(ctx, chains.find_task(ctx, run.task or ""), hold, mask_and_elide(reason, _MAX_OUTPUT_CHARS))


def mark_lost(ctx: Context, run: Run) -> Run:
    """End a run whose waker has died, and free its job for another waker."""
    jobs.release(ctx.db, run.agent, only_if_stalled=False)
    if run.branch and not get_prompt(ctx, run):  # its worktree was still being set up, so no try is spent
        return finish(ctx, run, RunResult(STOPPED, "Its waker died before it began."))
    return finish(ctx, run, RunResult(LOST, "Its waker died."))


def get_prompt(ctx: Context, run: Run) -> str:
    """Return what a run was told after its briefing, which is logged just before its program starts."""
    logged = injections.list_by_session(ctx.db, ctx.project.id, run.id)
    return next((text for _, occasion, text, _ in reversed(logged) if occasion == WAKE), "")


def reset_failures(ctx: Context, agent: Agent) -> None:
    """Give the agent's mail all its tries again, and end any backoff."""
    messages.reset_tries(ctx.db, ctx.project.id, agent.name)
    budgets.clear_backoff(ctx, agent)
    _clear_notices(ctx, agent)
    tasks.mark_all_stale(ctx.db, ctx.project.id)


def agent_of(ctx: Context, run: Run) -> Agent:
    return next(agent for agent in ctx.agents if agent.id == run.agent)


def _clear_notices(ctx: Context, agent: Agent) -> None:
    for topic in _NOTICE_TOPICS:
        clear_notice(ctx, f"{topic}.{agent.id}")


def _handle_provider_error(ctx: Context, agent: Agent, run: Run) -> None:
    """Back off without using up a try."""
    latest = runs.list_latest(ctx.db, ctx.project.id, agent.id, 10)
    in_a_row = len(list(takewhile(lambda each: each.outcome in _PROVIDER_ERRORS, latest)))
    base_seconds = ctx.settings_of(agent).seconds("wake.retry_after") * _RATE_LIMIT_BACKOFF_FACTOR
    budgets.start_backoff(ctx, agent, base_seconds, in_a_row or 1)
    text = (
        f"{agent.name} has met {_PROVIDER_ERRORS[run.outcome]}, and will be tried again later.\n{run.summary}\n"
        f"Its mail is kept. `nafuda resume {agent.name}` tries at once."
    )
    notify_once(ctx, f"limited.{agent.id}", text, about=agent, task=run.task)


def _handle_failure(ctx: Context, agent: Agent, run: Run) -> None:
    """Use up a try of the run's mail. Back off if any is left, and tell the person of mail that has none."""
    settings = ctx.settings_of(agent)
    allowed = settings.number("wake.tries")
    used = messages.record_try(ctx.db, run.mail, settings.number("wake.hops"))
    # A lost run is no fault of the agent's, so there is no backoff. It costs a try in case it killed its waker.
    if run.outcome != LOST and (retried := [tries for tries in used if tries < allowed]):
        budgets.start_backoff(ctx, agent, settings.seconds("wake.retry_after"), max(retried))
    if used and max(used) >= allowed:
        if all(chains.involves_client(ctx, task) for task in list_tasks(ctx, run)):
            return  # the task reports it
        headline = f"{agent.name} failed {count(allowed, 'time')}, and is not woken for that mail again."
        advice = f"The mail is kept, and `nafuda resume {agent.name}` tries again."
    elif not used and run.outcome != LOST:
        headline = f"A run of {agent.name} failed after it had marked its mail as read."
        advice = "It is not tried again."
    else:
        return
    text = f"{headline}\n{run.summary}\n{advice} `nafuda runs {run.id}` shows the output."
    notify_once(ctx, f"failing.{agent.id}", text, about=agent, task=run.task)
