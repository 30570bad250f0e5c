"""What each word of a prompt would say about each skill, worked out once, when the index is built.

A term's weight for a skill is the product of how rare it is in coding prompts, how few of the skills have it,
and where this skill has it. A skill also takes on the other names of its terms, and the words that people use
for its subject. The unit is one rare word that only this skill has.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from nafuda.base.stemmer import stem
from nafuda.skills.reader import Card
from nafuda.skills.tokens import pairs, singles
from nafuda.skills.vocabulary import ALIASES, FALSE_FRIENDS, RELATED, worth

_NAME, _TRIGGER, _DESCRIPTION, _HINT = 1.1, 0.7, 1.0, 0.9
_ALIAS = 0.8
_RELATED_TO_NAME, _RELATED_TO_REST = 0.75, 0.5
_ANY_PAIR, _PAIR = 0.2, 0.25  # a pair has the first, and the second times the worth of each word
# A description with more terms than usual has more to match by chance, so each counts for less.
_USUAL_TERMS, _DILUTION = 25, 0.3
# Rarity is counted as if there were this many more skills, all about other things.
_IMAGINED_SKILLS = 30
# In a title every word counts for something, but "test" or "fix" alone is not much of a title.
_ANY_WORD, _MIN_TITLE = 0.2, 0.8
_MAX_CHARACTERS = 4000

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")
_CLAUSE_END = re.compile(r"[,;:()]|\. ")
_ISE = re.compile(r"(?<=\w{3}[iy])[sz](?=(e[drs]?|ing|ations?)$)")  # optimise, analyze
_ELSEWHERE = re.compile(r"\b(not for|(do not|don't|never) (use|trigger)|skip (only )?(when|if|for))\b", re.I)
_REFERRAL = re.compile(r"for .*\b(see|use) [a-z0-9]+-[a-z]", re.I)
_CUE = re.compile(r"\b(trigger\w*|mentions?|says?|asks?|phrases?|keywords?)\b", re.I)
_QUOTED = re.compile(r"[\"“]([^\"“”]{2,80})[\"”]|(?<!\w)'(\w(?:[^']|(?<=\w)'(?=\w)){1,79})'(?!\w)")


def weigh(cards: list[Card]) -> dict[str, dict[int, float]]:
    """For each term, the skills that it points to, by position, and how strongly."""
    clues: dict[str, dict[int, float]] = {}
    for number, card in enumerate(cards):
        for term, weight in _profile(card).items():
            clues.setdefault(term, {})[number] = weight
    crowd = len(cards) + _IMAGINED_SKILLS
    for term, weights in clues.items():
        holders = sum(weights.values()) / max(weights.values())  # a faint holder is part of one
        rarity = math.sqrt(math.log(crowd / holders, crowd))
        clues[term] = {number: weight * rarity for number, weight in weights.items()}
    return clues


def titles(card: Card) -> list[dict[str, float]]:
    """The name and each trigger, as terms with their shares. A prompt with all of one is about the skill."""
    found = []
    for title in (card.name, *card.triggers):
        worths = {term: _ANY_WORD + worth(term) for term in singles(_plain(title))}
        total = max(sum(worths.values()), _MIN_TITLE)
        found.append({term: value / total for term, value in worths.items()})
    return found


def examples(card: Card) -> list[str]:
    """What a description quotes as things that a user might say."""
    text = _description(card)
    cue = _CUE.search(text)
    quotes = _QUOTED.finditer(text, cue.end()) if cue else ()
    return [(quote[1] or quote[2]).strip(",.? ") for quote in quotes]


def _description(card: Card) -> str:
    """The description without what it says about when to use some other skill."""
    sentences = _SENTENCE_END.split(card.description[:_MAX_CHARACTERS])
    return " ".join(_ELSEWHERE.split(text)[0] for text in sentences if not _REFERRAL.match(text))


def _plain(text: str) -> str:
    """Text in which GitHub and e-mail do not count three times, as a whole and as two parts."""
    return text.lower().replace("-", " ").replace("_", " ")


def _profile(card: Card) -> dict[str, float]:
    description = _description(card)
    brevity = (_USUAL_TERMS / max(len(singles(_plain(description))), _USUAL_TERMS / 2)) ** _DILUTION
    texts = [(card.name, _NAME), (description, _DESCRIPTION * brevity)]
    texts += [(text, _TRIGGER) for text in card.triggers] + [(text, _HINT) for text in card.hints]
    profile: dict[str, float] = {}

    def note(term: str, weight: float) -> None:
        profile[term] = max(weight, profile.get(term, 0))

    for text, place in texts:
        for term, weight in _terms(text):
            note(term, place * weight)
    for term in [term for term in profile if term in ALIASES]:
        for alias in ALIASES[term]:
            note(alias, _ALIAS * profile[term] * min(1, worth(alias) / worth(term)))
    named = dict(_terms(card.name))
    for subject, weight in [(term, weight) for term, weight in profile.items() if term in RELATED]:
        nearness = _RELATED_TO_NAME if subject in named else _RELATED_TO_REST * min(1, weight)
        for term in RELATED[subject]:
            note(term, nearness * math.sqrt(worth(term)))  # even a common word is there for a reason
    return profile


def _terms(text: str) -> Iterator[tuple[str, float]]:
    for clause in _CLAUSE_END.split(_plain(text)):
        for term, words in pairs(clause).items():
            yield term, _ANY_PAIR + _PAIR * sum(worth(stem(word)) for word in words)
    for term, word in singles(_plain(text)).items():
        spellings = (term, *(stem(_ISE.sub(letter, word)) for letter in "sz"))
        yield from ((spelling, min(map(worth, spellings))) for spelling in spellings)
        if word in FALSE_FRIENDS:
            yield word, 1 - worth(term)
