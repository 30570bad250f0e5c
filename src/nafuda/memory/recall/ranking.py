"""The steps of a search, from the text of a query to notes, best first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nlargest

from nafuda.backend.context import Context
from nafuda.base import words
from nafuda.memory import keys, reading, scopes
from nafuda.memory.recall import scoring, semantic
from nafuda.memory.recall.query import Query, look_up
from nafuda.store import indexing, notes
from nafuda.store import search as store
from nafuda.store.agents import Agent
from nafuda.store.database import Database
from nafuda.store.notes import ARCHIVED, LIVE, Note

_EXTRA_CANDIDATES = 80  # beyond the number of results asked for
_PERIOD_BONUS = 0.3  # on the scale where holding every word is 1
_MAX_COMPARED = 50  # of the best notes by words, which are compared by meaning whatever their age


def search(ctx: Context, text: str, limit: int, history: bool, also: Sequence[str] = ()) -> list[Note]:
    """Return the best live and archived notes; with `history`, withheld and void ones too.

    A note whose key is the query comes first. `also` are scopes to search besides the caller's own.
    """
    indexing.catch_up(ctx.db)
    searched = list(dict.fromkeys([*scopes.for_search(ctx), *also]))
    by_key = store.find_by_key(ctx.db, searched, keys.normalize(text), limit, void=history)
    ranked = list(dict.fromkeys([*by_key, *_rank(ctx, searched, text, limit, history)]))
    found: list[Note] = []
    for start in range(0, len(ranked), limit):
        page = _mark_withheld(ctx, store.load_notes(ctx.db, ranked[start : start + limit]))
        found += (note for note in page if history or note.state in (LIVE, ARCHIVED))
        if len(found) >= limit:
            break
    return found[:limit]


def find_owner(ctx: Context, note: Note) -> Agent | None:
    """Return the agent whose note or turn this is. A shared note has none."""
    return scopes.agent_of(ctx, scopes.without_turns(note.scope))


def _mark_withheld(ctx: Context, page: list[Note]) -> list[Note]:
    """Judge each note as its own agent would see it, since a teammate's is on none of the caller's shelves."""
    owners = [find_owner(ctx, note) or ctx.caller.agent for note in page]
    judged: dict[str, Note] = {}
    for agent in {owner and owner.id: owner for owner in owners}.values():
        owned = [note for note, owner in zip(page, owners, strict=True) if owner == agent]
        judged |= {n.id: n for n in reading.mark_withheld(ctx.with_caller(ctx.author, agent), owned)}
    return [judged[note.id] for note in page]


def _rank(ctx: Context, searched: Sequence[str], text: str, limit: int, history: bool) -> list[int]:
    partitions = [store.partition_name(scope, void=void) for scope in searched for void in {False, history}]
    query = look_up(ctx.db, partitions, text)
    if query is None:
        return []
    # Live notes are few, and are always candidates, however large the archive.
    live = [note.seq for note in notes.list_live(ctx.db, searched)]
    by_words = scoring.rank(query, _choose_candidates(ctx.db, query, limit, also=live), {})
    model = semantic.chosen_model(ctx.settings)
    if model is None:
        return by_words

    # The model would take an author's name for the subject.
    authors = set(query.authors.values())
    subject = " ".join(chunk for chunk in text.split() if authors.isdisjoint(words.terms(chunk)))
    matches = semantic.compare(
        ctx.db, ctx.project, model, partitions, subject or text, by_words[:_MAX_COMPARED] + live
    )
    if matches is None:
        return by_words
    candidates = _choose_candidates(ctx.db, query, limit, also=live + matches.nearest)
    similarities = matches.token_similarities(ctx.db, [note.seq for note in candidates])
    return scoring.rank(query, candidates, similarities, matches.similar)


def _choose_candidates(
    db: Database, query: Query, limit: int, *, also: Iterable[int]
) -> list[store.Candidate]:
    """Load the notes that are worth scoring, by a rough estimate, and their neighbours in a journal."""
    estimates: defaultdict[int, float] = defaultdict(float)
    for word in query.words:
        for seq in word.exact.seqs:
            estimates[seq] += word.weight
        for seq in word.by_prefix.seqs - word.exact.seqs:
            estimates[seq] += word.weight * word.prefix_credit
    for seq in query.in_period.seqs:
        estimates[seq] = (estimates[seq] + _PERIOD_BONUS) * 2
    for seq in query.by_author.seqs:
        estimates[seq] *= 2
    best = nlargest(_EXTRA_CANDIDATES + limit, zip(estimates.values(), estimates, strict=True))
    seqs = {seq for _, seq in best}.union(also)
    chosen = store.load_candidates(db, seqs)
    neighbours = {seq for note in chosen for seq in note.neighbours if seq}
    return chosen + store.load_candidates(db, neighbours - seqs)
