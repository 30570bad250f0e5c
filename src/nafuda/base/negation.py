"""Which parts of a text are negated, as far as the commonest words of some languages show it."""

import re
from itertools import takewhile

_NEGATION = (
    r"(?i)n['’]t\b|\bn['’]\w|\b(no|not|never|neither|nor|none|cannot|(do|does|did|is|ca|wo|should|must)nt"
    r"|avoid\w*|skip|stop|cancel|abort|postpone|refrain|hold off|without|except|instead of|rather than"
    r"|nicht|kein\w*|nie|niemals|ohne|statt|ne|pas|jamais|sans|nunca|sin|n[aã]o|sem|non|senza|niet|geen|zonder"
    r"|jangan|tidak|tanpa|не|нет|без|нельзя)\b"
    r"|ない|なく|なし|ません|[せさ]ず|やめ|禁止|不[要用必能需]|别|無需|无需|勿|않|말고|[지진] ?마|없이"
)
_CLAUSE_END = r"(?i)[,;:.!?](?=\s|$)|[\n()—–、。，；！？]| - |\b(?:but|aber|sondern|mais|pero|sino)\b"
# Commas that end no clause: round an aside, as in "do not, for now, deploy", and in "don't build, tag or deploy".
_INNER_COMMAS = r"(?i)(?:\bnot|\bnever|n['’]t),[^,.;!?\n]{1,40},|(?:,(?: [\w-]+){1,3}){1,9},? n?or\b"
# What comes before one of these is not reached by a negation in it or after it.
_SUBCLAUSE = (
    r"(?i)\b(?=(?:and|so|because|since|as|that|which|if|when|without|except|instead of|rather than)\b)"
)


def is_negated(text: str) -> bool:
    return bool(re.search(_NEGATION, text))


def affirmed(text: str, phrase: str = "") -> str:
    """Return the text without its negated clauses. Words of the phrase, such as "won't load", negate nothing."""
    own = _negations(phrase)
    text = re.sub(_INNER_COMMAS, lambda match: match[0].replace(",", ""), text)
    clauses = (re.split(_SUBCLAUSE, clause) for clause in re.split(_CLAUSE_END, text))
    return "\n".join("".join(takewhile(lambda part: _negations(part) <= own, parts)) for parts in clauses)


def _negations(text: str) -> set[str]:
    return {match[0].lower().replace("’", "'") for match in re.finditer(_NEGATION, text)}
