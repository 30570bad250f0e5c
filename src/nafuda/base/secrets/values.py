"""Judging a value that a pattern has found: where it ends, and whether it is a secret."""

import re

from nafuda.base.secrets.table import compile_pattern

_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "「": "」", "『": "』"}
_HEX = "0123456789abcdefABCDEF"
_MAX_VALUE_CHARS = 1024
_MAX_NAME_CHARS = 120


class Value:
    """A stretch of a text. Its `is_` methods are the checks that the table's rows name."""

    def __init__(self, text: str, start: int, end: int, *, literal: bool = False) -> None:
        """A literal, such as a value in quotes, is never taken for code."""
        self.start, self.end, self._text, self._literal = start, end, text[start:end], literal

    @classmethod
    def at(cls, text: str, start: int) -> "Value":
        """Return the value, quoted or bare, that begins at a position."""
        start += text.startswith('\\"', start) + 2 * text.startswith("**", start)
        if closing := _QUOTES.get(text[start : start + 1]):
            start += 1
            inside, closed, _ = text[start : start + _MAX_VALUE_CHARS].partition(closing)
            if closed and "\n" not in inside:
                return cls(text, start, start + len(inside.removesuffix("\\")), literal=closing != "`")
        # A bare value ends at a space, at a tag, or where text without spaces resumes.
        end_mark = r'\s|">|</|<\w+>|[^\0-\u2fff]'
        word = re.split(end_mark, text[start : start + _MAX_VALUE_CHARS], maxsplit=1)[0]
        for separator in "&;,":  # before the next field of a query or a connection string
            first, _, others = word.partition(separator)
            if "=" in others.rstrip("="):
                word = first
        if not word.endswith("..."):
            word = word.rstrip(".,;:?)]}\"'`").removesuffix("**")
        # What follows NAME= in a shell, or "value:" in a manifest, is no word and no name in code.
        is_setting = re.search(r"(?:[A-Z]=|\svalue: )$", text[max(start - 8, 0) : start])
        return cls(text, start, start + len(word), literal=bool(is_setting and not re.search(r"[(\[]", word)))

    def is_given(self) -> bool:
        """Anything but a placeholder, such as $TOKEN, <password> or ****."""
        return not self._matches("{placeholder}")

    def is_word(self) -> bool:
        """Even a plain word, unless it describes a secret, as "required" does."""
        return len(self._text) >= 3 and not self._is_reference() and not self._is_description()

    def is_phrase(self) -> bool:
        """Several words, unless they are two and one of them describes a secret."""
        words = self._text.lower().split()
        return len(words) > 2 or not any(map(compile_pattern("{description}|{adjective}").fullmatch, words))

    def is_literal_token(self) -> bool:
        is_long = len(self._text) >= 8 and " " not in self._text and not self._text.isdigit()
        return self._literal and is_long and self.is_word()

    def is_odd_password(self) -> bool:
        """A PIN, or a word with a digit, a symbol or several hyphens in it."""
        if self._matches(r"\d{4,}"):
            return True
        return self._is_odd(6) and self._matches(r".*(?:[\d@#$%^&*+]|[!:]\w|-.*-).*") and self.is_word()

    def is_odd_token(self) -> bool:
        """A long number or word, or one with digits that is not a name such as orders-v2 or cl100k_base."""
        if self._matches(r"\d{16,}|[a-z]{24,}|\S{120,}"):
            return not self._is_reference()
        digits = sum(map(str.isdigit, self._text))
        odd_parts = sum(not part.strip("0123456789").isalpha() for part in self._text.split("-"))
        is_name = digits < 4 and self._text.islower() and not self._text.isalnum() and odd_parts < 2
        return digits > 0 and not is_name and self._is_odd(10) and not self._is_reference()

    def is_opaque(self) -> bool:
        """Something that a machine made up, hexadecimal included, and that no folder or namespace begins."""
        parts = re.findall("[A-Za-z0-9]{8,}", self._text)
        is_mixed = any(len(_split_name(part)) >= 3 and _readable_share(part) < 0.5 for part in parts)
        is_named = self._matches(r"(?!base64:)[a-z_-]{3,}[/:].*") or self._is_reference()
        return (is_mixed or self.is_random()) and not is_named

    def is_random(self) -> bool:
        """Letters and digits that alternate as in no name. Hexadecimal is mostly digests, and is left."""
        body = max(re.split("[_-]", self._text), key=len)
        return _is_random(body) or (len(body) >= 10 and _is_random(self._text))

    def _matches(self, pattern: str) -> bool:
        return bool(compile_pattern(pattern).fullmatch(self._text))

    def _is_odd(self, min_chars: int) -> bool:
        """Return whether it is one word, and no number, date, version or measure such as 16-character."""
        return len(self._text) >= min_chars and not self._matches(r".* .*|v?[\W\d_]*|\d+-[a-z]+")

    def _is_reference(self) -> bool:
        """Return whether it says where the secret is: in a variable, a call, a path or a URL."""
        may_be_code = not self._literal and len(self._text) <= _MAX_NAME_CHARS
        return self._matches("{placeholder}|{reference}") or (may_be_code and self._matches("{code}"))

    def _is_description(self) -> bool:
        pattern = "{description}" if self._literal else "{description}|{adjective}"
        return bool(compile_pattern(pattern).fullmatch(self._text.lower()))


def _is_random(word: str) -> bool:
    word = word[: 2 * _MAX_NAME_CHARS].rstrip("=")
    if len(word) < 20 or not word.removeprefix("0x").strip(_HEX + "-_"):
        return False
    pieces = _split_name(word)
    if word.islower() or word.isupper():
        numbers = sum(piece.isdigit() for piece in pieces)
        return len(word) >= 30 and word.isalnum() and numbers >= 4 and _readable_share(word) < 0.7
    long_words = sum(len(piece) >= 4 and _is_readable(piece) for piece in pieces)
    is_choppy = sum(map(len, pieces)) < 3.2 * len(pieces)
    return is_choppy and _readable_share(word) < (0.5 if long_words >= 3 else 0.65)


def _split_name(word: str) -> list[str]:
    """Split the word like a name in code: parseHTTP2Frame gives parse, HTTP, 2 and Frame."""
    return re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", word)


def _readable_share(word: str) -> float:
    """Return the share of the word that is in pieces that could be pronounced."""
    return sum(len(piece) for piece in _split_name(word) if _is_readable(piece)) / len(word)


def _is_readable(piece: str) -> bool:
    vowels = sum(letter in "aeiouy" for letter in piece.lower())
    is_long = len(piece) >= (4 if piece.isupper() else 3)
    return is_long and 5 * vowels >= len(piece) and bool(piece.strip(_HEX))
