"""The search index: for each note an entry of precomputed terms, postings that lead to it, and perhaps a vector.

The index is partitioned: each scope has one partition for its live and archived notes, and one for its void notes.
A search reads only the partitions that its reader may see. So another agent's archive, or a thousand superseded
versions, cost it nothing, take none of its results and do not change how rare a word seems.

A note's vector is deleted with its entry, whenever that is replaced or erased.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple, Self

from nafuda.base.text import digest
from nafuda.store import notes, postings
from nafuda.store.database import Database, dump_json, placeholders
from nafuda.store.notes import VISIBLE, Note

_OPENING_CHARS = 1000  # of a note that ranking reads as text; all of it is read as terms
_BATCH_SIZE = 500  # values in one statement
_DATED_ENTRIES = "SELECT seq, part, thread, terms, created_at FROM search_entries JOIN notes USING (seq)"


class PendingNote(NamedTuple):
    """What the index needs of a note that is new or has changed."""

    seq: int
    scope: str
    state: str
    kind: str
    key: str
    key_given: int
    text: str
    about: str | None
    author_name: str
    session: str | None
    created_at: str

    @classmethod
    def of(cls, note: Note) -> "PendingNote":
        return cls(*_get_pending_fields(note))


_get_pending_fields = attrgetter(*(name.replace("author_", "written_by.") for name in PendingNote._fields))


class IndexEntry(NamedTuple):
    """A row of `search_entries`."""

    seq: int
    partition: str
    thread: str | None  # the session, for a journal note or a turn
    terms: str  # of the text, in order, separated by spaces
    tags: str  # whatever else finds the note


class DatedEntry(NamedTuple):
    """An entry without its tags, and when its note was written."""

    seq: int
    partition: str
    thread: str | None
    terms: str
    created_at: str


class Candidate(NamedTuple):
    """What ranking needs of a note. The last four fields are the seqs of its neighbours in its thread."""

    seq: int
    thread: str | None
    terms: str
    tags: str
    opening: str
    state: str
    created_at: str
    second_before: int | None
    before: int | None
    after: int | None
    second_after: int | None

    @property
    def neighbours(self) -> tuple[int | None, ...]:
        return self[-4:]


class Sizes:
    """Changes to the number of notes and of terms in each partition."""

    def __init__(self) -> None:
        self._notes: Counter[str] = Counter()
        self._terms: Counter[str] = Counter()

    def count(self, entries: Iterable[IndexEntry], sign: int) -> Self:
        for entry in entries:
            self._notes[entry.partition] += sign
            self._terms[entry.partition] += sign * (entry.terms.count(" ") + 1)
        return self

    def store(self, db: Database) -> None:
        db.execute_many(
            "INSERT INTO search_parts VALUES (?, ?, ?) ON CONFLICT (part) DO UPDATE "
            "SET notes = search_parts.notes + excluded.notes, terms = search_parts.terms + excluded.terms",
            [(partition, count, self._terms[partition]) for partition, count in self._notes.items()],
        )


@lru_cache(maxsize=64)
def partition_name(scope: str, *, void: bool) -> str:
    return digest(f"{void} {scope}")[:12]


def list_pending(db: Database, limit: int) -> list[PendingNote]:
    """Return the oldest notes that are waiting to be indexed."""
    in_reach, parameters = db.notes_in_reach()
    sql = f"SELECT {', '.join(PendingNote._fields)} FROM notes WHERE indexed = 0 AND {in_reach}"
    return [PendingNote(*row) for row in db.rows(f"{sql} ORDER BY seq LIMIT ?", *parameters, limit)]


def put(db: Database, pending: Sequence[PendingNote], entries: Sequence[IndexEntry]) -> None:
    """Replace whatever the index has of these notes with the entries, and mark the notes as indexed."""
    if any(note.scope.startswith("global:") for note in pending):
        db.require_owner_lock()
    seqs = [note.seq for note in pending]
    Sizes().count(delete_entries(db, seqs), -1).count(entries, +1).store(db)
    insert_entries(db, entries)
    db.execute(f"UPDATE notes SET indexed = 1 WHERE seq IN ({placeholders(seqs)})", *seqs)


def remove(db: Database, seqs: Sequence[int]) -> None:
    if old := delete_entries(db, seqs):
        Sizes().count(old, -1).store(db)


def insert_entries(db: Database, entries: Sequence[IndexEntry]) -> None:
    """Store new entries and their postings. The caller counts them in Sizes."""
    db.load("search_entries", ("seq", "part", "thread", "terms", "tags"), entries)
    postings.add(db, _to_postings(entries))


def delete_entries(db: Database, seqs: Sequence[int]) -> list[IndexEntry]:
    """Delete and return the notes' entries, with their postings. The caller counts them in Sizes."""
    source = f"FROM search_entries WHERE seq IN ({placeholders(seqs)})"
    if old := [IndexEntry(*row) for row in db.rows(f"SELECT seq, part, thread, terms, tags {source}", *seqs)]:
        postings.remove(db, _to_postings(old))
        db.execute(f"DELETE {source}", *seqs)
    return old


