"""Finding what a person says in much the same words in several sessions.

A prompt is cut into clauses, since what is repeated is often a small part of one. Questions, passing remarks and
pasted text are left out. A clause's wording is the set of its meanings, and whether it denies them. Clauses with
nearly the same wording make a group, which counts if it spans enough sessions and is not routine. What was
said before the person last said otherwise does not count.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from nafuda.base.text import one_line
from nafuda.base.words import is_unspaced
from nafuda.review.checks import lexicon
from nafuda.review.checks.claims import Word, parse_claim
from nafuda.review.checks.similarity import MAX_POSTINGS, scan_postings

MIN_SESSIONS = 3
MIN_SIMILARITY = 0.7
MAX_CLAUSES = 6000  # in all, from the latest prompt back
MAX_SENTENCES = 8  # from each end of a prompt
MAX_SENTENCE_CHARS = 300

_LIGHT_WEIGHT = 0.25
_MAX_PHRASE_WORDS = 3
_MAX_SHORT_PROMPT_CHARS = 120
_FENCED = re.compile(r"(?s)(```|~~~).*?(?:\1|\Z)")
# A line of code, of a log or of someone else's words: by its start, by its punctuation, or as an error's report.
_PASTED = re.compile(
    r"^(?:(?:\s{2}|\t)(?!\s*(?:[-*]|\d+[.)]) )|[>$#@+|\[{}<]|//|\S*\d:\d|(?:\w+ )?[A-Z]{3,}\S*[!:] .*\d)"
    r"|[{};]$|\):$|\w\(.*\)$| [!=<>:+]?=+>? |::|\S {3}|\.\w+:\d"
    r"|^\W*(?:\w+ )?(?:[\w.]*(?:Error|Exception|Warning)|(?i:err|error|fatal|warn|warning|panic)|FAIL\w*)\b[:!\[]"
)
_BULLET = re.compile(r"^\s*(?:[-*]|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
# "Use pnpm not npm" is two clauses, and "npm is not used" is one.
_AUXILIARY_BEFORE = "".join(
    rf"(?<!\b{word})" for word in sorted({*lexicon.AUXILIARIES, "do", "did", "please"})
)
_CLAUSE_END = re.compile(
    rf"([,:;]\s+|[、，；：]|\s[-–—]+\s|\s(?:and|but|because|so)\s"
    rf"|{_AUXILIARY_BEFORE}\s(?=not\s|instead of|rather than))",
    re.IGNORECASE,
)
_INTERJECTION = re.compile(
    r"^(?:no+\W+)+(?=(?:use|we|i|you|it|just|please|always|never|do|don)\b)", re.IGNORECASE
)


class Prompt(NamedTuple):
    session: str
    text: str


class Wording(NamedTuple):
    """What a clause says, whatever the order and the forms of its words."""

    keywords: frozenset[str]
    light: frozenset[str]
    is_denied: bool

    def __str__(self) -> str:
        return " ".join([str(self.is_denied), *sorted(self.keywords)])


class Saying(NamedTuple):
    """A sentence in which a wording occurs."""

    prompt: int  # its position
    sentence: str


class Repeat(NamedTuple):
    """A group of clauses that say much the same."""

    wordings: list[Wording]  # the first is the one that the others are like
    sayings: list[Saying]  # in the order of the prompts

    @property
    def text(self) -> str:
        """The fullest of the sentences, without the clauses at its ends that no other has."""
        keywords = {saying: _keywords(saying.sentence) for saying in self.sayings}
        spread = Counter(word for words in keywords.values() for word in words)
        common = {word for word, times in spread.items() if 2 * times > len(keywords)}
        common |= self.wordings[0].keywords
        best = max(keywords, key=lambda saying: (len(keywords[saying] & common), -len(keywords[saying])))
        pieces = _CLAUSE_END.split(_INTERJECTION.sub("", best.sentence))  # clauses, and what is between them
        kept = [at for at in range(0, len(pieces), 2) if _keywords(pieces[at]) & common]
        return "".join(pieces[kept[0] : kept[-1] + 1] if kept else pieces)

    def is_said_by(self, text: str) -> bool:
        """Whether a note or a rule has nearly all of the keywords, and denies them only if these clauses do."""
        claim, wording = parse_claim(text), self.wordings[0]
        shared = wording.keywords & claim.words.keys()
        agrees = any(claim.denies(word) == wording.is_denied for word in shared)
        return agrees and len(shared) >= MIN_SIMILARITY * len(wording.keywords)


@lru_cache(maxsize=1)  # a review reloads after every action, and most change no prompt
def find(prompts: tuple[Prompt, ...]) -> list[Repeat]:
    """Return what is repeated in the prompts, which are given newest first. The likeliest to matter is first."""
    sayings = _collect(prompts)
    postings: dict[str, list[Wording]] = defaultdict(list)
    uses: Counter[str] = Counter()
    for wording in reversed(sayings):
        for word in wording.keywords:
            postings[word].append(wording)
            postings[_kind(word)].append(wording)
            uses[word] += len(sayings[wording])

    def count_sessions(group: list[Wording]) -> int:
        return len({prompts[saying.prompt].session for wording in group for saying in sayings[wording]})

    groups = [
        group for wording in sayings if count_sessions(group := _group(wording, postings)) >= MIN_SESSIONS
    ]
    taken: set[Wording] = set()
    scored = []
    for candidates in sorted(groups, key=lambda group: (-count_sessions(group), -len(sayings[group[0]]))):
        group = [wording for wording in candidates if wording not in taken]
        if candidates[0] not in taken and count_sessions(group) >= MIN_SESSIONS:
            taken.update(group)
            repeat = Repeat(group, _list_unretracted(group, sayings, postings))
            sessions = len({prompts[saying.prompt].session for saying in repeat.sayings})
            if sessions >= MIN_SESSIONS and not _is_habit(repeat, prompts):
                # Words that the person uses for much else say less.
                share = len(repeat.sayings) / min(uses[word] for word in group[0].keywords)
                scored.append((sessions * min(share, 1), repeat))
    return [repeat for _, repeat in sorted(scored, key=lambda pair: -pair[0])]


def _list_unretracted(
    group: list[Wording], sayings: dict[Wording, list[Saying]], postings: dict[str, list[Wording]]
) -> list[Saying]:
    """Return the group's sayings since the last prompt that took it back."""
    said = sorted({saying for wording in group for saying in sayings[wording]})
    own = {saying.prompt for saying in said}  # "use tabs, not tabs and spaces" takes nothing back
    nearby = {other for word in group[0].keywords for other in postings[_kind(word)][-MAX_POSTINGS:]}
    nearby -= set(group)
    opposed = {saying.prompt for other in nearby if _retracts(other, group[0]) for saying in sayings[other]}
    latest = min(opposed - own, default=math.inf)
    return [saying for saying in said if saying.prompt < latest]


