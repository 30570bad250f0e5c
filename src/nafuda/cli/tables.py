"""Tables and bars. They are apart from `output` because rich is too slow to import for the frequent commands."""

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from nafuda.base.text import one_line, printable
from nafuda.cli import output

_PIPE_WIDTH = 120
_MIN_CLIPPED_WIDTH = 5
_STATE_COLORS = {
    **dict.fromkeys(("running", "open", "succeeded", "working", "ready"), "green"),
    **dict.fromkeys(("paused", "resting", "spent", "rate_limited", "unavailable", "stopped"), "yellow"),
    **dict.fromkeys(("stuck", "failed", "timed_out", "lost", "needs_you"), "red"),
}


def show(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "", clipped: Sequence[str] = ()
) -> None:
    """Print a table or, if it has no rows, the text `empty`. It is left out with --json.

    Long cells wrap. If `clipped` names some columns, those are cut short instead and each row takes one line, so
    that the names and ids in the other columns stay whole. If those alone are too wide, the terminal wraps them.
    """
    if output.wants_json():
        return
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold", no_wrap=bool(clipped) and heading not in clipped)
    for row in rows:
        table.add_row(*(_cell(value, name in clipped) for name, value in zip(headings, row, strict=True)))
    if empty and not table.rows:
        output.say(empty)
    else:
        widths = (
            _MIN_CLIPPED_WIDTH
            if each.header in clipped
            else max(cell_len(str(cell)) for cell in (each.header, *each.cells))
            for each in table.columns
        )
        draw(table, sum(width + 2 for width in widths) - 2 if clipped else 0)


def draw(renderable: RenderableType, min_width: int = 0) -> None:
    """Print anything that rich can draw. It is left out with --json."""
    if not output.wants_json():
        width = max(min_width, Console().width if sys.stdout.isatty() else _PIPE_WIDTH)
        Console(markup=False, highlight=False, emoji=False, width=width).print(renderable)


def colored_state(state: str) -> Text:
    """Return the state of an agent, a run or a task, in its colour."""
    return Text(state.replace("_", " "), _STATE_COLORS.get(state, ""))


def usage_bar(used: int, ceiling: int, width: int = 20) -> Text:
    """Return a bar that shows how much of a ceiling is used."""
    filled = min(width, -(-used * width // ceiling)) if ceiling else 0
    color = "yellow" if used > 0.9 * ceiling else "green"
    return Text.assemble(("█" * filled, color), ("·" * (width - filled), "dim"))


def _cell(value: object, is_clipped: bool) -> Text:
    if isinstance(value, Text):
        return value
    text = "" if value is None else str(value)
    return Text(one_line(text), no_wrap=True, overflow="ellipsis") if is_clipped else Text(printable(text))
