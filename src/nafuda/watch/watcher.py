"""The duty of following logs."""

import math
import os
import time

from nafuda.base import clock
from nafuda.base.text import clip, count, storable
from nafuda.runs.service import Duty, Shift, Turn
from nafuda.watch import operations
from nafuda.watch.logs import own_log
from nafuda.watch.logs.following import MISSING, Reading
from nafuda.watch.logs.sources import Sources
from nafuda.watch.logs.tally import Tally
from nafuda.watch.workflows import Reader

# All in seconds.
_POLL, _POLL_WITHOUT_WATCHES = 0.7, 2.0
_PAUSE, _PAUSE_UNTIL_IDLE = 1.0, 0.2  # without a write, after which a log's last error is taken to be whole
_STEP = 0.2
_GATHERING = 60.0  # of a backlog, before what has been found so far is reported
_STORE_EVERY = 30.0  # while no errors are found; reading those lines again does no harm
_MISSING_FOR = 3.0  # a log is missing for a moment whenever it is rotated
_NOTICED_WITHIN = 3.0
_REVIEW_EVERY = 60.0


class Logs(Duty):
    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self._reader = Reader(shift.backend, _PAUSE_UNTIL_IDLE if shift.until_idle else _PAUSE)
        self._owned: list[str] = []
        self._tally = Tally(Sources(shift.root))
        self._began = self._since = clock.now()
        self._stored_at = self._caught_up_at = time.monotonic()
        self._waiting_from = 0.0
        self._missing_from: dict[str, float] = {}
        self._is_sound = True

    def step(self) -> Turn:
        orders, follower = self._reader.orders(), self._reader.follower
        # The watches must be no older than the positions, or one that was just added would seem removed.
        while orders.version != self._reader.stored.version or not self._is_sound:
            self._reader.reload()
            self._tally, self._is_sound = self._tally.emptied(), True
            orders = self._reader.orders()
        if orders.owned != self._owned:
            self._owned, self._tally.sources = orders.owned, Sources(self.shift.root, orders.owned)
        if not self._tally:
            self._since = max(self._began, clock.shift(clock.now(), -_NOTICED_WITHIN))
        self._is_sound = False  # if this step fails, the next goes back to what is stored
        follower.look([watch.path for watch in orders.watches])
        is_behind = self._read()
        now = time.monotonic()
        self._waiting_from = (self._waiting_from or now) if follower.is_waiting and not is_behind else 0
        # A log that never pauses must not keep --until-idle from ending.
        is_waiting = self.shift.until_idle and now - self._waiting_from < _PAUSE
        # A report waits for the end of a storm that is in the file already, so that it has the whole count.
        if not (is_behind or is_waiting) or now - self._caught_up_at > _GATHERING:
            self._caught_up_at = now
            is_behind |= not self._store()
        self._is_sound = True
        if is_behind or is_waiting:
            return Turn(0 if is_behind else _PAUSE_UNTIL_IDLE / 2, busy=True)
        return Turn(_POLL if orders.watches else _POLL_WITHOUT_WATCHES)

    def _read(self) -> bool:
        """Gives whether there is more to read."""
        deadline = time.monotonic() + _STEP
        for reading in self._reader.follower.read():
            if reading.entries:
                self._tally.add(reading.watch, self._name_of(reading), reading.file.modified, reading.entries)
            if reading.can_stop and time.monotonic() > deadline:
                return True
        return False

    def _store(self) -> bool:
        """Gives False if another waker stored first, so that there may be lines to read again."""
        troubles, stored = self._lasting_troubles(), self._reader.stored
        has_news = self._tally or (troubles, self._reader.follower.begun) != (stored.troubles, stored.begun)
        if not (has_news or self.shift.until_idle or time.monotonic() - self._stored_at > _STORE_EVERY):
            return True
        reported = self._reader.store(self._tally.sightings(), troubles, self._since)
        self._tally, self._stored_at = self._tally.emptied(), time.monotonic()
        if reported is None:
            return False
        for log in sorted(troubles.keys() - stored.troubles.keys()):
            self.shift.say(f"Cannot follow {log}: {troubles[log]}.")
        for incident in reported:
            times = count(incident.count, "time")
            self.shift.say(
                f"{incident.log}, {times}, for {incident.recipient}: {clip(incident.headline, 100)}"
            )
        return True

    def _lasting_troubles(self) -> dict[str, str]:
        troubles, now = self._reader.follower.troubles, time.monotonic()
        missing = (path for path, why in troubles.items() if why == MISSING)
        self._missing_from = {path: self._missing_from.get(path, now) for path in missing}
        return {
            path: why
            for path, why in troubles.items()
            if self.shift.until_idle
            or path in self._reader.stored.troubles
            or now - self._missing_from.get(path, -math.inf) >= _MISSING_FOR
        }

    def _name_of(self, reading: Reading) -> str:
        if reading.watch == own_log.WATCH:
            return own_log.NAME
        return storable(reading.file.path.removeprefix(self.shift.root + os.sep) or reading.watch)

    def close(self) -> None:
        self._reader.close()


class FailedRuns(Duty):
    _reviewed_at = -math.inf

    def step(self) -> Turn:
        if time.monotonic() - self._reviewed_at >= _REVIEW_EVERY:
            operations.review_runs(self.shift.backend)
            self._reviewed_at = time.monotonic()
        return Turn(_REVIEW_EVERY)
