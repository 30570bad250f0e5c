"""English stems, by Martin Porter's second algorithm: deploys, deployed and deploying are all deploy.

A suffix comes off only if it lies in one of two regions. The first begins after the first consonant that
follows a vowel, and the second is found in the same way inside the first. `Y` is a y used as a consonant.
"""

from __future__ import annotations

_VOWELS = frozenset("aeiouy")
_IRREGULAR = {
    "skis": "ski", "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie", "idly": "idl",
    "gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl",
    "sky": "sky", "news": "news", "atlas": "atlas", "cosmos": "cosmos", "bias": "bias",
}  # fmt: skip
_NOT_VERB_FORMS = ("inning", "outing", "canning", "herring", "earring", "proceed", "exceed", "succeed")
_PREFIXES = ("gener", "commun", "arsen")
_DOUBLE_SUFFIXES = {
    "ational": "ate", "ization": "ize", "fulness": "ful", "ousness": "ous", "iveness": "ive",
    "tional": "tion", "biliti": "ble", "lessli": "less", "entli": "ent", "ation": "ate", "alism": "al",
    "aliti": "al", "ousli": "ous", "iviti": "ive", "fulli": "ful", "enci": "ence", "anci": "ance",
    "abli": "able", "izer": "ize", "ator": "ate", "alli": "al", "bli": "ble", "ogi": "og", "li": "",
}  # fmt: skip
_ADJECTIVE_SUFFIXES = {
    "ational": "ate", "tional": "tion", "alize": "al", "icate": "ic", "iciti": "ic", "ative": "",
    "ical": "ic", "ness": "", "ful": "",
}  # fmt: skip
_LAST_SUFFIXES = (
    "ement", "ance", "ence", "able", "ible", "ment", "ant", "ent", "ism", "ate", "iti", "ous", "ive", "ize",
    "ion", "al", "er", "ic",
)  # fmt: skip
# The longest suffix comes first in each list.
_SUFFIX_STEPS: tuple[tuple[tuple[str, ...], dict[str, str]], ...] = (
    (tuple(_DOUBLE_SUFFIXES), _DOUBLE_SUFFIXES),
    (tuple(_ADJECTIVE_SUFFIXES), _ADJECTIVE_SUFFIXES),
    (_LAST_SUFFIXES, {}),
)
_ONLY_AFTER = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}
_known: dict[str, str] = {}


def stem(word: str) -> str:
    """The stem of a word in lower case. One with digits, or in another script, is left as it is."""
    if (known := _known.get(word)) is None:
        if len(_known) >= 20_000:
            _known.clear()
        known = _known[word] = _reduced(word, _SUFFIX_STEPS)
    return known


def strip_inflection(word: str) -> str:
    """A stem that only plurals and tenses share: products is product, and production is not."""
    return _reduced(word, ())


def _reduced(word: str, steps: tuple[tuple[tuple[str, ...], dict[str, str]], ...]) -> str:
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if "y" in word:
        word = _mark_consonant_y(word)
    first = _region(word, 0)
    if word.startswith(_PREFIXES):
        first = next(len(prefix) for prefix in _PREFIXES if word.startswith(prefix))
    second = _region(word, first)
    word = _singular(word)
    if word in _NOT_VERB_FORMS:
        return word
    word = _plain_verb(word, first)
    if len(word) > 2 and word[-1] in "yY" and word[-2] not in _VOWELS:
        word = word[:-1] + "i"
    for suffixes, shorter in steps:
        if word.endswith(suffixes):
            suffix = next(filter(word.endswith, suffixes))
            rest = word[: -len(suffix)]
            region = first if suffix in shorter and suffix != "ative" else second
            if len(rest) >= region and rest[-1] in _ONLY_AFTER.get(suffix, rest):
                word = rest + shorter.get(suffix, "")
    rest = word[:-1]
    silent_e = word[-1] == "e" and (len(rest) >= second or (len(rest) >= first and not _ends_short(rest)))
    if silent_e or (word.endswith("ll") and len(rest) >= second):
        word = rest
    return word.lower()


def _mark_consonant_y(word: str) -> str:
    marked = ""
    for letter in word:
        marked += "Y" if letter == "y" and (not marked or marked[-1] in _VOWELS) else letter
    return marked


def _region(word: str, start: int) -> int:
    for at in range(start + 1, len(word)):
        if word[at] not in _VOWELS and word[at - 1] in _VOWELS:
            return at + 1
    return len(word)


def _ends_short(word: str) -> bool:
    if len(word) < 2 or word[-1] in _VOWELS or word[-2] not in _VOWELS:
        return False
    return len(word) == 2 or (word[-3] not in _VOWELS and word[-1] not in "wxY")


def _singular(word: str) -> str:
    if word.endswith("sses"):
        return word[:-2]
    if word.endswith(("ied", "ies")):
        return word[:-2] if len(word) > 4 else word[:-1]
    if word[-1] == "s" and word[-2] not in "us" and (len(word) > 3 or word[0] in _VOWELS):
        return word[:-1]  # no vowel is asked for, unlike in Porter's rule, so that PDFs is PDF
    return word


def _plain_verb(word: str, first: int) -> str:
    if not word.endswith(("ed", "ing", "edly", "ingly")):
        return word
    inflected = word.removesuffix("ly")
    if inflected.endswith("eed"):
        return inflected[:-1] if len(inflected) - 3 >= first else word
    rest = inflected[:-2] if inflected.endswith("ed") else inflected[:-3]
    if _VOWELS.isdisjoint(rest):
        return word
    if rest.endswith(("bb", "dd", "ff", "gg", "mm", "nn", "pp", "rr", "tt")):
        return rest if len(rest) == 3 and rest[0] in "aeo" else rest[:-1]  # added is add
    if rest.endswith(("at", "bl", "iz")) or (len(rest) <= first and _ends_short(rest)):
        return rest + "e"
    return rest
