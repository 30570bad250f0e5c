"""One line of text that is being typed, with the keys that a shell has."""

from rich.cells import cell_len, chop_cells

from nafuda.base.text import printable
from nafuda.cli.terminal.screen import Key


class Field:
    def __init__(self, text: str) -> None:
        self.before, self.after = _typed(text), ""  # of the cursor

    @property
    def text(self) -> str:
        return self.before + self.after

    def press(self, key: Key) -> None:
        before, after = self.before, self.after
        match key.name:
            case "left" | "ctrl-b":
                before, after = before[:-1], before[-1:] + after
            case "right" | "ctrl-f":
                before, after = before + after[:1], after[1:]
            case "home" | "ctrl-a":
                before, after = "", self.text
            case "end" | "ctrl-e":
                before, after = self.text, ""
            case "backspace":
                before = before[:-1]
            case "delete" | "ctrl-d":
                after = after[1:]
            case "ctrl-w":
                before = before[: before.rstrip().rfind(" ") + 1]
            case "ctrl-u":
                before = ""
            case "ctrl-k":
                after = ""
            case _:
                before += _typed(key.text)
        self.before, self.after = before, after

    def rows(self, width: int, most: int) -> tuple[list[str], tuple[int, int]]:
        """The rows around the cursor, and its row and column among them."""
        rows, up_to_cursor = (
            chop_cells(self.text + " ", width),
            chop_cells(self.before + (self.after[:1] or " "), width),
        )
        row = len(up_to_cursor) - 1
        first = max(0, row - most + 1)
        return rows[first : first + most], (row - first, cell_len(up_to_cursor[-1][:-1]))


def _typed(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")
