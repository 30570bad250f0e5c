"""Masking secrets in text before it is stored.

Each row of patterns.txt finds values by their form or their label, and names the check in `values` that judges them.

The time is linear: a pattern either never backtracks, or does so only over a bounded stretch of text. A row is
compiled and tried only once a plain search has found one of its hints, so most texts cost no more than that search.
"""

import re
from collections.abc import Iterator

from nafuda.base.secrets import table
from nafuda.base.secrets.values import Value
from nafuda.base.text import elide, storable

__all__ = ["MASK", "MAX_SECRET_CHARS", "mask", "mask_and_elide"]

MASK = "[secret]"
MAX_SECRET_CHARS = 8000
_MAX_PASSES = 8
_LONG_WORD = "[A-Za-z0-9_+/.:,=-]{16,}"
_VISIBLE_TO_X = bytes.maketrans(bytes(range(33, 127)), b"x" * 94)


def mask(text: str) -> tuple[str, list[str]]:
    """Return the text with "[secret]" in place of each secret, and the kinds that were found."""
    kinds: dict[str, None] = {}
    for _ in range(_MAX_PASSES):  # masking a long value can bring another within reach of its label
        if not (spans := list(_find(text))):
            break
        pieces, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: span[0]):
            if start >= done:
                pieces += [text[done:start], MASK]
                kinds[kind] = None
            done = max(done, end)
        text = "".join(pieces) + text[done:]
    return text, list(kinds)


def mask_and_elide(text: str, max_chars: int) -> str:
    """Return the text masked, and without its middle if it is longer than `max_chars`."""
    # More is masked than is kept, since half a secret would not be recognised.
    masked, _ = mask(storable(elide(text, max_chars + 2 * MAX_SECRET_CHARS)))
    return elide(masked, max_chars)


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and kind of each secret, in the order of the table's rows."""
    lower, names = text.lower(), table.names_by_hint()
    hinted = {name for hint in names if hint in lower for name in names[hint]}
    # This is five times as fast as the search that it saves.
    has_long_word = b"x" * 16 in text.encode("ascii", "ignore").translate(_VISIBLE_TO_X)
    words = [word.span() for word in re.finditer(_LONG_WORD, text)] if has_long_word else []
    if not (hinted or words):
        return
    for name, row in table.rows().items():
        if name in hinted:
            yield from _apply(row, text, 0, len(text))
        elif row["pattern"] and not row["hints"]:
            for start, end in words:
                yield from _apply(row, text, start, end)


def _apply(row: table.Row, text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    pattern = table.compile_pattern(row["pattern"])
    for match in pattern.finditer(text, start, end):
        if "secret" not in pattern.groupindex:
            value = Value.at(text, match.end())
        elif match["secret"]:
            value = Value(text, *match.span("secret"))
        else:
            continue
        if getattr(value, row["check"])():
            yield value.start, value.end, row["kind"]
