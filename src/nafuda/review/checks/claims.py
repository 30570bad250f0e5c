"""Parsing a text into a claim: its subject, the values that it gives, and what it denies, judged by words alone."""

import re
from collections.abc import Iterator
from functools import lru_cache

from nafuda.base.record import Record
from nafuda.base.stemmer import stem
from nafuda.base.words import STOP_WORDS, fold, is_unspaced, parts
from nafuda.review.checks import lexicon

MAX_CHARACTERS = 1000  # a longer note is judged by its beginning

# The kinds of value, besides the lexicon's groups of choices.
NUMBER, NAME, CODE = "number", "name", "code"
_NEGATOR = "negator"

_SPACED = [phrase for phrase in lexicon.PHRASES if phrase[0].isascii()]
_UNSPACED = [phrase for phrase in lexicon.PHRASES if phrase not in _SPACED]
# Each phrase is one group. Each list is behind one lookahead, so that most positions are skipped at once.
_PHRASE = re.compile(
    rf"\b(?=[a-z])(?:({')|('.join(_SPACED)}))\b|(?![ -~])(?:({')|('.join(_UNSPACED)}))", re.IGNORECASE
)
_REPLACEMENTS = [lexicon.PHRASES[phrase] for phrase in _SPACED + _UNSPACED]
# Japanese grammar is written in hiragana, so what lies between is its content.
_HIRAGANA = re.compile("[\u3041-\u309f]+")
_CLAUSE_END = re.compile(
    r"[.!?:,](?:\s|$)|[;()\n。、，—]| - |\b(?:because|since|so|but|unless|otherwise|or else|except|if)\b"
)
# "It will not start unless X" is another way to say that it needs X.
_ONLY_IF = re.compile(r"(?:n['’]t|not|never)\b[^,.;]*\b(?:unless|until)\b", re.IGNORECASE)
_TOKEN = re.compile(r"[a-zA-Z0-9]+(?:(?:[-_./:@'’]|,(?=\d{3}))[a-zA-Z0-9]+)*(?![a-zA-ZÀ-ɏ])|[^\W0-9]+")
_QUANTITY = re.compile(r"v?(\d[\d.,:-]*)(?:\.x|-?([a-z]{1,7}))?")
# In "Ana owns billing", the first word is a value, and not what the sentence is about.
_ROLE_VERB = re.compile(
    r"(?:owns|maintains|leads|approves|reviews|manages|handles|is (?:the|our|on[- ]call))\b", re.IGNORECASE
)


class Word(Record):
    """A word of a claim, with the part that it plays there."""

    meaning: str  # the same for its synonyms
    root: str  # the same for its forms
    spelling: str
    clause: int
    value_kind: str | None  # NUMBER, NAME, CODE or a group of choices, if the word is a value
    is_light: bool  # it says little about the topic, like "use" or "always"
    in_subject: bool  # it is part of what the text opens with


class Claim(Record):
    """A text, reduced to what a comparison needs."""

    words: dict[str, Word]  # by meaning, in order
    denials: dict[int, str]  # the negated clauses, each with the word that negates it

    def denies(self, meaning: str) -> bool:
        return self.words[meaning].clause in self.denials

    def negator_of(self, meaning: str) -> str:
        return self.denials.get(self.words[meaning].clause, "")


@lru_cache(maxsize=20_000)
def parse_claim(text: str) -> Claim:
    plain = _PHRASE.sub(lambda found: _REPLACEMENTS[(found.lastindex or 1) - 1], text[:MAX_CHARACTERS])
    claim = Claim({}, {})
    for number, clause in enumerate(_CLAUSE_END.split(_HIRAGANA.sub(" ", plain))):
        for word in _parse_clause(_TOKEN.findall(clause), number):
            if word.value_kind != _NEGATOR:
                claim.words.setdefault(word.meaning, word)
            elif claim.denials.pop(number, None) is None:  # two negators cancel out
                claim.denials[number] = word.spelling
    if _ONLY_IF.search(plain):
        claim.denials.clear()
    return claim


