"""Whether two claims disagree, say the same, or are merely alike.

Take away the words that they share, and look at what is left. A denial on one side, or two values of one kind,
is a disagreement, so long as little else differs. If much else differs on both sides, and above all if their
subjects do, they are two facts of one shape. If next to nothing is left, one repeats the other.
"""

from collections.abc import Mapping
from functools import lru_cache

from nafuda.base.record import Record
from nafuda.review import lexicon
from nafuda.review.claims import NAME, Claim, Word

_OPPOSING_PREFIXES = ("un", "non", "in", "im", "dis", "de", "a")
_ASIDE = 0.3  # the share of its weight that a word has in a clause that the other claim does not touch


class Verdict(Record):
    disagree: bool
    confidence: float  # from 0 to 1
    difference: tuple[str, str] = ("", "")  # each one's words; for a denial, one is empty
    clean: bool = False  # nothing else differs


def compare(one: Claim, other: Claim, weights: Mapping[str, float]) -> Verdict:
    shared = [meaning for meaning in one.words if meaning in other.words]
    left, right = _leftover(one, other), _leftover(other, one)
    clashes = _clashes(left, right)
    values = {word.meaning for clash in clashes for word in clash}
    left, right = ([word for word in side if word.meaning not in values] for side in (left, right))

    telling = [meaning for meaning in shared if not one.words[meaning].light]
    common = sum(_weight(one.words[meaning], weights) for meaning in shared)
    less, more = sorted((_rest(one, left, shared, weights), _rest(other, right, shared, weights)))
    if not telling:
        return Verdict(False, 0.0)
    clean = all(word.light for word in left + right)
    evidence = min(1.0, (0.55 if clean else 0.3) + 0.12 * (len(telling) + len(shared)))
    evidence *= _same_subject(left, right, parallel=_in_step(one, other))
    denial = _denial(one, other, shared, weights)

    if clashes:
        mine, theirs = clashes[0]
        if one.denies(mine.meaning) or other.denies(theirs.meaning):
            # "Never on Friday" agrees with "on Tuesday", and with "never on Monday".
            return Verdict(False, 0.6 * evidence * common / (common + less + more + 1))
        # Two values that differ, or a value where the subject stands, more likely make two subjects.
        evidence *= 0.6 ** (len(clashes) - 1) * (0.6 if mine.leads and theirs.leads else 1)
        # That both give a value of this kind is itself something in common.
        evidence = min(1.0, evidence * 1.15)
        closeness = (common + 0.5) / (common + 0.5 + 1.1 * less + 0.3 * more)
        return Verdict(
            True, evidence * closeness, (mine.spelling, theirs.spelling), clean and not clashes[1:]
        )
    if denial:
        # "X is not allowed" says nothing but what it denies, however much the other says about X.
        evidence = max(evidence, 0.8) if less < 0.5 else evidence
        return Verdict(True, evidence * common / (common + 1.1 * less + 0.3 * more), denial, clean)
    if swap := _swap(one, other, left, right):
        return Verdict(True, 0.8 * evidence * common / (common + 0.4 * more), swap)
    return Verdict(False, 0.95 * evidence * common / (common + 0.4 * less + 0.5 * more), clean=clean)


def same_subject(one: Claim, other: Claim) -> float:
    """How likely it is that the two are about one thing."""
    return _same_subject(_leftover(one, other), _leftover(other, one), parallel=_in_step(one, other))


def _leftover(claim: Claim, other: Claim) -> list[Word]:
    implied = {
        lexicon.KIND_OF.get(w.choice) for m, w in other.words.items() if w.choice and m not in claim.words
    }
    return [word for m, word in claim.words.items() if m not in other.words and m not in implied]


def _weight(word: Word, weights: Mapping[str, float]) -> float:
    return 0.2 if word.light else weights[word.meaning]


def _rest(claim: Claim, leftover: list[Word], shared: list[str], weights: Mapping[str, float]) -> float:
    touched = {claim.words[meaning].clause for meaning in shared if not claim.words[meaning].light}
    return sum(_weight(word, weights) * (1 if word.clause in touched else _ASIDE) for word in leftover)


def _clashes(left: list[Word], right: list[Word]) -> list[tuple[Word, Word]]:
    """One pair of differing values for each kind of value that both sides give."""
    found: dict[str, tuple[Word, Word]] = {}
    for mine in left:
        opposites = _opposites(mine.meaning)
        for theirs in right:
            if mine.choice and (
                mine.choice == theirs.choice or {mine.choice, theirs.choice} == lexicon.RIVALS
            ):
                found.setdefault(mine.choice, (mine, theirs))
            elif theirs.meaning in opposites:
                found.setdefault(mine.meaning, (mine, theirs))
    # A tool that the lexicon knows may stand against one that it knows only to be a name.
    names = [[w for w in side if w.choice and w.spelling.istitle()] for side in (left, right)]
    if not found and all(names) and NAME in (names[0][0].choice, names[1][0].choice):
        return [(names[0][0], names[1][0])]
    return list(found.values())


@lru_cache(maxsize=50_000)
def _opposites(word: str) -> frozenset[str]:
    """The word with an opposing prefix put on, or taken off."""
    longer = [prefix + word for prefix in _OPPOSING_PREFIXES if len(word) > 3]
    shorter = [word[len(prefix) :] for prefix in _OPPOSING_PREFIXES if word.startswith(prefix)]
    return frozenset(longer + [each for each in shorter if len(each) > 3])


def _same_subject(left: list[Word], right: list[Word], *, parallel: bool) -> float:
    """How likely it is that the words left over do not make them two subjects."""
    settings = [{lexicon.SETTING_OF.get(word.meaning) for word in side} for side in (left, right)]
    if (settings[0] & settings[1]) - {None}:
        return 0.4
    if not all(any(word.leads for word in side) for side in (left, right)):
        return 1.0
    # A sentence that is said in other words often opens with another; one that is filled in anew keeps its order.
    return 0.55 if parallel else 0.8


def _in_step(one: Claim, other: Claim) -> bool:
    """Whether the shared words come in the same order."""
    return [m for m in one.words if m in other.words] == [m for m in other.words if m in one.words]


def _denial(
    one: Claim, other: Claim, shared: list[str], weights: Mapping[str, float]
) -> tuple[str, str] | None:
    """The words with which each denies, if one denies a good part of what the other affirms."""
    heft = {meaning: _weight(one.words[meaning], weights) for meaning in shared}
    flipped = [meaning for meaning in shared if one.denies(meaning) != other.denies(meaning)]
    if sum(heft[meaning] for meaning in flipped) < 0.33 * sum(heft.values()):
        return None
    word = max(flipped, key=heft.__getitem__)
    return one.denials.get(one.words[word].clause, ""), other.denials.get(other.words[word].clause, "")


def _swap(one: Claim, other: Claim, left: list[Word], right: list[Word]) -> tuple[str, str] | None:
    """The one word in which two sentences differ, if they are otherwise the same and it is not their subject."""
    mine, theirs = ({word.spelling: word for word in side if not word.light} for side in (left, right))
    if len(mine) != 1 or len(theirs) != 1 or any(word.leads for word in (*mine.values(), *theirs.values())):
        return None
    return (min(mine), min(theirs)) if _in_step(one, other) else None
