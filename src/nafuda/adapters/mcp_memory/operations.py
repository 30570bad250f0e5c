"""Notes as the knowledge graph of the MCP reference memory server.

Each observation is a note, and so is each relation and each entity that has no observation. Like the reference
server, these operations check a new name or observation only against those of earlier calls, so one call can store
the same twice.
"""

from typing import Any

from nafuda.adapters import records
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.errors import NotFound
from nafuda.base.record import Record
from nafuda.memory import keys
from nafuda.memory.lifetimes import expire_due
from nafuda.store.notes import Note
from nafuda.transfer.formats.common import identifiers
from nafuda.transfer.formats.mcp_memory import EMPTY, ENTITY, RELATION

_NAMESAKE = "mcp-memory.namesake"  # numbers the entities that one call created with one name
_ADVICE = "Say it in fewer words, or first delete observations, relations or entities that matter less."


class Entity(Record):
    name: str
    type: str
    observations: list[str]

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "entityType": self.type, "observations": self.observations}


class Relation(Record):
    source: str
    target: str
    type: str

    def as_json(self) -> dict[str, Any]:
        return {"from": self.source, "to": self.target, "relationType": self.type}


class Observations(Record):
    entity: str
    texts: list[str]


class Graph(Record):
    entities: list[Entity]
    relations: list[Relation]


class _Node:
    """An entity and the notes that it is made of."""

    def __init__(self, name: str, type: str, namesake: int | None = None) -> None:
        self.name, self.type, self.namesake = name, type, namesake
        self.notes: list[Note] = []

    @property
    def placeholder_text(self) -> str:
        return f"{self.name} ({self.type})" if self.type else self.name

    @property
    def observations(self) -> list[Note]:
        """Return the notes, less the placeholder of an entity without any, unless a person has reworded it."""
        placeholder = self.placeholder_text.strip()
        return [
            note
            for note in self.notes
            if not records.attribute(note, EMPTY) or records.text_of(note).strip() != placeholder
        ]

    def add(self, changes: records.ChangeSet, text: str | None) -> Note:
        """Stage an observation or, given None, the placeholder note that stands for the entity alone."""
        first = self.notes[0] if self.notes else None
        entity = records.attribute(first, ENTITY) if first else {"name": self.name, "entityType": self.type}
        position = first and min(map(records.position, self.notes))
        attributes = {records.POSITION: position, _NAMESAKE: self.namesake, EMPTY: text is None or None}
        text = self.placeholder_text if text is None else text
        return changes.add(text, {ENTITY: entity}, attributes, key=_key(self.name, text))


@operation("graph.read", before=expire_due)
def read(ctx: Context, *, query: str | None = None, named: list[str] | None = None) -> Graph:
    """Return the whole graph, or the entities that contain `query` or are `named`, with their relations."""
    nodes, edges = _load(ctx)
    entities = [Entity(node.name, node.type, list(map(records.text_of, node.observations))) for node in nodes]
    relations = [relation for relation, _ in edges]
    if query is not None:
        needle = query.lower()
        entities = [
            entity
            for entity in entities
            if any(needle in text.lower() for text in (entity.name, entity.type, *entity.observations))
        ]
    elif named is not None:
        entities = [entity for entity in entities if entity.name in named]
    else:
        return Graph(entities, relations)
    found = {entity.name for entity in entities}
    return Graph(entities, [each for each in relations if each.source in found or each.target in found])


@operation("graph.create_entities", writes=True, before=expire_due)
def create_entities(ctx: Context, entities: list[Entity]) -> list[Entity]:
    """Create the entities whose names are new, and return them."""
    known, changes = {node.name for node in _load(ctx)[0]}, records.ChangeSet(ctx, _ADVICE)
    created: list[Entity] = []
    for entity in entities:
        if entity.name not in known:
            namesakes = sum(other.name == entity.name for other in created)
            node = _Node(
                records.validate_name(entity.name), records.validate_name(entity.type), namesakes or None
            )
            texts = list(map(records.clean_text, entity.observations))
            for text in texts or (None,):
                node.add(changes, text)
            created.append(entity.replace(observations=texts))
    changes.commit()
    return created


