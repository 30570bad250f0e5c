"""What each audit found when it last ran."""

from nafuda.store.database import Database


def counts(db: Database, project: str, audit: str) -> dict[str, int]:
    rows = db.rows("SELECT key, count FROM findings WHERE project = ? AND audit = ?", project, audit)
    return {key: count for key, count in rows}  # noqa: C416


def replace(db: Database, project: str, audit: str, found: dict[str, int]) -> None:
    db.execute("DELETE FROM findings WHERE project = ? AND audit = ?", project, audit)
    rows = [(project, audit, key, count) for key, count in found.items()]
    db.load("findings", ("project", "audit", "key", "count"), rows)


def settings_approved_at(db: Database, project: str, path: str) -> str | None:
    sql = "SELECT MAX(approved_at) FROM approved_files WHERE project = ? AND path = ? AND text IS NOT NULL"
    moment: str | None = db.value(sql, project, path)
    return moment
