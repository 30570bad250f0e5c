"""Which skills a prompt calls for, decided in code.

A skill fires when the prompt has one of its triggers, or its name. Failing that it is scored: the weights of
the terms that it shares with the prompt (see `clues`), and a bonus for having all the words of a title.
Words such as "rename" and "variable" mark a small edit, and lower the score of any skill not named for them.
Any skill would collect enough from a long paste, so only the two ends of a prompt are scored, where people
put their request, and each on its own. Only a trigger is looked for in between, or in fenced source code.
"""

from __future__ import annotations

from nafuda.skills import phrases
from nafuda.skills.index import Index
from nafuda.skills.skill import Match, Skill
from nafuda.skills.tokens import pairs, singles

MOST = 3
THRESHOLD = 0.8  # one rare word is enough, or two that are fairly common
_SURE, _CLEAR_LEAD = 2.5, 1.5  # a score, and how many times the next skill's it must be
_ALSO_RAN = 0.4  # with less than this share of the best score, a skill is noise beside it
_WHOLE_TITLE = 0.6  # falls steeply when a word is missing
_CHORE, _MAX_CHORES = 0.7, 2  # what is left of a score after each word that marks a small edit
_SCORED, _SEARCHED = 400, 50_000  # the characters at each end that are scored, and searched for triggers
_OUTPUT = ("", "text", "txt", "log", "console")  # a fence with such a label holds symptoms, not source code

# The kinds of phrase, weakest first.
EXAMPLE, NAME, TRIGGER, NOT_FOR = range(1, 5)
_CALLED = {EXAMPLE: "example", NAME: "name", TRIGGER: "trigger", NOT_FOR: "not_for phrase"}


class _Evidence:
    """What one prompt has of one skill."""

    def __init__(self) -> None:
        self.kind, self.phrase = 0, ""  # the strongest of its phrases
        self.score = 0.0
        self.shared: list[tuple[float, str]] = []
        self.chores: list[str] = []

    def is_explicit(self) -> bool:
        return self.kind in (NAME, TRIGGER)

    def fires(self) -> bool:
        return self.kind != NOT_FOR and (self.kind > 0 or self.score >= THRESHOLD)

    def rank(self) -> tuple[bool, int, float]:
        return not self.fires(), -self.kind if self.is_explicit() else 0, -self.score

    def __str__(self) -> str:
        if self.kind:
            return f"the prompt has its {_CALLED[self.kind]} {self.phrase!r}"
        if not self.shared:
            return "the prompt has none of its triggers or words"
        words = ", ".join(word for _, word in sorted(self.shared, reverse=True)[:6])
        against = f"; lowered for words of a small edit: {', '.join(self.chores[:3])}" if self.chores else ""
        return f"scores {self.score:.2f}, of {THRESHOLD} needed, for: {words}{against}"


def judge(index: Index, prompt: str, *, everything: bool = False) -> list[Match]:
    """The skills to suggest, best first; with `everything`, all the others after them, with the reasons."""
    if not index.skills:
        return []
    evidence = _gather(index, prompt)
    if everything:
        evidence = {number: evidence.get(number) or _Evidence() for number in range(len(index.skills))}
    chosen: list[Match] = []
    passed: list[Match] = []
    for number in sorted(evidence, key=lambda number: (evidence[number].rank(), number)):
        found = evidence[number]
        if not everything and (len(chosen) == MOST or not found.fires()):
            break
        skill = index.skill(number)
        obstacle = _obstacle(skill, found, chosen)
        suggested = found.fires() and not obstacle
        sure = suggested and (found.is_explicit() or (not chosen and _stands_out(found, evidence)))
        (chosen if suggested else passed).append(
            Match(
                name=skill.name,
                path=skill.path,
                description=skill.description,
                sure=sure,
                why=f"{found}; but {obstacle}" if obstacle else str(found),
                score=round(found.score, 2),
                suggested=suggested,
                shared_name=skill.shared_name,
            )
        )
    return chosen + passed if everything else chosen


def _obstacle(skill: Skill, found: _Evidence, chosen: list[Match]) -> str:
    """What keeps a skill that fires from being suggested."""
    if not found.fires():
        return ""
    if skill.manual:
        return "it is marked disable-model-invocation"
    if len(chosen) == MOST:
        return "three others fit better"
    if chosen and not found.kind and found.score < _ALSO_RAN * chosen[0].score:
        return f"{chosen[0].name} fits far better"
    return ""


def _stands_out(found: _Evidence, evidence: dict[int, _Evidence]) -> bool:
    rival = max((other.score for other in evidence.values() if other is not found), default=0)
    return found.score >= max(_SURE, _CLEAR_LEAD * rival)


def _gather(index: Index, prompt: str) -> dict[int, _Evidence]:
    evidence: dict[int, _Evidence] = {}
    passages = _ends(_without_code(prompt), _SCORED)
    for passage in passages:
        for number, found in _score(index, passage).items():
            if number not in evidence or found.score > evidence[number].score:
                evidence[number] = found
    ends, whole = phrases.Search(passages), phrases.Search(_ends(prompt, _SEARCHED))
    for number, kind, written, pattern in index.phrases:
        if (whole if kind == TRIGGER else ends).finds(pattern):
            found = evidence.setdefault(number, _Evidence())
            if kind > found.kind:
                found.kind, found.phrase = kind, written
    return evidence


def _score(index: Index, passage: str) -> dict[int, _Evidence]:
    stems = singles(passage)
    # Words are looked up unstemmed too, since "accessibility" says more than "access".
    asked = {term: " ".join(words) for term, words in pairs(passage).items()}
    asked |= {word: word for word in stems.values()} | stems
    evidence: dict[int, _Evidence] = {}
    for term, word in asked.items():
        for number, weight in index.weights(term):
            found = evidence.get(number) or evidence.setdefault(number, _Evidence())
            found.score += weight
            found.shared.append((weight, word))
    chores = {term: word for term, word in stems.items() if term in index.chores}
    for number, found in evidence.items():
        if found.score >= THRESHOLD - _WHOLE_TITLE:
            titles = index.titles(number)
            covered = max(sum(title[term] for term in title if term in asked) for title in titles)
            found.chores = [
                word for term, word in chores.items() if not any(term in title for title in titles)
            ]
            found.score += _WHOLE_TITLE * covered**4
            found.score *= _CHORE ** min(len(found.chores), _MAX_CHORES)
    return evidence


def _without_code(prompt: str) -> str:
    """The prompt with each fenced block of source code cut down to the name of its language."""
    pieces = prompt.split("```")
    for at in range(1, len(pieces) - 1, 2):
        language = pieces[at].partition("\n")[0].strip()
        if language.lower() not in _OUTPUT:
            pieces[at] = language
    return " ".join(pieces)


def _ends(text: str, length: int) -> list[str]:
    """The text, or its two ends, which may overlap."""
    return [text] if len(text) <= length else [text[:length], text[-length:]]
