"""Commands that watch logs and run audits."""

import os
from threading import Event
from typing import Any

import click

from nafuda.backend.base import Backend
from nafuda.base.text import clip, count
from nafuda.cli import output, tables
from nafuda.cli.options import complete_agent_names, with_backend, with_common_options
from nafuda.store.watches import Incident
from nafuda.watch import operations, workflows
from nafuda.watch.audits import AuditResult
from nafuda.watch.logs import files
from nafuda.watch.operations import Watch

MAX_JSON_INCIDENTS = 2000
MAX_TABLE_INCIDENTS = 20
MAX_TABLE_FINDINGS = 50

_NO_AUDITS = """\
There are no audits. Add one to .nafuda/config.toml, and run `nafuda approve`:

[[audits]]
name = "lint"
command = "ruff check ."\
"""


@click.group()
@with_common_options(agent=False)
def watch() -> None:
    """Follow logs, and mail each error to its owner."""


@watch.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--owner",
    metavar="AGENT",
    shell_complete=complete_agent_names,
    help="Gets the errors that name no owned file.",
)
@with_backend()
def add(backend: Backend, paths: tuple[str, ...], owner: str | None) -> None:
    """Follow a file, or a quoted glob, from its present end."""
    added = [_with_files(backend, workflows.add(backend, path, owner)) for path in paths]
    output.show(added[0] if len(added) == 1 else added)
    for each in added:
        caveat = "" if each["files"] else " There is no such file yet; it is read once there is."
        output.say(f"Watching {each['path']}.{caveat}")
    output.say("`nafuda up` reports the errors.")


@watch.command("list")
@with_backend()
def list_watches(backend: Backend) -> None:
    """List the watches and the latest incidents."""
    watches = operations.watch_config(backend, workflows.reader_name(backend)).watches
    found = [_with_files(backend, each) for each in watches]
    incidents = operations.latest_incidents(backend, MAX_JSON_INCIDENTS)
    output.show({"watches": found, "incidents": incidents})
    rows = [(each["path"], each["owner"] or "human", len(each["files"]) or "none") for each in found]
    tables.show(("watch", "owner", "files"), rows, empty="No watches. `nafuda watch add PATH` adds one.")
    if incidents:
        output.say(" ")
        headings = ("count", "last (UTC)", "sent to", "log", "error")
        tables.show(headings, map(_incident_row, incidents[:MAX_TABLE_INCIDENTS]))


def _incident_row(incident: Incident) -> tuple[str, ...]:
    last_seen = output.format_minute(incident.seen_at)[5:]  # without the year
    return f"{incident.count:,}", last_seen, incident.recipient, incident.log, clip(incident.headline, 70)


@watch.command()
@click.argument("path")
@with_backend()
def remove(backend: Backend, path: str) -> None:
    """Stop following a file or a glob."""
    removed = workflows.remove(backend, path)
    output.show(removed, f"No longer watching {removed.path}.")


def _with_files(backend: Backend, watched: Watch) -> dict[str, Any]:
    """Return the watch as JSON, with the files that it matches now."""
    present = filter(os.path.exists, files.expand_pattern(watched.path, backend.root))
    return {**watched.as_json(), "files": [path.removeprefix(f"{backend.root}/") for path in present]}


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@with_backend()
def audit(backend: Backend, names: tuple[str, ...]) -> int:
    """Run the checks, and mail new findings to their owners."""
    results = []
    for each in workflows.select_audits(backend, names):
        results.append(workflows.run_audit(backend, each, Event()))
        _say_result(results[-1])
    output.show(results, "" if results else _NO_AUDITS)
    return int(any(result.problem for result in results))


def _say_result(result: AuditResult) -> None:
    output.say(workflows.summarize_audit(result), color="red" if result.problem else None)
    shown = sorted(result.findings, key=lambda finding: not finding.new)[:MAX_TABLE_FINDINGS]
    if not result.problem:
        width = max((len(finding.owner) for finding in shown), default=0)
        for finding in shown:
            place = ":".join(str(part) for part in (finding.file, finding.line) if part)
            output.say(
                f"  {'new' if finding.new else '':3}  {finding.owner:{width}}  {place}  {finding.message}"
            )
    if left := len(result.findings) - len(shown):
        output.say(f"  ({count(left, 'more finding')}; --json has all)")
