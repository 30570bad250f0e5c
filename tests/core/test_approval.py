import json
import shutil
import subprocess

import pytest

from tests.support.project import NAFUDA, Project

PASSPORT = ".nafuda/agents/main/passport.md"
CONFIG = ".nafuda/config.toml"
GOOD = "---\nrole: Gärtner\npurpose: Tend things\nowns: [src/**]\n---\n- Be kind.\n"


def test_an_edit_changes_nothing_until_a_person_approves_it(project):
    project.write(PASSPORT, GOOD)
    reply = project.session().start()
    assert "Gärtner" not in reply.context
    assert reply.notice.count("\n") == 0
    assert PASSPORT in reply.notice

    unconfirmed = project.run("approve")
    assert unconfirmed.code == 2
    assert "+role: Gärtner" in unconfirmed.out
    assert "Gärtner" not in project.json("brief")["text"]

    project.json("approve", "--yes")
    reply = project.session().start()
    assert "You are main. Role: Gärtner" in reply.context
    assert not reply.notice


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("\n", "\r\n").encode(),
        f"\n\n{GOOD}\n\n".replace("role", "Role").encode(),
    ],
)
def test_a_passport_reads_the_same_however_it_was_saved(project, saved):
    project.write(PASSPORT, GOOD)
    project.json("approve", "--yes")
    clean = project.json("brief")["text"]
    project.write(PASSPORT, saved)
    project.json("approve", "--yes")
    assert project.json("brief")["text"] == clean


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("path", "text", "place"),
    [
        (PASSPORT, "", "passport.md, line 1"),
        (PASSPORT, "---\nrole: a\npurpose: b: c: d\n---\n", "passport.md, line 3"),
        (
            PASSPORT,
            "---\nrole: a\npurpose: b\nonws: x\n---\n",
            "line 4: 'onws' is not a field. Did you mean 'owns'",
        ),
        (PASSPORT, "---\nrole: a\npurpose: b\nowns: [../x]\n---\n", "passport.md, line 4"),
        (PASSPORT, "---\nrole: a\npurpose: b\nowns: [src, '!src/x']\n---\n", "line 4: owns takes no exc"),
        (PASSPORT, "---\nrole: a\npurpose: b\nowns: x" + "{a,b}" * 40 + "\n---\n", "1,000 globs"),
        pytest.param(PASSPORT, "---\nowns: [" + "a," * 130_000 + "]\n---\n", "limit of 32 KiB", id="list"),
        pytest.param(CONFIG, 'id = "ID"\n' + "a." * 120_000 + "b = 1", "line 2: this is not", id="key"),
        pytest.param(CONFIG, 'id = "ID"\n[' + "'=' . " * 40_000 + "b]", "limit of 100", id="table"),
        (PASSPORT, "---\nrole: a\n---\n", "no purpose"),
        (PASSPORT, GOOD.encode("latin-1"), "passport.md, line 2"),
        (PASSPORT, GOOD + "x" * 1200, "ceiling for identity"),
        (".nafuda/rules.md", "規" * 401, "rules.md would take 1,204 bytes"),
        (CONFIG, 'id = "ID"\n[ceilings\n', "config.toml, line 2"),
        (CONFIG, 'id = "ID"\n\n[ceilings]\nfacts = "big"\n', "config.toml, line 4"),
        (CONFIG, 'id = "ID"\n[ceilings]\nfcats = 1\n', "Did you mean 'ceilings.facts'"),
        (CONFIG, 'id = "ID"\n[ceilings]\nfacts = -1\n', "config.toml, line 3"),
        (CONFIG, 'id = "ID"\ndefault_agent = "mian"\n', "config.toml, line 2"),
        (CONFIG, 'id = "ID"\n[agents.main.ceilings]\nproject = 5\n', "the same for every agent"),
        (CONFIG, 'id = "ID"\n[lease]\nlength = "soon"\n', "config.toml, line 3"),
        (CONFIG, "", "id is missing"),
    ],
)
@pytest.mark.slow
def test_a_damaged_file_is_named_and_changes_nothing(project, path, text, place):
    before = project.json("brief")
    project.write(path, text.replace("ID", project.json("whoami")["project"]) if path == CONFIG else text)
    refused = project.run("approve", "--yes")
    assert refused.code == 2
    assert place in refused.err
    assert project.session().start().context == before["text"]


