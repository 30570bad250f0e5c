"""Recognising a sentence that repeats another in nearly the same words.

A sentence repeats a statement if it has nearly all of the statement's terms, or has a clause that says little but
the statement's main part. A correction looks much the same, but it denies the statement, or in place of what it lacks
it has another number, or words that the prompt brought in.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from nafuda.base import words
from nafuda.store import notes
from nafuda.store.database import Database
from nafuda.store.notes import TURN, VOID, Note
from nafuda.store.turns import split_text

Terms = frozenset[str]

LEFT_OUT = "[…]"
_NEARLY_ALL, _MOST = 0.8, 0.5  # as shares of a sentence's terms
_MIN_TERMS = 3  # that say something by themselves
_MAIN_PART_TERMS = 4  # that are enough of a statement, however long it is
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_CLAUSE_END = re.compile(r"[,;:] |[()、，—]")
_DENIAL = re.compile(
    r"(?i)(?:\b(?:not|never|cannot|no longer|stop|instead of|rather than)|n['’]t) ([^,;:.]*)"
)
_LEFT_OUT_RUN = re.compile(r"\[…\](?:\s+\[…\])+")
# How a note or a turn is labelled wherever nafuda shows one: `- [KEY DATE by AUTHOR] `, perhaps after its state.
_LABELLED_LINE = re.compile(
    r"[-?] (?:\([^\n]{0,200}?\) )?\[\S{1,200} \d{4}-\d\d-\d\d(?:[ ,][^]\n]{0,300})?\] .*"
)


class _Sentence(NamedTuple):
    text: str  # without a final full stop
    terms: Terms
    opening: Terms  # the first half of them, where its subject is
    clauses: list[Terms]  # none for a question, which states nothing
    denied: Terms  # the term after each English negation

    @property
    def is_question(self) -> bool:
        return not self.clauses


def without_labelled_lines(text: str) -> str:
    """Return the text without the notes and turns that were pasted into it as nafuda shows them."""
    return _LABELLED_LINE.sub(LEFT_OUT, text)


def without_repeats(answer: str, prompt: str, given: Iterable[str]) -> str:
    """Return the answer without the sentences that do little but repeat a given text, unless the prompt does too."""
    asked = _terms(prompt)
    statements = [each for text in given for each in _sentences(text) if len(each.terms) >= _MIN_TERMS]

    def replace(found: re.Match[str]) -> str:
        said = _parse(found[0])
        repeated = [
            each.terms for each in statements if _is_repeat(said, each, asked) and not _states(prompt, each)
        ]
        is_little_else = len(said.terms.difference(*repeated)) <= _MOST * len(said.terms)
        return LEFT_OUT if repeated and is_little_else else found[0]

    return _LEFT_OUT_RUN.sub(LEFT_OUT, _SENTENCE.sub(replace, answer)) if statements else answer


def filter_paraphrased(given: Iterable[Note], prompt: str, answer: str) -> list[Note]:
    """Return the notes and turns from which a question was answered, in whatever words."""
    if not any(each.is_question for each in _sentences(prompt)[-1:]):
        return []
    asked, answered = _terms(prompt), _terms(answer)

    def is_paraphrased(stated: Terms) -> bool:
        is_mostly_there = len(stated & (asked | answered)) > max(_MIN_TERMS - 1, _MOST * len(stated))
        is_source = stated & asked and (stated - asked) & answered
        return bool(is_mostly_there and is_source) and not _differ_in_numbers(asked | answered, stated)

    return [note for note in given if any(is_paraphrased(each.terms) for each in _sentences(note.text))]


def find_source(turns: Sequence[Note], note: Note) -> Note | None:
    """Return the first of the turns that is closest to a new note, if the note paraphrases that turn."""
    stated = _terms(note.text)

    def closeness(turn: Note) -> int:
        said = (each.terms for each in _sentences(turn.text) if not _differ_in_numbers(each.terms, stated))
        return max((len(terms & stated) for terms in said), default=0)

    best = max(turns, key=closeness, default=None)
    is_close = best and closeness(best) >= max(_MIN_TERMS, _main_part(stated))
    return best if best and is_close and not find(best, note) else None


def match(
    db: Database, turns: Sequence[Note], candidates: Mapping[str, str | None], holding: Sequence[Note]
) -> dict[str, list[Note]]:
    """Return the notes that each turn repeats. `candidates` are their ids, with their terms if those are known."""
    load = cache(partial(notes.get, db))
    terms = {note_id: frozenset(known.split()) for note_id, known in candidates.items() if known}
    terms |= {each: _terms(note.text) for each in candidates if each not in terms and (note := load(each))}
    said = {turn.id: _terms(turn.text) for turn in turns}
    all_said = frozenset().union(*said.values())
    terms = {note_id: stated for note_id, stated in terms.items() if may_repeat(all_said, stated)}
    matches = {}
    for turn in turns:
        near = filter(None, (load(each) for each in terms if may_repeat(said[turn.id], terms[each])))
        matches[turn.id] = [note for note in near if _revives(turn, note, holding)]
    return matches


def may_repeat(said: Terms, stated: Terms) -> bool:
    """Whether a text with the terms `said` is worth comparing with a note, sentence by sentence."""
    return len(said & stated) >= max(2, _main_part(stated))


def find(turn: Note, note: Note, holding: Sequence[Note] = ()) -> list[str]:
    """Return the sentences of a turn or a journal entry that repeat the note.

    What one of the notes in `holding` says word for word is not looked for.
    """
    prompt, answer = split_text(turn.text) if turn.kind == TURN else ("", turn.text)
    asked, sentences, stated = _terms(prompt), _sentences(f"{prompt}\n{answer}"), _sentences(note.text)
    found = []
    for statement in stated:
        if len(statement.terms) < _MIN_TERMS and len(stated) > 1:
            continue
        alone = [said.text for said in sentences if _is_repeat(said, statement, asked)]
        repeating = alone or [  # a short reply takes its subject from the question
            said.text
            for pair in pairwise(sentences)
            if pair[0].is_question and statement.terms <= pair[0].terms | pair[1].terms
            for said in pair
            if said.terms & statement.terms and len(statement.terms) >= _MIN_TERMS
        ]
        if repeating and not any(statement in _sentences(other.text) for other in holding):
            found += repeating
    return found


def _revives(turn: Note, note: Note, holding: Sequence[Note]) -> bool:
    """Whether a turn repeats the note, unless a person restated it after it ended, or the turn has its successor."""
    if not find(turn, note, holding):
        return False
    has_ended = note.state == VOID and turn.created_at > str(note.ended_at)
    if has_ended and turn.kind == TURN and turn.written_by.is_person:
        prompt = split_text(turn.text)[0]
        if any(_states(prompt, statement) for statement in _sentences(note.text)):
            return False
    said, old = _terms(turn.text), _terms(note.text)
    successors = (other for other in holding if other.key == note.key or other.id == note.superseded_by)
    additions = (_terms(successor.text) - old for successor in successors)
    return not any(len(new & said) > _MOST * len(new) and _numbers(new) <= said for new in additions)


def _states(text: str, statement: _Sentence) -> bool:
    return any(not said.is_question and _is_repeat(said, statement, frozenset()) for said in _sentences(text))


def _is_repeat(said: _Sentence, statement: _Sentence, asked: Terms) -> bool:
    """Whether a sentence repeats the statement, and does not correct it. `asked` are the terms of its prompt."""
    stated = statement.terms
    if not may_repeat(said.terms, stated) or _differ_in_numbers(said.terms, stated):
        return False
    if said.denied & stated and not statement.denied:
        return False
    if stated <= said.terms:
        return True
    if len(said.terms & stated) >= _NEARLY_ALL * len(stated) and not (said.terms - stated) & asked:
        return not said.is_question
    return any(
        len(clause & stated) >= max(_MIN_TERMS, _main_part(stated), _NEARLY_ALL * len(clause))
        and clause & statement.opening
        and not (clause - stated) & asked
        for clause in said.clauses
    )


def _main_part(stated: Terms) -> float:
    return min(_MOST * len(stated), _MAIN_PART_TERMS)


def _differ_in_numbers(said: Terms, stated: Terms) -> bool:
    """Whether `said` lacks one of the statement's numbers, and has another instead or none of them."""
    return bool(_numbers(stated - said) and (_numbers(said - stated) or not _numbers(said & stated)))


def _numbers(terms: Terms) -> set[str]:
    return {term for term in terms if any(map(str.isdigit, term))}


def _terms(text: str) -> Terms:
    return frozenset(words.terms(text))


@lru_cache(maxsize=500)
def _sentences(text: str) -> list[_Sentence]:
    return [_parse(sentence) for sentence in _SENTENCE.findall(text)]


def _parse(sentence: str) -> _Sentence:
    terms = words.terms(sentence)
    clauses = [] if sentence.endswith(("?", "？")) else list(map(_terms, _CLAUSE_END.split(sentence)))
    denied = frozenset(term for rest in _DENIAL.findall(sentence) for term in words.terms(rest)[:1])
    opening = frozenset(terms[: len(terms) // 2])
    return _Sentence(sentence.rstrip(".。 "), frozenset(terms), opening, clauses, denied)
