"""Embeddings of indexed notes. A vector goes with its note's index entry, whenever that is replaced or erased."""

from collections.abc import Iterable, Sequence

from nafuda.store.database import Database, placeholders


def latest(db: Database, model: str, part: str, limit: int, *, width: int) -> dict[int, bytes | None]:
    """The part's latest notes, each with the first `width` bytes of its vector by this model if it has one."""
    sql = (
        f"SELECT e.seq, SUBSTR(v.vector, 1, {width:d}) FROM search_entries e "
        "LEFT JOIN search_vectors v ON v.seq = e.seq AND v.model = ? WHERE e.part = ? ORDER BY e.seq DESC LIMIT ?"
    )
    return dict(db.rows(sql, model, part, limit))


def of_notes(db: Database, model: str, seqs: Sequence[int]) -> dict[int, bytes]:
    sql = f"SELECT seq, vector FROM search_vectors WHERE model = ? AND seq IN ({placeholders(seqs)})"
    return dict(db.rows(sql, model, *seqs))


def put(db: Database, model: str, vectors: Iterable[tuple[int, str, bytes]]) -> None:
    """Store each (seq, terms, vector), unless the note was edited or erased since it had those terms."""
    db.execute_many(
        "INSERT INTO search_vectors (seq, model, vector) "
        "SELECT seq, ?, ? FROM search_entries WHERE seq = ? AND terms = ? "
        "ON CONFLICT (seq) DO UPDATE SET model = excluded.model, vector = excluded.vector",
        [(model, vector, seq, terms) for seq, terms, vector in vectors],
    )
