"""The reasons that take two: a note and another note, or a note and a rule."""

import re
from collections.abc import Iterable, Iterator, Sequence

from nafuda.base.text import clip, one_line
from nafuda.review import items, likeness
from nafuda.review.comparing import Verdict
from nafuda.review.items import Entry, Reason, key_of
from nafuda.review.likeness import SUREST_ECHO
from nafuda.store.agents import Agent

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=。)|\n(?![ \t]*[a-z])")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_LIKELY, _MAX_LONG_SHOTS = 0.47, 5
_MIN_WEIGHT = 0.21  # above a note that is merely unread
_ACROSS_AGENTS = 0.85  # no one reads both, and each may be right in its own part of the code


def reasons(
    entries: Sequence[Entry], team: Sequence[Agent], only: str | None = None
) -> Iterator[tuple[Entry, Reason]]:
    """A pair's reason goes to the later note, since it made the trouble. `only` is the id of one note."""
    rules = _rules(team)
    sentences = list(rules)
    entries = sorted(entries, key=lambda entry: entry.note.seq)
    first = len(sentences)
    among = [index for index, entry in enumerate(entries, first) if only in (None, entry.note.id)]
    found = likeness.of((*sentences, *(entry.note.text for entry in entries))).pairs(among)
    for later, earlier, verdict in found if only else _worth_a_look(found, len(entries)):
        entry = entries[later - first]
        if earlier < first:
            if entry.agent is None or entry.agent in rules[sentences[earlier]]:
                yield entry, _with_rule(entry, sentences[earlier], verdict)
        elif _comparable(entry, other := entries[earlier - first]):
            yield entry, _with_note(entry, other, verdict)


def _worth_a_look(found: Iterable[tuple[int, int, Verdict]], notes: int) -> list[tuple[int, int, Verdict]]:
    """The likely pairs, and the best few long shots: a large store can afford some, a small one none."""
    ranked = sorted(found, key=lambda pair: -pair[2].confidence)
    likely = sum(verdict.confidence >= _LIKELY for _, _, verdict in ranked)
    return ranked[: likely + min(_MAX_LONG_SHOTS, notes // 40)]


def _rules(team: Sequence[Agent]) -> dict[str, set[str]]:
    """Each sentence of the rules, and the agents that it binds."""
    found: dict[str, set[str]] = {}
    for agent in team:
        for sentence in _SENTENCE_END.split(agent.rules):
            if (words := one_line(_BULLET.sub("", sentence, count=1))) and not words.startswith("#"):
                found.setdefault(words, set()).add(agent.name)
    return found


def _comparable(entry: Entry, other: Entry) -> bool:
    """What is said about two people, or on two branches, is meant to differ."""
    fields = ((entry.note.about, other.note.about), (entry.note.branch, other.note.branch))
    return not any(mine and theirs and mine.lower() != theirs.lower() for mine, theirs in fields)


def _with_note(entry: Entry, other: Entry, verdict: Verdict) -> Reason:
    apart = bool(entry.agent and other.agent and entry.agent != other.agent)
    if verdict.disagree:
        kind, text = (
            items.CONTRADICTION,
            f"It may contradict another note: {_difference(verdict, entry, other.note.text)}.",
        )
    elif verdict.confidence <= SUREST_ECHO:
        kind, text = items.DUPLICATE, "Another note may say the same in other words."
    elif apart:
        kind, text = items.DUPLICATE, "Another agent has much the same note. One at project would serve both."
    else:
        kind, text = items.DUPLICATE, "Another note says much the same."
    weight = round(max(verdict.confidence * (_ACROSS_AGENTS if apart else 1), _MIN_WEIGHT), 3)
    return Reason(kind, text, weight, key_of(*sorted((entry.note.id, other.note.id))), other=other.note.id)


def _with_rule(entry: Entry, rule: str, verdict: Verdict) -> Reason:
    key = key_of(entry.note.id, rule)
    if verdict.disagree:
        text = f"It may contradict a rule: {_difference(verdict, entry, rule)}."
        return Reason(items.AGAINST_RULE, text, round(verdict.confidence**0.5, 3), key, rule=rule)
    text = "A rule says much the same." if verdict.confidence > SUREST_ECHO else "A rule may say the same."
    return Reason(items.DUPLICATE, text, round(verdict.confidence, 3), key, rule=rule)


def _difference(verdict: Verdict, entry: Entry, other: str) -> str:
    """Worded so that it reads the same from either note."""
    mine, theirs = (clip(words, 60) for words in verdict.difference)
    if mine and theirs:
        return f"“{mine}” against “{theirs}”"
    is_quote = (mine or theirs) in (entry.note.text if mine else other)
    return f"only one of them says “{mine or theirs}”" if is_quote else "one denies what the other says"
