"""`nafuda land`: what reaches the base, and what goes back."""

import os
import shutil
from pathlib import Path

import pytest

from nafuda.cli import output
from tests.support.project import NAFUDA
from tests.support.serving import Served

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only]  # test_auto.py has every operation on PostgreSQL
AS_PERSON = 'cd "$ROOT"; unset CI;'


def test_the_commit_that_passed_lands_once_and_leaves_nothing_behind(shop, project, fleet):
    task = shop.task()
    hook = project.write(".git/hooks/reference-transaction", f"#!/bin/sh\ntouch {fleet.folder}/hooked\n")
    hook.chmod(0o755)
    commit = "git -c core.hooksPath=/dev/null commit -qam edit"
    shop.during_next_check(f'{NAFUDA} whoami > "$HERE/who"; echo edited > api/cart.py; {commit}')

    (landed,) = project.json("land", task)

    assert (landed["id"], landed["state"]) == (task, "landed")
    assert shop.read() == "two\n" and fleet.lines("checked") == [shop.tip]
    assert "ci" in fleet.lines("who")[0] and not (fleet.folder / "hooked").exists()
    assert f"Agent: api\nTask: {task}" in project.git("log", "-1", "--format=%B")
    assert [check["passed"] for check in fleet.task(task)["checks"]] == [True]
    shop.assert_tidy()
    again = shop.land(task)
    assert (again.code, fleet.lines("checked")) == (0, [shop.tip]) and "already" in again.out


def test_landing_or_dropping_a_task_marks_its_notice_as_read(shop, project, fleet):
    landed, dropped, ready = (shop.task(f"touch api/{name}") for name in "abc")

    project.json("land", landed), project.json("task", "drop", dropped)

    assert [notice.partition(":")[0] for notice in fleet.notices()] == [f"Task {ready} is ready"]


def test_bad_usage_and_other_callers_land_nothing(shop):
    task, before = shop.task(), shop.tip
    assert [shop.land(*words).code for words in ([], [task, "--all"], [task, "tnone"])] == [2, 2, 2]
    assert shop.land(task, by="api").code == shop.land("--all", env={"CI": "true"}).code == 4
    shutil.rmtree(Path(os.environ["NAFUDA_HOME"], "approved-commands"))
    unapproved = shop.land(task)
    assert unapproved.code == 1 and "nafuda approve" in unapproved.err
    assert (shop.tip, shop.state(task)) == (before, "ready")


def test_with_no_check_it_says_so_and_still_refuses_markers(unchecked):
    marked = unchecked.task(r"printf '<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n' > api/tax.py")
    good = unchecked.task()
    result = unchecked.land("--all")
    assert result.code == 1 and "Nothing was checked" in result.out
    assert (unchecked.state(marked), unchecked.state(good)) == ("waiting", "landed")
    assert "conflict markers in api/tax.py" in unchecked.sent_back(marked)[0]


def test_a_failed_check_goes_back_until_the_tries_are_spent(unchecked, fleet, project):
    shop, secret = unchecked, "ghp_" + "a1B2" * 9
    shop.configure("wake.tries = 1")
    task, before = shop.task(f"echo broken {secret} > api/cart.py"), shop.tip

    assert shop.land(task).code == shop.land(task).code == 1
    (mail,) = shop.sent_back(task)
    assert "> api/cart.py:broken" in mail and secret not in mail
    fleet.program("api", "echo I see nothing wrong.")
    fleet.settle()
    assert "did not land" in fleet.given("api")[-1]
    assert [" is ready" in notice for notice in fleet.notices()] == [True, True]

    assert shop.land(task).code == 1
    fleet.settle()
    assert (shop.state(task), len(fleet.given("api")), shop.tip) == ("needs_you", 2, before)
    fleet.program("api", "echo mended > api/cart.py")
    project.json("task", "retry", task)
    fleet.settle()
    assert shop.land(task).code == 0 and shop.read() == "mended\n"


@pytest.mark.parametrize("resolver", ["agent", "person"])
def test_a_conflict_is_resolved_in_the_tasks_worktree(shop, project, fleet, resolver):
    task = shop.task()
    project.write("api/cart.py", "mine\n")
    project.commit()
    assert shop.land(task).code == 1 and "conflict in api/cart.py" in shop.sent_back(task)[0]

    fleet.program(
        "api", "grep -q '<<<' api/cart.py && echo both > api/cart.py" if resolver == "agent" else ""
    )
    fleet.settle()
    if resolver == "person":
        assert "Resolve it there" in shop.land(task).err
        (shop.worktree(task) / "api/cart.py").write_text("both\n")
    assert shop.land(task).code == 0 and shop.read() == "both\n"
    shop.assert_tidy()


def test_a_base_that_fails_too_needs_the_person_and_wakes_nobody(shop, project, fleet):
    task = shop.task()
    project.write("api/tax.py", "broken\n")
    project.commit()
    assert shop.land(task).code == 1
    assert (shop.state(task), shop.sent_back(task)) == ("needs_you", [])
    assert "even without it" in fleet.task(task)["reason"]
    project.git("revert", "--no-edit", "HEAD")
    assert shop.land(task).code == 0


