"""The loop of `nafuda up`: let each duty take a step, then sleep until one is due or something happens."""

import os
import select
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from nafuda.backend.base import Backend
from nafuda.mail import wake_signal
from nafuda.runs import queued, wakes
from nafuda.runs.notifier import Notifying
from nafuda.runs.service import Duty, Shift, Turn
from nafuda.runs.waker import Heartbeat
from nafuda.watch.auditor import Schedules
from nafuda.watch.watcher import FailedRuns, Logs

# In order. Those that send mail come first, so that one round also acts on what they sent.
DUTIES: list[Callable[[Shift], Duty]] = [
    Heartbeat,
    Logs,
    FailedRuns,
    Schedules,
    queued.wakeups_for_this_store,
    Notifying,
]
_AFTER_FAILURE = 3.0  # seconds before a duty that failed is tried again


def work(backend: Backend, *, until_idle: bool, say: Callable[[str], None]) -> Counter[str]:
    """Work until a signal comes, or until no duty is busy. Gives the number of runs with each outcome."""
    with ExitStack() as stack:
        shift = stack.enter_context(
            closing(Shift(backend, wakes.enlist(backend), until_idle=until_idle, say=say))
        )
        stack.enter_context(_stopped_by_signals(shift))
        duties = [stack.enter_context(closing(duty(shift))) for duty in DUTIES]
        stack.callback(shift.stopping.set)
        stack.callback(os.close, bell := wake_signal.listen(shift.project))
        if not until_idle:
            shift.say(f"Waiting for work in {shift.root}. Ctrl-C stops.")
        _take_turns(shift, duties, [bell, shift.nudges])
    return shift.outcomes


def _take_turns(shift: Shift, duties: list[Duty], bells: list[int]) -> None:
    due_at, failed, rung = dict.fromkeys(duties, 0.0), set[Duty](), False
    while not shift.stopping.is_set():
        busy = False
        for duty in duties:
            if shift.until_idle or due_at[duty] <= time.monotonic() or (rung and duty not in failed):
                turn = _step(shift, duty)
                (failed.discard if turn else failed.add)(duty)
                due_at[duty] = time.monotonic() + (turn.again_in if turn else _AFTER_FAILURE)
                busy |= bool(turn and turn.busy)
        if shift.until_idle and not busy:
            return
        rung = _sleep(bells, min(due_at.values()) - time.monotonic())


def _step(shift: Shift, duty: Duty) -> Turn | None:
    """A waker that is meant to stay up outlives a locked store or a fault in one duty."""
    try:
        return duty.step()
    except Exception as error:
        if shift.until_idle:
            raise
        shift.report(error)
        return None


def _sleep(bells: list[int], seconds: float) -> bool:
    ringing = select.select(bells, [], [], max(seconds, 0))[0]
    for bell in ringing:
        try:
            os.read(bell, 65536)
        except BlockingIOError:
            continue  # another waker answered first
    return bool(ringing)


@contextmanager
def _stopped_by_signals(shift: Shift) -> Iterator[None]:
    def stop(*_: object) -> None:
        shift.stopping.set()
        shift.nudge()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, stop) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
