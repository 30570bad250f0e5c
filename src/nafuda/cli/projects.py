"""Commands that set up a project and a shell."""

import os
from contextlib import suppress

import click
from click.shell_completion import get_completion_class

from nafuda.agents import layout, projects
from nafuda.agents import operations as agents
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base.environment import CLIENTS, server_url
from nafuda.base.errors import Error, NotAllowed
from nafuda.cli import output
from nafuda.cli.approving import offer_to_approve
from nafuda.cli.options import project_option, with_common_options
from nafuda.cli.sessions import show_usage
from nafuda.clients import install, worktrees
from nafuda.sessions import operations as sessions

_NO_CLIENT = f"No client is on PATH. Install one of {', '.join(CLIENTS)}, then run `nafuda init` again."
_RESTORED = (
    "This folder was a project before, so its files were put back as last approved, and it has its memory. "
    "To start with an empty one, run `nafuda init --new-id`."
)
_ADOPT = "To take over your clients' subagents, skills, memory and past sessions: nafuda adopt"
_FROM_SERVER = "Its files were written as the server has them approved."
_NEW_ID_PENDING = "It has a new id, which takes effect once you have read its files with `nafuda approve`."
_NOT_JOINED = (
    "This project's files came from elsewhere, and are not in effect yet. To join it, read them with "
    "`nafuda approve`; to make this copy a project of its own, run `nafuda init --new-id` first."
)


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False), required=False)
@click.option("--agent", metavar="NAME", help='The first agent. By default, "main".')
@click.option(
    "--client",
    "clients",
    type=click.Choice(CLIENTS, case_sensitive=False),
    multiple=True,
    help="A client to set up. By default, those that are on PATH.",
)
@click.option("--user", is_flag=True, help="Install in your own client settings, for every nafuda project.")
@click.option("--new-id", is_flag=True, help="Give a copied project a new id, and so an empty memory.")
@click.option(
    "--statusline", is_flag=True, help="Show nafuda in Claude Code's status bar, unless you use that."
)
@with_common_options(agent=False)
def init(
    folder: str | None,
    agent: str | None,
    clients: tuple[str, ...],
    user: bool,
    new_id: bool,
    statusline: bool,
) -> None:
    """Create a project with one agent, and install nafuda in the clients."""
    folder = folder or project_option()
    root = projects.choose_root(folder)
    chosen = list(dict.fromkeys(clients)) or install.available_clients()
    if statusline and "claude" not in chosen:
        chosen.append("claude")
    install.check(root, chosen, user=user)
    if user and not agent and projects.is_home_by_default(folder):
        _install_for_user_only(root, chosen, statusline)
        return
    if agent is not None:
        names.validate(agent)
    os.makedirs(root, exist_ok=True)
    had_files = layout.CONFIG in layout.locate(root)
    with connect(root) as backend:
        created = projects.init_project(backend, agent, new_id=new_id)
        joined = projects.is_joined(backend) or (output.is_interactive() and _offer_to_join(backend, new_id))
        briefing_bytes = sessions.max_briefing_bytes(backend) if joined else 0
        installations = install.install_clients(root, chosen, user, briefing_bytes, statusline)
        team = [each.name for each in agents.team(backend)] if joined else []
        result = {
            "root": root,
            "created": created,
            "joined": joined,
            "agents": team,
            "clients": installations,
        }
        settings = os.path.join(root, layout.FOLDER)
        output.show(result, f"{'Made' if created else 'Found'} {settings}, which is yours to commit.")
        if not (created or had_files) and layout.CONFIG in layout.locate(root):
            output.say(_FROM_SERVER if server_url() else _RESTORED, color="yellow")
        _report_installations(installations)
        for warning in worktrees.sync(root) if chosen and not user else ():
            output.warn(warning)
        if not joined:
            output.say(_NEW_ID_PENDING if new_id else _NOT_JOINED, color="yellow")
            return
        if not created:
            _place_adopted_notes(backend)
        has_offered = output.is_interactive() and not backend.hints.is_agent and _offer_to_adopt(backend)
        if created:
            _show_first_briefing(backend, team[0] if len(team) == 1 else None, has_client=bool(installations))
        if not has_offered:
            output.say(_ADOPT)
        if not output.wants_json():
            output.say(sessions.announce_turns(backend), color="yellow")


def _place_adopted_notes(backend: Backend) -> None:
    """Archive the adopted notes of a client that has its own memory back."""
    from nafuda.adoption import memory  # slow to import

    with suppress(NotAllowed):
        if memory.list_loaded_twice(backend):
            memory.place_notes(backend)


def _offer_to_adopt(backend: Backend) -> bool:
    """Offer to adopt whatever is new. Return whether there was anything."""
    from nafuda.cli import adoption  # slow, and only a terminal needs it

    try:
        if (plan := adoption.make_plan(backend)).adopted:
            adoption.ask_and_adopt(backend, plan)
            return True
    except Error as error:  # the clients are wired all the same
        output.warn(str(error))
    return False


def _install_for_user_only(home: str, clients: list[str], statusline: bool) -> None:
    installations = install.install_clients(home, clients, user=True, status_line=statusline)
    _report_installations(installations)
    result = {"root": home, "created": False, "joined": False, "agents": [], "clients": installations}
    output.show(result, "Your home folder was not made a project. Run `nafuda init` in each repository.")


def _offer_to_join(backend: Backend, has_new_id: bool) -> bool:
    if not has_new_id:
        output.say(
            "This project's files came from elsewhere. Join it and share its memory, or take a new id?"
        )
        if click.prompt("Choose", type=click.Choice(["join", "new"]), default="join") == "new":
            projects.init_project(backend, None, new_id=True)
    return offer_to_approve(backend) is not None


def _report_installations(installations: list[install.Installation]) -> None:
    for each in installations:
        output.say(f"Wired {each.client}: {', '.join(each.files)}", color="green")
        output.say("\n".join(f"  {advice}" for advice in each.advice))
    if not installations:
        output.say(_NO_CLIENT, color="yellow")


def _show_first_briefing(backend: Backend, agent: str | None, *, has_client: bool) -> None:
    if backend.hints.named or backend.hints.in_client:
        output.say("Start a new session to be briefed.")
        return
    briefing = sessions.brief(backend.with_hints(backend.hints.replace(chosen=agent)))
    starts = "now starts" if has_client else "will then start"
    output.say(f"\nEvery session {starts} with this briefing:\n\n{briefing.text}")
    show_usage(briefing)
    advice = "Open your client as usual. " if has_client else ""
    output.say(f"\n{advice}To say who {briefing.agent} is: nafuda agent edit {briefing.agent}")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@with_common_options(agent=False)
def completion(shell: str) -> None:
    """Print a script that completes commands and agents' names.

    For example, in ~/.bashrc: eval "$(nafuda completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    program = click.get_current_context().find_root().command
    script = completer(program, {}, "nafuda", "_NAFUDA_COMPLETE").source()
    output.show({"script": script}, script)
