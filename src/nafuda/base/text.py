"""Users' text, measured and made safe to show. Every ceiling counts UTF-8 bytes."""

from __future__ import annotations

import os

# Controls, which drive terminals; marks that reorder text; tag characters, which only a model can see.
_UNSAFE = (
    *range(0x09), *range(0x0E, 0x20), *range(0x7F, 0x85), *range(0x86, 0xA0),
    *range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xE0000, 0xE0080),
)  # fmt: skip
_VISIBLE = dict.fromkeys(_UNSAFE, "\ufffd")
_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


def size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def printable(text: str) -> str:
    """The text with its lines kept, and nothing in it that a terminal would obey."""
    return "\n".join(text.translate(_VISIBLE).splitlines())


def one_line(text: str) -> str:
    """The text on one line, so that no part of it can pass for a heading or another's note."""
    line = " ".join(text.split())
    return line if line.isprintable() else line.translate(_VISIBLE)


def escape_labels(line: str) -> str:
    """The line, of the same size, with nothing in it that closes like the label of a person's note or mail."""
    for signature in (" by human", "[from human"):
        head, *tails = line.split(signature)
        tails = [
            tail.replace("]", ")", 1) if tail.startswith(("]", ":", " about ")) else tail for tail in tails
        ]
        line = signature.join([head, *tails])
    return line


def quote_lines(text: str) -> str:
    """The text with every line marked as someone else's words."""
    return "\n".join(f"> {line}".rstrip() for line in printable(text).split("\n"))


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of the text, ending in an ellipsis if some is left out."""
    if size(text) <= limit:
        return text
    if limit < 3:
        return ""
    return text.encode("utf-8", "replace")[: limit - 3].decode("utf-8", "ignore").rstrip() + "…"


def clip_together(texts: list[str], limit: int) -> list[str]:
    """The texts within `limit` bytes in all. What a short one does not need goes to the longer ones."""
    clipped = list(texts)
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: size(texts[index]))):
        clipped[index] = clip(texts[index], limit // (len(texts) - done))
        limit -= size(clipped[index])
    return clipped


def first_lines(lines: list[str], total: int, limit: int) -> str:
    """As many of the lines as fit in `limit` bytes, then a count of the rest of `total`."""
    text = ""
    for shown, line in enumerate(lines, 1):
        rest = f"({total - shown} more)\n" if shown < total else ""
        if size(text + line + rest) > limit:
            break
        text += line
    left = total - text.count("\n")
    rest = f"({left} more)\n" if left else ""
    return text + rest if size(text + rest) <= limit else text


def storable(text: str) -> str:
    """The text without what a database cannot hold: NUL and halves of surrogate pairs."""
    return text.encode("utf-8", "replace").decode().replace("\0", "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: list[str]) -> str:
    """A sentence, with a space before it, that names the nearest choice; or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100].lower(), choices, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def new_id(prefix: str) -> str:
    """A letter for the kind of record, then 55 random bits."""
    return prefix + "".join(_ID_LETTERS[byte % 32] for byte in os.urandom(11))


def digest(text: str) -> str:
    """A fingerprint of the text, as 32 hex digits."""
    from _blake2 import blake2b  # what hashlib offers, without loading OpenSSL

    return blake2b(text.encode("utf-8", "replace"), digest_size=16).hexdigest()
