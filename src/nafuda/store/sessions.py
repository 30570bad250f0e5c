"""Sessions of a client, each bound to one agent or to none."""

import json
from collections.abc import Sequence
from typing import Any

from nafuda.base.record import Record
from nafuda.store import notes
from nafuda.store.database import Database, dump_json, placeholders
from nafuda.store.notes import Note


class TurnExcerpts(Record):
    """What a session's journal entry may quote from one of its turns."""

    turn: str  # its id
    asked: str = ""  # empty if the prompt made no request of its own
    sender: str = ""  # of the prompt, unless that was a person
    files: tuple[str, ...] = ()
    ended: str = ""  # the answer's last statements, one on each line
    left: str = ""  # what the answer left to do and no later turn has settled, one item on each line
    branch: str | None = None
    is_follow_up: bool = False  # the request makes no sense without the one before it
    is_aside: bool = False  # it did not move the work on


class Session(Record):
    """The state that is kept between the hook calls of one session."""

    id: str
    agent: str | None  # its id
    client: str
    started_at: str
    seen_at: str
    ended_at: str | None = None
    attended: bool = True
    briefings: int = 0
    briefing_due: bool = True
    prompts: int = 0
    turn: str | None = None  # the id of the one in progress
    asked: str = ""  # the start of the first prompt
    files: tuple[str, ...] = ()
    outcome: str = ""  # the start of the last answer
    handover: tuple[TurnExcerpts, ...] = ()  # what the journal entry is made from, oldest first
    journal_entry: str | None = None
    # What has been injected, so that nothing is injected twice.
    notes_seen: tuple[str, ...] = ()
    mail_seen: int = 0
    skills_offered: tuple[str, ...] = ()
    recalled: tuple[str, ...] = ()  # the passages given unasked since the last briefing
    recalled_bytes: int = 0
    context_after: int = (
        0  # the seq of the last note before its context was emptied; it still has its later turns
    )
    last_event: str = ""
    last_wiring: str = ""
    mail_skipped: tuple[int, ...] = ()  # the seqs below mail_seen that it has yet to be given
    tool_bytes: int = 0  # added before the tool call that is under way
    is_idle: bool = False  # its last turn has ended, and no other has begun
    waiter: str = ""  # the id of the latest process to wait for its answers
    handled: tuple[str, ...] = ()  # a key for each of its latest events, so that none is recorded twice
    # Rules on a trigger. The first two hold "SUBAGENT RULE", where the subagent may be empty; the third, rules' ids.
    rules_given: tuple[str, ...] = ()
    rules_due: tuple[str, ...] = ()
    checks_due: tuple[str, ...] = ()  # at the end of the turn
    check_failures: int = 0  # that have been sent back in this turn

    def with_given(self, other: "Session") -> "Session":
        """Return the session with the other's account of what has been injected."""
        return self.replace(**{name: getattr(other, name) for name in _GIVEN_FIELDS})

    def without_turns(self) -> "Session":
        return self.replace(asked="", files=(), outcome="", handover=(), handled=())


_JSON_FIELDS = (
    *("files", "notes_seen", "skills_offered", "recalled", "mail_skipped", "handled"),
    *("rules_given", "rules_due", "checks_due"),
)
_GIVEN_FIELDS = (
    *("briefings", "briefing_due", "context_after", "notes_seen", "mail_seen", "mail_skipped"),
    *("skills_offered", "recalled", "recalled_bytes", "tool_bytes", "rules_given", "rules_due"),
)
_BOOLEAN_FIELDS = ("attended", "briefing_due", "is_idle")


