"""The few hundred notes that are worth reading for a query, chosen by the clues that they meet."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nlargest

from nafuda.memory.recall.query import Clues
from nafuda.store import search
from nafuda.store.database import Database

SIZE = 80
_IN_PERIOD = 0.3  # on the scale where holding every word is 1


def choose(db: Database, clues: Clues, limit: int, *, also: Iterable[int] = ()) -> list[search.Candidate]:
    """The most promising notes, and their neighbours in a journal."""
    promise: defaultdict[int, float] = defaultdict(float)
    for word in clues.words:
        for seq in word.exact.holders:
            promise[seq] += word.weight
        for seq in word.akin.holders - word.exact.holders:
            promise[seq] += word.weight * word.akin_worth
    for seq in clues.in_period.holders:
        promise[seq] = (promise[seq] + _IN_PERIOD) * 2
    for seq in clues.by_author.holders:
        promise[seq] *= 2
    seqs = {seq for _, seq in nlargest(SIZE + limit, zip(promise.values(), promise, strict=True))}.union(also)
    chosen = search.candidates(db, seqs)
    beside = {seq for note in chosen for seq in note.neighbours if seq}
    return chosen + search.candidates(db, beside - seqs)
