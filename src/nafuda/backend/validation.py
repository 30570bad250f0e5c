"""Checking a request to a server against the annotations of the operation that it names.

Nothing is coerced: "3" is not an int. An object becomes a record only where an annotation asks for that record,
so the sender cannot choose what is built.

This module imports pydantic, which is too slow for hooks and for the command line.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import (
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    JsonValue,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    Tag,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import CoreSchema, core_schema

from nafuda.backend.codec import TAG, annotations_of, is_record, record_choices, union_members
from nafuda.backend.operation import Operation
from nafuda.backend.wire import THIS_RELEASE
from nafuda.base.errors import BadInput
from nafuda.base.record import Record

_MAX_INTEGER = 2**63 - 1  # that a store takes
_IN_RANGE = Field(ge=-_MAX_INTEGER, le=_MAX_INTEGER)
_JSON_SCALARS = {
    str: StrictStr,
    bool: StrictBool,
    int: Annotated[StrictInt, _IN_RANGE],
    float: Annotated[StrictInt, _IN_RANGE] | Annotated[StrictFloat, _IN_RANGE],  # an int stays an int
    Any: JsonValue,
}


class Stream:
    """A streamed argument. Its items are parsed as they are needed, and again if the operation restarts."""

    def __init__(self, lines: Iterable[Any], item_type: Any) -> None:
        self._lines = lines
        self._item_type = item_type

    def __iter__(self) -> Iterator[Any]:
        for number, line in enumerate(self._lines, 1):
            yield parse(line, self._item_type, f"item {number}")


def parse_arguments(
    operation: Operation, given: dict[str, Any], stream: str | None, lines: Iterable[Any]
) -> dict[str, Any]:
    """Return a request's arguments, by name. `lines` are the items of the one that `stream` names."""
    types, streams = annotations_of(operation.function), {}
    if stream is not None:
        if get_origin(types.get(stream)) is not Iterable:
            raise bad_request(f"{operation.name}: {stream[:40]!r} cannot be streamed")
        streams[stream] = Stream(lines, get_args(types[stream])[0])
    try:
        _signature(operation.function).bind(None, **given, **streams)  # None stands for the context
    except TypeError as error:
        raise bad_request(f"{operation.name}: {str(error)[:100]}") from None
    return {name: parse(value, types[name], name) for name, value in given.items()} | streams


def parse(data: Any, annotation: Any, name: str) -> Any:
    """Return the value that a request's JSON stands for, or raise BadInput that says where it is wrong."""
    try:
        return json_adapter(annotation).validate_python(data)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = ".".join(map(str, (name, *fault["loc"])))
        raise bad_request(f"{where[:100]}: {fault['msg'][:100]}") from None


def bad_request(cause: str) -> BadInput:
    return BadInput(
        f"The server cannot take this request ({' '.join(cause.split())}). "
        f"Use the same version as the server, {THIS_RELEASE}."
    )


_signature = cache(inspect.signature)


@cache
def json_adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(_json_type(annotation))


def _json_type(annotation: Any) -> Any:
    """Translate an annotation for pydantic: scalars are strict, but arrays and objects become tuples and records."""
    if is_record(annotation):
        return _record_type(annotation, tagged=False)
    if len(records := record_choices(annotation)) > 1:
        tagged = [Annotated[_record_type(each, tagged=True), Tag(name)] for name, each in records.items()]
        others = [_json_type(each) for each in union_members(annotation) if not is_record(each)]
        return _union([Annotated[_union(tagged), Discriminator(_tag_of)], *others])
    if len(members := union_members(annotation)) > 1:
        return _union(map(_json_type, members))
    origin = get_origin(annotation)
    if origin in (None, Literal):
        return _JSON_SCALARS.get(annotation, annotation)
    container = list if origin in (Iterable, Sequence) else origin
    return container[tuple(map(_json_type, get_args(annotation)))]


def _union(members: Iterable[Any]) -> Any:
    return Union[tuple(members)]  # noqa: UP007


def _tag_of(data: Any) -> str | None:
    return str(data.get(TAG)) if isinstance(data, dict) else None


def _record_type(record: type[Record], *, tagged: bool) -> Any:
    def build(fields: dict[str, Any]) -> Record:
        fields.pop(TAG, None)
        return record(**fields)

    def schema(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        types = annotations_of(record) | ({TAG: str} if tagged else {})
        fields = {
            name: core_schema.typed_dict_field(
                handler.generate_schema(_json_type(annotation)), required=name in record._required
            )
            for name, annotation in types.items()
        }
        as_dict = core_schema.typed_dict_schema(fields, extra_behavior="forbid")
        return core_schema.no_info_after_validator_function(build, as_dict)

    return Annotated[record, GetPydanticSchema(schema)]
