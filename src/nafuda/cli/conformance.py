"""Testing a memory store."""

import shlex

import click

from nafuda.cli import output
from nafuda.cli.options import with_common_options

_KNOWN = {"nafuda": "own", "mcp-memory": "mcp_memory", "langgraph-sqlite": "langgraph_sqlite"}


@click.command()
@click.option(
    "--store", type=click.Choice(list(_KNOWN)), help="A store that has a driver here. By default, nafuda."
)
@click.option("--driver", metavar="MODULE:NAME", help="Your driver, in Python.")
@click.option("--command", metavar='"PROGRAM ARGS"', help="Your driver, as a program that speaks JSON lines.")
@with_common_options(agent=False)
def conformance(store: str | None, driver: str | None, command: str | None) -> int:
    """Test a memory store, in a throwaway folder. Exits 1 if a check fails."""
    from nafuda.conformance import checks
    from nafuda.conformance.driver import command_for

    if sum(map(bool, (store, driver, command))) > 1:
        raise click.UsageError("Give one of --store, --driver and --command.")
    try:
        program = shlex.split(command or "")
    except ValueError:
        raise click.UsageError("--command has an unclosed quote.") from None
    known = f"nafuda.conformance.drivers.{_KNOWN[store or 'nafuda']}:Store"
    report = checks.examine(program or command_for(driver or known))
    rows = [(each.check.replace("_", " "), each.result, each.detail) for each in report.results]
    output.show(
        {**report.as_json(), "passed": report.passed}, lambda: output.table((report.store, "", ""), rows)
    )
    return 0 if report.passed else 1
