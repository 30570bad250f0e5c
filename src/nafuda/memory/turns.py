"""Recording a session's turns as they happen, and deleting them when their time is up.

A turn is stored when its prompt arrives, so that an interrupted one is not lost, and gains its files and its answer
afterwards. Where turns are not kept, each still has an id, and still reaches the journal.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import Author
from nafuda.base.errors import BadInput, NotFound, StoreError
from nafuda.base.record import Record
from nafuda.base.text import count, new_id, printable, storable, strip_ansi
from nafuda.memory import journal, reading, scopes, shelves
from nafuda.store import injections, links, notes, sessions, turns
from nafuda.store.notes import ARCHIVED, JOURNAL, LIVE, Note
from nafuda.store.sessions import Session
from nafuda.store.turns import Turn

MAX_PROMPT_CHARS = 4000
MAX_ANSWER_CHARS = 8000
MAX_FILES = 200
_SOURCES_COMPARED, _SOURCE_SECONDS = 5, clock.HOUR  # the latest turns, from which a new note may be drawn
_RECALLS_COMPARED = 20  # a session's latest, which its answers may repeat
_DELETE_BATCH_SIZE = 200  # for each operation, so that none is held up when a whole import falls due


class ErasedSession(Record):
    """The result of erasing a session."""

    erased: int  # turns
    session: str
    notices: list[str]  # what the person should know

    def __str__(self) -> str:
        done = f"Erased {count(self.erased, 'turn')} of the session {self.session}, with their traces."
        left = "The notes that it wrote, the client's own transcript, exports and your own backups are not touched."
        return " ".join([done, left, *self.notices])


def are_kept(ctx: Context) -> bool:
    """Whether new turns are stored. A store that people share needs the project to ask for that."""
    is_allowed = not ctx.is_shared or "turns.keep" in ctx.project.settings
    return is_allowed and not ctx.is_read_only and ctx.settings_of(None).seconds("turns.keep") > 0


def clean(text: str, max_chars: int) -> str:
    """Return a prompt or an answer as it is stored: without secrets, pasted notes or, if it is long, its middle."""
    # Neither is needed at session start.
    from nafuda.base.secrets import mask_and_elide
    from nafuda.memory import repeats

    return repeats.without_labelled_lines(printable(mask_and_elide(strip_ansi(text).strip(), max_chars)))


def begin(ctx: Context, session: Session, prompt: str, speaker: Author, run: str | None) -> Session:
    """Start a turn. An empty prompt is one that nobody typed, and starts none until there is an answer."""
    if not prompt.strip():
        return session
    turn = _new_turn(ctx, session).replace(speaker=speaker, run=run, prompt=clean(prompt, MAX_PROMPT_CHARS))
    _insert(ctx, turn)
    return journal.record_prompt(ctx, session.replace(turn=turn.id), turn)


def add_files(ctx: Context, session: Session, files: tuple[str, ...]) -> Session:
    """Record that the turn in progress has edited these files."""
    if _has_ended(ctx, session):
        return session
    if (turn := _load_open_turn(ctx, session)) and not set(files) <= set(turn.files):
        turns.update(ctx.db, turn.replace(files=tuple(dict.fromkeys((*turn.files, *files)))[:MAX_FILES]))
    return journal.record_files(ctx, session, files)


def finish(ctx: Context, session: Session, answer: str) -> Session:
    """End the turn in progress with its final answer. With none in progress, the answer is a turn by itself."""
    if _has_ended(ctx, session):
        return session
    answer = clean(answer, MAX_ANSWER_CHARS)
    if turn := _load_open_turn(ctx, session):
        turn = _without_recalled(ctx, session, _with_branch(ctx, turn.replace(answer=answer)))
        turns.update(ctx.db, turn)
    elif session.turn:
        unstored = _new_turn(ctx, session).replace(id=session.turn, answer=answer)
        turn = _without_recalled(ctx, session, unstored)
    else:
        whole = _with_branch(ctx, _new_turn(ctx, session).replace(answer=answer))
        turn = _without_recalled(ctx, session, whole)
        latest = turns.latest_answer(ctx.db, ctx.project.id, session.id)
        if not answer or latest in (answer, turn.answer) or journal.excerpt(turn.answer) == session.outcome:
            return session  # some clients report an end twice
        _insert(ctx, turn, turns.origin_of(whole))
    _index(ctx)
    return journal.record_answer(ctx, session.replace(turn=None), turn)


def add_summary(ctx: Context, session: Session, summary: str) -> None:
    """Store a compaction's summary, which may come in the middle of a turn.

    It may paraphrase any earlier turn, so it is linked to them all, and ends when any of them does.
    """
    if are_kept(ctx) and (summary := clean(summary, MAX_ANSWER_CHARS)):
        whole = _with_branch(ctx, _new_turn(ctx, session).replace(answer=summary, is_summary=True))
        if not turns.has_origin(ctx.db, origin := turns.origin_of(whole)):  # some clients give it many times
            links.add(ctx.db, whole.id, turns.list_ids_before(ctx.db, ctx.project.id, session.id, ctx.now))
            _insert(ctx, _without_recalled(ctx, session, whole), origin)
            _index(ctx)


def log_search(ctx: Context, found: list[Note]) -> None:
    """Log the turns and past notes that a search gave a session, so that its answers do not store them as new."""
    if ctx.caller.session and are_kept(ctx) and (past := [note for note in found if note.state != LIVE]):
        ctx.after_commit.append(partial(_log_after_commit, ctx, ctx.caller.session, past))


def link(ctx: Context, note: Note) -> None:
    """Link a new note to the turn in which it was written, and to a recent one that it paraphrases."""
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session) if ctx.caller.session else None
    if session and session.turn and session.turn != turns.DISCARDED:
        links.add(ctx.db, session.turn, [note.id])
    readers = [owner] if (owner := scopes.agent_of(ctx, note.scope)) else ctx.team
    since = clock.shift(ctx.now, -_SOURCE_SECONDS)
    if not (recent := turns.list_latest_notes(ctx.db, ctx.project.id, since, _SOURCES_COMPARED)):
        return
    from nafuda.memory import repeats  # not needed at session start

    own = scopes.for_turns(ctx, readers)
    if source := repeats.find_source([turn for turn in recent if turn.scope in own], note):
        links.add(ctx.db, source.id, [note.id])


def delete_old(ctx: Context) -> None:
    """Delete some of the turns that are older than `turns.keep`."""
    cutoff = reading.retention_cutoff(ctx)
    if old := turns.list_notes_stored_before(ctx.db, ctx.project.id, cutoff, _DELETE_BATCH_SIZE):
        from nafuda.memory import retention  # seldom needed

        retention.delete(ctx, old)


def find_session(ctx: Context, name: str) -> Session:
    """Return the session that has this id, or the only one whose id begins so."""
    name = storable(name.strip())
    exact = sessions.get(ctx.db, ctx.project.id, name)
    found = [exact] if exact else sessions.list_by_prefix(ctx.db, ctx.project.id, name)
    if not found or not name:
        raise NotFound(f"There is no session {name[:80]!r}. `nafuda sessions` lists them.")
    if found[1:]:
        raise BadInput(f"Several sessions begin with {name!r}. Give more of the id.")
    return found[0]


def _new_turn(ctx: Context, session: Session) -> Turn:
    return Turn(
        new_id("t"), ctx.agent.id, session.id, ctx.author, ctx.now, ctx.now, branch=ctx.checkout.branch()
    )


def _with_branch(ctx: Context, turn: Turn) -> Turn:
    """Return the turn with the branch that it ends on."""
    branch = ctx.checkout.branch()
    marker = ctx.checkout.mark_branch() if branch and are_kept(ctx) else ""
    return turn.replace(branch=branch, branch_marker=marker)


def _load_open_turn(ctx: Context, session: Session) -> Turn | None:
    return turns.get(ctx.db, session.turn) if session.turn else None


def _has_ended(ctx: Context, session: Session) -> bool:
    """Whether the turn in progress was forgotten or erased, so that nothing may be added to it."""
    note = notes.get(ctx.db, session.turn) if session.turn else None
    return note.state != ARCHIVED if note else session.turn == turns.DISCARDED


def _without_recalled(ctx: Context, session: Session, turn: Turn) -> Turn:
    """Return the turn without the sentences of its answer that only repeat what nafuda gave the session.

    If it answers a question by paraphrasing such a note, link it to the note, so that they end together.
    """
    from nafuda.memory import repeats  # not needed at session start

    def select(found: Iterable[Note | None]) -> list[Note]:
        return [note for note in found if note and note.kind != JOURNAL]

    live = notes.list_live(ctx.db, scopes.for_briefing(ctx))
    briefed = [note for note in select(live) if note.session != session.id]
    ended = select(notes.get(ctx.db, each) for each in set(session.notes_seen) - {note.id for note in live})
    recalls = turns.list_recalls(ctx.db, ctx.project.id, session.id, _RECALLS_COMPARED)
    lines = [line.partition("] ")[2] for text, _ in recalls for line in text.split("\n")]
    answer = repeats.without_repeats(turn.answer, turn.prompt, [*(n.text for n in briefed + ended), *lines])
    if not turn.files:
        ids = list(dict.fromkeys(note_id for _, note_ids in recalls for note_id in note_ids))
        given = briefed + select(notes.get(ctx.db, each) for each in ids[:_RECALLS_COMPARED])
        links.add(
            ctx.db, turn.id, [note.id for note in repeats.filter_paraphrased(given, turn.prompt, answer)]
        )
    return turn.replace(answer=answer)


def _insert(ctx: Context, turn: Turn, origin: str | None = None) -> None:
    if are_kept(ctx):
        scope = scopes.of_turns(ctx.agent, None if turn.run else ctx.person)
        turns.insert(ctx.db, ctx.project.id, scope, turn, origin)


def _index(ctx: Context) -> None:
    from nafuda.store import indexing  # not needed at session start

    indexing.catch_up(ctx.db)


def _log_after_commit(ctx: Context, session: str, found: list[Note]) -> None:
    text = "".join(shelves.line(note, None) for note in found)
    with suppress(StoreError), ctx.db.transaction(write=True):  # a search works on a read-only store too
        injections.add(ctx.db, ctx.project.id, session, ctx.now, turns.SEARCHED, text, [n.id for n in found])
        injections.prune(ctx.db, ctx.project.id, ctx.settings.number("review.tellings"))
