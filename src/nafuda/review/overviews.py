"""Read-only operations that span all of a project's agents, for the console. All are for a person only."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON as PERSON_ONLY
from nafuda.backend.operation import operation
from nafuda.base import clock
from nafuda.base.authors import AGENT, NAFUDA, PERSON, Author
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.mail import messages as mail
from nafuda.memory import scopes
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.recall import ranking
from nafuda.review import listing
from nafuda.review.items import ListedNote
from nafuda.sessions import briefing
from nafuda.sessions.briefing import Briefing
from nafuda.store import messages, runs, tasks
from nafuda.store.messages import Message, Thread
from nafuda.store.runs import Spending
from nafuda.tasks import states

MAX_QUERY_CHARACTERS = 2000
MAX_ROWS = 2000
_FOR_PERSON = (tasks.NEEDS_YOU, tasks.READY)


class Outline(Record):
    """What every page of the console shows about the project."""

    project: str  # its name
    branch: str | None  # the one that is checked out
    agents: list[str]
    unread: int  # the person's mail
    tasks: int  # those that need the person, or are ready
    visitor: str = PERSON.name
    is_read_only: bool = False


class TaskNews(Record):
    """The latest of an open task."""

    question: Message | None  # that waits for the person's answer
    run: str | None  # the id of the one under way
    activity: str  # its last line


@operation("overviews.outline", who=PERSON_ONLY)
def outline(ctx: Context) -> Outline:
    unread = messages.count_unread(ctx.db, ctx.project.id, PERSON.name)
    waiting = sum(tasks.count_in_state(ctx.db, ctx.project.id, each) for each in _FOR_PERSON)
    team = [agent.name for agent in ctx.team]
    return Outline(
        ctx.project.name, ctx.checkout.branch(), team, unread, waiting, ctx.author.name, ctx.is_read_only
    )


@operation("overviews.task_news", who=PERSON_ONLY, before=states.settle_stale)
def task_news(ctx: Context) -> dict[str, TaskNews]:
    """Return the question or the activity of each open task that has one, by its id."""
    found = {}
    for task in tasks.list_open(ctx.db, ctx.project.id):
        if task.state == tasks.NEEDS_YOU:
            for question in states.list_questions(messages.list_by_task(ctx.db, task.id)):
                found[task.id] = TaskNews(question, None, "")
        elif task.state == tasks.WORKING:
            for run in states.list_running(ctx, task):
                found[task.id] = TaskNews(None, run.id, run.activity.rpartition("\n")[2])
    return found


@operation("overviews.other_mail", who=PERSON_ONLY, before=states.settle_stale)
def other_mail(ctx: Context) -> list[Message]:
    """Return the person's unread mail, newest first, less what a task's own state says or has overtaken."""

    def is_news(message: Message) -> bool:
        if not (task := tasks.get(ctx.db, ctx.project.id, message.task)):
            return True
        if message.author == NAFUDA:
            return bool(task.ended_at and task.ended_at <= message.sent_at)
        return task.state not in _FOR_PERSON

    return list(filter(is_news, reversed(messages.list_unread(ctx.db, ctx.project.id, PERSON.name))))


@operation("overviews.budgets", who=PERSON_ONLY, before=expire_due)
def budgets(ctx: Context) -> list[Briefing]:
    """Return every agent's briefing with its sizes, but without its text."""
    contexts = (ctx.with_caller(Author(AGENT, agent.name), agent) for agent in ctx.team)
    return [briefing.assemble(agent_ctx).replace(text="") for agent_ctx in contexts]


@operation("overviews.search", who=PERSON_ONLY, before=expire_due)
def search(ctx: Context, query: str, *, agent: str | None, history: bool, limit: int) -> list[ListedNote]:
    """Search all that the agent reads or, with no agent, every agent's notes and turns. Every branch counts."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise BadInput(f"A search takes at most {MAX_QUERY_CHARACTERS:,} characters. Give a few words.")
    chosen = callers.chosen_agent(ctx, agent)
    also = [*listing.list_scopes(ctx, chosen), *scopes.for_turns(ctx, [chosen] if chosen else ctx.team)]
    # A person with no agent reads every shelf at once, so that one agent's note would hide a shared one from all.
    reader = ctx.with_caller(ctx.author if chosen else NAFUDA, chosen)
    found = ranking.search(reader, storable(query), _clamp_limit(limit), history, also)
    return listing.mark_overridden(ctx, listing.to_entries(ctx, found), chosen)


@operation("overviews.threads", who=PERSON_ONLY)
def threads(ctx: Context, *, party: str | None, limit: int) -> list[Thread]:
    """Return the latest threads of mail, or only those that `party` is in."""
    party = party and storable(party)
    found = []
    for each in messages.list_threads(ctx.db, ctx.project.id, PERSON.name, party, _clamp_limit(limit)):
        sent = group_copies(messages.list_by_thread(ctx.db, ctx.project.id, each.first.thread))
        found.append(each.replace(length=len(sent), recipients=tuple(copy.to for copy in sent[0])))
    return found


@operation("overviews.thread", who=PERSON_ONLY)
def thread(ctx: Context, message_id: str) -> list[Message]:
    """Return the whole thread that this message is in, oldest first. It marks nothing as read."""
    return messages.list_by_thread(ctx.db, ctx.project.id, mail.find(ctx, message_id).thread)


@operation("overviews.recipient", who=PERSON_ONLY)
def default_recipient(ctx: Context, message_id: str) -> str | None:
    """Return the agent that a reply to this message is meant for, or None if no present agent is."""
    message = mail.find(ctx, message_id)
    name = mail.reply_address(ctx, message)
    name = message.to if name == PERSON.name else name
    return name if any(agent.name == name for agent in ctx.team) else None


@operation("overviews.spending", who=PERSON_ONLY)
def spending(ctx: Context, span: str) -> list[Spending]:
    """Return what each agent's runs have cost over the last `span`, such as 7d."""
    return runs.spending_by_agent(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.parse_duration(span)))


def group_copies(found: Iterable[Message]) -> list[list[Message]]:
    """Return the copies of each message. One to all is stored once for each recipient."""
    return [list(copies) for _, copies in groupby(found, attrgetter("author", "sent_at", "text"))]


def _clamp_limit(limit: int) -> int:
    return min(max(limit, 1), MAX_ROWS)
