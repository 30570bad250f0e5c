"""The value that follows a label such as "password": where it ends, and what it looks like."""

from __future__ import annotations

from nafuda.base.secret_shapes import PASSWORD, is_stand_in

# What is said about a password, rather than being one.
_ORDINARY = {
    "again", "bad", "blank", "bool", "boolean", "bytes", "common", "correct", "different", "elsewhere",
    "empty", "enough", "false", "fine", "forgotten", "gone", "good", "here", "hidden", "incorrect", "int",
    "invalid", "kept", "known", "long", "lost", "new", "nil", "none", "null", "obsolete", "okay", "old",
    "plain", "plaintext", "private", "public", "random", "reset", "right", "safe", "same", "secure", "sent",
    "set", "short", "shown", "somewhere", "stale", "str", "string", "strong", "tbd", "text", "there", "todo",
    "true", "undefined", "unique", "unknown", "unset", "valid", "vault", "weak", "wrong", "yes", "bcrypt",
    "scrypt", "inherit", "insecure", "absent", "present", "important", "bitwarden", "lastpass", "keychain",
    "required", "optional", "disabled", "enabled", "lowercase", "uppercase",
}  # fmt: skip
_ORDINARY_ENDS = ("ed", "ing", "ble", "al", "ive", "ly", "ary", "ory", "less", "tion", "ic", "ous")
_ORDINARY_STARTS = ("per-", "auto-", "non-", "case-")
_JARGON = (
    "1password", "argon2", "base32", "base64", "sha1", "sha2", "sha5", "sha-", "md5", "pbkdf2", "utf-",
    "oauth", "aes", "rsa", "hs256", "rs256", "es256", "ed25519", "x509", "pkcs", "auth0", "uuid",
    "keepass", "bcrypt",
)  # fmt: skip
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "「": "」", "『": "』"}
_LONGEST = 1024
_LONGEST_NAME = 120


def extent(text: str, at: int) -> tuple[int, int, bool]:
    """Where the value at this place starts and ends, and whether it is in quotes."""
    at += text.startswith('\\"', at) + 2 * text.startswith("**", at)
    if closing := _QUOTES.get(text[at : at + 1]):
        at += 1
        inside, closed, _ = text[at : at + _LONGEST].partition(closing)
        if closed and "\n" not in inside:
            return at, at + len(inside.removesuffix("\\")), True
    word = text[at : at + _LONGEST]
    word = "" if word[:1].isspace() else "".join(word.split(maxsplit=1)[:1])
    if not word.isascii():  # it ends where text without spaces resumes
        word = word[: next((n for n, letter in enumerate(word) if letter >= "\u3000"), len(word))]
    word = word.partition('">')[0]
    for separator in "&;,":  # the next field of a query or a connection string
        first, _, others = word.partition(separator)
        word = first if "=" in others.rstrip("=") else word
    trimmed = word if word.endswith("...") else word.rstrip(".,;:?)]}\"'`").removesuffix("**")
    return at, at + len(trimmed), False


def is_reference(value: str, is_literal: bool) -> bool:
    """Whether this says where the secret is: a variable, a call, a path, a link."""
    if is_stand_in(value) or value.startswith(("/", "./", "../", "~/", ".env", "--")) or "://" in value:
        return True
    if value.lower().startswith(_JARGON) and len(value) < 20:
        return True
    if "_" in value and value.isupper() and all(len(part) < 3 or part.isalpha() for part in value.split("_")):
        return True
    if is_literal or len(value) > _LONGEST_NAME:
        return False
    callee = value.replace("[", "(").partition("(")[0]
    names = callee.replace("/", ".").replace("-", "_").split(".")
    is_code = all(name.isidentifier() for name in names)
    if is_code and callee != value and not any(map(str.isdigit, callee)):
        return "." in callee or not value[-1].isdigit()
    is_named = any(
        label in value.lower() for label in ("password", "passwd", "pwd", "token", "secret", "key")
    )
    has_digit = any(map(str.isdigit, value))
    is_file = len(names) > 1 and names[-1].isalpha() and names[-1].islower() and len(names[-1]) <= 4
    is_name = is_named and ("-" not in value or value.count("-") < 2)
    return is_code and (is_file or (not has_digit and (len(names) > 1 or is_name)))


def is_ordinary(value: str, is_literal: bool) -> bool:
    """Whether this describes a secret, as "required" does."""
    lower = value.lower()
    is_word = not is_literal and lower.replace("-", "").removesuffix("'s").isalpha()
    is_shaped_so = lower.startswith(_ORDINARY_STARTS) or lower.endswith((*_ORDINARY_ENDS, "'s"))
    return lower in _ORDINARY or (is_word and is_shaped_so)


def looks_secret(value: str, kind: str) -> bool:
    """Whether the value is unlike any word, number or date."""
    if " " in value or len(value) < (6 if kind == PASSWORD else 10):
        return kind == PASSWORD and value.isdigit() and len(value) >= 4
    if len(value) > _LONGEST_NAME:
        return True
    if not any(map(str.isalpha, value.removeprefix("v"))):  # a number, a date or a version
        return value.isdigit() and (kind == PASSWORD or len(value) >= 16)
    number, _, unit = value.partition("-")
    if number.isdigit() and unit.isalpha() and unit.islower():  # 16-character
        return False
    if digits := sum(map(str.isdigit, value)):
        is_name = digits < 4 and value.islower() and not value.isalnum()  # orders-v2, cl100k_base
        is_name &= sum(not part.strip("0123456789").isalpha() for part in value.split("-")) < 2
        return kind == PASSWORD or not is_name
    if kind == PASSWORD:
        return any(sign in value.rstrip("!") for sign in "!@#$%^&*+") or (
            value.count("-") >= 2 and not is_ordinary(value, False)
        )
    return len(value) >= 24 and value.isalpha() and value.islower()
