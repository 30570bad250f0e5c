"""What a text claims, as far as words alone can tell: what it is about, which values it gives, what it denies."""

import re
from collections.abc import Iterator
from functools import lru_cache

from nafuda.base.record import Record
from nafuda.base.stemmer import stem
from nafuda.base.words import STOP_WORDS, fold, is_unspaced, parts
from nafuda.review import lexicon

NUMBER, NAME, CODE = "number", "name", "code"
_NEGATOR = "negator"
_MAX_CHARACTERS = 1000  # a longer note is judged by its beginning

_SPACED = [phrase for phrase in lexicon.PHRASES if phrase[0].isascii()]
_UNSPACED = [phrase for phrase in lexicon.PHRASES if phrase not in _SPACED]
# Each list is behind one test, so that most places in a text are passed over at once.
_PHRASE = re.compile(
    rf"\b(?=[a-z])(?:({')|('.join(_SPACED)}))\b|(?![ -~])(?:({')|('.join(_UNSPACED)}))", re.IGNORECASE
)
_MEANT = [lexicon.PHRASES[phrase] for phrase in _SPACED + _UNSPACED]
# Japanese grammar is written in hiragana, so what lies between is its content.
_HIRAGANA = re.compile("[\u3041-\u309f]+")
_CLAUSE_END = re.compile(
    r"[.!?:,](?:\s|$)|[;()\n。、，—]| - |\b(?:because|since|so|but|unless|otherwise|or else|except|if)\b"
)
# "It will not start unless X" is another way to say that it needs X.
_ONLY_IF = re.compile(r"(?:n['’]t|not|never)\b[^,.;]*\b(?:unless|until)\b", re.IGNORECASE)
_TOKEN = re.compile(r"[a-zA-Z0-9]+(?:(?:[-_./:@'’]|,(?=\d{3}))[a-zA-Z0-9]+)*(?![a-zA-ZÀ-ɏ])|[^\W0-9]+")
_QUANTITY = re.compile(r"v?(\d[\d.,:-]*)(?:\.x|-?([a-z]{1,7}))?")
_VERBS = frozenset(("is", "are", "was", "were", "has", "have", "must", "should", "can", "does", "will"))
# After one of these, a sentence's first word is the answer to a question, and not what the sentence is about.
_ANSWERS = re.compile(
    r"(?:owns|maintains|leads|approves|reviews|manages|handles|is (?:the|our|on[- ]call))\b", re.IGNORECASE
)


class Word(Record):
    meaning: str  # the same for its synonyms
    root: str  # the same for its forms
    spelling: str
    clause: int
    choice: str | None  # what it is a value of: NUMBER, NAME, CODE, or a group of the lexicon
    light: bool
    leads: bool  # it is part of what the text opens with: usually the subject


class Claim(Record):
    words: dict[str, Word]  # by meaning, in order
    denials: dict[int, str]  # the clauses that are negated, each with the word that does it

    def denies(self, meaning: str) -> bool:
        return self.words[meaning].clause in self.denials


@lru_cache(maxsize=20_000)
def read(text: str) -> Claim:
    plain = _PHRASE.sub(lambda found: _MEANT[(found.lastindex or 1) - 1], text[:_MAX_CHARACTERS])
    claim = Claim({}, {})
    for number, clause in enumerate(_CLAUSE_END.split(_HIRAGANA.sub(" ", plain))):
        for word in _words(_TOKEN.findall(clause), number):
            if word.choice != _NEGATOR:
                claim.words.setdefault(word.meaning, word)
            elif claim.denials.pop(number, None) is None:
                claim.denials[number] = word.spelling
    if _ONLY_IF.search(plain):
        claim.denials.clear()
    return claim


def _words(tokens: list[str], clause: int) -> Iterator[Word]:
    leads, is_unit = clause == 0, False
    for at, token in enumerate(tokens):
        lower = fold(token)
        following = tokens[at + 1].lower() if at + 1 < len(tokens) else ""
        if is_unit:
            is_unit = False
        elif quantity := _QUANTITY.fullmatch(lexicon.NUMBER_WORDS.get(lower, lower)):
            is_unit = not quantity[2] and following in lexicon.SECONDS
            amount = _amount(quantity[1], following if is_unit else quantity[2])
            labels = leads and not is_unit and at > 0 and _is_label(tokens[at - 1], following)
            spelling = f"{token} {following}" if is_unit else token
            yield Word(amount, amount, spelling, clause, None if labels else NUMBER, False, labels)
        else:
            answers = at == 0 and bool(_ANSWERS.match(" ".join(tokens[1:4])))
            leads = leads and not answers
            kind = None if leads else _kind(token, opens=at == 0 and not answers)
            for meaning, root, choice, light in _senses(token):
                leads = leads and not light and choice != _NEGATOR
                choice = choice or (None if light else kind)
                yield Word(meaning, root, token, clause, choice, light, leads)
            leads = leads and lower not in _VERBS and not (at > 0 and lower in STOP_WORDS) and at < 3


def _kind(token: str, *, opens: bool) -> str | None:
    """What an unknown word is a value of, by its looks. A clause `opens` with a capital whatever the word."""
    if any(letter.isdigit() or letter in "/_.@" for letter in token):
        return CODE
    return NAME if token[0].isupper() and not token.isupper() and not opens else None


def _is_label(before: str, after: str) -> bool:
    """Whether the number between these words picks out the subject, as in "Shard 3 is"."""
    measured = before.lower() in ("port", "version") or before.lower() in lexicon.CHOICE_OF
    return not measured and (after in _VERBS or (after.endswith("s") and not before.endswith("s")))


def _amount(digits: str, unit: str | None) -> str:
    digits = digits.replace(",", "").removesuffix(":00").lstrip("0") or "0"
    if unit in lexicon.SECONDS and digits.isdecimal() and len(digits) < 12:
        return f"{int(digits) * lexicon.SECONDS[unit]:g}s"
    return digits + (unit if unit in ("am", "pm") else "")


@lru_cache(maxsize=50_000)
def _senses(token: str) -> tuple[tuple[str, str, str | None, bool], ...]:
    """The meaning and root of each word in the token, what it is a value of, and whether it is light."""
    pieces = parts(token)
    whole = "".join(pieces)
    is_code = any(letter.isdigit() for letter in whole) or lexicon.meaning(whole) in lexicon.CHOICE_OF
    if pieces and is_code and not is_unspaced(pieces[0]):
        pieces = [whole]
    senses: list[tuple[str, str, str | None, bool]] = []
    for piece in pieces:
        meaning, root = lexicon.meaning(piece), lexicon.root(piece)
        if len(pieces) == 1 and stem(piece) in lexicon.NEGATORS:
            senses.append((meaning, root, _NEGATOR, False))
        elif choice := lexicon.CHOICE_OF.get(meaning) if len(pieces) == 1 else None:
            senses.append((meaning, root, choice, piece in STOP_WORDS))
        elif piece not in STOP_WORDS:
            senses.append((meaning, root, None, stem(piece) in lexicon.LIGHT))
    return tuple(senses)
