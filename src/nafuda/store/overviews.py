"""Summaries across a project, for a person who looks over it."""

from nafuda.base.record import Record
from nafuda.store import messages
from nafuda.store.database import Database, marks
from nafuda.store.messages import Message


class Thread(Record):
    first: Message
    last: Message
    length: int
    unread: int  # by the reader


class Spending(Record):
    agent: str
    runs: int
    tokens: int | None  # None where no run reported any
    cost: float | None


def threads(db: Database, project: str, reader: str, party: str | None, limit: int) -> list[Thread]:
    """Those with mail that the reader has not read come first, then the latest. `party` sent or got a message."""
    having = " HAVING SUM(CASE WHEN ? IN (sender, recipient) THEN 1 ELSE 0 END) > 0" if party else ""
    unread = "CASE WHEN recipient = ? AND read_at IS NULL THEN 1 ELSE 0 END"
    rows = db.rows(
        f"SELECT MIN(seq), MAX(seq), COUNT(*), SUM({unread}) FROM messages WHERE project = ?"
        f" GROUP BY thread{having} ORDER BY MAX({unread}) DESC, MAX(seq) DESC LIMIT ?",
        *(reader, project, *([party] if party else []), reader, limit),
    )
    ends = [seq for row in rows for seq in row[:2]]
    by_seq = {message.seq: message for message in messages.select(db, f"seq IN ({marks(ends)})", *ends)}
    return [Thread(by_seq[first], by_seq[last], length, int(unread)) for first, last, length, unread in rows]


def thread(db: Database, project: str, thread_id: str) -> list[Message]:
    return messages.select(db, "thread = ? AND project = ? ORDER BY seq", thread_id, project)


def spending(db: Database, project: str, since: str) -> list[Spending]:
    """By agent, of the runs that started after that moment; the dearest first."""
    rows = db.rows(
        "SELECT name, COUNT(*), SUM(tokens), SUM(cost) FROM runs JOIN agents ON agents.id = runs.agent"
        " WHERE runs.project = ? AND started_at > ? GROUP BY name"
        " ORDER BY COALESCE(SUM(cost), 0) DESC, COUNT(*) DESC, name",
        *(project, since),
    )
    return [
        Spending(name, runs, None if tokens is None else int(tokens), cost)
        for name, runs, tokens, cost in rows
    ]
