"""Opening tasks, their states, and what a person can do with one."""

import json
import subprocess

import pytest

from nafuda.backend.connection import connect
from tests.support.fleet import in_turn, is_alive, quietly, until, wait_for
from tests.support.project import NAFUDA

pytestmark = pytest.mark.usefixtures("api")
FIELDS = "id title state reason asked_by agents branch base summary cost_usd created_at ended_at"


def states(project):
    return [task["state"] for task in project.json("task", "list", "--all")]


def test_only_a_waking_message_opens_a_task(project, fleet):
    assert project.json("send", "api", "News")["task"] is None
    assert project.json("send", "human", "News", "--wake", by="api")["task"] is None
    sent = fleet.send("api", "Fix the cart\nIt is slow")

    [task] = project.json("task", "list")

    assert task.keys() >= set(FIELDS.split())
    shown = [task[name] for name in ("id", "title", "state", "asked_by", "agents", "base", "branch")]
    assert shown == [sent["task"], "Fix the cart", "waiting", "human", ["api"], "main", None]
    assert "nafuda up" in task["reason"] and sent["task"] in project.run("status").out


@pytest.mark.slow
def test_each_task_has_its_own_run_and_branch(project, fleet):
    fleet.program("api", 'ls api > "$HERE/seen"; touch api/$NAFUDA_RUN')
    project.json("send", "api", "For your information")
    fleet.send("api", "First"), fleet.send("api", "Second")
    fleet.settle()

    first, second = fleet.given("api")
    assert "> For your information" in first and "> Second" not in first and "> First" not in second
    assert fleet.lines("seen") == ["cart.py"] and states(project) == ["ready", "ready"]


@pytest.mark.slow
def test_a_task_waits_for_those_before_it_and_is_cut_after_them(project, fleet):
    first = fleet.work("api", "echo two > api/cart.py")
    fleet.program("api", "cat api/cart.py")
    second = fleet.send("api", "Next", "--after", first["id"])["task"]
    assert fleet.settle()["runs"] == 0 and first["id"] in fleet.task(second)["reason"]

    project.git("merge", first["branch"])
    fleet.settle()

    assert states(project) == ["landed", "done"] and fleet.task(second)["summary"] == "two"


def test_a_task_that_waits_for_a_dropped_one_needs_the_person(project, fleet):
    first = fleet.send("api")["task"]
    second = fleet.send("api", "Next", "--after", first)["task"]

    project.json("task", "drop", first)

    [notice] = fleet.notices()
    assert states(project) == ["dropped", "needs_you"] and second in notice and fleet.settle()["runs"] == 0
    assert project.json("task", "retry", second)["state"] == "waiting"


@pytest.mark.sqlite_only
def test_bad_use_is_refused_and_changes_nothing(project, fleet):
    done = fleet.work(
        "api", "nafuda send main Next --wake --after $(nafuda task list --json | cut -c10-21); echo $?"
    )
    assert done["summary"] == "2"
    for code, command in [
        (2, ["send", "api", "Next", "--wake", "--after", "tnone"]),
        (2, ["send", "api", "Next", "--after", done["id"]]),
        (2, ["task", "show", "tnone"]),
        (2, ["stop", "nothing"]),
        (2, ["runs", "--follow"]),
        (1, ["task", "retry", done["id"]]),
        (1, ["task", "drop", done["id"]]),
        (1, ["stop", done["id"]]),
        (1, ["stop", done["runs"][0]["id"]]),
    ]:
        assert project.run(*command).code == code, command
    for command in (["task", "drop"], ["task", "retry"], ["stop"], ["task", "show"]):
        assert project.run(*command, done["id"], by="main").code == 4
    assert states(project) == ["done"] and project.json("task", "list", "--all", by="main") == []


def test_a_waking_reply_to_an_ended_task_opens_a_new_one(project, fleet):
    ended = fleet.work("api", "echo It is 42")
    [notice] = project.json("inbox")
    assert project.json("reply", notice["id"], "Thanks")["task"] is None

    again = project.json("reply", notice["id"], "Now double it", "--wake")
    fleet.settle()

    assert again["task"] not in (None, ended["id"]) and "It is 42" in fleet.given("api")[1]


@pytest.mark.sqlite_only
def test_an_agents_own_message_is_the_one_message_and_can_be_dismissed(project, fleet):
    task = fleet.work("api", f"echo two > api/cart.py; {quietly('send human Fixed')}")
    assert (task["state"], fleet.notices()) == ("needs_you", ["Fixed"])
    assert "dismiss" in project.run("task", "retry", task["id"]).err
    assert project.json("task", "dismiss", task["id"])["state"] == "ready" and fleet.notices() == []


