"""Operations that read past sessions: their turns, what each was given, and which were given a note."""

from typing import Any

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base.authors import Author
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.memory import journal, reading, scopes
from nafuda.memory.turns import find_session
from nafuda.sessions.injection import NOT_BRIEFINGS
from nafuda.store import injections, reviews, runs, sessions, transfer, turns
from nafuda.store.notes import ARCHIVED, Note
from nafuda.store.sessions import Session

MAX_LIMIT = 10_000  # of sessions, or of turns
_TITLE_ROUNDS = 10  # the opening turns of a session that are tried for its title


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
    occasion: str  # startup, resume, clear, compact or briefing; or one of NOT_BRIEFINGS
    text: str
    notes: list[str]  # the ids of those in it


class SessionTurn(Record):
    """A turn as a person is shown it."""

    id: str
    speaker: Author
    created_at: str
    prompt: str
    answer: str
    files: tuple[str, ...]
    is_summary: bool
    branch: str | None
    state: str
    reason: str | None
    ended_by: str | None  # None unless the turn itself was ended, rather than a note written in it


class SessionRun(Record):
    """A run that took place in a session."""

    id: str
    task: str | None
    started_at: str
    mail: tuple[str, ...]  # the ids of the messages that it was given
    denied: list[str]  # the calls that its client refused


class SessionHistory(Record):
    """A session, some or all of its turns, and what was injected in their time."""

    session: SessionSummary
    tellings: list[Injection]
    complete: bool  # false once the oldest have been dropped from the log
    turns: list[SessionTurn]
    turn_count: int  # in the whole session
    start: int  # the position there of the first of `turns`
    runs: list[SessionRun]

    @property
    def timeline(self) -> list[Injection | SessionTurn]:
        """The injections and the turns in order. What came with a prompt is before its turn."""
        events: list[Injection | SessionTurn] = [*self.tellings, *self.turns]
        return sorted(
            events, key=lambda each: each.told_at if isinstance(each, Injection) else each.created_at
        )

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().as_json().items() if name != "start"}


@operation("tellings.past_sessions", who=PERSON)
def list_sessions(ctx: Context, *, agent: str | None = None, limit: int = 20) -> list[SessionSummary]:
    """Return the latest sessions, newest first."""
    found = sessions.list_latest(ctx.db, ctx.project.id, _agent_id(ctx, agent), _validate_limit(limit))
    return _summarize_all(ctx, found)


@operation("tellings.told", who=PERSON)
def show_session(
    ctx: Context, session: str, *, limit: int = MAX_LIMIT, page: int | None = None, turn: str | None = None
) -> SessionHistory:
    """Return a session with its latest `limit` turns. `session` is its id, or a unique prefix of that.

    `page`, from 1, or else the id of a `turn` on it, chooses a page of `limit` turns instead.
    """
    found = find_session(ctx, session)
    readable = scopes.for_turns(ctx, ctx.agents)
    held = [n for n in turns.list_notes_by_session(ctx.db, ctx.project.id, found.id) if n.scope in readable]
    start = _first_position(held, _validate_limit(limit), page, turn)
    woken = [
        SessionRun(run.id, run.task, run.started_at, run.mail, run.denied.splitlines())
        for run in runs.list_by_session(ctx.db, ctx.project.id, found.id)
    ]
    logged = _list_injections(ctx, found, woken)
    briefings = sum(injection.occasion not in NOT_BRIEFINGS for injection in logged)
    if _is_another_persons(ctx, found):  # what was recalled there quotes their prompts
        logged = [injection for injection in logged if injection.occasion not in turns.RECALL_OCCASIONS]
    if start:
        logged = [each for each in logged if each.told_at > held[start - 1].created_at]
    if start + limit < len(held):
        logged = [each for each in logged if each.told_at <= held[start + limit - 1].created_at]
    shown = _to_session_turns(ctx, reading.mark_withheld(ctx, held[start : start + limit]))
    return SessionHistory(
        _summarize_all(ctx, [found])[0], logged, briefings >= found.briefings, shown, len(held), start, woken
    )


