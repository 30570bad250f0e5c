"""Removing a note's words from every table that may repeat them."""

from collections.abc import Callable

from nafuda.store import notes, reviews, runs, search
from nafuda.store.database import Database
from nafuda.store.notes import Note

ERASED = "[erased]"
Blank = Callable[[str], str]

# Columns that nafuda fills by itself, and that can quote a note. A row is named by `project` and `id` or _NAMED_BY.
QUOTING = (
    ("sessions", "asked"),
    ("sessions", "outcome"),
    ("messages", "subject"),
    ("runs", "summary"),
    ("runs", "output"),
    ("runs", "diff"),
    ("incidents", "headline"),
)
_NAMED_BY = {"incidents": "key"}


def erase_notes(db: Database, doomed: list[Note]) -> None:
    search.erase(db, [note.seq for note in doomed])
    for note in doomed:
        # The key goes too: it may have been made from the text.
        emptied = {"text": "", "key": "", "about": None, "citations": (), "attributes": None, "reason": None}
        notes.update(db, note, state=notes.ERASED, **emptied)
        # By its digest an import knows it again, also in a format that has no ids.
        db.update("notes", {"id": note.id}, {"indexed": 1, "digest": notes.text_digest(note.text)})
        _unname(db, note)
        db.update(
            "sessions", {"project": note.project, "journal_entry": note.id}, {"asked": "", "outcome": ""}
        )
        for key, text in db.rows("SELECT digest, text FROM told_texts WHERE notes LIKE ?", f"% {note.id} %"):
            lines = (
                f"- {ERASED}" if line[2:].startswith(f"[{note.key} ") else line for line in text.split("\n")
            )
            db.update("told_texts", {"digest": key}, {"text": "\n".join(lines)})


def notes_quoting(db: Database, project: str, blank: Blank) -> list[Note]:
    """Those whose text or attributes `blank` would change."""
    rows = db.stream("SELECT id, text, attributes FROM notes WHERE project = ?", project)
    ids = [note_id for note_id, *texts in rows if any(blank(text) != text for text in texts)]
    return [note for note_id in ids if (note := notes.get(db, note_id))]


def writing_with(db: Database, project: str, holds: Callable[[str], bool]) -> list[str]:
    """The ids of the notes and messages whose text passes the test."""
    queries = (
        f"SELECT id, text FROM {table} WHERE project = ? ORDER BY seq" for table in ("notes", "messages")
    )
    return [row_id for sql in queries for row_id, text in db.stream(sql, project) if holds(text)]


def rewrite_note(db: Database, note: Note, text: str, key: str) -> None:
    if text != note.text:
        search.erase(db, [note.seq])
        notes.update(db, note, text=text, key=key)
    if key != note.key:
        _unname(db, note)


def blank_in_mail(db: Database, project: str, blank: Blank) -> None:
    _blank_column(db, project, "messages", "text", blank)


def blank_in_records(db: Database, project: str, gone: list[Note], blank: Blank) -> None:
    """In what nafuda itself wrote down: QUOTING, the journal's own entries, and what sessions were told."""
    labels = {f" [{note.key} " for note in gone}
    for label in labels:
        runs.blank_lines(db, project, label, ERASED)  # a run may print its briefing
    signs = [*labels, *(note.id for note in gone)]
    _drop_replayable(db, project, lambda text: any(sign in text for sign in signs) or blank(text) != text)
    for table, column in QUOTING:
        _blank_column(db, project, table, column, blank)
    for entry in notes.select(db, "id IN (SELECT journal_entry FROM sessions WHERE project = ?)", project):
        rewrite_note(db, entry, blank(entry.text), entry.key)
    told = (
        "SELECT digest, text FROM told_texts WHERE digest IN (SELECT digest FROM tellings WHERE project = ?)"
    )
    for digest, text in _blanked(db, told, project, blank):
        db.update("told_texts", {"digest": digest}, {"text": text})


def _drop_replayable(db: Database, project: str, holds: Callable[[str], bool]) -> None:
    """What an undo would put back, and what a retry would be answered, is of no use with a piece missing."""
    actions = "SELECT id, summary || ' ' || changes FROM review_actions WHERE project = ?"
    for action in [action for action, text in db.stream(actions, project) if holds(text)]:
        reviews.delete_action(db, action)
    receipts = (
        "SELECT token, key, answer FROM receipts"
        " WHERE answer IS NOT NULL AND token IN (SELECT id FROM tokens WHERE project = ?)"
    )
    for token, key in [(token, key) for token, key, answer in db.stream(receipts, project) if holds(answer)]:
        # The key stays, so that a late retry cannot write the note again.
        db.update("receipts", {"token": token, "key": key}, {"request": None, "answer": None})


def _blank_column(db: Database, project: str, table: str, column: str, blank: Blank) -> None:
    name = _NAMED_BY.get(table, "id")
    for row, text in _blanked(db, f"SELECT {name}, {column} FROM {table} WHERE project = ?", project, blank):
        db.update(table, {"project": project, name: row}, {column: text})


def _blanked(db: Database, sql: str, project: str, blank: Blank) -> list[tuple[str, str]]:
    """Of the (name, text) rows of a query, those that `blank` changes, as changed."""
    return [(name, new) for name, text in db.stream(sql, project) if (new := blank(text)) != text]


def _unname(db: Database, note: Note) -> None:
    """The notes that it replaced give its key as their reason."""
    replaced: dict[str, object] = {"superseded_by": note.id, "reason": f"superseded by {note.key}"}
    db.update("notes", replaced, {"reason": "superseded"})
