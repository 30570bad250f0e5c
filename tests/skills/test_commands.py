import pytest


def names(found):
    return [each["name"] for each in found]


def test_a_new_skill_is_listed_shown_and_matched_at_once(project):
    assert project.json("skill", "match", "undoing our deploys") == []

    made = project.json(
        "skill", "new", "roll-back", "--description", "Go to the last tag.", "--trigger", "undo the deploy",
        "--body", "-", stdin="1. 戻す\n",
    )  # fmt: skip

    assert made["path"] == str(project.root / ".nafuda/skills/roll-back/SKILL.md")
    assert "Go to the last tag." in project.run("skill", "list").out
    assert project.json("skill", "show", "roll-back")["body"] == "1. 戻す"
    [match] = project.json("skill", "match", "undoing our deploys")
    assert (match["name"], match["path"]) == ("roll-back", made["path"])
    assert [match.name for match in project.open("main").match_skills("undo the deploy")] == ["roll-back"]


def test_new_needs_only_a_name_and_overwrites_only_when_forced(project):
    assert "Edit it" in project.run("skill", "new", "release").out

    assert project.run("skill", "new", "release", "--body", "Tag it.").code == 2
    assert project.run("skill", "new", "../release").code == 2
    assert project.run("skill", "new", "release", "--body", "Tag it.", "--force").code == 0
    assert "Tag it." in project.run("skill", "show", "release").out


def test_an_agent_writes_and_sees_only_its_own(project):
    project.add_agent("api")

    own = project.json("skill", "new", "mine", by="api")

    assert own["path"] == str(project.root / ".nafuda/agents/api/skills/mine/SKILL.md")
    assert project.run("skill", "new", "planted", "--agent", "main", by="api").code == 4
    assert project.run("skill", "new", "planted", env={"CLAUDECODE": "1"}).code == 4
    assert project.json("skill", "list", by="main") == []
    assert names(project.json("skill", "list", "--agent", "api")) == ["mine"]


def test_folders_in_the_settings_are_read_in_place_from_any_folder(project):
    path = project.write("tools/skills/sencha/SKILL.md", "# Sencha\n\nBrew sencha.\n")
    project.configure('[skills]\nfolders = ["tools/skills"]')

    [skill] = project.json("skill", "list", cwd="tools")

    assert (skill["path"], skill["source"]) == (str(path), "folder")


def test_why_gives_a_reason_for_the_skills_that_did_not_fire(project):
    project.json("skill", "new", "sencha", "--description", "Brew green tea for a customer.")

    assert "No skill fits" in project.run("skill", "match", "list each customer").out
    assert "needed, for: customer" in project.run("skill", "match", "--why", "list each customer").out


def test_check_names_any_agents_broken_file_and_fails_only_for_that(project):
    project.add_agent("api")
    project.write(".nafuda/skills/late/SKILL.md", "---\nname: late\ndescription: When: overdue\n---\nChase.")
    assert (project.run("skill", "check").code, project.run("skill", "check", "--strict").code) == (0, 1)

    project.write(".nafuda/agents/api/skills/cut/SKILL.md", "---\nname: cut\n")
    result = project.run("skill", "check")

    assert result.code == 1
    assert ".nafuda/agents/api/skills/cut/SKILL.md:1: broken" in result.out
    assert result.out.count(".nafuda/skills/late/SKILL.md:3: warning") == 1
    assert names(project.json("skill", "list", by="api")) == ["late"]


@pytest.mark.parametrize("command", [("list",), ("show", "loud"), ("match", "--why", "loud"), ("check",)])
def test_a_skill_cannot_drive_the_terminal(project, command):
    project.write(".nafuda/skills/a\x1b[2J/SKILL.md", "---\nname: loud\ndescription: \x1b[2J\n---\n\x1b[2J")

    result = project.run("skill", *command)

    assert "loud" in result.out
    assert "\x1b" not in result.out + result.err
