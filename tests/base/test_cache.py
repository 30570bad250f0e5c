"""The folder of disposable files that every disk cache is built on."""

import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nafuda.base.cache import MAX_AGE_SECONDS, Cache

cache = Cache("things")


def test_an_entry_is_read_back_until_it_is_taken():
    assert cache.read_bytes("a") == b""
    cache.write("a", "名札")
    assert cache.read_bytes("a") == "名札".encode()
    assert [cache.take("a"), cache.take("a")] == ["名札", ""]


def test_only_the_owner_can_read_an_entry():
    cache.write("a", b"1")
    assert [stat.S_IMODE(os.stat(cache.path(name)).st_mode) for name in ("", "a")] == [0o700, 0o600]


def test_racing_writers_leave_one_whole_entry():
    texts = [str(number) * 50_000 for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: cache.write("a", text), texts))
        winners = set(pool.map(lambda number: cache.set_default("b", str(number)), range(8)))
    assert cache.read_text("a") in texts
    assert len(winners) == 1
    assert sorted(cache.names()) == ["a", "b"]


def test_sweeping_removes_old_entries_and_clearing_removes_all():
    now = time.time()
    old = now - MAX_AGE_SECONDS - 60
    for name, times in {"old": (old, old), "read": (now, old), "new": (now, now)}.items():
        cache.write(name, "x")
        os.utime(cache.path(name), times)
    cache.sweep(keep_recently_read=True)
    assert sorted(cache.names()) == ["new", "read"]
    cache.sweep()
    assert cache.names() == ["new"]
    cache.clear()
    assert not os.path.exists(cache.path())


def test_a_cache_that_cannot_be_used_raises_nothing(tmp_path, monkeypatch):
    Path(tmp_path, "file").touch()
    monkeypatch.setenv("NAFUDA_HOME", str(tmp_path / "file"))
    cache.write("a", "x")
    cache.sweep()
    cache.clear()
    assert (cache.take("a"), cache.names(), cache.set_default("a", "mine")) == ("", [], "mine")
