"""Telling a session something: what that counts as, and the record of it."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.sessions import briefing as assembly
from nafuda.sessions.briefing import Briefing
from nafuda.store import injections, messages, notes
from nafuda.store.sessions import Session


def inject_briefing(
    ctx: Context, session: Session, occasion: str, given: str = ""
) -> tuple[Briefing, Session]:
    """`given` is a briefing that the session already has, and that only needs to be put on record."""
    briefing = assembly.assemble(ctx)
    if not session.briefings:
        notes.record_warning(ctx.db, briefing.lapsing)
        session = session.replace(mail_seen=messages.latest_seq(ctx.db))
    log_injection(ctx, session, occasion, given or briefing.text, briefing.notes)
    return briefing, session.replace(
        briefings=session.briefings + 1,
        briefing_due=False,
        notes_seen=tuple(briefing.notes),
        skills_offered=(),
    )


def log_injection(ctx: Context, session: Session, occasion: str, text: str, note_ids: list[str]) -> None:
    if text:
        injections.add(ctx.db, ctx.project.id, session.id, ctx.now, occasion, text, note_ids)
        injections.prune(ctx.db, ctx.project.id, ctx.settings.number("review.tellings"))
