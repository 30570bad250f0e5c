"""Which skills a prompt calls for, decided in code.

A skill fires when the prompt has one of its triggers, or its name. Failing that it is scored: the weights of
the terms that it shares with the prompt (see `indexing`), and a bonus for having all the words of a title.
Words such as "rename" and "variable" mark a small edit, and lower the score of any skill not named for them.
One common word is no evidence in a prompt that is mostly about other things, and a skill that fits only a
negated clause is never sure.
Any skill would collect enough from a long paste, so only the two ends of a prompt are scored, where people
put their request, and each on its own. Only a trigger is looked for in between, or in fenced source code.
"""

import marshal
import re

from nafuda.base.negation import affirmed, is_negated
from nafuda.base.record import Record
from nafuda.base.words import is_unspaced, parts
from nafuda.skills.files import Stamp
from nafuda.skills.skill import Match, Skill
from nafuda.skills.terms import PhrasePattern, PhraseSearch, guess_specificity, pair_terms, word_terms

MAX_MATCHES = 3
THRESHOLD = 0.8  # one rare word is enough, or two that are fairly common
_MIN_SURE_SCORE = 2.5
_MIN_SURE_LEAD = 1.5  # times the next skill's score
_MIN_SHARE_OF_BEST = 0.4  # with less of the best score, a skill is noise beside it
_TITLE_BONUS = 0.6  # falls steeply when a word is missing
_CHORE_FACTOR = 0.7  # what is left of a score after each word that marks a small edit
_MAX_CHORES = 2
_LONE_WORD_FACTOR = 0.5
_MIN_CONTENT = 0.2  # the specificity below which a word is said in a request about anything
_MIN_ENGLISH_SHARE = 0.4  # of a passage's words
_SCORED_CHARACTERS = 400  # at each end of a prompt
_SEARCHED_CHARACTERS = 50_000  # at each end, for triggers
_OUTPUT_LANGUAGES = ("", "text", "txt", "log", "console")  # such a fence holds symptoms, not source code

# A question, with the first clause after it as the group.
_QUESTION_AND_REPLY = r"(?<![^.!?\n。？])[^.!?\n。？]*[?？]\s*(?=([^,;.!?\n、。，]*))"

# The kinds of phrase, weakest first.
EXAMPLE, NAME, TRIGGER, NOT_FOR = range(1, 5)
_KIND_NAMES = {EXAMPLE: "example", NAME: "name", TRIGGER: "trigger", NOT_FOR: "not_for phrase"}


IndexedPhrase = tuple[int, int, str, PhrasePattern]  # the skill, the kind, the phrase as written, its pattern


class SkillIndex(Record):
    """All that is needed to match a prompt, as plain values for `marshal`.

    A skill is known by its position in `skills`.
    """

    stamps: dict[str, Stamp]  # of the files and folders that it was built from
    skills: list[bytes]  # each is unpacked only if a prompt has something of it
    postings: dict[str, str]  # see `pack_postings`
    phrases: list[IndexedPhrase]
    # These two are copies from `vocabulary` and `subjects`, which are slow to import.
    chores: frozenset[str]
    lexicon: dict[str, str]  # each known term's specificity, packed as postings

    @staticmethod
    def pack_skill(skill: Skill, titles: list[dict[str, float]]) -> bytes:
        return marshal.dumps((tuple(skill.fields().values()), titles))

    @staticmethod
    def pack_postings(postings: dict[str, dict[int, float]]) -> dict[str, str]:
        """Return lines of "term skill weight skill weight", filed under the term's first two characters.

        The hook looks up a few dozen terms of thousands, and text loads many times faster than dictionaries.
        """
        lines: dict[str, list[str]] = {}
        for term, weights in postings.items():
            numbers = " ".join(f"{number} {round(weight * 1000)}" for number, weight in weights.items())
            lines.setdefault(term[:2], []).append(f"\n{term} {numbers}")
        return {prefix: "".join(group) for prefix, group in lines.items()}

    def skill(self, number: int) -> Skill:
        return Skill(*marshal.loads(self.skills[number])[0])

    def titles(self, number: int) -> list[dict[str, float]]:
        """Return the skill's name and triggers, each as terms with their shares."""
        titles: list[dict[str, float]] = marshal.loads(self.skills[number])[1]
        return titles

    def weights(self, term: str) -> list[tuple[int, float]]:
        """Return the skills that a term points to, and how strongly."""
        return _look_up(self.postings, term)

    def specificity(self, term: str) -> float | None:
        """Return how rare a term is, or None if it is neither a common word nor known jargon."""
        return next((value for _, value in _look_up(self.lexicon, term)), None)


