"""Reading what SKILL.md files say about themselves, with warnings for whatever is doubtful."""

import os
import re
from collections.abc import Iterable

from nafuda.base import yaml_headers
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.stemmer import stem
from nafuda.base.text import did_you_mean, one_line, storable
from nafuda.base.words import fold, parts, terms
from nafuda.base.yaml_headers import HeaderField, LineWarning
from nafuda.skills import files
from nafuda.skills.skill import Skill, SkillProblem
from nafuda.skills.vocabulary import FAMILIAR, specificity

_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
MAX_NAME_CHARACTERS = 64
MAX_DESCRIPTION_CHARACTERS = 1024
MAX_TRIGGERS = 200
_MAX_HEADER_CHARACTERS = 64 * 1024

_TRIGGER_KEYS = ("triggers", "trigger", "metadata.triggers")
_HINT_KEYS = ("when-to-use", "tags", "keywords", "metadata.tags", "metadata.keywords", "metadata.hermes.tags")
_ITEM = re.compile(r'\s*"[^"\n]*"(?= *(?:[,;、\n]|$))|[^,;、\n]+')
_USE_HEADING = re.compile(r"#+ *(when to use|use when|triggers?|keywords)\b", re.IGNORECASE)
_NO_HEADER = "there is no front matter, so the folder's name and the first paragraph stand in for it."


class SkillHeader(Record):
    """All that matching knows of a skill."""

    name: str
    description: str
    triggers: tuple[str, ...]
    hints: tuple[str, ...]  # tags, keywords and the body's "When to use"
    not_for: tuple[str, ...]
    manual: bool


def read_all(result: files.SearchResult) -> tuple[list[tuple[Skill, SkillHeader]], list[SkillProblem]]:
    """Return the skills in use among the files that a search found, and every error and warning."""
    problems = [SkillProblem(folder, None, cause, broken=True) for folder, cause in result.failures.items()]
    in_use: list[tuple[Skill, SkillHeader]] = []
    by_name: dict[str, Skill] = {}
    for path, source in result.files.items():
        try:
            header, warnings = read(path)
        except BadInput as error:
            problems.append(_error_to_problem(path, error))
            continue
        problems += [SkillProblem(path, warning.line, warning.message, broken=False) for warning in warnings]
        skill = Skill(header.name, header.description, path, source, header.triggers, header.manual)
        first = by_name.setdefault(fold(header.name), skill)
        is_shadowed = first.source != source
        if first is not skill:
            outcome = " and is used instead." if is_shadowed else ". Both are used."
            problems.append(
                SkillProblem(path, None, f"{first.path} has the same name{outcome}", broken=False)
            )
        if not is_shadowed:
            in_use.append((skill.replace(shared_name=first is not skill), header))
    return in_use, problems


def _error_to_problem(path: str, error: BadInput) -> SkillProblem:
    """Take apart an error from `read`, which begins with the path and then perhaps the line."""
    message = str(error).removeprefix(path)
    if message.startswith(", line "):
        line, _, message = message.removeprefix(", line ").partition(": ")
        return SkillProblem(path, int(line), message, broken=True)
    return SkillProblem(path, None, "this" + message, broken=True)


def read(path: str) -> tuple[SkillHeader, list[LineWarning]]:
    """Return the skill in a file, and warnings about it. Raises BadInput if the file gives no skill."""
    file = files.read_parts(path)
    yaml_text, body = file.header.removesuffix("\n"), file.body
    if len(yaml_text) > _MAX_HEADER_CHARACTERS:
        raise BadInput(f"{path} has front matter past the limit of 65,536 characters. Move it to the body.")
    fields, warnings = yaml_headers.parse_lenient(yaml_text, file.header_line)
    if not fields and (warnings or not body.strip()):
        what = "has no `key: value` in its front matter" if warnings else "is empty"
        raise BadInput(
            f"{path} {what}. Give it a name and a description between lines of ---, then its steps."
        )
    # A key as the specification spells it wins over the same key in other letters.
    by_key = {field.key.lower().replace("_", "-"): field for field in fields}
    by_key |= {field.key: field for field in fields}
    for key in ("name", "description"):
        if key in by_key and _is_unclosed(by_key[key], warnings):
            raise BadInput(f"{path}, line {by_key[key].line}: `{key}` opens a bracket or quote. Close it.")
    folder = one_line(storable(os.path.basename(os.path.dirname(path))))
    header = SkillHeader(
        name=_text(by_key.get("name"))[:200] or folder,
        description=_text(by_key.get("description")) or _first_paragraph(body),
        triggers=_items(by_key, _TRIGGER_KEYS)[:MAX_TRIGGERS],
        hints=(*_items(by_key, _HINT_KEYS), *_when_to_use(body)),
        not_for=_items(by_key, ("not-for",)),
        manual=_text(by_key.get("disable-model-invocation")).lower() in ("true", "yes", "on", "1"),
    )
    warnings += _lint(header, by_key, folder) if fields else [LineWarning(1, _NO_HEADER)]
    if not body.strip():
        closing_line = file.header_line + file.header.count("\n")
        warnings.append(LineWarning(closing_line, "nothing follows the front matter. Write the steps there."))
    return header, sorted(warnings, key=lambda warning: warning.line)