def test_a_task_that_an_open_session_handles_is_done(project, fleet):
    session = project.session("api")
    session.start()
    sent = fleet.send("api")
    project.json("reply", sent["id"], "I have fixed it", env=session.env)
    assert states(project) == ["done"] and fleet.notices() == ["I have fixed it"]


@pytest.mark.sqlite_only
def test_a_task_of_a_retired_agent_needs_the_person_and_its_work_is_listed(project, fleet):
    ready = fleet.work("api", "touch api/new")
    fleet.send("api")
    retired = project.run("agent", "retire", "api").out
    assert states(project) == ["ready", "needs_you"] and ready["branch"] in retired

    project.json("task", "drop", ready["id"])
    assert project.git("branch", "--format=%(refname:short)") == "main\n"


@pytest.mark.slow
@pytest.mark.parametrize("by", ["id", "task"])
def test_stop_ends_one_run_and_keeps_its_work(project, fleet, by):
    fleet.program("api", in_turn('touch api/half; echo $$ > "$HERE/pid"; sleep 60', "ls api"))
    fleet.agent("other", wait_for("go"))
    task = fleet.send("api")["task"]
    fleet.send("other")
    waker = fleet.start()
    [pid] = until(lambda: fleet.given("other") and fleet.lines("pid"))

    project.json("stop", project.json("runs", "--agent", "api")[0][by])

    assert not is_alive(pid) and sorted(fleet.outcomes()) == ["running", "stopped"] and waker.poll() is None
    assert (fleet.task(task)["state"], fleet.task(task)["files"]) == ("needs_you", ["api/half"])
    project.json("task", "retry", task)
    assert until(lambda: fleet.task(task)["summary"]) == "cart.py\nhalf"


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_dropping_a_running_task_stops_it_and_leaves_nothing(project, fleet):
    fleet.program("api", 'touch api/half; touch "$HERE/begun"; sleep 60')
    task = fleet.send("api")["task"]
    fleet.start()
    until((fleet.folder / "begun").exists)

    project.json("task", "drop", task)

    until(lambda: task not in project.git("branch") + project.git("worktree", "list"))
    assert (fleet.outcomes(), fleet.unread("api"), fleet.notices()) == (["stopped"], [], [])


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_the_work_of_a_first_run_whose_waker_died_can_be_landed(project, fleet):
    fleet.program("api", 'touch api/half "$HERE/begun"; sleep 60')
    task = fleet.send("api")["task"]
    waker = fleet.start()
    until((fleet.folder / "begun").exists)
    waker.kill(), waker.wait()

    project.json("stop", task)
    project.json("land", task)

    assert (project.root / "api/half").exists()


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_follow_shows_a_run_as_it_happens(project, fleet):
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "pytest -q"}}
    line = json.dumps({"type": "assistant", "message": {"content": [call]}})
    claude = fleet.folder / "bin/claude"
    claude.write_text(claude.read_text().replace("\n", f"\necho '{line}'\n", 1))
    fleet.program("api", f"{wait_for('go')}; echo Fixed")
    fleet.send("api")
    fleet.start()
    [run] = until(lambda: project.json("runs"))

    with subprocess.Popen(
        [NAFUDA, "runs", run["id"], "--follow"], stdout=subprocess.PIPE, text=True
    ) as follower:
        assert "pytest -q" in follower.stdout.readline()
        fleet.touch("go")
        assert "succeeded. Fixed" in follower.stdout.read()


@pytest.mark.slow
def test_a_task_stops_at_its_money_and_the_client_is_told_what_is_left(project, fleet):
    project.configure("[wake]\nusd_per_task = 0.4")
    task = fleet.work("api", "touch api/$NAFUDA_RUN")["id"]
    for _ in range(2):
        project.json("reply", task, "More")
        fleet.settle()

    limits = [words[words.index("--max-budget-usd") + 1] for words in fleet.arguments("api")]
    assert [float(limit) for limit in limits] == [0.4, 0.15]
    assert "wake.usd_per_task" in fleet.notices()[-1] and project.run("task", "retry", task).code == 1
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text().replace("0.4", "2"))
    project.json("approve", "--yes")
    assert fleet.settle()["runs"] == 1 and states(project) == ["ready"]


