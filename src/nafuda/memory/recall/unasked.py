"""Finding what was said before on a prompt's subject.

The turn that matches a prompt best is usually the one that raised the subject, and the decision came after it. So
each match is widened to the discussion that it is part of. An amendment may share no word with the prompt, so the
discussion's own key terms are looked up in turn, among later texts.
"""

from collections import Counter
from collections.abc import Collection
from itertools import accumulate, islice
from typing import NamedTuple

from nafuda.backend.context import Context
from nafuda.base import words
from nafuda.memory import scopes
from nafuda.memory.handover import excerpts
from nafuda.memory.recall.eligibility import filter_eligible
from nafuda.memory.recall.relevance import (
    TIE_SHARE,
    Index,
    Match,
    Text,
    Weights,
    find_function_words,
    is_coincidence,
    select_specific,
    specificity,
    weigh_prompt,
)
from nafuda.memory.repeats import LEFT_OUT
from nafuda.store import indexing, search, turns
from nafuda.store.notes import LIVE, TURN, Note
from nafuda.store.sessions import Session
from nafuda.store.turns import split_text

_MIN_SHARE_OF_BEST = 0.5  # with less of the best score, a match is noise beside it
_ENOUGH_DISCUSSIONS = 3
_KEY_TERMS = 8
_MIN_AMENDMENT_SCORE = 0.3  # less than for a prompt, since missing one does more harm than a needless line
_REACH = 10  # turns on either side of a match
_MIN_SHARED = 0.25  # of a turn's weight, in terms that the discussion has used
_MIN_SHARED_BY_REPLY = 0.1  # instead, if it comes next or edits the same files
# A correction such as "no, use pnpm" may share no word with what it corrects.
_OBJECTIONS = frozenset(
    words.words("no nope not don't never instead rather actually nein non нет 不要 不对 いや 아니")
)
_MAX_OBJECTION_WORDS = 20
_MAX_BRIEF_TERMS = 4
_MAX_ECHO_CHARS = 2000


class Discussion(NamedTuple):
    """The turns of one session on one subject, oldest first, or else a single note."""

    notes: list[Note]
    match: Note  # the one by which it was found
    terms: frozenset[str]  # by which to choose excerpts
    presumed: frozenset[str] = frozenset()  # the ids of turns that only their place or their files tie to it


def find(ctx: Context, session: Session, prompt: str) -> list[Discussion]:
    """Return the discussions that the prompt is plainly about, latest first, if they tell the session anything new.

    What the session has in its context is among them only if it is later than the rest, which it may overrule.
    """
    if ctx.db.writing:  # a hook that can only read makes do with the index as it is
        indexing.catch_up(ctx.db)
    searched = [*scopes.for_search(ctx), *scopes.for_turns(ctx, [ctx.agent])]
    sizes = search.partition_sizes(ctx.db, [search.partition_name(scope, void=False) for scope in searched])
    discussions = _Finder(ctx, session, Index(ctx.db, sizes), prompt).find() if sizes else []
    if not (unseen := _select_unseen(session, prompt, [note for each in discussions for note in each.notes])):
        return []
    since = min(map(time_of, unseen))
    trimmed = (each._replace(notes=[n for n in each.notes if time_of(n) >= since]) for each in discussions)
    return sorted((each for each in trimmed if each.notes), key=lambda d: time_of(d.notes[-1]), reverse=True)


def _select_unseen(session: Session, prompt: str, found: list[Note]) -> list[Note]:
    """Return the notes that are new to the session.

    One that is older than a passage already given is left out, unless it matches a further term of the prompt.
    """
    fresh = [note for note in found if _is_new(session, note)]
    if not (given := [note for note in found if note.id in session.recalled]):
        return fresh
    latest = max(map(time_of, given))
    unmet = select_specific(weigh_prompt(prompt)).difference(*(words.terms(note.text) for note in given))
    return [note for note in fresh if time_of(note) > latest or not unmet.isdisjoint(words.terms(note.text))]


def select_notes(ctx: Context, session: Session, found: list[Note]) -> list[Discussion]:
    """Return each of the notes that may be given and is new to the session, as a discussion by itself."""
    fresh = [note for note in found if _is_new(session, note)]
    return [Discussion([note], note, frozenset()) for note in filter_eligible(ctx, fresh)]


def _is_new(session: Session, note: Note) -> bool:
    return note.id not in session.recalled and not is_in_context(session, note)


def is_in_context(session: Session, note: Note) -> bool:
    """Whether the session has the note from its briefing, or has itself just said or written it."""
    is_own = note.session == session.id and note.seq > session.context_after
    return is_own or note.state == LIVE or note.id in session.notes_seen


