"""A store of format 7 was indexed by another stemmer, and its notes are still found by their words."""

import json
import os
import re
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from nafuda.base import words
from nafuda.base.errors import StoreError
from nafuda.store import backups, opening, schema
from nafuda.store.database import SCHEMA_VERSION
from tests.faults.mounts import in_own_mounts

# A word of each family whose stem changed, with the stem that format 7 gave it.
OLD_STEMS = {
    "emergency": "emerg",
    "international": "intern",
    "lateral": "later",
    "organization": "organ",
    "Université": "univers",
    "pasted": "past",
    "evening": "even",
    "geologist": "geologist",
    "vying": "vy",
    "exceedly": "exce",
    "YMLs": "yml",
    "Andes": "and",
    "Howe": "how",
    "skys": "ski",
}


def stored(sql):
    with closing(opening.connect(opening.database_url())) as db:
        return db.rows(sql)


def stored_format():
    with closing(opening.connect(opening.database_url())) as db:
        return db.schema_version()


def downgrade(db, version):
    """Drop the indexes, tables and columns that later formats added."""
    later = "\n".join(
        sql for n in range(version, SCHEMA_VERSION) for sql in schema.statements(n + 1, db.dialect)
    )
    for index in set(re.findall(r"CREATE INDEX (\w+)", later)) - set(re.findall(r"DROP INDEX (\w+)", later)):
        db.execute(f"DROP INDEX {index}")
    old = {table.name: table.columns for table in schema.tables(version)}
    for table in reversed(schema.tables(SCHEMA_VERSION)):
        if table.name not in old:
            db.execute(f"DROP TABLE {table.name}")
        for column in set(table.columns) - set(old.get(table.name, table.columns)):
            db.execute(f"ALTER TABLE {table.name} DROP COLUMN {column}")
    db.set_schema_version(version)


@pytest.fixture
def old_project(project):
    """A project in format 7, with a note for each of those words and one that has none of them."""
    terms, old = words.terms, {words.terms(word)[0]: stem for word, stem in OLD_STEMS.items()}
    assert all(new != stem for new, stem in old.items())
    with mock.patch.object(words, "terms", lambda text: [old.get(term, term) for term in terms(text)]):
        for number, word in enumerate(OLD_STEMS):
            project.json("remember", word, "--key", f"k{number}")
        project.json("remember", "Call Dana", "--key", "in-an-emergency")
        project.json("remember", "The walrus has tusks", "--key", "walrus")
    with closing(opening.open_store()) as db, db.transaction(write=True):
        downgrade(db, 7)
    return project


def assert_reindexed(project):
    for word in OLD_STEMS:
        assert word in [note["text"] for note in project.json("recall", word)]
    assert "Call Dana" in [note["text"] for note in project.json("recall", "emergency")]
    for text, terms in stored("SELECT text, terms FROM notes JOIN search_entries USING (seq)"):
        assert terms.split() == words.terms(text)
    assert stored_format() == SCHEMA_VERSION


@pytest.mark.slow
def test_the_first_search_finds_every_note(old_project):
    assert_reindexed(old_project)


@pytest.mark.slow
def test_only_notes_with_such_words_are_reindexed(old_project):
    with closing(opening.connect(opening.database_url())) as db, db.transaction(write=True):
        schema.apply_migrations(db, SCHEMA_VERSION)
    assert stored("SELECT key FROM notes WHERE indexed = 1") == [("walrus",)]


@pytest.mark.slow
def test_the_upgrade_leaves_nothing_for_a_process_of_the_old_release_to_index(old_project):
    old_project.json("notes")
    assert stored("SELECT key FROM notes WHERE indexed = 0") == []


@pytest.mark.slow
def test_a_hook_upgrades_the_store(old_project):
    start = {
        "hook_event_name": "SessionStart",
        "session_id": "s",
        "cwd": str(old_project.root),
        "source": "startup",
    }
    assert "The walrus has tusks" in old_project.spawn("hook", "claude", stdin=json.dumps(start)).out
    assert stored_format() == SCHEMA_VERSION
    assert_reindexed(old_project)


@pytest.mark.slow
def test_the_backup_from_before_the_upgrade_is_reindexed_when_restored(old_project, home):
    old_project.json("notes")
    (backup,) = (home / "nafuda").glob("*.format-7.backup")
    old_project.json("store", "restore", backup)
    assert_reindexed(old_project)


@pytest.mark.postgres_only(alters_schema=True)
def test_a_store_is_reindexed_when_moved(old_project, monkeypatch):
    old_project.json("store", "move", "sqlite")
    monkeypatch.delenv(opening.URL_VARIABLE)
    assert_reindexed(old_project)


@pytest.mark.slow
def test_erasing_reaches_the_backup_from_before_the_upgrade(old_project, home):
    old_project.json("notes")
    assert any(b"tusks" in file.read_bytes() for file in (home / "nafuda").glob("*.backup"))
    old_project.json("forget", "walrus", "--erase")
    assert not any(b"tusks" in file.read_bytes() for file in (home / "nafuda").glob("*.backup"))


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_read_only_store_is_left_as_it_is(old_project):
    refused, _ = in_own_mounts(
        old_project, 'mount --bind -o ro "$NAFUDA_HOME" "$NAFUDA_HOME"; n recall tusks; n backup saved.db'
    )
    assert "must be upgraded once" in refused["message"]
    assert backups.read_format(old_project.root / "saved.db") == 7
    assert stored_format() == 7
    assert_reindexed(old_project)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_store_whose_path_is_not_utf8_is_backed_up_and_upgraded(old_project, home, monkeypatch):
    folder = (home / "nafuda").rename(home / os.fsdecode(b"caf\xe9"))
    monkeypatch.setenv("NAFUDA_HOME", str(folder))
    assert_reindexed(old_project)
    with closing(sqlite3.connect(folder / "store.db.format-7.backup")) as backup:
        assert backup.execute("PRAGMA user_version").fetchone() == (7,)


@pytest.mark.sqlite_only
def test_an_open_connection_stops_writing_once_a_later_release_has_upgraded_the_store(project):
    with closing(opening.open_store()) as db, closing(opening.open_store()) as later:
        with later.transaction(write=True):
            later.set_schema_version(SCHEMA_VERSION + 1)
        with pytest.raises(StoreError, match="newer nafuda"):
            db.begin(write=True)
        assert not db.writing


@pytest.mark.postgres_only(alters_schema=True)
def test_a_machine_with_no_place_for_the_backup_leaves_the_store_as_it_is(old_project, monkeypatch):
    monkeypatch.setenv("NAFUDA_HOME", str(old_project.root / ".nafuda/config.toml/home"))
    refused = old_project.run("notes")
    assert (refused.code, "Traceback" in refused.err) == (1, False)
    assert stored_format() == 7


@pytest.mark.slow
def test_the_upgrade_removes_what_a_killed_one_left(old_project, home):
    for name in ("store.db.format-7.backup.0a1b.tmp", "postgres.format-7.backup.0a1b.tmp-wal"):
        (home / "nafuda" / name).write_text("half a backup")
    old_project.json("notes")
    assert list((home / "nafuda").glob("*.tmp*")) == []


def test_erasing_removes_an_unfinished_backup(old_project, home):
    unfinished = home / "nafuda/store.db.replaced-1.0a1b.tmp"
    old_project.json("backup", unfinished)
    old_project.json("forget", "walrus", "--erase")
    assert not unfinished.exists()
