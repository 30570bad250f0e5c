"""English stems: `stem` for search, and the lighter `strip_inflection` for matching a phrase word for word.

Both take a word in lower case, and leave alone one that has digits or is in another script.
"""

import re
from functools import lru_cache

_IRREGULAR = {
    "skis": "ski", "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie", "idly": "idl",
    "gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl",
    "sky": "sky", "news": "news", "atlas": "atlas", "cosmos": "cosmos", "bias": "bias",
}  # fmt: skip
_NOT_VERB_FORMS = ("inning", "outing", "canning", "herring", "earring", "proceed", "exceed", "succeed")


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Return the Snowball stem: deploys, deployed and deployment are all deploy."""
    # Slow to load, and most hooks stem nothing.
    from Stemmer import Stemmer

    if not _is_english(word):
        return word
    if _is_plural_acronym(word):
        word = word[:-1]
    return str(Stemmer("english", 0).stemWord(word))  # a new one each time, since threads cannot share one


def strip_inflection(word: str) -> str:
    """Return a stem that only plurals and tenses share: products is product, and production is not.

    These are the first and last steps of Porter's second algorithm, which Snowball cannot run by themselves.
    """
    if not _is_english(word):
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    word = re.sub("(^|[aeiouy])y", r"\1Y", word)  # Y is a y that is used as a consonant
    region1 = _end_of_syllable(word, 0)
    if prefix := re.match("gener|commun|arsen", word):
        region1 = prefix.end()
    region2 = _end_of_syllable(word, region1)
    word = _strip_plural(word)
    if word in _NOT_VERB_FORMS:
        return word
    word = re.sub("(?<=.[^aeiouy])[yY]$", "i", _strip_tense(word, region1))
    rest = word[:-1]
    if word.endswith("e") and len(rest) >= (region2 if _ends_in_short_syllable(rest) else region1):
        return rest.lower()
    return (rest if word.endswith("ll") and len(rest) >= region2 else word).lower()


def _is_english(word: str) -> bool:
    return len(word) >= 3 and word.isascii() and word.isalpha()


def _is_plural_acronym(word: str) -> bool:
    """Snowball keeps the s of a word such as PDFs, which has no vowel before its last two letters."""
    return len(word) > 3 and word[-1] == "s" and word[-2] not in "su" and set("aeiouy").isdisjoint(word[:-2])


def _end_of_syllable(word: str, start: int) -> int:
    syllable = re.search("[aeiouy][^aeiouy]", word[start:])
    return start + syllable.end() if syllable else len(word)


def _ends_in_short_syllable(word: str) -> bool:
    return bool(re.search("(^[aeiouy][^aeiouy]|[^aeiouy][aeiouy][^aeiouywxY])$", word))


def _strip_plural(word: str) -> str:
    if word.endswith(("sses", "ied", "ies")):
        return word[:-2] if len(word) > 4 or word == "sses" else word[:-1]
    if word[-1] == "s" and word[-2] not in "us" and (len(word) > 3 or word[0] in "aeiouy"):
        return word[:-1]
    return word


def _strip_tense(word: str, region1: int) -> str:
    if not (ending := re.search("(eed|ed|ing)(ly)?$", word)):
        return word
    rest = word[: ending.start()]
    if ending[1] == "eed":
        return rest + "ee" if len(rest) >= region1 else word
    if not re.search("[aeiouy]", rest):
        return word
    if re.search(r"([bdfgmnprt])\1$", rest):
        return rest if len(rest) == 3 and rest[0] in "aeo" else rest[:-1]  # added is add
    if rest.endswith(("at", "bl", "iz")) or (len(rest) <= region1 and _ends_in_short_syllable(rest)):
        return rest + "e"
    return rest
