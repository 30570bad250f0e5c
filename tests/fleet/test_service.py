"""Work that a service leaves to a background thread."""

import select
import threading
from contextlib import closing

import pytest

from nafuda.backend.connection import connect
from nafuda.runs.service import DaemonContext

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def context(project):
    with connect() as backend, closing(DaemonContext(backend, "p", until_idle=True, say=print)) as made:
        yield made


def test_finished_work_requests_a_tick_and_keeps_its_error(context):
    future = context.submit(int, "not a number")

    assert select.select([context.tick_requests], [], [], 20)[0]
    with pytest.raises(ValueError, match="not a number"):
        future.result(0)


def test_work_never_waits_for_a_free_thread(context):
    all_started = threading.Barrier(40)
    futures = [context.submit(all_started.wait, 20) for _ in range(40)]

    assert sorted(future.result() for future in futures) == list(range(40))