def _retracts(other: Wording, wording: Wording) -> bool:
    """Whether the other says the opposite, or the same with another choice or number."""
    if other.is_denied != wording.is_denied:
        is_shortened = other.keywords <= wording.keywords and bool(other.light & wording.light)
        return is_shortened or _are_alike(wording, other._replace(is_denied=wording.is_denied))
    dropped, added = wording.keywords - other.keywords, other.keywords - wording.keywords
    return bool(dropped) and not wording.is_denied and set(map(_kind, dropped)) == set(map(_kind, added))


def _kind(word: str) -> str:
    """Return what a word has in common with those that could take its place, as npm has with pnpm."""
    return "any number" if word[0].isdigit() else f"any {lexicon.CHOICE_GROUP.get(word, word)}"


def _is_habit(repeat: Repeat, prompts: Sequence[Prompt]) -> bool:
    """Whether this is more likely a command or a turn of phrase than a preference, in whatever language."""
    found = [prompts[position] for position in {saying.prompt for saying in repeat.sayings}]
    # A command is given again and again in a session, where a preference is stated about once.
    if len(found) > 2 * len({prompt.session for prompt in found}):
        return True
    # A few words with no verb of choice and no denial count only if they occur in some short prompt.
    wording = repeat.wordings[0]
    is_bare = not (wording.light or wording.is_denied) and len(wording.keywords) <= _MAX_PHRASE_WORDS
    return is_bare and all(len(prompt.text) > _MAX_SHORT_PROMPT_CHARS for prompt in found)


