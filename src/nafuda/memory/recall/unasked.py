"""Finding what was said before on a prompt's subject.

The turn that matches a prompt best is usually the one that raised the subject, and the decision came after it. So
each match is widened to the discussion that it is part of. An amendment may share no word with the prompt, so the
discussion's own key terms are looked up in turn, among later texts.
"""

from collections import Counter
from typing import NamedTuple

from nafuda.backend.context import Context
from nafuda.base import words
from nafuda.memory import scopes
from nafuda.memory.recall.eligibility import filter_eligible
from nafuda.memory.recall.relevance import Index, Match, Text, Weights, specificity, weigh_prompt
from nafuda.store import indexing, search
from nafuda.store.notes import LIVE, TURN, Note
from nafuda.store.sessions import Session
from nafuda.store.turns import split_text

_MIN_SHARE_OF_BEST = 0.5  # with less of the best score, a match is noise beside it
_ENOUGH_DISCUSSIONS = 3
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


def find(ctx: Context, session: Session, prompt: str) -> list[Discussion]:
    """Return the discussions that the prompt is plainly about, latest first, if they tell the session anything new.

    What the session has in its context is among them only if it is later than the rest, which it may overrule.
    """
    indexing.catch_up(ctx.db)
    searched = [*scopes.for_search(ctx), *scopes.for_turns(ctx, [ctx.agent])]
    sizes = search.partition_sizes(ctx.db, [search.partition_name(scope, void=False) for scope in searched])
    discussions = _Finder(ctx, session, Index(ctx.db, sizes)).find(weigh_prompt(prompt)) if sizes else []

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
    return [Discussion([note], note, frozenset()) for note in filter_eligible(ctx, fresh)]


def is_in_context(session: Session, note: Note) -> bool:
    """Whether the session has the note from its briefing, or has itself just said or written it."""
    is_own = note.session == session.id and note.seq > session.context_after
    return is_own or note.state == LIVE or note.id in session.notes_seen


def time_of(note: Note) -> tuple[str, int]:
    return note.created_at, note.seq


class _Finder:
    """Collects the discussions for one prompt."""

    def __init__(self, ctx: Context, session: Session, index: Index) -> None:
        self._ctx, self._session, self._index = ctx, session, index
        self._notes: dict[int, Note] = {}  # all that were loaded, by seq
        self._is_eligible: dict[int, bool] = {}
        self._found: dict[Text, list[Text]] = {}  # each match, with the turns of its discussion

    def find(self, prompt: Weights) -> list[Discussion]:
        matches = self._filter_eligible(self._index.search(prompt, lambda text: not self._is_own_turn(text)))
        news = [match for match in matches if not is_in_context(self._session, self._notes[match.text.seq])]
        if not news:
            return []
        best = news[0]
        rivals = [
            match.text
            for match in matches
            if match.score >= _MIN_SHARE_OF_BEST * best.score
            and (match in news or match.text.time > best.text.time)
        ]
        discussed = self._add(best.text)
        self._add(max(rivals, key=lambda text: text.time))
        # The closest may only mention the subject, so two are taken. An amendment may be amended in turn.
        amendments = self._add_amendments(discussed, 2)
        if amendments and len(self._found) < _ENOUGH_DISCUSSIONS:
            self._add_amendments(amendments[0], 1)
        for text in rivals:
            if len(self._found) < _ENOUGH_DISCUSSIONS:
                self._add(text)
        return self._to_discussions(frozenset((*prompt, *self._key_terms(discussed))))

    def _add(self, match: Text) -> list[Text]:
        """Add the discussion that a match is part of, unless it is there already, and return it."""
        taken = {text: texts for texts in self._found.values() for text in texts}
        if match in taken:
            return taken[match]
        around = self._index.around(match, _REACH) if self._notes[match.seq].kind == TURN else []
        around = [text for text in around if text not in taken]
        self._load(around)
        self._found[match] = _select_related(match, around, self._notes)
        return self._found[match]

    def _add_amendments(self, earlier: list[Text], limit: int) -> list[list[Text]]:
        """Add and return the later discussions that are most about the same things as this one."""
        end = earlier[-1].time
        matches = self._index.search(self._key_terms(earlier), lambda t: t.time > end, _MIN_AMENDMENT_SCORE)
        eligible = self._filter_eligible(matches)[:limit]
        return [self._add(m.text) for m in eligible if m.score >= _MIN_SHARE_OF_BEST * eligible[0].score]

    def _key_terms(self, texts: list[Text]) -> Weights:
        """Return the terms that the texts dwell on most, weighted by how much. A prompt's words count double."""
        turns = (note for text in texts if (note := self._notes[text.seq]).kind == TURN)
        said = {term for turn in turns for term in words.terms(split_text(turn.text)[0])}
        weights: Counter[str] = Counter()
        for text in texts:
            weights.update({t: text.emphasis(t) * specificity(t) * (1 + (t in said)) for t in text.counts})
        key = weights.most_common(_KEY_TERMS)
        return {term: weight / key[0][1] * specificity(key[0][0]) for term, weight in key}

    def _to_discussions(self, terms: frozenset[str]) -> list[Discussion]:
        self._judge([text for texts in self._found.values() for text in texts])
        return [
            Discussion(
                [self._notes[t.seq] for t in texts if self._is_eligible[t.seq]], self._notes[match.seq], terms
            )
            for match, texts in self._found.items()
        ]

    def _filter_eligible(self, matches: list[Match]) -> list[Match]:
        self._judge([match.text for match in matches])
        return [match for match in matches if self._is_eligible[match.text.seq]]

    def _judge(self, texts: list[Text]) -> None:
        """Find out which of the texts may be given. That is slow, so it is done for many at once, and once."""
        self._load(texts)
        if unjudged := [self._notes[text.seq] for text in texts if text.seq not in self._is_eligible]:
            eligible = filter_eligible(self._ctx, unjudged)
            self._is_eligible |= {note.seq: False for note in unjudged} | {
                note.seq: True for note in eligible
            }

    def _load(self, texts: list[Text]) -> None:
        missing = [text.seq for text in texts if text.seq not in self._notes]
        self._notes |= {note.seq: note for note in search.load_notes(self._ctx.db, missing)}

    def _is_own_turn(self, text: Text) -> bool:
        return text.entry.thread == self._session.id and text.seq > self._session.context_after


def _select_related(match: Text, around: list[Text], stored: dict[int, Note]) -> list[Text]:
    """Return a match among the turns around it that are on its subject, which grows with each later one."""
    subject, is_reply = set(match.counts), True
    later = []
    for text in (text for text in around if text.time > match.time):
        objects = is_reply and _is_objection(split_text(stored[text.seq].text)[0])
        is_reply = objects or _shares(text, subject, _MIN_SHARED_BY_REPLY if is_reply else _MIN_SHARED)
        if is_reply:
            later.append(text)
            subject.update(text.counts)
    earlier = [text for text in around if text.time < match.time and _shares(text, subject, _MIN_SHARED)]
    return [*earlier, match, *later]


def _shares(text: Text, subject: set[str], least: float) -> bool:
    """Whether the subject's terms make up that share of the text's weight, and more than one everyday word."""
    weights = {term: specificity(term) ** 2 * count for term, count in text.counts.items()}
    shared = sum(weight for term, weight in weights.items() if term in subject)
    return shared >= max(least * sum(weights.values()), 0.5)


def _is_objection(prompt: str) -> bool:
    said = words.words(prompt)
    return not _OBJECTIONS.isdisjoint(said if len(said) <= _MAX_OBJECTION_WORDS else said[:1])
