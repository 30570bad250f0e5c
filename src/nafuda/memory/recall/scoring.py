"""Scoring how well each candidate answers the query. No database is involved, so every store ranks alike.

A score is a weighted sum of signals. The strongest is BM25, with one addition. A session's journal is running text
cut into notes, where one note names the subject and the next gives the detail. So a journal note gets part of the
credit for what only its neighbours, its passage or its session hold. That reorders results but adds none: see
`Scorer.results`. Any other note is a passage and a session by itself.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import mul
from statistics import fmean
from typing import NamedTuple

from nafuda.base import clock, words
from nafuda.memory.recall import dates, word_forms
from nafuda.memory.recall.query import Query
from nafuda.store import indexing
from nafuda.store.notes import LIVE, VOID
from nafuda.store.search import Candidate

Similarities = Mapping[int, Sequence[float]]  # by seq: a note's similarity to each token of the query


class Signals(NamedTuple):
    """The features of one candidate, or the weight of each feature."""

    words: float  # BM25 with the neighbours' share, where the best candidate has 1
    passage: float  # the share of the query's words that are within four notes, on the same scale
    session: float
    phrases: float
    meaning: float
    passage_meaning: float
    author: float
    first_author: float  # whoever is named first tends to be the subject
    near_period: float
    in_period: float
    opens_session: float
    is_specific: float
    tells_time: float
    asks: float
    has_every_word: float
    is_live: float  # but not in a journal, where live only means recent
    is_void: float


# The last three are set by judgement, and the rest come from `python -m bench.recall_weights`.
BY_WORDS = Signals(
    words=4.5,
    passage=1.8,
    session=2.3,
    phrases=0.1,
    meaning=0,
    passage_meaning=0,
    author=1.2,
    first_author=1.5,
    near_period=2.9,
    in_period=2.7,
    opens_session=0.8,
    is_specific=0.8,
    tells_time=0.4,
    asks=-1.9,
    has_every_word=2,
    is_live=1,
    is_void=-1.5,
)
WITH_MEANING = BY_WORDS._replace(words=2, passage=1, session=0, meaning=9.5, passage_meaning=10.1)

# The share of a neighbour's credit that a note gets, from two notes before it to two after.
_NEIGHBOUR_SHARES = (0.5, 0.5, 0.25, 0.25)
_REPLY_SHARE = 0.95  # instead, from the note just before, if that asks something
# Below this share of the best match's weight, only a whole word of the query makes a note a result.
_WEAK_SHARE = 0.25
_MIN_AUTHOR_MEANING = 0.1  # to make a result of a journal note by the named author
# The least meaning of a note that has every word: the model may not have read that far, or at all.
_FULL_MATCH_MEANING = 0.35

_BM25_K1 = 1.2
_BM25_B = 0.6
_MIN_CREDIT = 0.7  # for a word, or a very long note would lose to short ones that hold less of the query

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_CODE_OR_NUMBER = re.compile(r'[\d"`_/]')
_NAME = re.compile(r"(?<=[a-z] )[A-Z]\w+")


@dataclass
class Match:
    """What one candidate holds of the query by itself."""

    note: Candidate
    credit: list[float]  # for each word of the query
    matched: set[int]  # the positions of the query's words that it holds in some form, not by a mere prefix
    phrases: int  # pairs of words that are side by side as in the query
    authors: list[str]  # of those that the query names
    in_period: bool
    near_period: bool  # in it, or just after
    asks: float  # the share of its text that is questions


def rank(
    query: Query, notes: list[Candidate], similarities: Similarities, similar: Collection[int] = ()
) -> list[int]:
    """Return the seqs of the notes worth showing, best first, and latest first among equals.

    `similar` are the notes that meaning alone may find.
    """
    weights = WITH_MEANING if similarities else BY_WORDS
    scorer = Scorer(query, notes, similarities, similar)
    scored = [
        (sum(map(mul, weights, scorer.signals(match))), match.note.created_at, match.note.seq)
        for match in scorer.results()
    ]
    return [seq for _, _, seq in sorted(scored, reverse=True)]


class Scorer:
    """Computes each candidate's signals, relative to the other candidates."""

    def __init__(
        self, query: Query, notes: list[Candidate], similarities: Similarities, similar: Collection[int]
    ) -> None:
        self._query = query
        self._similarities = similarities
        self._similar = similar
        self._matches = _match_notes(query, notes)
        self._tags = set(" ".join(note.tags for note in notes).split())
        self._weights = [word.weight for word in query.words]
        self._wanted = {position for position, word in enumerate(query.words) if not word.is_facet}
        self._whole = {position for position in self._wanted if query.words[position].is_whole}
        self._sessions: defaultdict[str | int, dict[int, int]] = defaultdict(dict)  # notes with each word
        for seq, match in self._matches.items():
            _count(match.matched, self._sessions[match.note.thread or seq])
        credit = {seq: match.credit for seq, match in self._matches.items() if any(match.credit)}
        self._word_scores = {
            n.seq: sum(map(mul, self._weights, self._with_neighbours(n, credit))) for n in notes
        }
        self._best_word_score = max(self._word_scores.values(), default=0)
        self._best_weight = max((self._weight(match.matched) for match in self._matches.values()), default=0)

    def results(self) -> list[Match]:
        """Return the candidates that are relevant enough to show."""
        # Once a note holds every word, one that is merely similar would be padding.
        by_meaning = not any(self._wanted <= match.matched for match in self._matches.values())
        return [
            match
            for match in self._matches.values()
            if (match.near_period and self._query.period_suffices)
            or (self._matches_words(match) and not self._is_weak(match))
            or (by_meaning and self._matches_meaning(match))
        ]

    def signals(self, match: Match) -> Signals:
        note, passage = match.note, self._passage(match.note)
        min_meaning = _FULL_MATCH_MEANING * self._weight(match.matched)
        passage_similarities = _column_maxima(
            [self._similarities[s] for s in passage if s in self._similarities]
        )
        session = sorted(self._sessions[note.thread or note.seq].items())
        return Signals(
            words=self._word_scores[note.seq] / (self._best_word_score or 1),
            passage=self._matched_weight(passage) / (self._best_word_score or 1),
            session=sum(self._weights[position] * count / (count + 1) for position, count in session),
            phrases=min(match.phrases, 2),
            meaning=max(self._meaning(note), min_meaning),
            passage_meaning=max(fmean(passage_similarities) if passage_similarities else 0, min_meaning),
            author=bool(match.authors),
            first_author=next(iter(self._query.authors), None) in match.authors,
            near_period=match.near_period,
            in_period=match.in_period and self._query.period_suffices,
            opens_session=bool(note.after and not note.before),
            is_specific=_is_specific(note.opening, self._tags),
            tells_time=dates.mentions_time(note.opening),
            asks=match.asks,
            has_every_word=bool(self._wanted) and self._wanted <= match.matched,
            is_live=note.state == LIVE and not note.thread,
            is_void=note.state == VOID,
        )

    def _matches_words(self, match: Match) -> bool:
        """Whether it has a query word, is the named author's in a session that has, or answers a note that has."""
        if match.matched:
            return True
        if match.authors:
            session = self._sessions[match.note.thread or match.note.seq]
            if self._wanted:
                return not self._wanted.isdisjoint(session)
            return bool(session) or not any(word.exact.count for word in self._query.words)
        question = self._question_before(match.note)
        return bool(question and question.matched)

    def _is_weak(self, match: Match) -> bool:
        return (
            not match.matched & self._whole
            and self._matched_weight(self._passage(match.note)) < _WEAK_SHARE * self._best_weight
        )

    def _matches_meaning(self, match: Match) -> bool:
        note = match.note
        return note.seq in self._similar or bool(
            note.thread and match.authors and self._meaning(note) >= _MIN_AUTHOR_MEANING
        )

    def _meaning(self, note: Candidate) -> float:
        return fmean(self._with_neighbours(note, self._similarities) or [0]) if self._similarities else 0

    def _with_neighbours(self, note: Candidate, credit: Mapping[int, Sequence[float]]) -> list[float]:
        """Return, for each query word or token, the greater of the note's credit and its share of a neighbour's."""
        rows = [credit[note.seq]] if note.seq in credit else []
        for seq, share in zip(note.neighbours, _NEIGHBOUR_SHARES, strict=True):
            if seq and seq in credit:
                if seq == note.before and self._question_before(note):
                    share = _REPLY_SHARE
                rows.append([share * value for value in credit[seq]])
        return _column_maxima(rows)

    def _question_before(self, note: Candidate) -> Match | None:
        before = self._matches.get(note.before or 0)
        return before if before and before.asks else None

    def _passage(self, note: Candidate) -> set[int]:
        """Return the seqs of the note, its neighbours and theirs."""
        if not note.thread:
            return {note.seq}
        near = [note, *(self._matches[seq].note for seq in note.neighbours if seq in self._matches)]
        return {seq for other in near for seq in (other.seq, *other.neighbours) if seq in self._matches}

    def _matched_weight(self, passage: Iterable[int]) -> float:
        return self._weight({position for seq in passage for position in self._matches[seq].matched})

    def _weight(self, positions: Iterable[int]) -> float:
        return sum(map(self._weights.__getitem__, sorted(positions)))


