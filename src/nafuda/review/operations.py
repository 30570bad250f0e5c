"""The operations of a review. All but `keep_note` are for a person only.

A `ref` comes from a listed note; if the note has changed since, the action raises Conflict. `agent` narrows a
view to what that agent reads, as --agent does.
"""

from nafuda.agents import approvals, layout
from nafuda.backend import callers, names
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base import clock
from nafuda.base.errors import Conflict
from nafuda.memory import reading, scopes, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.memory.writing import NewNote, Written
from nafuda.review import actions, document, document_merge, listing, statements, undo_log
from nafuda.review.document import ShelfDocument
from nafuda.review.document_merge import SaveResult
from nafuda.review.items import (
    SHARED_SKILLS,
    ActionResult,
    FileChange,
    ListedNote,
    ReviewItem,
    ShelfView,
    SkillFile,
    Statement,
    skill_key,
)
from nafuda.review.queue import build_queue, dismiss, view_shelves
from nafuda.review.undo_log import UndoRecorder
from nafuda.store import indexing, projects, reviews, sessions
from nafuda.store.notes import ARCHIVED, FACT, LIVE, TURN, Note


@operation("review.queue", who=PERSON, before=expire_due)
def queue(ctx: Context, skills: list[SkillFile], *, agent: str | None = None) -> list[ReviewItem]:
    """Return the queue, most urgent first. `skills` are the skill files in the caller's checkout."""
    return build_queue(ctx, callers.chosen_agent(ctx, agent), skills)


@operation("review.shelves", who=PERSON, before=expire_due)
def shelves(ctx: Context, *, agent: str | None = None) -> list[ShelfView]:
    """Return each shelf with all of its notes."""
    return view_shelves(ctx, callers.chosen_agent(ctx, agent))


@operation("review.entry", who=PERSON, before=expire_due)
def entry(ctx: Context, ref: str, *, even_turn: bool = False) -> ListedNote:
    """Return any agent's note, in any state."""
    note = listing.find_note(ctx, ref, even_void=True, even_turn=even_turn)
    return listing.mark_overridden(ctx, listing.to_entries(ctx, [note]), None)[0]


@operation("review.key_holder", who=PERSON, before=expire_due)
def key_holder(ctx: Context, ref: str) -> ListedNote | None:
    """Return the live note that restoring or editing this one would replace. Its ref, as `replacing`, allows that."""
    holder = writing.find_key_holder(ctx, listing.find_note(ctx, ref, even_void=True, even_turn=True))
    return listing.to_entries(ctx, [holder])[0] if holder else None


@operation("review.add", writes=True, who=PERSON, before=expire_due)
def add(ctx: Context, new_note: NewNote) -> Written:
    """Write a note from a form, which keeps the text if it is refused. It replaces none by its key."""
    new_note = new_note.replace(if_version=0 if new_note.key else None)
    written = writing.write(ctx, new_note, archive_if_refused=False)
    indexing.catch_up(ctx.db)
    overrides = actions.describe_overrides(ctx, written.note).strip()
    return written.replace(notices=[*written.notices, overrides]) if overrides else written


@operation("review.keep", writes=True, who=PERSON, before=expire_due)
def keep(ctx: Context, ref: str) -> ActionResult:
    """Renew a note's lease, and take it out of the queue until something changes."""
    recorder = UndoRecorder(ctx)
    note = actions.keep(ctx, recorder, listing.find_note(ctx, ref, even_turn=True))
    is_withheld = note.state == LIVE and listing.dead_citations(ctx, note)
    caveat = " It stays withheld from agents; an edit would drop the dead citation." if is_withheld else ""
    return recorder.finish(f"Kept {_name(note)}.{caveat}", note)


@operation("notes.keep", writes=True, before=expire_due)
def keep_note(ctx: Context, name: str, *, at: str | None = None) -> Note:
    """Renew a note's lease, for any caller. When a person does it, the note also leaves the queue."""
    kept = writing.keep(ctx, reading.find(ctx, name, at))
    if ctx.author.is_person:
        dismiss(ctx, kept)
    return reading.mark_withheld(ctx, [kept])[0]


@operation("review.restore", writes=True, who=PERSON, before=expire_due)
def restore(ctx: Context, ref: str, replacing: str | None = None) -> ActionResult:
    """Put an archived or void note on its shelf, or let a turn be recalled again."""
    recorder = UndoRecorder(ctx)
    note = listing.find_note(ctx, ref, even_void=True, even_turn=True)
    replaced = actions.confirm_replacing(ctx, note, replacing)
    note = actions.restore(ctx, recorder, note)
    if note.kind != TURN:
        summary = (
            f"Put {note.key} on its shelf{', in place of the note that had its key' if replaced else ''}."
        )
        return recorder.finish(summary + actions.describe_overrides(ctx, note), note)
    (seen,) = reading.mark_withheld(ctx, [note])
    caveat = "" if seen.state == ARCHIVED else f" It is still {seen.state}, {seen.reason}."
    return recorder.finish(f"Restored {_name(note)}.{caveat}", note)


