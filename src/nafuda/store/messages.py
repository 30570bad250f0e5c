"""Messages and their threads."""

from collections.abc import Sequence
from typing import Any

from nafuda.base.authors import AGENT, PERSON, UNKNOWN, Author
from nafuda.base.record import Record
from nafuda.store.database import Database, placeholders
from nafuda.store.sessions import Session


class Message(Record):
    """One message to one recipient."""

    id: str
    sender_type: str
    sender: str
    to: str
    kind: str
    subject: str
    text: str
    thread: str
    sent_at: str
    read_at: str | None = None
    wake: bool = False
    once: str | None = None  # the sender's idempotency key
    cause: str | None = None  # the message that woke its sender
    hops: int = 0  # its position in a chain of wake-ups
    seq: int = 0
    task: str | None = None
    about: str | None = None  # of a notice from nafuda: the id of the agent that it concerns
    tries: int = 0  # the runs that were given it and failed
    awaits_answer: bool = False  # it asked for work, or asked the person, and its sender has not heard back
    is_answer: bool = False  # to such a message; it is never answered itself
    session: str | None = None  # from which it was sent

    @property
    def author(self) -> Author:
        return Author(self.sender_type, self.sender)

    def as_json(self) -> dict[str, Any]:
        public = ("to", "kind", "subject", "text", "thread", "sent_at", "read_at", "wake", "task")
        header = {"id": self.id, "from": self.sender, "from_type": self.sender_type}
        return header | {name: getattr(self, name) for name in public}


class Envelope(Record):
    """As much of a message as is needed to choose which ones to show."""

    seq: int
    id: str
    task: str | None
    is_from_person: bool
    is_answer: bool


class Thread(Record):
    """A summary of one thread."""

    first: Message
    last: Message
    length: int
    unread: int  # by the reader
    recipients: tuple[str, ...] = ()  # of its first message


_COLUMNS = tuple("recipient" if name == "to" else name for name in Message._fields)
_BOOLEAN_FIELDS = ("wake", "awaits_answer", "is_answer")
_UNREAD = "project = ? AND recipient = ? AND read_at IS NULL"


def select(db: Database, where: str, *parameters: object) -> list[Message]:
    """Return the messages that meet a SQL condition. For use within this package."""
    rows = db.rows(f"SELECT {', '.join(_COLUMNS)} FROM messages WHERE {where}", *parameters)
    found = (Message(*row) for row in rows)
    return [each.replace(**{name: bool(getattr(each, name)) for name in _BOOLEAN_FIELDS}) for each in found]


def insert(db: Database, project: str, message: Message) -> None:
    load(db, project, [message])


def load(db: Database, project: str, new: Sequence[Message]) -> None:
    columns = [column for column in _COLUMNS if column != "seq"]
    rows = [[project, *(value for name, value in each.fields().items() if name != "seq")] for each in new]
    db.load("messages", ("project", *columns), rows)


def update(db: Database, message: Message, **changes: object) -> Message:
    """Change some of a stored message's fields, and return it as it now is."""
    values = {name: int(value) if isinstance(value, bool) else value for name, value in changes.items()}
    db.update("messages", {"id": message.id}, values)
    return message.replace(**changes)


def get(db: Database, project: str, message_id: str) -> Message | None:
    return next(iter(select(db, "id = ? AND project = ?", message_id, project)), None)


def list_by_idempotency_key(db: Database, project: str, sender: str, key: str) -> list[Message]:
    found = select(db, "project = ? AND sender = ? AND once = ?", project, sender, key)
    return sorted(found, key=lambda message: message.seq)


def list_unread(
    db: Database, project: str, recipient: str, *, after: int = 0, limit: int = 2**31
) -> list[Message]:
    """Return the recipient's unread messages with a seq above `after`, oldest first."""
    return select(db, f"{_UNREAD} AND seq > ? ORDER BY seq LIMIT ?", project, recipient, after, limit)


def list_envelopes(db: Database, project: str, recipient: str, after: int = 0) -> list[Envelope]:
    """Return the envelopes of the recipient's unread messages with a seq above `after`, oldest first."""
    columns = "seq, id, task, sender_type, is_answer"
    sql = f"SELECT {columns} FROM messages WHERE {_UNREAD} AND seq > ? ORDER BY seq"
    return [
        Envelope(seq, message, task, sender_type == PERSON.type, bool(is_answer))
        for seq, message, task, sender_type, is_answer in db.rows(sql, project, recipient, after)
    ]


def open_envelopes(db: Database, envelopes: Sequence[Envelope]) -> list[Message]:
    """Return the whole messages, in the same order."""
    seqs = [each.seq for each in envelopes]
    found = select(db, f"seq IN ({placeholders(seqs)})", *seqs) if seqs else []
    return sorted(found, key=lambda message: seqs.index(message.seq))


def count_unread(db: Database, project: str, recipient: str) -> int:
    return int(db.value(f"SELECT COUNT(*) FROM messages WHERE {_UNREAD}", project, recipient))


def list_received(db: Database, project: str, recipient: str) -> list[Message]:
    return select(db, "project = ? AND recipient = ? ORDER BY seq", project, recipient)


