"""Commands that run the fleet and show what it is doing."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import click

from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.text import count, one_line
from nafuda.cli import output
from nafuda.cli.options import agent_names, with_backend
from nafuda.runs import operations as runs_operations
from nafuda.runs.operations import AgentStatus, RunReport, Status, Step

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from rich.console import RenderableType

_COLORS = {
    **dict.fromkeys(("running", "open", "succeeded"), "green"),
    **dict.fromkeys(("paused", "resting", "spent", "rate_limited", "stopped"), "yellow"),
    **dict.fromkeys(("stuck", "failed", "timed_out", "lost"), "red"),
}
_RUNS_IN_TABLE = 30
_agent = click.argument("name", metavar="[AGENT]", required=False, shell_complete=agent_names)


@click.command()
@click.option("--until-idle", is_flag=True, help="Exit when nothing is left to do now.")
@with_backend()
def up(backend: Backend, until_idle: bool) -> None:
    """Wake agents, follow logs and keep schedules."""
    from nafuda import daemon

    def say(text: str) -> None:
        output.say(f"{_local(clock.now(), '%H:%M:%S')}  {text}")

    ended = daemon.work(backend, until_idle=until_idle, say=say)
    held = (
        [a for a in runs_operations.status(backend).agents if a.unread and a.state != "idle"]
        if until_idle
        else []
    )
    done = f"{'Nothing is left to do now' if until_idle else 'Stopped'}, after {count(ended.total(), 'run')}."
    output.show(
        {"runs": ended.total(), "outcomes": dict(ended), "waiting": [agent.name for agent in held]},
        "\n".join([done, *map(_explained, held)]),
    )


@click.command()
@with_backend()
def status(backend: Backend) -> None:
    """Show every agent's state, shelves, mail, plan and budget."""
    found = runs_operations.status(backend)
    headings = ("agent", "role", "state", "facts", "journal", "obs.", "mail", "plan", "wakes/h")
    output.show(found, lambda: _table(headings, map(_status_row, found.agents), ("role", "plan")))
    output.say("\n".join(["", *(_explained(agent) for agent in found.agents if agent.why), _overall(found)]))


def _status_row(agent: AgentStatus) -> list[object]:
    full = {s.name: f"{s.bytes / s.ceiling:.0%}" if s.ceiling else "" for s in agent.shelves}
    plan = agent.plan and f"{agent.plan.done}/{agent.plan.steps} {agent.plan.goal}"
    shelves = [full["facts"], full["journal"], full["observations"]]
    wakes = f"{agent.wakes.used}/{agent.wakes.limit}"
    return [
        agent.name,
        agent.role,
        _colored(agent.state),
        *shelves,
        agent.unread or "",
        plan,
        wakes,
    ]


def _explained(agent: AgentStatus) -> str:
    until = f" until {_local(agent.until, '%a %H:%M:%S %Z')}" if agent.until else ""
    return f"{agent.name} is {agent.state}{until}{': ' * bool(agent.why)}{agent.why}."


def _overall(found: Status) -> str:
    sentences = [
        "A waker is running." if found.waker else "No waker is running; `nafuda up` starts one.",
        "Wake-ups are paused." * found.paused,
        f"{found.wakes.used} of {found.wakes.limit} wake-ups used in the last day.",
        f"You have {count(found.unread, 'unread message')}." * bool(found.unread),
    ]
    return " ".join(filter(None, sentences))


@click.command()
@click.argument("run_id", metavar="[ID]", required=False)
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), metavar="N", help="How many of the latest to list."
)
@with_backend(agent=True)
def runs(backend: Backend, run_id: str | None, limit: int | None) -> None:
    """List the runs, or show one's chain, output and diff."""
    if run_id:
        run, chain = runs_operations.run(backend, run_id), runs_operations.chain(backend, run_id)
        output.show({**run.as_json(), "chain": chain}, _in_full(run, chain))
        return
    found = runs_operations.runs(backend, limit or (1000 if output.wants_json() else _RUNS_IN_TABLE))
    when = f"when ({_local(clock.now(), '%Z')})"
    headings = ("run", when, "agent", "outcome", "took", "tokens", "cost", "files", "cause")
    output.show(
        found, (lambda: _table(headings, map(_run_row, found), ("cause",))) if found else "No runs yet."
    )
    output.say("\n`nafuda runs ID` shows a run's chain, output and diff." * bool(found))


def _run_row(run: RunReport) -> list[object]:
    is_today = _local(run.started_at, "%F") == _local(clock.now(), "%F")
    files = f"\n{run.diff}".count("\ndiff --git ")
    return [
        *(
            run.id,
            _local(run.started_at, "%H:%M" if is_today else "%b %d"),
            run.agent,
            _colored(run.outcome),
            _took(run),
        ),
        None if run.tokens is None else f"{run.tokens:,}",
        None if run.cost is None else f"${run.cost:.2f}",
        files or None,
        run.cause and f"{run.cause.sender}: {run.cause.subject}",
    ]


def _in_full(run: RunReport, chain: list[Step]) -> str:
    facts = [
        f"{run.id}: {run.agent} ({run.program}), {run.outcome.replace('_', ' ')}",
        f"started {_local(run.started_at, '%Y-%m-%d %H:%M:%S %Z')}, took {_took(run)}",
        f"given {count(len(run.mail), 'message')}",
        run.tokens is not None and count(run.tokens, "token"),
        run.cost is not None and f"${run.cost:.4f}",
    ]
    parts = {
        "Chain": "\n".join(f"{step.id}  {step.sender} → {step.to}: {step.subject}" for step in chain),
        "Output": run.output,
        f"Diff, on the branch {run.branch}" if run.branch else "Diff": run.diff,
    }
    indented = (
        f"\n{heading}\n  " + "\n  ".join(text.splitlines()) for heading, text in parts.items() if text
    )
    return "\n".join(["; ".join(fact for fact in facts if fact), *filter(None, [run.summary]), *indented])


@click.command()
@_agent
@with_backend()
def pause(backend: Backend, name: str | None) -> None:
    """Stop waking one agent, or all. Mail is kept."""
    text = (
        f"{name or 'Every agent'} is paused until `nafuda resume`. Mail is kept, and a run under way goes on."
    )
    output.show({"paused": runs_operations.pause(backend, name)}, text)


@click.command()
@_agent
@with_backend()
def resume(backend: Backend, name: str | None) -> None:
    """Wake one agent, or all, again, with fresh tries."""
    paused = runs_operations.resume(backend, name)
    others = f" Still paused: {', '.join(paused)}." if paused else ""
    output.show({"paused": paused}, f"{name or 'Every agent'} can be woken again.{others}")


def _table(headings: Sequence[str], rows: Iterable[list[object]], prose: Sequence[str]) -> RenderableType:
    """One line a row, at any width: the `prose` columns are cut short, so that names and ids stay whole."""
    from rich.table import Table
    from rich.text import Text

    def shown(heading: str, cell: object) -> object:
        return (
            Text(one_line(str(cell or "")), no_wrap=True, overflow="ellipsis") if heading in prose else cell
        )

    grid = output.table(headings, (list(map(shown, headings, row)) for row in rows))
    assert isinstance(grid, Table)
    for column in grid.columns:
        column.no_wrap = column.header not in prose
    return grid


def _colored(state: str) -> RenderableType:
    from rich.text import Text

    return Text(state.replace("_", " "), _COLORS.get(state, ""))


def _took(run: RunReport) -> str:
    return f"{run.seconds:.0f}s" if run.seconds < 100 else f"{run.seconds / 60:.0f}m"


def _local(moment: str, layout: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(layout)
