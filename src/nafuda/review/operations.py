"""Operations of a review, all for a person only.

A `ref` is that of an item or an entry. If its note has changed since it was shown, the action is a Conflict.
`agent` narrows the view to what that agent reads; so does --agent.
"""

from nafuda.agents import approvals, layout
from nafuda.backend import callers, names
from nafuda.backend.context import Context
from nafuda.backend.operation import PERSON, operation
from nafuda.base import clock
from nafuda.memory import lifecycle, reading, scopes, writing
from nafuda.memory.lifetimes import expire_due
from nafuda.review import actions, holdings, reconciling, sheet, undoing
from nafuda.review import queue as ranking
from nafuda.review.items import SHARED_SKILLS, Done, Entry, FileChange, Item, ShelfView, SkillFile
from nafuda.review.queue import take_out
from nafuda.review.reconciling import Saved
from nafuda.review.sheet import Sheet
from nafuda.review.undoing import Action
from nafuda.store import projects, reviews, sessions
from nafuda.store.notes import FACT, LIVE, Note


@operation("review.queue", who=PERSON, before=expire_due)
def queue(ctx: Context, skills: list[SkillFile], *, agent: str | None = None) -> list[Item]:
    return ranking.ranked(ctx, callers.chosen_agent(ctx, agent), skills)


@operation("review.shelves", who=PERSON, before=expire_due)
def shelves(ctx: Context, *, agent: str | None = None) -> list[ShelfView]:
    return ranking.by_shelf(ctx, callers.chosen_agent(ctx, agent))


@operation("review.entry", who=PERSON, before=expire_due)
def entry(ctx: Context, ref: str) -> Entry:
    """Any note of the fleet, in any state."""
    return holdings.entries(ctx, [holdings.find(ctx, ref, even_void=True)])[0]


@operation("review.keep", writes=True, who=PERSON, before=expire_due)
def keep(ctx: Context, ref: str) -> Done:
    action = Action(ctx)
    note = actions.keep(ctx, action, holdings.find(ctx, ref))
    is_withheld = note.state == LIVE and holdings.dead_citations(ctx, note)
    caveat = " It stays withheld from agents; an edit would drop the dead citation." if is_withheld else ""
    return action.finish(f"Kept {note.key}.{caveat}", note)


@operation("review.restore", writes=True, who=PERSON, before=expire_due)
def restore(ctx: Context, ref: str) -> Done:
    action = Action(ctx)
    note = actions.restore(ctx, action, holdings.find(ctx, ref, even_void=True))
    return action.finish(f"Put {note.key} on its shelf.", note)


@operation("review.edit", writes=True, who=PERSON, before=expire_due)
def edit(ctx: Context, ref: str, text: str) -> Done:
    action, old = Action(ctx), holdings.find(ctx, ref)
    text, secrets = writing.clean_text(text)
    note = actions.rewrite(ctx, action, [old], old.replace(text=text))
    return action.finish(f"Rewrote {note.key}; it is your note now.{actions.masked(secrets)}", note)


@operation("review.merge", writes=True, who=PERSON, before=expire_due)
def merge(ctx: Context, refs: list[str], text: str) -> Done:
    """The result takes the key of the first note at the widest address. Two agents' notes meet at project."""
    action, old = Action(ctx), [holdings.find(ctx, ref) for ref in refs]
    text, secrets = writing.clean_text(text)
    note = actions.merge(ctx, action, old, text)
    return action.finish(
        f"Merged {len(old)} notes into {note.key}, at {note.at}.{actions.masked(secrets)}", note
    )


@operation("review.set_lifetime", writes=True, who=PERSON, before=expire_due)
def set_lifetime(ctx: Context, ref: str, ttl: str | None) -> Done:
    """With no `ttl`, the note loses the lifetime that it had."""
    action = Action(ctx)
    note = actions.set_lifetime(ctx, action, holdings.find(ctx, ref), actions.expiry(ctx, ttl))
    until = f"ends on {clock.day(note.expires_at)}" if note.expires_at else "has no end"
    return action.finish(f"{note.key} now {until}.", note)


@operation("review.move", writes=True, who=PERSON, before=expire_due)
def move(ctx: Context, ref: str, at: str, agent: str | None = None) -> Done:
    """`agent` says whose shelf, when `at` is agent."""
    action, note = Action(ctx), holdings.find(ctx, ref)
    owner = names.find(ctx.team, agent) if agent else ctx.caller.agent
    scope = scopes.resolve(ctx.acting(ctx.author, owner), at)
    note = actions.move(ctx, action, note, scope, note.kind if scopes.agent_of(ctx, scope) else FACT)
    return action.finish(f"Moved {note.key} to {holdings.entries(ctx, [note])[0].place}.", note)


