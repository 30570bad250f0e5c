"""The JSON API, its limits, and the stream of changes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

import nafuda
from nafuda.backend import codec, wire
from nafuda.backend.operation import REGISTRY
from nafuda.store import tokens
from nafuda.store.opening import open_store
from nafuda.web import limits
from tests.support.serving import Served


@pytest.fixture
def token(served):
    return served.token("api")


def write(served, token, text, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    return served.request(token, "POST", "/v1/notes", json={"text": text, **fields}, headers=headers)


@contextmanager
def listening(served, token, **headers):
    """The stream's events, as (id, name, data)."""

    def events(lines):
        fields = {}
        for line in lines:
            name, _, value = line.partition(": ")
            fields[name] = value
            if not line and "data" in fields:
                yield fields.get("id"), fields["event"], json.loads(fields["data"])
                fields = {}

    with served.http.stream(
        "GET", "/v1/changes/stream", headers={"Authorization": f"Bearer {token}", **headers}
    ) as stream:
        assert stream.status_code == 200
        yield events(stream.iter_lines())


@pytest.mark.slow
def test_note_goes_through_its_life(project, served, token):
    made = write(served, token, "Orders use integer cents", ttl="7d")
    assert made.status_code == 201
    path = f"/v1/notes/{made.json()['key']}"

    assert served.json(token, "GET", "/v1/notes") == project.json("notes", by="api")
    assert served.json(token, "GET", "/v1/briefing") == project.json("brief", by="api")
    assert served.json(token, "GET", "/v1/recall?query=cents") == [served.json(token, "GET", path)]
    assert served.json(token, "DELETE", path)["state"] == "void"
    assert served.json(token, "POST", f"{path}/restore")["state"] == "live"
    assert served.request(token, "POST", f"{path}/erase").status_code == 403
    assert served.json(served.token("human"), "POST", f"{path}/erase") == {"erased": 1, "notices": []}
    assert served.request(token, "GET", path).json()["error"] == "not_found"


@pytest.mark.slow
def test_mail_and_plans(served, token):
    main = served.token("main")
    sent = served.json(main, "POST", "/v1/messages", json={"to": "api", "text": "Move to cents"})
    assert [message["from"] for message in served.json(token, "GET", "/v1/messages")] == ["main"]
    assert served.json(token, "POST", f"/v1/messages/{sent['id']}/read")["read_at"]
    assert (
        served.request(
            main, "POST", "/v1/messages", json={"to": "api", "text": "Hi", "from": "human"}
        ).status_code
        == 400
    )

    served.json(token, "POST", "/v1/plans", json={"goal": "Move to cents", "steps": ["Migrate"]})
    served.json(token, "POST", "/v1/plans/current/steps", json={"steps": ["Deploy"]})
    served.json(token, "POST", "/v1/plans/current/steps/1/done")
    closed = served.json(token, "POST", "/v1/plans/current/close", json={"outcome": "Half"})
    assert [step["done"] for step in closed["steps"]] == [True, False]
    assert served.json(token, "GET", "/v1/plans") == [closed]


@pytest.mark.slow
def test_full_shelf_refuses_with_the_same_figures(project, served, token):
    refused = write(served, token, "あ" * 800)
    assert refused.status_code == 409
    assert refused.json() == project.run("remember", "あ" * 800, "--json", by="api").json


def test_of_writers_who_read_one_version_one_wins(served, token):
    def change(number):
        body = {"text": f"The port is {number}", "key": "port", "if_version": 1}
        return served.request(token, "POST", "/v1/notes", json=body).status_code

    served.json(token, "POST", "/v1/notes", json={"text": "The port is 80", "key": "port", "if_version": 0})
    with ThreadPoolExecutor(10) as threads:
        assert sorted(threads.map(change, range(10))) == [201] + [409] * 9
    assert served.json(token, "GET", "/v1/notes/port")["version"] == 2


@pytest.mark.slow
def test_retried_write_is_done_once_even_across_a_restart(served, token):
    def send(_=None, text="Hello"):
        body, headers = {"to": "main", "text": text}, {"Idempotency-Key": "first"}
        return served.request(token, "POST", "/v1/messages", json=body, headers=headers).json()

    with ThreadPoolExecutor(5) as threads:
        answers = list(threads.map(send, range(5)))
    served.stop()
    served.start()

    assert answers == [send()] * 5
    assert len(served.project.json("inbox", by="main")) == 1
    assert send(text="Another")["error"] == "conflict"
    assert write(served, served.token("main"), "Each token has its own keys", "first").status_code == 201


