import asyncio
import json
import random
from dataclasses import make_dataclass
from datetime import UTC, date, datetime
from enum import Enum
from typing import TypedDict
from uuid import UUID

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

import nafuda
from nafuda.adapters import LangGraphStore
from tests.adapters.support import SAMPLES, SECRET, both_ways, keys

MARA = ("users", "mara")


@pytest.fixture
def items(me):
    return LangGraphStore(me)


@both_ways
def test_an_item_is_a_note_of_the_agent(project, items):
    items.put(MARA, "diet", {"content": "Eats no meat"}, ttl=60)
    items.put(MARA, "size", {"shoe": 38, "$": [1.5, None]})
    assert [(n["key"], n["text"], n["written_by"]["name"]) for n in project.json("notes")] == [
        ("diet", "Eats no meat", "main"),
        ("size", '{"shoe": 38, "$": [1.5, null]}', "main"),
    ]
    (found,) = items.search(("users",), filter={"shoe": {"$gt": 30}}, refresh_ttl=True)
    assert (found.namespace, found.value) == (MARA, {"shoe": 38, "$": [1.5, None]})
    items.delete(MARA, "diet")
    assert items.get(MARA, "diet") is None and items.list_namespaces() == [MARA]


@pytest.mark.peer
def test_random_calls_give_what_the_in_memory_store_gives(project, items):
    project.configure("[ceilings]\nfacts = 50000")
    reference, chance = InMemoryStore(), random.Random(6)
    spaces = [("b",), ("a", "x"), ("a",), ("a", "x", "y"), ("b", "x"), ("税", "y")]
    filters = [
        None,
        {"n": 1},
        {"n": {"$gte": 1, "$lt": 3}},
        {"n": {"$ne": 2}},
        {"tags": ["a"]},
        {"o": {"p": 1}},
        {"none": None},
    ]
    # InMemoryStore lists a namespace for ever once it is touched, so each has an item that stays.
    for store in (items, reference):
        for space in spaces:
            store.put(space, "first", {"n": 0})

    def plain(result):
        if isinstance(result, list):
            return [plain(each) for each in result]
        return (result.namespace, result.key, result.value) if hasattr(result, "key") else result

    for _ in range(400):
        space, key = chance.choice(spaces), chance.choice(["k", "K", "k 1", "k-1", ""])
        value = {
            "n": chance.randrange(4),
            "tags": chance.sample("ab", chance.randrange(3)),
            "o": {"p": chance.randrange(2)},
        }
        page = {"limit": chance.randrange(8), "offset": chance.randrange(3)}
        ends = {end: chance.choice([None, ("a",), ("*", "x"), ("y",), space]) for end in ("prefix", "suffix")}
        method, arguments, options = chance.choice([
            ("put", (space, key, value), {}),
            ("put", (space, key, value), {}),
            ("delete", (space, key), {}),
            ("get", (space, key), {}),
            ("search", (space[: chance.randrange(3)],), {"filter": chance.choice(filters), **page}),
            ("list_namespaces", (), {**ends, "max_depth": chance.choice([None, 1, 2]), **page}),
            ("batch", ([PutOp(space, key, None), PutOp(space, key, value), GetOp(space, key)],), {}),
        ])  # fmt: skip
        ours, theirs = (plain(getattr(store, method)(*arguments, **options)) for store in (items, reference))
        assert ours == theirs, (method, arguments, options)


@pytest.mark.peer
def test_dates_and_ids_are_stored_and_compared_as_in_the_sqlite_store(items):
    def answers(store):
        for day in (1, 2, 3):
            value = {"at": datetime(2026, 1, day, tzinfo=UTC), "id": UUID(int=day), "mood": Mood.GLAD}
            store.put(MARA, str(day), value | {"stay": Stay(date(2026, 2, day))})
        found = store.search(MARA, filter={"at": {"$gte": "2026-01-02"}})
        return {item.key: item.value for item in found}

    Mood, Stay = Enum("Mood", {"GLAD": "glad"}), make_dataclass("Stay", ["until"])
    with SqliteStore.from_conn_string(":memory:") as reference:
        reference.setup()
        assert answers(items) == answers(reference) and sorted(answers(items)) == ["2", "3"]


def test_a_value_comes_back_exactly(items):
    for value in [
        {},
        {"text": ""},
        {"content": {"content": " a\r\n"}},
        {"content": '{"a": 1}'},
        {"data": 1},
        {"a": "\n"},
    ]:
        items.put(MARA, "k", value)
        assert items.get(MARA, "k").value == value


def test_a_query_puts_matches_first_and_leaves_out_nothing(items):
    items.put(MARA, "a", {"text": "Likes long walks"})
    items.put(MARA, "b", {"text": "Orders pizza on Fridays"})
    items.put(MARA, "c", {"text": "Hidden pizza"}, index=False)
    items.put(("others",), "d", {"text": "pizza pizza"})
    assert [(hit.key, hit.score) for hit in items.search(MARA, query="pizzas")] == [
        ("b", 1),
        ("a", None),
        ("c", None),
    ]


