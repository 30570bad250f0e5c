"""Finding where other texts repeat a note that is being erased.

What someone wrote is blanked only where it quotes the note whole, and only if the note is too long for that to be
chance. nafuda's own records hold excerpts, and nothing is lost with them, so there any recognisable piece goes.
"""

import re
from collections.abc import Iterable

from nafuda.base.text import one_line, size
from nafuda.store.erasing import ERASED

_SHORTEST_QUOTE, _SHORTEST_TRACE = 12, 4  # bytes
_GAP = r"[\s>]++"  # a quotation may be wrapped, indented or marked as one
_CUT = "…"


class Quotations:
    def __init__(self, texts: Iterable[str]) -> None:
        given = {spelling for text in texts for spelling in (text, one_line(text))}
        lines = {line for text in given for line in text.splitlines() if size(_flat(line)) >= _SHORTEST_QUOTE}
        self._texts = {_flat(text) for text in given if size(_flat(text)) >= _SHORTEST_TRACE}
        self._wholes = {text for text in self._texts if size(text) >= _SHORTEST_QUOTE}
        self._whole = _any_of(self._wholes)
        self._piece = _any_of(self._texts | set(map(_flat, lines)))
        self._opening = _any_of({text[:_SHORTEST_TRACE].rstrip() for text in self._texts}, bounded=False)

    @property
    def signs(self) -> set[str]:
        """Words, one of which is in any text that `blank` would change."""
        return {max(text.split(" "), key=len) for text in self._wholes}

    def blank(self, text: str) -> str:
        return self._whole.sub(ERASED, text)

    def blank_traces(self, text: str) -> str:
        """Also short notes, single lines of a note, and beginnings that were cut short."""
        text = self.blank(text)
        *excerpts, rest = text.split(_CUT)
        return self._piece.sub(ERASED, "".join(map(self._blank_end, excerpts)) + rest)

    def _blank_end(self, excerpt: str) -> str:
        reach = 2 * max(map(len, self._texts), default=0)
        for opening in self._opening.finditer(excerpt, len(excerpt) - reach):
            ending = _flat(excerpt[opening.start() :]).lower()
            if any(text.lower().startswith(ending) for text in self._texts):
                return excerpt[: opening.start()] + ERASED
        return excerpt + _CUT


def _flat(text: str) -> str:
    return re.sub(_GAP, " ", text).strip().rstrip(".。 ")


def _any_of(texts: set[str], *, bounded: bool = True) -> re.Pattern[str]:
    """The longest that matches. A short one must not be part of a longer word."""
    choices = []
    for text in sorted(texts, key=len, reverse=True):
        pattern = _GAP.join(map(re.escape, text.split(" ")))
        is_short = bounded and size(text) < _SHORTEST_QUOTE
        choices.append(f"(?<![a-z0-9]){pattern}(?![a-z0-9])" if is_short else pattern)
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)
