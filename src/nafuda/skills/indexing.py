"""From skill files to an index: which skills are in use, and what each word says about them."""

from __future__ import annotations

from nafuda.base.errors import BadInput
from nafuda.base.words import fold
from nafuda.skills import clues, phrases, reader
from nafuda.skills.folders import Search
from nafuda.skills.index import Index, pack_clues, pack_skill
from nafuda.skills.matching import EXAMPLE, NAME, NOT_FOR, TRIGGER
from nafuda.skills.reader import Card
from nafuda.skills.skill import Problem, Skill
from nafuda.skills.vocabulary import CHORES


def survey(found: Search) -> tuple[list[tuple[Skill, Card]], list[Problem]]:
    """The skills in use, and all that is wrong or doubtful in the files."""
    problems = [Problem(folder, None, why, broken=True) for folder, why in found.failures.items()]
    usable: list[tuple[Skill, Card]] = []
    first: dict[str, Skill] = {}
    for path, source in found.files.items():
        try:
            card, flaws = reader.read(path)
        except BadInput as error:
            problems.append(_broken(path, error))
            continue
        problems += [Problem(path, flaw.line, flaw.message, broken=False) for flaw in flaws]
        skill = Skill(card.name, card.description, path, source, card.triggers, card.manual)
        earlier = first.setdefault(fold(card.name), skill)
        if earlier.source != source:
            problems.append(
                Problem(path, None, f"{earlier.path} has the same name and is used instead.", False)
            )
            continue
        if earlier is not skill:
            problems.append(Problem(path, None, f"{earlier.path} has the same name. Both are used.", False))
        usable.append((skill.replace(shared_name=earlier is not skill), card))
    return usable, problems


def _broken(path: str, error: BadInput) -> Problem:
    """A reader's error begins with the path, and then perhaps the line."""
    message = str(error).removeprefix(path)
    if message.startswith(", line "):
        line, _, message = message.removeprefix(", line ").partition(": ")
        return Problem(path, int(line), message, broken=True)
    return Problem(path, None, "this" + message, broken=True)


def build(found: Search) -> Index:
    usable, _ = survey(found)
    cards = [card for _, card in usable]
    return Index(
        stamps=found.stamps,
        skills=[pack_skill(skill, clues.titles(card)) for skill, card in usable],
        clues=pack_clues(clues.weigh(cards)),
        phrases=[
            (number, kind, phrase, pattern)
            for number, card in enumerate(cards)
            for kind, phrase in _phrases(card)
            if (pattern := phrases.pattern(phrase))
        ],
        chores=CHORES,
    )


def _phrases(card: Card) -> list[tuple[int, str]]:
    """Only a trigger may be a single word: a name or an example so short is scored like any other word."""
    found = [(NOT_FOR, phrase) for phrase in card.not_for] + [(TRIGGER, phrase) for phrase in card.triggers]
    implied = [(NAME, card.name)] + [(EXAMPLE, phrase) for phrase in clues.examples(card)]
    return found + [(kind, phrase) for kind, phrase in implied if phrases.length(phrase) > 1]
