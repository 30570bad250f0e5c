"""Reading and writing the file of a rule on a trigger: the trigger as YAML front matter, then the body."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from math import prod
from typing import Any

from nafuda.agents import passports
from nafuda.base import frontmatter, yaml_headers
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import did_you_mean, size, storable
from nafuda.base.yaml_headers import HeaderField
from nafuda.store.rules import ACTIONS, TELL, Rule

_MAX_HEADER_BYTES = 32 * 1024  # PyYAML takes seconds over much more
_MAX_REPEATS = 10_000  # `regex` unrolls them when it compiles, which no timeout covers
_LISTS = ("paths", "commands")
_NO_TRIGGER = (
    "the rule has no trigger. Give paths, commands, matching or before_finish between two --- lines; "
    "a rule for every session goes in rules.md"
)


class Trigger(Record):
    """A rule's front matter, as a person types it."""

    paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    matching: str = ""
    before_finish: str = ""
    action: str = ""


def render_file(trigger: Trigger, body: str) -> str:
    return yaml_headers.dump({key: value for key, value in trigger.as_json().items() if value}, f"{body}\n")


def parse(name: str, text: str, where: str) -> Rule:
    """Return the rule in a file's text. Errors call the file `where`, and give the line."""

    def error_at(line: int, problem: object) -> BadInput:
        return BadInput(f"{where}, line {line}: {problem}.")

    if not (parts := frontmatter.split(text)):
        raise error_at(1, _NO_TRIGGER)
    if size(parts.header) > _MAX_HEADER_BYTES:
        raise error_at(parts.header_line, "the front matter is larger than the limit of 32 KiB. Shorten it")
    values: dict[str, Any] = {}
    for field in yaml_headers.parse_flat(parts.header, where, parts.header_line):
        key, line, parsed = passports.field_name(field), field.line, list[object]()
        try:
            _validate_key(key, field, values)
            for line, value in zip(field.lines, field.values, strict=True):  # noqa: B007, since an error gives it
                parsed += _PARSERS[key](storable(value)) if value.strip() else ()
        except ValueError as problem:
            raise error_at(line, problem) from None
        if parsed:
            values[key] = tuple(parsed) if key in _LISTS else parsed[0]
    # A heading in the body must not pass for one of nafuda's.
    rule = Rule(name, re.sub(r"(?m)^#+ ", r"\\\g<0>", passports.compact_markdown(parts.body)), **values)
    if not values.keys() - {"action"}:
        raise error_at(parts.header_line, _NO_TRIGGER)
    if rule.before_finish and rule.commands:
        raise error_at(parts.header_line, "before_finish follows edits, not commands. Make these two rules")
    if rule.action == TELL and not (rule.body or rule.before_finish):
        raise error_at(parts.body_line, "the rule has nothing to tell. Write it below the second ---")
    return rule


def _validate_key(key: str, field: HeaderField, given: dict[str, Any]) -> None:
    if key not in _PARSERS:
        hint = did_you_mean(key, list(_PARSERS))
        raise ValueError(f"{key[:40]!r} is not a key of a rule.{hint} The keys are {', '.join(_PARSERS)}")
    if key in given:
        raise ValueError(f"{key} is given twice. Keep one")
    if field.is_nested or (field.is_list and key not in _LISTS):
        raise ValueError(
            f"{key} must be {'a list of texts' if key in _LISTS else 'one text'}. Put it in quotes"
        )
    if any(field.comments) and not any(field.values):
        raise ValueError(f"{key} is empty, since # starts a comment. Put its value in single quotes")


def _parse_globs(value: str) -> list[str]:
    globs = passports.expand_globs([value])
    for glob in globs:
        if glob.startswith(("/", "~")) or ".." in glob.split("/"):
            raise ValueError(f"the glob {glob[:80]!r} is outside the project. Give a path from its root")
        if glob.startswith("!"):
            raise ValueError(
                f"the glob {glob[:80]!r} is an exception, which paths does not take. Leave it out"
            )
        ranges = re.findall("(.)-(.)", " ".join(re.findall(r"\[(.*?)\]", glob)))
        if re.search(r"\[(?![^/]+\])|\{(?!.*\})", glob) or any(first > last for first, last in ranges):
            raise ValueError(
                f"the glob {glob[:80]!r} has an unclosed bracket or a backward range. Correct it"
            )
    return globs


def _parse_commands(value: str) -> Iterable[tuple[str, ...]]:
    value = re.sub(r"^\S+", lambda first: first[0].replace(",", ", "), value)  # an argument may have a comma
    for command in filter(str.strip, re.split(", |\n", value)):
        program, *arguments = words = shlex.split(passports.check_command(command))
        if {"|", "||", "&&"} & {*words} or re.search(r"[|&;*=]|^$", program):
            raise ValueError(
                f"{command[:80]!r} is not a program with some of its arguments. For a pattern, use matching"
            )
        yield (os.path.basename(program), *arguments)


def _parse_expression(value: str) -> list[str]:
    import regex  # slow to import

    value = value.rstrip("\n")  # as a YAML block leaves it
    if "\b" in value:
        raise ValueError("in double quotes, \\b is a backspace. Put matching in single quotes")
    counts = [(after == ")", int(count)) for after, count in re.findall(r"(\)?)\{(\d{1,20})", value)]
    of_groups = prod(count or 1 for is_group, count in counts if is_group)
    if of_groups * max((count for is_group, count in counts if not is_group), default=1) > _MAX_REPEATS:
        raise ValueError(f"matching repeats something more than {_MAX_REPEATS:,} times. Use + or *")
    try:
        regex.compile(value, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"matching is not a regular expression ({error}). Correct it") from None
    return [value]


def _parse_check(value: str) -> list[str]:
    command = passports.check_command(value.strip())
    if command.count("\n") > "".join(shlex.split(command)).count("\n"):
        raise ValueError("before_finish is one command, with no shell. For several lines, use sh -c '…'")
    return [command]


def _parse_action(value: str) -> list[str]:
    if (action := value.strip().lower()) not in ACTIONS:
        raise ValueError(f"{value[:40]!r} is not an action. Choose one of {', '.join(ACTIONS)}")
    return [action]


_PARSERS: dict[str, Callable[[str], Iterable[object]]] = {
    "paths": _parse_globs,
    "commands": _parse_commands,
    "matching": _parse_expression,
    "before_finish": _parse_check,
    "action": _parse_action,
}
