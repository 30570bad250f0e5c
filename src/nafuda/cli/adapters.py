"""Commands for other tools' memory: installing nafuda behind it, and testing it for conformance.

Hermes runs `adapter answer` for every request, so each command imports only what it needs.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable
from typing import Any

import click

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.cli import output
from nafuda.cli.options import refuse_agents, with_backend, with_common_options

MAX_REQUEST_BYTES = 16 * 2**20
_DRIVERS = {"nafuda": "own", "mcp-memory": "mcp_memory", "langgraph-sqlite": "langgraph_sqlite"}


@click.group()
@with_common_options(agent=False)
def adapter() -> None:
    """Make nafuda another program's memory."""


def _profile_options(command: Callable[..., Any]) -> Callable[..., Any]:
    about = "Only this profile. Default: all."
    click.option("--profile", "profiles", metavar="NAME", multiple=True, help=about)(command)
    click.option("--home", metavar="DIR", help="Hermes's home. Default: HERMES_HOME, or ~/.hermes.")(command)
    programs = click.Choice(["hermes"], case_sensitive=False)
    return click.argument("program", type=programs, expose_value=False)(command)


@adapter.command()
@_profile_options
@with_backend(agent=True)
def install(backend: Backend, home: str | None, profiles: tuple[str, ...]) -> None:
    """Become Hermes's memory provider.

    Its own memory files are switched off and left as they are. Each profile is the agent that `nafuda import`
    made of it, unless --agent names another.
    """
    from nafuda.adapters.hermes import installer

    changes = installer.install(backend, installer.find_profiles(home, profiles))
    lines = []
    for change in changes:
        lines.append(f"The profile {change.profile} now remembers as {change.agent}.")
        lines += [f"  {notice}" for notice in change.notices]
    for name in filter(os.environ.get, ("NAFUDA_DATABASE_URL", "NAFUDA_URL", "NAFUDA_TOKEN")):
        lines.append(f"{name} was not copied. Set it where Hermes runs, or in each profile's .env.")
    lines.append("Restart Hermes. To undo this: nafuda adapter remove hermes")
    output.show({"profiles": changes}, "\n".join(lines))


@adapter.command()
@_profile_options
@with_common_options(agent=False)
def remove(home: str | None, profiles: tuple[str, ...]) -> None:
    """Give Hermes its own memory back.

    What was remembered meanwhile stays in nafuda.
    """
    from nafuda.adapters.hermes import installer

    refuse_agents()
    changes = installer.remove(installer.find_profiles(home, profiles).values())
    lines = [f"The profile {change.profile} has its own memory again." for change in changes]
    output.show({"profiles": changes}, "\n".join(lines) or "nafuda was not installed there.")


@adapter.command(hidden=True)
def answer() -> None:
    """Answer one request of the installed provider."""
    from nafuda.adapters.hermes import handler

    try:
        request = handler.Request(**json.loads(sys.stdin.buffer.read(MAX_REQUEST_BYTES)))
    except (ValueError, TypeError):
        raise BadInput("The request is malformed, over 16 MiB, or from another version of nafuda.") from None
    click.echo(json.dumps(handler.handle_request(request)))


@click.command()
@click.option(
    "--store", type=click.Choice(list(_DRIVERS)), help="A store that has a driver here. By default, nafuda."
)
@click.option("--driver", metavar="MODULE:NAME", help="Your driver, in Python.")
@click.option("--command", metavar='"PROGRAM ARGS"', help="Your driver, as a program that speaks JSON lines.")
@with_common_options(agent=False)
def conformance(store: str | None, driver: str | None, command: str | None) -> int:
    """Test a memory store, in a throwaway folder. Exits 1 if a check fails."""
    from nafuda.cli import tables
    from nafuda.conformance import checks
    from nafuda.conformance.driver import command_for

    if sum(map(bool, (store, driver, command))) > 1:
        raise click.UsageError("Give one of --store, --driver and --command.")
    try:
        program = shlex.split(command or "")
    except ValueError:
        raise click.UsageError("--command has an unclosed quote.") from None
    built_in = f"nafuda.conformance.drivers.{_DRIVERS[store or 'nafuda']}:Store"
    report = checks.run_checks(program or command_for(driver or built_in))
    rows = [(each.check.replace("_", " "), each.result, each.detail) for each in report.results]
    output.show({**report.as_json(), "passed": report.passed})
    tables.show((report.store, "", ""), rows)
    return 0 if report.passed else 1
