"""Finding a note's words in other text, in order to erase them.

What someone wrote is blanked only where it quotes the note whole, and only if that cannot be chance: erasing the
note "test" must not take that word from everyone's mail. In what nafuda records by itself, turns included, any
recognisable piece goes.
"""

import json
import re
from collections.abc import Iterable, Iterator

from nafuda.base.text import one_line, size
from nafuda.store.erasing import ERASED

_MIN_QUOTE_BYTES = 12
_MIN_TRACE_BYTES = 4
_GAP = r"(?:[\s>]|\\[nrt])++"  # a quotation may be wrapped, indented, marked as one, or within JSON
# Not within a word or a number: "step 1" is not quoted by "step 12". In JSON, a word may follow an escape.
_EDGE = r"(?:(?<![a-z0-9])|(?![a-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"
_ELLIPSIS = "…"


class Quotations:
    """Finds and blanks quotations of the given texts."""

    def __init__(self, texts: Iterable[str]) -> None:
        given = {variant for text in texts for variant in (text, one_line(text))}
        lines = {_flatten(line) for text in given for line in text.splitlines()}
        self._texts = {flat for flat in map(_flatten, given) if size(flat) >= _MIN_TRACE_BYTES}
        common = {text for text in self._texts if _could_be_chance(text)}
        self.has_common = bool(common)
        self._whole = _compile_any(self._texts - common)
        self._common = _compile_any(common)
        pieces = self._texts | {line for line in lines if size(line) >= _MIN_QUOTE_BYTES}
        self._piece = _compile_any(pieces)
        self._needles = {_needle(variant) for variant in _variants(pieces)}
        self._opening = _compile_any({text[:_MIN_TRACE_BYTES].rstrip() for text in self._texts}, closing="")

    def blank(self, text: str) -> str:
        """Replace each whole quotation with ERASED, unless it could be chance."""
        if not self._may_match(text):
            return text
        if self.has_common and self._common.fullmatch(_flatten(text)):
            return ERASED
        return self._whole.sub(ERASED, text)

    def may_quote(self, text: str) -> bool:
        """Whether the text has a match that `blank` leaves, because it could be chance."""
        return self._may_match(text) and bool(self._common.search(self.blank(text)))

    def blank_traces(self, text: str) -> str:
        """Like `blank`, but also chance matches, single lines of a note, and truncated beginnings."""
        *excerpts, rest = self.blank(text).split(_ELLIPSIS)
        text = "".join(map(self._blank_end, excerpts)) + rest
        return self._piece.sub(ERASED, text) if self._may_match(text) else text

    def _may_match(self, text: str) -> bool:
        """Rule out most texts, far more quickly than the patterns would."""
        return any(map(text.casefold().__contains__, self._needles))

    def _blank_end(self, excerpt: str) -> str:
        """Blank the end of a truncated excerpt, if a quotation starts there."""
        reach = 2 * max(map(len, self._texts), default=0)
        for opening in self._opening.finditer(excerpt, len(excerpt) - reach):
            ending = _flatten(excerpt[opening.start() :]).lower()
            if any(text.lower().startswith(ending) for text in self._texts):
                return excerpt[: opening.start()] + ERASED
        return excerpt + _ELLIPSIS


def _could_be_chance(text: str) -> bool:
    return size(text) < _MIN_QUOTE_BYTES and not any(map(str.isdigit, text))


def _flatten(text: str) -> str:
    return re.sub(_GAP, " ", text).strip().rstrip(".。 ")


def _variants(texts: set[str]) -> Iterator[str]:
    """Yield each text plain and JSON-escaped, the longest first."""
    for text in sorted(texts, key=len, reverse=True):
        yield from dict.fromkeys((text, *(json.dumps(text, ensure_ascii=a)[1:-1] for a in (False, True))))


def _needle(text: str) -> str:
    """Return a piece that every quotation of the text has. `re` and `casefold` disagree on the forms of i."""
    return max(re.split("(?i)[ i]", text), key=len).casefold()


def _compile_any(texts: set[str], *, closing: str = _EDGE) -> re.Pattern[str]:
    """Compile a pattern for the longest of the texts that matches."""
    choices = "|".join(_GAP.join(map(re.escape, each.split(" "))) for each in _variants(texts))
    return re.compile(f"{_EDGE}(?:{choices or '(?!)'}){closing}", re.IGNORECASE)
