"""Timestamps and durations. A timestamp is ISO 8601 text in UTC, to the millisecond, which sorts as it reads."""

import time
from datetime import UTC, datetime, timedelta

from nafuda.base.errors import BadInput

MINUTE, HOUR, DAY = 60, 3600, 86400
_UNIT_SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_MAX_DURATION_SECONDS = 36500 * DAY


def now() -> str:
    return stamp(datetime.fromtimestamp(time.time(), UTC))


def stamp(moment: datetime) -> str:
    """Return the timestamp of a datetime. One without a zone is taken as UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds") + "Z"


def shift(timestamp: str, seconds: float) -> str:
    """Return the timestamp so many seconds later."""
    return stamp(datetime.fromisoformat(timestamp) + timedelta(seconds=seconds))


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def day(timestamp: str) -> str:
    """Return the date, as YYYY-MM-DD."""
    return timestamp[:10]


def parse_duration(text: str, *, allow_zero: bool = False) -> int:
    """Return the seconds in a span such as 90s, 30m, 12h, 7d or 2w."""
    span = text.strip()
    number, suffix = span[:-1].strip(), span[-1:]
    unit = None if suffix == "M" else _UNIT_SECONDS.get(suffix.lower())  # to many, M means months
    if unit and number.isdecimal() and len(number) < 12:
        seconds = int(number) * unit
        if (seconds or allow_zero) and seconds <= _MAX_DURATION_SECONDS:
            return seconds
    raise BadInput(
        f"{text[:40]!r} is not a span of time. Give one such as 90s, 30m, 12h or 7d, up to 100 years."
    )
