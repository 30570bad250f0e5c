"""Operations on sessions: binding one to an agent, handling its events, and giving a briefing."""

from nafuda.backend import callers
from nafuda.backend.context import CheckoutView, Context
from nafuda.backend.operation import ANYONE, operation
from nafuda.base import clock, events
from nafuda.base.authors import AGENT, NAFUDA, Author
from nafuda.base.errors import BadInput, IdentityUnclear
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest
from nafuda.memory import lifetimes, reading
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.turns import delete_old
from nafuda.rules import replies
from nafuda.rules.operations import list_for_agent
from nafuda.sessions import briefing, guard, injection, notices, subscribers
from nafuda.sessions.briefing import Briefing
from nafuda.sessions.given import Circumstances, Given, GivenText
from nafuda.sessions.subscribers import EventResult, EventState
from nafuda.store import notes, sessions, turns
from nafuda.store.agents import Agent
from nafuda.store.sessions import Session

_DUPLICATE_SECONDS = 30  # within which a second wiring reports the same event
_ACTIVITY_SECONDS = 30  # tool calls are recorded as activity at most this often, so that most only read
_REMEMBERED_EVENTS = 50  # an event is sent again before its session's next, or at most a few later


@operation("sessions.handle", writes=True, who=ANYONE, session_only=True, before=expire_due)
def handle(ctx: Context, event: Event) -> EventResult:
    """Reply to an event and record it, once."""
    return _reply(ctx, event, _load(ctx, event), recording=True)


@operation("sessions.preview", who=ANYONE)
def preview(ctx: Context, event: Event, earlier: Session | None = None) -> EventResult:
    """Reply to an event as `handle` would, and only read. The result's `given` is for `record`.

    `earlier` is the session as the last preview left it, if that is still to be recorded.
    """
    if not event.is_check:
        lifetimes.withhold_due(ctx)
    session = _load(ctx, event)
    if earlier and session and (session.agent or not earlier.agent):
        earlier = session.with_given(earlier).replace(
            seen_at=earlier.seen_at,
            prompts=earlier.prompts,
            last_event=earlier.last_event,
            last_wiring=earlier.last_wiring,
        )
    return _reply(ctx, event, earlier or session, recording=False)


@operation("sessions.record", writes=True, who=ANYONE, session_only=True, before=expire_due)
def record(ctx: Context, event: Event, circumstances: Circumstances, given: Given) -> None:
    """Record an event that has had its reply, as of when it happened, and once."""
    _go_back(ctx, circumstances)
    stored = _load(ctx, event)
    if stored and given.session and stored.handled[-1:] == (_event_key(event),):
        # A server may have handled it after the hook gave up, with a reply that the session never had.
        sessions.save(ctx.db, ctx.project.id, stored.with_given(given.session))
    if stored and (_is_retry(stored, event) or _is_duplicate(ctx, stored, event)):
        return
    if ctx.now <= turns.erased_until(ctx.db, ctx.project.id, event.session):
        return
    if given.session and given.session.agent and not (ctx.hints.named or (stored and stored.agent)):
        # It is who it was briefed as, whoever owns its folder now.
        stored = _new_session(ctx, event, next((a for a in ctx.agents if a.id == given.session.agent), None))
    session = _bind(ctx, event, stored)
    is_prompt = event.kind == events.PROMPT and not event.in_subagent
    session = _mark_handled(ctx, session, event).replace(
        briefing_due=session.briefing_due or event.kind == events.START, prompts=session.prompts + is_prompt
    )
    if stored and (stored.ended_at or "") > ctx.now:
        session = session.replace(ended_at=stored.ended_at)  # with its run
    state = EventState(event, session.with_given(given.session or session), EventResult())
    sessions.save(ctx.db, ctx.project.id, state.session)
    if session.agent:
        subscribers.publish(ctx, state, composing=False)
        injection.record(ctx, state.session, (_without_erased(ctx, each) for each in given.injections))
        sessions.save(ctx.db, ctx.project.id, state.session)


@operation("turns.announce", who=ANYONE)
def announce_turns(ctx: Context) -> str:
    """Return the line that tells the person that turns are kept, if that is still to be said."""
    return notices.turns_kept(ctx)


