"""Commands that wake agents, pause them, and show their state and their runs."""

import time
from contextlib import nullcontext
from datetime import datetime

import click

from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.errors import BadInput, NotAllowed
from nafuda.base.text import count, one_line
from nafuda.cli import output, tables, tasks
from nafuda.cli.options import complete_agent_names, with_backend
from nafuda.runs import operations
from nafuda.runs.operations import AgentStatus, FleetStatus, RunDetails, RunReport
from nafuda.store.runs import LOST, RUNNING
from nafuda.store.tasks import NEEDS_YOU, READY
from nafuda.tasks import syncing
from nafuda.tasks.budgets import DUE

MAX_TABLE_RUNS = 30
MAX_JSON_RUNS = 1000
_POLL_SECONDS = 0.25
_STOP_WAIT_SECONDS = 15

_agent_argument = click.argument(
    "name", metavar="[AGENT]", required=False, shell_complete=complete_agent_names
)


@click.command()
@click.option("--until-idle", is_flag=True, help="Exit when nothing is left to do now.")
@with_backend()
def up(backend: Backend, until_idle: bool) -> None:
    """Wake agents, follow logs and run schedules."""
    from nafuda import daemon  # slow, as is the next, and no other command here needs them
    from nafuda.hook import warm_server

    def say(text: str) -> None:
        output.say(f"{_local_time(clock.now(), '%H:%M:%S')}  {text}")

    # A session's first hook comes before its own `nafuda mcp` is ready to answer it.
    with nullcontext() if until_idle else warm_server.serving(backend.start):
        ended = daemon.run(backend, until_idle=until_idle, say=say)
    agents = operations.status(backend).agents if until_idle else []
    waiting = [agent for agent in agents if agent.unread and agent.state != "idle"]
    done = f"{'Nothing is left to do now' if until_idle else 'Stopped'}, after {count(ended.total(), 'run')}."
    output.show(
        {"runs": ended.total(), "outcomes": dict(ended), "waiting": [agent.name for agent in waiting]},
        "\n".join([done, *map(_describe_state, waiting)]),
    )


@click.command()
@with_backend()
def status(backend: Backend) -> None:
    """Show what needs you, and every agent's state, mail and budget."""
    syncing.sync(backend)
    found = operations.status(backend)
    output.show(found)
    if output.wants_json():
        return
    waiting = _list_waiting(backend)
    others = [*(waiting or []), *map(_describe_state, found.stuck_agents)]
    if found.needs_waker:
        others.append("Work is waiting, and no waker is running. `nafuda up` starts one.")
    if waiting is not None and not (others or any(task.state in (NEEDS_YOU, READY) for task in found.tasks)):
        output.say("Nothing needs you.\n ")
    if found.tasks:
        tasks.show_table(found.tasks)
        output.say(" ")
    if others:
        output.say("\n".join([*others, " "]))
    headings = ("agent", "role", "state", "facts", "journal", "obs.", "mail", "plan", "wakes/h")
    tables.show(headings, map(_status_row, found.agents), clipped=("role", "plan"))
    listed = found.stuck_agents
    held = [agent for agent in found.agents if agent.why and agent.state != DUE and agent not in listed]
    output.say("\n".join(["", *map(_describe_state, held), *_describe_pauses(found), _summarize(found)]))


def _list_waiting(backend: Backend) -> list[str] | None:
    """Return a line each for mail, approvals and the queue, if they wait. Return None to anyone but a person."""
    from nafuda.review import attention  # slow to import, and no other command here needs it

    try:
        waiting = attention.gather(backend)
    except NotAllowed:
        return None
    counted = (
        ("inbox", len(waiting.mail), "other unread message"),
        ("approve", waiting.unapproved, "unapproved change"),
        ("approve", int(bool(waiting.invalid)), "invalid file"),
        ("review", waiting.queued, "item"),
    )
    return [f"`nafuda {command}` has {count(number, noun)}." for command, number, noun in counted if number]


