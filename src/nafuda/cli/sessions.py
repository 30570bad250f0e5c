"""Commands that show what a session is told: its briefing, and the log of past sessions."""

import click

from nafuda.backend.base import Backend
from nafuda.base.text import count, one_line, quote_lines, size
from nafuda.cli import output, tables
from nafuda.cli.options import with_backend
from nafuda.memory.scopes import ADDRESSES
from nafuda.sessions import history, operations
from nafuda.sessions.briefing import Briefing
from nafuda.sessions.history import SessionHistory, SessionSummary

MIN_ID_CHARACTERS = 8

_OCCASION_LABELS = {
    "prompt": "added to a prompt",
    "skills": "skills added to a prompt",
    "subagent": "given to a subagent",
    "briefing": "briefing, with a prompt",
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
@click.option("--limit", type=int, default=20, show_default=True, help="How many to list at most.")
@with_backend(agent=True)
def sessions(backend: Backend, session: str | None, note: str | None, at: str | None, limit: int) -> None:
    """List past sessions, or show what one was told.

    SESSION is an id, or its beginning.
    """
    if session is not None and note is not None:
        raise click.UsageError("Give a session or --note, not both.")
    if session is not None:
        log = history.show_session(backend, session)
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
    elif not log.tellings:
        parts.append("Nothing that it was told is on record.")
    for injection in log.tellings:
        occasion = _OCCASION_LABELS.get(injection.occasion, f"briefing at {one_line(injection.occasion)}")
        second = injection.told_at[:19].replace("T", " ")
        heading = f"{second}  {occasion}, {count(size(injection.text), 'byte')}"
        parts.append(f"{heading}\n{quote_lines(injection.text)}")
    return "\n\n".join(parts)
