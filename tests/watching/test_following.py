"""Watches, and keeping one's place in files that are rotated."""

import gzip
import os
import shutil
import threading
from contextlib import closing, contextmanager

import pytest

from nafuda.backend.connection import connect
from nafuda.runs.service import DaemonContext
from nafuda.store.watches import Progress
from nafuda.watch.logs.following import Follower
from nafuda.watch.logs.positions import PositionMatcher
from nafuda.watch.services import LogService
from nafuda.watch.workflows import reader_name


def shift_older(log):
    for suffix in (".gz", ""):
        for number in (2, 1):
            if os.path.exists(older := f"{log}.{number}{suffix}"):
                os.rename(older, f"{log}.{number + 1}{suffix}")


def rename(log):
    shift_older(log)
    os.rename(log, f"{log}.1")


def copytruncate(log):
    shift_older(log)
    shutil.copy2(log, f"{log}.1")
    os.truncate(log, 0)


def compress(log):
    shift_older(log)
    with gzip.open(f"{log}.1.gz", "wb") as archive:
        archive.write(log.read_bytes())
    log.unlink()


def date(log):
    log.rename(log.with_name(f"app-2027-03-{len(os.listdir(log.parent)):02}.log"))


@contextmanager
def waker():
    """The watcher of a running `up`, as a function that has it tick."""
    with (
        connect() as backend,
        closing(DaemonContext(backend, until_idle=True, say=print)) as context,
        closing(LogService(context)) as logs,
    ):
        logs.tick()
        yield logs.tick


@pytest.mark.parametrize("rotate", [rename, copytruncate, compress, date])
@pytest.mark.sqlite_only
def test_rotation_loses_and_repeats_nothing_whether_up_is_running_or_not(shop, rotate):
    log = shop.log("ERROR long ago\n", "logs/app.log")
    rotate(log)
    shop.log("ERROR before the watch\n", "logs/app.log")
    shop.watch("logs/app.log")
    words = iter(["one", "two", "three", "four", "five", "six"])

    def write():
        shop.log(f"INFO filler, so that the new file is the longer\nERROR {next(words)}\n", "logs/app.log")

    write(), rotate(log), write(), rotate(log), write()
    assert shop.counts() == {"one": 1, "two": 1, "three": 1}
    with waker() as tick:
        write(), rotate(log), tick(), write(), tick(), write(), tick()
    assert list(shop.counts().values()) == [1] * 6


@pytest.mark.sqlite_only
def test_a_log_that_is_deleted_under_a_running_up_is_read_to_its_end(shop):
    shop.watch()
    with waker() as tick:
        shop.log("ERROR last words").unlink()
        shop.log("ERROR first words\n")
        tick(), tick()
    assert shop.counts() == {"last words": 1, "first words": 1}


@pytest.mark.sqlite_only
def test_a_log_that_is_emptied_replaced_or_given_any_other_name_is_followed(project, shop):
    shop.watch()
    log = shop.log("ERROR one\n")
    shop.settle()
    log.write_text(""), shop.log("ERROR two\n"), shop.settle()
    log.unlink(), shop.log("ERROR six\n"), shop.settle()
    shop.log("ERROR moved\n").rename(project.root / "app.log.rotated")
    shop.log("ERROR fresh\n")
    assert shop.counts() == dict.fromkeys(["one", "two", "six", "moved", "fresh"], 1)


@pytest.mark.sqlite_only
def test_the_copy_is_not_read_in_the_moment_before_the_log_is_truncated(shop):
    shop.watch()
    log = shop.log("ERROR one\n")
    with waker() as tick:
        shop.log("ERROR two\n")
        shutil.copy2(log, f"{log}.1"), tick()
        shop.log("ERROR too late for the copy\n"), tick()
        os.truncate(log, 0), tick()
    assert shop.counts() == {"one": 1, "two": 1, "too late for the copy": 1}


def errors_read(follower):
    follower.refresh(["app.log"])
    return [entry.lines[0] for reading in follower.read() for entry in reading.entries]


@pytest.fixture
def follower(tmp_path, home):
    (tmp_path / "app.log").touch()
    with closing(Follower(str(tmp_path), Progress(0, [], {}, []))) as made:
        errors_read(made)
        yield made


def test_a_log_that_is_packed_before_any_of_it_was_read_is_read_once(tmp_path, follower):
    (tmp_path / "app.log").write_text("ERROR one\n")
    compress(tmp_path / "app.log")
    assert errors_read(follower) + errors_read(follower) == ["ERROR one"]


