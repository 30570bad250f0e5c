"""Semantic search: how close notes are to a query in meaning, if the `semantic` extra and its model are available.

Notes are embedded here, as they are searched for, so that writing one never waits for a model. A query is compared
with the latest notes and with those that its words found, and embeds a bounded number that lack a vector, so its
cost does not grow with the archive. The model is fetched, loaded and run outside any transaction.

A server's requests share a few connections, so there a query embeds only a handful of notes, and leaves a larger
backlog to a thread. Until that is done, those notes are found by their words.
"""

import logging
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from heapq import nlargest
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nafuda.base.errors import Error, StoreError
from nafuda.base.settings import Settings
from nafuda.base.variables import getenv
from nafuda.store import search
from nafuda.store.database import Database
from nafuda.store.opening import open_store
from nafuda.store.projects import Project

if TYPE_CHECKING:  # `model` needs the extra
    from nafuda.memory.recall.model import Model, QueryEmbedding

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
WINDOW = 10_000  # the latest notes, which meaning alone can find
MAX_BACKLOG = 1000  # notes without a vector that one query embeds in full
BACKLOG_BATCH_SIZE = 100  # notes that each query embeds of a larger backlog
_MAX_BACKLOG_IF_SERVING = 10
_NEAREST = 30  # notes, added to the candidates
_MIN_COSINE = 0.35  # for a note to be found by meaning alone
_EXTRA = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")

log = logging.getLogger(__name__)

_loaded: set[str] = set()  # the names of the models that are in memory
_loading, _embedding_backlog = threading.Lock(), threading.Lock()


@dataclass
class SemanticMatches:
    """The result of comparing a query with the notes."""

    query: "QueryEmbedding"
    fingerprint: str
    fresh: dict[int, bytes]  # just embedded: they serve this query even if the store cannot be written
    nearest: list[int]  # by the cosine of the whole note
    similar: set[int]  # near enough to be found by meaning alone

    def token_similarities(self, db: Database, seqs: Sequence[int]) -> dict[int, list[float]]:
        """Return, for each note that has a vector, its similarity to each token of the query."""
        embedded = search.get_vectors(db, self.fingerprint, seqs) | self.fresh
        return {seq: self.query.token_similarities(embedded[seq]) for seq in seqs if seq in embedded}


def chosen_model(settings: Settings) -> str | None:
    """Return the name of the model to use, or None to search by words alone."""
    mode = getenv("NAFUDA_SEMANTIC").strip().lower() or settings.text("recall.semantic")
    if mode not in ("auto", "on"):
        return None
    if all(map(find_spec, _EXTRA)):
        return settings.text("recall.model").strip() or DEFAULT_MODEL
    if mode == "on":
        _warn_words_only("the `semantic` extra is not installed. Install nafuda[semantic]")
    return None


def compare(
    db: Database,
    project: Project,
    model_name: str,
    partitions: Sequence[str],
    query: str,
    found: Sequence[int],
) -> SemanticMatches | None:
    """Compare the query with the latest notes and with `found`, or return None if the model cannot.

    `found` are the best notes by words, best first. This commits the caller's transaction and begins another.
    """
    try:
        embedder = _load(db, model_name)
    except StoreError:
        raise
    except (Error, ImportError, OSError) as error:
        _warn_words_only(f"{error}. Check the setting recall.model")
        return None
    if not (embedder and embedder.can_embed(query)):
        return None

    stored = search.get_vectors(db, embedder.fingerprint, found)
    vectors = {seq: stored.get(seq) for seq in found} | _load_window(db, embedder, partitions)
    missing = [seq for seq, vector in vectors.items() if vector is None]
    if db.release_slot and len(missing) > _MAX_BACKLOG_IF_SERVING:
        if not _embedding_backlog.locked():
            threading.Thread(target=_embed_backlog, args=(embedder, project, missing), daemon=False).start()
        missing = []
    elif len(missing) > MAX_BACKLOG:
        missing = missing[:BACKLOG_BATCH_SIZE]
    notes = search.load_candidates(db, missing)
    with db.outside_transaction():
        fresh = _embed(db, embedder, notes)
        query_embedding = embedder.embed_query(query)
        similarity = query_embedding.similarities({seq: v for seq, v in vectors.items() if v} | fresh)
    nearest = nlargest(_NEAREST, similarity, key=similarity.__getitem__)
    similar = {seq for seq, cosine in similarity.items() if cosine >= _MIN_COSINE}
    return SemanticMatches(query_embedding, embedder.fingerprint, fresh, nearest, similar)


def _load(db: Database, name: str) -> "Model | None":
    """Return the model, or None if another of the server's requests is waiting for it to be fetched and loaded."""
    if name in _loaded:
        return _import_and_load(name)
    if db.release_slot and _loading.locked():
        return None
    with db.outside_transaction(), db.yield_to_others(), _loading:
        return _import_and_load(name)


def _import_and_load(name: str) -> "Model":
    from nafuda.memory.recall import model  # optional, and slow to import

    embedder = model.load(name)
    _loaded.add(name)
    return embedder


def _embed(db: Database, embedder: "Model", notes: Sequence[search.Candidate]) -> dict[int, bytes]:
    """Embed the notes, and store their vectors if the store can be written. Call it outside any transaction."""
    vectors = {note.seq: embedder.embed(note.opening) for note in notes}
    if vectors:
        with suppress(StoreError), db.transaction(write=True):
            search.put_vectors(db, embedder.fingerprint, [(n.seq, n.terms, vectors[n.seq]) for n in notes])
    return vectors


def _embed_backlog(embedder: "Model", project: Project, seqs: list[int]) -> None:
    """Embed notes batch by batch on a connection of its own, until they are done or the process is ending."""
    with _embedding_backlog, suppress(StoreError), closing(open_store()) as db:
        db.confine(project.id, project.owner)
        while seqs and threading.main_thread().is_alive():
            batch, seqs = seqs[:BACKLOG_BATCH_SIZE], seqs[BACKLOG_BATCH_SIZE:]
            with db.transaction(write=False):
                done = search.get_vectors(db, embedder.fingerprint, batch)  # by another process
                notes = search.load_candidates(db, set(batch) - done.keys())
            _embed(db, embedder, notes)


def _load_window(db: Database, embedder: "Model", partitions: Sequence[str]) -> dict[int, bytes | None]:
    """Load the vectors of each partition's latest notes. Small partitions leave their unused share to large ones."""
    sizes = search.partition_sizes(db, partitions)
    window: dict[int, bytes | None] = {}
    for done, partition in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = (WINDOW - len(window)) // (len(sizes) - done)
        window |= search.latest_vectors(db, embedder.fingerprint, partition, share, width=embedder.width)
    return window


def _warn_words_only(reason: str) -> None:
    log.warning('Recall is searching by words alone: %s, or set recall.semantic = "off".', reason)
