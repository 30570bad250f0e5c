"""Secrets that are called so: DB_PASSWORD=..., "token": "...", a header, or "the password is ...".

The more surely the label is being given a value, the less the value need look like a secret. After KEY=
almost anything is one. In a sentence it must be unlike a word, a name in code or a place to look.
"""

from __future__ import annotations

from collections.abc import Iterator

from nafuda.base.secret_shapes import ALNUM, PASSWORD, TOKEN, Span, hits, is_stand_in
from nafuda.base.secret_values import extent, is_ordinary, is_reference, looks_secret

_LABELS = {
    "pass": PASSWORD, "pw": PASSWORD, "secret": TOKEN, "token": TOKEN, "key": TOKEN, "cred": PASSWORD,
    "authorization": TOKEN, "bearer": TOKEN, "login": PASSWORD,
    "contraseña": PASSWORD, "senha": PASSWORD, "пароль": PASSWORD,
}  # fmt: skip
_ENDINGS = {
    "pass": ("words", "word", "wd", "phrase", "code", "wort", "e", ""), "pw": ("d", ""),
    "cred": ("entials", "ential", "s", ""),
}  # fmt: skip
_EASTERN_LABELS = {
    "パスワード": PASSWORD, "パスフレーズ": PASSWORD, "暗証番号": PASSWORD, "合言葉": PASSWORD,
    "トークン": TOKEN, "シークレット": TOKEN, "apiキー": TOKEN, "アクセスキー": TOKEN,
    "密码": PASSWORD, "密碼": PASSWORD, "密钥": TOKEN, "비밀번호": PASSWORD,
}  # fmt: skip
_SECRET_KEYS = (
    "api", "access", "secret", "private", "signing", "encryption", "license", "master", "auth", "account",
    "app", "admin", "service", "deploy", "aws", "stripe", "openai", "anthropic",
)  # fmt: skip
_OPEN_KEYS = (
    "public", "cache", "primary", "foreign", "sort", "partition", "storage", "routing", "project", "object",
    "lock", "idempotency",
)  # fmt: skip
_NAME_TAILS = {"key", "base", "value", "prod", "production", "staging", "dev", "test", "old", "new", ""}
_SCHEMES = ("bearer ", "basic ", "token ", "bot ", "apikey ")
_LINKS = {
    "is", "was", "are", "be", "to", "now", "still", "always", "just", "currently", "=", ":", "->", "/",
    "-", "–", "—", "→", "=>", "ist", "est", "es", "é",
}  # fmt: skip
_LEADS = _LINKS | {
    "for", "of", "on", "in", "at", "has", "will", "should", "changed", "set", "rotated", "we", "i",
    "you", "that", "here", "there", "used",
}  # fmt: skip
# What follows these is where a secret is kept.
_PLACING = {"moved", "migrated", "copied", "sent", "passed", "written", "saved", "added"}
_PASSWORD_FLAGS = {
    "curl ": (" -u ", " --user "), "mysql": (" -p",), "sshpass": (" -p ",), "docker login": (" -p ",),
    "redis-cli": (" -a ",),
}  # fmt: skip
_SQL_CLAUSES = (" password '", " identified by '")
_REACH = 120
_WORDS = 14


def find(text: str) -> Iterator[Span]:
    lower = text.lower()
    if len(lower) != len(text):  # the one letter that grows, which would shift every position
        lower = text.replace("İ", "i").lower()
    for stem, kind in _LABELS.items():
        done = 0
        for at in hits(lower, stem) if stem in lower else ():
            if at >= done and (span := _labelled(text, lower, at, stem, kind)):
                done = span[1]
                yield span
    if not text.isascii():
        for label, kind in _EASTERN_LABELS.items():
            yield from filter(
                None, (_after_particle(text, at + len(label), kind) for at in hits(lower, label))
            )
    for program, flags in _PASSWORD_FLAGS.items():
        if program in text:
            yield from _in_command(text, program, flags)
    for clause in _SQL_CLAUSES:
        for at in hits(lower, clause):
            start, end, is_quoted = extent(text, at + len(clause) - 1)
            is_statement = text[at + 1 : at + 3].isupper() or text.startswith("';", end)
            if is_quoted and is_statement and not is_stand_in(text[start:end]):
                yield start, end, PASSWORD


