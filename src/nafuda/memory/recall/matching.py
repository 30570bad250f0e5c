"""What each candidate holds of the query by itself, and what kind of text it is."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from nafuda.base import words
from nafuda.memory.recall import dates, index, word_forms
from nafuda.memory.recall.query import Clues
from nafuda.store.search import Candidate

SATURATION, LENGTH_PENALTY = 1.2, 0.6  # BM25's k1 and b
MIN_CREDIT = 0.7  # for a word, or a very long note would lose to short ones that hold less of the query

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_CODE_OR_NUMBER = re.compile(r'[\d"`_/]')
_NAME = re.compile(r"(?<=[a-z] )[A-Z]\w+")


@dataclass
class Match:
    note: Candidate
    credit: list[float]  # for each word of the query
    held: set[int]  # the places of the words that it holds in some form, not just a relative of
    phrases: int  # pairs of words that are side by side as in the query
    authors: list[str]  # of those that the query names
    in_period: bool
    near_period: bool  # in it, or just after
    asks: float  # the share of its text that is questions


def matches(clues: Clues, notes: list[Candidate]) -> dict[int, Match]:
    split = [(note, note.terms.split(), note.tags.split()) for note in notes]
    vocabulary = {term for _, terms, tags in split for term in (*terms, *tags)}
    exact, akin = _recognised(clues, vocabulary)
    period = clues.period or dates.Period("", ())
    period_tags, period_terms = _expanded(period.tags, vocabulary), set(words.terms(period.spelling))

    found = {}
    for note, terms, tags in split:
        hits = [(at, exact[term]) for at, term in enumerate(terms) if term in exact]
        counts = Counter([place for _, place in hits] + [exact[tag] for tag in tags if tag in exact])
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * len(terms) / clues.mean_length)
        credit, held = [0.0] * len(clues.words), set(counts)
        for place, count in counts.items():
            credit[place] = max(count * (SATURATION + 1) / (count + damping), MIN_CREDIT)
        for term in akin.keys() & terms:
            place, word = akin[term], clues.words[akin[term]]
            credit[place] = credit[place] or word.akin_worth
            if not word.exact.count and word_forms.stands_for(word.term, term):
                held.add(place)
        # In a conversation a name is mostly the one addressed. Elsewhere it is what the note is about.
        mentions = () if note.before or note.after else (*terms, *tags)
        in_period = not period_tags.isdisjoint(tags) or bool(period_terms and period_terms.issubset(terms))
        found[note.seq] = Match(
            note,
            credit,
            held,
            phrases=len({a for (i, a), (j, b) in pairwise(hits) if j - i == b - a == 1}),
            authors=[tag for tag, term in clues.authors.items() if tag in tags or term in mentions],
            in_period=in_period,
            near_period=in_period or any(day in tags for day in period.days_after),
            asks=_asks(note.opening),
        )
    return found


def is_specific(text: str, tags: Collection[str]) -> bool:
    """Whether it holds a number, a quotation, a piece of code, or a name that is not an author's in `tags`."""
    return bool(_CODE_OR_NUMBER.search(text)) or any(
        index.AUTHOR + words.fold(name) not in tags for name in _NAME.findall(text)
    )


def _recognised(clues: Clues, vocabulary: set[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The notes' terms that are a word of the query, and those akin to one, each with that word's place."""
    exact = {term: place for place, word in enumerate(clues.words) for term in word.exact.terms}
    akin = {
        term: place
        for place, word in enumerate(clues.words)
        if word.akin.count
        for term in _expanded(word.akin.terms, vocabulary) - exact.keys()
    }
    return exact, akin


def _expanded(patterns: tuple[str, ...], vocabulary: set[str]) -> set[str]:
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    return (
        {*patterns, *(term for term in vocabulary if term.startswith(prefixes))} if prefixes else {*patterns}
    )


def _asks(text: str) -> float:
    if "?" not in text and "？" not in text:
        return 0
    return sum(len(s) for s in _SENTENCE_END.split(text) if s.endswith(("?", "？"))) / len(text)
