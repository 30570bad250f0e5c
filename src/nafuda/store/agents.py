"""Agents, as last approved."""

from __future__ import annotations

from typing import Any

from nafuda.base import jsonlite
from nafuda.base.authors import AGENT
from nafuda.base.record import Record
from nafuda.store.database import Database


class Agent(Record):
    id: str  # what its memory is filed under, so that the name can change
    name: str
    role: str
    purpose: str
    owns: list[str]
    client: str | None
    command: str | None
    passport: str
    rules: str
    retired_at: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("name", "role", "purpose", "owns", "client", "command")
        }


def list_by_project(db: Database, project: str) -> list[Agent]:
    """All of them by name, the retired too."""
    rows = db.rows(f"SELECT {', '.join(Agent._fields)} FROM agents WHERE project = ?", project)
    agents = [Agent(*row[:4], jsonlite.loads(row[4]), *row[5:]) for row in rows]  # type: ignore[call-arg]
    return sorted(agents, key=lambda agent: agent.name)


def save(db: Database, project: str, agent: Agent) -> None:
    values = {**agent.fields(), "project": project, "owns": jsonlite.dumps(agent.owns)}
    db.upsert("agents", {"id": values.pop("id")}, values)


def rename(db: Database, project: str, old: str, new: str) -> None:
    db.update("agents", {"project": project, "name": old}, {"name": new})
    written: dict[str, object] = {"project": project, "author_type": AGENT, "author_name": old}
    db.update("notes", written, {"author_name": new, "indexed": 0})
    db.update("notes", {"project": project, "about": old}, {"about": new, "indexed": 0})
    db.update("messages", {"project": project, "sender_type": AGENT, "sender": old}, {"sender": new})
    db.update("messages", {"project": project, "recipient": old}, {"recipient": new})