def time_of(note: Note) -> tuple[str, int]:
    return note.created_at, note.seq


class _Finder:
    """Collects the discussions for one prompt."""

    def __init__(self, ctx: Context, session: Session, index: Index, prompt: str) -> None:
        self._ctx, self._session, self._index = ctx, session, index
        self._weights = weigh_prompt(prompt)
        opening = prompt[:_MAX_ECHO_CHARS]
        self._words = {*words.words(opening), *words.terms(opening)}
        self._notes: dict[int, Note] = {}  # all that were loaded, by seq
        self._is_eligible: dict[int, bool] = {}
        self._found: dict[Text, list[Text]] = {}  # each match, with the turns of its discussion
        self._presumed: set[Text] = set()

    def find(self) -> list[Discussion]:
        prompt = self._weights
        found = self._index.search(prompt, lambda text: not (self._is_own_turn(text) or self._is_echo(text)))
        matches = self._filter_eligible([match for match in found if not is_coincidence(prompt, match)])
        unseen = [match for match in matches if not is_in_context(self._session, self._notes[match.text.seq])]
        if not unseen:
            return []
        best = unseen[0]
        runners_up = [
            match.text
            for match in matches
            if match.score >= _MIN_SHARE_OF_BEST * best.score
            and (match in unseen or match.text.time > best.text.time)
        ]
        discussed = self._add(best.text)
        self._add(max(runners_up, key=lambda text: text.time))
        # The decision may be any of the texts that match equally well, and is often the first.
        asked = select_specific(prompt.keys() & best.text.counts.keys())
        ties = [m.text for m in unseen if m.score >= TIE_SHARE * best.score and asked <= m.text.counts.keys()]
        first = min(map(self._add, ties), key=lambda texts: texts[0].time)
        if first is not discussed:
            self._add_amendments(first, 1, besides=prompt)  # the prompt's terms would only find more mentions
        # The closest may only mention the subject, so two are taken. An amendment may be amended in turn.
        amendments = self._add_amendments(discussed, 2)
        if amendments and len(self._found) < _ENOUGH_DISCUSSIONS:
            self._add_amendments(amendments[0], 1)
        for text in runners_up:
            if len(self._found) < _ENOUGH_DISCUSSIONS:
                self._add(text)
        return self._to_discussions(frozenset((*prompt, *self._key_terms(discussed))))

    def _add(self, match: Text) -> list[Text]:
        """Add the discussion that a match is part of, unless it is there already, and return it."""
        taken = {text: texts for texts in self._found.values() for text in texts}
        if match in self._presumed:  # it begins a discussion of its own
            self._presumed.remove(match)
            taken[match].remove(match)
        elif match in taken:
            return taken[match]
        around = self._index.around(match, _REACH) if self._notes[match.seq].kind == TURN else []
        around = [text for text in around if text not in taken]
        self._load(around)
        self._found[match] = self._select_related(match, around) if around else [match]
        return self._found[match]

    def _select_related(self, match: Text, around: list[Text]) -> list[Text]:
        """Return the match, and the turns around it that are on its subject. Each later one adds to that subject.

        A reversal may share no word with the match, so a turn that edits the same files is presumed to belong. Where
        either has no files, so is a brief remark that follows directly or names the subject.
        """
        following = [text for text in around if text.time > match.time and self._notes[text.seq].kind == TURN]
        first, *others = turns.from_notes(self._ctx.db, [self._notes[t.seq] for t in (match, *following)])
        subject, files, is_next = set(match.counts), set(first.files), True
        asked = select_specific(subject & self._weights.keys())
        later, presumed, is_in_run = [], [], True
        for text, turn in zip(following, others, strict=True):
            same_files = not files.isdisjoint(turn.files)
            is_close = is_next or same_files
            names_subject = not asked.isdisjoint(words.terms(turn.prompt))
            may_reply = (is_in_run or names_subject) and self._is_brief(turn.prompt)
            min_share = _MIN_SHARED_BY_REPLY if is_close else _MIN_SHARED
            if is_next := (is_close and _is_objection(turn.prompt)) or self._shares(text, subject, min_share):
                later.append(text)
                subject.update(text.counts)
                files.update(turn.files)
            elif same_files or (may_reply and not (files and turn.files)):
                presumed.append(text)
            is_in_run = is_next or text in presumed
        del presumed[1:-2]  # a whole session may be spent in one file
        self._presumed.update(presumed)
        earlier = [
            text for text in around if text.time < match.time and self._shares(text, subject, _MIN_SHARED)
        ]
        del earlier[:-2], later[2:-3]  # no more would fit in a prompt
        return sorted([*earlier, match, *later, *presumed], key=lambda text: text.time)

    def _shares(self, text: Text, subject: set[str], min_share: float) -> bool:
        """Whether the subject's terms make up that share of the text's weight, and more than one everyday word."""
        weights = {term: specificity(term) ** 2 * count for term, count in text.counts.items()}
        enough, shared = max(min_share * sum(weights.values()), 0.5), weights.keys() & subject
        if sum(weights[term] for term in shared) < enough:
            return False  # without looking up any term
        specific = (
            weights[term] for term in sorted(select_specific(shared)) if not self._index.is_common(term)
        )
        return any(total >= enough for total in accumulate(specific))

    def _is_brief(self, prompt: str) -> bool:
        """Whether a prompt says something, but perhaps too little to stand by itself as a request."""
        terms = select_specific(words.terms(prompt))
        if len(terms) > _MAX_BRIEF_TERMS or excerpts.is_question(prompt) or excerpts.is_courtesy(prompt):
            return False
        return not (terms and all(map(self._index.is_common, terms)))

    def _add_amendments(
        self, earlier: list[Text], limit: int, besides: Collection[str] = ()
    ) -> list[list[Text]]:
        """Add and return the later discussions that are most about the same things as this one."""
        end = max(text.time for text in earlier if text not in self._presumed)
        matches = self._index.search(
            self._key_terms(earlier, besides), lambda t: t.time > end, _MIN_AMENDMENT_SCORE
        )
        eligible = self._filter_eligible(matches)[:limit]
        return [self._add(m.text) for m in eligible if m.score >= _MIN_SHARE_OF_BEST * eligible[0].score]

    def _key_terms(self, texts: list[Text], besides: Collection[str] = ()) -> Weights:
        """Return the texts' most frequent specific terms, with their weights. A prompt's words count double."""
        texts = [text for text in texts if text not in self._presumed]
        notes = [self._notes[text.seq] for text in texts]
        said = {term for note in notes if note.kind == TURN for term in words.terms(split_text(note.text)[0])}
        ignored = {*besides, *find_function_words(" ".join(note.text for note in notes))}
        weights: Counter[str] = Counter()
        for text in texts:
            terms = (term for term in text.counts if term not in ignored)
            weights.update({t: text.emphasis(t) * specificity(t) * (1 + (t in said)) for t in terms})
        ranked = weights.most_common(3 * _KEY_TERMS)
        key = list(islice((pair for pair in ranked if not self._index.is_common(pair[0])), _KEY_TERMS))
        return {term: weight / key[0][1] * specificity(key[0][0]) for term, weight in key}

    def _to_discussions(self, terms: frozenset[str]) -> list[Discussion]:
        self._check_eligibility([text for texts in self._found.values() for text in texts])
        presumed = frozenset(self._notes[text.seq].id for text in self._presumed)
        return [
            Discussion(
                [self._notes[t.seq] for t in texts if self._is_eligible[t.seq] and not self._is_echo(t)],
                self._notes[match.seq],
                terms,
                presumed,
            )
            for match, texts in self._found.items()
        ]

    def _filter_eligible(self, matches: list[Match]) -> list[Match]:
        self._check_eligibility([match.text for match in matches])
        return [match for match in matches if self._is_eligible[match.text.seq]]

    def _check_eligibility(self, texts: list[Text]) -> None:
        """Check which of the texts may be given. That is slow, so it is batched and cached."""
        self._load(texts)
        if unjudged := [self._notes[text.seq] for text in texts if text.seq not in self._is_eligible]:
            eligible = {note.seq for note in filter_eligible(self._ctx, unjudged)}
            self._is_eligible |= {note.seq: note.seq in eligible for note in unjudged}

    def _load(self, texts: list[Text]) -> None:
        missing = [text.seq for text in texts if text.seq not in self._notes]
        self._notes |= {note.seq: note for note in search.load_notes(self._ctx.db, missing)}

    def _is_echo(self, text: Text) -> bool:
        """Whether a turn only asks again. It got no answer, or one that repeated what nafuda gave it."""
        self._load([text])
        if (note := self._notes[text.seq]).kind != TURN:
            return False
        said, answer = split_text(note.text)
        if not answer:
            return self._words.issuperset(words.words(said))
        if LEFT_OUT not in answer or not excerpts.is_question(said):
            return False
        asked = select_specific(words.terms(said))
        return excerpts.share(asked, set(words.terms(answer))) < 0.5

    def _is_own_turn(self, text: Text) -> bool:
        return text.entry.thread == self._session.id and text.seq > self._session.context_after


def _is_objection(prompt: str) -> bool:
    said = words.words(prompt)
    return not _OBJECTIONS.isdisjoint(said if len(said) <= _MAX_OBJECTION_WORDS else said[:1])
