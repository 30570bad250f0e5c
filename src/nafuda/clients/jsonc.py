"""JSON settings, changed without disturbing what a person wrote: comments, order, spacing and line ends.

`rewrite` walks the old text beside the new value. Whatever is unchanged is copied as it stood, so adding a
member and taking it out again gives back the same bytes.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(//[^\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def loads(text: str) -> Any:
    return json.loads(_without_comments(text))


def rewrite(text: str, value: Any) -> str:
    """The text of `value`, as like `text` as can be."""
    plain = _without_comments(text)
    start = _skip(plain, 0)
    indent = re.search(r"^[ \t]+(?=\")", plain, re.MULTILINE)
    source = _Source(text, plain, indent[0] if indent else "  ", "\r\n" if "\r\n" in text else "\n")
    return text[:start] + _rewritten(source, start, value, 0) + text[_DECODER.raw_decode(plain, start)[1] :]


@dataclass
class _Source:
    text: str
    plain: str  # the same, with spaces in place of comments
    indent: str
    newline: str

    def line_at(self, depth: int) -> str:
        return self.newline + self.indent * depth

    def dumps(self, value: Any, depth: int) -> str:
        return json.dumps(value, indent=self.indent, ensure_ascii=False).replace("\n", self.line_at(depth))


def _without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda it: re.sub(r"[^\n]", " ", it[0]) if it[1] else it[0], text)


def _skip(plain: str, at: int) -> int:
    space = _SPACE.match(plain, at)
    return space.end() if space else at


def _rewritten(source: _Source, start: int, new: Any, depth: int) -> str:
    text, plain = source.text, source.plain
    old, end = _DECODER.raw_decode(plain, start)
    if old == new:
        return text[start:end]
    if not (isinstance(old, dict | list) and isinstance(new, type(old))):
        return source.dumps(new, depth)

    unwritten = dict(new) if isinstance(new, dict) else dict(enumerate(new))
    members: list[str] = []
    orphans, at, tail = "", start + 1, text[start + 1 : end - 1]
    while (lead := _skip(plain, at)) < end - 1:
        value_at = lead
        if isinstance(old, dict):
            key, key_end = _DECODER.raw_decode(plain, lead)
            value_at = _skip(plain, _skip(plain, key_end) + 1)
        value, value_end = _DECODER.raw_decode(plain, value_at)
        if isinstance(new, list):  # an item is kept if it is the next one wanted
            key = len(members) if new[len(members) : len(members) + 1] == [value] else None
        if key in unwritten:
            written = _rewritten(source, value_at, unwritten.pop(key), depth + 1)
            members.append(orphans + text[at:value_at] + written)
            orphans = ""
        elif text[at:lead].strip():  # a comment outlives the member below it
            orphans += text[at:lead]
        at = _skip(plain, value_end) + 1
        tail = text[value_end : at - 1]

    for key, value in unwritten.items():
        name = f"{source.dumps(key, 0)}: " if isinstance(new, dict) else ""
        members.append(source.line_at(depth + 1) + name + source.dumps(value, depth + 1))
    if not (old and new) and not tail.strip():
        tail = source.line_at(depth) if new else ""
    return text[start] + ",".join(members) + orphans + tail + text[end - 1]
