"""Erasing: removing notes, and whatever repeats them, from every file of the store.

What someone wrote is blanked only where it quotes the note whole, and only if that cannot be chance: erasing the
note "test" must not take that word from everyone's mail. nafuda's own records hold excerpts, and nothing is lost
with them, so there any recognisable piece goes.
"""

import json
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from nafuda.backend.briefing_cache import drop_cached_briefings
from nafuda.backend.context import Caller, Context
from nafuda.base import log
from nafuda.base.authors import PERSON
from nafuda.base.files import write_atomically
from nafuda.base.home import home
from nafuda.base.text import one_line, size
from nafuda.memory import keys, scopes, shelves
from nafuda.memory.writing import Erased
from nafuda.store import backups, erasing, notes, plans, projects
from nafuda.store.database import Database, dump_json
from nafuda.store.erasing import ERASED
from nafuda.store.notes import Note

_MAX_LISTED_IDS = 10
_MIN_QUOTE_BYTES = 12
_MIN_TRACE_BYTES = 4
_GAP = r"(?:[\s>]|\\[nrt])++"  # a quotation may be wrapped, indented, marked as one, or within JSON
# Not within a word or a number: "step 1" is not quoted by "step 12". In JSON, a word may follow an escape.
_EDGE = r"(?:(?<![a-z0-9])|(?![a-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"
_ELLIPSIS = "…"


class Quotations:
    """Finds and blanks quotations of the given texts."""

    def __init__(self, texts: Iterable[str]) -> None:
        given = {variant for text in texts for variant in (text, one_line(text))}
        lines = {_flatten(line) for text in given for line in text.splitlines()}
        self._texts = {flat for flat in map(_flatten, given) if size(flat) >= _MIN_TRACE_BYTES}
        common = {text for text in self._texts if _could_be_chance(text)}
        self.has_common = bool(common)
        self._whole = _compile_any(self._texts - common)
        self._common = _compile_any(common)
        self._piece = _compile_any(self._texts | {line for line in lines if size(line) >= _MIN_QUOTE_BYTES})
        self._opening = _compile_any({text[:_MIN_TRACE_BYTES].rstrip() for text in self._texts}, closing="")

    def blank(self, text: str) -> str:
        """Replace each whole quotation with ERASED, unless it could be chance."""
        if self.has_common and self._common.fullmatch(_flatten(text)):
            return ERASED
        return self._whole.sub(ERASED, text)

    def may_quote(self, text: str) -> bool:
        """Whether the text has a match that `blank` leaves, because it could be chance."""
        return bool(self._common.search(text))

    def blank_traces(self, text: str) -> str:
        """Like `blank`, but also chance matches, single lines of a note, and truncated beginnings."""
        *excerpts, rest = self.blank(text).split(_ELLIPSIS)
        return self._piece.sub(ERASED, "".join(map(self._blank_end, excerpts)) + rest)

    def _blank_end(self, excerpt: str) -> str:
        """Blank the end of a truncated excerpt, if a quotation starts there."""
        reach = 2 * max(map(len, self._texts), default=0)
        for opening in self._opening.finditer(excerpt, len(excerpt) - reach):
            ending = _flatten(excerpt[opening.start() :]).lower()
            if any(text.lower().startswith(ending) for text in self._texts):
                return excerpt[: opening.start()] + ERASED
        return excerpt + _ELLIPSIS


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


def _could_be_chance(text: str) -> bool:
    return size(text) < _MIN_QUOTE_BYTES and not any(map(str.isdigit, text))


def _flatten(text: str) -> str:
    return re.sub(_GAP, " ", text).strip().rstrip(".。 ")


def _compile_any(texts: set[str], *, closing: str = _EDGE) -> re.Pattern[str]:
    """Compile a pattern for the longest of the texts that matches, plain or JSON-escaped."""
    variants = dict.fromkeys(
        variant
        for text in sorted(texts, key=len, reverse=True)
        for variant in (text, *(json.dumps(text, ensure_ascii=a)[1:-1] for a in (False, True)))
    )
    choices = "|".join(_GAP.join(map(re.escape, each.split(" "))) for each in variants)
    return re.compile(f"{_EDGE}(?:{choices or '(?!)'}){closing}", re.IGNORECASE)
