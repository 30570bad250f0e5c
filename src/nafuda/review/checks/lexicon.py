"""What the comparison of notes knows about words. The lists themselves are in lexicon.toml and related.txt."""

import re
import tomllib
from pathlib import Path

from nafuda.base.stemmer import stem
from nafuda.memory.recall import word_forms

_FOLDER = Path(__file__).parent
_DATA = tomllib.loads((_FOLDER / "lexicon.toml").read_text("utf-8"))


def root(word: str) -> str:
    """Return one spelling for all forms of a folded word, such as pays, paying and paid."""
    return word_forms.irregular_forms(stem(word))[0]


def meaning(word: str) -> str:
    """Return one spelling for all forms of a folded word and of its synonyms."""
    if word in _UNSTEMMED:
        return _UNSTEMMED[word]
    word_root = root(word)
    # Dropping "er" joins a tool to its verb: a linter lints.
    return _CANONICAL.get(word_root) or (word_root.removesuffix("er") if len(word_root) > 5 else word_root)


def _parse_groups(table: str) -> list[list[str]]:
    lines = table.replace("|", "\n").splitlines()
    return [line.split() for line in lines if line.strip() and not line.startswith("#")]


def _canonical_roots() -> dict[str, str]:
    """Map the root of each synonym, and of each spelling of a choice, to the root of the first."""
    canonical = {root(word): root(group[0]) for group in _parse_groups(_DATA["synonyms"]) for word in group}
    for choice in _DATA["alternatives"].split():
        first, *spellings = choice.split("/")
        canonical |= {root(word): root(first) for word in spellings}
    return canonical


def _group_by_meaning(table: str) -> dict[str, str]:
    """Map the meaning of each word in the table to the first word of its group."""
    return {meaning(choice.split("/")[0]): group[0] for group in _parse_groups(table) for choice in group}


def _related_groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for number, group in enumerate(_parse_groups((_FOLDER / "related.txt").read_text("utf-8"))):
        for word in group:
            groups.setdefault(root(word), []).append(f"group {number}")
    return groups


_UNSTEMMED: dict[str, str] = _DATA["unstemmed"]
_CANONICAL = _canonical_roots()

AUXILIARIES = frozenset(_DATA["auxiliaries"].split())
OPPOSING_PREFIXES = tuple(_DATA["opposing_prefixes"].split())
PHRASES: dict[str, str] = dict(_DATA["phrases"])
NUMBER_WORDS = {word: str(number) for word, number in _DATA["numbers"].items()}
SECONDS: dict[str, float] = {unit: n for units, n in _DATA["seconds"].items() for unit in units.split()}
SECONDS = {f"{unit}s": seconds for unit, seconds in SECONDS.items()} | SECONDS  # "ms" is not minutes

# Sets of stems.
NEGATORS = frozenset(map(stem, _DATA["negators"].split()))
LIGHT_WORDS = frozenset(map(stem, _DATA["light"].split()))

# For telling routine commands from preferences.
ROUTINE = frozenset(map(root, _DATA["routine"].split()))
ROUTINE_CHARACTERS = frozenset(_DATA["routine_characters"])
STANDING = re.compile(_DATA["standing"], re.IGNORECASE)
PASSING = re.compile(_DATA["passing"], re.IGNORECASE)

# From a word's root to the names of the groups that it is in.
RELATED_GROUPS = _related_groups()

# From a word's meaning to the name of its group.
QUALIFIER_GROUP = _group_by_meaning(_DATA["qualifiers"])
CHOICE_GROUP = _group_by_meaning(_DATA["alternatives"])
CHOICE_GROUP["localtim"] = CHOICE_GROUP["utc"]  # the stem of the phrase "local time"

# About the groups of choices, by name.
CATEGORY = {group: meaning(word) for group, word in _DATA["categories"].items()}
RIVAL_GROUPS = frozenset(_DATA["rival_groups"])
