"""Client settings belong to the person."""

import json
import os
import subprocess
import tomllib

import pytest

from nafuda.clients import CLIENTS, jsonc
from tests.support.hooks import Hooks

pytestmark = pytest.mark.sqlite_only
ALL = [word for name in CLIENTS for word in ("--client", name)]
OWN_HOOK = {"hooks": [{"type": "command", "command": "say hello"}]}
CLAUDE = ".claude/settings.local.json"
THEIRS = {
    CLAUDE: json.dumps(
        {"model": "opus", "permissions": {"deny": ["Bash(rm:*)"], "allow": []}, "hooks": {"Stop": [OWN_HOOK]}}
    ),
    ".mcp.json": '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"db": {"command": "db"}\r\n\t}\r\n}',
    ".codex/config.toml": '# mine\nmodel = "big"   # why\n\n[mcp_servers.db]\ncommand = "db"',
    ".codex/hooks.json": "",
    ".gemini/settings.json": '{\n    // mine\n    "ui": {"theme": "設定"} // last\n}\n',
}


def files(folder):
    found = (path for path in folder.rglob("*") if "nafuda" not in path.relative_to(folder).parts[:1])
    return {str(path): path.is_file() and path.read_bytes() for path in found}


@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["no settings", "their own settings"])
def test_connecting_twice_adds_one_set_and_disconnecting_restores_every_byte(project, theirs):
    for name, text in theirs.items():
        project.write(name, text)
    before = files(project.root)

    project.json("init", *ALL)
    once = files(project.root)
    project.json("init", *ALL)

    assert files(project.root) == once != before
    project.json("uninstall")
    assert files(project.root) == before


def test_the_users_own_settings_are_wired_and_restored(project, home):
    (home / ".claude.json").write_text('{"projects": {"nafuda": {}}}')
    before = files(home), files(project.root)

    project.json("init", "--user", *ALL)

    assert "nafuda" in json.loads((home / ".claude.json").read_text())["mcpServers"]
    assert "--user" in project.run("uninstall").out
    project.json("uninstall", "--user")
    assert (files(home), files(project.root)) == before


def test_what_the_person_changed_meanwhile_is_kept(project):
    path = project.write(CLAUDE, THEIRS[CLAUDE])
    toml = project.write(".codex/config.toml", THEIRS[".codex/config.toml"])
    project.json("init", *ALL)
    settings = json.loads(path.read_text())
    settings["permissions"]["allow"].append("Read")
    settings["hooks"]["SessionStart"][0]["hooks"] += OWN_HOOK["hooks"]
    path.write_text(json.dumps(settings))
    toml.write_text("quiet = true\n" + toml.read_text())

    project.json("uninstall")

    assert json.loads(path.read_text()) == {
        "model": "opus",
        "permissions": {"deny": ["Bash(rm:*)"], "allow": ["Read"]},
        "hooks": {"Stop": [OWN_HOOK], "SessionStart": [OWN_HOOK]},
    }
    assert toml.read_text().strip() == "quiet = true\n" + THEIRS[".codex/config.toml"]


def test_disconnecting_needs_no_record_of_the_connecting(project, home):
    project.json("init", *ALL)
    (home / "nafuda/wiring.json").unlink()

    project.json("uninstall")

    assert not [
        path for path in project.root.glob(".[cgmo]*/**/*") if path.is_file() and ".git" not in path.parts
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (CLAUDE, '{\n  "model": "opus",\n}\n', "line 2"),
        (".gemini/settings.json", '{"hooks": []}', '"hooks" should be an object'),
        (".mcp.json", "[]", "line 1"),
        (".mcp.json", "{}".encode("utf-16"), "UTF-8"),
        (".codex/config.toml", "a = 1\nb = \n", "line 2"),
    ],
)
def test_a_malformed_file_is_named_and_nothing_is_written(project, name, text, cause):
    project.write(name, text)
    before = files(project.root)

    result = project.run("init", *ALL)

    assert result.code == 2
    assert name in result.err
    assert cause in result.err
    assert files(project.root) == before


def test_git_sees_only_the_nafuda_folder_and_only_its_tools_are_allowed(project):
    wired = project.json("init", *ALL)["clients"]

    assert project.git("status", "--porcelain") == "?? .nafuda/\n"
    assert json.loads((project.root / CLAUDE).read_text())["permissions"] == {"allow": ["mcp__nafuda"]}
    assert "autoMemoryEnabled" in " ".join(wired[0]["advice"])
    assert "trust" in " ".join(wired[1]["advice"])


