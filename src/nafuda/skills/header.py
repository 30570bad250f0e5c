"""Front matter, read as leniently as the files in the wild require.

Every value is kept as text under its dotted key, so `version: 1.10` and `name: no` mean what they say.
Where the whole is not YAML, each top-level key is read on its own, and one that still fails is taken
literally: a colon in a description costs a warning, not the skill.
"""

from __future__ import annotations

import re

import yaml

from nafuda.base.record import Record

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DEEPEST = 16
_TOP_LEVEL_KEY = re.compile(r"^([A-Za-z_][\w-]*)[ \t]*[:：]", re.MULTILINE)


class Field(Record):
    key: str
    values: tuple[str, ...]
    line: int
    is_list: bool = False


class Flaw(Record):
    line: int
    message: str


def parse(header: str) -> tuple[list[Field], list[Flaw]]:
    """The fields in order, and the places where the text is not YAML."""
    try:
        return _fields(header, 0), []
    except yaml.YAMLError:
        pass
    keys = list(_TOP_LEVEL_KEY.finditer(header))
    fields, flaws, line = [], [], 1
    first = len(header) - len(header.lstrip("\n")) + 1
    if not keys or header[: keys[0].start()].strip():
        flaws.append(Flaw(first, "this is not a `key: value` line, and was passed over."))
    line += header.count("\n", 0, keys[0].start()) if keys else 0
    for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(header)], strict=False):
        value = header[key.end() : end]
        try:
            fields += _fields(f"{key[1]}: {value.expandtabs(2)}", line - 1)
        except yaml.YAMLError:
            fields.append(_literal(key[1], value, line))
            message = f"`{key[1]}` is not valid YAML, and was read as plain text. Put its value in quotes."
            flaws.append(Flaw(line, message))
        line += value.count("\n")
    return fields, flaws or [Flaw(first, _SPACING)]


_SPACING = "the front matter is not valid YAML. Put a space after each key's colon, and indent with spaces."


def _literal(key: str, value: str, line: int) -> Field:
    lines = [text.strip() for text in value.split("\n") if text.strip()]
    if lines and all(text.startswith("-") for text in lines):
        return Field(key, tuple(_unquoted(text[1:]) for text in lines), line, is_list=True)
    if lines and lines[0].rstrip("+-") in (">", "|"):
        del lines[0]
    return Field(key, (_unquoted(" ".join(lines)),), line)


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _fields(text: str, lines_before: int) -> list[Field]:
    """Walk the parser's events: nothing is built, so neither aliases nor nesting can make it costly."""
    found: dict[tuple[str, int], list[str]] = {}
    lists = set()
    levels: list[list[tuple[str, int]] | None] = []  # a mapping holds the key whose value is being read
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            levels.append([] if isinstance(event, yaml.MappingStartEvent) else None)
            if len(levels) > _DEEPEST or levels[0] is None:
                raise yaml.YAMLError
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            levels.pop()
        elif not isinstance(event, yaml.NodeEvent):
            continue
        elif not levels:
            raise yaml.YAMLError
        elif levels[-1] == []:
            line = event.start_mark.line if event.start_mark else 0
            levels[-1] = [(getattr(event, "value", ""), lines_before + line + 1)]
            continue
        else:
            keys = [level[0] for level in levels if level]
            place = (".".join(key for key, _ in keys), keys[-1][1] if keys else 0)
            found.setdefault(place, []).append(getattr(event, "value", ""))
            if levels[-1] is None:
                lists.add(place)
        if levels and levels[-1]:
            levels[-1] = []
    return [Field(key, tuple(values), line, (key, line) in lists) for (key, line), values in found.items()]
