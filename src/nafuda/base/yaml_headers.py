"""Reading and writing the YAML of front matter.

There are three ways to read it, since callers differ in what an error may cost:

- `load_yaml` returns JSON values, for imports.
- `parse_flat` returns text with line numbers and refuses bad YAML, for passports.
- `parse_lenient` returns whatever can be saved from bad YAML, for skills written for other tools.

All three treat the text as untrusted: nothing is executed, and neither aliases nor nesting can make it costly.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from nafuda.base import frontmatter
from nafuda.base.errors import MAX_DEPTH, BadInput, too_deep
from nafuda.base.record import Record

MAX_YAML_CHARACTERS = 2**20
_MAX_EXPANDED_CHARACTERS = 4 * MAX_YAML_CHARACTERS
_MAX_LENIENT_DEPTH = 16
_TYPED_SCALARS = {
    "!null": r"(?:null|Null|NULL|~|)$",
    "!bool": r"(?:true|True|TRUE|false|False|FALSE)$",
    "!int": r"-?(?:0|[1-9][0-9]{0,17})$",
    "!float": r"-?(?:0|[1-9][0-9]{0,17})\.[0-9]+$",
}


class HeaderField(Record):
    """A key and its values as text, so that `version: 1.10` and `name: no` mean what they say."""

    key: str
    values: tuple[str, ...]
    line: int
    is_list: bool = False
    is_nested: bool = False  # it holds a mapping or a list of lists, which `values` leaves out
    # From `parse_flat`, for each value: the rest of its line from a # if it has no quotes, and its line.
    comments: tuple[str, ...] = ()
    lines: tuple[int, ...] = ()


class LineWarning(Record):
    line: int
    message: str


class _JsonLoader(yaml.BaseLoader):
    """Gives only JSON values, so `no`, `0123456` and dates stay as they were written."""

    def construct_scalar(self, node: Any) -> str:
        # JSON escapes an emoji as two halves, which PyYAML leaves apart.
        text = super().construct_scalar(node)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # A key is text, also where it looks like `2026` or `true`.
        mapping = super().construct_mapping(node, deep)
        return {key if isinstance(key, str) else json.dumps(key): item for key, item in mapping.items()}

    def construct_typed(self, node: Any) -> Any:
        value = None if node.tag == "!null" else json.loads(str(node.value).lower())
        return None if value in (math.inf, -math.inf) else value


for _tag, _pattern in _TYPED_SCALARS.items():
    _JsonLoader.add_implicit_resolver(_tag, re.compile(_pattern), None)
    _JsonLoader.add_constructor(_tag, _JsonLoader.construct_typed)


def dump(fields: dict[str, Any], body: str) -> str:
    """Return a file with these fields, in order and unwrapped, as its front matter."""
    header = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10**6)
    return f"---\n{header}---\n{body}"


def load(text: str, name: str) -> tuple[dict[str, Any], str]:
    """Return the front matter, if any, of the file called `name` as JSON values, and the body."""
    parts = frontmatter.split(text, frontmatter.YAML_FENCES)
    return (load_yaml(parts.header, name, parts.header_line), parts.body) if parts else ({}, text)


def load_yaml(text: str, name: str, first_line: int = 1) -> dict[str, Any]:
    """Return the mapping in `text`, which starts at `first_line` of the file called `name`."""
    if len(text) > MAX_YAML_CHARACTERS:
        raise BadInput(f"{name}: the YAML is larger than the limit of 1 MiB. Shorten it.")
    try:
        value = yaml.load(text, _JsonLoader)
    except RecursionError:
        raise too_deep(name) from None
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a stray character")
        line = first_line + (mark.line if mark else 0)
        raise BadInput(
            f"{name}, line {line}: this is not valid YAML ({problem}). Correct it there."
        ) from None
    if not isinstance(value, dict | None):
        raise BadInput(f"{name}, line {first_line}: expected lines of `name: value`. Correct it there.")
    _check_expansion(value, name)
    return value or {}


def _check_expansion(value: Any, name: str) -> None:
    """Measure the value as it would be written out, since aliases let a few lines stand for gigabytes."""
    pending, remaining = [(value, 1)], _MAX_EXPANDED_CHARACTERS
    while pending:
        item, depth = pending.pop()
        remaining -= len(item) + 1 if isinstance(item, str) else 8
        if remaining < 0:
            raise BadInput(f"{name}: its YAML aliases expand past the limit of 4 MiB. Write them out.")
        if isinstance(item, dict | list):
            if depth > MAX_DEPTH:
                raise too_deep(name)
            pending += [(part, depth + 1) for part in (item.values() if isinstance(item, dict) else item)]


def parse_flat(header: str, name: str, first_line: int) -> Iterator[HeaderField]:
    """Yield the top-level fields of a header that starts at `first_line` of the file called `name`."""
    header = header.replace("\xa0", " ")  # as pasted from a web page
    try:
        root = yaml.compose(header, yaml.BaseLoader)
    except yaml.reader.ReaderError as error:
        line = first_line + header.count("\n", 0, error.position)
        raise BadInput(f"{name}, line {line}: there is a control character here. Remove it.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", "it cannot be read")
        raise BadInput(
            f"{name}, line {first_line + (mark.line if mark else 0)}: this is not valid YAML "
            f"({problem}). Put quotes round a value that has : or # or * in it."
        ) from None
    if not isinstance(root, yaml.MappingNode | None):
        raise BadInput(f"{name}, line {first_line}: write the front matter as `name: value` lines.")
    for key, node in root.value if root else []:
        if isinstance(key, yaml.ScalarNode):
            is_list = isinstance(node, yaml.SequenceNode)
            # An alias is the same node again, and could stand for gigabytes.
            items = dict.fromkeys(node.value if is_list else [node])
            scalars = [item for item in items if isinstance(item, yaml.ScalarNode)]
            line = first_line + key.start_mark.line
            if any(item.tag.startswith("!") for item in scalars):
                raise BadInput(
                    f"{name}, line {line}: YAML drops a first word that begins with !. Put the value in quotes."
                )
            values = tuple(item.value for item in scalars)
            comments = tuple(_comment_after(item, header) for item in scalars)
            lines = tuple(first_line + item.start_mark.line for item in scalars)
            yield HeaderField(key.value, values, line, is_list, len(values) < len(items), comments, lines)


def _comment_after(node: yaml.ScalarNode, header: str) -> str:
    comment = None if node.style else re.compile(r"[ \t]*#.*").match(header, node.end_mark.index)
    return comment[0] if comment else ""


def parse_lenient(header: str, first_line: int) -> tuple[list[HeaderField], list[LineWarning]]:
    """Return the fields in order, nested ones under dotted keys, and the places that are not YAML.

    If the whole is not YAML, each top-level key is read on its own, and one that still fails is taken
    literally. So a colon in a description costs a warning, not the file.
    """
    if (fields := _flatten(header, first_line)) is not None:
        return fields, []
    fields, warnings = [], []
    preamble, *pieces = re.split(r"(?m)^([A-Za-z_][\w-]*)[ \t]*[:：]", header)
    opening_line = first_line + len(header) - len(header.lstrip("\n"))
    if not pieces or preamble.strip():
        warnings.append(LineWarning(opening_line, "this is not a `key: value` line, and was passed over."))
    line = first_line + preamble.count("\n")
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        if (parsed := _flatten(f"{key}: {value.expandtabs(2)}", line)) is None:
            parsed = [_literal_field(key, value, line)]
            message = f"`{key}` is not valid YAML, and was read as plain text. Put its value in quotes."
            warnings.append(LineWarning(line, message))
        fields += parsed
        line += value.count("\n")
    spacing = (
        "the front matter is not valid YAML. Put a space after each key's colon, and indent with spaces."
    )
    return fields, warnings or [LineWarning(opening_line, spacing)]


def _flatten(text: str, first_line: int) -> list[HeaderField] | None:
    """Return the fields of a YAML mapping, or None if the text is not one.

    This walks the parser's events and builds nothing, so aliases are never expanded.
    """
    values: dict[tuple[str, int], list[str]] = {}
    lists = set()
    # The open collections: None for a list, and for a mapping the (key, line) being read, if any.
    levels: list[list[tuple[str, int]] | None] = []
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                levels.append([] if isinstance(event, yaml.MappingStartEvent) else None)
                if len(levels) > _MAX_LENIENT_DEPTH or levels[0] is None:
                    return None
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                levels.pop()
            elif not isinstance(event, yaml.NodeEvent):
                continue
            elif not levels:
                return None
            elif levels[-1] == []:
                line = first_line + (event.start_mark.line if event.start_mark else 0)
                levels[-1] = [(getattr(event, "value", ""), line)]
                continue
            else:
                keys = [level[0] for level in levels if level]
                place = (".".join(key for key, _ in keys), keys[-1][1] if keys else 0)
                values.setdefault(place, []).append(getattr(event, "value", ""))
                if levels[-1] is None:
                    lists.add(place)
            if levels and levels[-1]:
                levels[-1] = []  # that key's value is complete
    except yaml.YAMLError:
        return None
    return [
        HeaderField(key, tuple(texts), line, (key, line) in lists) for (key, line), texts in values.items()
    ]


def _literal_field(key: str, value: str, line: int) -> HeaderField:
    lines = [text.strip() for text in value.split("\n") if text.strip()]
    if lines and all(text.startswith("-") for text in lines):
        return HeaderField(key, tuple(_unquote(text[1:]) for text in lines), line, is_list=True)
    if lines and lines[0].rstrip("+-") in (">", "|"):
        del lines[0]
    return HeaderField(key, (_unquote(" ".join(lines)),), line)


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
