"""Time. It is stored as ISO 8601 text in UTC, to the millisecond, which sorts as it reads."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta

from nafuda.base.errors import BadInput

MINUTE, HOUR, DAY = 60, 3600, 86400
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LONGEST = 36500 * DAY


def now() -> str:
    return stamp(datetime.fromtimestamp(time.time(), UTC))


def stamp(moment: datetime) -> str:
    """The stored form of a moment. One without a zone is taken as UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds") + "Z"


def shift(moment: str, seconds: float) -> str:
    return stamp(datetime.fromisoformat(moment) + timedelta(seconds=seconds))


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def day(moment: str) -> str:
    return moment[:10]


def parse_duration(text: str) -> int:
    """The seconds in a span such as 90s, 30m, 12h, 7d or 2w."""
    spelling = text.strip().lower()
    number, unit = spelling[:-1].strip(), _UNITS.get(spelling[-1:])
    if text.strip().endswith("M"):
        unit = None  # to many that means months
    if unit and number.isdecimal() and len(number) < 12 and 0 < int(number) * unit <= _LONGEST:
        return int(number) * unit
    raise BadInput(
        f"{text[:40]!r} is not a span of time. Give one such as 90s, 30m, 12h or 7d, up to 100 years."
    )
