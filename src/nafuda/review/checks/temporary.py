"""The check for notes that have no lifetime but will soon stop being true.

A note may say so ("for now"), or it may report a fault without saying that the fault will pass. "The runner has a
full disk" is worded like "the runner has four cores"; what gives it away is a symptom together with other signs:
an infrastructure term, the tense of an event, a workaround. A symptom alone is as often a design ("the parser
fails on unknown tags"), so it takes two signs or more. The patterns are in temporary.toml.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from math import prod
from pathlib import Path
from string import Template
from typing import NamedTuple

from nafuda.base.text import clip
from nafuda.review.checks import Batch, Flag
from nafuda.review.items import TEMPORARY, Reason, read_key

MAX_CHARACTERS = 1000  # a longer note is judged by its beginning
MIN_CONFIDENCE = 0.45
# A few notes below that confidence are flagged too, in proportion to the number of notes.
MIN_UNLIKELY_CONFIDENCE = 0.3
MAX_UNLIKELY_NOTES = 3
NOTES_PER_UNLIKELY_NOTE = 60
MAX_PHRASE_USES = 5  # in more notes than this, a phrase is more likely a habit of the writer's
STRONG_CUE = 0.7  # counts even in a note that describes a habit

_DATA = tomllib.loads(Path(__file__).with_name("temporary.toml").read_text("utf-8"))
_WORD_LISTS = {name: "|".join(lines) for name, lines in _DATA["words"].items()}


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(Template(pattern).safe_substitute(_WORD_LISTS))


# Scripts without spaces have no word boundaries.
_CUES = {
    _compile(rf"\b(?:{pattern})(?![a-z])" if pattern[0].isascii() else pattern): confidence
    for confidence, pattern in _DATA["cues"]
}
_PATTERNS = {name: _compile("|".join(lines)) for name, lines in _DATA["patterns"].items()}
_FAULT_SIGNS = {"symptom": 0.3, "event": 0.25, "workaround": 0.22, "infrastructure": 0.22}


class Evidence(NamedTuple):
    confidence: float  # from 0 to 1
    phrase: str  # the words that count most


_NO_EVIDENCE = Evidence(0.0, "")


def check_temporary(batch: Batch) -> Iterator[Flag]:
    """Flag notes that sound temporary and have no lifetime."""
    scored = [(entry, score_text(entry.note.text)) for entry in batch.shelved if not entry.note.expires_at]
    uses = Counter(evidence.phrase for _, evidence in scored)
    doubtful = [
        (confidence, entry.note.seq)
        for entry, (confidence, phrase) in scored
        if MIN_UNLIKELY_CONFIDENCE <= confidence < MIN_CONFIDENCE and uses[phrase] <= MAX_PHRASE_USES
    ]
    unlikely = sorted(doubtful, reverse=True)[
        : min(MAX_UNLIKELY_NOTES, len(scored) // NOTES_PER_UNLIKELY_NOTE)
    ]
    for entry, (confidence, phrase) in scored:
        if confidence >= MIN_CONFIDENCE or (confidence, entry.note.seq) in unlikely:
            weight = round(confidence * (0.95 if uses[phrase] <= MAX_PHRASE_USES else 0.55), 3)
            text = f"It sounds temporary (“{clip(phrase, 60)}”), and has no lifetime."
            yield Flag(entry, Reason(TEMPORARY, text, weight, read_key(entry.note)))


def score_text(text: str) -> Evidence:
    """Return how likely the text is to describe something temporary."""
    text = text[:MAX_CHARACTERS].lower()
    # The two overlap in their words, so they do not add up.
    confidence, phrase = max(_score_cues(text), _score_fault(text))
    return Evidence(round(confidence, 3), phrase)


def _score_cues(text: str) -> Evidence:
    unconditional = _PATTERNS["condition"].sub("", text)
    found = [
        Evidence(confidence, match[0])
        for cue, confidence in _CUES.items()
        if (match := cue.search(unconditional))
    ]
    best = max(found, default=_NO_EVIDENCE)
    if not found or (best.confidence < STRONG_CUE and _PATTERNS["habit"].search(text)):
        return _NO_EVIDENCE
    return Evidence(1 - prod(1 - cue.confidence for cue in found), best.phrase)


def _score_fault(text: str) -> Evidence:
    match = _PATTERNS["symptom"].search(text) or _PATTERNS["event"].search(text)
    if not match or _PATTERNS["intended"].search(text):
        return _NO_EVIDENCE
    weights = [weight for sign, weight in _FAULT_SIGNS.items() if _PATTERNS[sign].search(text)]
    return Evidence(1 - prod(1 - weight for weight in weights), match[0])
