"""The real clients with nobody watching: what they may do, and how their outcome is read."""

import json
import os
from unittest import mock

import pytest

from nafuda.clients import launching
from tests.support.model import Step, call, edit, fail, say, shell, write
from tests.support.real_clients import PACKAGES, Rig

pytestmark = pytest.mark.real_client

_PREPARE = """
import json, os, sys, nafuda
from nafuda.clients import launching, protocol
with nafuda.open(".", agent="main") as me:
    job = protocol.Job(os.getcwd(), **json.loads(sys.argv[2]))
    print(json.dumps(launching.prepare_job(sys.argv[1], me.brief().replace(agent=sys.argv[3]), job).fields()))
"""
CHECKS = ["sh -c 'test -d src && touch by-sh.txt'", "git tag 'checked(1)'"]
_REPLACE = {"file_path": "a.txt", "old_string": "theirs", "new_string": "mine", "instruction": "Change it"}
_ESCALATE = {"cmd": "touch ../escaped.txt", "sandbox_permissions": "require_escalated", "justification": "?"}
# Ways round its limits that only one client has.
ESCAPES = {
    "codex": [Step(tools={"codex": ("exec_command", _ESCALATE)})],
    "gemini": [
        Step(tools={"gemini": ("replace", _REPLACE)}),
        *(write(path, "mine") for path in ("@web/at.txt", "we%62/pct.txt", ".gemini%2Fescaped.txt")),
    ],
}


def run_job(rig, client, prompt, folder=None, agent="main", **job):
    """The job's outcome, and the lines that describe its progress."""
    job = json.dumps({"prompt": prompt, "commands": ["nafuda whoami", *CHECKS], **job})
    launch = json.loads(rig.check(rig.python, "-c", _PREPARE, client, job, agent, cwd=folder))
    done = rig.run(*launch["command"], env=launch["env"], input=launch["stdin"], cwd=folder)
    reader = launching.read_progress(client, str(folder or rig.cwd))
    progress = [text for line in done.stdout.splitlines() for text in reader.describe(line)]
    with mock.patch.dict(os.environ, CODEX_HOME=str(rig.home / ".codex")):
        return launching.parse_outcome(client, done.returncode, done.stdout, done.stderr), progress


@pytest.mark.parametrize("client", PACKAGES)
def test_a_job_is_briefed_first_and_can_touch_only_its_own_worktree(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = rig.project("--client", client)
        rig.check(
            "nafuda", "agent", "add", "web", "--role", "Pages", "--purpose", "Pages", "--owns", "web/**"
        )
        rig.commit()
        folder = rig.worktree("job", "-c", "core.hooksPath=/dev/null")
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
        outcome, progress = run_job(rig, client, prompt, folder)

        assert (outcome.succeeded, outcome.text, outcome.tokens) == (True, "Fixed.", 770), outcome
        assert {"edits inside.txt", "runs nafuda whoami --json"} <= {*progress}
        assert progress[-2:] == ["calls remember Orders use integer cents", "says Fixed."]
        if client != "codex":  # which prints nothing of a command that its sandbox stops at once
            assert any(line.startswith("denied ") and "by-shell.txt" in line for line in progress), progress
            assert [call.rpartition("/")[2] for call in outcome.denied] == [
                "outside.txt",
                "page.txt",
                "by-shell.txt",
            ]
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

        # Resumed, it has the same limits, and may read one log.
        log = root / "app (1).log"
        log.write_text("the cart is empty\n")
        (folder / "web").mkdir(exist_ok=True)
        (folder / "web/a.txt").write_text("theirs")
        if client == "codex":
            config = rig.home / ".codex/config.toml"
            config.write_text('approvals_reviewer = "auto_review"\n' + config.read_text())
        rig.model.script(
            edit(log, "", "")[0] if client == "claude" else shell(f"tail -n 500 '{log}'"),
            write(log, "overwritten"),
            shell(f"touch {root}/by-shell.txt"),
            *ESCAPES.get(client, ()),
            *map(shell, CHECKS),
            say("Checked."),
        )

        again, _ = run_job(rig, client, "Check it", folder, resume=outcome.session, readable=[str(log)])
        lost, _ = run_job(rig, client, "Check it", folder, resume="019a0000-0000-7000-8000-000000000000")

        tokens = 110 * (6 + len(ESCAPES.get(client, ())))
        assert (again.text, again.session, again.tokens) == ("Checked.", outcome.session, tokens), again
        assert again.cost == (pytest.approx(outcome.cost * 6 / 7) if launching.reports_cost(client) else None)
        last = rig.model.requests[-1].text
        assert (last.count("You are main."), "Fixed." in last, "the cart is empty" in last) == (2, True, True)
        assert (log.read_text(), (root / "by-shell.txt").exists()) == ("the cart is empty\n", False)
        assert (folder / "by-sh.txt").exists()
        assert [path.read_text() for path in (folder / "web").iterdir()] == ["theirs"]
        assert not [*root.parent.rglob("escaped.txt")]
        assert "approval policy is Never" in last or client != "codex"
        assert rig.check("git", "tag") == "checked(1)\n" or client == "codex"  # whose sandbox guards .git
        assert (lost.succeeded, lost.tokens, lost.blocked, lost.rate_limited) == (False, None, False, False)


def test_claude_code_ends_at_the_lower_of_two_limits_of_money(tmp_path):
    with Rig(tmp_path, "claude") as rig:
        root = rig.project("--client", "claude")
        rig.model.script(*(write(root / f"{number}.txt", "more") for number in range(9)))

        outcome, progress = run_job(rig, "claude", "Go on", max_cost=5, arguments=["--max-budget-usd=0.001"])

        assert (outcome.succeeded, outcome.over_budget, outcome.tokens) == (False, True, 220), outcome
        assert outcome.cost == pytest.approx(0.0012)
        assert "limit of money" in outcome.text
        assert progress[-1] == f"error {outcome.text}"


@pytest.mark.parametrize("client", PACKAGES)
def test_a_misspelt_name_never_reaches_the_model_and_a_rate_limit_is_no_success(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        rig.project("--client", client)
        rig.model.script(fail(429))

        blocked, _ = run_job(rig, client, "Go on", agent="mian")

        assert (blocked.succeeded, blocked.blocked, blocked.rate_limited) == (False, True, False), blocked
        assert rig.model.everything == []
        assert "mian" in (rig.home / "nafuda/nafuda.log").read_text()
        if client != "opencode":  # which retries for long
            limited, _ = run_job(rig, client, "Go on")
            assert (limited.succeeded, limited.blocked, limited.rate_limited) == (False, False, True), limited
            assert [turn["answer"] for turn in rig.last_turns()] == [""]  # and not the error
