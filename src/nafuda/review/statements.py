"""The queue's items for what the person has said in several sessions, and that no note or rule says yet.

Only the latest prompts are read, so the cost does not grow with the turns that are stored. A statement that the
person has dealt with is remembered by the digests of its wordings, which outlast its turns.
"""

from collections.abc import Iterator
from itertools import islice

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import digest
from nafuda.memory import reading, scopes
from nafuda.review import items, listing
from nafuda.review.checks import repeats
from nafuda.review.checks.pairs import split_rules
from nafuda.review.checks.repeats import Prompt, Repeat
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
    listeners = {scopes.of_turns(each, ctx.person): each for each in ctx.team}
    latest = reviews.list_latest_prompts(ctx.db, ctx.project.id, list(listeners), MAX_PROMPTS)
    held = [note for note in reading.mark_withheld(ctx, latest) if note.state == ARCHIVED]
    quoted: set[tuple[int, str]] = set()
    for repeat in repeats.find([Prompt(note.session or "", turns.split_text(note.text)[0]) for note in held]):
        sentences = {(saying.prompt, saying.sentence) for saying in repeat.sayings}
        if len(sentences - quoted) < repeats.MIN_SESSIONS:
            continue  # another clause of sentences that have an item already
        told = list({(each := listeners[held[at].scope]).id: each for at, _ in sentences}.values())
        keys = tuple(f"{items.SAID}:{digest(f'{ctx.person} {wording}')}" for wording in repeat.wordings)
        is_settled = bool(reviews.get_seen(ctx.db, ctx.project.id, keys))
        if not is_settled and any(map(repeat.is_said_by, _known_texts(ctx, told))):
            continue
        quoted |= sentences
        if not is_settled and (agent is None or agent in told):
            yield _to_item(repeat, held, None if told[1:] else told[0].name, keys)


def _known_texts(ctx: Context, agents: list[Agent]) -> list[str]:
    """Return the live notes that any of the agents reads, and the sentences of their rules."""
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
