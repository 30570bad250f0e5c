"""Nothing runs away, the mail is kept, and the person is told once."""

import pytest

from tests.support.fleet import until, wait_for


@pytest.mark.slow
def test_a_ring_of_fresh_messages_stops_and_a_later_message_still_wakes(project, fleet):
    for name, following in ("ab", "bc", "ca"):
        fleet.agent(name, f"env -u NAFUDA_RUN -u NAFUDA_WOKEN nafuda send {following} 'Your turn' --wake")
    fleet.send("a")

    fleet.settle(), fleet.settle()

    assert "".join(run["agent"] for run in project.json("runs")) == "abcabcab"
    assert (len(fleet.unread("c")), fleet.state("c")) == (1, "stuck")
    [notice] = fleet.notices()
    assert "human → a → b → c → a → b → c → a → b → c" in notice

    fleet.program("a")
    fleet.send("a", "Something else")
    assert fleet.settle()["runs"] == 1
    assert len(fleet.notices()) == 1


@pytest.mark.slow
def test_a_chain_that_branches_is_one_notice(project, fleet):
    project.configure("[wake]\nhops = 1")
    for name in "ab":
        fleet.agent(name, "nafuda send all 'Everyone!' --wake")
    project.json("pause", "main")
    fleet.send("all")

    assert fleet.settle()["runs"] == 2
    assert len(fleet.notices()) == 1
    assert "It wakes nobody" in project.json("runs")[0]["output"]


@pytest.mark.slow
def test_tries_space_out_then_stop_with_one_notice_until_the_person_resumes(project, fleet, clock):
    fleet.agent("api", "echo 'cannot log in' >&2; exit 1")
    fleet.send("api")

    started = []
    for seconds in (0, 20, 15, 60, 35, 3600, 86400):
        clock.advance(seconds=seconds)
        started.append(fleet.settle()["runs"])  # each is a new waker

    assert started == [1, 0, 1, 0, 1, 0, 0]
    [notice] = fleet.notices()
    assert "api failed 3 times" in notice and "cannot log in" in notice
    assert (len(fleet.unread("api")), fleet.state("api")) == (1, "stuck")

    fleet.program("api")
    project.json("resume", "api")
    assert fleet.settle()["outcomes"] == {"succeeded": 1}


@pytest.mark.slow
def test_an_agent_that_stays_broken_is_news_once_and_again_after_it_has_worked(project, fleet):
    project.configure("[wake]\ntries = 1")
    fleet.agent("api")
    notice_counts = []
    for script in ("exit 1", "exit 1", "exit 0", "exit 1"):
        fleet.program("api", script)
        fleet.send("api")
        fleet.settle()
        notice_counts.append(len(fleet.notices()))
    assert notice_counts == [1, 1, 1, 2]


@pytest.mark.slow
def test_a_failure_after_the_mail_was_marked_read_reaches_the_person(project, fleet):
    fleet.agent("api")
    fleet.program("api", f"nafuda read {fleet.send('api')['id']}; exit 1")
    fleet.settle()
    [notice] = fleet.notices()
    assert "not tried again" in notice


@pytest.mark.parametrize("script", ["exit 75", "echo 'Error: 429 Too Many Requests' >&2; exit 1"])
@pytest.mark.slow
def test_a_rate_limit_pauses_and_spends_no_try(project, fleet, clock, script):
    project.configure("[wake]\ntries = 1")
    fleet.agent("api", script)
    fleet.send("api")

    started = []
    for minutes in (0, 4, 2, 14, 2):
        clock.advance(minutes=minutes)
        started.append(fleet.settle()["runs"])
    fleet.program("api")
    clock.advance(hours=1)
    fleet.settle()

    assert started == [1, 0, 1, 0, 1]
    assert fleet.outcomes() == ["rate_limited"] * 3 + ["succeeded"]
    assert len(fleet.notices()) == 1


def test_mail_about_a_rate_limit_does_not_make_a_failure_one(fleet):
    fleet.agent("api", 'cat "$GIVEN"; exit 1')
    fleet.send("api", "We hit a rate limit")
    assert fleet.settle()["outcomes"] == {"failed": 1}


@pytest.mark.slow
def test_an_agents_hourly_budget_holds_its_mail_and_no_one_elses(project, fleet, clock):
    fleet.agent("api"), fleet.agent("docs")
    for _ in range(14):
        fleet.send("api")
        fleet.settle()
    fleet.send("docs")
    fleet.settle()

    assert (len(fleet.given("api")), len(fleet.given("docs")), len(fleet.unread("api"))) == (12, 1, 2)
    [notice] = fleet.notices()
    assert "wake.per_agent_hour" in notice
    clock.advance(minutes=61)
    assert fleet.settle()["runs"] == 1 and not fleet.unread("api")


@pytest.mark.slow
def test_the_projects_daily_budget_is_one_notice_for_all_agents(project, fleet, clock):
    project.configure("[wake]\nper_project_day = 2")
    for name in "dcba":
        fleet.agent(name)
        fleet.send(name)
    fleet.settle()
    clock.advance(hours=23)
    fleet.settle()

    assert [run["agent"] for run in project.json("runs")] == ["d", "c"]
    [notice] = fleet.notices()
    assert "wake.per_project_day" in notice
    clock.advance(hours=2)
    assert fleet.settle()["runs"] == 2


@pytest.mark.slow
def test_two_wakers_share_the_limit_on_runs_at_once(fleet):
    for name in "abc":
        fleet.agent(name, wait_for("go"))
        fleet.send(name)
    fleet.start()
    until(lambda: fleet.given("a") and fleet.given("b"))

    assert (fleet.settle()["runs"], fleet.state("c")) == (0, "queued")
    fleet.touch("go")
    until(lambda: fleet.outcomes() == ["succeeded"] * 3)


@pytest.mark.slow
def test_pause_keeps_mail_and_resume_wakes_only_whom_it_names(project, fleet):
    fleet.agent("api"), fleet.agent("docs")
    project.json("pause")
    assert "paused for api" in fleet.send("api")["notices"][0]
    fleet.send("docs")
    assert fleet.settle()["runs"] == 0

    assert project.json("resume", "api") == {"paused": ["docs", "main"]}
    fleet.settle()
    assert (len(fleet.given("api")), len(fleet.given("docs"))) == (1, 0)

    assert project.json("resume") == {"paused": []}
    assert fleet.settle()["runs"] == 1
    assert "Did you mean 'docs'" in project.run("pause", "dosc").err


def test_renaming_an_agent_keeps_its_mail_and_its_spent_tries(project, fleet):
    project.configure("[wake]\ntries = 1")
    fleet.agent("api", "exit 1")
    fleet.send("api")
    fleet.settle()
    project.json("agent", "rename", "api", "backend")

    assert (fleet.settle()["runs"], fleet.state("backend")) == (0, "stuck")
    assert project.json("runs")[0]["agent"] == "backend"
