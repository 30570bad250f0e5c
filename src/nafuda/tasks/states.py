"""Working out a task's state from its mail and runs, and notifying the person once when its agents stop.

Sending or reading a task's mail only marks it as stale. Whoever next needs its state settles it: the waker, the end
of a run or of a session's turn, or a command that shows it.
"""

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, NAFUDA, PERSON, Author
from nafuda.base.text import clip, count, digest, quote_lines
from nafuda.mail import chains, wakeups
from nafuda.store import messages, runs, tasks
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import Run
from nafuda.store.tasks import DONE, DROPPED, NEEDS_YOU, READY, WAITING, WORKING, Task
from nafuda.tasks import answers, budgets, notices

# The kinds of hold.
STOPPED = "stopped"
OVER_BUDGET = "budget"  # the client ended a run at its limit of money
UNPREPARED = "unprepared"  # its worktree could not be made ready
CONFLICT = "conflict"
BASE_GONE = "base_gone"
BRANCH_GONE = "branch_gone"
BASE_FAILS = "base_fails"  # the base fails the check without the task's changes
NOT_LANDED = "not_landed"  # landing it has failed too often, or cannot be put right by an agent
MISSING_REFS = (BASE_GONE, BRANCH_GONE)
HOLDS_WITH_NO_WORK = (BASE_GONE, BASE_FAILS)  # lifting one of these leaves the agents nothing new to do


def settle_stale(ctx: Context) -> None:
    """Settle every task whose mail has changed."""
    for task in tasks.list_stale(ctx.db, ctx.project.id):
        settle(ctx, chains.find_task(ctx, task.id))  # settling one may have changed the next


def settle(ctx: Context, task: Task, *, quietly: bool = False, not_landed: str = "") -> Task:
    """Store the task, pass on its answers, and bring its state up to date. `quietly` tells the person nothing.

    Under `land.auto`, a ready task is reported only with `not_landed`, the reason why it was not landed.
    """
    tasks.save(ctx.db, ctx.project.id, task)
    if task.ended_at:
        return task
    running = list_running(ctx, task)
    involves_client = chains.involves_client(ctx, task)
    if involves_client and not task.hold:
        answers.send_due(ctx, task, running)
    mail = messages.list_by_task(ctx.db, task.id)
    state, reason = _find_state(ctx, task, mail, running)
    task = task.replace(state=state, reason=task.reason if task.hold else reason, is_stale=False)
    fingerprint = digest(f"{state} {task.reason} {task.head}")
    may_land = state == READY and lands_automatically(ctx) and not not_landed
    if state in (NEEDS_YOU, READY, DONE) and fingerprint != task.reported and not may_land:
        task = task.replace(reported=fingerprint)
        history = runs.list_by_task(ctx.db, ctx.project.id, task) if state == NEEDS_YOU else []
        # Commands have notices of their own, but none for a task that is stuck before its chain has begun.
        is_stuck_early = state == NEEDS_YOU and not history and not any(each.hops for each in mail)
        is_due = involves_client or is_stuck_early
        if not_landed or (is_due and not quietly and not _has_agent_reported(task, mail, history)):
            notices.send(ctx, task, current_agent(ctx, task), not_landed or _advise(ctx, task, mail))
    tasks.save(ctx.db, ctx.project.id, task)
    return end(ctx, task, DONE) if state == DONE else task


def lands_automatically(ctx: Context) -> bool:
    settings = ctx.settings_of(None)
    return settings.flag("land.auto") and bool(settings.checks())


def hold(ctx: Context, task: Task, kind: str, reason: str) -> Task:
    """Start no more runs of the task until the person acts. The reason's first line should stand by itself."""
    return task if task.ended_at else settle(ctx, task.replace(hold=kind, reason=reason))


def end(ctx: Context, task: Task, state: str) -> Task:
    """End a task as landed, done or dropped. Close its requests, and settle the tasks that waited for it."""
    for message in messages.list_by_task(ctx.db, task.id):
        read_at = message.read_at or (ctx.now if _is_obsolete(message, state) else None)
        messages.update(ctx.db, message, awaits_answer=False, read_at=read_at)
    task = task.replace(state=state, reason="", hold="", ended_at=ctx.now, is_stale=False)
    tasks.save(ctx.db, ctx.project.id, task)
    for other in tasks.list_dependents(ctx.db, ctx.project.id, task.id):
        settle(ctx, other)
    wakeups.notify_after_commit(ctx)
    return task


def _is_obsolete(message: Message, ending: str) -> bool:
    """Whether a message need not be read once its task has ended in this state."""
    if message.to == PERSON.name:  # the notice of a task that is done is its only result
        return message.author == NAFUDA and ending != DONE
    return ending == DROPPED or (message.wake and not message.is_answer)


def list_running(ctx: Context, task: Task) -> list[Run]:
    """Return the task's runs that are under way. A command's run may serve several tasks."""
    if not (live := runs.list_running_of(ctx.db, ctx.project.id, task.agents)):
        return []
    ids = {message.id for message in messages.list_by_task(ctx.db, task.id) if message.wake}
    return [run for run in live if run.task == task.id or ids.intersection(run.mail)]


