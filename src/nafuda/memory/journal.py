"""Keeping each session's automatic journal entry, whose text `handover` makes, and sharing the journal's bytes.

The entry that was written last takes most of them. Older ones shrink to make room, and then roll to the archive, where
they are whole again. `handover` is imported where it is used, because a session's start does not need it.
"""

from collections.abc import Collection

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import AGENT, Author
from nafuda.base.text import clip, new_id, one_line, size, storable
from nafuda.memory import keys, reading, scopes, shelves
from nafuda.memory.shelves import Shelf
from nafuda.store import links, notes, sessions, turns
from nafuda.store.notes import ARCHIVED, ERASED, JOURNAL, LIVE, TURN, VOID, WITHHELD, Note
from nafuda.store.sessions import Session, TurnExcerpts
from nafuda.store.turns import Turn

MAX_FILES = 200
_NEWEST_SHARE = 0.7  # of the journal's ceiling
_MIN_ENTRY_BYTES = 200
_MAX_REREAD_TURNS = 40
_MAX_EXCERPT_BYTES = 260
_SCAN_CHARS = 4000  # enough to see the whole of a secret that begins within an excerpt


def excerpt(text: str) -> str:
    """Return the start of a prompt or an answer, on one line and with its secrets masked."""
    from nafuda.base.secrets import mask  # not needed at session start

    return clip(one_line(mask(storable(text.lstrip()[:_SCAN_CHARS]))[0]), _MAX_EXCERPT_BYTES)


def record_prompt(ctx: Context, session: Session, turn: Turn) -> Session:
    """Update the session's entry for a turn that has just begun."""
    from nafuda.memory import handover

    if not ctx.settings.flag("journal.automatic"):
        return session
    session = session.replace(asked=session.asked or excerpt(turn.prompt))
    return _update(ctx, session, handover.add_prompt(session.handover, turn))


def record_files(ctx: Context, session: Session, edited: tuple[str, ...]) -> Session:
    """Update the session's entry for files that the turn in progress has edited."""
    if not edited:
        return session
    from nafuda.memory import handover

    session = session.replace(files=tuple(dict.fromkeys((*session.files, *edited)))[:MAX_FILES])
    if not ctx.settings.flag("journal.automatic"):
        return session
    turn_id = session.turn or ""  # nobody typed a prompt, and the turn will have an id only at its end
    return _update(ctx, session, handover.add_files(session.handover, turn_id, edited, ctx.checkout.branch()))


def record_answer(ctx: Context, session: Session, turn: Turn) -> Session:
    """Update the session's entry for a turn that has ended. Where turns are not kept, it lacks prompt and files."""
    from nafuda.memory import handover

    if not turn.answer or not ctx.settings.flag("journal.automatic"):
        return session
    excerpts = tuple(each.replace(turn=each.turn or turn.id) for each in session.handover)
    return _update(ctx, session.replace(outcome=excerpt(turn.answer)), handover.add_answer(excerpts, turn))


def unroll(ctx: Context, session: Session) -> Session:
    """Put a session's entry back in the journal if others have rolled it, so that it is briefed on its own work."""
    entry = _load_entry(ctx, session)
    is_rolled = entry and entry.state == ARCHIVED and entry.reason == shelves.ROLLED and session.handover
    return _write(ctx, session, ctx.now) if is_rolled and ctx.settings.flag("journal.automatic") else session


def salvage(ctx: Context, entry: Note) -> Note | None:
    """Return the entry rewritten without its void and withheld turns, or None if it has none, or no others."""
    session = _find_session(ctx, entry)
    if not session or (holding := _filter_turns(ctx, session, VOID, WITHHELD)) == session.handover:
        return None
    text, _ = _compose(ctx, entry, holding, size(_line(ctx, entry)))
    return entry.replace(text=text, state=LIVE, reason=None) if text else None


def drop_turns(session: Session, turn_ids: Collection[str]) -> Session:
    """Return the session without its excerpts of these turns. Its entry stays as it is."""
    return session.replace(handover=tuple(each for each in session.handover if each.turn not in turn_ids))


def rewrite_dependents(ctx: Context, note: Note) -> None:
    """Rewrite the entries that depend on a turn or a note, after it has ended or has been restored."""
    if note.kind == JOURNAL:
        return
    dependents = filter(None, (notes.get(ctx.db, each) for each in links.list_dependents(ctx.db, note.id)))
    affected = [*([note] if note.kind == TURN else []), *dependents, *_list_void_entries(ctx, note)]
    for project_id, session_id in dict.fromkeys((each.project, each.session or "") for each in affected):
        if session := sessions.get(ctx.db, project_id, session_id):
            rewrite(ctx.in_project(project_id), session)


