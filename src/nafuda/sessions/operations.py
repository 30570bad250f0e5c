"""Operations on sessions: binding one to an agent, handling its events, and giving a briefing."""

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base import clock, events
from nafuda.base.authors import AGENT, NAFUDA, Author
from nafuda.base.errors import IdentityUnclear
from nafuda.base.events import Event, Reply
from nafuda.memory import lifetimes, reading
from nafuda.memory.lifetimes import expire_due
from nafuda.sessions import briefing, guard, injection, notices, subscribers
from nafuda.sessions.briefing import Briefing
from nafuda.sessions.subscribers import EventResult
from nafuda.store import sessions
from nafuda.store.agents import Agent
from nafuda.store.sessions import Session

_DUPLICATE_SECONDS = 30  # within which a second wiring reports the same event
_ACTIVITY_SECONDS = 30  # tool calls are recorded as activity at most this often, so that most only read


@operation("sessions.handle", writes=True, who=ANYONE, session_only=True, before=expire_due)
def handle(ctx: Context, event: Event) -> EventResult:
    """Handle an event, once. Those of tools come here only after an edit."""
    if event.session == events.DRY_RUN_SESSION:
        return EventResult(_dry_run(ctx))
    try:
        session = _bind(ctx, event)
        if _is_duplicate(ctx, session, event):
            return EventResult()
        _ = ctx.caller
    except IdentityUnclear as error:
        return _handle_without_identity(ctx, event, str(error))
    if _is_retry(session, event):
        return EventResult(Reply(context=injection.last_injected(ctx, session).removeprefix(event.briefing)))
    state = subscribers.publish(ctx, event, _record_event(ctx, session, event), Reply())
    sessions.save(ctx.db, ctx.project.id, state.session)
    return state.result


@operation("tool_calls.check", who=ANYONE)
def check_tool_call(ctx: Context, event: Event) -> Reply:
    """Say whether a tool may run, and add new mail to its call. With nothing to add, this only reads."""
    try:
        session = _bind(ctx, event)
        _ = ctx.caller
    except IdentityUnclear:
        return Reply()  # this was reported at the session's start, and a refusal would hold up the person
    reply = guard.check(ctx, event) if event.edits else Reply()
    if _is_retry(session, event):
        return reply.extend(context=injection.last_injected(ctx, session))
    if not (reply.refusal or _is_duplicate(ctx, session, event)):
        injection.log_injection(ctx, session, injection.WARNED, reply.context, [])
        state = subscribers.publish(ctx, event, session, reply)
        if state.session != session:
            sessions.save(ctx.db, ctx.project.id, _record_event(ctx, state.session, event))
            return state.result.reply
    if abs(clock.seconds_between(session.seen_at, ctx.now)) > _ACTIVITY_SECONDS:
        sessions.save(ctx.db, ctx.project.id, session.replace(seen_at=ctx.now, ended_at=None))
    return reply


@operation("sessions.offer_skills", writes=True, session_only=True)
def record_skills_offered(ctx: Context, text: str, paths: list[str]) -> None:
    """Record that these skills were injected into the caller's session, as this text."""
    if session := sessions.get(ctx.db, ctx.project.id, ctx.caller.session or ""):
        session = session.replace(skills_offered=(*session.skills_offered, *paths))
        sessions.save(ctx.db, ctx.project.id, session)
        injection.log_injection(ctx, session, injection.SKILLS, text, [])


@operation("tool_calls.record_denial", writes=True, session_only=True)
def record_denial(ctx: Context, text: str) -> None:
    """Record why the guard denied a call of the caller's session."""
    if session := sessions.get(ctx.db, ctx.project.id, ctx.caller.session or ""):
        injection.log_injection(ctx, session, injection.DENIED, text, [])


@operation("turns.announce", who=ANYONE)
def announce_turns(ctx: Context) -> str:
    """Return the line that tells the person that turns are kept, if that is still to be said."""
    return notices.turns_kept(ctx)


@operation("sessions.prospect", who=ANYONE)
def agent_for_new_session(ctx: Context) -> str | None:
    """Return the name of the agent that a new session would be bound to."""
    agent = _resolve_agent(ctx)
    return agent.name if agent else None


