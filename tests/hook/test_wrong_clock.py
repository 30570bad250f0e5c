"""A time that a wrong clock left in the future does not count."""

from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.sqlite_only


@contextmanager
def a_day_ahead(clock):
    clock.advance(days=1)
    yield
    clock.advance(days=-1)


def test_a_session_seen_tomorrow_does_not_keep_its_agent_from_being_woken(project, fleet, clock):
    fleet.agent("api")
    with a_day_ahead(clock):
        project.session("api").start()
    fleet.send("api")

    assert fleet.state("api") == "due"


def test_a_run_that_failed_tomorrow_leaves_no_backoff_and_spends_no_budget(project, fleet, clock):
    project.configure("[wake]\nper_agent_hour = 1\nper_project_day = 1")
    fleet.agent("api", "exit 1")
    fleet.send("api")
    with a_day_ahead(clock):
        fleet.settle()
        assert fleet.state("api") != "due"

    assert fleet.state("api") == "due"


def test_a_schedule_that_last_ran_tomorrow_goes_on_today(project, fleet, clock):
    fleet.agent("api")
    project.configure('[[schedules]]\nagent = "api"\ncron = "0 * * * *"\ntask = "Look at the queue"')
    with a_day_ahead(clock):
        fleet.settle()
    fleet.settle()
    clock.advance(hours=1)
    fleet.settle()

    assert len(fleet.given("api")) == 2
