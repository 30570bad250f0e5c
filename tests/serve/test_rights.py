"""Who is refused what, at every route, MCP tool and operation that the server has.

Nothing is listed by hand: the routes come from the application, the tools from the toolbox and the operations from
the registry, so whatever is added later is tried too. The agent `api` has private things that all hold the word
PRIVATE, and each call is tried with the name of each of them.
"""

import inspect
import re
from collections import abc
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

import pytest

import nafuda
from nafuda.backend import codec, wire
from nafuda.backend import operation as ops
from nafuda.base import events
from nafuda.base.environment import CallerHints
from nafuda.base.record import Record
from nafuda.mcp.tools import TOOLBOX
from nafuda.store.opening import open_store
from nafuda.transfer import records
from nafuda.web.middleware import PUBLIC_PATHS
from nafuda.web.registry import OPERATIONS
from tests.support.project import Project

pytestmark = pytest.mark.sqlite_only  # rights are decided above the store, by the same queries on both
PRIVATE = "quince"
# The writes that a read-only token may make.
SESSION_ONLY = ("sessions.checked", "sessions.handle", "sessions.record")
BODIES = {
    "remember": {"text": "A note", "replaces": ["NAME"]},
    "send": {"text": "A reply", "reply_to": "NAME"},
    "new_plan": {"goal": "A goal"},
    "add_steps": {"steps": ["A step"]},
    "close_plan": {},
}
TOOL_CALLS = {
    "remember": {"text": "A note", "replaces": ["NAME"]},
    "recall": {"query": "NAME"},
    "keep": {"key": "NAME"},
    "forget": {"key": "NAME"},
    "skill": {"name": "deploy", "description": "Ship a release", "body": "Run make"},
    "send": {"text": "A reply", "reply_to": "NAME"},
    "inbox": {"done": ["NAME"], "id": "NAME"},
    "plan": {"goal": "A goal"},
}
RECORDS = ("notes", "messages", "plans", "agents", "approved_files", "projects", "tokens", "marks", "runs")


@pytest.fixture
def names(project, served):
    """Of the private things of `api`."""
    api, session = project.open("api"), project.session("api")
    session.start()
    session.prompt(f"Look into the {PRIVATE}")
    note = api.remember(f"The orchard's {PRIVATE} is ripe", key="orchard")
    plan = api.new_plan("Harvest", [f"Pick the {PRIVATE}"])
    message = project.json("send", "api", f"Is the {PRIVATE} ripe?", "--wake")
    return ["api", "orchard", note.id, plan.id, message["id"], session.id]


@pytest.fixture
def other_project(project):
    other = Project.create(project.root.with_name("other"), agent="api")
    other.commit()
    yield other
    other.close()


def stored(*tables, holding=""):
    db = open_store()
    try:
        with db.transaction(write=False):
            rows = [repr(row) for table in tables for row in db.rows(f"SELECT * FROM {table}")]
    finally:
        db.close()
    return sorted(row for row in rows if holding in row)


def routes(app):
    """The method, path and id of each one in the API."""
    for path, methods in app.openapi()["paths"].items():
        yield from (
            (method.upper(), path, each["operationId"])
            for method, each in methods.items()
            if path not in PUBLIC_PATHS
        )


def with_name(value, name):
    if isinstance(value, dict):
        return {key: with_name(item, name) for key, item in value.items()}
    return {"NAME": name, "['NAME']": [name]}.get(str(value), value)


def ask(served, token, route, name, **query):
    """The status and the text, or of a stream, its first piece."""
    method, path, route_id = route
    url = re.sub("{.*?}", name, path.replace("{number}", "1"))
    body, headers = (
        with_name(BODIES.get(route_id), name),
        {"Authorization": f"Bearer {token}"} if token else {},
    )
    taken = [each["name"] for each in served.app.openapi()["paths"][path][method.lower()]["parameters"]]
    query = {key: value for key, value in {"query": name, **query}.items() if key in taken}
    with served.http.stream(method, url, params=query, json=body, headers=headers) as response:
        return response.status_code, next(
            response.iter_text()
        ) if "stream" in path else response.read().decode()


