"""Formatting notes for an agent outside the briefing, as in search results."""

from nafuda.base.text import clip_together, one_line, size
from nafuda.memory import shelves
from nafuda.store.notes import LIVE, Note

_MIN_TEXT_BYTES = 60  # of a note that are worth showing


def line(note: Note) -> str:
    """Format a note as in the briefing, but always with its author, and with its state unless it is live."""
    state = "" if note.state == LIVE else f"({note.state}: {one_line(note.reason or 'imported')}) "
    return shelves.line(note, None, bullet=f"- {state}".rstrip())


def lines(found: list[Note]) -> str:
    return "".join(map(line, found))


def withheld_notice(note: Note) -> str:
    """Return a sentence, with a space before it, if a note that was just kept or restored is withheld."""
    return "" if note.state == LIVE else f" It is not in the briefing: {note.reason}."


def fit_to_ceiling(found: list[Note], ceiling: int) -> list[Note]:
    """Return as many of the notes as fit in `ceiling` bytes of lines, with the longest cut short."""
    shown: list[Note] = []
    room, reserved = ceiling, 0
    for note in found:
        label = size(line(note.replace(text="")))
        reserved += min(size(note.text), _MIN_TEXT_BYTES)
        if room - label < reserved:
            break
        shown.append(note)
        room -= label
    texts = clip_together([one_line(note.text) for note in shown], room)
    return [
        n if text == one_line(n.text) else n.replace(text=text) for n, text in zip(shown, texts, strict=True)
    ]
