"""What a prompt and a skill are compared by: terms, which are scored, and phrases, which are searched for.

A term is the stem of a word, or of two neighbours run together. A phrase is found whatever its letter case,
inflection, hyphens and articles. Stemming a long paste would take most of the hook's time, so each word of a
phrase has an anchor, a piece of plain text that all its forms contain, and words are stemmed only where all
the anchors stand close together.
"""

import re
from itertools import pairwise

from nafuda.base.stemmer import stem, strip_inflection
from nafuda.base.words import STOP_WORDS, fold, is_unspaced, parts, words

PhrasePattern = tuple[tuple[str, ...], str]  # the anchors, longest first, and the stems run together

_DETERMINERS = frozenset({"a", "an", "the", "my", "our", "your"})
_MAX_TRIES = 500  # in one prompt, so that no paste can make the hook slow
_MAX_TRIES_PER_PHRASE = 200
_PARTICLES = frozenset({"up", "down", "on", "off", "in", "out", "over"})


def word_terms(text: str) -> dict[str, str]:
    """Map the stem of each word that is not a stop word to the word."""
    return {stem(word): word for word in words(text) + _loanwords(text) if word not in STOP_WORDS}


def pair_terms(text: str) -> dict[str, tuple[str, str]]:
    """Map each two neighbours, run together, to the words.

    This rewards a shared phrase, and lets "back up" meet "backup".
    """
    spaced = [word for word in parts(text) if not is_unspaced(word)]
    stems = {word: stem(word) for word in set(spaced) - (STOP_WORDS - _PARTICLES)}
    terms: dict[str, tuple[str, str]] = {}
    for skipped in (STOP_WORDS - _PARTICLES, STOP_WORDS):
        kept = [word for word in spaced if word not in skipped]
        terms |= {stems[a] + stems[b]: (a, b) for a, b in pairwise(kept)}
    return terms


def pair_specificity(pair: str) -> float:
    """Rate a pair of CJK characters. Hiragana is mostly grammar, and a word in katakana counts as a whole."""
    hiragana = sum("ぁ" <= character <= "ゟ" for character in pair)
    katakana = sum("ァ" <= character <= "ヿ" for character in pair)
    if hiragana:
        return 0.05 if hiragana == len(pair) or katakana else 0.15
    return 0.12 if katakana else 0.8


def guess_specificity(word: str) -> float:
    """Rate a word of a language that the vocabulary lacks. In any language, the commonest words are short."""
    if not is_unspaced(word):
        return 0.05 if len(word) < 5 else min(len(word) / 16, 0.55)
    if word < "\u3005":  # Thai and the like come as pairs of mere letters
        return 0.15
    return pair_specificity(word) if len(word) < 3 else 0.8


def _loanwords(text: str) -> list[str]:
    """Return the runs of katakana. Each is a word, whose pairs of characters occur in many unrelated ones."""
    if text.isascii():
        return []
    runs = (run.removesuffix("ー") for run in re.findall("[ァ-ヺー]+", fold(text)))
    return [run for run in runs if len(run) > 2]


def compile_phrase(phrase: str) -> PhrasePattern | None:
    """Return the pattern to search for, or None if the phrase has no words."""
    phrase_words, folded = _phrase_words(phrase), fold(phrase)
    if not phrase_words:
        return None
    if any(map(is_unspaced, phrase_words)):
        return tuple(sorted(folded.split(), key=len, reverse=True)), ""
    # A word may be spelled otherwise than it was written, as cpp is for c++.
    anchors = [anchor if (anchor := _find_anchor(word)) in folded else word[0] for word in phrase_words]
    return tuple(sorted(anchors, key=len, reverse=True)), "".join(map(strip_inflection, phrase_words))


def count_words(phrase: str) -> int:
    return len(_phrase_words(phrase))


class PhraseSearch:
    """A search of some passages for many phrases, with one budget of work for them all."""

    def __init__(self, passages: list[str]) -> None:
        self._text, self._tries_left = fold("\n".join(passages)), _MAX_TRIES

    def contains(self, phrase: PhrasePattern) -> bool:
        text, (anchors, stems) = self._text, phrase
        if (at := text.find(anchors[0])) < 0:
            return False
        reach = 2 * len(stems or "".join(anchors)) + 30
        for _ in range(_MAX_TRIES_PER_PHRASE):
            if at < 0 or not self._tries_left:
                break
            start, end = max(at - reach, 0), at + reach
            if all(anchor in text[start:end] for anchor in anchors):
                self._tries_left -= 1
                near = _phrase_words(text[start:end])
                # The window may have cut its first and last words.
                near = near[1 if start else 0 : -1 if end < len(text) else None]
                if not stems or _has_run(list(map(strip_inflection, near)), stems):
                    return True
            at = text.find(anchors[0], at + len(anchors[0]))
        return False


def _phrase_words(text: str) -> list[str]:
    return [word for word in parts(text) if word not in _DETERMINERS]


def _find_anchor(word: str) -> str:
    """Return the stem, less a last letter that inflection may change, as in story and stories."""
    root = strip_inflection(word)
    while not word.startswith(root):
        root = root[:-1]
    return root[:-1] if root.endswith(("i", "e")) and len(root) > 2 else root


def _has_run(stems: list[str], wanted: str) -> bool:
    """Return whether some consecutive words, run together, spell `wanted`."""
    for start in range(len(stems)):
        run = ""
        for word in stems[start:]:
            run += word
            if run == wanted:
                return True
            if not wanted.startswith(run):
                break
    return False
