"""Recording a session's turns as they happen, and deleting them when their time is up.

A turn is stored when its prompt arrives, so that an interrupted one is not lost, and gains its files and its answer
afterwards. Where turns are not kept, each still has an id, and still reaches the journal.
"""

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import Author
from nafuda.base.text import new_id, printable
from nafuda.memory import journal, scopes
from nafuda.store import indexing, links, sessions, turns
from nafuda.store.notes import Note
from nafuda.store.sessions import Session
from nafuda.store.turns import Turn

MAX_PROMPT_CHARS = 4000
MAX_ANSWER_CHARS = 8000
MAX_FILES = 200
_DELETE_BATCH_SIZE = 200  # for each operation, so that none is held up when a whole import falls due


def are_kept(ctx: Context) -> bool:
    """Whether new turns are stored. A store that people share needs the project to ask for that."""
    is_allowed = not ctx.is_shared or "turns.keep" in ctx.project.settings
    return is_allowed and not ctx.is_read_only and ctx.settings_of(None).seconds("turns.keep") > 0


def clean(text: str, max_chars: int) -> str:
    """Return a prompt or an answer as it is stored: without secrets, and if it is long, without its middle."""
    from nafuda.base.secrets import mask_and_elide  # not needed at session start

    return printable(mask_and_elide(text.strip(), max_chars))


def begin(ctx: Context, session: Session, prompt: str, speaker: Author, run: str | None) -> Session:
    """Start a turn. An empty prompt is one that nobody typed, and starts none until there is an answer."""
    if not prompt.strip():
        return session
    turn = _new_turn(ctx, session).replace(speaker=speaker, run=run, prompt=clean(prompt, MAX_PROMPT_CHARS))
    _insert(ctx, turn)
    return journal.record_prompt(ctx, session.replace(turn=turn.id), turn)


def add_files(ctx: Context, session: Session, files: tuple[str, ...]) -> Session:
    """Record that the turn in progress has edited these files."""
    if (turn := _load_open_turn(ctx, session)) and not set(files) <= set(turn.files):
        turns.update(ctx.db, turn.replace(files=tuple(dict.fromkeys((*turn.files, *files)))[:MAX_FILES]))
    return journal.record_files(ctx, session, files)


def finish(ctx: Context, session: Session, answer: str) -> Session:
    """End the turn in progress with its final answer. With none in progress, the answer is a turn by itself."""
    answer = clean(answer, MAX_ANSWER_CHARS)
    if turn := _load_open_turn(ctx, session):
        turn = _with_branch(ctx, turn.replace(answer=answer))
        turns.update(ctx.db, turn)
    elif session.turn:
        turn = _new_turn(ctx, session).replace(id=session.turn, answer=answer)
    elif answer and journal.excerpt(answer) != session.outcome:  # some clients report an end twice
        turn = _with_branch(ctx, _new_turn(ctx, session).replace(answer=answer))
        _insert(ctx, turn)
    else:
        return session
    indexing.catch_up(ctx.db)
    return journal.record_answer(ctx, session.replace(turn=None), turn)


def add_summary(ctx: Context, session: Session, summary: str) -> None:
    """Store a compaction's summary as a turn. It may come in the middle of another."""
    if summary := clean(summary, MAX_ANSWER_CHARS):
        _insert(ctx, _with_branch(ctx, _new_turn(ctx, session).replace(answer=summary, is_summary=True)))
        indexing.catch_up(ctx.db)


def link(ctx: Context, note: Note) -> None:
    """Link the caller's turn in progress to a note that it has written, so that the two end together."""
    session = sessions.get(ctx.db, ctx.project.id, ctx.caller.session) if ctx.caller.session else None
    if session and session.turn:
        links.add(ctx.db, session.turn, [note.id])


def delete_old(ctx: Context) -> None:
    """Delete turns that are older than `turns.keep`."""
    cutoff = clock.shift(ctx.now, -ctx.settings_of(None).seconds("turns.keep"))
    if old := turns.list_notes_stored_before(ctx.db, ctx.project.id, cutoff, _DELETE_BATCH_SIZE):
        turns.delete(ctx.db, old)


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


def _insert(ctx: Context, turn: Turn) -> None:
    if are_kept(ctx):
        scope = scopes.of_turns(ctx.agent, None if turn.run else ctx.person)
        turns.insert(ctx.db, ctx.project.id, scope, turn)
