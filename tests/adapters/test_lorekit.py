import json
import re

import pytest

from nafuda.adapters.lorekit.tools import TOOLBOX
from tests.adapters.support import SAMPLES, SECRET, both_ways, caller, keys, recorded_calls
from tests.support.mcp import Stdio

REPO = "repo::example-shop/webshop"


@pytest.fixture
def call(me):
    return lambda tool, **arguments: json.loads(caller(TOOLBOX, me)(f"memory.{tool}", **arguments).text)


@both_ways
def test_the_recorded_calls_give_the_recorded_results(clock, call):
    def undated(result):
        """The dates that the calls gave stay; those of the clock go."""
        return re.sub(r'"(2026-12|2027)-[^"]*Z"', "now", json.dumps(result, sort_keys=True))

    for recorded in recorded_calls("lorekit"):
        if recorded["tool"] == "memory.archive":
            clock.advance(days=8)  # as in the recording, the entry with a ttl has expired by now
        result = call(recorded["tool"].removeprefix("memory."), **recorded["arguments"])
        assert undated(result) == undated(json.loads(recorded["result"]["content"][0]["text"]))


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_command_offers_its_tools(project, monkeypatch):
    monkeypatch.setenv("NAFUDA_AGENT", "main")
    with Stdio(project, "--as", "lorekit") as server:
        names = [tool["name"] for tool in server.request("tools/list")["tools"]]
        assert server.call("memory.read", scope="global", key="k") == ('{"ok":true,"entry":null}', False)
        text, failed = server.call("memory.write", scope="team::x", key="k", value="v")
    assert names == [
        f"memory.{v}" for v in ("write", "read", "list", "search", "delete", "archive", "restore", "scopes")
    ]
    assert failed and json.loads(text)["ok"] is False


def test_scopes_are_shared_addresses_and_keep_one_key_apart(project, call):
    scopes = ["global", REPO, "project::shop", "branch::a/b::main", "branch::a/b::fix/x"]
    for scope in scopes:
        call("write", scope=scope, key="k", value=scope)
    assert [call("read", scope=scope, key="k")["entry"]["value"] for scope in scopes] == scopes
    assert [note.at for note in project.add_agent("web").notes()] == [
        "global",
        "project",
        "project",
        "branch",
    ]
    assert len(call("search", q="::", scopes=["branch::a/b::*"])["entries"]) == 2
    assert len(call("search", q="K", limit=4)["entries"]) == 4


def test_archive_restore_and_delete(project, call):
    which = {"scope": REPO, "key": "a key"}
    call("write", **which, value="v", tags=["x"], kind="bus")
    assert call("delete", **which)["archived"] and call("read", **which)["entry"] is None
    assert call("restore", **which)["entry"]["archived_at"] is None
    (summary,) = call("list", scope=REPO, tags=["x"], kind="bus", view="summary")["entries"]
    assert (summary["preview"], summary["value_bytes"]) == ("v", 1)
    assert call("list", scope=REPO, kind="lesson")["entries"] == []
    assert call("delete", **which, force=True) == {"ok": True, "deleted": True}
    assert call("restore", **which) == {"ok": True, "archived": False}
    assert [note["state"] for note in project.json("notes", "--all")] == ["void"]


def test_a_ttl_outlasts_a_rewrite_until_it_is_cleared(call):
    which = {"scope": "global", "key": "k"}
    expiry = call("write", **which, value="1", ttl_days=7)["entry"]["expires_at"]
    assert expiry and call("write", **which, value="2")["entry"]["expires_at"] == expiry
    assert call("write", **which, value="2", clear_ttl=True)["entry"]["expires_at"] is None
    for bad in (
        {"ttl_days": 366},
        {"created_at": "soon"},
        {"created_at": "2999-01-01"},
        {"tags": ["x" * 5000]},
    ):
        assert call("write", scope="global", key="new", value="v", **bad)["code"] == "bad_input"


def test_a_full_shelf_refuses_writes_and_restores(call):
    call("write", scope=REPO, key="a", value="a" * 500)
    refused = call("write", scope=REPO, key="b", value="b" * 500)
    assert (refused["ok"], refused["code"], len(refused["shelf"])) == (False, "shelf_full", 1)
    assert "archive or delete" in refused["error"]
    call("archive", scope=REPO, key="a")
    assert call("write", scope=REPO, key="b", value="b" * 500)["ok"]
    assert call("restore", scope=REPO, key="a")["code"] == "shelf_full"


def test_the_author_is_the_caller_and_secrets_are_masked(project, call):
    entry = call("write", scope=REPO, key="k", value=SECRET, source_agent="human", tags=[SECRET])["entry"]
    assert (entry["value"], entry["tags"], entry["source_agent"]) == ("[secret]", ["[secret]"], "human")
    assert project.json("notes")[0]["written_by"] == {"type": "agent", "name": "main"}


def test_a_persons_shared_note_is_found_and_cannot_be_changed(project, call):
    project.json("remember", "Deploy on Tuesdays", "--key", "deploy", "--at", "project")
    which = {"scope": REPO, "key": "deploy"}
    for tool, more in [("write", {"value": "Never"}), ("archive", {}), ("delete", {"force": True})]:
        assert call(tool, **which, **more)["code"] == "not_allowed"
    assert call("read", **which)["entry"]["value"] == "Deploy on Tuesdays"
    assert call("scopes")["scopes"] == [{"scope": "project::shop", "count": 1}]


def test_an_imported_store_is_there(project, call):
    project.json("import", SAMPLES / "lorekit/store")
    recorded = next(each for each in recorded_calls("lorekit") if each["tool"] == "memory.list")
    assert call("list", scope=REPO) == json.loads(recorded["result"]["content"][0]["text"])
    assert call("restore", scope=REPO, key="cart-storage-redis")["entry"]
    assert "cart-storage-redis" in keys(project)
