"""What a client and a server must agree on, and what they say when they do not."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pytest

import nafuda
from nafuda.backend import codec, validation, wire
from nafuda.backend.http import HttpClient, Response
from nafuda.base import clock
from nafuda.base.record import Record
from nafuda.store import tokens
from nafuda.store.opening import open_store
from nafuda.web.registry import OPERATIONS
from tests.promises.test_promises import within
from tests.serve import wire_schema

REGENERATE = "python -m tests.serve.wire_schema"
THIS = f"nafuda {nafuda.__version__} (protocol {wire.PROTOCOL})"


class Point(Record):
    x: int
    label: str = ""


class Line(Record):
    ends: tuple[Point, ...]
    style: Mapping[str, Any] | None = None


@pytest.mark.slow
def test_a_server_finds_every_operation_and_each_name_is_used_once():
    sources = [path.read_text() for path in Path(nafuda.__file__).parent.rglob("*.py")]
    declared = [name for text in sources for name in re.findall(r'^@operation\(\s*"(.+?)"', text, re.M)]
    # In a process of its own, where no other test has imported anything.
    script = "from nafuda.web.registry import OPERATIONS; print(*OPERATIONS)"
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert len(declared) > 100
    assert sorted(found.stdout.split()) == sorted(declared)


def test_the_wire_is_as_agreed():
    agreed, actual = json.loads(wire_schema.FILE.read_text()), wire_schema.describe()
    before, after = wire_schema.facts(agreed), wire_schema.facts(actual)
    if agreed["protocol"] == actual["protocol"]:
        assert not sorted(before - after), (
            f"These were removed, renamed or retyped. Raise PROTOCOL in backend/wire.py, then run: {REGENERATE}"
        )
    assert (actual["protocol"], sorted(after - before)) == (agreed["protocol"], []), (
        f"If a request now requires something new, raise PROTOCOL in backend/wire.py. Then run: {REGENERATE}"
    )


def test_every_argument_and_result_has_a_type_that_can_be_sent():
    for operation in OPERATIONS.values():
        _, *types = codec.annotations_of(operation.function).values()
        for annotation in types:
            validation.json_adapter(annotation)


@pytest.mark.parametrize(
    ("value", "annotation"),
    [
        (Line((Point(1), Point(2, "é\ud800")), {"$": "Point", "x": [1.5, None, "\ud800"]}), Line | None),
        ([Point(1), Line(())], Iterable[Point | Line]),
        ([None, Point(1), Line(())], list[Point | Line | None]),
        ({"a": (Point(1), "b")}, dict[str, tuple[Point, str]]),
        ({"a\ud800": 1, "b": "2"}, dict[str, str | int]),
        (None, list[str] | None),
    ],
)
def test_a_value_is_read_back_alike_by_client_and_server(value, annotation):
    data = json.loads(wire.dumps(codec.encode(value, annotation)))
    assert codec.decode(data, annotation) == value
    assert validation.parse(data, annotation, "value") == value


def test_an_int_given_for_a_float_stays_an_int():
    """A LangGraph item's ttl is kept in its attributes, where 5 and 5.0 are different JSON."""
    assert repr(validation.parse([5, 5.0, None], list[float | None], "ttl")) == "[5, 5.0, None]"


def test_a_result_keeps_an_infinite_number():
    assert json.loads(wire.dumps(codec.encode({"a": float("inf")}))) == {"a": float("inf")}


def test_a_request_cannot_choose_what_is_built():
    disguised = {"$": "Point", "x": 1}
    assert validation.parse(disguised, Any, "value") == disguised
    for data, annotation in [(disguised, Line), ({"$": "Token"}, Point | Line), ({"x": 1}, Point | Line)]:
        with pytest.raises(nafuda.BadInput, match="cannot take this request"):
            validation.parse(data, annotation, "value")


