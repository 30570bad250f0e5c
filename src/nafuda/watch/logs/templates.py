"""The templates of log messages, after Drain (He et al., 2017): a message's words, with "#" where it varies.

Words with digits vary from the start. Drain also merges any two messages that are mostly alike, but "disk is full"
and "disk is gone" are two errors. So a plain word is taken for a name only once several have stood in its place.
"""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise

from nafuda.watch.logs.lines import KEYWORDS

_MAX_CHARS = 1200
_MIN_NAMES = 4  # in one place, before it is taken to vary
_MIN_FIXED_WORDS = 3  # that two messages share, for each place in which they differ

_NUMBER = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]*+[0-9][A-Za-z0-9]*+")
_VARIABLE = re.compile(
    rf"""(?<![\w#-])(?:[\w-]*+\#[\w-]*+\#[\w#-]*+|[\w#.+-]{{1,64}}@[\w#.-]+)  # a name of several numbers; an address
      | \b(?:[a-f]{{6,}}|{"|".join(KEYWORDS["time_words"])})\b
      | (?:(?<![a-z])(?i:id)|(?<=[a-z])I[dD]|\b(?:{"|".join(KEYWORDS["id_fields"])})(?==))["']?[=:]\ ?["']?[\w#-]+
      | ,\ client:\ .*  # nginx goes on to describe the request
    """,
    re.X,
)
_QUOTED = re.compile(r"""(['"`]).+\1\W?|#""")  # as in KeyError: 'ann', where few other words stay the same
_RUN = re.compile(r"-?#(?:[-_:.,/+ ]*#| ?(?:[mµun]?s|[kKMG]i?B)\b)*")


def from_message(message: str) -> str:
    return _blank_variables(_NUMBER.sub("#", message[:_MAX_CHARS]))


@lru_cache(maxsize=512)  # once their numbers are gone, most repeats are equal
def _blank_variables(message: str) -> str:
    return _RUN.sub("#", " ".join(_VARIABLE.sub("#", message).split()))


def merge(template: str, known: list[str]) -> tuple[str, list[str]]:
    """Return the template that a new one comes under, and those of the known ones that it covers."""
    if template in known:
        return template, [template]
    words = template.split()
    similar: dict[tuple[int, ...], list[list[str]]] = defaultdict(list)  # by where they have other names
    for other in (other for other in map(str.split, known) if len(other) == len(words)):
        pairs = list(zip(words, other, strict=True))
        places = tuple(at for at, (a, b) in enumerate(pairs) if not (_covers(a, b) or _covers(b, a)))
        fixed = sum(a == b and any(map(str.isalpha, a)) for a, b in pairs)
        is_value = all(a == b or (_QUOTED.fullmatch(a) and _QUOTED.fullmatch(b)) for a, b in pairs)
        needed = 1 if is_value else _MIN_FIXED_WORDS * max(len(places), 1)
        if fixed >= needed and all(b - a > 1 for a, b in pairwise(places)):
            similar[places].append(other)
    for places, others in sorted(similar.items()):
        if not places:
            others = [other for other in others if all(map(_covers, words, other))] or others[:1]
        if all(len({other[at] for other in others}) + 1 >= _MIN_NAMES for at in places):
            merged = (
                a if all(_covers(a, b) for b in rest) else "#"
                for a, *rest in zip(*others, words, strict=True)
            )
            return " ".join(merged), [" ".join(other) for other in others]
    return template, []


def _covers(pattern: str, word: str) -> bool:
    start, varies, rest = pattern.partition("#")
    return word.startswith(start) and word.endswith(rest.rpartition("#")[2]) if varies else pattern == word
