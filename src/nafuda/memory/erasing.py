"""Erasing: removing notes and turns, and whatever repeats them, from every file of the store.

A note is looked for by its words, since anyone may have quoted it. A turn's traces are found by its id, so another
session that says the same is left alone. The slow parts, which are rewriting backups and reading every note, are done
before the one write transaction, so that other writers do not wait for them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.backend.context import Caller, Context
from nafuda.base import locks, log, spool, words
from nafuda.base.authors import PERSON
from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.record import Record
from nafuda.memory import journal, keys, repeats, scopes, shelves
from nafuda.memory.quotations import Quotations
from nafuda.memory.turns import ErasedSession, find_session
from nafuda.memory.writing import Erased
from nafuda.store import backups, erasing, imports, key_values, links, notes, plans, projects, sessions, turns
from nafuda.store.database import Database, dump_json
from nafuda.store.erasing import ERASED
from nafuda.store.notes import JOURNAL, TURN, Note

_MAX_LISTED_IDS = 10


class _Scan(Record):
    """The result of scanning a project's notes and turns for an erased note's text."""

    ids: list[str]  # of those that may have to be blanked
    cursor: int  # what changes after this has not been read


def erase(ctx: Context, versions: list[Note]) -> Erased:
    """Permanently remove a turn, or these notes with their copies and every quotation of them."""
    ids = [note.id for note in versions]
    if all(note.kind == TURN for note in versions):
        work = partial(_erase_turns, ids=ids)
        erase_in = partial(_in_project, ctx, ctx.project.id, work)
        with ctx.db.outside_transaction(), ctx.db.yield_to_others():
            notices = _erase_in_backups(ctx, erase_in, ids)
        return Erased(_erase_in_store(ctx, erase_in), notices)
    texts = [note.text for note in versions]
    quotations = Quotations(texts)
    erasing.record_erasure(ctx.db, ctx.project.id)  # or an import could finish behind the scan
    with ctx.db.outside_transaction(), ctx.db.yield_to_others():
        notices = _erase_in_backups(ctx, partial(_erase_notes, ctx, versions, {}), ids, texts)
        with ctx.db.transaction(write=False):
            erased = [*versions, *_list_with_copies(ctx, versions, ctx.db)]
            scans = {each: _scan(ctx.db, each, erased) for each in _list_readers(ctx, erased, ctx.db)}
            notices += filter(None, [_chance_match_notice(ctx, quotations)])
    ctx.after_commit.insert(0, partial(_blank_in_files, quotations))
    return Erased(_erase_in_store(ctx, partial(_erase_notes, ctx, versions, scans)), notices)


def erase_session(ctx: Context, name: str) -> ErasedSession:
    """Permanently remove a session's turns and their traces. The notes that it wrote stay."""
    session = find_session(ctx, name).id
    erase_in = partial(_in_project, ctx, ctx.project.id, partial(_erase_session, session_id=session))
    with ctx.db.outside_transaction(), ctx.db.yield_to_others():
        notices = _erase_in_backups(ctx, erase_in, [session])
    return ErasedSession(_erase_in_store(ctx, erase_in), session, notices)


def _erase_in_store(ctx: Context, erase_in: Callable[[Database], int]) -> int:
    def purge() -> None:
        with ctx.db.yield_to_others():
            ctx.db.purge()

    erased = erase_in(ctx.db)
    erasing.clean_index(ctx.db)
    ctx.after_commit += [drop_cached_briefings, purge]
    return erased


def _erase_in_backups(
    ctx: Context, erase_in: Callable[[Database], int], ids: list[str], texts: Sequence[str] = ()
) -> list[str]:
    """Erase in the automatic backups, and return any notices. If one fails, the note is still there to erase again."""
    imports.delete_abandoned(ctx.db)  # what a killed import left may hold it too
    notices = []
    with locks.hold(f"{private_folder()}/backups.lock"):  # or one rewrite could undo another
        for file in backups.automatic_copies():
            holds_it = backups.contains_any(file, [*ids, *texts])
            # A note's words may also be there in another form.
            if (holds_it or texts) and not _erase_in_backup(file, erase_in) and holds_it:
                file.unlink()
                notices.append(
                    f"Removed {file}, which held it, and was too old or too damaged to be rewritten."
                )
    unused = backups.unused_store_files(ctx.db)
    if any(backups.contains_any(file, ids) for file in unused):
        notices.append(
            f"The SQLite store {unused[0]}, which is not in use, has a copy. Delete it, or erase there too."
        )
    return notices


