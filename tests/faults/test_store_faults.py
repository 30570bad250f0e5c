import errno
import fcntl
import json
import os
import sqlite3
import stat
import threading
from contextlib import closing
from unittest import mock

import pytest

from nafuda.base.errors import StoreError
from nafuda.store import schema
from nafuda.store.opening import open_store
from tests.faults.mounts import in_own_mounts
from tests.support.project import NAFUDA

pytestmark = pytest.mark.sqlite_only


@pytest.mark.slow
def test_a_full_disk_refuses_the_write_and_loses_nothing(project):
    project.json("remember", "Before")
    refused, after, retried = in_own_mounts(
        project,
        """
        mkdir ../small && mount -t tmpfs -o size=2m tmpfs ../small && cp "$NAFUDA_HOME/store.db" ../small
        export NAFUDA_HOME=$PWD/../small
        head -c 40000 /dev/zero > ../small/room; cat /dev/zero > ../small/filler 2>/dev/null; rm ../small/room
        n remember During
        rm ../small/filler
        n notes --all; n remember During
        """,
    )
    assert refused["error"] == "store_error"
    assert "disk" in refused["message"]
    assert [note["text"] for note in after] == ["Before"]
    assert retried["state"] == "live"


@pytest.mark.slow
def test_a_read_only_store_says_so_and_can_still_be_read_and_backed_up(project):
    project.json("remember", "Before")
    refused, found, _ = in_own_mounts(
        project,
        """
        mount --bind -o ro "$NAFUDA_HOME" "$NAFUDA_HOME"
        n remember During; n recall before; n backup ../rescued
        """,
    )
    assert "cannot be written" in refused["message"]
    assert found == project.json("notes", "--all")
    project.json("store", "restore", "../rescued")
    assert [note["text"] for note in project.json("notes", "--all")] == ["Before"]


@pytest.mark.slow
def test_a_store_that_was_read_only_takes_writes_again(project):
    refused, written = in_own_mounts(
        project,
        f"""
        n() {{ unshare --user --map-user=1 "{NAFUDA}" --json "$@"; }}  # root would write regardless
        chmod 400 "$NAFUDA_HOME/store.db"; n remember During
        chmod 600 "$NAFUDA_HOME/store.db"; n remember After
        """,
    )
    assert "cannot be written" in refused["message"]
    assert written["text"] == "After"


def test_a_backup_with_no_room_names_its_own_disk(project):
    (refused,) = in_own_mounts(
        project, "mkdir ../small && mount -t tmpfs -o size=100k tmpfs ../small && n backup ../small/copy"
    )
    assert refused["message"].startswith("../small/copy cannot be written (its disk is full)")


@pytest.mark.slow
def test_erasing_with_no_room_to_rewrite_the_store_says_that_the_note_is_gone(project):
    project.json("remember", "The customer is Ada Example", "--key", "who")
    for _ in range(8):
        project.json("send", "main", "x " * 100_000)
    refused, left = in_own_mounts(
        project,
        """
        mkdir ../small && mount -t tmpfs -o size=3m tmpfs ../small && cp "$NAFUDA_HOME/store.db" ../small
        export NAFUDA_HOME=$PWD/../small
        n forget who --erase; n notes --all; grep -rl Ada ../small
        """,
    )
    assert refused["message"].startswith("The note is erased") and "disk" in refused["message"]
    assert left == []


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_store_is_named_and_a_backup_brings_it_back(project, home, tmp_path, start):
    project.json("remember", "Before")
    project.json("backup", tmp_path / "backup.db")
    store = home / "nafuda/store.db"
    whole = store.read_bytes()
    store.write_bytes(whole[:start] + b"\xff" * (len(whole) - start))
    for command in ("notes", "doctor"):
        refused = project.run(command)
        assert refused.code == 1
        assert "nafuda store restore" in refused.out + refused.err
    assert project.json("store", "restore", tmp_path / "backup.db")["kept"]
    assert [note["text"] for note in project.json("recall", "before")] == ["Before"]


@pytest.mark.parametrize(("size", "has_wal"), [(0, False), (0, True), (1, True), (4096, True), (9000, False)])
def test_a_store_that_was_cut_short_is_refused_until_a_backup_is_restored(project, home, size, has_wal):
    store, wal = home / "nafuda/store.db", home / "nafuda/store.db-wal"
    project.json("remember", "Before")
    project.json("backup", "../backup.db")
    with project.open("main") as me:
        me.remember("In the log alone")
        log = wal.read_bytes()
    os.truncate(store, size)
    if has_wal:
        wal.write_bytes(log)

    for command in (["remember", "After"], ["doctor"]):
        refused = project.run(*command)
        assert (refused.code, "nafuda store restore" in refused.out + refused.err) == (1, True)
    assert "nafuda init" not in refused.out
    project.json("store", "restore", "../backup.db")
    assert [note["text"] for note in project.json("notes")] == ["Before"]


def test_a_running_process_writes_nothing_to_a_store_that_was_emptied(project, home):
    me = project.open("main")
    me.remember("Before")
    os.truncate(home / "nafuda/store.db", 0)
    with pytest.raises(StoreError, match="has been emptied"):
        me.remember("After")


