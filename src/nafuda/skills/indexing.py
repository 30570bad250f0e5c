"""Building the index, which gives each term a weight for each skill.

A term's weight for a skill is the product of how rare it is in coding prompts, how few of the skills have it,
and where this skill has it. A skill also takes on the other names of its terms, and the words that people use
for its subject. The unit is one rare word that only this skill has.
"""

import math
import re
from collections.abc import Iterator

from nafuda.base.stemmer import stem
from nafuda.skills import files, reader
from nafuda.skills.matching import EXAMPLE, NAME, NOT_FOR, TRIGGER, SkillIndex
from nafuda.skills.reader import SkillHeader
from nafuda.skills.subjects import ALIASES, RELATED
from nafuda.skills.terms import compile_phrase, count_words, pair_terms, word_terms
from nafuda.skills.vocabulary import CHORES, COMMON, FALSE_FRIENDS, specificity

# What a term counts for, by where the skill has it.
_IN_NAME, _IN_TRIGGER, _IN_DESCRIPTION, _IN_HINT = 1.1, 0.7, 1.0, 0.9
_AS_ALIAS = 0.8
_RELATED_TO_NAME, _RELATED_TO_REST = 0.75, 0.5
_PAIR_BASE, _PAIR_PER_WORD = 0.2, 0.25  # the second is multiplied by the specificity of each word
# A description with more terms than usual has more to match by chance, so each counts for less.
_USUAL_TERMS, _DILUTION = 25, 0.3
# Rarity is counted as if there were this many more skills, all about other things.
_PRIOR_SKILLS = 30
# In a title every word counts for something, but "test" or "fix" alone is not much of a title.
_TITLE_WORD_BASE, _MIN_TITLE_TOTAL = 0.2, 0.8
_MAX_DESCRIPTION_CHARACTERS = 4000

_KNOWN_TERMS = {*COMMON, *ALIASES, *RELATED, *(term for terms in RELATED.values() for term in terms)}

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")
_CLAUSE_END = re.compile(r"[,;:()]|\. ")
_ISE = re.compile(r"(?<=\w{3}[iy])[sz](?=(e[drs]?|ing|ations?)$)")  # optimise, analyze
_EXCLUSION = re.compile(r"\b(not for|(do not|don't|never) (use|trigger)|skip (only )?(when|if|for))\b", re.I)
_REFERRAL = re.compile(r"for .*\b(see|use) [a-z0-9]+-[a-z]", re.I)
_CUE = re.compile(r"\b(trigger\w*|mentions?|says?|asks?|phrases?|keywords?)\b", re.I)
_QUOTED = re.compile(r"[\"“]([^\"“”]{2,80})[\"”]|(?<!\w)'(\w(?:[^']|(?<=\w)'(?=\w)){1,79})'(?!\w)")


def build_index(result: files.SearchResult) -> SkillIndex:
    """Read the files that a search found, and return their index."""
    in_use, _ = reader.read_all(result)
    headers = [header for _, header in in_use]
    return SkillIndex(
        stamps=result.stamps,
        skills=[SkillIndex.pack_skill(skill, _title_shares(header)) for skill, header in in_use],
        postings=SkillIndex.pack_postings(_weigh_terms(headers)),
        phrases=[
            (number, kind, phrase, pattern)
            for number, header in enumerate(headers)
            for kind, phrase in _phrases(header)
            if (pattern := compile_phrase(phrase))
        ],
        chores=CHORES,
        lexicon=SkillIndex.pack_postings({term: {0: specificity(term)} for term in _KNOWN_TERMS}),
    )


def _phrases(header: SkillHeader) -> list[tuple[int, str]]:
    """Return the skill's phrases by kind. A name or an example of one word is only scored, like any word."""
    declared = [(NOT_FOR, phrase) for phrase in header.not_for]
    declared += [(TRIGGER, phrase) for phrase in header.triggers]
    implied = [(NAME, header.name)] + [(EXAMPLE, phrase) for phrase in _quoted_examples(header)]
    return declared + [(kind, phrase) for kind, phrase in implied if count_words(phrase) > 1]


