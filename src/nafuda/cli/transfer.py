"""Commands that move agents and their memory in from other tools, and out to them."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from nafuda.backend.base import Backend
from nafuda.base.text import count, one_line
from nafuda.cli import output
from nafuda.cli.options import with_backend

if TYPE_CHECKING:
    from collections.abc import Sequence

    from nafuda.transfer.importer.context import ImportReport
    from nafuda.transfer.importer.workflows import ProgressCallback
    from nafuda.transfer.records import Skipped

_PLACES_SHOWN = 3


def _format_names(_ctx: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from nafuda.transfer.formats.registry import FORMATS

    return sorted(name for name in FORMATS if name.startswith(typed))


@click.command("import")
@click.argument("path", type=click.Path(readable=False))
@click.option("--format", metavar="F", shell_complete=_format_names, help="By default, it is detected.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--mine", is_flag=True, help="Take the notes as your own words: no lease, and no agent can change them."
)
@with_backend(agent=True)
def import_(backend: Backend, path: str, format: str | None, dry_run: bool, mine: bool) -> None:
    """Bring in notes, or whole agents, from a file, a folder or an archive."""
    from nafuda.transfer.importer.workflows import import_path

    with _progress_bar() as progress:
        report = import_path(backend, path, format, as_person=mine, dry_run=dry_run, progress=progress)
    output.show(report, "\n".join(_describe(report)))


def _describe(report: "Report") -> Iterator[str]:
    yield (
        f"{'Would import' if report.dry_run else 'Imported'} from {report.format}: {report.live:,} live, "
        f"{report.archived:,} archived, {report.void:,} void, {report.skipped_count:,} skipped."
    )
    if report.agents:
        yield f"Agents: {', '.join(report.agents)}."
    if report.messages or report.plans:
        yield f"Also {count(report.messages, 'message')} and {count(report.plans, 'plan')}."
    if report.ceilings:
        yield "Ceilings raised, so that all that was injected before is still live:"
    for raised in report.ceilings:
        yield f"  {raised.agent or 'the project'}: {raised.name} from {raised.before:,} to {raised.after:,} bytes"
    yield from _skipped(report.skipped)
    yield from report.notices


def _skipped(skipped: "Sequence[Skipped]") -> Iterator[str]:
    places = defaultdict(list)
    for item in skipped:
        places[item.why].append(one_line(item.where))
    for why, wheres in places.items():
        more = "; and more, which --json lists" if len(wheres) > _PLACES_SHOWN else ""
        yield f"Skipped, {one_line(why)}: {'; '.join(wheres[:_PLACES_SHOWN])}{more}"


@contextmanager
def _progress_bar() -> Iterator["Progress"]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import console, progress

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:

        def advance(stage: str, done: int, total: int | None) -> None:
            if not bars.tasks or bars.tasks[-1].description != stage:
                for task in bars.task_ids:
                    bars.remove_task(task)
                bars.add_task(stage, total=total)
            bars.update(bars.task_ids[-1], completed=done)

        yield advance


@click.command()
@click.argument("path", type=click.Path(readable=False))
@click.option(
    "--format", metavar="F", required=True, shell_complete=_format_names, help="`nafuda` loses nothing."
)
@with_backend(agent=True)
def export(backend: Backend, path: str, format: str) -> None:
    """Write notes, or the whole project, in nafuda's format or another tool's."""
    from nafuda.transfer.exporter.workflows import export_path

    done = export_path(backend, path, format)
    lines = [f"Exported {count(done.notes, 'note')} to {done.path}.", *_skipped(done.skipped)]
    if done.left_out:
        lines.append(
            f"Left out {count(done.left_out, 'note')} that {done.format} could not mark as no longer live."
        )
    if done.lost:
        lines.append(f"{done.format} cannot hold: {', '.join(done.lost)}.")
    output.show(done, "\n".join(lines))
