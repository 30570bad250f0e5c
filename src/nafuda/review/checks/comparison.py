"""Deciding whether two claims disagree, say the same, or are merely alike.

Take away the words that they share, and look at what is left. A denial on one side, or two values of one kind,
is a disagreement, so long as little else differs. If much else differs on both sides, and above all if their
subjects do, they are two facts of one shape. If next to nothing is left, one repeats the other.
"""

from collections.abc import Mapping
from functools import lru_cache

from nafuda.base.record import Record
from nafuda.review.checks import lexicon
from nafuda.review.checks.claims import NAME, Claim, Word

Weights = Mapping[str, float]  # by meaning

_LIGHT_WEIGHT = 0.2
_ASIDE_FACTOR = 0.3  # for a word in a clause that has nothing in common with the other claim


class Verdict(Record):
    """How two claims relate: they disagree, or else they may say the same."""

    disagree: bool
    confidence: float  # from 0 to 1
    difference: tuple[str, str] = ("", "")  # each side's words; for a denial, one is empty
    clean: bool = False  # nothing else differs


def compare(one: Claim, other: Claim, weights: Weights) -> Verdict:
    """Return whether the claims disagree or repeat each other, and with what confidence."""
    shared = [meaning for meaning in one.words if meaning in other.words]
    significant = [meaning for meaning in shared if not one.words[meaning].is_light]
    if not significant:
        return Verdict(False, 0.0)
    left, right = _unshared_words(one, other), _unshared_words(other, one)
    clashes = _find_clashes(left, right)
    values = {word.meaning for clash in clashes for word in clash}
    left, right = ([word for word in side if word.meaning not in values] for side in (left, right))

    # The weight that they have in common, and the smaller and the larger weight left over.
    common = sum(_weight(one.words[meaning], weights) for meaning in shared)
    less, more = sorted(
        (_leftover_weight(one, left, shared, weights), _leftover_weight(other, right, shared, weights))
    )
    clean = all(word.is_light for word in left + right)
    evidence = min(1.0, (0.55 if clean else 0.3) + 0.12 * (len(significant) + len(shared)))
    evidence *= _subject_factor(left, right, same_order=_is_same_order(one, other))

    if clashes:
        mine, theirs = clashes[0]
        if one.denies(mine.meaning) or other.denies(theirs.meaning):
            # "Never on Friday" agrees with "on Tuesday", and with "never on Monday".
            return Verdict(False, 0.6 * evidence * common / (common + less + more + 1))
        # Two values that differ, or a value where the subject stands, more likely make two subjects.
        evidence *= 0.6 ** (len(clashes) - 1) * (0.6 if mine.in_subject and theirs.in_subject else 1)
        # That both give a value of this kind is itself something in common.
        evidence = min(1.0, evidence * 1.15)
        closeness = (common + 0.5) / (common + 0.5 + 1.1 * less + 0.3 * more)
        difference = mine.spelling, theirs.spelling
        return Verdict(True, evidence * closeness, difference, clean and len(clashes) == 1)
    if denial := _find_denial(one, other, shared, weights):
        # "X is not allowed" says nothing but what it denies, however much the other says about X.
        evidence = max(evidence, 0.8) if less < 0.5 else evidence
        return Verdict(True, evidence * common / (common + 1.1 * less + 0.3 * more), denial, clean)
    if (swap := _find_swap(left, right)) and _is_same_order(one, other):
        return Verdict(True, 0.8 * evidence * common / (common + 0.4 * more), swap)
    return Verdict(False, 0.95 * evidence * common / (common + 0.4 * less + 0.5 * more), clean=clean)


def same_subject(one: Claim, other: Claim) -> float:
    """Return how likely it is that the two are about one thing."""
    left, right = _unshared_words(one, other), _unshared_words(other, one)
    return _subject_factor(left, right, same_order=_is_same_order(one, other))


