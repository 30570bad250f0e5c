"""Finding what was said before on a prompt's subject.

The turn that matches a prompt best is usually the one that raised the subject, and the decision came after it. So
each match is widened to the discussion that it is part of. An amendment may share no word with the prompt, so the
discussion's own key terms are looked up in turn, among later texts.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nafuda.backend.context import Context
from nafuda.base import words
from nafuda.memory import scopes
from nafuda.memory.recall.eligibility import filter_eligible
from nafuda.memory.recall.relevance import Index, Text, Weights, specificity, weigh_prompt
from nafuda.store import indexing, search
from nafuda.store.notes import LIVE, TURN, Note
from nafuda.store.sessions import Session
from nafuda.store.turns import split_text

_MIN_SHARE_OF_BEST = 0.5  # with less of the best score, a match is noise beside it
_MAX_DISCUSSIONS = 3  # besides amendments
_KEY_TERMS = 8
_MIN_AMENDMENT_SCORE = 0.3  # less than for a prompt, since missing one does more harm than a needless line
_REACH = 10  # turns on either side of a match
_MIN_SHARED = 0.25  # of a turn's weight, in terms that the discussion has used
_MIN_SHARED_BY_REPLY = 0.1  # instead, if the turn before it is part of the discussion
# A correction such as "no, use pnpm" may share no word with what it corrects.
_OBJECTIONS = frozenset(
    words.words("no nope not don't never instead rather actually nein non нет 不要 不对 いや 아니")
)
_MAX_OBJECTION_WORDS = 20


class Discussion(NamedTuple):
    """The turns of one session on one subject, oldest first, or else a single note."""

    notes: list[Note]
    match: Note  # the one by which it was found
    terms: frozenset[str]  # by which to choose excerpts
    key_terms: Weights  # by which to find an amendment


def find(ctx: Context, session: Session, prompt: str) -> list[Discussion]:
    """Return the discussions that the prompt is plainly about, latest first, if they tell the session anything new.

    What the session has in its context is among them only if it is later than the rest, which it may overrule.
    """
    indexing.catch_up(ctx.db)
    searched = [*scopes.for_search(ctx), *scopes.for_turns(ctx, [ctx.agent])]
    sizes = search.partition_sizes(ctx.db, [search.partition_name(scope, void=False) for scope in searched])
    discussions = _Finder(ctx, session, Index(ctx.db, sizes), weigh_prompt(prompt)).find() if sizes else []

    # Whatever is older than a passage that was given has been passed over for it, or overruled by it.
    given = [time_of(note) for each in discussions for note in each.notes if note.id in session.recalled]
    trimmed = (
        each._replace(notes=[note for note in each.notes if time_of(note) > max(given, default=("", 0))])
        for each in discussions
    )
    fresh = [each for each in trimmed if each.notes]
    if all(is_in_context(session, note) for each in fresh for note in each.notes):
        return []
    return sorted(fresh, key=lambda each: time_of(each.notes[-1]), reverse=True)


def select_notes(ctx: Context, session: Session, found: list[Note]) -> list[Discussion]:
    """Return each of the notes that may be given and is new to the session, as a discussion by itself."""
    fresh = [n for n in found if n.id not in session.recalled and not is_in_context(session, n)]
    return [Discussion([note], note, frozenset(), {}) for note in filter_eligible(ctx, fresh)]


def is_in_context(session: Session, note: Note) -> bool:
    """Whether the session has the note from its briefing, or has itself just said or written it."""
    is_own = note.session == session.id and note.seq > session.context_after
    return is_own or note.state == LIVE or note.id in session.notes_seen


def time_of(note: Note) -> tuple[str, int]:
    return note.created_at, note.seq


class _Finder:
    """Collects the discussions for one prompt."""

    def __init__(self, ctx: Context, session: Session, index: Index, prompt: Weights) -> None:
        self._ctx, self._session, self._index, self._prompt = ctx, session, index, prompt
        self._found: list[Discussion] = []
        self._taken: dict[int, Discussion] = {}  # by the seq of each of their notes

    def find(self) -> list[Discussion]:
        matches = self._index.search(self._prompt, lambda text: not self._is_own_turn(text))
        notes = self._load([match.text for match in matches])
        eligible = [match for match in matches if match.text.entry.seq in notes]
        news = [m for m in eligible if not is_in_context(self._session, notes[m.text.entry.seq])]
        if not news:
            return []
        best = news[0]
        rivals = [
            match.text
            for match in eligible
            if match.score >= _MIN_SHARE_OF_BEST * best.score
            and (match in news or match.text.time > best.text.time)
        ]
        discussion = self._add(best.text, notes)
        for text in (max(rivals, key=lambda text: text.time), *rivals):
            if len(self._found) < _MAX_DISCUSSIONS:
                self._add(text, notes)
        # The closest may only mention the subject, so two are taken. An amendment may be amended in turn.
        if amendments := self._add_amendments(discussion, 2):
            self._add_amendments(amendments[0], 1)
        return self._found

    def _add_amendments(self, earlier: Discussion, limit: int) -> list[Discussion]:
        """Add and return the later discussions that are most about the same things as this one."""
        end = time_of(earlier.notes[-1])
        matches = self._index.search(earlier.key_terms, lambda text: text.time > end, _MIN_AMENDMENT_SCORE)
        notes = self._load([match.text for match in matches])
        eligible = [match for match in matches if match.text.entry.seq in notes][:limit]
        close = (match for match in eligible if match.score >= _MIN_SHARE_OF_BEST * eligible[0].score)
        return [self._add(match.text, notes) for match in close]

    def _add(self, match: Text, loaded: dict[int, Note]) -> Discussion:
        """Add the discussion that a match is part of, unless it is there already, and return it."""
        if match.entry.seq in self._taken:
            return self._taken[match.entry.seq]
        note = loaded[match.entry.seq]
        around = self._index.around(match, _REACH) if note.kind == TURN else []
        around = [text for text in around if text.entry.seq not in self._taken]
        stored = {n.seq: n for n in search.load_notes(self._ctx.db, [text.entry.seq for text in around])}
        related = _select_related(match, around, stored)
        notes = {n.seq: n for n in filter_eligible(self._ctx, [stored[t.entry.seq] for t in related])}
        notes[note.seq] = note
        key_terms = _key_terms([t for t in (match, *related) if t.entry.seq in notes], notes.values())
        terms = frozenset((*key_terms, *self._prompt))
        discussion = Discussion(sorted(notes.values(), key=time_of), note, terms, key_terms)
        self._found.append(discussion)
        self._taken.update(dict.fromkeys(notes, discussion))
        return discussion

    def _load(self, texts: Sequence[Text]) -> dict[int, Note]:
        """Return the eligible ones as notes, by seq."""
        found = search.load_notes(self._ctx.db, [text.entry.seq for text in texts])
        return {note.seq: note for note in filter_eligible(self._ctx, found)}

    def _is_own_turn(self, text: Text) -> bool:
        return text.entry.thread == self._session.id and text.entry.seq > self._session.context_after


def _select_related(match: Text, around: list[Text], stored: dict[int, Note]) -> list[Text]:
    """Return the turns around a match that are on its subject. The subject grows with each later one."""
    subject, is_reply = set(match.counts), True
    later = []
    for text in (text for text in around if text.time > match.time):
        objects = is_reply and _is_objection(split_text(stored[text.entry.seq].text)[0])
        is_reply = objects or _shares(text, subject, _MIN_SHARED_BY_REPLY if is_reply else _MIN_SHARED)
        if is_reply:
            later.append(text)
            subject.update(text.counts)
    return [text for text in around if text.time < match.time and _shares(text, subject, _MIN_SHARED)] + later


def _shares(text: Text, subject: set[str], least: float) -> bool:
    """Whether the subject's terms make up that share of the text's weight, and more than one everyday word."""
    weights = {term: specificity(term) ** 2 * count for term, count in text.counts.items()}
    shared = sum(weight for term, weight in weights.items() if term in subject)
    return shared >= max(least * sum(weights.values()), 0.5)


def _is_objection(prompt: str) -> bool:
    said = words.words(prompt)
    return not _OBJECTIONS.isdisjoint(said if len(said) <= _MAX_OBJECTION_WORDS else said[:1])


def _key_terms(texts: list[Text], notes: Iterable[Note]) -> Weights:
    """Return the terms that a discussion dwells on most, weighted by how much. The person's words count double."""
    said = {term for note in notes if note.kind == TURN for term in words.terms(split_text(note.text)[0])}
    weights: Counter[str] = Counter()
    for text in texts:
        weights.update({t: text.emphasis(t) * specificity(t) * (1 + (t in said)) for t in text.counts})
    key = weights.most_common(_KEY_TERMS)
    return {term: weight / key[0][1] * specificity(key[0][0]) for term, weight in key}
