"""A session's automatic journal entry: what was asked, which files changed, and how it ended."""

from collections.abc import Collection

from nafuda.backend.context import Context
from nafuda.base.text import clip, clip_together, new_id, one_line, size, storable
from nafuda.memory import keys, scopes, shelves
from nafuda.store import notes, sessions
from nafuda.store.notes import ARCHIVED, JOURNAL, LIVE, Note
from nafuda.store.sessions import Session
from nafuda.store.turns import Turn

MAX_ENTRY_BYTES = 300  # of the whole line
MAX_FILES = 200
_MAX_EXCERPT_BYTES = 260
_SCAN_CHARS = 4000  # enough to see the whole of a secret that begins within an excerpt


def excerpt(text: str) -> str:
    """Return the start of a prompt or an answer, on one line and with its secrets masked."""
    from nafuda.base.secrets import mask  # not needed at session start

    return clip(one_line(mask(storable(text.lstrip()[:_SCAN_CHARS]))[0]), _MAX_EXCERPT_BYTES)


def record_prompt(ctx: Context, session: Session, turn: Turn) -> Session:
    """Update the session's entry for a turn that has just begun."""
    if session.asked or not ctx.settings.flag("journal.automatic"):
        return session
    return _update(ctx, session.replace(asked=excerpt(turn.prompt)))


def record_files(ctx: Context, session: Session, edited: tuple[str, ...]) -> Session:
    """Update the session's entry for files that the turn in progress has edited."""
    files = tuple(dict.fromkeys((*session.files, *edited)))[:MAX_FILES]
    return session if files == session.files else _update(ctx, session.replace(files=files))


def record_answer(ctx: Context, session: Session, turn: Turn) -> Session:
    """Update the session's entry for a turn that has ended. Where turns are not kept, it lacks prompt and files."""
    if not turn.answer or not ctx.settings.flag("journal.automatic"):
        return session
    return _update(ctx, session.replace(outcome=excerpt(turn.answer)))


def drop_turns(session: Session, turn_ids: Collection[str]) -> Session:
    """Return the session without its excerpts of these turns. Its entry stays as it is."""
    return session.replace(handover=tuple(each for each in session.handover if each.turn not in turn_ids))


def rewrite_dependents(ctx: Context, note: Note) -> None:
    """Write again the entries that quote this turn, or a turn in which this note was written, if it has ended."""


def _update(ctx: Context, session: Session) -> Session:
    """Write the session's entry or update it in place, and return the session with the entry's id."""
    if not ctx.settings.flag("journal.automatic") or not (session.asked or session.files):
        return session
    entry = notes.get(ctx.db, session.journal_entry) if session.journal_entry else new_entry(ctx)
    if entry is None or entry.state not in (LIVE, ARCHIVED):
        return session  # someone forgot or erased it on purpose
    session = session.replace(journal_entry=entry.id)
    sessions.save(ctx.db, ctx.project.id, session)  # rolling the shelf reads it back
    room = MAX_ENTRY_BYTES - size(shelves.line(entry.replace(text=""), ctx.author))
    save_entry(ctx, entry.replace(text=_summarize(session, room), created_at=ctx.now))
    return session


def new_entry(ctx: Context) -> Note:
    """Return an empty journal entry for the caller, not yet stored."""
    note_id, scope = new_id("n"), scopes.of_agent(ctx.agent)
    key = keys.make_unique(ctx, scope, f"j-{note_id[1:4]}", note_id)
    entry = Note(note_id, ctx.project.id, scope, JOURNAL, key, "", ctx.author, ctx.now)
    return entry.replace(key_given=False, session=ctx.caller.session)


def save_entry(ctx: Context, entry: Note) -> Note:
    """Store an entry. One that does not fit is archived, since nobody is there to answer a refusal."""
    if shelves.make_room(ctx, shelves.load(ctx, entry.scope, JOURNAL), entry):
        return notes.save(ctx.db, entry.replace(state=LIVE, reason=None, ended_at=None))
    return notes.save(ctx.db, entry.replace(state=ARCHIVED, reason="rolled", ended_at=ctx.now))


def _summarize(session: Session, room: int) -> str:
    parts = {
        "Asked": session.asked,
        "Changed": _format_files(session.files, room * 3 // 10),
        "Ended": session.outcome,
    }
    texts = {label: text for label, text in parts.items() if text}
    room -= sum(len(f" | {label}: ") for label in texts) - len(" | ")
    clipped = clip_together(list(texts.values()), room)
    return " | ".join(f"{label}: {text}" for label, text in zip(texts, clipped, strict=True))


def _format_files(files: tuple[str, ...], room: int) -> str:
    shown: list[str] = []
    for file in files:
        if shown and size(", ".join([*shown, file])) > room - len(" +199"):
            return f"{', '.join(shown)} +{len(files) - len(shown)}"
        shown.append(file)
    return ", ".join(shown)
