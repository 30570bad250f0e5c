"""Notes as an agent is shown them outside the briefing."""

from nafuda.base.text import clip_together, one_line, size
from nafuda.memory import shelves
from nafuda.store.notes import LIVE, Note

_MIN_TEXT = 60  # bytes of a note that are worth showing


def line(note: Note) -> str:
    """The line of the briefing with its author always named, and its state unless it is live."""
    state = "" if note.state == LIVE else f"({note.state}: {one_line(note.reason or 'imported')}) "
    return shelves.line(note, None, bullet=f"- {state}".rstrip())


def lines(found: list[Note]) -> str:
    return "".join(map(line, found))


def withheld_notice(note: Note) -> str:
    """For whoever has just kept or restored it: a sentence, with a space before it, if it is withheld."""
    return "" if note.state == LIVE else f" It is not in the briefing: {note.reason}."


def fit_to_ceiling(found: list[Note], ceiling: int) -> list[Note]:
    """As many of the notes as have room, the longest of them cut short, so that their lines fit."""
    shown: list[Note] = []
    room, promised = ceiling, 0
    for note in found:
        label = size(line(note.replace(text="")))
        promised += min(size(note.text), _MIN_TEXT)
        if room - label < promised:
            break
        shown.append(note)
        room -= label
    texts = clip_together([one_line(note.text) for note in shown], room)
    return [
        n if text == one_line(n.text) else n.replace(text=text) for n, text in zip(shown, texts, strict=True)
    ]
