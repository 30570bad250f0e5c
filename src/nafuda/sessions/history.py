"""Operations that read the injection log: what a session was given, and which sessions were given a note."""

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.record import Record
from nafuda.base.text import storable
from nafuda.memory import reading
from nafuda.sessions.injection import NOT_BRIEFINGS
from nafuda.store import injections, sessions
from nafuda.store.sessions import Session

MAX_SESSIONS = 10_000


class SessionSummary(Record):
    id: str
    agent: str | None
    client: str
    started_at: str
    seen_at: str
    ended_at: str | None
    attended: bool
    prompts: int
    asked: str
    outcome: str


class Injection(Record):
    """One text that nafuda injected into a session."""

    told_at: str
    occasion: str  # startup, resume, clear, compact or briefing; prompt, skills or subagent
    text: str
    notes: list[str]  # the ids of those in it


class SessionHistory(Record):
    session: SessionSummary
    tellings: list[Injection]
    complete: bool  # false once the oldest have been dropped from the log


@operation("tellings.past_sessions", who=PERSON)
def list_sessions(ctx: Context, *, agent: str | None = None, limit: int = 20) -> list[SessionSummary]:
    """Return the latest sessions, newest first."""
    found = sessions.list_latest(ctx.db, ctx.project.id, _agent_id(ctx, agent), _validate_limit(limit))
    return [_summarize(ctx, session) for session in found]


@operation("tellings.told", who=PERSON)
def show_session(ctx: Context, session: str) -> SessionHistory:
    """Return a session and all that was injected into it. `session` is its id, or a unique prefix of that."""
    name = storable(session.strip())
    exact = sessions.get(ctx.db, ctx.project.id, name)
    found = [exact] if exact else sessions.list_by_prefix(ctx.db, ctx.project.id, name)
    if not found or not name:
        raise NotFound(f"There is no session {name[:80]!r}. `nafuda sessions` lists them.")
    if found[1:]:
        raise BadInput(f"Several sessions begin with {name!r}. Give more of the id.")
    logged = [Injection(*row) for row in injections.list_by_session(ctx.db, ctx.project.id, found[0].id)]
    briefings = sum(injection.occasion not in NOT_BRIEFINGS for injection in logged)
    return SessionHistory(_summarize(ctx, found[0]), logged, briefings >= found[0].briefings)


@operation("tellings.seen_by", who=PERSON)
def sessions_given_note(
    ctx: Context, note: str, *, at: str | None = None, limit: int = 20
) -> list[SessionSummary]:
    """Return the sessions that were given this note, newest first. A key means its present version."""
    found = reading.find(ctx, note, at)
    given = injections.list_sessions_given_note(
        ctx.db, ctx.project.id, found.id, _agent_id(ctx, None), _validate_limit(limit)
    )
    return [_summarize(ctx, session) for session in given]


def _agent_id(ctx: Context, name: str | None) -> str | None:
    agent = callers.chosen_agent(ctx, name)
    return agent.id if agent else None


def _validate_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_SESSIONS:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_SESSIONS:,}.")
    return limit


def _summarize(ctx: Context, session: Session) -> SessionSummary:
    name = next((agent.name for agent in ctx.agents if agent.id == session.agent), None)
    return SessionSummary(*(getattr(session, field) for field in SessionSummary._fields)).replace(agent=name)
