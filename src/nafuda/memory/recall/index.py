"""What a note is found by: the terms of its text, and tags for everything else.

A tag that begins with an underscore cannot be mistaken for a word. What this module makes is stored, so a change
to it, or to how words are split, needs a migration that sets every note's `indexed` to 0.
"""

from unicodedata import category

from nafuda.base import clock, words
from nafuda.store import search
from nafuda.store.database import Database
from nafuda.store.notes import ERASED, JOURNAL, VOID

STOP_WORD, AUTHOR, DATE, DAY_OF_YEAR = "_s", "_a", "_d", "_m"
_BATCH = 200


def catch_up(db: Database) -> None:
    """Index the notes that are new or changed. It asks to write only if there are some."""
    while pending := search.pending(db, _BATCH):
        db.require_write()
        search.put(db, pending, [_entry(note) for note in pending if note.state != ERASED])
        if len(pending) < _BATCH:
            break


def symbols(text: str) -> list[str]:
    """Emoji and their like, which are in no word."""
    if text.isascii():
        return []
    return [sign for sign in dict.fromkeys(text) if sign > "\xff" and category(sign) == "So"]


def _entry(note: search.Pending) -> search.Entry:
    terms = words.terms(note.text)
    day = clock.day(note.created_at).replace("-", "")
    tags = [
        DATE + day,
        DAY_OF_YEAR + day[4:],
        # Of review-bot only the whole, or every query about a review would name it.
        *(AUTHOR + word for name in note.author_name.split() for word in words.words(name)[-1:]),
        *words.terms(f"{note.key if note.key_given else ''} {note.about or ''}"),
        *(STOP_WORD + word for word in sorted(words.STOP_WORDS.intersection(words.words(note.text)))),
    ]
    if not note.text.isascii():
        tags += (character for term in terms if words.is_unspaced(term) for character in term)
        tags += symbols(note.text)
    return search.Entry(
        note.seq,
        search.part_name(note.scope, void=note.state == VOID),
        note.session if note.kind == JOURNAL else None,
        " ".join(terms),
        " ".join(dict.fromkeys(tags)),
    )
