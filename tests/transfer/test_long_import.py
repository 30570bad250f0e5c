"""An import that takes many transactions. Here it makes way for other writers after every step."""

import json
from types import SimpleNamespace

import pytest

from nafuda.backend.connection import connect
from nafuda.base.errors import Conflict
from nafuda.memory import operations as memory
from nafuda.transfer import stores
from nafuda.transfer.importer import operations, transaction
from nafuda.transfer.importer.operations import ImportOptions
from tests.support.project import Project
from tests.transfer.support import counts, is_anywhere_in, states, texts, write_lines

HEADER = {"format": "nafuda", "version": 1, "project": "shop"}
WALRUSES = [{"key": f"k{n}", "text": f"Walrus number {n} sleeps"} for n in range(6)]


class Killed(BaseException):
    pass


@pytest.fixture
def meanwhile(monkeypatch):
    """A list of functions, which run whenever an import has let go of the write lock with some notes stored."""
    actions = []

    def rest(_seconds):
        with connect() as backend:
            stored = backend.db.value("SELECT COUNT(*) FROM notes, unfinished_imports WHERE seq >= first_seq")
        if stored >= 3:
            todo, actions[:] = list(actions), []
            actions.extend(action for action in todo if action() == "again")

    monkeypatch.setattr(transaction, "MAX_HOLD_SECONDS", 0)
    monkeypatch.setattr(transaction, "_BATCH_SIZE", 3)
    ticks = iter(range(10**9))
    monkeypatch.setattr(transaction, "time", SimpleNamespace(monotonic=lambda: next(ticks), sleep=rest))
    return actions


@pytest.fixture
def kill(monkeypatch):
    """A function that ends an import with no chance to clean up."""
    close = transaction.ImportTransaction.close

    def kill_import():
        restore = lambda _: monkeypatch.setattr(transaction.ImportTransaction, "close", close)  # noqa: E731
        monkeypatch.setattr(transaction.ImportTransaction, "close", restore)
        raise Killed

    return kill_import


@pytest.fixture
def export(tmp_path, project, monkeypatch):
    """Another store's project, with a second agent, notes, a turn and mail."""
    with monkeypatch.context() as patch:
        patch.setenv("NAFUDA_HOME", str(tmp_path / "elsewhere"))
        patch.delenv("NAFUDA_DATABASE_URL", raising=False)
        source = Project.create(tmp_path / "source")
        source.add_agent("api")
        for note in WALRUSES:
            source.open("api").remember(note["text"])
        session = source.session("api")
        session.start(), session.prompt("Where does the walrus sleep?"), session.answer("On the ice.")
        source.json("send", "api", "Feed the walrus")
        source.json("export", tmp_path / "all.jsonl", "--format", "nafuda")
        source.close()
    project.configure('[turns]\nkeep = "90d"')
    return tmp_path / "all.jsonl"


def everything(project):
    project.json("export", "../seen.jsonl", "--format", "nafuda")
    exported = (project.root / "../seen.jsonl").read_text().splitlines()[1:]
    (project.root / "../seen.jsonl").unlink()
    return exported, project.json("sessions"), project.json("recall", "walrus", "--history", "--team")


def row_counts():
    with connect() as backend:
        tables = ("notes", "turns", "links", "search_entries", "unfinished_imports", "projects")
        return [backend.db.value(f"SELECT COUNT(*) FROM {table}") for table in tables]


def test_nothing_shows_until_all_of_it_does(project, export, meanwhile):
    before, seen = everything(project), []
    meanwhile.append(lambda: seen.append(everything(project)) or "again")

    report = project.json("import", export)

    assert len(seen) > 2
    assert all(each == before for each in seen)
    assert (report["turns"], report["messages"], report["agents"]) == (1, 1, ["api"])
    assert len(project.json("recall", "walrus", "--agent", "api", "--limit", "20")) >= len(WALRUSES) + 1
    assert stores.find_faults() == []


