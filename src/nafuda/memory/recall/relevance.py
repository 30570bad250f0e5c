"""Scoring whether a prompt is about a stored text, on an absolute scale, so that weak matches can be rejected.

A term weighs more the rarer it is, both in prompts in general and in the index, which is often small. A text earns
part of that weight by the term's frequency in it, and a smaller part by its frequency in the turns around it. The
score is the weight earned, discounted by the share of the prompt that is unmatched. A prompt of one rare word scores 1
against the only text that is about that word.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from nafuda.base import words
from nafuda.base.text import elide
from nafuda.skills import vocabulary
from nafuda.store import postings, search
from nafuda.store.database import Database
from nafuda.store.search import DatedEntry

MIN_SCORE = 0.55  # `python -m bench.decisions` shows what a change does
TIE_SHARE = 0.8  # of the best score: words cannot tell such texts from the best

# The steps of every task say no more about its subject than filler does.
_ROUTINE = frozenset(words.terms("build commit error fail lint pass pr pull push readme review test"))
_PRIOR_TEXTS = 50  # counted besides those in the index, so that a word in half of six turns is still rare
_COMMON_SHARE = 0.08  # of the texts
_UNSEEN_SHARE = 0.3  # of its weight, for a word that no text has: most requests bring in something new
_FULL_MENTIONS, _USUAL_TERMS = 3, 40  # so many mentions in a text of this length earn a term's whole weight
_NEARBY_SHARE, _NEARBY_TURNS = 0.5, 3
_MIN_LONE_SCORE = 0.7  # for a text that has only one of a prompt's specific terms
_MAIN_TERM_SHARE = 0.6  # of a prompt's weight, for one term to be its subject
_MIN_ENGLISH_SHARE = 0.4  # of a text's words, in the lists of common English ones
_MAX_FUNCTION_WORD_CHARS = 4

# Limits on the work for one prompt.
_MAX_PROMPT_CHARS = 2000
_MAX_TERMS = 32
_MAX_COUNTED = 2000  # texts with one term
_MAX_POSTINGS = 2000
_MAX_LOADED = 20
_MAX_MATCHES, _MAX_TIES = 4, 9

Weights = Mapping[str, float]  # by term


class Text:
    """A note or a turn, as the index has it."""

    def __init__(self, entry: DatedEntry) -> None:
        self.entry, self.seq = entry, entry.seq
        self.time = entry.created_at, entry.seq

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.entry.terms.split())

    @cached_property
    def _mention_value(self) -> float:
        return _USUAL_TERMS / _FULL_MENTIONS / (self.counts.total() or 1)

    def emphasis(self, term: str) -> float:
        """Return the term's frequency in the text, scaled so that 1 earns its whole weight."""
        return self.counts.get(term, 0) * self._mention_value


class Match(NamedTuple):
    score: float
    text: Text


@lru_cache(maxsize=20_000)
def specificity(term: str) -> float:
    """Return how much a term says about a subject before anything is stored, from 0 to 1."""
    rated = vocabulary.FILLER if term in _ROUTINE else vocabulary.specificity(term)
    # The lists are for telling skills apart. Within one project, everyday words tell more.
    return math.sqrt(rated) if rated > vocabulary.FILLER else rated


def is_routine(prompt: str) -> bool:
    """Whether a prompt only asks for a step of every task, as "commit and push" does."""
    terms = words.terms(prompt)
    return not _ROUTINE.isdisjoint(terms) and max(map(specificity, terms)) <= vocabulary.FILLER


def select_specific(terms: Iterable[str]) -> set[str]:
    """Return the terms that are more than filler."""
    return {term for term in terms if specificity(term) > vocabulary.FILLER}


def is_coincidence(prompt: Weights, match: Match) -> bool:
    """Whether a weak match rests on one word of several. In a small store, any word is rare enough for that."""
    shared = [prompt[term] for term in select_specific(prompt.keys() & match.text.counts.keys())]
    is_lone = len(shared) < 2 and sum(shared) < _MAIN_TERM_SHARE * sum(prompt.values())
    return is_lone and match.score < _MIN_LONE_SCORE


def find_function_words(text: str) -> set[str]:
    """Return the terms that are probably articles, prepositions and the like, if the text is not in English.

    No list has those of every language, but they are short everywhere. A name is known by its capital or digit.
    """
    chunks = (chunk.strip(",.;:!?¿¡") for chunk in text[:_MAX_PROMPT_CHARS].split())
    plain = [chunk for chunk in chunks if chunk.isalpha() and not words.is_unspaced(chunk)]
    english = sum(all(vocabulary.specificity(term) < 1 for term in words.terms(word)) for word in plain)
    if len(plain) < 4 or english >= _MIN_ENGLISH_SHARE * len(plain):
        return set()
    short = (
        word
        for at, word in enumerate(plain)
        if len(word) <= _MAX_FUNCTION_WORD_CHARS and (word.islower() or not at)
    )
    return {term for word in short for term in words.terms(word) if vocabulary.specificity(term) == 1}