@operation("review.edit", writes=True, who=PERSON, before=expire_due)
def edit(ctx: Context, ref: str, text: str, replacing: str | None = None) -> ActionResult:
    """Replace a note's text, which makes it the person's own."""
    recorder = UndoRecorder(ctx)
    old = listing.find_note(ctx, ref)
    replaced = actions.confirm_replacing(ctx, old, replacing)
    text, secrets = writing.clean_text(text)
    note = actions.rewrite(ctx, recorder, [old, *replaced], old.replace(text=text))
    summary = f"Rewrote {note.key}; it is your note now.{actions.describe_overrides(ctx, note)}"
    return recorder.finish(summary + actions.describe_masking(secrets), note)


@operation("review.merge", writes=True, who=PERSON, before=expire_due)
def merge(ctx: Context, refs: list[str], text: str) -> ActionResult:
    """Replace several notes with one.

    It takes the key of the first note at the widest address. Two agents' notes are merged at project.
    """
    recorder = UndoRecorder(ctx)
    old = [listing.find_note(ctx, ref) for ref in refs]
    text, secrets = writing.clean_text(text)
    note = actions.merge(ctx, recorder, old, text)
    summary = f"Merged {len(old)} notes into {note.key}, at {note.at}.{actions.describe_overrides(ctx, note)}"
    return recorder.finish(summary + actions.describe_masking(secrets), note)


@operation("review.set_lifetime", writes=True, who=PERSON, before=expire_due)
def set_lifetime(ctx: Context, ref: str, ttl: str | None) -> ActionResult:
    """Make a note expire after `ttl` or, with None, never."""
    recorder = UndoRecorder(ctx)
    note = actions.set_lifetime(ctx, recorder, listing.find_note(ctx, ref), actions.expiry_after(ctx, ttl))
    until = f"ends on {clock.day(note.expires_at)}" if note.expires_at else "has no end"
    return recorder.finish(f"{note.key} now {until}.", note)


@operation("review.move", writes=True, who=PERSON, before=expire_due)
def move(ctx: Context, ref: str, at: str, agent: str | None = None) -> ActionResult:
    """Move a note to another address. When `at` is "agent", `agent` says whose shelf."""
    recorder = UndoRecorder(ctx)
    note = listing.find_note(ctx, ref)
    owner = names.find(ctx.team, agent) if agent else ctx.caller.agent
    scope = scopes.resolve(ctx.with_caller(ctx.author, owner), at)
    note = actions.move(ctx, recorder, note, scope, note.kind if scopes.agent_of(ctx, scope) else FACT)
    summary = f"Moved {note.key} to {listing.to_entries(ctx, [note])[0].place}."
    return recorder.finish(summary + actions.describe_overrides(ctx, note), note)


@operation("review.forget", writes=True, who=PERSON, before=expire_due)
def forget(ctx: Context, ref: str) -> ActionResult:
    recorder = UndoRecorder(ctx)
    note = actions.forget(ctx, recorder, listing.find_note(ctx, ref, even_turn=True))
    return recorder.finish(f"Forgot {_name(note)}.", note)


@operation("review.statement", who=PERSON, before=expire_due)
def find_statement(ctx: Context, ref: str) -> Statement:
    """Return the statement that a ref names. This is apart from acting on it, so that it holds up no writer."""
    for item in statements.find_items(ctx, None):
        if item.statement and item.statement.ref == ref:
            return item.statement
    raise Conflict("What you said has left the queue, or is worded otherwise now. Look at the queue again.")


@operation("review.dismiss_statement", writes=True, who=PERSON, before=expire_due)
def dismiss_statement(ctx: Context, statement: Statement) -> ActionResult:
    """Take a statement out of the queue for good. Its turns stay as they are."""
    recorder = UndoRecorder(ctx)
    actions.dismiss_statement(recorder, statement)
    return recorder.finish("Dismissed what you said. It will not come up again.")


@operation("review.statement_to_note", writes=True, who=PERSON, before=expire_due)
def statement_to_note(ctx: Context, statement: Statement, text: str) -> ActionResult:
    """Keep a statement as a note of the person's, in these words."""
    recorder = UndoRecorder(ctx)
    text, secrets = writing.clean_text(text)
    note = actions.add_statement(ctx, recorder, statement, text)
    summary = f"Remembered as {note.key}, in {statement.place}."
    return recorder.finish(summary + actions.describe_masking(secrets), note)


@operation("review.open_sheet", who=PERSON, before=expire_due)
def open_document(ctx: Context) -> ShelfDocument:
    """Return the caller's shelves as one Markdown document."""
    return document.render(view_shelves(ctx, ctx.caller.agent, with_reasons=False))