@operation("sessions.prospect", who=ANYONE)
def agent_for_new_session(ctx: Context) -> str | None:
    """Return the name of the agent that a new session would be bound to."""
    agent = _resolve_agent(ctx)
    return agent.name if agent else None


@operation("agents.brief")
def brief(ctx: Context) -> Briefing:
    """Return the caller's briefing, outside any hook."""
    if ctx.db.writing or not lifetimes.withhold_due(ctx):
        expire_due(ctx)
    delete_old(ctx)  # hiding those turns would not do: they are to be gone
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


def _reply(ctx: Context, event: Event, stored: Session | None, *, recording: bool) -> EventResult:
    if event.session == events.DRY_RUN_SESSION:
        return EventResult(_dry_run(ctx))
    session = stored
    try:
        session = _bind(ctx, event, stored)
        ctx = callers.as_session(ctx, session)
    except IdentityUnclear as error:
        if event.kind == events.BEFORE_TOOL:  # the project's rules hold whoever it is
            return EventResult(replies.verdict(list_for_agent(ctx, None), event))
        state = _reply_without_identity(ctx, event, session, str(error))
        return _finish(ctx, state, recording) if isinstance(state, EventState) else state
    is_guarded = event.kind == events.BEFORE_TOOL and (event.edits or event.rules)
    verdict = guard.check(guard.scope_of(ctx), event) if is_guarded else Reply()
    if verdict.refusal or _is_duplicate(ctx, session, event):
        return EventResult(verdict)
    if _is_retry(session, event):
        repeated = injection.last_injected(ctx, session).removeprefix(event.briefing)
        return EventResult(verdict.extend(context=repeated))
    if recording and session != stored:
        sessions.save(ctx.db, ctx.project.id, session)  # subscribers look it up
    state = EventState(
        event, marked := _mark_handled(ctx, session, event), EventResult(verdict, ctx.agent.name)
    )
    state.add_injections(GivenText(injection.WARNED, verdict.context))
    if verdict.rule:
        state.add_injections(GivenText(injection.ASKED, verdict.question, rules=(verdict.rule,)))
    subscribers.publish(ctx, state, recording=recording)
    has_news = state.session != marked or state.result.reply != Reply() or session != stored
    if event.is_check and not (has_news or clock.age(session.seen_at, ctx.now) > _ACTIVITY_SECONDS):
        return state.result
    return _finish(ctx, state, recording)


def _finish(ctx: Context, state: EventState, recording: bool) -> EventResult:
    """Record what the event gave, or else leave that to the caller, and return the result."""
    if recording:
        injection.record(ctx, state.session, state.injections)
        sessions.save(ctx.db, ctx.project.id, state.session)
    unrecorded = () if recording else tuple(state.injections)
    return state.result.replace(given=Given(state.session.without_turns(), unrecorded))


def _load(ctx: Context, event: Event) -> Session | None:
    return sessions.get(ctx.db, ctx.project.id, event.session)


def _bind(ctx: Context, event: Event, session: Session | None) -> Session:
    """Return the event's session, which is bound to an agent if it is new.

    Changing folder later changes nothing. A session that began with no identity may be resumed with a name.
    """
    if event.identity_problem and not (session and session.agent):
        raise IdentityUnclear(event.identity_problem)
    if session and (session.agent or not ctx.hints.named):
        return session
    return _new_session(ctx, event, _resolve_agent(ctx))


def _new_session(ctx: Context, event: Event, agent: Agent | None) -> Session:
    agent_id = agent.id if agent else None
    return Session(event.session, agent_id, event.client, ctx.now, ctx.now, attended=event.attended)


def _resolve_agent(ctx: Context) -> Agent | None:
    return callers.named_agent(ctx, ctx.hints.named) if ctx.hints.named else callers.agent_of_folder(ctx)


def _dry_run(ctx: Context) -> Reply:
    """Reply as to a session's start, and store nothing."""
    agent = _resolve_agent(ctx) or next(iter(ctx.team), None)
    if agent is None:
        return Reply(notice="nafuda: this project has no agent. Add one with `nafuda agent add`.")
    return Reply(context=briefing.assemble(ctx.with_caller(Author(AGENT, agent.name), agent)).text)