@operation("review.forget", writes=True, who=PERSON, before=expire_due)
def forget(ctx: Context, ref: str) -> Done:
    action = Action(ctx)
    note = actions.forget(ctx, action, holdings.find(ctx, ref))
    return action.finish(f"Forgot {note.key}.", note)


@operation("review.open_sheet", who=PERSON, before=expire_due)
def open_sheet(ctx: Context) -> Sheet:
    """The caller's shelves as a file to edit."""
    return sheet.render(ranking.by_shelf(ctx, ctx.caller.agent, with_reasons=False))


@operation("review.save_sheet", writes=True, who=PERSON, before=expire_due)
def save_sheet(ctx: Context, opened: Sheet, text: str, overruled: list[str]) -> Saved:
    """All of the changes, or none. `overruled` are the stamps of clashes that the person has been told of."""
    return reconciling.save(ctx, opened, text, overruled)


# The rest are the store's halves of what link/review.py does to files.


@operation("review.became_rule", writes=True, who=PERSON, before=expire_due)
def became_rule(ctx: Context, ref: str, path: str, text: str) -> Done:
    """Approve `text` as the rules at `path`, and end the note."""
    action = Action(ctx)
    before = projects.approved_texts(ctx.db, ctx.project.id).get(path)
    note = actions.forget(ctx, action, holdings.find(ctx, ref), "made a rule")
    approvals.apply_changes(ctx, {path: text})
    change = FileChange(layout.display_path(path), before, text)
    return action.finish(f"Made {note.key} a rule, in {change.path}.", note, [change])


@operation("review.became_skill", writes=True, who=PERSON, before=expire_due)
def became_skill(ctx: Context, ref: str, skill: SkillFile) -> Done:
    action = Action(ctx)
    note = actions.forget(ctx, action, holdings.find(ctx, ref), f"made the skill {skill.name}")
    action.wave_through(skill.path, [ranking.skill_key(skill)])
    change = FileChange(skill.path, None, skill.text)
    return action.finish(f"Made {note.key} a skill, in {skill.path}.", note, [change])


@operation("review.editors_of_shared_skills", who=PERSON)
def editors_of_shared_skills(ctx: Context) -> dict[str, str]:
    """For each file among the project's skills that a session has edited, the latest agent to do so."""
    names = {agent.id: agent.name for agent in ctx.agents}
    edits = sessions.list_edits_under(ctx.db, ctx.project.id, SHARED_SKILLS)
    return {path: names[agent] for path, agent in edits if agent in names}


@operation("review.skill_written", writes=True, who=PERSON)
def skill_written(ctx: Context, skill: SkillFile) -> None:
    """The person wrote it outside a review, so there is nothing to undo."""
    reviews.set_seen(ctx.db, ctx.project.id, skill.path, [ranking.skill_key(skill)])


@operation("review.skill_reviewed", writes=True, who=PERSON, before=expire_due)
def skill_reviewed(ctx: Context, skill: SkillFile, text: str | None) -> Done:
    """The person has left this text in the skill's file, or with None, removed it."""
    action = Action(ctx)
    action.wave_through(skill.path, [] if text is None else [ranking.skill_key(skill.replace(text=text))])
    if text == skill.text:
        return action.finish(f"Kept the skill {skill.name}.")
    summary = f"{'Removed' if text is None else 'Rewrote'} the skill {skill.name}."
    return action.finish(summary, None, [FileChange(skill.path, skill.text, text)])


@operation("review.undoable", who=PERSON, before=expire_due)
def undoable(ctx: Context, action: str | None = None) -> Done:
    """The action that `undo` would take back."""
    return undoing.look_up(ctx, action)[0]


@operation("review.undo", writes=True, who=PERSON, before=expire_due)
def undo(ctx: Context, action: str) -> Done:
    done = undoing.undo(ctx, action)
    for change in done.files:
        if layout.needs_approval(path := change.path.removeprefix(layout.display_path(""))):
            if projects.approved_texts(ctx.db, ctx.project.id).get(path) != change.after:
                raise undoing.cannot_undo(f"{change.path} has been approved again since")
            approvals.apply_changes(ctx, {path: change.before})
    return done


@operation("notes.keep", writes=True, before=expire_due)
def keep_note(ctx: Context, name: str, *, at: str | None = None) -> Note:
    kept = lifecycle.keep(ctx, reading.find(ctx, name, at))
    if ctx.author.is_person:
        take_out(ctx, kept)
    return reading.mark_withheld(ctx, [kept])[0]