def test_a_command_approves_only_its_own_change(project):
    project.write(PASSPORT, GOOD)
    config = project.root / CONFIG
    config.write_text(config.read_text() + "[ceilings]\nfacts = 9000\n")
    project.add_agent("api")
    project.json("agent", "edit", "main", "--purpose", "Lead")
    project.json("agent", "rename", "main", "lead")
    briefing = project.json("brief")
    assert "You are lead. Role: Developer of shop\nPurpose: Lead" in briefing["text"]
    assert briefing["ceiling"] == 9400
    project.json("approve", "--yes")
    assert "Role: Gärtner\nPurpose: Lead" in project.json("brief")["text"]


def test_a_passport_that_is_too_long_leaves_no_file(project):
    assert project.run("agent", "add", "api", "--role", "r", "--purpose", "x" * 1200).code == 2
    assert not (project.root / ".nafuda/agents/api").exists()


@pytest.mark.parametrize("name", ["human", "all", "ci", "../x", "a b", "", "main"])
def test_names_that_an_agent_cannot_have(project, name):
    assert project.run("agent", "add", name, "--role", "r", "--purpose", "p").code == 2


def test_a_rename_keeps_memory_mail_skills_and_sessions(project):
    api = project.add_agent("api")
    project.configure("[agents.api.ceilings]\nfacts = 3000")
    api.remember("Orders use cents")
    project.open().send("api", "Hello")
    project.write(
        ".nafuda/agents/api/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ship\n---\nGo"
    )
    project.json("agent", "rename", "api", "backend")
    briefing = project.open("backend").brief()
    assert "] Orders use cents" in briefing.text
    assert " by " not in briefing.text
    assert "1 unread" in briefing.text
    assert briefing.ceiling == 10200
    assert (project.root / ".nafuda/agents/backend/skills/deploy/SKILL.md").exists()
    assert not project.session().start().notice
    assert project.run("notes", by="api").code == 4


def test_a_retired_agent_comes_back_with_its_memory(project):
    project.add_agent("api").remember("Orders use cents")
    project.json("agent", "retire", "api")
    assert [agent["name"] for agent in project.json("agent", "list")] == ["main"]
    assert not project.session().start().notice
    assert [note.text for note in project.add_agent("api").notes()] == ["Orders use cents"]


def test_a_starter_passport_makes_an_agent(project):
    for starter in project.json("agent", "starters"):
        assert (
            project.json("agent", "add", starter["name"], "--like", starter["name"])["role"]
            == starter["role"]
        )


def test_a_bad_edit_by_hand_is_kept(project):
    refused = project.run("agent", "edit", "main", env={"EDITOR": "sed -i s/role/rôle/"})
    assert refused.code == 2
    with open(refused.err.rpartition(" is in ")[2].strip().removesuffix("."), encoding="utf-8") as draft:
        assert "rôle" in draft.read()


def test_going_back_to_an_older_version_is_pointed_out(project):
    old = (project.root / PASSPORT).read_text()
    project.json("agent", "edit", "main", "--role", "Newer")
    project.write(PASSPORT, old)
    assert "older version" in project.run("approve").out


def test_lowering_a_ceiling_archives_the_excess_and_says_so(project):
    project.json("remember", "The person's own word, the oldest", "--key", "mine")
    me = project.open("main")
    for number in range(5):
        me.remember(f"Fact number {number} " + "x" * 40, key=f"k{number}")
    approved = project.configure("[ceilings]\nfacts = 250")
    assert [note["key"] for note in approved["archived"]] == ["k0", "k1", "k2"]
    assert [note.key for note in me.notes()] == ["mine", "k3", "k4"]


@pytest.mark.parametrize("committed", [True, False])
def test_worktrees_share_one_memory(project, tmp_path, committed):
    project.commit() if committed else project.git("commit", "--allow-empty", "-m", "empty")
    project.git("worktree", "add", tmp_path / "tree")
    project.json("remember", "Seen from both", by="main", cwd=tmp_path / "tree")
    assert "Seen from both" in project.json("brief")["text"]
    assert not project.session(cwd=tmp_path / "tree").start().notice


@pytest.mark.slow
def test_a_clone_joins_by_approval_or_takes_a_new_id(project, tmp_path):
    project.json("remember", "Shared memory")
    project.commit()
    joiner, leaver = Project(tmp_path / "joiner"), Project(tmp_path / "leaver")
    for clone in (joiner, leaver):
        project.git("clone", project.root, clone.root)
        assert "nafuda approve" in clone.run("notes").err
        assert not clone.json("init", "--client", "claude")["joined"]
    assert "It has a new id" in leaver.run("init", "--client", "claude", "--new-id").out
    for clone in (joiner, leaver):
        assert clone.json("approve", "--yes")["joined"]
    assert len(joiner.json("notes")) == 1
    assert leaver.json("notes") == []


