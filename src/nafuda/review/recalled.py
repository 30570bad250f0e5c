"""The queue's items for the turns and archived notes that are being recalled unasked, read from the injection log."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.text import count
from nafuda.memory import reading, scopes
from nafuda.review import items, listing
from nafuda.review.items import ListedNote, Quote, Reason, ReviewItem, read_key
from nafuda.sessions.injection import RECALLED
from nafuda.store import injections, notes, reviews
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED

MAX_ITEMS = 20  # at a time; others follow as these are dealt with
MAX_INJECTIONS = 2000
MAX_QUOTES = 3
_BATCH_SIZE = 100


def find_items(ctx: Context, agent: Agent | None) -> dict[str, ReviewItem]:
    """Return the items for those that were given most often, by note id."""
    given: dict[str, list[Quote]] = defaultdict(list)  # by note id, newest first, each with a whole injection
    for told_at, session, text, ids in injections.list_latest(
        ctx.db, ctx.project.id, RECALLED, MAX_INJECTIONS
    ):
        for note_id in dict.fromkeys(ids):
            given[note_id].append(Quote(text, told_at, session))
    ranked = sorted(given, key=lambda note_id: -len(given[note_id]))
    entries = islice(_load(ctx, agent, ranked), MAX_ITEMS)
    return {entry.note.id: _to_item(entry, given[entry.note.id]) for entry in entries}


def _load(ctx: Context, agent: Agent | None, ids: list[str]) -> Iterator[ListedNote]:
    """Yield in order those of the notes that the person may read, and has neither ended nor kept."""
    visible = {
        *listing.list_scopes(ctx, agent),
        scopes.of_ended_branches(ctx),
        *scopes.for_turns(ctx, [agent] if agent else ctx.team),
    }
    for start in range(0, len(ids), _BATCH_SIZE):
        batch = ids[start : start + _BATCH_SIZE]
        waived = reviews.get_seen(ctx.db, ctx.project.id, batch)
        found = [note for note in notes.list_by_ids(ctx.db, batch) if note.scope in visible]
        found.sort(key=lambda note: batch.index(note.id))
        for entry in listing.to_entries(ctx, reading.mark_withheld(ctx, found)):
            if entry.note.state == ARCHIVED and read_key(entry.note) not in waived.get(entry.note.id, ()):
                yield entry


def _to_item(entry: ListedNote, given: list[Quote]) -> ReviewItem:
    passages: dict[str, Quote] = {}
    for injection in given:
        for line in injection.text.split("\n"):
            if line.startswith(f"- [{entry.note.key} "):
                passages.setdefault(line, injection.replace(text=line.removeprefix("- ")))
    text = f"It was recalled unasked {count(len(given), 'time')}, last on {clock.day(given[0].at)}."
    weight = round(0.1 + 0.01 * min(len(given), 10), 3)  # it is no fault, so it ranks with the unread notes
    reason = Reason(items.RECALLED, text, weight, read_key(entry.note))
    return ReviewItem(entry, None, [reason], [], quotes=tuple(passages.values())[:MAX_QUOTES])