def _look_up(postings: dict[str, str], term: str) -> list[tuple[int, float]]:
    line = postings.get(term[:2], "").partition(f"\n{term} ")[2].partition("\n")[0]
    numbers = list(map(int, line.split()))
    return [(numbers[at], numbers[at + 1] / 1000) for at in range(0, len(numbers), 2)]


class _Evidence:
    """What one prompt has of one skill."""

    def __init__(self) -> None:
        self.kind, self.phrase = 0, ""  # the strongest of its phrases
        self.score = 0.0
        self.shared: list[tuple[float, str]] = []
        self.chores: list[str] = []
        self.is_lone = False

    def is_explicit(self) -> bool:
        return self.kind in (NAME, TRIGGER)

    def fires(self) -> bool:
        return self.kind != NOT_FOR and (self.kind > 0 or self.score >= THRESHOLD)

    def rank(self) -> tuple[bool, int, float]:
        return not self.fires(), -self.kind if self.is_explicit() else 0, -self.score

    def __str__(self) -> str:
        if self.kind:
            return f"the prompt has its {_KIND_NAMES[self.kind]} {self.phrase!r}"
        if not self.shared:
            return "the prompt has none of its triggers or words"
        words = ", ".join(word for _, word in sorted(self.shared, reverse=True)[:6])
        against = f"; lowered for words of a small edit: {', '.join(self.chores[:3])}" if self.chores else ""
        against += "; lowered, since that is one common word among others" if self.is_lone else ""
        return f"scores {self.score:.2f}, of {THRESHOLD} needed, for: {words}{against}"


def find_matches(index: SkillIndex, prompt: str, *, everything: bool = False) -> list[Match]:
    """Return the skills to suggest, best first; with `everything`, the others after them, with reasons."""
    if not index.skills:
        return []
    evidence = _gather_evidence(index, prompt)
    if everything:
        evidence = {number: evidence.get(number) or _Evidence() for number in range(len(index.skills))}
    chosen: list[Match] = []
    omitted: list[Match] = []
    for number in sorted(evidence, key=lambda number: (evidence[number].rank(), number)):
        found = evidence[number]
        if not everything and (len(chosen) == MAX_MATCHES or not found.fires()):
            break
        skill = index.skill(number)
        reason = _reason_to_omit(skill, found, chosen)
        suggested = found.fires() and not reason
        sure = suggested and (found.is_explicit() or (not chosen and _stands_out(found, evidence)))
        if sure and not _is_affirmed(index, number, found, prompt):
            sure, reason = False, "in a clause that is negated"
        (chosen if suggested else omitted).append(
            Match(
                name=skill.name,
                path=skill.path,
                description=skill.description,
                sure=sure,
                why=f"{found}; but {reason}" if reason else str(found),
                score=round(found.score, 2),
                suggested=suggested,
                shared_name=skill.shared_name,
            )
        )
    return chosen + omitted if everything else chosen


def _reason_to_omit(skill: Skill, found: _Evidence, chosen: list[Match]) -> str:
    """Return what keeps a skill that fires from being suggested, or ""."""
    if not found.fires():
        return ""
    if skill.manual:
        return "it is marked disable-model-invocation"
    if len(chosen) == MAX_MATCHES:
        return "three others fit better"
    if chosen and not found.kind and found.score < _MIN_SHARE_OF_BEST * chosen[0].score:
        return f"{chosen[0].name} fits far better"
    return ""


def _stands_out(found: _Evidence, evidence: dict[int, _Evidence]) -> bool:
    rival = max((other.score for other in evidence.values() if other is not found), default=0)
    return found.score >= max(_MIN_SURE_SCORE, _MIN_SURE_LEAD * rival)


def _is_affirmed(index: SkillIndex, number: int, found: _Evidence, prompt: str) -> bool:
    """Return whether the skill is called for outside the negated clauses at the prompt's ends."""
    middle = prompt[_SCORED_CHARACTERS:-_SCORED_CHARACTERS]
    ends = _ends(prompt, _SCORED_CHARACTERS) if middle else [prompt]
    if not any(map(is_negated, ends)):
        return True
    rest = middle.join(affirmed(_without_declined(index, end), found.phrase) for end in ends)
    left = _gather_evidence(index, rest).get(number) or _Evidence()
    return left.is_explicit() or left.score >= _MIN_SURE_SCORE


