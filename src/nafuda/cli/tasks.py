"""`nafuda task`: listing tasks, showing one, and retrying or dropping it."""

import os
import textwrap

import click

from nafuda.backend.base import Backend
from nafuda.base.text import count, one_line, quote_lines
from nafuda.cli import output, tables
from nafuda.cli.options import with_backend, with_common_options
from nafuda.mail.render import format_message
from nafuda.store.tasks import NEEDS_YOU, READY
from nafuda.tasks import operations, syncing, workflows, worktrees
from nafuda.tasks.reports import TaskDetails, TaskReport

_id_argument = click.argument("task_id", metavar="ID")


@click.group()
@with_common_options(agent=False)
def task() -> None:
    """List, show, retry and drop the work that wake-ups began."""


@task.command("list")
@click.option("--all", "everything", is_flag=True, help="The last 1,000 that have ended too.")
@with_backend()
def list_tasks(backend: Backend, everything: bool) -> None:
    """List the tasks that have not ended."""
    found = workflows.list_tasks(backend, everything=everything)
    output.show(found)
    show_table(found)


def show_table(found: list[TaskReport]) -> None:
    """Print tasks, those that need the person first, and then what each of those needs."""
    ordered = sorted(found, key=lambda each: each.urgency)
    headings = ("task", "state", "agents", "files", "cost", "title")
    empty = "No task is open. `nafuda send AGENT TEXT --wake` opens one."
    tables.show(headings, map(_task_row, ordered), empty=empty, clipped=("agents", "title"))
    lines = [f"{each.id}: {one_line(each.reason.splitlines()[0])}" for each in ordered if each.reason]
    if any(each.state == READY for each in found):
        lines.append("`nafuda land --all` lands the ready ones.")
    output.say("\n".join(["", *lines]) if lines else "")


def _task_row(report: TaskReport) -> list[object]:
    state, files = tables.colored_state(report.state), len(report.files) or None
    return [report.id, state, ", ".join(report.agents), files, _cost(report), report.title]


def _cost(report: TaskReport) -> str:
    return "" if report.cost_usd is None else f"${report.cost_usd:.2f}"


@task.command()
@_id_argument
@with_backend()
def show(backend: Backend, task_id: str) -> None:
    """Show a task with its messages, runs and checks."""
    details = workflows.show(backend, task_id)
    output.show(details, _describe(details))


def _describe(details: TaskDetails) -> str:
    report = details.task
    facts = [report.state.replace("_", " "), f"asked by {report.asked_by}", _cost(report)]
    facts += [f"on {report.branch}, for {report.base}" if report.branch else ""]
    folder = worktrees.task_folder(report.id)
    parts = {
        "Worktree": folder if os.path.isdir(folder) else "",
        "Why": report.reason,
        "Summary": report.summary and quote_lines(report.summary),
        "Look before you land it": "\n".join(report.warnings),
        f"Changes {count(len(report.files), 'file')}": "\n".join(map(one_line, report.files)),
        "Checks": "\n".join(
            f"passed  {one_line(check.command)}"
            if check.passed
            else f"FAILED  {one_line(check.command)}\n{quote_lines(check.output)}"
            for check in details.checks
        ),
        "Runs": "\n".join(
            f"{run.id}  {run.agent}, {run.outcome.replace('_', ' ')}"
            + "".join(f"\n  denied: {call}" for call in run.denied)
            for run in details.runs
        ),
        "Messages": "".join(format_message(message, with_recipient=True) for message in details.messages),
    }
    sections = (
        f"\n{heading}\n{textwrap.indent(text.rstrip(), '  ')}" for heading, text in parts.items() if text
    )
    return "\n".join([f"{report.id}: {report.title}", "; ".join(filter(None, facts)), *sections])


@task.command()
@_id_argument
@with_backend()
def diff(backend: Backend, task_id: str) -> None:
    """Show all that a task changes."""
    text = workflows.diff(backend, task_id)
    output.show({"id": task_id, "diff": text}, text.removesuffix("\n") or "It has changed nothing.")


@task.command()
@_id_argument
@with_backend()
def retry(backend: Backend, task_id: str) -> None:
    """Let a stuck or stopped task go on, with fresh hops and tries."""
    syncing.sync(backend)
    _show_state(operations.retry(backend, task_id))


@task.command()
@_id_argument
@with_backend()
def dismiss(backend: Backend, task_id: str) -> None:
    """Go on without answering what a task's agent wrote to you."""
    _show_state(operations.dismiss(backend, task_id))
    syncing.sync(backend)


@task.command()
@_id_argument
@with_backend()
def drop(backend: Backend, task_id: str) -> None:
    """Throw a task away, with its worktree and its branch."""
    report = workflows.drop(backend, task_id)
    kept = f" `nafuda task diff {report.id}` shows its work until git prunes it." if report.files else ""
    output.show(report, f"Dropped {report.id}: {report.title}.{kept}")
    for branch in workflows.list_stale_branches(backend, report):
        output.warn(
            f"{branch} is checked out, so it may still have this work. "
            "Before you merge it, switch to another branch and run `nafuda task list`."
        )


def _show_state(report: TaskReport) -> None:
    state = "needs you" if report.state == NEEDS_YOU else f"is {report.state}"
    output.show(report, f"Task {report.id} {state}. {report.reason}".strip())
