"""Reading and writing passport.md: an agent's fields as YAML front matter, then its principles."""

import re
import shlex
from glob import iglob
from pathlib import Path
from typing import Any

from nafuda.base import frontmatter, yaml_headers
from nafuda.base.environment import CLIENTS
from nafuda.base.errors import BadInput, NotFound
from nafuda.base.record import Record
from nafuda.base.text import did_you_mean, one_line, printable, size, storable
from nafuda.base.yaml_headers import HeaderField

_LIST_FIELDS = ("owns", "does", "does_not")
_TEXT_FIELDS = ("role", "purpose", "client", "command")
_PROSE_FIELDS = ("role", "purpose", "does", "does_not")
_NO_PRINCIPLES = "<!-- Principles go here, one to a line. Then run `nafuda approve`. -->"
_MAX_HEADER_BYTES = 32 * 1024  # PyYAML takes seconds over much more
_ALTERNATIVES = re.compile(r"\{([^{},]*,[^{}]*)\}")
# A whole {a,b} or [class], in which nothing separates; a separator; spaces; or other text.
_GLOB_TOKEN = re.compile(r"\{[^{}]*\}|\[[^][]*\]|([,;，、\n])|(\s+)|[^][{},;，、\s]+|.")
_PUNCTUATION_AFTER_GLOB = re.compile(r"(?<=\*\*)(?:[:+&]|\.$)")
_MAX_GLOBS = 1000
_STARTERS = Path(__file__).with_name("starters")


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
    """Return the passport in a file's text. Errors call the file `where`, and give the line."""

    def error_at(line: int, problem: object) -> BadInput:
        return BadInput(f"{where}, line {line}: {problem}.")

    if not (parts := frontmatter.split(text)):
        raise error_at(1, "a passport starts with role and purpose between two --- lines. Add them")
    if size(parts.header) > _MAX_HEADER_BYTES:
        raise error_at(parts.header_line, "the front matter is larger than the limit of 32 KiB. Shorten it")
    values: dict[str, Any] = {}
    for field in yaml_headers.parse_flat(parts.header, where, parts.header_line):
        name = field_name(field)
        if name in values:
            raise error_at(field.line, f"{name} is given twice. Keep one")
        try:
            values[name] = _parse_field(name, field)
        except ValueError as problem:
            raise error_at(field.line, problem) from None
    for required in ("role", "purpose"):
        if not values.get(required):
            raise error_at(parts.header_line, f"the passport has no {required}. Add `{required}: …`")
    if values.get("client") and values.get("command"):
        raise error_at(parts.header_line, "give a client or a command, not both. Remove one")
    return Passport(**values, principles=compact_markdown(parts.body))


def field_name(field: HeaderField) -> str:
    """Return the field's key, however it was spelled."""
    return field.key.lower().replace("-", "_").replace(" ", "_")


def _parse_field(name: str, field: HeaderField) -> tuple[str, ...] | str | None:
    known = [*_TEXT_FIELDS, *_LIST_FIELDS]
    if name not in known:
        hint = did_you_mean(name, known)
        raise ValueError(f"{name[:40]!r} is not a field.{hint} The fields are {', '.join(known)}")
    takes_list = name in _LIST_FIELDS
    if field.is_nested or (field.is_list and not takes_list):
        raise ValueError(f"{name} must be {'a list of texts' if takes_list else 'text'}. Put it in quotes")
    typed = map(_with_hash, field.values, field.comments) if name in _PROSE_FIELDS else field.values
    values = [storable(value).strip() for value in typed if value.strip() not in ("", "~", "null")]
    if takes_list:
        return tuple(map(one_line, _parse_owns(values) if name == "owns" else values))
    if not values:
        return None
    if name == "command":
        return check_command(values[0])
    if name == "client" and values[0].lower() not in CLIENTS:
        raise ValueError(f"{values[0][:40]!r} is not a client. Choose one of {', '.join(CLIENTS)}")
    return values[0].lower() if name == "client" else one_line(values[0])


def _with_hash(value: str, comment: str) -> str:
    """Keep `#12`, `#general` and `# 12` in a sentence, though YAML takes them for a comment, as it does `# this`."""
    return value + re.split(r"\s#+(?:\s+(?![\d\s])|$)", comment, maxsplit=1)[0]


def warn_of_comment(text: str, where: str) -> str | None:
    """Return a warning if a valid passport has a comment that may be part of a sentence, as in `the # of rows`."""
    parts = frontmatter.split(text)
    for field in yaml_headers.parse_flat(parts.header, where, parts.header_line) if parts else ():
        for comment in field.comments if field_name(field) in _PROSE_FIELDS else ():
            if dropped := one_line(comment.removeprefix(_with_hash("", comment))):
                return (
                    f"{where}, line {field.line}: {dropped[:60]!r} is a comment. To keep it, quote the value."
                )
    return None


