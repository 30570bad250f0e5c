"""The review's extensions of prompt_toolkit: its keyboard input, and the two controls of its screen."""

import re
import sys
from collections.abc import Callable

from prompt_toolkit.data_structures import Point
from prompt_toolkit.formatted_text import ANSI, to_formatted_text
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.input.posix_utils import PosixStdinReader
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, UIContent, UIControl
from rich.cells import chop_cells
from rich.text import Text

from nafuda.cli.terminal import drawing

MIN_WIDTH = 20  # a narrower window shows the left part of this

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|O)[@-~]")


class Keyboard(Vt100Input):
    """Reads UTF-8 whatever the locale, and takes an escape sequence for one key at most.

    prompt_toolkit reports a sequence that it does not know as Escape and then each character, and Alt with an
    arrow as Escape and the arrow. Here Escape cancels what was typed, and a letter is a command.
    """

    def __init__(self) -> None:
        super().__init__(sys.stdin)
        self.stdin_reader = PosixStdinReader(self.fileno(), errors="replace", encoding="utf-8")

    def read_keys(self) -> list[KeyPress]:
        return _ignore_split_sequences(super().read_keys())

    def flush_keys(self) -> list[KeyPress]:
        return _ignore_split_sequences(super().flush_keys())


def _ignore_split_sequences(presses: list[KeyPress]) -> list[KeyPress]:
    """Replace each sequence that came as several key presses with one that does nothing."""
    # The parts of a known sequence: the first has all of its text, and the rest have none.
    presses = [
        KeyPress(Keys.Ignore) if press.key == Keys.Escape and len(press.data) > 1 else press
        for press in presses
        if press.data
    ]
    characters = "".join(press.data if len(press.data) == 1 else "\0" for press in presses)
    for unknown in reversed(list(_ESCAPE_SEQUENCE.finditer(characters))):
        presses[unknown.start() : unknown.end()] = [KeyPress(Keys.Ignore)]
    return presses


class Pane(UIControl):
    """Shows the lines that a function draws for the width and the height available."""

    def __init__(self, draw: Callable[[int, int], list[Text]]) -> None:
        self._draw = draw

    def preferred_height(self, width: int, max_available_height: int, *_: object) -> int:
        return len(self._draw(max(width, MIN_WIDTH), max_available_height))

    def create_content(self, width: int, height: int) -> UIContent:
        ansi = drawing.to_ansi(self._draw(max(width, MIN_WIDTH), height), width)
        lines = list(split_lines(to_formatted_text(ANSI(ansi))))
        return UIContent(lines.__getitem__, len(lines), show_cursor=False)


class WrappedInput(BufferControl):
    """Shows a one-line buffer in several rows.

    A window's own wrapping ignores the cell that is lost when a wide character does not fit at the end of a row,
    so in a long Japanese text it would scroll the cursor out of sight.
    """

    def preferred_height(self, width: int, *_: object) -> int:
        return len(self._rows(width))

    def create_content(self, width: int, height: int, preview_search: bool = False) -> UIContent:
        rows = self._rows(width)
        up_to_cursor = self._rows(width, end=self.buffer.cursor_position + 1)
        cursor = Point(x=len(up_to_cursor[-1]) - 1, y=len(up_to_cursor) - 1)
        return UIContent(lambda number: [("", rows[number])], len(rows), cursor)

    def _rows(self, width: int, end: int | None = None) -> list[str]:
        return chop_cells(f"{self.buffer.text} "[:end], max(width, 2))  # the space is for the cursor
