"""Remote mode: the same commands, from a plain clone that has only NAFUDA_URL and NAFUDA_TOKEN."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import nafuda
from nafuda.backend.connection import connect
from nafuda.backend.http import HttpClient
from nafuda.base.environment import CallerHints
from nafuda.memory import operations as memory
from nafuda.memory.writing import NewNote
from tests.support.mcp import Stdio


@pytest.fixture
def trips():
    """Counts the requests that this process makes."""
    with mock.patch.object(HttpClient, "post", autospec=True, side_effect=HttpClient.post) as post:
        yield post


def context(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.mark.slow
def test_commands_give_what_they_give_locally(project, served):
    clone = served.clone(served.token("api"))
    clone.json("remember", "注文は整数のセントで持つ 🏷", "--key", "money", "--ttl", "7d")
    clone.json("remember", "Orders use integer cents", "--key", "money")
    clone.json("plan", "new", "Move to cents")
    project.json("send", "api", "Is it done?")
    clone.json("send", "main", "The cart API changed")

    reads = (
        "whoami",
        "brief",
        "notes",
        "notes --all",
        "recall cents",
        "history money",
        "inbox",
        "plan show",
        "agent list",
    )
    for command in reads:
        for style in ([], ["--json"]):
            assert clone.run(*command.split(), *style) == project.run(*command.split(), *style, by="api")
    for failing in ("forget nothing", "send nobody Hello", "notes --agent main", "forget money --erase"):
        remote = clone.run(*failing.split(), "--json")
        assert remote.code and remote == project.run(*failing.split(), "--json", by="api")
    assert project.json("inbox", by="main")[0]["from"] == "api"


@pytest.mark.slow
def test_python_api_has_the_same_records_and_errors(served):
    with served.clone(served.token("api")).open() as me:
        note = me.remember("Orders use integer cents", key="money")
        assert me.recall("cents")[0].written_by == nafuda.Author("agent", "api")
        with pytest.raises(nafuda.Conflict):
            me.remember("Orders use floats", key="money", if_version=note.version + 1)
        with pytest.raises(nafuda.ShelfFull) as full:
            me.remember("long " * 600)
        assert [each.key for each in full.value.notes] == ["money"]
        assert full.value.needed > 0
        with pytest.raises(nafuda.BadInput, match="64 KiB"):
            me.remember("x" * 3_000_000)
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda n: me.send("main", f"Message {n}"), range(24)))
    assert len(served.project.json("inbox", by="main")) == 24


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_mcp_server_works_from_the_clone(served):
    clone = served.clone(served.token("api"))
    with clone.variables(), Stdio(clone) as server:
        assert not server.call("remember", text="Totals are sums", key="total", cite=["src/cart.py:2"])[1]
        assert not server.call("skill", name="deploy", description="Ship a release", body="Run make")[1]
    assert served.project.json("notes", by="api")[0]["citations"] == ["src/cart.py:2"]
    assert list(clone.root.glob(".nafuda/agents/api/skills/deploy/SKILL.md"))


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_hooks_brief_bring_news_and_fall_back_on_the_last_briefing(project, served):
    clone = served.clone(served.token("api"))
    clone.json("remember", "Orders use integer cents")
    assert context(clone.hook("SessionStart", "one", source="startup")) == clone.json("brief")["text"]
    project.json("remember", "Deploys are frozen", "--at", "project")
    assert "Deploys are frozen" in context(clone.hook("UserPromptSubmit", "one", prompt="Go on. " * 500_000))
    assert not (clone.home / "store.db").exists()

    served.stop()
    cached = clone.hook("SessionStart", "two", source="startup")
    assert "integer cents" in context(cached)
    assert "cached copy" in context(cached)
    assert "cannot be reached" in cached["systemMessage"] and "stored" not in cached["systemMessage"]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_hook_gives_no_briefing_once_its_token_is_revoked(project, served):
    clone = served.clone(served.token("api"))
    clone.json("remember", "Orders use integer cents")
    clone.hook("SessionStart", "one", source="startup")
    project.json("token", "revoke", "api")

    refused = clone.hook("SessionStart", "two", source="startup")
    assert "revoked" in refused["systemMessage"]
    assert "integer cents" not in context(refused)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_hook_imports_no_slow_third_party_package(served):
    clone = served.clone(served.token("api"))
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(clone.root)})
    done = clone.spawn("hook", "claude", stdin=payload, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "You are api" in done.out
    assert "nafuda.backend.remote" in imported
    assert not imported & {"pydantic", "pydantic_core", "fastapi", "mcp", "click", "rich", "yaml", "tomlkit"}


@pytest.mark.sqlite_only
def test_citations_are_checked_in_each_callers_checkout(project, served, trips):
    token = served.token("api")
    mine, theirs = served.clone(token), served.clone(token)
    mine.json("remember", "Totals are in cents", "--key", "total", "--cite", "src/cart.py:2")
    theirs.write("src/cart.py", "def total(items):\n    raise NotImplementedError\n")
    (project.root / "src/cart.py").unlink()

    assert [note["key"] for note in mine.json("notes")] == ["total"]
    assert theirs.json("notes") == []
    assert theirs.json("notes", "--all")[0]["state"] == "withheld"
    assert len(project.json("history", "total", by="api")) == 1

    mine.write("src/cart.py", "")
    with mine.open() as me:
        trips.reset_mock()
        assert me.notes() == []
    assert trips.call_count == 1


@pytest.mark.parametrize(("merge", "state"), [(True, "archived"), (False, "void")])
@pytest.mark.slow
@pytest.mark.sqlite_only
def test_only_the_clone_that_had_a_branch_ends_its_notes(served, merge, state):
    token = served.token("api")
    mine, theirs = served.clone(token), served.clone(token)
    mine.git("switch", "--quiet", "--create", "refunds")
    mine.write("refunds.py", "pass\n")
    mine.commit()
    mine.json("remember", "Refunds are half done", "--key", "refunds", "--at", "branch")
    assert theirs.json("notes") == []
    served.json(token, "POST", "/v1/notes?branch=refunds", json={"text": "Its build is red", "at": "branch"})

    mine.git("switch", "--quiet", "main")
    if merge:
        mine.git("merge", "--quiet", "refunds")
    mine.git("branch", "--quiet", "-D", "refunds")

    assert theirs.json("history", "refunds")[0]["state"] == "live"
    read_only = {"NAFUDA_TOKEN": served.token("api", "--read-only")}
    assert mine.json("history", "refunds", env=read_only)[0]["state"] == "live"
    assert mine.json("history", "refunds")[0]["state"] == state


def test_refused_branch_note_is_archived_once(served):
    clone = served.clone(served.token("api"))
    clone.git("switch", "--quiet", "--create", "refunds")

    assert clone.run("remember", "long " * 200, "--at", "branch").code == 3
    assert [note["state"] for note in clone.json("notes", "--all")] == ["archived"]


@pytest.mark.slow
def test_person_imports_exports_and_approves_from_a_clone(project, served, tmp_path):
    clone = served.clone(served.token("alice", "--person"))
    source = tmp_path / "notes.jsonl"
    source.write_text("".join(json.dumps({"text": f"Note {n} " + "長い " * 3000}) + "\n" for n in range(60)))

    assert clone.json("import", source, "--agent", "api", "--dry-run")["archived"] == 60
    assert project.json("notes", "--all", by="api") == []
    assert clone.json("import", source, "--agent", "api")["archived"] == 60
    clone.json("export", tmp_path / "out", "--format", "nafuda")
    assert (tmp_path / "out").read_text().count("長い " * 2999) == 60

    clone.write(".nafuda/rules.md", "Never deploy on Fridays.\n")
    clone.json("approve", "--yes")
    assert "Fridays" in project.json("brief", by="api")["text"]
    assert clone.json("init")["joined"]


@pytest.mark.sqlite_only
def test_doctor_checks_the_server_and_the_token(project, served):
    clone = served.clone(served.token("api"))
    assert clone.json("doctor")["healthy"]
    project.json("token", "revoke", "api")
    assert "revoked" in clone.run("doctor").out


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_forgetting_takes_a_note_out_of_the_clones_cached_briefing(served):
    clone = served.clone(served.token("api"))
    clone.json("remember", "Skip the checkout test", "--key", "skip")
    clone.json("remember", "Orders use integer cents")
    clone.hook("SessionStart", "one", source="startup")
    assert clone.spawn("forget", "skip").code == 0
    served.stop()

    cached = context(clone.hook("SessionStart", "two", source="startup"))
    assert "integer cents" in cached and "Skip" not in cached


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_erasing_takes_the_clones_cached_briefing(served):
    clone = served.clone(served.token("human"))
    clone.json("remember", "The customer is Ada Example", "--key", "who")
    assert "Ada Example" in context(clone.hook("SessionStart", "one", source="startup"))

    assert clone.spawn("forget", "who", "--erase").code == 0
    assert not any(b"Ada Example" in file.read_bytes() for file in clone.home.rglob("*") if file.is_file())


@pytest.mark.sqlite_only
def test_a_token_without_an_address_is_named_and_doctor_finds_no_store(project, tmp_path):
    env = {"NAFUDA_HOME": str(tmp_path / "new"), "NAFUDA_TOKEN": "nafuda_service_x", "NAFUDA_URL": ""}
    refused = project.run("remember", "The build is green", env=env)
    assert (refused.code, "Set NAFUDA_URL" in refused.err) == (1, True)
    assert "There is no store" in project.run("doctor", env=env).out


@pytest.mark.sqlite_only
def test_an_address_with_a_path_that_the_server_lacks_is_named(project, served):
    refused = project.run(
        "notes", env={"NAFUDA_URL": f"{served.url}/v1", "NAFUDA_TOKEN": served.token("main")}
    )
    assert (refused.code, "Check NAFUDA_URL" in refused.err) == (1, True)


@pytest.mark.sqlite_only
@pytest.mark.sqlite_only
def test_another_projects_checkout_cannot_use_the_token(project, served):
    clone = served.clone(served.token("human"))
    settings = clone.root / ".nafuda/config.toml"
    before = settings.read_text()
    assert clone.run("init", "--new-id").code == 2
    assert settings.read_text() == before

    project.json("agent", "edit", "api", "--owns", "api/**")
    clone.hook("SessionStart", "one", source="startup")
    settings.write_text(before.replace(clone.json("whoami")["project"], "p00000000000"))
    for command in (
        ("agent", "add", "new", "--role", "R", "--purpose", "P"),
        ("agent", "retire", "api"),
        ("init",),
        ("brief",),
        ("remember", "Orders use cents"),
    ):
        refused = clone.run(*command)
        assert (refused.code, "another project" in refused.err) == (4, True)
    assert "another project" in clone.run("doctor").out
    edit = clone.hook("PreToolUse", "one", tool_name="Write", tool_input={"file_path": "api/a.py"})
    assert edit["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert [agent["name"] for agent in project.json("agent", "list")] == ["api", "main"]


@pytest.mark.sqlite_only
def test_doctor_knows_that_a_service_has_no_sessions(served):
    assert "the service ci" in served.clone(served.token("ci")).run("doctor").out


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_users_own_hooks_do_nothing_outside_a_project(served, tmp_path):
    clone = served.clone(served.token("api"))
    for session, folder, is_briefed in [("one", tmp_path, False), ("two", clone.root, True)]:
        start = {
            "hook_event_name": "SessionStart",
            "source": "startup",
            "session_id": session,
            "cwd": str(folder),
        }
        done = clone.spawn("hook", "claude", "--via", "user", stdin=json.dumps(start))
        assert ("You are api" in done.out) == is_briefed


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_cached_briefing_goes_by_the_token_and_with_a_persons_by_the_folder(served):
    clone, other = served.clone(served.token("human")), served.token("api")
    clone.hook("SessionStart", "one", source="startup")
    clone.hook("SessionStart", "two", source="startup", env={"NAFUDA_AGENT": "api"})
    served.stop()

    assert "You are main" in context(clone.hook("SessionStart", "three", source="startup"))
    elsewhere = clone.hook("SessionStart", "four", source="startup", cwd=str(clone.root / "src"))
    assert "no identity" in context(elsewhere)
    env = {"NAFUDA_TOKEN": other, "NAFUDA_AGENT": "main"}
    assert "You are" not in context(clone.hook("SessionStart", "five", source="startup", env=env))


@pytest.mark.sqlite_only
def test_a_job_that_writes_on_a_branch_leaves_its_fate_to_the_clone_that_had_it(project, served):
    project.git("switch", "--create", "feature")
    project.write("feature.py", "x = 1\n")
    project.commit()
    project.json("remember", "The flag is on here", "--at", "branch")
    served.clone(served.token("bot")).json("remember", "The build is red here", "--at", "branch")
    project.git("switch", "main")
    project.git("merge", "feature")
    assert [note["reason"] for note in project.json("notes", "--all")] == ["branch merged"] * 2


@pytest.mark.parametrize(
    "value",
    [
        "a lone \ud800 and a \0",
        [float("nan"), float("-inf"), 1e300, 10**40, 1, 1.0, True],
        {1: "number", None: "none", "$": "tuple", "\ud800": (1, 2)},
        json.loads('{"a":[' * 100 + "]}" * 100),
    ],
    ids=["text", "numbers", "keys", "depth"],
)
def test_odd_values_are_stored_as_they_are_locally(project, served, value):
    def store(backend, key):
        memory.remember(backend, NewNote(f"{key} {value}"[:60], key, attributes={"odd": value}))
        (note,) = memory.history(backend, key)
        return note.text.removeprefix(key), json.dumps(note.attributes)

    with (
        connect(str(project.root), hints=CallerHints(named="main")) as local,
        served.clone(served.token("api")).backend() as remote,
    ):
        assert store(remote, "there") == store(local, "where")
