"""An OpenClaw workspace, and AIPass's .trinity folder by itself."""

import shutil

import pytest

from tests.formats.support import SAMPLES, entries, save

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def workspace(tmp_path):
    for name, text in {
        "SOUL.md": "# SOUL.md - Who You Are\nBe brief.",
        "IDENTITY.md": "- **Name:** Pip\n- **Creature:** Shop assistant",
        "AGENTS.md": "- Never send mail without asking",
        "TOOLS.md": "- The printer is on port 9100",
        "MEMORY.md": "# MEMORY.md\n- Refunds round half to even\n- Carts expire in a day",
        "USER.md": "- Mara likes tea",
        "HEARTBEAT.md": "- Check the mail",
        "memory/2026-12-01.md": "- Fixed the cart",
        "skills/refund/SKILL.md": "---\nname: refund\ndescription: Pay back.\n---\nPay.",
    }.items():
        save(tmp_path / "workspace" / name, text)
    return tmp_path / "workspace"


def test_an_openclaw_workspace_becomes_an_agent(project, workspace):
    report = project.json("import", workspace)

    briefing = project.session("default").start().context
    assert (report["format"], report["live"], report["archived"]) == ("openclaw", 3, 1)
    assert [skip["where"] for skip in report["skipped"]] == ["HEARTBEAT.md"]
    for words in ("Pip", "Be brief", "without asking", "port 9100", "half to even", "likes tea"):
        assert words in briefing
    assert "role: Shop assistant" in (project.root / ".nafuda/agents/default/passport.md").read_text()
    assert [skill["name"] for skill in project.json("skill", "list", by="default")] == ["refund"]


def test_a_workspace_needs_no_soul_and_a_placeholder_is_no_role(project, workspace):
    (workspace / "SOUL.md").unlink()
    (workspace / "IDENTITY.md").write_text("- **Name:** Pip\n- **Creature:** _(pick one)_\n")

    assert project.json("import", workspace)["format"] == "openclaw"
    assert "role: Assistant" in (project.root / ".nafuda/agents/default/passport.md").read_text()


def test_pages_on_identity_and_tools_are_no_workspace(project):
    for name in ("MEMORY", "identity", "tools"):
        project.write(f"pages/{name}.md", f"About {name}")

    assert project.json("import", project.root / "pages")["format"] == "claude-memory"


def test_a_workspace_read_as_hermes_reports_its_other_pages_and_is_not_doubled_later(project, workspace):
    report = project.json("import", workspace, "--format", "hermes")

    assert {"IDENTITY.md", "AGENTS.md", "TOOLS.md"} <= {skip["where"] for skip in report["skipped"]}
    assert "role: Assistant" in (project.root / ".nafuda/agents/default/passport.md").read_text()
    assert project.json("import", workspace)["live"] == 0


@pytest.mark.parametrize("name", [".trinity", "copy"])
def test_a_trinity_folder_by_itself_gives_its_agent_and_memories(project, tmp_path, name):
    (home,) = (SAMPLES / "aipass-2.8").glob("**/checkout")
    (trinity,) = home.glob("*trinity")
    shutil.copytree(trinity, tmp_path / "checkout/.trinity")
    alone = shutil.copytree(trinity, tmp_path / "elsewhere" / name)

    report = project.json("import", alone)

    assert (report["format"], report["agents"]) == ("aipass", ["checkout"])
    assert report["live"] + report["archived"] == len(entries(tmp_path / "checkout")) > 0
    assert project.json("import", tmp_path / "checkout")["live"] == 0