def test_what_others_write_meanwhile_is_found_at_once_and_is_the_later_word(project, meanwhile):
    def work():
        project.json("remember", "Walrus number 1 woke up", "--key", "k1")
        assert [note["key"] for note in project.json("recall", "walrus")] == ["k1"]

    meanwhile.append(work)
    report = project.json("import", write_lines(project, *WALRUSES))

    assert counts(report) == (5, 0, 1)
    assert states(project)["Walrus number 1 sleeps"] == "void"
    assert "Walrus number 1 woke up" in texts(project)


@pytest.mark.sqlite_only
def test_a_generated_key_that_is_taken_meanwhile_supersedes_nothing(project, meanwhile):
    meanwhile.append(lambda: project.json("remember", "Walrus number 1 has tusks"))

    project.json("import", write_lines(project, *({"text": note["text"]} for note in WALRUSES)))

    assert len({note["key"] for note in project.json("notes")}) == len(WALRUSES) + 1


@pytest.mark.sqlite_only
def test_a_stored_note_holds_until_the_import_that_supersedes_it_is_whole(project, meanwhile, clock):
    project.json("import", write_lines(project, {"key": "k0", "text": "Walrus number 0 swims"}))
    clock.advance(hours=1)
    seen = []
    meanwhile.append(lambda: seen.append(texts(project)))

    project.json("import", write_lines(project, *WALRUSES))

    assert seen == [["Walrus number 0 swims"]]
    assert states(project)["Walrus number 0 swims"] == "void"


def test_a_note_that_is_erased_meanwhile_does_not_come_in(project, meanwhile, home):
    def erase():
        project.json("remember", "Walrus number 1 sleeps", "--key", "k1")
        project.json("forget", "k1", "--erase")

    meanwhile.append(erase)
    report = project.json("import", write_lines(project, *WALRUSES))

    assert (counts(report), report["skipped_count"]) == ((5, 0, 0), 1)
    assert not is_anywhere_in(home / "nafuda", "number 1 sleeps")


def test_a_reader_of_the_change_feed_misses_none_of_it(project, meanwhile):
    cursor, seen = [0], []

    def follow():
        with connect() as backend:
            while (page := memory.list_changes(backend, cursor[-1], limit=4)).changes:
                seen.extend(change.note.key for change in page.changes)
                cursor.append(page.cursor)

    project.configure("[ceilings]\nfacts = 150")
    meanwhile.extend([lambda: project.json("remember", "Ice", "--key", "ice"), follow])
    project.json("import", write_lines(project, *WALRUSES))
    follow()

    assert seen[0] == "ice"
    assert sorted(seen[1:]) == [note["key"] for note in WALRUSES]


def test_a_second_import_into_the_project_is_told_to_wait_and_one_into_another_is_not(
    project, other, meanwhile
):
    def import_too():
        with connect() as backend, pytest.raises(Conflict, match="Another import"):
            operations.import_items(backend, iter(()), ImportOptions({}))
        other.json("import", write_lines(other, *WALRUSES, name="others.jsonl"))

    meanwhile.append(import_too)
    project.json("import", write_lines(project, *WALRUSES))

    assert len(texts(project)) == len(texts(other)) == len(WALRUSES)


@pytest.mark.parametrize("is_retry", [False, True], ids=["by the person", "by a server's client"])
def test_a_killed_import_leaves_nothing_to_see_and_can_be_run_again(
    project, export, meanwhile, kill, monkeypatch, is_retry
):
    before = everything(project)
    meanwhile.append(kill)
    with pytest.raises(Killed):
        project.run("import", export)
    assert everything(project) == before

    if is_retry:  # it repeats only the request that was lost
        monkeypatch.setattr("nafuda.store.imports.delete_abandoned", lambda db: None)
    project.json("import", export)

    ids = {note["id"] for note in project.json("notes", "--agent", "api")}
    assert len(ids) == len(WALRUSES)
    assert all(json.dumps(each) in export.read_text() for each in ids)
    assert stores.find_faults() == []


