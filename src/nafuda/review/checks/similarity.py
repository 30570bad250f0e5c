"""Finding the few pairs among many texts that are worth a person's look.

No text is compared with every other. Each looks up its rarest words in an inverted index, for a fixed number of
postings, and keeps the few texts that share most with it. Those neighbours also tell a fault from a pattern: two
notes that look alike are suspect, but twenty are a family, in which only a pair that stands out from the rest
counts. Pairs with few words in common come from `ParaphraseIndex`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from heapq import nlargest
from itertools import pairwise
from math import log
from typing import NamedTuple, TypeVar

from nafuda.review.checks import lexicon
from nafuda.review.checks.claims import Claim, parse_claim
from nafuda.review.checks.comparison import Verdict, compare, same_subject

MAX_POSTINGS = 100  # read for each text
MAX_NEIGHBOURS = 8
MIN_FAMILY_SIZE = 4  # look-alikes that make a text one of a family
MIN_SIMILARITY = 0.15
MIN_CONFIDENCE = 0.1  # low, since `pairs` also shows the best few unlikely pairs
MIN_FAMILY_CONFIDENCE = 0.3
MAX_PARAPHRASE_CONFIDENCE = 0.7

# The rest are for paraphrases.
MAX_TOPIC_POSTINGS = 60
MAX_TOPIC_NEIGHBOURS = 4
# What a match by topic is worth, where the same word is worth 1.
_RELATED_WEIGHT = 0.85
_SAME_KIND_WEIGHT = 0.5
_LIGHT_WEIGHT = 0.6
_PHRASE_WEIGHT = 0.5  # "audit trail" in both is less than two things in common

_CERTAIN_CLOSENESS = 0.77
# Each third claim that is this close to one of a pair lowers the pair's score by this factor.
_RIVAL_CLOSENESS, _RIVAL_FACTOR = 0.27, 0.8

_Posting = TypeVar("_Posting")


class Pair(NamedTuple):
    """Two texts, by position, and how they relate."""

    later: int
    earlier: int
    verdict: Verdict


class SimilarityIndex:
    """An inverted index of the texts' words. A text is identified by its position."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._claims = [parse_claim(text) for text in texts]
        self._keywords = [
            {word.meaning for word in claim.words.values() if not word.is_light} for claim in self._claims
        ]
        self._postings: dict[str, list[int]] = defaultdict(list)
        for index, claim in enumerate(self._claims):
            for meaning in claim.words:
                self._postings[meaning].append(index)
        # A word that only the two of a pair have weighs 1; a common one less, but never nothing.
        self._weights = {
            meaning: 1 / (1 + 0.3 * log(max(1, len(postings) / 2)))
            for meaning, postings in self._postings.items()
        }
        self._total_weights = [self._weigh(keywords) for keywords in self._keywords]
        self._paraphrases = ParaphraseIndex(self._claims)
        # Cached for each instance, so that the results are freed with it.
        self._neighbours = cache(self._find_neighbours)
        self._in_family = cache(self._is_in_family)
        self._verdict = cache(self._judge)

    def find_pairs(self, among: Iterable[int]) -> Iterator[Pair]:
        """Yield each suspect pair that one of these texts is in, once."""
        seen = set()
        for index in among:
            paraphrases = self._paraphrases.find(index)
            for other in sorted({*self._neighbours(index), *paraphrases}):
                if (pair := (max(index, other), min(index, other))) not in seen:
                    seen.add(pair)
                    if verdict := self._verdict(*pair, paraphrases.get(other, 0.0)):
                        yield Pair(*pair, verdict)

    def _judge(self, later: int, earlier: int, paraphrase_score: float) -> Verdict | None:
        """Judge a pair by the words that they share or, failing that, by how well one paraphrases the other."""
        distinctness = self._distinctness(later, earlier)
        are_family = self._in_family(later) and self._in_family(earlier)
        threshold = MIN_CONFIDENCE
        if are_family:
            threshold, paraphrase_score = MIN_FAMILY_CONFIDENCE, 0.0
        if max(distinctness, paraphrase_score) < threshold:
            return None
        one, other = self._claims[later], self._claims[earlier]
        verdict = compare(one, other, self._weights)
        confidence = verdict.confidence * distinctness
        if are_family:
            confidence *= (0.7 if verdict.disagree else 0.55) if verdict.clean else 0.35
        elif paraphrase_score:
            as_paraphrase = min(paraphrase_score * same_subject(one, other), MAX_PARAPHRASE_CONFIDENCE)
            confidence = max(confidence, as_paraphrase)
        return verdict.replace(confidence=confidence) if confidence >= threshold else None

    def _find_neighbours(self, index: int) -> dict[int, float]:
        """Return the texts most like this one, each with its similarity."""
        hits: Counter[int] = Counter()
        for _, postings in scan_postings(self._postings, self._keywords[index], MAX_POSTINGS):
            hits.update(postings)
        del hits[index]
        similarity = {
            other: self._similarity(index, other) for other, _ in hits.most_common(2 * MAX_NEIGHBOURS)
        }
        nearest = sorted(similarity, key=similarity.__getitem__, reverse=True)[:MAX_NEIGHBOURS]
        return {other: similarity[other] for other in nearest}

    def _weigh(self, meanings: set[str]) -> float:
        return sum(map(self._weights.__getitem__, meanings))

    def _similarity(self, index: int, other: int) -> float:
        """Return the weighted Dice coefficient of two texts' keywords."""
        common = self._weigh(self._keywords[index] & self._keywords[other])
        return round(2 * common / (self._total_weights[index] + self._total_weights[other]), 6)

    def _distinctness(self, index: int, other: int) -> float:
        """Return 1 if the two are much more like each other than like any third, and less for each such rival."""
        similarity = self._neighbours(index).get(other, 0.0)
        if similarity < MIN_SIMILARITY or index not in self._neighbours(other):
            return 0.0
        rivals = min(
            sum(score >= 0.85 * similarity for score in self._neighbours(side).values()) - 1
            for side in (index, other)
        )
        return max(0.0, 1 - 0.12 * rivals)

    def _is_in_family(self, index: int) -> bool:
        """Return whether the text has many look-alikes, or is made wholly of common words."""
        keywords = self._keywords[index]
        if len(keywords) > 3 and all(len(self._postings[word]) > 2 * MIN_FAMILY_SIZE for word in keywords):
            return True
        mine = self._claims[index].words.keys()
        others = (self._claims[other].words.keys() for other in self._neighbours(index))
        return sum(4 * len(mine & theirs) >= len(mine) + len(theirs) for theirs in others) >= MIN_FAMILY_SIZE


