import json
import random
import subprocess

import pytest

from nafuda.adapters.mcp_memory.tools import TOOLBOX
from tests.adapters.support import SAMPLES, SECRET, both_ways, caller, keys, recorded_calls
from tests.support import tools
from tests.support.mcp import Stdio
from tests.support.sandbox import Sandbox


@pytest.fixture
def call(me):
    return caller(TOOLBOX, me)


def entity(name, *observations):
    return {"name": name, "entityType": "thing", "observations": list(observations)}


@both_ways
def test_the_recorded_calls_give_the_recorded_results(call):
    for recorded in recorded_calls("mcp-memory"):
        answer, result = call(recorded["tool"], **recorded["arguments"]), recorded["result"]
        assert (answer.text, answer.structured) == (
            result["content"][0]["text"],
            result.get("structuredContent"),
        )
        assert answer.failed == result.get("isError", False)


def random_calls(count):
    chance = random.Random(6)

    def some(make):
        return [make() for _ in range(chance.randrange(4))]

    def name():
        return chance.choice(["cart", "Cart", "a b", "a", "税", "", "?"])

    def text():
        return chance.choice(
            ["Uses Redis", "Uses Redis.", " uses  redis\n", "", "cart (a)", "二\r\n行", '"É"']
        )

    def relation():
        return {"from": name(), "to": name(), "relationType": chance.choice(["b c", "c", ""])}

    def thing():
        return {"name": name(), "entityType": chance.choice("ab"), "observations": some(text), "extra": 1}

    for _ in range(count):
        yield chance.choice([
            ("create_entities", {"entities": some(thing)}),
            ("create_relations", {"relations": some(relation)}),
            ("add_observations", {"observations": some(lambda: {"entityName": name(), "contents": some(text)})}),
            ("delete_entities", {"entityNames": some(name)[:1]}),
            ("delete_observations", {"deletions": some(lambda: {"entityName": name(), "observations": some(text)})}),
            ("delete_relations", {"relations": some(relation)}),
            ("search_nodes", {"query": chance.choice(["redis", "é", "A", "", "s R"])}),
            ("open_nodes", {"names": some(name)}),
            ("read_graph", {"ignored": True}),
        ])  # fmt: skip


class Reference(Stdio):
    def __init__(self, sandbox):
        package = tools.npm_package(
            "server-memory-2026.8.31", "@modelcontextprotocol/server-memory@2026.8.31"
        )
        self._process = sandbox.start(
            package / "node_modules/.bin/mcp-server-memory",
            env={"MEMORY_FILE_PATH": sandbox.home / "graph.jsonl", "PATH": tools.REAL_ENVIRONMENT["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        client = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)


@pytest.mark.peer
def test_the_real_server_gives_the_same_results(project, tmp_path, monkeypatch):
    def shape(schema):
        if not isinstance(schema, dict):
            return schema
        return {
            k: shape(v)
            for k, v in schema.items()
            if k not in ("$schema", "description", "additionalProperties")
        }

    def offered(server):
        parts = ("inputSchema", "outputSchema", "annotations")
        return {
            tool["name"]: [shape(tool[part]) for part in parts]
            for tool in server.request("tools/list")["tools"]
        }

    project.configure("[ceilings]\nfacts = 50000")
    monkeypatch.setenv("NAFUDA_AGENT", "main")
    sample = [(each["tool"], each["arguments"]) for each in recorded_calls("mcp-memory")]
    with (
        Sandbox(tmp_path) as sandbox,
        Reference(sandbox) as real,
        Stdio(project, "--as", "mcp-memory") as ours,
    ):
        assert offered(ours) == offered(real)
        for name, arguments in [*sample, *random_calls(400)]:
            mine, theirs = (
                server.request("tools/call", name=name, arguments=arguments) for server in (ours, real)
            )
            assert {"isError": False} | mine == {"isError": False} | theirs, (name, arguments)
        mine, theirs = (
            server.request("resources/read", uri="memory://knowledge-graph") for server in (ours, real)
        )
        assert mine["contents"] == theirs["contents"]


def test_a_call_that_does_not_fit_stores_none_of_it(project, call):
    call("create_entities", entities=[entity("old", "o" * 1500)])
    refused = call("create_entities", entities=[entity("a", "small"), entity("b", "x" * 900)])
    assert refused.failed and refused.text.startswith("shelf_full")
    assert (
        "delete observations" in refused.text and "o" * 1500 in refused.text and "small" not in refused.text
    )
    assert [each["name"] for each in call("read_graph").structured["entities"]] == ["old"]
    assert [note["state"] for note in project.json("notes", "--all")] == ["live", "archived", "archived"]


def test_secrets_are_masked(project, call):
    call("create_entities", entities=[entity("ci", f"Uses {SECRET}")])
    assert call("read_graph").structured["entities"] == [entity("ci", "Uses [secret]")]
    assert call("create_entities", entities=[entity(SECRET)]).failed


def test_a_persons_correction_shows_and_cannot_be_changed(project, call):
    call("create_entities", entities=[entity("db", "Port 5432"), entity("cache")])
    project.json("remember", "Port 5433", "--key", keys(project)[0])
    assert "A person wrote" in call("delete_entities", entityNames=["cache", "db"]).text
    assert call("delete_observations", deletions=[{"entityName": "db", "observations": ["Port 5433"]}]).failed
    assert call("read_graph").structured["entities"] == [entity("cache"), entity("db", "Port 5433")]


def test_an_imported_graph_is_there_and_goes_out_again(project, call, tmp_path):
    def lines(path):
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]

    project.json("import", SAMPLES / "mcp-memory/memory.jsonl")
    assert call("read_graph").structured == recorded_calls("mcp-memory")[-1]["result"]["structuredContent"]
    call("create_entities", entities=[entity("new", "One", "Two")])
    project.json("export", tmp_path / "out.jsonl", "--format", "mcp-memory")
    assert {"type": "entity", **entity("new", "One", "Two")} in lines(tmp_path / "out.jsonl")
