"""How much of one claim another says again, in the same words or in related ones.

Each word is given its topics: its meaning, its first letters, the groups of related.txt that it is in, and the kind of
value that it is. Two claims' words are paired off by topic, and a topic counts for more the fewer claims have it.
That is too loose to tell agreement from disagreement, or to be sure; it finds the pairs that share few words.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from heapq import nlargest
from itertools import pairwise
from math import log

from nafuda.review import lexicon
from nafuda.review.claims import Claim

_STEPS = 60  # claims looked at for each claim
_NEIGHBOURS = 4
_RELATED, _SAME_KIND, _LIGHT = 0.85, 0.5, 0.6  # what such a word is worth, where the same word is worth 1
_IN_A_PHRASE = 0.5  # "audit trail" in both is less than two things in common
_PLAINLY_ALIKE = 0.77  # a closeness that leaves no doubt
# Each third claim that is this close makes a pair that much less of a surprise.
_RIVAL, _PER_RIVAL = 0.27, 0.8


class Paraphrases:
    def __init__(self, claims: Sequence[Claim]) -> None:
        # For each claim and topic: what the topic is worth there, and the meaning of the word that has it.
        self._topics: list[dict[str, tuple[float, str]]] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        for index, claim in enumerate(claims):
            self._topics.append({})
            for word in claim.words.values():
                for topic, worth in _topics(word.meaning, word.root, word.choice, word.light):
                    self._topics[index].setdefault(topic, (worth, word.meaning))
            for topic in self._topics[index]:
                self._holders[topic].append(index)
        self._rarity = {
            topic: log(1 + len(claims) / max(2, len(held))) / log(1 + len(claims) / 2)
            for topic, held in self._holders.items()
        }
        self._heft = [
            sum(self._rarity[m] * (_LIGHT if word.light else 1) for m, word in claim.words.items())
            for claim in claims
        ]
        self._phrases = [set(pairwise(claim.words)) for claim in claims]
        self._near: dict[int, dict[int, float]] = {}

    def of(self, index: int) -> dict[int, float]:
        """The claims that may say this one again, each with how well, from 0 to 1. It is the same from either side."""
        return {
            other: min(1.0, closeness / _PLAINLY_ALIKE)
            * _PER_RIVAL ** min(self._rivals(index, other), self._rivals(other, index))
            for other, closeness in self._neighbours(index).items()
            if index in self._neighbours(other)
        }

    def _rivals(self, index: int, other: int) -> int:
        return sum(
            closeness >= _RIVAL for each, closeness in self._neighbours(index).items() if each != other
        )

    def _neighbours(self, index: int) -> dict[int, float]:
        if index not in self._near:
            met: dict[int, float] = defaultdict(float)
            steps = _STEPS
            for topic in sorted(self._topics[index], key=lambda topic: (len(self._holders[topic]), topic)):
                holders, rarity = self._holders[topic][-steps:], self._rarity[topic]
                for other in holders:
                    met[other] += rarity
                if (steps := steps - len(holders)) <= 0:
                    break
            met.pop(index, None)
            nearest = nlargest(_NEIGHBOURS, met, key=met.__getitem__)
            self._near[index] = {other: self._closeness(*sorted((index, other))) for other in nearest}
        return self._near[index]

    def _closeness(self, index: int, other: int) -> float:
        mine, theirs = self._topics[index], self._topics[other]
        matches = [
            (min(mine[topic][0], theirs[topic][0]) * self._rarity[topic], mine[topic][1], theirs[topic][1])
            for topic in mine.keys() & theirs.keys()
        ]
        paired: dict[str, str] = {}
        common = 0.0
        in_a_phrase = {second for _, second in self._phrases[index] & self._phrases[other]}
        for worth, my_word, their_word in sorted(matches, reverse=True):
            if my_word not in paired and their_word not in paired.values():
                paired[my_word] = their_word
                common += worth * (_IN_A_PHRASE if my_word in in_a_phrase else 1)
        # One word in common is chance.
        return 2 * common / (self._heft[index] + self._heft[other] + 1) if len(paired) > 1 else 0.0


@lru_cache(maxsize=50_000)
def _topics(meaning: str, root: str, choice: str | None, light: bool) -> tuple[tuple[str, float], ...]:
    topics = dict.fromkeys(lexicon.RELATED.get(root, ()), _RELATED)
    bare = root[2:] if root.startswith(("re", "un")) and len(root) > 5 else root
    topics |= {f"{form[:5]}…": _RELATED for form in (root, bare) if len(form) > 3 and form.isalpha()}
    if choice:
        topics[f"a {choice}"] = _RELATED if choice in lexicon.CHOICE_OF.values() else _SAME_KIND
    topics |= {root: 1, meaning: 1}
    return tuple((topic, worth * (_LIGHT if light else 1)) for topic, worth in topics.items())
