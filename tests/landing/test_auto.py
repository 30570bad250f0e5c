"""`land.auto`."""

import pytest

from tests.support.fleet import until, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(unchecked):
    unchecked.configure("land.auto = true")
    return unchecked


def test_up_waits_for_what_it_sends_back_and_the_person_hears_once(shop, fleet):
    task = shop.task(
        "if grep -q broken api/cart.py; then echo two; else echo broken; fi > new; mv new api/cart.py"
    )
    assert (shop.state(task), shop.read(), len(shop.sent_back(task))) == ("landed", "two\n", 1)
    (notice,) = fleet.notices()
    assert f"Task {task} landed on" in notice and "> Changed it." in notice
    shop.assert_tidy()


@pytest.mark.sqlite_only
def test_a_task_that_keeps_failing_ends_with_the_person(shop, fleet):
    task = shop.task("echo broken > api/cart.py")
    (notice,) = fleet.notices()
    assert shop.state(task) == "needs_you" and "It failed to land" in notice


@pytest.mark.sqlite_only
def test_what_is_not_plainly_safe_is_left_to_the_person(unchecked, project, fleet):
    project.configure(
        """land.auto = true\nland.check = ["sh -c 'true ./api/tests/; true --config=api/lint.ini'"]"""
    )
    project.commit()
    before = unchecked.tip
    reasons = {
        "rm api/cart.py": "It deletes api/cart.py",
        "echo more >> README": "README, which is outside its scope",
        "echo '# mine' >> .nafuda/config.toml": "one of nafuda's own files",
        "mkdir api/tests; touch api/tests/test_cart.py": "A check names api/tests/test_cart.py",
        "touch api/lint.ini": "A check names api/lint.ini",
    }
    tasks = [unchecked.task(script) for script in reasons]
    for task, reason, notice in zip(tasks, reasons.values(), fleet.notices(), strict=True):
        assert f"Task {task} is ready" in notice and reason in notice
    assert unchecked.tip == before


@pytest.mark.sqlite_only
def test_nothing_lands_without_a_check(unchecked, project, fleet):
    project.configure("land.auto = true")
    task = unchecked.task()
    (notice,) = fleet.notices()
    assert unchecked.state(task) == "ready" and f"nafuda land {task}" in notice


def test_uncommitted_changes_in_the_way_are_reported_once(shop, project, fleet):
    project.write("api/cart.py", "mine\n")
    task = shop.task()
    fleet.settle()
    (notice,) = fleet.notices()
    assert "uncommitted changes to api/cart.py" in notice and shop.read() == "mine\n"
    project.git("stash")
    fleet.settle()
    assert shop.state(task) == "landed"


@pytest.mark.sqlite_only
def test_stopping_up_stops_the_check_and_spends_no_try(shop, fleet):
    shop.during_next_check(wait_for("never"))
    fleet.program("api", "echo two > api/cart.py")
    task, waker = fleet.send("api")["task"], fleet.start()
    until((fleet.folder / "begun").exists)
    waker.terminate()
    waker.wait(30)
    assert (shop.state(task), shop.sent_back(task), fleet.notices()) == ("ready", [], [])
    fleet.settle()
    assert shop.state(task) == "landed"
