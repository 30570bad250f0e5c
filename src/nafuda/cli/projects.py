"""Commands that set up a project and a shell, and put the project's files into effect."""

import difflib
import os
from collections.abc import Iterator

import click
from click.shell_completion import get_completion_class

from nafuda.agents import allowlist, layout, projects
from nafuda.agents import operations as agents
from nafuda.agents.approvals import Approved
from nafuda.agents.projects import Proposal
from nafuda.backend import names
from nafuda.backend.base import Backend
from nafuda.backend.connection import connect
from nafuda.base.environment import CLIENTS, server_url
from nafuda.base.errors import BadInput
from nafuda.cli import output
from nafuda.cli.agents import say_archived
from nafuda.cli.options import project_option, with_backend, with_common_options
from nafuda.cli.sessions import show_usage
from nafuda.clients import install, worktrees
from nafuda.sessions import operations as sessions

MAX_DIFF_LINES = 2000  # difflib can take minutes over many more

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}
_NO_CLIENT = f"No client is on PATH. Install one of {', '.join(CLIENTS)}, then run `nafuda init` again."
_RESTORED = (
    "This folder was a project before, so its files were put back as last approved, and it has its memory. "
    "To start with an empty one, run `nafuda init --new-id`."
)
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
        elif created:
            _show_first_briefing(backend, team[0] if len(team) == 1 else None, has_client=bool(installations))
        if joined and not output.wants_json():
            output.say(sessions.announce_turns(backend), color="yellow")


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
@click.option("--yes", is_flag=True, help="Approve without asking.")
@with_backend()
def approve(backend: Backend, yes: bool) -> None:
    """Put changed passports, rules and settings into effect.

    They are checked first, and the difference is shown.
    """
    proposal = projects.propose(backend)
    approved = Approved([], []) if proposal.is_empty else _show_and_approve(backend, proposal, yes=yes)
    if approved is None:
        raise BadInput("Nothing was approved. Answer yes at a terminal, or run `nafuda approve --yes`.")
    advice = install.upgrade_advice(backend.root)
    result = {
        **approved.as_json(),
        "joined": proposal.joins,
        "warnings": _warnings(proposal) + advice,
        "difference": "".join(f"{line}\n" for line in _diff_lines(proposal)),
    }
    output.show(result, "Nothing has changed." if proposal.is_empty else "Approved.")
    for line in advice:
        output.say(line, color="yellow")


def offer_to_approve(backend: Backend) -> Approved | None:
    """At a terminal, show the changes that are waiting, and ask. Return None if nothing was approved."""
    proposal = projects.propose(backend)
    return None if proposal.is_empty else _show_and_approve(backend, proposal, yes=False)


def _show_and_approve(backend: Backend, proposal: Proposal, *, yes: bool) -> Approved | None:
    for line in _diff_lines(proposal):
        output.say(line, color=_DIFF_COLORS.get(line[:1]))
    for warning in _warnings(proposal):
        output.say(warning, color="yellow")
    if not (yes or (output.is_interactive() and click.confirm("Approve?"))):
        return None
    approved = projects.approve(backend, proposal)
    install.refresh(proposal.root, sessions.max_briefing_bytes(backend))
    say_archived(approved.archived)
    return approved


def _diff_lines(proposal: Proposal) -> Iterator[str]:
    for change in proposal.changes:
        name = layout.display_path(change.path)
        before, after = ((text or "").splitlines() for text in (change.approved, change.proposed))
        is_long = min(len(before), len(after)) > MAX_DIFF_LINES
        for old, new in [(before, []), ([], after)] if is_long else [(before, after)]:
            yield from difflib.unified_diff(old, new, f"{name} (approved)", name, lineterm="")


def _warnings(proposal: Proposal) -> list[str]:
    return [
        *([f"This checkout joins the project {proposal.project}."] if proposal.joins else []),
        *filter(None, (change.warning for change in proposal.changes)),
        *(f"nafuda will be able to run: {command}" for command in proposal.commands),
        *filter(None, map(allowlist.shell_warning, proposal.commands)),
    ]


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
