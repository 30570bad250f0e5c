"""Taking secrets out of text before it is kept.

A secret gives itself away by its own shape, or by the label that it is given. Both are found with plain
string searches, each of which looks a bounded way round its hit: the time is linear, and the hook is
spared the import of `re`.
"""

from __future__ import annotations

from nafuda.base import secret_labels, secret_shapes
from nafuda.base.secret_shapes import MASK

_PASSES = 8


def mask(text: str) -> tuple[str, list[str]]:
    """The text with "[secret]" for each secret value, and the kinds that were found."""
    kinds: dict[str, None] = {}
    for _ in range(_PASSES):  # masking a long value can bring another within reach of its label
        spans = [*secret_shapes.find(text), *secret_labels.find(text)]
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
