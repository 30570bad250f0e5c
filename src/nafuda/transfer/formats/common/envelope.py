"""The envelope: all that nafuda knows of a note but its text, kept in a free field of another format.

With it, a note survives a round trip through a format that has no fields of its own for keys, addresses or
citations.
"""

from collections.abc import Callable, Mapping
from typing import Any

from nafuda.memory.scopes import ADDRESSES
from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.records import AUTHOR_TYPES, STATES, CitationEntry, NoteEntry

KEY = "nafuda"
_TEXT_FIELDS = ("id", "key", "agent", "branch", "about", "reason", "session")
_TIME_FIELDS = ("created_at", "updated_at", "expires_at")


def build(entry: NoteEntry) -> dict[str, Any]:
    """Return the entry's envelope, to be written under `KEY`."""
    envelope = {name: getattr(entry, name) for name in (*_TEXT_FIELDS, "kind", "at", "state", *_TIME_FIELDS)}
    envelope["written_by"] = {"type": entry.author_type, "name": entry.author}
    envelope["supersedes"] = list(entry.supersedes)
    envelope["citations"] = [cited.as_json() for cited in entry.citations]
    envelope["key_is_made"] = entry.key_is_made
    envelope["attributes"] = dict(entry.attributes)
    return {name: value for name, value in envelope.items() if value}


def restore(entry: NoteEntry, envelope: Any) -> NoteEntry:
    """Return the entry as its envelope, if it has one, describes it.

    The other tool may have changed the record since, so its text wins, as does any end or earlier expiry.
    """
    if envelope is None:
        return entry
    fields = Fields(envelope, f"{entry.where}, {KEY}")
    author = fields.child("written_by")
    restored = entry.replace(
        **{name: fields.text(name) for name in _TEXT_FIELDS},
        **{name: fields.time(name) for name in _TIME_FIELDS},
        kind=fields.choice("kind", KINDS, "fact"),
        at=fields.choice("at", ADDRESSES, "agent"),
        state=fields.choice("state", STATES, "live"),
        author_type=author.choice("type", AUTHOR_TYPES, "unknown"),
        author=author.text("name"),
        key_is_made=fields.take("key_is_made") is True,
        supersedes=fields.texts("supersedes"),
        citations=tuple(map(read_citation, fields.each("citations"))),
        attributes={**entry.attributes, **fields.child("attributes").raw},
    )
    if restored.state == "void":
        return restored  # any other end that the record shows is how the export told the other tool
    if restored.state == "live" and entry.state != "live":
        restored = restored.replace(state=entry.state, reason=entry.reason)
    # Seconds are compared, since some formats keep no more than that.
    if entry.expires_at and entry.expires_at[:19] < (restored.expires_at or "9999")[:19]:
        restored = restored.replace(expires_at=entry.expires_at)
    return restored


def restore_with_edits(
    entry: NoteEntry, envelope: Any, prefix: str, to_record: Callable[[NoteEntry], Mapping[str, Any]]
) -> NoteEntry:
    """Like `restore`, for a format whose writer, `to_record`, fills in fields of its own.

    Only those that the other tool has changed since become attributes.
    """
    if envelope is None:
        return entry
    restored = restore(entry.replace(attributes={}), envelope)
    written = {prefix + name: value for name, value in to_record(restored).items()}
    edited = {name: value for name, value in entry.attributes.items() if written.get(name) != value}
    return restored.replace(attributes={**restored.attributes, **edited})


def visible_expiry(entry: NoteEntry) -> str | None:
    """Return the expiry to show a tool that knows no other end: for a void note, one that has passed."""
    if entry.state != "void" or (entry.reason == "expired" and entry.expires_at):
        return entry.expires_at
    return entry.updated_at or entry.created_at


def read_citation(fields: Fields) -> CitationEntry:
    """Return a citation from the form in which an envelope holds it."""
    first, last = fields.number("first"), fields.number("last")
    hashes = {name: fields.text(name) for name in ("commit", "digest", "fingerprint")}
    return CitationEntry(fields.required("path"), first, last, **hashes)
