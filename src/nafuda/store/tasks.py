"""Tasks: chains of wake-ups, each with a state and perhaps a branch."""

import json
from typing import Any

from nafuda.base.record import Record
from nafuda.store.database import Database, dump_json

WAITING, WORKING, NEEDS_YOU, READY = "waiting", "working", "needs_you", "ready"
LANDED, DONE, DROPPED = "landed", "done", "dropped"


class Check(Record):
    """A command that was run to land a task, and how it ended."""

    command: str
    passed: bool
    output: str = ""


class Task(Record):
    """A chain of wake-ups, from the message that opened it until it ends."""

    id: str
    message: str  # the id of the one that opened it
    title: str
    created_at: str
    base: str | None = None  # None until a checkout has said which branch is the default
    prerequisites: tuple[str, ...] = ()  # the tasks named by --after
    state: str = WAITING
    reason: str = ""  # why it needs the person
    hold: str = ""  # the kind of problem that stops its runs until the person acts
    ended_at: str | None = None
    agents: tuple[str, ...] = ()  # the ids of those that it has woken or will wake, in that order
    summary: str = ""  # the final text of its latest successful run
    cost: float | None = None  # in US dollars
    clone: str | None = None  # where its branch is
    branch: str | None = None
    fork: str | None = None  # the commit of the base that its changes start from
    head: str | None = None  # the commit at its branch's tip
    files: tuple[str, ...] = ()  # those that the branch changes, from the project's root
    editors: tuple[tuple[str, str], ...] = ()  # (file, agent's id) for each file that a run changed
    checks: tuple[Check, ...] = ()  # of the latest attempt to land it
    failed_landings: int = 0  # since the person last gave it fresh tries
    reported: str = ""  # a digest of what the person was last told of it
    is_stale: bool = False  # its mail has changed since its state was worked out


_JSON_FIELDS = ("prerequisites", "agents", "files", "editors", "checks")


def _select(db: Database, where: str, *parameters: object) -> list[Task]:
    found = []
    for row in db.rows(f"SELECT {', '.join(Task._fields)} FROM tasks WHERE {where}", *parameters):
        values: dict[str, Any] = dict(zip(Task._fields, row, strict=True))
        values.update({name: tuple(json.loads(values[name])) for name in _JSON_FIELDS})
        values["is_stale"] = bool(values["is_stale"])
        values["editors"] = tuple(map(tuple, values["editors"]))
        values["checks"] = tuple(Check(**each) for each in values["checks"])
        found.append(Task(**values))
    return found


def save(db: Database, project: str, task: Task) -> None:
    values = task.fields() | {
        "checks": [each.fields() for each in task.checks],
        "is_stale": int(task.is_stale),
    }
    values.update({name: dump_json(values[name]) for name in _JSON_FIELDS})
    db.upsert("tasks", {"id": values.pop("id"), "project": project}, values)


def get(db: Database, project: str, task_id: str | None) -> Task | None:
    return next(iter(_select(db, "id = ? AND project = ?", task_id, project)), None) if task_id else None


def list_open(db: Database, project: str) -> list[Task]:
    """Return the tasks that have not ended, oldest first."""
    return _select(db, "project = ? AND ended_at IS NULL ORDER BY seq", project)


def list_stale(db: Database, project: str) -> list[Task]:
    return _select(db, "project = ? AND ended_at IS NULL AND is_stale = 1 ORDER BY seq", project)


def list_dependents(db: Database, project: str, task_id: str) -> list[Task]:
    """Return the open tasks that name this one among their prerequisites."""
    where = "project = ? AND ended_at IS NULL AND prerequisites <> '[]' AND prerequisites LIKE ?"
    return _select(db, where, project, f'%"{task_id}"%')


def list_ended(db: Database, project: str, limit: int) -> list[Task]:
    """Return the tasks that ended last, in the order of their ending."""
    where = "project = ? AND ended_at IS NOT NULL ORDER BY ended_at DESC, seq DESC LIMIT ?"
    return _select(db, where, project, limit)[::-1]


def list_with_branch(db: Database, project: str) -> list[Task]:
    """Return the tasks whose branch has been cut and not yet removed, oldest first."""
    return _select(db, "project = ? AND clone IS NOT NULL ORDER BY seq", project)


def count_in_state(db: Database, project: str, state: str) -> int:
    sql = "SELECT COUNT(*) FROM tasks WHERE project = ? AND ended_at IS NULL AND state = ?"
    return int(db.value(sql, project, state))


def mark_all_stale(db: Database, project: str) -> None:
    """Mark every open task as stale, as is needed when the agents or the settings have changed."""
    db.execute("UPDATE tasks SET is_stale = 1 WHERE project = ? AND ended_at IS NULL", project)
