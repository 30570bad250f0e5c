"""Forms of a word that stemming does not bring together: irregular inflections, and words with a common prefix."""

from pathlib import Path

from nafuda.base.stemmer import stem

_LINES = Path(__file__).with_name("irregular_forms.txt").read_text("utf-8").splitlines()
_FAMILIES = [tuple(map(stem, line.split())) for line in _LINES]
_FORMS = {form: family for family in _FAMILIES for form in family}

_MIN_TERM_CHARS = 4
_PREFIX_CHARS = 6
_MAX_ENDING_CHARS = 2  # of a word in a language that has no stemmer here
_SHORT_HASH_LENGTHS = range(7, 13)


def irregular_forms(term: str) -> tuple[str, ...]:
    """Return the term with its irregular forms, such as buy and bought."""
    return _FORMS.get(term, (term,))


def prefix_patterns(term: str) -> tuple[str, ...]:
    """Return patterns for terms that start like this one: auth and authentication, or a late typo."""
    if len(term) < _MIN_TERM_CHARS or term.isdigit():
        return ()
    if not term.isascii():
        return (term[: max(len(term) - _MAX_ENDING_CHARS, _MIN_TERM_CHARS - 1)] + "*",)
    if not term.isalpha():  # sha256 and sha256sum, or a commit's hash at two lengths
        return (term + "*", *(term[:end] for end in _SHORT_HASH_LENGTHS if end < len(term)))
    abbreviations = (term[:end] for end in range(_MIN_TERM_CHARS, min(len(term), _PREFIX_CHARS)))
    return (term[:_PREFIX_CHARS] + "*", *abbreviations)


def is_variant(term: str, other: str) -> bool:
    """Whether a prefix match is the term abbreviated, written out or with another ending, rather than chance."""
    if not term.isascii() and len(other) <= len(term) + _MAX_ENDING_CHARS:
        return True
    return other.startswith(term) or (len(other) >= _PREFIX_CHARS and term.startswith(other))
