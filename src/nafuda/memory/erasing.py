"""Erasing: removing notes, and whatever repeats them, from every file of the store."""

import shutil
from functools import partial
from pathlib import Path

from nafuda.base.files import write_atomically
from nafuda.base.home import private_folder
from nafuda.identity.context import Context
from nafuda.memory import keys, scopes, shelves
from nafuda.memory.quotations import Quotations
from nafuda.store import erasing, notes, plans
from nafuda.store.notes import Note


def erase(ctx: Context, versions: list[Note]) -> int:
    """Remove these notes, their copies and every quotation of them for good. Gives the number removed."""
    reachable = scopes.reachable(ctx)
    copies = [
        copy for note in versions for copy in notes.with_text(ctx.db, note.text) if copy.scope in reachable
    ]
    doomed = list({note.id: note for note in (*versions, *copies)}.values())
    erasing.erase_notes(ctx.db, doomed)
    texts = [note.text for note in doomed]
    quotations = Quotations(texts)
    made_keys = [note.key for note in doomed if not note.key_given] + _blank_in_notes(ctx, quotations)
    _blank_in_plans(ctx, quotations)
    erasing.blank_in_mail(ctx.db, ctx.project.id, quotations.blank)
    erasing.blank_in_records(ctx.db, ctx.project.id, Quotations(texts + made_keys).blank_traces)
    shelves.refit(ctx)  # a line can come out a few bytes longer
    ctx.after_commit += [partial(_blank_in_drafts, quotations), drop_cached_briefings, ctx.db.purge]
    return len(doomed)


def drop_cached_briefings() -> None:
    shutil.rmtree(private_folder("cache", "briefings"), ignore_errors=True)


def _blank_in_notes(ctx: Context, quotations: Quotations) -> list[str]:
    """Gives the keys that had been made from a quotation, and are now made anew."""
    old_keys = []
    for note in erasing.notes_with(ctx.db, ctx.project.id, quotations.signs):
        text, key = quotations.blank(note.text), note.key
        if key.startswith(keys.from_text(note.text)) and not (
            note.key_given or key.startswith(keys.from_text(text))
        ):
            old_keys.append(key)
            key = keys.unused(ctx, note.scope, keys.from_text(text), note.id)
        erasing.rewrite_note(ctx.db, note, text, key)
    return old_keys


def _blank_in_plans(ctx: Context, quotations: Quotations) -> None:
    for agent in ctx.agents:
        for plan in plans.of_agent(ctx.db, agent.id):
            steps = tuple(step.replace(text=quotations.blank(step.text)) for step in plan.steps)
            if (blanked := plan.replace(goal=quotations.blank(plan.goal), steps=steps)) != plan:
                plans.save(ctx.db, agent.id, blanked)


def _blank_in_drafts(quotations: Quotations) -> None:
    """An edit that could not be saved holds the shelves as they were, and a person's own words."""
    for draft in Path(private_folder("drafts")).glob("*.md"):
        text = draft.read_bytes().decode(errors="surrogateescape")
        if (blanked := quotations.blank(text)) != text:
            write_atomically(draft, blanked.encode(errors="surrogateescape"))
