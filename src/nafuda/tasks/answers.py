"""Passing an agent's final text back to whoever asked, and waking that asker once.

A *request* is a message that awaits an answer: one that wakes an agent, or a question to the person.
Requests nest like calls. An agent answers a request once all those that it has made *since* are answered, so a
delegator answers a delegate's question while it still waits for that delegate. The newest request waits on no
other, so a task cannot deadlock.
"""

from nafuda.backend.context import Context
from nafuda.base.authors import AGENT, NAFUDA, PERSON, Author
from nafuda.base.text import count, quote_lines
from nafuda.mail.chains import is_question
from nafuda.mail.messages import post
from nafuda.store import jobs, messages, runs
from nafuda.store.agents import Agent
from nafuda.store.messages import Message
from nafuda.store.runs import SUCCEEDED, Run
from nafuda.store.tasks import Task


def send_due(ctx: Context, task: Task, running: list[Run]) -> None:
    """Send the answers that the task's agents owe, and wake each asker whose requests are all answered."""
    history = runs.list_by_task(ctx.db, ctx.project.id, task)
    idle = [agent for agent in ctx.agents if all(run.agent != agent.id for run in running)]
    for agent in idle:
        if agent.id in task.agents:
            _defer_status_messages(ctx, task, agent)
            _answer_requests(ctx, task, agent, history)
    mail = messages.list_by_task(ctx.db, task.id)
    for agent in idle:
        held = [each for each in _unread_answers(mail, agent) if not each.wake]
        owed = [request.seq for request in _requests_to(mail, agent) if request.read_at]
        if held and not _has_asked_since(mail, agent, max(owed, default=0)):
            for answer in held:
                messages.update(ctx.db, answer, wake=True)
            jobs.enqueue(ctx.db, agent.id)


def _defer_status_messages(ctx: Context, task: Task, agent: Agent) -> None:
    """Deliver an agent's waking messages to its asker with the answer instead, unless they are questions."""
    mail = messages.list_by_task(ctx.db, task.id)
    for own in _requests_from(mail, agent):
        owed = (each for each in _requests_to(mail, agent) if each.author == Author(AGENT, own.to))
        is_to_asker = any(each.read_at and each.seq < own.seq for each in owed)
        if is_to_asker and not (own.read_at or is_question(own)):
            messages.update(ctx.db, own, awaits_answer=False, is_answer=True, wake=False)


def _answer_requests(ctx: Context, task: Task, agent: Agent, history: list[Run]) -> None:
    mail = messages.list_by_task(ctx.db, task.id)
    last_run = next((run for run in reversed(history) if run.agent == agent.id), None)
    tries = ctx.settings_of(agent).number("wake.tries")
    # An answer or the person's reply may have arrived since the agent last ran.
    unread = (each for each in mail if each.to == agent.name and not each.read_at and each.tries < tries)
    has_more_to_read = any(each.is_answer or each.author.is_person for each in unread)
    told: set[str] = set()
    for request in reversed(_requests_to(mail, agent)):
        if not request.read_at and request.tries < tries:
            continue
        if request.read_at and (has_more_to_read or _has_asked_since(mail, agent, request.seq)):
            continue
        messages.update(ctx.db, request, awaits_answer=False)
        # For a person's or a service's request, the task sends one notice. Without a run there is no final text.
        if request.sender_type == AGENT and request.sender not in told and history:
            told.add(request.sender)
            _send_answer(ctx, agent, request, last_run)


def _send_answer(ctx: Context, agent: Agent, request: Message, last_run: Run | None) -> None:
    author, text = _compose_answer(agent, request, last_run)
    hops = max(request.hops, last_run.hops if last_run else 0)
    fields = {"task": request.task, "cause": request.id, "hops": hops, "is_answer": True}
    post(ctx, author, request.sender, text, thread=request.thread, **fields)


def _compose_answer(agent: Agent, request: Message, last_run: Run | None) -> tuple[Author, str]:
    if not request.read_at:
        failure = quote_lines(last_run.summary) if last_run else ""
        return NAFUDA, f"{agent.name} failed {count(request.tries, 'time')} at what you asked.\n{failure}"
    if last_run and last_run.machine == runs.IN_SESSION:  # its final text was for the person
        last_run = None
    if not last_run or last_run.outcome != SUCCEEDED or (last_run.ended_at or "") < request.sent_at:
        return NAFUDA, f"{agent.name} has taken up what you asked in an open session."
    if not last_run.answer.strip():
        return NAFUDA, f"{agent.name} has finished what you asked, and said nothing."
    return Author(AGENT, agent.name), last_run.answer


def _requests_to(mail: list[Message], agent: Agent) -> list[Message]:
    return [each for each in mail if each.awaits_answer and each.to == agent.name]


def _requests_from(mail: list[Message], agent: Agent) -> list[Message]:
    """Return the agent's unanswered requests. Mail to the person counts only if it is a question."""
    own = (each for each in mail if each.awaits_answer and each.author == Author(AGENT, agent.name))
    return [each for each in own if each.to != PERSON.name or is_question(each)]


def _unread_answers(mail: list[Message], agent: Agent) -> list[Message]:
    return [each for each in mail if each.is_answer and each.to == agent.name and not each.read_at]


def _has_asked_since(mail: list[Message], agent: Agent, seq: int) -> bool:
    return any(request.seq > seq for request in _requests_from(mail, agent))