def _reply_without_identity(
    ctx: Context, event: Event, session: Session | None, cause: str
) -> EventState | EventResult:
    """Stop a session that was given a name and never got that identity. Only warn any other, once."""
    if event.is_check or (session and _is_duplicate(ctx, session, event)):
        return EventResult()  # a tool's refusal would only hold up the person, who was told at the start
    name, notice = ctx.hints.named, f"nafuda: {cause}"
    due = event.kind == events.START or session is None or session.briefing_due
    warns_model = due and not name and event.kind in events.BRIEFING_EVENTS and event.takes_context
    result = EventResult()
    if warns_model:
        text = f"{events.BRIEFING_HEADING}{notice} Until then nothing is loaded, remembered or sent.\n"
        result = EventResult(Reply(context=text, notice=notice), warning=cause)
    elif name and event.kind == events.START:
        result = EventResult(Reply(notice=notice), warning=cause)
    elif name and event.kind == events.PROMPT:
        names_another = any(agent.name == name.lower() for agent in ctx.team)
        result = EventResult(Reply(refusal=notice) if due or names_another else Reply(notice=notice))
    if session is None:
        return result
    session = _mark_handled(ctx, session, event).replace(briefing_due=due and not warns_model)
    return EventState(event, session, result)


def _is_duplicate(ctx: Context, session: Session, event: Event) -> bool:
    """Return whether another wiring of the same client has just reported this event."""
    same_event = event.fingerprint and event.fingerprint == session.last_event
    recent = clock.age(session.seen_at, ctx.now) < _DUPLICATE_SECONDS
    return bool(same_event and recent and event.wiring != session.last_wiring)


def _is_retry(session: Session, event: Event) -> bool:
    """Return whether a process recorded this event, and died or gave up before it knew."""
    return bool(event.id) and _event_key(event) in session.handled


def _mark_handled(ctx: Context, session: Session, event: Event) -> Session:
    session = session.replace(handled=(*session.handled, _event_key(event))[-_REMEMBERED_EVENTS:])
    if event.kind == events.ADDENDUM:  # a denial has no other record by which to know a second wiring's
        seen_at = (
            session.seen_at if event.fingerprint == session.last_event else max(session.seen_at, ctx.now)
        )
        return session.replace(seen_at=seen_at, last_event=event.fingerprint, last_wiring=event.wiring)
    ended_at = ctx.now if event.kind == events.END else None
    return session.replace(
        seen_at=ctx.now, ended_at=ended_at, last_event=event.fingerprint, last_wiring=event.wiring
    )


def _event_key(event: Event) -> str:
    return digest(f"{event.kind} {event.id}")[:12]  # one hook may report several kinds


def _go_back(ctx: Context, circumstances: Circumstances) -> None:
    """Give the context an event's time, folder and branch. The time is never later than the store's own."""
    try:
        ctx.now = min(ctx.now, clock.shift(circumstances.time, 0))
    except (ValueError, OverflowError):
        raise BadInput("The event's time is not a timestamp. Use nafuda's own hooks.") from None
    ctx.folder, ctx.checkout = circumstances.folder, _EarlierCheckout(ctx.checkout, circumstances)


def _without_erased(ctx: Context, given: GivenText) -> GivenText:
    """Return the injection, with no text if one of its notes has been erased since it was given."""
    found = (notes.get(ctx.db, note_id) for note_id in given.notes)
    is_erased = any(note and note.state == notes.ERASED for note in found)
    return given.replace(text="[erased]\n") if is_erased else given


class _EarlierCheckout:
    """A CheckoutView that is on the branch of an earlier event."""

    def __init__(self, checkout: CheckoutView, then: Circumstances) -> None:
        self._then = then
        self.base_branch, self.branch_fate, self.holds = (
            checkout.base_branch,
            checkout.branch_fate,
            checkout.holds,
        )

    def branch(self) -> str | None:
        return self._then.branch

    def mark_branch(self) -> str:
        return self._then.branch_marker
