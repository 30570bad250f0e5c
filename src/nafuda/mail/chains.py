"""Assigning a message to a task, and to a position in a chain of wake-ups.

Whatever an agent sends during a run, reply or not, is one hop further along than the message that woke it, and
belongs to that run's task. The store knows which agents are running, so senders pass nothing on.
"""

import re

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, PERSON, Author
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.record import Record
from nafuda.base.text import new_id, storable
from nafuda.mail import wakeups
from nafuda.store import messages, runs, sessions, tasks
from nafuda.store.messages import Message
from nafuda.store.runs import Run
from nafuda.store.tasks import DROPPED, Task


class ChainPosition(Record):
    """A message's position in a chain of wake-ups. The default starts a new chain."""

    cause: str | None = None  # the id of the message before it
    hops: int = 0


def current_run(ctx: Context) -> Run | None:
    """Return the run that the caller is in. A session that a person has opened beside a run is not in it."""
    if ctx.author.type != AGENT:
        return None
    run = runs.get_running(ctx.db, ctx.project.id, ctx.agent.id)
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session or "")
    return None if run and session and session.attended and session.id != run.session else run


def trace_chain(ctx: Context, message_id: str | None) -> list[Message]:
    """Return the messages of a chain, from the one that began it to this one."""
    chain = []
    while message_id and (message := messages.get(ctx.db, ctx.project.id, message_id)):
        chain.append(message)
        message_id = message.cause
    return chain[::-1]


def is_question(message: Message) -> bool:
    """Return whether a message asks something. A question mark inside a URL does not count."""
    return bool(re.search(r"\?(?!\w)|[？؟]", message.text))


def assign(ctx: Context, message: Message, original: Message | None, after: tuple[str, ...]) -> Message:
    """Return the caller's message with its chain position and its task. Open a task if it needs one."""
    run = current_run(ctx)
    if run:
        message = message.replace(cause=run.cause, hops=run.hops + 1)
    own = tasks.get(ctx.db, ctx.project.id, run.task) if run else None
    task = _open_task_of_thread(ctx, message.thread) or (own if own and not own.ended_at else None)
    is_for_person = message.to == PERSON.name
    if after and task:
        raise BadInput(f"--after opens a task, and this is part of {task.id} already. Leave it out.")
    if after and (is_for_person or not message.wake):
        raise BadInput("--after is for a message that opens a task. Send it to an agent, with --wake.")
    if own and own.state == DROPPED:  # the run is being stopped, and must leave no work behind
        return message.replace(task=own.id, wake=False, read_at=ctx.now)
    if task and ctx.author.is_person and not is_for_person:
        restart(ctx, task, answered=message.to)
        message = message.replace(wake=True)
    if not task and message.wake and not is_for_person:
        task = open_task(ctx, message, _choose_base(ctx), after)
    if not task:
        return message
    is_from_client = bool(run and run.program != runs.COMMAND)
    if is_for_person:  # a command's routine report needs nothing of the person
        awaits = is_from_client or bool(run and is_question(message))
        return message.replace(task=task.id, awaits_answer=awaits)
    # A model forgets to wake the agent whose question it answers, and then both would wait.
    wake = message.wake or bool(is_from_client and original and is_question(original))
    return message.replace(task=task.id, wake=wake, awaits_answer=wake and not _is_to_self(message))


def _is_to_self(message: Message) -> bool:
    return message.author == Author(AGENT, message.to)


def _open_task_of_thread(ctx: Context, thread: str) -> Task | None:
    ids = dict.fromkeys(each.task for each in messages.list_by_thread(ctx.db, ctx.project.id, thread)[::-1])
    found = (tasks.get(ctx.db, ctx.project.id, task_id) for task_id in ids)
    return next((task for task in found if task and not task.ended_at), None)


def _choose_base(ctx: Context) -> str | None:
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session or "")
    is_attended = session.attended if session else ctx.author.is_person or ctx.author.type == AGENT
    return ctx.checkout.base_branch(prefer_current=is_attended)


def open_task(ctx: Context, message: Message, base: str | None, after: tuple[str, ...] = ()) -> Task:
    """Store a new task for a message. The caller sets the message's `task`."""
    prerequisites = tuple(dict.fromkeys(find_task(ctx, task_id).id for task_id in after))
    task = Task(new_id("t"), message.id, message.subject, ctx.now, base, prerequisites)
    tasks.save(ctx.db, ctx.project.id, task)
    return task


def find_task(ctx: Context, task_id: str) -> Task:
    if task := tasks.get(ctx.db, ctx.project.id, storable(task_id).strip().lower()):
        return task
    raise NotFound(f"There is no task {task_id[:40]!r}. `nafuda task list --all` lists the ids.")


def restart(ctx: Context, task: Task, *, answered: str | None = None) -> Task:
    """Lift a task's hold, and give it fresh hops and tries. `answered` names an agent that has its answer now."""
    for message in messages.list_by_task(ctx.db, task.id):
        if message.to == PERSON.name:
            if message.sender == answered:
                messages.update(ctx.db, message, awaits_answer=False)
        elif not message.read_at and (message.wake or message.is_answer):
            # A sender who was told of a failure awaits an answer again.
            awaits = not (message.is_answer or _is_to_self(message))
            messages.update(ctx.db, message, tries=0, hops=0, awaits_answer=awaits)
    remaining = tuple(each for each in task.prerequisites if find_task(ctx, each).state != DROPPED)
    task = task.replace(hold="", reported="", failed_landings=0, prerequisites=remaining, is_stale=True)
    tasks.save(ctx.db, ctx.project.id, task)
    return task


def involves_client(ctx: Context, task: Task | None) -> bool:
    """Return whether any of a task's agents works in a client. Plain commands get no answers, and cause no reports."""
    involved = task.agents if task else ()
    return any(wakeups.client_of(ctx, agent) for agent in ctx.agents if agent.id in involved)
