"""Secrets that show what they are: issued tokens, random strings, private keys, and passwords in URLs."""

from __future__ import annotations

from collections.abc import Iterator

Span = tuple[int, int, str]

MASK = "[secret]"
TOKEN, PASSWORD = "API token", "password"

ALNUM = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
_HEX = "0123456789abcdefABCDEF"
_ISSUED = (
    "sk-", "sk_", "rk_live_", "rk_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",
    "glpat-", "glrt-", "gldt-", "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-", "AIza", "GOCSPX-",
    "hf_", "npm_", "pypi-", "dop_v1_", "shpat_", "shpss_", "dckr_pat_", "lin_api_", "ntn_", "gsk_", "xai-",
    "pplx-", "r8_", "sbp_", "dapi", "tskey-", "sntrys_", "glsa_", "AGE-SECRET-KEY-",
    "nafuda_agent_", "nafuda_person_", "nafuda_service_",
)  # fmt: skip
_TELLING_WORDS = {"tok", "token", "key", "apikey", "api", "secret", "pat", "live", "sk"}
_DOTTED = ("eyJ", "SG.", "ya29.", "hvs.")
# Random, but made to be seen: digests, public keys and the ids of records.
_PUBLIC = (
    "sha1-", "sha256-", "sha384-", "sha512-", "AAAA", "pk_", "age1", "msg_", "req_", "toolu_", "call_",
    "chatcmpl-", "price_", "prod_", "cus_", "sub_", "evt_", "pi_", "ch_", "acct_", "dpl_", "prj_",
)  # fmt: skip
_PUBLIC_AFTER = ("sha256:", "base64,", "h1:", "sha1-", "sha256-", "sha384-", "sha512-")
_HASH_SCHEMES = ("$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$", "$argon2", "$scrypt$", "$pbkdf2", "pbkdf2_sha")
_SECRET_URLS = ("hooks.slack.com/", "/webhook")
_STAND_INS = {"password", "pass", "passwd", "pwd", "pw", "secret", "token", "redacted"}


def _alphabet(letters: str) -> bytes:
    table = bytearray(b" " * 256)
    for byte in letters.encode():
        table[byte] = ord("x")
    return bytes(table)


_ANY_TOKEN = _alphabet(ALNUM + "_-+/.")
_WORD = _alphabet(ALNUM + "_-")
_BASE64 = _alphabet(ALNUM + "+/")
_HASH = _alphabet(ALNUM + "$./+=,_-")


def find(text: str) -> Iterator[Span]:
    for start, end in _runs(text, _ANY_TOKEN, 16):
        before = text[max(start - 8, 0) : start].lower()
        for first, last, kind in _tokens(text[start:end].rstrip("."), before):
            last += start
            yield (
                start + first,
                last + (2 if text.startswith("==", last) else text.startswith("=", last)),
                kind,
            )
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    if "://" in text and "@" in text:
        yield from _url_passwords(text)
    if "$" in text:
        yield from _password_hashes(text)


def is_stand_in(value: str) -> bool:
    """Whether this only says where a secret would go: $TOKEN, <password>, {{ key }}, ****, your-key-here."""
    lower = value.lower()
    if value.startswith("$"):
        name = value[1:].replace("_", "")
        return name.startswith(("{", "(")) or name.isalpha() or (name.isalnum() and name.isupper())
    return (
        value.startswith(("<", "{", "%(", "%s", "#{", MASK[:-1]))
        or (value.startswith("%") and value.endswith("%"))
        or lower.strip("[]") in _STAND_INS
        or lower.startswith(("your_", "your-"))
        or not lower.strip("x*•.…-_")
        or lower.endswith(("...", "…", "xxxx", "****"))
    )


def hits(text: str, wanted: str) -> Iterator[int]:
    at = text.find(wanted)
    while at >= 0:
        yield at
        at = text.find(wanted, at + len(wanted))


def _runs(text: str, alphabet: bytes, least: int) -> Iterator[tuple[int, int]]:
    """Each stretch of at least `least` letters of the alphabet."""
    shape, wanted, end = text.encode("ascii", "replace").translate(alphabet) + b" ", b"x" * least, 0
    while (start := shape.find(wanted, end)) >= 0:
        end = shape.find(b" ", start)
        yield start, end


def _tokens(run: str, before: str) -> Iterator[Span]:
    if run.startswith(_PUBLIC) or before.endswith(_PUBLIC_AFTER):
        return
    if run.startswith(_DOTTED) and len(run) >= 30 and "." in run and not run.islower():
        yield 0, len(run), "JSON web token" if run.startswith("eyJ") else TOKEN
        return
    # In a path or a link, a random name is an id, unless the link itself is the key.
    is_path = run.startswith(("/", "./", "../")) or "." in run.rpartition("/")[0] or "." in run[-6:]
    may_be_random = not is_path or any(url in run for url in _SECRET_URLS)
    for start, end in _runs(run, _WORD, 16):
        word = run[start:end]
        if _is_issued(word, is_path) or (
            may_be_random and not word.startswith(_PUBLIC) and _has_random(word)
        ):
            yield start, end, TOKEN
    if "." not in run and ("/" in run or "+" in run):
        yield from ((a, b, TOKEN) for a, b in _runs(run, _BASE64, 32) if _is_random(run[a:b]))


