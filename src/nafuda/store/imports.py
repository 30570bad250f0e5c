"""Imports that are stored in many transactions, and yet appear at once or not at all.

An import reserves a range of seqs for its notes. While `unfinished_imports` lists the range, every query passes over it
(see `notes.VISIBLE`). The import takes that row out for the length of each of its own transactions, so it sees what it
has stored, and it ends by not putting the row back. The notes of an import that was killed stay hidden until deleted.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from nafuda.base import locks
from nafuda.base.errors import StoreError
from nafuda.base.home import private_folder
from nafuda.base.text import digest
from nafuda.store import key_values, notes, opening, projects, search
from nafuda.store.database import Database, placeholders

_SOURCE_END_PREFIX = "imported.end."
_DELETE_BATCH_SIZE = 1000
_RESERVING_LOCK = int.from_bytes(b"reserve")
# PostgreSQL cannot advance a sequence in one step, so this many are left to those who draw from it meanwhile.
_SPARE_SEQS = 10_000


@contextmanager
def try_lock(db: Database, project: str) -> Iterator[bool]:
    """Hold the project's import lock until the block or the process ends. Yield False if another has it."""
    name = digest(f"import {project}")[:15]
    if db.dialect == "postgres":
        with closing(opening.connect(opening.database_url())) as holder:
            holder.rows("BEGIN")  # a pooler may hand on a connection that is in no transaction
            try:
                # With a parameter, the statement would keep its snapshot, and hold up every vacuum.
                yield holder.value(f"SELECT pg_try_advisory_xact_lock({int(name, 16)})")
            finally:
                with suppress(StoreError):
                    holder.rows("ROLLBACK")  # closing would free the lock only a moment later
        return
    with open(os.path.join(private_folder("locks"), name), "wb") as file:
        yield locks.lock(file.fileno(), file.name, wait=False)


def reserve_seqs(db: Database, count: int) -> range:
    """Return seqs that no other note will get."""
    if db.dialect == "postgres":
        sequence = "pg_get_serial_sequence('notes', 'seq')"
        db.rows("SAVEPOINT reserving")
        db.rows(f"SELECT pg_advisory_xact_lock({_RESERVING_LOCK})")
        last = db.value(f"SELECT setval({sequence}, nextval({sequence}) + ?)", _SPARE_SEQS + count)
        db.rows("ROLLBACK TO reserving")  # frees the lock, and leaves the sequence as it is
    else:
        last = (db.value("SELECT seq FROM sqlite_sequence WHERE name = 'notes'") or 0) + count
        db.upsert("sqlite_sequence", {"name": "notes"}, {"seq": last})
    return range(last - count + 1, last + 1)


def hide(db: Database, project: str, seqs: range) -> None:
    db.insert("unfinished_imports", {"first_seq": seqs[0], "last_seq": seqs[-1], "project": project})


def unhide(db: Database, seqs: range) -> bool:
    """Make the notes visible to this transaction, and return whether they were hidden."""
    return bool(db.execute("DELETE FROM unfinished_imports WHERE first_seq = ?", seqs[0]))


def add_to_feed(db: Database, seqs: range) -> None:
    """Put the notes in the change feed, after every change so far, by writing to only the last of them."""
    offset = notes.latest_change(db) + 1 - seqs[0]
    db.insert("imports", {"first_seq": seqs[0], "last_seq": seqs[-1], "change_offset": offset})
    db.update("notes", {"seq": seqs[-1]}, {"changed": seqs[-1] + offset})


def get_source_end(db: Database, project: str, note_id: str) -> str | None:
    return key_values.get(db, project, _SOURCE_END_PREFIX + note_id)


def put_source_ends(db: Database, project: str, ends: Sequence[tuple[str, str]]) -> None:
    """Store how each of these notes, by id, was last known to end at its source."""
    if rows := [(project, _SOURCE_END_PREFIX + note_id, end) for note_id, end in ends]:
        db.execute_many(key_values.UPSERT, rows)


def list_unfinished(db: Database) -> list[tuple[str, range]]:
    """Return the project and the seqs of each import that is running, or was killed."""
    rows = db.rows("SELECT project, first_seq, last_seq FROM unfinished_imports")
    return [(project, range(first, last + 1)) for project, first, last in rows]


def delete_abandoned(db: Database) -> None:
    """Delete the notes of imports that were killed. Call it outside any transaction."""
    for project, seqs in list_unfinished(db):
        with try_lock(db, project) as is_abandoned:
            if is_abandoned:
                delete_unfinished(db, project, seqs)


def delete_unfinished(db: Database, project: str, seqs: range) -> None:
    """Delete an import's notes, unless it has finished. Call it outside any transaction, with the project's lock."""
    for start in reversed(range(0, len(seqs), _DELETE_BATCH_SIZE)):
        with db.transaction(write=True):
            if not unhide(db, seqs):
                break
            _delete_notes(db, project, seqs[start : start + _DELETE_BATCH_SIZE])
            if start:
                hide(db, project, seqs[:start])
    with db.transaction(write=True):
        projects.delete_if_unused(db, project)


def _delete_notes(db: Database, project: str, seqs: range) -> None:
    search.delete_entries(db, seqs)
    between = "FROM notes WHERE seq BETWEEN ? AND ?"
    ids = [note_id for (note_id,) in db.rows(f"SELECT id {between}", seqs[0], seqs[-1])]
    for table, column in (("turns", "id"), ("links", "dependent"), ("links", "source"), ("notes", "id")):
        db.execute(f"DELETE FROM {table} WHERE {column} IN ({placeholders(ids)})", *ids)
    names = [_SOURCE_END_PREFIX + note_id for note_id in ids]
    db.execute(f"DELETE FROM marks WHERE project = ? AND name IN ({placeholders(names)})", project, *names)
