"""Agents, as their files were last approved."""

import json
from functools import lru_cache
from typing import Any

from nafuda.base.authors import AGENT
from nafuda.base.record import Record
from nafuda.store.database import Database, Row, dump_json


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
        public = ("name", "role", "purpose", "owns", "client", "command")
        return {name: getattr(self, name) for name in public}


def list_by_project(db: Database, project: str) -> list[Agent]:
    """Return the project's agents, retired ones too, sorted by name."""
    rows = db.rows(f"SELECT {', '.join(Agent._fields)} FROM agents WHERE project = ?", project)
    return sorted(map(_from_row, rows), key=lambda agent: agent.name)


@lru_cache(maxsize=256)  # every operation loads the team, which seldom changes
def _from_row(row: Row) -> Agent:
    return Agent(*row).replace(owns=json.loads(row[Agent._fields.index("owns")]))


def save(db: Database, project: str, agent: Agent) -> None:
    values = {**agent.fields(), "project": project, "owns": dump_json(agent.owns)}
    db.upsert("agents", {"id": values.pop("id")}, values)


def rename(db: Database, project: str, old: str, new: str) -> None:
    """Rename an agent, and update the notes and messages that name it."""
    db.update("agents", {"project": project, "name": old}, {"name": new})
    written = {"project": project, "author_type": AGENT, "author_name": old}
    db.update("notes", written, {"author_name": new, "indexed": 0})
    db.update("notes", {"project": project, "about": old}, {"about": new, "indexed": 0})
    db.update("messages", {"project": project, "sender_type": AGENT, "sender": old}, {"sender": new})
    db.update("messages", {"project": project, "recipient": old}, {"recipient": new})
