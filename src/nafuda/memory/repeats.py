"""Recognising a sentence that repeats another in nearly the same words.

A sentence repeats a statement if it has most of the statement's terms. A correction has most of them too, but in
place of the rest it has another number, or words that the prompt brought in.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise

from nafuda.base import clock, words
from nafuda.store import notes
from nafuda.store.database import Database
from nafuda.store.notes import TURN, Note
from nafuda.store.turns import split_text

Terms = frozenset[str]

LEFT_OUT = "[…]"
_SHARE = 0.8  # of a statement's terms
_SOURCE_SHARE = 0.6  # for a turn just before a note, which the note may well put in other words
_SOURCE_SECONDS = clock.HOUR
_MIN_TERMS = 3  # of a sentence that says something by itself
_ENOUGH_TERMS = 4  # in common with a long note, for one of its sentences to be worth looking for
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
# How a note or a turn is labelled wherever nafuda shows one: `- [KEY DATE by AUTHOR] `, perhaps after its state.
_LABELLED_LINE = re.compile(
    r"[-?] (?:\([^\n]{0,200}?\) )?\[\S{1,200} \d{4}-\d\d-\d\d(?:[ ,][^]\n]{0,300})?\] .*"
)


def without_labelled_lines(text: str) -> str:
    """Return the text without the notes and turns that were pasted into it as nafuda shows them."""
    return _LABELLED_LINE.sub(LEFT_OUT, text)


def without_repeats(answer: str, prompt: str, given: Iterable[str]) -> str:
    """Return the answer without the sentences that do little but repeat a given text, unless the prompt does too."""
    asked = frozenset(words.terms(prompt))
    statements = [
        terms
        for text in given
        for terms in _sentences(text).values()
        if len(terms) >= _MIN_TERMS and not _is_repeat(asked, terms, _SHARE)
    ]

    def replace(sentence: re.Match[str]) -> str:
        said = frozenset(words.terms(sentence[0]))
        repeated = [terms for terms in statements if _is_repeat(said, terms, _SHARE, asked)]
        return LEFT_OUT if repeated and len(said.difference(*repeated)) <= len(said) / 2 else sentence[0]

    return _SENTENCE.sub(replace, answer) if statements else answer


def filter_summarized(turns: Iterable[Note], summary: str) -> list[Note]:
    """Return the turns that a summary draws on: those with a sentence whose terms are mostly in it."""
    said = frozenset(words.terms(summary))
    return [
        turn
        for turn in turns
        if any(
            len(terms) >= _MIN_TERMS and _is_repeat(said, terms, _SOURCE_SHARE)
            for terms in _sentences(turn.text).values()
        )
    ]


def match(
    db: Database, turns: Sequence[Note], candidates: Mapping[str, str | None], holding: Sequence[Note]
) -> dict[str, list[Note]]:
    """Return the notes that each turn brings back. `candidates` are their ids, with their terms if those are known."""
    load = cache(partial(notes.get, db))
    terms = {
        note_id: frozenset(
            known.split() if known else words.terms(note.text) if (note := load(note_id)) else ()
        )
        for note_id, known in candidates.items()
    }
    matches = {}
    for turn in turns:
        said = frozenset(words.terms(turn.text))
        near = filter(None, (load(note_id) for note_id in terms if may_repeat(said, terms[note_id])))
        matches[turn.id] = [note for note in near if _brings_back(turn, note, holding)]
    return matches


def may_repeat(said: Terms, note_terms: Terms) -> bool:
    """Whether a text with these terms is worth comparing with the note, sentence by sentence."""
    return len(said & note_terms) >= max(2, min(_SOURCE_SHARE * len(note_terms), _ENOUGH_TERMS))


def find(turn: Note, note: Note, holding: Sequence[Note] = ()) -> list[str]:
    """Return the sentences of a turn or a journal entry that repeat the note.

    What one of the notes in `holding` says word for word is not looked for.
    """
    prompt, answer = split_text(turn.text) if turn.kind == TURN else ("", turn.text)
    age = clock.seconds_between(turn.created_at, note.created_at)
    share = _SOURCE_SHARE if 0 <= age <= _SOURCE_SECONDS else _SHARE
    asked = frozenset(words.terms(prompt) if age < 0 else ())  # only a later turn can correct the note
    sentences = _sentences(f"{prompt}\n{answer}")
    stated = _sentences(note.text)
    found = []
    for text, terms in stated.items():
        is_fragment = len(terms) < _MIN_TERMS and len(stated) > 1
        if is_fragment or any(text in _sentences(other.text) for other in holding):
            continue
        alone = [sentence for sentence, said in sentences.items() if _is_repeat(said, terms, share, asked)]
        found += alone or [  # a short reply takes its subject from the question
            sentence
            for first, second in pairwise(sentences)
            if first.endswith(("?", "？"))
            and _is_repeat(sentences[first] | sentences[second], terms, share, asked)
            for sentence in (first, second)
        ]
    return found


def _brings_back(turn: Note, note: Note, holding: Sequence[Note]) -> bool:
    """Whether a turn repeats the note, and neither says it afresh after its end nor gives what replaced it."""
    if not find(turn, note, holding):
        return False
    if turn.kind == TURN and turn.written_by.is_person and note.ended_at and turn.created_at > note.ended_at:
        asked = _sentences(split_text(turn.text)[0])
        statements = [terms for text, terms in asked.items() if not text.endswith(("?", "？"))]
        if any(
            _is_repeat(said, terms, _SHARE) for said in statements for terms in _sentences(note.text).values()
        ):
            return False
    said, old = set(words.terms(turn.text)), set(words.terms(note.text))
    successors = (other for other in holding if other.key == note.key or other.id == note.superseded_by)
    additions = (frozenset(words.terms(successor.text)) - old for successor in successors)
    return not any(len(new & said) > len(new) / 2 and _numbers(new) <= said for new in additions)


def _is_repeat(said: Terms, statement: Terms, share: float, asked: Terms = frozenset()) -> bool:
    """Whether `said` has that share of the statement's terms, and does not correct it. `asked` is the prompt."""
    shared = said & statement
    if len(shared) < max(2, share * len(statement)):
        return False
    missing, added = statement - said, said - statement
    if _numbers(missing) and (_numbers(added) or not _numbers(shared)):
        return False
    return not (missing and added & asked)


def _numbers(terms: Terms) -> set[str]:
    return {term for term in terms if not term.isalpha()}


@lru_cache(maxsize=500)
def _sentences(text: str) -> dict[str, Terms]:
    """Return each sentence of the text, without a final full stop, and its terms."""
    return {sentence.rstrip(".。 "): frozenset(words.terms(sentence)) for sentence in _SENTENCE.findall(text)}
