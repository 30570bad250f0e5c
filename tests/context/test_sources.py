"""What `nafuda context` counts, and what it does with the total."""

import json
import os
import re
import shutil

import pytest

from tests.support import mcp

SKILL = "---\nname: {0}\ndescription: {1}\n---\nThe steps.\n"


def counted(project, client, kind="instructions", **options):
    """The bytes of each source of a kind, by its path from the project or the home folder."""
    sources = project.json("context", "--client", client, **options)["sources"]
    return {
        each["path"].replace(f"{project.root}/", "").replace(os.environ["HOME"], "~"): each["bytes"]
        for each in sources
        if each["kind"] == kind
    }


def findings(project, client, kind):
    found = project.json("context", "--client", client)["findings"]
    return {os.path.basename(each["path"]): each["text"] for each in found if each["kind"] == kind}


def test_the_total_is_the_sum_of_its_sources_and_check_fails_above_the_ceiling(project):
    project.write("CLAUDE.md", "Keep amounts in cents.\n" * 500)
    report = project.json("context", "--client", "claude", "--check")
    assert (report["client"], report["agent"], report["ceiling"]) == ("claude", "main", 24_000)
    assert [source["kind"] for source in report["sources"]] == ["briefing", "tools", "instructions"]
    assert report["sources"][0]["bytes"] == project.json("brief")["bytes"]
    assert report["bytes"] == sum(source["bytes"] for source in report["sources"])

    project.configure(f"[ceilings]\ncontext = {report['bytes'] - 1}")
    before = project.git("status", "--porcelain", "--ignored")
    shown = project.run("context", "--client", "claude")
    assert shown.code == 0 and "1 byte over the ceiling" in shown.out and "█" in shown.out
    assert "Not counted: the client's own system prompt" in shown.out
    checked = project.run("context", "--client", "claude", "--check", "--json")
    assert (checked.code, checked.json["bytes"]) == (3, report["bytes"])
    assert project.git("status", "--porcelain", "--ignored") == before


def test_with_no_client_named_the_largest_of_those_in_use_counts(project):
    project.json("init", "--client", "claude", "--client", "codex")
    project.write("GEMINI.md", "word " * 9000)
    project.write("CLAUDE.md", "Short.")
    project.write("AGENTS.md", "word " * 900)
    assert project.json("context")["client"] == "codex"
    assert re.search(r"With --client: claude [\d,]+\.\n", project.run("context").out)


def test_the_agent_is_the_one_named_or_the_folders_or_else_the_one_with_most(project):
    project.add_agent("api", "--owns", "api/**").remember("Refunds go through the gateway. " * 9)
    project.write("api/app.py", "")
    assert project.json("context")["agent"] == "main"
    assert project.json("context", cwd="api")["agent"] == "api"
    assert project.json("context", "--agent", "api")["agent"] == "api"
    assert project.run("context", "--agent", "api", by="main").code == 4
    config = project.root / ".nafuda/config.toml"
    config.write_text(re.sub("(?m)^default_agent.*", "", config.read_text()))
    project.json("approve", "--yes")
    assert project.json("context")["agent"] == "api"


def test_a_new_clone_in_ci_is_checked_from_its_files(project, tmp_path):
    project.write(".nafuda/rules.md", "Keep amounts in cents.\n")
    project.configure("[ceilings]\ncontext = 3000")
    known = project.json("context", "--client", "claude")
    shutil.copytree(project.root / ".nafuda", tmp_path / "clone/.nafuda")
    variables = {"CI": "true", "NAFUDA_HOME": str(tmp_path / "empty"), "NAFUDA_DATABASE_URL": ""}
    options = {"cwd": tmp_path / "clone", "env": variables}
    checked = project.run("context", "--client", "claude", "--check", "--json", **options)
    assert (checked.code, checked.json) == (3, known)
    assert project.run("context", "--agent", "nobody", **options).code == 4

    project.write(
        "../clone/.nafuda/agents/api/passport.md", f"---\nrole: API\npurpose: {'More. ' * 20}\n---\n"
    )
    assert (tmp_path / "clone/.nafuda/agents/api").exists()
    assert project.json("context", **options)["agent"] == "main"


def test_claude_follows_imports_four_deep_and_once_each_and_not_from_code_or_comments(project, home):
    project.write(
        "CLAUDE.md", "See @a.md. `@no.md`\n\n```\n@no.md\n```\n\n<!-- @no.md -->\n\n@~/own.md @link.md"
    )
    for name, following in zip("abcde", "bcdef", strict=True):
        project.write(f"{name}.md", f"@{following}.md @CLAUDE.md")
    project.write("no.md", "Not loaded")
    (project.root / "link.md").symlink_to("a.md")
    (home / "own.md").write_text("Outside the project")
    assert list(counted(project, "claude")) == ["CLAUDE.md", "a.md", "b.md", "c.md", "d.md"]

    approved = {"projects": {str(project.root): {"hasClaudeMdExternalIncludesApproved": True}}}
    (home / ".claude.json").write_text(json.dumps(approved))
    assert "~/own.md" in counted(project, "claude")


def test_agents_md_and_claude_md_stand_in_for_each_other_where_a_client_lets_them(project):
    project.write("AGENTS.md", "For all")
    assert list(counted(project, "claude")) == ["AGENTS.md"]
    assert counted(project, "gemini") == {}
    project.write("CLAUDE.md", "For Claude")
    project.write(".gemini/settings.json", '{"context": {"fileName": "AGENTS.md"}}')
    assert list(counted(project, "claude")) == ["CLAUDE.md"]
    assert list(counted(project, "opencode")) == list(counted(project, "gemini")) == ["AGENTS.md"]
    (project.root / "AGENTS.md").unlink()
    assert list(counted(project, "opencode")) == ["CLAUDE.md"]


