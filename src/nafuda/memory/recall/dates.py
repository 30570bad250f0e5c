"""Finding the period that a query names, as tags to look up: 2026-03-08, 8 March, March 2026, 3月8日, yesterday."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from nafuda.base import clock
from nafuda.base.words import fold
from nafuda.store.indexing import DATE, DAY_OF_YEAR

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name: n for n, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])}
_MONTH_NUMBERS["sept"] = 9
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_DATE_PATTERNS = (
    rf"\b{_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?(?!\d)",
    rf"(?:{_YEAR}[年년] ?)?(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日일号])?",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:, ?| )?(?:{_YEAR})?",
    rf"\b{_MONTH},? (?:of )?{_YEAR}",
    rf"\b(?:in|of|during|last|this|early|late|mid)[ -]{_MONTH}",  # may and march are verbs too
    rf"\b{_YEAR}",
)
_DAYS_AGO = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (0, 6),
    "last week": (1, 13),
    "last month": (1, 61),
}
_WRITE_UP_DAYS = 7
_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:last|next|this) (?:night|week|weekend|month|year)|weeks|months|years|(?:19|20)\d\d)\b"
)


class Period(NamedTuple):
    """A span of time that a query names."""

    phrase: str  # as the query has it
    tags: tuple[str, ...]  # one that ends in `*` is a prefix
    days_after: tuple[str, ...] = ()  # a note is often written a little after the event
    is_narrow: bool = True  # less than a year
    is_relative: bool = False
    utc_edges: tuple[str, ...] = ()  # the index has days in UTC, where the period may begin or end on another


def find_period(query: str, today: date) -> Period | None:
    """Return the date, month, year or relative period that the query names, if any."""
    text = " ".join(fold(query).split())
    for pattern in _DATE_PATTERNS:
        for found in re.finditer(pattern, text):
            try:
                return _to_period(found[0], **found.groupdict())
            except ValueError:  # such as 2026-19
                continue
    for phrase, (min_days, max_days) in _DAYS_AGO.items():
        if re.search(rf"\b{phrase}\b", text):
            days = (today - timedelta(ago) for ago in range(min_days, max_days + 1))
            edges = _utc_edges(today - timedelta(max_days), today - timedelta(min_days - 1), f"{DATE}%Y%m")
            tags = tuple(f"{DATE}{day:%Y%m%d}" for day in days)
            return Period(phrase, tags, is_relative=True, utc_edges=edges)
    return None


def mentions_time(text: str) -> bool:
    """Whether the text says when something happens."""
    return bool(_TIME_WORD.search(text.lower()))


def _to_period(
    phrase: str, year: str | None = None, month: str | None = None, day: str | None = None
) -> Period:
    if not month:
        return Period(phrase, (f"{DATE}{year}*",), is_narrow=False)
    first = date(int(year or 2000), _MONTH_NUMBERS.get(month) or int(month), int(day or 1))
    pattern = f"{DATE}%Y%m" if year else f"{DAY_OF_YEAR}%m"
    following = first + timedelta(1) if day else (first + timedelta(31)).replace(day=1)
    after = tuple(f"{following + timedelta(n):{pattern}%d}" for n in range(_WRITE_UP_DAYS))
    tags = (f"{first:{pattern}%d}" if day else f"{first:{pattern}}*",)
    return Period(phrase, tags, after, utc_edges=_utc_edges(first, following, pattern))


def _utc_edges(first: date, following: date, pattern: str) -> tuple[str, ...]:
    """Return the tags of the days in UTC on which the reader's days from `first` up to `following` begin and end."""
    moments = clock.shift(clock.end_of(first - timedelta(1)), 1), clock.end_of(following - timedelta(1))
    return tuple(f"{date.fromisoformat(clock.utc_day(moment)):{pattern}%d}" for moment in moments)
