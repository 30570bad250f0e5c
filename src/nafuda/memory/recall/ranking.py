"""Recall: from a query to notes, best first.

`clues` looks the query up in the index, `shortlist` picks the notes worth reading, `semantic` may add how close
they are in meaning, `matching` reads them, and `scoring` puts them in order.
"""

from collections.abc import Sequence

from nafuda.backend.context import Context
from nafuda.base import words
from nafuda.memory import keys, reading, scopes
from nafuda.memory.recall import index, scoring, semantic, shortlist
from nafuda.memory.recall import query as clues
from nafuda.store import notes
from nafuda.store import search as store
from nafuda.store.notes import ARCHIVED, LIVE, Note

_COMPARED = 50  # of the best notes by words, whatever their age


def search(ctx: Context, query: str, limit: int, history: bool) -> list[Note]:
    """Live and archived notes; with `history`, withheld and void ones too. A note whose key is the query leads."""
    index.catch_up(ctx.db)
    searched = scopes.for_search(ctx)
    keyed = store.with_key(ctx.db, searched, keys.normalize(query), limit, void=history)
    ranked = list(dict.fromkeys([*keyed, *_rank(ctx, searched, query, limit, history)]))
    found: list[Note] = []
    for start in range(0, len(ranked), limit):
        seen = reading.mark_withheld(ctx, store.notes_in_order(ctx.db, ranked[start : start + limit]))
        found += (note for note in seen if history or note.state in (LIVE, ARCHIVED))
        if len(found) >= limit:
            break
    return found[:limit]


def _rank(ctx: Context, searched: Sequence[str], query: str, limit: int, history: bool) -> list[int]:
    parts = [store.part_name(scope, void=void) for scope in searched for void in {False, history}]
    found = clues.look_up(ctx.db, parts, query)
    if found is None:
        return []
    # Live notes are few, and no size of archive may push them off the shortlist.
    live = [note.seq for note in notes.list_live(ctx.db, searched)]
    by_words = scoring.rank(found, shortlist.choose(ctx.db, found, limit, also=live), {})
    model = semantic.chosen_model(ctx.settings)
    if model is None:
        return by_words

    # The model would take an author's name for the subject.
    subject = " ".join(c for c in query.split() if set(words.terms(c)).isdisjoint(found.authors.values()))
    meaning = semantic.compare(ctx.db, model, parts, subject or query, by_words[:_COMPARED] + live)
    if meaning is None:
        return by_words
    candidates = shortlist.choose(ctx.db, found, limit, also=live + meaning.nearest)
    likeness = meaning.likeness(ctx.db, [note.seq for note in candidates])
    return scoring.rank(found, candidates, likeness, meaning.alike)
