"""Installed outside the checkout, as its users install it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import tools

ROOT = Path(__file__).parents[1]


def from_wheel(folder):
    tools.run(tools.UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def from_git(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
@pytest.mark.slow
def test_an_installed_copy_briefs_tomorrows_session(tmp_path, source):
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    install = [tools.UV, "tool", "install", "--quiet", source(tmp_path)]
    subprocess.run(install, env={**tools.REAL_ENVIRONMENT, **places}, check=True)
    project = tmp_path / "shop"
    project.mkdir()

    def run(command, stdin=""):
        environment = {**os.environ, "PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
        options = {"cwd": project, "env": environment, "input": stdin, "text": True, "capture_output": True}
        return subprocess.run(command, shell=True, check=True, **options).stdout

    assert "You are main" in run("nafuda init --client claude --client opencode")
    run("nafuda agent add writer --like docs && NAFUDA_AGENT=main nafuda remember 'Orders use cents'")
    hooks = json.loads((project / ".claude/settings.local.json").read_text())["hooks"]
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(project), "source": "startup"}
    assert "Orders use cents" in run(hooks["SessionStart"][0]["hooks"][0]["command"], json.dumps(payload))
    assert "Orders use cents" in run("nafuda recall order")
