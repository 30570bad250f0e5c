"""A session's life, as its client's hooks report it."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base import clock, events
from nafuda.base.authors import AGENT, NAFUDA, Author
from nafuda.base.errors import IdentityUnclear
from nafuda.base.events import MAX_HOOK_OUTPUT_BYTES, Event, Reply
from nafuda.base.record import Record
from nafuda.base.text import size
from nafuda.memory import lifetimes, reading, scopes
from nafuda.memory.lifetimes import expire_due
from nafuda.sessions import binding, injection
from nafuda.sessions import briefing as assembly
from nafuda.sessions.briefing import Briefing
from nafuda.store import projects, reviews, sessions
from nafuda.store.sessions import Session

_ECHO_SECONDS = 30  # within which a second wiring reports the same event
_SKILLS_SHARE = 5  # a fifth of a prompt's bytes is kept from the news, for skills
_REVIEW_NOTICE = (
    "nafuda: a review is overdue; agents rely on notes that no person has read. Run `nafuda review`."
)


class SkillRoom(Record):
    """What is needed to match skills, which are files in the caller's checkout."""

    folders: list[str]
    bytes: int
    offered: tuple[str, ...]
    refresh: bool  # look for new and edited files


class EventResult(Record):
    reply: Reply = Reply()
    agent: str | None = None
    briefing: str = ""  # if the reply holds one: what of it may be kept for when the store is out of reach
    approved_digests: dict[str, str] | None = None  # to compare with the checkout's files
    skills: SkillRoom | None = None
    warning: str = ""  # for nafuda's log


@operation("sessions.prospect", who=ANYONE)
def agent_for_new_session(ctx: Context) -> str | None:
    """Whom a session would be if the caller began one now."""
    agent = binding.prospect(ctx)
    return agent.name if agent else None


@operation("sessions.handle", writes=True, who=ANYONE, before=expire_due)
def handle(ctx: Context, event: Event) -> EventResult:
    if event.session == events.DRY_RUN_SESSION:
        return _rehearse(ctx)
    try:
        session = binding.bind(ctx, event)
        if _is_echo(ctx, session, event):
            return EventResult()
        _ = ctx.caller
    except IdentityUnclear as error:
        return _without_identity(ctx, event, str(error))
    answer, session = _HANDLERS.get(event.kind, _nothing)(ctx, _touched(ctx, session, event), event)
    sessions.save(ctx.db, ctx.project.id, session)
    return answer.replace(agent=ctx.agent.name)


@operation("sessions.offer_skills", writes=True)
def offer_skills(ctx: Context, text: str, paths: list[str]) -> None:
    """Record that these skills were put before the caller's session, in these words."""
    if session := sessions.get(ctx.db, ctx.project.id, ctx.caller.session or ""):
        sessions.save(
            ctx.db, ctx.project.id, session.replace(skills_offered=(*session.skills_offered, *paths))
        )
        injection.log_injection(ctx, session, "skills", text, [])


def _rehearse(ctx: Context) -> EventResult:
    agent = binding.prospect(ctx) or next(iter(ctx.team), None)
    if agent is None:
        return EventResult(
            Reply(notice="nafuda: this project has no agent. Add one with `nafuda agent add`.")
        )
    return EventResult(Reply(context=assembly.assemble(ctx.acting(Author(AGENT, agent.name), agent)).text))


def _start(ctx: Context, session: Session, event: Event) -> tuple[EventResult, Session]:
    answer, session = EventResult(), session.replace(briefing_due=True)
    if event.takes_context:
        answer, session = _brief(ctx, session, event.source[:40] or "startup")
        session = session.replace(briefing_due=not event.keeps_context)
    if event.source != "compact":
        answer = answer.replace(approved_digests=projects.approved_digests(ctx.db, ctx.project.id))
        if session.attended and _review_is_overdue(ctx):
            answer = answer.replace(reply=answer.reply.replace(notice=_REVIEW_NOTICE))
    return answer, session


def _review_is_overdue(ctx: Context) -> bool:
    cutoff = clock.shift(ctx.now, -ctx.settings.seconds("review.every"))
    fleet = [
        *map(scopes.of_agent, ctx.team),
        *(scopes.resolve(ctx, at) for at in (scopes.PROJECT, scopes.GLOBAL)),
    ]
    return reviews.is_overdue(ctx.db, ctx.project.id, fleet, cutoff)


def _brief(ctx: Context, session: Session, occasion: str, given: str = "") -> tuple[EventResult, Session]:
    briefing, session = injection.inject_briefing(ctx, session, occasion, given)
    return EventResult(Reply(context="" if given else briefing.text), briefing=_lasting(briefing)), session


def _lasting(briefing: assembly.Briefing) -> str:
    """Without the notes that end by the clock or the checkout, since nothing would take them out of a copy."""
    labels = tuple(f" [{key} " for key in briefing.passing)
    return "".join(line for line in briefing.text.splitlines(True) if not line.startswith(labels, 1))


