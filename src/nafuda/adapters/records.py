"""Storing the records of another tool's memory interface as notes.

A record is an ordinary fact, so it is briefed, counted, expired and reviewed like any other. Its attributes say
what its interface calls it, under the names that an import gives, and how its text was spaced, since a note's
own text is trimmed. An operation reads the records, collects its changes in a `ChangeSet` and commits them in its
one transaction.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from nafuda.api import Nafuda
from nafuda.backend.base import Backend
from nafuda.backend.context import Context
from nafuda.base.authors import AGENT
from nafuda.base.errors import BadInput, IdentityUnclear
from nafuda.base.secrets import mask
from nafuda.base.text import clip, digest, new_id, size, storable
from nafuda.memory import keys, overflow, scopes, shelves, writing
from nafuda.memory.shelves import Shelf
from nafuda.store import indexing, notes
from nafuda.store.notes import FACT, LIVE, VOID, Note

POSITION = "nafuda.place"
_UPDATED_AT = "nafuda.updated_at"
_SPACING = "nafuda.spacing"
_MAX_WRITES = 1000
_MAX_ATTRIBUTE_BYTES = 4096  # no ceiling counts them, so they must not become a place to keep things
_BLANK = "(empty)"
_NEEDS_AN_AGENT = (
    "An adapter writes what a model says, so it must act as an agent. Use nafuda.open(agent=NAME)."
)


def backend_of(me: Nafuda) -> Backend:
    """Return the backend behind what `nafuda.open` returned, which must act as an agent."""
    if not isinstance(me, Nafuda):
        raise TypeError("An adapter is made from what nafuda.open(agent=NAME) returns.")
    if me.whoami().type != AGENT:
        raise IdentityUnclear(_NEEDS_AN_AGENT)
    return me._backend


def list_live(ctx: Context, within: Sequence[str] | None = None) -> list[Note]:
    """Return the notes whose citations are intact, in the order first written, by default from the briefing."""
    found = notes.list_live(ctx.db, scopes.for_briefing(ctx) if within is None else within)
    intact = (note for note in found if all(map(ctx.checkout.holds, note.citations)))
    return sorted(intact, key=lambda note: (position(note), note.seq))


def attribute(note: Note, name: str, kind: type = object) -> Any:
    """Return the attribute, or None unless it is of that type: an import may bring anything under any name."""
    value = (note.attributes or {}).get(name)
    return value if isinstance(value, kind) else None


def position(note: Note) -> int:
    """Return the record's place in the order first written, which its later versions inherit."""
    return attribute(note, POSITION, int) or note.seq


def updated_at(note: Note) -> str:
    return attribute(note, _UPDATED_AT, str) or note.created_at


def text_of(note: Note) -> str:
    """Return the text as its writer gave it, with its own spacing."""
    spacing = attribute(note, _SPACING, dict) or {}
    if spacing.get("of") != digest(note.text):  # it has been corrected since
        return note.text
    lines = [""] if spacing.get("blank") else note.text.split("\n")
    returns = set(spacing.get("returns", ()))
    body = "\n".join(line + "\r" * (number in returns) for number, line in enumerate(lines))
    return f"{spacing.get('before', '')}{body}{spacing.get('after', '')}"


def clean_text(text: str) -> str:
    """Return the text with its secrets masked, as `text_of` will give it back, or raise BadInput."""
    if len(text) > writing.MAX_NOTE_BYTES or size(text) > writing.MAX_NOTE_BYTES:
        raise BadInput("A memory may have at most 64 KiB. Keep only what a later session will need.")
    if storable(text) != text:
        raise BadInput("The text has a NUL or half of a surrogate pair. Take it out.")
    return mask(text)[0]


def validate_name(name: str) -> str:
    """Return the name, or raise BadInput. One with a secret is refused, since masking could make two alike."""
    if size(name) > _MAX_ATTRIBUTE_BYTES // 2:
        raise BadInput(f"A name may have at most {_MAX_ATTRIBUTE_BYTES // 2:,} bytes. Shorten it.")
    if clean_text(name) != name:
        raise BadInput("A name, key or path holds a secret, which is never stored. Choose another.")
    return name


def key_for(name: str, owner: str | None = None) -> str:
    """Return the key for a record's name or, given its `owner`, the one that an import uses if that is taken."""
    key = keys.normalize(clip(name, keys.MAX_KEY_BYTES - 20)) or "note"
    return key if owner is None else f"{key}-{digest(owner)[:6]}"