@operation("agents.brief", before=expire_due)
def brief(ctx: Context) -> Briefing:
    """Return the caller's briefing, outside any hook."""
    assembled = briefing.assemble(ctx)
    if assembled.lapsing and ctx.author.type == AGENT and not ctx.caller.session:
        lifetimes.record_warning_day(ctx, reading.list_visible(ctx))
    return assembled


@operation("agents.largest_briefing", who=ANYONE)
def max_briefing_bytes(ctx: Context) -> int:
    """Return the highest ceiling of any agent's briefing."""
    return max(
        (sum(briefing.ceilings(ctx.with_caller(NAFUDA, agent)).values()) for agent in ctx.team), default=0
    )


def _bind(ctx: Context, event: Event) -> Session:
    """Return the event's session, which is bound to an agent and stored if it is new.

    Changing folder later changes nothing. A session that began with no identity may be resumed with a name.
    """
    session = sessions.get(ctx.db, ctx.project.id, event.session)
    if event.identity_problem and not (session and session.agent):
        raise IdentityUnclear(event.identity_problem)
    if session and (session.agent or not ctx.hints.named):
        return session
    agent = _resolve_agent(ctx)
    session = Session(
        event.session, agent.id if agent else None, event.client, ctx.now, ctx.now, attended=event.attended
    )
    sessions.save(ctx.db, ctx.project.id, session)
    return session


def _resolve_agent(ctx: Context) -> Agent | None:
    return callers.named_agent(ctx, ctx.hints.named) if ctx.hints.named else callers.agent_of_folder(ctx)


def _dry_run(ctx: Context) -> Reply:
    """Reply as to a session's start, and store nothing."""
    agent = _resolve_agent(ctx) or next(iter(ctx.team), None)
    if agent is None:
        return Reply(notice="nafuda: this project has no agent. Add one with `nafuda agent add`.")
    return Reply(context=briefing.assemble(ctx.with_caller(Author(AGENT, agent.name), agent)).text)


def _handle_without_identity(ctx: Context, event: Event, cause: str) -> EventResult:
    """Stop a session that was given a name and never got that identity. Only warn any other, once."""
    session = sessions.get(ctx.db, ctx.project.id, event.session)
    if session and _is_duplicate(ctx, session, event):
        return EventResult()
    name, notice = ctx.hints.named, f"nafuda: {cause}"
    due = event.kind == events.START or session is None or session.briefing_due
    warns_model = due and not name and event.kind in events.BRIEFING_EVENTS and event.takes_context
    if session:
        session = _record_event(ctx, session, event).replace(briefing_due=due and not warns_model)
        sessions.save(ctx.db, ctx.project.id, session)
    if warns_model:
        text = f"{events.BRIEFING_HEADING}{notice} Until then nothing is loaded, remembered or sent.\n"
        return EventResult(Reply(context=text, notice=notice), warning=cause)
    if name and event.kind == events.START:
        return EventResult(Reply(notice=notice), warning=cause)
    if name and event.kind == events.PROMPT:
        names_another = any(agent.name == name.lower() for agent in ctx.team)
        return EventResult(Reply(refusal=notice) if due or names_another else Reply(notice=notice))
    return EventResult()


def _is_duplicate(ctx: Context, session: Session, event: Event) -> bool:
    """Return whether another wiring of the same client has just reported this event."""
    same_event = event.fingerprint and event.fingerprint == session.last_event.partition(" ")[0]
    recent = abs(clock.seconds_between(session.seen_at, ctx.now)) < _DUPLICATE_SECONDS
    return bool(same_event and recent and event.wiring != session.last_wiring)


def _is_retry(session: Session, event: Event) -> bool:
    """Return whether a process handled this event, and died before it could answer."""
    return bool(event.id) and session.last_event == _event_key(event)


def _record_event(ctx: Context, session: Session, event: Event) -> Session:
    ended_at = ctx.now if event.kind == events.END else None
    return session.replace(
        seen_at=ctx.now, ended_at=ended_at, last_event=_event_key(event), last_wiring=event.wiring
    )


def _event_key(event: Event) -> str:
    return f"{event.fingerprint} {event.id}".rstrip()
