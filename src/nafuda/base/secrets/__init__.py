"""Masking secrets in text before it is stored.

A secret is recognised by its own form (`shapes`), or by the label that it is given (`labels`), in which case
`values` judges what follows the label. The word lists are in words.txt.

The time is linear: a pattern either never backtracks, or is tried only on a bounded stretch of text. Patterns
are compiled on first use, and most only once a plain search has found a hint of them, since hooks mask text too.
"""

from nafuda.base.secrets import labels, shapes
from nafuda.base.secrets.values import MASK
from nafuda.base.text import elide, storable

__all__ = ["MASK", "MAX_SECRET_CHARS", "mask", "mask_and_elide"]

MAX_SECRET_CHARS = 8000
_MAX_PASSES = 8


def mask(text: str) -> tuple[str, list[str]]:
    """Return the text with "[secret]" in place of each secret, and the kinds that were found."""
    kinds: dict[str, None] = {}
    for _ in range(_MAX_PASSES):  # masking a long value can bring another within reach of its label
        spans = [*shapes.find(text), *labels.find(text)]
        if not spans:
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