@operation("tellings.seen_by", who=PERSON)
def sessions_given_note(
    ctx: Context, note: str, *, at: str | None = None, limit: int = 20
) -> list[SessionSummary]:
    """Return the sessions that were given this note, newest first. A key means its present version."""
    found = reading.find(ctx, note, at)
    given = injections.list_sessions_given_note(
        ctx.db, ctx.project.id, found.id, _agent_id(ctx, None), _validate_limit(limit)
    )
    return _summarize_all(ctx, given)


def _list_injections(ctx: Context, session: Session, woken: list[SessionRun]) -> list[Injection]:
    """Return all that a session was told, in order. A run's prompt is logged under the run's own id."""
    keys = dict.fromkeys([*(run.id for run in woken), session.id])
    rows = (row for key in keys for row in injections.list_by_session(ctx.db, ctx.project.id, key))
    return sorted((Injection(*row) for row in rows), key=lambda each: each.told_at)


def _to_session_turns(ctx: Context, held_by: list[Note]) -> list[SessionTurn]:
    """Return the turns that these notes hold."""
    found = turns.from_notes(ctx.db, held_by) if held_by else []
    copied = [field for field in SessionTurn._fields if field != "ended_by"]
    return [
        SessionTurn(**{field: getattr(turn, field) for field in copied}, ended_by=note.ended_by)
        for turn, note in zip(found, held_by, strict=True)
    ]


def _first_position(held: list[Note], limit: int, page: int | None, turn: str | None) -> int:
    if page is None and turn is None:
        return max(0, len(held) - limit)
    wanted = (page - 1) * limit if page else next((at for at, n in enumerate(held) if n.id == turn), 0)
    return max(0, min(wanted, len(held) - 1)) // limit * limit


def _is_another_persons(ctx: Context, session: Session) -> bool:
    scope = reviews.scope_of_prompts(ctx.db, ctx.project.id, session.id)
    return scope is not None and scope not in scopes.for_turns(ctx, ctx.agents)


def _agent_id(ctx: Context, name: str | None) -> str | None:
    agent = callers.chosen_agent(ctx, name)
    return agent.id if agent else None


def _validate_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_LIMIT:
        raise BadInput(f"The limit is out of range. Give a number from 1 to {MAX_LIMIT:,}.")
    return limit


def _summarize_all(ctx: Context, found: list[Session]) -> list[SessionSummary]:
    summaries = [_summarize(ctx, session) for session in found]
    titles = _first_prompts(ctx, [each.id for each in summaries if not each.asked])
    return [each.replace(asked=each.asked or titles.get(each.id, "")) for each in summaries]


def _first_prompts(ctx: Context, session_ids: list[str]) -> dict[str, str]:
    """Return the start of each session's first prompt that the caller may read, and that still holds."""
    readable, prompts = scopes.for_turns(ctx, ctx.agents), {}
    for position in range(1, _TITLE_ROUNDS + 1):
        opening = transfer.list_opening_turns(ctx.db, ctx.project.id, session_ids, readable, position)
        if not opening:
            break
        for note in reading.mark_withheld(ctx, opening):
            if note.state == ARCHIVED and (prompt := turns.split_text(note.text)[0]):
                prompts[str(note.session)] = journal.excerpt(prompt)
        session_ids = [str(note.session) for note in opening if note.session not in prompts]
    return prompts


def _summarize(ctx: Context, session: Session) -> SessionSummary:
    name = next((agent.name for agent in ctx.agents if agent.id == session.agent), None)
    if _is_another_persons(ctx, session):
        session = session.replace(asked="", outcome="")
    return SessionSummary(*(getattr(session, field) for field in SessionSummary._fields)).replace(agent=name)
