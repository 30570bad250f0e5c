"""The index of one agent's skills, and its cache on this machine.

The index is derived from files in the caller's checkout, so it stays out of the store, which may be remote.
A cache that is missing, damaged or left by another version is rebuilt, and one that cannot be written is done
without. Only rebuilding imports YAML and the vocabulary.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

from nafuda.base.clock import DAY
from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.skills import folders
from nafuda.skills.folders import Stamp
from nafuda.skills.phrases import Pattern
from nafuda.skills.skill import Skill

_KEPT_FOR = 30 * DAY


class Index(Record):
    """Plain values only, for `marshal`. A skill is known by its position in `skills`."""

    stamps: dict[str, Stamp]
    skills: list[bytes]  # each is unpacked only if a prompt has something of it
    clues: dict[str, str]  # see `pack_clues`
    phrases: list[tuple[int, int, str, Pattern]]  # the skill, the kind of phrase, and the phrase as written
    chores: frozenset[str]  # see `vocabulary`, which the hook has no time to import

    def skill(self, number: int) -> Skill:
        return Skill(*marshal.loads(self.skills[number])[0])

    def titles(self, number: int) -> list[dict[str, float]]:
        """The skill's name and triggers, each as terms with their shares."""
        titles: list[dict[str, float]] = marshal.loads(self.skills[number])[1]
        return titles

    def weights(self, term: str) -> list[tuple[int, float]]:
        """The skills that a term points to, and how strongly."""
        line = self.clues.get(term[:2], "").partition(f"\n{term} ")[2].partition("\n")[0]
        numbers = list(map(int, line.split()))
        return [(numbers[at], numbers[at + 1] / 1000) for at in range(0, len(numbers), 2)]


def pack_skill(skill: Skill, titles: list[dict[str, float]]) -> bytes:
    return marshal.dumps((tuple(skill.fields().values()), titles))


def pack_clues(clues: dict[str, dict[int, float]]) -> dict[str, str]:
    """Lines of "term skill weight skill weight", filed under the term's first two characters.

    The hook looks up a few dozen terms of thousands, and text loads many times faster than the dictionaries.
    """
    lines: dict[str, list[str]] = {}
    for term, weights in clues.items():
        numbers = " ".join(f"{number} {round(weight * 1000)}" for number, weight in weights.items())
        lines.setdefault(term[:2], []).append(f"\n{term} {numbers}")
    return {start: "".join(group) for start, group in lines.items()}


def current(places: list[tuple[str, str]], *, refresh: bool) -> Index:
    """The index of the skills in these places. Without `refresh`, a cached one is taken on trust."""
    name = digest(ascii(places))
    # Installing another version rewrites this file, and may change how words are weighed.
    heading = f"nafuda skills {sys.hexversion} {folders.stamp(__file__)}\n".encode()
    index = _cached(name, heading)
    if index and (not refresh or folders.unchanged(index.stamps)):
        return index
    found = folders.search(places)
    if not found.files:
        index = Index(found.stamps, [], {}, [], frozenset())
    else:
        from nafuda.skills.indexing import build

        index = build(found)
    _keep(name, heading + marshal.dumps(index.fields()))
    return index


def _cached(name: str, heading: bytes) -> Index | None:
    try:
        with open(os.path.join(home(), "cache", "skills", name), "rb", buffering=0) as file:
            return Index(**marshal.loads(file.read())) if file.read(len(heading)) == heading else None
    except (OSError, EOFError, ValueError, TypeError):
        return None


def _keep(name: str, data: bytes) -> None:
    try:
        folder = private_folder("cache", "skills")
        with os.scandir(folder) as caches:  # worktrees come and go
            for cache in caches:
                if time.time() - max(cache.stat().st_atime, cache.stat().st_mtime) > _KEPT_FOR:
                    os.unlink(cache)
        write_atomically(os.path.join(folder, name), data)
    except OSError:
        pass
