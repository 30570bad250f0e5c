"""Projects, the places that have joined them, and the approved copies of their files."""

from __future__ import annotations

from typing import Any

from nafuda.base import jsonlite
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.store.database import Database, placeholders


class Project(Record):
    id: str
    name: str
    owner: str
    settings: dict[str, Any]
    global_ceiling: int | None  # the lowest that any of the owner's projects sets


def get(db: Database, project: str) -> Project | None:
    row = db.row(
        "SELECT name, owner, settings, (SELECT MIN(global_ceiling) FROM projects WHERE owner = p.owner)"
        " FROM projects p WHERE id = ?",
        project,
    )
    return Project(project, row[0], row[1], jsonlite.loads(row[2]), row[3]) if row else None


def ids_by_owner(db: Database, owner: str) -> list[str]:
    """The ids of the projects that share a global shelf."""
    return [project for (project,) in db.rows("SELECT id FROM projects WHERE owner = ?", owner)]


def create(db: Database, project: str, name: str, owner: str) -> None:
    db.insert("projects", {"id": project, "name": name, "owner": owner, "settings": "{}"})


def set_settings(db: Database, project: str, settings: dict[str, Any]) -> None:
    values = {"settings": jsonlite.dumps(settings), "global_ceiling": settings.get("ceilings.global")}
    db.update("projects", {"id": project}, values)


def find_by_places(db: Database, keys: list[str]) -> dict[str, str]:
    """The project of each place that has one."""
    filed = {db.place_prefix + key: key for key in keys}
    rows = db.rows(f"SELECT key, project FROM places WHERE key IN ({placeholders(filed)})", *filed)
    return {filed[key]: project for key, project in rows}


def add_place(db: Database, key: str, project: str) -> None:
    db.upsert("places", {"key": db.place_prefix + key}, {"project": project})


def approved_texts(db: Database, project: str) -> dict[str, str]:
    return dict(
        db.rows("SELECT path, text FROM approved_files WHERE project = ? AND text IS NOT NULL", project)
    )


def approved_digests(db: Database, project: str) -> dict[str, str]:
    sql = "SELECT path, digest FROM approved_files WHERE project = ? AND text IS NOT NULL"
    return dict(db.rows(sql, project))


def approved_at(db: Database, project: str, path: str, text: str) -> str | None:
    """When this very text was last approved, if ever."""
    sql = "SELECT approved_at FROM approved_files WHERE project = ? AND path = ? AND digest = ?"
    moment: str | None = db.value(sql, project, path, digest(text))
    return moment


def approve_file(db: Database, project: str, path: str, text: str | None, now: str) -> None:
    db.update("approved_files", {"project": project, "path": path}, {"text": None})
    if text is not None:
        key: dict[str, object] = {"project": project, "path": path, "digest": digest(text)}
        db.upsert("approved_files", key, {"text": text, "approved_at": now})


def last_approved_at(db: Database, project: str, path: str) -> str | None:
    sql = "SELECT MAX(approved_at) FROM approved_files WHERE project = ? AND path = ? AND text IS NOT NULL"
    moment: str | None = db.value(sql, project, path)
    return moment
