"""Commands that write, find and end notes."""

from collections.abc import Callable
from typing import Any

import click

from nafuda.agents import operations as agents
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import Conflict
from nafuda.base.text import one_line
from nafuda.cli import output
from nafuda.cli.options import TAKES_TEXT, read_text_argument, with_backend
from nafuda.memory import operations as memory
from nafuda.memory import render, shelves
from nafuda.memory.scopes import ADDRESSES
from nafuda.memory.writing import NewNote
from nafuda.store.notes import KINDS, Note

_ADDRESS = click.Choice(ADDRESSES, case_sensitive=False)


def _with_note_key(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command a KEY argument, --at and a backend."""
    at = click.option("--at", type=_ADDRESS, help="The address, if several have the key.")
    return click.argument("key")(at(with_backend(agent=True)(function)))


def _agent_hint(backend: Backend) -> str:
    """Name the agent for a person who finds nothing, and may be looking at the wrong one's shelves."""
    me = agents.whoami(backend)
    if me.type != "human" or not me.agent or len(agents.team(backend)) < 2:
        return ""
    return f" for {me.agent} (--agent NAME chooses another)"


def _format_note(note: Note) -> str:
    """Return the note's line of the briefing and, under it, its lifetime and citations."""
    ends = [f"until {output.format_minute(note.expires_at)} UTC"] if note.expires_at else []
    ends += [f"cites {one_line(str(citation))}" for citation in note.citations]
    return render.line(note) + (f"    {'; '.join(ends)}\n" if ends else "")


@click.command(context_settings=TAKES_TEXT)
@click.argument("text")
@click.option("--key", help="A name for it. Writing a key again supersedes its note.")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), help="By default, fact.")
@click.option("--at", type=_ADDRESS, help="Who is to see it. By default, the agent alone.")
@click.option("--ttl", metavar="SPAN", help="Its lifetime, such as 90s, 12h or 7d.")
@click.option(
    "--cite", metavar="FILE:LINE[-LINE]", multiple=True, help="Withhold it once these lines change."
)
@click.option("--about", metavar="NAME", help="The person or agent that an observation is about.")
@click.option("--replaces", metavar="KEY", multiple=True, help="A note that this one merges or corrects.")
@click.option("--archive", metavar="KEY", multiple=True, help="A note that still holds, to archive for room.")
@click.option("--if-version", type=int, metavar="N", help="Write only if the key is still at this version.")
@with_backend(agent=True)
def remember(backend: Backend, text: str, cite: tuple[str, ...], **fields: Any) -> None:
    """Write a note. TEXT "-" reads standard input."""
    note = NewNote(read_text_argument(text), citations=backend.pin(cite), **fields)
    written = memory.remember(backend, note)
    output.show(written, str(written))


@click.command()
@click.option("--all", "everything", is_flag=True, help="Every state and every branch.")
@with_backend(agent=True)
def notes(backend: Backend, everything: bool) -> None:
    """List the live notes."""
    found = memory.list_notes(backend, everything=everything)
    by_shelf: dict[str, list[Note]] = {}
    for note in found:
        by_shelf.setdefault(f"{shelves.name_of(note)} {note.branch or ''}".rstrip(), []).append(note)
    listing = "\n".join(f"{shelf}\n{''.join(map(_format_note, held))}" for shelf, held in by_shelf.items())
    output.show(found, listing or f'No notes{_agent_hint(backend)}. Write one with `nafuda remember "…"`.')


@click.command(context_settings=TAKES_TEXT)
@click.argument("query")
@click.option("--limit", type=int, default=10, show_default=True, help="How many to list at most.")
@click.option("--history", is_flag=True, help="Void and withheld notes too, each with the reason.")
@click.option("--team", is_flag=True, help="Teammates' notes and turns too, each with its agent's name.")
@with_backend(agent=True)
def recall(backend: Backend, query: str, **options: Any) -> None:
    """Search the shelves, the archive and earlier turns."""
    found = memory.recall(backend, query, turns=True, **options)
    output.show(
        found,
        render.lines([render.shorten_turn(note, query) for note in found])
        or f"Nothing found{_agent_hint(backend)}.",
    )


@click.command()
@_with_note_key
def keep(backend: Backend, key: str, at: str | None) -> None:
    """Confirm that a note still holds, which renews its lease."""
    from nafuda.review import operations as review  # slow, and no other command here needs it

    note = review.keep_note(backend, key, at=at)
    until = f" until {clock.day(note.lease_ends_at)}" if note.lease_ends_at else ""
    output.show(note, f"Kept {note.key}{until}.{render.withheld_notice(note)}")


@click.command()
@click.option("--erase", is_flag=True, help="Remove its text from the store for good; for a person only.")
@click.option("--session", is_flag=True, help="KEY is a session's id: erase its turns; for a person only.")
@_with_note_key
def forget(backend: Backend, key: str, at: str | None, erase: bool, session: bool) -> None:
    """Take a note or a turn out of the briefing and of recall."""
    if erase or session:
        erased = memory.erase_session(backend, key) if session else memory.erase(backend, key, at=at)
        output.show(erased, str(erased))
    else:
        note = memory.forget(backend, key, at=at)
        output.show(note, f"Forgot {note.key}. To undo: nafuda restore {note.id}")


@click.command()
@_with_note_key
def restore(backend: Backend, key: str, at: str | None) -> None:
    """Make an archived or forgotten note live again."""
    try:
        note = memory.restore(backend, key, at=at, may_replace=False)
    except Conflict as taken:
        output.warn(str(taken))
        if output.is_interactive():
            click.confirm("Replace it?", abort=True)
        note = memory.restore(backend, key, at=at)
    output.show(note, f"Restored {note.key}.{render.withheld_notice(note)}")


@click.command()
@_with_note_key
def history(backend: Backend, key: str, at: str | None) -> None:
    """Show each version of a key: who wrote it, and why it left."""
    versions = memory.history(backend, key, at=at)
    output.show(versions, "".join(f"{note.id} {render.line(note).removeprefix('- ')}" for note in versions))
