"""Mail wakes the real clients, which work in their own worktrees and within their privileges."""

import json

import pytest

from tests.support.model import call, say, shell, write
from tests.support.real_clients import Rig

pytestmark = pytest.mark.real_client


def add_agent(rig, name, client):
    about = ("--role", f"{name} engineer", "--purpose", f"Look after {name}")
    rig.check("nafuda", "agent", "add", name, *about, "--owns", f"{name}/**", "--client", client)


def run_json(rig, *command):
    return json.loads(rig.check("nafuda", *command, "--json"))


def relay(rig, begin):
    """`begin(root)` brings about mail that wakes api in Claude Code. It asks web in Codex, which replies."""
    root = rig.project("--client", "claude", "--client", "codex")
    add_agent(rig, "api", "claude")
    add_agent(rig, "web", "codex")
    rig.commit()

    def reply(request):
        asked = request.text.rpartition(" task from agent:api")[0].rpartition("[")[2]
        return call("send", reply_to=asked, text="The page shows cents now")

    ask = call("send", to="web", text="Totals are in cents now", wake=True)
    rig.model.script(
        write("api/cart.py", "cents"), write("web/page.js", "mine"), ask, say("Fixed."), when="You are api"
    )
    rig.model.script(write("web/page.js", "cents"), reply, say("Done."), when="You are web")
    begin(root)
    changed_by_person = rig.check("git", "status", "--porcelain")

    rig.check("nafuda", "up", "--until-idle")

    api, web = run_json(rig, "runs")
    assert [(run["program"], run["outcome"], run["hops"]) for run in (api, web)] == [
        ("claude", "succeeded", 0),
        ("codex", "succeeded", 1),
    ]
    assert api["tokens"] and api["cost"] and web["tokens"]
    assert "api/cart.py" in api["diff"] and "web/page.js" not in api["diff"] and "web/page.js" in web["diff"]
    assert any("web/page.js belongs to web" in request.text for request in rig.model.requests)
    [question], [answer] = (
        run_json(rig, "inbox", "--all", "--agent", "web"),
        run_json(rig, "inbox", "--agent", "api"),
    )
    assert (answer["from"], answer["text"], answer["thread"]) == (
        "web",
        "The page shows cents now",
        question["id"],
    )
    assert rig.check("git", "status", "--porcelain") == changed_by_person
    return run_json(rig, "runs", web["id"])["chain"]


def test_an_error_in_a_log_wakes_claude_code_whose_mail_wakes_codex_which_replies(tmp_path):
    def log_an_error(root):
        rig.check("nafuda", "watch", "add", "shop.log")
        frame = f'  File "{root}/api/cart.py", line 4, in total'
        (root / "shop.log").write_text(f"Traceback (most recent call last):\n{frame}\nKeyError: 'cents'\n")

    with Rig(tmp_path, "claude", "codex") as rig:
        chain = relay(rig, log_an_error)
        assert "KeyError: 'cents'" in rig.model.requests[0].text
    assert [(step["sender"], step["to"]) for step in chain] == [("watcher", "api"), ("api", "web")]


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
