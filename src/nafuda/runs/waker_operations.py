"""The operations that a waker calls: find who is due, claim a run, keep it alive, and finish it."""

import math
from collections.abc import Iterator

from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import OPERATOR, operation
from nafuda.base import clock
from nafuda.base.authors import AGENT, CI, PERSON, Author
from nafuda.base.errors import NotFound
from nafuda.base.record import Record
from nafuda.mail import chains, wakeups
from nafuda.mail.messages import notify_once
from nafuda.memory.lifetimes import expire_due
from nafuda.runs import lifecycle, prompts
from nafuda.runs.lifecycle import RunResult
from nafuda.sessions import injection, session_runs
from nafuda.sessions.briefing import Briefing, assemble
from nafuda.store import injections, jobs, key_values, messages, runs, sessions, tasks, watches
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import COMMAND, Run
from nafuda.store.tasks import Task
from nafuda.tasks import budgets, states
from nafuda.tasks.branches import branch_name

MAX_ACTIVITY_LINES = 200
_ABSENT_CLONE_SECONDS = clock.HOUR  # before the person is told that a task's branch is with no waker
_LAST_NOTIFIED_KEY = "notify.seq"
_MAX_NOTIFY_BACKLOG = 20  # older messages are skipped


class WakeTarget(Record):
    """An agent, with the settings that say how it is woken."""

    id: str
    name: str
    project: str
    command: str | None
    client: str | None
    worktree: bool
    allow: list[str]
    checks: list[str]  # the audits' commands and `land.check`
    setup: str
    copy: list[str]
    client_args: list[str]
    run_limit: int  # seconds


class Site(Record):
    """The machine and the clone in which a waker runs."""

    machine: str
    clone: str | None = None  # None if the project has no commit there
    trunk: str | None = None  # that clone's default branch


class DueAgents(Record):
    """The agents that need a waker's attention."""

    due: list[WakeTarget]  # the one that has waited longest comes first
    running_here: list[WakeTarget]  # according to the store; their waker may have died
    pinned: list[str]  # the ids of those that are due for a task which can run nowhere else
    stopping: list[str]  # the ids of those whose run here is to be stopped


class ClaimedRun(Record):
    """The id of a new run, and the input for its program."""

    run: str
    briefing: Briefing
    mail: str
    task: Task
    session: str | None = None  # the agent's last in this task, to go on with
    max_cost: float | None = None
    logs: tuple[str, ...] = ()  # those whose errors the task is about
    is_sent_back: bool = False  # by an attempt to land it


@operation("wakes.enlist", who=OPERATOR)
def register_worker(ctx: Context) -> str:
    """Check that the caller may be a waker, and return the project's id."""
    return ctx.project.id


@operation("wakes.survey", who=OPERATOR, before=states.settle_stale)
def find_due(ctx: Context, site: Site) -> DueAgents:
    """Return the agents that are due, and those that are running on this machine.

    Also marks as lost the runs whose lease has expired elsewhere, and tells the person of spent budgets.
    """
    session_runs.end_abandoned(ctx)
    here = []
    for run in runs.list_running(ctx.db, ctx.project.id):
        if run.machine == site.machine:
            here.append(run)
        elif run.machine != runs.IN_SESSION and not wakeups.has_lease(ctx, run):
            lifecycle.mark_lost(ctx, run)

    with_mail = messages.agents_to_wake(ctx.db, ctx.project.id)
    due = [
        (first, agent)
        for agent in ctx.team
        if agent.name in with_mail
        and (first := next(_due_mail(ctx, agent, site), None))
        and _check_due(ctx, agent)
    ]
    due.sort(key=lambda pair: (not _is_for_delegator(ctx, pair[0]), pair[0].seq))
    return DueAgents(
        due=[_wake_target(ctx, agent) for _, agent in due],
        running_here=[_wake_target(ctx, lifecycle.agent_of(ctx, run)) for run in here],
        pinned=[agent.id for message, agent in due if _clone_of(ctx, message)],
        stopping=[run.agent for run in here if run.stop_requested_at],
    )


def _due_mail(ctx: Context, agent: Agent, site: Site) -> Iterator[Message]:
    """Yield the mail for which the agent may be woken at this site. A task's clients run where its branch is."""
    for message in budgets.waking_mail(ctx, agent):
        if agent.command or _clone_of(ctx, message) in (None, site.clone):
            yield message
        elif clock.age(message.sent_at, ctx.now) > _ABSENT_CLONE_SECONDS and _check_due(ctx, agent):
            text = (
                f"Task {message.task} is waiting for the clone that has its branch.\n"
                f"Start `nafuda up` there, or run `nafuda task drop {message.task}`."
            )
            notify_once(ctx, f"elsewhere.{agent.id}", text, key=message.id, about=agent, task=message.task)


