"""A line of JSON, by the names that the common loggers give its parts."""

import json
from collections.abc import Iterator
from typing import Any

from nafuda.watch.logs import lines

_LEVEL = (
    "levelname", "level_name", "level", "severity", "severitytext", "error_severity", "lvl", "loglevel",
    "log_level", "@level", "@l",
)  # fmt: skip
_MESSAGE = ("message", "msg", "event", "@message", "@m", "@mt", "body", "text")
_FAILURE = (
    "err", "error", "exception", "exc_info", "exc_text", "exc", "@x", "traceback", "stack", "stacktrace",
    "stack_trace", "trace",
)  # fmt: skip
_PLACE = ("pathname", "caller", "file", "filename", "source")
_NESTS = ("log", "fields", "record")  # as in ECS, Rust's tracing and loguru
_MIN_GRAVE_NUMBER = 50  # of pino and bunyan
_DEEPEST = 4


def error_in(record: dict[str, Any]) -> list[str] | None:
    """The lines that a plain log would have for this error, or None if it is not one."""
    fields = _flattened(record)
    failures = [text for name in _FAILURE for text in _told(fields.get(name))]
    failures += [text for text in fields.values() if isinstance(text, str) and lines.TRACEBACK in text]
    if not _is_error(fields, failures):
        return None
    message = next((text for name in _MESSAGE for text in _told(fields.get(name))), "")
    told = list(dict.fromkeys(filter(None, [message, *failures]))) or [json.dumps(record, ensure_ascii=False)]
    # A stack begins by repeating the message.
    told = [text for text in told if not any(text in other and text != other for other in told)]
    if len(told) > 1 and "\n" not in told[0] + told[1]:
        told[:2] = [f"{told[0]}: {told[1]}"]
    found = [line[: lines.LONGEST].rstrip() for text in told for line in text.splitlines() if line.strip()]
    if len(found) == 1:
        found += [f"    at {place}" for place in _places(fields)][:1]
    return found or None


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    fields = {name.lower(): value for name, value in record.items()}
    for nest in _NESTS:
        if isinstance(fields.get(nest), dict):
            fields = {name.lower(): value for name, value in fields[nest].items()} | fields
    for name, value in list(fields.items()):
        group, dot, part = name.partition(".")
        if dot and group == "log":
            fields.setdefault(part, value)
        elif dot and group in _FAILURE and isinstance(fields.setdefault(group, {}), dict):
            fields[group][part] = value
    return fields


def _is_error(fields: dict[str, Any], failures: list[str]) -> bool:
    level = next((fields[name] for name in _LEVEL if fields.get(name) is not None), None)
    if isinstance(level, dict):
        level = level.get("name")
    if isinstance(level, str) and level.isdecimal():
        level = int(level[:9])
    if isinstance(level, int):
        return _MIN_GRAVE_NUMBER <= level < 100
    if isinstance(level, str):
        return lines.is_grave(level.strip())
    return any("\n" in text or lines.EXCEPTION.match(text) for text in failures) or any(
        lines.begins_error(text[: lines.LONGEST]) for name in _MESSAGE for text in _told(fields.get(name))
    )


def _told(value: Any, depth: int = 0) -> Iterator[str]:
    """The texts of a message or a failure, which may be a text, a list of lines or an object."""
    if isinstance(value, str) and value.strip():
        yield value.strip("\n")
    elif isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        yield "\n".join(line.rstrip("\n") for line in value)
    elif isinstance(value, list) and value and depth < _DEEPEST:
        yield from _told(value[0], depth + 1)
    elif isinstance(value, dict) and isinstance(frames := value.get("frames"), list):  # structlog's
        places = (
            f'  File "{frame.get("filename")}", line {frame.get("lineno")}, in {frame.get("name")}'
            for frame in frames
            if isinstance(frame, dict)
        )
        yield "\n".join([lines.TRACEBACK, *places, f"{value.get('exc_type')}: {value.get('exc_value')}"])
    elif isinstance(value, dict) and depth < _DEEPEST:
        kind = value.get("type") or value.get("name") or value.get("class") or value.get("kind")
        parts = [part for part in (kind, value.get("message") or value.get("value")) if isinstance(part, str)]
        yield from _told(": ".join(parts))
        for name in _FAILURE:
            yield from _told(value.get(name), depth + 1)


def _places(fields: dict[str, Any]) -> Iterator[str]:
    for name in _PLACE:
        place, line = fields.get(name), fields.get("lineno") or fields.get("line") or 0
        if isinstance(place, dict):
            line = place.get("line") or line
            place = place.get("path") or place.get("file")
        if isinstance(place, str) and "." in place:
            yield (place if ":" in place else f"{place}:{line}")[: lines.LONGEST]
