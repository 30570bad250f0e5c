"""Wiring that an earlier release wrote."""

import json
from pathlib import Path

import pytest

from nafuda.base.events import WIRED_VARIABLE
from nafuda.clients import CLIENTS, install
from nafuda.clients.settings import own_hooks
from nafuda.hook import warm_server
from tests.support.hooks import Hooks, context, notice

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]
RELEASED = Path(__file__).parents[1] / "data/wiring"
EVERY_CLIENT = [word for name in CLIENTS for word in ("--client", name)]
HOOK_FILES = (".claude/settings.local.json", ".codex/hooks.json", ".gemini/settings.json")


@pytest.fixture(autouse=True)
def released_wiring(project):
    project.json("init", *EVERY_CLIENT)  # which has git ignore the files
    for file in (file for file in RELEASED.rglob("*") if file.is_file()):
        name = str(file.relative_to(RELEASED)).replace("dot-", ".")
        project.write(name, file.read_text().replace("/usr/bin/nafuda", install.nafuda_command()[0]))


def hooks_in(project):
    files = (json.loads((project.root / name).read_text()) for name in HOOK_FILES)
    return [hook for settings in files for hook in own_hooks(settings["hooks"])]


def asks_for_init(project):
    result = project.run("doctor", "--json")
    assert result.code == 0, result.out
    return [it["check"] for it in result.json["findings"] if "newer wiring" in it["message"]]


def test_init_adds_hooks_beside_the_released_ones_and_uninstall_removes_all(project):
    released = hooks_in(project)
    assert asks_for_init(project) == list(CLIENTS)
    assert "nafuda init --client claude" in project.run("approve").out

    project.json("init", *EVERY_CLIENT)

    assert [hook for hook in hooks_in(project) if hook in released] == released
    assert asks_for_init(project) == project.json("approve")["warnings"] == []
    assert "nafuda init" not in notice(*Hooks(project, "claude").open("--via", "project"))
    project.json("uninstall")
    assert not any(install.is_installed(str(project.root), name) for name in CLIENTS)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_session_is_briefed_and_told_if_a_feature_needs_init(project, client):
    outputs = Hooks(project, client).open("--via", "project")

    assert "You are main." in context(*outputs)
    assert f"nafuda init --client {client}" in notice(*outputs)


def test_a_run_that_brings_its_own_wiring_is_not_told(project):
    assert "nafuda init" not in notice(
        *Hooks(project, "claude").open("--via", "project", env={WIRED_VARIABLE: "1"})
    )


def test_sessions_are_told_for_a_week_only(project, clock):
    with warm_server.serving(str(project.root)):
        assert "nafuda init" in notice(
            Hooks(project, "claude").send("SessionStart.startup", "--via", "project")
        )
        clock.advance(days=8)
        assert "nafuda init" not in notice(
            Hooks(project, "claude", "two").send("SessionStart.startup", "--via", "project")
        )


def test_a_hook_of_the_persons_own_does_not_stand_in_for_nafudas(project):
    settings = json.loads((project.root / HOOK_FILES[0]).read_text())
    settings["hooks"]["PostCompact"] = [{"hooks": [{"type": "command", "command": "say compacted"}]}]
    project.write(HOOK_FILES[0], json.dumps(settings))

    assert "claude" in asks_for_init(project)


def test_a_server_entry_without_an_added_option_asks_for_init(project):
    released = (project.root / ".codex/config.toml").read_text()
    project.json("init", *EVERY_CLIENT)
    project.write(".codex/config.toml", released)

    assert asks_for_init(project) == ["codex"]