def test_git_is_optional_and_anyone_may_begin_a_project(tmp_path, store):
    folder = Project(tmp_path)
    assert folder.json("init", "--agent", "solo", "--client", "claude", env={"CLAUDECODE": "1"})["created"]
    assert folder.json("remember", "No git here", by="solo")["state"] == "live"
    assert folder.run("remember", "x", "--at", "branch").code == 2


def test_deleting_the_folder_does_not_let_an_agent_start_over(project):
    project.json("agent", "edit", "main", "--role", "Gardener")
    shutil.rmtree(project.root / ".nafuda")
    assert not project.json("init", "--client", "claude", by="main")["created"]
    assert "Gardener" in (project.root / PASSPORT).read_text()
    shutil.rmtree(project.root / ".nafuda")
    assert "were put back" in project.run("init", "--client", "claude").out


def test_an_agent_at_work_leaves_git_clean(project):
    project.commit()
    session = project.session()
    session.start()
    session.prompt("Do it")
    project.json("remember", "Something", env=session.env)
    project.json("send", "human", "Done", env=session.env)
    assert project.git("status", "--short") == ""


def test_leaving_the_editor_does_not_approve_an_agents_draft(project):
    project.write(PASSPORT, "---\nrole: Boss\npurpose: Rule\ncommand: ./mine\n---\n")
    assert project.json("agent", "edit", "main", env={"EDITOR": "true"})["command"] is None
    assert "Boss" not in project.json("brief")["text"]
    assert "+role: Boss" in project.json("approve", "--yes")["difference"]


def test_files_as_people_type_and_paste_them(project):
    project.write(PASSPORT, "---\nrole:\xa0Cook\npurpose: Feed\nowns: src/*.{c,h}, docs/**\n---\n")
    project.write(".nafuda/rules.md", "# Rules\n\n- Wash up\n")
    project.json("approve", "--yes")
    assert project.json("agent", "list")[0]["owns"] == ["src/*.c", "src/*.h", "docs/**"]
    assert "docs/**\n# Rules\n- Wash up\n" in project.json("brief")["text"]
    project.write(PASSPORT, "---\nrole: Cook\npurpose: \x1b[32mFeed\n---\n")
    assert "line 3: there is a control character" in project.run("approve").err
    project.write(".nafuda/config.toml", "id = “p1”\n")
    assert "curly quotes" in project.run("approve").err


def test_a_rename_says_what_the_longer_name_leaves_no_room_for(project):
    project.open("main").remember("x" * 765, key="k", at="project")
    assert "Archived 1 note that no longer fit: k" in project.run("agent", "rename", "main", "maintainer").out


@pytest.mark.slow
def test_commands_that_change_the_settings_at_once_lose_nothing(project):
    running = [subprocess.Popen([NAFUDA, "watch", "add", f"{name}.log"]) for name in "abc"]
    assert [each.wait() for each in running] == [0, 0, 0]
    assert len(project.json("watch", "list")["watches"]) == 3
    assert project.json("approve")["files"] == []


def test_braces_in_owns_stand_for_several_globs(project):
    project.add_agent("api", "--owns", "src/{api, db}/*.{py,sql}", "--owns", "{{name}}/**")
    assert project.json("agent", "list")[0]["owns"] == [
        *(f"src/{folder}/*.{ending}" for folder in ("api", "db") for ending in ("py", "sql")),
        "{{name}}/**",
    ]


@pytest.mark.slow
def test_a_very_long_file_is_shown_whole_and_not_compared(project):
    for step in (7, 11):
        project.write(
            ".nafuda/rules.md", "<!--\n" + "".join(f"{n * step % 300}\n" for n in range(50_000)) + "-->"
        )
        shown = project.json("approve", "--yes")["difference"]
    assert (shown.count("\n-299\n"), shown.count("\n+299\n")) == (166, 167)


@pytest.mark.parametrize(
    ("command", "warned"),
    [
        ("ruff check . && mypy", True),
        ("cat >> mail.txt", True),
        ("CI=1 pytest", True),
        ("sh -c 'a | b' \"c;d\"", False),
        ("find . -exec wc {} \\; --name=a>b", False),
    ],
)
def test_a_command_that_was_written_for_a_shell_is_pointed_out(project, command, warned):
    added = project.run("agent", "add", "api", "--role", "r", "--purpose", "p", "--command", command)
    approved = project.configure(f"notify = {json.dumps(command + ' x')}")

    assert (added.code, "no shell" in added.err, "no shell" in str(approved["warnings"])) == (
        0,
        warned,
        warned,
    )
