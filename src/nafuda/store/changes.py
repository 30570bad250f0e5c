"""Notes in the order in which they last changed. Writers take turns, so no change commits behind a later one."""

from collections.abc import Sequence

from nafuda.store.database import Database, marks
from nafuda.store.notes import COLUMNS, Note, from_row


def latest(db: Database) -> int:
    return int(db.value("SELECT MAX(changed) FROM notes") or 0)


def after(db: Database, scopes: Sequence[str], cursor: int, limit: int) -> list[tuple[int, Note]]:
    # Joining '' to the scope keeps the planner on the index of changes, and off whole archives.
    where = f"changed > ? AND scope || '' IN ({marks(scopes)})"
    rows = db.rows(
        f"SELECT changed, {COLUMNS} FROM notes WHERE {where} ORDER BY changed LIMIT ?", cursor, *scopes, limit
    )
    return [(row[0], from_row(row[1:])) for row in rows]
