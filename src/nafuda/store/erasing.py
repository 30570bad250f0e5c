"""Removing the words of a note or a turn from every table that may repeat them."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

from nafuda.base.text import new_id
from nafuda.store import indexing, key_values, notes, postings, reviews, search, sessions
from nafuda.store.database import Database, dump_json, placeholders
from nafuda.store.notes import Note
from nafuda.store.sessions import Session
from nafuda.store.turns import RECALL_OCCASIONS

ERASED = "[erased]"
_MERGED_PAGES = 200
_LAST_ERASURE = "last-erasure"
_LABEL = re.compile(r" \[\S+(?= )")
Blank = Callable[[str], str]  # replaces the quotations in a text with ERASED

# Columns that nafuda fills by itself, and that can quote a note.
_QUOTING_COLUMNS = (
    ("sessions", "asked"),
    ("sessions", "outcome"),
    ("messages", "subject"),
    ("runs", "summary"),
    ("runs", "output"),
    ("runs", "diff"),
    ("runs", "answer"),
    ("runs", "denied"),
    ("runs", "activity"),
    ("tasks", "title"),
    ("tasks", "reason"),
    ("tasks", "summary"),
    ("incidents", "headline"),
    ("incidents", "template"),
)
_ID_COLUMNS = {"incidents": "key"}  # where it is not `id`


def last_erasure(db: Database, project: str) -> str | None:
    """Return a value that changes whenever something of the project's is erased."""
    return key_values.get(db, project, _LAST_ERASURE)


def record_erasure(db: Database, project: str) -> None:
    """Tell a running import that it may have stored what is now erased."""
    key_values.put(db, project, _LAST_ERASURE, new_id("e"))


def erase_notes(db: Database, to_erase: list[Note]) -> None:
    """Empty the notes' rows, and remove them from the index and their sessions."""
    for note in to_erase:
        search.remove(db, [note.seq])
        # The key goes too: it may have been generated from the text.
        emptied = {"text": "", "key": "", "about": None, "citations": (), "attributes": None, "reason": None}
        notes.update(db, note, state=notes.ERASED, **emptied)
        # The digest stays, so that an import recognises the note even in a format that has no ids.
        db.update("notes", {"id": note.id}, {"indexed": 1, "digest": notes.text_digest(note.text)})
        _remove_key_from_reasons(db, note)
        if note.kind == notes.JOURNAL:
            excerpts = {"asked": "", "outcome": "", "handover": "[]"}
            db.update("sessions", {"project": note.project, "journal_entry": note.id}, excerpts)


def erase_turns(db: Database, held_by: Sequence[Note]) -> None:
    """Leave only a tombstone of the turns that these notes hold."""
    for note in held_by:  # one by one, since there may be more than a statement takes parameters
        search.remove(db, [note.seq])
    ids = [(note.id,) for note in held_by]
    emptied = "state = 'erased', text = '', key = '', reason = NULL, branch = NULL, indexed = 1"
    db.execute_many(f"UPDATE notes SET {emptied} WHERE id = ?", ids)
    db.execute_many("DELETE FROM turns WHERE id = ?", ids)


def delete_turns(db: Database, held_by: Sequence[Note]) -> None:
    """Delete the turns that these notes hold, and leave no tombstone."""
    ids = [note.id for note in held_by]
    search.remove(db, [note.seq for note in held_by])
    for table in ("turns", "notes"):
        db.execute(f"DELETE FROM {table} WHERE id IN ({placeholders(ids)})", *ids)


def compact_index(db: Database) -> None:
    """Drop deleted terms from the index, as far as a hook has time for: in a small store, all of them."""
    if db.dialect == "sqlite":
        db.execute("INSERT INTO search_postings (search_postings, rank) VALUES ('merge', ?)", -_MERGED_PAGES)


def clean_index(db: Database) -> None:
    """Purge the index of the terms of texts that were changed or removed."""
    indexing.catch_up(db)
    postings.compact(db)