def _is_issued(word: str, is_path: bool) -> bool:
    if word.startswith(("AKIA", "ASIA")):
        return len(word) == 20 and word.isalnum() and word.isupper()
    parts = word.replace("-", "_").split("_")
    longest = max(parts, key=len)
    has_digit = any(map(str.isdigit, longest))
    if word.startswith(_ISSUED) and not is_stand_in(word):
        return len(longest) >= 20 or (len(longest) >= 10 and has_digit) or _is_random(word)
    is_told = not is_path and not _TELLING_WORDS.isdisjoint(
        part.lower() for part in parts[: parts.index(longest)]
    )
    return is_told and len(longest) >= 16 and has_digit and _wordiness(longest) < 0.5


def _has_random(word: str) -> bool:
    parts = word.replace("-", "_").split("_")
    longest = max(parts, key=len)
    return _is_random(longest) or (len(parts) > 1 and len(longest) >= 10 and _is_random(word))


def _is_random(word: str) -> bool:
    """Whether letters and digits alternate as in no name. Hexadecimal is mostly digests, and is left."""
    if len(word) < 20 or not word.removeprefix("0x").strip(_HEX + "-_"):
        return False
    word = word[:200]
    pieces = _pieces(word)
    if word.islower() or word.isupper():
        digits = sum(piece.isdigit() for piece in pieces)
        return len(word) >= 30 and word.isalnum() and digits >= 4 and _wordiness(word) < 0.7
    words = sum(len(piece) >= 4 and _is_word(piece) for piece in pieces)
    return sum(map(len, pieces)) < 3.2 * len(pieces) and _wordiness(word) < (0.5 if words >= 3 else 0.65)


def _pieces(word: str) -> list[str]:
    """The word cut as a name in code is: parseHTTP2Frame gives parse, HTTP, 2 and Frame."""
    marked, last = [], " "
    for at, letter in enumerate(word):
        opens_word = letter.isupper() and (last.islower() or word[at + 1 : at + 2].islower())
        if opens_word or letter.isdigit() != last.isdigit():
            marked.append(" ")
        marked.append(last := letter if letter.isalnum() else " ")
    return "".join(marked).split()


def _wordiness(word: str) -> float:
    """The share of the word that is in pieces that could be pronounced."""
    word = word[:200]
    return sum(map(len, filter(_is_word, _pieces(word)))) / len(word)


def _is_word(piece: str) -> bool:
    vowels = sum(letter in "aeiouy" for letter in piece.lower())
    return len(piece) >= 3 + piece.isupper() and 5 * vowels >= len(piece) and bool(piece.strip(_HEX))


def _password_hashes(text: str) -> Iterator[Span]:
    for start, end in _runs(text, _HASH, 50):
        for scheme in _HASH_SCHEMES:
            if (at := text.find(scheme, start, end - 40)) >= 0:
                yield at, end, "password hash"


def _private_keys(text: str) -> Iterator[Span]:
    """From the armour's first line to its last, or to the end of the key if it was cut short."""
    starts = list(hits(text, "-----BEGIN "))
    for start, limit in zip(starts, [*starts[1:], len(text)], strict=False):
        title, _, body = text[start + 11 : limit].partition("-----")
        if "PRIVATE KEY" not in title or len(title) > 40:
            continue
        key, closing, _ = body.partition(f"-----END {title}-----")
        if not closing:
            end = 0
            for first, last in _runs(body, _BASE64, 16):
                if body[end:first].strip(" \t\r\n\\"):
                    break
                end = last
            key = body[:end]
        if key.strip(" \r\n.…"):
            yield start, limit - len(body) + len(key) + len(closing), "private key"


def _url_passwords(text: str) -> Iterator[Span]:
    for at in hits(text, "://"):
        start = at + 3
        backend = "".join(text[start : start + 400].partition("://")[0].split(maxsplit=1)[:1])
        user, colon, rest = backend.partition(":")
        if not colon or "@" not in rest or "/" in user or "[" in user or not text.startswith(backend, start):
            continue
        first = rest.index("@")
        password = rest[: first + rest[first:].partition("/@")[0].partition(",")[0].rindex("@")]
        is_port = "/" in password and password.partition("/")[0].isdigit()
        if not is_port and not is_stand_in(password):
            yield start + len(user) + 1, start + len(user) + 1 + len(password), PASSWORD
