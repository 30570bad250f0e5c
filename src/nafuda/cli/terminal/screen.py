"""The terminal itself: taking it over, reading keys, painting lines, and giving it back as it was."""

import codecs
import os
import re
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from nafuda.base.record import Record

# The alternate screen, no wrapping at the edge, and pasted text marked as such.
_TAKE, _GIVE_BACK = "\x1b[?1049h\x1b[?7l\x1b[?2004h", "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
_PASTE_BEGINS, _PASTE_ENDS = "\x1b[200~", "\x1b[201~"
_SEQUENCE = re.compile(r"\x1b(?:\[[0-9;]*[@-~]|O[A-Z])")
_NAMES = {
    "A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end", "1~": "home", "4~": "end",
    "3~": "delete", "5~": "page up", "6~": "page down",
    "\r": "enter", "\n": "enter", "\t": "tab", "\x1b": "escape", "\x7f": "backspace", "\b": "backspace",
}  # fmt: skip
_SEQUENCE_WAIT = 0.05  # seconds within which the rest of a key's sequence follows its escape


class Key(Record):
    name: str  # a character; or a word such as "enter", "ctrl-a", "paste" or "resize"
    text: str = ""  # what it types


class Screen:
    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        self._input = sys.stdin.fileno()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""

    def __enter__(self) -> "Screen":
        self._modes = termios.tcgetattr(self._input)
        self._resized, notice = self._pipe = os.pipe()
        self._handlers = {
            signal.SIGWINCH: signal.signal(signal.SIGWINCH, lambda *_: os.write(notice, b".")),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number)),
        }
        self._take()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        for end in self._pipe:
            os.close(end)
        self._give_back()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """For an editor."""
        self._give_back()
        try:
            yield
        finally:
            self._take()

    @property
    def size(self) -> tuple[int, int]:
        columns, rows = os.get_terminal_size(sys.stdout.fileno())
        return max(columns or 80, 20), max(rows or 24, 8)

    def paint(self, lines: Sequence[Text], cursor: tuple[int, int] | None = None) -> None:
        """`cursor` is a row and a column, from 0."""
        columns, rows = self.size
        frame = ["\x1b[?25l"]
        for row, line in enumerate([*lines, *[Text()] * rows][:rows], 1):
            line = line.copy()
            line.truncate(columns, overflow="ellipsis")
            with self.console.capture() as drawn:
                self.console.print(line, end="", soft_wrap=True)
            frame.append(f"\x1b[{row};1H\x1b[K{drawn.get()}")
        self._write("".join(frame) + (f"\x1b[{cursor[0] + 1};{cursor[1] + 1}H\x1b[?25h" if cursor else ""))

    @property
    def keys_wait(self) -> bool:
        return bool(self._pending)

    def key(self) -> Key:
        while not self._pending:
            if self._resized in select.select([self._input, self._resized], [], [])[0]:
                os.read(self._resized, 1024)
                return Key("resize")
            self._read()
        while re.fullmatch(r"\x1b(?:\[[0-9;]*|O)?", self._pending) and self._more_within(_SEQUENCE_WAIT):
            self._read()
        if self._pending.startswith(_PASTE_BEGINS):
            while _PASTE_ENDS not in self._pending and self._more_within(2):
                self._read()
            pasted, _, self._pending = self._pending.removeprefix(_PASTE_BEGINS).partition(_PASTE_ENDS)
            return Key("paste", pasted)
        if sequence := _SEQUENCE.match(self._pending):
            self._pending = self._pending[sequence.end() :]
            return Key(_NAMES.get(sequence[0][2:], "unknown"))
        letter, self._pending = self._pending[0], self._pending[1:]
        if letter < " " or letter == "\x7f":
            return Key(_NAMES.get(letter, f"ctrl-{chr(ord(letter) + 96)}"))
        return Key(letter, letter)

    def _more_within(self, seconds: float) -> bool:
        return bool(select.select([self._input], [], [], seconds)[0])

    def _read(self) -> None:
        try:
            data = os.read(self._input, 65536)
        except OSError:
            data = b""
        if not data:
            raise EOFError
        self._pending += self._decoder.decode(data)

    def _take(self) -> None:
        tty.setraw(self._input, termios.TCSANOW)
        self._write(_TAKE)

    def _give_back(self) -> None:
        self._write(_GIVE_BACK)
        termios.tcsetattr(self._input, termios.TCSADRAIN, self._modes)

    def _write(self, text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()
