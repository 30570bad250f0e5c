"""What is known of words before any skill is read: how common they are in coding prompts, and their aliases.

How rare a word is among the skills says little, and nothing when there are three: "file" may be in one
description only, and is still in every other prompt. So vocabulary.toml lists the common words, and one that
is in no list is taken to be rare. subjects.txt joins each subject to what people say when they mean it.
"""

import tomllib
from functools import lru_cache
from pathlib import Path

from nafuda.base.stemmer import stem
from nafuda.base.words import STOP_WORDS, is_unspaced, parts
from nafuda.skills.terms import word_terms

FAMILIAR, EVERYDAY, FILLER = 0.6, 0.3, 0.08  # the specificity of a word in each list

_FOLDER = Path(__file__).parent
_LISTS = tomllib.loads((_FOLDER / "vocabulary.toml").read_text("utf-8"))
_SPECIFICITY = {
    term: value
    for name, value in (("familiar", FAMILIAR), ("everyday", EVERYDAY), ("filler", FILLER))
    for term in word_terms(_LISTS[name])
}
CHORES = frozenset(word_terms(_LISTS["chores"]))
FALSE_FRIENDS = frozenset(_LISTS["false_friends"].split())


@lru_cache(maxsize=20_000)
def specificity(term: str) -> float:
    """Return how much it says that a prompt has this term, from 0 to 1."""
    if term in STOP_WORDS or (term.isascii() and len(term) <= (2 if term.isdigit() else 1)):
        return FILLER
    if term.removeprefix("v").isdigit():  # a count, a year or a version far more often than a standard
        return EVERYDAY
    is_character_pair = len(term) < 3 and is_unspaced(term)
    return _SPECIFICITY.get(term, 1.0) * (_pair_specificity(term) if is_character_pair else 1.0)


def _pair_specificity(pair: str) -> float:
    """Rate a pair of CJK characters. Hiragana is mostly grammar, and a word in katakana counts as a whole."""
    hiragana = sum("ぁ" <= character <= "ゟ" for character in pair)
    katakana = sum("ァ" <= character <= "ヿ" for character in pair)
    if hiragana:
        return 0.05 if hiragana == len(pair) or katakana else 0.15
    return 0.12 if katakana else 0.8


def _term(entry: str) -> str:
    """Return the term for one word, or for two run together."""
    return "".join(map(stem, parts(entry)))


def _load_aliases() -> dict[str, list[str]]:
    """Map each term to the other names of the same thing."""
    aliases: dict[str, list[str]] = {}
    for line in _LISTS["aliases"].strip().split("\n"):
        names = [_term(name) for name in line.split(", ")]
        aliases |= {name: [other for other in names if other != name] for name in names}
    return aliases


def _load_related() -> dict[str, list[str]]:
    """Map each subject to the terms that people use when they mean it."""
    related: dict[str, list[str]] = {}
    for line in (_FOLDER / "subjects.txt").read_text("utf-8").splitlines():
        if line.strip() and not line.startswith("#"):
            subjects, _, entries = line.strip().partition(": ")
            for subject in subjects.split(", "):
                key = subject if subject in FALSE_FRIENDS else _term(subject)
                related.setdefault(key, []).extend(map(_term, entries.split(", ")))
    return related


ALIASES, RELATED = _load_aliases(), _load_related()