def _match_notes(query: Query, notes: list[Candidate]) -> dict[int, Match]:
    """Match each candidate against the query, with BM25 credit for each word."""
    split = [(note, note.terms.split(), note.tags.split()) for note in notes]
    vocabulary = set[str]().union(*(terms + tags for _, terms, tags in split))
    exact, by_prefix = _classify_terms(query, vocabulary)
    period = query.period or dates.Period("", ())
    period_tags = tuple(tag.removesuffix("*") for tag in period.tags)
    period_terms, days_after = set(words.terms(period.phrase)), set(period.days_after)

    found = {}
    for note, terms, tags in split:
        hits = [(at, exact[term]) for at, term in enumerate(terms) if term in exact]
        counts = _count([position for _, position in hits] + [exact[tag] for tag in tags if tag in exact], {})
        damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * len(terms) / query.mean_length)
        credit, matched = [0.0] * len(query.words), set(counts)
        for position, count in counts.items():
            credit[position] = max(count * (_BM25_K1 + 1) / (count + damping), _MIN_CREDIT)
        for term in by_prefix.keys() & terms:
            position, word = by_prefix[term], query.words[by_prefix[term]]
            credit[position] = credit[position] or word.prefix_credit
            if not word.exact.count and word_forms.is_variant(word.term, term):
                matched.add(position)
        # In a conversation a name is mostly the one addressed. Elsewhere it is what the note is about.
        mentions = () if note.before or note.after else (*terms, *tags)
        days = indexing.date_tags(clock.day(note.created_at)) if query.period else ()  # the reader's
        names_period = bool(period_terms and period_terms.issubset(terms))
        in_period = names_period or bool(days and any(day.startswith(period_tags) for day in days))
        found[note.seq] = Match(
            note,
            credit,
            matched,
            phrases=len({a for (i, a), (j, b) in pairwise(hits) if j - i == b - a == 1}),
            authors=[tag for tag, term in query.authors.items() if tag in tags or term in mentions],
            in_period=in_period,
            near_period=in_period or not days_after.isdisjoint(days),
            asks=_question_share(note.opening),
        )
    return found