def _split_globs(value: str) -> list[str]:
    """Split globs at commas and the like. A name may hold a space, so that separates only beside a * or a /."""
    globs, value = [""], _PUNCTUATION_AFTER_GLOB.sub(",", value.replace("\\", "/"))
    for token in _GLOB_TOKEN.finditer(value):
        last_name = globs[-1].rpartition("/")[2]
        if token[1] or (
            token[2] and (not last_name or "*" in last_name or value.startswith("*", token.end()))
        ):
            globs.append("")
        else:
            globs[-1] += token[0]
    return [glob.strip().strip("\"'`“”‘’") for glob in globs]


def expand_globs(values: list[str]) -> list[str]:
    """Split `a/**, b/**` and `{a,b}/**` into two globs each, since as one they would match nothing."""
    globs = list[str]()
    pending = [glob for value in values for glob in _split_globs(value)][::-1]
    while pending:
        value = pending.pop()
        if braces := _ALTERNATIVES.search(value):
            before, after = value[: braces.start()], value[braces.end() :]
            pending += [before + each.strip() + after for each in reversed(braces[1].split(","))]
        else:
            globs.append(value)
        if len(globs) + len(pending) > _MAX_GLOBS:
            raise ValueError(f"there are more than {_MAX_GLOBS:,} globs. Name their folders instead")
    return list(dict.fromkeys(filter(None, globs)))


def _parse_owns(values: list[str]) -> list[str]:
    globs = expand_globs(values)
    if any(glob.startswith(("/", "~")) or ".." in glob.split("/") for glob in globs):
        raise ValueError("owns reaches outside the project. Give paths from its root, such as src/api/**")
    if any(glob.startswith("!") for glob in globs):
        raise ValueError("owns takes no exceptions. Give that path to another agent: the narrower glob wins")
    return globs


def check_owns(text: str, where: str, root: str) -> None:
    """Raise BadInput if a glob looks like several, or like an item of a list, and the checkout has no such name."""
    for pattern in parse(text, where).owns:
        doubtful = re.match(r"(?:.*[\s|]|-)[^/]*", pattern)
        if doubtful and not any(iglob(doubtful[0], root_dir=root, recursive=True, include_hidden=True)):
            raise BadInput(
                f"{where}: owns has {pattern[:80]!r} as one glob, and the project has no {doubtful[0][:80]!r}. "
                "Put commas between globs; or if that is one name, create it first."
            )


def check_command(command: str) -> str:
    """Return the command, or raise ValueError if it cannot be split into arguments."""
    try:
        shlex.split(command)
    except ValueError:
        raise ValueError("the command has an unclosed quote or a stray backslash. Correct it") from None
    return command


def compact_markdown(markdown: str) -> str:
    """Return Markdown as an agent reads it: without comments and blank lines, so that they cost no bytes."""
    kept, *commented = markdown.split("<!--")
    kept += "".join(part.partition("-->")[2] if "-->" in part else f"<!--{part}" for part in commented)
    return "\n".join(line.rstrip() for line in printable(kept).split("\n") if line.strip())


def render_file(passport: Passport) -> str:
    """Return the text of passport.md."""
    fields = {
        name: list(value) if name in _LIST_FIELDS else value
        for name, value in passport.fields().items()
        if value
    }
    fields.pop("principles", None)
    principles = passport.principles.strip() or _NO_PRINCIPLES
    return yaml_headers.dump(fields, f"{principles}\n")


def update_fields(text: str, where: str, fields: dict[str, Any]) -> str:
    """Return the file with these fields changed, and its principles as they were typed."""
    passport = parse(text, where)
    typed = parts.body if (parts := frontmatter.split(text)) else ""
    return render_file(passport.replace(**{"principles": typed, **fields}))


def render_identity(name: str, passport: Passport) -> str:
    """Return the passport as its agent reads it in the briefing."""
    lines = [
        f"You are {name}. Role: {passport.role}",
        f"Purpose: {passport.purpose}",
        passport.owns and f"You own: {', '.join(passport.owns)}",
        passport.does and f"You do: {'; '.join(passport.does)}",
        passport.does_not and f"You do not: {'; '.join(passport.does_not)}",
        passport.principles,
    ]
    return "".join(f"{line}\n" for line in lines if line)


def load_starters() -> dict[str, Passport]:
    """Return the ready-made passports that come with nafuda, by name."""
    return {file.stem: parse(file.read_text("utf-8"), file.name) for file in sorted(_STARTERS.glob("*.md"))}


def find_starter(name: str) -> Passport:
    starters = load_starters()
    if name not in starters:
        raise NotFound(f"There is no starter passport {name[:40]!r}. Choose one of {', '.join(starters)}.")
    return starters[name]
