"""Named values of a project that need no table of their own, such as a pause. The table is `marks`."""

from nafuda.store.database import Database

# Takes the project, the name and the value.
UPSERT = (
    "INSERT INTO marks (project, name, value) VALUES (?, ?, ?)"
    " ON CONFLICT (project, name) DO UPDATE SET value = excluded.value"
)


def get(db: Database, project: str, name: str) -> str | None:
    value: str | None = db.value("SELECT value FROM marks WHERE project = ? AND name = ?", project, name)
    return value


def get_by_prefix(db: Database, project: str, prefix: str) -> dict[str, str]:
    """Return the values whose names start with the prefix, by the rest of the name."""
    rows = db.rows("SELECT name, value FROM marks WHERE project = ? AND name LIKE ?", project, f"{prefix}%")
    return {name.removeprefix(prefix): value for name, value in rows}


def put(db: Database, project: str, name: str, value: str) -> None:
    db.upsert("marks", {"project": project, "name": name}, {"value": value})


def delete(db: Database, project: str, name: str) -> None:
    db.execute("DELETE FROM marks WHERE project = ? AND name = ?", project, name)
