"""Turns.

A turn is stored as an archived note of the kind `turn`, in a scope that no shelf reads, with a row in `turns` for
what a note lacks. The note's text is the prompt, quoted as in mail, then a blank line and the answer.

An erased turn leaves a tombstone: the note's empty row, with its origin, session and date, and no row in `turns`.
"""

import json
from collections.abc import Sequence

from nafuda.base.authors import Author
from nafuda.base.record import Record
from nafuda.base.text import digest, one_line, quote_lines
from nafuda.store import key_values, notes
from nafuda.store.database import Database, dump_json, placeholders
from nafuda.store.notes import ARCHIVED, TURN, VISIBLE, Note

# With a session's id appended, the key-value that holds the time of its erasure.
ERASED_SESSION = "erased-session."
DISCARDED = "discarded"  # a session's turn in progress, once that is erased
# The occasions on which the injection log shows turns: recalled unasked, and found by the agent's own search.
RECALLED, SEARCHED = RECALL_OCCASIONS = ("recalled", "searched")


class Turn(Record):
    """A prompt and its final answer, or the summary of a compaction."""

    id: str
    agent: str  # its id
    session: str
    speaker: Author  # of the prompt; the agent, if there was none
    created_at: str
    stored_at: str
    prompt: str = ""
    answer: str = ""
    files: tuple[str, ...] = ()  # that the agent edited
    is_summary: bool = False  # the answer is a compaction's summary
    run: str | None = None  # the id of the run, if nafuda woke the agent
    branch: str | None = None
    branch_marker: str = ""  # from which the clone that had the branch can tell what became of it
    state: str = ARCHIVED
    reason: str | None = None


VISIBLE_TURNS = f"SELECT id FROM turns JOIN notes USING (id) WHERE {VISIBLE} AND turns.project = ?"
_OWN_COLUMNS = ("id", "agent", "session", "stored_at", "files", "is_summary", "run", "branch_marker")


def join_text(prompt: str, answer: str) -> str:
    """Return a turn's text. A quotation has no blank line, so no word of an answer can pass for the prompt."""
    return f"{quote_lines(prompt)}\n\n{answer}".rstrip()


def split_text(text: str) -> tuple[str, str]:
    """Return the prompt and the answer in a turn's text."""
    quoted, _, answer = text.partition("\n\n")
    return "\n".join(line[2:] for line in quoted.split("\n")), answer


def origin_of(turn: Turn) -> str:
    """Return the id by which an import matches a turn with its record in a transcript. Erasing keeps it."""
    return f"{TURN}:{digest(f'{turn.session} {one_line(turn.prompt or turn.answer)}')}"


def to_note(project: str, scope: str, turn: Turn, origin: str | None = None) -> Note:
    """Return the note that holds a turn."""
    text = join_text(turn.prompt, turn.answer)
    note = Note(turn.id, project, scope, TURN, turn.id, text, turn.speaker, turn.created_at, key_given=False)
    shared = {name: getattr(turn, name) for name in ("state", "reason", "branch", "session")}
    return note.replace(origin=origin or origin_of(turn), **shared)


def insert(db: Database, project: str, scope: str, turn: Turn, origin: str | None = None) -> None:
    notes.insert(db, to_note(project, scope, turn, origin), in_feed=False)
    insert_own_row(db, project, turn)


def insert_own_row(db: Database, project: str, turn: Turn) -> None:
    """Store the rest of a turn whose note is stored."""
    db.insert("turns", {"project": project, **_to_row(turn)})


def update(db: Database, turn: Turn) -> None:
    """Update the answer, files and branch of a turn in progress."""
    text = join_text(turn.prompt, turn.answer)
    changes = {"text": text, "digest": notes.text_digest(text), "branch": turn.branch, "indexed": 0}
    db.update("notes", {"id": turn.id}, changes)
    row = _to_row(turn)
    db.update("turns", {"id": row.pop("id")}, row)


def get(db: Database, turn_id: str) -> Turn | None:
    note = notes.get(db, turn_id)
    return from_notes(db, [note])[0] if note else None


def from_notes(db: Database, found: Sequence[Note]) -> list[Turn]:
    """Return the turn that each of these notes holds, in the state in which the note is given."""
    sql = f"SELECT {', '.join(_OWN_COLUMNS)} FROM turns WHERE id IN ({placeholders(found)})"
    rows = {row[0]: row for row in db.rows(sql, *(note.id for note in found))}
    turns = []
    for note in found:
        values = dict(zip(_OWN_COLUMNS, rows[note.id], strict=True))
        values.update(files=tuple(json.loads(values["files"])), is_summary=bool(values["is_summary"]))
        values["prompt"], values["answer"] = split_text(note.text)
        values.update(branch=note.branch, state=note.state, reason=note.reason)
        turns.append(Turn(speaker=note.written_by, created_at=note.created_at, **values))
    return turns


