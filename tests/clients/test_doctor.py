import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nafuda.clients import CLIENTS, load
from nafuda.store.database import sqlite_path

pytestmark = pytest.mark.sqlite_only
SETTINGS = ".claude/settings.local.json"


def failures(project):
    result = project.run("doctor", "--json")
    failed = [finding["message"] for finding in result.json["findings"] if finding["level"] == "failed"]
    assert result.code == (1 if failed else 0)
    return " ".join(failed)


@pytest.mark.slow
def test_every_wired_hook_is_run_and_leaves_nothing_behind(project):
    project.json("init", *(word for name in CLIENTS for word in ("--client", name)))

    findings = project.json("doctor")["findings"]

    assert {finding["check"] for finding in findings if finding["level"] == "ok"} >= {*CLIENTS, "mcp"}
    assert project.json("notes", "--all") == []
    with closing(sqlite3.connect(sqlite_path())) as store:
        assert store.execute("SELECT COUNT(*) FROM sessions").fetchone() == (0,)


def test_a_changed_command_is_reported_and_never_run(project):
    project.json("init", "--client", "claude")
    path = project.root / SETTINGS
    path.write_text(path.read_text().replace('"command": "', '"command": "touch ran; '))

    assert "nafuda init --client claude" in failures(project)
    assert not (project.root / "ran").exists()
    project.json("init", "--client", "claude")
    assert "touch" not in path.read_text()


def test_a_settings_file_that_has_gone_is_missed(project):
    project.json("init", "--client", "gemini")
    (project.root / ".gemini/settings.json").unlink()

    assert ".gemini/settings.json" in failures(project)
    project.json("uninstall")
    assert failures(project) == ""


@pytest.mark.slow
def test_hooks_that_are_switched_off_are_noticed(project):
    project.json("init", "--client", "claude")
    project.write(".claude/settings.json", json.dumps({"disableAllHooks": True}))

    assert "disableAllHooks" in failures(project)


def test_a_setting_of_an_unexpected_type_is_left_to_its_client(project):
    project.write(".gemini/settings.json", json.dumps({"hooksConfig": {"disabled": True}}))
    project.json("init", "--client", "gemini")

    assert list(load("gemini").find_problems(str(project.root))) == []


def test_a_change_that_waits_for_approval_is_a_warning(project):
    project.write(".nafuda/rules.md", "Never deploy on Fridays\n")

    result = project.run("doctor")

    assert result.code == 0
    assert ".nafuda/rules.md. Run `nafuda approve`." in result.out


def test_a_client_newer_than_the_tested_release_is_a_warning(project, tmp_path, monkeypatch):
    printed = {
        "claude": "2.1.1000 (Claude Code)",
        "codex": f"codex-cli {load('codex').TESTED_VERSION}",
        "gemini": "0.9.0",
        "opencode": "no version",
    }
    for name, text in printed.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{text}'\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")

    [newer] = [it for it in project.json("doctor")["findings"] if "newer than any tested" in it["message"]]

    assert (newer["check"], newer["level"], "2.1.1000" in newer["message"]) == ("claude", "warning", True)


def test_the_manual_names_the_tested_releases():
    manual = " ".join((Path(__file__).parents[2] / "docs/clients.md").read_text().split())

    assert all(f"{client.TITLE} {client.TESTED_VERSION}" in manual for client in map(load, CLIENTS))


@pytest.mark.parametrize(
    ("client", "path", "text", "cause"),
    [
        ("claude", SETTINGS, "// mine\n{}", "comments"),
        ("claude", ".mcp.json", "{/* none */}", "comments"),
        ("codex", ".codex/hooks.json", "\ufeff{}", "a byte order mark"),
    ],
)
def test_a_file_that_its_client_cannot_read_is_reported(project, client, path, text, cause):
    project.write(path, text)

    assert f"{path}, since it has {cause}" in project.run("init", "--client", client).out
    assert f"{path}, since it has {cause}" in failures(project)
