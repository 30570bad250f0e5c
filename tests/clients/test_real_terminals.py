"""What happens only in a client's full-screen interface, or in its background service."""

import pytest

from tests.support.fleet import until
from tests.support.model import call, say
from tests.support.real_clients import Rig

pytestmark = pytest.mark.real_client
IDENTITY = "You are main."


def long_answer(ending):
    return say(" ".join(map(str, range(900))) + f" {ending}").filling_context(50_000)


def test_gemini_has_its_identity_back_after_every_kind_of_forgetting(tmp_path):
    with Rig(tmp_path, "gemini") as rig:
        rig.project("--client", "gemini")
        terminal = rig.terminal("gemini")
        terminal.wait_for("Type your message")

        def request_after(prompt, *steps):
            rig.model.script(*steps, long_answer(f"Finished {prompt}"))
            terminal.enter(prompt)
            terminal.wait_for(f"Finished {prompt}")
            terminal.wait_for("esc to cancel", gone=True)
            return rig.model.requests[-1].text

        assert request_after("first").count(IDENTITY) == 1
        in_mid_turn = request_after("second", call("recall", query="cents").filling_context())
        assert "Summary of the work so far" in in_mid_turn
        assert in_mid_turn.count(IDENTITY) == 1
        assert request_after("third").count(IDENTITY) == 1

        terminal.enter("/compress")
        terminal.wait_for("Chat history compressed")
        assert request_after("fourth").count(IDENTITY) == 1

        assert [turn["answer"] for turn in rig.last_turns() if turn["is_summary"]] == [
            "Summary of the work so far."
        ]

        terminal.enter("/clear")
        terminal.wait_for("Finished fourth", gone=True)
        cleared = request_after("fifth")
        assert "Summary of the work so far" not in cleared
        assert cleared.count(IDENTITY) == 1


def test_codex_is_never_given_the_name_that_its_daemon_kept(tmp_path):
    with Rig(tmp_path, "codex") as rig:
        rig.project("--client", "codex")
        rig.check("nafuda", "agent", "add", "api", "--role", "Orders", "--purpose", "Keep orders")
        assert "reviewed" in rig.check("nafuda", "doctor")

        first = rig.terminal("codex", env={"NAFUDA_AGENT": "main"})
        first.wait_for("Trust and continue")
        first.press("\r")
        first.wait_for("Trust all and continue")
        first.press("2")
        first.press("\r")
        first.wait_for("Ask Codex")
        first.enter("hello")
        first.wait_for("shared daemon")
        assert rig.model.requests == []
        assert "reviewed" not in rig.check("nafuda", "doctor")

        rig.model.script(say("Good morning"))
        second = rig.terminal("nafuda", "run", "api", "--client", "codex")
        second.wait_for("Ask Codex")
        second.enter("hello")
        second.wait_for("Good morning")
        assert rig.model.requests[0].text.count("You are api.") == 1


def test_claude_code_is_briefed_again_after_clear_and_asks_no_leave_for_nafudas_tools(tmp_path):
    with Rig(tmp_path, "claude") as rig:
        rig.project("--client", "claude")
        rig.trust_in_claude()
        rig.model.script(say("Good morning"), call("remember", text="Orders use cents"), say("It is noted"))
        terminal = rig.terminal("claude", "--permission-mode", "manual")
        terminal.wait_for("❯")
        terminal.enter("Round the cart total")
        terminal.wait_for("Good morning")

        terminal.enter("/clear")
        terminal.wait_for("Good morning", gone=True)
        terminal.enter("note the rule")
        terminal.wait_for("It is noted")

        assert "Asked: Round the cart total" in rig.model.requests[-1].text
        assert rig.model.requests[-1].text.count(IDENTITY) == 1
        assert "Orders use cents" in rig.check("nafuda", "notes")


def test_claude_codes_background_sessions_each_have_their_own_identity(tmp_path):
    with Rig(tmp_path, "claude") as rig:
        rig.project("--client", "claude")
        rig.check("nafuda", "agent", "add", "api", "--role", "Orders", "--purpose", "Keep orders")
        rig.trust_in_claude()

        def identity(prompt, *start):
            rig.check(*start, "--permission-mode", "manual", "--bg", prompt)
            until(lambda: any(prompt in request.text for request in rig.model.requests), 120)
            seen = next(request.text for request in rig.model.requests if prompt in request.text)
            return [name for name in ("main", "api") if f"You are {name}." in seen]

        assert identity("Start the service", "nafuda", "run", "api", "--client", "claude", "--") == ["api"]
        assert identity("Use it plainly", "claude") == ["main"]
