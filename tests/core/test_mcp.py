import json

import pytest
from mcp import MCPError

from nafuda.adapters.lorekit import tools as lorekit
from nafuda.adapters.mcp_memory import tools as mcp_memory
from nafuda.mcp.toolbox import TEXT, TEXTS, coerce, object_schema
from nafuda.mcp.tools import TOOLBOX
from tests.support import mcp


@pytest.mark.slow
def test_over_stdio_the_stamp_says_whose_call_it_is(project, monkeypatch):
    api = project.add_agent("api")
    stale, session = project.session(), project.session("api")
    stale.start()
    session.start()
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", stale.id)
    with mcp.Stdio(project) as server:
        tools = server.request("tools/list")["tools"]
        assert server.call("remember", text="Stamped", _session=session.id) == (
            "Remembered as stamped.",
            False,
        )
        meta = {"sessionId": session.id}
        server.request("tools/call", name="remember", arguments={"text": "From the request"}, _meta=meta)
        text, failed = server.call("remember", text="Lost", _session="unknown")
    assert failed
    assert "no identity" in text
    assert [note.text for note in api.notes()] == ["Stamped", "From the request"]
    assert project.json("notes", "--all") == []
    assert [tool["name"] for tool in tools] == [
        "remember",
        "recall",
        "keep",
        "forget",
        "skill",
        "send",
        "inbox",
        "plan",
    ]
    assert len(json.dumps(tools).encode()) < 3500
    assert [tool["name"] for tool in tools if tool["annotations"].get("readOnlyHint")] == ["recall"]


def test_a_client_with_no_hooks_and_no_name_is_not_the_person(project):
    text, failed = mcp.call(project, None, "remember", text="Whose is this?")
    assert failed
    assert "identity_unclear" in text


@pytest.mark.slow
def test_an_agent_needs_no_shell(project):
    project.add_agent("api")

    def call(agent, tool, /, **arguments):
        text, failed = mcp.call(project, agent, tool, **arguments)
        assert not failed, text
        return text

    call("main", "remember", text="Orders use cents", key="money", ttl=None, at="")
    assert "by agent:main] Orders use cents" in call("main", "recall", query="orders")
    call("main", "keep", key="money")
    call("main", "forget", key="money")
    assert "forgotten" in call("main", "recall", query="orders", history=True)

    call(
        "main",
        "skill",
        name="release",
        description="Cut a release of the shop",
        body="Tag, then push.\x1b[2J",
    )
    loaded = call("main", "skill", name="release")
    assert "Tag, then push." in loaded and "\x1b" not in loaded

    call("main", "send", to="api", text="Please look")
    message = project.open("api").inbox()[0]
    assert "> Please look" in call("api", "inbox")
    call("api", "send", reply_to=message.id, text="Looked")
    assert call("main", "inbox", done=project.open("main").inbox()[0].id) == "No unread mail."

    call("main", "plan", goal="Ship", steps=["Write", "Test"])
    assert "1. [x] Write" in call("main", "plan", done=[1])
    assert "Closed" in call("main", "plan", close="Enough")


@pytest.mark.parametrize(
    ("tool", "arguments", "hint"),
    [
        ("remember", {}, "'text' is a required"),
        ("remember", {"text": 5}, "text: 5 is not of type"),
        ("remember", {"text": "x", "agent": "api"}, "no argument 'agent'"),
        ("send", {"to": "main", "text": "x", "from": "human"}, "no argument 'from'"),
        ("send", {"text": "x"}, "no recipient"),
        ("recall", {"query": "x", "limit": 0}, "out of range"),
        ("plan", {"done": "[1, 2"}, "not of type"),
    ],
)
def test_bad_arguments_are_explained(project, tool, arguments, hint):
    text, failed = mcp.call(project, "main", tool, **arguments)
    assert failed
    assert hint in text


def test_a_whole_number_may_come_as_a_float(project):
    project.json("remember", "The port is 8080")
    assert "8080" in mcp.call(project, "main", "recall", query="port", limit=2.0)[0]


def test_a_call_of_plan_that_is_refused_in_part_changes_nothing(project):
    text, failed = mcp.call(project, "main", "plan", goal="Ship", steps=["Write"], done=[2])
    assert failed and "no step 2" in text
    assert project.json("plan", "list") == []


@pytest.mark.sqlite_only
def test_an_unknown_tool_is_an_error_of_the_protocol(project):
    with pytest.RaisesGroup(pytest.RaisesExc(MCPError, match="The tools are"), flatten_subgroups=True):
        mcp.call(project, "main", "nonesuch")


@pytest.mark.parametrize("toolbox", [TOOLBOX, lorekit.TOOLBOX, mcp_memory.TOOLBOX])
def test_every_tool_says_that_it_stays_in_the_store_and_what_it_does_there(toolbox):
    for tool in toolbox.tools.values():
        assert tool.annotations["openWorldHint"] is False
        assert tool.annotations.get("readOnlyHint") or "destructiveHint" in tool.annotations


def test_the_instructions_name_every_tool():
    assert all(name in TOOLBOX.instructions for name in TOOLBOX.tools)


@pytest.mark.sqlite_only
def test_lists_may_come_as_json_in_a_string(project):
    text, _ = mcp.call(project, "main", "plan", goal="Ship", steps='["Migrate", "Update"]', done="[1]")
    assert "1. [x] Migrate" in text and "2. [ ] Update" in text


@pytest.mark.parametrize(
    ("value", "schema", "expected"),
    [
        ('["a"]', TEXT, '["a"]'),
        ("[WIP] Migrate", TEXTS, ["[WIP] Migrate"]),
        ("['Migrate', \"It's done\"]", TEXTS, ["Migrate", "It's done"]),
        ('["Migrate", \'Say "done"\',]', TEXTS, ["Migrate", 'Say "done"']),
        (['["Migrate", "Update"]'], TEXTS, ["Migrate", "Update"]),
        (["[1]"], TEXTS, ["[1]"]),
        ("[...]", TEXTS, ["[...]"]),
        ("'Migrate' first", TEXTS, ["'Migrate' first"]),
        ("12", TEXTS, ["12"]),
        ("[]", TEXTS, []),
        ("null", TEXTS, None),
        ("false", {"type": "boolean"}, False),
        ("2", {"type": "array", "items": {"type": "integer"}}, [2]),
        ('{"tags": "[\\"a\\"]"}', {"type": "array", "items": object_schema(tags=TEXTS)}, [{"tags": ["a"]}]),
    ],
)
def test_json_in_a_string_is_decoded_only_where_the_schema_wants_no_text(value, schema, expected):
    assert coerce(value, schema) == expected
