"""The four real clients, judged by the requests that the model receives."""

import json
import re

import pytest

from tests.support.model import call, delegate, say, shell, write
from tests.support.real_clients import MAY_WORK, PACKAGES, Rig

pytestmark = pytest.mark.real_client
ROLE = "Keeper of the order service"


@pytest.fixture(params=PACKAGES)
def client(request):
    return request.param


@pytest.fixture
def rig(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        rig.project("--client", client)
        rig.check("nafuda", "agent", "add", "api", "--role", ROLE, "--purpose", "Orders", "--owns", "src/**")
        rig.commit()
        yield rig


def notes(rig, agent):
    return json.loads(rig.check("nafuda", "notes", "--json", "--agent", agent))


def test_what_one_session_learns_the_next_is_told_after_who_it_is(rig, client):
    (rig.bin / "nafuda").rename(rig.bin / "off-path")
    rig.model.script(
        call("remember", text="Orders use integer cents", key="money"),
        shell(f"cd src && {rig.bin}/off-path whoami --json # nafuda"),
        write(rig.cwd / "cart.py", "pass"),
        say("The cart is rounded now."),
    )
    rig.ask(client, "Round the cart total", *MAY_WORK[client])
    first = len(rig.model.requests)
    (rig.bin / "off-path").rename(rig.bin / "nafuda")

    # In a new worktree; and in a subfolder, except that Gemini CLI reads no settings there.
    folder = rig.worktree("later") / ("." if client == "gemini" else "docs")
    folder.mkdir(exist_ok=True)
    rig.ask(client, "Where was I?", cwd=folder)

    context = rig.model.requests[first].text
    for request in (rig.model.requests[0], rig.model.requests[first]):
        assert any(re.fullmatch(r"(\w*nafuda_+)?remember", name) for name in request.tools)
    assert context.count("# Who you are") == 1
    assert context.index("Developer of shop") < context.index("Round the cart total")
    assert context.index("Developer of shop") < context.index("Orders use integer cents")
    assert "Changed: cart.py | Ended: The cart is rounded now." in context
    assert '"name": "main"' in rig.model.requests[2].text
    assert notes(rig, "main")[0]["written_by"] == {"type": "agent", "name": "main"}
    assert rig.check("git", "status", "--porcelain") == "?? cart.py\n"


def test_run_brings_its_own_wiring_to_a_subfolder_of_a_fresh_worktree(rig, client):
    """The session also fills its context, so the client compacts it."""
    rig.check("nafuda", "remember", "Refunds need a reason", "--agent", "api")
    folder = rig.worktree("fresh", "-c", "core.hooksPath=/dev/null") / "docs"
    folder.mkdir()
    rig.model.script(
        call("remember", text="Orders use integer cents"),
        call("recall", query="cents"),
        call("recall", query="pages").filling_context(),
        say("All done."),
    )

    arguments = ["--autocompact", "100000"] if client == "claude" else []
    done = rig.ask(client, "Fix the orders", *arguments, agent="api", cwd=folder, env={"CLAUDECODE": "1"})

    assert "All done." in done.stdout, done.stderr
    first, last = rig.model.requests[0].text, rig.model.requests[-1].text
    assert first.index(ROLE) < first.index("Refunds need a reason")
    assert "Summary of the work so far" in last or client == "gemini"  # it never compresses a first turn
    summaries = [] if client == "gemini" else [("", "Summary of the work so far.")]
    stored = [(turn["prompt"], turn["answer"]) for turn in rig.last_turns()]
    assert stored == [("Fix the orders", "All done."), *summaries]
    assert last.count(ROLE) == 1
    assert last.index(ROLE) < last.index("Refunds need a reason")
    assert "Orders use integer cents" in [note["text"] for note in notes(rig, "api")]
    assert rig.check("git", "status", "--porcelain", cwd=folder) == ""


def test_a_long_briefing_arrives_whole_and_once_however_often_it_is_wired(rig, client):
    """A subagent is given the passport too."""
    config = rig.cwd / ".nafuda/config.toml"
    config.write_text(config.read_text() + "\n[ceilings]\nfacts = 24000\n[reminder]\nevery = 1\n")
    rig.check("nafuda", "init", "--user", "--client", client)
    rig.check("nafuda", "approve", "--yes")
    facts = [f"Fact {number} " + "注文は整数で持つ。" * 90 + f" end {number}." for number in range(9)]
    script = (
        "import nafuda, sys\nwith nafuda.open('.', agent='api') as me: list(map(me.remember, sys.argv[1:]))"
    )
    rig.check(rig.python, "-c", script, *facts)
    rig.model.script(
        delegate("Count the orders"),
        *([shell("sleep 3")] if client == "codex" else []),
        say("Planned."),
        when="Plan the release",
    )

    trusted = ["--trust", "--dangerously-bypass-hook-trust"] if client == "codex" else []
    rig.ask(client, "Plan the release", *trusted, agent="api")

    context = rig.model.requests[0].text
    assert context.count("You are api.") == context.count("Reminder: you are api.") == 1
    assert [context.count(fact) for fact in facts] == [1] * len(facts)
    assert context.index(ROLE) < min(map(context.index, facts))
    subagent = next(
        r.text for r in rig.model.requests if "Count the orders" in r.text and "Plan the" not in r.text
    )
    assert subagent.count(ROLE) == 1
    assert facts[0] not in subagent
    assert [(turn["prompt"], turn["answer"]) for turn in rig.last_turns()] == [
        ("Plan the release", "Planned.")
    ]


def test_a_teammate_without_nafuda_can_use_the_shared_settings(tmp_path, client):
    shared = {
        "claude": {".mcp.json": "{}"},
        "codex": {".codex/hooks.json": "{}", ".codex/config.toml": ""},
        "gemini": {".gemini/settings.json": "{}"},
        "opencode": {".opencode/plugins/nafuda.js": ""},
    }
    with Rig(tmp_path, client) as rig:
        root = rig.home.parent / "shop"
        for name, text in shared[client].items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        rig.project("--client", client)
        rig.check("git", "clone", "--quiet", ".", "../teammate")
        (rig.bin / "nafuda").unlink()
        clone = root.parent / "teammate"

        done = rig.ask(client, "Hello", cwd=clone)

        assert all("nafuda_at" in (clone / name).read_text() for name in shared[client])
        assert (done.returncode, done.stdout.strip()) == (0, "done")
        assert "# Who you are" not in rig.model.requests[0].text