@pytest.mark.sqlite_only
def test_erasing_reaches_what_a_killed_import_left(project, meanwhile, kill, home):
    meanwhile.append(kill)
    with pytest.raises(Killed):
        project.run("import", write_lines(project, *WALRUSES))

    project.json("remember", "Walrus number 1 sleeps", "--key", "k1")
    project.json("forget", "k1", "--erase")

    assert row_counts()[0] == 1
    assert not is_anywhere_in(home / "nafuda", "number 1 sleeps")


def test_a_dry_run_leaves_no_row_behind_even_in_a_new_project(project, export, meanwhile, tmp_path):
    before = row_counts()
    (tmp_path / "new").mkdir()
    new = Project(tmp_path / "new")

    assert (
        new.json("import", export, "--dry-run")["live"] == project.json("import", export, "--dry-run")["live"]
    )

    assert row_counts() == before
    assert new.run("notes").code == 1


@pytest.fixture
def statements_in_last_step(monkeypatch):
    """A list of the statements that imports have run while they made their deferred changes."""
    statements, finish = [], transaction.ImportTransaction.finish

    def finish_and_count(self):
        self.flush()
        with monkeypatch.context() as patch:
            for name in ("rows", "execute", "execute_many"):
                run = getattr(self._db, name)
                patch.setattr(
                    self._db, name, lambda sql, *more, run=run: statements.append(sql) or run(sql, *more)
                )
            return finish(self)

    monkeypatch.setattr(transaction.ImportTransaction, "finish", finish_and_count)
    return statements


@pytest.mark.parametrize("state", ["live", "void"])
def test_the_last_step_takes_no_statement_for_each_note_or_session(project, statements_in_last_step, state):
    def export(day, state, records=()):
        at = f"2025-01-0{day}T00:00:00.000Z"
        notes = [
            {"type": "note", "id": f"k{n}", "key": f"k{n}", "text": f"Walrus {n} sleeps", "state": state}
            | ({"text": f"Walrus {n} wakes"} if day > 1 and state == "live" else {})
            for n in range(40)
        ]
        lines = [{**each, "created_at": at} for each in (*notes, *records)]
        return write_lines(project, HEADER, *lines, {"type": "end"})

    project.configure('[turns]\nkeep = "90d"')
    project.json("import", export(1, "live"))
    statements_in_last_step.clear()
    turns = [
        {"type": "turn", "session": f"s{n}", "prompt": f"Feed seal {n}", "answer": "Fed"} for n in range(40)
    ]

    report = project.json("import", export(2, state, turns))

    assert report["turns"] == 40 and any("deleted 40 of the notes" in each for each in report["notices"])
    assert len(project.json("sessions", "s39")["turns"]) == 1
    assert not any("sleeps" in note["text"] for note in project.json("recall", "walrus sleeps"))
    assert len(statements_in_last_step) < 40


def test_a_killed_import_leaves_no_file_so_a_folder_can_still_become_a_project(
    export, meanwhile, kill, tmp_path
):
    (tmp_path / "new").mkdir()
    new, left = Project(tmp_path / "new"), []
    meanwhile.append(lambda: (left.extend(new.root.iterdir()), kill()))
    with pytest.raises(Killed):
        new.run("import", export)

    assert left == []
    assert new.json("import", export)["live"] >= len(WALRUSES)
    assert (new.root / ".nafuda/agents/api/passport.md").exists()


def test_a_file_that_is_written_meanwhile_is_not_overwritten(project, export, meanwhile):
    before, path = everything(project), ".nafuda/agents/api/passport.md"
    meanwhile.append(lambda: project.write(path, "Mine"))

    done = project.run("import", export)

    assert done.code == 2 and f"{path} was changed during the import" in done.err
    assert (project.root / path).read_text() == "Mine"
    (project.root / path).unlink()
    assert everything(project) == before