def _weigh_terms(headers: list[SkillHeader]) -> dict[str, dict[int, float]]:
    """Map each term to the skills that it points to, by position, and how strongly."""
    postings: dict[str, dict[int, float]] = {}
    for number, header in enumerate(headers):
        for term, weight in _term_weights(header).items():
            postings.setdefault(term, {})[number] = weight
    population = len(headers) + _PRIOR_SKILLS
    for term, weights in postings.items():
        holders = sum(weights.values()) / max(
            weights.values()
        )  # a skill with a low weight counts as a fraction
        rarity = math.sqrt(math.log(population / holders, population))
        postings[term] = {number: weight * rarity for number, weight in weights.items()}
    return postings


def _title_shares(header: SkillHeader) -> list[dict[str, float]]:
    """Return the name and each trigger as terms with shares. A prompt with all of one is about the skill."""
    titles = []
    for title in (header.name, *header.triggers):
        values = {term: _TITLE_WORD_BASE + specificity(term) for term in word_terms(_lowercase_words(title))}
        total = max(sum(values.values()), _MIN_TITLE_TOTAL)
        titles.append({term: value / total for term, value in values.items()})
    return titles


def _quoted_examples(header: SkillHeader) -> list[str]:
    """Return what a description quotes as things that a user might say."""
    text = _own_description(header)
    cue = _CUE.search(text)
    quotes = _QUOTED.finditer(text, cue.end()) if cue else ()
    return [(quote[1] or quote[2]).strip(",.? ") for quote in quotes]


def _own_description(header: SkillHeader) -> str:
    """Return the description without what it says about when to use some other skill."""
    sentences = _SENTENCE_END.split(header.description[:_MAX_DESCRIPTION_CHARACTERS])
    return " ".join(_EXCLUSION.split(text)[0] for text in sentences if not _REFERRAL.match(text))


def _lowercase_words(text: str) -> str:
    """Return text in which GitHub and e-mail do not count three times, as a whole and as two parts."""
    return text.lower().replace("-", " ").replace("_", " ")


def _term_weights(header: SkillHeader) -> dict[str, float]:
    """Return one skill's terms and their weights, before any comparison with the other skills."""
    description = _own_description(header)
    length = len(word_terms(_lowercase_words(description)))
    brevity = (_USUAL_TERMS / max(length, _USUAL_TERMS / 2)) ** _DILUTION
    texts = [(header.name, _IN_NAME), (description, _IN_DESCRIPTION * brevity)]
    texts += [(text, _IN_TRIGGER) for text in header.triggers] + [(text, _IN_HINT) for text in header.hints]
    weights: dict[str, float] = {}

    def keep_max(term: str, weight: float) -> None:
        weights[term] = max(weight, weights.get(term, 0))

    for text, field_weight in texts:
        for term, weight in _weighted_terms(text):
            keep_max(term, field_weight * weight)
    for term in [term for term in weights if term in ALIASES]:
        for alias in ALIASES[term]:
            keep_max(alias, _AS_ALIAS * weights[term] * min(1, specificity(alias) / specificity(term)))
    named = dict(_weighted_terms(header.name))
    for subject, weight in [(term, weight) for term, weight in weights.items() if term in RELATED]:
        nearness = _RELATED_TO_NAME if subject in named else _RELATED_TO_REST * min(1, weight)
        for term in RELATED[subject]:
            # The square root favours common words, since these were listed on purpose.
            keep_max(term, nearness * math.sqrt(specificity(term)))
    return weights


def _weighted_terms(text: str) -> Iterator[tuple[str, float]]:
    """Yield the text's terms, in both British and American spelling, with their specificity."""
    for clause in _CLAUSE_END.split(_lowercase_words(text)):
        for term, words in pair_terms(clause).items():
            yield term, _PAIR_BASE + _PAIR_PER_WORD * sum(specificity(stem(word)) for word in words)
    for term, word in word_terms(_lowercase_words(text)).items():
        spellings = (term, *(stem(_ISE.sub(letter, word)) for letter in "sz"))
        yield from ((spelling, min(map(specificity, spellings))) for spelling in spellings)
        if word in FALSE_FRIENDS:
            yield word, 1 - specificity(term)