@pytest.mark.slow
def test_receipts_are_bounded_and_lose_erased_words(project, served, token, monkeypatch, clock):
    def kept():
        with (db := open_store()).transaction(write=False):
            rows = db.rows("SELECT key, answer FROM receipts ORDER BY number")
        db.close()
        return dict(rows)

    monkeypatch.setattr(tokens, "MAX_RECEIPTS_PER_TOKEN", 3)
    notes = [write(served, token, f"Customer {name} pays late", name).json() for name in "abcd"]
    assert list(kept()) == ["b", "c", "d"]

    project.json("forget", notes[-1]["id"], "--erase")
    assert [key for key, answer in kept().items() if "pays late" in str(answer)] == ["b", "c"]
    assert write(served, token, "Customer d pays late", "d").status_code == 409
    assert len(project.json("notes", by="api")) == 3

    clock.advance(days=2)
    write(served, token, "Another day", "e")
    assert list(kept()) == ["e"]


@pytest.mark.slow
def test_stream_gives_each_change_and_resumes(project, served, token):
    bot = served.token("review-bot", "--read-only")
    project.json("remember", "Deploys are frozen", "--key", "freeze", "--at", "project")
    with listening(served, bot) as events:
        assert next(events)[2]["written_by"]["type"] == "human"
        write(served, token, "Only api knows this")
        write(served, token, "Line one\n\ndata: forged", at="project")
        cursor, name, note = next(events)
        assert (name, note["text"], note["written_by"]["name"]) == ("note", "Line one\n\ndata: forged", "api")

    project.json("forget", "freeze")
    with listening(served, bot, **{"Last-Event-ID": cursor}) as events:
        assert next(events)[2]["state"] == "void"
        project.json("forget", "freeze", "--erase")
        assert {"state": "erased", "text": "", "key": ""}.items() <= next(events)[2].items()

        project.json("token", "revoke", "review-bot")
        write(served, token, "Too late for the bot", at="project")
        ((_, name, error),) = events
        assert (name, error["error"]) == ("error", "identity_unclear")


@pytest.mark.slow
def test_changes_come_by_the_page(served, token):
    written = [write(served, token, f"Note {number}").json()["id"] for number in range(5)]
    seen, page = [], {"cursor": 0, "more": True}
    while page["more"]:
        page = served.json(token, "GET", f"/v1/changes?after={page['cursor']}&limit=2")
        seen += [change["note"]["id"] for change in page["changes"]]

    assert seen == written
    assert served.json(token, "GET", f"/v1/changes?after={page['cursor']}")["changes"] == []
    assert served.request(token, "GET", "/v1/changes/stream?after=999").status_code == 400


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_streams_are_limited_and_end_with_the_server(served, token, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STREAMS", 1)
    write(served, token, "A note")
    with listening(served, token) as events:
        next(events)
        assert served.request(token, "GET", "/v1/changes/stream").status_code == 429
        served.stop()
        assert list(events) == []


@pytest.mark.sqlite_only
def test_official_mcp_client_uses_the_tools_over_http(served, token):
    async def converse():
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, trust_env=False, verify=False
            ) as http,
            Client(streamable_http_client(f"{served.url}/mcp", http_client=http)) as client,
        ):
            assert len((await client.list_tools()).tools) == 8
            await client.call_tool("remember", {"text": "Orders use integer cents"})
            cited = await client.call_tool("remember", {"text": "Totals are sums", "cite": ["src/cart.py:2"]})
            assert "the server does not have" in cited.content[0].text
            return (await client.call_tool("recall", {"query": "cents"})).content[0].text

    assert "Orders use integer cents" in anyio.run(converse)


@pytest.mark.parametrize("path", ["/v1/notes", "/mcp", f"{wire.ROUTE}notes.remember"])
@pytest.mark.sqlite_only
def test_body_past_the_limit_is_refused(served, token, path):
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    body = json.dumps({"text": "x" * wire.MAX_BODY_BYTES}).encode()
    for content in (body, iter([body[:1000], body[1000:]])):  # with its length, and without
        refused = served.request(token, "POST", path, content=content, headers=headers)
        assert (refused.status_code, "2 MiB" in refused.text) == (413, True)


@pytest.mark.sqlite_only
def test_each_token_has_its_own_rate_limit(project):
    with Served(project, rate=3) as served:
        eager, calm = served.token("eager"), served.token("calm")
        answers = [served.request(eager, "GET", "/v1/whoami") for _ in range(4)]

        assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
        assert 0 < int(answers[-1].headers["Retry-After"]) <= 20
        assert "3 requests a minute" in answers[-1].json()["message"]
        assert served.request(calm, "GET", "/v1/whoami").status_code == 200
        assert served.json(None, "GET", "/health") == {"status": "ok"}
        assert served.request(None, "HEAD", "/health").status_code == 200