def _parse_clause(tokens: list[str], clause: int) -> Iterator[Word]:
    in_subject, has_unit = clause == 0, False
    for position, token in enumerate(tokens):
        lower = fold(token)
        following = tokens[position + 1].lower() if position + 1 < len(tokens) else ""
        if has_unit:  # this token is the unit of the number before it
            has_unit = False
        elif quantity := _QUANTITY.fullmatch(lexicon.NUMBER_WORDS.get(lower, lower)):
            has_unit = not quantity[2] and following in lexicon.SECONDS
            amount = _normalize_amount(quantity[1], following if has_unit else quantity[2])
            spelling = f"{token} {following}" if has_unit else token
            if in_subject and not has_unit and position > 0 and _is_label(tokens[position - 1], following):
                yield Word(amount, amount, spelling, clause, None, is_light=False, in_subject=True)
            else:
                yield Word(amount, amount, spelling, clause, NUMBER, is_light=False, in_subject=False)
        else:
            has_role = position == 0 and bool(_ROLE_VERB.match(" ".join(tokens[1:4])))
            in_subject = in_subject and not has_role
            guess = None if in_subject else _guess_value_kind(token, is_first=position == 0 and not has_role)
            for meaning, root, value_kind, is_light in _split_token(token):
                in_subject = in_subject and not is_light and value_kind != _NEGATOR
                value_kind = value_kind or (None if is_light else guess)
                yield Word(meaning, root, token, clause, value_kind, is_light, in_subject)
            if lower in lexicon.AUXILIARIES or (position > 0 and lower in STOP_WORDS) or position >= 3:
                in_subject = False


def _guess_value_kind(token: str, *, is_first: bool) -> str | None:
    """Classify an unknown word by its looks. A clause's first word has a capital whatever it is."""
    if any(letter.isdigit() or letter in "/_.@" for letter in token):
        return CODE
    return NAME if token[0].isupper() and not token.isupper() and not is_first else None


def _is_label(before: str, after: str) -> bool:
    """Return whether the number between these words identifies the subject, as in "Shard 3 is"."""
    is_value = before.lower() in ("port", "version") or before.lower() in lexicon.CHOICE_GROUP
    verb_follows = after in lexicon.AUXILIARIES or (after.endswith("s") and not before.endswith("s"))
    return verb_follows and not is_value


def _normalize_amount(digits: str, unit: str | None) -> str:
    digits = digits.replace(",", "").removesuffix(":00").lstrip("0") or "0"
    if unit in lexicon.SECONDS and digits.isdecimal() and len(digits) < 12:
        return f"{int(digits) * lexicon.SECONDS[unit]:g}s"
    return digits + (unit if unit in ("am", "pm") else "")


@lru_cache(maxsize=50_000)
def _split_token(token: str) -> tuple[tuple[str, str, str | None, bool], ...]:
    """Return the meaning, root, kind of value and lightness of each word in the token."""
    pieces = parts(token)
    whole = "".join(pieces)
    is_code = any(letter.isdigit() for letter in whole) or lexicon.meaning(whole) in lexicon.CHOICE_GROUP
    if pieces and is_code and not is_unspaced(pieces[0]):
        pieces = [whole]
    words: list[tuple[str, str, str | None, bool]] = []
    for piece in pieces:
        meaning, root = lexicon.meaning(piece), lexicon.root(piece)
        if len(pieces) == 1 and stem(piece) in lexicon.NEGATORS:
            words.append((meaning, root, _NEGATOR, False))
        elif len(pieces) == 1 and meaning in lexicon.CHOICE_GROUP:
            words.append((meaning, root, lexicon.CHOICE_GROUP[meaning], piece in STOP_WORDS))
        elif piece not in STOP_WORDS:
            words.append((meaning, root, None, stem(piece) in lexicon.LIGHT_WORDS))
    return tuple(words)
