"""English stems: `stem` for search, and the lighter `strip_inflection` for matching a phrase word for word.

Both take a word in lower case, and leave alone one that has digits or is in another script. Search stems are in
stored indexes, so a change to `stem` needs a migration that reindexes.
"""

import re
from functools import lru_cache


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Return the Snowball stem: deploys, deployed and deployment are all deploy."""
    if not _is_english(word):
        return word
    from Stemmer import Stemmer  # slow to load, and most hooks stem nothing

    if _is_plural_acronym(word):
        word = word[:-1]
    return str(Stemmer("english", 0).stemWord(word))  # a new one each time, since threads cannot share one


def strip_inflection(word: str) -> str:
    """Return a stem that only plurals and tenses share: products is product, and production is not.

    It is Snowball's stem, unless that is shorter than the word without its ending, and so has lost a suffix too.
    """
    if not _is_english(word):
        return word
    bare = re.sub("(ed|ing|e)?s?$", "", word)
    bare = re.sub(r"(.)\1$", r"\1", bare)  # stopp, from stopped
    return max(stem(word), re.sub("y$", "i", bare), key=len)


def _is_english(word: str) -> bool:
    return len(word) >= 3 and word.isascii() and word.isalpha()


def _is_plural_acronym(word: str) -> bool:
    """Snowball keeps the s of a word such as PDFs, which has no vowel before its last two letters."""
    is_plural = len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "sses"))
    return is_plural and set("aeiouy").isdisjoint(word[:-2])