def _clone_of(ctx: Context, message: Message) -> str | None:
    task = tasks.get(ctx.db, ctx.project.id, message.task)
    return task.clone if task else None


def _is_for_delegator(ctx: Context, message: Message) -> bool:
    """Whether a message goes back to the client that woke its sender. Such a question goes before other mail."""
    cause = messages.get(ctx.db, ctx.project.id, message.cause or "")
    if not cause or cause.author != Author(AGENT, message.to):
        return False
    return chains.involves_client(ctx, tasks.get(ctx.db, ctx.project.id, message.task))


@operation("wakes.claim", writes=True, who=OPERATOR, before=expire_due)
def claim(ctx: Context, target: WakeTarget, site: Site) -> ClaimedRun | None:
    """Begin a run, if the agent is still due and still has the settings that the caller has checked."""
    agent = next((agent for agent in ctx.team if agent.id == target.id), None)
    if agent is None or _wake_target(ctx, agent) != target or not _check_due(ctx, agent):
        return None
    if not (waking := list(_due_mail(ctx, agent, site))):
        return None
    run, mail = lifecycle.begin(ctx, agent, waking, target.client or COMMAND, site.machine)
    task = chains.find_task(ctx, run.task or "")
    ctx = ctx.as_agent(agent)
    if not target.client:
        # A command has no hooks to report a session. Its run stands in for one, to be warned of leases and logged.
        session = sessions.Session(
            run.id, agent.id, COMMAND, ctx.now, ctx.now, ended_at=ctx.now, attended=False
        )
        briefing, injected, session = injection.compose_briefing(ctx, session, "startup")
        injection.record(ctx, session, [injected])
        sessions.save(ctx.db, ctx.project.id, session)
        return ClaimedRun(run.id, briefing, prompts.build(ctx, agent, mail, None), task)
    if target.worktree and site.clone:
        task = task.replace(clone=site.clone, branch=branch_name(task.id), base=task.base or site.trunk)
        tasks.save(ctx.db, ctx.project.id, task)
        runs.save(ctx.db, ctx.project.id, run.replace(branch=task.branch))
    dollars = min(budgets.daily_dollars_left(ctx), budgets.task_dollars_left(ctx, task))
    return ClaimedRun(
        run=run.id,
        briefing=assemble(ctx),
        mail=prompts.build(ctx, agent, mail, task),
        task=task,
        session=_session_to_resume(ctx, task, run),
        max_cost=dollars if math.isfinite(dollars) else None,
        logs=tuple(watches.list_logs_of_task(ctx.db, ctx.project.id, task.id)),
        is_sent_back=any(message.author == CI for message in mail),
    )


def _session_to_resume(ctx: Context, task: Task, run: Run) -> str | None:
    """Return the session of the agent's last run in this task, unless it failed or is one that a person opened."""
    own = [each for each in runs.list_by_task(ctx.db, ctx.project.id, task) if each.agent == run.agent]
    last = own[-2] if len(own) > 1 else None
    if not last or not last.session or last.program != run.program or last.outcome == runs.FAILED:
        return None
    session = sessions.get(ctx.db, ctx.project.id, last.session)
    return None if session and session.attended else last.session


@operation("wakes.record_prompt", writes=True, who=OPERATOR)
def record_prompt(ctx: Context, run_id: str, text: str) -> None:
    """Log what a run is told after its briefing. It goes under the run's id, since no session has begun yet."""
    injections.add(ctx.db, ctx.project.id, run_id, ctx.now, injection.WAKE, text, [])
    injections.prune(ctx.db, ctx.project.id, ctx.settings_of(None).number("review.tellings"))


@operation("wakes.renew", who=OPERATOR)
def renew_leases(ctx: Context, machine: str) -> list[str]:
    """Record that a machine's waker is alive, and return the ids of its live runs. It waits for no writer."""
    if not ctx.is_read_only:
        wakeups.record_heartbeat(ctx, machine)
    return [run.id for run in runs.list_running(ctx.db, ctx.project.id) if run.machine == machine]


@operation("wakes.beat", writes=True, who=OPERATOR)
def heartbeat(
    ctx: Context, machine: str, run_id: str | None = None, activity: list[str] | None = None
) -> bool:
    """Record that a run is going, and the new lines on what it has been doing. Return whether it is still live."""
    wakeups.record_heartbeat(ctx, machine)
    run = runs.get(ctx.db, ctx.project.id, run_id) if run_id else None
    if run is None or run.ended_at:
        return False
    if activity:
        kept = [*run.activity.splitlines(), *activity][-MAX_ACTIVITY_LINES:]
        run = run.replace(activity="\n".join(kept), activity_lines=run.activity_lines + len(activity))
    runs.save(ctx.db, ctx.project.id, run.replace(heard_at=ctx.now))
    return True