def _unshared_words(claim: Claim, other: Claim) -> list[Word]:
    """Return the claim's words that the other neither has nor implies, as "Postgres" implies "database"."""
    implied = {
        lexicon.CATEGORY.get(word.value_kind)
        for word in other.words.values()
        if word.value_kind and word.meaning not in claim.words
    }
    return [
        word for meaning, word in claim.words.items() if meaning not in other.words and meaning not in implied
    ]


def _weight(word: Word, weights: Weights) -> float:
    return _LIGHT_WEIGHT if word.is_light else weights[word.meaning]


def _leftover_weight(claim: Claim, leftover: list[Word], shared: list[str], weights: Weights) -> float:
    relevant = {claim.words[meaning].clause for meaning in shared if not claim.words[meaning].is_light}
    return sum(
        _weight(word, weights) * (1 if word.clause in relevant else _ASIDE_FACTOR) for word in leftover
    )


def _find_clashes(left: list[Word], right: list[Word]) -> list[tuple[Word, Word]]:
    """Return one pair of differing values for each kind of value that both sides give."""
    found: dict[str, tuple[Word, Word]] = {}
    for mine in left:
        kind, opposites = mine.value_kind, _opposites(mine.meaning)
        for theirs in right:
            if kind and (kind == theirs.value_kind or {kind, theirs.value_kind} == lexicon.RIVAL_GROUPS):
                found.setdefault(kind, (mine, theirs))
            elif theirs.meaning in opposites:
                found.setdefault(mine.meaning, (mine, theirs))
    if found:
        return list(found.values())
    # A tool that the lexicon knows may stand against one that it knows only to be a name.
    one, other = _first_proper_noun(left), _first_proper_noun(right)
    return [(one, other)] if one and other and NAME in (one.value_kind, other.value_kind) else []


def _first_proper_noun(words: list[Word]) -> Word | None:
    return next((word for word in words if word.value_kind and word.spelling.istitle()), None)


@lru_cache(maxsize=50_000)
def _opposites(word: str) -> frozenset[str]:
    """Return the word with each opposing prefix added, or removed."""
    longer = [prefix + word for prefix in lexicon.OPPOSING_PREFIXES if len(word) > 3]
    shorter = [word.removeprefix(prefix) for prefix in lexicon.OPPOSING_PREFIXES if word.startswith(prefix)]
    return frozenset(longer + [bare for bare in shorter if len(bare) > 3])


def _subject_factor(left: list[Word], right: list[Word], *, same_order: bool) -> float:
    """Return how likely it is that the words left over do not make two subjects."""
    mine, theirs = ({lexicon.QUALIFIER_GROUP.get(word.meaning) for word in side} for side in (left, right))
    if (mine & theirs) - {None}:
        return 0.4
    if not all(any(word.in_subject for word in side) for side in (left, right)):
        return 1.0
    # A paraphrase often opens with another word, whereas a template that is filled in anew keeps its order.
    return 0.55 if same_order else 0.8


def _is_same_order(one: Claim, other: Claim) -> bool:
    """Return whether the shared words come in the same order."""
    mine = [meaning for meaning in one.words if meaning in other.words]
    return mine == [meaning for meaning in other.words if meaning in one.words]


def _find_denial(one: Claim, other: Claim, shared: list[str], weights: Weights) -> tuple[str, str] | None:
    """Return each side's negator, if one denies a good part of what the other affirms."""
    weight = {meaning: _weight(one.words[meaning], weights) for meaning in shared}
    flipped = [meaning for meaning in shared if one.denies(meaning) != other.denies(meaning)]
    if sum(weight[meaning] for meaning in flipped) < 0.33 * sum(weight.values()):
        return None
    heaviest = max(flipped, key=weight.__getitem__)
    return one.negator_of(heaviest), other.negator_of(heaviest)


def _find_swap(left: list[Word], right: list[Word]) -> tuple[str, str] | None:
    """Return the one word left on each side, if there is only one and it is not the subject."""
    mine, theirs = ({word.spelling: word for word in side if not word.is_light} for side in (left, right))
    if len(mine) != 1 or len(theirs) != 1:
        return None
    (one,), (other,) = mine.values(), theirs.values()
    return None if one.in_subject or other.in_subject else (one.spelling, other.spelling)
