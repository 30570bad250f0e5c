"""Records as people dump them: JSON, JSON Lines, or Markdown with front matter, alone or in a folder."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import parse_json, split_front_matter
from nafuda.transfer.formats.common.source import Source

_TOKEN = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?(\s*:)?|^\{|[{}]', re.MULTILINE)
# After a comment or a code fence it is still JSON, if damaged, and reading will name that line.
_OPENS_JSON = re.compile(r"((//|# |```).*\n)?(\{|\[\s*[{\]])")
_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_FILES_LOOKED_AT = 20


def outline(source: Source) -> frozenset[str]:
    """The field names at the start of a JSON file, such as "results" and "results.id", in lower case.

    Lists are looked through. Nothing is parsed, so a damaged or huge file shows its format all the same.
    """
    return _outline(source.head())


@lru_cache(maxsize=1)
def _outline(head: str) -> frozenset[str]:
    if not _OPENS_JSON.match(head):
        return frozenset()
    names, path = set(), list[str]()
    for token in _TOKEN.finditer(head):
        if token[0] == "{":
            starts_line = head[token.start() - 1 : token.start()] == "\n"
            path = [""] if starts_line else [*path[:100], ""]
        elif token[0] == "}":
            path = path[:-1]
        elif token[2] and 0 < len(path) <= 2:
            path[-1] = token[1].strip().lower()
            names.add(".".join(path))
    return frozenset(names)


def documents(source: Source) -> Iterator[tuple[str, Any]]:
    """The place and value of each line of JSON Lines, or of the one value in a JSON file."""
    head = source.head().rstrip()
    named_so = source.suffix in (".jsonl", ".ndjson") and not re.match(r"\[|\{\s*\n", head)
    if named_so or re.match(r"\{.*\n\s*(?<=\n)\{", head):
        yield from source.json_lines()
    else:
        yield source.where, source.json()


def objects(source: Source) -> Iterator[Fields]:
    """Each object of a file that holds one, a list of them, or one on each line."""
    for where, value in documents(source):
        if isinstance(value, list):
            yield from (Fields(item, f"{where}, [{index}]") for index, item in enumerate(value))
        else:
            yield Fields(value, where)


def lines_of(file: Source) -> Iterator[Fields]:
    """Each object of a file that a bundle may leave out."""
    return objects(file) if file.is_file else iter(())


def unwrapped(record: Fields, *wrappers: str, unless: str) -> Iterator[Fields]:
    """The objects in the record's lists with these names; or the record itself, if it has no such list.

    `unless` is a field that only a memory has, whose lists are its own whatever they are called.
    """
    lists = [name for name in wrappers if isinstance(record.peek(name), list) and not record.has(unless)]
    if not lists:
        yield record
    for name in lists:
        yield from record.each(name)


def bundle_of(source: Source) -> Source:
    """The folder of a bundle, which people also name by its manifest."""
    return source.parent if source.is_file and source.name.lower() == "manifest.json" else source


def front_matter_has(source: Source, *lines: str) -> bool:
    """Whether the front matter of this file, or of one of the folder's first, matches every pattern."""
    for file in islice(source.files("*.md"), _FILES_LOOKED_AT):
        if (head := file.head()).startswith("---"):
            matter = head[3:].partition("\n---")[0]
            if all(re.search(line, matter, re.MULTILINE | re.IGNORECASE) for line in lines):
                return True
    return False


def front_matter(file: Source, *, lenient: bool = False) -> tuple[Fields, str]:
    """The fields and the body. If lenient, a value that is not YAML is taken as written, as its tool does."""
    text = file.text()
    fenced = _FENCED.match(text)
    if not fenced and not lenient and text.lstrip().startswith("---"):
        raise BadInput(f"{file.where}: the front matter never ends. Add a line of --- after it.")
    lines = [line.partition(":") for line in fenced[1].split("\n") if line.strip()] if fenced else []
    if fenced and all(_PLAIN_NAME.fullmatch(name) for name, _, _ in lines):
        try:  # JSON values, which YAML reads slowly and, for large numbers, as text
            values = {name: parse_json(value, file.where) for name, _, value in lines}
            return Fields(values, file.where), text[fenced.end() :]
        except BadInput:
            pass
    try:
        values, body = split_front_matter(text, file.where)
    except BadInput:
        if not (lenient and fenced):
            raise
        values = {name.strip(): _json_or_text(value.strip()) for name, colon, value in lines if colon}
        body = text[fenced.end() :]
    return Fields(values, file.where), body


def _json_or_text(value: str) -> Any:
    try:
        return parse_json(value, "")
    except BadInput:
        return value


def with_front_matter(fields: Mapping[str, Any], body: str) -> str:
    """Markdown whose front matter has a JSON value on each line, so no YAML reader takes `no` for false."""
    lines = (
        f"{name if _PLAIN_NAME.fullmatch(name) else _quoted(name)}: {_quoted(value)}\n"
        for name, value in fields.items()
    )
    return f"---\n{''.join(lines)}---\n{body}\n"


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=dict)
    return _NOT_FOR_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def as_object(value: Any) -> dict[str, Any]:
    """An attribute that should be an object. Any source can set one, so it may not be."""
    return value if isinstance(value, dict) else {}


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields without those that are null."""
    return {name: value for name, value in fields.items() if value is not None}
