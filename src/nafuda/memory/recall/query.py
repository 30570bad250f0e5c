"""A query as clues, each looked up in the index: its words, the authors that it names, and the time.

Only a clue's latest notes are fetched, so that a common word costs little in a large archive. An older note is
still found if it combines that word with rarer ones, because such combinations are looked up as well.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from nafuda.base import clock, words
from nafuda.memory.recall import dates, index, word_forms
from nafuda.store import postings, search
from nafuda.store.database import Database
from nafuda.store.postings import AnyOf

MAX_WORDS = 48
FETCHED = 1000  # notes for each clue
_ENOUGH = 50  # notes that hold a word, to make related words needless
_AKIN = 0.8  # the worth of a related word, at most
_FACET_WORD = 0.2  # the weight left to a word that names an author or a time


@dataclass
class Clue:
    terms: AnyOf
    holders: set[int] = field(default_factory=set)
    count: int = 0  # may be more than were fetched


@dataclass
class Word:
    term: str
    exact: Clue
    akin: Clue
    weight: float  # the words' weights add up to 1
    akin_worth: float
    is_whole: bool  # as it was typed, rather than a character pair or a piece of a code name
    is_facet: bool


@dataclass
class Clues:
    words: list[Word]
    authors: dict[str, str]  # tag to term, in the query's order
    by_author: Clue
    period: dates.Period | None
    in_period: Clue
    mean_length: float

    @property
    def period_suffices(self) -> bool:
        """Whether its time alone finds a note: in "what happened today", but not in "staging is down today"."""
        if not (self.period and self.period.is_narrow):
            return False
        return not self.period.is_relative or sum(not word.is_facet for word in self.words) <= 1


def look_up(db: Database, parts: Sequence[str], query: str) -> Clues | None:
    """None if there is nothing to search, or nothing to search for."""
    sizes = search.sizes(db, parts)
    terms = _terms(query)
    if not sizes or not terms:
        return None
    parts, total = list(sizes), sum(note_count for note_count, _ in sizes.values())
    authors = _authors(db, parts, query)
    period = dates.named_in(query, date.fromisoformat(clock.day(clock.now())))
    facet_terms = {*authors.values(), *words.terms(period.spelling if period and period.is_narrow else "")}
    whole_terms = {words.terms(chunk)[-1] for chunk in query.split() if _is_whole(chunk)}

    found = []
    for term in terms:
        exact = _fetch(db, parts, word_forms.irregular_forms(term))
        akin = Clue(()) if term in facet_terms else _fetch_akin(db, parts, term, exact)
        akin_rarity = _rarity(max(exact.count, akin.count), total)
        rarity = _rarity(exact.count, total) if exact.count else akin_rarity if akin.count else 0
        weight = rarity * (_FACET_WORD if term in facet_terms else 1)
        worth = _AKIN * akin_rarity / (rarity or 1)
        found.append(Word(term, exact, akin, weight, worth, term in whole_terms, term in facet_terms))
    all_weight = sum(word.weight for word in found) or 1
    for word in found:
        word.weight /= all_weight

    by_author = _fetch(db, parts, tuple(authors))
    in_period = _fetch(db, parts, period.tags + period.days_after if period else ())
    _combine(db, parts, [by_author, in_period, *(w.exact for w in found if not w.is_facet)])
    mean_length = sum(term_count for _, term_count in sizes.values()) / total
    return Clues(found, authors, by_author, period, in_period, mean_length)


def _terms(query: str) -> list[str]:
    terms = words.terms(query) + index.symbols(query) or [index.STOP_WORD + w for w in words.words(query)]
    return list(dict.fromkeys(terms))[:MAX_WORDS]


def _is_whole(chunk: str) -> bool:
    terms = words.terms(chunk)
    return len(terms) == 1 or (bool(terms) and not any(map(words.is_unspaced, terms)))


def _authors(db: Database, parts: Sequence[str], query: str) -> dict[str, str]:
    names = [word for word in dict.fromkeys(words.words(query)) if word not in words.STOP_WORDS][:MAX_WORDS]
    return {
        index.AUTHOR + name: words.terms(name)[-1]
        for name in names
        if words.terms(name) and postings.newest(db, parts, [(index.AUTHOR + name,)], 1)
    }


def _fetch(db: Database, parts: Sequence[str], terms: AnyOf) -> Clue:
    holders = postings.newest(db, parts, [terms], FETCHED) if terms else []
    count = len(holders) if len(holders) < FETCHED else postings.count(db, parts, terms)
    return Clue(terms, set(holders), count)


def _fetch_akin(db: Database, parts: Sequence[str], term: str, exact: Clue) -> Clue:
    """Looking up a prefix reads all its holders, so it is kept for words that find little themselves."""
    terms = word_forms.akin(term) if exact.count < _ENOUGH else ()
    if not terms or not exact.count:
        return _fetch(db, parts, terms)
    holders = postings.newest(db, parts, [terms], FETCHED)
    return Clue(terms, set(holders), len(holders)) if len(holders) < FETCHED else Clue(())


def _combine(db: Database, parts: Sequence[str], clues: list[Clue]) -> None:
    """Give the common clues those older holders that also meet a rare clue, or several common ones."""
    common = sorted((clue for clue in clues if clue.count > FETCHED), key=lambda clue: clue.count)
    if any_rare := tuple(term for clue in clues if 0 < clue.count <= FETCHED for term in clue.terms):
        for clue in common:
            clue.holders.update(postings.newest(db, parts, [clue.terms, any_rare], FETCHED))
    together = common[:1]
    for clue in common[1:]:
        if holders := postings.newest(db, parts, [met.terms for met in (*together, clue)], FETCHED):
            together.append(clue)
            for met in together:
                met.holders.update(holders)


def _rarity(holders: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (max(total - holders, 0) + 0.5) / (holders + 0.5))
