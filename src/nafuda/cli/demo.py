"""`nafuda demo`: running the demo, and printing what happened in it."""

from collections.abc import Iterator
from typing import Any

import click
from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.table import Table
from rich.text import Text

from nafuda.base.text import count
from nafuda.cli import output, tables
from nafuda.cli.options import with_common_options
from nafuda.demo import scenario
from nafuda.store.tasks import LANDED

_Line = list[str | tuple[str, str]]  # pieces of text, each perhaps with a style

_WIDTH = 80
_COLORS = {
    "shop": "red",
    "watcher": "yellow",
    "api": "cyan",
    "web": "magenta",
    "lead": "blue",
    "you": "green",
}
_INTRODUCTION = """\
A throwaway shop with three agents. The agents are scripted: no model is called.
The log, the mail, the wake-ups, the branch and its check are the real thing."""


@click.command()
@with_common_options(agent=False)
def demo() -> None:
    """Watch scripted agents fix a bug. Needs no key."""
    output.say(_INTRODUCTION)
    report = scenario.run_demo()
    output.show(report)
    tables.draw(_render(report))


def _render(report: dict[str, Any]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right")
    grid.add_column()
    for who, lines in _timeline(report):
        grid.add_row(Text(who, f"bold {_COLORS[who]}"), Group(*(Text.assemble(*line) for line in lines)))
        grid.add_row()
    orders = report["orders"]
    closing = Text.assemble(
        f"{orders['placed'] - orders['paid_before']} errors became {count(len(report['incidents']), 'report')} ",
        f"and {count(len(report['runs']), 'wake-up')}. The shop has been deleted.\n",
        "To begin with your own project, run ",
        ("nafuda init", "bold"),
        " there.",
    )
    return Constrain(Group("", grid, closing), _WIDTH)


def _timeline(report: dict[str, Any]) -> Iterator[tuple[str, list[_Line]]]:
    """Yield each actor in turn, with the lines that say what it did."""
    orders, (incident,) = report["orders"], report["incidents"]
    failed = orders["placed"] - orders["paid_before"]
    failures = f"{failed} of {orders['placed']} orders fail. Each leaves a traceback in {incident['log']}."
    yield "shop", [[failures]]
    seen = report["messages"][0]["text"].split("\n")[1]
    mailed: _Line = [("mails ", "dim"), _colored_name(incident["recipient"]), (", who owns that file", "dim")]
    yield "watcher", [[(incident["headline"], "bold")], [seen], mailed]
    agents = {agent["name"]: agent for agent in report["agents"]}
    for run in report["runs"]:
        yield run["agent"], list(_describe_run(agents[run["agent"]], run, report))
    task = report["task"]
    if task["state"] == LANDED:
        yield (
            "you",
            [
                [("are told that the task is ready, and run ", "dim"), (f"nafuda land {task['id']}", "bold")],
                [f"It passes the check, and {count(len(task['files']), 'file')} land on {task['base']}."],
                [f"Now {orders['paid_after']} of {orders['placed']} orders go through."],
            ],
        )
    else:
        yield "you", [["are told that the task is done. With git, it would have a branch to land."]]


def _describe_run(agent: dict[str, Any], run: dict[str, Any], report: dict[str, Any]) -> Iterator[_Line]:
    if run["id"] != next(each["id"] for each in report["runs"] if each["agent"] == agent["name"]):
        yield [("wakes with both answers, and reports: ", "dim"), run["summary"]]
        return
    owns = "".join(f", owner of {glob}" for glob in agent["owns"])
    yield [("wakes as ", "dim"), agent["role"] + owns]
    for line in run["output"].splitlines()[1:]:  # after its answer
        verb, _, rest = line.partition(" ")
        yield [(f"{verb} ", "dim"), rest]
    for note in report["notes"]:
        if note["written_by"]["name"] == agent["name"]:
            yield [("remembers: ", "dim"), note["text"]]
    for message in report["messages"]:
        if message["from"] == agent["name"]:
            verb = "answers " if message["text"] == run["summary"] else "asks "
            yield [(verb, "dim"), _colored_name(message["to"]), f": {message['text']}"]


def _colored_name(name: str) -> tuple[str, str]:
    return name, _COLORS[name]