@lru_cache(maxsize=2)
def build_index(texts: tuple[str, ...]) -> SimilarityIndex:
    """Index the texts. The result is cached: a review reloads after every action, and most change no text."""
    return SimilarityIndex(texts)


class ParaphraseIndex:
    """Finds claims that repeat one another in related words. A claim is identified by its position.

    Each word is given topics: its meaning, its first letters, its groups in related.txt, and the kind of value that
    it is. Two claims' words are paired off by topic, and a topic counts for more the fewer claims have it. That is
    too loose to tell agreement from disagreement, or to be sure, but it finds the pairs that share few words.
    """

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
        for topic, postings in scan_postings(self._postings, self._topics[index], MAX_TOPIC_POSTINGS):
            rarity = self._rarity[topic]
            for other in postings:
                hits[other] += rarity
        hits.pop(index, None)
        nearest = nlargest(MAX_TOPIC_NEIGHBOURS, hits, key=hits.__getitem__)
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


def scan_postings(
    index: Mapping[str, list[_Posting]], terms: Iterable[str], budget: int
) -> Iterator[tuple[str, list[_Posting]]]:
    """Yield the terms with their latest postings, rarest first, until `budget` postings have been given."""
    for term in sorted(terms, key=lambda term: (len(index[term]), term)):
        postings = index[term][-budget:]
        yield term, postings
        budget -= len(postings)
        if budget <= 0:
            break