def weigh_prompt(prompt: str) -> Weights:
    """Return the specificity of a prompt's terms. Indented lines are pasted code or stack frames, and do not count."""
    lines = elide(prompt, _MAX_PROMPT_CHARS).splitlines()
    weights: dict[str, float] = {}
    typed = " ".join(line for line in lines if not line.startswith(("  ", "\t")))
    for chunk in typed.split():
        terms = words.terms(chunk)
        for term in terms:
            # The parts of a name or a path together count half as much as the whole.
            is_part = term != terms[-1] and not words.is_unspaced(term)
            share = 0.5 / (len(terms) - 1) if is_part else 1
            weights[term] = max(weights.get(term, 0), share * specificity(term))
    function_words = find_function_words(typed)
    return {term: weight for term, weight in weights.items() if term not in function_words}


class Index:
    """Some partitions of the search index, for the length of one transaction."""

    def __init__(self, db: Database, sizes: Mapping[str, tuple[int, int]]) -> None:
        self._db, self._partitions = db, list(sizes)
        self._size = _PRIOR_TEXTS + sum(texts for texts, _ in sizes.values())
        self._counts: dict[str, int] = {}
        self._texts: dict[int, Text] = {}  # one for each seq

    def search(
        self, query: Weights, accepts: Callable[[Text], bool], min_score: float = MIN_SCORE
    ) -> list[Match]:
        """Return the accepted texts that the query is plainly about, best first."""
        terms = nlargest(_MAX_TERMS, query, key=query.__getitem__)
        weights = {term: query[term] * self._rarity(term) for term in terms}
        texts = self._to_texts(search.load_entries(self._db, self._find_candidates(weights)))
        alone = {text: _score(weights, text, []) for text in texts}
        matches = []
        best_first = sorted(alone, key=lambda text: (alone[text], text.time), reverse=True)
        ranked = list(islice(filter(accepts, best_first), _MAX_TIES))
        ties = [text for text in ranked if alone[text] >= TIE_SHARE * alone[ranked[0]]]
        # A few ties are all kept, since any may hold the decision. Many would not fit in a prompt.
        for text in ties if _MAX_MATCHES < len(ties) < _MAX_TIES else ranked[:_MAX_MATCHES]:
            around = self.around(text, _NEARBY_TURNS)
            nearby = [each for each in around if not each.counts.keys().isdisjoint(weights) and accepts(each)]
            # A turn that is merely next to a much better one is no match.
            if not any(_NEARBY_SHARE * _score(weights, other, []) > alone[text] for other in nearby):
                matches.append(Match(_score(weights, text, nearby), text))
        return sorted((m for m in matches if m.score >= min_score), key=lambda m: m.score, reverse=True)

    def around(self, text: Text, reach: int) -> list[Text]:
        """Return up to `reach` turns before this one in its session, and as many after, in order."""
        return self._to_texts(search.list_around(self._db, text.entry, reach))

    def is_common(self, term: str) -> bool:
        """Whether the term is in so many texts that it is one of this person's or this agent's habits."""
        return self._count(term) >= min(_COMMON_SHARE * self._size, _MAX_COUNTED)

    def _count(self, term: str) -> int:
        if term not in self._counts:
            self._counts[term] = postings.count(self._db, self._partitions, (term,), _MAX_COUNTED)
        return self._counts[term]

    def _to_texts(self, entries: list[DatedEntry]) -> list[Text]:
        return [self._texts.setdefault(entry.seq, Text(entry)) for entry in entries]

    def _rarity(self, term: str) -> float:
        if specificity(term) <= vocabulary.FILLER:
            return 0.5  # not worth looking up
        if not (count := self._count(term)):
            return _UNSEEN_SHARE
        return 1 - math.log(count, self._size)

    def _find_candidates(self, weights: Weights) -> list[int]:
        """Return the texts that hold most of the rarer terms' weight, and the latest among equals."""
        terms = sorted(filter(self._counts.get, weights), key=self._counts.__getitem__)
        estimates: defaultdict[int, float] = defaultdict(float)
        left = _MAX_POSTINGS
        for term in terms:
            if (limit := min(left, _MAX_POSTINGS // min(len(terms), 4))) == 0:
                break
            seqs = postings.newest(self._db, self._partitions, [(term,)], limit)
            left -= len(seqs)
            for seq in seqs:
                estimates[seq] += weights[term]
        return [seq for _, seq in nlargest(_MAX_LOADED, zip(estimates.values(), estimates, strict=True))]


def _score(weights: Weights, text: Text, nearby: Sequence[Text]) -> float:
    emphasis: defaultdict[str, float] = defaultdict(float)
    for each in (text, *nearby):
        for term in weights.keys() & each.counts.keys():
            emphasis[term] += each.emphasis(term) * (1 if each is text else _NEARBY_SHARE)
    earned = math.fsum(weights[term] * math.sqrt(min(value, 1)) for term, value in emphasis.items())
    return earned * math.sqrt(earned / sum(weights.values()))
