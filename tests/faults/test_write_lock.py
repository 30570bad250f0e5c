"""The SQLite store's write lock is granted in turn, whatever becomes of those who wait for it."""

import os
import threading

import pytest

from nafuda.store import write_lock
from nafuda.store.write_lock import WriteLock

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def path(tmp_path):
    (tmp_path / "queue.store.db").mkdir()
    return str(tmp_path / "store.db")


def test_those_who_wait_go_in_order_and_before_the_holder_goes_again(path, tmp_path, monkeypatch):
    monkeypatch.setattr(write_lock, "_POLL_MS", 60_000)  # so only a wake-up lets one in
    order, sleep, asleep = [], WriteLock._sleep, threading.Semaphore(0)
    monkeypatch.setattr(WriteLock, "_sleep", lambda self: (asleep.release(), sleep(self)))

    def write(name):
        lock = WriteLock(path)
        lock.acquire(30)
        order.append(name)
        lock.release()

    holder = WriteLock(path)
    holder.acquire(0)
    for number in range(30):
        threading.Thread(target=write, args=[number], daemon=True).start()
        assert asleep.acquire(timeout=30)
    holder.release()
    write("again")
    assert order == [*range(30), "again"]
    assert not os.listdir(tmp_path / "queue.store.db")


def test_waiters_that_were_killed_or_stopped_lose_their_place(path, tmp_path):
    for ticket in ("0-0killed", "0-1stopped", "0-2killed"):
        os.mkfifo(tmp_path / "queue.store.db" / ticket)
    stopped = os.open(tmp_path / "queue.store.db/0-1stopped", os.O_RDWR)
    lock = WriteLock(path)
    for _ in range(2):
        lock.acquire(30)
        lock.release()
    os.close(stopped)
    assert not os.listdir(tmp_path / "queue.store.db")


def test_the_lock_excludes_even_where_no_queue_can_be_made(tmp_path):
    (tmp_path / "queue.store.db").touch()
    holder, other = (WriteLock(str(tmp_path / "store.db")) for _ in range(2))
    holder.acquire(0)
    with pytest.raises(TimeoutError):
        other.acquire(0.01)
    holder.release()
    other.acquire(0)
    other.release()
