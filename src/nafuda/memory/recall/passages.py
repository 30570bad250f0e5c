"""Cutting a long text down to the part that bears on a query."""

import re
from collections import Counter
from collections.abc import Collection

from nafuda.base import words
from nafuda.base.text import clip, one_line, size

_SENTENCE_END = re.compile(r"(?<=[\n。！？])|(?<=[.!?] )")
_ELLIPSIS = "…"


def excerpt(text: str, query: str, max_bytes: int) -> str:
    """Return the text on one line, or if that is over `max_bytes`, the sentences that hold most of the query."""
    return excerpt_by_terms(text, set(words.terms(query)), max_bytes)


def excerpt_by_terms(text: str, terms: Collection[str], max_bytes: int) -> str:
    """Like `excerpt`, for a query that is already split into terms."""
    if size(line := one_line(text)) <= max_bytes:
        return line
    pieces = [piece for sentence in _SENTENCE_END.split(text) for piece in _break_up(sentence, max_bytes)]
    sizes = [size(one_line(piece)) + 1 for piece in pieces]
    held = [{term for term in words.terms(piece) if term in terms} for piece in pieces]
    spread = Counter(term for found in held for term in found)

    def score(start: int) -> float:
        """Weigh the terms that fit from this piece on. One that is all over the text says little."""
        found, left = set(held[start]), max_bytes - sizes[start]
        for following in range(start + 1, len(pieces)):
            if (left := left - sizes[following]) < 0:
                break
            found |= held[following]
        return sum(1 / spread[term] for term in sorted(found))

    start = max((at for at, found in enumerate(held) if found), key=score, default=0)
    while start and sum(sizes[start - 1 :]) + size(_ELLIPSIS) <= max_bytes:
        start -= 1  # the text ends before the room does
    return clip((_ELLIPSIS if start else "") + one_line("".join(pieces[start:])), max_bytes)


def _break_up(sentence: str, max_bytes: int) -> list[str]:
    """Return a sentence that is too long, as code or a log may be, in pieces that end at a space if there is one."""
    if size(sentence) <= max_bytes:
        return [sentence]
    max_chars = max(max_bytes // 4, 1)
    return re.findall(rf"(?s).{{1,{max_chars}}}(?:\s|$)|.{{1,{max_chars}}}", sentence)
