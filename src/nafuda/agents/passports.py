"""passport.md: YAML front matter, then the principles."""

import re
import shlex
from typing import Any

import yaml
from yaml.reader import ReaderError

from nafuda.base.environment import CLIENTS
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.text import did_you_mean, one_line, printable, size, storable

_LISTS = ("owns", "does", "does_not")
_TEXTS = ("role", "purpose", "client", "command")
_NO_PRINCIPLES = "<!-- Principles go here, one to a line. Then run `nafuda approve`. -->"
_LARGEST_FRONT_MATTER = 32 * 1024  # PyYAML takes seconds over much more
_ALTERNATIVES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MAX_GLOBS = 1000
_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.S | re.M)


class Passport(Record):
    role: str
    purpose: str
    owns: tuple[str, ...] = ()
    does: tuple[str, ...] = ()
    does_not: tuple[str, ...] = ()
    client: str | None = None
    command: str | None = None
    principles: str = ""


def parse(text: str, where: str) -> Passport:
    match = _FRONT_MATTER.fullmatch(text)
    if not match:
        raise BadInput(
            f"{where}, line 1: a passport starts with role and purpose between two --- lines. Add them."
        )
    first_line = match[1].count("\n") + 2
    fields: dict[str, Any] = {}
    for name, value in _entries(match[2], where, first_line):
        field = str(name.value).lower().replace("-", "_").replace(" ", "_")
        try:
            if field in fields:
                raise ValueError(f"{field} is given twice. Keep one")
            fields[field] = _checked(field, value)
        except ValueError as problem:
            raise BadInput(f"{where}, line {first_line + name.start_mark.line}: {problem}.") from None
    for required in ("role", "purpose"):
        if not fields.get(required):
            raise BadInput(
                f"{where}, line {first_line}: the passport has no {required}. Add `{required}: …`."
            )
    if fields.get("client") and fields.get("command"):
        raise BadInput(f"{where}, line {first_line}: give a client or a command, not both. Remove one.")
    return Passport(**fields, principles=prose(match[3]))


def _entries(front_matter: str, where: str, first_line: int) -> list[tuple[yaml.Node, yaml.Node]]:
    if size(front_matter) > _LARGEST_FRONT_MATTER:
        raise BadInput(
            f"{where}, line {first_line}: the front matter is larger than the limit of 32 KiB. Shorten it."
        )
    # Nodes, not values: they know their lines, and `role: no` stays a word.
    try:
        node = yaml.compose(front_matter.replace("\xa0", " "), yaml.BaseLoader)  # as pasted from a page
    except ReaderError as error:
        line = first_line + front_matter.count("\n", 0, error.position)
        raise BadInput(f"{where}, line {line}: there is a control character here. Remove it.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        raise BadInput(
            f"{where}, line {first_line + (mark.line if mark else 0)}: this is not valid YAML "
            f"({getattr(error, 'problem', 'it cannot be read')}). Put quotes round a value that has : or * in it."
        ) from None
    if node is not None and not isinstance(node, yaml.MappingNode):
        raise BadInput(f"{where}, line {first_line}: write the front matter as `name: value` lines.")
    return [(name, value) for name, value in node.value if isinstance(name, yaml.ScalarNode)] if node else []


def _checked(field: str, node: yaml.Node) -> Any:
    if field not in _LISTS + _TEXTS:
        known = [*_TEXTS, *_LISTS]
        hint = did_you_mean(field, known)
        raise ValueError(f"{field[:40]!r} is not a field.{hint} The fields are {', '.join(known)}")
    items = node.value if field in _LISTS and isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise ValueError(
            f"{field} must be {'a list of texts' if field in _LISTS else 'text'}. Put it in quotes"
        )
    items = list(dict.fromkeys(items))  # an alias is the same node again, and could stand for gigabytes
    values = [storable(item.value).strip() for item in items if item.value.strip() not in ("", "~", "null")]
    if field in _LISTS:
        return tuple(map(one_line, _globs(values) if field == "owns" else values))
    if not values:
        return None
    if field == "command":
        return check_command(values[0])
    if field == "client" and values[0].lower() not in CLIENTS:
        raise ValueError(f"{values[0][:40]!r} is not a client. Choose one of {', '.join(CLIENTS)}")
    return values[0].lower() if field == "client" else one_line(values[0])


def _globs(values: list[str]) -> list[str]:
    """`a/**, b/**` and `{a,b}/**` are two globs each, and as one would match nothing."""
    found = list[str]()
    waiting = [glob for value in values for glob in re.split(r",\s+(?![^{}]*+\})", value)][::-1]
    while waiting:
        value = waiting.pop()
        if braces := _ALTERNATIVES.search(value):
            before, after = value[: braces.start()], value[braces.end() :]
            waiting += [before + each.strip() + after for each in reversed(braces[1].split(","))]
        else:
            found.append(value)
        if len(found) + len(waiting) > _MAX_GLOBS:
            raise ValueError(f"owns has more than {_MAX_GLOBS:,} globs. Name their folders instead")
    if any(glob.startswith(("/", "~")) or ".." in glob.split("/") for glob in found):
        raise ValueError("owns reaches outside the project. Give paths from its root, such as src/api/**")
    if any(glob.startswith("!") for glob in found):
        raise ValueError("owns takes no exceptions. Give that path to another agent: the narrower glob wins")
    return list(dict.fromkeys(filter(None, found)))


def check_command(command: str) -> str:
    try:
        shlex.split(command)
    except ValueError:
        raise ValueError("the command has an unclosed quote or a stray backslash. Correct it") from None
    return command


def prose(markdown: str) -> str:
    """A person's Markdown as the agent reads it: comments and blank lines cost no bytes."""
    kept, *commented = markdown.split("<!--")
    kept += "".join(part.partition("-->")[2] if "-->" in part else f"<!--{part}" for part in commented)
    return "\n".join(line.rstrip() for line in printable(kept).split("\n") if line.strip())


def as_file(passport: Passport) -> str:
    fields = {
        name: list(value) if name in _LISTS else value for name, value in passport.fields().items() if value
    }
    fields.pop("principles", None)
    principles = passport.principles.strip() or _NO_PRINCIPLES
    front_matter = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10**6)
    return f"---\n{front_matter}---\n{principles}\n"


def with_fields(text: str, where: str, fields: dict[str, Any]) -> str:
    """The file with these fields changed, and its principles as they were typed."""
    passport = parse(text, where)
    typed = match[3] if (match := _FRONT_MATTER.fullmatch(text)) else ""
    return as_file(passport.replace(**{"principles": typed, **fields}))


def as_identity(name: str, passport: Passport) -> str:
    """The passport as its agent reads it."""
    lines = [
        f"You are {name}. Role: {passport.role}",
        f"Purpose: {passport.purpose}",
        passport.owns and f"You own: {', '.join(passport.owns)}",
        passport.does and f"You do: {'; '.join(passport.does)}",
        passport.does_not and f"You do not: {'; '.join(passport.does_not)}",
        passport.principles,
    ]
    return "".join(f"{line}\n" for line in lines if line)
