"""Splitting text in any language into words to search by.

A word is made of letters and digits only, so it is never search syntax. Case, width and accents are folded.
A code name or a path gives its parts and also their compound, so `user_id`, `userId` and `user-id` all give
`userid`. Scripts that put no space between words are split into overlapping pairs of characters.

The words are in stored indexes, so a change to them needs a migration that reindexes.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import groupby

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

_MAX_CACHED_CHUNKS = 20_000
_SEPARATORS = "_-./\\:@"  # within a code name or a path
_LANGUAGE_NAMES = {"c++": "cpp", "c#": "csharp", "f#": "fsharp"}
# Accents, Hebrew and Arabic vowel points, and marks that only choose a glyph or a line break.
_MARKS = (
    *range(0x300, 0x370), *range(0x5B0, 0x5BE), *range(0x64B, 0x653), *range(0xFE00, 0xFE10), 0xAD, 0x200D,
)  # fmt: skip
_UNACCENTED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "‐": "-"}
    | {"Ø": "O", "Ł": "L", "Đ": "D", "Æ": "AE", "Œ": "OE"}
) | dict.fromkeys(_MARKS)
_UNSPACED_SCRIPTS = (
    ("\u0e00", "\u0eff"),  # Thai, Lao
    ("\u1000", "\u11ff"),  # Burmese and Korean letters, with Georgian between them
    ("\u1780", "\u17ff"),  # Khmer
    ("\u3005", "\u9fff"),  # kana, Chinese characters
    ("\uac00", "\ud7a3"),  # Korean, whose particles are joined to the word
    ("\uf900", "\ufaff"),
    ("\U00020000", "\U000323af"),
)


def fold(text: str) -> str:
    """Return the text in lower case, at ordinary width and without accents."""
    return _strip_accents(text).casefold()


def words(text: str) -> list[str]:
    """Return every word, folded, in order. The compound of a code name or path follows its parts."""
    return _words.split(text)


def parts(text: str) -> list[str]:
    """Return the words without the compounds: a sequence in which to look for a phrase."""
    return _parts.split(text)


def terms(text: str) -> list[str]:
    """Return the stems of the words that are not stop words, in order: what is indexed and looked up."""
    return _terms.split(text)


def is_unspaced(word: str) -> bool:
    """Return whether the word is in a script that is split into pairs of characters."""
    first = word[:1]
    if first < "\u0e00" or "\u10a0" <= first <= "\u10ff":
        return False
    return any(low <= first <= high for low, high in _UNSPACED_SCRIPTS)


class _ChunkCache(dict[str, list[str]]):
    """Text repeats itself, so each chunk between spaces is split once. Long ones would only fill memory."""

    def __init__(self, split: Callable[[str], list[str]]) -> None:
        self._split = split

    def __missing__(self, chunk: str) -> list[str]:
        if len(self) >= _MAX_CACHED_CHUNKS:
            self.clear()
        found = self._split(chunk)
        return self.setdefault(chunk, found) if len(chunk) <= MAX_WORD_CHARS else found

    def split(self, text: str) -> list[str]:
        return [word for chunk in text.split() for word in self[chunk]]


_words = _ChunkCache(lambda chunk: [word for word, _ in _split_chunk(chunk)])
_parts = _ChunkCache(lambda chunk: [word for word, is_compound in _split_chunk(chunk) if not is_compound])
_terms = _ChunkCache(lambda chunk: [stem(word) for word in _words[chunk] if word not in STOP_WORDS])


def _split_chunk(chunk: str) -> Iterator[tuple[str, bool]]:
    """Yield each word of the chunk, and whether it is a compound of the words before it."""
    bare = chunk.rstrip(",.;:!?")
    if bare.isascii() and bare.isalnum() and (bare.islower() or bare.istitle() or bare.isdigit()):
        yield bare.lower()[:MAX_WORD_CHARS], False  # the common case, kept fast
        return
    for script, characters in groupby(_normalize_chunk(chunk), _script_of):
        run = "".join(characters)
        if script == "unspaced":
            yield from ((run[at : at + 2], False) for at in range(max(len(run) - 1, 1)))
        elif script == "spaced":
            yield from _split_path(run)


def _normalize_chunk(chunk: str) -> str:
    """Strip accents and a possessive, spell out C++ and the like, and close up a contraction."""
    chunk = _strip_accents(chunk)
    chunk = _LANGUAGE_NAMES.get(chunk.strip("()[]\"'`*,.;:!?").lower(), chunk)
    if "'" not in chunk:
        return chunk
    chunk = chunk.rstrip(",.;:!?)").removesuffix("'s").removesuffix("'S")
    return re.sub("'(?=(t|T|m|re|ve)$)", "", chunk)


def _strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).translate(_UNACCENTED))


def _script_of(character: str) -> str | None:
    """Return "spaced" or "unspaced", or None for a character that is no part of a word."""
    # Mn and Mc are the vowel signs of Indic scripts and Thai.
    if character.isalnum() or character in _SEPARATORS or unicodedata.category(character) in ("Mn", "Mc"):
        return "unspaced" if is_unspaced(character) else "spaced"
    return None


def _split_path(path: str) -> Iterator[tuple[str, bool]]:
    """Yield the parts of each name in the path, then the name's compound, and last the path's."""
    compounds = []
    for name in re.findall(r"[^./\\:@]+", path):
        pieces = [
            part.casefold() for piece in re.findall("[^_-]+", name) for part in _split_camel_case(piece)
        ]
        yield from ((piece[:MAX_WORD_CHARS], False) for piece in pieces)
        compounds.append("".join(pieces))
        if len(pieces) > 1:
            yield compounds[-1][:MAX_WORD_CHARS], True
    if len(compounds) > 1 and any(compounds):
        yield "".join(compounds)[-MAX_WORD_CHARS:], True  # paths differ at their ends


def _split_camel_case(name: str) -> list[str]:
    """Split parseHTTPHeader into parse, HTTP and Header. APIs is one part. `re` has no class for capitals."""
    if name.islower() or name.isupper() or name.istitle():
        return [name]
    found, start = [], 0
    for at in range(1, len(name)):
        if name[at].isupper() and at - start > 1:
            following = name[at + 1 : at + 3]
            if not name[at - 1].isupper() or (following.islower() and following != "s"):
                found.append(name[start:at])
                start = at
    return [*found, name[start:]]
