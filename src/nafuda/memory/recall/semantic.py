"""How close notes are to a query in meaning, where the `semantic` extra and its model are at hand.

Notes are embedded here, as they are searched for, so that writing one never waits for a model. A query compares
itself with the latest notes and with those that its words found, and embeds only so many that are still missing:
its cost does not grow with the archive. The model is fetched, loaded and run outside any transaction.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from heapq import nlargest
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nafuda.base.errors import Error, StoreError
from nafuda.base.settings import Settings
from nafuda.base.variables import getenv
from nafuda.store import search, vectors
from nafuda.store.database import Database

if TYPE_CHECKING:
    from nafuda.memory.recall.model import Model, Query

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
WINDOW = 10_000  # the latest notes, which meaning alone can find
ALL_AT_ONCE, BIT_BY_BIT = 1000, 100  # a backlog up to the first is embedded whole, a larger one by the second
_NEAREST = 30  # notes, added to the shortlist
_ALIKE = 0.35  # a cosine
_EXTRA = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")

log = logging.getLogger(__name__)


@dataclass
class Meaning:
    query: "Query"
    fingerprint: str
    fresh: dict[int, bytes]  # just embedded: they serve this query even if the store cannot be written
    nearest: list[int]  # as wholes
    alike: set[int]  # near enough to be found by meaning alone

    def likeness(self, db: Database, seqs: Sequence[int]) -> dict[int, list[float]]:
        embedded = vectors.of_notes(db, self.fingerprint, seqs) | self.fresh
        return {seq: self.query.likeness(embedded[seq]) for seq in seqs if seq in embedded}


def chosen_model(settings: Settings) -> str | None:
    """The model to use, if any."""
    mode = getenv("NAFUDA_SEMANTIC").strip().lower() or settings.text("recall.semantic")
    if mode not in ("auto", "on"):
        return None
    if all(map(find_spec, _EXTRA)):
        return settings.text("recall.model").strip() or DEFAULT_MODEL
    if mode == "on":
        _go_without("the `semantic` extra is not installed. Install nafuda[semantic]")
    return None


def compare(
    db: Database, model_name: str, parts: Sequence[str], query: str, found: Sequence[int]
) -> Meaning | None:
    """Commits the caller's transaction and begins another. `found` are the best notes by words, best first."""
    try:
        with _outside_transaction(db):
            from nafuda.memory.recall import model

            embedder = model.load(model_name)
    except StoreError:
        raise
    except (Error, ImportError, OSError) as error:
        _go_without(f"{error}. Check the setting recall.model")
        return None
    if not embedder.knows(query):
        return None

    stored = vectors.of_notes(db, embedder.fingerprint, found)
    stored_or_not = {seq: stored.get(seq) for seq in found} | _window(db, embedder, parts)
    missing = [seq for seq, vector in stored_or_not.items() if vector is None]
    notes = search.candidates(db, missing if len(missing) <= ALL_AT_ONCE else missing[:BIT_BY_BIT])
    with _outside_transaction(db):
        fresh = {note.seq: embedder.embed(note.opening) for note in notes}
        if fresh:
            with suppress(StoreError), db.transaction(write=True):
                vectors.put(db, embedder.fingerprint, [(n.seq, n.terms, fresh[n.seq]) for n in notes])
        asked = embedder.read(query)
        similarity = asked.similarities({seq: v for seq, v in stored_or_not.items() if v} | fresh)
    nearest = nlargest(_NEAREST, similarity, key=similarity.__getitem__)
    alike = {seq for seq, cosine in similarity.items() if cosine >= _ALIKE}
    return Meaning(asked, embedder.fingerprint, fresh, nearest, alike)


def _window(db: Database, embedder: "Model", parts: Sequence[str]) -> dict[int, bytes | None]:
    """The latest notes of every part. Small parts go first and leave the rest of their share to the large."""
    sizes = search.sizes(db, parts)
    window: dict[int, bytes | None] = {}
    for done, part in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = (WINDOW - len(window)) // (len(sizes) - done)
        window |= vectors.latest(db, embedder.fingerprint, part, share, width=embedder.width)
    return window


@contextmanager
def _outside_transaction(db: Database) -> Iterator[None]:
    was_writing = db.writing
    db.finish(commit=True)
    try:
        yield
    finally:
        db.begin(write=was_writing)


def _go_without(reason: str) -> None:
    log.warning('Recall is searching by words alone: %s, or set recall.semantic = "off".', reason)
