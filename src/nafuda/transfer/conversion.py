"""Converting between neutral entries and stored notes.

An imported note has an *origin*: the id that its source gave it, or else a digest of its content. Later
imports recognize the note by it. What an entry has and a note has no column for is kept in attributes whose
names start with "nafuda.", and taken out of them again on export.
"""

import re
from pathlib import PureWindowsPath
from typing import Any

from nafuda.backend.context import Context
from nafuda.base.authors import PERSON, Author
from nafuda.base.text import digest, new_id
from nafuda.git.citations import MAX_CITATIONS, Citation
from nafuda.memory import scopes
from nafuda.store import transfer
from nafuda.store.notes import ARCHIVED, JOURNAL, LIVE, VOID, Note
from nafuda.transfer import sanitize
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.identifiers import CONTENT_ORIGIN_PREFIX as CONTENT_ORIGIN_PREFIX
from nafuda.transfer.formats.common.identifiers import content_origin
from nafuda.transfer.records import CitationEntry, NoteEntry

NATIVE_ID = re.compile(r"[nmp][0-9a-hjkmnp-tv-z]{11}")  # of a note, a message or a plan
MAX_COUNTER = 2**30  # for a version or a count of hops, which must fit an integer column

_CITATIONS = "nafuda.citations"
_SUPERSEDES = "nafuda.supersedes"
_UPDATED_AT = "nafuda.updated_at"
_RESERVED_ATTRIBUTES = (_CITATIONS, _SUPERSEDES, _UPDATED_AT)
_HISTORY_FIELDS = ("id", "origin", "version", "ended_at", "ended_by", "branch")


def origin_of(foreign_id: str) -> str:
    """Return the origin under which a note with this id at its source is stored."""
    return sanitize.label(foreign_id, 400) or digest(foreign_id)


def to_note(ctx: Context, entry: NoteEntry, text: str, scope: str, *, as_person: bool) -> Note:
    """Return the note to store for an entry and its validated text. An empty key is generated later."""
    history, key = entry.history, sanitize.key(entry.key) or ""
    author = PERSON if as_person else Author(entry.author_type, sanitize.label(entry.author, 200) or "")
    has_ended = entry.state != LIVE
    note = Note(
        id=new_id("n"),
        project=ctx.project.id,
        scope=scope,
        kind=entry.kind,
        key=key,
        key_given=bool(key) and not entry.key_is_made,
        text=text,
        written_by=author,
        created_at=entry.created_at or entry.updated_at or ctx.now,
        state=entry.state,
        reason=(sanitize.label(entry.reason) or f"{entry.state} at its source") if has_ended else None,
        expires_at=entry.expires_at,
        ended_at=(history.get("ended_at") or entry.updated_at or ctx.now) if has_ended else None,
        ended_by=sanitize.label(history.get("ended_by")),
        version=min(max(history.get("version") or 0, 0), MAX_COUNTER),
        about=sanitize.key(entry.about),
        branch=scopes.branch_of(scope) or sanitize.label(history.get("branch")),
        session=sanitize.label(entry.session, 200),
        citations=_binding_citations(ctx, entry),
        attributes=_stored_attributes(entry),
    )
    return note.replace(origin=origin_of(entry.id) if entry.id else _content_origin(note, entry))


def _content_origin(note: Note, entry: NoteEntry) -> str:
    key = note.key if note.key_given else None
    author = entry.author if entry.author != entry.agent else None  # an agent may be renamed
    # A journal may say the same thing on two occasions.
    occasion = (entry.created_at, note.session, author) if note.kind == JOURNAL and not key else None
    return content_origin(note.kind, key, note.about, occasion, note.text)


def _binding_citations(ctx: Context, entry: NoteEntry) -> tuple[Citation, ...]:
    """Return the citations that the note will depend on.

    Another tool's citation counts only if its file is here, since it would otherwise hide the note for ever.
    """
    binding = []
    for cited in entry.citations[:MAX_CITATIONS]:
        path, first = PureWindowsPath(sanitize.label(cited.path) or "/"), max(cited.first or 1, 1)
        if not path.anchor and ".." not in path.parts:
            citation = Citation(path.as_posix(), first, max(cited.last or 0, first), cited.fingerprint or "")
            if cited.fingerprint or entry.history or ctx.checkout.holds(citation):
                binding.append(citation)
    return tuple(binding)


def _stored_attributes(entry: NoteEntry) -> dict[str, Any] | None:
    attributes = {name: value for name, value in entry.attributes.items() if name not in _RESERVED_ATTRIBUTES}
    if any(not cited.fingerprint for cited in entry.citations):
        attributes[_CITATIONS] = [cited.as_json() for cited in entry.citations]
    if foreign_ids := [old for old in entry.supersedes if not NATIVE_ID.fullmatch(old)]:
        attributes[_SUPERSEDES] = foreign_ids
    if entry.state == LIVE and entry.updated_at not in (None, entry.created_at):
        attributes[_UPDATED_AT] = entry.updated_at
    return sanitize.attributes(attributes) if attributes else None


def to_entry(ctx: Context, note: Note) -> NoteEntry:
    """Return the entry to export for a note.

    Its `history` has two extra fields for the exporter, which removes them: `superseded_by`, and `holds` for
    a live note whose citations are intact.
    """
    attributes = dict(note.attributes or {})
    reserved = Fields({name: attributes.pop(name, None) for name in _RESERVED_ATTRIBUTES}, note.id)
    has_foreign_id = note.origin and not note.origin.startswith(CONTENT_ORIGIN_PREFIX)
    agent = scopes.agent_of(ctx, note.scope)
    citations = [envelope.read_citation(cited) for cited in reserved.each(_CITATIONS)] or [
        CitationEntry(cited.path, cited.first, cited.last, fingerprint=cited.fingerprint or None)
        for cited in note.citations
    ]
    return NoteEntry(
        text=note.text,
        id=note.origin if has_foreign_id and transfer.owns_origin(ctx.db, note) else note.id,
        key=note.key,
        key_is_made=not note.key_given,
        kind=note.kind,
        at=note.at,
        agent=agent.name if agent else None,
        branch=scopes.branch_of(note.scope) or None,
        about=note.about,
        state=note.state,
        reason=note.reason,
        author_type=note.written_by.type,
        author=note.written_by.name or None,
        session=note.session,
        created_at=note.created_at,
        updated_at=note.ended_at if note.state == VOID else reserved.time(_UPDATED_AT),
        expires_at=note.expires_at,
        # Calling a restored note superseded would end it wherever the export went.
        supersedes=tuple(old for old in reserved.texts(_SUPERSEDES) if not _was_restored(ctx, old, note)),
        citations=tuple(citations),
        attributes=attributes,
        history={
            **{name: getattr(note, name) for name in _HISTORY_FIELDS},
            "superseded_by": note.superseded_by,
            "holds": note.state == LIVE and all(map(ctx.checkout.holds, note.citations)),
        },
    )


def _was_restored(ctx: Context, superseded_id: str, successor: Note) -> bool:
    return any(
        note.project == successor.project and note.id != successor.id and note.state in (LIVE, ARCHIVED)
        for note in transfer.list_by_origin(ctx.db, origin_of(superseded_id))
    )