def test_a_first_start_works_after_one_that_died_and_beside_an_old_log(project, home):
    with project.open("main") as me:
        me.remember("Of the store that was deleted")
        log = (home / "nafuda/store.db-wal").read_bytes()
    (home / "nafuda/store.db").rename(home / "nafuda/store.db.new")
    (home / "nafuda/store.db-wal").write_bytes(log)
    with mock.patch.object(schema, "apply_migrations", side_effect=StoreError("It died.")):
        assert project.run("approve", "--yes").code == 1
    project.json("approve", "--yes")
    assert project.json("notes") == []


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_locks_is_named_with_the_way_out(project, monkeypatch, number):
    monkeypatch.setattr(fcntl, "flock", mock.Mock(side_effect=OSError(number, os.strerror(number))))
    for command in (["remember", "x"], ["init", "--client", "claude"], ["doctor"]):
        refused = project.run(*command)
        said = refused.out + refused.err
        assert (refused.code, os.strerror(number) in said, "Set NAFUDA_HOME" in said) == (1, True, True)
    assert "nafuda init" not in said


def test_every_sync_asks_macos_to_flush_the_drive(project):
    with closing(open_store()) as db:
        assert (db.value("PRAGMA fullfsync"), db.value("PRAGMA checkpoint_fullfsync")) == (1, 1)


def test_a_python_without_fts5_is_named(project, home, tmp_path, monkeypatch):
    statements = schema.statements
    with closing(sqlite3.connect(home / "nafuda/store.db", isolation_level=None)) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute("UPDATE sqlite_master SET sql = REPLACE(sql, 'fts5', 'absent')")
    assert "without FTS5" in project.run("doctor").out

    monkeypatch.setattr(
        schema, "statements", lambda *a: [s.replace("fts5", "absent") for s in statements(*a)]
    )
    assert "without FTS5" in project.run("approve", "--yes", env={"NAFUDA_HOME": str(tmp_path)}).err
    with pytest.raises(StoreError, match="without FTS5"):
        schema.tables.__wrapped__(2)


def test_doctor_finds_damage_that_no_command_has_met(project, home):
    for _ in range(20):
        project.json("send", "main", "x" * 9000)
    store = home / "nafuda/store.db"
    store.write_bytes(store.read_bytes()[: -3 * 4096] + b"\0" * 3 * 4096)
    assert project.run("notes").code == 0
    refused = project.run("doctor")
    assert refused.code == 1
    assert "is damaged" in refused.out


@pytest.mark.slow
def test_a_backup_is_whole_while_an_agent_writes_and_open_handles_see_the_restore(project, tmp_path):
    me, written, stop = project.open("main"), [], threading.Event()

    def write():
        while not stop.is_set():
            written.append(me.remember(f"Entry {len(written)}", kind="journal").id)

    writer = threading.Thread(target=write)
    writer.start()
    while len(written) < 5:
        stop.wait(0.01)
    before = list(written)
    assert project.spawn("backup", tmp_path / "backup.db").code == 0
    stop.set()
    writer.join()
    me.remember("After the backup")

    project.json("store", "restore", tmp_path / "backup.db")
    restored = [note.id for note in me.notes(all=True)]
    assert len(restored) >= len(before)
    assert restored == written[: len(restored)]


def test_only_a_backup_is_restored_or_overwritten_and_only_by_a_person(project):
    precious = project.write("precious.txt", "Not a store")
    project.json("remember", "Before")
    assert project.run("backup", precious).code == project.run("store", "restore", precious).code == 2
    assert project.run("backup", "copy.db", by="main").code == 4
    assert precious.read_text() == "Not a store"
    assert len(project.json("notes")) == 1


@pytest.mark.parametrize("name", ["store.db", "store.db-wal", "store.db-shm"])
def test_a_backup_never_takes_the_place_of_a_file_of_the_store(project, home, name):
    assert "of the store itself" in project.run("backup", home / "nafuda" / name).err


def test_a_backup_takes_the_place_of_an_empty_file(project, tmp_path):
    (file := tmp_path / "made-by-mktemp").touch()
    project.json("backup", file)
    assert project.json("store", "restore", file)["kept"]


def test_the_stores_files_are_private(project, home, tmp_path):
    project.open("main").remember("Private")
    payload = {
        "hook_event_name": "SessionStart",
        "session_id": "s",
        "cwd": str(project.root),
        "source": "startup",
    }
    project.spawn("hook", "claude", stdin=json.dumps(payload))
    project.json("backup", tmp_path / "backup.db")
    project.json("init", "--client", "claude")
    project.add_agent("bot", "--command", "true")
    for path in (home / "nafuda", *(home / "nafuda").rglob("*"), tmp_path / "backup.db"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_turning_the_clock_back_changes_no_order_of_versions(project, clock):
    me = project.open("main")
    me.remember("Port 8080", key="port")
    clock.advance(days=-400)
    me.remember("Port 8081", key="port")
    assert [(note.text, note.state) for note in me.history("port")] == [
        ("Port 8080", "void"),
        ("Port 8081", "live"),
    ]
    assert "8081" in project.session().start().context