def remove_traces(db: Database, project: str, erased: Sequence[Note]) -> None:
    """Remove these notes' labelled lines from the injection log and from runs, and saved replies that have them."""
    blank_injected_lines(db, project, erased)
    labels = {f" [{note.key}" for note in erased}
    for column in ("summary", "output", "diff", "answer", "activity"):  # a run may print its briefing
        _blank_column(db, project, "runs", column, lambda text: _blank_labelled_lines(text, labels))
    markers = [*(f"{label} " for label in labels), *(note.id for note in erased)]
    _delete_replayable(db, project, lambda text: any(marker in text for marker in markers))


def blank_injected_lines(
    db: Database, project: str, shown: Sequence[Note], occasions: Sequence[str] = ()
) -> None:
    """Blank the notes' lines in the injection log, or to save time, only in what was given on these occasions."""
    labels = {note.id: f"[{note.key} " for note in shown}
    only = f" AND occasion IN ({placeholders(occasions)})" if occasions else ""
    given = f"SELECT digest FROM tellings WHERE project = ?{only}"
    sql = f"SELECT digest, notes, text FROM told_texts WHERE digest IN ({given})"
    rows = [row for row in db.stream(sql, project, *occasions) if labels.keys() & row[1].split()]
    for key, ids, text in rows:
        starts = tuple(labels[each] for each in ids.split() if each in labels)
        lines = (f"- {ERASED}" if line[2:].startswith(starts) else line for line in text.split("\n"))
        db.update("told_texts", {"digest": key}, {"text": "\n".join(lines)})


def erase_session_records(db: Database, project: str, session: str) -> None:
    """Remove what was recalled for a session, which shows what it asked about, and its runs' prompts and output."""
    own_runs = "SELECT id FROM runs WHERE project = ? AND session = ?"
    recalled = f"session = ? AND occasion IN ({placeholders(RECALL_OCCASIONS)})"
    sql = f"DELETE FROM tellings WHERE project = ? AND ({recalled} OR session IN ({own_runs}))"
    if db.execute(sql, project, session, *RECALL_OCCASIONS, project, session):
        db.execute("DELETE FROM told_texts WHERE digest NOT IN (SELECT digest FROM tellings)")
    runs = db.rows(own_runs, project, session)
    erase_run_output(db, [run for (run,) in runs])


def erase_run_output(db: Database, runs: Iterable[str]) -> None:
    for run in runs:
        answer = "SELECT task, answer FROM runs WHERE id = ?"
        db.execute(f"UPDATE tasks SET summary = ? WHERE (id, summary) IN ({answer})", ERASED, run)
        db.update("runs", {"id": run}, dict.fromkeys(("summary", "output", "answer", "activity"), ERASED))


def list_sessions_with_turns(
    db: Database, project: str, turns: Collection[str], also: Collection[str | None]
) -> list[Session]:
    """Return the sessions that are in one of these turns or keep an excerpt of one, and those named in `also`."""
    rows = db.stream("SELECT id, turn, handover FROM sessions WHERE project = ?", project)
    ids = [
        session
        for session, turn, handover in rows
        if session in also or turn in turns or any(each["turn"] in turns for each in json.loads(handover))
    ]
    return [found for session in ids if (found := sessions.get(db, project, session))]


def scan_notes(db: Database, project: str) -> Iterator[tuple[str, str, str]]:
    """Yield the id, text and attributes of each of the project's notes, turns aside."""
    return db.stream("SELECT id, text, attributes FROM notes WHERE project = ? AND kind <> 'turn'", project)


def scan_turns(db: Database, project: str) -> Iterator[tuple[str, str, str | None]]:
    """Yield the id, text and terms of each of the project's turns. One that is yet to be indexed has no terms."""
    sql = (
        "SELECT id, text, terms FROM notes n LEFT JOIN search_entries e ON e.seq = n.seq AND indexed = 1"
        " WHERE project = ? AND kind = 'turn' AND state <> 'erased'"
    )
    return db.stream(sql, project)


def find_matching_ids(db: Database, project: str, matches: Callable[[str], bool]) -> list[str]:
    """Return the ids of the notes and messages that someone wrote, and whose text passes the test."""
    journal = {entry for (entry,) in db.rows("SELECT journal_entry FROM sessions WHERE project = ?", project)}
    sources = (f"notes WHERE kind <> 'turn' AND {notes.VISIBLE} AND", "messages WHERE")
    rows = (db.stream(f"SELECT id, text FROM {each} project = ? ORDER BY seq", project) for each in sources)
    return [row_id for row_id, text in chain.from_iterable(rows) if matches(text) and row_id not in journal]


