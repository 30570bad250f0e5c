"""Plain text in any language as words to search by.

A word is made of letters and digits only, so it is never search syntax. Case, width and accents are folded.
A code name or a path gives its parts and also itself with the joints left out, so `user_id`, `userId` and
`user-id` meet in `userid`. Scripts that put no space between words are taken as overlapping character pairs.

Text repeats itself, so the work is done once for each run of characters between spaces, and remembered.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from nafuda.base.stemmer import stem

_STOP_WORDS = """
a about above after again against all also am an and any are arent as at be because been before being below
between both but by can cannot cant could couldnt did didnt do does doesnt doing dont down during each few for
from further had hadnt has hasnt have havent having he her here hers herself him himself his how i if im in
into is isnt it its itself ive just me more most my myself no nor not of off on once only or other our ours
ourselves out over own same she should shouldnt so some such than that the their theirs them themselves then
there these they theyre theyve this those through to too under until up very was wasnt we were werent weve
what when where which while who whom whose why will with wont would wouldnt you youd youll your youre yours
yourself yourselves youve
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
MAX_WORD_CHARS = 64

_JOINTS = "_-./\\:@"
_SPELLED_OUT = {"c++": "cpp", "c#": "csharp", "f#": "fsharp"}
# Accents, Hebrew and Arabic vowel points, and marks that only choose a glyph or a line break.
_MARKS = (
    *range(0x300, 0x370), *range(0x5B0, 0x5BE), *range(0x64B, 0x653), *range(0xFE00, 0xFE10), 0xAD, 0x200D,
)  # fmt: skip
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "‐": "-"}
    | {"Ø": "O", "Ł": "L", "Đ": "D", "Æ": "AE", "Œ": "OE"}
) | dict.fromkeys(_MARKS)
_UNSPACED = (
    ("\u0e00", "\u0eff"),  # Thai, Lao
    ("\u1000", "\u11ff"),  # Burmese and Korean letters, with Georgian between them
    ("\u1780", "\u17ff"),  # Khmer
    ("\u3005", "\u9fff"),  # kana, Chinese characters
    ("\uac00", "\ud7a3"),  # Korean, whose particles are joined to the word
    ("\uf900", "\ufaff"),
    ("\U00020000", "\U000323af"),
)


def fold(text: str) -> str:
    """The text in lower case, at ordinary width and without accents."""
    return _unaccented(text).casefold()


def words(text: str) -> list[str]:
    """Every word, folded, in order. The whole of a code name or path follows its parts."""
    return [word for chunk in text.split() for word in _WORDS[chunk]]


def parts(text: str) -> list[str]:
    """Like `words`, without the wholes: a sequence in which to look for a phrase."""
    return [part for chunk in text.split() for part in _PARTS[chunk]]


def terms(text: str) -> list[str]:
    """The stems of the words that are not stop words, in order: what to index, and what to look up."""
    return [term for chunk in text.split() for term in _TERMS[chunk]]


def is_unspaced(word: str) -> bool:
    """Whether the word is in a script that is taken as character pairs."""
    first = word[:1]
    if first < "\u0e00" or "\u10a0" <= first <= "\u10ff":
        return False
    return any(low <= first <= high for low, high in _UNSPACED)


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", normalize("NFKD", text).translate(_PLAIN))


def _is_letter(character: str) -> bool:
    if character.isalnum() or character.isascii():
        return character.isalnum()
    from unicodedata import category

    return category(character) in ("Mn", "Mc")  # the vowel signs of Indic scripts and Thai


def _runs(chunk: str) -> list[str]:
    """The chunk cut at punctuation other than joints, and wherever an unspaced script begins or ends."""
    chunk = _unaccented(chunk)
    if "+" in chunk or "#" in chunk:
        bare = chunk.strip("()[]\"'`*,.;:!?").lower()
        chunk = _SPELLED_OUT.get(bare, chunk)
    if "'" in chunk:
        chunk = chunk.rstrip(",.;:!?)").removesuffix("'s").removesuffix("'S")
        for ending in ("t", "m", "re", "ve", "T"):
            if chunk.endswith("'" + ending):
                chunk = chunk[: -len(ending) - 1] + ending
    kept, was_unspaced = [], False
    for character in chunk:
        unspaced = character >= "\u0e00" and is_unspaced(character)
        if unspaced != was_unspaced:
            kept.append(" ")
        kept.append(character if character in _JOINTS or _is_letter(character) else " ")
        was_unspaced = unspaced
    return "".join(kept).split()


def _humps(name: str) -> list[str]:
    """The parts of a name in camel case: parseHTTPHeader is parse, HTTP and Header. APIs is one part."""
    if name.islower() or name.isupper() or name.istitle():
        return [name]
    found, start = [], 0
    for at in range(1, len(name)):
        if name[at].isupper() and at - start > 1:
            ends_acronym = name[at + 1 : at + 3].islower() and name[at + 1 : at + 3] != "s"
            if not name[at - 1].isupper() or ends_acronym:
                found.append(name[start:at])
                start = at
    return [*found, name[start:]]


def _cut(run: str, joints: str) -> list[str]:
    for joint in joints:
        run = run.replace(joint, " ")
    return run.split()


def _split(chunk: str) -> Iterator[tuple[str, bool]]:
    """Each word of the chunk, and whether it is a whole made of the words before it."""
    bare = chunk.rstrip(",.;:!?")
    if bare.isascii() and bare.isalnum() and (bare.islower() or bare.istitle() or bare.isdigit()):
        yield bare.lower()[:MAX_WORD_CHARS], False
        return
    for run in _runs(chunk):
        if is_unspaced(run):
            yield from ((run[at : at + 2], False) for at in range(max(len(run) - 1, 1)))
            continue
        whole, names = "", _cut(run, "./\\:@")
        for name in names:
            pieces = [hump.casefold() for piece in _cut(name, "_-") for hump in _humps(piece)]
            yield from ((piece[:MAX_WORD_CHARS], False) for piece in pieces)
            whole += "".join(pieces)
            if len(pieces) > 1:
                yield "".join(pieces)[:MAX_WORD_CHARS], True
        if len(names) > 1 and whole:
            yield whole[-MAX_WORD_CHARS:], True  # paths differ at their ends


class _Memo(dict[str, tuple[str, ...]]):
    def __init__(self, work: Callable[[str], tuple[str, ...]]) -> None:
        self.work = work

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        result = self.work(chunk)
        if len(self) >= 20_000:
            self.clear()
        if len(chunk) <= MAX_WORD_CHARS:
            self[chunk] = result
        return result


_WORDS = _Memo(lambda chunk: tuple(word for word, _ in _split(chunk)))
_PARTS = _Memo(lambda chunk: tuple(word for word, is_whole in _split(chunk) if not is_whole))
_TERMS = _Memo(lambda chunk: tuple(stem(word) for word, _ in _split(chunk) if word not in STOP_WORDS))
