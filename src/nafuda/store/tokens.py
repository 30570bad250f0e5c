"""Tokens for `nafuda serve`, and the receipts of the writes made with them.

Only a digest of a token's secret is stored. A receipt is saved in its write's own transaction, under the token and
an idempotency key, so that a retry gets the first answer and writes nothing.
"""

from typing import Any

from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.store.database import Database

RECEIPT_SECONDS = clock.DAY
MAX_RECEIPTS_PER_TOKEN = 5000


class Token(Record):
    id: str
    project: str
    type: str  # of its author
    name: str
    agent: str | None  # its id, so that the token outlasts a change of name
    read_only: bool
    created_at: str
    expires_at: str | None = None
    revoked_at: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self.fields().items() if name != "agent"}


class Receipt(Record):
    """A write's request and answer. Both are None once a note that it held has been erased."""

    request: str | None
    answer: str | None


_COLUMNS = ", ".join("COALESCE(a.name, t.name)" if name == "name" else f"t.{name}" for name in Token._fields)


def _select(db: Database, where: str, *parameters: object) -> list[Token]:
    sql = f"SELECT {_COLUMNS} FROM tokens t LEFT JOIN agents a ON a.id = t.agent WHERE {where}"
    tokens = (Token(*row) for row in db.rows(sql, *parameters))
    return [token.replace(read_only=bool(token.read_only)) for token in tokens]


def insert(db: Database, token: Token, digest: str) -> None:
    db.insert("tokens", {**token.fields(), "read_only": int(token.read_only), "digest": digest})


def get_by_digest(db: Database, digest: str) -> Token | None:
    return next(iter(_select(db, "t.digest = ?", digest)), None)


def list_by_project(db: Database, project: str) -> list[Token]:
    return _select(db, "t.project = ? ORDER BY t.created_at, t.id", project)


def revoke(db: Database, token: Token, now: str) -> Token:
    db.update("tokens", {"id": token.id}, {"revoked_at": now})
    return token.replace(revoked_at=now)


def revoke_by_agent(db: Database, agent: str, now: str) -> None:
    db.execute("UPDATE tokens SET revoked_at = ? WHERE agent = ? AND revoked_at IS NULL", now, agent)


def get_receipt(db: Database, token: str, key: str) -> Receipt | None:
    row = db.row("SELECT request, answer FROM receipts WHERE token = ? AND key = ?", token, key)
    return Receipt(*row) if row else None


def save_receipt(db: Database, token: str, key: str, receipt: Receipt, now: str) -> None:
    """Store a receipt, and delete those that are too old or too many."""
    number = (db.value("SELECT MAX(number) FROM receipts WHERE token = ?", token) or 0) + 1
    db.insert(
        "receipts", {"token": token, "key": key, "number": number, "created_at": now, **receipt.fields()}
    )
    if number > MAX_RECEIPTS_PER_TOKEN:
        db.execute(
            "DELETE FROM receipts WHERE token = ? AND number <= ?", token, number - MAX_RECEIPTS_PER_TOKEN
        )
    old = "SELECT token, key FROM receipts WHERE created_at < ?"
    if db.dialect == "postgres":
        old += " FOR UPDATE SKIP LOCKED"  # another project's write may be deleting them
    db.execute(f"DELETE FROM receipts WHERE (token, key) IN ({old})", clock.shift(now, -RECEIPT_SECONDS))
