"""Writes that wait together in a server share a transaction, and each still succeeds or fails by itself."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nafuda.backend import group_commit
from nafuda.base.errors import BadInput, StoreError
from nafuda.memory import operations as memory
from nafuda.memory.writing import NewNote
from nafuda.transfer.importer import operations as importer
from nafuda.transfer.records import NoteEntry


@pytest.fixture
def together(served, monkeypatch):
    """Run calls as one group, in order, and return their futures."""
    monkeypatch.setattr(group_commit, "_MAX_SECONDS", 60)
    token, pool = served.token("human"), served.app.state.pool

    def run(*calls):
        backends = [served.backend(token) for _ in calls]
        project, futures = backends[0]._bearer.token.project, []
        with ThreadPoolExecutor(len(calls)) as threads, pool.borrow(write=True, project=project):
            for call, backend in zip(calls, backends, strict=True):
                futures.append(threads.submit(call, backend))
                while len(pool._queue(project)._writes) < len(futures):
                    time.sleep(0.001)
        return futures

    return run


def remember(text, **fields):
    return lambda backend: memory.remember(backend, NewNote(text, **{"at": "project", **fields}))


def texts(project):
    return sorted(note["text"] for note in project.json("notes"))


def test_a_write_that_fails_takes_nothing_from_the_others(project, together, monkeypatch):
    threads, write = [], memory.writing.write

    def write_and_fail(ctx, note, *arguments, **options):
        threads.append(threading.current_thread())
        written = write(ctx, note, *arguments, **options)
        if note.text == "Second":
            raise BadInput("Refused after it was written.")
        return written

    monkeypatch.setattr(memory.writing, "write", write_and_fail)
    first, second, third = together(remember("First"), remember("Second"), remember("Third"))

    assert (first.result().note.text, third.result().note.text) == ("First", "Third")
    assert isinstance(second.exception(), BadInput)
    assert texts(project) == ["First", "Third"]
    assert len(set(threads[:3])) == 1


def test_writes_that_need_a_transaction_of_their_own_get_one(project, together):
    project.json("remember", "The vault opens with tangerine", "--key", "vault", "--at", "project")

    futures = together(
        remember("First"),
        lambda backend: memory.erase(backend, "vault", at="project"),
        remember("Tabs everywhere", at="global"),
        remember("Last"),
    )

    assert [each.exception() for each in futures] == [None] * 4
    assert texts(project) == ["First", "Last", "Tabs everywhere"]


def test_a_commit_that_fails_is_reported_to_every_write_and_none_is_repeated(project, served, together):
    def fail_the_commit(backend):
        def make_context(db, event, make_context=backend._make_context):
            def finish(*, commit):
                del db.finish
                db.finish(commit=False)
                raise StoreError("The disk is full.")

            db.finish = finish
            return make_context(db, event)

        backend._make_context = make_context
        return remember("Second")(backend)

    futures = together(remember("First"), fail_the_commit)

    assert [str(each.exception()) for each in futures] == ["The disk is full."] * 2
    assert texts(project) == []
    assert [each.exception() for each in together(remember("Later"))] == [None]


def test_an_import_that_rolls_itself_back_takes_no_other_write_with_it(project, together):
    items = [NoteEntry(where="MEMORY.md", text="Imported", at="project", injected=True)]

    futures = together(
        remember("First"),
        lambda backend: importer.ceilings_needed(backend, items, importer.ImportOptions({})),
        remember("Last"),
    )

    assert [each.exception() for each in futures] == [None] * 3
    assert texts(project) == ["First", "Last"]


def test_when_the_database_gives_up_a_group_each_write_has_its_own_outcome(project, together, monkeypatch):
    write = memory.writing.write

    def fill_the_disk(ctx, note, *arguments, **options):
        if note.text == "Second":
            ctx.db.rows("ROLLBACK")  # as SQLite does by itself
            raise StoreError("The disk is full.")
        return write(ctx, note, *arguments, **options)

    monkeypatch.setattr(memory.writing, "write", fill_the_disk)
    futures = together(remember("First"), remember("Second"), remember("Third"))

    assert [str(each.exception() or "") for each in futures] == ["", "The disk is full.", ""]
    assert texts(project) == ["First", "Third"]