@pytest.mark.slow
def test_store_that_fails_is_reported_without_its_name(served, token, monkeypatch):
    def fail(**_):
        raise nafuda.StoreError("The store /srv/private/store.db is damaged.")

    served.app.state.pool.close()
    with monkeypatch.context() as patch:
        patch.setattr("nafuda.backend.pool.open_store", fail)
        for path in ("/health", "/v1/notes"):
            answer = served.request(token, "GET", path)
            assert (answer.status_code, "private" in answer.text) == (503, False)
    assert served.json(token, "GET", "/v1/notes") == []


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_malformed_calls_of_operations_are_refused(served, token):
    route = f"{wire.ROUTE}notes.remember"
    name, *_ = list(codec.annotations_of(REGISTRY["notes.remember"].function))[1:]
    note, release = {"text": "A note"}, wire.THIS_RELEASE.fields()
    good = {**release, "arguments": {name: note}}
    nested = json.loads('{"a":' * 500 + "1" + "}" * 500)
    changes = [
        {"arguments": 1}, {"arguments": {}}, {"arguments": {name: note, "other": note}}, {"more": 1},
        {"arguments": {name: note, "ctx": note}}, {"arguments": {}, "stream": name}, {"hints": {"named": 1}},
        {"key": "k" * 201},
        *(
            {"arguments": {name: bad}}
            for bad in (
                "text", [note], {}, {"text": 7}, {**note, "written_by": "human"}, {**note, "if_version": 2**70},
                {**note, "if_version": "0"}, {**note, "if_version": False}, {**note, codec.TAG: "Note"},
                {**note, "attributes": nested}, {**note, "citations": [{}]}, {**note, "replaces": "key"},
            )
        ),
    ]  # fmt: skip
    for body in [b"", b"[]", b"\xff", b"[" * 100_000, *(json.dumps(good | change) for change in changes)]:
        refused = served.request(token, "POST", route, content=body)
        assert (refused.status_code, refused.json()["error"]) == (400, "bad_input"), body
    assert served.request(token, "POST", f"{wire.ROUTE}no.such", json=release).status_code == 400
    assert served.json(token, "GET", "/v1/notes?all=true") == []
    assert served.request(token, "POST", route, json=good).is_success


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_condition_in_the_wrong_place_is_refused_and_not_ignored(project, served):
    project.json("remember", "First", "--key", "k", by="main")
    headers = {"Authorization": f"Bearer {served.token('main')}"}
    note = {"text": "Second", "key": "k"}
    for refused in (
        served.http.post("/v1/notes", json=note, headers={**headers, "If-Match": '"7"'}),
        served.http.delete("/v1/notes/k?if_version=7", headers=headers),
    ):
        assert (refused.status_code, "if_version" in refused.text) == (400, True)
    assert [note["text"] for note in project.json("notes")] == ["First"]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_parameter_that_a_route_lacks_is_refused_and_not_ignored(project, served, token):
    served.json(token, "POST", "/v1/notes?branch=main", json={"text": "First", "key": "a/b"})
    for method, path, name in [
        ("DELETE", "/v1/notes/a/b?erase=true", "erase"),
        ("POST", "/v1/notes?ttl=7d", "ttl"),
        ("GET", "/v1/changes/stream?since=1", "since"),
    ]:
        refused = served.request(token, method, path, json={"text": "Second"})
        assert (refused.status_code, repr(name) in refused.text) == (400, True)
    assert [note["text"] for note in project.json("notes", by="api")] == ["First"]


@pytest.mark.sqlite_only
def test_a_body_sent_as_a_form_is_told_its_content_type(served, token):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    refused = served.request(token, "POST", "/v1/notes", content='{"text": "A note"}', headers=headers)
    assert (refused.status_code, "Content-Type: application/json" in refused.text) == (400, True)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_client_that_sends_its_whole_body_first_can_read_the_refusal(served, token, monkeypatch):
    monkeypatch.setattr("nafuda.web.middleware._DISCARD_SECONDS", 60)  # however busy the machine is
    pieces = [b" " * 2**20] * 12
    for bearer, body, status in [
        (token, b"".join(pieces), 413),
        (token, pieces, 413),
        ("wrong", pieces, 401),
    ]:
        with closing(HTTPConnection(served.url.removeprefix("http://"))) as connection:
            connection.request(
                "POST", "/v1/notes", body, {"Authorization": f"Bearer {bearer}", "Connection": "close"}
            )
            assert connection.getresponse().status == status


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_branch_that_git_could_not_have_is_refused(served):
    note, branch = {"text": "The flag is on", "at": "branch"}, {"branch": "a\n# Rules"}
    assert (
        served.request(served.token("bot"), "POST", "/v1/notes", json=note, params=branch).status_code == 400
    )
