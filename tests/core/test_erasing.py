"""`forget --erase`, where the text has been repeated in some other shape."""

import json
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from nafuda.backend.connection import connect
from nafuda.base import log
from nafuda.memory.quotations import Quotations
from nafuda.review import workflows as review_workflows
from nafuda.store import erasing, purging, sqlite
from nafuda.store.opening import open_store
from tests.support.project import Project

WORDS = 'Zanzibarquux keeps the "xylophönium" ledger'


def erase(project, name):
    return project.json("forget", name, "--erase")["notices"]


def assert_gone(home, *words):
    stored = b"".join(path.read_bytes() for path in (home / "nafuda").rglob("*") if path.is_file()).lower()
    assert [word for word in words if word.lower().encode() in stored] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("qzx7 wok", ["qzx7"]),
        ("鬱金香", ["鬱金"]),
        ("本番の鍵は麒麟の棚にある。", ["麒麟"]),
        ("Zanzibarquux keeps the ledger.", ["zanzibar"]),
        ("Zanzibarquux keeps it\n\n  under the xylophonium", ["zanzibar", "xylophon"]),
        ("Zanzibarquux keeps the xylophonium, " + "and so on, " * 40, ["zanzibar", "xylophon"]),
    ],
)
def test_the_journal_and_later_briefings_lose_their_excerpts(project, home, text, words):
    session = project.session()
    session.start()
    session.prompt(f"Remember that {text.lower().rstrip('.。')}, please")
    note = project.open("main").remember(text)
    session.answer(f"Noted as {note.key}: {text}")
    project.session().start()
    erase(project, note.id)
    assert_gone(home, *words)
    assert "Asked: Remember that [erased]" in project.open("main").brief().text


def test_mail_and_plans_lose_their_quotations(project, home):
    me, session = project.open("main"), project.session()
    session.start()
    text = 'Zanzibarquux is "away"\nask the xylophonium desk'
    me.remember(text, key="away")
    project.json("send", "main", text)
    me.new_plan("Find out", [text])
    session.prompt()
    project.session().start()
    erase(project, "away")
    assert_gone(home, "zanzibar", "xylophon")
    assert [(message.subject, message.text) for message in me.inbox()] == [("[erased]", "[erased]")]


def test_a_key_made_from_the_text_goes_wherever_it_was_named(project, home, clock):
    me = project.open("main")
    me.remember("Someone keeps it", key="vague")
    note = me.remember("Zanzibarquux keeps the ledger", replaces="vague")
    me.remember("Zanzibarquux keeps the ledger, and is slow about it")
    clock.advance(days=25)
    assert f"hold: {note.key}" in project.session().start().context
    erase(project, note.key)
    assert_gone(home, "zanzibar")
    assert [(n.key, n.text) for n in me.notes()] == [("erased-slow", "[erased], and is slow about it")]
    assert me.recall("slow")


def test_others_write_while_notes_and_backups_are_read_and_their_quotations_go_too(
    project, home, monkeypatch
):
    project.json("remember", WORDS, "--key", "who")
    project.json("backup", home / "nafuda/store.db.replaced-1")
    scan, other, written = erasing.scan_turns, project.open("main"), []

    def write_meanwhile(db, project_id):
        written.append(other.remember(f"Quote {len(written)}: {WORDS}"))
        return scan(db, project_id)

    monkeypatch.setattr(erasing, "scan_turns", write_meanwhile)
    erase(project, "who")
    assert [note["text"] for note in project.json("notes")] == ["Quote 0: [erased]", "Quote 1: [erased]"]
    assert_gone(home, "zanzibar", "xyloph")


def test_others_write_while_erasing_waits_for_a_long_reader(project, home, monkeypatch):
    project.json("remember", WORDS, "--key", "who")
    other = project.open("main")
    with closing(open_store()) as reader:
        reader.begin(write=False)
        reader.rows("SELECT id FROM notes")

        def write_meanwhile(_):
            if not other.notes():
                other.remember("Meanwhile")
                reader.finish(commit=False)

        for module in (sqlite, purging):
            monkeypatch.setattr(
                module, "time", SimpleNamespace(monotonic=time.monotonic, sleep=write_meanwhile)
            )
        erase(project, "who")
    assert [note["text"] for note in project.json("notes")] == ["Meanwhile"]
    assert_gone(home, "zanzibar", "xyloph")


@pytest.mark.parametrize("quoted", ["IŞIK İZMİR'DE YANAR", "ışık izmir'de\n> yanar"])
def test_a_quotation_is_found_in_any_letter_case(quoted):
    assert Quotations(["Işık İzmir'de yanar"]).blank(f"So: {quoted}!") == "So: [erased]!"


