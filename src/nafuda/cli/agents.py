"""Commands that manage agents and their passports."""

import os
from collections.abc import Callable
from typing import Any

import click

from nafuda.agents import allowlist, passports, workflows
from nafuda.agents import operations as agents
from nafuda.agents.passports import Passport
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.base.environment import CLIENTS
from nafuda.base.errors import BadInput, Error
from nafuda.base.files import write_atomically
from nafuda.base.home import private_folder
from nafuda.base.text import clip, count
from nafuda.cli import output, tables
from nafuda.cli.options import complete_agent_names, with_backend, with_common_options
from nafuda.store.agents import Agent
from nafuda.store.notes import Note

_name_argument = click.argument("name", shell_complete=complete_agent_names)
_PASSPORT_OPTIONS = (
    click.option("--role", help="Its role, in a few words."),
    click.option("--purpose", help="What it is for."),
    click.option("--owns", metavar="GLOB", multiple=True, help="Paths that it is responsible for."),
    click.option("--does", metavar="TEXT", multiple=True, help="One of its responsibilities."),
    click.option("--does-not", metavar="TEXT", multiple=True, help="Something that is not its job."),
    click.option(
        "--principle", "principles", metavar="TEXT", multiple=True, help="A principle that it follows."
    ),
    click.option(
        "--client", type=click.Choice(CLIENTS, case_sensitive=False), help="The client that it runs in."
    ),
    click.option("--command", metavar='"PROGRAM ARGS"', help="A program to run instead of a client."),
)


def _passport_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_PASSPORT_OPTIONS):
        function = option(function)
    return function


def _passport_fields(options: dict[str, Any]) -> dict[str, Any]:
    """Return the passport's fields for the options that were given."""
    if options["client"] and options["command"]:
        raise click.UsageError("Give --client or --command, not both.")
    if caveat := allowlist.shell_warning(options["command"] or ""):
        output.warn(caveat)
    options["principles"] = "\n".join(f"- {principle}" for principle in options["principles"])
    return {name: value for name, value in options.items() if value}


@click.group()
@with_common_options(agent=False)
def agent() -> None:
    """Add, list, edit, rename and retire agents."""


@agent.command()
@click.argument("name")
@_passport_options
@click.option("--like", metavar="STARTER", help="Begin from a starter passport; see `agent starters`.")
@with_backend()
def add(backend: Backend, name: str, like: str | None, **options: Any) -> None:
    """Add an agent: write its passport and approve it."""
    fields = _passport_fields(options)
    if not like and not {"role", "purpose"} <= fields.keys():
        raise click.UsageError("An agent needs --role and --purpose, or --like.", click.get_current_context())
    passport = passports.find_starter(like).replace(**fields) if like else Passport(**fields)
    added = workflows.add(backend, name, passport)
    start = f'nafuda send {added.name} "…" --wake' if added.command else f"nafuda run {added.name}"
    output.show(added, f"Added {added.name}, in .nafuda/agents/{added.name}/passport.md. Start it: {start}")
    _say_guarded(backend, added)


def _say_guarded(backend: Backend, owner: Agent) -> None:
    """Warn that the person's usual sessions can no longer edit what this agent owns."""
    if refused := workflows.list_denied(backend, owner):
        output.say(
            f"From now on, sessions of {clip(', '.join(refused), 200)} are denied edits to {', '.join(owner.owns)}. "
            'To be asked instead, set guard.scope = "ask" in .nafuda/config.toml and run `nafuda approve`.',
            color="yellow",
        )


@agent.command("starters")
@with_backend()
def list_starters(backend: Backend) -> None:
    """List the starter passports for `agent add --like`."""
    found = [
        {"name": name, "role": each.role, "purpose": each.purpose}
        for name, each in passports.load_starters().items()
    ]
    output.show(found)
    tables.show(("starter", "role", "purpose"), (list(row.values()) for row in found))


@agent.command("list")
@with_backend()
def list_agents(backend: Backend) -> None:
    """List the agents."""
    team = agents.team(backend)
    rows = [(each.name, each.role, ", ".join(each.owns), each.client or each.command) for each in team]
    output.show(team)
    tables.show(("agent", "role", "owns", "runs in"), rows)


@agent.command()
@_name_argument
@_passport_options
@with_backend()
def edit(backend: Backend, name: str, **options: Any) -> None:
    """Change a passport. Without options, it opens in $EDITOR."""
    fields = _passport_fields(options)
    edited = workflows.change(backend, name, fields) if fields else _edit_in_editor(backend, name)
    if edited:
        output.show(edited, f"Approved the passport of {edited.name}. Its next session has it.")
        if "owns" in fields:
            _say_guarded(backend, edited)
    else:
        unchanged = names.find(agents.team(backend), name)
        output.show(unchanged, "You changed nothing, so nothing was approved.")


def _edit_in_editor(backend: Backend, name: str) -> Agent | None:
    original = workflows.passport_text(backend, name)
    if not (output.is_interactive() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise BadInput("There is no terminal or $EDITOR. Give the fields as options, such as --role.")
    edited = click.edit(original, extension=".md", require_save=False) or original
    if edited == original:  # the file may hold an agent's draft, and leaving the editor is no consent to that
        return None
    try:
        return workflows.rewrite(backend, name, edited)
    except Error as error:
        draft = os.path.join(private_folder("drafts"), f"{name}-passport.md")
        write_atomically(draft, edited)
        raise BadInput(f"{error} What you typed is in {draft}.") from None


@agent.command()
@_name_argument
@click.argument("new_name")
@with_backend()
def rename(backend: Backend, name: str, new_name: str) -> None:
    """Rename an agent. It keeps its memory, mail and skills."""
    renamed, archived = workflows.rename(backend, name, new_name)
    output.show({**renamed.as_json(), "archived": archived}, f"Renamed {name} to {renamed.name}.")
    say_archived(archived)


def say_archived(archived: list[Note]) -> None:
    """Name the notes that a change to an agent has pushed off their shelves."""
    if archived:
        keys = ", ".join(note.key for note in archived)
        output.say(f"Archived {count(len(archived), 'note')} that no longer fit: {keys}", color="yellow")


@agent.command()
@_name_argument
@with_backend()
def retire(backend: Backend, name: str) -> None:
    """Retire an agent. Its memory is kept, and adding the name again brings it back."""
    from nafuda.tasks.workflows import clean_up  # slow, and no other command here needs it

    folder = os.path.relpath(workflows.retire(backend, name), backend.root)
    left = clean_up(backend, name.lower())
    lines = [f"Retired {name}. Its files are in {folder}.", *(task.describe_leftover() for task in left)]
    output.show({"name": name, "files": folder, "tasks": left}, "\n".join(lines))


@click.command()
@with_backend(agent=True)
def whoami(backend: Backend) -> None:
    """Show the identity that nafuda sees you as."""
    me = agents.whoami(backend)
    shelves = f", working on the shelves of {me.agent}" if me.agent else ""
    output.show(me, f"{me.name}: {me.role}" if me.type == "agent" else f"{me.name}{shelves}")
