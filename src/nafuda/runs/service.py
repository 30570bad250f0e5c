"""What `nafuda up` asks of each of its duties, and what it gives them."""

import os
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from nafuda.backend.base import Backend
from nafuda.base import log
from nafuda.base.errors import Error
from nafuda.base.record import Record


class Shift:
    """One spell of work, from the start of `up` to its end. Any thread may use it."""

    def __init__(
        self, backend: Backend, project: str, *, until_idle: bool, say: Callable[[str], None]
    ) -> None:
        self.backend, self.project, self.root, self.until_idle = backend, project, backend.root, until_idle
        self.stopping = threading.Event()
        self.outcomes: Counter[str] = Counter()  # of the runs so far
        self._say, self._said = say, set[str]()
        self.nudges, self._nudge = os.pipe()
        os.set_blocking(self._nudge, False)

    def say(self, text: str) -> None:
        """A line for whoever watches. The work goes on if nobody does any more."""
        with suppress(OSError):
            self._say(text)

    def say_once(self, text: str) -> bool:
        if is_news := text not in self._said:
            self._said.add(text)
            self.say(text)
        return is_news

    def report(self, error: Exception) -> None:
        """Say and log, once, a failure that the shift outlives."""
        if self.say_once(str(error) if isinstance(error, Error) else f"Unexpected failure: {error!r}"):
            details = (
                str(error)
                if isinstance(error, Error)
                else "".join(traceback.format_exception(error, limit=-4))
            )
            log.warn(self.root, f"nafuda up: {details}", "error")

    def nudge(self) -> None:
        """Have every duty take a step now."""
        with suppress(BlockingIOError):
            os.write(self._nudge, b".")

    def close(self) -> None:
        os.close(self.nudges)
        os.close(self._nudge)


class Turn(Record):
    """What a duty says after a step."""

    again_in: float  # seconds; a nudge or new mail brings the next step sooner
    busy: bool = False  # it has work under way or left to do, for which --until-idle waits


class Duty:
    """The duties share one thread. A step returns promptly, and leaves long work to an Errand or its next step."""

    def __init__(self, shift: Shift) -> None:
        self.shift = shift

    def step(self) -> Turn:
        raise NotImplementedError

    def close(self) -> None:
        """`shift.stopping` is set. Wait for what is under way to end."""


class Errand:
    """Work in a thread of its own, which nudges the loop when it is done."""

    def __init__(self, shift: Shift, work: Callable[[], object]) -> None:
        self._done = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(shift, work))
        self._thread.start()

    def _run(self, shift: Shift, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self._error = error
        finally:
            self._done = True
            shift.nudge()

    def is_done(self) -> bool:
        """Raises what the work raised, once, so that it counts as a failure of the step that asks."""
        if not self._done:
            return False
        self.wait()
        error, self._error = self._error, None
        if error:
            raise error
        return True

    def wait(self) -> None:
        self._thread.join()
