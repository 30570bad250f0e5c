"""Projects, the places (folders and repositories) that have joined them, and their approved files."""

import json
from typing import Any

from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.store.database import Database, dump_json, placeholders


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
    return Project(project, row[0], row[1], json.loads(row[2]), row[3]) if row else None


def ids_by_owner(db: Database, owner: str) -> list[str]:
    """Return the ids of an owner's projects, which share a global shelf."""
    return [project for (project,) in db.rows("SELECT id FROM projects WHERE owner = ?", owner)]


def create(db: Database, project: str, name: str, owner: str) -> None:
    sql = "INSERT INTO projects (id, name, owner, settings) VALUES (?, ?, ?, '{}') ON CONFLICT DO NOTHING"
    db.execute(sql, project, name, owner)


def set_settings(db: Database, project: str, settings: dict[str, Any]) -> None:
    values = {"settings": dump_json(settings), "global_ceiling": settings.get("ceilings.global")}
    if values["global_ceiling"] != db.value("SELECT global_ceiling FROM projects WHERE id = ?", project):
        db.require_owner_lock()
    db.update("projects", {"id": project}, values)


def find_by_places(db: Database, keys: list[str]) -> dict[str, str]:
    """Return the project id of each place that has joined one."""
    stored_keys = {db.place_prefix + key: key for key in keys}
    rows = db.rows(
        f"SELECT key, project FROM places WHERE key IN ({placeholders(stored_keys)})", *stored_keys
    )
    return {stored_keys[key]: project for key, project in rows}


def add_place(db: Database, key: str, project: str) -> None:
    sql = "INSERT INTO places VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET project = excluded.project"
    db.execute(sql, db.place_prefix + key, project)


def remove_places(db: Database, project: str) -> list[str]:
    """Remove the project's places, and return them."""
    keys = [key for (key,) in db.rows("SELECT key FROM places WHERE project = ?", project)]
    db.execute("DELETE FROM places WHERE project = ?", project)
    return [key.removeprefix(db.place_prefix) for key in keys]


def delete_if_unused(db: Database, project: str) -> None:
    """Delete a project that was made for an import, and that has had no place and no settings since."""
    unused = "settings = '{}' AND NOT EXISTS (SELECT 1 FROM places WHERE project = id)"
    db.execute(f"DELETE FROM projects WHERE id = ? AND {unused}", project)


def approved_texts(db: Database, project: str) -> dict[str, str]:
    """Return the approved text of each file, by path."""
    return dict(
        db.rows("SELECT path, text FROM approved_files WHERE project = ? AND text IS NOT NULL", project)
    )


def approved_digests(db: Database, project: str) -> dict[str, str]:
    """Return the digest of each file's approved text, by path."""
    sql = "SELECT path, digest FROM approved_files WHERE project = ? AND text IS NOT NULL"
    return dict(db.rows(sql, project))


def approved_at(db: Database, project: str, path: str, text: str) -> str | None:
    """Return when exactly this text of the file was last approved, if ever."""
    sql = "SELECT approved_at FROM approved_files WHERE project = ? AND path = ? AND digest = ?"
    moment: str | None = db.value(sql, project, path, digest(text))
    return moment


def last_approved_at(db: Database, project: str, path: str) -> str | None:
    """Return when the file's current text was approved."""
    sql = "SELECT MAX(approved_at) FROM approved_files WHERE project = ? AND path = ? AND text IS NOT NULL"
    moment: str | None = db.value(sql, project, path)
    return moment


def approve_file(db: Database, project: str, path: str, text: str | None, now: str) -> None:
    """Approve a file's text, or with None its removal. Earlier versions keep only their digest."""
    db.update("approved_files", {"project": project, "path": path}, {"text": None})
    if text is not None:
        key = {"project": project, "path": path, "digest": digest(text)}
        db.upsert("approved_files", key, {"text": text, "approved_at": now})
