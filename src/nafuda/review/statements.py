"""The queue's items for what the person has said in several sessions, and that no note or rule says yet.

Only the latest prompts are read, so the cost does not grow with the turns that are stored. A statement that the
person has dealt with is remembered by the digests of its wordings, which outlast its turns.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import digest
from nafuda.memory import reading, scopes
from nafuda.review import items, listing
from nafuda.review.checks import repeats
from nafuda.review.checks.pairs import split_rules
from nafuda.review.checks.repeats import Prompt, Repeat, Saying
from nafuda.review.items import Quote, Reason, ReviewItem, Statement
from nafuda.store import notes, reviews, turns
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED, JOURNAL, Note

MAX_PROMPTS = 3000
MAX_ITEMS = 10  # at a time; others follow as these are dealt with
MAX_QUOTES = 5
WEIGHT = 0.205  # below every fault, and above a note that is merely unread


def list_items(ctx: Context, agent: Agent | None) -> list[ReviewItem]:
    """Return the items that the queue has room for."""
    return list(islice(find_items(ctx, agent), MAX_ITEMS))


def find_items(ctx: Context, agent: Agent | None) -> Iterator[ReviewItem]:
    """Yield the items about what was said to the agent or, with none, to any. The likeliest is first."""
    listeners = {scopes.of_turns(each, ctx.person): each.name for each in ctx.team}
    latest = reviews.list_latest_prompts(ctx.db, ctx.project.id, list(listeners), MAX_PROMPTS)
    held = [note for note in latest if note.state == ARCHIVED]
    known_texts = cache(partial(_known_texts, ctx))
    quoted: set[Saying] = set()
    prompts = tuple(Prompt(note.session or "", turns.split_text(note.text)[0]) for note in held)
    for found in repeats.find(prompts):
        if len(set(found.sayings) - quoted) < repeats.MIN_SESSIONS:
            continue  # another clause of sentences that have an item already
        keys = tuple(f"{items.SAID}:{digest(f'{ctx.person} {wording}')}" for wording in found.wordings)
        told = frozenset(listeners[held[saying.prompt].scope] for saying in found.sayings)
        if reviews.get_seen(ctx.db, ctx.project.id, keys):
            quoted.update(found.sayings)
        elif not any(map(found.is_said_by, known_texts(told))) and (
            repeat := _without_ended(ctx, found, held)
        ):
            quoted.update(repeat.sayings)
            if agent is None or agent.name in told:
                yield _to_item(repeat, held, min(told) if len(told) == 1 else None, keys)


def _without_ended(ctx: Context, repeat: Repeat, held: list[Note]) -> Repeat | None:
    """Return the repeat with only the turns that still hold, or None if those are of too few sessions."""
    checked = reading.mark_withheld(ctx, [held[at] for at in {saying.prompt for saying in repeat.sayings}])
    sessions = {note.id: note.session for note in checked if note.state == ARCHIVED}
    if len(set(sessions.values())) < repeats.MIN_SESSIONS:
        return None
    return repeat._replace(
        sayings=[saying for saying in repeat.sayings if held[saying.prompt].id in sessions]
    )


def _known_texts(ctx: Context, names: frozenset[str]) -> list[str]:
    """Return the live notes that any of these agents reads, and the sentences of their rules."""
    agents = [agent for agent in ctx.team if agent.name in names]
    visible = list({scope for agent in agents for scope in listing.list_scopes(ctx, agent)})
    live = notes.list_live(ctx.db, visible)
    return [*(note.text for note in live if note.kind != JOURNAL), *split_rules(agents)]


def _to_item(repeat: Repeat, held: list[Note], agent: str | None, keys: tuple[str, ...]) -> ReviewItem:
    by_session: dict[str, Quote] = {}
    for saying in repeat.sayings:
        turn = held[saying.prompt]
        quote = Quote(saying.sentence, turn.created_at, turn.session or "", turn.id)
        by_session.setdefault(quote.session, quote)
    quotes = tuple(by_session.values())
    statement = Statement(held[repeat.sayings[0].prompt].replace(text=repeat.text), agent, keys)
    text = f"You have said this in {len(quotes):,} sessions since {clock.day(quotes[-1].at)}, and no note has it."
    reason = Reason(items.SAID, text, WEIGHT, keys[0])
    return ReviewItem(None, None, [reason], [], statement, quotes[:MAX_QUOTES])
