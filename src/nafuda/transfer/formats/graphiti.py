"""A Graphiti or Zep graph saved as JSON. Edges hold the facts; nodes and episodes are what they came from."""

from collections.abc import Iterator

from nafuda.base.errors import BadInput
from nafuda.store.disk_index import DiskIndex
from nafuda.transfer.formats.common.fields import Fields, without_empty
from nafuda.transfer.formats.common.identifiers import UUID
from nafuda.transfer.formats.common.json_files import peek_field_names, read_objects
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem, derive_id

# The lists that a dump may have, and the kind of record in each. Nodes come first, since edges name them.
_KIND_BY_LIST = {
    **dict.fromkeys(("nodes", "entities", "entity_nodes", "communities"), "node"),
    **dict.fromkeys(("edges", "facts", "entity_edges"), "edge"),
    **dict.fromkeys(("episodes", "episodic_nodes"), "episode"),
}
_EDGE_LISTS = [name for name, kind in _KIND_BY_LIST.items() if kind == "edge"]
_SIGNATURE_FIELDS = {
    "source_node_uuid",
    *(f"{name}.{field}" for name in _EDGE_LISTS for field in ("fact", "source_node_uuid")),
    *(f"{name}.{field}" for name in _KIND_BY_LIST for field in ("uuid", "uuid_")),
}


def detect(source: Source) -> bool:
    names = peek_field_names(source)
    return bool(names & _SIGNATURE_FIELDS or (names & {"fact", "entity_edges"} and names & {"uuid", "uuid_"}))


def read(source: Source) -> Iterator[TransferItem]:
    with DiskIndex() as node_names:
        for kind, record in _records(source):
            id = record.first_text("uuid", "uuid_", "id")
            if kind == "edge":
                yield _read_edge(record, id, node_names)
            elif kind == "node":
                yield _read_node(record, id, node_names)
            else:  # raw input, parts of which later edges may have ended
                yield _entry(record, id, record.first_text("content", "episode_body") or "").archived()


def _records(source: Source) -> Iterator[tuple[str, Fields]]:
    """Yield each record with its kind, from whole graphs or from bare lists of records."""
    for record in read_objects(source):
        # An episode has a list called `entity_edges` too.
        is_episode = record.has("content") and (record.has("uuid") or record.has("uuid_"))
        if record.has("fact") or record.has("source_node_uuid"):
            yield "edge", record
        elif not is_episode and any(map(record.has, _KIND_BY_LIST)):
            yield from ((kind, item) for name, kind in _KIND_BY_LIST.items() for item in record.each(name))
        elif record.has("content"):
            yield "episode", record
        elif record.has("name"):
            yield "node", record
        else:
            raise BadInput(f"{record.where} is not a graph: it has no `edges` or `nodes`. Check the format.")


def _read_node(record: Fields, id: str | None, node_names: DiskIndex) -> TransferItem:
    name = record.required("name")
    node_names.add(id, name)
    if summary := record.first_text("summary", "description"):
        return _entry(record, id, f"{name}: {summary}")
    return Skipped(record.where, "is a bare name: this node has no summary")


def _read_edge(record: Fields, id: str | None, node_names: DiskIndex) -> TransferItem:
    subject, target = (
        node_names.get(record.peek(f"{end}_node_uuid") or record.peek(end)) for end in ("source", "target")
    )
    verb = record.peek("name") or record.peek("relation")
    if record.has("source_node_uuid") and not record.has("fact") and verb in (None, "MENTIONS", "HAS_MEMBER"):
        return Skipped(record.where, "links a node to its episode or community, and states no fact")
    is_bare_triple = not record.peek("fact") and subject and verb and target
    text = f"{subject} {verb} {target}" if is_bare_triple else record.required("fact")
    invalid_at = record.time("invalid_at")
    entry = _entry(record, id, text).replace(expires_at=invalid_at)
    # `expired_at` is when the graph retired the edge. It is set even if `invalid_at` is still to come.
    return entry.archived() if record.time("expired_at") and not invalid_at else entry


def _entry(record: Fields, id: str | None, text: str) -> NoteEntry:
    record.drop("fact_embedding", "name_embedding", "score")
    return NoteEntry(
        text=text,
        where=record.where,
        id=id if id and UUID.fullmatch(id) else derive_id("graphiti", id or "", text),
        author_type="service",
        author="graphiti",
        created_at=record.time("created_at"),
        attributes=without_empty(record.rest("graphiti.")),
    )
