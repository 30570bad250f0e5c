"""How well each candidate answers the query. No database is involved, so every store ranks alike.

A score is a weighted sum of signals. The strongest is BM25, with one addition. A session's journal is running text
cut into notes, where one note names the subject and the next gives the detail. So a journal note gets part of the
credit for what only its neighbours, its passage or its session hold. That reorders results but pads nothing: see
`Field.results`. Any other note is a passage and a session by itself.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import mul
from statistics import fmean
from typing import NamedTuple

from nafuda.memory.recall import dates, matching
from nafuda.memory.recall.matching import Match
from nafuda.memory.recall.query import Clues
from nafuda.store.notes import LIVE, VOID
from nafuda.store.search import Candidate

Likeness = Mapping[int, Sequence[float]]  # by seq: how near a note comes to each token of the query


class Signals(NamedTuple):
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

_NEIGHBOURS = (0.5, 0.5, 0.25, 0.25)  # the share of a neighbour's credit, from two notes before to two after
_REPLY = 0.95  # in place of the second, if the note before asks something
_FAINT = 0.25  # of the most that a note holds: below it, only a whole word of the query makes a result
_RELATED = 0.1  # the meaning that makes a result of a journal note by the named author
_HELD = 0.35  # the least meaning of a note with every word: the model may not have read that far, or at all


def rank(clues: Clues, notes: list[Candidate], likeness: Likeness, alike: Collection[int] = ()) -> list[int]:
    """The seqs of the notes worth showing, best first, and latest first among equals.

    `alike` are the notes that meaning alone may find.
    """
    weights, field = WITH_MEANING if likeness else BY_WORDS, Scorer(clues, notes, likeness, alike)
    scored = [
        (sum(map(mul, weights, field.signals(match))), match.note.created_at, match.note.seq)
        for match in field.results()
    ]
    return [seq for _, _, seq in sorted(scored, reverse=True)]


class Scorer:
    """The candidates, each seen among the others."""

    def __init__(
        self, clues: Clues, notes: list[Candidate], likeness: Likeness, alike: Collection[int]
    ) -> None:
        self._clues, self._likeness, self._alike = clues, likeness, alike
        self._matches = matching.matches(clues, notes)
        self._tags = {tag for note in notes for tag in note.tags.split()}
        self._weights = [word.weight for word in clues.words]
        self._sought = {place for place, word in enumerate(clues.words) if not word.is_facet}
        self._whole = {place for place in self._sought if clues.words[place].is_whole}
        self._sessions: defaultdict[str | int, Counter[int]] = defaultdict(Counter)
        for seq, match in self._matches.items():
            self._sessions[match.note.thread or seq].update(match.held)
        credit = {seq: match.credit for seq, match in self._matches.items() if any(match.credit)}
        self._words = {n.seq: sum(map(mul, self._weights, self._shared(n, credit))) for n in notes}
        self._best = max(self._words.values(), default=0)
        self._most = max((self._weight(match.held) for match in self._matches.values()), default=0)

    def results(self) -> list[Match]:
        # Once a note holds every word, one that merely sounds alike would be padding.
        by_meaning = not any(self._sought <= match.held for match in self._matches.values())
        return [
            match
            for match in self._matches.values()
            if (match.near_period and self._clues.period_suffices)
            or (self._meets_words(match) and not self._is_faint(match))
            or (by_meaning and self._meets_meaning(match))
        ]

    def signals(self, match: Match) -> Signals:
        note, passage = match.note, self._passage(match.note)
        least_meaning = _HELD * self._weight(match.held)
        passage_likeness = _highest(self._likeness[seq] for seq in passage if seq in self._likeness)
        session = sorted(self._sessions[note.thread or note.seq].items())
        return Signals(
            words=self._words[note.seq] / (self._best or 1),
            passage=self._held_in(passage) / (self._best or 1),
            session=sum(self._weights[place] * count / (count + 1) for place, count in session),
            phrases=min(match.phrases, 2),
            meaning=max(self._meaning(note), least_meaning),
            passage_meaning=max(fmean(passage_likeness or [0]), least_meaning),
            author=bool(match.authors),
            first_author=next(iter(self._clues.authors), None) in match.authors,
            near_period=match.near_period,
            in_period=match.in_period and self._clues.period_suffices,
            opens_session=bool(note.after and not note.before),
            is_specific=matching.is_specific(note.opening, self._tags),
            tells_time=dates.told_in(note.opening),
            asks=match.asks,
            has_every_word=bool(self._sought) and self._sought <= match.held,
            is_live=note.state == LIVE and not note.thread,
            is_void=note.state == VOID,
        )

    def _meets_words(self, match: Match) -> bool:
        """By itself, by being the named author's in a session that does, or by replying to a question that does."""
        if match.held:
            return True
        if match.authors:
            session = self._sessions[match.note.thread or match.note.seq]
            if self._sought:
                return not self._sought.isdisjoint(session)
            return bool(session) or not any(word.exact.count for word in self._clues.words)
        question = self._question_before(match.note)
        return bool(question and question.held)

    def _is_faint(self, match: Match) -> bool:
        return not match.held & self._whole and self._held_in(self._passage(match.note)) < _FAINT * self._most

    def _meets_meaning(self, match: Match) -> bool:
        note = match.note
        return note.seq in self._alike or bool(
            note.thread and match.authors and self._meaning(note) >= _RELATED
        )

    def _meaning(self, note: Candidate) -> float:
        return fmean(self._shared(note, self._likeness) or [0]) if self._likeness else 0

    def _shared(self, note: Candidate, credit: Mapping[int, Sequence[float]]) -> list[float]:
        """For each piece of the query, the note's own credit or its share of a neighbour's, whichever is more."""
        rows = [credit[note.seq]] if note.seq in credit else []
        for seq, share in zip(note.neighbours, _NEIGHBOURS, strict=True):
            if seq and seq in credit:
                if seq == note.before and self._question_before(note):
                    share = _REPLY
                rows.append([share * worth for worth in credit[seq]])
        return _highest(rows)

    def _question_before(self, note: Candidate) -> Match | None:
        before = self._matches.get(note.before or 0)
        return before if before and before.asks else None

    def _passage(self, note: Candidate) -> set[int]:
        """The note, its neighbours and theirs."""
        near = [note, *(self._matches[seq].note for seq in note.neighbours if seq in self._matches)]
        return {seq for other in near for seq in (other.seq, *other.neighbours) if seq in self._matches}

    def _held_in(self, passage: Iterable[int]) -> float:
        return self._weight({place for seq in passage for place in self._matches[seq].held})

    def _weight(self, places: Iterable[int]) -> float:
        return sum(self._weights[place] for place in sorted(places))


def _highest(rows: Iterable[Sequence[float]]) -> list[float]:
    return list(map(max, zip(*rows, strict=True)))
