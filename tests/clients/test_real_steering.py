"""Mail reaching the real clients' models in the middle of a turn, and starting a turn in an idle session."""

import json

import pytest

from nafuda.clients import CLIENTS
from tests.support.fleet import until
from tests.support.model import call, delegate, edit, say, shell
from tests.support.real_clients import MAY_WORK, Rig

pytestmark = pytest.mark.real_client


def after_sending(rig, text, step):
    def send(request):
        rig.check("nafuda", "send", "main", text)
        return step

    return send


@pytest.mark.parametrize("client", CLIENTS)
def test_mail_reaches_the_model_after_any_tool_but_not_in_a_subagent(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = rig.project("--client", client)
        read, _ = edit(root / "src/app.py", "", "")
        steps = {"on a read": read, "on a failure": shell("false"), "on a search": call("recall", query="x")}
        rig.model.script(*(after_sending(rig, f"Stop {name}", step) for name, step in steps.items()))
        if client != "codex":  # whose subagent runs beside its parent
            rig.model.script(
                delegate("Count"), after_sending(rig, "Stop it all", shell("true")), say("Counted")
            )

        rig.ask(client, "Work", *MAY_WORK[client])

        texts = [request.text.replace("&gt;", ">") for request in rig.model.requests]
        assert [texts[n].count(f"> Stop {name}") for n, name in enumerate(steps, 1)] == [1, 1, 1]
        assert texts[-1].count("> Stop on") == 3
        if client != "codex":
            assert "Stop it all" not in texts[5]
            assert texts[-1].count("> Stop it all") == 1


def open_session(rig, client):
    rig.project("--client", client)
    rig.check(
        "nafuda", "agent", "add", "web", "--role", "Pages", "--purpose", "Keep pages", "--client", "claude"
    )
    rig.trust_in_claude()
    manual = ["--", "--permission-mode", "manual"] if client == "claude" else []
    terminal = rig.terminal("nafuda", "run", "main", "--client", client, *manual)
    if client == "codex":
        terminal.wait_for("Trust and continue")
        terminal.press("\r")
        terminal.wait_for("Continue without trusting")
        terminal.press("3")
        terminal.press("\r")
    terminal.wait_for({"claude": "❯", "codex": "Ask Codex"}[client])
    return terminal


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_an_answer_starts_a_turn_in_the_idle_session_that_asked(tmp_path, client):
    with Rig(tmp_path, *{client, "claude"}) as rig:
        terminal = open_session(rig, client)
        rig.model.script(say("There are nine pages"), when="You are web")
        ask = call("send", to="web", text="Count the pages", wake=True)
        rig.model.script(ask, say("I have asked"), say("Nine it is"), when="You are main")
        terminal.enter("Find out")
        terminal.wait_for("I have asked")

        rig.check("nafuda", "up", "--until-idle")
        terminal.wait_for("Nine it is", 30)

        def runs():
            return [
                (run["agent"], run["outcome"]) for run in json.loads(rig.check("nafuda", "runs", "--json"))
            ]

        until(lambda: runs() == [("web", "succeeded"), ("main", "succeeded")])
        assert rig.model.requests[-1].text.count("> There are nine pages") == 1
        sessions = json.loads(rig.check("nafuda", "sessions", "--json", "--agent", "main"))
        turns = json.loads(rig.check("nafuda", "sessions", sessions[0]["id"], "--json"))["turns"]
        assert [(turn["prompt"], turn["answer"]) for turn in turns] == [
            ("Find out", "I have asked"),
            ("", "Nine it is"),
        ]
