"""What a SKILL.md says about itself, and what is doubtful in it."""

from __future__ import annotations

import os
import re

from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.stemmer import stem
from nafuda.base.text import did_you_mean, one_line, storable
from nafuda.base.words import parts, terms
from nafuda.skills import document
from nafuda.skills.header import Field, Flaw, parse
from nafuda.skills.vocabulary import FAMILIAR, worth

NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
LONGEST_NAME, LONGEST_DESCRIPTION, MAX_TRIGGERS = 64, 1024, 200
_LARGEST_HEADER = 64 * 1024

_TRIGGER_KEYS = ("triggers", "trigger", "metadata.triggers")
_HINT_KEYS = ("when-to-use", "tags", "keywords", "metadata.tags", "metadata.keywords", "metadata.hermes.tags")
_USE_HEADING = re.compile(r"#+ *(when to use|use when|triggers?|keywords)\b", re.IGNORECASE)


class Card(Record):
    """All that matching knows of a skill."""

    name: str
    description: str
    triggers: tuple[str, ...]
    hints: tuple[str, ...]  # tags, keywords and the body's "When to use"
    not_for: tuple[str, ...]
    manual: bool


def read(path: str) -> tuple[Card, list[Flaw]]:
    """The skill in a file, and its flaws. Raises BadInput if there is no skill to be had from it."""
    header, body = document.load(path)
    if len(header) > _LARGEST_HEADER:
        raise BadInput(f"{path} has front matter past the limit of 65,536 characters. Move it to the body.")
    fields, flaws = parse(header)
    if not fields and (flaws or not body.strip()):
        what = "has no `key: value` in its front matter" if flaws else "is empty"
        raise BadInput(
            f"{path} {what}. Give it a name and a description between lines of ---, then its steps."
        )
    # A key as the specification spells it wins over the same key in other letters.
    by_key = {field.key.lower().replace("_", "-"): field for field in fields} | {f.key: f for f in fields}
    for key in ("name", "description"):
        if key in by_key and _is_cut_short(by_key[key], flaws):
            raise BadInput(f"{path}, line {by_key[key].line}: `{key}` opens a bracket or quote. Close it.")
    folder = one_line(storable(os.path.basename(os.path.dirname(path))))
    card = Card(
        name=_text(by_key.get("name"))[:200] or folder,
        description=_text(by_key.get("description")) or _first_paragraph(body),
        triggers=_items(by_key, _TRIGGER_KEYS)[:MAX_TRIGGERS],
        hints=(*_items(by_key, _HINT_KEYS), *_when_to_use(body)),
        not_for=_items(by_key, ("not-for",)),
        manual=_text(by_key.get("disable-model-invocation")).lower() in ("true", "yes", "on", "1"),
    )
    flaws += _doubts(card, by_key, folder) if fields else [Flaw(1, _NO_HEADER)]
    if not body.strip():
        flaws.append(Flaw(header.count("\n") + 2, "nothing follows the front matter. Write the steps there."))
    return card, sorted(flaws, key=lambda flaw: flaw.line)


_NO_HEADER = "there is no front matter, so the folder's name and the first paragraph stand in for it."


def _is_cut_short(field: Field, flaws: list[Flaw]) -> bool:
    text = _text(field)
    closer = {"[": "]", "{": "}", '"': '"', "'": "'"}.get(text[:1])
    return bool(closer and closer not in text[1:]) and any(flaw.line == field.line for flaw in flaws)


def _text(field: Field | None) -> str:
    return one_line(storable(" ".join(field.values))) if field else ""


def _items(by_key: dict[str, Field], keys: tuple[str, ...]) -> tuple[str, ...]:
    """The values under these keys. One that is not written as a list is cut at its commas."""
    items: list[str] = []
    for field in filter(None, map(by_key.get, keys)):
        items += field.values if field.is_list else re.split(r"[,;、\n]", field.values[0])
    cleaned = (one_line(storable(item)).strip("\"' ") for item in items)
    return tuple(dict.fromkeys(item for item in cleaned if item not in ("", "~", "null")))


def _first_paragraph(body: str) -> str:
    for paragraph in re.split(r"\n[ \t]*\n", body):
        prose = [line for line in paragraph.split("\n") if line.strip("-=*_ ") and not line.startswith("#")]
        if prose:
            return one_line(" ".join(prose))[:LONGEST_DESCRIPTION]
    return ""


def _when_to_use(body: str) -> list[str]:
    lines, inside = [], False
    for line in body.split("\n"):
        if line.startswith(("#", "---", "```")):
            inside = bool(_USE_HEADING.match(line))
        elif inside and line.strip():
            lines.append(one_line(line)[:300])
    return lines[:20]


def _doubts(card: Card, by_key: dict[str, Field], folder: str) -> list[Flaw]:
    def at(key: str, message: str) -> None:
        doubts.append(Flaw(by_key[key].line if key in by_key else 1, message))

    doubts: list[Flaw] = []
    if not _text(by_key.get("name")):
        at("name", "there is no `name`, so the folder's name stands in for it.")
    elif not is_valid_name(card.name):
        at("name", "other tools want a name of at most 64 lower-case letters, digits and single hyphens.")
    elif card.name != folder:
        at("name", f"other tools want the name, {card.name}, to be that of the folder, {folder}.")
    if not _text(by_key.get("description")):
        at("description", "there is no `description`. Say what the skill does and when to use it.")
    elif len(card.description) > LONGEST_DESCRIPTION:
        at("description", f"other tools want a description of at most {LONGEST_DESCRIPTION:,} characters.")
    elif not card.triggers and set(terms(card.description)) <= set(terms(card.name)):
        at("description", "the description adds nothing to the name. Say when to use the skill.")
    key = next((key for key in _TRIGGER_KEYS if key in by_key), "")
    for trigger in card.triggers:
        if not (words := parts(trigger)):
            at(key, f"the trigger {trigger!r} has no words, so it never fires.")
        elif len(words) == 1 and worth(stem(words[0])) <= FAMILIAR:
            at(key, f"the trigger {trigger!r} is one common word, so it will fire often. Add a second.")
    if len(card.triggers) == MAX_TRIGGERS:
        at(key, f"only the first {MAX_TRIGGERS} triggers are used.")
    for key in by_key:
        if key.startswith("trig") and key not in _TRIGGER_KEYS:
            at(key, f"`{one_line(key)}` is not read.{did_you_mean(key, ['triggers'])}")
    return doubts


def is_valid_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and name == name.lower() and len(name) <= LONGEST_NAME
