"""Secrets that are known by their label: DB_PASSWORD=..., "token": "...", a header, or "the password is ...".

The more surely the label is being given a value, the less the value need look like a secret. After KEY=
almost anything is one. In a sentence it must be unlike a word, a name in code or a place to look.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from nafuda.base.secrets.values import (
    PASSWORD,
    TOKEN,
    Span,
    find_value,
    has_digit,
    is_description,
    is_placeholder,
    is_reference,
    looks_secret,
    word_list,
)

# How a label begins, the pattern of its endings, and the kind of secret that it names.
_LABELS = [
    ("pass", "(words|word|wd|phrase|code|wort|e)?", PASSWORD),
    ("pw", "d?", PASSWORD),
    ("secret", "", TOKEN),
    ("token", "", TOKEN),
    ("key", "", TOKEN),
    ("cred", "(entials|ential|s)?", PASSWORD),
    ("authorization", "", TOKEN),
    ("bearer", "", TOKEN),
    ("login", "", PASSWORD),
    ("contraseña", "", PASSWORD),
    ("senha", "", PASSWORD),
    ("пароль", "", PASSWORD),
]
_CJK_LABELS = {
    "パスワード": PASSWORD, "パスフレーズ": PASSWORD, "暗証番号": PASSWORD, "合言葉": PASSWORD,
    "トークン": TOKEN, "シークレット": TOKEN, "apiキー": TOKEN, "アクセスキー": TOKEN,
    "密码": PASSWORD, "密碼": PASSWORD, "密钥": TOKEN, "비밀번호": PASSWORD,
}  # fmt: skip
_PASSWORD_FLAGS = [
    ("curl ", " -u "),
    ("curl ", " --user "),
    ("mysql", " -p"),
    ("sshpass", " -p "),
    ("docker login", " -p "),
    ("redis-cli", " -a "),
]
_SQL_CLAUSES = (" password '", " identified by '")

# The rest of a name that still holds the secret itself: TOKEN_PROD2, but not tokenizer or password_file.
_NAME_PART = "(key|base|value|prod|production|staging|dev|test|old|new)?"
_NAME_SUFFIX = rf"(?ai){_NAME_PART}([_-]{_NAME_PART})*\d*(?![\w-])"
_AFTER_NAME = r"""["'`*\]\\]*+[ \t]*+"""
_ASSIGNMENT = rf"{_AFTER_NAME}(?!==|::)([:=：][=>：]*+(?:\*\* )?[ \t]*)"
_XML_CONTENT = rf"(?s){_AFTER_NAME}>(?=([^<]++)).*?\1</"  # another tag may come before the closing one
_AUTH_SCHEME = r"""["']*(bearer|basic|token|bot|apikey) """

_MAX_REACH_CHARS = 120  # from a label to its value
_MAX_REACH_WORDS = 14


def find(text: str) -> Iterator[Span]:
    """Yield each secret that has a label."""
    lower = text.replace("İ", "i").lower()  # the one letter that grows, which would shift every position
    for beginning, endings, kind in _LABELS:
        done = 0
        for label in _find_all(beginning, lower, endings):
            if label.start() >= done and (span := _after_label(text, label, kind)):
                done = span[1]
                yield span
    for name, kind in _CJK_LABELS.items():
        yield from filter(
            None, (_after_particle(text, label.end(), kind) for label in _find_all(name, lower))
        )
    for program, flag in _PASSWORD_FLAGS:
        if program in text:
            yield from filter(None, (_in_command(text, program, match) for match in _find_all(flag, text)))
    for clause in _SQL_CLAUSES:
        yield from filter(None, (_in_sql(text, match) for match in _find_all(clause, lower)))


def _find_all(literal: str, text: str, followed_by: str = "") -> Iterator[re.Match[str]]:
    """Like `re.finditer`, but compile nothing unless the text has the literal."""
    if literal in text:
        yield from re.finditer(re.escape(literal) + followed_by, text)


def _after_label(text: str, label: re.Match[str], kind: str) -> Span | None:
    """Return the value that a label is given. `label` is a match in the text in lower case."""
    start, end = label.span()
    reach = end + _MAX_REACH_CHARS
    before, is_upper = label.string[max(start - 16, 0) : start], text[start:end].isupper()
    if not (suffix := re.compile(_NAME_SUFFIX).match(text, end, reach)):
        return None
    end = suffix.end()
    if label[0] == "login":
        return _in_sentence(text, end, kind, only_after="/")
    if label[0] == "key" and before.endswith(("the ", "my ", "our ")):  # most such keys open nothing
        span = _in_sentence(text, end, kind)
        return span if span and span[1] - span[0] >= 20 and text[span[0] : span[1]].isalnum() else None
    if not _names_a_secret(label[0], before, is_upper):
        return None
    if operator := re.compile(_ASSIGNMENT).match(text, end, reach):
        return _in_assignment(text, operator, kind, is_upper)
    if content := re.compile(_XML_CONTENT).match(text, end, reach):
        return _in_xml(content, kind)
    if label[0] == "authorization":
        return None
    return _in_sentence(text, end, kind) or _before_label(text, start, kind)


def _names_a_secret(label: str, before: str, is_upper: bool) -> bool:
    """Return whether the label, after the text `before`, is not some other sense of the word."""
    if label == "key":
        is_variable = is_upper and before.endswith("_") and not before[:-1].endswith(word_list("public keys"))
        return is_variable or before.rstrip(" _-").endswith(word_list("secret keys"))
    if label == "pass":  # not "tests pass: 12"
        return before.endswith("_") or "user:" in before or ("user" in before and before.endswith(", "))
    if label == "passe":
        return before.endswith("mot de ")
    if label in ("pw", "pwd"):
        return not before[-1:].isalpha()
    return not before.endswith("[")


def _in_assignment(text: str, operator: re.Match[str], kind: str, is_upper: bool) -> Span | None:
    at, is_unspaced = operator.end(), operator[1] == "="
    scheme = re.match(_AUTH_SCHEME, text[at : at + 8].lower())
    start, end, is_quoted = find_value(text, at + scheme.end() if scheme else at)
    value = text[start:end]
    # To a shell, what follows NAME= is no word and no name in code.
    is_literal = is_quoted or (is_unspaced and is_upper and "(" not in value and "[" not in value)
    if is_reference(value, is_literal):
        return None
    if kind == TOKEN:
        is_encoded = bool(scheme) and not value[1:].islower()
        is_sure = (is_encoded or is_literal) and len(value) >= 8 and " " not in value and not value.isdigit()
    else:
        ends_line = not text[end : end + 8].partition("\n")[0].strip(" \r")
        is_sure = (is_literal or is_unspaced or ends_line) and len(value) >= 3
    is_secret = (is_sure and not is_description(value, is_literal)) or looks_secret(value, kind)
    return (start, end, kind) if is_secret else None


def _in_xml(content: re.Match[str], kind: str) -> Span | None:
    value = content[1]
    is_sure = kind == PASSWORD and " " not in value and not is_description(value, is_literal=True)
    is_secret = (is_sure or looks_secret(value, kind)) and not is_reference(value, is_literal=True)
    return (*content.span(1), kind) if is_secret else None


def _in_sentence(text: str, at: int, kind: str, only_after: str = "") -> Span | None:
    """Return a value straight after the label, or a few words on, after a connector such as "is"."""
    line = text[at : at + _MAX_REACH_CHARS].partition("\n")[0]
    words = list(re.finditer(r"\S+", line))[:_MAX_REACH_WORDS]
    previous = ""
    if words and words[0].start() == 0:  # what is attached to the label
        attached = words.pop(0)[0]
        if attached in ("'s", "’s"):
            previous = "to"
        elif attached.strip("\"'`*"):
            return None
    connectors = word_list("connectors")
    for match in words:
        word, position = match[0], at + match.start()
        if (previous == only_after) if only_after else (previous in connectors or previous[-1:] in ("", ":")):
            start, end, is_quoted = find_value(text, position)
            value = text[start:end]
            if is_placeholder(value) and value.lower() != "password":
                return None
            is_name = value.istitle() and value.isalpha()
            is_set_off = is_quoted or word == value + "." or (match is words[-1] and not is_name)
            is_literal = is_quoted and text[position] != "`"
            if _is_stated_secret(value, kind, previous, is_set_off) and not is_reference(value, is_literal):
                return start, end, kind
        leads_on = previous or word[0] == "(" or word.lower() in connectors + word_list("qualifiers")
        if not leads_on or word in word_list("verbs of moving") or word.endswith((".", "!", "?", ";")):
            return None
        previous = word.lower()
    return None


def _is_stated_secret(value: str, kind: str, connector: str, is_set_off: bool) -> bool:
    """Judge a value in a sentence. Even a plain word counts if it is quoted or last, and follows "is"."""
    if looks_secret(value, kind) and (connector or not value.replace("-", "").isalpha()):
        return True
    is_stated = kind == PASSWORD and connector in ("is", "was", "now") and is_set_off
    return is_stated and len(value) >= 5 and not is_description(value)


def _before_label(text: str, at: int, kind: str) -> Span | None:
    """Return the value in "use ... as the password" or "... is the staging password"."""
    since = max(at - _MAX_REACH_CHARS, 0)
    for connector in (" as the ", " is the ", " as your ", " is my ", " is our "):
        head, found, between = text[since:at].rpartition(connector)
        if found and between.count(" ") <= 2 and "." not in between:
            last_word = "".join(head.split()[-1:])
            start, end, _ = find_value(text, since + len(head) - len(last_word))
            value = text[start:end]
            if has_digit(value) and looks_secret(value, kind) and not is_reference(value):
                return start, end, kind
    return None


def _after_particle(text: str, at: int, kind: str) -> Span | None:
    """Return the ASCII value after a Japanese, Chinese or Korean label and its particle."""
    if remark := re.match(r"[（(][^）)]*[）)]", text[at : at + 24]):
        at += remark.end()
    particle = re.match("[はをがも是为為는은:：=、 　]+|(?=[「『])", text[at : at + 12])
    if not particle:
        return None
    start, end, _ = find_value(text, at + particle.end())
    value = text[start:end]
    is_stated = kind == PASSWORD and text.startswith(("です", "」", "。"), end) and len(value) >= 4
    is_secret = looks_secret(value, kind) or (is_stated and not is_description(value))
    return (start, end, kind) if is_secret and value.isascii() and not is_reference(value) else None


def _in_command(text: str, program: str, flag: re.Match[str]) -> Span | None:
    line = text[max(flag.start() - 2 * _MAX_REACH_CHARS, 0) : flag.start() + 1].rpartition("\n")[2]
    if program not in line or not _are_arguments(line.rpartition(program.rstrip())[2]):
        return None
    start, end, _ = find_value(text, flag.end())
    if program == "curl ":  # user:password
        start = text.find(":", start, end) + 1 or end
    value = text[start:end]
    is_port_mapping = ":" in value and value.replace(":", "").isdigit()
    return None if is_port_mapping or is_placeholder(value) else (start, end, PASSWORD)


def _are_arguments(between: str) -> bool:
    """Return whether the text between a program's name and a flag is of one command, not prose or another."""
    unquoted = "".join(re.split("['\"]", between)[::2])
    pairs = pairwise(f"program{unquoted}".split())
    return sum(word.rstrip(",;").isalpha() for previous, word in pairs if not previous.startswith("-")) <= 1


def _in_sql(text: str, clause: re.Match[str]) -> Span | None:
    start, end, is_quoted = find_value(text, clause.end() - 1)
    is_statement = text[clause.start() + 1 : clause.start() + 3].isupper() or text.startswith("';", end)
    is_secret = is_quoted and is_statement and not is_placeholder(text[start:end])
    return (start, end, PASSWORD) if is_secret else None
