"""Giving a session passages from its agent's archive and earlier turns, unasked."""

from nafuda.backend.context import Context
from nafuda.store.sessions import Session


def for_edit(ctx: Context, session: Session, paths: tuple[str, ...]) -> tuple[str, Session]:
    """Return the archived notes that cite these files, as logged text, and the session with them marked as given."""
    return "", session
