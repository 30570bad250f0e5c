"""Commands that move data in and out: other tools' agents and memory, backups, and the whole store."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.text import count, one_line
from nafuda.cli import output
from nafuda.cli.options import read_text_argument, with_backend, with_common_options
from nafuda.transfer import stores
from nafuda.transfer.formats.registry import FORMATS
from nafuda.transfer.importer.context import ImportReport
from nafuda.transfer.records import Skipped

MAX_SKIPPED_PLACES = 3  # shown for each reason

_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


def _complete_format_names(_ctx: click.Context, _option: click.Parameter, prefix: str) -> list[str]:
    return sorted(name for name in FORMATS if name.startswith(prefix))


@click.command("import")
@click.argument("path", type=click.Path(readable=False))
@click.option(
    "--format", metavar="F", shell_complete=_complete_format_names, help="By default, it is detected."
)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--mine", is_flag=True, help="Take the notes as your own words: no lease, and no agent can change them."
)
@with_backend(agent=True)
def import_(backend: Backend, path: str, format: str | None, dry_run: bool, mine: bool) -> None:
    """Import notes, transcripts or whole agents, from a file, a folder or an archive."""
    from nafuda.transfer.importer.workflows import import_path  # slow, and no other command here needs it

    with _progress_bar() as progress:
        report = import_path(backend, path, format, as_person=mine, dry_run=dry_run, progress=progress)
    output.show(report, "\n".join(_describe_import(report)))


def _describe_import(report: ImportReport) -> Iterator[str]:
    is_transcript = report.format == "transcript"
    counts = [count(report.turns, "turn")] if report.turns or is_transcript else []
    if report.live or report.archived or report.void or not is_transcript:
        counts.insert(0, f"{report.live:,} live, {report.archived:,} archived, {report.void:,} void")
    verb = "Would import" if report.dry_run else "Imported"
    yield f"{verb} from {report.format}: {', '.join(counts)}, {report.skipped_count:,} skipped."
    if report.agents:
        yield f"Agents: {', '.join(report.agents)}."
    if report.messages or report.plans:
        yield f"Also {count(report.messages, 'message')} and {count(report.plans, 'plan')}."
    if report.ceilings:
        yield "Ceilings raised, so that all that was injected before is still live:"
    for raised in report.ceilings:
        yield f"  {raised.agent or 'the project'}: {raised.name} from {raised.before:,} to {raised.after:,} bytes"
    yield from describe_skipped(report.skipped)
    yield from report.notices


def describe_skipped(skipped: Sequence[Skipped]) -> Iterator[str]:
    places = defaultdict(list)
    for item in skipped:
        places[item.why].append(one_line(item.where))
    for why, where in places.items():
        more = "; and more, which --json lists" if len(where) > MAX_SKIPPED_PLACES else ""
        yield f"Skipped, {one_line(why)}: {'; '.join(where[:MAX_SKIPPED_PLACES])}{more}"


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a function that shows a stage's progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:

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
    "--format",
    metavar="F",
    required=True,
    shell_complete=_complete_format_names,
    help="`nafuda` loses nothing.",
)
@with_backend(agent=True)
def export(backend: Backend, path: str, format: str) -> None:
    """Write notes, or the whole project, in nafuda's format or another tool's."""
    from nafuda.transfer.exporter.workflows import export_path  # slow, and no other command here needs it

    result = export_path(backend, path, format)
    turns = f" and {count(result.turns, 'turn')}" if result.turns else ""
    lines = [
        f"Exported {count(result.notes, 'note')}{turns} to {result.path}.",
        *describe_skipped(result.skipped),
    ]
    if result.left_out:
        lines.append(
            f"Left out {count(result.left_out, 'note')} that {result.format} could not mark as no longer live."
        )
    if result.lost:
        lines.append(f"{result.format} cannot hold: {', '.join(result.lost)}.")
    output.show(result, "\n".join(lines))


@click.command()
@_file_argument
@with_backend()
def backup(backend: Backend, file: Path) -> None:
    """Copy the whole store to a file, while agents go on working."""
    stores.back_up(backend.hints, file)
    size = file.stat().st_size
    output.show({"file": str(file), "bytes": size}, f"Backed up to {file} ({size:,} bytes).")


@click.group()
@with_common_options(agent=False)
def store() -> None:
    """Restore the store, or move it to another database."""


@store.command()
@_file_argument
@with_backend()
def restore(backend: Backend, file: Path) -> None:
    """Replace the store with a backup, keeping the one that was there."""
    restored = stores.restore(backend.hints, file)
    kept = restored.kept
    previous = f" The store that was there is kept as {kept}." if kept else ""
    output.show({"file": str(file), "kept": kept}, f"Restored {file}.{previous}{restored.notice}")


@store.command()
@click.argument("target")
@click.option("--replace", is_flag=True, help="Overwrite a target that holds data, after backing that up.")
@with_backend()
def move(backend: Backend, target: str, replace: bool) -> None:
    """Copy the whole store to another database, and verify it.

    TARGET is a PostgreSQL URL, `sqlite` for the file in NAFUDA_HOME, or - to read either from standard input.
    The present store is left as it is.
    """
    if not (target := read_text_argument(target).strip()):
        raise BadInput("The target is empty. Give a PostgreSQL URL, or `sqlite`.")
    url = "" if target.lower() == "sqlite" else target
    moved = stores.move(backend.hints, url, replace=replace)
    previous = f" What the target held is kept as {moved.kept}." if moved.kept else ""
    switch = "set NAFUDA_DATABASE_URL to that URL" if url else "unset NAFUDA_DATABASE_URL"
    output.show(
        {"verified": True, "rows": moved.rows, "kept": moved.kept, "turns_left": moved.turns_left},
        f"Copied and verified {sum(moved.rows.values()):,} rows.{previous}{moved.notice}\n"
        f"Now {switch} wherever nafuda runs. Until then it uses the old store.",
    )