def _prompt(ctx: Context, session: Session, event: Event) -> tuple[EventResult, Session]:
    from nafuda.memory import journal
    from nafuda.sessions import prompt

    if event.in_subagent:
        return EventResult(), session
    answer = EventResult()
    if session.briefing_due:
        answer, session = _brief(ctx, session, "briefing", event.briefing)
    opening = answer.reply.context
    room = ctx.settings.number("ceilings.prompt")
    if size(opening) <= MAX_HOOK_OUTPUT_BYTES:
        room = min(room, MAX_HOOK_OUTPUT_BYTES - size(opening))
    text, told, session = prompt.gather(
        ctx, session.replace(prompts=session.prompts + 1), room - room // _SKILLS_SHARE
    )
    injection.log_injection(ctx, session, "prompt", text, told)
    if not session.asked and ctx.settings.flag("journal.automatic"):
        session = journal.update(ctx, session.replace(asked=journal.excerpt(event.text)))
    folders = ctx.settings.items("skills.folders")
    # Every start empties skills_offered, so a resumed session looks for new skills as a new one does.
    skills = SkillRoom(folders, room - size(text), session.skills_offered, not session.skills_offered)
    return answer.replace(reply=Reply(context=opening + text), skills=skills), session


def _after_tool(ctx: Context, session: Session, event: Event) -> tuple[EventResult, Session]:
    from nafuda.memory import journal

    files = tuple(dict.fromkeys((*session.files, *event.edits)))[: journal.MAX_FILES]
    return EventResult(), session if files == session.files else journal.update(
        ctx, session.replace(files=files)
    )


def _turn_end(ctx: Context, session: Session, event: Event) -> tuple[EventResult, Session]:
    from nafuda.memory import journal

    lifetimes.track_branch(ctx)
    if event.in_subagent or not event.text.strip() or not ctx.settings.flag("journal.automatic"):
        return EventResult(), session
    return EventResult(), journal.update(ctx, session.replace(outcome=journal.excerpt(event.text)))


def _subagent_start(ctx: Context, session: Session, event: Event) -> tuple[EventResult, Session]:
    text = assembly.for_subagent(ctx)
    injection.log_injection(ctx, session, "subagent", text, [])
    return EventResult(Reply(context=text)), session


def _nothing(ctx: Context, session: Session, event: Event) -> tuple[EventResult, Session]:
    return EventResult(), session


_HANDLERS = {
    events.START: _start,
    events.PROMPT: _prompt,
    events.AFTER_TOOL: _after_tool,
    events.TURN_END: _turn_end,
    events.SUBAGENT_START: _subagent_start,
}


def _without_identity(ctx: Context, event: Event, why: str) -> EventResult:
    """A session that was given a name and never got that identity is stopped. Any other is only told."""
    notice = f"nafuda: {why}"
    session = sessions.get(ctx.db, ctx.project.id, event.session)
    if session and _is_echo(ctx, session, event):
        return EventResult()
    due = event.kind == events.START or session is None or session.briefing_due
    tell = due and not ctx.hints.named and event.kind in (events.START, events.PROMPT) and event.takes_context
    if session:
        sessions.save(
            ctx.db, ctx.project.id, _touched(ctx, session, event).replace(briefing_due=due and not tell)
        )
    if event.kind == events.PROMPT and ctx.hints.named:
        names_another = any(agent.name == ctx.hints.named.lower() for agent in ctx.team)
        return EventResult(Reply(refusal=notice) if due or names_another else Reply(notice=notice))
    if tell:
        context = f"{events.BRIEFING_HEADING}{notice} Until then nothing is loaded, remembered or sent.\n"
        return EventResult(Reply(context=context, notice=notice), warning=why)
    if event.kind == events.START and ctx.hints.named:
        return EventResult(Reply(notice=notice), warning=why)
    return EventResult()


def _is_echo(ctx: Context, session: Session, event: Event) -> bool:
    """Whether another wiring of the same client has just reported this very event."""
    same_event = event.fingerprint and event.fingerprint == session.last_event
    recent = abs(clock.seconds_between(session.seen_at, ctx.now)) < _ECHO_SECONDS
    return bool(same_event and recent and event.wiring != session.last_wiring)


def _touched(ctx: Context, session: Session, event: Event) -> Session:
    ended_at = ctx.now if event.kind == events.END else None
    return session.replace(
        seen_at=ctx.now, ended_at=ended_at, last_event=event.fingerprint, last_wiring=event.wiring
    )


@operation("agents.brief", before=expire_due)
def brief(ctx: Context) -> Briefing:
    briefing = assembly.assemble(ctx)
    if briefing.lapsing and ctx.author.type == AGENT and not ctx.caller.session:
        lifetimes.record_warning_day(ctx, reading.list_visible(ctx))
    return briefing


@operation("agents.largest_briefing", who=ANYONE)
def max_briefing_bytes(ctx: Context) -> int:
    return max((sum(assembly.ceilings(ctx.acting(NAFUDA, agent)).values()) for agent in ctx.team), default=0)
