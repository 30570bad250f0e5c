"""Recall with the real embedding model, which is fetched from the hub once."""

import socket
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from nafuda.memory.recall import model, semantic
from tests.support import tools
from tests.support.fleet import until
from tests.support.serving import Served

NOTES = {
    "one": "The staging database is PostgreSQL 15",
    "two": "We ship releases every Tuesday morning",
    "three": "Orders use integer cents",
    "japanese": "本番では移行の前に必ずバックアップを取る",
    "chinese": "部署前先备份数据库",
    "korean": "배포는 금요일에 하지 않는다",
}


@pytest.fixture(scope="session")
def hub_cache():
    def fetch(folder):
        environment = (f"HF_HUB_CACHE={folder}", f"NAFUDA_HOME={folder}/nafuda")
        load = f"from nafuda.memory.recall.model import load; load({semantic.DEFAULT_MODEL!r})"
        tools.run("env", *environment, sys.executable, "-c", load)

    return tools.installed("all-MiniLM-L6-v2", fetch)


@pytest.fixture
def me(project, monkeypatch):
    monkeypatch.delenv("NAFUDA_SEMANTIC")
    me = project.open("main")
    for key, text in NOTES.items():
        me.remember(text, key=key)
    return me


@pytest.fixture
def embedded(project, hub_cache, monkeypatch):
    """Chooses the model by its folder, and lists the notes that it embeds."""
    folder = str(next(hub_cache.glob("models--*/snapshots/*")))
    project.configure(f'[recall]\nmodel = "{folder}"')
    texts, embed = [], model.load(folder).embed
    monkeypatch.setattr(model.load(folder), "embed", lambda text: texts.append(text) or embed(text))
    return texts


def keys(notes):
    return [note.key for note in notes]


@pytest.mark.slow
def test_the_default_model_finds_a_note_that_shares_no_word(project, me, hub_cache, home):
    result = project.spawn("--json", "recall", "which db do we run", env={"HF_HUB_CACHE": str(hub_cache)})

    assert ([note["key"] for note in result.json], result.err) == (["one"], "")
    assert list(home.rglob("deviceid")) == []  # ONNX Runtime's telemetry is off
    assert project.json("recall", "which db do we run", env={"NAFUDA_SEMANTIC": "off"}) == []


@pytest.mark.slow
def test_meaning_adds_no_padding(me, embedded):
    me.remember("Invoices are paid in euros and dollars", key="related")
    expected = {"移行": ["japanese"], "バックアップ": ["japanese"], "备份": ["chinese"], "배포": ["korean"]}
    expected |= {"integer cents": ["three"], "zeppelin": [], "天気": []}

    assert {query: keys(me.recall(query)) for query in expected} == expected


def test_one_word_of_a_note_on_several_things_can_answer(me, embedded):
    me.remember("Ann fixed the login page, renamed two queues and fed her puppy", key="several")
    me.remember("Ann fixed the login page and renamed two queues", key="shorter")

    assert keys(me.recall("Ann dog")) == ["several", "shorter"]


def test_an_exact_match_leads_even_where_the_model_stopped_reading(me, embedded):
    opening = "New people get a laptop, a badge and a tour of the office. " * 12
    me.remember(opening + "The printer password is in the red folder", key="exact")
    me.remember("The scanner password is rotated monthly", key="alike")

    assert keys(me.recall("printer password")) == ["exact", "alike"]


def test_only_recall_embeds_and_only_once_a_note(project, me, embedded):
    me.remember("The car needs new tyres")
    session = project.session("main")
    session.start()
    session.prompt()
    assert embedded == []

    me.recall("automobile")
    assert "The car needs new tyres" in embedded
    embedded.clear()
    me.recall("automobile")
    assert embedded == []


def test_a_large_backlog_is_embedded_bit_by_bit_from_the_best_match(me, embedded, monkeypatch):
    monkeypatch.setattr(semantic, "MAX_BACKLOG", 3)
    monkeypatch.setattr(semantic, "BACKLOG_BATCH_SIZE", 1)

    assert keys(me.recall("integer")) == ["three"]
    assert embedded == [NOTES["three"]]


@pytest.mark.slow
def test_a_server_answers_by_words_while_a_thread_embeds_its_backlog(project, me, embedded, monkeypatch):
    may_embed, embed = threading.Event(), semantic._embed
    monkeypatch.setattr(semantic, "_MAX_BACKLOG_IF_SERVING", 2)
    monkeypatch.setattr(
        semantic,
        "_embed",
        lambda db, model, notes: (notes and may_embed.wait(30), embed(db, model, notes))[1],
    )
    project.commit()
    with Served(project) as served, served.clone(served.token("main")).open() as remote:
        assert (keys(remote.recall("integer")), embedded) == (["three"], [])
        may_embed.set()
        until(lambda: len(embedded) == len(NOTES) and not semantic._embedding_backlog.locked())
        assert keys(remote.recall("which db do we run")) == ["one"]
    assert len(embedded) == len(NOTES)


@pytest.mark.slow
def test_a_note_can_be_erased_while_the_model_runs(project, me, embedded, monkeypatch):
    me.remember("The car needs new tyres", key="car")
    me.forget("two")  # leaves housekeeping, so recall begins as a writer
    embed = model.Model.embed

    def erase_meanwhile(self, text):
        if text == "The car needs new tyres":
            project.json("forget", "car", "--erase")
        return embed(self, text)

    monkeypatch.setattr(model, "load", lambda name: model.Model(*model._from_folder(name)))
    monkeypatch.setattr(model.Model, "embed", erase_meanwhile)
    assert me.recall("tyres") == []


@pytest.mark.sqlite_only
def test_an_erased_note_loses_its_vector(project, me, embedded, home):
    me.recall("currency")
    project.json("forget", "three", "--erase")

    with closing(sqlite3.connect(home / "nafuda/store.db")) as db:
        assert db.execute("SELECT COUNT(*) FROM search_vectors").fetchone() == (len(NOTES) - 1,)


@pytest.mark.parametrize(
    ("files", "cause"), [((), "does not hold"), (("tokenizer.json", "model.onnx"), "usable")]
)
def test_a_bad_model_leaves_recall_by_words(project, me, caplog, files, cause):
    for name in files:
        project.write(f"model/{name}", "damaged")
    project.configure(f'[recall]\nmodel = "{project.root}/model"')

    assert keys(me.recall("integer")) == ["three"]
    assert [cause in message for message in caplog.messages] == [True]


@pytest.mark.slow
def test_a_hub_out_of_reach_costs_one_line(project, me):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{unanswered.getsockname()[1]}", "HF_HUB_CACHE": "empty"}
        result = project.spawn("--json", "recall", "integer", env=hub, timeout=20)

    assert [note["key"] for note in result.json] == ["three"]
    assert ["could not be fetched" in line for line in result.err.splitlines()] == [True]


def test_a_missing_extra_is_mentioned_only_if_it_was_asked_for(project, me, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert keys(me.recall("integer")) == ["three"]
    assert caplog.messages == []

    project.configure('[recall]\nsemantic = "on"')
    assert keys(me.recall("integer")) == ["three"]
    assert ["nafuda[semantic]" in message for message in caplog.messages] == [True]
