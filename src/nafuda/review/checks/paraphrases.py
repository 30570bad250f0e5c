"""Finding claims that repeat one another in related words.

Each word is given topics: its meaning, its first letters, its groups in related.txt, and the kind of value that it
is. Two claims' words are paired off by topic, and a topic counts for more the fewer claims have it. That is too
loose to tell agreement from disagreement, or to be sure, but it finds the pairs that share few words.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from heapq import nlargest
from itertools import pairwise
from math import log

from nafuda.review.checks import lexicon
from nafuda.review.checks.claims import Claim

MAX_POSTINGS = 60  # read for each claim
MAX_NEIGHBOURS = 4

# What a match is worth, where the same word is worth 1.
_RELATED_WEIGHT = 0.85
_SAME_KIND_WEIGHT = 0.5
_LIGHT_WEIGHT = 0.6
_PHRASE_WEIGHT = 0.5  # "audit trail" in both is less than two things in common

_CERTAIN_CLOSENESS = 0.77
# Each third claim that is this close to one of a pair lowers the pair's score by this factor.
_RIVAL_CLOSENESS, _RIVAL_FACTOR = 0.27, 0.8


def scan_postings(
    index: Mapping[str, list[int]], terms: Iterable[str], budget: int
) -> Iterator[tuple[str, list[int]]]:
    """Yield the terms with their latest postings, rarest first, until `budget` postings have been given."""
    for term in sorted(terms, key=lambda term: (len(index[term]), term)):
        postings = index[term][-budget:]
        yield term, postings
        budget -= len(postings)
        if budget <= 0:
            break


class ParaphraseIndex:
    """An inverted index of the claims' topics. A claim is identified by its position."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        # For each claim and topic: the topic's weight there, and the meaning of the word that has it.
        self._topics: list[dict[str, tuple[float, str]]] = [{} for _ in claims]
        self._postings: dict[str, list[int]] = defaultdict(list)
        for index, claim in enumerate(claims):
            for word in claim.words.values():
                for topic, weight in _word_topics(word.meaning, word.root, word.value_kind, word.is_light):
                    self._topics[index].setdefault(topic, (weight, word.meaning))
            for topic in self._topics[index]:
                self._postings[topic].append(index)
        self._rarity = {
            topic: log(1 + len(claims) / max(2, len(postings))) / log(1 + len(claims) / 2)
            for topic, postings in self._postings.items()
        }
        self._total_weights = [self._weigh(claim) for claim in claims]
        self._bigrams = [set(pairwise(claim.words)) for claim in claims]
        self._neighbours = cache(self._find_neighbours)

    def find(self, index: int) -> dict[int, float]:
        """Return the claims that may repeat this one, each with a symmetric score from 0 to 1."""
        scores = {}
        for other, closeness in self._neighbours(index).items():
            if index in self._neighbours(other):
                rivals = min(self._count_rivals(index, other), self._count_rivals(other, index))
                scores[other] = min(1.0, closeness / _CERTAIN_CLOSENESS) * _RIVAL_FACTOR**rivals
        return scores

    def _weigh(self, claim: Claim) -> float:
        words = claim.words.values()
        return sum(self._rarity[word.meaning] * (_LIGHT_WEIGHT if word.is_light else 1) for word in words)

    def _count_rivals(self, index: int, other: int) -> int:
        neighbours = self._neighbours(index).items()
        return sum(closeness >= _RIVAL_CLOSENESS for third, closeness in neighbours if third != other)

    def _find_neighbours(self, index: int) -> dict[int, float]:
        hits: dict[int, float] = defaultdict(float)
        for topic, postings in scan_postings(self._postings, self._topics[index], MAX_POSTINGS):
            rarity = self._rarity[topic]
            for other in postings:
                hits[other] += rarity
        hits.pop(index, None)
        nearest = nlargest(MAX_NEIGHBOURS, hits, key=hits.__getitem__)
        return {other: self._closeness(*sorted((index, other))) for other in nearest}

    def _closeness(self, index: int, other: int) -> float:
        """Pair the claims' words off, best match first, and return the share of their weight that is paired."""
        mine, theirs = self._topics[index], self._topics[other]
        matches = [
            (min(mine[topic][0], theirs[topic][0]) * self._rarity[topic], mine[topic][1], theirs[topic][1])
            for topic in mine.keys() & theirs.keys()
        ]
        paired: dict[str, str] = {}
        common = 0.0
        in_phrase = {second for _, second in self._bigrams[index] & self._bigrams[other]}
        for weight, my_word, their_word in sorted(matches, reverse=True):
            if my_word not in paired and their_word not in paired.values():
                paired[my_word] = their_word
                common += weight * (_PHRASE_WEIGHT if my_word in in_phrase else 1)
        if len(paired) < 2:  # one word in common is chance
            return 0.0
        return 2 * common / (self._total_weights[index] + self._total_weights[other] + 1)


@lru_cache(maxsize=50_000)
def _word_topics(
    meaning: str, root: str, value_kind: str | None, is_light: bool
) -> tuple[tuple[str, float], ...]:
    topics = dict.fromkeys(lexicon.RELATED_GROUPS.get(root, ()), _RELATED_WEIGHT)
    bare = root[2:] if root.startswith(("re", "un")) and len(root) > 5 else root
    topics |= {f"{form[:5]}…": _RELATED_WEIGHT for form in (root, bare) if len(form) > 3 and form.isalpha()}
    if value_kind:
        is_choice = value_kind in lexicon.CHOICE_GROUP.values()
        topics[f"a {value_kind}"] = _RELATED_WEIGHT if is_choice else _SAME_KIND_WEIGHT
    topics |= {root: 1, meaning: 1}
    return tuple((topic, weight * (_LIGHT_WEIGHT if is_light else 1)) for topic, weight in topics.items())
