"""A client is woken in a worktree of its own. The client here is a stand-in that answers as Claude Code does."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.sqlite_only

ANSWER = {
    "type": "result",
    "num_turns": 2,
    "result": "Done",
    "total_cost_usd": 0.25,
    "usage": {"output_tokens": 7},
}


@pytest.fixture
def client(project, fleet, monkeypatch):
    """Sets what the client does. `api` is woken in it."""

    def does(script="", **answer):
        noting = 'pwd > "$HERE/folder"; printf "%s\\n" "$@" > "$HERE/arguments"'
        fleet.program("claude", f"{noting}\n{script}\necho '{json.dumps(ANSWER | answer)}'")

    does()
    monkeypatch.setenv("PATH", f"{fleet.folder}/bin:{os.environ['PATH']}")
    project.add_agent("api", "--client", "claude")
    project.write("cart.py", "one\n")
    return does


def wake(fleet):
    fleet.send("api")
    fleet.settle()
    return fleet.project.json("runs")[-1]


def test_a_client_works_on_its_own_branch_outside_the_checkout(project, fleet, client):
    project.commit()
    client("echo two >> cart.py; echo made > new.py; nafuda remember 'The cart has two lines'")

    run = wake(fleet)

    assert (run["outcome"], run["tokens"], run["cost"]) == ("succeeded", 7, 0.25)
    assert run["branch"] == f"nafuda-task-{run['task']}"
    assert "+two" in run["diff"] and "+made" in run["diff"]
    assert not Path(fleet.lines("folder")[0]).is_relative_to(project.root)
    assert project.git("status", "--short", "--ignored") == ""
    assert project.json("notes", "--agent", "api")[0]["text"] == "The cart has two lines"
    project.git("merge", "nafuda-api")
    assert (project.root / "cart.py").read_text() == "one\ntwo\n"


def test_a_branch_with_no_work_follows_an_amended_commit(project, fleet, client):
    project.commit()
    wake(fleet)
    project.write("cart.py", "amended\n")
    project.git("commit", "--all", "--amend", "--no-edit")

    wake(fleet)

    assert project.git("rev-parse", "nafuda-api") == project.git("rev-parse", "main")


def test_a_project_in_a_subfolder_is_woken_in_that_subfolder(project, fleet, client):
    project.json("init", "services/pay", "--agent", "pay")
    inside = {"cwd": "services/pay"}
    project.json("agent", "add", "api", "--role", "API", "--purpose", "Pay", "--client", "claude", **inside)
    project.commit()
    client("nafuda send human 'From inside'")
    project.json("send", "api", "Look", "--wake", **inside)

    project.json("up", "--until-idle", **inside)

    assert fleet.lines("folder")[0].endswith("/services/pay")
    assert [mail["text"] for mail in project.json("inbox", **inside)] == ["From inside"]


def test_committing_a_runs_work_runs_nothing_that_the_agent_wrote(project, fleet, client):
    project.commit()
    project.git("config", "core.hooksPath", "hooks")
    client(f"mkdir hooks; echo 'touch {fleet.folder}/ran' > hooks/post-commit; chmod +x hooks/*; rm .git")

    assert "post-commit" in wake(fleet)["diff"]
    assert not (fleet.folder / "ran").exists()


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.slow
def test_without_a_commit_a_client_works_in_a_copy_and_leaves_a_patch(project, fleet, client, has_git):
    if not has_git:
        shutil.rmtree(project.root / ".git")
    project.write(".env", "KEY=1\n")
    client("echo two >> cart.py; cp .env seen; nafuda remember 'The cart has two lines'")
    wake(fleet)
    assert (project.root / "cart.py").read_text() == "one\n"
    project.write("later.py", "later\n")

    client("cp later.py new.py")
    run = wake(fleet)

    assert project.json("notes", "--agent", "api")[0]["text"] == "The cart has two lines"
    assert not has_git or project.git("count-objects").startswith("0 objects")
    project.git(*shlex.split(run["output"].partition("To take it: git ")[2].partition("\n")[0]))
    taken = {file.name: file.read_text() for file in project.root.glob("[a-z]*")}
    assert taken == {"cart.py": "one\ntwo\n", "later.py": "later\n", "new.py": "later\n"}
    project.write("cart.py", "one\nreworked\n")
    client("grep reworked cart.py >&2")
    assert wake(fleet)["output"] == "Done\nreworked"


@pytest.mark.sqlite_only
def test_a_copy_has_no_work_of_an_earlier_project_in_the_same_place(project, fleet, client):
    client("touch old.py")
    wake(fleet)
    project.json("init", "--new-id", "--client", "claude")
    project.json("approve", "--yes")

    client("ls >&2")
    listing = wake(fleet)["output"].split()
    assert ("cart.py" in listing, "old.py" in listing) == (True, False)


@pytest.mark.slow
def test_a_copy_lacks_what_git_ignores_and_ends_with_the_first_commit(project, fleet, client):
    project.write(".git/info/exclude", "cart.py\n")
    wake(fleet)
    assert "cart.py" not in os.listdir(fleet.lines("folder")[0])
    project.commit()
    assert wake(fleet)["branch"].startswith("nafuda-task-")


def test_a_project_too_large_to_copy_is_refused_with_the_limit(project, fleet, client):
    os.truncate(project.write("data.bin", ""), 201 * 10**6)
    assert "200 MB" in wake(fleet)["summary"]


def test_the_persons_files_are_used_only_if_they_say_so(project, fleet, client):
    project.configure("[wake]\nworktree = false")
    wake(fleet)
    assert fleet.lines("folder") == [str(project.root)]


def test_a_blocked_prompt_is_no_success(project, fleet, client):
    project.commit()
    client(num_turns=0, result="No identity")
    run = wake(fleet)
    assert (run["outcome"], run["summary"]) == ("failed", "Its prompt was blocked. No identity")
    assert len(fleet.unread("api")) == 1


def test_a_clients_rate_limit_is_known_for_one(project, fleet, client):
    project.commit()
    client(is_error=True, api_error_status=429)
    assert wake(fleet)["outcome"] == "rate_limited"


def test_a_client_may_run_only_commands_that_are_approved_on_this_machine(project, fleet, client, home):
    project.configure('[[audits]]\nname = "lint"\ncommand = "ruff check"\n[wake]\nallow = ["pytest"]')
    project.commit()
    wake(fleet)
    assert {"Bash(ruff check:*)", "Bash(pytest:*)", "dontAsk"} <= {*fleet.lines("arguments")}

    shutil.rmtree(home / "nafuda/approved-commands")
    wake(fleet)
    assert len(fleet.given("api")) == 1 and "'pytest' has not been approved" in fleet.notices()[-1]


def test_an_agent_that_names_no_client_is_woken_in_the_one_it_last_used(project, fleet, client):
    project.commit()
    session = project.session("main")
    session.start(), session.end()
    fleet.send("main")
    fleet.settle()
    assert project.json("runs")[0]["program"] == "claude"


@pytest.mark.parametrize("committed", ["cart.py", "."])
@pytest.mark.slow
def test_a_woken_client_has_the_skills_that_are_not_committed(project, fleet, client, committed):
    project.git("add", committed)
    project.git("commit", "--message", "Begin")
    project.json("skill", "new", "roll-back")
    client("nafuda skill list >&2")

    run = wake(fleet)

    assert "roll-back" in run["output"] and run["diff"] == ""
