"""Injecting context into a session, and logging it."""

from nafuda.backend.context import Context
from nafuda.sessions import mail
from nafuda.sessions.briefing import Briefing, assemble
from nafuda.store import injections, notes, turns
from nafuda.store.sessions import Session

# The occasions of injections that are not briefings. A briefing's is "briefing", or the source of its start.
PROMPT, TOOL, SKILLS, SUBAGENT, RECALLED = "prompt", "tool", "skills", "subagent", turns.RECALLED
WAKE, DENIED, WARNED = "wake", "denied", "warned"  # a run's mail and instructions; the guard's two answers
NOT_BRIEFINGS = (PROMPT, TOOL, SKILLS, SUBAGENT, WAKE, DENIED, WARNED, *turns.RECALL_OCCASIONS)


def inject_briefing(
    ctx: Context, session: Session, occasion: str, given: str = ""
) -> tuple[Briefing, Session]:
    """Assemble and log a briefing, and return it with the session marked as briefed.

    `given` is the text of a briefing that the session already has. It is logged in place of the new text.
    """
    briefing = assemble(ctx)
    if not session.briefings:
        notes.record_warning(ctx.db, briefing.lapsing)
        session = mail.mark_briefed(ctx, session)
    log_injection(ctx, session, occasion, given or briefing.text, briefing.notes)
    return briefing, session.replace(
        briefings=session.briefings + 1,
        briefing_due=False,
        notes_seen=tuple(briefing.notes),
        skills_offered=(),
        recalled=(),
        recalled_bytes=0,
        context_after=notes.latest_seq(ctx.db),
    )


def log_injection(ctx: Context, session: Session, occasion: str, text: str, note_ids: list[str]) -> None:
    if text:
        injections.add(ctx.db, ctx.project.id, session.id, ctx.now, occasion, text, note_ids)
        injections.prune(ctx.db, ctx.project.id, ctx.settings.number("review.tellings"))


def last_injected(ctx: Context, session: Session) -> str:
    """Return all that was injected for the session's latest event."""
    logged = injections.list_by_session(ctx.db, ctx.project.id, session.id)
    others = (turns.SEARCHED, WAKE, DENIED, WARNED)
    return "".join(text for time, kind, text, _ in logged if time >= session.seen_at and kind not in others)