@pytest.mark.slow
def test_a_days_money_holds_tasks_until_there_is_more(project, fleet, clock):
    project.configure("[wake]\nusd_per_day = 0.25")
    fleet.send("api"), fleet.send("api")
    fleet.settle(), fleet.settle()
    assert states(project) == ["done", "waiting"] and fleet.state("api") == "spent"
    assert sum("wake.usd_per_day" in notice for notice in fleet.notices()) == 1
    clock.advance(hours=25)
    assert fleet.settle()["runs"] == 1


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_run_that_timed_out_records_the_cost_that_its_client_reports_when_interrupted(project, fleet):
    project.configure('[wake]\nrun_limit = "1s"')
    result = json.dumps({"type": "result", "is_error": True, "total_cost_usd": 0.5})
    (fleet.folder / "result").write_text(result)
    (fleet.folder / "bin/claude").write_text(
        f"#!/bin/sh\ntrap 'cat {fleet.folder}/result; exit' INT; sleep 60"
    )
    task = fleet.send("api")["task"]
    fleet.settle()
    assert (fleet.outcomes(), fleet.task(task)["cost_usd"]) == (["timed_out"], 0.5)


@pytest.mark.sqlite_only
def test_a_run_that_the_client_ended_at_its_own_limit_is_not_tried_again(project, fleet, clock):
    result = {"type": "result", "subtype": "error_max_budget_usd", "is_error": True, "total_cost_usd": 0.96}
    (fleet.folder / "bin/claude").write_text(f"#!/bin/sh\necho '{json.dumps(result)}'; exit 1")
    task = fleet.send("api")["task"]
    for _ in range(2):
        fleet.settle()
        clock.advance(hours=1)
    assert (fleet.outcomes(), fleet.task(task)["cost_usd"], states(project)) == (
        ["failed"],
        0.96,
        ["needs_you"],
    )


@pytest.mark.parametrize(
    "line", ['usd_per_day = "5"', "usd_per_task = -1", 'copy = ["../.env"]', 'setup = "a \'b"']
)
@pytest.mark.sqlite_only
def test_a_bad_setting_is_refused_with_its_line(project, line):
    config = project.root / ".nafuda/config.toml"
    config.write_text(f"{config.read_text()}[wake]\n{line}\n")
    refused = project.run("approve", "--yes")
    assert refused.code == 2 and f"line {len(config.read_text().splitlines())}" in refused.err


def test_waking_mail_from_before_tasks_gets_one_when_it_runs(project, fleet):
    fleet.send("api")
    with connect() as backend, backend.db.transaction(write=True):
        backend.db.execute("UPDATE messages SET task = NULL, awaits_answer = 0")
        backend.db.execute("DELETE FROM tasks")
    fleet.settle()
    assert states(project) == ["done"]


@pytest.mark.parametrize("changed", [["main", "Ship it"], ["api", "Do not ship it"]])
@pytest.mark.sqlite_only
def test_an_id_that_was_used_for_another_message_says_that_nothing_was_sent(project, changed):
    project.json("send", "api", "Ship it", "--id", "1")
    said = project.run("send", *changed, "--id", "1").out
    assert "was not sent" in said and 'to api: "Ship it"' in said and "Sent" not in said
    assert project.json("send", *changed, "--id", "1")["duplicate"]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_the_diffs_of_commands_that_ran_at_once_name_each_other(project, fleet):
    fleet.agent("one", f'touch a "$HERE/a"; {wait_for("b")}')
    fleet.agent("two", f'touch b "$HERE/b"; {wait_for("a")}')
    fleet.send("one"), fleet.send("two")
    fleet.settle()
    one, two = project.json("runs")
    assert two["id"] in one["diff"].split("\n")[0] and one["id"] in two["diff"].split("\n")[0]


@pytest.mark.sqlite_only
def test_an_erased_note_is_gone_from_all_that_a_task_has_recorded(project, fleet, api, home):
    note = api.remember("The vendor contact is Priya Raman")
    project.configure("[land]\ncheck = [\"sh -c '! cat api/contact'\"]")
    task = fleet.work("api", f"echo {note.text} | tee api/contact", note.text)
    assert project.run("land", task["id"]).code == 1 and "Priya" in str(fleet.task(task["id"])["checks"])

    project.json("forget", note.key, "--erase", "--agent", "api")

    assert b"Priya" not in b"".join(file.read_bytes() for file in home.glob("nafuda/store.db*"))


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.parametrize("is_dropped", [False, True])
def test_the_turns_of_a_dropped_task_are_not_recalled_unasked(project, fleet, is_dropped):
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "Which queue should the invoice worker use?"}
    stop = {
        "hook_event_name": "Stop",
        "last_assistant_message": "We decided that the invoice worker uses the beanstalk queue.",
    }
    hooks = [
        f"echo '{json.dumps(each | {'session_id': 'woken', 'cwd': ''})}' | nafuda hook claude"
        for each in (prompt, stop)
    ]
    task = fleet.work("api", f"({'; '.join(hooks)}) >/dev/null; touch api/queue")
    project.json(*(["task", "drop"] if is_dropped else ["land"]), task["id"])

    session = project.session("api")
    session.start()

    assert (
        "beanstalk" in session.prompt("Which queue did we decide the invoice worker uses?").context
    ) != is_dropped
