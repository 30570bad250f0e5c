"""The index follows the notes: through edits, changes of state and erasure."""

import sqlite3
from contextlib import closing

import pytest


def texts(notes):
    return [note.text for note in notes]


@pytest.mark.slow
def test_void_notes_are_found_only_with_history(project, clock):
    me = project.open("main")
    me.remember("The port is 8080", key="port")
    me.remember("The port is 9090", key="port")
    me.remember("The port is blocked for now", ttl="1h")
    clock.advance(hours=2)

    assert texts(me.recall("port")) == ["The port is 9090"]
    assert me.recall("8080") == me.recall("blocked") == []
    assert [note.state for note in me.recall("the port?", history=True)] == ["live", "void", "void"]


def test_a_restored_note_is_found_again(project):
    me = project.open("main")
    me.remember("Invoices are rounded", key="one")
    me.forget("one")
    assert me.recall("invoices") == []

    me.restore("one")
    assert texts(me.recall("invoices")) == ["Invoices are rounded"]


def test_withheld_notes_do_not_use_up_the_limit(project):
    me = project.open("main")
    project.write("limits.py", "RETRIES = 3\n")
    me.remember("Retries are worth having in a worker that talks to other services", key="holds")
    for number in range(3):
        me.remember(f"Retries: {number}", cite="limits.py:1")
    project.write("limits.py", "pass\n")

    assert [note.key for note in me.recall("retries", limit=1)] == ["holds"]
    assert me.recall("retries", limit=1, history=True)[0].state == "withheld"


def test_a_journal_entry_is_found_by_what_it_says_now(project):
    me, session = project.open("main"), project.session("main")
    session.start()
    session.prompt("Fix the webhook")
    session.edit("hooks.py")
    session.answer("Stuck on signatures.")
    assert len(me.recall("signatures")) == 1

    session.answer("Shipped.")
    assert me.recall("signatures") == []
    assert len(me.recall("shipped webhook")) == 1


def test_an_agent_finds_shared_notes_but_not_another_agents_own(project):
    api, web = project.add_agent("api"), project.add_agent("web")
    api.remember("The cache is private")
    api.remember("The cache is shared", at="project")

    assert texts(web.recall("cache")) == ["The cache is shared"]


def test_a_renamed_agent_is_found_by_its_new_name(project):
    project.add_agent("api").remember("Lunch is at noon", at="project")
    project.json("agent", "rename", "api", "backend")

    assert texts(project.open("main").recall("backend")) == ["Lunch is at noon"]


@pytest.mark.sqlite_only
def test_erasing_leaves_no_word_of_any_version_in_the_index(project, home):
    me = project.open("main")
    me.remember("The codename is qzvorpax", key="name")
    for number in range(20):
        me.remember(f"Filler number {number}", key="filler")
    me.remember("The codename is wxjublik 鑫淼", key="name")
    assert len(me.recall("qzvorpax wxjublik", history=True)) == 2

    project.json("forget", "name", "--erase")

    # The index keeps only the end of a term that begins like the one before it.
    stored = b"".join(file.read_bytes() for file in (home / "nafuda").rglob("*") if file.is_file())
    assert [word for word in ("vorpax", "jublik", "odenam", "淼") if word.encode() in stored] == []
    assert me.recall("codename", history=True) == []
    assert texts(me.recall("filler")) == ["Filler number 19"]
    with closing(sqlite3.connect(home / "nafuda/store.db")) as db:
        db.execute("INSERT INTO search_postings (search_postings) VALUES ('integrity-check')")
