"""JSON settings, changed without disturbing what a person wrote: comments, order, spacing and line ends.

`rewrite` walks the old text beside the new value. Whatever is unchanged is copied as it stood, so adding a
member and taking it out again gives back the same bytes.
"""

import json
import re
from typing import Any

from nafuda.base.record import Record

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(//[^\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def loads(text: str) -> Any:
    """Parse JSON that may have comments."""
    return json.loads(_blank_comments(text))


def has_comments(text: str) -> bool:
    return _blank_comments(text) != text


def rewrite(text: str, value: Any) -> str:
    """Return `value` as JSON text that differs from `text` as little as possible."""
    plain = _blank_comments(text)
    start = _skip_space(plain, 0)
    indent = re.search(r"^[ \t]+(?=\")", plain, re.MULTILINE)
    source = _Source(text, plain, indent[0] if indent else "  ", "\r\n" if "\r\n" in text else "\n")
    return (
        text[:start] + _rewrite_value(source, start, value, 0) + text[_DECODER.raw_decode(plain, start)[1] :]
    )


class _Source(Record):
    text: str
    plain: str  # the same, with spaces in place of comments
    indent: str
    newline: str

    def line_at(self, depth: int) -> str:
        return self.newline + self.indent * depth

    def dumps(self, value: Any, depth: int) -> str:
        return json.dumps(value, indent=self.indent, ensure_ascii=False).replace("\n", self.line_at(depth))


def _blank_comments(text: str) -> str:
    """Return the text with spaces in place of its comments, so that every position stays the same."""

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0]

    return _STRING_OR_COMMENT.sub(blank, text)


def _skip_space(plain: str, at: int) -> int:
    space = _SPACE.match(plain, at)
    return space.end() if space else at


def _rewrite_value(source: _Source, start: int, new: Any, depth: int) -> str:
    """Return the text for `new`, in place of the value that begins at `start`."""
    text, plain = source.text, source.plain
    old, end = _DECODER.raw_decode(plain, start)
    if old == new:
        return text[start:end]
    if not (isinstance(old, dict | list) and isinstance(new, type(old))):
        return source.dumps(new, depth)

    unwritten = dict(new) if isinstance(new, dict) else dict(enumerate(new))
    members: list[str] = []
    kept_comments, at, tail = "", start + 1, text[start + 1 : end - 1]
    while (member_at := _skip_space(plain, at)) < end - 1:
        value_at = member_at
        if isinstance(old, dict):
            key, key_end = _DECODER.raw_decode(plain, member_at)
            value_at = _skip_space(plain, _skip_space(plain, key_end) + 1)
        value, value_end = _DECODER.raw_decode(plain, value_at)
        if isinstance(new, list):  # an item is kept if it is the next one wanted
            key = len(members) if new[len(members) : len(members) + 1] == [value] else None
        if key in unwritten:
            written = _rewrite_value(source, value_at, unwritten.pop(key), depth + 1)
            members.append(kept_comments + text[at:value_at] + written)
            kept_comments = ""
        elif text[at:member_at].strip():  # a comment outlives the member below it
            kept_comments += text[at:member_at]
        at = _skip_space(plain, value_end) + 1
        tail = text[value_end : at - 1]

    for key, value in unwritten.items():
        name = f"{source.dumps(key, 0)}: " if isinstance(new, dict) else ""
        members.append(source.line_at(depth + 1) + name + source.dumps(value, depth + 1))
    if not (old and new) and not tail.strip():
        tail = source.line_at(depth) if new else ""
    return text[start] + ",".join(members) + kept_comments + tail + text[end - 1]
