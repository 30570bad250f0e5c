"""How far the watched logs have been read, the incidents found in them, and the findings of audits."""

import json

from nafuda.base.record import Record
from nafuda.store.database import Database, dump_json


class Position(Record):
    """How far one file has been read."""

    id: str
    watch: str
    path: str  # empty once another file has taken its place
    inode: int
    offset: int = 0
    mark: str = ""  # a fingerprint of what has been read
    in_long_line: bool = False  # the rest of this line is skipped
    is_spent: bool = False  # a copy or an archive, which is read no further


class Progress(Record):
    """The stored state of one log reader."""

    version: int
    begun: list[str]  # the watches that it has started on
    troubles: dict[str, str]  # why each watch cannot be read
    positions: list[Position]


class Incident(Record):
    """A recurring log error that has been reported to a recipient."""

    key: str
    recipient: str
    log: str
    headline: str
    count: int
    total: int
    reported_at: str
    seen_at: str
    message: str


class Grouping(Record):
    """Which errors an incident counts: those that have its scope and come under its template."""

    key: str
    scope: str  # a digest of the owner, the file, the innermost frames and the error codes
    template: str


_READER = "project = ? AND reader = ?"


def get_version(db: Database, project: str, reader: str) -> int:
    """Return the version of a reader's stored progress, which is 0 if it has none."""
    return int(db.value(f"SELECT version FROM log_readers WHERE {_READER}", project, reader) or 0)


def get_progress(db: Database, project: str, reader: str, *, with_positions: bool = True) -> Progress:
    row = db.row(f"SELECT version, begun, troubles FROM log_readers WHERE {_READER}", project, reader)
    number, begun, troubles = row or (0, "[]", "{}")
    sql = f"SELECT position FROM log_positions WHERE {_READER} ORDER BY id"
    rows = db.rows(sql, project, reader) if with_positions else []
    positions = [Position(**json.loads(text)) for (text,) in rows]
    return Progress(number, json.loads(begun), json.loads(troubles), positions)


def save_progress(db: Database, project: str, reader: str, changed: Progress, dropped: list[str]) -> None:
    """Store a reader's progress. `changed` has only the positions that moved, and `dropped` the ids to delete."""
    key = {"project": project, "reader": reader}
    lists = {"begun": dump_json(changed.begun), "troubles": dump_json(changed.troubles)}
    db.upsert("log_readers", key, {"version": changed.version, **lists})
    for position in changed.positions:
        db.upsert("log_positions", {**key, "id": position.id}, {"position": dump_json(position.fields())})
    for position_id in dropped:
        db.execute(f"DELETE FROM log_positions WHERE {_READER} AND id = ?", project, reader, position_id)


def _select_incidents(db: Database, where: str, *parameters: object) -> list[Incident]:
    rows = db.rows(f"SELECT {', '.join(Incident._fields)} FROM incidents WHERE {where}", *parameters)
    return [Incident(*row) for row in rows]


def get_incident(db: Database, project: str, key: str) -> Incident | None:
    return next(iter(_select_incidents(db, "project = ? AND key = ?", project, key)), None)


def get_keys_by_template(db: Database, project: str, scope: str) -> dict[str, str]:
    """Return the keys of a scope's incidents, the most recently seen first."""
    sql = "SELECT template, key FROM incidents WHERE project = ? AND scope = ? ORDER BY seen_at DESC, key"
    return dict(db.rows(sql, project, scope))


def list_without_template(db: Database, project: str, recipient: str) -> list[Incident]:
    where = "project = ? AND scope IS NULL AND recipient = ? ORDER BY seen_at DESC, key"
    return _select_incidents(db, where, project, recipient)


def list_incidents(db: Database, project: str, limit: int) -> list[Incident]:
    """Return the incidents that were seen most recently."""
    return _select_incidents(db, "project = ? ORDER BY seen_at DESC, total DESC, key LIMIT ?", project, limit)


def list_logs_of_task(db: Database, project: str, task: str) -> list[str]:
    """Return the logs whose errors were reported in a task."""
    sql = "SELECT DISTINCT log FROM incidents WHERE project = ? AND message IN (SELECT id FROM messages WHERE task = ?)"
    return [log for (log,) in db.rows(sql, project, task)]


def save_incident(db: Database, project: str, incident: Incident, grouping: Grouping) -> None:
    values = incident.fields() | grouping.fields()
    db.upsert("incidents", {"project": project, "key": values.pop("key")}, values)


def count_reports_since(db: Database, project: str, recipient: str, moment: str, until: str) -> int:
    sql = "SELECT COUNT(*) FROM incidents WHERE project = ? AND recipient = ? AND reported_at > ? AND reported_at <= ?"
    return int(db.value(sql, project, recipient, moment, until))


def prune_incidents(db: Database, project: str, keep: int) -> None:
    """Delete all but the `keep` most recently seen incidents."""
    oldest_kept = "SELECT seen_at FROM incidents WHERE project = ? ORDER BY seen_at DESC LIMIT 1 OFFSET ?"
    sql = f"DELETE FROM incidents WHERE project = ? AND seen_at < ({oldest_kept})"
    db.execute(sql, project, project, keep - 1)


def get_findings(db: Database, project: str, audit: str) -> dict[str, int]:
    """Return the count of each finding from the audit's last run."""
    rows = db.rows("SELECT key, count FROM findings WHERE project = ? AND audit = ?", project, audit)
    return dict(rows)


def replace_findings(db: Database, project: str, audit: str, found: dict[str, int]) -> None:
    db.execute("DELETE FROM findings WHERE project = ? AND audit = ?", project, audit)
    rows = [(project, audit, key, count) for key, count in found.items()]
    db.load("findings", ("project", "audit", "key", "count"), rows)
