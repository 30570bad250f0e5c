"""Commands on the coding clients: starting one as an agent, checking the installation, and removing it."""

from contextlib import suppress

import click

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Error, NoProject
from nafuda.cli import output
from nafuda.cli.approving import offer_to_approve
from nafuda.cli.options import complete_agent_names, refuse_agents, with_backend
from nafuda.clients import CLIENTS, install, launching, worktrees
from nafuda.git import project_keys

_CLIENT = click.Choice(list(CLIENTS), case_sensitive=False)


@click.command()
@click.argument("agent", shell_complete=complete_agent_names)
@click.option(
    "--client", type=_CLIENT, help="By default the passport's, or else the first that is installed."
)
@click.argument("arguments", metavar="[-- CLIENT ARGS]", nargs=-1, type=click.UNPROCESSED)
@with_backend()
def run(backend: Backend, agent: str, client: str | None, arguments: tuple[str, ...]) -> None:
    """Open a client as this agent.

    It passes the client its own hooks and tools, so it works from any folder or worktree of the project.
    """
    if output.is_interactive() and not (backend.hints.named or backend.hints.in_client):
        try:
            offer_to_approve(backend)
        except BadInput as error:
            output.warn(f"{error}\nThe agent runs on the files as they were last approved.")
        except NoProject:
            pass  # a worktree from before .nafuda/ was committed has nothing to approve
    launching.exec_client(backend, agent, client, list(arguments))


@click.command()
@with_backend()
def doctor(backend: Backend) -> int:
    """Check the installation, and say how to fix each problem.

    It runs each installed hook as its client would. It exits with 1 if a check fails.
    """
    from nafuda.doctor import FAILED, WARNING, run_checks  # slow, and no other command here needs it

    findings = run_checks(backend)
    healthy = all(finding.level != FAILED for finding in findings)
    for finding in findings:
        color = {WARNING: "yellow", FAILED: "red"}.get(finding.level)
        output.say(f"{finding.level:8}{finding.check:10}{finding.message}", color=color)
    output.show({"healthy": healthy, "findings": findings})
    return 0 if healthy else 1


@click.command()
@click.option("--client", "clients", type=_CLIENT, multiple=True, help="Only this client. By default, all.")
@click.option("--user", is_flag=True, help="Undo `init --user` instead.")
@with_backend()
def uninstall(backend: Backend, clients: tuple[str, ...], user: bool) -> None:
    """Remove nafuda from the clients' settings.

    Without options, Hermes profiles that remember in this project get their own memory back too. The files in
    .nafuda/ and everything in the store are kept.
    """
    from nafuda.adapters.hermes import installer  # slow, and no other command here needs it
    from nafuda.adoption.memory import place_notes
    from nafuda.tasks.workflows import clean_up

    refuse_agents()
    root = None if user else project_keys.default_root(backend.start)
    files = install.uninstall_clients(root, clients or CLIENTS, worktrees.list_folders(root) if root else ())
    if root:
        worktrees.sync(root)
        install.clean_git_folder(root)
    if root and not clients:
        files += [
            f"{change.home}/config.yaml" for change in installer.remove(installer.installed_profiles(root))
        ]
    lines = [f"Took nafuda out of {file}" for file in files] or ["No client was wired here."]
    if not user and install.is_installed_for_user():
        lines.append("Your own client settings are still wired. To undo that too: nafuda uninstall --user")
    left = []
    with suppress(Error):  # uninstalling must work when the store does not
        left = clean_up(backend) if root and not clients else []
    with suppress(Error):
        if root:
            place_notes(backend)  # a client may have its own memory back
    output.show(
        {"files": files, "tasks": left}, "\n".join([*lines, *(task.describe_leftover() for task in left)])
    )
