"""Which notes hold a term: the one piece of the search index that each database does in its own way.

Terms are letters, digits and underscores, so neither database's parser, stemmer or locale has a say, and both
find the same notes. A term is filed behind the name of its part, which gives each part lists of its own.
"""

from collections.abc import Iterable, Sequence

from nafuda.store.database import Database

# Terms of which a note must hold one. A term that ends in `*` stands for all that begin so.
AnyOf = tuple[str, ...]
# A note's seq, its part, and its terms between spaces.
Posting = tuple[int, str, str]

_ADD = {
    "sqlite": "INSERT INTO search_postings (rowid, terms) VALUES (?, ?)",
    "postgres": "INSERT INTO search_postings (seq, terms) VALUES (?, array_to_tsvector(string_to_array(?, ' ')))",
}
_HOLDERS = {
    "sqlite": "SELECT rowid AS seq FROM search_postings WHERE search_postings MATCH ?",
    # OFFSET keeps the planner from walking the whole table backwards in the hope of an early LIMIT.
    "postgres": "SELECT seq FROM search_postings WHERE terms @@ CAST(? AS tsquery) OFFSET 0",
}
_SYNTAX = {  # a term, a prefix, or, and
    "sqlite": ('"{}"', '"{}"*', " OR ", " AND "),
    "postgres": ("'{}'", "'{}':*", " | ", " & "),
}


def add(db: Database, postings: Iterable[Posting]) -> None:
    db.execute_many(_ADD[db.dialect], _filed(postings))


def remove(db: Database, postings: Sequence[Posting]) -> None:
    """FTS5 keeps no copy of what it was given, so it must be told the very same terms."""
    if db.dialect == "sqlite":
        sql = "INSERT INTO search_postings (search_postings, rowid, terms) VALUES ('delete', ?, ?)"
        db.execute_many(sql, _filed(postings))
    else:
        db.execute_many("DELETE FROM search_postings WHERE seq = ?", [(seq,) for seq, _, _ in postings])


def drop_removed(db: Database) -> None:
    """FTS5 removes a term by writing it down once more. Only merging all its segments gets rid of both."""
    if db.dialect == "sqlite":
        db.execute("INSERT INTO search_postings (search_postings) VALUES ('optimize')")


def newest(db: Database, parts: Sequence[str], wanted: Sequence[AnyOf], limit: int) -> list[int]:
    """The latest notes that meet every one of `wanted`."""
    sql = f"SELECT seq FROM ({_HOLDERS[db.dialect]}) AS holders ORDER BY seq DESC LIMIT ?"
    return [seq for (seq,) in db.rows(sql, _expression(db, parts, wanted), limit)]


def count(db: Database, parts: Sequence[str], wanted: AnyOf) -> int:
    sql = f"SELECT COUNT(*) FROM ({_HOLDERS[db.dialect]}) AS holders"
    return int(db.value(sql, _expression(db, parts, [wanted])))


def _filed(postings: Iterable[Posting]) -> list[tuple[int, str]]:
    return [(seq, part + f" {part}".join(dict.fromkeys(terms.split()))) for seq, part, terms in postings]


def _expression(db: Database, parts: Sequence[str], wanted: Sequence[AnyOf]) -> str:
    whole, prefix, either, both = _SYNTAX[db.dialect]

    def spelled(term: str) -> str:
        return prefix.format(term[:-1]) if term.endswith("*") else whole.format(term)

    choices = (either.join(spelled(part + term) for part in parts for term in terms) for terms in wanted)
    return both.join(f"({choice})" for choice in choices)
