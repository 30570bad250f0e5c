"""Single named values of a project."""

from __future__ import annotations

from nafuda.store.database import Database


def get(db: Database, project: str, name: str) -> str | None:
    value: str | None = db.value("SELECT value FROM marks WHERE project = ? AND name = ?", project, name)
    return value


def put(db: Database, project: str, name: str, value: str) -> None:
    db.upsert("marks", {"project": project, "name": name}, {"value": value})


def clear(db: Database, project: str, name: str) -> None:
    db.execute("DELETE FROM marks WHERE project = ? AND name = ?", project, name)