def test_reading_extends_a_ttl_only_when_asked_and_never_a_lease(clock, me, items):
    for key in ("plain", "asked", "configured"):
        items.put(MARA, key, {"text": key}, ttl=10)
    leases = {note.key: note.lease_ends_at for note in me.notes()}
    clock.advance(minutes=6)
    items.get(MARA, "plain")
    items.get(MARA, "asked", refresh_ttl=True)
    LangGraphStore(me, ttl={"refresh_on_read": True}).search(MARA, filter={"text": "configured"})
    clock.advance(minutes=6)
    assert {note.key: note.lease_ends_at for note in me.notes()} == {
        k: leases[k] for k in ("asked", "configured")
    }
    clock.advance(minutes=6)
    assert items.search(MARA) == []


def test_a_default_ttl_holds_until_a_put_says_none(clock, me):
    items = LangGraphStore(me, ttl={"default_ttl": 0.5})
    items.put(MARA, "brief", {"n": 1})
    items.put(MARA, "lasting", {"n": 1})
    items.put(MARA, "lasting", {"n": 1}, ttl=None)
    clock.advance(seconds=31)
    assert [item.key for item in items.search(())] == ["lasting"]


def test_a_batch_fits_as_a_whole_or_changes_nothing(project, items):
    items.put(MARA, "old", {"text": "o" * 2000})
    with pytest.raises(nafuda.ShelfFull, match=r"delete items(.|\n)*\[old ") as full:
        items.batch([PutOp(MARA, "small", {"n": 1}), PutOp(MARA, "big", {"text": "t", "more": "x" * 300})])
    assert [note.key for note in full.value.notes] == keys(project) == ["old"]
    items.batch([PutOp(MARA, "big", {"text": "x" * 2000}), PutOp(MARA, "old", {"text": "short now"})])
    assert sorted(keys(project)) == ["big", "old"]


def test_a_shelf_that_rolls_makes_room(project, items):
    project.configure('[when_full]\nfacts = "roll"')
    for key in "abc":
        items.put(MARA, key, {"text": key * 900})
    assert [item.key for item in items.search(MARA)] == ["b", "c"]


def test_secrets_are_masked_wherever_they_are(items):
    items.put(MARA, "k", {"password": "hunter2", "notes": [f"use {SECRET}"]})
    assert items.get(MARA, "k").value == {"password": "[secret]", "notes": ["use [secret]"]}
    with pytest.raises(nafuda.BadInput, match="secret"):
        items.put(MARA, SECRET, {"n": 1})


def test_bad_input_is_refused_with_its_cause(items):
    items.put(MARA, "k", {"n": 1})
    for call, cause in [
        (lambda: items.put(MARA, "k", {"n": {1}}), "JSON"),
        (lambda: items.put(MARA, "k", {"n": float("nan")}), "JSON"),
        (lambda: items.put(MARA, "k", {"n": "x" * 70_000}), "64 KiB"),
        (lambda: items.put(MARA, "k", {"n": 2}, ttl=-1), "ttl"),
        (lambda: items.put(MARA, "k" * 5000, {"n": 2}), "Shorten"),
        (lambda: items.search(MARA, filter={"n": {"$in": [1]}}), "operator"),
    ]:
        with pytest.raises(nafuda.BadInput, match=cause):
            call()
    assert [item.value for item in items.search(())] == [{"n": 1}]


def test_a_persons_correction_shows_and_cannot_be_changed(project, items):
    items.put(MARA, "size", {"shoe": 38})
    project.json("remember", "Her size is 39", "--key", "size")
    for value in ({"shoe": 40}, None):
        with pytest.raises(nafuda.NotAllowed):
            items.batch([PutOp(MARA, "size", value)])
    assert items.get(MARA, "size").value == {"content": "Her size is 39"}


def test_imported_items_are_there(project, items):
    project.json("import", SAMPLES / "langgraph/items.json")
    source = json.loads((SAMPLES / "langgraph/items.json").read_bytes())
    assert source and all(
        items.get(tuple(each["namespace"]), each["key"]).value == each["value"] for each in source
    )


@pytest.mark.peer
def test_a_graph_remembers_from_one_run_to_the_next(items):
    class State(TypedDict):
        said: str
        known: list[str]

    def talk(state: State, *, store: BaseStore):
        known = [item.value["text"] for item in store.search(MARA, query=state["said"])]
        store.put(MARA, str(len(known)), {"text": state["said"]})
        return {"known": known}

    async def talk_async(state: State, *, store: BaseStore):
        await store.aput(MARA, "async", {"text": state["said"]})
        return {"known": [item.value["text"] for item in await store.asearch(MARA, query="tea", limit=1)]}

    def graph(node):
        return StateGraph(State).add_node("talk", node).add_edge(START, "talk").compile(store=items)

    assert graph(talk).invoke({"said": "I walk"})["known"] == []
    assert graph(talk).invoke({"said": "I like tea"})["known"] == ["I walk"]
    assert asyncio.run(graph(talk_async).ainvoke({"said": "I swim"}))["known"] == ["I like tea"]
