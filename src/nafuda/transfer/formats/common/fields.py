"""Taking typed values out of a parsed record, with errors that name the place and the field."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from nafuda.base import clock
from nafuda.base.errors import BadInput

_NO_TIME = ("", "NONE", "NULL")  # as programs print a missing one
_WEEKDAY = r"\(?\b(?:MON|TUES?|WED(?:NES)?|THU(?:RS?)?|FRI|SAT(?:UR)?|SUN)(?:DAY)?\b\)?"
_ZONE_AFTER_OFFSET = r"(?:(?<=Z)|(?<=[+-]\d{4})|(?<=[+-]\d\d:\d\d)) ?[\[(][\w/ ]+[\])]$"
_FILLER = re.compile(rf"{_WEEKDAY}|{_ZONE_AFTER_OFFSET}|\b(?:AT|ON|OF)\b|(?<=\d)(?:ST|ND|RD|TH)\b|,")
_TIME_OF_DAY = re.compile(
    r"T?(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?)\s*([AP]M)?\s*(?:UTC|GMT|Z)?\s*([+-]\d\d:?(?:\d\d)?)?"
)
# None has the day and the month as numbers before the year, since 01/02/2026 may mean either.
_DAYS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def parse_time(value: Any, where: str) -> str | None:
    """A time in the stored form, from ISO 8601, Unix time or any spelling that cannot be misread."""
    if (text := str(value).strip().upper()) in _NO_TIME:
        return None
    try:
        return clock.stamp(_datetime(text))
    except (ValueError, OverflowError, OSError):
        raise BadInput(
            f"{where}: {str(value)[:40]!r} is not a clear date. Write it like 2026-09-01T09:00:00Z."
        ) from None


def _datetime(text: str) -> datetime:
    if re.fullmatch(r"(\d{9,13}|\d{16}|\d{19})(\.\d+)?", text):
        seconds = float(text)
        while seconds > 1e11:  # it counts thousandths, or finer still
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _in_words(_FILLER.sub(" ", text[:100]))


def _in_words(text: str) -> datetime:
    time_of_day = "00:00"
    if found := _TIME_OF_DAY.search(text):
        hour, minutes, half, offset = found.groups("")
        hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
        time_of_day, text = f"{hours:02}:{minutes}{offset}", text.replace(found[0], " ")
    day = " ".join(re.split(r"[-/.年月日\s]", text)).strip()
    for spelling in _DAYS:
        with suppress(ValueError):
            return datetime.fromisoformat(f"{datetime.strptime(day, spelling).date()}T{time_of_day}")
    raise ValueError(text)


class Fields:
    """One object of a source. It remembers what was taken, so that `rest` can keep the unknown fields.

    Names match in any letter case, and a missing field is the same as a null one.
    """

    def __init__(self, value: Any, where: str) -> None:
        if not isinstance(value, dict):
            raise BadInput(f"{where}: expected an object, {{...}}, but found {_sort_of(value)}. Correct it.")
        self.raw: dict[str, Any] = value
        self.where = where
        self._spelling = {name.strip().lower(): name for name in value}
        self._taken: set[str] = set()

    def has(self, name: str) -> bool:
        return name.lower() in self._spelling

    def peek(self, name: str) -> Any:
        """The value, which stays among the `rest`."""
        return self.raw.get(name if name in self.raw else self._spelling.get(name.lower(), name))

    def take(self, name: str) -> Any:
        spelling = name if name in self.raw else self._spelling.get(name.lower(), name)
        self._taken.add(spelling)
        return self.raw.get(spelling)

    def drop(self, *names: str) -> None:
        """Leave these out of the `rest`."""
        for name in names:
            self.take(name)

    def text(self, name: str) -> str | None:
        value = self.take(name)
        if isinstance(value, bool | dict | list):
            raise self._wrong(name, "text", value)
        return None if value is None or value == "" else str(value)

    def first_text(self, *names: str) -> str | None:
        """The text of a field that writers name in several ways."""
        return next((self.text(name) for name in names if self.peek(name) not in (None, "")), None)

    def required(self, name: str) -> str:
        """Text that must be there, though it may be empty."""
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
        if value is not None and not re.fullmatch(r"-?\d{1,18}(\.0+)?", value):
            raise self._wrong(name, "a whole number", self.take(name))
        return None if value is None else int(value.partition(".")[0])

    def time(self, name: str) -> str | None:
        return parse_time(self.take(name), f"{self.where}, `{name}`")

    def texts(self, name: str) -> tuple[str, ...]:
        """A list of texts, or one alone."""
        value = self.take(name)
        values = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in values):
            raise self._wrong(name, "a list of texts", value)
        return tuple(str(item) for item in values if item is not None and item != "")

    def child(self, name: str) -> "Fields":
        value = self.take(name)
        return Fields({} if value is None else value, f"{self.where}, {name}")

    def each(self, name: str) -> Iterator["Fields"]:
        """The objects in a list."""
        value = self.take(name)
        if not isinstance(value, list | None):
            raise self._wrong(name, "a list", value)
        return (Fields(item, f"{self.where}, {name}[{index}]") for index, item in enumerate(value or ()))

    def rest(self, prefix: str = "") -> dict[str, Any]:
        """What was not taken, as attributes. Give the prefix with its dot: "mem0."."""
        return {prefix + name: value for name, value in self.raw.items() if name not in self._taken}

    def _wrong(self, name: str, wanted: str, value: Any) -> BadInput:
        return BadInput(f"{self.where}: `{name}` should be {wanted}, but is {_sort_of(value)}. Correct it.")


def _sort_of(value: Any) -> str:
    sorts = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
    return sorts.get(type(value), "a number")
