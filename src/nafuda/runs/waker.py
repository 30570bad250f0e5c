"""The duty of waking the agents that are due."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from nafuda.mail import wake_signal
from nafuda.runs import programs, runner, wakes
from nafuda.runs.locks import Seat
from nafuda.runs.service import Duty, Errand, Shift, Turn
from nafuda.runs.wakes import Sleeper

_POLL = 0.7  # seconds; mail that is sent on this machine rings the doorbell, and does not wait for this


class Wakeups(Duty):
    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self._machine = wake_signal.machine_id()
        self._errands: dict[str, Errand] = {}

    def step(self) -> Turn:
        self._errands = {agent: errand for agent, errand in self._errands.items() if not errand.is_done()}
        survey = wakes.survey(self.shift.backend, self._machine)
        for sleeper in survey.running_here:
            if seat := self._seat_of(sleeper):  # free, so the waker that began the run has died
                self._send(sleeper, partial(runner.clear_up, self.shift, sleeper, seat))
        for sleeper in self._to_wake(survey.due):
            if seat := self._seat_of(sleeper):
                self._wake(sleeper, seat)
        return Turn(_POLL, busy=bool(self._errands))

    def _to_wake(self, due: list[Sleeper]) -> list[Sleeper]:
        return [sleeper for sleeper in due if not self._is_obstructed(sleeper)]

    def _seat_of(self, sleeper: Sleeper) -> Seat | None:
        return None if sleeper.id in self._errands or self.shift.stopping.is_set() else Seat.take(sleeper.id)

    def _wake(self, sleeper: Sleeper, seat: Seat) -> None:
        """The claim is made in this thread, so that agents get their turns in the order of their mail."""
        with ExitStack() as unless_claimed:
            unless_claimed.enter_context(seat)
            if assignment := wakes.claim(self.shift.backend, sleeper, self._machine):
                self._send(sleeper, partial(runner.carry_out, self.shift, sleeper, seat, assignment))
                unless_claimed.pop_all()

    def _send(self, sleeper: Sleeper, work: Callable[[], object]) -> None:
        self._errands[sleeper.id] = Errand(self.shift, work)

    def _is_obstructed(self, sleeper: Sleeper) -> bool:
        if obstacle := programs.obstacle(sleeper):
            self.shift.say_once(f"{sleeper.name} cannot be woken. {obstacle}")
            wakes.report_obstacle(self.shift.backend, sleeper.name, obstacle)
        return bool(obstacle)

    def close(self) -> None:
        for errand in self._errands.values():
            errand.wait()


class Heartbeat(Duty):
    """Shows senders on other machines that a waker is running."""

    _beaten_at = -math.inf

    def step(self) -> Turn:
        is_time = time.monotonic() - self._beaten_at >= wake_signal.HEARTBEAT_SECONDS
        if is_time and runner.store_is_shared() and not self.shift.until_idle:
            wakes.beat(self.shift.backend, wake_signal.machine_id())
            self._beaten_at = time.monotonic()
        return Turn(2 * wake_signal.HEARTBEAT_SECONDS)
