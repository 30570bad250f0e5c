"""All printing. It is UTF-8 whatever the locale, and nothing in a user's text reaches the terminal as a command."""

from __future__ import annotations

import sys
from io import StringIO, TextIOWrapper
from typing import TYPE_CHECKING

import click

from nafuda.base.errors import Error
from nafuda.base.record import to_json
from nafuda.base.text import printable
from nafuda.memory.shelves import ShelfFull

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from rich.console import RenderableType

_BAR_WIDTH = 20
_wants_json = False
_reads_utf8 = True


def begin(*, as_json: bool) -> None:
    global _wants_json, _reads_utf8
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, StringIO())
    _wants_json = as_json
    _reads_utf8 = (getattr(sys.stdout, "encoding", None) or "utf-8").lower() in ("utf-8", "utf8")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def wants_json() -> bool:
    return _wants_json


def can_ask() -> bool:
    return not _wants_json and bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def show(value: object, text: str | Callable[[], RenderableType]) -> None:
    """The command's result: `value` with --json, and otherwise `text`, or what it draws."""
    if _wants_json:
        _print_json(to_json(value))
    else:
        say(text)


def say(text: str | Callable[[], RenderableType], *, color: str | None = None) -> None:
    """Words for a person, left out with --json."""
    if _wants_json:
        return
    if not isinstance(text, str):
        from rich.console import Console

        Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120).print(
            text()
        )
    elif text:
        click.secho(printable(text), fg=color)


def warn(text: str) -> None:
    click.secho(printable(text), fg="yellow", err=True)


def fail(error: Error) -> int:
    if _wants_json:
        _print_json(error.as_json())
        return error.exit_code
    click.echo(f"{click.style('nafuda:', fg='red')} {printable(str(error))}", err=True)
    if isinstance(error, ShelfFull):
        from nafuda.memory import render

        click.echo(printable(render.lines(error.notes)), err=True)
    return error.exit_code


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> RenderableType:
    """Cells are shown as plain text, unless they are rich's own."""
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(
            *(c if isinstance(c, Text) else Text(printable("" if c is None else str(c))) for c in row)
        )
    return grid


def bar(used: int, ceiling: int, width: int = _BAR_WIDTH) -> RenderableType:
    from rich.text import Text

    filled = min(width, -(-used * width // ceiling)) if ceiling else 0
    return Text.assemble(
        ("█" * filled, "yellow" if used > 0.9 * ceiling else "green"), ("·" * (width - filled), "dim")
    )


def _print_json(value: object) -> None:
    import json

    text = json.dumps(value, ensure_ascii=not _reads_utf8, indent=2 if sys.stdout.isatty() else None)
    # json leaves some controls as they are, and a terminal would obey them.
    print(text if text.replace("\n", "").isprintable() else json.dumps(value))