def partition_sizes(db: Database, partitions: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Return the number of notes and of terms in each of the partitions that is not empty."""
    where = f"notes > 0 AND part IN ({placeholders(partitions)})"
    rows = db.rows(f"SELECT part, notes, terms FROM search_parts WHERE {where}", *partitions)
    return {partition: (note_count, term_count) for partition, note_count, term_count in rows}


def find_by_key(db: Database, scopes: Sequence[str], key: str, limit: int, *, void: bool) -> list[int]:
    """Return the seqs of the latest notes with this key."""
    states = "'live', 'archived', 'void'" if void else "'live', 'archived'"
    sql = f"SELECT seq FROM notes WHERE scope IN ({placeholders(scopes)}) AND key = ? AND state IN ({states})"
    return sorted((seq for (seq,) in db.rows(f"{sql} AND {VISIBLE}", *scopes, key)), reverse=True)[:limit]


def load_candidates(db: Database, seqs: Collection[int]) -> list[Candidate]:
    neighbours = ", ".join(
        "(SELECT o.seq FROM search_entries o WHERE o.part = e.part AND o.thread = e.thread "
        f"AND {VISIBLE} AND o.seq {side} e.seq ORDER BY o.seq {order} LIMIT 1 OFFSET {skip})"
        for side, order, skip in (("<", "DESC", 1), ("<", "DESC", 0), (">", "ASC", 0), (">", "ASC", 1))
    )
    sql = (
        f"SELECT e.seq, e.thread, e.terms, e.tags, SUBSTR(n.text, 1, {_OPENING_CHARS}), n.state, n.created_at, "
        f"{neighbours} FROM search_entries e JOIN notes n ON n.seq = e.seq WHERE e.seq IN"
    )
    return [
        Candidate(*row)
        for batch in _batches(seqs)
        for row in db.rows(f"{sql} ({placeholders(batch)})", *batch)
    ]


def load_entries(db: Database, seqs: Sequence[int]) -> list[DatedEntry]:
    """Return the entries with these seqs, except those of journal entries that only quote turns."""
    quotes = "kind = 'journal' AND EXISTS (SELECT 1 FROM links WHERE dependent = id)"
    sql = f"{_DATED_ENTRIES} WHERE seq IN ({placeholders(seqs)}) AND NOT ({quotes}) ORDER BY seq"
    return [DatedEntry(*row) for row in db.rows(sql, *seqs)] if seqs else []


def list_around(db: Database, entry: DatedEntry, reach: int) -> list[DatedEntry]:
    """Return up to `reach` entries before this one in its thread, and as many after it, in order."""
    if entry.thread is None:
        return []
    sides = (
        db.rows(
            f"{_DATED_ENTRIES} WHERE part = ? AND thread = ? AND {VISIBLE} AND seq {side} LIMIT ?",
            *(entry.partition, entry.thread, entry.seq, reach),
        )
        for side in ("< ? ORDER BY seq DESC", "> ? ORDER BY seq")
    )
    return sorted(DatedEntry(*row) for rows in sides for row in rows)


def list_citing(db: Database, scopes: Sequence[str], paths: Sequence[str], limit: int) -> list[Note]:
    """Return the latest archived notes that cite any of the files, latest first."""
    cites = " OR ".join("REPLACE(citations, ?, '') <> citations" for _ in paths)
    citing = (
        f"SELECT seq FROM {db.indexed_by('notes', 'notes_with_citations')} WHERE citations <> '[]'"
        f" AND scope IN ({placeholders(scopes)}) AND state = 'archived' AND ({cites}) AND {VISIBLE}"
        " ORDER BY created_at DESC, seq DESC LIMIT ?"
    )
    return load_notes(db, [seq for (seq,) in db.rows(citing, *scopes, *map(dump_json, paths), limit)])


def latest_branch_marker(db: Database, project: str, branch: str) -> str:
    """Return the branch marker of the latest finished turn on a branch, or ""."""
    sql = (
        "SELECT branch_marker FROM notes JOIN turns USING (id) WHERE notes.project = ? AND kind = 'turn'"
        f" AND branch = ? AND branch_marker <> '' AND {VISIBLE} ORDER BY seq DESC LIMIT 1"
    )
    return str(db.value(sql, project, branch) or "")


def load_notes(db: Database, seqs: Sequence[int]) -> list[Note]:
    """Return the notes with these seqs, in the same order."""
    found = {
        note.seq: note
        for batch in _batches(seqs)
        for note in notes.select(db, f"state <> 'erased' AND seq IN ({placeholders(batch)})", *batch)
    }
    return [found[seq] for seq in seqs if seq in found]


def get_vectors(db: Database, model: str, seqs: Sequence[int]) -> dict[int, bytes]:
    sql = f"SELECT seq, vector FROM search_vectors WHERE model = ? AND seq IN ({placeholders(seqs)})"
    return dict(db.rows(sql, model, *seqs))


def latest_vectors(
    db: Database, model: str, partition: str, limit: int, *, width: int
) -> dict[int, bytes | None]:
    """Return the first `width` bytes of the vector of each of a partition's latest notes, or None if it has none."""
    sql = (
        f"SELECT e.seq, SUBSTR(v.vector, 1, {width:d}) FROM search_entries e "
        "LEFT JOIN search_vectors v ON v.seq = e.seq AND v.model = ? WHERE e.part = ? ORDER BY e.seq DESC LIMIT ?"
    )
    return dict(db.rows(sql, model, partition, limit))


def put_vectors(db: Database, model: str, vectors: Iterable[tuple[int, str, bytes]]) -> None:
    """Store each (seq, terms, vector), unless the note was edited or erased since it had those terms."""
    db.execute_many(
        "INSERT INTO search_vectors (seq, model, vector) "
        "SELECT seq, ?, ? FROM search_entries WHERE seq = ? AND terms = ? "
        "ON CONFLICT (seq) DO UPDATE SET model = excluded.model, vector = excluded.vector",
        [(model, vector, seq, terms) for seq, terms, vector in vectors],
    )


def _batches(seqs: Collection[int]) -> list[list[int]]:
    ordered = sorted(seqs)
    return [ordered[start : start + _BATCH_SIZE] for start in range(0, len(ordered), _BATCH_SIZE)]


def _to_postings(entries: Sequence[IndexEntry]) -> list[postings.Posting]:
    return [(entry.seq, entry.partition, f"{entry.terms} {entry.tags}") for entry in entries]
