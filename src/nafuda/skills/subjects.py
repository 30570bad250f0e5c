"""Other names for a subject: its aliases, and from subjects.txt, what people say when they mean it.

Loading them is slow, so only the indexing of skills imports this.
"""

from pathlib import Path

from nafuda.base.stemmer import stem
from nafuda.base.words import parts
from nafuda.skills.vocabulary import FALSE_FRIENDS, LISTS


def _term(entry: str) -> str:
    """Return the term for one word, or for two run together."""
    return "".join(map(stem, parts(entry)))


def _load_aliases() -> dict[str, list[str]]:
    """Map each term to the other names of the same thing."""
    aliases: dict[str, list[str]] = {}
    for line in LISTS["aliases"].strip().split("\n"):
        names = [_term(name) for name in line.split(", ")]
        aliases |= {name: [other for other in names if other != name] for name in names}
    return aliases


def _load_related() -> dict[str, list[str]]:
    """Map each subject to the terms that people use when they mean it."""
    related: dict[str, list[str]] = {}
    for line in Path(__file__).with_name("subjects.txt").read_text("utf-8").splitlines():
        if line.strip() and not line.startswith("#"):
            subjects, _, entries = line.strip().partition(": ")
            for subject in subjects.split(", "):
                key = subject if subject in FALSE_FRIENDS else _term(subject)
                related.setdefault(key, []).extend(map(_term, entries.split(", ")))
    return related


ALIASES, RELATED = _load_aliases(), _load_related()
