"""Landing tasks in the background, since a check can take minutes and the console must go on answering."""

import threading

from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.base.text import digest
from nafuda.landing import workflows
from nafuda.landing.operations import Plan
from nafuda.store.tasks import READY
from nafuda.tasks.reports import TaskReport

CHANGED = "The task has changed since it was shown. Look at it, and land it again."
_WAIT_SECONDS = 1.0


def stamp_of(task: TaskReport) -> str:
    """Return a digest of what a person is shown of a task before they land it."""
    return digest(repr((task.state == READY, task.files, task.warnings)))


class Landings:
    """This console's attempts to land tasks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._news: list[str] = []
        self.under_way: set[str] = set()
        self.failures: dict[str, str] = {}  # why each task's latest attempt did not land it

    def start(self, backend: Backend, task_id: str, stamp: str) -> bool:
        """Begin to land a task, unless that has begun. Return whether it has ended after a short wait."""
        with self._lock:
            if task_id in self.under_way:
                return False
            self.under_way.add(task_id)
            self.failures.pop(task_id, None)
        # Landing is safe against a kill at any step, so it need not hold up the console's exit.
        thread = threading.Thread(target=self._land, args=(backend, task_id, stamp), daemon=True)
        thread.start()
        thread.join(_WAIT_SECONDS)
        return not thread.is_alive()

    def take_news(self) -> str:
        """Return how the attempts have ended that nobody has been told of."""
        with self._lock:
            news, self._news = self._news, []
        return " ".join(news)

    def _land(self, backend: Backend, task_id: str, stamp: str) -> None:
        def review(plan: Plan) -> str:
            return "" if stamp_of(plan.report) == stamp else CHANGED

        landed, message = False, f"Task {task_id} did not land. The console's terminal shows why."
        try:
            landing = workflows.land(backend, task_id, review)
            landed, message = landing.landed, landing.message
        except Error as error:
            message = f"Task {task_id} did not land. {error}"
        finally:
            with self._lock:
                self._news.append(message)
                if not landed:
                    self.failures[task_id] = message
                self.under_way.remove(task_id)