def sample(hint, name):
    """A value of that type, with `name` wherever there is text."""
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return sample(next(each for each in inner if each is not NoneType), name)
    if origin is Literal:
        return inner[0]
    if origin is events.Event:
        return events.Event(events.START, "claude", name, "/", source="startup")
    if isinstance(origin, type) and issubclass(origin, Record):
        return origin(
            **{field: sample(codec.annotations_of(origin)[field], name) for field in origin._required}
        )
    if origin in (dict, abc.Mapping):
        return {}
    if origin is tuple and inner[-1] is not ...:
        return tuple(sample(each, name) for each in inner)
    if origin is abc.Iterable:
        return iter(records_named(name))
    if inner:
        return (tuple if origin is tuple else list)([sample(inner[0], name)])
    return {str: name, int: 0, float: 0.0, bool: True, bytes: b""}[origin]


def records_named(name):
    """An import that claims the name as an id in every way that it can."""
    row = {"id": name, "superseded_by": name, "session": name}
    return [
        records.NoteEntry("An entry", id=name, agent="api", supersedes=(name,), history=row),
        records.Tombstone(name),
        records.MessageEntry(name, "api", "api", "A subject", "A message", thread=name),
        records.PlanEntry(name, "api", "A goal"),
    ]


def on_the_wire(outcome):
    return codec.encode_error(outcome) if isinstance(outcome, nafuda.Error) else codec.encode(outcome)


def attempts(backend, operation, names):
    """The result or the error of the operation for each name: with the arguments that it needs, then with all text."""
    hints, parameters = (
        codec.annotations_of(operation.function),
        inspect.signature(operation.function).parameters,
    )
    needed = [name for name, each in list(parameters.items())[1:] if each.default is each.empty]
    optional = [name for name in parameters if name not in needed and hints.get(name) == str | None]
    calls = [(needed, name) for name in (names if needed else names[:1])]
    for given, name in calls + [(needed + optional[:1], name) for name in names if optional and not needed]:
        try:
            yield backend.run(operation, (), {each: sample(hints[each], name) for each in given})
        except nafuda.Error as error:
            assert "nafuda itself failed" not in str(error) and "cannot take" not in str(error), (
                operation.name
            )
            yield error
            if "Only a person" in str(error) or "read-only" in str(error):
                return


@pytest.mark.slow
def test_without_a_good_token_everything_is_refused(project, served, names, clock):
    revoked, expired = served.token("human"), served.token("api", "--ttl", "1h")
    good = served.token("main")
    for token in (revoked, expired):
        served.json(token, "GET", "/v1/whoami")  # the server now knows them
    project.json("token", "revoke", "human")
    clock.advance(hours=2)
    before = stored(*RECORDS, "sessions")
    others = [f"{wire.ROUTE}{name}" for name in OPERATIONS] + ["/mcp", "/console/", "/no-such-path"]

    assert served.request(revoked, "POST", "/v1/notes", json={"malformed": 1}).status_code == 401
    for token in (None, revoked, expired):
        assert {ask(served, token, route, "orchard")[0] for route in routes(served.app)} == {401}
        assert {served.request(token, "POST", path, json={}).status_code for path in others} == {401}
        assert {served.tool(token, *call).status_code for call in TOOL_CALLS.items()} == {401}
    for forged in (good[:-1], good + "x", good.replace("agent", "person"), good.rpartition("_")[2], "x"):
        assert served.request(forged, "GET", "/v1/whoami").status_code == 401
    assert stored(*RECORDS, "sessions") == before


@pytest.mark.slow
def test_read_only_token_changes_nothing(served, names):
    assert TOOL_CALLS.keys() == TOOLBOX.tools.keys()
    agent, person = served.token("api", "--read-only"), served.token("human", "--read-only")
    before = stored(*RECORDS)

    for route in routes(served.app):
        status, text = ask(served, agent, route, "current" if "plan" in route[1] else "orchard")
        assert (status == 200) if route[0] == "GET" else (status == 403 and "read-only" in text), route
    for tool, arguments in TOOL_CALLS.items():
        result = served.tool(agent, tool, with_name(arguments, "orchard")).json()["result"]
        assert result["isError"] == (tool != "recall"), tool
    for token in (agent, person):
        backend = served.backend(token)
        for operation in OPERATIONS.values():
            results = list(attempts(backend, operation, names[:2]))
            if operation.writes and operation.name not in SESSION_ONLY:
                assert "read-only" in str(results[0]), operation.name
    assert stored(*RECORDS) == before


