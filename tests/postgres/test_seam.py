"""Both databases keep the same promises to the code above them."""

import time

import pytest

from nafuda.base.errors import StoreError
from nafuda.store import key_values, projects
from nafuda.store.database import NeedsWrite

TEXTS = ["a", "B", "_", "é", "Z%", "z?", "\0", "a\0b", "\1", "\1\1", "\1\2", "\2", "back\\slash", "🏷", "it's"]


@pytest.fixture
def db(connections):
    opened = connections()
    with opened.transaction(write=True):
        projects.create(opened, "p", "shop", "")
        for text in TEXTS:
            key_values.put(opened, "p", text, text)
    return opened


def test_text_comes_back_as_it_went_in_and_sorts_by_its_bytes(db):
    assert [name for (name,) in db.stream("SELECT name FROM marks ORDER BY name")] == sorted(TEXTS)
    assert [key_values.get(db, "p", text) for text in TEXTS] == TEXTS
    with db.transaction(write=True):
        key_values.put(db, "p", "half", "a\ud83d")
    assert key_values.get(db, "p", "half") == "a?"


def test_a_query_means_the_same(db):
    def like(pattern):
        return sorted(name for (name,) in db.rows("SELECT name FROM marks WHERE name LIKE ?", pattern))

    assert db.rows("SELECT name FROM marks WHERE name IN ('z?', 'Z%', 'it''s') AND name <> ?", "it's") in (
        [("z?",), ("Z%",)],
        [("Z%",), ("z?",)],
    )
    assert (like("z_"), like("back\\s%"), like("É")) == (["Z%", "z?"], ["back\\slash"], [])
    with db.transaction(write=True):
        db.update("projects", {"id": "p"}, {"global_ceiling": 2**62})
    total, flagged = db.row("SELECT SUM(global_ceiling), 1 + ? FROM projects", True)
    assert (total, type(total), flagged) == (2**62, int, 2)


def test_a_reader_sees_one_moment_waits_for_nobody_and_changes_nothing(db, connections):
    reader = connections(timeout=0.2)
    with reader.transaction(write=False):
        with db.transaction(write=True):
            key_values.put(db, "p", "a", "changed")
            assert key_values.get(reader, "p", "a") == "a"
        assert key_values.get(reader, "p", "a") == "a"
        with pytest.raises(NeedsWrite):
            key_values.put(reader, "p", "a", "mine")
    assert key_values.get(reader, "p", "a") == "changed"


def test_a_writer_waits_its_turn_until_its_timeout(db, connections):
    other = connections(timeout=0.2)
    with db.transaction(write=True):
        began = time.monotonic()
        with pytest.raises(StoreError, match="locked by another process"):
            other.begin(write=True)
        assert time.monotonic() - began >= 0.2
    with other.transaction(write=True):
        key_values.put(other, "p", "a", "its turn")
    assert key_values.get(db, "p", "a") == "its turn"


def test_a_failed_statement_undoes_its_transaction_and_quotes_no_row(db):
    with pytest.raises(StoreError) as failure, db.transaction(write=True):
        key_values.put(db, "p", "a", "changed")
        db.insert("marks", {"project": "p", "name": "back\\slash", "value": ""})
    assert "slash" not in str(failure.value)
    assert key_values.get(db, "p", "a") == "a"