@operation("graph.create_relations", writes=True, before=expire_due)
def create_relations(ctx: Context, relations: list[Relation]) -> list[Relation]:
    """Create the relations that are new, and return them."""
    known, changes = {relation for relation, _ in _load(ctx)[1]}, records.ChangeSet(ctx, _ADVICE)
    created = [relation for relation in relations if relation not in known]
    for relation in created:
        text = " ".join(map(records.validate_name, (relation.source, relation.type, relation.target)))
        changes.add(
            records.validate_name(text), {RELATION: relation.as_json()}, key=_key(relation.source, text)
        )
    changes.commit()
    return created


@operation("graph.add_observations", writes=True, before=expire_due)
def add_observations(ctx: Context, additions: list[Observations]) -> list[Observations]:
    """Add observations to existing entities, and return those that were new."""
    nodes, changes = _by_name(ctx), records.ChangeSet(ctx, _ADVICE)
    added = []
    known = {name: set(map(records.text_of, node.observations)) for name, node in nodes.items()}
    for addition in additions:
        if not (node := nodes.get(addition.entity)):
            raise NotFound(f"Entity with name {addition.entity} not found")
        new = [text for text in map(records.clean_text, addition.texts) if text not in known[node.name]]
        known[node.name].update(new)
        if new and not node.observations:
            changes.forget(note for note in node.notes if not note.written_by.is_person)
        for text in new:
            node.add(changes, text)
        added.append(addition.replace(texts=new))
    changes.commit()
    return added


@operation("graph.delete_entities", writes=True, before=expire_due)
def delete_entities(ctx: Context, named: list[str]) -> None:
    """Forget the entities, with their observations and relations."""
    nodes, edges = _load(ctx)
    changes, unwanted = records.ChangeSet(ctx, _ADVICE), set(named)
    changes.forget(note for node in nodes if node.name in unwanted for note in node.notes)
    changes.forget(note for relation, note in edges if unwanted & {relation.source, relation.target})
    changes.commit()


@operation("graph.delete_observations", writes=True, before=expire_due)
def delete_observations(ctx: Context, deletions: list[Observations]) -> None:
    """Forget the observations. An entity that loses its last one remains."""
    changes = records.ChangeSet(ctx, _ADVICE)
    for name, node in _by_name(ctx).items():
        texts = {records.clean_text(text) for each in deletions if each.entity == name for text in each.texts}
        unwanted = [note for note in node.observations if records.text_of(note) in texts]
        changes.forget(unwanted)
        if len(unwanted) == len(node.notes):
            node.add(changes, None)
    changes.commit()


@operation("graph.delete_relations", writes=True, before=expire_due)
def delete_relations(ctx: Context, relations: list[Relation]) -> None:
    changes, unwanted = records.ChangeSet(ctx, _ADVICE), set(relations)
    changes.forget(note for relation, note in _load(ctx)[1] if relation in unwanted)
    changes.commit()


def _load(ctx: Context) -> tuple[list[_Node], list[tuple[Relation, Note]]]:
    """Return the entities, and each relation with its note."""
    nodes: dict[tuple[str, str, int | None], _Node] = {}
    edges = []
    for note in records.list_live(ctx):
        if relation := records.attribute(note, RELATION, dict):
            ends = (str(relation.get(field, "")) for field in ("from", "to", "relationType"))
            edges.append((Relation(*ends), note))
        elif entity := records.attribute(note, ENTITY, dict):
            name, entity_type = (str(entity.get(field, "")) for field in ("name", "entityType"))
            identity = (name, entity_type, records.attribute(note, _NAMESAKE, int))
            nodes.setdefault(identity, _Node(*identity)).notes.append(note)
    for node in nodes.values():
        node.notes.sort(key=lambda note: note.seq)
    return list(nodes.values()), edges


def _by_name(ctx: Context) -> dict[str, _Node]:
    """Return the first entity of each name."""
    return {node.name: node for node in reversed(_load(ctx)[0])}


def _key(topic: str, text: str) -> str:
    return identifiers.topic_key(topic, text) or keys.from_text(text)
