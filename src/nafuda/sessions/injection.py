"""What a session is given, and recording that it was.

Composing a reply only reads: it yields injections, and a session that has them marked as seen. `record` makes the
writes that follow from them, in the same transaction if the store can be written, and otherwise later.
"""

from collections.abc import Iterable

from nafuda.backend.context import Context
from nafuda.memory import scopes
from nafuda.sessions import mail
from nafuda.sessions.briefing import Briefing, assemble
from nafuda.sessions.given import GivenText
from nafuda.store import injections, notes, rules, turns
from nafuda.store.sessions import Session

# The occasions of injections that are not briefings. A briefing's is "briefing", or the source of its start.
PROMPT, TOOL, SKILLS, SUBAGENT, RECALLED = "prompt", "tool", "skills", "subagent", turns.RECALLED
WAKE, DENIED, WARNED = "wake", "denied", "warned"  # a run's mail and instructions; the guard's two answers
RULES, ASKED, CHECK = "rules", "asked", "check"  # of rules on a trigger: bodies, a question, a failed check
NOT_BRIEFINGS = (
    PROMPT,
    TOOL,
    SKILLS,
    SUBAGENT,
    WAKE,
    DENIED,
    WARNED,
    RULES,
    ASKED,
    CHECK,
    *turns.RECALL_OCCASIONS,
)


def compose_briefing(
    ctx: Context, session: Session, occasion: str, given: str = ""
) -> tuple[Briefing, GivenText, Session]:
    """Return a briefing, its injection, and the session marked as briefed.

    `given` is the text of a briefing that the session already has. It is logged in place of the new text.
    """
    briefing = assemble(ctx)
    injection = GivenText(occasion, given or briefing.text, tuple(briefing.notes))
    if not session.briefings:
        injection, session = (
            injection.replace(lapsing=tuple(briefing.lapsing)),
            mail.mark_briefed(ctx, session),
        )
    session = session.replace(
        briefings=session.briefings + 1,
        briefing_due=False,
        notes_seen=injection.notes,
        skills_offered=(),
        recalled=(),
        recalled_bytes=0,
        context_after=notes.latest_seq(ctx.db),
    )
    return briefing, injection, session


def record(ctx: Context, session: Session, given: Iterable[GivenText]) -> None:
    """Log the injections, use up their lease warnings, count their rules, and keep their mail from starting a run."""
    for each in given:
        if each.lapsing:  # the ids may come from a client, which has no say in other agents' notes
            own = notes.list_live(ctx.db, scopes.for_briefing(ctx))
            notes.record_warning(ctx.db, [note.id for note in own if note.id in each.lapsing])
        if each.mail:
            mail.record_handling(ctx, session, each.mail)
        rules.count_firings(ctx.db, ctx.project.id, each.rules, ctx.now)
        injections.add(
            ctx.db, ctx.project.id, session.id, ctx.now, each.occasion, each.text, list(each.notes)
        )
        injections.prune(ctx.db, ctx.project.id, ctx.settings.number("review.tellings"))


def last_injected(ctx: Context, session: Session) -> str:
    """Return all that was injected for the session's latest event."""
    logged = injections.list_by_session(ctx.db, ctx.project.id, session.id)
    others = (turns.SEARCHED, WAKE, DENIED, WARNED, ASKED, CHECK)
    return "".join(text for time, kind, text, _ in logged if time >= session.seen_at and kind not in others)
