"""Single named values of a project."""

from __future__ import annotations

from nafuda.store.database import Database


def get(db: Database, project: str, name: str) -> str | None:
    value: str | None = db.value("SELECT value FROM marks WHERE project = ? AND name = ?", project, name)
    return value


def put(db: Database, project: str, name: str, value: str) -> None:
    db.upsert("marks", {"project": project, "name": name}, {"value": value})


def delete(db: Database, project: str, name: str) -> None:
    db.execute("DELETE FROM marks WHERE project = ? AND name = ?", project, name)


def get_by_prefix(db: Database, project: str, prefix: str) -> dict[str, str]:
    rows = db.rows("SELECT name, value FROM marks WHERE project = ? AND name LIKE ?", project, f"{prefix}%")
    return {name.removeprefix(prefix): value for name, value in rows}
