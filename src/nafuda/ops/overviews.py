"""Operations that look across the whole fleet at once, for a person only."""

from nafuda.base import clock
from nafuda.base.authors import AGENT, PERSON, Author
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.briefing import assembly
from nafuda.briefing.assembly import Briefing
from nafuda.fleet import mail
from nafuda.identity.context import Context
from nafuda.ops import PERSON as PERSON_ONLY
from nafuda.ops import operation
from nafuda.review import holdings
from nafuda.review.items import Entry
from nafuda.store import messages, overviews
from nafuda.store.messages import Message
from nafuda.store.overviews import Spending, Thread

_LONGEST_QUERY = 2000
_MOST_ROWS = 2000


class Outline(Record):
    project: str  # its name
    branch: str | None  # the one that is checked out
    agents: list[str]
    unread: int  # the person's mail


@operation(who=PERSON_ONLY, settles=False)
def outline(ctx: Context) -> Outline:
    unread = messages.count_unread(ctx.db, ctx.project.id, PERSON.name)
    return Outline(ctx.project.name, ctx.checkout.branch(), [agent.name for agent in ctx.team], unread)


@operation(who=PERSON_ONLY)
def budgets(ctx: Context) -> list[Briefing]:
    """Every agent's briefing, with its measures and without its text."""
    as_each = (ctx.acting(Author(AGENT, agent.name), agent) for agent in ctx.team)
    return [assembly.assemble(each).replace(text="") for each in as_each]


@operation(who=PERSON_ONLY)
def search(ctx: Context, query: str, *, agent: str | None, history: bool, limit: int) -> list[Entry]:
    """Recall over all that the agent reads, or with no agent over every agent's notes, whatever the folder."""
    from nafuda.memory.recall import ranking

    if len(query) > _LONGEST_QUERY:
        raise BadInput(f"A search takes at most {_LONGEST_QUERY:,} characters. Give a few words.")
    reader = ctx.acting(ctx.author, holdings.chosen_agent(ctx, agent))
    return holdings.entries(ctx, ranking.search(reader, storable(query), _bounded(limit), history))


@operation(who=PERSON_ONLY, settles=False)
def threads(ctx: Context, *, party: str | None, limit: int) -> list[Thread]:
    party = party and storable(party)
    return overviews.threads(ctx.db, ctx.project.id, PERSON.name, party, _bounded(limit))


@operation(who=PERSON_ONLY, settles=False)
def thread(ctx: Context, message_id: str) -> list[Message]:
    """The whole thread that this message is in, oldest first. It marks nothing as read."""
    return overviews.thread(ctx.db, ctx.project.id, mail.find(ctx, message_id).thread)


@operation(who=PERSON_ONLY, settles=False)
def spending(ctx: Context, span: str) -> list[Spending]:
    """What each agent's runs have cost over the last `span`, such as 7d."""
    return overviews.spending(ctx.db, ctx.project.id, clock.shift(ctx.now, -clock.duration(span)))


def _bounded(limit: int) -> int:
    return min(max(limit, 1), _MOST_ROWS)
