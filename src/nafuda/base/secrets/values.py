"""Judging a value that may be a secret: where it ends, and whether it is a placeholder, a reference or a word."""

import os
import re
from functools import cache

MASK = "[secret]"
TOKEN, PASSWORD = "API token", "password"

Span = tuple[int, int, str]  # a secret's start, end and kind

_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "「": "」", "『": "』"}
_MAX_VALUE_CHARS = 1024
_MAX_NAME_CHARS = 120


@cache
def word_list(name: str) -> tuple[str, ...]:
    """Return one of the lists in words.txt."""
    with open(os.path.join(os.path.dirname(__file__), "words.txt"), encoding="utf-8") as file:
        words, _, _ = file.read().split(f"[{name}]\n")[1].partition("\n\n")
    return tuple(words.split())


def find_value(text: str, at: int) -> tuple[int, int, bool]:
    """Return the start and end of the value at this position, and whether it is in quotes."""
    at += text.startswith('\\"', at) + 2 * text.startswith("**", at)
    if closing := _QUOTES.get(text[at : at + 1]):
        at += 1
        inside, closed, _ = text[at : at + _MAX_VALUE_CHARS].partition(closing)
        if closed and "\n" not in inside:
            return at, at + len(inside.removesuffix("\\")), True
    # A bare value ends at a space, at the end of a tag, or where text without spaces resumes.
    word = re.split(r'\s|">|[^\0-\u2fff]', text[at : at + _MAX_VALUE_CHARS], maxsplit=1)[0]
    for separator in "&;,":  # before the next field of a query or a connection string
        first, _, others = word.partition(separator)
        if "=" in others.rstrip("="):
            word = first
    if not word.endswith("..."):
        word = word.rstrip(".,;:?)]}\"'`").removesuffix("**")
    return at, at + len(word), False


def is_placeholder(value: str) -> bool:
    """Return whether the value only marks where a secret would go: $TOKEN, <password>, ****, your-key-here."""
    if value.startswith("$"):
        name = value[1:].replace("_", "")
        return name.startswith(("{", "(")) or name.isalpha() or (name.isalnum() and name.isupper())
    lower = value.lower()
    return (
        value.startswith(("<", "{", "%(", "%s", "#{", MASK[:-1]))
        or (value.startswith("%") and value.endswith("%"))
        or lower.strip("[]") in word_list("placeholders")
        or lower.startswith(("your_", "your-"))
        or lower.endswith(("...", "…", "xxxx", "****"))
        or not lower.strip("x*•.…-_")
    )


def is_reference(value: str, is_literal: bool = False) -> bool:
    """Return whether the value says where the secret is: a variable, a call, a path or a URL.

    A literal, such as a value in quotes, is never taken for code.
    """
    if is_placeholder(value) or value.startswith(("/", "./", "../", "~/", ".env", "--")) or "://" in value:
        return True
    if value.lower().startswith(word_list("jargon")) and len(value) < 20:
        return True
    if "_" in value and value.isupper() and all(len(part) < 3 or part.isalpha() for part in value.split("_")):
        return True
    return not is_literal and len(value) <= _MAX_NAME_CHARS and _is_code(value)


def _is_code(value: str) -> bool:
    """Return whether the value is a call, a subscript, a file's name, a dotted name or a secret's name."""
    callee = re.split(r"[(\[]", value)[0]
    names = re.split("[./]", callee.replace("-", "_"))
    if not all(name.isidentifier() for name in names):
        return False
    if callee != value and not has_digit(callee):
        return "." in callee or not value[-1].isdigit()
    is_file = len(names) > 1 and names[-1].isalpha() and names[-1].islower() and len(names[-1]) <= 4
    names_a_secret = re.search("password|passwd|pwd|token|secret|key", value.lower()) and value.count("-") < 2
    return is_file or (not has_digit(value) and (len(names) > 1 or bool(names_a_secret)))


def is_description(value: str, is_literal: bool = False) -> bool:
    """Return whether the value describes a secret, as "required" does."""
    lower = value.lower()
    if lower in word_list("descriptions"):
        return True
    if is_literal or not lower.replace("-", "").removesuffix("'s").isalpha():
        return False
    prefixes, suffixes = word_list("description prefixes"), word_list("description suffixes")
    return lower.startswith(prefixes) or lower.endswith(suffixes)


def looks_secret(value: str, kind: str) -> bool:
    """Return whether the value is unlike any word, number or date."""
    if " " in value or len(value) < (6 if kind == PASSWORD else 10):
        return kind == PASSWORD and value.isdigit() and len(value) >= 4
    if len(value) > _MAX_NAME_CHARS:
        return True
    if not any(map(str.isalpha, value.removeprefix("v"))):  # a number, a date or a version
        return value.isdigit() and (kind == PASSWORD or len(value) >= 16)
    number, _, unit = value.partition("-")
    if number.isdigit() and unit.isalpha() and unit.islower():  # 16-character
        return False
    if has_digit(value):
        return kind == PASSWORD or not _is_versioned_name(value)
    if kind == PASSWORD:
        has_symbol = any(symbol in value.rstrip("!") for symbol in "!@#$%^&*+")
        return has_symbol or (value.count("-") >= 2 and not is_description(value))
    return len(value) >= 24 and value.isalpha() and value.islower()


def _is_versioned_name(value: str) -> bool:
    """Return whether the value is like orders-v2 or cl100k_base."""
    odd_parts = sum(not part.strip("0123456789").isalpha() for part in value.split("-"))
    return sum(map(str.isdigit, value)) < 4 and value.islower() and not value.isalnum() and odd_parts < 2


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
