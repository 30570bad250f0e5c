"""Commands that show what a session is told: its briefing, and past sessions with their turns."""

import click

from nafuda.backend.base import Backend
from nafuda.base.text import count, one_line, quote_lines, size
from nafuda.cli import output, tables
from nafuda.cli.options import with_backend
from nafuda.memory.scopes import ADDRESSES
from nafuda.sessions import history, operations
from nafuda.sessions.briefing import Briefing
from nafuda.sessions.history import Injection, SessionHistory, SessionSummary, SessionTurn
from nafuda.store.notes import ARCHIVED

MIN_ID_CHARACTERS = 8
DEFAULT_SESSIONS = 20

_OCCASION_LABELS = {
    "prompt": "added to a prompt",
    "recalled": "recalled unasked",
    "searched": "found by its own recall",
    "skills": "skills added to a prompt",
    "subagent": "given to a subagent",
    "briefing": "briefing, with a prompt",
    "tool": "added to a tool call",
    "wake": "its mail, on being woken",
    "denied": "a call was denied",
    "warned": "a warning with a call",
    "rules": "rules that fired",
    "asked": "you were asked about a call",
    "check": "a failed check was sent back",
}


@click.command()
@click.option("--plain", is_flag=True, help="Only the text, as the agent gets it.")
@with_backend(agent=True)
def brief(backend: Backend, plain: bool) -> None:
    """Show an agent's briefing, and how full each part is."""
    briefing = operations.brief(backend)
    output.show(briefing, briefing.text)
    if not plain:
        show_usage(briefing)


def show_usage(briefing: Briefing) -> None:
    """Print how much of its ceiling each section of the briefing uses."""
    sizes = [(section.name, section.bytes, section.ceiling) for section in briefing.sections]
    sizes.append(("whole", briefing.bytes, briefing.ceiling))
    rows = [
        (name, tables.usage_bar(used, ceiling), f"{used:>6,} of {ceiling:>6,}")
        for name, used, ceiling in sizes
    ]
    output.say("\n")
    tables.show(("section", "", " bytes"), rows)


@click.command()
@click.argument("session", required=False)
@click.option("--note", metavar="KEY", help="Only the sessions that were told this note.")
@click.option("--at", type=click.Choice(ADDRESSES, case_sensitive=False), help="The address of --note.")
@click.option(
    "--limit", type=int, help="List only the latest so many: by default 20 sessions, or 10,000 turns."
)
@with_backend(agent=True)
def sessions(
    backend: Backend, session: str | None, note: str | None, at: str | None, limit: int | None
) -> None:
    """List past sessions, or show one's turns and what it was told.

    SESSION is an id, or its beginning.
    """
    if session is not None and note is not None:
        raise click.UsageError("Give a session or --note, not both.")
    if limit is None:
        limit = DEFAULT_SESSIONS if session is None else history.MAX_LIMIT
    if session is not None:
        log = history.show_session(backend, session, limit=limit)
        output.show(log, _format_log(log))
        return
    if note is not None:
        found = history.sessions_given_note(backend, note, at=at, limit=limit)
        empty = (
            "No session on record was told this version of the note. "
            "For an earlier one, give its id, which `nafuda history KEY` shows."
        )
    else:
        found = history.list_sessions(backend, limit=limit)
        empty = "No sessions yet. Start one with `nafuda run`."
    output.show(found)
    tables.show(("session", "agent", "client", "started (UTC)", "asked"), _session_rows(found), empty=empty)


def _session_rows(found: list[SessionSummary]) -> list[tuple[str, ...]]:
    """Return the table's rows, with the ids shortened as far as they still differ."""
    longest = max((len(each.id) for each in found), default=0)
    lengths = range(MIN_ID_CHARACTERS, longest)
    length = next((n for n in lengths if len({each.id[:n] for each in found}) == len(found)), longest)
    return [
        (
            one_line(each.id[:length]),
            each.agent or "none",
            each.client,
            output.format_minute(each.started_at),
            each.asked,
        )
        for each in found
    ]


def _format_log(log: SessionHistory) -> str:
    session = log.session
    whose = f"{session.agent or 'no agent'} in {session.client}"
    parts = [
        one_line(f"Session {session.id}: {whose}, {count(session.prompts, 'prompt')}. Times are in UTC.")
    ]
    if not log.complete:
        parts.append(
            "Its beginning is no longer on record; the setting review.tellings says how much is kept."
        )
    elif not (log.tellings or log.start):
        parts.append("Nothing that it was told is on record.")
    if log.start:
        parts.append(f"Only the latest {len(log.turns):,} of its {log.turn_count:,} turns are shown.")
    for run in log.runs:
        given = f"Run {run.id}{f' of task {run.task}' if run.task else ''} was given {', '.join(run.mail)}."
        parts.append("\n".join([given, *(f"  denied: {one_line(call)}" for call in run.denied)]))
    parts += (
        _format_injection(each) if isinstance(each, Injection) else _format_turn(each, session.agent)
        for each in log.timeline
    )
    if log.turns:
        parts.append("`nafuda forget ID` ends a turn, so that it is no longer recalled.")
    return "\n\n".join(parts)


def _format_injection(injection: Injection) -> str:
    occasion = _OCCASION_LABELS.get(injection.occasion, f"briefing at {one_line(injection.occasion)}")
    heading = f"{_format_second(injection.told_at)}  {occasion}, {count(size(injection.text), 'byte')}"
    return f"{heading}\n{quote_lines(injection.text)}"


def _format_turn(turn: SessionTurn, agent: str | None) -> str:
    kind = "summary" if turn.is_summary else "turn"
    branch = f", on {turn.branch}" if turn.branch else ""
    state = "" if turn.state == ARCHIVED else f" ({turn.state}: {turn.reason})"
    lines = [one_line(f"{_format_second(turn.created_at)}  {kind} {turn.id}{branch}{state}")]
    if turn.prompt:
        lines += [f"{turn.speaker} said:", quote_lines(turn.prompt)]
    if turn.answer:
        verb = "summarized at a compaction" if turn.is_summary else "answered"
        lines += [f"{agent or 'the agent'} {verb}:", quote_lines(turn.answer)]
    if turn.files:
        lines.append(one_line(f"edited: {', '.join(turn.files)}"))
    return "\n".join(lines)


def _format_second(moment: str) -> str:
    return moment[:19].replace("T", " ")
