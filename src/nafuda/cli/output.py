"""Printing results and errors, as text or as JSON.

Output is UTF-8 whatever the locale, and nothing in a user's text reaches the terminal as a control sequence.
"""

import json
import sys
from io import StringIO, TextIOWrapper

import click

from nafuda.base.errors import Error
from nafuda.base.record import to_json
from nafuda.base.text import printable
from nafuda.memory import render
from nafuda.memory.shelves import ShelfFull

_wants_json = False
_reader_expects_utf8 = True


def configure(*, as_json: bool) -> None:
    """Set up the standard streams for one run of the program."""
    global _wants_json, _reader_expects_utf8
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, StringIO())
    _wants_json = as_json
    _reader_expects_utf8 = (getattr(sys.stdout, "encoding", None) or "utf-8").lower() in ("utf-8", "utf8")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def wants_json() -> bool:
    return _wants_json


def is_interactive() -> bool:
    """Return whether there is a person at a terminal who can be asked a question."""
    return not _wants_json and bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def show(value: object, text: str = "") -> None:
    """Print the command's result: `value` with --json, and otherwise `text`."""
    if _wants_json:
        _print_json(to_json(value))
    else:
        say(text)


def say(text: str, *, color: str | None = None) -> None:
    """Print text for a person. It is left out with --json."""
    if text and not _wants_json:
        click.secho(printable(text), fg=color)


def warn(text: str) -> None:
    click.secho(printable(text), fg="yellow", err=True)


def report_error(error: Error) -> int:
    """Print the error, and return its exit code."""
    if _wants_json:
        _print_json(error.as_json())
        return error.exit_code
    click.echo(f"{click.style('nafuda:', fg='red')} {printable(str(error))}", err=True)
    if isinstance(error, ShelfFull):
        click.echo(printable(render.lines(error.notes)), err=True)
    return error.exit_code


def format_minute(moment: str) -> str:
    """Return a stored time to the minute, as in "2027-03-08 14:05". It stays in UTC."""
    return moment[:16].replace("T", " ")


def _print_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=not _reader_expects_utf8, indent=2 if sys.stdout.isatty() else None)
    # json leaves some control characters as they are, and a terminal would obey them.
    print(text if text.replace("\n", "").isprintable() else json.dumps(value))