def _erase_in_backup(file: Path, erase_in: Callable[[Database], int]) -> bool:
    """Rewrite a backup, and return whether that was possible."""
    if not backups.is_rewritable(file):
        return False
    try:
        with backups.open_for_rewrite(file) as db:
            erase_in(db)
            erasing.clean_index(db)
    except backups.NotUpgradable:
        return False
    return True


def _in_project(ctx: Context, project_id: str, work: Callable[[Context], int], db: Database) -> int:
    """Do the work as a person, in the store or in a backup, if that has the project."""
    if not (project := projects.get(db, project_id)):
        return 0
    erasing.record_erasure(db, project_id)  # so that an import under way cannot bring it back
    return work(Context(db, project, ctx.hints, ctx.checkout, None, Caller(PERSON, None)))


def _erase_session(ctx: Context, session_id: str) -> int:
    key_values.put(ctx.db, ctx.project.id, turns.ERASED_SESSION + session_id, ctx.now)
    ids = [note.id for note in turns.list_notes_by_session(ctx.db, ctx.project.id, session_id)]
    if session := sessions.get(ctx.db, ctx.project.id, session_id):
        ids += filter(None, (session.turn, *(each.turn for each in session.handover)))  # perhaps never stored
        if entry := notes.get(ctx.db, session.journal_entry or ""):
            erasing.erase_notes(ctx.db, [entry])
            erasing.remove_traces(ctx.db, ctx.project.id, [entry])
        emptied = session.replace(asked="", outcome="", files=(), handover=(), journal_entry=None)
        sessions.save(ctx.db, ctx.project.id, emptied)
    erasing.erase_session_records(ctx.db, ctx.project.id, session_id)
    return _erase_turns(ctx, ids)


def _erase_turns(ctx: Context, ids: Sequence[str], sources: Sequence[Note] = ()) -> int:
    """Erase these turns and those in which `sources` were written, and return the number that were stored."""
    dependents = {
        each for source in (*ids, *(n.id for n in sources)) for each in links.list_dependents(ctx.db, source)
    }
    ids = list({*ids, *dependents})
    stored = [note for each in ids if (note := notes.get(ctx.db, each)) and note.project == ctx.project.id]
    held = [note for note in stored if note.kind == TURN]
    entries = {note.id: note for note in stored if note.kind == JOURNAL}
    runs = {turn.run for note in held for turn in turns.from_notes(ctx.db, [note]) if turn.run}
    erasing.erase_run_output(ctx.db, runs)
    erasing.erase_turns(ctx.db, held)
    own_sessions = {note.session for note in held}
    for session in erasing.list_sessions_with_turns(ctx.db, ctx.project.id, set(ids), own_sessions):
        turn_id = turns.DISCARDED if session.turn in ids else session.turn
        emptied = journal.drop_turns(session, ids).replace(asked="", outcome="", turn=turn_id)
        sessions.save(ctx.db, ctx.project.id, emptied)
        if entry := notes.get(ctx.db, session.journal_entry or ""):
            entries.setdefault(entry.id, entry)  # an earlier text of it may have been injected
    for note in (*held, *sources):
        journal.rewrite_dependents(ctx, note.replace(state=notes.ERASED))
    now = (notes.get(ctx.db, each) for each in entries if each in dependents)
    _erase_entries(ctx, [entry for entry in now if entry and entry.text == entries[entry.id].text])
    erasing.remove_traces(ctx.db, ctx.project.id, [*held, *entries.values()])
    return len(held)


def _erase_entries(ctx: Context, entries: list[Note]) -> None:
    """Erase journal entries. A session that goes on gets a new one."""
    erasing.erase_notes(ctx.db, entries)
    for entry in entries:
        session = sessions.get(ctx.db, ctx.project.id, entry.session or "")
        if session and session.journal_entry == entry.id:
            sessions.save(ctx.db, ctx.project.id, session.replace(journal_entry=None))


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


def _list_with_copies(ctx: Context, versions: list[Note], db: Database) -> list[Note]:
    """Return the notes as the store or a backup has them, and those with the same text on the caller's shelves."""
    accessible = scopes.accessible(ctx)
    copies = [
        copy for note in versions for copy in notes.list_by_text(db, note.text) if copy.scope in accessible
    ]
    same = filter(None, (notes.get(db, note.id) for note in versions))
    return list({note.id: note for note in (*same, *copies)}.values())


