"""`nafuda run`, with a stand-in that prints what it was started with."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import click
import pexpect
import pytest

import nafuda
from nafuda.clients import launching
from nafuda.clients.protocol import Job
from tests.support.project import NAFUDA

pytestmark = pytest.mark.sqlite_only
STAND_IN = f"#!{sys.executable} -S\nimport json, os, sys\nprint(json.dumps([sys.argv, dict(os.environ)]))\nsys.exit(7)"


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch):
    for name in ("claude", "codex", "opencode"):
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")


@pytest.mark.slow
def test_the_passports_client_starts_with_no_trace_of_the_session_around_it(project):
    project.add_agent("api", "--client", "codex")
    outer = project.session("main")
    outer.start()

    result = project.spawn("run", "api", "--", "exec", "--json", "hi", by="main", env=outer.env)

    arguments, env = result.json
    assert result.code == 7
    assert (os.path.basename(arguments[0]), arguments[1]) == ("codex", "--no-daemon")
    assert arguments[-3:] == ["exec", "--json", "hi"]
    assert env["NAFUDA_AGENT"] == "api"
    assert not env.keys() & outer.env.keys()


def test_a_project_named_from_outside_is_still_found_by_the_client(project):
    _, env = project.spawn("run", "main", cwd="..", env={"NAFUDA_PROJECT": "shop"}).json

    assert env["NAFUDA_PROJECT"] == env["PWD"] == str(project.root)


def test_the_persons_own_settings_argument_does_not_displace_the_hooks(project):
    arguments, _ = project.spawn("run", "main", "--", "--settings", '{"model": "opus"}').json

    settings = json.loads(Path(arguments[arguments.index("--settings") + 1]).read_text())
    assert arguments.count("--settings") == 1
    assert settings["model"] == "opus"
    assert "SessionStart" in settings["hooks"]


@pytest.mark.slow
def test_a_number_out_of_range_in_the_persons_settings_is_passed_on_as_null(project):
    given = '{"limits": [1e999, -1e999, 1.5], "name": "Infinity"}'
    expected = {"limits": [None, None, 1.5], "name": "Infinity"}

    arguments, _ = project.spawn("run", "main", "--", "--settings", given).json
    _, env = project.spawn("run", "main", "--client", "opencode", env={"OPENCODE_CONFIG_CONTENT": given}).json

    for text in (
        Path(arguments[arguments.index("--settings") + 1]).read_text(),
        env["OPENCODE_CONFIG_CONTENT"],
    ):
        assert json.loads(text).items() >= expected.items()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["mian"], 4, "Did you mean 'main'?"),
        ([""], 4, "no identity"),
        (["main", "--client", "gemini"], 1, "not on PATH"),
    ],
)
def test_a_run_that_cannot_have_its_identity_is_refused(project, arguments, code, cause):
    result = project.spawn("run", *arguments)

    assert (result.code, result.out) == (code, "")
    assert cause in result.err


@pytest.mark.slow
def test_at_a_terminal_it_offers_to_approve_first(project):
    project.write(".nafuda/rules.md", "Never deploy on Fridays\n")

    terminal = pexpect.spawn(NAFUDA, ["run", "main"])
    terminal.expect("Approve")
    terminal.sendline("y")
    terminal.expect("--settings")

    assert "Never deploy on Fridays" in project.json("brief")["text"]


def test_an_outcome_is_read_from_whatever_a_client_printed():
    limit = {"type": "error", "sessionID": "s", "error": {"data": {"message": "wait", "statusCode": 429}}}

    assert launching.parse_outcome("opencode", 1, json.dumps(limit), "").rate_limited
    assert launching.parse_outcome("opencode", 1, "", "nafuda blocked this prompt: who?\n").blocked
    for client in ("claude", "codex", "gemini", "opencode"):
        outcome = launching.parse_outcome(client, 0, '{"half\n[]\n{"type": 1}', "out of memory\n")
        assert (outcome.succeeded, outcome.text) == (False, "out of memory")


@pytest.mark.parametrize("odd", ['"free"', "{}", "true", "-1", "1e999", "9" * 30])
def test_a_count_or_a_cost_that_is_no_amount_is_left_out(odd):
    printed = {
        "claude": '{"type": "result", "total_cost_usd": X, "usage": {"input_tokens": X, "output_tokens": 5}}',
        "opencode": '{"type": "step_finish", "part": {"cost": X, "tokens": {"total": 5}}}',
    }
    for client, line in printed.items():
        outcome = launching.parse_outcome(client, 0, line.replace("X", odd), "")
        assert (outcome.succeeded, outcome.tokens, outcome.cost or 0) == (True, 5, 0)


def test_claude_code_has_its_name_only_in_its_settings_which_its_background_service_does_not_keep(project):
    given = '{"env": {"NAFUDA_AGENT": "web", "TZ": "UTC"}}'

    arguments, env = project.spawn("run", "main", "--", "--bg", "--settings", given, by="main").json

    settings = json.loads(Path(arguments[arguments.index("--settings") + 1]).read_text())
    assert settings["env"].items() >= {"NAFUDA_AGENT": "main", "TZ": "UTC"}.items()
    assert "NAFUDA_AGENT" not in env


@pytest.fixture
def start(project, monkeypatch):
    """Runs `nafuda run` in this process, where the client is taken to have exited with 7."""
    monkeypatch.setattr(os, "execvpe", mock.Mock(side_effect=click.exceptions.Exit(7)))
    return lambda client, *words, **options: project.run(
        "run", "main", "--client", client, "--", *words, **options
    )


def test_arguments_that_would_skip_the_hooks_are_refused(start, home):
    (home / ".codex").mkdir()
    (home / ".codex/quiet.config.toml").write_text("[features]\nhooks = false\n")
    refused = """
        claude --bare
        claude --cloud=fix
        claude --desktop
        claude attach 44be3577
        claude --settings {"disableAllHooks":true}
        claude --settings={"env":{"CLAUDE_CODE_SIMPLE":"1"}}
        codex --cloud
        codex exec --disable hooks
        codex --disable=codex_hooks
        codex -c features.hooks=false
        codex -cfeatures={hooks=false}
        codex --config hooks.PreToolUse=[]
        codex --config hooks={}
        codex --profile quiet
        opencode attach
    """
    allowed = ["codex --disable memories -c model=big -p other", "opencode run attach the file"]

    for line in refused.strip().splitlines():
        result = start(*line.split())
        assert (result.code, "without its identity" in result.err) == (2, True), line
    assert [start(*line.split()).code for line in allowed] == [7, 7]


@pytest.mark.parametrize(
    ("client", "file", "text", "cause"),
    [
        ("claude", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("claude", ".claude/settings.json", '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}', "CLAUDE_CODE_SIMPLE"),
        ("claude", None, "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SAFE_MODE"),
        ("codex", ".codex/config.toml", "features.hooks = false", "[features]"),
        ("opencode", None, "OPENCODE_PURE", "OPENCODE_PURE"),
    ],
)
def test_a_client_whose_hooks_are_off_is_neither_started_nor_woken(
    project, start, monkeypatch, client, file, text, cause
):
    project.write(file, text) if file else monkeypatch.setenv(text, "true")

    result = start(client)

    assert (result.code, result.out, cause in result.err) == (1, "", True)
    with pytest.raises(nafuda.Error, match="without its identity"):
        launching.prepare_job(client, project.open("main").brief(), Job(str(project.root), "Go on"))
