"""Arguments, results and errors as plain JSON values, guided by type annotations.

A record is an object of its fields, and a tuple is an array. The JSON does not say what they are: the reader
knows that from the operation's annotations. Only where an annotation allows several records does one carry its
class's name, under TAG. An error is known by its `code`.

`decode` trusts its input, and is for what a server wrote. A server reads requests with `validation`.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import repeat
from types import UnionType
from typing import Any, TypeGuard, Union, get_args, get_origin, get_type_hints

from nafuda.backend.operation import Operation
from nafuda.base.errors import Error, StoreError
from nafuda.base.record import Record

TAG = "$"


def encode(value: Any, annotation: Any = Any) -> Any:
    """Return the value as JSON. A record's fields that were left at their defaults are left out."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Record):
        types = annotations_of(type(value))
        fields = {name: encode(item, types[name]) for name, item in vars(value).items()}
        return {TAG: type(value).__name__, **fields} if len(record_choices(annotation)) > 1 else fields
    item_types = _item_types(_container(annotation))
    if isinstance(value, Mapping):
        return dict(zip(value, map(encode, value.values(), item_types), strict=True))
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(encode, value, item_types))
    raise TypeError(f"a {type(value).__name__} cannot be sent to or from a server")


def decode(data: Any, annotation: Any) -> Any:
    """Return the value that the JSON stands for. Raise ValueError if a record cannot be built from it."""
    if not isinstance(data, dict | list):
        return data
    if isinstance(data, dict) and (choices := record_choices(annotation)):
        return _decode_record(data, choices)
    container = _container(annotation)
    if container is None:
        return data
    if isinstance(data, dict):
        return dict(zip(data, map(decode, data.values(), _item_types(container)), strict=True))
    items = map(decode, data, _item_types(container))
    origin = get_origin(container)
    return origin(items) if origin in (tuple, set, frozenset) else list(items)


def _decode_record(data: dict[str, Any], choices: dict[str, type[Record]]) -> Record:
    try:
        record = choices[data[TAG]] if len(choices) > 1 else next(iter(choices.values()))
        types = annotations_of(record)
        # A newer server may send more fields.
        return record(**{name: decode(item, types[name]) for name, item in data.items() if name in types})
    except (KeyError, TypeError) as error:
        raise ValueError(f"not a valid {' or '.join(choices)}") from error


def encode_error(error: Error) -> dict[str, Any]:
    return {"error": error.code, "message": str(error), "details": encode(vars(error))}


def decode_error(code: str, message: str, details: dict[str, Any]) -> Error:
    """Return the error that has this code. Its details are attributes, typed as its constructor takes them."""
    kind = next((each for each in _subclasses(Error) if vars(each).get("code") == code), StoreError)
    types = get_type_hints(kind.__init__)
    error = kind.__new__(kind, message)
    vars(error).update({name: decode(item, types.get(name, Any)) for name, item in details.items()})
    return error


def _subclasses(kind: type[Error]) -> Iterator[type[Error]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _subclasses(child)


def result_type(operation: Operation) -> Any:
    return annotations_of(operation.function)["return"]


def annotations_of(owner: Any) -> dict[str, Any]:
    """Return the types of a record's fields, or of a function's parameters and result."""
    return _evaluate_annotations(owner)


@cache
def _evaluate_annotations(owner: Any) -> dict[str, Any]:
    types = get_type_hints(owner)
    return {name: types[name] for name in owner._fields} if is_record(owner) else types


def is_record(annotation: Any) -> TypeGuard[type[Record]]:
    return isinstance(annotation, type) and issubclass(annotation, Record)


def union_members(annotation: Any) -> tuple[Any, ...]:
    """Return the members of a union, or else the annotation alone."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


@cache
def record_choices(annotation: Any) -> dict[str, type[Record]]:
    """Return the records that the annotation allows, by name."""
    return {member.__name__: member for member in union_members(annotation) if is_record(member)}


@cache
def _container(annotation: Any) -> Any:
    """Return `list[str]` for `list[str] | None`, and None if the annotation allows no container."""
    return next((member for member in union_members(annotation) if get_args(member)), None)


def _item_types(container: Any) -> Iterator[Any]:
    """Yield the type of each item of a sequence, or of each value of a mapping."""
    arguments = get_args(container) or (Any,)
    if get_origin(container) is not tuple:
        return repeat(arguments[-1])
    return repeat(arguments[0]) if arguments[-1] is ... else iter(arguments)
