"""Users' text, measured and made safe to show. Every ceiling counts UTF-8 bytes."""

import os

# Controls, which drive terminals; marks that reorder text; tag characters, which only a model can see.
_UNSAFE = (
    *range(0x09), *range(0x0E, 0x20), *range(0x7F, 0x85), *range(0x86, 0xA0),
    *range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xE0000, 0xE0080),
)  # fmt: skip
_REPLACE_UNSAFE = dict.fromkeys(_UNSAFE, "\ufffd")
_BYTE_TO_ID_LETTER = b"0123456789abcdefghjkmnpqrstvwxyz" * 8


def size(text: str) -> int:
    """Return the text's length in UTF-8 bytes."""
    return len(text.encode("utf-8", "replace"))


def printable(text: str) -> str:
    """Return the text with its lines kept, and nothing in it that a terminal would obey."""
    return "\n".join(text.translate(_REPLACE_UNSAFE).splitlines())


def strip_ansi(text: str) -> str:
    """Return the text without the colours and links that come along with a terminal's output."""
    import re  # slow to import, and a warm hook needs this module

    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)", "", text)


def one_line(text: str) -> str:
    """Return the text on one line, so that no part of it can pass for a heading or another's note."""
    line = " ".join(text.split())
    return line if line.isprintable() else line.translate(_REPLACE_UNSAFE)


def quote_lines(text: str) -> str:
    """Return the text with every line marked as someone else's words."""
    return "\n".join(f"> {line}".rstrip() for line in printable(text).split("\n"))


def clip(text: str, limit: int) -> str:
    """Return at most `limit` bytes of the text, ending in an ellipsis if some is left out."""
    if size(text) <= limit:
        return text
    if limit < 3:
        return ""
    return text.encode("utf-8", "replace")[: limit - 3].decode("utf-8", "ignore").rstrip() + "…"


def elide(text: str, max_chars: int) -> str:
    """Return the text, or if it is longer than `max_chars`, that much of its start and its end."""
    if len(text) <= max_chars:
        return text
    return f"{text[: max_chars // 2]}\n[… left out …]\n{text[-max_chars // 2 :]}"


def share_bytes(sizes: list[int], limit: int) -> list[int]:
    """Divide `limit` among texts of these sizes. What a short one does not need goes to the longer ones."""
    shares = list(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], limit // (len(sizes) - done))
        limit -= shares[index]
    return shares


def clip_together(texts: list[str], limit: int) -> list[str]:
    """Clip the texts to `limit` bytes in all."""
    return list(map(clip, texts, share_bytes(list(map(size, texts)), limit)))


def first_lines(lines: list[str], total: int, limit: int) -> str:
    """Return as many of the lines as fit in `limit` bytes, then a count of the rest of `total`."""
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
    """Return the text without what a database cannot hold: NUL and halves of surrogate pairs."""
    return text.encode("utf-8", "replace").decode().replace("\0", "")


def count(number: int, noun: str) -> str:
    """Return the number with its noun, such as "1 note" or "1,200 notes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: list[str]) -> str:
    """Return a sentence that suggests the nearest choice, with a space before it, or else ""."""
    from difflib import get_close_matches  # slow to load, and only an error needs it

    nearest = get_close_matches(word[:100].lower(), choices, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def new_id(prefix: str) -> str:
    """Return the prefix, a letter for the kind of record, followed by 55 random bits."""
    return prefix + os.urandom(11).translate(_BYTE_TO_ID_LETTER).decode()


def digest(text: str) -> str:
    """Return a fingerprint of the text, as 32 hex digits."""
    import hashlib  # loads OpenSSL, which not every command needs

    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=16).hexdigest()
