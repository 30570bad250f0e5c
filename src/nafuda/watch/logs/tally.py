"""Counting the errors that have been read, so that the store gets one sighting for any number of copies."""

from collections import Counter
from datetime import UTC, datetime

from nafuda.base import clock
from nafuda.base.secrets import mask
from nafuda.base.text import clip, digest, one_line, printable, storable
from nafuda.watch.incidents import FLOOD, REPORTS_AN_HOUR, Sighting
from nafuda.watch.logs import traces
from nafuda.watch.logs.ids import Ids
from nafuda.watch.logs.scanning import Entry
from nafuda.watch.logs.sources import Sources
from nafuda.watch.logs.traces import Frame

_FIRST_LINES, _LAST_LINES = 8, 12
_SAMPLE_BYTES = 1200  # of a sample of one line; each of many lines has a share
_LINE_BYTES = 160
_MAX_KINDS = 500
_MAX_REMEMBERED = 1000
_MAX_STUDIED = 200  # errors of one stretch


class Tally:
    def __init__(self, sources: Sources, ids: Ids | None = None) -> None:
        self.sources, self._ids = sources, ids or Ids()
        self._first: dict[tuple[str, str, str], Sighting] = {}
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._kinds: Counter[tuple[str, str]] = Counter()
        self._places: dict[tuple[Frame, ...], tuple[str, int] | None] = {}

    def __bool__(self) -> bool:
        return bool(self._first)

    def emptied(self) -> "Tally":
        """One with no counts, that knows what this has learned of the project and its logs."""
        return Tally(self.sources, self._ids)

    def add(self, watch: str, log: str, written: float, entries: list[Entry]) -> None:
        for entry in entries[:_MAX_STUDIED]:
            for said in {entry.lines[0], traces.headline(entry.lines)}:
                self._ids.learn(said)
        for entry in entries:
            trace = traces.frames(entry.lines)
            file, line = self._place(trace) or ("", 0)
            # In a line by itself, a place may well be a row of some data file.
            raised_at = line if len(entry.lines) > 1 else 0
            key = (watch, file, f"{raised_at} {traces.signature(entry.lines, trace, entry.source)}")
            if key not in self._first:  # it may be an old error, with an id that looks like a word
                plain = [self._ids.made_plain(each) for each in entry.lines]
                key = (watch, file, f"{raised_at} {traces.signature(plain, trace, entry.source)}")
            if key not in self._first:
                if len(self._first) >= _MAX_KINDS:
                    key, file = (watch, "", FLOOD), ""
                elif self._kinds[watch, file] >= 2 * REPORTS_AN_HOUR:
                    key = (watch, file, FLOOD)
            if key not in self._first:
                self._kinds[watch, file] += 1
                self._first[key] = Sighting(
                    kind=key[2] and digest(f"{file} {key[2]}"),
                    watch=watch,
                    log=log,
                    file=storable(file),
                    line=line,
                    headline=clip(one_line(traces.without_time(_masked(traces.headline(entry.lines)))), 160),
                    sample=_sample(entry),
                    written_at=clock.stamp(datetime.fromtimestamp(written, UTC)),
                )
            self._counts[key] += 1

    def sightings(self) -> list[Sighting]:
        return [first.replace(count=self._counts[key]) for key, first in self._first.items()]

    def _place(self, trace: list[Frame]) -> tuple[str, int] | None:
        if (key := tuple(trace)) not in self._places:
            if len(self._places) >= _MAX_REMEMBERED:
                self._places.clear()
            self._places[key] = self.sources.innermost(trace)
        return self._places[key]


def _sample(entry: Entry) -> str:
    """Masked before it is cut, since half a secret would not be recognised."""
    told = [line for line in entry.lines if line.strip(" ^~|")]  # carets cost room and say little
    if len(told) > 10 * _LAST_LINES:
        told = [*told[: 5 * _FIRST_LINES], *told[-5 * _LAST_LINES :]]
    shown = _masked("\n".join(told)).split("\n")
    if len(shown) > _FIRST_LINES + _LAST_LINES + 1:
        shown = [*shown[:_FIRST_LINES], "[…]", *shown[-_LAST_LINES:]]
    room = max(_LINE_BYTES, _SAMPLE_BYTES // len(shown))
    source = [clip(_masked(entry.source), _SAMPLE_BYTES // 3)] if entry.source else []
    return "\n".join([*(clip(line, room) for line in shown), *source])


def _masked(text: str) -> str:
    return printable(mask(storable(text))[0])
