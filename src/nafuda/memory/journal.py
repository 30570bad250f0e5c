"""The journal entry that a session writes by itself: what was asked, the files changed, how it ended."""

from __future__ import annotations

from nafuda.backend.context import Context
from nafuda.base.text import clip, clip_together, new_id, one_line, size, storable
from nafuda.memory import keys, scopes, shelves
from nafuda.store import notes, sessions
from nafuda.store.notes import ARCHIVED, JOURNAL, LIVE, Note
from nafuda.store.sessions import Session

ENTRY_BYTES = 300  # of the whole line
MAX_FILES = 200
_EXCERPT_BYTES = 260
_READ_AHEAD = 4000  # characters; enough to see the whole of a secret that begins within an excerpt


def excerpt(text: str) -> str:
    """The start of a prompt or an answer, fit to be stored."""
    from nafuda.base.secrets import mask

    return clip(one_line(mask(storable(text.lstrip()[:_READ_AHEAD]))[0]), _EXCERPT_BYTES)


def update(ctx: Context, session: Session) -> Session:
    """Write the session's entry, or bring it up to date in place."""
    if not ctx.settings.flag("journal.automatic") or not (session.asked or session.files):
        return session
    entry = notes.get(ctx.db, session.journal_entry) if session.journal_entry else new_entry(ctx)
    if entry is None or entry.state not in (LIVE, ARCHIVED):
        return session  # someone forgot or erased it on purpose
    session = session.replace(journal_entry=entry.id)
    sessions.save(ctx.db, ctx.project.id, session)  # rolling asks which session did the latest work
    room = ENTRY_BYTES - size(shelves.line(entry.replace(text=""), ctx.author))
    save_entry(ctx, entry.replace(text=_summary(session, room), created_at=ctx.now))
    return session


def new_entry(ctx: Context) -> Note:
    note_id, scope = new_id("n"), scopes.of_agent(ctx.agent)
    key = keys.make_unique(ctx, scope, f"j-{note_id[1:4]}", note_id)
    entry = Note(note_id, ctx.project.id, scope, JOURNAL, key, "", ctx.author, ctx.now)
    return entry.replace(key_given=False, session=ctx.caller.session)


def save_entry(ctx: Context, entry: Note) -> Note:
    """Nobody is there to answer a refusal, so an entry with no room goes to the archive."""
    if shelves.make_room(ctx, shelves.load(ctx, entry.scope, JOURNAL), entry):
        return notes.save(ctx.db, entry.replace(state=LIVE, reason=None, ended_at=None))
    return notes.save(ctx.db, entry.replace(state=ARCHIVED, reason="rolled", ended_at=ctx.now))


def _summary(session: Session, room: int) -> str:
    parts = {
        "Asked": session.asked,
        "Changed": _file_list(session.files, room * 3 // 10),
        "Ended": session.outcome,
    }
    texts = {label: text for label, text in parts.items() if text}
    room -= sum(len(f" | {label}: ") for label in texts) - len(" | ")
    clipped = clip_together(list(texts.values()), room)
    return " | ".join(f"{label}: {text}" for label, text in zip(texts, clipped, strict=True))


def _file_list(files: tuple[str, ...], room: int) -> str:
    shown: list[str] = []
    for file in files:
        if shown and size(", ".join([*shown, file])) > room - len(" +199"):
            return f"{', '.join(shown)} +{len(files) - len(shown)}"
        shown.append(file)
    return ", ".join(shown)
