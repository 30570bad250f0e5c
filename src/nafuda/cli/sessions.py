"""The command that answers "why did it do that?"."""

from typing import TYPE_CHECKING

import click

from nafuda.backend.base import Backend
from nafuda.base.text import count, one_line, quote_lines, size
from nafuda.cli import output
from nafuda.cli.options import with_backend
from nafuda.memory.scopes import ADDRESSES

if TYPE_CHECKING:
    from nafuda.sessions.history import SessionHistory, SessionSummary

_OCCASIONS = {
    "prompt": "added to a prompt",
    "skills": "skills added to a prompt",
    "subagent": "given to a subagent",
    "briefing": "briefing, with a prompt",
}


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
    from nafuda.sessions import history

    if session is not None and note is not None:
        raise click.UsageError("Give a session or --note, not both.")
    if session is not None:
        told = history.show_session(backend, session)
        output.show(told, _transcript(told))
        return
    if note is not None:
        found, none = (
            history.sessions_given_note(backend, note, at=at, limit=limit),
            "No session on record was told this version of the note. "
            "For an earlier one, give its id, which `nafuda history KEY` shows.",
        )
    else:
        found, none = (
            history.list_sessions(backend, limit=limit),
            "No sessions yet. Start one with `nafuda run`.",
        )
    headings = ("session", "agent", "client", "started (UTC)", "asked")
    output.show(found, (lambda: output.table(headings, _rows(found))) if found else none)


def _rows(found: "list[PastSession]") -> list[tuple[str, ...]]:
    """Ids are cut short, but only so far that they still differ."""
    longest = max(len(each.id) for each in found)
    lengths = range(8, longest)
    length = next((n for n in lengths if len({each.id[:n] for each in found}) == len(found)), longest)
    return [
        (
            one_line(each.id[:length]),
            each.agent or "none",
            each.client,
            _time(each.started_at)[:-3],
            each.asked,
        )
        for each in found
    ]


def _transcript(told: "Told") -> str:
    session = told.session
    whose = f"{session.agent or 'no agent'} in {session.client}"
    parts = [
        one_line(f"Session {session.id}: {whose}, {count(session.prompts, 'prompt')}. Times are in UTC.")
    ]
    if not told.complete:
        parts.append(
            "Its beginning is no longer on record; the setting review.tellings says how much is kept."
        )
    elif not told.tellings:
        parts.append("Nothing that it was told is on record.")
    for telling in told.tellings:
        occasion = _OCCASIONS.get(telling.occasion, f"briefing at {one_line(telling.occasion)}")
        heading = f"{_time(telling.told_at)}  {occasion}, {count(size(telling.text), 'byte')}"
        parts.append(f"{heading}\n{quote_lines(telling.text)}")
    return "\n\n".join(parts)


def _time(moment: str) -> str:
    return moment[:19].replace("T", " ")
