"""A CI job, an editor's agent and a review bot, each in a network of its own that reaches only the server."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support import tools
from tests.support.real_clients import Rig
from tests.support.sandbox import Sandbox

pytestmark = [
    pytest.mark.real_client,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can join network namespaces with a cable"),
]
EXAMPLES = Path(__file__).parents[2] / "examples"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def cable(server, machine, number):
    """Join the two, and give the server's address as that machine sees it."""
    ip = tools.debian("iproute2", provides="ip")
    server.check(
        ip, "link", "add", f"to{number}", "type", "veth", "peer", "name", "eth0", "netns", machine.pid
    )
    for end, device, host in ((server, f"to{number}", 1), (machine, "eth0", 2)):
        commands = f"address add 10.0.{number}.{host}/30 dev {device}\nlink set {device} up\n"
        assert end.run(ip, "-batch", "-", input=commands).returncode == 0
    return f"10.0.{number}.1"


def prompt(session, text):
    session.stdin.write(json.dumps({"type": "user", "message": {"role": "user", "content": text}}) + "\n")
    session.stdin.flush()
    assert any(json.loads(line)["type"] == "result" for line in session.stdout)


@pytest.mark.slow
def test_all_three_share_one_record(tmp_path):
    tools.debian("curl", provides="curl")
    with ExitStack() as stack:
        server = stack.enter_context(Rig(tmp_path / "server"))
        editor = stack.enter_context(Rig(tmp_path / "editor", "claude"))
        ci, bot = (stack.enter_context(Sandbox(tmp_path / name)) for name in ("ci", "bot"))
        origin = server.project()
        serving = server.start("nafuda", "serve", "--host", "0.0.0.0", "--json", **PIPES)
        holders = ((ci, ["ci"]), (editor, ["main"]), (bot, ["review-bot", "--read-only"]))
        for number, (machine, holder) in enumerate(holders):
            machine.env["NAFUDA_URL"] = f"http://{cable(server, machine, number)}:8737"
            machine.env["NAFUDA_TOKEN"] = server.check("nafuda", "token", "add", *holder).strip()
        assert json.loads(serving.stdout.readline()) == {"url": "http://0.0.0.0:8737"}

        following = bot.start(sys.executable, EXAMPLES / "review_bot.py", **PIPES)
        editor.check("git", "clone", "--quiet", origin, "shop")
        editor.cwd /= "shop"
        editor.check("nafuda", "init", "--client", "claude")
        streaming = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
        session = editor.start("claude", "--permission-mode", "manual", "-p", *streaming, **PIPES)
        prompt(session, "Good morning")
        assert "You are main." in editor.model.requests[-1].text
        assert "4f9d2c1" not in editor.model.requests[-1].text

        step = yaml.safe_load((EXAMPLES / "ci-job.yml").read_text())["jobs"]["tests"]["steps"][-1]
        run = {"CI": "true", "GITHUB_SHA": "4f9d2c1", "GITHUB_RUN_ID": "12", "GITHUB_RUN_ATTEMPT": "1"}
        written = json.loads(ci.run("bash", "-e", "-c", step["run"], env=run).stdout)

        prompt(session, "What is next?")
        (line,) = (each for each in editor.model.requests[-1].text.splitlines() if "4f9d2c1" in each)
        assert "service:ci] The tests fail on main at 4f9d2c1" in line
        assert json.loads(following.stdout.readline()) == {
            "id": written["id"],
            "state": "live",
            "text": "The tests fail on main at 4f9d2c1",
            "written_by": {"type": "service", "name": "ci"},
        }
        assert not (editor.home / "nafuda/store.db").exists()
        serving.terminate()
        serving.wait(timeout=5)  # although the bot is still listening
