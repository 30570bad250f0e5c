"""Reading a bundle: checked against its manifest first, then every kind of record that says something."""

import codecs
import hashlib
from collections import deque
from collections.abc import Iterator

from nafuda.base.errors import BadInput
from nafuda.base.text import digest
from nafuda.transfer.formats.common import envelope, identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import bundle_of, lines_of, outline
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.formats.mem.writer import PREFIX, as_episode
from nafuda.transfer.records import NoteEntry, Skipped, Tombstone, TransferItem

_DERIVED = {"factIDs": "fact", "edgeIDs": "edge", "entityIDs": "entity", "chunkIDs": "chunk"}
# For each kind of a title and a text: the fields that hold them.
_TITLED = {
    "core": (None, "content"),
    "chunk": (None, "text"),
    "entity": ("canonicalName", "summary"),
    "community": ("label", "summary"),
    "resource": ("title", "summary"),
    "preference": ("key", "value"),
    "procedure": ("name", "steps"),
}
_STRUCTURE = ("context", "category", "factLink", "episodeLink")


def detect(source: Source) -> bool:
    bundle = bundle_of(source)
    if bundle.is_dir and (bundle.suffix == ".mem" or (bundle / "items/episode.jsonl").is_file):
        return True
    return "conformancelevel" in outline(bundle / "manifest.json")


def read(source: Source) -> Iterator[TransferItem]:
    bundle = bundle_of(source)
    _verify(bundle)
    with Lookup() as known:
        for tombstone in lines_of(bundle / "audit/tombstones.jsonl"):
            yield from _tombstones(tombstone, known)
        _index(bundle, known)
        for file in (bundle / "items").children("*.jsonl"):
            kind = file.path.stem
            if kind in ("episode", "fact", "edge", *_TITLED):
                yield from (_item(kind, record, known) for record in lines_of(file))
            elif kind == "secretRef":
                yield Skipped(file.where, "refers to secrets, which are never imported")
            elif kind in _STRUCTURE:
                yield Skipped(file.where, "groups or links other records, and holds no memory itself")
            else:
                yield Skipped(file.where, "is a kind of record that the format does not define")


def _verify(bundle: Source) -> None:
    manifest = Fields((bundle / "manifest.json").json(), "manifest.json")
    if not (version := manifest.required("format")).startswith("1."):
        raise BadInput(f"manifest.json: this bundle has format {version[:20]}. nafuda reads 1.x.")
    listed = set()
    for listing in manifest.each("files"):
        file = bundle / listing.required("path")
        listed.add(file.path)
        if listing.required("sha256").lower() not in _checksums(file):
            if file.suffix == ".jsonl":
                deque(file.json_lines(), maxlen=0)  # a broken line is a more exact place to name
            raise BadInput(f"{file.where} does not match its checksum in manifest.json. Export it again.")
    for file in (*(bundle / "items").children("*.jsonl"), *(bundle / "audit").children("*.jsonl")):
        if file.path not in listed:
            raise BadInput(f"{file.where} is not listed in manifest.json. Remove it, or export again.")


