"""The inverted index, which says which notes hold a term: FTS5 on SQLite, and GIN on PostgreSQL.

Terms are letters, digits and underscores, so neither database's parser, stemmer or locale affects them, and both
find the same notes. A term is prefixed with its partition's name, which gives each partition its own lists.
"""

import sys
from collections.abc import Iterable, Sequence

from nafuda.store.database import Database, placeholders
from nafuda.store.notes import VISIBLE

# Terms of which a note must hold at least one. A term that ends in `*` is a prefix.
AnyOf = tuple[str, ...]
# A note's seq, its partition, and its space-separated terms.
Posting = tuple[int, str, str]

_MATCH = {
    "sqlite": "SELECT rowid AS seq FROM search_postings WHERE search_postings MATCH ?",
    # OFFSET keeps the planner from walking the whole table backwards in the hope of an early LIMIT.
    "postgres": "SELECT seq FROM search_postings WHERE terms @@ CAST(? AS tsquery) OFFSET 0",
}
_SYNTAX = {  # a term, a prefix, or, and
    "sqlite": ('"{}"', '"{}"*', " OR ", " AND "),
    "postgres": ("'{}'", "'{}':*", " | ", " & "),
}


def add(db: Database, postings: Iterable[Posting]) -> None:
    db.load(
        "search_postings", ("rowid" if db.dialect == "sqlite" else "seq", "terms"), _prefixed_rows(postings)
    )


def remove(db: Database, postings: Sequence[Posting]) -> None:
    """Remove postings. FTS5 keeps no copy of what it was given, so it must be told the very same terms."""
    if db.dialect == "sqlite":
        sql = "INSERT INTO search_postings (search_postings, rowid, terms) VALUES ('delete', ?, ?)"
        db.execute_many(sql, _prefixed_rows(postings))
    else:
        seqs = [seq for seq, _, _ in postings]
        db.execute(f"DELETE FROM search_postings WHERE seq IN ({placeholders(seqs)})", *seqs)


def compact(db: Database) -> None:
    """Drop the traces of removed terms. FTS5 keeps them, and a tombstone, until its segments are merged."""
    if db.dialect == "sqlite":
        db.execute("INSERT INTO search_postings (search_postings) VALUES ('optimize')")


def newest(db: Database, partitions: Sequence[str], wanted: Sequence[AnyOf], limit: int) -> list[int]:
    """Return the seqs of the latest notes that match every group of terms in `wanted`."""
    sql = f"SELECT seq FROM ({_MATCH[db.dialect]}) AS matches WHERE {VISIBLE} ORDER BY seq DESC LIMIT ?"
    return [seq for (seq,) in db.rows(sql, _match_expression(db, partitions, wanted), limit)]


def count(db: Database, partitions: Sequence[str], wanted: AnyOf, limit: int = sys.maxsize) -> int:
    """Return the number of notes that hold any of the terms, counting no further than `limit`."""
    sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM ({_MATCH[db.dialect]}) AS matches WHERE {VISIBLE} LIMIT ?) AS visible"
    return int(db.value(sql, _match_expression(db, partitions, [wanted]), limit))


def _prefixed_rows(postings: Iterable[Posting]) -> list[tuple[int, str]]:
    return [
        (seq, partition + f" {partition}".join(dict.fromkeys(terms.split())))
        for seq, partition, terms in postings
    ]


def _match_expression(db: Database, partitions: Sequence[str], wanted: Sequence[AnyOf]) -> str:
    whole, prefix, either, both = _SYNTAX[db.dialect]

    def quote(term: str) -> str:
        return prefix.format(term[:-1]) if term.endswith("*") else whole.format(term)

    choices = (
        either.join(quote(partition + term) for partition in partitions for term in terms) for terms in wanted
    )
    return both.join(f"({choice})" for choice in choices)
