"""A waker outlives a busy store, and does not outlive its project."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nafuda import daemon
from nafuda.backend.connection import connect
from nafuda.base.errors import NoProject
from nafuda.runs import progress, waker, waker_operations
from nafuda.runs.service import DaemonContext
from nafuda.runs.waker_operations import Site
from nafuda.store.opening import open_store
from tests.support.fleet import until, wait_for


def test_a_lease_is_renewed_while_another_process_holds_the_write_lock(fleet, clock, monkeypatch):
    monkeypatch.setattr(progress, "is_store_shared", lambda: True)
    monkeypatch.setattr(progress.wakeups, "machine_id", lambda: "east")
    fleet.agent("api")
    fleet.send("api")
    with connect() as backend, closing(DaemonContext(backend, until_idle=False, say=print)) as context:
        [target] = waker_operations.find_due(backend, Site("east")).due
        lease = progress.lease_of(context, waker_operations.claim(backend, target, Site("east")).run)
        with backend._lock, backend.db.transaction(write=True):
            clock.advance(minutes=10)
            with ThreadPoolExecutor() as threads:
                assert threads.submit(lease.renew).result()
        assert waker_operations.find_due(backend, Site("west")).due == []
        clock.advance(seconds=31)
        assert waker_operations.find_due(backend, Site("west")).due == [target]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_run_that_ends_while_the_store_is_locked_is_recorded_and_not_repeated(fleet):
    fleet.agent("api", wait_for("go"))
    fleet.send("api")
    refused = threading.Event()

    def say(text):
        if "is locked" in text:
            refused.set()

    with connect(timeout=0.05) as backend, closing(open_store()) as db, ThreadPoolExecutor() as threads:
        outcomes = threads.submit(daemon.run, backend, until_idle=True, say=say)
        until(lambda: fleet.given("api"))
        with db.transaction(write=True):
            fleet.touch("go")
            assert refused.wait(30)
        assert outcomes.result() == {"succeeded": 1}
    assert len(fleet.given("api")) == 1


@pytest.mark.sqlite_only
@pytest.mark.parametrize("deleted", ["project", ".nafuda", "store"])
def test_a_waker_stops_and_says_why_once_its_project_is_deleted(project, home, monkeypatch, deleted):
    folder = {"project": project.root, ".nafuda": project.root / ".nafuda", "store": home / "nafuda"}[deleted]
    tick = waker.ProjectService.tick
    monkeypatch.setattr(waker, "_PROJECT_POLL_SECONDS", 0.01)
    monkeypatch.setattr(
        waker.ProjectService, "tick", lambda self: (tick(self), shutil.rmtree(folder, ignore_errors=True))[0]
    )
    with connect() as backend, pytest.raises(NoProject, match=f"{deleted}.* was deleted or moved"):
        daemon.run(backend, until_idle=False, say=print)


@pytest.mark.sqlite_only
def test_a_waker_stops_once_another_project_has_taken_its_place(project, monkeypatch):
    monkeypatch.setattr(waker, "_PROJECT_POLL_SECONDS", 0)
    with connect() as backend, closing(DaemonContext(backend, until_idle=False, say=print)) as context:
        service = waker.ProjectService(context)
        project.write(".nafuda/config.toml", 'id = "pother"')
        with pytest.raises(NoProject, match="was deleted or moved"):
            service.tick()


@pytest.mark.sqlite_only
def test_a_waker_stops_once_nothing_but_its_projects_folder_is_left(project, monkeypatch):
    monkeypatch.setattr(waker, "_PROJECT_POLL_SECONDS", 0)
    with connect() as backend, closing(DaemonContext(backend, until_idle=False, say=print)) as context:
        service = waker.ProjectService(context)
        service.tick()
        for name in (".nafuda", ".git"):
            shutil.rmtree(project.root / name)
        with pytest.raises(NoProject, match="was deleted or moved"):
            service.tick()


@pytest.mark.sqlite_only
def test_a_waker_goes_on_while_a_branch_without_the_projects_files_is_checked_out(project, monkeypatch):
    monkeypatch.setattr(waker, "_PROJECT_POLL_SECONDS", 0)
    with connect() as backend, closing(DaemonContext(backend, until_idle=False, say=print)) as context:
        service = waker.ProjectService(context)
        service.tick()
        project.git("checkout", "-b", "older")
        shutil.rmtree(project.root / ".nafuda")
        assert not service.tick().busy
