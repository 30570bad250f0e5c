"""Erasing: removing notes, and whatever repeats them, from every file of the store."""

from functools import partial
from pathlib import Path

from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.backend.context import Caller, Context
from nafuda.base import jsonlite, log
from nafuda.base.authors import PERSON
from nafuda.base.files import write_atomically
from nafuda.base.home import home
from nafuda.memory import keys, scopes, shelves
from nafuda.memory.quotations import Quotations
from nafuda.memory.writing import Erased
from nafuda.store import backups, erasing, notes, plans, projects
from nafuda.store.database import Database
from nafuda.store.notes import Note

_MAX_NAMED = 10


def erase(ctx: Context, versions: list[Note]) -> Erased:
    """Remove these notes, their copies and every quotation of them for good."""
    # The backups come first: if one fails, the note is still there to be erased again.
    notices = [
        notice for file in backups.automatic_copies() if (notice := _erase_in_backup(ctx, file, versions))
    ]
    unused = backups.unused_store_files(ctx.db)
    if any(backups.contains_any(file, [note.id for note in versions]) for file in unused):
        notices.append(
            f"The SQLite store {unused[0]}, which is not in use, has a copy. Delete it, or erase there too."
        )
    erased = _erase_in(ctx, ctx.db, versions)
    quotations = Quotations(note.text for note in versions)
    if quotations.has_common and (left := erasing.writing_with(ctx.db, ctx.project.id, quotations.may_quote)):
        more = f" and {len(left) - _MAX_NAMED:,} more" if left[_MAX_NAMED:] else ""
        named = ", ".join(left[:_MAX_NAMED]) + more
        notices.append(f"The same words may be chance in other notes and mail, and were left there: {named}.")
    ctx.after_commit += [partial(_blank_in_files, quotations), drop_cached_briefings, ctx.db.purge]
    return Erased(erased, notices)


def _erase_in_backup(ctx: Context, file: Path, versions: list[Note]) -> str | None:
    if backups.is_rewritable(file):
        with backups.open_for_rewrite(file) as db:
            _erase_in(ctx, db, versions)
    elif backups.contains_any(file, [sign for note in versions for sign in (note.id, note.text)]):
        file.unlink()
        return f"Removed {file}, which held it, and was too old or too damaged to be rewritten."
    return None


def _erase_in(ctx: Context, db: Database, versions: list[Note]) -> int:
    """In the store or in a backup of it. Gives the number of notes removed."""
    reachable = scopes.accessible(ctx)
    copies = [
        copy for note in versions for copy in notes.list_by_text(db, note.text) if copy.scope in reachable
    ]
    same = filter(None, (notes.get(db, note.id) for note in versions))
    doomed = list({note.id: note for note in (*same, *copies)}.values())
    erasing.erase_notes(db, doomed)
    was_global = any(note.at == scopes.GLOBAL for note in (*versions, *doomed))
    readers = projects.ids_by_owner(db, ctx.project.owner) if was_global else []
    for project_id in {ctx.project.id, *readers}:
        if project := projects.get(db, project_id):
            there = Context(db, project, ctx.hints, ctx.checkout, None, Caller(PERSON, None))
            _blank_in_project(there, list({note.id: note for note in (*versions, *doomed)}.values()))
    return len(doomed)


def _blank_in_project(ctx: Context, gone: list[Note]) -> None:
    texts = [note.text for note in gone]
    quotations = Quotations(texts)
    made_keys = [note.key for note in gone if not note.key_given] + _blank_in_notes(ctx, quotations)
    _blank_in_plans(ctx, quotations)
    erasing.blank_in_mail(ctx.db, ctx.project.id, quotations.blank)
    erasing.blank_in_records(ctx.db, ctx.project.id, gone, Quotations(texts + made_keys).blank_traces)
    shelves.enforce_ceilings(ctx)  # a line can come out a few bytes longer


def _blank_in_notes(ctx: Context, quotations: Quotations) -> list[str]:
    """Gives the keys that had been made from a quotation, and are now made anew."""
    old_keys = []
    for note in erasing.notes_quoting(ctx.db, ctx.project.id, quotations.blank):
        text, key = quotations.blank(note.text), note.key
        if key.startswith(keys.from_text(note.text)) and not (
            note.key_given or key.startswith(keys.from_text(text))
        ):
            old_keys.append(key)
            key = keys.make_unique(ctx, note.scope, keys.from_text(text), note.id)
        attributes = {
            name: value
            for name, value in (note.attributes or {}).items()
            if quotations.blank(spelled := jsonlite.dumps(value)) == spelled
        }
        erasing.rewrite_note(ctx.db, notes.update(ctx.db, note, attributes=attributes), text, key)
    return old_keys


def _blank_in_plans(ctx: Context, quotations: Quotations) -> None:
    for agent in ctx.agents:
        for plan in plans.list_by_agent(ctx.db, agent.id):
            steps = tuple(step.replace(text=quotations.blank(step.text)) for step in plan.steps)
            if (blanked := plan.replace(goal=quotations.blank(plan.goal), steps=steps)) != plan:
                plans.save(ctx.db, agent.id, blanked)


def _blank_in_files(quotations: Quotations) -> None:
    """An edit that could not be saved holds the shelves as they were, and the log a failed run's last words."""
    drafts = dict.fromkeys(Path(home(), "drafts").glob("*.md"), quotations.blank)
    logs = dict.fromkeys(map(Path, log.files()), quotations.blank_traces)
    for file, blank in (drafts | logs).items():
        text = file.read_bytes().decode(errors="surrogateescape")
        if (blanked := blank(text)) != text:
            write_atomically(file, blanked.encode(errors="surrogateescape"))
