"""The real AIPass and the real Hermes read what is exported to them. Both run with no network."""

import json

import pytest

from tests.support import tools
from tests.support.sandbox import Sandbox
from tests.transfer.support import SAMPLES, texts

pytestmark = pytest.mark.peer

READ_HERMES = """
import json
from agent.prompt_builder import build_skills_system_prompt, load_soul_md
from tools.memory_tool import load_on_disk_store

store = load_on_disk_store()
entries = store.memory_entries + store.user_entries
removed = store.remove("memory", store.memory_entries[0])
print(json.dumps([entries, removed["success"], load_soul_md(), build_skills_system_prompt()]))
"""


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path / "box") as sandbox:
        for program in ("git", "bash"):
            sandbox.install(tools.debian(program, provides=program))
        (sandbox.home / "tmp").mkdir()
        sandbox.env |= {"PATH": str(sandbox.bin), "TMPDIR": str(sandbox.home / "tmp")}
        yield sandbox


def output_of(box, *command, **options):
    done = box.run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_aipass_finds_the_agents_their_identity_and_their_mail(project, box):
    installed = tools.virtualenv("aipass-2.8.28", "aipass==2.8.28")
    (packages,) = installed.glob("lib/python3*/site-packages")
    # AIPass expects a git checkout of itself, for which this registry stands in.
    mail = {"name": "AI_MAIL", "path": "aipass/ai_mail", "email": "@ai_mail", "status": "active"}
    (packages / "AIPASS_REGISTRY.json").write_text(json.dumps({"metadata": {}, "branches": [mail]}))
    box.env |= {"PATH": f"{installed}/bin:{box.bin}", "AIPASS_HOME": str(packages)}
    project.json("import", SAMPLES / "aipass-2.2/webshop")
    project.json("send", "main", "The cart API changed", by="checkout")
    root = box.home / "shop"
    project.json("export", root, "--format", "aipass")
    # Hooks are wiring, not state, so an export has none.
    (root / ".aipass/hooks.json").write_bytes(
        (SAMPLES / "aipass-2.8/webshop/.aipass/hooks.json").read_bytes()
    )
    output_of(box, "git", "init", "--quiet", root)
    output_of(box, "aipass", "trust", root)

    def hook(name, folder):
        event = {"session_id": name, "cwd": str(folder), "prompt": "hello"}
        bridge = packages / "aipass/hooks/apps/handlers/bridges/claude.py"
        options = {"cwd": folder, "input": json.dumps(event), "env": {"CLAUDE_CODE_SESSION_ID": name}}
        return output_of(box, "python", bridge, f"UserPromptSubmit:{name}", **options)

    identity = hook("identity_injector", root / "src/checkout")
    assert "Role: Checkout and payments engineer" in identity and "Do: Basket totals and tax |" in identity
    assert "Run the checkout tests" in hook("branch_prompt", root / "src/checkout")
    assert "The cart API changed" in output_of(box, "drone", "@ai_mail", "inbox", cwd=root / "src/main")
    output_of(box, "drone", "@ai_mail", "email", "@catalog", "From AIPass", "Body", cwd=root / "src/main")
    project.json("import", root)
    assert project.json("inbox", by="catalog")[-1]["subject"] == "From AIPass"


def test_hermes_loads_the_soul_the_memories_and_the_skills(project, box):
    installed = tools.virtualenv("hermes-0.19.0", "hermes-agent==0.19.0")
    project.json("import", SAMPLES / "hermes")
    project.json("export", box.home / ".hermes", "--format", "hermes")
    profile = {"HERMES_HOME": box.home / ".hermes/profiles/support-desk"}

    done = box.run(installed / "bin/python", "-c", READ_HERMES, env=profile)

    assert done.returncode == 0, done.stderr
    entries, can_rewrite, soul, skills = json.loads(done.stdout)
    assert entries == texts(project, "--agent", "support-desk") and can_rewrite
    assert soul == (SAMPLES / "hermes/profiles/support-desk/SOUL.md").read_text().strip()
    assert "late-parcel-reply" in skills
