"""Removing a note's words from every table that may repeat them."""

from collections.abc import Callable, Iterable

from nafuda.store import notes, receipts, runs, search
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
    receipts.blank(db)
    db.execute("DELETE FROM review_actions")  # what an undo would put back may quote any note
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
        runs.blank_lines(db, note.project, f" [{note.key} ", ERASED)  # a run may print its briefing
        for key, text in db.rows("SELECT digest, text FROM told_texts WHERE notes LIKE ?", f"% {note.id} %"):
            lines = (
                f"- {ERASED}" if line[2:].startswith(f"[{note.key} ") else line for line in text.split("\n")
            )
            db.update("told_texts", {"digest": key}, {"text": "\n".join(lines)})


def notes_with(db: Database, project: str, words: Iterable[str]) -> list[Note]:
    """The project's notes that have any of these words, in either letter case."""
    where = "project = ? AND REPLACE(LOWER(text), LOWER(?), '') <> LOWER(text)"
    return list({note.id: note for word in words for note in notes.select(db, where, project, word)}.values())


def rewrite_note(db: Database, note: Note, text: str, key: str) -> None:
    if text != note.text:
        search.erase(db, [note.seq])
        notes.update(db, note, text=text, key=key)
    if key != note.key:
        _unname(db, note)


def blank_in_mail(db: Database, project: str, blank: Blank) -> None:
    _blank_column(db, project, "messages", "text", blank)


def blank_in_records(db: Database, project: str, blank: Blank) -> None:
    """In what nafuda itself wrote down: QUOTING, the journal's own entries, and what sessions were told."""
    for table, column in QUOTING:
        _blank_column(db, project, table, column, blank)
    for entry in notes.select(db, "id IN (SELECT journal_entry FROM sessions WHERE project = ?)", project):
        rewrite_note(db, entry, blank(entry.text), entry.key)
    told = (
        "SELECT digest, text FROM told_texts WHERE digest IN (SELECT digest FROM tellings WHERE project = ?)"
    )
    for digest, text in _blanked(db, told, project, blank):
        db.update("told_texts", {"digest": digest}, {"text": text})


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
