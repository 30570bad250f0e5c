"""What a review reads, what a person has reviewed, and the actions that can still be undone.

Queries on notes name their index, because SQLite may prefer one that also holds the whole archive.
"""

import json
from collections.abc import Sequence
from typing import Any

from nafuda.store import notes
from nafuda.store.database import Database, dump_json, placeholders
from nafuda.store.notes import VISIBLE, Note
from nafuda.store.turns import VISIBLE_TURNS

LAST_REVIEW = "review:last"  # the key-value that says when a person last acted in a review
_MAX_ACTIONS = 200
_BATCH_SIZE = 500
_UNREVIEWED = "NOT EXISTS (SELECT 1 FROM reviewed WHERE reviewed.project = ? AND subject = notes.id)"


def get_seen(db: Database, project: str, subjects: Sequence[str]) -> dict[str, list[str]]:
    """Return the keys that a person has reviewed, for each of the subjects that has any."""
    found: dict[str, list[str]] = {}
    for start in range(0, len(subjects), _BATCH_SIZE):
        batch = subjects[start : start + _BATCH_SIZE]
        sql = f"SELECT subject, seen FROM reviewed WHERE project = ? AND subject IN ({placeholders(batch)})"
        found.update((subject, keys.split()) for subject, keys in db.rows(sql, project, *batch))
    return found


def set_seen(db: Database, project: str, subject: str, keys: Sequence[str]) -> None:
    """Replace the reviewed keys of a subject."""
    if keys:
        db.upsert("reviewed", {"project": project, "subject": subject}, {"seen": " ".join(keys)})
    else:
        db.execute("DELETE FROM reviewed WHERE project = ? AND subject = ?", project, subject)


def list_refused(db: Database, project: str, scopes: Sequence[str], limit: int) -> list[Note]:
    """Return the newest refused writes that no person has reviewed."""
    sql = (
        f"SELECT seq FROM {db.indexed_by('notes', 'notes_refused')} WHERE scope = ? AND state = 'archived'"
        f" AND reason = 'refused: the shelf was full' AND {_UNREVIEWED} AND {VISIBLE} ORDER BY seq DESC LIMIT ?"
    )
    newest = sorted(seq for scope in scopes for (seq,) in db.rows(sql, scope, project, limit))[-limit:]
    return notes.select(db, f"seq IN ({placeholders(newest)})", *newest) if newest else []


def list_latest_prompts(db: Database, project: str, scopes: Sequence[str], limit: int) -> list[Note]:
    """Return the notes that hold the latest turns that a person prompted, newest first, ended ones too."""
    latest = (
        f"SELECT seq FROM {db.indexed_by('notes', 'notes_prompts')} WHERE project = ? AND kind = 'turn'"
        f" AND author_type = 'human' AND scope IN ({placeholders(scopes)}) AND {VISIBLE}"
        " ORDER BY created_at DESC LIMIT ?"
    )
    found = notes.select(db, f"seq IN ({latest})", project, *scopes, limit) if scopes else []
    return sorted(found, key=lambda note: (note.created_at, note.seq), reverse=True)


def scope_of_prompts(db: Database, project: str, session: str) -> str | None:
    """Return the scope of a session's turns, which tells whose they are, or None if it has none."""
    one = f"{VISIBLE_TURNS} AND turns.session = ? LIMIT 1"
    scope: str | None = db.value(f"SELECT scope FROM notes WHERE id = ({one})", project, session)
    return scope


def is_overdue(db: Database, project: str, scopes: Sequence[str], cutoff: str) -> bool:
    """Whether the last review, or else the project, is older than `cutoff`, and so is an unreviewed note."""
    sql = (
        "SELECT CASE WHEN COALESCE((SELECT value FROM marks WHERE project = ? AND name = ?),"
        " (SELECT MIN(approved_at) FROM approved_files WHERE project = ?)) > ? THEN 0"
        f" WHEN EXISTS (SELECT 1 FROM {db.indexed_by('notes', 'notes_live')} WHERE state = 'live'"
        f" AND scope IN ({placeholders(scopes)}) AND author_type <> 'human' AND kind <> 'journal'"
        f" AND created_at <= ? AND {_UNREVIEWED}) THEN 1 ELSE 0 END"
    )
    return bool(db.value(sql, project, LAST_REVIEW, project, cutoff, *scopes, cutoff, project))


def high_water_marks(db: Database) -> tuple[int, int]:
    """Return the number of the latest change to a note, and the seq of the latest note."""
    return notes.latest_change(db), notes.latest_seq(db)


def add_action(db: Database, project: str, action: str, summary: str, changes: dict[str, Any]) -> None:
    """Store an action for undo, and delete the oldest beyond the limit."""
    row = {"id": action, "project": project, "summary": summary}
    db.insert("review_actions", row | {"changes": dump_json(changes)})
    oldest = "SELECT seq FROM review_actions WHERE project = ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
    db.execute(
        f"DELETE FROM review_actions WHERE project = ? AND seq <= ({oldest})", project, project, _MAX_ACTIONS
    )


def get_action(db: Database, project: str, action: str | None) -> tuple[str, str, dict[str, Any]] | None:
    """Return the id, summary and changes of an action, or of the latest one."""
    sql = "SELECT id, summary, changes FROM review_actions WHERE project = ?"
    if action:
        row = db.row(f"{sql} AND id = ?", project, action)
    else:
        row = db.row(f"{sql} ORDER BY seq DESC LIMIT 1", project)
    return (row[0], row[1], json.loads(row[2])) if row else None


def delete_action(db: Database, action: str) -> None:
    db.execute("DELETE FROM review_actions WHERE id = ?", action)