def mark_read(db: Database, ids: list[str], now: str) -> None:
    """Mark messages as read, and their tasks as stale."""
    unread = f"read_at IS NULL AND id IN ({placeholders(ids)})"
    db.execute(f"UPDATE tasks SET is_stale = 1 WHERE id IN (SELECT task FROM messages WHERE {unread})", *ids)
    db.execute(f"UPDATE messages SET read_at = ? WHERE {unread}", now, *ids)


def mark_unread(db: Database, ids: Sequence[str]) -> None:
    """Let those of these messages that belong to an open task wake their recipient again."""
    is_open = "task IN (SELECT id FROM tasks WHERE ended_at IS NULL)"
    where = f"wake = 1 AND id IN ({placeholders(ids)}) AND {is_open}"
    db.execute(f"UPDATE messages SET read_at = NULL WHERE {where}", *ids)


def has_stale_task(db: Database, project: str) -> bool:
    """Return whether any task's mail has changed. This spares a hook the import of `tasks`."""
    return bool(
        db.value("SELECT 1 FROM tasks WHERE project = ? AND ended_at IS NULL AND is_stale = 1", project)
    )


def agents_to_wake(db: Database, project: str) -> set[str]:
    """Return the names of the agents that have unread mail which asks for a wake-up."""
    mail = "SELECT 1 FROM messages WHERE project = a.project AND recipient = a.name AND wake = 1 AND read_at IS NULL"
    rows = db.rows(f"SELECT name FROM agents a WHERE project = ? AND EXISTS ({mail})", project)
    return {name for (name,) in rows}


def list_waking(
    db: Database, project: str, recipient: str, *, hops: int, tries: int, limit: int
) -> list[Message]:
    """Return the oldest unread messages that ask for a wake-up and are below both limits."""
    where = f"{_UNREAD} AND wake = 1 AND hops < ? AND tries < ? ORDER BY seq LIMIT ?"
    return select(db, where, project, recipient, hops, tries, limit)


def list_delegated(db: Database, project: str, agent: str, session: Session) -> list[Message]:
    """Return the waking messages that a session has sent, in the tasks that had not ended when it began.

    A task that its agent has opened since, from no session that is known, counts as the session's.
    """
    recent = "FROM tasks WHERE project = ? AND (ended_at IS NULL OR ended_at >= ?)"
    where = (
        f"task IN (SELECT id {recent}) AND wake = 1 AND sender_type = ? AND sender = ?"
        f" AND (session = ? OR (session IS NULL AND sent_at >= ? AND id IN (SELECT message {recent})))"
    )
    began = session.started_at
    return select(db, where, project, began, AGENT, agent, session.id, began, project, began)


def record_try(db: Database, ids: tuple[str, ...], hops: int) -> list[int]:
    """Count a try for each of these messages that could still wake its recipient, and return their counts."""
    where = f"wake = 1 AND read_at IS NULL AND hops < ? AND id IN ({placeholders(ids)})"
    db.execute(f"UPDATE messages SET tries = tries + 1 WHERE {where}", hops, *ids)
    return [tries for (tries,) in db.rows(f"SELECT tries FROM messages WHERE {where}", hops, *ids)]


def reset_tries(db: Database, project: str, recipient: str) -> None:
    """Let the recipient's unread messages wake it again."""
    db.execute(f"UPDATE messages SET tries = 0 WHERE {_UNREAD} AND wake = 1", project, recipient)


def list_threads(db: Database, project: str, reader: str, party: str | None, limit: int) -> list[Thread]:
    """Return the threads with mail that `reader` has not read, then the rest, each group latest first.

    With a `party`, only the threads in which it sent or received a message.
    """
    having = " HAVING SUM(CASE WHEN ? IN (sender, recipient) THEN 1 ELSE 0 END) > 0" if party else ""
    unread = "CASE WHEN recipient = ? AND read_at IS NULL THEN 1 ELSE 0 END"
    rows = db.rows(
        f"SELECT MIN(seq), MAX(seq), COUNT(*), SUM({unread}) FROM messages WHERE project = ?"
        f" GROUP BY thread{having} ORDER BY MAX({unread}) DESC, MAX(seq) DESC LIMIT ?",
        *(reader, project, *([party] if party else []), reader, limit),
    )
    ends = [seq for row in rows for seq in row[:2]]
    by_seq = {message.seq: message for message in select(db, f"seq IN ({placeholders(ends)})", *ends)}
    return [Thread(by_seq[first], by_seq[last], length, int(unread)) for first, last, length, unread in rows]


def list_by_thread(db: Database, project: str, thread_id: str) -> list[Message]:
    return select(db, "thread = ? AND project = ? ORDER BY seq", thread_id, project)


def list_by_task(db: Database, task: str) -> list[Message]:
    return select(db, "task = ? ORDER BY seq", task)


def replace_in_unread(db: Database, message: str, old: str, new: str) -> None:
    """Replace a piece of a message's text, unless the message has been read."""
    sql = "UPDATE messages SET text = REPLACE(text, ?, ?) WHERE id = ? AND read_at IS NULL"
    db.execute(sql, old, new, message)


def sender_of(db: Database, project: str, ids: Sequence[str]) -> Author:
    """Return who sent these messages. They count as a person's only if all of them are."""
    senders = [message.author for each in ids if (message := get(db, project, each))]
    return min(senders, key=lambda author: author.is_person, default=Author(UNKNOWN, UNKNOWN))
