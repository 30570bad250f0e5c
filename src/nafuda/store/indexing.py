"""Building the search index: a note is found by the terms of its text, and by tags for everything else.

A tag that begins with an underscore cannot be mistaken for a word. Entries are stored, so a change to this module,
or to how words are split or stemmed, needs a migration that sets `indexed` to 0 for the notes that it affects.
"""

from unicodedata import category

from nafuda.base import clock, words
from nafuda.store import search
from nafuda.store.database import Database
from nafuda.store.notes import ERASED, JOURNAL, TURN, VOID

STOP_WORD, AUTHOR, DATE, DAY_OF_YEAR = "_s", "_a", "_d", "_m"  # tag prefixes
_BATCH_SIZE = 200


def catch_up(db: Database) -> None:
    """Index the notes that are new or changed. It needs a write transaction only if there are some."""
    while pending := search.list_pending(db, _BATCH_SIZE):
        db.require_write()
        search.put(db, pending, [build_entry(note) for note in pending if note.state != ERASED])
        if len(pending) < _BATCH_SIZE:
            break


def symbols(text: str) -> list[str]:
    """Return the emoji and similar symbols in the text, which are part of no word."""
    if text.isascii():
        return []
    return [symbol for symbol in dict.fromkeys(text) if symbol > "\xff" and category(symbol) == "So"]


def date_tags(day: str) -> tuple[str, str]:
    """Return the tags of a date that is given as YYYY-MM-DD."""
    digits = day.replace("-", "")
    return DATE + digits, DAY_OF_YEAR + digits[4:]


def build_entry(note: search.PendingNote) -> search.IndexEntry:
    terms = words.terms(note.text)
    tags = [
        *date_tags(clock.utc_day(note.created_at)),
        # Only the whole of a name like review-bot, or every query about a review would name that author.
        *(AUTHOR + word for name in note.author_name.split() for word in words.words(name)[-1:]),
        *words.terms(f"{note.key if note.key_given else ''} {note.about or ''}"),
        *(STOP_WORD + word for word in sorted(words.STOP_WORDS.intersection(words.words(note.text)))),
    ]
    if not note.text.isascii():
        tags += (character for term in terms if words.is_unspaced(term) for character in term)
        tags += symbols(note.text)
    return search.IndexEntry(
        note.seq,
        search.partition_name(note.scope, void=note.state == VOID),
        note.session if note.kind in (JOURNAL, TURN) else None,
        " ".join(terms),
        " ".join(dict.fromkeys(tags)),
    )
