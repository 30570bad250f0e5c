"""Reading a request by the annotations of the operation that it names.

A value becomes a record only where an annotation asks for that record, so a request cannot choose what is made.
Modules on the hook's path import their annotations' names under TYPE_CHECKING; those imports are run here, once.
"""

import ast
import inspect
import sys
from collections import abc
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from nafuda.backend.operation import Operation
from nafuda.backend.wire import STREAM, TAG, name_of
from nafuda.base.errors import BadInput
from nafuda.base.record import Record

_LARGEST_INTEGER = 2**63 - 1  # that a store takes
_SEQUENCES = (list, abc.Sequence, abc.Collection, abc.Iterable, abc.Iterator)


class Mismatch(Exception):
    pass


class Stream:
    """Records that are read from the request as they are needed, and again if the operation starts again."""

    def __init__(self, lines: Iterable[Any], hint: Any) -> None:
        self._lines, self._hint = lines, hint

    def __iter__(self) -> Iterator[Any]:
        for number, line in enumerate(self._lines, 1):
            yield checked(line, self._hint, f"item {number}")


def arguments(
    operation: Operation, args: list[Any], kwargs: dict[str, Any], lines: Iterable[Any]
) -> dict[str, Any]:
    """The operation's arguments by name. `lines` are the items of the one that is streamed."""
    try:
        given = _signature(operation.function).bind(*args, **kwargs).arguments
    except TypeError as error:
        raise _refusal(f"{operation.name}: {str(error)[:100]}") from None
    wanted = hints(operation.function)
    return {
        name: Stream(lines, get_args(wanted[name])[0])
        if value == STREAM and get_origin(wanted[name]) is abc.Iterable
        else checked(value, wanted[name], name)
        for name, value in given.items()
    }


def checked(value: Any, hint: Any, name: str) -> Any:
    try:
        return _conform(value, hint)
    except Mismatch as error:
        raise _refusal(".".join([name, *error.args])) from None
    except RecursionError:
        raise _refusal(f"{name}, which is nested too deeply") from None


def _refusal(what: str) -> BadInput:
    return BadInput(
        f"The server cannot take this request ({what}). Use the same version of nafuda as the server."
    )


def _conform(value: Any, hint: Any) -> Any:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return _one_of(value, inner)
    if origin in (Any, object):
        return _plain(value)
    if origin is Literal:
        return _require(value in inner, value)
    if origin in (str, bool, NoneType):
        return _require(type(value) is origin, value)
    if origin in (int, float):
        return _require(type(value) in (int, origin) and abs(value) <= _LARGEST_INTEGER, value)
    if origin is bytes:
        return _bytes(value)
    if origin in (dict, abc.Mapping):
        return {_conform(key, inner[0]): _conform(item, inner[1]) for key, item in _pairs(value)}
    if origin is tuple and inner[-1] is not ...:
        items = _items(value)
        return tuple(map(_conform, _require(len(items) == len(inner), items), inner))
    if origin in (*_SEQUENCES, tuple, set, frozenset):
        return (list if origin in _SEQUENCES else origin)(_conform(item, inner[0]) for item in _items(value))
    if isinstance(origin, type) and issubclass(origin, Record):
        return _record(value, origin)
    raise TypeError(f"an operation cannot take {hint} from another machine")


def _one_of(value: Any, choices: tuple[Any, ...]) -> Any:
    closest = Mismatch()
    for choice in choices:
        try:
            return _conform(value, choice)
        except Mismatch as error:
            closest = error if error.args else closest
    raise closest


def _plain(value: Any) -> Any:
    """Where anything will do, that is any JSON value, and never a record."""
    if isinstance(value, dict) and value.get(TAG, "map") == "map":
        return _conform(value, dict[str, Any])
    return _conform(value, list[Any]) if isinstance(value, dict | list) else value


def _record(value: Any, kind: type[Record]) -> Record:
    _require(isinstance(value, dict) and value.get(TAG) == name_of(kind), value)
    fields, wanted = {}, hints(kind)  # type: ignore[arg-type]
    for name in (value.keys() - {TAG}) | kind._required:
        try:
            _require(name in value and name in kind._fields, value)
            fields[name] = _conform(value[name], wanted[name])
        except Mismatch as error:
            raise Mismatch(name[:40], *error.args) from None
    return kind(**fields)


def _items(value: Any) -> list[Any]:
    items = value.get("of") if isinstance(value, dict) and value.get(TAG) in ("tuple", "set") else value
    if not isinstance(items, list):
        raise Mismatch
    return items


def _pairs(value: Any) -> Iterable[Any]:
    _require(isinstance(value, dict) and value.get(TAG, "map") == "map", value)
    if TAG not in value:
        return list(value.items())
    return [_require(len(_items(pair)) == 2, _items(pair)) for pair in _items(value.get("of"))]


def _bytes(value: Any) -> bytes:
    try:
        return bytes.fromhex(value["of"])
    except (KeyError, TypeError, ValueError):
        raise Mismatch from None


def _require(condition: bool, value: Any) -> Any:
    if not condition:
        raise Mismatch
    return value


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """Without the context, which no request gives."""
    whole = inspect.signature(function)
    return whole.replace(parameters=list(whole.parameters.values())[1:])


@cache
def hints(owner: Any) -> dict[str, Any]:
    """The annotations of a function or a record, evaluated."""
    names: dict[str, Any] = {}
    for part in reversed(owner.__mro__[:-1]) if isinstance(owner, type) else [owner]:
        names |= _names_in(part.__module__)
    return get_type_hints(owner, names)


@cache
def _names_in(module: str) -> dict[str, Any]:
    names = dict(vars(sys.modules[module]))
    for block in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(block, ast.If) and ast.unparse(block.test) == "TYPE_CHECKING":
            wanted = [
                s for s in block.body if not (isinstance(s, ast.ImportFrom) and s.module == "_typeshed")
            ]
            exec(compile(ast.Module(wanted, []), module, "exec"), names)
    return names
