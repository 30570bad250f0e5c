"""Timestamps and durations. A timestamp is ISO 8601 text in UTC, to the millisecond, which sorts as it reads.

A day is the reader's own: that of this machine's time zone, or on a server, of the client that it is answering.
"""

import time
from contextvars import ContextVar
from datetime import UTC, date, datetime, timedelta, timezone

from nafuda.base.errors import BadInput

MINUTE, HOUR, DAY = 60, 3600, 86400
_UNIT_SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_MAX_DURATION_SECONDS = 36500 * DAY
_MAX_SKEW_SECONDS = 2 * MINUTE
_reader_zone: ContextVar[timezone | None] = ContextVar("reader_zone", default=None)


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


def age(timestamp: str, now: str) -> float:
    """Return the seconds since a stored time. One in the future came from a wrong clock, and is infinitely old."""
    return seconds_between(timestamp, now) if timestamp <= horizon(now) else float("inf")


def horizon(now: str) -> str:
    """Return the latest stored time that counts, since the clocks of machines that share a store differ a little."""
    return shift(now, _MAX_SKEW_SECONDS)


def day(timestamp: str) -> str:
    """Return the date for the reader, as YYYY-MM-DD."""
    try:
        return datetime.fromisoformat(timestamp).astimezone(_reader_zone.get()).date().isoformat()
    except (OverflowError, ValueError):  # imported as the first or the last day of the calendar
        return utc_day(timestamp)


def utc_day(timestamp: str) -> str:
    """Return the date in UTC, for what is stored or exported and so must be the same for every reader."""
    return timestamp[:10]


def end_of(reader_day: date) -> str:
    """Return the last timestamp of one of the reader's days."""
    moment = datetime.combine(reader_day, datetime.max.time(), _reader_zone.get())
    try:
        return stamp(moment.astimezone(UTC))
    except (OverflowError, ValueError):  # the first or the last day of the calendar
        return stamp(moment.replace(tzinfo=None))


def utc_offset() -> int:
    """Return the seconds by which this machine's time zone is now ahead of UTC."""
    return time.localtime(time.time()).tm_gmtoff


def set_reader_offset(seconds: int) -> None:
    """Give days as they are so far ahead of UTC, for the rest of the request that this thread is serving."""
    _reader_zone.set(timezone(timedelta(seconds=seconds)))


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
