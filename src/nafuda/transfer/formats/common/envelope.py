"""The envelope: all that nafuda knows of a note but its text, kept in a free slot of another format."""

from collections.abc import Callable, Mapping
from typing import Any

from nafuda.memory.scopes import ADDRESSES
from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.records import AUTHOR_TYPES, STATES, CitationEntry, NoteEntry

KEY = "nafuda"
_TEXTS = ("id", "key", "agent", "branch", "about", "reason", "session")
_TIMES = ("created_at", "updated_at", "expires_at")


def seal(entry: NoteEntry) -> dict[str, Any]:
    """The value to put under KEY."""
    sealed = {name: getattr(entry, name) for name in (*_TEXTS, "kind", "at", "state", *_TIMES)}
    sealed["written_by"] = {"type": entry.author_type, "name": entry.author}
    sealed["supersedes"] = list(entry.supersedes)
    sealed["citations"] = [cited.as_json() for cited in entry.citations]
    sealed["key_is_made"] = entry.key_is_made
    sealed["attributes"] = dict(entry.attributes)
    return {name: value for name, value in sealed.items() if value}


def unseal(entry: NoteEntry, sealed: Any) -> NoteEntry:
    """The entry as its envelope, if it has one, describes it.

    The other tool may have changed the record since, so its text stands, as does any death or earlier expiry.
    """
    if sealed is None:
        return entry
    fields = Fields(sealed, f"{entry.where}, {KEY}")
    author = fields.child("written_by")
    inner = entry.replace(
        **{name: fields.text(name) for name in _TEXTS},
        **{name: fields.time(name) for name in _TIMES},
        kind=fields.choice("kind", KINDS, "fact"),
        at=fields.choice("at", ADDRESSES, "agent"),
        state=fields.choice("state", STATES, "live"),
        author_type=author.choice("type", AUTHOR_TYPES, "unknown"),
        author=author.text("name"),
        key_is_made=fields.take("key_is_made") is True,
        supersedes=fields.texts("supersedes"),
        citations=tuple(map(citation, fields.each("citations"))),
        attributes={**entry.attributes, **fields.child("attributes").raw},
    )
    if inner.state == "void":
        return inner  # any other end that the record shows is how we told the other tool
    if inner.state == "live" and entry.state != "live":
        inner = inner.replace(state=entry.state, reason=entry.reason)
    # Seconds are compared, since some formats keep no more than that.
    if entry.expires_at and entry.expires_at[:19] < (inner.expires_at or "9999")[:19]:
        inner = inner.replace(expires_at=entry.expires_at)
    return inner


def reopen(
    entry: NoteEntry, sealed: Any, prefix: str, as_record: Callable[[NoteEntry], Mapping[str, Any]]
) -> NoteEntry:
    """Like `unseal`, where we had to fill in fields: only those changed since become attributes."""
    if sealed is None:
        return entry
    inner = unseal(entry.replace(attributes={}), sealed)
    written = {prefix + name: value for name, value in as_record(inner).items()}
    changed = {name: value for name, value in entry.attributes.items() if written.get(name) != value}
    return inner.replace(attributes={**inner.attributes, **changed})


def end_of(entry: NoteEntry) -> str | None:
    """The expiry to show a tool that knows no other end: for a void note, one that has passed."""
    if entry.state != "void" or (entry.reason == "expired" and entry.expires_at):
        return entry.expires_at
    return entry.updated_at or entry.created_at


def citation(fields: Fields) -> CitationEntry:
    first, last = fields.number("first"), fields.number("last")
    marks = {name: fields.text(name) for name in ("commit", "digest", "fingerprint")}
    return CitationEntry(fields.required("path"), first, last, **marks)


def own_attributes(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The fields that `Fields.rest(prefix)` kept, under their own names again."""
    return {name.removeprefix(prefix): value for name, value in attributes.items() if name.startswith(prefix)}