def list_notes_by_session(db: Database, project: str, session: str) -> list[Note]:
    """Return the notes that hold a session's turns, oldest first."""
    in_session = "SELECT id FROM turns WHERE project = ? AND session = ?"
    where = f"id IN ({in_session}) AND state <> 'erased' ORDER BY created_at, seq"
    return notes.select(db, where, project, session)


def list_ids_before(db: Database, project: str, session: str, moment: str) -> list[str]:
    """Return the ids of a session's turns up to a moment, back to its last summary."""
    sql = (
        "SELECT id, is_summary FROM turns JOIN notes USING (id) WHERE turns.project = ? AND turns.session = ?"
        f" AND created_at <= ? AND {VISIBLE} ORDER BY created_at DESC, seq DESC"
    )
    ids = []
    for turn_id, is_summary in db.rows(sql, project, session, moment):
        ids.append(turn_id)
        if is_summary:
            break
    return ids


def list_latest_notes(db: Database, project: str, since: str, limit: int) -> list[Note]:
    """Return the notes that hold the project's latest turns after a moment, newest first."""
    latest = f"{VISIBLE_TURNS} AND stored_at > ? ORDER BY stored_at DESC LIMIT ?"
    found = notes.select(db, f"id IN ({latest}) ORDER BY seq DESC", project, since, limit)
    return [note for note in found if note.created_at > since]


def has_origin(db: Database, origin: str) -> bool:
    """Whether a turn with this origin is stored, or has left a tombstone."""
    return bool(db.row(f"SELECT 1 FROM notes WHERE origin = ? AND {VISIBLE} LIMIT 1", origin))


def latest_answer(db: Database, project: str, session: str) -> str:
    """Return the answer of a session's latest turn that is no summary."""
    latest = f"{VISIBLE_TURNS} AND turns.session = ? AND is_summary = 0 ORDER BY stored_at DESC LIMIT 1"
    return split_text(db.value(f"SELECT text FROM notes WHERE id = ({latest})", project, session) or "")[1]


def list_recalls(db: Database, project: str, session: str, limit: int) -> list[tuple[str, list[str]]]:
    """Return the latest texts that were recalled for a session, asked or unasked, each with its notes' ids."""
    sql = (
        "SELECT text, notes FROM tellings JOIN told_texts USING (digest) WHERE project = ? AND session = ?"
        f" AND occasion IN ({placeholders(RECALL_OCCASIONS)}) ORDER BY seq DESC LIMIT ?"
    )
    return [(text, ids.split()) for text, ids in db.rows(sql, project, session, *RECALL_OCCASIONS, limit)]


def list_notes_stored_before(db: Database, project: str, moment: str, limit: int) -> list[Note]:
    """Return the notes that hold the turns whose lifetime began at or before the moment."""
    sql = f"{VISIBLE_TURNS} AND stored_at <= ? ORDER BY stored_at LIMIT ?"
    return notes.list_by_ids(db, [turn_id for (turn_id,) in db.rows(sql, project, moment, limit)])


def filter_stored_before(db: Database, ids: Sequence[str], moment: str) -> list[str]:
    """Return those of the turns whose lifetime began at or before the moment."""
    rows = db.rows(f"SELECT id, stored_at FROM turns WHERE id IN ({placeholders(ids)})", *ids) if ids else []
    return [turn_id for turn_id, stored_at in rows if stored_at <= moment]


def filter_changed(db: Database, ids: Sequence[str]) -> list[str]:
    """Return those of the turns that were ever ended or blanked, and so took a number in the change feed."""
    rows = db.rows(f"SELECT id, changed FROM notes WHERE id IN ({placeholders(ids)})", *ids)
    return [turn_id for turn_id, changed in rows if changed]


def erased_until(db: Database, project: str, session: str) -> str:
    """Return when the session's turns were last erased, or an empty string."""
    return key_values.get(db, project, ERASED_SESSION + session) or ""


def _to_row(turn: Turn) -> dict[str, object]:
    row = {column: getattr(turn, column) for column in _OWN_COLUMNS}
    return row | {"files": dump_json(turn.files), "is_summary": int(turn.is_summary)}
