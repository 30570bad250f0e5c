"""Finding the few pairs among many texts that are worth a person's look.

No text is compared with every other. Each looks up its rarest words, for a fixed number of steps, and keeps
the few texts that share most with it. Those neighbours also tell a fault from a pattern: two notes that look
alike are suspect, but twenty are a family, in which only a pair that stands out from the rest counts.
Pairs with few words in common come from `paraphrases`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from math import log

from nafuda.review import claims
from nafuda.review.comparing import Verdict, compare, same_subject
from nafuda.review.paraphrases import Paraphrases

_STEPS = 100  # texts looked at for each text
_NEIGHBOURS = 8
_FAMILY = 4  # look-alikes that make a text one of a family
_MIN_LIKENESS = 0.15
# Even a faint pair will do as a long shot, if there is no better.
_MIN_CONFIDENCE, _MIN_IN_FAMILY = 0.1, 0.3
SUREST_ECHO = 0.7


class Likeness:
    def __init__(self, texts: Sequence[str]) -> None:
        self._claims = [claims.read(text) for text in texts]
        self._words = [{m for m, word in claim.words.items() if not word.light} for claim in self._claims]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for index, claim in enumerate(self._claims):
            for meaning in claim.words:
                self._holders[meaning].append(index)
        # A word that only the two of a pair have weighs 1; a common one less, but never nothing.
        self._weights = {m: 1 / (1 + 0.3 * log(max(1, len(held) / 2))) for m, held in self._holders.items()}
        self._heft = [sum(map(self._weights.__getitem__, words)) for words in self._words]
        self._paraphrases = Paraphrases(self._claims)
        self._near: dict[int, dict[int, float]] = {}
        self._in_family, self._verdict = cache(self._is_of_a_family), cache(self._judged)

    def pairs(self, among: Iterable[int]) -> Iterator[tuple[int, int, Verdict]]:
        """Each suspect pair that one of these texts is in, once, the later text first."""
        done = set()
        for index in among:
            echoes = self._paraphrases.of(index)
            for other in sorted({*self._neighbours(index), *echoes}):
                if (pair := (max(index, other), min(index, other))) not in done:
                    done.add(pair)
                    if verdict := self._verdict(*pair, echoes.get(other, 0.0)):
                        yield *pair, verdict

    def _judged(self, later: int, earlier: int, echo: float) -> Verdict | None:
        """By the words that they share or, failing that, by their `echo`: how far one may paraphrase the other."""
        standing = self._standing(later, earlier)
        are_family = self._in_family(later) and self._in_family(earlier)
        least, echo = (_MIN_IN_FAMILY, 0.0) if are_family else (_MIN_CONFIDENCE, echo)
        if max(standing, echo) < least:
            return None
        one, other = self._claims[later], self._claims[earlier]
        verdict = compare(one, other, self._weights)
        confidence = verdict.confidence * standing
        if are_family:
            confidence *= (0.7 if verdict.disagree else 0.55) if verdict.clean else 0.35
        elif echo:
            confidence = max(confidence, min(echo * same_subject(one, other), SUREST_ECHO))
        return verdict.replace(confidence=confidence) if confidence >= least else None

    def _neighbours(self, index: int) -> dict[int, float]:
        """The texts most like this one, each with the share of their words' weight that the two have in common."""
        if index not in self._near:
            mine, steps = self._words[index], _STEPS
            met: Counter[int] = Counter()
            for meaning in sorted(mine, key=lambda meaning: (len(self._holders[meaning]), meaning)):
                holders = self._holders[meaning][-steps:]
                met.update(holders)
                if (steps := steps - len(holders)) <= 0:
                    break
            del met[index]
            likeness = {other: self._likeness(index, other) for other, _ in met.most_common(2 * _NEIGHBOURS)}
            nearest = sorted(likeness, key=likeness.__getitem__, reverse=True)[:_NEIGHBOURS]
            self._near[index] = {other: likeness[other] for other in nearest}
        return self._near[index]

    def _likeness(self, index: int, other: int) -> float:
        common = sum(map(self._weights.__getitem__, self._words[index] & self._words[other]))
        return round(2 * common / (self._heft[index] + self._heft[other]), 6)

    def _standing(self, index: int, other: int) -> float:
        """1 if the two are much more like each other than like any third, and less with each such rival."""
        likeness = self._neighbours(index).get(other, 0.0)
        if likeness < _MIN_LIKENESS or index not in self._neighbours(other):
            return 0.0
        bar = 0.85 * likeness
        rivals = min(
            sum(each >= bar for each in self._neighbours(one).values()) - 1 for one in (index, other)
        )
        return max(0.0, 1 - 0.12 * rivals)

    def _is_of_a_family(self, index: int) -> bool:
        """Whether it has many look-alikes, or is made wholly of stock words."""
        if len(self._words[index]) > 3 and all(
            len(self._holders[m]) > 2 * _FAMILY for m in self._words[index]
        ):
            return True
        mine = self._claims[index].words.keys()
        theirs = (self._claims[other].words.keys() for other in self._neighbours(index))
        return sum(4 * len(mine & each) >= len(mine) + len(each) for each in theirs) >= _FAMILY


@lru_cache(maxsize=2)
def of(texts: tuple[str, ...]) -> Likeness:
    """A review asks again after every key, and most keys change no text."""
    return Likeness(texts)
