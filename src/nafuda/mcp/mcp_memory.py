"""The tools of the MCP reference memory server, with its arguments and results."""

import json
from collections.abc import Callable
from typing import Any

from nafuda.base.errors import Error, NotFound
from nafuda.base.record import to_json
from nafuda.link.connection import Link
from nafuda.mcp.toolbox import FLAG, TEXT, TEXTS, Answer, Resource, Tool, Toolbox, explained, fields
from nafuda.ops import graph
from nafuda.ops.graph import Entity, Graph, Observations, Relation

Json = dict[str, Any]


def _explain(error: Error) -> str:
    return str(error) if isinstance(error, NotFound) else explained(error)


def _all_of(**properties: Json) -> Json:
    return fields(*properties, **properties)


def _list_of(**properties: Json) -> Json:
    return {"type": "array", "items": _all_of(**properties)}


TOOLBOX = Toolbox(explain=_explain, lenient=True)
TOOLBOX.resources["memory://knowledge-graph"] = Resource(
    "knowledge-graph", lambda link: _indented(graph.read(link))
)
tool = TOOLBOX.tool

_ENTITIES = _list_of(name=TEXT, entityType=TEXT, observations=TEXTS)
_RELATIONS = _list_of(**{"from": TEXT}, to=TEXT, relationType=TEXT)


def _gives(*, reads: bool = False, deletes: bool = False, **result: Json) -> Callable[[Tool], Tool]:
    hints = {"readOnlyHint": reads, "destructiveHint": deletes, "idempotentHint": reads or deletes}
    return TOOLBOX.describe(_all_of(**result), **hints, openWorldHint=False)


_reads = _gives(reads=True, entities=_ENTITIES, relations=_RELATIONS)
_deletes = _gives(deletes=True, success=FLAG, message=TEXT)


@_gives(entities=_ENTITIES)
@tool("Add entities to the knowledge graph. A name that is there is skipped.", "entities", entities=_ENTITIES)
def create_entities(link: Link, entities: list[Json]) -> Answer:
    wanted = [Entity(each["name"], each["entityType"], each["observations"]) for each in entities]
    return _listed("entities", graph.create_entities(link, wanted))


@_gives(relations=_RELATIONS)
@tool("Link entities by name. Word each relationType as an active verb.", "relations", relations=_RELATIONS)
def create_relations(link: Link, relations: list[Json]) -> Answer:
    return _listed("relations", graph.create_relations(link, _relations(relations)))


@_gives(results=_list_of(entityName=TEXT, addedObservations=TEXTS))
@tool(
    "Add short facts to entities that exist.",
    "observations",
    observations=_list_of(entityName=TEXT, contents=TEXTS),
)
def add_observations(link: Link, observations: list[Json]) -> Answer:
    added = graph.add_observations(link, [Observations(o["entityName"], o["contents"]) for o in observations])
    return _listed(
        "results", [{"entityName": each.entity, "addedObservations": each.texts} for each in added]
    )


@_deletes
@tool("Remove entities, with their observations and relations.", "entityNames", entityNames=TEXTS)
def delete_entities(link: Link, entityNames: list[str]) -> Answer:
    graph.delete_entities(link, entityNames)
    return _deleted("Entities")


@_deletes
@tool(
    "Remove observations, each given by its exact text.",
    "deletions",
    deletions=_list_of(entityName=TEXT, observations=TEXTS),
)
def delete_observations(link: Link, deletions: list[Json]) -> Answer:
    graph.delete_observations(link, [Observations(d["entityName"], d["observations"]) for d in deletions])
    return _deleted("Observations")


@_deletes
@tool("Remove relations.", "relations", relations=_RELATIONS)
def delete_relations(link: Link, relations: list[Json]) -> Answer:
    graph.delete_relations(link, _relations(relations))
    return _deleted("Relations")


@_reads
@tool("Give the whole knowledge graph.")
def read_graph(link: Link) -> Answer:
    return _shown(graph.read(link))


@_reads
@tool("Find entities whose name, type or observations contain the query.", "query", query=TEXT)
def search_nodes(link: Link, query: str) -> Answer:
    return _shown(graph.read(link, query=query))


@_reads
@tool("Give the entities with these names, and their relations.", "names", names=TEXTS)
def open_nodes(link: Link, names: list[str]) -> Answer:
    return _shown(graph.read(link, named=names))


def _relations(given: list[Json]) -> list[Relation]:
    return [Relation(each["from"], each["to"], each["relationType"]) for each in given]


def _indented(value: object) -> str:
    return json.dumps(to_json(value), indent=2, ensure_ascii=False)


def _listed(name: str, items: list[Any]) -> Answer:
    return Answer(_indented(items), {name: to_json(items)})


def _shown(found: Graph) -> Answer:
    return Answer(_indented(found), found.as_json())


def _deleted(what: str) -> Answer:
    message = f"{what} deleted successfully"
    return Answer(message, {"success": True, "message": message})
