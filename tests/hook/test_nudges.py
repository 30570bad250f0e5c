"""Starting a turn in an idle session for the answer to what it delegated, and the mail that a run's session gets."""

import json
import subprocess

import pytest

from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.base.environment import CallerHints
from nafuda.runs import waker_operations
from nafuda.sessions import nudges
from tests.support.project import NAFUDA

pytestmark = pytest.mark.slow


@pytest.fixture
def session(project, fleet):
    """An open session of api, which has asked web for something and is idle."""
    fleet.client("api", "echo A headless copy")
    fleet.client("web", "echo Nine pages")
    session = project.session("api")
    session.start()
    session.prompt("Find out")
    project.json("send", "web", "Count the pages", "--wake", env=session.env)
    session.answer("I have asked")
    return session


def poll(session, waiter="one", is_first=False):
    with connect(cwd=session.cwd, hints=CallerHints(sessions=(session.id,), in_client=True)) as backend:
        return nudges.poll(backend, waiter, is_first)


def start_waiter(session):
    command = [NAFUDA, "hook", "claude", "--via", "project:wait"]
    waiter = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    waiter.stdin.write(
        json.dumps({"hook_event_name": "Stop", "session_id": session.id, "cwd": session.cwd}).encode()
    )
    waiter.stdin.close()
    return waiter


def test_the_answer_starts_one_turn_which_is_a_run_and_no_headless_copy(clock, project, fleet, session):
    assert poll(session, is_first=True) == nudges.WAIT
    clock.advance(hours=1)
    assert poll(session) == nudges.WAIT
    fleet.settle()

    assert poll(session) == nudges.NUDGE
    assert "> Nine pages" in session.prompt("").context
    clock.advance(minutes=2)
    fleet.settle()
    assert fleet.outcomes() == ["succeeded", "running"]

    session.answer("Nine it is")
    assert poll(session, "two", is_first=True) == nudges.EXIT
    session.end()
    fleet.settle()
    assert fleet.outcomes() == ["succeeded", "succeeded"]
    assert fleet.given("api") == fleet.unread("api") == project.json("task", "list") == []


def test_only_the_session_that_delegated_waits_and_only_its_latest_waiter(project, session):
    other = project.session("api")
    other.start()
    other.answer()

    assert poll(other, is_first=True) == nudges.EXIT
    assert poll(session, is_first=True) == poll(session, "two", is_first=True) == nudges.WAIT
    assert poll(session) == nudges.EXIT


def test_a_session_at_work_gets_the_answer_at_a_tool_call_instead(fleet, session):
    session.prompt()
    fleet.settle()

    assert poll(session, is_first=True) == nudges.WAIT
    assert "> Nine pages" in session.before_edit().context
    assert poll(session) == nudges.EXIT
    assert fleet.unread("api") == []


def test_a_delegates_question_starts_a_turn_and_goes_to_a_run_if_it_is_left(clock, fleet, session):
    fleet.program(
        "web", f'[ -e "$HERE/asked" ] || {NAFUDA} send api "Which site?" --wake; touch "$HERE/asked"'
    )
    fleet.settle()

    assert poll(session, is_first=True) == nudges.NUDGE
    assert "> Which site?" in session.prompt("").context
    session.answer("I do not know")
    assert poll(session, is_first=True) == nudges.WAIT
    clock.advance(minutes=11)
    assert poll(session) == nudges.WAIT
    assert fleet.state("api") == "due"


@pytest.mark.parametrize("limit", ["per_project_day = 1", "usd_per_day = 0.25", "usd_per_task = 0.25", None])
def test_no_turn_starts_beyond_a_budget_or_in_a_pause(project, fleet, session, limit):
    fleet.settle()
    project.configure(f"[wake]\n{limit}") if limit else project.json("pause", "api")

    assert poll(session, is_first=True) == nudges.WAIT
    assert fleet.outcomes() == ["succeeded"]


@pytest.mark.parametrize("ending", ["prompt", "end", "silence", "stop"])
def test_a_turn_that_reports_no_end_does_not_stay_running(clock, project, fleet, session, ending):
    fleet.settle()
    assert poll(session, is_first=True) == nudges.NUDGE

    {
        "prompt": session.prompt,
        "end": session.end,
        "silence": lambda: clock.advance(minutes=21),
        "stop": lambda: project.json("stop", project.json("runs")[-1]["id"]),
    }[ending]()

    assert fleet.outcomes() == ["succeeded", "stopped"]


@pytest.mark.sqlite_only
def test_the_waiter_ends_with_its_client_or_with_the_nudge(fleet, session):
    with start_waiter(session) as waiter:
        waiter.stdout.close()
        assert waiter.wait(30) == 0

    with start_waiter(session) as waiter:
        fleet.settle()
        assert waiter.wait(30) == 2
        assert waiter.stderr.read().decode().strip() == events.NUDGE


def test_a_task_that_an_open_session_handles_ends_without_a_waker(project, fleet):
    session = project.session("main")
    session.start()
    first = fleet.send("main", "First")
    fleet.send("main", "Second", "--after", first["task"])
    project.json("send", "main", "Third")

    assert "Second" not in session.prompt().context
    project.json("read", first["id"], env=session.env)
    session.answer()

    assert "> Second" in session.prompt().context
    assert fleet.task(first["task"])["state"] == "done"


def test_a_run_gets_only_new_mail_of_its_task_or_of_none_and_handles_its_own(project, fleet):
    fleet.client("api")
    own = fleet.send("api", "In the prompt")
    fleet.send("api", "Of another task")
    with connect(cwd=str(project.root)) as backend:
        site = waker_operations.Site("here")
        claimed = waker_operations.claim(backend, waker_operations.find_due(backend, site).due[0], site)
        project.json("reply", own["id"], "Before the start")
        session = project.session("api", attended=False)
        told = session.start().context + session.prompt().context
        project.json("send", "api", "Outside tasks")
        told += session.before_edit().context
        waker_operations.finish(backend, claimed.run, waker_operations.RunResult("succeeded"))

    assert "# Mail" not in claimed.briefing.text
    assert [line[2:] for line in told.splitlines() if line.startswith("> ")] == [
        "Before the start",
        "Outside tasks",
    ]
    assert "Of another task" not in told
    assert [message["text"] for message in fleet.unread("api")] == ["Of another task", "Outside tasks"]
