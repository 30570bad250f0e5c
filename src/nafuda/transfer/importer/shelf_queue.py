"""Choosing which of any number of imported notes may become live on a shelf."""

from collections import deque
from collections.abc import Iterable
from itertools import accumulate

from nafuda.memory.shelves import Shelf
from nafuda.store.notes import Note

_SHORTEST_LINE = len("- [k 2026-01-01] x\n")


class ShelfQueue:
    """The candidates for one shelf: the first or the newest notes that would fill it, and all injected ones."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.injected: list[Note] = []
        # Measuring a line is slow, so it is left until the end, for no more notes than could ever fit.
        self._most = shelf.ceiling // _SHORTEST_LINE
        self._first: list[Note] = []
        self._newest: deque[Note] = deque(maxlen=self._most)

    def add(self, note: Note, *, injected: bool, in_reading_order: bool) -> None:
        if injected:
            self.injected.append(note)
        elif len(note.text) > self.shelf.ceiling // 2 and self.shelf.size(note) > self.shelf.ceiling:
            return
        elif not in_reading_order:
            self._newest.append(note)
        elif len(self._first) < self._most:
            self._first.append(note)

    def by_priority(self) -> list[Note]:
        """Return the injected notes, those that their source puts first, and then the newest."""
        return [
            *reversed(self.injected),
            *self._until_full(self._first),
            *self._until_full(reversed(self._newest)),
        ]

    def _until_full(self, notes: Iterable[Note]) -> list[Note]:
        fitting = [note for note in notes if self.shelf.size(note) <= self.shelf.ceiling]
        totals = accumulate(map(self.shelf.size, fitting))
        return [note for note, total in zip(fitting, totals, strict=True) if total <= self.shelf.ceiling]


ShelfQueues = dict[tuple[str, str], ShelfQueue]  # by scope and kind
