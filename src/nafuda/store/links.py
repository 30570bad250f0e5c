"""Links from a turn or a journal entry, the dependent, to the sources that must hold for it to be shown.

A turn's sources are the notes that were written in it, and those that it paraphrases. A summary's are the turns before
it. An entry's are the turns that it quotes. A source's own sources count too.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from nafuda.store import notes
from nafuda.store.database import Database, placeholders
from nafuda.store.notes import VISIBLE, Note


def add(db: Database, dependent: str, sources: Iterable[str]) -> None:
    sql = "INSERT INTO links (dependent, source) VALUES (?, ?) ON CONFLICT DO NOTHING"
    db.execute_many(sql, [(dependent, source) for source in sources])


def delete(db: Database, dependents: Sequence[str]) -> None:
    db.execute(f"DELETE FROM links WHERE dependent IN ({placeholders(dependents)})", *dependents)


def bypass(db: Database, ids: Sequence[str]) -> None:
    """Remove these turns from the links. What depended on one depends on its sources instead."""
    among = f"IN ({placeholders(ids)})"
    db.execute(
        "INSERT INTO links (dependent, source) SELECT a.dependent, b.source FROM links a"
        f" JOIN links b ON b.dependent = a.source WHERE a.source {among} ON CONFLICT DO NOTHING",
        *ids,
    )
    db.execute(f"DELETE FROM links WHERE dependent {among} OR source {among}", *ids, *ids)


def list_sources(db: Database, dependents: Sequence[str]) -> dict[str, list[Note]]:
    """Return the stored sources of each dependent that has any, direct or not, erased ones too."""
    pairs = _follow(db, "dependent", "source", dependents)
    stored = {note.id: note for note in notes.list_by_ids(db, list({source for _, source in pairs}))}
    sources = defaultdict(list)
    for dependent, source in pairs:
        if source in stored:
            sources[dependent].append(stored[source])
    return sources


def list_dependents(db: Database, source: str) -> list[str]:
    """Return the ids of whatever depends on a note or a turn, directly or not."""
    return [dependent for _, dependent in _follow(db, "source", "dependent", [source])]


def list_ended_or_citing(db: Database, scopes: Sequence[str], since: str) -> dict[str, str | None]:
    """Return the notes that ended at or after the moment, and the valid ones that cite code, journal entries aside.

    Each id comes with the note's terms, or with None if the index lacks them. A note that a person took back
    with undo is left out, since that undoes the write and says nothing about its content.
    """
    select = (
        "SELECT id, CASE WHEN indexed = 1 THEN terms END FROM {} LEFT JOIN search_entries USING (seq)"
        f" WHERE scope IN ({placeholders(scopes)}) AND kind <> 'journal' AND {VISIBLE} AND "
    )
    ended = (
        select.format(db.indexed_by("notes", "notes_void"))
        + "state = 'void' AND ended_at >= ? AND COALESCE(reason, '') <> 'undone'"
    )
    cited = (
        select.format(db.indexed_by("notes", "notes_with_citations"))
        + "citations <> '[]' AND state <> 'void'"
    )
    return dict(db.rows(f"{ended} UNION ALL {cited}", *scopes, since, *scopes))


def _follow(db: Database, start: str, end: str, ids: Sequence[str]) -> list[tuple[str, str]]:
    """Return each of the ids with all that is reached from it, by links from the column `start` to `end`."""
    sql = (
        f"WITH RECURSIVE reached (first, last) AS (SELECT {start}, {end} FROM links"
        f" WHERE {start} IN ({placeholders(ids)})"
        f" UNION SELECT first, {end} FROM reached JOIN links ON {start} = last)"
        " SELECT first, last FROM reached ORDER BY first, last"
    )
    return db.rows(sql, *ids) if ids else []
