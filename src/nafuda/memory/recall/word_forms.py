"""Forms of a word that stemming does not bring together."""

from nafuda.base.stemmer import stem

_IRREGULAR = """
become became, begin began begun, bend bent, blow blew blown, break broke broken, bring brought, build built,
burn burnt, buy bought, catch caught, child children, choose chose chosen, come came, deal dealt, dig dug,
draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
fight fought, find found, fly flew flown, foot feet, forbid forbade forbidden, forget forgot forgotten,
freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard,
hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, learn learnt, lend lent,
lose lost, make made, man men, mean meant, meet met, mouse mice, override overrode overridden,
overwrite overwrote overwritten, pay paid, rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden,
run ran, say said, see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
shrink shrank shrunk, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, spin spun,
stand stood, steal stole stolen, stick stuck, swim swam swum, take took taken, teach taught, tell told,
think thought, throw threw thrown, understand understood, wake woke woken, wear wore worn, win won,
woman women, write wrote written
"""
_FAMILIES = [tuple(map(stem, family.split())) for family in _IRREGULAR.split(",")]
_FORMS = {form: family for family in _FAMILIES for form in family}
_SHORTEST, _SHARED = 4, 6
_ENDING = 2  # letters, of a word in a language that has no stemmer here
_SHORT_HASHES = range(7, 13)


def irregular_forms(term: str) -> tuple[str, ...]:
    """The term, with its irregular forms: buy and bought."""
    return _FORMS.get(term, (term,))


def akin(term: str) -> tuple[str, ...]:
    """Terms that begin as this one does, and so may be related: auth and authentication, or a late typo."""
    if len(term) < _SHORTEST or term.isdigit():
        return ()
    if not term.isascii():
        return (_root(term) + "*",)
    if not term.isalpha():  # sha256 and sha256sum, or a commit's hash at two lengths
        return (term + "*", *(term[:end] for end in _SHORT_HASHES if end < len(term)))
    return (term[:_SHARED] + "*", *(term[:end] for end in range(_SHORTEST, min(len(term), _SHARED))))


def stands_for(term: str, other: str) -> bool:
    """Whether an akin term is this one cut short, written out or with another ending, and not so by accident."""
    if not term.isascii() and len(other) <= len(term) + _ENDING:
        return True
    return other.startswith(term) or (len(other) >= _SHARED and term.startswith(other))


def _root(term: str) -> str:
    return term[: max(len(term) - _ENDING, _SHORTEST - 1)]
