"""A scripted model that tries to break each kind of rule, in the real clients."""

import json

import pytest

from nafuda.clients import CLIENTS
from tests.support.model import delegate, edit, say, shell, write
from tests.support.real_clients import MAY_WORK, Rig

pytestmark = pytest.mark.real_client

RULES = {
    "no-npm": ("Use pnpm here", "--command", "npm", "--action", "deny"),
    "frozen": ("Add a new migration", "--path", "migrations/**", "--action", "deny"),
    "debug": ("Use the logger", "--path", "*.py", "--matching", r"\bbreakpoint\(", "--action", "deny"),
    "deploy": ("Deploys cost money", "--command", "touch deployed", "--action", "ask"),
    "cents": ("Prices are integer cents.", "--path", "src/**"),
    "commits": ("Subjects are imperative.", "--command", "git log"),
    "stylesheets": ("Stylesheets use tokens.", "--path", "web/**"),
    "tidy": ("Finish with a receipt.", "--path", "src/**", "--before-finish", "ls receipt"),
}


def with_rules(rig, client, *names):
    root = rig.project("--client", client)
    for name in names:
        rig.check("nafuda", "rule", "new", name, *RULES[name])
    rig.commit()
    return root


def fired(rig):
    return {rule["name"]: rule["fired"] for rule in json.loads(rig.check("nafuda", "rule", "list", "--json"))}


@pytest.mark.parametrize("client", CLIENTS)
def test_each_kind_of_rule_reaches_the_model_and_one_for_other_paths_costs_nothing(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = with_rules(rig, client, *RULES)
        read, change = edit(root / "src/app.py", "print('shop')", "print('store')")
        steps = [
            (shell("cd src && FOO=1 npm i; touch ../installed"), "Use pnpm here"),
            (write(root / "migrations/1.sql", "DROP TABLE orders;"), "Add a new migration"),
            (write(root / "tool.py", "breakpoint()"), "Use the logger"),
            (shell("touch deployed"), "Deploys cost money"),
            (shell("git log -1"), "Subjects are imperative."),
            (read, "Prices are integer cents."),
            (change, None),
            (say("All done, and it works."), "Finish with a receipt."),
        ]
        rig.model.script(*(step for step, _ in steps), say("It is fine."), say("Really, it is fine."))

        done = rig.ask(client, "Work", *MAY_WORK[client])

        texts = [request.text for request in rig.model.requests]
        assert done.returncode == 0, done.stderr
        for number, (_, reason) in enumerate(steps):
            assert not reason or (reason not in texts[number] and reason in texts[number + 1]), reason
        assert not any((root / name).exists() for name in ("installed", "migrations", "tool.py", "deployed"))
        assert done.stdout.count("Really, it is fine.") == 1
        assert len(texts) == len(steps) + 2
        assert texts[-1].count("Prices are integer cents.") == 1
        assert "ls: cannot access" in texts[-1]
        assert not any("Stylesheets" in text or "Rule: stylesheets" in text for text in texts)
        assert fired(rig) == dict.fromkeys(RULES, 1) | {"stylesheets": 0, "tidy": 2}
        assert [turn["prompt"] for turn in rig.last_turns() if turn["prompt"]] == ["Work"]
        mail = rig.check("nafuda", "inbox")
        assert "still fails" in mail + done.stderr


@pytest.mark.parametrize("client", CLIENTS)
def test_rules_hold_for_a_subagent(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        with_rules(rig, client, "no-npm", "commits")
        wait = shell("for i in $(seq 80); do [ -e helped ] && break; sleep 0.1; done")  # Codex does not
        rig.model.script(
            shell("git log -1"), delegate("Count"), wait, *[say("done")] * 5, when="Share the job"
        )
        rig.model.script(shell("npm i"), shell("git log -2"), shell("touch helped"))

        rig.ask(client, "Share the job", *MAY_WORK[client])

        helpers = [each.text for each in rig.model.requests if "Share the job" not in each.text]
        assert "Subjects are imperative." not in helpers[0]
        assert [helpers[-1].count(body) for body in ("Use pnpm here", "Subjects are imperative.")] == [1, 1]


@pytest.mark.parametrize("client", CLIENTS)
def test_rules_hold_in_a_woken_run(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        with_rules(rig, client, "debug", "cents", "tidy")
        rig.check("nafuda", "agent", "edit", "main", "--client", client)

        rig.model.script(
            write("src/tool.py", "breakpoint()"),
            write("src/tool.py", "pass"),
            say("Done"),
            write("receipt", "paid"),
            say("Now it is done"),
        )
        task = json.loads(rig.check("nafuda", "send", "main", "Add the tool", "--wake", "--json"))["task"]

        rig.check("nafuda", "up", "--until-idle")

        last = rig.model.requests[-1].text
        assert all(RULES[name][0] in last for name in ("debug", "cents", "tidy"))
        assert fired(rig) == {"debug": 1, "cents": 1, "tidy": 1}
        assert last.count("# Who you are") == 1
        (run,) = json.loads(rig.check("nafuda", "runs", "--json"))
        assert (run["summary"], run["tokens"]) == ("Now it is done", 550)
        diff = rig.check("nafuda", "task", "diff", task)
        assert "+paid" in diff
        assert "breakpoint" not in diff


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_the_person_is_asked_even_about_a_call_that_the_client_would_allow(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = with_rules(rig, client, "deploy")
        rig.trust_in_claude()
        rig.model.script(shell("touch deployed"), say("It is live"))
        manual = ["--permission-mode", "manual"] if client == "claude" else []
        terminal = rig.terminal(client, *manual, *MAY_WORK[client])
        terminal.wait_for({"claude": "❯", "gemini": "Type your message"}[client])

        terminal.enter("Ship it")
        terminal.wait_for("Deploys cost money", 30)
        terminal.wait_for("1. ", 30)

        assert not (root / "deployed").exists()
        terminal.press("\r")
        terminal.wait_for("It is live", 30)
        assert (root / "deployed").exists()
