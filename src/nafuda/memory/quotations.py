"""Finding where other texts repeat a note that is being erased.

What someone wrote is blanked only where it quotes the note whole, and only if that cannot be chance: erasing the
note "test" must not take that word from everyone's mail. nafuda's own records hold excerpts, and nothing is lost
with them, so there any recognisable piece goes.
"""

import json
import re
from collections.abc import Iterable

from nafuda.base.text import one_line, size
from nafuda.store.erasing import ERASED

_SHORTEST_QUOTE, _SHORTEST_TRACE = 12, 4  # bytes
_GAP = r"(?:[\s>]|\\[nrt])++"  # a quotation may be wrapped, indented, marked as one, or within JSON
# Not within a word or a number: "step 1" is not quoted by "step 12". In JSON, a word may follow an escape.
_EDGE = r"(?:(?<![a-z0-9])|(?![a-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"
_CUT = "…"


class Quotations:
    def __init__(self, texts: Iterable[str]) -> None:
        given = {spelling for text in texts for spelling in (text, one_line(text))}
        lines = {_flat(line) for text in given for line in text.splitlines()}
        self._texts = {flat for flat in map(_flat, given) if size(flat) >= _SHORTEST_TRACE}
        common = {text for text in self._texts if _could_be_chance(text)}
        self.has_common = bool(common)
        self._whole = _any_of(self._texts - common)
        self._common = _any_of(common)
        self._piece = _any_of(self._texts | {line for line in lines if size(line) >= _SHORTEST_QUOTE})
        self._opening = _any_of({text[:_SHORTEST_TRACE].rstrip() for text in self._texts}, closing="")

    def blank(self, text: str) -> str:
        if self.has_common and self._common.fullmatch(_flat(text)):
            return ERASED
        return self._whole.sub(ERASED, text)

    def may_quote(self, text: str) -> bool:
        """Whether it has words that `blank` leaves, since they could be there by chance."""
        return bool(self._common.search(text))

    def blank_traces(self, text: str) -> str:
        """Also common words, single lines of a note, and beginnings that were cut short."""
        *excerpts, rest = self.blank(text).split(_CUT)
        return self._piece.sub(ERASED, "".join(map(self._blank_end, excerpts)) + rest)

    def _blank_end(self, excerpt: str) -> str:
        reach = 2 * max(map(len, self._texts), default=0)
        for opening in self._opening.finditer(excerpt, len(excerpt) - reach):
            ending = _flat(excerpt[opening.start() :]).lower()
            if any(text.lower().startswith(ending) for text in self._texts):
                return excerpt[: opening.start()] + ERASED
        return excerpt + _CUT


def _could_be_chance(text: str) -> bool:
    return size(text) < _SHORTEST_QUOTE and not any(map(str.isdigit, text))


def _flat(text: str) -> str:
    return re.sub(_GAP, " ", text).strip().rstrip(".。 ")


def _any_of(texts: set[str], *, closing: str = _EDGE) -> re.Pattern[str]:
    """The longest that matches, as it is or as JSON spells it."""
    spellings = dict.fromkeys(
        spelling
        for text in sorted(texts, key=len, reverse=True)
        for spelling in (text, *(json.dumps(text, ensure_ascii=a)[1:-1] for a in (False, True)))
    )
    choices = "|".join(_GAP.join(map(re.escape, each.split(" "))) for each in spellings)
    return re.compile(f"{_EDGE}(?:{choices or '(?!)'}){closing}", re.IGNORECASE)
