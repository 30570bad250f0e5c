"""Learning where a log's errors have an id.

A random id with no digit in it looks like a word, and would make its error a new one. But among lines with the same
outline, a place that has held several ids holds an id whatever it looks like.
"""

import re
from collections import defaultdict

from nafuda.watch.logs import traces

_LONG_WORD = re.compile(r"([\w+=-]{6,})", re.ASCII)
_ENOUGH, _MAX_EXAMPLES, _MAX_OUTLINES = 3, 50, 1000

Outline = tuple[str, tuple[int, ...]]


class Ids:
    def __init__(self) -> None:
        self._examples: dict[Outline, defaultdict[int, set[str]]] = {}

    def learn(self, line: str) -> None:
        outline, pieces = _taken_apart(line)
        if outline not in self._examples and len(self._examples) >= _MAX_OUTLINES:
            self._examples.clear()
        places = self._examples.setdefault(outline, defaultdict(set))
        for place in range(1, len(pieces), 2):
            if len(places[place]) < _MAX_EXAMPLES and _ends_in_an_id(pieces[place]):
                places[place].add(pieces[place])

    def made_plain(self, line: str) -> str:
        """The line with the least wordlike id that each of its places has held."""
        outline, pieces = _taken_apart(line)
        for place, examples in self._examples.get(outline, {}).items():
            if len(examples) >= _ENOUGH:
                pieces[place] = min(examples, key=lambda example: len(traces.generalised(example)))
        return "".join(pieces)


def _taken_apart(line: str) -> tuple[Outline, list[str]]:
    """The long words are at the odd places. The outline has only their lengths."""
    pieces = _LONG_WORD.split(line)
    return (traces.generalised("\0".join(pieces[::2])), tuple(map(len, pieces[1::2]))), pieces


def _ends_in_an_id(word: str) -> bool:
    """Not worker-7 or orders_v2, whose other part may tell errors apart."""
    last = re.split("[-_=]", word.rstrip("="))[-1]
    return len(last) >= 6 and not (last.isalpha() or last.isdecimal())