def _labelled(text: str, lower: str, at: int, stem: str, kind: str) -> Span | None:
    label = stem + next(each for each in _ENDINGS.get(stem, ("",)) if lower.startswith(each, at + len(stem)))
    before, is_capitals = lower[max(at - 16, 0) : at], text[at : at + len(label)].isupper()
    end = at + len(label)
    rest = text[end : end + _REACH]
    tail = rest[: len(rest) - len(rest.lstrip(ALNUM + "_-"))]
    if not _NAME_TAILS.issuperset(tail.lower().rstrip("0123456789").replace("-", "_").split("_")):
        return None  # tokenizer, password_file
    if label == "login":
        return _in_sentence(text, end + len(tail), kind, {"/"})
    if label == "key" and before.endswith(("the ", "my ", "our ")):  # most such keys open nothing
        span = _in_sentence(text, end + len(tail), kind, _LINKS)
        return span if span and span[1] - span[0] >= 20 and text[span[0] : span[1]].isalnum() else None
    if not _names_a_secret(label, before, is_capitals):
        return None
    sign = rest[len(tail) :].lstrip("\"'`*]\\").lstrip(" \t")
    if sign.startswith(("=", ":", "：")) and not sign.startswith(("==", "::")):
        value = sign.removeprefix(":").lstrip("=>：").removeprefix("** ").lstrip(" \t")
        is_tight = sign[0] == "=" and len(sign) - len(value) == 1
        return _assigned(text, end + len(rest) - len(value), kind, is_tight, is_capitals)
    if sign.startswith(">") and (value := sign[1:].partition("<")[0]) and f"{value}</" in sign:  # in XML
        start = end + len(rest) - len(sign) + 1
        is_sure = kind == PASSWORD and " " not in value and not is_ordinary(value, True)
        found = (is_sure or looks_secret(value, kind)) and not is_reference(value, True)
        return (start, start + len(value), kind) if found else None
    if label == "authorization":
        return None
    return _in_sentence(text, end + len(tail), kind, _LINKS) or _before_label(text, at, kind)


def _names_a_secret(label: str, before: str, is_capitals: bool) -> bool:
    if label == "key":
        is_variable = is_capitals and before.endswith("_") and not before[:-1].endswith(_OPEN_KEYS)
        return is_variable or before.rstrip(" _-").endswith(_SECRET_KEYS)
    if label == "pass":  # not "tests pass: 12"
        return before.endswith("_") or "user:" in before or ("user" in before and before.endswith(", "))
    if label == "passe":
        return before.endswith("mot de ")
    return not (before[-1:].isalpha() if label in ("pw", "pwd") else before.endswith("["))


def _assigned(text: str, at: int, kind: str, is_tight: bool, is_capitals: bool) -> Span | None:
    opening = text[at : at + 8].lower()
    scheme = next((each for each in _SCHEMES if opening.lstrip("\"'").startswith(each)), "")
    start, end, is_quoted = extent(text, at + (opening.index(scheme) + len(scheme) if scheme else 0))
    value = text[start:end]
    # To a shell, what follows NAME= is no word and no name in code.
    is_literal = is_quoted or (is_tight and is_capitals and "(" not in value and "[" not in value)
    if is_reference(value, is_literal):
        return None
    if kind == TOKEN:
        is_encoded = bool(scheme) and not value[1:].islower()
        is_sure = (is_encoded or is_literal) and len(value) >= 8 and " " not in value and not value.isdigit()
    else:
        is_last = not text[end : end + 8].partition("\n")[0].strip(" \r")
        is_sure = (is_literal or is_tight or is_last) and len(value) >= 3
    found = (is_sure and not is_ordinary(value, is_literal)) or looks_secret(value, kind)
    return (start, end, kind) if found else None


