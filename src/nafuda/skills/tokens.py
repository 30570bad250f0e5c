"""The terms by which a prompt and a skill are compared. Each maps to the words as they were written."""

from __future__ import annotations

from itertools import pairwise

from nafuda.base.stemmer import stem
from nafuda.base.words import STOP_WORDS, fold, is_unspaced, parts, words

_PARTICLES = frozenset({"up", "down", "on", "off", "in", "out", "over"})


def singles(text: str) -> dict[str, str]:
    """The stem of each word that is not a stop word."""
    return {stem(word): word for word in words(text) + _loanwords(text) if word not in STOP_WORDS}


def pairs(text: str) -> dict[str, tuple[str, str]]:
    """Neighbours run together, which rewards a shared phrase and lets "back up" meet "backup"."""
    spaced = [word for word in parts(text) if not is_unspaced(word)]
    stems = {word: stem(word) for word in set(spaced) - (STOP_WORDS - _PARTICLES)}
    found: dict[str, tuple[str, str]] = {}
    for passed_over in (STOP_WORDS - _PARTICLES, STOP_WORDS):
        kept = [word for word in spaced if word not in passed_over]
        found |= {stems[a] + stems[b]: (a, b) for a, b in pairwise(kept)}
    return found


def _loanwords(text: str) -> list[str]:
    """The runs of katakana. Each is a word, whose pairs of characters turn up in many unrelated ones."""
    if text.isascii():
        return []
    kept = (letter if "ァ" <= letter <= "ー" and letter != "・" else " " for letter in fold(text))
    runs = (run.removesuffix("ー") for run in "".join(kept).split())
    return [run for run in runs if len(run) > 2]
