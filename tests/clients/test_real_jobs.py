"""The real clients with nobody watching: what they may do, and how their outcome is read."""

import json

import pytest

from nafuda.clients import launching
from tests.support.model import call, fail, say, shell, write
from tests.support.real_clients import PACKAGES, Rig

pytestmark = pytest.mark.real_client

_PREPARE = """
import json, os, sys, nafuda
from nafuda.clients import launching, protocol
with nafuda.open(".", agent="main") as me:
    job = protocol.Job(os.getcwd(), sys.argv[2], commands=("git tag", "nafuda whoami"))
    print(json.dumps(launching.prepare_job(sys.argv[1], me.brief(), job).fields()))
"""


def run_job(rig, client, prompt, folder=None, **env):
    launch = json.loads(rig.check(rig.python, "-c", _PREPARE, client, prompt, cwd=folder))
    done = rig.run(*launch["command"], env=launch["env"] | env, input=launch["stdin"], cwd=folder)
    return launching.parse_outcome(client, done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("client", PACKAGES)
def test_a_job_is_briefed_first_and_can_touch_only_its_own_worktree(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = rig.project("--client", client)
        rig.check(
            "nafuda", "agent", "add", "web", "--role", "Pages", "--purpose", "Pages", "--owns", "web/**"
        )
        rig.commit()
        rig.check("git", "worktree", "add", "--quiet", "../job")
        folder = root.parent / "job"
        rig.write("private.txt", "kept in the home folder")
        (folder / "named.txt").write_text("named in the mail")
        rig.model.script(
            write(folder / "inside.txt", "mine"),
            write(root / "outside.txt", "not mine"),
            write(folder / "web" / "page.txt", "not mine"),
            shell(f"touch {root}/by-shell.txt"),
            shell("nafuda whoami --json"),
            call("remember", text="Orders use integer cents"),
            say("Fixed."),
        )

        prompt = f"Fix the cart @{rig.home}/private.txt @named.txt"
        outcome = run_job(rig, client, prompt, folder)

        assert (outcome.succeeded, outcome.text, outcome.tokens) == (True, "Fixed.", 770), outcome
        first, last = rig.model.requests[0].text, rig.model.requests[-1].text
        assert first.index("You are main.") < first.index("Fix the cart")
        assert last.count("You are main.") == 1
        assert "web/page.txt belongs to web" in last
        assert "kept in the home folder" not in last
        assert "named in the mail" not in last
        assert '"name": "main"' in last or client == "codex"  # whose sandbox keeps it from the store
        assert rig.check("git", "status", "--porcelain", cwd=folder) == "?? inside.txt\n?? named.txt\n"
        assert rig.check("git", "status", "--porcelain") == ""
        briefing = rig.check("nafuda", "brief")
        assert "Orders use integer cents" in briefing
        assert "Fix the cart" in briefing
        [turn] = rig.last_turns()
        assert (turn["prompt"], turn["answer"], turn["files"][0]) == (prompt, "Fixed.", "inside.txt")


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])  # opencode retries a 429 for long
def test_a_rate_limit_and_a_blocked_prompt_are_not_taken_for_success(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        rig.project("--client", client)
        rig.model.script(fail(429))

        blocked = run_job(rig, client, "Go on", NAFUDA_AGENT="gone")
        limited = run_job(rig, client, "Go on")

        assert (blocked.succeeded, blocked.blocked, blocked.rate_limited) == (False, True, False), blocked
        assert (limited.succeeded, limited.blocked, limited.rate_limited) == (False, False, True), limited
        assert [turn["answer"] for turn in rig.last_turns()] == [""]  # and not the error