def _collect(prompts: Sequence[Prompt]) -> dict[Wording, list[Saying]]:
    sayings: dict[Wording, list[Saying]] = defaultdict(list)
    left = MAX_CLAUSES
    for position, prompt in enumerate(prompts):
        for sentence, clause in _split_prompt(prompt.text):
            left -= 1
            if wording := _parse(clause):
                sayings[wording].append(Saying(position, sentence))
        if left <= 0:
            break
    return sayings


def _split_prompt(text: str) -> Iterator[tuple[str, str]]:
    """Yield each clause that the person typed and that is no passing remark, after its sentence."""
    lines = (line.rstrip() for line in _FENCED.sub("\n", text).split("\n"))
    typed = (_BULLET.sub("", line) for line in lines if not _PASTED.search(line[:MAX_SENTENCE_CHARS]))
    sentences = [
        each for line in typed for each in _SENTENCE_END.split(line) if 0 < len(each) <= MAX_SENTENCE_CHARS
    ]
    del sentences[MAX_SENTENCES:-MAX_SENTENCES]
    for sentence in map(one_line, sentences):
        for clause in _CLAUSE_END.split(_INTERJECTION.sub("", sentence))[::2]:
            if not lexicon.PASSING.search(clause):
                yield sentence, clause


def _parse(clause: str) -> Wording | None:
    """Return the clause's wording, or None if it has too few words, or only those of routine."""
    claim = parse_claim(clause)
    keywords = frozenset(meaning for meaning, word in claim.words.items() if not word.is_light)
    if not keywords or len(claim.words) + len(claim.denials) < 2:
        return None
    if all(map(_is_routine, claim.words.values())) and not lexicon.STANDING.search(clause):
        return None
    return Wording(keywords, frozenset(claim.words.keys() - keywords), bool(claim.denials))


def _is_routine(word: Word) -> bool:
    if is_unspaced(word.root):  # a pair of characters, which may span two words
        return lexicon.ROUTINE_CHARACTERS.issuperset(word.root)
    return word.is_light or word.root in lexicon.ROUTINE or word.root[0].isdigit()


def _keywords(text: str) -> set[str]:
    return {meaning for meaning, word in parse_claim(text).words.items() if not word.is_light}


def _group(wording: Wording, postings: dict[str, list[Wording]]) -> list[Wording]:
    """Return the wording, and then those like it."""
    # One that is alike has most of the keywords, and so one of the rarest few.
    by_rarity = sorted(wording.keywords, key=lambda word: (len(postings[word]), word))
    rarest = by_rarity[: len(by_rarity) // 2 + 1]
    nearby = dict.fromkeys(
        other for _, found in scan_postings(postings, rarest, MAX_POSTINGS) for other in found
    )
    return [wording, *(other for other in nearby if other != wording and _are_alike(wording, other))]


def _are_alike(one: Wording, other: Wording) -> bool:
    """Words that one adds count for little. Words that differ on both sides more likely make another subject."""
    shared = len(one.keywords & other.keywords)
    if one.is_denied != other.is_denied or 2 * shared < len(one.keywords):
        return False
    less, more = sorted((len(one.keywords) - shared, len(other.keywords) - shared))
    if less and any(map(is_unspaced, one.keywords ^ other.keywords)):
        less -= 1  # a word that is put in breaks up the pair of characters that was there
    common = shared + _LIGHT_WEIGHT * len(one.light & other.light)
    similarity = common / (common + 2 * less + 0.45 * more)
    return common > 1 and similarity >= MIN_SIMILARITY