@pytest.mark.slow
def test_read_only_session_is_briefed_and_leaves_no_journal(project, served, names):
    project.configure("[agents.api.journal]\nautomatic = true")
    clone, before = served.clone(served.token("api", "--read-only")), stored("notes")
    with clone.variables():
        session = clone.session()
        assert PRIVATE in session.start().context
        session.prompt("Fix the cart")
        session.edit("src/cart.py")
        session.answer("Fixed.")
    assert stored("notes") == before


@pytest.mark.parametrize(
    "holder", ["another agent", "a service", "another project's agent", "another project's person"]
)
@pytest.mark.slow
def test_nobody_else_reaches_an_agents_things(served, names, other_project, holder):
    token = {
        "another agent": lambda: served.token("main"),
        "a service": lambda: served.token("ci"),
        "another project's agent": lambda: served.token("api", of=other_project),
        "another project's person": lambda: served.token("human", of=other_project),
    }[holder]()
    before, said = stored(*RECORDS, "sessions", holding=PRIVATE), []

    for route in routes(served.app):
        takes_name = "{" in route[1] or route[2] in ("remember", "send", "recall")
        said += [ask(served, token, route, name) for name in (names[1:5] if takes_name else names[:1])]
        said += [ask(served, token, route, "orchard", agent="api", all="true")]
    for tool, arguments in TOOL_CALLS.items():
        said += [served.tool(token, tool, with_name(arguments, name)).text for name in (names[2], names[4])]
        said += [
            served.tool(
                token, tool, {**with_name(arguments, "orchard"), events.SESSION_ARGUMENT: names[-1]}
            ).text
        ]
    disguises = (
        CallerHints(named="api"),
        CallerHints(chosen="api", acts_as_chosen=True),
        CallerHints(sessions=(names[-1],)),
    )
    direct = served.backend(token, CallerHints(in_ci=True))
    clone = served.clone(token, of=other_project if "project" in holder else None)
    with clone.backend(hints=direct.hints) as remote:
        for operation in OPERATIONS.values():
            results = [next(attempts(remote, operation, ["orchard"]))]
            results += attempts(direct, operation, [*names, events.DRY_RUN_SESSION])
            if operation.who == ops.PERSON and "person" not in holder:
                assert [error.exit_code for error in results] == [4, 4], operation.name
            elif "project" not in holder:
                results += [
                    next(attempts(direct.with_hints(hints), operation, ["orchard"])) for hints in disguises
                ]
            said += map(on_the_wire, results)

    assert [each for each in said if PRIVATE in str(each) or "itself failed" in str(each)] == []
    assert stored(*RECORDS, "sessions", holding=PRIVATE) == before
    assert not stored("runs")


@pytest.mark.slow
def test_the_same_calls_do_reach_them_for_their_owner(served, names):
    """Or the test above could pass by asking for nothing."""
    token = served.token("api")
    reading = [route for route in routes(served.app) if route[0] == "GET"]
    found = {
        route[2] for route in reading for name in names[1:4] if PRIVATE in ask(served, token, route, name)[1]
    }
    assert found == {route[2] for route in reading} - {"whoami", "list_agents"}
    backend = served.backend(token)
    for name in ("notes.history", "mail.read", "plans.show", "sessions.handle", "transfer.notes_page"):
        assert PRIVATE in str([on_the_wire(each) for each in attempts(backend, OPERATIONS[name], names)])


def test_service_is_never_a_waker(served):
    with served.clone(served.token("ci")).backend(hints=CallerHints(in_ci=True)) as backend:
        for operation in (each for name, each in OPERATIONS.items() if name.startswith("wakes.")):
            assert isinstance(next(attempts(backend, operation, ["api"])), nafuda.NotAllowed), operation.name


@pytest.mark.slow
def test_global_shelf_is_shared_only_between_one_owners_projects(project, served, other_project, monkeypatch):
    project.json("remember", "I prefer tabs", "--at", "global")
    monkeypatch.setenv("NAFUDA_OWNER", "someone else")
    strangers = Project.create(project.root.with_name("strangers"))

    assert len(served.json(served.token("api", of=other_project), "GET", "/v1/notes")) == 1
    token = served.token("human", of=strangers)
    for path in ("/v1/notes?all=true", "/v1/changes", "/v1/briefing", "/v1/recall?query=tabs"):
        assert "tabs" not in str(served.json(token, "GET", path))