def test_a_bad_request_is_told_where_it_is_wrong():
    with pytest.raises(nafuda.BadInput, match=r"line\.ends\.1\.x: Input should be a valid integer"):
        validation.parse({"ends": [{"x": 1}, {"x": "2"}]}, Line, "line")


def test_a_client_ignores_fields_that_a_newer_server_adds():
    assert codec.decode({"x": 1, "y": 2}, Point) == Point(1)
    with pytest.raises(ValueError, match="not a valid Point"):
        codec.decode({"y": 2}, Point)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_client_of_protocol_1_is_told_to_upgrade(served):
    token = served.token("api")
    request = {"args": [{"$": "memory.writing.Draft", "text": "A note"}], "kwargs": {}, "key": "k"}
    refused = served.request(token, "POST", "/link/notes.remember", json=request)

    # That client shows `message` if there is no `raised`, unless the status is 404 or one that it retries.
    assert (refused.status_code, refused.json()["error"]) == (400, "store_error")
    assert "raised" not in refused.json()
    assert refused.json()["message"] == (
        f"This client, nafuda 0.1.0 (protocol 1), cannot work with the server, {THIS}. Upgrade nafuda on this client."
    )
    assert served.json(token, "GET", "/v1/notes?all=true") == []


@pytest.mark.sqlite_only
def test_server_of_protocol_1_is_named_as_the_one_to_upgrade(served, monkeypatch):
    message = "The server cannot take this request (call.protocol)."
    reply = {
        "error": "bad_input",
        "message": message,
        "raised": {"$": "base.errors.BadInput", "message": message},
    }
    clone = served.clone(served.token("api"))
    monkeypatch.setattr(HttpClient, "post", lambda *_: Response(400, {}, json.dumps(reply).encode()))

    failed = clone.run("remember", "A note")
    assert (failed.code, failed.err.count("\n")) == (1, 1)
    assert (
        f"{THIS}, cannot work with the server, nafuda 0.1.0 (protocol 1). Upgrade nafuda on the server."
        in failed.err
    )


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_newer_server_does_nothing_and_a_hook_shows_why(project, served, monkeypatch):
    clone = served.clone(served.token("api"))
    monkeypatch.setattr(wire, "THIS_RELEASE", wire.Release(wire.PROTOCOL + 1, "9.0.0"))
    line = (
        f"This client, {THIS}, cannot work with the server, nafuda 9.0.0 (protocol {wire.PROTOCOL + 1}). "
        "Upgrade nafuda on this client."
    )

    failed = clone.spawn("remember", "A note")
    assert (failed.code, failed.err.count("\n"), line in failed.err) == (1, 1, True)
    assert line in clone.hook("SessionStart", "one", source="startup")["systemMessage"]
    assert project.json("notes", "--all", by="api") == []


@pytest.mark.slow
def test_writes_that_protocol_1_stored_are_replayed(project, served):
    """The file holds each write of /v1, with the response and the receipt that a server of protocol 1 made."""
    lines = Path(__file__).with_name("protocol_1_receipts.jsonl").read_text("utf-8").splitlines()
    writes, made = list(map(json.loads, lines)), project.json("token", "add", "human")
    db = open_store()
    with db.transaction(write=True):
        for write in writes:
            receipt = tokens.Receipt(write["fingerprint"], write["answer"])
            tokens.save_receipt(db, made["id"], write["headers"]["Idempotency-Key"], receipt, clock.now())
    db.close()

    for write in writes:
        again = served.request(
            made["token"], write["method"], write["path"], write["headers"], json=write["body"]
        )
        assert again.status_code == write["status"]
        assert within(write["response"], again.json()) == write["response"]
    different = {**writes[1]["body"], "text": "Another note"}
    refused = served.request(made["token"], "POST", writes[1]["path"], writes[1]["headers"], json=different)
    assert refused.status_code == 409
    for command in ("notes --all", "inbox --all", "plan list"):
        assert project.json(*command.split(), by="api") == []