def _checksums(file: Source) -> tuple[str, str]:
    """Of the file as it is, and as it was before git or an editor gave it CRLF or a byte-order mark."""
    exact, plain = hashlib.sha256(), hashlib.sha256()
    with file.open() as stream:
        while line := stream.readline(2**24):
            exact.update(line)
            plain.update(line.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
    return exact.hexdigest(), plain.hexdigest()


def _id(kind: str, id: str) -> str:
    return identifiers.global_id(id, "mem", "" if kind == "episode" else kind)


def _tombstones(record: Fields, known: Lookup) -> Iterator[Tombstone]:
    kind, target, derived = (
        record.required("targetKind"),
        record.required("targetID"),
        record.child("derived"),
    )
    known.add(("deleted", kind, target))
    yield Tombstone(_id(kind, target), record.where, record.text("reason"))
    for field, derived_kind in _DERIVED.items():
        yield from (Tombstone(_id(derived_kind, id), record.where) for id in derived.texts(field))


def _index(bundle: Source, known: Lookup) -> None:
    for entity in lines_of(bundle / "items/entity.jsonl"):
        known.add(("name", entity.text("id")), entity.text("canonicalName"))
    for context in lines_of(bundle / "items/context.jsonl"):
        if context.take("archived"):
            known.add(("archived", context.text("id")))
    for fact in lines_of(bundle / "items/fact.jsonl"):
        if fact.text("supersededBy"):
            known.add(("superseded", fact.text("episodeID")), digest(fact.text("text") or ""))
    for episode in lines_of(bundle / "items/episode.jsonl") if (bundle / "items/fact.jsonl").is_file else ():
        known.add(("says", episode.text("id")), digest(episode.text("details") or ""))


def _item(kind: str, record: Fields, known: Lookup) -> TransferItem:
    if kind == "episode":
        return _episode(record, known)
    id = record.required("key" if kind == "preference" else "id")
    text = _titled_text(kind, record) if kind in _TITLED else _statement(record, known)
    if not text:
        return Skipped(record.where, f"is a bare name: this {kind} says nothing")
    episode, ends = record.peek("episodeID"), record.time("tValidTo")
    state, reason = "live", None
    if record.text("supersededBy"):
        state, reason = "void", "superseded"
    elif record.text("prunedAt") or known.get(("deleted", "episode", episode)):
        state, reason = "void", "forgotten"
    elif kind == "chunk" or record.peek("enabled") is False:
        state, reason = "archived", "archived"
    elif not ends and known.get(("says", episode)) == digest(text):
        return Skipped(record.where, "repeats its episode word for word")
    return NoteEntry(
        text=text,
        where=record.where,
        id=_id(kind, id),
        key=id if kind in ("core", "preference") else None,
        state=state,
        reason=reason,
        created_at=record.time("createdAt") or record.time("ingestionTime"),
        expires_at=ends,
        attributes={PREFIX + kind: record.rest()},
    )


def _titled_text(kind: str, record: Fields) -> str:
    title, body = _TITLED[kind]
    text = "\n".join(record.texts(body))
    return f"{record.required(title)}: {text}" if title and text else text


def _statement(record: Fields, known: Lookup) -> str:
    if record.has("edgeType"):
        source, target = (record.required(end) for end in ("srcEntityID", "dstEntityID"))
        parts = [
            known.get(("name", source), source),
            record.text("edgeType"),
            known.get(("name", target), target),
        ]
    else:
        parts = [record.peek(part) for part in ("subject", "predicate", "object")]
    return record.text("text") or " ".join(str(part) for part in parts if part)


def _episode(record: Fields, known: Lookup) -> NoteEntry:
    id, sealed = record.required("id"), record.take(envelope.KEY)
    text = record.text("details") or record.required("summary")
    actors, outdated = record.peek("actors"), set(known.values(("superseded", id)))
    # Only facts are marked as superseded. Their episode must not bring the old claim back.
    state, reason = "live", None
    if record.text("deletedAt"):
        state, reason = "void", "forgotten"
    elif digest(text) in outdated:
        state, reason = "void", "superseded"
    elif outdated or known.get(("archived", record.peek("contextID"))):
        state, reason = "archived", "archived"
    entry = NoteEntry(
        text=text,
        where=record.where,
        id=_id("episode", id),
        state=state,
        reason=reason,
        author=str(actors[0]) if isinstance(actors, list) and actors else None,
        created_at=record.time("eventTime"),
        expires_at=record.time("expirationDate"),
    )
    usual = as_episode(entry)
    unusual = {PREFIX + name: value for name, value in record.rest().items() if usual.get(name) != value}
    return envelope.reopen(entry.replace(attributes=unusual), sealed, PREFIX, as_episode)
