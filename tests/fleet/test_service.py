"""Work that a service leaves to a background thread."""

import select
import threading
from contextlib import closing

import pytest

from nafuda.backend.connection import connect
from nafuda.runs.service import DaemonContext, Service, TickResult

pytestmark = pytest.mark.sqlite_only


class Idle(Service):
    def tick(self):
        return TickResult(1)


@pytest.fixture
def service(project):
    with (
        connect() as backend,
        closing(DaemonContext(backend, until_idle=True, say=print)) as context,
        closing(Idle(context)) as made,
    ):
        yield made


def test_finished_work_requests_a_tick_and_raises_its_error_once(service):
    service.submit("job", int, "not a number")

    assert select.select([service.context.tick_requests], [], [], 20)[0]
    with pytest.raises(ValueError, match="not a number"):
        service.collect_finished()
    assert not service.running


def test_work_never_waits_for_a_free_thread(service):
    for _ in range(3):  # later rounds reuse the threads of the first
        all_started = threading.Barrier(40)
        for number in range(40):
            service.submit(str(number), all_started.wait, 20)

        assert sorted(future.result() for future in service.running.values()) == list(range(40))