def _is_specific(text: str, tags: Collection[str]) -> bool:
    """Whether it holds a number, a quotation, a piece of code, or a name that is not an author's in `tags`."""
    return bool(_CODE_OR_NUMBER.search(text)) or any(
        indexing.AUTHOR + words.fold(name) not in tags for name in _NAME.findall(text)
    )


def _classify_terms(query: Query, vocabulary: set[str]) -> tuple[dict[str, int], dict[str, int]]:
    """Map the notes' terms that match a query word, exactly and by prefix, to that word's position."""
    exact = {term: position for position, word in enumerate(query.words) for term in word.exact.terms}
    # One pass over the whole vocabulary, and then one for each word over what is left of it.
    patterns = tuple(term for word in query.words for term in word.by_prefix.terms)
    vocabulary = _expand_patterns(patterns, vocabulary) & vocabulary
    by_prefix = {
        term: position
        for position, word in enumerate(query.words)
        if word.by_prefix.count
        for term in _expand_patterns(word.by_prefix.terms, vocabulary) - exact.keys()
    }
    return exact, by_prefix


def _expand_patterns(patterns: tuple[str, ...], vocabulary: set[str]) -> set[str]:
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    if not prefixes:
        return set(patterns)
    return {*patterns, *(term for term in vocabulary if term.startswith(prefixes))}


def _question_share(text: str) -> float:
    """Return the share of the text that is questions."""
    if "?" not in text and "？" not in text:
        return 0
    return sum(len(s) for s in _SENTENCE_END.split(text) if s.endswith(("?", "？"))) / len(text)


def _count(positions: Iterable[int], counts: dict[int, int]) -> dict[int, int]:
    """Add the positions to the counts. A Counter takes longer to make than this takes for a few."""
    for position in positions:
        counts[position] = counts.get(position, 0) + 1
    return counts


def _column_maxima(rows: Sequence[Sequence[float]]) -> list[float]:
    return list(rows[0] if len(rows) == 1 else map(max, zip(*rows, strict=True)))
