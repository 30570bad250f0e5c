"""A LangGraph store."""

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

from nafuda.adapters import store_items
from nafuda.adapters.common import link_of
from nafuda.adapters.store_items import Ask, Put, Stored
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
        self._backend = link_of(me)
        self.ttl_config = {"refresh_on_read": False, **(ttl or {})}

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        asks = [_ask(op) for op in ops if not isinstance(op, PutOp)]
        puts = [_put(op) for op in ops if isinstance(op, PutOp)]
        try:
            if puts or any(ask.refresh for ask in asks):
                found = iter(store_items.write(self._backend, asks, puts))
            else:
                found = iter(store_items.read(self._backend, asks))
        except ShelfFull as full:
            # A tool node shows a model only the message.
            full.args = (f"{full}\n{render.lines(full.notes)}",)
            raise
        return [None if isinstance(op, PutOp) else _result(op, next(found)) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await run_sync(self.batch, ops)


def _ask(op: Op) -> Ask:
    match op:
        case GetOp():
            return Ask(_labels(op.namespace), str(op.key), refresh=op.refresh_ttl)
        case SearchOp():
            page = (op.offset, op.limit)
            return Ask(_labels(op.namespace_prefix), None, _plain(op.filter), op.query, *page, op.refresh_ttl)
        case ListNamespacesOp():
            return Ask([])
    raise ValueError(f"Unknown operation type: {type(op)}")


def _put(op: PutOp) -> Put:
    return Put(_labels(op.namespace), str(op.key), _plain(op.value), op.ttl, op.index is not False)


def _labels(namespace: tuple[str, ...]) -> list[str]:
    if isinstance(namespace, str) or not all(isinstance(label, str) for label in namespace):
        raise BadInput('The namespace is not a tuple of strings. Give one such as ("users", "42").')
    return list(namespace)


def _plain(value: Any) -> Any:
    try:
        return (
            None if value is None else json.loads(json.dumps(dict(value), allow_nan=False, default=_spelled))
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"A value or filter must be a JSON object ({error}). Convert it first.") from None


def _spelled(value: object) -> Any:
    """What LangGraph's database stores accept besides JSON, as they give it back."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _result(op: Op, found: list[Stored]) -> Result:
    if isinstance(op, ListNamespacesOp):
        spaces = {tuple(item.namespace) for item in found}
        meeting = (each for each in spaces if all(_meets(each, rule) for rule in op.match_conditions or ()))
        return sorted({each[: op.max_depth] for each in meeting})[op.offset :][: op.limit]
    if isinstance(op, GetOp):
        return Item(**_fields(found[0])) if found else None
    return [SearchItem(**_fields(item), score=item.score) for item in found]


def _meets(namespace: tuple[str, ...], rule: MatchCondition) -> bool:
    length = len(rule.path)
    part = namespace[:length] if rule.match_type == "prefix" else namespace[len(namespace) - length :]
    return len(namespace) >= length and all(b in ("*", a) for a, b in zip(part, rule.path, strict=True))


def _fields(item: Stored) -> dict[str, Any]:
    dates = {name: datetime.fromisoformat(getattr(item, name)) for name in ("created_at", "updated_at")}
    return {"namespace": tuple(item.namespace), "key": item.key, "value": item.value, **dates}