def list_pending(mail: list[Message]) -> list[Message]:
    """Return the messages that are still to wake an agent."""
    return [each for each in mail if each.wake and not each.read_at and each.to != PERSON.name]


def has_work_left(ctx: Context, task: Task) -> bool:
    """Return whether any of an open task's mail is still to wake an agent."""
    return not task.ended_at and bool(list_pending(messages.list_by_task(ctx.db, task.id)))


def list_questions(mail: list[Message]) -> list[Message]:
    """Return what runs have written to the person, who has not replied."""
    return [each for each in mail if each.awaits_answer and each.to == PERSON.name]


def current_agent(ctx: Context, task: Task) -> Agent | None:
    """Return the task's next agent to be woken, or else the last that ran."""
    pending = [message.to for message in list_pending(messages.list_by_task(ctx.db, task.id))]
    team = {key: agent for agent in ctx.team for key in (agent.name, agent.id)}
    if next_up := next((team[name] for name in pending if name in team), None):
        return next_up
    ran = [run.agent for run in reversed(runs.list_by_task(ctx.db, ctx.project.id, task))]
    return next((team[agent_id] for agent_id in (*ran, *task.agents) if agent_id in team), None)


def _find_state(ctx: Context, task: Task, mail: list[Message], running: list[Run]) -> tuple[str, str]:
    if running:
        return WORKING, ""
    if task.hold:
        return NEEDS_YOU, task.reason
    if dropped := [each.id for each in budgets.unmet_prerequisites(ctx, task) if each.state == DROPPED]:
        return NEEDS_YOU, f"It waits for task {dropped[0]}, which was dropped."
    pending = [each for each in list_pending(mail) if not _is_for_open_asker(ctx, each, mail[0])]
    problems = [_explain_stuck(ctx, task, message) for message in pending]
    if problems and all(problems):
        return NEEDS_YOU, problems[0]
    if pending and budgets.task_dollars_left(ctx, task) <= 0:
        advice = "Raise wake.usd_per_task to go on."
        return NEEDS_YOU, f"It is out of money: it has cost ${task.cost or 0:.2f}. {advice}"
    if questions := [each for each in list_questions(mail) if chains.is_question(each) or not pending]:
        return NEEDS_YOU, _describe_question(questions[-1])
    return WAITING if pending else READY if task.files else DONE, ""


def _is_for_open_asker(ctx: Context, message: Message, first: Message) -> bool:
    """Whether this is an answer to the open session that began the task. The task does not wait for it."""
    if not (message.is_answer and first.author == Author(AGENT, message.to)):
        return False
    return any(budgets.open_until(ctx, agent) for agent in ctx.team if agent.name == message.to)


def _explain_stuck(ctx: Context, task: Task, message: Message) -> str:
    """Return why a pending message will never wake its recipient, or ""."""
    if not (agent := next((agent for agent in ctx.team if agent.name == message.to), None)):
        return f"It waits for {message.to}, which has been retired."
    can_be_reached = agent.command or wakeups.client_of(ctx, agent) or budgets.open_until(ctx, agent)
    if not can_be_reached and chains.involves_client(ctx, task):  # or else the waker's own notice is enough
        return f"It waits for {agent.name}, which has no client or command. Give it one, or open a session of it."
    settings = ctx.settings_of(agent)
    if message.hops >= settings.number("wake.hops"):
        chain = chains.trace_chain(ctx, message.id)
        route = clip(" → ".join([chain[0].sender, *(each.to for each in chain)]), 1000)
        return f"Its chain of wake-ups was stopped after {count(message.hops, 'hop')} (wake.hops).\n{route}"
    if message.tries >= settings.number("wake.tries"):
        failed = [run for run in runs.list_by_task(ctx.db, ctx.project.id, task) if message.id in run.mail]
        reason = f"{agent.name} failed {count(message.tries, 'time')}."
        if failed:
            reason += f"\n{quote_lines(failed[-1].summary)}\n`nafuda runs {failed[-1].id}` shows the output."
        return reason
    return ""


def _describe_question(message: Message) -> str:
    return f"{message.sender} wrote to you ({message.id}): {message.subject}"


def _has_agent_reported(task: Task, mail: list[Message], history: list[Run]) -> bool:
    """Whether an agent's own message to the person already says what a notice would."""
    if task.state != NEEDS_YOU:
        return bool(mail) and mail[-1].to == PERSON.name and mail[-1].sender_type == AGENT
    own = next((each for each in list_questions(mail) if _describe_question(each) == task.reason), None)
    return bool(own and (chains.is_question(own) or all(run.started_at <= own.sent_at for run in history)))


def _advise(ctx: Context, task: Task, mail: list[Message]) -> str:
    """Return how to go on with a task that needs the person, unless its reason says that."""
    if task.state != NEEDS_YOU or task.hold in (*MISSING_REFS, BASE_FAILS):
        return ""
    if not (task.hold or list_pending(mail)):
        return f"Reply to go on, or run `nafuda task dismiss {task.id}` if that needs no answer."
    if budgets.task_dollars_left(ctx, task) <= 0:
        return ""
    return f"Reply to go on, or run `nafuda task retry {task.id}` or `nafuda task drop {task.id}`."
