"""Which notes and turns may be given unasked. It is stricter than a search, whose results someone has asked for."""

from functools import cache

from nafuda.backend.context import Context
from nafuda.base.authors import WATCHER
from nafuda.memory import reading
from nafuda.memory.lifetimes import LAPSED
from nafuda.memory.recall.relevance import is_routine
from nafuda.store import links, messages, runs, search, sessions, tasks, turns
from nafuda.store.notes import ARCHIVED, LIVE, TURN, Note
from nafuda.store.turns import Turn

LOADED_BY = "{client} loads it"  # why an adopted note is in the archive


def filter_eligible(ctx: Context, found: list[Note]) -> list[Note]:
    """Return those of the notes and turns that still hold, and that are worth repeating."""
    valid = [note for note in reading.mark_withheld(ctx, found) if note.state in (LIVE, ARCHIVED)]
    sources = links.list_sources(ctx.db, [note.id for note in valid])
    current = [note for note in valid if not any(each.reason == LAPSED for each in (note, *sources[note.id]))]
    held_turns = [note for note in current if note.kind == TURN]
    unwanted = _find_unwanted(ctx, turns.from_notes(ctx.db, held_turns)) if held_turns else set()
    return [note for note in current if note.id not in unwanted and not _is_loaded_by_client(ctx, note)]


def _is_loaded_by_client(ctx: Context, note: Note) -> bool:
    """Whether the caller's client has itself put the note's text before the model."""
    session = note.origin and note.reason and sessions.get(ctx.db, ctx.project.id, ctx.caller.session or "")
    return bool(session and note.reason == LOADED_BY.format(client=session.client))


def _find_unwanted(ctx: Context, candidates: list[Turn]) -> set[str]:
    """Return the ids of the turns of routine steps, of abandoned work, and of runs that a log began."""
    fate = cache(ctx.checkout.branch_fate)

    @cache
    def latest_fate(branch: str) -> str:
        return fate(branch, search.latest_branch_marker(ctx.db, ctx.project.id, branch))

    def is_abandoned(turn: Turn) -> bool:
        run = runs.get(ctx.db, ctx.project.id, turn.run) if turn.run else None
        if task := run and tasks.get(ctx.db, ctx.project.id, run.task):
            return task.state == tasks.DROPPED  # its branch is deleted however it ends
        if not turn.branch:
            return False
        # The latest marker knows most of a branch's commits, but may be that of a new branch of the same name.
        latest = latest_fate(turn.branch)
        return (fate(turn.branch, turn.branch_marker) if latest == "open" else latest) == "deleted"

    return {
        turn.id
        for turn in candidates
        if is_routine(turn.prompt) or is_abandoned(turn) or (turn.run and _may_come_from_log(ctx, turn.run))
    }


def _may_come_from_log(ctx: Context, run_id: str) -> bool:
    """Whether a log's mail led to the run, or its record is gone. Whoever can write to a log chose those words."""
    if not (run := runs.get(ctx.db, ctx.project.id, run_id)):
        return True
    pending = {run.cause, *run.mail}
    while pending:
        if message := messages.get(ctx.db, ctx.project.id, pending.pop()):
            if message.author == WATCHER:
                return True
            pending.update([message.cause] if message.cause else [])
    return False
