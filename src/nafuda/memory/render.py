"""Formatting notes and turns for an agent outside the briefing, as in search results."""

from nafuda.base.authors import AGENT, Author
from nafuda.base.labels import escape_labels
from nafuda.base.text import clip, one_line, share_bytes, size
from nafuda.memory import shelves
from nafuda.store import turns
from nafuda.store.notes import ARCHIVED, LIVE, TURN, Note

_MIN_TEXT_BYTES = 60  # of a note that are worth showing
_MAX_TURN_BYTES = 900  # in a list of results


def line(note: Note) -> str:
    """Format a note as in the briefing, but always with its author, and with its state unless it is live."""
    if note.kind == TURN:
        return _turn_line(note)
    marks = [f"{note.agent}'s"] if note.agent else []
    marks += [] if note.state == LIVE else [_state(note)]
    return shelves.line(note, None, bullet=f"- ({', '.join(marks)})" if marks else "-")


def lines(found: list[Note]) -> str:
    return "".join(map(line, found))


def withheld_notice(note: Note) -> str:
    """Return a sentence, with a space before it, if a note that was just kept or restored is withheld."""
    return "" if note.state == LIVE or note.kind == TURN else f" It is not in the briefing: {note.reason}."


def shorten_turn(note: Note, query: str, max_bytes: int = _MAX_TURN_BYTES) -> Note:
    """Cut a turn's prompt and answer to the parts that bear on the query. A note is returned as it is."""
    from nafuda.memory.recall.passages import excerpt  # slow to import

    if note.kind != TURN:
        return note
    texts = turns.split_text(note.text)
    shares = share_bytes([size(one_line(text)) for text in texts], max_bytes)
    parts = (excerpt(text, query, share) for text, share in zip(texts, shares, strict=True))
    return note.replace(text=turns.join_text(*parts))


def fit_to_ceiling(found: list[Note], query: str, ceiling: int) -> list[Note]:
    """Return as many of the results as fit in `ceiling` bytes of lines, with the longest cut short."""
    shown: list[Note] = []
    sizes: list[int] = []
    room, reserved = ceiling, 0
    for note in found:
        texts = turns.split_text(note.text) if note.kind == TURN else (note.text,)
        text_bytes = sum(size(one_line(text)) for text in texts)
        label = size(line(note)) - text_bytes
        reserved += min(text_bytes, _MIN_TEXT_BYTES)
        if room - label < reserved:
            break
        shown.append(note)
        sizes.append(min(text_bytes, _MAX_TURN_BYTES) if note.kind == TURN else text_bytes)
        room -= label
    return [_shorten(n, query, share) for n, share in zip(shown, share_bytes(sizes, room), strict=True)]


def _shorten(note: Note, query: str, max_bytes: int) -> Note:
    if note.kind == TURN:
        return shorten_turn(note, query, max_bytes)
    text = one_line(note.text)
    return note if size(text) <= max_bytes else note.replace(text=clip(text, max_bytes))


def _state(note: Note) -> str:
    return f"{note.state}: {one_line(note.reason or 'imported')}"


def _turn_line(note: Note) -> str:
    """Format a turn as two quotations. Neither can close early, so no word passes for another speaker's."""
    speakers = (f"{note.written_by} said", f"{Author(AGENT, note.agent or '')} answered")
    quotations = (
        f"{speaker}: “{escape_labels(one_line(text)).replace('”', '″')}”"
        for speaker, text in zip(speakers, turns.split_text(note.text), strict=True)
        if text
    )
    state = "" if note.state == ARCHIVED else f", {_state(note)}"
    return f"- (past turn{state}) {shelves.label(note, note.written_by)} {' '.join(quotations)}\n"