def _without_declined(index: SkillIndex, text: str) -> str:
    """Return the text without the questions that it answers with a bare negation, as in "deploy? not yet"."""

    def is_refusal(reply: str) -> bool:
        values = (index.specificity(term) or 1 for term in word_terms(reply))
        return is_negated(reply) and all(value < _MIN_CONTENT for value in values)

    return re.sub(_QUESTION_AND_REPLY, lambda match: "\n" if is_refusal(match[1]) else match[0], text)


def _gather_evidence(index: SkillIndex, prompt: str) -> dict[int, _Evidence]:
    """Return the score and strongest phrase of each skill that the prompt has something of."""
    evidence: dict[int, _Evidence] = {}
    passages = _ends(_without_code(prompt), _SCORED_CHARACTERS)
    for passage in passages:
        for number, found in _score(index, passage).items():
            if number not in evidence or found.score > evidence[number].score:
                evidence[number] = found
    ends, whole = PhraseSearch(passages), PhraseSearch(_ends(prompt, _SEARCHED_CHARACTERS))
    for number, kind, written, pattern in index.phrases:
        if (whole if kind == TRIGGER else ends).contains(pattern):
            found = evidence.setdefault(number, _Evidence())
            if kind > found.kind:
                found.kind, found.phrase = kind, written
    return evidence


class _Passage:
    """A passage's terms, and how much each of its words says."""

    def __init__(self, index: SkillIndex, text: str) -> None:
        stems = word_terms(text)
        # Words are looked up unstemmed too, since "accessibility" says more than "access".
        self.terms: dict[str, tuple[str, ...]] = dict(pair_terms(text))
        self.terms |= {term: (word,) for stem, word in stems.items() for term in (word, stem)}
        self.chores = {term: word for term, word in stems.items() if term in index.chores}
        known = {word: index.specificity(word) or index.specificity(stem) for stem, word in stems.items()}
        spaced = [word for word in parts(text) if word.isalpha() and not is_unspaced(word)]
        english = sum(known.get(word, 1) is not None for word in spaced)
        is_english = len(spaced) < 3 or english >= _MIN_ENGLISH_SHARE * len(spaced)
        self.guesses = {
            word: guess_specificity(word)
            for word, value in known.items()
            if value is None and (is_unspaced(word) or not is_english)
        }
        values = {word: value or self.guesses.get(word, 1) for word, value in known.items()}
        self._content = {word: value for word, value in values.items() if value >= _MIN_CONTENT}

    def discount(self, term: str) -> float:
        """Return what is left of a term's weight, which took any unknown word for a rare English one."""
        return min(self.guesses.get(word, 1) for word in self.terms[term])

    def lone_common_word(self, found: _Evidence) -> str | None:
        """Return the only word of substance that a skill shares, if it is common and the rest says as much."""
        shared = {word for _, words in found.shared for word in words.split() if word in self._content}
        if len(shared) != 1:
            return None
        value = self._content[word := shared.pop()]
        return word if value < 1 and round(2 * value, 2) <= round(sum(self._content.values()), 2) else None


def _score(index: SkillIndex, text: str) -> dict[int, _Evidence]:
    passage = _Passage(index, text)
    evidence: dict[int, _Evidence] = {}
    for term, words in passage.terms.items():
        for number, weight in index.weights(term):
            found = evidence.get(number) or evidence.setdefault(number, _Evidence())
            weight *= passage.discount(term)
            found.score += weight
            found.shared.append((weight, " ".join(words)))
    for number, found in evidence.items():
        if found.score >= THRESHOLD - _TITLE_BONUS:
            titles = index.titles(number)
            covered = max(sum(title[term] for term in title if term in passage.terms) for title in titles)
            found.chores = [
                word for term, word in passage.chores.items() if not any(term in title for title in titles)
            ]
            found.score += _TITLE_BONUS * covered**4
            found.score *= _CHORE_FACTOR ** min(len(found.chores), _MAX_CHORES)
            lone = passage.lone_common_word(found)
            # A word that is only guessed to be common is trusted if the skill is named for it.
            if lone and not (covered and lone in passage.guesses):
                found.score, found.is_lone = found.score * _LONE_WORD_FACTOR, True
    return evidence


def _without_code(prompt: str) -> str:
    """Return the prompt with each fenced block of source code cut down to the name of its language."""
    pieces = prompt.split("```")
    for at in range(1, len(pieces) - 1, 2):
        language = pieces[at].partition("\n")[0].strip()
        if language.lower() not in _OUTPUT_LANGUAGES:
            pieces[at] = language
    return " ".join(pieces)


def _ends(text: str, length: int) -> list[str]:
    """Return the text, or its two ends, which may overlap."""
    return [text] if len(text) <= length else [text[:length], text[-length:]]