@operation("review.save_sheet", writes=True, who=PERSON, before=expire_due)
def save_document(ctx: Context, opened: ShelfDocument, text: str, overruled: list[str]) -> SaveResult:
    """Apply all of the edits that turn `opened` into `text`, or none.

    `overruled` holds the stamps of the conflicts that the person has been shown and chosen to win.
    """
    return document_merge.apply_edits(ctx, opened, text, overruled)


# The rest record in the store what `workflows` does to files.


@operation("review.became_rule", writes=True, who=PERSON, before=expire_due)
def replace_with_rule(ctx: Context, ref: str, path: str, text: str) -> ActionResult:
    """Approve `text` as the rules at `path`, and end the note."""
    recorder = UndoRecorder(ctx)
    note = actions.forget(ctx, recorder, listing.find_note(ctx, ref), "made a rule")
    change = _approve_rules(ctx, path, text)
    return recorder.finish(f"Made {note.key} a rule, in {change.path}.", note, [change])


@operation("review.statement_to_rule", writes=True, who=PERSON, before=expire_due)
def statement_to_rule(ctx: Context, statement: Statement, path: str, text: str) -> ActionResult:
    """Approve `text` as the rules at `path`, and take the statement out of the queue."""
    recorder = UndoRecorder(ctx)
    actions.dismiss_statement(recorder, statement)
    change = _approve_rules(ctx, path, text)
    return recorder.finish(f"Made what you said a rule, in {change.path}.", None, [change])


@operation("review.became_skill", writes=True, who=PERSON, before=expire_due)
def replace_with_skill(ctx: Context, ref: str, skill: SkillFile) -> ActionResult:
    """End the note, and mark the skill that was made from it as read."""
    recorder = UndoRecorder(ctx)
    note = actions.forget(ctx, recorder, listing.find_note(ctx, ref), f"made the skill {skill.name}")
    recorder.waive(skill.path, [skill_key(skill)])
    change = FileChange(skill.path, None, skill.text)
    return recorder.finish(f"Made {note.key} a skill, in {skill.path}.", note, [change])


@operation("review.editors_of_shared_skills", who=PERSON)
def shared_skill_editors(ctx: Context) -> dict[str, str]:
    """Map each file among the project's skills that a session has edited to the latest agent that did."""
    name_by_id = {agent.id: agent.name for agent in ctx.agents}
    edits = sessions.list_edits_under(ctx.db, ctx.project.id, SHARED_SKILLS)
    return {path: name_by_id[agent_id] for path, agent_id in edits if agent_id in name_by_id}


@operation("review.skill_written", writes=True, who=PERSON)
def mark_skill_read(ctx: Context, skill: SkillFile) -> None:
    """Keep a skill that the person wrote out of the queue. There is nothing to undo."""
    reviews.set_seen(ctx.db, ctx.project.id, skill.path, [skill_key(skill)])


@operation("review.skill_reviewed", writes=True, who=PERSON, before=expire_due)
def record_skill_review(ctx: Context, skill: SkillFile, text: str | None) -> ActionResult:
    """Record that the person has left `text` in the skill's file or, with None, removed the file."""
    recorder = UndoRecorder(ctx)
    recorder.waive(skill.path, [] if text is None else [skill_key(skill.replace(text=text))])
    if text == skill.text:
        return recorder.finish(f"Kept the skill {skill.name}.")
    summary = f"{'Removed' if text is None else 'Rewrote'} the skill {skill.name}."
    return recorder.finish(summary, None, [FileChange(skill.path, skill.text, text)])


@operation("review.undoable", who=PERSON, before=expire_due)
def undoable(ctx: Context, action: str | None = None) -> ActionResult:
    """Return the action with this id, or the latest one that can be undone."""
    return undo_log.find_action(ctx, action)[0]


@operation("review.undo", writes=True, who=PERSON, before=expire_due)
def undo(ctx: Context, action: str) -> ActionResult:
    """Reverse an action in the store, including the approval of any rule that it made."""
    result = undo_log.undo(ctx, action)
    for change in result.files:
        if layout.needs_approval(path := change.path.removeprefix(layout.display_path(""))):
            if projects.approved_texts(ctx.db, ctx.project.id).get(path) != change.after:
                raise undo_log.cannot_undo(f"{change.path} has been approved again since")
            approvals.apply_changes(ctx, {path: change.before})
    return result


@operation("review.skip_undo", writes=True, who=PERSON)
def skip_undo(ctx: Context, action: str | None = None) -> ActionResult:
    """Let an action stand for good, so that undo goes on to the one before it. By default it is the latest."""
    result, _ = undo_log.find_action(ctx, action)
    reviews.delete_action(ctx.db, result.id)
    return result.replace(summary=f"Skipped, and left as it is: {result.summary}", files=[])


def _name(note: Note) -> str:
    return f"the turn {note.id}" if note.kind == TURN else note.key


def _approve_rules(ctx: Context, path: str, text: str) -> FileChange:
    before = projects.approved_texts(ctx.db, ctx.project.id).get(path)
    approvals.apply_changes(ctx, {path: text})
    return FileChange(layout.display_path(path), before, text)
