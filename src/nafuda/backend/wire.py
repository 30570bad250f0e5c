"""Arguments, results and errors as JSON, between a remote link and its server.

What JSON lacks is an object tagged with "$": a tuple, a set, bytes, a map with other keys than text, and a record
or an error, whose tag is the name of its class. `decode` is for what the server wrote. A request is read by
`conforming` instead, which makes nothing that the operation's annotations do not ask for.
"""

from __future__ import annotations

import sys
from _collections_abc import Mapping
from typing import Any

from nafuda.base.errors import Error
from nafuda.base.record import Record

ROUTE = "/link/"  # then the operation's name
MAX_BODY_BYTES = 2 * 2**20
MAX_STREAM_BYTES = 4 * 2**30  # a body that goes on with records, as a person's import does
TAG = "$"
STREAM = {TAG: "stream"}  # stands for the argument whose items follow the call, one a line


def name_of(kind: type) -> str:
    return f"{kind.__module__.removeprefix('nafuda.')}.{kind.__name__}"


def encode(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, Record | Error):
        fields = {name: encode(item) for name, item in value.__dict__.items()}
        return {
            TAG: name_of(type(value)),
            **fields,
            **({"message": str(value)} if isinstance(value, Error) else {}),
        }
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != TAG for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {TAG: "map", "of": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, tuple | set | frozenset):
        return {TAG: "tuple" if isinstance(value, tuple) else "set", "of": [encode(item) for item in value]}
    if isinstance(value, bytes):
        return {TAG: "bytes", "of": value.hex()}
    raise TypeError(f"a {type(value).__name__} cannot be sent to or from a server")


def decode(value: Any) -> Any:
    """Raises ValueError for what this version of nafuda does not know."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: decode(item) for name, item in value.items() if name != TAG}
    if TAG not in value:
        return fields
    try:
        if value[TAG] in _BUILT_IN:
            return _BUILT_IN[value[TAG]](fields["of"])
        return _rebuilt(value[TAG], fields)
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read {value[TAG]!r}") from error


_BUILT_IN: dict[str, Any] = {"tuple": tuple, "set": frozenset, "map": dict, "bytes": bytes.fromhex}


def _rebuilt(tag: str, fields: dict[str, Any]) -> Record | Error:
    module, _, name = f"nafuda.{tag}".rpartition(".")
    __import__(module)
    kind = getattr(sys.modules[module], name)
    if issubclass(kind, Record):
        # A newer server may know of more fields.
        return kind(**{name: item for name, item in fields.items() if name in kind._fields})  # type: ignore[no-any-return]
    if not issubclass(kind, Error):
        raise TypeError(tag)
    error: Error = kind.__new__(kind, fields.pop("message"))
    error.__dict__.update(fields)
    return error
