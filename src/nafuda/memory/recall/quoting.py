"""Quoting recalled notes and turns within a number of bytes, one to a line."""

from collections.abc import Collection, Iterator, Sequence

from nafuda.base.labels import escape_labels
from nafuda.base.text import size
from nafuda.memory import shelves
from nafuda.memory.recall.passages import excerpt_by_terms
from nafuda.memory.recall.unasked import Discussion, time_of
from nafuda.store.notes import TURN, Note
from nafuda.store.turns import split_text

_MAX_SHARE = 0.6  # of the room that is left, for one quotation, so that what it amends has some too
_MAX_PROMPT_BYTES = 400
_MIN_EXCERPT_BYTES = 80  # a shorter one would mislead
_ANSWERED = " You answered: "
# Only nafuda's own marks open and close a quotation. A client puts the whole text within a tag of its own.
_ESCAPES = {"«": "<<", "»": ">>", "</": "< /"}


def quote(
    discussions: Sequence[Discussion], max_bytes: int, given: Collection[str]
) -> list[tuple[Note, str]]:
    """Return the notes that fit, each with its line, oldest first. `discussions` are latest first.

    Later notes are served first, and once one does not fit, no more are. Those already `given` are only named.
    """
    lines: dict[str, tuple[Note, str]] = {}
    share = _MAX_SHARE if len(discussions) <= 2 else 1 / (len(discussions) - 1)
    for note, terms, with_answer in _by_priority(discussions):
        room = max_bytes - sum(size(line) for other, line in lines.values() if other.id != note.id)
        if note.id in given:
            line = f"- {shelves.label(note)} (not repeated here)\n"
        else:
            line = _format(note, terms, room, share, with_answer=with_answer)
        if not 0 < size(line) <= room:
            break
        lines[note.id] = note, line
    return sorted(lines.values(), key=lambda pair: time_of(pair[0]))


def _by_priority(discussions: Sequence[Discussion]) -> Iterator[tuple[Note, frozenset[str], bool]]:
    """Yield how each discussion ended, then what else was asked in it, and last the answers that matter less."""
    endings = [_ending(each) for each in discussions]
    for each, ending in zip(discussions, endings, strict=True):
        yield from ((note, each.terms, note.id not in each.presumed) for note in reversed(ending))
    earlier = [each.notes[: -len(ending)] for each, ending in zip(discussions, endings, strict=True)]
    for each, notes in zip(discussions, earlier, strict=True):
        yield from ((note, each.terms, False) for note in reversed(notes))
    for each, notes in zip(discussions, earlier, strict=True):
        if each.match in notes:
            yield each.match, each.terms, True
    for each in discussions:
        yield from ((note, each.terms, True) for note in each.notes if note.id in each.presumed)


def _ending(discussion: Discussion) -> list[Note]:
    """Return the turns from the last one on that was answered, and is surely on the subject."""
    notes = discussion.notes
    sure = (at for at, note in enumerate(notes) if _split(note)[1] and note.id not in discussion.presumed)
    return notes[max(sure, default=0) :]


def _split(note: Note) -> tuple[str, str]:
    """Return what the note's author said, and what the agent answered."""
    prompt, answer = split_text(note.text) if note.kind == TURN else (note.text, "")
    return (prompt, answer) if prompt else (answer, "")


def _format(note: Note, terms: frozenset[str], room: int, share: float, *, with_answer: bool) -> str:
    """Return the note's line, or "" if it cannot be given in `room` bytes."""
    said, answer = _split(note)
    label = f"- {shelves.label(note)} "
    room -= size(label) + 1
    max_quoted = max(int(room * share), min(room, _MAX_PROMPT_BYTES))
    if answer and with_answer:
        asked = _quotation(said, terms, min(max_quoted // 2, _MAX_PROMPT_BYTES))
        answered = _quotation(answer, terms, min(max_quoted, room - size(asked + _ANSWERED)))
        if asked and answered:
            return f"{label}{asked}{_ANSWERED}{answered}\n"
    quoted = _quotation(said, terms, min(room, _MAX_PROMPT_BYTES) if answer else max_quoted)
    return quoted and f"{label}{quoted}\n"


def _quotation(text: str, terms: frozenset[str], max_bytes: int) -> str:
    """Return the text, or the part with most of the terms, in marks that nothing within it can close."""
    for mark, escape in _ESCAPES.items():
        text = text.replace(mark, escape)
    excerpt = excerpt_by_terms(text, terms, max(max_bytes - size("«»"), _MIN_EXCERPT_BYTES))
    quoted = f"«{escape_labels(excerpt)}»"
    return quoted if size(quoted) <= max_bytes else ""
