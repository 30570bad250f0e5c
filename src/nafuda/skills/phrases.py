"""Finding a phrase in a prompt, whatever its letter case, inflection, hyphens and articles.

Stemming a long paste would take most of the hook's time. So each word of a phrase has an anchor, a piece of
plain text that all its forms contain, and words are stemmed only where all the anchors stand close together.
"""

from __future__ import annotations

from nafuda.base.stemmer import strip_inflection
from nafuda.base.words import fold, is_unspaced, parts

Pattern = tuple[tuple[str, ...], str]  # the anchors, longest first, and the stems run together

_PASSED_OVER = frozenset({"a", "an", "the", "my", "our", "your"})
_MAX_TRIES = 500  # in one prompt, so that no paste can make the hook slow
_MAX_TRIES_EACH = 200


def pattern(phrase: str) -> Pattern | None:
    """What to search for, if the phrase has any words."""
    words, folded = _words(phrase), fold(phrase)
    if any(map(is_unspaced, words)):
        return tuple(sorted(folded.split(), key=len, reverse=True)), ""
    anchors = [anchor if (anchor := _anchor(word)) in folded else word[0] for word in words]  # c++ is cpp
    return (
        (tuple(sorted(anchors, key=len, reverse=True)), "".join(map(strip_inflection, words)))
        if words
        else None
    )


def length(phrase: str) -> int:
    return len(_words(phrase))


class Search:
    """A search of some passages for many phrases."""

    def __init__(self, passages: list[str]) -> None:
        self._text, self._tries = fold("\n".join(passages)), _MAX_TRIES

    def finds(self, phrase: Pattern) -> bool:
        text, (anchors, stems) = self._text, phrase
        if (at := text.find(anchors[0])) < 0:
            return False
        reach = 2 * len(stems or "".join(anchors)) + 30
        for _ in range(_MAX_TRIES_EACH):
            if at < 0 or not self._tries:
                break
            start, end = max(at - reach, 0), at + reach
            if all(anchor in text[start:end] for anchor in anchors):
                self._tries -= 1
                near = _words(text[start:end])[start > 0 : -1 if end < len(text) else None]  # no cut words
                if not stems or _has_run(list(map(strip_inflection, near)), stems):
                    return True
            at = text.find(anchors[0], at + len(anchors[0]))
        return False


def _words(text: str) -> list[str]:
    return [word for word in parts(text) if word not in _PASSED_OVER]


def _anchor(word: str) -> str:
    """The stem, less a last letter that inflection may change: story and stories, release and releasing."""
    root = strip_inflection(word)
    while not word.startswith(root):
        root = root[:-1]
    return root[:-1] if root.endswith(("i", "e")) and len(root) > 2 else root


def _has_run(words: list[str], wanted: str) -> bool:
    for start in range(len(words)):
        run = ""
        for word in words[start:]:
            run += word
            if run == wanted:
                return True
            if not wanted.startswith(run):
                break
    return False
