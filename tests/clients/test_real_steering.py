"""Mail reaching the real clients' models in the middle of a turn, and starting a turn in an idle session."""

import pytest

from nafuda.clients import CLIENTS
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
