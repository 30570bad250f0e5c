"""The tools of the MCP reference memory server, with its arguments and results."""

import json
from collections.abc import Callable
from typing import Any

from nafuda.adapters.mcp_memory import operations as mcp_memory
from nafuda.adapters.mcp_memory.operations import Entity, Graph, Observations, Relation
from nafuda.backend.base import Backend
from nafuda.base.errors import Error, NotFound
from nafuda.base.record import to_json
from nafuda.mcp.toolbox import (
    FLAG,
    TEXT,
    TEXTS,
    Resource,
    Tool,
    Toolbox,
    ToolResult,
    format_error,
    object_schema,
)

Json = dict[str, Any]


def _format_error(error: Error) -> str:
    return str(error) if isinstance(error, NotFound) else format_error(error)


def _object_of(**properties: Json) -> Json:
    """Return the schema of an object that requires all these properties."""
    return object_schema(*properties, **properties)


def _list_of(**properties: Json) -> Json:
    return {"type": "array", "items": _object_of(**properties)}


TOOLBOX = Toolbox(explain=_format_error, lenient=True)
TOOLBOX.resources["memory://knowledge-graph"] = Resource(
    "knowledge-graph", lambda backend: _dump(mcp_memory.read(backend))
)
tool = TOOLBOX.tool

_ENTITIES = _list_of(name=TEXT, entityType=TEXT, observations=TEXTS)
_RELATIONS = _list_of(**{"from": TEXT}, to=TEXT, relationType=TEXT)

# The reference server spells out every annotation.
_ADDS = {"readOnlyHint": False, "destructiveHint": False, "idempotentHint": False, "openWorldHint": False}
_DELETES = _ADDS | {"destructiveHint": True, "idempotentHint": True}
_READS = _ADDS | {"readOnlyHint": True, "idempotentHint": True}


def _returns(**result: Json) -> Callable[[Tool], Tool]:
    return TOOLBOX.returns(_object_of(**result))


_returns_graph = _returns(entities=_ENTITIES, relations=_RELATIONS)
_returns_message = _returns(success=FLAG, message=TEXT)


@_returns(entities=_ENTITIES)
@tool(
    _ADDS,
    "Add entities to the knowledge graph. A name that is there is skipped.",
    "entities",
    entities=_ENTITIES,
)
def create_entities(backend: Backend, entities: list[Json]) -> ToolResult:
    wanted = [Entity(each["name"], each["entityType"], each["observations"]) for each in entities]
    return _list_result("entities", mcp_memory.create_entities(backend, wanted))


@_returns(relations=_RELATIONS)
@tool(
    _ADDS,
    "Link entities by name. Word each relationType as an active verb.",
    "relations",
    relations=_RELATIONS,
)
def create_relations(backend: Backend, relations: list[Json]) -> ToolResult:
    return _list_result("relations", mcp_memory.create_relations(backend, _parse_relations(relations)))


@_returns(results=_list_of(entityName=TEXT, addedObservations=TEXTS))
@tool(
    _ADDS,
    "Add short facts to entities that exist.",
    "observations",
    observations=_list_of(entityName=TEXT, contents=TEXTS),
)
def add_observations(backend: Backend, observations: list[Json]) -> ToolResult:
    additions = [Observations(each["entityName"], each["contents"]) for each in observations]
    added = mcp_memory.add_observations(backend, additions)
    results = [{"entityName": each.entity, "addedObservations": each.texts} for each in added]
    return _list_result("results", results)


@_returns_message
@tool(_DELETES, "Remove entities, with their observations and relations.", "entityNames", entityNames=TEXTS)
def delete_entities(backend: Backend, entityNames: list[str]) -> ToolResult:
    mcp_memory.delete_entities(backend, entityNames)
    return _deletion_result("Entities")


@_returns_message
@tool(
    _DELETES,
    "Remove observations, each given by its exact text.",
    "deletions",
    deletions=_list_of(entityName=TEXT, observations=TEXTS),
)
def delete_observations(backend: Backend, deletions: list[Json]) -> ToolResult:
    unwanted = [Observations(each["entityName"], each["observations"]) for each in deletions]
    mcp_memory.delete_observations(backend, unwanted)
    return _deletion_result("Observations")


@_returns_message
@tool(_DELETES, "Remove relations.", "relations", relations=_RELATIONS)
def delete_relations(backend: Backend, relations: list[Json]) -> ToolResult:
    mcp_memory.delete_relations(backend, _parse_relations(relations))
    return _deletion_result("Relations")


@_returns_graph
@tool(_READS, "Give the whole knowledge graph.")
def read_graph(backend: Backend) -> ToolResult:
    return _graph_result(mcp_memory.read(backend))


@_returns_graph
@tool(_READS, "Find entities whose name, type or observations contain the query.", "query", query=TEXT)
def search_nodes(backend: Backend, query: str) -> ToolResult:
    return _graph_result(mcp_memory.read(backend, query=query))


@_returns_graph
@tool(_READS, "Give the entities with these names, and their relations.", "names", names=TEXTS)
def open_nodes(backend: Backend, names: list[str]) -> ToolResult:
    return _graph_result(mcp_memory.read(backend, named=names))


def _parse_relations(given: list[Json]) -> list[Relation]:
    return [Relation(each["from"], each["to"], each["relationType"]) for each in given]


def _dump(value: object) -> str:
    return json.dumps(to_json(value), indent=2, ensure_ascii=False)


def _list_result(name: str, items: list[Any]) -> ToolResult:
    return ToolResult(_dump(items), {name: to_json(items)})


def _graph_result(found: Graph) -> ToolResult:
    return ToolResult(_dump(found), found.as_json())


def _deletion_result(what: str) -> ToolResult:
    message = f"{what} deleted successfully"
    return ToolResult(message, {"success": True, "message": message})
