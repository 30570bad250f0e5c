"""Mail wakes the real clients, which work in their own worktrees and within their privileges."""

import json

import pytest

from tests.support.model import call, edit, say, shell, write
from tests.support.real_clients import Rig

pytestmark = pytest.mark.real_client


def add_agent(rig, name, client):
    about = ("--role", f"{name} engineer", "--purpose", f"Look after {name}")
    rig.check("nafuda", "agent", "add", name, *about, "--owns", f"{name}/**", "--client", client)


def run_json(rig, *command):
    return json.loads(rig.check("nafuda", *command, "--json"))


def test_an_error_in_a_log_becomes_a_tested_change_on_main(tmp_path):
    """api is woken in Claude Code, and delegates to web in Codex, which asks the person."""
    with Rig(tmp_path, "claude", "codex") as rig:
        root = rig.project("--client", "claude", "--client", "codex")
        add_agent(rig, "api", "claude")
        add_agent(rig, "web", "codex")
        (root / "api").mkdir()
        (root / "api/cart.py").write_text("unit = 'dollars'\n")
        (root / "check.sh").write_text(
            "cat .env ready; grep -q cents api/cart.py && echo PASS-$? || ! echo FAIL-$?\n"
        )
        (root / ".gitignore").write_text(".env\nready\n*.log\n")
        (root / ".env").write_text("SHOP=open\n")
        with open(root / ".nafuda/config.toml", "a") as config:
            config.write('[wake]\nsetup = "touch ready"\ncopy = [".env"]\n[land]\ncheck = ["sh check.sh"]\n')
        rig.check("nafuda", "approve", "--yes")
        rig.check("nafuda", "watch", "add", "shop.log")
        rig.commit()
        frame = f'  File "{root}/api/cart.py", line 1, in total'
        error = f"Traceback (most recent call last):\n{frame}\nKeyError: 'cents'\n"
        (root / "shop.log").write_text(f"INFO order 7731 placed\n{error}")
        rig.model.script(
            edit(root / "shop.log", "", "")[0].after_saying("Let me start by looking at the log."),
            shell("sh check.sh"),
            shell("touch unapproved"),
            *edit("api/cart.py", "unit = 'dollars'", "unit = 'cents'"),
            write("web/page.js", "mine"),
            shell("sh check.sh"),
            call("send", to="web", text="Totals are in cents now. Please update the page.", wake=True),
            say(
                "Count totals in cents\n\nThe check passes now. I have asked web for the page, and will wait."
            ),
            say(
                "Great news! Totals are in cents, and web has updated the page. Let me know if you need more."
            ),
            when="You are api",
        )
        rig.model.script(
            shell("cat api/cart.py"),
            call("send", to="human", text="Should the page round half cents up?"),
            say("I have asked the person, and will wait for the answer."),
            write("web/page.js", "cents, rounded up"),
            say("Show cents on the page"),
            when="You are web",
        )

        rig.check("nafuda", "up", "--until-idle")
        [question], [task] = run_json(rig, "inbox"), run_json(rig, "task", "list")
        assert (question["from"], task["state"], task["asked_by"]) == ("web", "needs_you", "watcher")
        rig.check("nafuda", "reply", question["id"], "Yes, up.")
        rig.check("nafuda", "up", "--until-idle")

        runs = run_json(rig, "runs")
        assert [run["program"] for run in runs] == ["claude", "codex", "codex", "claude"]
        assert [run["session"] for run in runs[:2]] == [run["session"] for run in runs[:1:-1]]
        assert runs[0]["cost"] and runs[1]["tokens"] and "Bash: touch unapproved" in runs[0]["denied"]
        assert "runs sh check.sh" in runs[0]["activity"]
        seen = {request.client: request.text for request in rig.model.requests if not request.is_side}
        for words in (
            "order 7731",
            "SHOP=open",
            "FAIL-1",
            "PASS-0",
            "belongs to web",
            "> Show cents on the page",
        ):
            assert words in seen["claude"]
        assert "unit = 'cents'" in seen["codex"] and "> Yes, up." in seen["codex"]
        [ready] = run_json(rig, "inbox")
        assert ready["text"].startswith(f"Task {task['id']} is ready")
        assert rig.check("git", "status", "--porcelain") == ""

        rig.check("nafuda", "land", task["id"])

        assert (root / "web/page.js").read_text() == "cents, rounded up\n"
        assert "api: Count totals in cents" in rig.check("git", "log", "--format=%an: %s")
        assert task["id"] not in rig.check("git", "branch") + rig.check("git", "worktree", "list")


@pytest.mark.parametrize("client", ["gemini", "opencode"])
def test_a_woken_client_may_edit_its_worktree_run_the_audit_and_send_mail_and_no_more(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = rig.project("--client", client)
        add_agent(rig, "api", client)
        with open(root / ".nafuda/config.toml", "a") as config:
            config.write('[[audits]]\nname = "stamp"\ncommand = "touch audited"\n')
        rig.check("nafuda", "approve", "--yes")
        rig.commit()
        rig.model.script(
            write("api/cart.py", "cents"),
            write(root / "outside.py", "not mine"),
            shell("touch unapproved"),
            shell("touch audited"),
            call("send", to="human", text="The cart is fixed"),
            say("Fixed."),
        )
        rig.check("nafuda", "send", "api", "Totals are wrong", "--wake")

        rig.check("nafuda", "up", "--until-idle")

        [run] = run_json(rig, "runs")
        assert (run["outcome"], run["summary"]) == ("succeeded", "Fixed."), run
        prompt = rig.model.requests[0].text
        assert prompt.index("You are api") < prompt.index("> Totals are wrong")
        assert rig.check("git", "diff", "--name-only", "main", run["branch"]).split() == [
            "api/cart.py",
            "audited",
        ]
        assert rig.check("git", "status", "--porcelain") == ""
        assert [(mail["from"], mail["text"]) for mail in run_json(rig, "inbox")] == [
            ("api", "The cart is fixed")
        ]
        assert [agent["state"] for agent in run_json(rig, "status")["agents"]] == ["idle", "idle"]


def test_an_outage_ends_a_woken_codex_and_spends_none_of_its_tries(tmp_path):
    with Rig(tmp_path, "codex") as rig:
        root = rig.project("--client", "codex")
        add_agent(rig, "api", "codex")
        with open(root / ".nafuda/config.toml", "a") as config:
            config.write("[wake]\ntries = 1\n")
        rig.check("nafuda", "approve", "--yes")
        rig.check("nafuda", "send", "api", "Totals are wrong", "--wake")
        rig.model.close()

        rig.check("nafuda", "up", "--until-idle")

        [run], [notice] = run_json(rig, "runs"), run_json(rig, "inbox")
        assert (run["outcome"], "Connection failed" in run["summary"]) == ("unavailable", True), run
        assert "outage" in notice["text"]
        assert "resting" in [agent["state"] for agent in run_json(rig, "status")["agents"]]
