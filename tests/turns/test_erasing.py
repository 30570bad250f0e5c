"""Erasing a note from turns, a turn, and a session; and deleting turns when their time is up."""

import sqlite3
from contextlib import closing

import pytest

from nafuda.store import copying
from nafuda.store.opening import open_store
from tests.turns.talking import found, is_stored, said, talk

pytestmark = pytest.mark.usefixtures("keeps_turns")

PRIVATE = "Move the payroll of Zanzibarquux to the new bank account."
ANSWER = "The payroll has moved. Still to do: tell Xylophonium about it."
WORDS = ("zanzibar", "xylophon")


def rows(sql):
    with closing(open_store()) as db:
        return db.rows(sql)


def is_anywhere(home, *words):
    tables = ("notes", "sessions", "told_texts", "search_entries")
    text = str([rows(f"SELECT * FROM {table}") for table in tables]).lower()
    return is_stored(home, *words) or any(word in text for word in words)


def show_to_another_session(project):
    other = project.session()
    other.start()
    other.prompt("Where did the payroll of that person move, to which bank account?")
    assert "Zanzibarquux" in project.run("recall", "payroll bank", env=other.env).out
    return other


def test_an_erased_note_takes_the_turn_in_which_it_was_written(project, home):
    session = talk(project, "Add a retry to the invoice client.", "The invoice client now retries.")
    session.prompt(PRIVATE)
    project.json("remember", "Salaries go elsewhere now", "--key", "pay", env=session.env)
    session.answer(ANSWER)
    show_to_another_session(project)
    project.json("forget", "pay", "--erase")
    assert not is_anywhere(home, *WORDS)
    assert found(project, "invoice retry")


def test_an_erased_note_leaves_a_turn_that_repeats_it_and_the_rest_stays(project, home):
    talk(project, "Fix the cart.", "For the record, Zanzibarquux keeps that ledger. The cart is fixed.")
    project.json("remember", "The ledger is kept by Zanzibarquux, who keeps it", "--key", "who")
    project.json("forget", "who", "--erase")
    assert not is_anywhere(home, "zanzibar")
    assert said(project, "cart") == "> Fix the cart.\n\n[erased]. The cart is fixed."


@pytest.mark.parametrize("what", ["turn", "session"])
def test_erasing_a_turn_or_a_session_leaves_no_trace(project, home, what):
    session = talk(project, PRIVATE, ANSWER)
    (turn,) = found(project, "payroll")
    show_to_another_session(project)
    (home / "nafuda").mkdir(exist_ok=True)
    project.json("backup", home / "nafuda" / "store.db.replaced-1")
    arguments = [turn["id"], "--erase"] if what == "turn" else [session.id[:8], "--session"]
    assert project.json("forget", *arguments)["erased"] == 1
    assert not is_anywhere(home, *WORDS)
    talk(project, "Now add a retry to the invoice client.", "Added. Still to do: the backoff.", session)
    assert "backoff" in project.run("brief").out


def test_erasing_a_session_leaves_another_that_said_the_same(project):
    first, second = (talk(project, PRIVATE, f"It is move number {number}.") for number in (1, 2))
    project.json("remember", "Written in the first", env=first.env)
    project.json("forget", first.id, "--session")
    assert [(turn["session"], PRIVATE in turn["text"]) for turn in found(project, "payroll")] == [
        (second.id, True)
    ]
    assert "Written in the first" in project.run("notes").out


def test_a_session_that_stored_no_turns_is_erased_even_in_the_middle_of_one(project, home):
    project.configure('[turns]\nkeep = "0d"')
    session = talk(project, PRIVATE, ANSWER)
    assert (found(project, "payroll"), rows("SELECT id FROM turns")) == ([], [])
    project.session().start()
    session.prompt("And tell them both.")
    assert project.json("forget", session.id, "--session")["erased"] == 0
    session.answer(ANSWER)
    assert not is_anywhere(home, *WORDS)


def test_only_a_person_erases_a_session_and_it_must_be_known(project):
    session = talk(project, PRIVATE, ANSWER)
    assert project.run("forget", session.id, "--session", env=session.env).code == 4
    assert "nafuda sessions" in project.run("forget", "nothing", "--session").err
    assert found(project, "payroll")


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_backup_from_before_the_upgrade_is_rewritten_in_its_own_format(project, home):
    project.json("remember", "Zanzibarquux keeps the ledger", "--key", "who")
    project.json("remember", "Staging is slow")
    backup = home / "nafuda" / "store.db.format-8.backup"
    with closing(open_store()) as db, db.transaction(write=False):
        copying.copy_to_file(db, str(backup), 8)
    assert project.json("forget", "who", "--erase")["notices"] == []
    assert not is_stored(home, "zanzibar")
    with closing(sqlite3.connect(backup)) as old:
        assert old.execute("PRAGMA user_version").fetchone() == (8,)
    project.json("store", "restore", backup)
    assert [note["text"] for note in project.json("recall", "staging")] == ["Staging is slow"]


def test_old_turns_are_deleted_with_their_traces(project, home, clock):
    project.configure("[journal]\nautomatic = false")
    talk(project, PRIVATE, ANSWER)
    clock.advance(days=89)
    show_to_another_session(project)
    clock.advance(days=2)
    assert found(project, "Zanzibarquux", "--history") == []
    assert not is_anywhere(home, *WORDS)
    assert len(rows("SELECT id FROM notes")) == len(rows("SELECT id FROM turns")) == 1


def test_an_entry_outlives_its_turn_and_still_ends_with_the_note(project, clock):
    project.configure('[turns]\nkeep = "1d"')
    session = project.session()
    session.prompt(PRIVATE)
    project.json("remember", "Salaries go elsewhere now", "--key", "pay", env=session.env)
    session.answer(ANSWER)
    clock.advance(days=2)
    assert "Zanzibarquux" in project.run("brief").out
    assert rows("SELECT handover FROM sessions") == [("[]",)]
    project.json("forget", "pay")
    assert "Zanzibarquux" not in project.run("brief").out


def test_a_backlog_is_deleted_in_batches_and_none_of_it_is_shown(project, monkeypatch):
    monkeypatch.setattr("nafuda.memory.turns._DELETE_BATCH_SIZE", 1)
    session = project.session()
    for number in range(6):
        talk(project, f"Feed quokka {number}.", "Fed.", session)
    project.configure('[turns]\nkeep = "0d"')
    assert said(project, "quokka") == said(project, "quokka", "--history").strip() == ""
    assert 0 < len(rows("SELECT id FROM turns")) < 6


def test_an_ended_turn_leaves_a_tombstone_and_the_change_feed_never_falls(project, clock):
    talk(project, PRIVATE, ANSWER)
    (turn,) = found(project, "payroll")
    project.json("forget", turn["id"])
    project.json("restore", turn["id"])
    (latest,) = rows("SELECT MAX(changed) FROM notes")
    clock.advance(days=91)
    assert found(project, "payroll", "--history") == []
    assert rows("SELECT state, text FROM notes WHERE kind = 'turn' AND origin <> ''") == [("erased", "")]
    assert rows("SELECT MAX(changed) FROM notes")[0] >= latest
