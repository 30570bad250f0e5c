"""nafuda's line in Claude Code's status bar."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.sqlite_only
LOCAL = ".claude/settings.local.json"
THEIRS = {"statusLine": {"type": "command", "command": "date; /usr/bin/nafuda statusline"}}


def local_settings(project):
    return json.loads((project.root / LOCAL).read_text())


def test_it_shows_the_sessions_agent_and_its_mail(project):
    project.add_agent("api")
    session = project.session("api")
    session.start()
    project.json("send", "api", "One")
    project.json("send", "api", "Two")
    payload = json.dumps({"session_id": session.id, "cwd": str(project.root)})

    assert project.run("statusline", stdin=payload).out == "api · 2 unread\n"
    assert project.json("statusline", stdin=payload) == {
        "agent": "api",
        "unread": 2,
        "needs_you": 0,
        "ready": 0,
    }


def test_it_counts_the_tasks_that_wait_for_the_person(project, fleet):
    project.json("stop", fleet.send("main")["task"])

    assert project.run("statusline").out == "main · 1 unread · 1 task needs you\n"


@pytest.mark.parametrize(
    "payload",
    ["", "[1]", '{"cwd": 3, "session_id": "\\u0000"}', b"\xff{", pytest.param("[" * 100_000, id="deep")],
)
def test_broken_input_gives_the_folders_agent(project, payload):
    assert project.run("statusline", stdin=payload).out == "main\n"


def test_it_is_silent_outside_a_project(project, tmp_path_factory):
    result = project.run("statusline", stdin=json.dumps({"cwd": str(tmp_path_factory.mktemp("other"))}))

    assert (result.code, result.out, result.err) == (0, "", "")


def test_it_is_offered_then_installed_on_request_and_removed(project):
    assert "nafuda init --statusline" in project.run("init", "--client", "claude").out
    assert "statusLine" not in local_settings(project)

    project.json("init", "--statusline")
    assert "--statusline" not in project.run("init", "--client", "claude").out
    assert local_settings(project)["statusLine"]["command"].endswith("nafuda statusline")

    project.write(LOCAL, json.dumps(local_settings(project) | {"model": "opus"}))
    project.json("uninstall")
    assert local_settings(project) == {"model": "opus"}


@pytest.mark.parametrize("layer", [LOCAL, ".claude/settings.json", "~/.claude/settings.json"])
def test_the_persons_own_is_never_replaced_hidden_or_removed(project, layer):
    theirs = project.write(Path(os.path.expanduser(layer)), json.dumps(THEIRS))

    assert "Your own status line was kept" in project.run("init", "--statusline").out
    assert local_settings(project).get("statusLine") == (THEIRS["statusLine"] if layer == LOCAL else None)

    theirs.write_text(theirs.read_text() + "\n")
    project.json("uninstall")
    assert json.loads(theirs.read_text()) == THEIRS
