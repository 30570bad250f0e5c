"""Projects of one database do not wait for each other, except over the global shelf that they share."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from nafuda.backend.connection import connect
from nafuda.backend.pool import MAX_WRITERS
from nafuda.base.errors import StoreError
from nafuda.memory import operations as memory
from nafuda.memory.shelves import ShelfFull
from nafuda.memory.writing import NewNote
from nafuda.sessions import operations as sessions
from nafuda.store import notes
from tests.support.project import Project
from tests.support.serving import Served

pytestmark = pytest.mark.postgres_only


@pytest.fixture
def other(project, tmp_path):
    made = Project.create(tmp_path / "blog")
    yield made
    made.close()


@pytest.fixture
def backend_of():
    with ExitStack() as stack:
        yield lambda project, **options: stack.enter_context(connect(str(project.root), **options))


@contextmanager
def held_open(backend, note):
    """Write the note, and commit it only after the block."""
    written, may_commit = threading.Event(), threading.Event()
    backend.before_commit = lambda: (written.set(), may_commit.wait(60))
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(memory.remember, backend, note)
        try:
            assert written.wait(60)
            yield
        finally:
            may_commit.set()
        writing.result()


def texts(found):
    return sorted(note.text for note in found)


def test_a_write_holds_up_only_its_own_project(project, other, backend_of, clock):
    shop, blog = backend_of(project), backend_of(other, timeout=5)
    for backend in (shop, blog):
        memory.remember(backend, NewNote("Frozen for an hour", ttl="1h"))
    clock.advance(hours=2)
    with held_open(shop, NewNote("Prices are in cents")):
        memory.remember(blog, NewNote("Posts are in Markdown"))
        assert texts(memory.recall(blog, "markdown cents frozen")) == ["Posts are in Markdown"]
        assert "Markdown" in sessions.brief(blog).text
        with pytest.raises(StoreError, match="locked by another process"):
            memory.remember(backend_of(project, timeout=0.05), NewNote("Too soon"))
    assert texts(memory.recall(shop, "markdown cents frozen")) == ["Prices are in cents"]


def test_the_global_shelf_is_locked_for_its_owners_projects_alone(project, other, backend_of, tmp_path):
    (sams := tmp_path / "sams").mkdir()
    project.json("init", cwd=sams, env={"NAFUDA_OWNER": "sam"})
    with held_open(backend_of(project), NewNote("I use tabs", at="global")):
        with pytest.raises(StoreError, match="locked by another process"):
            memory.remember(backend_of(other, timeout=0.05), NewNote("I use spaces", at="global"))
        project.json("remember", "I use spaces", "--at", "global", cwd=sams)
    assert texts(memory.list_notes(backend_of(other))) == ["I use tabs"]


def test_projects_that_write_at_once_keep_to_the_global_ceiling(project, other, backend_of):
    project.configure("[ceilings]\nglobal = 400")

    def write(number):
        backend, stored = backends[number], []
        for each in range(4):
            memory.remember(backend, NewNote(f"Entry {number} {each}", kind="journal"))
            with suppress(ShelfFull):
                note = NewNote(f"Habit {number} {each}", key=f"h{number}{each}", at="global")
                stored.append(memory.remember(backend, note).note)
        return stored

    backends = [backend_of(each) for each in (project, other) * 2]
    with ThreadPoolExecutor(4) as threads:
        stored = [note for written in threads.map(write, range(4)) for note in written]
    with pytest.raises(ShelfFull) as full:
        memory.remember(backends[0], NewNote("Another habit, for which there is no room", at="global"))
    assert full.value.bytes <= 400
    assert texts(full.value.notes) == texts(stored)


def test_the_change_feed_misses_no_write_that_another_project_overtook(project, other, backend_of):
    reader, blog = backend_of(project), backend_of(other)
    with held_open(backend_of(project), NewNote("Slow to commit")):
        for text in ("First post", "Second post"):
            memory.remember(blog, NewNote(text))
        cursor = memory.list_changes(reader, 0).cursor
    assert [each.note.text for each in memory.list_changes(reader, cursor).changes] == ["Slow to commit"]


def test_a_quiet_projects_cursor_passes_many_changes_of_another(project, other, backend_of, monkeypatch):
    monkeypatch.setattr(notes, "_MAX_CHANGES_REREAD", 1)
    memory.remember(blog := backend_of(other), NewNote("First post"))
    assert memory.list_changes(backend_of(project), 0).cursor == memory.list_changes(blog, 0).cursor > 0


def test_a_write_to_the_whole_store_waits_for_every_project(project, backend_of, connections):
    with held_open(backend_of(project), NewNote("Under way")), pytest.raises(StoreError, match="locked"):
        connections(timeout=0.05).begin(write=True)


def test_a_server_writes_to_one_project_while_anothers_writers_queue(project, other, backend_of):
    with Served(project) as served, ThreadPoolExecutor(2 * MAX_WRITERS) as threads:
        shop, blog = served.token("main"), served.token("main", of=other)

        def write(token):
            return served.request(
                token, "POST", "/v1/messages", json={"to": "human", "text": "Hi"}
            ).status_code

        with held_open(backend_of(project), NewNote("Under way")):
            queued = [threads.submit(write, shop) for _ in range(2 * MAX_WRITERS)]
            assert [write(blog) for _ in range(3)] == [201] * 3
            assert not any(each.done() for each in queued)
        assert {each.result() for each in queued} == {201}