def rewrite(ctx: Context, session: Session) -> Session:
    """Rebuild a session's entry from its turns that are not void, or remove it if they give no text.

    The entry keeps its date, and stays live or rolled. The caller may be anyone. The session is saved.
    """
    agent = next((agent for agent in ctx.agents if agent.id == session.agent), None)
    if agent is None or not (session.handover or session.asked or _load_entry(ctx, session)):
        return session
    ctx = ctx.as_agent(agent)
    session = session.replace(handover=_reread_turns(ctx, session) or session.handover)
    # What is withheld depends on the reader's checkout, so that is left to each read.
    session = session.replace(handover=_filter_turns(ctx, session, VOID))
    if entry := _load_entry(ctx, session):
        ctx.invalidated.append(shelves.label_start(entry))
        shelf = shelves.load(ctx, entry.scope, JOURNAL)
        free = shelf.ceiling - shelf.bytes + shelf.size(entry) if entry.state == LIVE else _full_bytes(shelf)
        if not _replace_text(ctx, entry, session.handover, min(free, _full_bytes(shelf))):
            session = _remove_entry(ctx, session, entry)
    elif not session.journal_entry and ctx.settings.flag("journal.automatic"):
        session = _write(ctx, session, session.seen_at)
    sessions.save(ctx.db, ctx.project.id, session)
    return session


def new_entry(ctx: Context) -> Note:
    """Return an empty journal entry for the caller, not yet stored."""
    note_id, scope = new_id("n"), scopes.of_agent(ctx.agent)
    key = keys.make_unique(ctx, scope, f"j-{note_id[1:4]}", note_id)
    entry = Note(note_id, ctx.project.id, scope, JOURNAL, key, "", ctx.author, ctx.now)
    return entry.replace(key_given=False, session=ctx.caller.session)


def save_entry(ctx: Context, entry: Note) -> Note:
    """Store an entry. One that does not fit is archived, since nobody is there to answer a refusal."""
    shelf = shelves.load(ctx, entry.scope, JOURNAL)
    if not shelves.make_room(ctx, shelf, entry):
        return notes.save(ctx.db, entry.replace(state=ARCHIVED, reason=shelves.ROLLED, ended_at=ctx.now))
    for other in shelf.notes:
        if other.id != entry.id and (stored := notes.get(ctx.db, other.id)) and stored.state == ARCHIVED:
            _resize(ctx, stored, _full_bytes(shelf))
    return notes.save(ctx.db, entry.replace(state=LIVE, reason=None, ended_at=None))


def _update(ctx: Context, session: Session, excerpts: tuple[TurnExcerpts, ...]) -> Session:
    if excerpts == session.handover:
        return session
    return _write(ctx, session.replace(handover=excerpts), ctx.now)


def _write(ctx: Context, session: Session, moment: str) -> Session:
    """Write the session's entry as the newest in the journal, and return the session with the entry's id."""
    entry = _load_entry(ctx, session) if session.journal_entry else new_entry(ctx)
    if entry is None:
        return session  # someone forgot or erased it on purpose
    entry = entry.replace(created_at=moment, session=session.id)
    shelf = shelves.load(ctx, entry.scope, JOURNAL)
    room, minimums = _allocate_bytes(ctx, shelf, session)
    holding = _filter_turns(ctx, session, VOID, WITHHELD)
    text, quoted = _compose(ctx, entry, holding, room)
    if not text:
        return _remove_entry(ctx, session, entry) if session.journal_entry else session
    entry, session = entry.replace(text=text), session.replace(journal_entry=entry.id)
    sessions.save(ctx.db, ctx.project.id, session)  # rolling the shelf reads it back
    excess = sum(shelf.size(each) for each in shelf.notes if each.id != entry.id)
    excess += shelf.size(entry) - shelf.ceiling
    for other in shelf.notes:
        if shelf.rolls and excess > 0 and shelf.size(other) > minimums.get(other.id, shelf.ceiling):
            smaller = _resize(ctx, other, max(minimums[other.id], shelf.size(other) - excess))
            excess -= shelf.size(other) - shelf.size(smaller)
    _link(ctx, save_entry(ctx, entry), quoted)
    return session


