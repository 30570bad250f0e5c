"""The search index: for each note an entry of ready-made terms, postings that lead to it, and perhaps a vector.

The index is divided into parts: one for the standing notes of each scope, and one for its void notes. A search
reads only the parts that its reader may see. So another agent's archive, or a thousand superseded versions,
cost it nothing, take none of its places and do not change how rare a word seems.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from nafuda.base.text import digest
from nafuda.store import notes, postings
from nafuda.store.database import Database, placeholders
from nafuda.store.notes import Note

OPENING = 1000  # characters of a note that ranking reads as text; all of it is read as terms
_AT_ONCE = 500  # values in one statement


class Pending(NamedTuple):
    """What the index needs of a note."""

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


class Entry(NamedTuple):
    seq: int
    part: str
    thread: str | None
    terms: str
    tags: str


class Candidate(NamedTuple):
    """What ranking needs of a note. The last four are the seqs of its neighbours in its thread."""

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


def part_name(scope: str, *, void: bool) -> str:
    return digest(f"{void} {scope}")[:12]


def pending(db: Database, limit: int) -> list[Pending]:
    sql = f"SELECT {', '.join(Pending._fields)} FROM notes WHERE indexed = 0 ORDER BY seq LIMIT ?"
    return [Pending(*row) for row in db.rows(sql, limit)]


def put(db: Database, done: Sequence[Pending], entries: Sequence[Entry]) -> None:
    """Replace whatever the index has of these notes with the entries."""
    seqs = [note.seq for note in done]
    _remove(db, seqs)
    db.execute_many(f"INSERT INTO search_entries VALUES ({placeholders(Entry._fields)})", entries)
    postings.add(db, _postings(entries))
    _tally(db, entries, +1)
    db.execute(f"UPDATE notes SET indexed = 1 WHERE seq IN ({placeholders(seqs)})", *seqs)


def erase(db: Database, seqs: list[int]) -> None:
    """Leave nothing of these notes in the index, their earlier texts and their vectors included."""
    for start in range(0, len(seqs), _AT_ONCE):
        _remove(db, seqs[start : start + _AT_ONCE])
    if seqs:
        postings.drop_removed(db)


def sizes(db: Database, parts: Sequence[str]) -> dict[str, tuple[int, int]]:
    """How many notes, and how many terms, each part holds that is not empty."""
    sql = f"SELECT part, notes, terms FROM search_parts WHERE notes > 0 AND part IN ({placeholders(parts)})"
    return {part: (note_count, term_count) for part, note_count, term_count in db.rows(sql, *parts)}


def with_key(db: Database, scopes: Sequence[str], key: str, limit: int, *, void: bool) -> list[int]:
    states = "'live', 'archived', 'void'" if void else "'live', 'archived'"
    sql = f"SELECT seq FROM notes WHERE scope IN ({placeholders(scopes)}) AND key = ? AND state IN ({states})"
    return sorted((seq for (seq,) in db.rows(sql, *scopes, key)), reverse=True)[:limit]


def candidates(db: Database, seqs: Collection[int]) -> list[Candidate]:
    neighbours = ", ".join(
        "(SELECT o.seq FROM search_entries o WHERE o.part = e.part AND o.thread = e.thread "
        f"AND o.seq {side} e.seq ORDER BY o.seq {order} LIMIT 1 OFFSET {skip})"
        for side, order, skip in (("<", "DESC", 1), ("<", "DESC", 0), (">", "ASC", 0), (">", "ASC", 1))
    )
    sql = (
        f"SELECT e.seq, e.thread, e.terms, e.tags, SUBSTR(n.text, 1, {OPENING}), n.state, n.created_at, "
        f"{neighbours} FROM search_entries e JOIN notes n ON n.seq = e.seq WHERE e.seq IN"
    )
    return [
        Candidate(*row) for some in _chunks(seqs) for row in db.rows(f"{sql} ({placeholders(some)})", *some)
    ]


def notes_in_order(db: Database, seqs: Sequence[int]) -> list[Note]:
    where = "state <> 'erased' AND seq IN"
    found = {
        n.seq: n for some in _chunks(seqs) for n in notes.select(db, f"{where} ({placeholders(some)})", *some)
    }
    return [found[seq] for seq in seqs if seq in found]


def _chunks(seqs: Collection[int]) -> list[list[int]]:
    ordered = sorted(seqs)
    return [ordered[start : start + _AT_ONCE] for start in range(0, len(ordered), _AT_ONCE)]


def _remove(db: Database, seqs: Sequence[int]) -> None:
    where = f"FROM search_entries WHERE seq IN ({placeholders(seqs)})"
    if old := [Entry(*row) for row in db.rows(f"SELECT {', '.join(Entry._fields)} {where}", *seqs)]:
        postings.remove(db, _postings(old))
        _tally(db, old, -1)
        db.execute(f"DELETE {where}", *seqs)


def _postings(entries: Sequence[Entry]) -> list[postings.Posting]:
    return [(entry.seq, entry.part, f"{entry.terms} {entry.tags}") for entry in entries]


def _tally(db: Database, entries: Sequence[Entry], sign: int) -> None:
    note_counts: Counter[str] = Counter()
    term_counts: Counter[str] = Counter()
    for entry in entries:
        note_counts[entry.part] += sign
        term_counts[entry.part] += sign * (entry.terms.count(" ") + 1)
    db.execute_many(
        "INSERT INTO search_parts VALUES (?, ?, ?) ON CONFLICT (part) DO UPDATE "
        "SET notes = search_parts.notes + excluded.notes, terms = search_parts.terms + excluded.terms",
        [(part, note_counts[part], term_counts[part]) for part in note_counts],
    )
