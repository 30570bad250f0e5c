"""An entry as a note, and a note as an entry.

What an entry has and a note has no field for goes among its attributes, under names that start with
"nafuda.", and comes out of them again.
"""

from pathlib import PureWindowsPath
from typing import Any

from nafuda.backend.context import Context
from nafuda.base.authors import PERSON, Author
from nafuda.base.text import digest, new_id
from nafuda.git.citations import MAX_CITATIONS, Citation
from nafuda.memory import scopes
from nafuda.store import notes, transfer
from nafuda.store.notes import ARCHIVED, JOURNAL, LIVE, VOID, Note
from nafuda.transfer import records, sanitize
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.records import NoteEntry

BY_CONTENT = "#"  # starts the origin of a note that its source gave no id
_CITATIONS, _SUPERSEDES, _UPDATED = _OURS = ("nafuda.citations", "nafuda.supersedes", "nafuda.updated_at")


def origin_of(foreign_id: str) -> str:
    return sanitize.label(foreign_id, 400) or digest(foreign_id)


def to_note(ctx: Context, entry: NoteEntry, text: str, scope: str, *, as_person: bool) -> Note:
    """`text` is the entry's, checked. The key is empty if one has yet to be made."""
    history, key = entry.history, sanitize.key(entry.key) or ""
    is_dead = entry.state != LIVE
    note = Note(
        id=new_id("n"),
        project=ctx.project.id,
        scope=scope,
        kind=entry.kind,
        key=key,
        key_given=bool(key) and not entry.key_is_made,
        text=text,
        written_by=PERSON
        if as_person
        else Author(entry.author_type, sanitize.label(entry.author, 200) or ""),
        created_at=entry.created_at or entry.updated_at or ctx.now,
        state=entry.state,
        reason=(sanitize.label(entry.reason) or f"{entry.state} at its source") if is_dead else None,
        expires_at=entry.expires_at,
        ended_at=(history.get("ended_at") or entry.updated_at or ctx.now) if is_dead else None,
        ended_by=sanitize.label(history.get("ended_by")),
        version=min(max(history.get("version") or 0, 0), 2**30),
        about=sanitize.key(entry.about),
        branch=scopes.branch_of(scope) or sanitize.label(history.get("branch")),
        session=sanitize.label(entry.session, 200),
        citations=_citations(ctx, entry),
        attributes=_attributes(entry),
    )
    return note.replace(origin=origin_of(entry.id) if entry.id else _by_content(note, entry))


def _by_content(note: Note, entry: NoteEntry) -> str:
    key = note.key if note.key_given else None
    speaker = entry.author if entry.author != entry.agent else None  # an agent may be renamed
    occasion = (entry.created_at, note.session, speaker) if note.kind == JOURNAL and not key else None
    return BY_CONTENT + digest(ascii((note.kind, key, note.about, occasion, notes.text_digest(note.text))))


def _citations(ctx: Context, entry: NoteEntry) -> tuple[Citation, ...]:
    """Another tool's citation binds the note only if its file is here: else it would hide the note for ever."""
    bound = []
    for cited in entry.citations[:MAX_CITATIONS]:
        path, first = PureWindowsPath(sanitize.label(cited.path) or "/"), max(cited.first or 1, 1)
        if not path.anchor and ".." not in path.parts:
            citation = Citation(path.as_posix(), first, max(cited.last or 0, first), cited.fingerprint or "")
            if cited.fingerprint or entry.history or ctx.checkout.holds(citation):
                bound.append(citation)
    return tuple(bound)


def _attributes(entry: NoteEntry) -> dict[str, Any] | None:
    kept = {name: value for name, value in entry.attributes.items() if name not in _OURS}
    if any(not cited.fingerprint for cited in entry.citations):
        kept[_CITATIONS] = [cited.as_json() for cited in entry.citations]
    if foreign := [each for each in entry.supersedes if not sanitize.OUR_ID.fullmatch(each)]:
        kept[_SUPERSEDES] = foreign
    if entry.state == LIVE and entry.updated_at not in (None, entry.created_at):
        kept[_UPDATED] = entry.updated_at
    return sanitize.attributes(kept) if kept else None


def _was_restored(ctx: Context, successor: Note, superseded: str) -> bool:
    """An export that still called such a note superseded would end it wherever it went."""
    return any(
        note.project == successor.project and note.id != successor.id and note.state in (LIVE, ARCHIVED)
        for note in transfer.list_by_origin(ctx.db, origin_of(superseded))
    )


def to_entry(ctx: Context, note: Note) -> NoteEntry:
    """Its `history` also has `superseded_by` and `holds`, from which an export works out the rest."""
    attributes = dict(note.attributes or {})
    kept = Fields({name: attributes.pop(name, None) for name in _OURS}, note.id)
    has_foreign_id = note.origin and not note.origin.startswith(BY_CONTENT)
    agent = scopes.agent_of(ctx, note.scope)
    ours = (
        records.CitationEntry(c.path, c.first, c.last, fingerprint=c.fingerprint or None)
        for c in note.citations
    )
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
        updated_at=note.ended_at if note.state == VOID else kept.time(_UPDATED),
        expires_at=note.expires_at,
        supersedes=tuple(each for each in kept.texts(_SUPERSEDES) if not _was_restored(ctx, note, each)),
        citations=tuple(map(envelope.citation, kept.each(_CITATIONS))) or tuple(ours),
        attributes=attributes,
        history={
            **{
                name: getattr(note, name)
                for name in ("id", "origin", "version", "ended_at", "ended_by", "branch")
            },
            "superseded_by": note.superseded_by,
            "holds": note.state == LIVE and all(map(ctx.checkout.holds, note.citations)),
        },
    )
