"""Looking a query up in the index: its words, the authors that it names, and the period.

Only the latest notes of each lookup are fetched, so that a common word costs little in a large archive. An older
note is still found if it combines that word with rarer ones, because such combinations are looked up as well.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from nafuda.base import clock, words
from nafuda.memory.recall import dates, word_forms
from nafuda.store import indexing, postings, search
from nafuda.store.database import Database
from nafuda.store.postings import AnyOf

MAX_WORDS = 48
MAX_FETCHED = 1000  # notes for each lookup
_ENOUGH_MATCHES = 50  # notes with the exact word, from which on prefixes are not looked up
_MAX_PREFIX_CREDIT = 0.8  # where an exact match has 1
_FACET_WEIGHT = 0.2  # the share of its weight left to a word that names an author or a time


@dataclass
class Lookup:
    """The notes that hold any of some terms."""

    terms: AnyOf
    seqs: set[int] = field(default_factory=set)
    count: int = 0  # may be more than were fetched


@dataclass
class QueryWord:
    """One word of a query, with the notes that match it exactly and by prefix."""

    term: str
    exact: Lookup
    by_prefix: Lookup
    weight: float  # the words' weights add up to 1
    prefix_credit: float
    is_whole: bool  # as it was typed, rather than a character pair or a piece of a code name
    is_facet: bool  # it names an author or a period


@dataclass
class Query:
    """A query, with everything that the index says about it."""

    words: list[QueryWord]
    authors: dict[str, str]  # tag to term, in the query's order
    by_author: Lookup
    period: dates.Period | None
    in_period: Lookup
    mean_length: float  # of the searched notes, in terms

    @property
    def period_suffices(self) -> bool:
        """Whether the period alone finds a note: in "what happened today", but not in "staging is down today"."""
        if not (self.period and self.period.is_narrow):
            return False
        return not self.period.is_relative or sum(not word.is_facet for word in self.words) <= 1


def look_up(db: Database, partitions: Sequence[str], query: str) -> Query | None:
    """Look a query up. Return None if there is nothing to search, or nothing to search for."""
    sizes = search.partition_sizes(db, partitions)
    terms = _query_terms(query)
    if not sizes or not terms:
        return None
    partitions, total = list(sizes), sum(note_count for note_count, _ in sizes.values())
    authors = _find_authors(db, partitions, query)
    period = dates.find_period(query, date.fromisoformat(clock.day(clock.now())))
    facet_terms = {*authors.values(), *words.terms(period.phrase if period and period.is_narrow else "")}
    whole_terms = {words.terms(chunk)[-1] for chunk in query.split() if _is_whole(chunk)}

    found = []
    for term in terms:
        exact = _fetch(db, partitions, word_forms.irregular_forms(term))
        by_prefix = Lookup(()) if term in facet_terms else _fetch_by_prefix(db, partitions, term, exact)
        prefix_idf = _idf(max(exact.count, by_prefix.count), total)
        idf = _idf(exact.count, total) if exact.count else prefix_idf if by_prefix.count else 0
        weight = idf * (_FACET_WEIGHT if term in facet_terms else 1)
        prefix_credit = _MAX_PREFIX_CREDIT * prefix_idf / (idf or 1)
        found.append(
            QueryWord(term, exact, by_prefix, weight, prefix_credit, term in whole_terms, term in facet_terms)
        )
    total_weight = sum(word.weight for word in found) or 1
    for word in found:
        word.weight /= total_weight

    by_author = _fetch(db, partitions, tuple(authors))
    in_period = _fetch(db, partitions, period.tags + period.days_after + period.utc_edges if period else ())
    _fetch_combinations(db, partitions, [by_author, in_period, *(w.exact for w in found if not w.is_facet)])
    mean_length = sum(term_count for _, term_count in sizes.values()) / total
    return Query(found, authors, by_author, period, in_period, mean_length)


def _query_terms(query: str) -> list[str]:
    """Return the distinct terms to look up. Stop words count only in a query that has nothing else."""
    terms = words.terms(query) + indexing.symbols(query)
    terms = terms or [indexing.STOP_WORD + word for word in words.words(query)]
    return list(dict.fromkeys(terms))[:MAX_WORDS]


def _is_whole(chunk: str) -> bool:
    terms = words.terms(chunk)
    return len(terms) == 1 or (bool(terms) and not any(map(words.is_unspaced, terms)))


def _find_authors(db: Database, partitions: Sequence[str], query: str) -> dict[str, str]:
    """Return the tag and the term of each word in the query that is the name of some note's author."""
    names = [word for word in dict.fromkeys(words.words(query)) if word not in words.STOP_WORDS][:MAX_WORDS]
    return {
        indexing.AUTHOR + name: words.terms(name)[-1]
        for name in names
        if words.terms(name) and postings.newest(db, partitions, [(indexing.AUTHOR + name,)], 1)
    }


def _fetch(db: Database, partitions: Sequence[str], terms: AnyOf) -> Lookup:
    seqs = postings.newest(db, partitions, [terms], MAX_FETCHED) if terms else []
    count = len(seqs) if len(seqs) < MAX_FETCHED else postings.count(db, partitions, terms)
    return Lookup(terms, set(seqs), count)


def _fetch_by_prefix(db: Database, partitions: Sequence[str], term: str, exact: Lookup) -> Lookup:
    """Look up prefix matches, for a word with few exact ones only: a prefix search reads every note that matches."""
    terms = word_forms.prefix_patterns(term) if exact.count < _ENOUGH_MATCHES else ()
    if not terms or not exact.count:
        return _fetch(db, partitions, terms)
    seqs = postings.newest(db, partitions, [terms], MAX_FETCHED)
    return Lookup(terms, set(seqs), len(seqs)) if len(seqs) < MAX_FETCHED else Lookup(())


def _fetch_combinations(db: Database, partitions: Sequence[str], lookups: list[Lookup]) -> None:
    """Add to the common lookups those older notes that also match a rare lookup, or several common ones."""
    common = sorted((each for each in lookups if each.count > MAX_FETCHED), key=lambda each: each.count)
    rare_terms = tuple(term for each in lookups if 0 < each.count <= MAX_FETCHED for term in each.terms)
    if rare_terms:
        for lookup in common:
            lookup.seqs.update(postings.newest(db, partitions, [lookup.terms, rare_terms], MAX_FETCHED))
    together = common[:1]
    for lookup in common[1:]:
        wanted = [member.terms for member in (*together, lookup)]
        if seqs := postings.newest(db, partitions, wanted, MAX_FETCHED):
            together.append(lookup)
            for member in together:
                member.seqs.update(seqs)


def _idf(matches: int, total: int) -> float:
    """Return BM25's inverse document frequency."""
    return math.log(1 + (max(total - matches, 0) + 0.5) / (matches + 0.5))
