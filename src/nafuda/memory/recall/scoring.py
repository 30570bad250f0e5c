"""How well each candidate answers the query. No database is involved, so every store ranks alike.

The base is BM25, with one addition. A session's journal is running text cut into notes, where one note names the
subject and the next gives the detail. So a journal note gets part of the credit for a word that only its
neighbours or its session hold. That reorders results but pads nothing: see `_is_result`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from nafuda.base import words
from nafuda.memory.recall import forms
from nafuda.memory.recall.clues import Clues
from nafuda.store.notes import LIVE, VOID
from nafuda.store.search import Candidate

SATURATION, LENGTH_PENALTY = 1.2, 0.45  # BM25's k1 and b

# The share of a neighbour's credit, from two notes before to two after; then of the session's.
NEIGHBOURS = (0.4, 0.5, 0.25, 0.15)
REPLY = 0.95  # in place of the second, if the note before asks something
SESSION = 0.4

# Added to the score, on the scale where holding every word once is 1.
IN_PERIOD = 0.3
MEANING = 2.5  # for each unit of similarity above UNRELATED
UNRELATED = 0.2

# The score grows by this share of itself.
COVERAGE = 1.0  # for all the query's words, in the note or beside it
PHRASE = 0.05  # for each pair of them side by side, up to three
AUTHOR, FIRST_AUTHOR = 1.0, 0.3  # whoever is named first tends to be the subject
PERIOD = 1.0
OPENS_SESSION = 0.35
SPECIFIC = 0.2  # for a name, number, quotation or piece of code
ASKS = -0.3  # for a note that is all questions
LIVE_NOTE = 0.3  # but not in a journal, where live only means recent
VOID_NOTE = -0.3

ALIKE = 0.35  # the similarity at which meaning alone makes a result
FAINT = 0.15  # of the best score: below it, only a whole word of the query makes a result

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_SPECIFIC = re.compile(r'[\d"`_/]|[a-z] [A-Z]')


@dataclass
class Match:
    """What one note holds by itself."""

    note: Candidate
    credit: dict[int, float]  # by the word's place in the query; its meaning comes last
    held: set[int]  # the words that it holds in some form, not just a relative of
    phrases: int
    asks: float  # the share of its text that is questions
    authors: list[str]
    in_period: bool


def rank(
    clues: Clues, notes: list[Candidate], similarity: Mapping[int, float], *, by_meaning: bool
) -> list[int]:
    """The seqs of the notes worth showing, best first, and latest first among equals."""
    matches = _matches(clues, notes, similarity)
    sessions: defaultdict[str | None, Counter[int]] = defaultdict(Counter)
    for match in matches.values():
        if match.note.thread:
            sessions[match.note.thread].update(match.held)
    sought = {place for place, word in enumerate(clues.words) if not word.is_facet}
    facets = set(range(len(clues.words))) - sought
    whole = {place for place in sought if clues.words[place].is_whole}
    # Once a note holds every word, one that merely sounds alike would be padding.
    by_meaning = by_meaning and not any(sought <= match.held for match in matches.values())

    scored = []
    for seq, match in matches.items():
        credit = _with_neighbours(match, matches)
        session = sessions[match.note.thread]
        is_alike = by_meaning and similarity.get(seq, 0) >= ALIKE
        has_context = not (sought or facets).isdisjoint(session)
        if is_alike or _is_result(clues, match, matches, has_context=has_context):
            scored.append((_score(clues, match, credit, session), match.note.created_at, seq))
    scored.sort(reverse=True)
    return [seq for score, _, seq in scored if score >= FAINT * scored[0][0] or matches[seq].held & whole]


def _is_result(clues: Clues, match: Match, matches: Mapping[int, Match], *, has_context: bool) -> bool:
    """A result meets some of the query itself, or replies to a question that does."""
    if match.held or (match.in_period and clues.period_suffices):
        return True
    if match.authors:
        only_facets = all(word.is_facet and not word.exact.count for word in clues.words)
        return has_context or only_facets
    before = matches.get(match.note.before or 0)
    return bool(before and before.asks and before.held)


def _with_neighbours(match: Match, matches: Mapping[int, Match]) -> dict[int, float]:
    note, credit = match.note, dict(match.credit)
    for seq, share in zip(note.neighbours, NEIGHBOURS, strict=True):
        if neighbour := matches.get(seq or 0):
            if seq == note.before and neighbour.asks:
                share = REPLY
            for place, worth in neighbour.credit.items():
                credit[place] = max(credit.get(place, 0), share * worth)
    return credit


def _score(clues: Clues, match: Match, credit: dict[int, float], session: Counter[int]) -> float:
    note, meaning = match.note, credit.pop(len(clues.words), 0)
    score = sum(clues.words[place].weight * worth for place, worth in credit.items())
    score += SESSION * sum(clues.words[place].weight * n / (n + 1) for place, n in session.items())
    score *= 1 + COVERAGE * sum(clues.words[place].weight * min(worth, 1) for place, worth in credit.items())
    score += MEANING * meaning + IN_PERIOD * match.in_period
    for gain in (
        PHRASE * min(match.phrases, 3),
        AUTHOR * bool(match.authors) + FIRST_AUTHOR * (next(iter(clues.authors), None) in match.authors),
        PERIOD * match.in_period,
        OPENS_SESSION * bool(note.after and not note.before),
        SPECIFIC * bool(_SPECIFIC.search(note.opening)),
        ASKS * match.asks,
        LIVE_NOTE * (note.state == LIVE and not note.thread),
        VOID_NOTE * (note.state == VOID),
    ):
        score *= 1 + gain
    return score


def _matches(clues: Clues, notes: list[Candidate], similarity: Mapping[int, float]) -> dict[int, Match]:
    split = [(note, note.terms.split(), note.tags.split()) for note in notes]
    vocabulary = {term for _, terms, tags in split for term in (*terms, *tags)}
    exact, akin = _recognised(clues, vocabulary)
    period = clues.period
    period_tags = _expanded(clues.in_period.terms, vocabulary)
    period_terms = set(words.terms(period.spelling)) if period and period.is_narrow else None

    matches = {}
    for note, terms, tags in split:
        hits = [(at, exact[term]) for at, term in enumerate(terms) if term in exact]
        counts = Counter([place for _, place in hits] + [exact[tag] for tag in tags if tag in exact])
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * len(terms) / clues.mean_length)
        credit = {place: n * (SATURATION + 1) / (n + damping) for place, n in counts.items()}
        held = set(counts)
        for term in akin.keys() & terms:
            word = clues.words[akin[term]]
            credit.setdefault(akin[term], word.akin_worth)
            if not word.exact.count and forms.abbreviates(word.term, term):
                held.add(akin[term])
        credit[len(clues.words)] = max(similarity.get(note.seq, 0) - UNRELATED, 0)
        phrases = {frozenset((a, b)) for (i, a), (j, b) in pairwise(hits) if a != b and j - i <= 2}
        # In a conversation a name is mostly the one addressed. Elsewhere it is what the note is about.
        mentions = () if note.before or note.after else (*terms, *tags)
        authors = [tag for tag, term in clues.authors.items() if tag in tags or term in mentions]
        in_period = not period_tags.isdisjoint(tags) or bool(period_terms and period_terms.issubset(terms))
        matches[note.seq] = Match(note, credit, held, len(phrases), _asks(note.opening), authors, in_period)
    return matches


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
