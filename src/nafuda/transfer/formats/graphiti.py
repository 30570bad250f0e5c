"""A Graphiti or Zep graph saved as JSON. Edges hold the facts; nodes and episodes are what they came from."""

from collections.abc import Iterator

from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.documents import objects, outline
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem, derive_id

_LISTS = {
    "node": ("nodes", "entities", "entity_nodes", "communities"),
    "edge": ("edges", "facts", "entity_edges"),
    "episode": ("episodes", "episodic_nodes"),
}
_SIGNS = {
    "source_node_uuid",
    *(f"{name}.{field}" for name in _LISTS["edge"] for field in ("fact", "source_node_uuid")),
    *(f"{name}.{field}" for lists in _LISTS.values() for name in lists for field in ("uuid", "uuid_")),
}


def detect(source: Source) -> bool:
    found = outline(source)
    return bool(found & _SIGNS) or bool(found & {"fact", "entity_edges"} and found & {"uuid", "uuid_"})


def read(source: Source) -> Iterator[TransferItem]:
    with Lookup() as labels:
        for sort, record in _records(source):
            id = record.first_text("uuid", "uuid_", "id")
            if sort == "edge":
                yield _edge(record, id, labels)
            elif sort == "episode":  # raw input, parts of which later edges may have ended
                text = record.first_text("content", "episode_body") or ""
                yield _entry(record, id, text).replace(state="archived", reason="archived")
            else:
                labels.add(id, name := record.required("name"))
                if summary := record.first_text("summary", "description"):
                    yield _entry(record, id, f"{name}: {summary}")
                else:
                    yield Skipped(record.where, "is a bare name: this node has no summary")


def _records(source: Source) -> Iterator[tuple[str, Fields]]:
    for record in objects(source):
        # An episode has a list called `entity_edges` too.
        is_one = record.has("content") and (record.has("uuid") or record.has("uuid_"))
        if record.has("fact") or record.has("source_node_uuid"):
            yield "edge", record
        elif not is_one and any(record.has(name) for lists in _LISTS.values() for name in lists):
            yield from (
                (sort, item) for sort, lists in _LISTS.items() for name in lists for item in record.each(name)
            )
        elif record.has("content") or record.has("name"):
            yield "episode" if record.has("content") else "node", record
        else:
            raise BadInput(f"{record.where} is not a graph: it has no `edges` or `nodes`. Check the format.")


def _edge(record: Fields, id: str | None, labels: Lookup) -> TransferItem:
    ends = [labels.get(record.peek(f"{end}_node_uuid") or record.peek(end)) for end in ("source", "target")]
    verb = record.peek("name") or record.peek("relation")
    if record.has("source_node_uuid") and not record.has("fact") and verb in (None, "MENTIONS", "HAS_MEMBER"):
        return Skipped(record.where, "links a node to its episode or community, and states no fact")
    spelled_out = not record.peek("fact") and verb and all(ends)
    text = f"{ends[0]} {verb} {ends[1]}" if spelled_out else record.required("fact")
    # `expired_at` is when the graph retired the edge. It is set even if `invalid_at` is still to come.
    invalid_at = record.time("invalid_at")
    entry = _entry(record, id, text).replace(expires_at=invalid_at)
    if record.time("expired_at") and not invalid_at:
        return entry.replace(state="archived", reason="archived")
    return entry


def _entry(record: Fields, id: str | None, text: str) -> NoteEntry:
    record.drop("fact_embedding", "name_embedding", "score")
    return NoteEntry(
        text=text,
        where=record.where,
        id=id if id and identifiers.UUID.fullmatch(id) else derive_id("graphiti", id or "", text),
        author_type="service",
        author="graphiti",
        created_at=record.time("created_at"),
        attributes={
            name: value for name, value in record.rest("graphiti.").items() if value not in (None, [], {})
        },
    )
