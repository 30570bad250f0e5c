"""Erasing: removing notes, and whatever repeats them, from every file of the store."""

from functools import partial
from pathlib import Path

from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.backend.context import Caller, Context
from nafuda.base import log
from nafuda.base.authors import PERSON
from nafuda.base.files import write_atomically
from nafuda.base.home import home
from nafuda.memory import keys, scopes, shelves
from nafuda.memory.quotations import Quotations
from nafuda.memory.writing import Erased
from nafuda.store import backups, erasing, notes, plans, projects
from nafuda.store.database import Database, dump_json
from nafuda.store.notes import Note

_MAX_LISTED_IDS = 10


def erase(ctx: Context, versions: list[Note]) -> Erased:
    """Permanently remove these notes, their copies and every quotation of them."""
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
    if notice := _chance_match_notice(ctx, quotations):
        notices.append(notice)
    ctx.after_commit += [partial(_blank_in_files, quotations), drop_cached_briefings, ctx.db.purge]
    return Erased(erased, notices)


def _chance_match_notice(ctx: Context, quotations: Quotations) -> str | None:
    """Return a notice of the notes and messages that were left alone because their match could be chance."""
    if not quotations.has_common:
        return None
    ids = erasing.find_matching_ids(ctx.db, ctx.project.id, quotations.may_quote)
    if not ids:
        return None
    more = f" and {len(ids) - _MAX_LISTED_IDS:,} more" if len(ids) > _MAX_LISTED_IDS else ""
    listed = ", ".join(ids[:_MAX_LISTED_IDS]) + more
    return f"The same words may be chance in other notes and mail, and were left there: {listed}."


def _erase_in_backup(ctx: Context, file: Path, versions: list[Note]) -> str | None:
    """Rewrite a backup, or else delete it if it holds a note, and then return a notice."""
    if backups.is_rewritable(file):
        with backups.open_for_rewrite(file) as db:
            _erase_in(ctx, db, versions)
    elif backups.contains_any(file, [marker for note in versions for marker in (note.id, note.text)]):
        file.unlink()
        return f"Removed {file}, which held it, and was too old or too damaged to be rewritten."
    return None


def _erase_in(ctx: Context, db: Database, versions: list[Note]) -> int:
    """Erase in the store or in a backup of it, and return the number of notes removed."""
    accessible = scopes.accessible(ctx)
    copies = [
        copy for note in versions for copy in notes.list_by_text(db, note.text) if copy.scope in accessible
    ]
    same = filter(None, (notes.get(db, note.id) for note in versions))
    to_erase = list({note.id: note for note in (*same, *copies)}.values())
    erasing.erase_notes(db, to_erase)
    was_global = any(note.at == scopes.GLOBAL for note in (*versions, *to_erase))
    readers = projects.ids_by_owner(db, ctx.project.owner) if was_global else []
    for project_id in {ctx.project.id, *readers}:
        if project := projects.get(db, project_id):
            project_ctx = Context(db, project, ctx.hints, ctx.checkout, None, Caller(PERSON, None))
            _blank_in_project(project_ctx, list({note.id: note for note in (*versions, *to_erase)}.values()))
    return len(to_erase)


def _blank_in_project(ctx: Context, erased: list[Note]) -> None:
    texts = [note.text for note in erased]
    quotations = Quotations(texts)
    generated_keys = [note.key for note in erased if not note.key_given] + _blank_in_notes(ctx, quotations)
    _blank_in_plans(ctx, quotations)
    erasing.blank_in_mail(ctx.db, ctx.project.id, quotations.blank)
    erasing.blank_in_records(ctx.db, ctx.project.id, erased, Quotations(texts + generated_keys).blank_traces)
    shelves.enforce_ceilings(ctx)  # a line can come out a few bytes longer


def _blank_in_notes(ctx: Context, quotations: Quotations) -> list[str]:
    """Blank quotations in other notes. A key generated from one is generated again; return the old keys."""
    old_keys = []
    for note in erasing.list_quoting_notes(ctx.db, ctx.project.id, quotations.blank):
        text, key = quotations.blank(note.text), note.key
        is_generated = not note.key_given and key.startswith(keys.from_text(note.text))
        if is_generated and not key.startswith(keys.from_text(text)):
            old_keys.append(key)
            key = keys.make_unique(ctx, note.scope, keys.from_text(text), note.id)
        attributes = {
            name: value
            for name, value in (note.attributes or {}).items()
            if quotations.blank(encoded := dump_json(value)) == encoded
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
    """Blank unsaved edits, which hold the shelves as they were, and the log, which may quote a failed run."""
    drafts = dict.fromkeys(Path(home(), "drafts").glob("*.md"), quotations.blank)
    logs = dict.fromkeys(map(Path, log.files()), quotations.blank_traces)
    for file, blank in (drafts | logs).items():
        text = file.read_bytes().decode(errors="surrogateescape")
        if (blanked := blank(text)) != text:
            write_atomically(file, blanked.encode(errors="surrogateescape"))