def _allocate_bytes(ctx: Context, shelf: Shelf, session: Session) -> tuple[int, dict[str, int]]:
    """Return the bytes that a session's entry may take, and the size to which each other entry may shrink."""
    others = {each.id: each for each in shelf.notes if each.id != session.journal_entry}
    room = _full_bytes(shelf)
    short = max(shelf.ceiling - room, _MIN_ENTRY_BYTES)
    minimums = dict.fromkeys(others, short)
    # Sessions that run side by side take equal shares, or each would shrink the others at every turn.
    active = sessions.list_active(ctx.db, ctx.agent.id, session.started_at, clock.horizon(ctx.now))
    concurrent = [each.journal_entry for each in active if each.attended and each.journal_entry in others]
    if concurrent:
        room = max(shelf.ceiling // (len(concurrent) + 1), _MIN_ENTRY_BYTES)
        minimums |= {str(entry_id): room for entry_id in concurrent}
    is_work = session.attended and any(each.files or each.left for each in session.handover)
    if not is_work and (work := others.get(sessions.latest_work_entry(ctx.db, ctx.agent.id) or "")):
        room = min(room, max(shelf.ceiling - shelf.size(work), _MIN_ENTRY_BYTES))
        minimums[work.id] = max(shelf.ceiling - room, short)
    return room, minimums


def _full_bytes(shelf: Shelf) -> int:
    return max(round(shelf.ceiling * _NEWEST_SHARE), _MIN_ENTRY_BYTES)


def _resize(ctx: Context, entry: Note, room: int) -> Note:
    """Rebuild another session's entry within `room` bytes. Any other note stays as it is."""
    if session := _find_session(ctx, entry):
        return _replace_text(ctx, entry, _filter_turns(ctx, session, VOID), room) or entry
    return entry


def _replace_text(ctx: Context, entry: Note, excerpts: tuple[TurnExcerpts, ...], room: int) -> Note | None:
    """Store the entry with a text made from the excerpts, unless they make none."""
    text, quoted = _compose(ctx, entry, excerpts, room)
    if not text:
        return None
    _link(ctx, entry, quoted)
    return notes.update(ctx.db, entry, text=text)


def _compose(
    ctx: Context, entry: Note, excerpts: tuple[TurnExcerpts, ...], room: int
) -> tuple[str, list[str]]:
    """Return the text with which an entry's whole line fits in `room` bytes, and the turns that it quotes."""
    from nafuda.memory import handover

    return handover.compose(excerpts, room - size(_line(ctx, entry.replace(text=""))))


def _line(ctx: Context, entry: Note) -> str:
    return shelves.line(entry, Author(AGENT, ctx.agent.name))


def _link(ctx: Context, entry: Note, turn_ids: list[str]) -> None:
    links.delete(ctx.db, [entry.id])
    links.add(ctx.db, entry.id, filter(None, turn_ids))


def _remove_entry(ctx: Context, session: Session, entry: Note) -> Session:
    """Leave an empty row, from which the change feed tells that the entry is gone. The session may get another."""
    ctx.invalidated.append(shelves.label_start(entry))
    notes.update(ctx.db, entry, state=ERASED, text="", key="", reason=None)
    _link(ctx, entry, [])
    return session.replace(journal_entry=None)


def _filter_turns(ctx: Context, session: Session, *unwanted: str) -> tuple[TurnExcerpts, ...]:
    """Return the session's excerpts, without those of turns that are erased, or in one of these states."""
    stored = {note.id: note for note in sessions.list_handover_turns(ctx.db, session)}
    scope = scopes.of_turns(ctx.agent, None)
    unstored = Note("", ctx.project.id, scope, TURN, "", "", ctx.author, ctx.now, state=ARCHIVED)
    as_notes = [
        stored.get(each.turn)
        or unstored.replace(
            id=each.turn, session=session.id, text=turns.join_text(each.asked, f"{each.ended}\n{each.left}")
        )
        for each in session.handover
    ]
    states = {note.id: note.state for note in reading.mark_withheld(ctx, as_notes)}
    return tuple(each for each in session.handover if states[each.turn] not in (ERASED, *unwanted))


def _reread_turns(ctx: Context, session: Session) -> tuple[TurnExcerpts, ...]:
    """Return the excerpts of a session's stored turns. Void ones are read too, since what they did stays done."""
    from nafuda.memory import handover

    excerpts: tuple[TurnExcerpts, ...] = ()
    stored = turns.list_notes_by_session(ctx.db, ctx.project.id, session.id)[-_MAX_REREAD_TURNS:]
    for turn in turns.from_notes(ctx.db, stored) if stored else ():
        excerpts = excerpts if turn.is_summary else handover.add_turn(excerpts, turn)
    return excerpts


def _list_void_entries(ctx: Context, ended: Note) -> list[Note]:
    """Return the live entries that now read as void. Their turns may repeat a note, and have no link to it."""
    ctx = ctx.in_project(ended.project)
    owner = scopes.agent_of(ctx, ended.scope)
    return [
        entry
        for agent in ([owner] if owner else ctx.team)
        for entry in reading.list_shelved(ctx.as_agent(agent))
        if entry.kind == JOURNAL and entry.state == VOID
    ]


def _load_entry(ctx: Context, session: Session) -> Note | None:
    entry = notes.get(ctx.db, session.journal_entry) if session.journal_entry else None
    return entry if entry and entry.state != VOID else None


def _find_session(ctx: Context, entry: Note) -> Session | None:
    """Return the session whose automatic entry this is."""
    session = sessions.get(ctx.db, ctx.project.id, entry.session) if entry.session else None
    return session if session and session.journal_entry == entry.id else None