def select(db: Database, where: str, *parameters: object) -> list[Session]:
    """Return the sessions that meet a SQL condition. For use within this package."""
    found = []
    for row in db.rows(f"SELECT {', '.join(Session._fields)} FROM sessions WHERE {where}", *parameters):
        values: dict[str, Any] = dict(zip(Session._fields, row, strict=True))
        values.update({name: tuple(json.loads(values[name])) for name in _JSON_FIELDS})
        values.update({name: bool(values[name]) for name in _BOOLEAN_FIELDS})
        values["handover"] = tuple(
            TurnExcerpts(**each | {"files": tuple(each["files"])}) for each in json.loads(values["handover"])
        )
        found.append(Session(**values))
    return found


def get(db: Database, project: str, session: str) -> Session | None:
    found = select(db, "project = ? AND id = ?", project, session)
    return found[0] if found else None


def get_many(db: Database, project: str, ids: Sequence[str]) -> dict[str, Session]:
    return {
        each.id: each for each in select(db, f"project = ? AND id IN ({placeholders(ids)})", project, *ids)
    }


def save(db: Database, project: str, session: Session) -> None:
    values = _to_row(session)
    db.upsert("sessions", {"project": project, "id": values.pop("id")}, values)


def load(db: Database, project: str, new: Sequence[Session]) -> None:
    """Store sessions that are not there yet."""
    db.load("sessions", ("project", *Session._fields), [(project, *_to_row(each).values()) for each in new])


def _to_row(session: Session) -> dict[str, object]:
    values = session.fields()
    values.update({name: dump_json(values[name]) for name in _JSON_FIELDS})
    values.update({name: int(values[name]) for name in _BOOLEAN_FIELDS})
    values["handover"] = dump_json([each.fields() for each in session.handover])
    return values


def list_latest(db: Database, project: str, agent: str | None, limit: int) -> list[Session]:
    """Return the latest sessions of the project or of one agent, newest first."""
    if agent:
        where = "project = ? AND agent = ? ORDER BY started_at DESC LIMIT ?"
        return select(db, where, project, agent, limit)
    return select(db, "project = ? ORDER BY started_at DESC LIMIT ?", project, limit)


def start_times(db: Database, project: str, ids: Sequence[str]) -> dict[str, str]:
    """Return when each of these sessions started, by its id."""
    sql = f"SELECT id, started_at FROM sessions WHERE project = ? AND id IN ({placeholders(ids)})"
    return dict(db.rows(sql, project, *ids)) if ids else {}


def list_by_prefix(db: Database, project: str, prefix: str) -> list[Session]:
    """Return up to two sessions whose id starts with the prefix, which is enough to tell if it is ambiguous."""
    return select(db, "project = ? AND SUBSTR(id, 1, ?) = ? LIMIT 2", project, len(prefix), prefix)


def list_active(db: Database, agent: str, since: str, until: str) -> list[Session]:
    """Return the agent's open sessions that were last seen between the two times."""
    return select(db, "agent = ? AND seen_at BETWEEN ? AND ? AND ended_at IS NULL", agent, since, until)


def latest_work_entry(db: Database, agent: str) -> str | None:
    """Return the id of the journal entry of the agent's latest attended session that changed files."""
    entry: str | None = db.value(
        "SELECT journal_entry FROM sessions WHERE agent = ? AND attended = 1 AND files <> '[]'"
        " AND journal_entry IS NOT NULL ORDER BY seen_at DESC LIMIT 1",
        agent,
    )
    return entry


def list_handover_turns(db: Database, session: Session) -> list[Note]:
    """Return the notes that hold the turns of a session's hand-over, erased ones too, as far as they are stored."""
    return notes.list_by_ids(db, [each.turn for each in session.handover])


def list_edits_under(db: Database, project: str, folder: str) -> list[tuple[str, str]]:
    """Return (path, agent id) for each file in the folder that a session has edited, the latest last."""
    sql = "SELECT files, agent FROM sessions WHERE project = ? AND files LIKE ? ORDER BY seen_at"
    rows = db.rows(sql, project, f"%{folder}%")
    return [(path, agent) for files, agent in rows for path in json.loads(files) if path.startswith(folder)]