def _in_sentence(text: str, at: int, kind: str, links: set[str]) -> Span | None:
    """A value straight after the label, or a few words on, after one of the `links` such as "is"."""
    words = text[at : at + _REACH].partition("\n")[0].split(maxsplit=_WORDS)[:_WORDS]
    previous = ""
    if words and text.startswith(words[0], at):  # what clings to the label
        at += len(clinging := words.pop(0))
        if clinging in ("'s", "’s"):
            previous = "to"
        elif clinging.strip("\"'`*"):
            return None
    for number, word in enumerate(words, 1):
        at = text.index(word, at)
        if previous in links or (links is _LINKS and previous[-1:] in ("", ":")):
            start, end, is_quoted = extent(text, at)
            value = text[start:end]
            if is_stand_in(value) and value.lower() != "password":
                return None
            is_said = kind == PASSWORD and previous in ("is", "was", "now")
            is_last = (
                number == len(words) and not (value.istitle() and value.isalpha())
            ) or word == value + "."
            is_plain = (
                is_said and (is_quoted or is_last) and len(value) >= 5 and not is_ordinary(value, False)
            )
            is_odd = looks_secret(value, kind) and (previous != "" or not value.replace("-", "").isalpha())
            if (is_plain or is_odd) and not is_reference(value, is_quoted and text[at] != "`"):
                return start, end, kind
        if word in _PLACING:
            return None
        if word.endswith((".", "!", "?", ";")) or not (previous or word.lower() in _LEADS or word[0] == "("):
            return None
        previous, at = word.lower(), at + len(word)
    return None


def _before_label(text: str, at: int, kind: str) -> Span | None:
    """As in "use ... as the password" and "... is the staging password"."""
    since = max(at - _REACH, 0)
    for backend in (" as the ", " is the ", " as your ", " is my ", " is our "):
        head, with_backend, between = text[since:at].rpartition(backend)
        if with_backend and between.count(" ") <= 2 and "." not in between:
            start, end, _ = extent(text, since + len(head) - len("".join(head.split()[-1:])))
            value = text[start:end]
            if any(map(str.isdigit, value)) and looks_secret(value, kind) and not is_reference(value, False):
                return start, end, kind
    return None


def _after_particle(text: str, at: int, kind: str) -> Span | None:
    """In Japanese, Chinese and Korean, the value is the ASCII after the label and its particle."""
    if text.startswith(("（", "("), at):
        at += text[at : at + 24].replace("）", ")").find(")") + 1
    rest = text[at : at + 12]
    value = rest.lstrip("はをがも是为為는은:：=、 　")
    if value == rest and not rest.startswith(("「", "『")):
        return None
    start, end, _ = extent(text, at + len(rest) - len(value))
    value = text[start:end]
    is_stated = kind == PASSWORD and text.startswith(("です", "」", "。"), end) and len(value) >= 4
    found = looks_secret(value, kind) or (is_stated and not is_ordinary(value, False))
    return (start, end, kind) if found and value.isascii() and not is_reference(value, False) else None


def _in_command(text: str, program: str, flags: tuple[str, ...]) -> Iterator[Span]:
    for flag in flags:
        for at in hits(text, flag):
            line = text[max(at - 2 * _REACH, 0) : at + 1].rpartition("\n")[2]
            if program in line and _are_arguments(line.rpartition(program.rstrip())[2]):
                start, end, _ = extent(text, at + len(flag))
                if program == "curl ":  # user:password
                    start = text.find(":", start, end) + 1 or end
                value = text[start:end]
                is_port_mapping = ":" in value and value.replace(":", "").isdigit()
                if not (is_stand_in(value) or is_port_mapping):
                    yield start, end, PASSWORD


def _are_arguments(between: str) -> bool:
    """Whether what stands between a program's name and a flag is of one command, and not prose or another."""
    unquoted = "".join(between.replace("'", '"').split('"')[::2])
    words = f"program{unquoted}".split()
    unflagged = (word for last, word in enumerate(words[1:]) if not words[last].startswith("-"))
    return sum(word.rstrip(",;").isalpha() for word in unflagged) <= 1
