"""Secrets that are known by their form: issued tokens, random strings, private keys, hashes and passwords in URLs."""

import re
from collections.abc import Callable, Iterator

from nafuda.base.secrets.values import PASSWORD, TOKEN, Span, has_digit, is_placeholder, word_list

_HEX = "0123456789abcdefABCDEF"
_HASH_SCHEME = r"\$(2[aby]|[56y]|scrypt)\$|\$argon2|\$pbkdf2|pbkdf2_sha"
_MAX_SAMPLE_CHARS = 200  # of a word, by which to judge whether it is random


def find(text: str) -> Iterator[Span]:
    """Yield each secret that its form gives away."""
    for hint, pattern, find_in_match in _SHAPES:
        if hint in text:
            for match in re.finditer(pattern, text):
                yield from find_in_match(match)


def _tokens(match: re.Match[str]) -> Iterator[Span]:
    text, at = match.string, match.start()
    run, before = match[0].rstrip("."), text[max(at - 8, 0) : at].lower()
    if run.startswith(word_list("public prefixes")) or before.endswith(word_list("public contexts")):
        return
    for start, end, kind in _tokens_in_run(run):
        padding = 2 if text.startswith("==", at + end) else text.startswith("=", at + end)
        yield at + start, at + end + padding, kind


def _tokens_in_run(run: str) -> Iterator[Span]:
    if (
        run.startswith(("eyJ", "SG.", "ya29.", "hvs."))
        and len(run) >= 30
        and "." in run
        and not run.islower()
    ):
        yield 0, len(run), "JSON web token" if run.startswith("eyJ") else TOKEN
        return
    # In a path or a URL, a random name is an id, unless the URL itself is the key.
    is_path = run.startswith(("/", "./", "../")) or "." in run.rpartition("/")[0] or "." in run[-6:]
    may_be_random = not is_path or "hooks.slack.com/" in run or "/webhook" in run
    for word in re.finditer(r"[\w-]{16,}", run):
        if _is_issued(word[0], is_path) or (may_be_random and _has_random_part(word[0])):
            yield *word.span(), TOKEN
    if "." not in run and ("/" in run or "+" in run):
        for base64 in re.finditer("[^_-]{32,}", run):
            if _is_random(base64[0]):
                yield *base64.span(), TOKEN


def _is_issued(word: str, is_path: bool) -> bool:
    """Return whether the word has the form in which some service issues tokens."""
    if word.startswith(("AKIA", "ASIA")):
        return len(word) == 20 and word.isalnum() and word.isupper()
    parts = re.split("[_-]", word)
    body = max(parts, key=len)
    if word.startswith(word_list("token prefixes")) and not is_placeholder(word):
        return len(body) >= 20 or (len(body) >= 10 and has_digit(body)) or _is_random(word)
    is_named = any(part.lower() in word_list("token words") for part in parts[: parts.index(body)])
    return is_named and not is_path and len(body) >= 16 and has_digit(body) and _readable_share(body) < 0.5


def _has_random_part(word: str) -> bool:
    if word.startswith(word_list("public prefixes")):
        return False
    body = max(re.split("[_-]", word), key=len)
    return _is_random(body) or (len(body) >= 10 and _is_random(word))


def _is_random(word: str) -> bool:
    """Return whether letters and digits alternate as in no name. Hexadecimal is mostly digests, and is left."""
    if len(word) < 20 or not word.removeprefix("0x").strip(_HEX + "-_"):
        return False
    word = word[:_MAX_SAMPLE_CHARS]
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
    word = word[:_MAX_SAMPLE_CHARS]
    return sum(len(piece) for piece in _split_name(word) if _is_readable(piece)) / len(word)


def _is_readable(piece: str) -> bool:
    vowels = sum(letter in "aeiouy" for letter in piece.lower())
    return (
        len(piece) >= (4 if piece.isupper() else 3) and 5 * vowels >= len(piece) and bool(piece.strip(_HEX))
    )


def _private_key(match: re.Match[str]) -> Iterator[Span]:
    """Yield a key from its BEGIN line to its END line, or to the end of its data if it was cut short."""
    title, _, body = match[1].partition("-----")
    if "PRIVATE KEY" not in title or len(title) > 40:
        return
    key, end_line, _ = body.partition(f"-----END {title}-----")
    if not end_line:
        data = re.match(r"([ \t\r\n\\]*+[A-Za-z0-9+/]{16,}+)++", body)
        key = data[0] if data else ""
    if key.strip(" \r\n.…"):
        yield match.start(), match.end() - len(body) + len(key) + len(end_line), "private key"


def _url_password(match: re.Match[str]) -> Iterator[Span]:
    """Yield the password in user:password@host. It may itself hold an @ or a slash."""
    userinfo = re.compile(r"[^:/\[]*+:([^@]*+(?:@(?:(?!/@)[^,])*)?)@").match(match.string, *match.span(1))
    if userinfo:
        port, slash, _ = userinfo[1].partition("/")
        if not (slash and port.isdigit()) and not is_placeholder(userinfo[1]):
            yield *userinfo.span(1), PASSWORD


def _password_hash(match: re.Match[str]) -> Iterator[Span]:
    if scheme := re.search(_HASH_SCHEME, match[0][:-40]):
        yield match.start() + scheme.start(), match.end(), "password hash"


# What the text must contain, the pattern of a candidate, and what finds the secrets in a candidate.
_SHAPES: list[tuple[str, str, Callable[[re.Match[str]], Iterator[Span]]]] = [
    ("", r"[A-Za-z0-9_+/.-]{16,}", _tokens),
    ("PRIVATE KEY", r"(?s)-----BEGIN ((?:(?!-----BEGIN ).)*+)", _private_key),
    ("://", r"://((?:(?!://)\S){1,400}+)", _url_password),
    ("$", r"[A-Za-z0-9$./+=,_-]{50,}", _password_hash),
]