def test_an_entry_in_a_tracked_file_works_off_path_and_is_harmless_in_a_clone(project, tmp_path):
    path = project.write(".gemini/settings.json", "{}")
    project.commit()
    project.json("init", "--client", "gemini")
    project.commit()
    project.git("clone", "--quiet", ".", tmp_path / "clone")
    command = jsonc.loads(path.read_text())["hooks"]["BeforeAgent"][0]["hooks"][0]["command"]
    payload = json.dumps(Hooks(project, "gemini").payload("BeforeAgent"))

    def run(folder):
        env = {**os.environ, "PATH": "/usr/bin:/bin"}
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, input=payload, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    assert "You are main." in run(project.root / ".nafuda")[1]
    assert run(tmp_path / "clone") == (0, "")
    assert "/bin/" not in path.read_text()


def test_approving_a_larger_briefing_wires_more_parts_and_leaves_codex_alone(project):
    project.json("init", *ALL)
    reviewed = (project.root / ".codex/hooks.json").read_text()

    project.configure("[ceilings]\nfacts = 15000")

    (group,) = json.loads((project.root / CLAUDE).read_text())["hooks"]["SessionStart"]
    assert [hook["command"][-3:] for hook in group["hooks"]] == ["1/3", "2/3", "3/3"]
    assert (project.root / ".codex/hooks.json").read_text() == reviewed


@pytest.mark.parametrize("client", CLIENTS)
def test_a_passport_may_name_every_client(project, client):
    project.add_agent("api", "--client", client)

    assert f"client: {client}" in (project.root / ".nafuda/agents/api/passport.md").read_text()


@pytest.mark.parametrize(
    "theirs",
    [
        'mcp_servers.db.command = "db"\nmodel = "big"\n',
        'mcp_servers = { db = { command = "db" } }\n',
        'model = "big"\r\n\r\n[mcp_servers.db]\r\ncommand = "db"\r\n',
    ],
    ids=["dotted", "inline", "crlf"],
)
def test_toml_keeps_its_meaning_and_a_comment_that_follows_nafudas_table(project, theirs):
    path = project.write(".codex/config.toml", theirs)
    project.json("init", "--client", "codex")
    wired = tomllib.loads(path.read_text())
    assert wired["mcp_servers"].pop("nafuda") and wired == tomllib.loads(theirs)
    later = b"# about the tui\n[tui]\n"
    path.write_bytes(path.read_bytes() + later)

    project.json("uninstall")

    assert path.read_bytes() == theirs.encode() + later


@pytest.mark.parametrize(("link", "target"), [(".mcp.json", "elsewhere.json"), (".claude", ".")])
def test_a_link_that_came_with_the_repository_is_not_written_through(project, home, link, target):
    (project.root / link).symlink_to(home / target)
    project.commit()
    before = files(home)

    result = project.run("init", "--client", "claude")

    assert result.code == 2 and f"{link} is a link" in result.err
    assert files(home) == before


def test_a_file_of_the_persons_in_the_plugins_place_is_kept(project):
    path = project.write(".opencode/plugins/nafuda.js", "// mine\n")

    assert "not written by nafuda" in project.run("init", "--client", "opencode").err
    assert project.json("uninstall")["files"] == []
    assert path.read_text() == "// mine\n"


def test_an_agent_cannot_take_out_the_hooks_that_brief_and_guard_it(project):
    project.json("init", "--client", "claude")

    assert project.run("uninstall", by="main").code == 4
    assert project.run("uninstall", env={"CLAUDECODE": "1"}).code == 4
    assert project.json("uninstall")["files"]


def test_wiring_the_user_from_their_home_makes_no_project_of_all_their_folders(project, home):
    made = project.json("init", "--user", "--client", "claude", cwd=home)

    assert (made["created"], (home / ".nafuda").exists()) == (False, False)
    assert "hook claude --via user" in (home / ".claude/settings.json").read_text()


def test_a_file_in_the_place_of_one_clients_folder_leaves_every_client_unwired(project):
    project.write(".codex", "")

    refused = project.run("init", "--client", "claude", "--client", "codex")

    assert (refused.code, ".codex is a file" in refused.err) == (2, True)
    assert not (project.root / ".claude").exists()


def test_a_server_entry_that_the_person_wrote_for_nafuda_comes_back(project):
    theirs = '{"mcpServers": {"nafuda": {"command": "uvx", "args": ["nafuda", "mcp"]}}}'
    file = project.write(".mcp.json", theirs)

    project.json("init", "--client", "claude")
    assert file.read_text() != theirs
    project.json("uninstall")
    assert file.read_text() == theirs