def rewrite_note(db: Database, note: Note, text: str, key: str) -> None:
    """Give a note a new text and key, leaving nothing of the old ones in the index or in other notes."""
    if text != note.text:
        search.remove(db, [note.seq])
        notes.update(db, note, text=text, key=key)
    if key != note.key:
        _remove_key_from_reasons(db, note)


def blank_in_mail(db: Database, project: str, blank: Blank) -> None:
    _blank_column(db, project, "messages", "text", blank)


def blank_in_records(db: Database, project: str, erased: list[Note], blank: Blank) -> None:
    """Blank what nafuda itself recorded: _QUOTING_COLUMNS, the automatic journal and the injection log."""
    remove_traces(db, project, erased)
    _delete_replayable(db, project, lambda text: blank(text) != text)
    _blank_column(db, project, "sessions", "handover", lambda text: _blank_excerpts(text, blank))
    _blank_column(db, project, "tasks", "checks", lambda text: _blank_checks(text, blank))
    for table, column in _QUOTING_COLUMNS:
        _blank_column(db, project, table, column, blank)
    for entry in notes.select(db, "id IN (SELECT journal_entry FROM sessions WHERE project = ?)", project):
        rewrite_note(db, entry, blank(entry.text), entry.key)
    injected = (
        "SELECT digest, text FROM told_texts WHERE digest IN (SELECT digest FROM tellings WHERE project = ?)"
    )
    for digest, text in _blank_rows(db, injected, project, blank):
        db.update("told_texts", {"digest": digest}, {"text": text})


def _delete_replayable(db: Database, project: str, matches: Callable[[str], bool]) -> None:
    """Delete the matching undo records and receipts, which are of no use with a piece missing."""
    actions = "SELECT id, summary || ' ' || changes FROM review_actions WHERE project = ?"
    for action in [action for action, text in db.stream(actions, project) if matches(text)]:
        reviews.delete_action(db, action)
    receipts = (
        "SELECT token, key, answer FROM receipts"
        " WHERE answer IS NOT NULL AND token IN (SELECT id FROM tokens WHERE project = ?)"
    )
    matching = [(token, key) for token, key, answer in db.stream(receipts, project) if matches(answer)]
    for token, key in matching:
        # The key stays, so that a late retry cannot write the note again.
        db.update("receipts", {"token": token, "key": key}, {"request": None, "answer": None})


def _blank_excerpts(handover: str, blank: Blank) -> str:
    """Blank the prose in a session's `handover`."""
    excerpts = json.loads(handover)
    blanked = [each | {name: blank(each[name]) for name in ("asked", "ended", "left")} for each in excerpts]
    return handover if blanked == excerpts else dump_json(blanked)


def _blank_checks(checks: str, blank: Blank) -> str:
    return dump_json([each | {"output": blank(each["output"])} for each in json.loads(checks)])


def _blank_column(db: Database, project: str, table: str, column: str, blank: Blank) -> None:
    name = _ID_COLUMNS.get(table, "id")
    sql = f"SELECT {name}, {column} FROM {table} WHERE project = ?"
    for row, text in _blank_rows(db, sql, project, blank):
        db.update(table, {"project": project, name: row}, {column: text})


def _blank_rows(db: Database, sql: str, project: str, blank: Blank) -> list[tuple[str, str]]:
    """Return the (id, text) rows of a query that `blank` changes, with their new text."""
    return [(name, new) for name, text in db.stream(sql, project) if (new := blank(text)) != text]


def _remove_key_from_reasons(db: Database, note: Note) -> None:
    """Remove the note's key from the `reason` of the notes that it superseded."""
    replaced = {"superseded_by": note.id, "reason": f"superseded by {note.key}"}
    db.update("notes", replaced, {"reason": "superseded"})


def _blank_labelled_lines(text: str, labels: set[str]) -> str:
    if labels.isdisjoint(_LABEL.findall(text)):
        return text
    return "\n".join(line if labels.isdisjoint(_LABEL.findall(line)) else ERASED for line in text.split("\n"))