def _describe_pauses(found: FleetStatus) -> list[str]:
    own = [agent.name for agent in found.agents if agent.paused]
    lines = [f"{name} is paused by itself, until `nafuda resume {name}`." for name in own]
    if found.paused:
        resumed = ", ".join(each.name for each in found.agents if not (each.paused_with_fleet or each.paused))
        lines.append(f"Wake-ups are paused until `nafuda resume`{resumed and f', except for {resumed}'}.")
    return lines


def _status_row(agent: AgentStatus) -> list[object]:
    usage = {each.name: f"{each.bytes / each.ceiling:.0%}" if each.ceiling else "" for each in agent.shelves}
    plan = agent.plan and f"{agent.plan.done}/{agent.plan.steps} {agent.plan.goal}"
    shelves = [usage["facts"], usage["journal"], usage["observations"]]
    wakes = f"{agent.wakes.used}/{agent.wakes.limit}"
    state = tables.colored_state(agent.state)
    return [agent.name, agent.role, state, *shelves, agent.unread or "", plan, wakes]


def _describe_state(agent: AgentStatus) -> str:
    until = f" until {_local_time(agent.until, '%a %H:%M:%S %Z')}" if agent.until else ""
    why = f": {agent.why.removesuffix('.')}" if agent.why else ""
    return f"{agent.name} is {agent.state}{until}{why}."


def _summarize(found: FleetStatus) -> str:
    limit = "" if found.usd_per_day is None else f" of ${found.usd_per_day:.2f}"
    sentences = [
        "A waker is running." if found.waker else "",
        "" if found.waker or found.needs_waker else "No waker is running; `nafuda up` starts one.",
        f"{found.wakes.used} of {found.wakes.limit} wake-ups used in the last day.",
        f"Runs have cost ${found.cost_usd:.2f}{limit}." if found.cost_usd or limit else "",
        f"You have {count(found.unread, 'unread message')}." if found.unread else "",
    ]
    return " ".join(filter(None, sentences))


@click.command()
@click.argument("run_id", metavar="[ID]", required=False)
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), metavar="N", help="How many of the latest to list."
)
@click.option("--follow", is_flag=True, help="Show what the run does as it happens, until it ends.")
@with_backend(agent=True)
def runs(backend: Backend, run_id: str | None, limit: int | None, follow: bool) -> None:
    """List the runs, or show one's chain, output and diff."""
    if follow:
        if not run_id:
            raise BadInput("--follow needs a run's id. `nafuda runs` lists them.")
        _follow(backend, run_id)
    if run_id:
        details = operations.details(backend, run_id)
        run = details.run
        ending = f"{run.agent}: {run.outcome.replace('_', ' ')}. {run.summary}\n{_describe_next_try(details)}"
        output.show(details, ending.strip() if follow else _describe_run(details))
        return
    found = operations.runs(backend, limit or (MAX_JSON_RUNS if output.wants_json() else MAX_TABLE_RUNS))
    when = f"when ({_local_time(clock.now(), '%Z')})"
    headings = ("run", when, "agent", "outcome", "took", "tokens", "cost", "files", "cause")
    output.show(found)
    tables.show(headings, map(_run_row, found), empty="No runs yet.", clipped=("cause",))
    if found:
        output.say("\n`nafuda runs ID` shows a run's chain, output and diff.")


def _follow(backend: Backend, run_id: str) -> None:
    """Print each new line of a run's activity, until it has ended or has lost its waker."""
    printed, outcome = 0, RUNNING
    while True:
        run = operations.run(backend, run_id)
        for line in run.activity[max(len(run.activity) - (run.activity_lines - printed), 0) :]:
            output.say(f"  {line}")
        # A waker that records the end and exits between two reads looks gone, so that must be seen twice.
        if run.ended_at or outcome == run.outcome == LOST:
            return
        printed, outcome = run.activity_lines, run.outcome
        time.sleep(_POLL_SECONDS)


