"""`nafuda adopt`, on files as the clients write them."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from nafuda.agents import config
from nafuda.clients.loading import claude
from tests.support.serving import Served

REVIEWER = (
    "---\nname: reviewer\ndescription: Reviews a change: bugs first\ntools: Read\n---\nName each risk.\n"
)
SKILL = "---\nname: release\ndescription: Publish a release of the shop\n---\nTag it, then upload it.\n"
MONEY = "---\nname: money\ntype: project\n---\nInvoice totals are rounded with bankers rounding.\n"
INDEX = "- [Money](money.md) — rounding\n- The staging database listens on port 6543\n"


def adopt(project, *options, **how):
    """What was adopted, as (kind, count), and why each place was skipped."""
    report = project.json("adopt", *(options or ["--yes"]), **how)
    skipped = {each["where"].rpartition("/")[2]: each["why"] for each in report["skipped"]}
    return [(each["kind"], each["count"]) for each in report["adopted"]], skipped


def answer(project, keys, *command):
    """Run a command as if at a terminal."""
    with mock.patch("nafuda.cli.output.is_interactive", return_value=True):
        result = project.run(*(command or ["adopt"]), stdin="".join(f"{key}\n" for key in keys))
    assert result.code == 0, result.out + result.err
    return result.out


def snapshot(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if ".nafuda" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def settings(project):
    return config.parse((project.root / ".nafuda/config.toml").read_text())


def names(project):
    return sorted(agent["name"] for agent in project.json("agent", "list"))


def found(project, query):
    return [note["text"] for note in project.json("recall", query)]


@pytest.fixture
def everything(project, clients, keeps_turns):
    project.write(".claude/agents/reviewer.md", REVIEWER)
    project.write(".claude/skills/release/SKILL.md", SKILL)
    project.write("Cargo.toml", "[package]\n")
    clients.memory("MEMORY.md", INDEX)
    clients.memory("money.md", MONEY)
    clients.session("claude", "Keep the carts in Redis")
    return [("subagents", 1), ("skills", 1), ("memory", 2), ("transcripts", 1), ("checks", 1)]


def test_it_adopts_each_kind_once_and_changes_no_source(project, home, everything):
    before = snapshot(project.root, home / ".claude")
    assert project.json("adopt", "--dry-run")["adopted"][0] == {
        "kind": "subagents",
        "path": ".claude/agents/reviewer.md",
        "count": 1,
    }
    assert adopt(project) == (everything, {})
    assert adopt(project) == ([], {})
    assert snapshot(project.root, home / ".claude") == before
    assert "You are main." in project.session().start().context


@pytest.mark.slow
def test_it_works_through_a_server(project, everything):
    with Served(project) as server:
        remote = {"NAFUDA_URL": server.url, "NAFUDA_TOKEN": server.token("mara", "--person")}
        assert adopt(project, env=remote) == (everything, {})
        assert adopt(project, env=remote) == ([], {})


def test_nothing_changes_without_a_persons_yes(project, everything):
    before = settings(project)
    refused = project.run("adopt")
    assert refused.code == 2 and "the agent reviewer" in refused.out and "--yes" in refused.err
    assert project.run("adopt", "--yes", by="main").code == 4
    assert "Nothing was adopted" in answer(project, "n")
    assert adopt(project, "--dry-run", "--yes") == (everything, {})
    assert (settings(project), names(project), found(project, "carts rounding")) == (before, ["main"], [])


def test_what_a_person_removed_stays_removed(project, everything):
    original = (project.root / ".nafuda/config.toml").read_text()
    adopt(project)
    project.json("agent", "retire", "reviewer")
    project.json("forget", "money")
    project.json("forget", project.json("recall", "staging")[0]["id"], "--erase")
    project.json("forget", project.json("recall", "carts")[0]["id"])
    project.write(".nafuda/config.toml", original)
    project.json("approve", "--yes")
    assert adopt(project)[0] == []
    assert found(project, "staging carts rounding") == []


def test_a_source_that_cannot_be_read_is_named_and_the_rest_go_on(project, clients, everything):
    project.write(".claude/agents/open.md", "---\nname: open\n")
    project.write(".claude/agents/README.md", "# Our agents\n")
    project.write(".codex/agents/bad.toml", "name = \n")
    project.write(".claude/skills/empty/SKILL.md", "")
    project.write("package.json", "{")
    clients.memory("huge.md", "- A line\n" * 200_000)
    clients.memory("latin.md", b"caf\xe9 au lait")
    clients.write(clients.claude_folder() / "junk.jsonl", "not json\n")
    clients.write(".local/share/opencode/opencode.db", "")
    adopted, skipped = adopt(project, env={"PATH": "/usr/bin:/bin"})
    assert adopted == everything
    assert set(skipped) == {
        "open.md",
        "README.md",
        "bad.toml",
        "SKILL.md",
        "latin.md",
        "huge.md",
        "junk.jsonl",
        "opencode",
        "package.json",
    }
    assert (
        "UTF-8" in skipped["latin.md"] and "line 1" in skipped["bad.toml"] and "PATH" in skipped["opencode"]
    )


def test_loops_pipes_and_closed_folders_are_named(project, clients, everything):
    folder = clients.home / clients.claude_folder()
    for name in ("loop.jsonl", "memory/loop.md"):
        (folder / name).symlink_to(Path(name).name)
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "memory/linked.md").symlink_to(clients.write("elsewhere.md", "Far away"))
    closed = project.write(".claude/agents/closed/a.md", REVIEWER).parent
    scandir = os.scandir

    def deny(path):  # permissions do not stop root
        if path == str(closed):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with mock.patch("os.scandir", deny):
        adopted, skipped = adopt(project)
    assert adopted == everything
    assert set(skipped) == {"loop.jsonl", "loop.md", "pipe.jsonl", "linked.md", "closed"}


@pytest.mark.parametrize(
    ("path", "name"),  # as Claude Code 2.1.358 named them
    [
        ("/a.é 日😀x", "-a------x"),
        (f"/tmp/ra/tmpn1pcmzm5/rig/home/{'l' * 120}/é{'m' * 100}", f"l--{'m' * 49}-2s8fxh"),
    ],
)
def test_claude_codes_folder_for_an_unusual_path(path, name):
    assert claude.data_folder(path).endswith(name)


@pytest.mark.parametrize(
    ("name", "body", "agent", "role"),
    [
        (
            "api",
            "# API\n\nYou are a **senior Node.js\nengineer** with ten years.",
            "api",
            "Senior Node.js engineer",
        ),
        ("api", f"You are a {'very ' * 20}good engineer.", "api", "Api"),
        ("レビュー担当", "Review.", "file", "レビュー担当"),
    ],
)
def test_the_role_and_purpose_say_what_the_subagent_is(project, name, body, agent, role):
    description = r"Use for: endpoints. Examples:\n\n<example>\nuser: add paging\n</example>"
    project.write(".claude/agents/file.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")
    adopt(project)
    assert f"Role: {role}\nPurpose: Use for: endpoints.\n" in project.open(agent).brief().text
    assert "add paging" in project.run("skill", "show", f"{agent}-guide", by=agent).out


def test_each_clients_subagents_become_agents_with_names_of_their_own(project, clients):
    project.write(".claude/agents/reviewer.md", REVIEWER)
    project.write(".gemini/agents/reviewer.md", ("\ufeff" + REVIEWER).replace("\n", "\r\n"))
    project.write(".opencode/agents/reviewer.md", "---\ndescription: Reviews style\n---\nBe brief.\n")
    project.write(".claude/agents/more/x.md", "---\nname: QA / Tests!\ndescription: Tests\n---\n")
    for name in ("main", "human"):
        project.write(
            f".codex/agents/{name}.toml", 'description = "Plans"\ndeveloper_instructions = "# Mail\\nPlan."'
        )
    clients.write(".claude/agents/personal.md", REVIEWER.replace("reviewer", "personal"))
    adopt(project)
    assert names(project) == [
        "human-agent",
        "main",
        "main-codex",
        "qa-tests",
        "reviewer",
        "reviewer-opencode",
    ]
    assert (
        project.open("reviewer")
        .brief()
        .text.startswith(
            "# Who you are\nYou are reviewer. Role: Reviewer\nPurpose: Reviews a change: bugs first\nName each risk.\n"
        )
    )
    assert "\n### Mail\nPlan.\n" in project.open("main-codex").brief().text
    project.json("agent", "rename", "reviewer", "critic")
    assert adopt(project)[0] == []


def test_what_does_not_fit_in_a_passport_becomes_a_skill(project):
    sections = [
        f"## Part {number}\n\nCheck the item{number}. {'Then go on. ' * 20}\n\n" for number in range(9)
    ]
    project.write(".claude/agents/reviewer.md", REVIEWER + "".join(sections))
    adopt(project)
    briefing = project.open("reviewer").brief().text
    skill = project.run("skill", "show", "reviewer-guide", by="reviewer").out
    assert "item0" in briefing and "'reviewer-guide'" in briefing and "item8" in skill
    for number in range(9):
        assert sum(f"Part {number}" in text and f"item{number}" in text for text in (briefing, skill)) == 1
    assert project.json("skill", "list", by="main") == []


def test_a_teammates_clone_does_not_adopt_a_committed_agent_again(project, tmp_path):
    project.write(".claude/agents/reviewer.md", REVIEWER)
    adopt(project)
    elsewhere = {"env": {"NAFUDA_HOME": str(tmp_path / "store"), "NAFUDA_DATABASE_URL": ""}}
    project.json("approve", "--yes", **elsewhere)
    assert adopt(project, **elsewhere)[0] == []


def test_skill_folders_are_added_to_those_that_are_set(project, clients):
    project.configure('[skills]\nfolders = ["mine"]')
    project.write(".claude/skills/release/SKILL.md", SKILL)
    (project.root / ".agents").mkdir()
    (project.root / ".agents/skills").symlink_to("../.claude/skills")
    clients.write(".claude/skills/diary/SKILL.md", SKILL.replace("release", "diary"))
    adopt(project)
    assert settings(project)["skills.folders"] == ["mine", ".claude/skills"]
    assert [skill["name"] for skill in project.json("skill", "list")] == ["release"]


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_only_this_projects_sessions_are_adopted(project, clients, keeps_turns, client):
    project.commit()
    project.git("worktree", "add", "--quiet", "../elsewhere")
    project.write("inner/.nafuda/config.toml", 'id = "other"\n')
    for folder in ("", "src", "../elsewhere"):
        clients.session(client, f"Ours: carts in {folder}", folder=(project.root / folder).resolve())
    for folder in (f"{project.root}-src", f"{project.root}2", project.root / "inner", project.root.parent):
        clients.session(client, "Theirs: carts", folder=folder)
    assert adopt(project) == ([("transcripts", 3)], {})
    assert all("Ours" in text for text in found(project, "carts"))


def test_opencode_is_asked_for_each_session_once(project, clients, home, keeps_turns):
    sample = Path(__file__).parents[1] / "data/samples/transcripts/opencode/session.json"
    clients.write("ours.json", sample.read_text("utf-8").replace("/home/user/project", str(project.root)))
    folders = {"ours": str(project.root), "lost": str(project.root), "theirs": "/elsewhere"}
    clients.write(
        "list.json", json.dumps([{"id": id, "updated": 1, "directory": at} for id, at in folders.items()])
    )
    clients.write("bin/opencode", '#!/bin/sh\necho "$2" >> ~/asked\ncat ~/"$2.json"\n').chmod(0o755)
    clients.write(".local/share/opencode/opencode.db", "")
    path = {"PATH": f"{home}/bin:/usr/bin:/bin"}
    [(kind, count)], skipped = adopt(project, env=path)
    assert kind == "transcripts" and count and "cannot be exported" in skipped["opencode's session lost"]
    assert adopt(project, env=path)[0] == []
    assert sorted((home / "asked").read_text().split()) == ["list", "list", "lost", "lost", "ours"]


def test_another_projects_sessions_are_not_taken_for_those_of_a_moved_one(project, clients, keeps_turns):
    clients.session("codex", "Theirs", folder="/gone/shop")
    assert adopt(project) == ([], {})


def test_memory_in_a_folder_that_two_projects_share_is_told_apart(project, clients, keeps_turns):
    twin = f"{project.root.parent}-{project.root.name}"
    theirs = clients.session("claude", "Theirs", folder=twin).stem
    clients.memory(
        "theirs.md", f"---\nname: theirs\noriginSessionId: {theirs}\n---\nTheir totals are floats.\n"
    )
    assert adopt(project) == ([], {"memory": "is another project's memory"})
    clients.session("claude", "Ours")
    clients.memory("money.md", MONEY)
    adopt(project)
    assert found(project, "totals") == ["Invoice totals are rounded with bankers rounding."]


@pytest.mark.slow
def test_memory_is_not_given_to_a_client_that_has_loaded_it(project, clients, everything):
    clients.memory("MEMORY.md", f"{INDEX}- [Deploys](deploys.md) — deploys are frozen on Fridays\n")
    clients.memory("deploys.md", "---\nname: deploys\n---\nDeploys are frozen on Fridays. Ask Mara why.\n")
    adopt(project)
    assert project.json("notes") == []

    def told(client, prompt):
        payload = {
            "session_id": f"{client} {prompt}",
            "cwd": str(project.root),
            "transcript_path": "x",
            "prompt": prompt,
        }
        events = (
            json.dumps({**payload, "hook_event_name": name}) for name in ("SessionStart", "UserPromptSubmit")
        )
        return "".join(project.spawn("hook", client, stdin=event).out for event in events)

    assert "6543" not in told("claude", "Which port does the staging database listen on?")
    assert "6543" in told("codex", "Which port does the staging database listen on?")
    assert "Fridays" not in told("claude", "When are deploys frozen?")
    assert "Fridays" in told("codex", "When are deploys frozen?")
    assert "bankers" in told("claude", "How are invoice totals rounded?")


def test_with_no_default_agent_the_person_names_one(project, clients):
    file = project.root / ".nafuda/config.toml"
    file.write_text(file.read_text().replace("default_agent", "# default_agent"))
    project.json("approve", "--yes")
    clients.memory("money.md", MONEY)
    assert "--agent" in adopt(project)[1]["claude's memory"]
    assert adopt(project, "--yes", "--agent", "main") == ([("memory", 1)], {})


def test_a_topic_that_the_client_rewrote_replaces_its_note(project, clients):
    clients.memory("money.md", MONEY)
    adopt(project)
    clients.memory("money.md", MONEY.replace("bankers", "half-up"))
    assert adopt(project)[0] == [("memory", 1)]
    assert found(project, "invoice totals") == ["Invoice totals are rounded with half-up rounding."]


def test_geminis_memory_stays_in_the_archive(project, clients):
    clients.write(".gemini/projects.json", json.dumps({"projects": {str(project.root): "shop"}}))
    clients.write(".gemini/tmp/shop/memory/MEMORY.md", "- Staging is on port 6543\n")
    assert "Switch" not in answer(project, "y")
    assert [(note["state"], note["reason"]) for note in project.json("recall", "staging")] == [
        ("archived", "gemini loads it")
    ]


@pytest.mark.parametrize("own", [None, '{\r\n\t"autoMemoryEnabled": true\r\n}', '{"model": "opus"}'])
@pytest.mark.parametrize("is_edited", [False, True])
def test_uninstall_switches_memory_back_on(project, clients, own, is_edited):
    file = (
        project.write(".claude/settings.local.json", own)
        if own
        else project.root / ".claude/settings.local.json"
    )
    clients.memory(
        "MEMORY.md", "".join(f"- Service {n} listens on port {8000 + n} of staging\n" for n in range(80))
    )
    project.json("init", "--client", "claude")
    adopt(project)
    assert json.loads(file.read_text()).get("autoMemoryEnabled") is not False

    assert "came into the briefing" in answer(project, "y")
    project.json("init", "--client", "claude")
    assert json.loads(file.read_text())["autoMemoryEnabled"] is False
    assert "Service 0 listens" in project.session().start().context
    assert 10 < len(project.json("notes")) < 80

    if is_edited:
        file.write_text(json.dumps({**json.loads(file.read_text()), "theme": "dark"}))
    project.json("uninstall")
    if is_edited:
        assert json.loads(file.read_text()) == {**json.loads(own or "{}"), "theme": "dark"}
    else:
        assert (file.read_bytes().decode() if file.exists() else None) == own
    assert project.json("notes") == []


@pytest.mark.parametrize("undo", [[], ["--user"]])
def test_memory_is_switched_off_for_the_users_own_wiring_too(project, clients, undo):
    clients.memory("MEMORY.md", INDEX)
    assert "Switch" not in answer(project, "y")
    before = snapshot(project.root)
    project.json("init", "--user", "--client", "claude")
    assert "1 note came into the briefing" in answer(project, "y")
    assert ".claude" not in project.git("status", "--short")
    assert "settings.local.json" not in project.run("doctor").out
    project.json("uninstall", *undo)
    assert snapshot(project.root) == before


def test_memory_that_is_switched_on_again_is_reported_and_init_archives_its_notes(project, clients):
    clients.memory("MEMORY.md", INDEX)
    project.json("init", "--client", "claude")
    answer(project, "yy")
    file = project.root / ".claude/settings.local.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "autoMemoryEnabled": True}))
    assert "loaded twice" in project.run("doctor").out
    project.json("init", "--client", "claude")
    assert project.json("notes") == []


def test_memory_that_a_variable_in_the_settings_switches_off_goes_on_a_shelf(project, clients):
    clients.memory("MEMORY.md", INDEX)
    clients.write(".claude/settings.json", '{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}}')
    adopt(project)
    assert "6543" in project.session().start().context


@pytest.mark.parametrize(
    ("files", "check", "setup"),
    [
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, ["uv run pytest"], "uv sync"),
        ({"pyproject.toml": "[project]", "poetry.lock": ""}, None, "poetry install"),
        (
            {"package.json": '{"scripts": {"test": "echo no test specified"}}', "package-lock.json": ""},
            None,
            "npm ci",
        ),
        ({"go.mod": "module a", "Makefile": "test := 1\nbuild:\n"}, ["go test ./..."], None),
        ({"go.mod": "module a", "Makefile": "test: build\r\n"}, ["make test"], None),
        (
            {
                "package.json": '\ufeff{"scripts": {"test": "jest"}}',
                "yarn.lock": "",
                "uv.lock": 'name = "pytest"',
            },
            ["uv run pytest", "yarn test"],
            "sh -c 'uv sync && yarn install'",
        ),
    ],
)
def test_commands_are_proposed_from_the_projects_files(project, files, check, setup):
    for name, text in files.items():
        project.write(name, text)
    adopt(project)
    assert (settings(project).get("land.check"), settings(project).get("wake.setup")) == (check, setup)


def test_a_proposal_waits_for_approval_and_blocks_nothing(project):
    project.write("Cargo.toml", "")
    assert "nafuda approve" in project.run("adopt", "--yes").out
    project.write(".claude/skills/release/SKILL.md", SKILL)
    assert adopt(project)[0] == [("skills", 1)]
    project.add_agent("api")
    assert "You are main." in project.session().start().context
    assert project.json("approve", "--yes")["warnings"] == ["nafuda will be able to run: cargo test"]


def test_a_person_at_a_terminal_can_approve_the_proposal(project):
    project.write("Cargo.toml", "")
    assert "nafuda will be able to run: cargo test" in answer(project, "yy")
    assert project.json("approve", "--yes")["files"] == []


@pytest.mark.parametrize("own", ["[land]\ncheck = []", '[[audits]]\nname = "lint"\ncommand = "ruff check"'])
def test_checks_that_are_set_are_kept(project, own):
    project.configure(own)
    project.write("Cargo.toml", "")
    assert adopt(project)[0] == []


def test_init_names_adopt_or_at_a_terminal_offers_it(project, everything):
    assert "nafuda adopt" in project.run("init").out
    assert names(project) == ["main"]
    assert "Adopt these?" in answer(project, "yn", "init")
    assert names(project) == ["main", "reviewer"]
    assert "?" not in answer(project, "", "init")


@pytest.mark.parametrize("exclude", [None, "", "*.log"])
def test_uninstall_leaves_the_git_folder_as_it_was(project, exclude):
    for name in ("hooks", "info"):
        shutil.rmtree(project.root / ".git" / name, ignore_errors=True)
    if exclude is not None:
        project.write(".git/info/exclude", exclude)
    before = snapshot(project.root)
    project.json("init", "--client", "claude", "--client", "codex")
    project.json("uninstall", "--client", "claude")
    project.json("uninstall")
    assert snapshot(project.root) == before
