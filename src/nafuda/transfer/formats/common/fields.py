"""Taking typed values out of a parsed record, with errors that name the place and the field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from nafuda.base import clock
from nafuda.base.errors import BadInput

_JSON_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}

_MISSING_TIMES = ("", "NONE", "NULL")
_UNIX_TIME = re.compile(r"(\d{9,13}|\d{16}|\d{19})(\.\d+)?")
_WEEKDAY = r"\(?\b(?:MON|TUES?|WED(?:NES)?|THU(?:RS?)?|FRI|SAT(?:UR)?|SUN)(?:DAY)?\b\)?"
_ZONE_AFTER_OFFSET = r"(?:(?<=Z)|(?<=[+-]\d{4})|(?<=[+-]\d\d:\d\d)) ?[\[(][\w/ ]+[\])]$"
_FILLER = re.compile(rf"{_WEEKDAY}|{_ZONE_AFTER_OFFSET}|\b(?:AT|ON|OF)\b|(?<=\d)(?:ST|ND|RD|TH)\b|,")
_TIME_OF_DAY = re.compile(
    r"T?(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?)\s*([AP]M)?\s*(?:UTC|GMT|Z)?\s*([+-]\d\d:?(?:\d\d)?)?"
)
# None has the day and the month as numbers before the year, since 01/02/2026 may mean either.
_DATE_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


class Fields:
    """One object of a source. It remembers which fields were taken, so that `rest` can keep the unknown ones.

    Names match in any letter case, and a missing field is the same as a null one. Every getter but `peek`
    takes its field.
    """

    def __init__(self, value: Any, where: str) -> None:
        if not isinstance(value, dict):
            raise BadInput(
                f"{where}: expected an object, {{...}}, but found {_type_name(value)}. Correct it."
            )
        self.raw: dict[str, Any] = value
        self.where = where
        self._spellings = {name.strip().lower(): name for name in value}
        self._taken: set[str] = set()

    def has(self, name: str) -> bool:
        return name.lower() in self._spellings

    def peek(self, name: str) -> Any:
        """Return the value, and leave it in `rest`."""
        return self.raw.get(self._spelling(name))

    def take(self, name: str) -> Any:
        """Return the value, whatever its type."""
        self._taken.add(spelling := self._spelling(name))
        return self.raw.get(spelling)

    def drop(self, *names: str) -> None:
        """Leave these out of `rest`."""
        self._taken.update(map(self._spelling, names))

    def text(self, name: str) -> str | None:
        """Return a string or a number as text, or None if it is empty."""
        value = self.take(name)
        if value is None or value == "":
            return None
        if isinstance(value, bool | dict | list):
            raise self._type_error(name, "text")
        return str(value)

    def first_text(self, *names: str) -> str | None:
        """Return the text of a field that writers name in several ways."""
        return next((self.text(name) for name in names if self.peek(name) not in (None, "")), None)

    def required(self, name: str) -> str:
        """Return text that must be there, though it may be empty."""
        if self.take(name) is None:
            raise BadInput(f"{self.where}: `{name}` is missing. Add it, or check the format.")
        return self.text(name) or ""

    def choice(self, name: str, choices: Sequence[str], default: str) -> str:
        value = (self.text(name) or default).strip().lower()
        if value not in choices:
            raise BadInput(f"{self.where}: `{name}` is {value[:40]!r}. Use one of {', '.join(choices)}.")
        return value

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value is None:
            return None
        if not re.fullmatch(r"-?\d{1,18}(\.0+)?", value):
            raise self._type_error(name, "a whole number")
        return int(value.partition(".")[0])

    def time(self, name: str) -> str | None:
        return parse_time(self.take(name), f"{self.where}, `{name}`")

    def texts(self, name: str) -> tuple[str, ...]:
        """Return a list of texts. One alone counts as a list."""
        value = self.take(name)
        values = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in values):
            raise self._type_error(name, "a list of texts")
        return tuple(str(item) for item in values if item is not None and item != "")

    def child(self, name: str) -> "Fields":
        """Return a nested object, which is empty if it is missing."""
        value = self.take(name)
        return Fields({} if value is None else value, f"{self.where}, {name}")

    def each(self, name: str) -> Iterator["Fields"]:
        """Yield the objects in a list."""
        value = self.take(name)
        if not isinstance(value, list | None):
            raise self._type_error(name, "a list")
        return (Fields(item, f"{self.where}, {name}[{index}]") for index, item in enumerate(value or ()))

    def unwrap(self, *list_names: str, unless: str) -> Iterator["Fields"]:
        """Yield the objects in the lists with these names, or this object if it has no such list.

        `unless` is a field that only a memory has: a memory's lists are its own, whatever they are called.
        """
        lists = [name for name in list_names if isinstance(self.peek(name), list) and not self.has(unless)]
        if not lists:
            yield self
        for name in lists:
            yield from self.each(name)

    def rest(self, prefix: str = "") -> dict[str, Any]:
        """Return the fields that were not taken, as attributes. Give the prefix with its dot: "mem0."."""
        return {prefix + name: value for name, value in self.raw.items() if name not in self._taken}

    def _spelling(self, name: str) -> str:
        return name if name in self.raw else self._spellings.get(name.lower(), name)

    def _type_error(self, name: str, expected: str) -> BadInput:
        found = _type_name(self.peek(name))
        return BadInput(f"{self.where}: `{name}` should be {expected}, but is {found}. Correct it.")


def _type_name(value: Any) -> str:
    return _JSON_TYPE_NAMES.get(type(value), "a number")


def original_fields(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Return the fields that `Fields.rest(prefix)` kept, under their own names again."""
    return {name.removeprefix(prefix): value for name, value in attributes.items() if name.startswith(prefix)}


def as_object(value: Any) -> dict[str, Any]:
    """Return the value if it is an object, or else an empty one. Any source can set any attribute."""
    return value if isinstance(value, dict) else {}


def without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields without nulls, empty lists and empty objects."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def parse_time(value: Any, where: str) -> str | None:
    """Return a time in the stored form, from ISO 8601, Unix time or any spelling that needs no guess."""
    text = str(value).strip().upper()
    if text in _MISSING_TIMES:
        return None
    try:
        return clock.stamp(_parse_datetime(text))
    except (ValueError, OverflowError, OSError):
        raise BadInput(
            f"{where}: {str(value)[:40]!r} is not a clear date. Write it like 2026-09-01T09:00:00Z."
        ) from None


def _parse_datetime(text: str) -> datetime:
    if _UNIX_TIME.fullmatch(text):
        seconds = float(text)
        while seconds > 1e11:  # milliseconds, or finer still
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_written_date(_FILLER.sub(" ", text[:100]))


def _parse_written_date(text: str) -> datetime:
    time_of_day = "00:00"
    if match := _TIME_OF_DAY.search(text):
        hour, minutes, am_or_pm, offset = match.groups("")
        hours = int(hour) % 12 + (12 if am_or_pm == "PM" else 0) if am_or_pm else int(hour)
        time_of_day, text = f"{hours:02}:{minutes}{offset}", text.replace(match[0], " ")
    day = re.sub(r"[-/.年月日\s]", " ", text).strip()
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.fromisoformat(f"{datetime.strptime(day, date_format).date()}T{time_of_day}")
    raise ValueError(text)