def _list_readers(ctx: Context, erased: list[Note], db: Database) -> set[str]:
    """Return the projects that could read the notes."""
    is_global = any(note.at == scopes.GLOBAL for note in erased)
    return {ctx.project.id, *(projects.ids_by_owner(db, ctx.project.owner) if is_global else [])}


def _scan(db: Database, project: str, erased: list[Note]) -> _Scan:
    """Read all of a project's notes and turns, for those that may repeat the erased notes or name their keys."""
    cursor, texts = notes.latest_change(db), [note.text for note in erased]
    blank = Quotations(texts).blank
    ids = [each for each, *parts in erasing.scan_notes(db, project) if parts != list(map(blank, parts))]
    quoting = filter(None, (notes.get(db, each) for each in ids))
    traces = Quotations(texts + [note.key for note in (*erased, *quoting) if not note.key_given])
    stated = [frozenset(words.terms(note.text)) for note in erased if note.kind != JOURNAL]
    for turn, text, terms in erasing.scan_turns(db, project):
        said = frozenset(words.terms(text) if terms is None else terms.split())
        if any(repeats.may_repeat(said, each) for each in stated) or traces.blank_traces(text) != text:
            ids.append(turn)
    return _Scan(ids, cursor)


def _erase_notes(ctx: Context, versions: list[Note], scans: Mapping[str, _Scan], db: Database) -> int:
    """Erase in the store or in a backup of it, and return the number of notes removed."""
    to_erase = _list_with_copies(ctx, versions, db)
    erasing.erase_notes(db, to_erase)
    erased = list({note.id: note for note in (*versions, *to_erase)}.values())
    for project in _list_readers(ctx, erased, db):
        scan = scans.get(project) or _scan(db, project, erased)
        _in_project(ctx, project, partial(_blank_in_project, erased=erased, scan=scan), db)
    return len(to_erase)


def _blank_in_project(ctx: Context, erased: list[Note], scan: _Scan) -> int:
    """Remove the words of the erased notes from a project, and return the number of turns that went with them."""
    texts = [note.text for note in erased]
    quotations = Quotations(texts)
    erased_turns = _erase_turns(ctx, [], erased)
    changed = (note.id for note in notes.list_changed(ctx.db, scan.cursor) if note.project == ctx.project.id)
    found = [note for each in dict.fromkeys([*scan.ids, *changed]) if (note := notes.get(ctx.db, each))]
    traces = texts + [note.key for note in erased if not note.key_given]
    traces += _blank_in_notes(ctx, [note for note in found if note.kind != TURN], quotations)
    traces += _blank_in_turns(ctx, [note for note in found if note.kind == TURN], erased, Quotations(traces))
    _blank_in_plans(ctx, quotations)
    erasing.blank_in_mail(ctx.db, ctx.project.id, quotations.blank)
    erasing.blank_in_records(ctx.db, ctx.project.id, erased, Quotations(traces).blank_traces)
    shelves.enforce_ceilings(ctx)  # a line can come out a few bytes longer
    return erased_turns


def _blank_in_turns(ctx: Context, found: list[Note], erased: list[Note], traces: Quotations) -> list[str]:
    """Blank the notes' traces in turns, and then the sentences that repeat one in other words. Return those."""
    removed = []
    facts = [note for note in erased if note.kind != JOURNAL]
    for turn in found:
        parts = [traces.blank_traces(part) for part in turns.split_text(turn.text)]
        blanked = turn.replace(text=turns.join_text(*parts))
        for sentence in (each for note in facts for each in repeats.find(blanked, note)):
            parts = [part.replace(sentence, ERASED) for part in parts]
            removed.append(sentence)
        erasing.rewrite_note(ctx.db, turn, turns.join_text(*parts), turn.key)
    return removed


def _blank_in_notes(ctx: Context, found: list[Note], quotations: Quotations) -> list[str]:
    """Blank quotations in other notes. A key generated from one is generated again; return the old keys."""
    old_keys = []
    for note in found:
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
    """Blank unsaved edits, which hold the shelves as they were, deferred events, and the log."""
    spool.rewrite(quotations.blank_traces)
    drafts = dict.fromkeys(Path(home(), "drafts").glob("*.md"), quotations.blank)
    logs = dict.fromkeys(map(Path, log.files()), quotations.blank_traces)
    for file, blank in (drafts | logs).items():
        text = file.read_bytes().decode(errors="surrogateescape")
        if (blanked := blank(text)) != text:
            write_atomically(file, blanked.encode(errors="surrogateescape"))
