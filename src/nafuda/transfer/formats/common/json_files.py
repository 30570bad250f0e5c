"""JSON and JSON Lines as people dump them: detecting, reading and writing."""

import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from nafuda.base.errors import MAX_DEPTH, BadInput, too_deep
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source

# A string, with its colon if it is a field name, or a brace.
_TOKEN = re.compile(r'"(?P<string>(?:[^"\\\n]|\\.)*+)"?(?P<colon>\s*:)?|[{}]')
# After a comment or a code fence it is still JSON, if damaged, and reading will name that line.
_STARTS_AS_JSON = re.compile(r"((//|# |```).*\n)?(\{|\[\s*[{\]])")


def _finite_or_none(number: str) -> float | None:
    value = float(number)
    return value if math.isfinite(value) else None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite_or_none, parse_constant=_finite_or_none)


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """Return the value in `text`, which starts at `first_line` of the file called `name`."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{name}, line {first_line + error.lineno - 1}, column {error.colno}: "
            f"this is not valid JSON ({error.msg.removesuffix(' at')}). Correct it there."
        ) from None
    except RecursionError:
        raise too_deep(f"{name}, line {first_line}") from None
    except ValueError:
        raise BadInput(f"{name}, line {first_line}: a number is too long. Put it in quotes.") from None
    if text.count("{") + text.count("[") > MAX_DEPTH and _is_too_deep(value):
        raise too_deep(f"{name}, line {first_line}")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        parents = [item for item in level if isinstance(item, dict | list)]
        if not parents:
            return False
        level = [item for each in parents for item in (each.values() if isinstance(each, dict) else each)]
    return True


def dump_json(value: Any, indent: int | None = None) -> str:
    """Return JSON in plain UTF-8 with a final newline: one line, unless it is indented."""
    return json.dumps(value, ensure_ascii=False, indent=indent, default=dict) + "\n"


def read_json(file: Source) -> Any:
    return parse_json(file.text(), file.where)


def read_json_lines(file: Source) -> Iterator[tuple[str, Any]]:
    """Yield the place and the value of each line that is not blank, without holding the file in memory."""
    for number, line in file.lines():
        if line := line.rstrip().lstrip("\ufeff"):  # concatenated files have a byte-order mark on inner lines
            yield f"{file.where}, line {number}", parse_json(line, file.where, number)


def read_objects(file: Source) -> Iterator[Fields]:
    """Yield each object of a file that holds one, a list of them, or one on each line."""
    for where, value in read_json_lines(file) if _is_json_lines(file) else [(file.where, read_json(file))]:
        if isinstance(value, list):
            yield from (Fields(item, f"{where}, [{index}]") for index, item in enumerate(value))
        else:
            yield Fields(value, where)


def read_optional_objects(file: Source) -> Iterator[Fields]:
    """Like `read_objects`, for a file that a bundle may leave out."""
    return read_objects(file) if file.is_file else iter(())


def _is_json_lines(file: Source) -> bool:
    head = file.head().rstrip()
    starts_as_document = re.match(r"\[|\{\s*\n", head)
    has_object_per_line = re.match(r"\{.*\n\s*(?<=\n)\{", head)
    return bool(has_object_per_line) or (file.suffix in (".jsonl", ".ndjson") and not starts_as_document)


def bundle_folder(source: Source) -> Source:
    """Return the folder of a bundle, which people also name by its manifest."""
    return source.parent if source.is_file and source.name.lower() == "manifest.json" else source


def peek_first_object(file: Source) -> dict[str, Any]:
    """Return the object on the first line, or an empty one. It is for `detect`, and never fails."""
    try:
        value = parse_json(file.head().partition("\n")[0], file.where)
    except BadInput:
        return {}
    return value if isinstance(value, dict) else {}


def peek_field_names(file: Source) -> frozenset[str]:
    """Return the field names at the start of a file, in lower case, such as "results" and "results.id".

    Lists are looked through. Nothing is parsed, so a damaged or huge file shows its format all the same.
    """
    return field_names(file.head())


@lru_cache(maxsize=1)  # one format after another asks about the same file
def field_names(head: str) -> frozenset[str]:
    """Like `peek_field_names`, for the text that a file starts with."""
    if not _STARTS_AS_JSON.match(head):
        return frozenset()
    names: set[str] = set()
    path: list[str] = []  # the field being read in each open object
    for token in _TOKEN.finditer(head):
        if token[0] == "{":
            starts_line = head[token.start() - 1 : token.start()] == "\n"
            path = [""] if starts_line else [*path[:MAX_DEPTH], ""]
        elif token[0] == "}":
            path = path[:-1]
        elif token["colon"] and 0 < len(path) <= 2:
            path[-1] = token["string"].strip().lower()
            names.add(".".join(path))
    return frozenset(names)