def test_a_log_that_is_rotated_again_while_files_are_being_matched_is_not_read_again(
    tmp_path, follower, monkeypatch
):
    (log := tmp_path / "app.log").write_text("ERROR one\n")
    assert errors_read(follower) == ["ERROR one"]
    copytruncate(log)
    match = PositionMatcher.match
    with monkeypatch.context() as patch:
        patch.setattr(PositionMatcher, "match", lambda matcher: (shift_older(log), match(matcher))[1])
        assert errors_read(follower) == []
    log.write_text("ERROR two\n")
    assert errors_read(follower) == ["ERROR two"]


def test_a_log_that_is_truncated_and_refilled_in_the_middle_of_a_read_loses_nothing(tmp_path, follower):
    (log := tmp_path / "app.log").write_text("ERROR one\n")
    follower.refresh(["app.log"])
    batches = follower.read()
    next(batches)
    copytruncate(log), log.write_text("ERROR two\nERROR six\n")
    assert list(batches) == []
    assert errors_read(follower) == ["ERROR two", "ERROR six"]


@pytest.mark.sqlite_only
def test_a_glob_reads_later_files_from_their_start_and_no_file_twice(shop):
    shop.log("ERROR before the watch\n", "logs/a.log")
    shop.watch("logs/*"), shop.watch("logs/a.log", "--owner", "api")
    rename(shop.log("ERROR in a\n", "logs/a.log"))
    shop.log("INFO fresh\n", "logs/a.log"), shop.log("ERROR in b\n", "logs/b.log")

    assert shop.counts() == {"in a": 1, "in b": 1}
    assert len(shop.mail("api")) == len(shop.mail()) == 1


def test_of_two_wakers_that_read_the_same_lines_only_one_stores_them(shop, monkeypatch):
    shop.watch()
    with waker() as first, waker() as second:
        shop.log("ERROR once\n")
        both_have_read, read = threading.Barrier(2), LogService._read
        with monkeypatch.context() as patch:
            patch.setattr(LogService, "_read", lambda logs: (read(logs), both_have_read.wait(20))[0])
            (other := threading.Thread(target=second)).start()
            first(), other.join()
    assert shop.counts() == {"once": 1}


def test_another_machine_on_the_same_store_keeps_positions_of_its_own(shop, monkeypatch):
    shop.watch()
    shop.log("ERROR here\n")
    with monkeypatch.context() as patch:
        patch.setattr("nafuda.watch.workflows.reader_name", lambda backend: f"other {reader_name(backend)}")
        assert shop.counts() == {}
    assert shop.counts() == {"here": 1}


def test_a_person_adds_lists_and_removes_watches_in_config_toml(project, shop):
    config = project.root / ".nafuda/config.toml"
    before = config.read_text()
    shop.log("", "logs/app.log")

    project.json("watch", "add", "app.log", cwd="logs")
    project.json("watch", "add", project.root / "logs/app.log", "--owner", "API")

    assert project.json("watch", "list")["watches"] == [
        {"path": "logs/app.log", "owner": "api", "files": ["logs/app.log"]}
    ]
    assert (
        'path = "logs/app.log"' in config.read_text() and "logs/app.log" in project.run("watch", "list").out
    )
    project.json("watch", "remove", "logs/app.log")
    assert config.read_text().strip() == before.strip()
    shop.log("ERROR while nobody watched\n", "logs/app.log")
    shop.watch("logs/app.log")
    assert shop.counts() == {}


@pytest.mark.sqlite_only
def test_a_watch_is_refused_to_an_agent_and_for_a_folder_or_an_unknown_owner(project, shop):
    shop.log("", "logs/app.log")
    typo, folder = (
        project.run("watch", "add", "a.log", "--owner", "apii"),
        project.run("watch", "add", "logs"),
    )

    assert project.run("watch", "add", "a.log", by="api").code == 4
    assert (typo.code, folder.code, project.run("watch", "remove", "a.log").code) == (2, 2, 2)
    assert "Did you mean 'api'" in typo.err and "logs/*.log" in folder.err
    assert project.json("watch", "list")["watches"] == []


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_up_until_idle_ends_though_the_log_never_pauses(shop):
    def write():
        while not ended.wait(0.02):
            shop.log("ERROR and again\n", ago=0)

    shop.watch()
    ended = threading.Event()
    shop.log("ERROR and again\n" * 2, ago=0)
    (writer := threading.Thread(target=write)).start()
    try:
        assert list(shop.counts()) == ["and again"]
    finally:
        ended.set(), writer.join()