@operation("wakes.finish", writes=True, who=OPERATOR)
def finish(ctx: Context, run_id: str, result: RunResult) -> Run:
    """Record how a run ended."""
    if not (run := runs.get(ctx.db, ctx.project.id, run_id)):
        raise NotFound(f"There is no run {run_id[:40]!r}. `nafuda runs` lists them.")
    return lifecycle.finish(ctx, run, result)


@operation("wakes.cancel", writes=True, who=OPERATOR)
def cancel(ctx: Context, run_id: str, hold: str, reason: str) -> None:
    """Delete a run whose worktree could not be made ready, and hold its task."""
    if (run := runs.get(ctx.db, ctx.project.id, run_id)) and not run.ended_at:
        lifecycle.cancel(ctx, run, hold, reason)


@operation("wakes.give_up", writes=True, who=OPERATOR)
def mark_lost(ctx: Context, agent_id: str, machine: str) -> Run | None:
    """End the agent's live run on that machine, if any. The caller has made sure that its processes are gone."""
    run = runs.get_running(ctx.db, ctx.project.id, agent_id)
    return lifecycle.mark_lost(ctx, run) if run and run.machine == machine else None


@operation("wakes.report_obstacle", writes=True, who=OPERATOR)
def report_problem(ctx: Context, name: str, problem: str) -> None:
    """Tell the person, once, why the caller cannot wake the agent."""
    text = f"{name} cannot be woken. {problem}\nIts mail is kept, and wakes it once that is put right."
    agent = names.find(ctx.agents, name)
    budgets.set_obstacle(ctx, agent, problem)
    notify_once(ctx, f"obstacle.{agent.id}", text, key=problem, about=agent)


@operation("jobs.queue_again", who=OPERATOR)
def requeue(ctx: Context, due: list[str]) -> list[str]:
    """On PostgreSQL, make sure that each of these agents has a job that can start. Return the whole team's ids.

    Mail outlives its job when it must wait for a pause, a budget or another try, or when its worker dies.
    """
    team = [agent.id for agent in ctx.team]
    for agent_id in due:
        if agent_id in team:
            jobs.release(ctx.db, agent_id, only_if_stalled=True)
            jobs.enqueue(ctx.db, agent_id)
    return team


@operation("wakes.notify_command", who=OPERATOR)
def pending_notify_command(ctx: Context) -> str:
    """Return the person's `notify` command if there is mail to run it for, or else an empty string."""
    command = ctx.settings_of(None).text("notify").strip()
    return command if command and _pending_notifications(ctx, 1) else ""


@operation("wakes.take_announcement", writes=True, who=OPERATOR)
def claim_notification(ctx: Context) -> Message | None:
    """Return the next message for the `notify` command. Each is given to one waker, once."""
    if not (pending := _pending_notifications(ctx)):
        return None
    message = pending[-_MAX_NOTIFY_BACKLOG:][0]
    key_values.put(ctx.db, ctx.project.id, _LAST_NOTIFIED_KEY, str(message.seq))
    return message


def _pending_notifications(ctx: Context, limit: int = budgets.UNLIMITED) -> list[Message]:
    last = int(key_values.get(ctx.db, ctx.project.id, _LAST_NOTIFIED_KEY) or 0)
    return messages.list_unread(ctx.db, ctx.project.id, PERSON.name, after=last, limit=limit)


def _check_due(ctx: Context, agent: Agent) -> bool:
    """Return whether the agent is due, and tell the person if a budget holds it back."""
    state = budgets.wake_state(ctx, agent)
    if state.state == budgets.SPENT:
        budgets.report_spent(ctx, agent)
    return state.state == budgets.DUE


def _wake_target(ctx: Context, agent: Agent) -> WakeTarget:
    settings = ctx.settings_of(agent)
    return WakeTarget(
        id=agent.id,
        name=agent.name,
        project=ctx.project.id,
        command=agent.command,
        client=wakeups.client_of(ctx, agent),
        worktree=settings.flag("wake.worktree"),
        allow=settings.items("wake.allow"),
        checks=[*(audit["command"] for audit in settings.items("audits")), *settings.checks()],
        setup=settings.text("wake.setup").strip(),
        copy=settings.items("wake.copy"),
        client_args=settings.items("wake.client_args"),
        run_limit=settings.seconds("wake.run_limit"),
    )