def _describe_next_try(details: RunDetails) -> str:
    if not (found := details.next_try):
        return ""
    sentences = [
        found.describe(),
        found.at and f"The next is at {_local_time(found.at, '%a %H:%M:%S %Z')}.",
        found.run and f"See `nafuda runs {found.run}`.",
        found.retry and f"`nafuda task retry {found.retry}` tries now.",
    ]
    return " ".join(filter(None, sentences))


def _run_row(run: RunReport) -> list[object]:
    is_today = _local_time(run.started_at, "%F") == _local_time(clock.now(), "%F")
    files = f"\n{run.diff}".count("\ndiff --git ")
    return [
        run.id,
        _local_time(run.started_at, "%H:%M" if is_today else "%b %d"),
        run.agent,
        tables.colored_state(run.outcome),
        _format_duration(run),
        None if run.tokens is None else f"{run.tokens:,}",
        None if run.cost is None else f"${run.cost:.2f}",
        files or None,
        run.cause and f"{run.cause.sender}: {run.cause.subject}",
    ]


def _describe_run(details: RunDetails) -> str:
    run, chain = details.run, details.chain
    facts = [
        f"{run.id}: {run.agent} ({run.program}), {run.outcome.replace('_', ' ')}",
        f"started {_local_time(run.started_at, '%Y-%m-%d %H:%M:%S %Z')}, took {_format_duration(run)}",
        run.task and f"task {run.task}",
        details.session and f"session {one_line(details.session)}",
        f"given {count(len(run.mail), 'message')}",
        run.tokens is not None and count(run.tokens, "token"),
        run.cost is not None and f"${run.cost:.4f}",
    ]
    parts = {
        "Chain": "\n".join(f"{each.id}  {each.sender} → {each.to}: {each.subject}" for each in chain),
        "Output": run.output or "\n".join(run.activity),
        "Denied (see wake.allow)": "\n".join(run.denied),
        f"Diff, on the branch {run.branch}" if run.branch else "Diff": run.diff,
    }
    indented = (
        f"\n{heading}\n  " + "\n  ".join(text.splitlines()) for heading, text in parts.items() if text
    )
    opening = ["; ".join(fact for fact in facts if fact), run.summary, _describe_next_try(details)]
    return "\n".join([*filter(None, opening), *indented])


@click.command()
@click.argument("run_or_task", metavar="ID")
@with_backend()
def stop(backend: Backend, run_or_task: str) -> None:
    """End a run, or hold a task, and nothing else.

    What was done so far is kept. The task then needs you: reply to it, retry it, land it or drop it.
    """
    stopped = operations.stop(backend, run_or_task)
    deadline = time.monotonic() + _STOP_WAIT_SECONDS
    while (left := [each for each in stopped if _is_live(backend, each)]) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    text = f"{', '.join(left)} is being stopped." if left else f"Stopped {', '.join(stopped) or run_or_task}."
    output.show({"stopped": stopped}, f"{text} `nafuda task list` shows what you can do next.")


def _is_live(backend: Backend, run_id: str) -> bool:
    return not operations.run(backend, run_id).ended_at


@click.command()
@_agent_argument
@with_backend()
def pause(backend: Backend, name: str | None) -> None:
    """Stop waking one agent, or all. Mail is kept."""
    command = f"nafuda resume {name or ''}".strip()
    text = f"{name or 'Every agent'} is paused until `{command}`. Mail is kept, and a run under way goes on."
    output.show({"paused": operations.pause(backend, name)}, text)


@click.command()
@_agent_argument
@with_backend()
def resume(backend: Backend, name: str | None) -> None:
    """Resume waking one agent, or all, with their retries reset.

    An agent that was paused by name stays paused until it is resumed by name.
    """
    paused = operations.resume(backend, name)
    others = f" Still paused: {', '.join(paused)}." if paused else ""
    output.show({"paused": paused}, f"{name or 'The fleet'} can be woken again.{others}")


def _format_duration(run: RunReport) -> str:
    return f"{run.seconds:.0f}s" if run.seconds < 100 else f"{run.seconds / 60:.0f}m"


def _local_time(moment: str, pattern: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(pattern)
