"""Operations that look across the whole fleet at once, for a person only."""

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON as PERSON_ONLY
from nafuda.backend.operation import operation
from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON, Author
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.mail import messages as mail
from nafuda.memory.lifetimes import expire_due
from nafuda.review import holdings
from nafuda.review.items import Entry
from nafuda.sessions import briefing
from nafuda.sessions.briefing import Briefing
from nafuda.store import messages, runs
from nafuda.store.messages import Message, Thread
from nafuda.store.runs import Spending

_LONGEST_QUERY = 2000
_MAX_ROWS = 2000


class Outline(Record):
    project: str  # its name
    branch: str | None  # the one that is checked out
    agents: list[str]
    unread: int  # the person's mail


@operation("overviews.outline", who=PERSON_ONLY)
def outline(ctx: Context) -> Outline:
    unread = messages.count_unread(ctx.db, ctx.project.id, PERSON.name)
    return Outline(ctx.project.name, ctx.checkout.branch(), [agent.name for agent in ctx.team], unread)


@operation("overviews.budgets", who=PERSON_ONLY, before=expire_due)
def budgets(ctx: Context) -> list[Briefing]:
    """Every agent's briefing, with its measures and without its text."""
    as_each = (ctx.acting(Author(AGENT, agent.name), agent) for agent in ctx.team)
    return [briefing.assemble(each).replace(text="") for each in as_each]


@operation("overviews.search", who=PERSON_ONLY, before=expire_due)
def search(ctx: Context, query: str, *, agent: str | None, history: bool, limit: int) -> list[Entry]:
    """Recall over all that the agent reads, or with no agent over every agent's notes, whatever the folder."""
    from nafuda.memory.recall import ranking

    if len(query) > _LONGEST_QUERY:
        raise BadInput(f"A search takes at most {_LONGEST_QUERY:,} characters. Give a few words.")
    reader = ctx.acting(ctx.author, callers.chosen_agent(ctx, agent))
    return holdings.entries(ctx, ranking.search(reader, storable(query), _bounded(limit), history))


@operation("overviews.threads", who=PERSON_ONLY)
def threads(ctx: Context, *, party: str | None, limit: int) -> list[Thread]:
    party = party and storable(party)
    return messages.list_threads(ctx.db, ctx.project.id, PERSON.name, party, _bounded(limit))


@operation("overviews.thread", who=PERSON_ONLY)
def thread(ctx: Context, message_id: str) -> list[Message]:
    """The whole thread that this message is in, oldest first. It marks nothing as read."""
    return messages.list_by_thread(ctx.db, ctx.project.id, mail.find(ctx, message_id).thread)


@operation("overviews.spending", who=PERSON_ONLY)
def spending(ctx: Context, span: str) -> list[Spending]:
    """What each agent's runs have cost over the last `span`, such as 7d."""
    return runs.spending_by_agent(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.parse_duration(span)))


def _bounded(limit: int) -> int:
    return min(max(limit, 1), _MAX_ROWS)
