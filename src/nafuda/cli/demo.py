"""The demo, and its account."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from nafuda.base.text import count
from nafuda.cli import output
from nafuda.cli.options import with_common_options

if TYPE_CHECKING:
    from collections.abc import Iterator

    from rich.console import RenderableType

_WIDTH = 80
_COLORS = {
    "shop": "red",
    "watcher": "yellow",
    "api": "cyan",
    "web": "magenta",
    "lead": "blue",
    "you": "green",
}
_OPENING = """\
A throwaway shop with three agents. The agents are scripted: no model is called.
The log, the watcher, the mail and the wake-ups are the real thing."""


@click.command()
@with_common_options(agent=False)
def demo() -> None:
    """Watch scripted agents fix a bug. Needs no key."""
    from nafuda.demo import scenario

    output.say(_OPENING)
    account = scenario.run_demo()
    output.show(account, lambda: _drawn(account))


def _drawn(account: dict[str, Any]) -> RenderableType:
    from rich.console import Group
    from rich.constrain import Constrain
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right")
    grid.add_column()
    for who, lines in _scenes(account):
        grid.add_row(Text(who, f"bold {_COLORS[who]}"), Group(*(Text.assemble(*line) for line in lines)))
        grid.add_row()
    orders = account["orders"]
    closing = Text.assemble(
        f"{orders['placed'] - orders['paid_before']} errors became {count(len(account['incidents']), 'report')} ",
        f"and {count(len(account['runs']), 'wake-up')}. The shop has been deleted.\n",
        "To begin with your own project, run ",
        ("nafuda init", "bold"),
        " there.",
    )
    return Constrain(Group("", grid, closing), _WIDTH)


def _scenes(account: dict[str, Any]) -> Iterator[tuple[str, list[list[Any]]]]:
    """Who acts, and their lines. A line is pieces of text, each perhaps with a style."""
    orders, (incident,) = account["orders"], account["incidents"]
    failed = orders["placed"] - orders["paid_before"]
    yield (
        "shop",
        [[f"{failed} of {orders['placed']} orders fail. Each leaves a traceback in {incident['log']}."]],
    )
    seen = account["messages"][0]["text"].split("\n")[1]
    mailed = [("mails ", "dim"), _named(incident["recipient"]), (", who owns that file", "dim")]
    yield "watcher", [[(incident["headline"], "bold")], [seen], mailed]
    agents = {agent["name"]: agent for agent in account["agents"]}
    for run in account["runs"]:
        yield run["agent"], list(_deeds(agents[run["agent"]], run, account))
    yield "you", [[message["text"]] for message in account["messages"] if message["to"] == "human"]


def _deeds(agent: dict[str, Any], run: dict[str, Any], account: dict[str, Any]) -> Iterator[list[Any]]:
    owns = "".join(f", owner of {glob}" for glob in agent["owns"])
    yield [("wakes as ", "dim"), agent["role"] + owns]
    for line in run["output"].splitlines():
        verb, _, rest = line.partition(" ")
        yield [(f"{verb} ", "dim"), rest]
    for note in account["notes"]:
        if note["written_by"]["name"] == agent["name"]:
            yield [("remembers: ", "dim"), note["text"]]
    for message in account["messages"]:
        if message["from"] == agent["name"]:
            to_person = message["to"] == "human"
            yield [("mails ", "dim"), _named(message["to"]), "" if to_person else f": {message['text']}"]


def _named(address: str) -> tuple[str, str]:
    name = "you" if address == "human" else address
    return name, _COLORS[name]
