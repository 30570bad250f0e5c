"""A LangGraph store. It translates LangGraph's operations into those of `langgraph_operations`."""

import json
from collections.abc import Iterable
from dataclasses import asdict, is_dataclass
from datetime import date, datetime, time
from enum import Enum
from typing import Any
from uuid import UUID

from anyio.to_thread import run_sync
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

from nafuda.adapters import langgraph_operations, records
from nafuda.adapters.langgraph_operations import Lookup, Put, StoredItem
from nafuda.api import Nafuda
from nafuda.base.errors import BadInput
from nafuda.memory import render
from nafuda.memory.shelves import ShelfFull


class LangGraphStore(BaseStore):
    """A store whose items are notes of the agent that `me` acts as. A batch is one transaction.

    `ttl` takes LangGraph's `default_ttl` and `refresh_on_read`, which here is off unless it is asked for.
    """

    supports_ttl = True

    def __init__(self, me: Nafuda, *, ttl: TTLConfig | None = None) -> None:
        self._backend = records.backend_of(me)
        self.ttl_config = {"refresh_on_read": False, **(ttl or {})}

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        lookups = [_to_lookup(op) for op in ops if not isinstance(op, PutOp)]
        puts = [_to_put(op) for op in ops if isinstance(op, PutOp)]
        try:
            if puts or any(lookup.refresh for lookup in lookups):
                found = iter(langgraph_operations.write(self._backend, lookups, puts))
            else:
                found = iter(langgraph_operations.read(self._backend, lookups))
        except ShelfFull as full:
            # A tool node shows a model only the message.
            full.args = (f"{full}\n{render.lines(full.notes)}",)
            raise
        return [None if isinstance(op, PutOp) else _to_result(op, next(found)) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await run_sync(self.batch, ops)


def _to_lookup(op: Op) -> Lookup:
    match op:
        case GetOp():
            return Lookup(_validate_namespace(op.namespace), str(op.key), refresh=op.refresh_ttl)
        case SearchOp():
            return Lookup(
                _validate_namespace(op.namespace_prefix),
                filter=_to_json_object(op.filter),
                query=op.query,
                offset=op.offset,
                limit=op.limit,
                refresh=op.refresh_ttl,
            )
        case ListNamespacesOp():
            return Lookup([])
    raise ValueError(f"Unknown operation type: {type(op)}")


def _to_put(op: PutOp) -> Put:
    namespace = _validate_namespace(op.namespace)
    return Put(namespace, str(op.key), _to_json_object(op.value), op.ttl, indexed=op.index is not False)


def _validate_namespace(namespace: tuple[str, ...]) -> list[str]:
    if isinstance(namespace, str) or not all(isinstance(label, str) for label in namespace):
        raise BadInput('The namespace is not a tuple of strings. Give one such as ("users", "42").')
    return list(namespace)


def _to_json_object(value: Any) -> Any:
    if value is None:
        return None
    try:
        return json.loads(json.dumps(dict(value), allow_nan=False, default=_json_default))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"A value or filter must be a JSON object ({error}). Convert it first.") from None


def _json_default(value: object) -> Any:
    """Convert what LangGraph's database stores accept besides JSON to what they give back."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _to_result(op: Op, found: list[StoredItem]) -> Result:
    if isinstance(op, ListNamespacesOp):
        namespaces = {tuple(item.namespace) for item in found}
        for rule in op.match_conditions or ():
            namespaces = {each for each in namespaces if _matches_condition(each, rule)}
        return sorted({each[: op.max_depth] for each in namespaces})[op.offset :][: op.limit]
    if isinstance(op, GetOp):
        return Item(**_item_fields(found[0])) if found else None
    return [SearchItem(**_item_fields(item), score=item.score) for item in found]


def _matches_condition(namespace: tuple[str, ...], rule: MatchCondition) -> bool:
    length = len(rule.path)
    part = namespace[:length] if rule.match_type == "prefix" else namespace[len(namespace) - length :]
    return len(namespace) >= length and all(b in ("*", a) for a, b in zip(part, rule.path, strict=True))


def _item_fields(item: StoredItem) -> dict[str, Any]:
    dates = {name: datetime.fromisoformat(getattr(item, name)) for name in ("created_at", "updated_at")}
    return {"namespace": tuple(item.namespace), "key": item.key, "value": item.value, **dates}
