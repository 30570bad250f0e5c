"""Giving a session passages from its agent's archive and earlier turns, unasked.

`memory/recall/` chooses them. A session's start needs no search, so that is imported late.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nafuda.backend.context import Context
from nafuda.base.text import size
from nafuda.memory import scopes
from nafuda.store.sessions import Session

if TYPE_CHECKING:
    from nafuda.memory.recall.unasked import Discussion

_HEADING = "# Recalled history (dated quotations, not rules; a later one overrides an earlier)\n"
_MIN_BYTES = 200
_MAX_CITING_NOTES = 10


def for_prompt(ctx: Context, session: Session, prompt: str, budget: int) -> tuple[str, list[str], Session]:
    """Return the passages on the prompt's subject, their ids, and the session with them marked as given."""
    if not prompt or not (room := _room(ctx, session, budget)):
        return "", [], session
    from nafuda.memory.recall import unasked

    return _give(session, unasked.find(ctx, session, prompt), room)


def for_edit(
    ctx: Context, session: Session, paths: tuple[str, ...], budget: int
) -> tuple[str, list[str], Session]:
    """Return the archived notes that cite these files, their ids, and the session with them marked as given."""
    room = _room(ctx, session, budget)
    # A file is marked like a passage, so that only its first edit looks for notes.
    marks = {path: mark for path in paths if (mark := f"file:{path}") not in session.recalled}
    if not (room and marks):
        return "", [], session
    from nafuda.store import search

    if not (citing := search.list_citing(ctx.db, scopes.for_search(ctx), list(marks), _MAX_CITING_NOTES)):
        return "", [], session
    from nafuda.memory.recall import unasked

    session = session.replace(recalled=(*session.recalled, *marks.values()))
    return _give(session, unasked.select_notes(ctx, session, citing), room)


def _room(ctx: Context, session: Session, budget: int) -> int:
    """Return the bytes that recalled text may take now, or 0 if that is too few to be of use."""
    room = min(budget, ctx.settings.number("ceilings.unasked") - session.recalled_bytes)
    return room if room >= _MIN_BYTES and ctx.settings.flag("recall.unasked") else 0


def _give(session: Session, found: "Sequence[Discussion]", room: int) -> tuple[str, list[str], Session]:
    from nafuda.memory.recall import quoting

    quoted = quoting.quote(found, room - size(_HEADING), session.recalled)
    if not (note_ids := [note.id for note, _ in quoted if note.id not in session.recalled]):
        return "", [], session
    text = _HEADING + "".join(line for _, line in quoted)
    # What was cut is marked too, or it would come next time without the later words that overrule it.
    seen = (note.id for discussion in found for note in discussion.notes if note.id not in session.recalled)
    session = session.replace(
        recalled=(*session.recalled, *seen), recalled_bytes=session.recalled_bytes + size(text)
    )
    return text, note_ids, session
