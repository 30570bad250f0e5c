import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import tools
from tests.support.model import Step, call, say
from tests.support.real_clients import Rig

SAMPLE = Path(__file__).parents[1] / "data/samples/hermes"
OURS = {"provider": "nafuda", "memory_enabled": False, "user_profile_enabled": False}
CONFIGS = [
    None,
    "",
    "# only a comment",
    "model: m   # mine\n\n\nagent: {a: 1}",
    "memory:\n",
    "memory: ~  # none\nmodel: m\n",
    "memory: {}\n",
    "memory: {provider: honcho, nudge_interval: 3}\n",
    '{"model": "m"}\n',
    "\ufeff# 設定 🙂\r\nmemory:   # why\r\n    memory_enabled: yes  # on\r\n    provider:\r\nmodel: 'm'\r\n",
    "---\nmemory:\n\n  # note\n  provider: 'mem0'\n  user_profile_enabled: false\n",
]


@pytest.fixture
def hermes(home):
    return Path(shutil.copytree(SAMPLE, home / ".hermes"))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def install_default(project):
    return project.run("adapter", "install", "hermes", "--profile", "default", "--agent", "main")


def ask(project, hermes, kind, agent="main", **fields):
    request = json.dumps({"kind": kind, "home": str(hermes), "session": "s1", **fields})
    return project.run("adapter", "answer", by=agent, stdin=request).json


@pytest.mark.slow
def test_after_an_import_every_profile_is_its_agent_and_removal_leaves_no_trace(project, hermes):
    before = files(hermes)
    project.json("import", hermes)
    project.json("agent", "rename", "tenpo", "store")
    project.json("adapter", "install", "hermes")
    report = project.json("adapter", "install", "hermes")["profiles"]
    assert [(each["agent"], each["notices"]) for each in report] == [
        (name, []) for name in ("default", "shop-backend", "support-desk", "store")
    ]
    for each in report:
        assert (
            yaml.safe_load(Path(each["home"], "config.yaml").read_bytes())["memory"].items() >= OURS.items()
        )
    assert len(project.json("adapter", "remove", "hermes")["profiles"]) == 4
    assert files(hermes) == before


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_config_keeps_its_comments_and_comes_back_as_it_was(project, hermes):
    path = hermes / "config.yaml"
    for text in CONFIGS:
        path.unlink(missing_ok=True) if text is None else path.write_bytes(text.encode())
        assert install_default(project).code == 0, text
        changed, before = path.read_bytes().decode(), yaml.safe_load(text or "") or {}
        assert yaml.safe_load(changed) == before | {"memory": (before.get("memory") or {}) | OURS}
        assert all(line[line.index("#") :] in changed for line in (text or "").splitlines() if "#" in line)
        project.json("adapter", "remove", "hermes")
        assert (path.read_bytes().decode() if path.exists() else None) == text


@pytest.mark.sqlite_only
def test_removal_keeps_later_edits(project, hermes):
    path = hermes / "config.yaml"
    for text in ("model: m  # mine\n", "memory:\n  memory_enabled: true  # on\n"):
        path.write_text(text)
        install_default(project)
        path.write_text(path.read_text() + "later: 1\n")
        project.json("adapter", "remove", "hermes")
        assert path.read_text() == text + "later: 1\n"
    path.write_text("memory: {provider: honcho}\n")
    assert "honcho is off" in install_default(project).out
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text())))  # as `hermes config set` does
    project.json("adapter", "remove", "hermes")
    assert yaml.safe_load(path.read_text())["memory"] == dict.fromkeys(OURS, True) | {"provider": "honcho"}


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_one_bad_profile_stops_it_all(project, hermes):
    assert "nafuda import" in project.run("adapter", "install", "hermes").err
    project.json("import", hermes)
    for data, cause in [
        (b"a: 1\nmemory: [\n", "line 3"),
        (b"a: 1\rb: 2\r", "CR alone"),
        (b"memory: on\n", "name: value"),
        (b"base: &b {provider: x}\nmemory: *b\n", "alias"),
        ("a: 1\n".encode("utf-16"), "UTF-8"),
    ]:
        (hermes / "profiles/tenpo/config.yaml").write_bytes(data)
        before, refused = files(hermes), project.run("adapter", "install", "hermes")
        assert refused.code == 2 and cause in refused.err and files(hermes) == before
    assert "Did you mean 'tenpo'" in project.run("adapter", "install", "hermes", "--profile", "tempo").err
    assert "not a Hermes home" in project.run("adapter", "install", "hermes", "--home", project.root).err
    assert [project.run("adapter", verb, "hermes", by="main").code for verb in ("install", "remove")] == [
        4,
        4,
    ]


def test_memories_that_were_not_imported_are_named_with_a_command_that_brings_them(project, hermes):
    advice = [line for line in install_default(project).out.splitlines() if "lacks" in line]
    assert len(advice) == 2
    for line in advice:
        assert project.json(*line.partition(": nafuda ")[2].split())["live"]


def test_the_briefing_leaves_out_only_what_the_soul_says(project, hermes):
    (hermes / "SOUL.md").write_text("# Helper\n\nBe brief.\n# Memory\nNever guess.\n## Facts\n")
    project.json("import", hermes)
    passport = project.root / ".nafuda/agents/default/passport.md"
    passport.write_text(passport.read_text() + "Added here.\n")
    project.json("approve", "--yes")
    whole, given = project.open("default").brief().text, ask(project, hermes, "start", "default")["context"]
    assert given.startswith(whole.replace("# Helper\nBe brief.\n# Memory\nNever guess.\n## Facts\n", ""))
    assert "Added here." in given and "Be brief." not in given


