"""Commands on logs and audits."""

import os
from typing import Any

import click

from nafuda.backend.base import Backend
from nafuda.base.errors import NotFound
from nafuda.base.text import clip, count, did_you_mean
from nafuda.cli import output
from nafuda.cli.options import agent_names, with_backend, with_common_options

_INCIDENTS_LISTED, _INCIDENTS_IN_TABLE, _FINDINGS_IN_TABLE = 2000, 20, 50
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
    "--owner", metavar="AGENT", shell_complete=agent_names, help="Gets the errors that name no owned file."
)
@with_backend()
def add(backend: Backend, paths: tuple[str, ...], owner: str | None) -> None:
    """Follow a file, or a quoted glob, from its present end."""
    from nafuda.watch import workflows as watch_workflows

    added = [_described(backend, watch_workflows.add(backend, path, owner)) for path in paths]
    said = [
        f"Watching {each['path']}."
        + ("" if each["files"] else " There is no such file yet; it is read once there is.")
        for each in added
    ]
    output.show(added[0] if len(added) == 1 else added, "\n".join([*said, "`nafuda up` reports the errors."]))


@watch.command("list")
@with_backend()
def listing(backend: Backend) -> None:
    """List the watches and the latest incidents."""
    from nafuda.watch import operations as watch_operations
    from nafuda.watch.workflows import reader_name

    found = [
        _described(backend, each) for each in watch_operations.orders(backend, reader_name(backend)).watches
    ]
    incidents = watch_operations.latest_incidents(backend, _INCIDENTS_LISTED)
    rows = [(each["path"], each["owner"] or "human", len(each["files"]) or "none") for each in found]
    output.show(
        {"watches": found, "incidents": incidents},
        (lambda: output.table(("watch", "owner", "files"), rows))
        if found
        else "No watches. `nafuda watch add PATH` adds one.",
    )
    latest = [
        (
            f"{each.count:,}",
            each.seen_at[5:16].replace("T", " "),
            each.recipient,
            each.log,
            clip(each.headline, 70),
        )
        for each in incidents[:_INCIDENTS_IN_TABLE]
    ]
    if latest:
        output.say(" ")
        output.say(lambda: output.table(("count", "last (UTC)", "sent to", "log", "error"), latest))


@watch.command()
@click.argument("path")
@with_backend()
def remove(backend: Backend, path: str) -> None:
    """Stop following a file or a glob."""
    from nafuda.watch import workflows as watch_workflows

    removed = watch_workflows.remove(backend, path)
    output.show(removed, f"No longer watching {removed.path}.")


def _described(backend: Backend, watched: Any) -> dict[str, Any]:
    from nafuda.watch.logs import files

    present = filter(os.path.exists, files.named_by(watched.path, backend.root))
    return {**watched.as_json(), "files": [path.removeprefix(f"{backend.root}/") for path in present]}


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@with_backend()
def audit(backend: Backend, names: tuple[str, ...]) -> int:
    """Run the checks, and mail new findings to their owners."""
    from threading import Event

    from nafuda.watch import audit_operations, auditor

    configured = audit_operations.configured(backend)
    known = [each.name.lower() for each in configured]
    for name in names:
        if name.lower() not in known:
            raise NotFound(
                f"There is no audit {name[:60]!r}.{did_you_mean(name, known)} Add it to config.toml, "
                "and run `nafuda approve`."
            )
    results = []
    for each in configured:
        if not names or each.name.lower() in map(str.lower, names):
            results.append(result := auditor.run(backend, each, Event()))
            output.say(auditor.summary(result), color="red" if result.problem else None)
            shown = sorted(result.findings, key=lambda finding: not finding.new)[:_FINDINGS_IN_TABLE]
            width = max((len(finding.owner) for finding in shown), default=0)
            for finding in shown * (not result.problem):
                place = ":".join(str(part) for part in (finding.file, finding.line) if part)
                output.say(
                    f"  {'new' if finding.new else '   '}  {finding.owner:{width}}  {place}  {finding.message}"
                )
            if left := len(result.findings) - len(shown):
                output.say(f"  ({count(left, 'more finding')}; --json has all)")
    output.show(results, "" if configured else _NO_AUDITS)
    return int(any(result.problem for result in results))