def _is_unclosed(field: HeaderField, warnings: list[LineWarning]) -> bool:
    """Return whether the field is not YAML because it opens a bracket or quote and never closes it."""
    text = _text(field)
    closer = {"[": "]", "{": "}", '"': '"', "'": "'"}.get(text[:1])
    return bool(closer and closer not in text[1:]) and any(warning.line == field.line for warning in warnings)


def _text(field: HeaderField | None) -> str:
    return one_line(storable(" ".join(field.values))) if field else ""


def _items(by_key: dict[str, HeaderField], keys: tuple[str, ...]) -> tuple[str, ...]:
    """Return the values under these keys. One that is not written as a list is split at its commas."""
    items: list[str] = []
    for field in filter(None, map(by_key.get, keys)):
        items += field.values if field.is_list else _ITEM.findall(field.values[0])
    cleaned = (one_line(storable(item)).strip("\"' ") for item in items)
    return tuple(dict.fromkeys(item for item in cleaned if item not in ("", "~", "null")))


def join_items(items: Iterable[str]) -> str:
    """Return the items as one line, which `_items` splits again."""
    return ", ".join(
        item if _ITEM.fullmatch(item) else '"{}"'.format(item.replace('"', "'")) for item in items
    )


def _first_paragraph(body: str) -> str:
    for paragraph in re.split(r"\n[ \t]*\n", body):
        prose = [line for line in paragraph.split("\n") if line.strip("-=*_ ") and not line.startswith("#")]
        if prose:
            return one_line(" ".join(prose))[:MAX_DESCRIPTION_CHARACTERS]
    return ""


def _when_to_use(body: str) -> list[str]:
    """Return the first lines under the body's "When to use" headings."""
    lines, inside = [], False
    for line in body.split("\n"):
        if line.startswith(("#", "---", "```")):
            inside = bool(_USE_HEADING.match(line))
        elif inside and line.strip():
            lines.append(one_line(line)[:300])
    return lines[:20]


def _lint(header: SkillHeader, by_key: dict[str, HeaderField], folder: str) -> list[LineWarning]:
    """Return warnings about what other tools would refuse, and what would match poorly."""

    def warn(key: str, message: str) -> None:
        warnings.append(LineWarning(by_key[key].line if key in by_key else 1, message))

    warnings: list[LineWarning] = []
    if not _text(by_key.get("name")):
        warn("name", "there is no `name`, so the folder's name stands in for it.")
    elif not is_valid_name(header.name):
        warn("name", "other tools want a name of at most 64 lower-case letters, digits and single hyphens.")
    elif header.name != folder:
        warn("name", f"other tools want the name, {header.name}, to be that of the folder, {folder}.")
    if not _text(by_key.get("description")):
        warn("description", "there is no `description`. Say what the skill does and when to use it.")
    elif len(header.description) > MAX_DESCRIPTION_CHARACTERS:
        warn(
            "description",
            f"other tools want a description of at most {MAX_DESCRIPTION_CHARACTERS:,} characters.",
        )
    elif not header.triggers and set(terms(header.description)) <= set(terms(header.name)):
        warn("description", "the description adds nothing to the name. Say when to use the skill.")
    key = next((key for key in _TRIGGER_KEYS if key in by_key), "")
    for trigger in header.triggers:
        if not (words := parts(trigger)):
            warn(key, f"the trigger {trigger!r} has no words, so it never fires.")
        elif len(words) == 1 and specificity(stem(words[0])) <= FAMILIAR:
            warn(key, f"the trigger {trigger!r} is one common word, so it will fire often. Add a second.")
    if len(header.triggers) == MAX_TRIGGERS:
        warn(key, f"only the first {MAX_TRIGGERS} triggers are used.")
    for key in by_key:
        if key.startswith("trig") and key not in _TRIGGER_KEYS:
            warn(key, f"`{one_line(key)}` is not read.{did_you_mean(key, ['triggers'])}")
    return warnings


def is_valid_name(name: str) -> bool:
    """Return whether the Agent Skills specification allows this name."""
    return bool(_NAME.fullmatch(name)) and name == name.lower() and len(name) <= MAX_NAME_CHARACTERS
