"""JSON for the hook's path. It calls the C core of `json` directly, because that package imports `re`."""

from __future__ import annotations

from _json import encode_basestring, encode_basestring_ascii, make_scanner
from typing import Any


class _Options:
    strict = True
    parse_float = parse_constant = float
    parse_int = int

    def __getattr__(self, hook: str) -> None:
        """No hook is set, whichever this Python has: 3.15 added `array_hook`."""


_scan = make_scanner(_Options())  # type: ignore[arg-type]


def loads(text: str) -> Any:
    """Parse one JSON value, or raise ValueError."""
    text = text.strip()
    try:
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except (StopIteration, ValueError, SystemError):  # SystemError: the core cannot raise without `json`
        pass
    import json

    return json.loads(text)  # fails too, and says where


def dumps(value: Any, *, escaped: bool = True) -> str:
    """Compact JSON. Escaped, it is ASCII, which is the same in every locale."""
    if isinstance(value, str):
        return encode_basestring_ascii(value) if escaped else encode_basestring(value)
    if isinstance(value, dict):
        members = (f"{dumps(str(name))}:{dumps(item, escaped=escaped)}" for name, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(dumps(item, escaped=escaped) for item in value) + "]"
    if value is None or (isinstance(value, float) and value - value != 0):  # JSON has no infinity or NaN
        return "null"
    if isinstance(value, int | float):
        return str(value).lower()
    raise TypeError(f"{type(value).__name__} is not a JSON value")