class ChangeSet:
    """The changes of one call. `advice` tells a refused caller how its own interface makes room."""

    def __init__(self, ctx: Context, advice: str) -> None:
        if ctx.author.is_person:
            raise IdentityUnclear(_NEEDS_AN_AGENT)
        self._ctx, self._advice = ctx, advice
        self._forgotten: dict[str, Note] = {}
        self._written: list[tuple[Note, Note | None]] = []  # each with the note that it replaces
        self._keys: set[str] = set()

    def forget(self, unwanted: Iterable[Note]) -> None:
        self._forgotten |= {note.id: note for note in unwanted}

    def add(
        self,
        text: str,
        names: dict[str, Any],
        attributes: dict[str, Any] | None = None,
        *,
        key: str,
        owner: str = "",
        replaces: Note | None = None,
        **fields: Any,
    ) -> Note:
        """Stage a new record, identified by the attributes in `names`. It never takes another note's key."""
        note = self._build_note(text, names | (attributes or {}), replaces, fields)
        candidates = (key_for(key), key_for(key, owner))
        free = next((each for each in candidates if self._is_key_free(each, note.scope, names)), None)
        return self._stage(note.replace(key=free or key_for(key, note.id)), replaces)

    def rewrite(self, old: Note, text: str, attributes: dict[str, Any], **fields: Any) -> Note:
        """Stage the next version of a record. The same text again is the same note, with a fresh lease."""
        note = self._build_note(text, {POSITION: position(old), **attributes}, old, fields)
        if note.text == old.text:
            confirmed = {**(note.attributes or {}), _UPDATED_AT: self._ctx.now}
            note = old.replace(attributes=confirmed, expires_at=note.expires_at)
            note = writing.keep_chosen_lifetime(self._ctx, old, note)
        return self._stage(note.replace(key=old.key), old)

    def restore(self, note: Note) -> Note:
        """Bring back an archived record at once, if its shelf has room."""
        writing.require_may_change(self._ctx, note)
        self._require_room(shelves.load(self._ctx, note.scope, note.kind), [note])
        return writing.restore(self._ctx, note)

    def commit(self) -> None:
        """Store the changes. What is forgotten or replaced goes first, so only the outcome has to fit."""
        ctx = self._ctx
        by_shelf: dict[tuple[str, str], list[Note]] = {}
        for note, _ in self._written:
            by_shelf.setdefault((note.scope, note.kind), []).append(note)
        before = {shelf: shelves.load(ctx, *shelf) for shelf in by_shelf}
        for note, old in self._written:
            if old:
                writing.supersede(ctx, [old], note)
        for note in self._forgotten.values():
            writing.void(ctx, note, f"forgotten by {ctx.author}")
        for shelf, new in by_shelf.items():
            self._require_room(before[shelf], new)
        for note, _ in self._written:
            writing.shelve(ctx, note, has_room=True)
        if self._forgotten:
            overflow.reset_refusal_count(ctx)
        indexing.catch_up(ctx.db)

    def _require_room(self, before: Shelf, new: list[Note]) -> None:
        """Raise ShelfFull unless the new notes, all of one shelf, fit on it together."""
        *others, last = new
        after, ids = shelves.load(self._ctx, last.scope, last.kind), {note.id for note in new}
        after = after.replace(notes=[note for note in after.notes if note.id not in ids])
        left = after.replace(ceiling=after.ceiling - sum(map(after.size, others)))
        if not shelves.make_room(self._ctx, left, last):
            raise overflow.refuse(self._ctx, last, before, after, along=others, advice=self._advice)

    def _build_note(
        self, text: str, attributes: dict[str, Any], old: Note | None, fields: dict[str, Any]
    ) -> Note:
        """Return a note with these `fields`. It inherits each attribute of `old` that is not set to None."""
        ctx = self._ctx
        if len(self._written) >= _MAX_WRITES:
            raise BadInput(f"One call may write at most {_MAX_WRITES:,} memories. Send them in parts.")
        if size(json.dumps(attributes, ensure_ascii=False)) > _MAX_ATTRIBUTE_BYTES:
            raise BadInput("The names and tags of a memory may take at most 4 KiB. Shorten them.")
        if old:
            writing.require_may_change(ctx, old)
            fields = {name: getattr(old, name) for name in ("scope", "kind", "about", "expires_at")} | fields
        foreign = writing.foreign_attributes(old) if old else {}
        body, spacing = _trim(text)
        merged = {**foreign, **attributes, _SPACING: spacing}
        note = Note(new_id("n"), ctx.project.id, "", FACT, "", body, ctx.author, ctx.now)
        return note.replace(
            attributes={name: value for name, value in merged.items() if value is not None},
            session=ctx.caller.session,
            **{"scope": fields.get("scope") or scopes.of_agent(ctx.agent), **fields},
        )

    def _is_key_free(self, key: str, scope: str, names: dict[str, Any]) -> bool:
        def can_take_key(other: Note) -> bool:
            # An archived note gives its key up only to a later version of the same record.
            same = all(attribute(other, name) == value for name, value in names.items())
            return other.state == VOID or other.id in self._forgotten or (other.state != LIVE and same)

        nearby = [scope, *scopes.for_briefing(self._ctx)]
        return key not in self._keys and all(map(can_take_key, notes.list_by_key(self._ctx.db, nearby, key)))

    def _stage(self, note: Note, old: Note | None) -> Note:
        self._keys.add(note.key)
        self._written.append((note, old))
        return note


def _trim(text: str) -> tuple[str, dict[str, Any] | None]:
    """Return a note's text, and the spacing that `text_of` needs to restore `text` from it."""
    core = text.strip()
    before = text[: len(text) - len(text.lstrip())]
    body = core.replace("\r\n", "\n") or _BLANK
    spacing = {
        "blank": not core,
        "before": before,
        "after": text[len(before) + len(core) :],
        "returns": [number for number, line in enumerate(core.split("\n")) if line.endswith("\r")],
    }
    needed = {name: value for name, value in spacing.items() if value}
    return body, {"of": digest(body), **needed} if needed else None