def test_codex_takes_one_file_a_folder_until_its_budget_is_spent(project):
    project.write("AGENTS.md", "Overridden")
    project.write("AGENTS.override.md", "x" * 700)
    project.write("api/TEAM.md", "y" * 700)
    project.write(
        ".codex/config.toml", 'project_doc_max_bytes = 1000\nproject_doc_fallback_filenames = ["TEAM.md"]'
    )
    assert list(counted(project, "codex")) == ["AGENTS.override.md"]
    assert counted(project, "codex", cwd="api")["api/TEAM.md"] == 300
    project.write("AGENTS.override.md", "x" * 1700)
    assert "project_doc_max_bytes" in findings(project, "codex", "truncated")["AGENTS.override.md"]


def test_claudes_memory_is_counted_to_its_cap_and_only_while_it_is_on(project, home):
    folder = home / ".claude/projects" / re.sub("[^a-zA-Z0-9]", "-", str(project.root)) / "memory"
    project.write(folder / "MEMORY.md", "- A fact.\n" * 5000)
    project.write(folder / "topic.md", "Loaded when asked for")
    assert 2400 < sum(counted(project, "claude", "memory").values()) < 3200
    assert "200 lines" in findings(project, "claude", "truncated")["MEMORY.md"]
    project.write(".claude/settings.local.json", '{"autoMemoryEnabled": false}')
    assert counted(project, "claude", "memory") == {}


def test_a_skill_costs_its_entry_in_the_list_and_claudes_list_has_a_budget(project, home):
    for number in range(100):
        project.write(f".claude/skills/s{number}/SKILL.md", SKILL.format(f"s{number}", "word " * 100))
    project.write(
        ".claude/skills/manual/SKILL.md", SKILL.format("manual", "x\ndisable-model-invocation: true")
    )
    project.write(home / ".claude/skills/s0/SKILL.md", SKILL.format("s0", "Mine"))
    listed = counted(project, "claude", "skills")
    assert len(listed) == 100 and listed["~/.claude/skills/s0/SKILL.md"] == len("- s0: Mine\n")
    assert 23_000 < sum(listed.values()) < 24_000
    assert sum(counted(project, "opencode", "skills").values()) > 60_000
    assert ".claude/skills (99)" in project.run("context", "--client", "claude").out


def test_the_skills_of_an_enabled_claude_plugin_count(project, home):
    project.write(home / "plugin/skills/tidy/SKILL.md", SKILL.format("tidy", "Tidies"))
    installed = {"plugins": {"kit@market": [{"installPath": str(home / "plugin")}]}}
    project.write(home / ".claude/plugins/installed_plugins.json", json.dumps(installed))
    assert counted(project, "claude", "skills") == {}
    project.write(".claude/settings.json", '{"enabledPlugins": {"kit@market": true}}')
    assert list(counted(project, "claude", "skills").values()) == [len("- kit:tidy: Tidies\n")]


@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "opencode"])
@pytest.mark.parametrize("fault", [os.mkfifo, os.mkdir, lambda path: os.symlink("gone", path)])
def test_a_source_that_cannot_be_read_is_named_and_skipped(project, client, fault):
    name = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}.get(client, "AGENTS.md")
    fault(project.root / name)
    for folder in (".claude", ".agents"):
        project.write(f"{folder}/skills/bad/SKILL.md", b"\x89PNG\x00\x01\x02\x00\x00\x00\x00")
        project.write(f"{folder}/skills/good/SKILL.md", SKILL.format("good", "Use when: it is good"))
    assert set(findings(project, client, "unreadable")) == {name, "SKILL.md"}
    assert counted(project, client) == {}
    assert len(counted(project, client, "skills")) == 1


def test_a_file_counts_the_same_however_it_was_saved(project):
    text = "# Café\n\nSee @a.md\n"
    project.write("a.md", "More")
    project.write("CLAUDE.md", text)
    clean = counted(project, "claude")
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        project.write("CLAUDE.md", saved)
        assert counted(project, "claude") == clean
    project.write("CLAUDE.md", text.encode("latin-1"))
    assert list(counted(project, "claude")) == list(clean)
    assert "Save it as UTF-8" in findings(project, "claude", "unreadable")["CLAUDE.md"]


def test_doctor_gives_the_total_and_warns_above_the_ceiling(project):
    def check():
        found = project.run("doctor", "--json").json["findings"]
        return next(each for each in found if each["check"] == "context")

    total = project.json("context")
    assert check()["level"] == "ok" and f"{total['bytes']:,} bytes in {total['client']}" in check()["message"]
    project.configure("[ceilings]\ncontext = 100")
    assert check()["level"] == "warning" and "nafuda context" in check()["message"]


@pytest.mark.slow
def test_doctor_notes_what_a_client_cannot_do_for_the_rules(project):
    project.json("init", "--client", "opencode")
    project.json("rule", "new", "pushes", "Ask first.", "--command", "git push", "--action", "ask")
    report = project.json("doctor")
    [note] = (each for each in report["findings"] if each["level"] == "note" and each["check"] == "opencode")
    assert report["healthy"] and "cannot ask" in note["message"] and "pushes" in note["message"]


@pytest.mark.slow
def test_with_empty_shelves_and_166_skills_nafudas_own_bytes_stay_under_3600(project):
    for number in range(166):
        project.write(f".nafuda/skills/s{number}/SKILL.md", SKILL.format(f"s{number}", "word " * 60))
    with mcp.Stdio(project) as server:
        schemas = json.dumps(server.request("tools/list")["tools"])
    assert len(schemas.encode()) <= 3130  # which leaves room for a passport that names a project
    assert len(schemas.encode()) + project.json("brief")["bytes"] < 3600
