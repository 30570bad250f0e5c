"""What recent writes answered, by token and idempotency key. Each is stored in its write's own transaction."""

from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.store.database import Database

KEPT_FOR = clock.DAY
KEPT_PER_TOKEN = 5000


class Receipt(Record):
    """Both are None once a note that it held has been erased."""

    request: str | None
    answer: str | None


def get(db: Database, token: str, key: str) -> Receipt | None:
    row = db.row("SELECT request, answer FROM receipts WHERE token = ? AND key = ?", token, key)
    return Receipt(*row) if row else None


def put(db: Database, token: str, key: str, receipt: Receipt, now: str) -> None:
    number = (db.value("SELECT MAX(number) FROM receipts WHERE token = ?", token) or 0) + 1
    db.insert(
        "receipts", {"token": token, "key": key, "number": number, "created_at": now, **receipt.fields()}
    )
    if number > KEPT_PER_TOKEN:
        db.execute("DELETE FROM receipts WHERE token = ? AND number <= ?", token, number - KEPT_PER_TOKEN)
    db.execute("DELETE FROM receipts WHERE created_at < ?", clock.shift(now, -KEPT_FOR))
