"""Commands on the whole store."""

from pathlib import Path

import click

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.cli import output
from nafuda.cli.options import text_argument, with_backend, with_common_options
from nafuda.transfer import stores

_file = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.command()
@_file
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
@_file
@with_backend()
def restore(backend: Backend, file: Path) -> None:
    """Put a backup in the place of the store, keeping the one that was there."""
    kept = stores.restore(backend.hints, file)
    previous = f" The store that was there is kept as {kept}." if kept else ""
    output.show({"file": str(file), "kept": kept}, f"Restored {file}.{previous}")


@store.command()
@click.argument("target")
@click.option("--replace", is_flag=True, help="Overwrite a target that holds data, after backing that up.")
@with_backend()
def move(backend: Backend, target: str, replace: bool) -> None:
    """Copy the whole store to another database, and verify it.

    TARGET is a PostgreSQL URL, `sqlite` for the file in NAFUDA_HOME, or - to read either from standard input.
    The present store is left as it is.
    """
    if not (target := text_argument(target).strip()):
        raise BadInput("The target is empty. Give a PostgreSQL URL, or `sqlite`.")
    url = "" if target.lower() == "sqlite" else target
    moved = stores.move(backend.hints, url, replace=replace)
    previous = f" What the target held is kept as {moved.kept}." if moved.kept else ""
    switch = "set NAFUDA_DATABASE_URL to that URL" if url else "unset NAFUDA_DATABASE_URL"
    output.show(
        {"verified": True, "rows": moved.rows, "kept": moved.kept},
        f"Copied and verified {sum(moved.rows.values()):,} rows.{previous}\n"
        f"Now {switch} wherever nafuda runs. Until then it uses the old store.",
    )
