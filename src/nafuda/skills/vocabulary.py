"""How common words are in coding prompts, whichever skills there are.

How rare a word is among the skills says little, and nothing when there are three: "file" may be in one
description only, and is still in every other prompt. So vocabulary.toml lists the common words, and one that
is in no list is taken to be rare.
"""

import os
import tomllib
from functools import lru_cache

from nafuda.base.words import STOP_WORDS, is_unspaced
from nafuda.skills.terms import pair_specificity, word_terms

FAMILIAR, EVERYDAY, FILLER = 0.6, 0.3, 0.08  # the specificity of a word in each list

# Without pathlib, which is slow to import.
with open(os.path.join(os.path.dirname(__file__), "vocabulary.toml"), "rb") as _file:
    LISTS = tomllib.load(_file)
COMMON = {
    term: value
    for name, value in (("familiar", FAMILIAR), ("everyday", EVERYDAY), ("filler", FILLER))
    for term in word_terms(LISTS[name])
}
CHORES = frozenset(word_terms(LISTS["chores"]))
FALSE_FRIENDS = frozenset(LISTS["false_friends"].split())


@lru_cache(maxsize=20_000)
def specificity(term: str) -> float:
    """Return how much it says that a prompt has this term, from 0 to 1."""
    if term in STOP_WORDS or (term.isascii() and len(term) <= (2 if term.isdigit() else 1)):
        return FILLER
    if term.removeprefix("v").isdigit():  # a count, a year or a version far more often than a standard
        return EVERYDAY
    is_character_pair = len(term) < 3 and is_unspaced(term)
    return COMMON.get(term, 1.0) * (pair_specificity(term) if is_character_pair else 1.0)
