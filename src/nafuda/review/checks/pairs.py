"""The check for a note that contradicts or repeats another note, or a rule."""

import re
from collections.abc import Iterable, Iterator, Sequence

from nafuda.base.text import clip, one_line
from nafuda.review import items
from nafuda.review.checks import Batch, Flag
from nafuda.review.checks.comparison import Verdict
from nafuda.review.checks.similarity import MAX_PARAPHRASE_CONFIDENCE, Pair, build_index
from nafuda.review.items import ListedNote, Reason, reason_key
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED, Note

MIN_LIKELY_CONFIDENCE = 0.47
# A few pairs below that confidence are shown too, in proportion to the number of notes.
MAX_UNLIKELY_PAIRS = 5
NOTES_PER_UNLIKELY_PAIR = 40
MIN_WEIGHT = 0.21  # above a note that is merely unread

_TWO_AGENTS_FACTOR = 0.85  # no one reads both notes, and each may be right in its own part of the code
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=。)|\n(?![ \t]*[a-z])")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")


def check_pairs(batch: Batch) -> Iterator[Flag]:
    """Flag the later note of each suspect pair, since it brought the problem."""
    agents_by_rule = split_rules(batch.team)
    rules = list(agents_by_rule)
    peers = [entry for entry in batch.peers if entry.note.state != ARCHIVED]
    peers.sort(key=lambda entry: entry.note.seq)
    # In the index, the rules come first and the notes follow, oldest first.
    index = build_index((*rules, *(entry.note.text for entry in peers)))
    entry_at = dict(enumerate(peers, len(rules)))
    checked = {entry.note.id for entry in batch.entries}
    found = index.find_pairs(position for position, entry in entry_at.items() if entry.note.id in checked)
    for later, earlier, verdict in found if batch.exhaustive else _best_pairs(found, len(peers)):
        entry = entry_at[later]
        if other := entry_at.get(earlier):
            if _are_comparable(entry.note, other.note):
                yield Flag(entry, _note_reason(entry, other, verdict))
        elif entry.agent is None or entry.agent in agents_by_rule[rules[earlier]]:
            yield Flag(entry, _rule_reason(entry.note, rules[earlier], verdict))


def _best_pairs(found: Iterable[Pair], note_count: int) -> list[Pair]:
    """Return the likely pairs, and the best few of the others."""
    ranked = sorted(found, key=lambda pair: -pair.verdict.confidence)
    likely = sum(pair.verdict.confidence >= MIN_LIKELY_CONFIDENCE for pair in ranked)
    return ranked[: likely + min(MAX_UNLIKELY_PAIRS, note_count // NOTES_PER_UNLIKELY_PAIR)]


def split_rules(team: Sequence[Agent]) -> dict[str, set[str]]:
    """Map each sentence of the rules to the names of the agents that it binds."""
    found: dict[str, set[str]] = {}
    for agent in team:
        for sentence in _SENTENCE_END.split(agent.rules):
            if (rule := one_line(_BULLET.sub("", sentence, count=1))) and not rule.startswith("#"):
                found.setdefault(rule, set()).add(agent.name)
    return found


def _are_comparable(one: Note, other: Note) -> bool:
    """Return False for notes about two people, or on two branches, which are meant to differ."""
    fields = ((one.about, other.about), (one.branch, other.branch))
    return not any(mine and theirs and mine.lower() != theirs.lower() for mine, theirs in fields)


def _note_reason(entry: ListedNote, other: ListedNote, verdict: Verdict) -> Reason:
    two_agents = bool(entry.agent and other.agent and entry.agent != other.agent)
    if verdict.disagree:
        difference = _describe_difference(verdict, entry.note.text, other.note.text)
        text = f"It may contradict another note: {difference}."
    elif verdict.confidence <= MAX_PARAPHRASE_CONFIDENCE:
        text = "Another note may say the same in other words."
    elif two_agents:
        text = "Another agent has much the same note. One at project would serve both."
    else:
        text = "Another note says much the same."
    kind = items.CONTRADICTION if verdict.disagree else items.DUPLICATE
    weight = round(max(verdict.confidence * (_TWO_AGENTS_FACTOR if two_agents else 1), MIN_WEIGHT), 3)
    key = reason_key(*sorted((entry.note.id, other.note.id)))
    return Reason(kind, text, weight, key, other=other.note.id)


def _rule_reason(note: Note, rule: str, verdict: Verdict) -> Reason:
    key = reason_key(note.id, rule)
    if verdict.disagree:
        text = f"It may contradict a rule: {_describe_difference(verdict, note.text, rule)}."
        return Reason(items.AGAINST_RULE, text, round(verdict.confidence**0.5, 3), key, rule=rule)
    is_sure = verdict.confidence > MAX_PARAPHRASE_CONFIDENCE
    text = "A rule says much the same." if is_sure else "A rule may say the same."
    return Reason(items.DUPLICATE, text, round(verdict.confidence, 3), key, rule=rule)


def _describe_difference(verdict: Verdict, text: str, other_text: str) -> str:
    """Name the difference in words that hold from either side."""
    mine, theirs = (clip(words, 60) for words in verdict.difference)
    if mine and theirs:
        return f"“{mine}” against “{theirs}”"
    is_quote = (mine or theirs) in (text if mine else other_text)
    return f"only one of them says “{mine or theirs}”" if is_quote else "one denies what the other says"