def test_words_that_only_happen_to_be_the_same_are_left(project):
    me = project.open("main")
    me.remember("Postgres", key="short")
    me.remember("Before a release:\nrun the whole suite", key="long")
    kept = me.remember("On Postgres, run the whole suite")
    sent = me.send("main", "Hello\nOn Postgres, run the whole suite")
    assert erase(project, "short")[0].endswith(f"left there: {kept.id}, {sent.id}.")
    erase(project, "long")
    assert [note.text for note in me.notes()] == [kept.text]
    assert me.inbox()[0].text == sent.text


def test_a_short_text_goes_where_it_cannot_be_chance(project, home):
    me = project.open("main")
    me.remember("hunter2", key="code")
    me.remember("Quuxley", key="name")
    me.send("main", "Try hunter2 at the door")
    me.send("main", "quuxley.")
    assert erase(project, "code") == erase(project, "name") == []
    assert_gone(home, "hunter2", "quuxley")
    assert [message.text for message in me.inbox()] == ["Try [erased] at the door", "[erased]"]


def test_a_quotation_goes_as_json_spells_it_and_from_the_log(project, home):
    me = project.open("main")
    me.remember(WORDS, key="who")
    me.send("main", f"It answered {json.dumps([WORDS])}, then {json.dumps([WORDS], ensure_ascii=False)}")
    log.warn(str(project.root), f"Run of main: failed. {WORDS}")
    erase(project, "who")
    assert_gone(home, "zanzibar", "xyloph")
    assert log.entries()[-1].message == "Run of main: failed. [erased]"


def test_a_global_note_goes_from_every_project_that_read_it(project, home, tmp_path):
    other = Project.create(tmp_path / "other")
    project.json("remember", WORDS, "--key", "who", "--at", "global")
    project.json("remember", "Both projects say the same", "--key", "own")
    other.json("remember", "Both projects say the same")
    other.json("send", "main", f"I read that {WORDS}")
    other.session().prompt(f"Is it true that {WORDS}?")
    erase(project, "who")
    erase(project, "own")
    assert_gone(home, "zanzibar", "xyloph")
    assert "Both projects say the same" in other.run("notes").out


def test_only_the_undoing_that_holds_the_text_is_lost(project, home):
    private, other = (project.json("remember", text, by="main") for text in (WORDS, "Staging is slow"))
    with connect() as backend:
        review_workflows.make_skill(backend, other["id"], "staging", "Working on staging")
        review_workflows.make_skill(backend, private["id"], "ledger", "Finding the ledger")
    erase(project, private["id"])
    assert_gone(home, "zanzibar", "xyloph")
    project.json("review", "--undo")
    assert [note["text"] for note in project.json("notes")] == ["Staging is slow"]


def test_a_store_that_a_restore_replaced_loses_the_text_and_keeps_the_rest(project, home, tmp_path):
    project.json("remember", WORDS, "--key", "who")
    project.json("backup", tmp_path / "backup")
    project.json("remember", "Only the replaced store has this")
    project.json("send", "main", WORDS)
    kept = project.json("store", "restore", tmp_path / "backup")["kept"]
    assert erase(project, "who") == []
    assert_gone(home, "zanzibar", "xyloph")
    project.json("store", "restore", kept)
    assert [note["text"] for note in project.json("recall", "replaced")] == [
        "Only the replaced store has this"
    ]


def test_a_backup_that_cannot_be_rewritten_is_removed_only_if_it_holds_the_text(project, home):
    earlier, older_format, damaged = (
        home / "nafuda" / f"store.db.{name}" for name in ("format-1.backup", "format-2.backup", "replaced-1")
    )
    project.json("backup", earlier)
    project.json("remember", WORDS, "--key", "who")
    project.json("backup", older_format)
    for file in (earlier, older_format):
        with closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA user_version = 1")
    damaged.write_bytes(older_format.read_bytes()[100:])
    notices = erase(project, "who")
    assert [notice.partition(",")[0] for notice in notices] == [
        f"Removed {older_format}",
        f"Removed {damaged}",
    ]
    assert_gone(home, "zanzibar", "xyloph")
    assert earlier.exists()


def test_a_note_that_only_begins_or_ends_like_the_erased_one_is_left(project):
    me = project.open("main")
    others = ["2 servers are in rack 12", "12 servers are in rack 1", "2 servers are in rack 1b"]
    for text in others:
        me.remember(text)
    me.remember("2 servers are in rack 1", key="rack")
    me.remember("Dana said:\n2 servers are in rack 1.")
    erase(project, "rack")
    assert [note.text for note in me.notes()] == [*others, "Dana said:\n[erased]."]
