"""What a person has reviewed, and the actions that can still be undone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nafuda.base import jsonlite
from nafuda.store import notes
from nafuda.store.database import Database, placeholders
from nafuda.store.notes import Note

LAST_REVIEW = "review:last"  # the mark that says when a person last acted in a review
_ACTIONS_KEPT = 200
_BATCH = 500
_UNREVIEWED = "NOT EXISTS (SELECT 1 FROM reviewed WHERE reviewed.project = ? AND subject = notes.id)"


def get_seen(db: Database, project: str, subjects: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for start in range(0, len(subjects), _BATCH):
        batch = subjects[start : start + _BATCH]
        sql = f"SELECT subject, seen FROM reviewed WHERE project = ? AND subject IN ({placeholders(batch)})"
        found.update((subject, keys.split()) for subject, keys in db.rows(sql, project, *batch))
    return found


def set_seen(db: Database, project: str, subject: str, keys: Sequence[str]) -> None:
    if keys:
        db.upsert("reviewed", {"project": project, "subject": subject}, {"seen": " ".join(keys)})
    else:
        db.execute("DELETE FROM reviewed WHERE project = ? AND subject = ?", project, subject)


def list_refused(db: Database, project: str, scopes: Sequence[str], limit: int) -> list[Note]:
    """The newest refused writes that no person has reviewed."""
    sql = (
        f"SELECT seq FROM {_through(db, 'notes_refused')} WHERE scope = ? AND state = 'archived'"
        f" AND reason = 'refused: the shelf was full' AND {_UNREVIEWED} ORDER BY seq DESC LIMIT ?"
    )
    newest = sorted(seq for scope in scopes for (seq,) in db.rows(sql, scope, project, limit))[-limit:]
    return notes.select(db, f"seq IN ({placeholders(newest)})", *newest) if newest else []


def is_overdue(db: Database, project: str, scopes: Sequence[str], cutoff: str) -> bool:
    """Whether the last review, or else the project, is older than `cutoff`, and so is a note that nobody read."""
    sql = (
        "SELECT CASE WHEN COALESCE((SELECT value FROM marks WHERE project = ? AND name = ?),"
        " (SELECT MIN(approved_at) FROM approved_files WHERE project = ?)) > ? THEN 0"
        f" WHEN EXISTS (SELECT 1 FROM {_through(db, 'notes_live')} WHERE state = 'live'"
        f" AND scope IN ({placeholders(scopes)}) AND author_type <> 'human' AND kind <> 'journal'"
        f" AND created_at <= ? AND {_UNREVIEWED}) THEN 1 ELSE 0 END"
    )
    return bool(db.value(sql, project, LAST_REVIEW, project, cutoff, *scopes, cutoff, project))


def _through(db: Database, index: str) -> str:
    """Left to choose, SQLite may take an index that also holds the rest of the archive."""
    return f"notes INDEXED BY {index}" if db.dialect == "sqlite" else "notes"


def high_water_marks(db: Database) -> tuple[int, int]:
    """The number of the latest change to a note, and the `seq` of the latest note."""
    change, seq = (db.value(f"SELECT MAX({column}) FROM notes") or 0 for column in ("changed", "seq"))
    return change, seq


def list_changed_notes(db: Database, change: int) -> list[Note]:
    return notes.select(db, "changed > ?", change)


def add_action(db: Database, project: str, action: str, summary: str, changes: dict[str, Any]) -> None:
    row: dict[str, object] = {"id": action, "project": project, "summary": summary}
    db.insert("review_actions", row | {"changes": jsonlite.dumps(changes)})
    oldest = "SELECT seq FROM review_actions WHERE project = ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
    db.execute(
        f"DELETE FROM review_actions WHERE project = ? AND seq <= ({oldest})", project, project, _ACTIONS_KEPT
    )


def get_action(db: Database, project: str, action: str | None) -> tuple[str, str, dict[str, Any]] | None:
    """The id, summary and changes of this action, or of the latest."""
    sql = "SELECT id, summary, changes FROM review_actions WHERE project = ?"
    row = (
        db.row(f"{sql} AND id = ?", project, action)
        if action
        else db.row(f"{sql} ORDER BY seq DESC LIMIT 1", project)
    )
    return (row[0], row[1], jsonlite.loads(row[2])) if row else None


def delete_action(db: Database, action: str) -> None:
    db.execute("DELETE FROM review_actions WHERE id = ?", action)
