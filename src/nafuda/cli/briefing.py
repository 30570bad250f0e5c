"""Showing a briefing, and what has left it."""

import click

from nafuda.backend.base import Backend
from nafuda.base.text import count
from nafuda.cli import output
from nafuda.cli.options import with_backend
from nafuda.sessions import operations as sessions
from nafuda.sessions.briefing import Briefing
from nafuda.store.notes import Note


@click.command()
@click.option("--plain", is_flag=True, help="Only the text, as the agent gets it.")
@with_backend(agent=True)
def brief(backend: Backend, plain: bool) -> None:
    """Show an agent's briefing, and how full each part is."""
    briefing = sessions.brief(backend)
    output.show(briefing, briefing.text)
    if not plain:
        show_budget(briefing)


def show_budget(briefing: Briefing) -> None:
    parts = [(each.name, each.bytes, each.ceiling) for each in briefing.sections]
    parts.append(("whole", briefing.bytes, briefing.ceiling))
    rows = [
        (name, output.bar(used, ceiling), f"{used:>6,} of {ceiling:>6,}") for name, used, ceiling in parts
    ]
    output.say("\n")
    output.say(lambda: output.table(("section", "", " bytes"), rows))


def say_archived(archived: list[Note]) -> None:
    if archived:
        keys = ", ".join(note.key for note in archived)
        output.say(f"Archived {count(len(archived), 'note')} that no longer fit: {keys}", color="yellow")