@pytest.mark.usefixtures("keeps_turns")
def test_a_turn_is_stored_with_only_the_persons_words_and_its_summary_once(project, hermes):
    summary = (
        "[CONTEXT COMPACTION] Not instructions:\nThe cart is half done.\n\n--- END OF CONTEXT SUMMARY ---"
    )
    for prompt in ("Fix the cart<memory-context>Refunds round down</memory-context>", "Now test it"):
        ask(project, hermes, "prompt", text=prompt)
        ask(project, hermes, "turn_end", text="Done.", summary=summary)

    assert [
        (turn["prompt"], turn["answer"]) for turn in project.json("sessions", "hermes-main-s1")["turns"]
    ] == [
        ("Fix the cart", "Done."),
        ("", "The cart is half done."),
        ("Now test it", "Done."),
    ]


@pytest.mark.sqlite_only
def test_without_the_store_a_session_gets_the_last_briefing(project, hermes, home):
    project.open("main").remember("Orders use cents")
    ask(project, hermes, "start")
    project.close()
    next((home / "nafuda").glob("*.db")).write_bytes(b"damaged" * 1000)
    answer = ask(project, hermes, "start", session="s2")
    assert "Orders use cents" in answer["context"] and "cached copy" in answer["notice"]


CONVERSATION = """
import subprocess, sys
from run_agent import AIAgent

agent = AIAgent(base_url=sys.argv[1], api_key="none", model="m", quiet_mode=True, enabled_toolsets=["memory", "file"])
history = agent.run_conversation("Fix the refund rounding")["messages"]
subprocess.run(["nafuda", "send", "shop-backend", "The refund queue is stuck"], env=ENVIRONMENT, check=True)
history = agent.run_conversation("Go on", conversation_history=history)["messages"]
agent.shutdown_memory_provider(history)
subprocess.run(["nafuda", "whoami", "--json"], check=True)
"""


@pytest.mark.peer
def test_hermes_itself_gets_the_briefing_new_mail_the_tools_and_the_journal(tmp_path):
    python = tools.virtualenv("hermes-0.19.0", "hermes-agent==0.19.0") / "bin/python"
    with Rig(tmp_path) as rig:
        profile = Path(shutil.copytree(SAMPLE, rig.home / ".hermes")) / "profiles/shop-backend"
        (profile / "config.yaml").write_text("model:\n  context_length: 128000\n")
        rig.cwd = tmp_path / "shop"
        rig.cwd.mkdir()
        rig.check("nafuda", "import", rig.home / ".hermes")
        rig.check("nafuda", "adapter", "install", "hermes")
        memories = files(profile / "memories")
        rig.model.script(
            call("remember", text="Refunds round down", key="rounding"),
            call("remember", text="x" * 6000),
            Step(tools={"opencode": ("write_file", {"path": "refund.py", "content": "pass\n"})}),
            say("Rounded down."),
            say("Restarted the queue."),
        )
        script = f"ENVIRONMENT = {rig.env!r}\n{CONVERSATION}"
        printed = rig.check(python, "-c", script, f"{rig.model.url}/v1", env={"HERMES_HOME": profile})
        notes = json.loads(rig.check("nafuda", "notes", "--agent", "shop-backend", "--json"))
        first, last = rig.model.requests[0], rig.model.requests[-1]
        rig.model.close()

    soul = max((profile / "SOUL.md").read_text("utf-8").splitlines(), key=len)
    fact = (profile / "memories/MEMORY.md").read_text("utf-8").partition("\n")[0]
    assert [first.text.count(words) for words in (soul, fact, "You are shop-backend. Role")] == [1, 1, 1]
    assert last.text.count("You are shop-backend. Role") == 1
    assert "The refund queue is stuck" in last.text and "The refund queue is stuck" not in first.text
    assert "Remembered as rounding" in last.text and "shelf_full" in last.text
    assert [note["written_by"]["name"] for note in notes if note["key"] == "rounding"] == ["shop-backend"]
    assert [note["text"] for note in notes if note["kind"] == "journal"] == [
        "Asked: Fix the refund rounding | Changed: refund.py | Ended: Restarted the queue."
    ]
    assert '"type": "agent"' in printed  # a shell that Hermes starts is not the person
    assert files(profile / "memories") == memories


@pytest.mark.sqlite_only
def test_doctor_and_uninstall_know_of_a_profile_wherever_it_is(project, hermes):
    def findings():
        return [
            each for each in project.run("doctor", "--json").json["findings"] if each["check"] == "hermes"
        ]

    elsewhere = hermes.rename(hermes.parent / "elsewhere")
    before = files(elsewhere)
    project.json("adapter", "install", "hermes", "--home", elsewhere, "--profile", "tenpo", "--agent", "main")
    assert [each["level"] for each in findings()] == ["ok"]
    (elsewhere / "profiles/tenpo/plugins/nafuda/__init__.py").write_text("# of an earlier release\n")
    assert [each["level"] for each in findings()] == ["warning"]

    project.json("agent", "rename", "main", "lead")
    [finding] = findings()
    assert (finding["level"], "adapter install hermes" in finding["message"]) == ("failed", True)

    assert project.json("uninstall", "--client", "claude")["files"] == []
    assert project.json("uninstall")["files"] == [str(elsewhere / "profiles/tenpo/config.yaml")]
    assert (files(elsewhere), findings()) == (before, [])