def test_setup_runs_with_the_copied_files_and_its_edits_do_not_help_the_check(unchecked, project):
    shop = unchecked
    project.write(".gitignore", ".env\n")
    project.write(".env", "KEY=1\n")
    setup = "test -e .env && test ! -e api/unbuildable && echo fine > api/cart.py"
    shop.configure(f"""wake.copy = [".env"]\nwake.setup = "sh -c '{setup}'"\n""")
    unbuildable, broken = shop.task("touch api/unbuildable"), shop.task("echo broken > api/cart.py")
    good = shop.task()
    assert shop.land("--all").code == 1
    assert "test -e .env" in shop.sent_back(unbuildable)[0] and "broken" in shop.sent_back(broken)[0]
    assert (shop.state(good), shop.read()) == ("landed", "two\n")


def test_a_base_that_moves_during_the_check_is_merged_and_checked_again(shop, fleet):
    task = shop.task()
    shop.during_next_check(f"({AS_PERSON} echo more >> README; git commit -qam More)")
    assert shop.land(task).code == 0
    assert fleet.lines("checked")[1:] == [shop.tip] and "more" in shop.read("README")
    shop.assert_tidy()


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ("NAFUDA task drop TASK", "dropped"),
        ("NAFUDA reply TASK 'Wait, also the tax.'", "waiting"),
        ("echo late > WORKTREE/api/late.py", "ready"),
    ],
)
def test_a_task_that_changes_during_the_check_does_not_land(shop, change, state):
    task, before = shop.task(), shop.tip
    for name, value in {"NAFUDA": NAFUDA, "TASK": task, "WORKTREE": shop.worktree(task)}.items():
        change = change.replace(name, str(value))
    shop.during_next_check(f"({AS_PERSON} {change})")
    result = shop.land(task)
    assert (result.code, shop.state(task), shop.tip) == (1, state, before) and "meanwhile" in result.err


def test_commits_that_the_base_has_dropped_do_not_come_back(shop, project):
    project.write("spike.py", "a spike\n")
    project.commit("Spike")
    task = shop.task()
    project.git("reset", "--hard", "HEAD~")
    assert shop.land(task).code == 0 and shop.state(task) == "landed"
    assert "Spike" not in project.git("log") and shop.read() == "two\n"
    shop.assert_tidy()


def test_a_base_that_is_gone_needs_the_person(shop, project):
    project.git("switch", "--quiet", "--create", "spike")
    task = shop.task()
    project.git("switch", "--quiet", shop.base)
    project.git("branch", "--delete", "spike")
    assert "is gone" in shop.land(task).err and shop.state(task) == "needs_you"


def test_edits_outside_the_scope_are_shown_first_and_approve_nothing(shop, project, monkeypatch):
    task = shop.task("echo more >> README; echo '# mine' >> .nafuda/config.toml")
    with monkeypatch.context() as terminal:
        terminal.setattr(output, "is_interactive", lambda: True)
        declined = shop.land(task, stdin="n\n")
    assert (declined.code, shop.state(task)) == (1, "ready")
    result = shop.land(task, "--json")
    assert result.json[0]["state"] == "landed"
    assert all(words in result.err for words in ("README", ".nafuda/config.toml", "approves nothing"))
    assert "config.toml" in project.run("approve", "--yes").out


@pytest.mark.parametrize("how", ["merge --no-ff", "merge --squash", "cherry-pick"])
def test_a_task_that_was_merged_by_pull_request_is_seen_as_landed(shop, project, fleet, tmp_path, how):
    origin, forge = str(tmp_path / "origin.git"), str(tmp_path / "forge")
    project.git("clone", "--quiet", "--bare", ".", origin)
    project.git("remote", "add", "origin", origin)
    task = shop.task()
    branch = fleet.task(task)["branch"]
    project.git("push", "--quiet", "origin", branch)
    assert shop.state(task) == "ready"

    project.git("clone", "--quiet", origin, forge)
    project.git("-C", forge, "commit", "--allow-empty", "--message", "A teammate's work")
    project.git("-C", forge, *how.split(), "--no-commit", f"origin/{branch}")
    project.git("-C", forge, "commit", "--message", "Pull request 1")
    project.git("-C", forge, "push", "--quiet")
    project.git("fetch", "--quiet")
    assert shop.state(task) == "landed"
    shop.assert_tidy()


def test_a_check_has_the_submodules_and_a_time_limit(unchecked, project, fleet, tmp_path):
    shop, library = unchecked, str(tmp_path / "library")
    project.git("clone", "--quiet", ".", library)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library, "library")
    shop.configure()
    slow, good = shop.task("touch api/slow"), shop.task()
    shop.during_next_check("test -e library/README || exit 1")
    assert shop.land(good).code == 0

    project.configure('wake.run_limit = "1s"')
    shop.during_next_check("sleep 600")
    assert shop.land(slow).code == 1 and "limit of 1 second" in fleet.task(slow)["checks"][0]["output"]


def test_a_person_lands_through_a_server(shop, project):
    bad, good = shop.task("echo broken > api/tax.py"), shop.task()
    with Served(project) as server:
        result = shop.land(
            "--all", "--json", env={"NAFUDA_URL": server.url, "NAFUDA_TOKEN": server.token("human")}
        )
    assert [(each["id"], each["state"]) for each in result.json] == [(bad, "waiting"), (good, "landed")]
