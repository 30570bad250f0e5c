"""Nothing of a run outlives it, and a dead waker's run is taken up again, never twice at once."""

import os
import signal
import threading
from itertools import chain, repeat
from pathlib import Path
from unittest import mock

import pytest

from nafuda.backend.connection import connect
from nafuda.base.errors import StoreError
from nafuda.mail import wakeups
from nafuda.runs import progress, runner, supervisor, waker_operations
from nafuda.runs.agent_lock import AgentLock
from nafuda.runs.service import DaemonContext
from nafuda.runs.waker_operations import Site
from nafuda.store import runs
from tests.support.fleet import is_alive, until, wait_for

# Leaves the numbers of its supervisor, itself, a child, and a child in a session of its own.
LINGER = 'sleep 60 & a=$!; setsid sleep 60 & echo $PPID $$ $a $! > "$HERE/pids"; wait'
# Fails if a process of an earlier run is still there.
ALONE = 'flock --nonblock "$HERE/lock" true'
HOLD = 'exec 9> "$HERE/lock"; flock 9'


def pids(fleet):
    return [int(pid) for pid in until(lambda: fleet.lines("pids"))[0].split()]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_run_ends_at_its_limit_even_if_it_ignores_sigterm(project, fleet):
    project.configure('[wake]\nrun_limit = "1s"')
    fleet.agent("api", f"trap '' TERM; {LINGER}")
    fleet.send("api")

    assert fleet.settle()["outcomes"] == {"timed_out": 1}
    assert not any(map(is_alive, pids(fleet)))
    assert len(fleet.unread("api")) == 1


@pytest.mark.sqlite_only
def test_what_a_run_leaves_in_the_background_ends_with_it(fleet):
    fleet.agent("api", LINGER.removesuffix("; wait"))
    fleet.send("api")

    assert fleet.settle()["outcomes"] == {"succeeded": 1}
    assert not any(map(is_alive, pids(fleet)))


@pytest.mark.sqlite_only
def test_where_orphans_cannot_be_adopted_they_are_followed_with_ps(fleet, monkeypatch):
    # The supervisor as on macOS, which also leaves a file each time that it has run `ps`.
    script = fleet.folder / "supervisor.py"
    source = Path(supervisor.__file__).read_text().replace('sys.platform == "linux"', "False")
    script.write_text(
        source.replace('("/bin/ps",', f'("sh", "-c", \'ps "$@"; touch {fleet.folder}/seen\', "ps",')
    )
    monkeypatch.setattr(supervisor, "__file__", str(script))
    look = f'rm -f "$HERE/seen"; {wait_for("seen")}'
    fleet.agent("api", f"{LINGER.removesuffix('; wait')}; {look}; {look}")
    fleet.send("api")

    assert fleet.settle()["outcomes"] == {"succeeded": 1}
    assert not any(map(is_alive, pids(fleet)))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.slow
@pytest.mark.sqlite_only
def test_stopping_the_waker_ends_the_run_and_spends_no_try(project, fleet, number):
    project.configure("[wake]\ntries = 1")
    fleet.agent("api", LINGER)
    fleet.send("api")
    waker, started = fleet.start(), pids(fleet)

    waker.send_signal(number)

    assert waker.wait(20) == 0
    assert not any(map(is_alive, started))
    fleet.program("api")
    fleet.settle()
    assert fleet.outcomes() == ["stopped", "succeeded"]


@pytest.mark.slow
def test_killing_the_waker_ends_the_run_and_the_next_waker_waits_for_that(fleet):
    fleet.agent("api", f"trap 'sleep 0.5; exit' TERM; {HOLD}; {LINGER}")
    fleet.send("api")
    waker, started = fleet.start(), pids(fleet)
    (fleet.folder / "bin/api").unlink()
    fleet.program("api", ALONE)

    waker.kill(), waker.wait()
    assert "its waker has gone" in fleet.project.run("status").out
    fleet.settle()

    assert fleet.outcomes() == ["lost", "succeeded"]
    assert not any(map(is_alive, started))


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_run_whose_supervisor_was_killed_with_its_waker_is_ended_before_the_next(fleet, rename_host):
    fleet.agent("api", f'{HOLD}; sleep 60 & echo $PPID $$ $! > "$HERE/pids"; wait')
    fleet.send("api")
    waker, started = fleet.start(), pids(fleet)
    (fleet.folder / "bin/api").unlink()
    fleet.program("api", ALONE)

    waker.send_signal(signal.SIGSTOP)
    os.waitpid(waker.pid, os.WUNTRACED)  # until every thread has stopped, one could still end the run
    os.kill(started[0], signal.SIGKILL)
    waker.kill(), waker.wait()
    assert is_alive(started[1])
    rename_host()
    fleet.settle()

    assert fleet.outcomes() == ["lost", "succeeded"]
    assert not any(map(is_alive, started))


@pytest.mark.sqlite_only
def test_a_run_that_kills_its_own_group_is_a_failure(fleet):
    fleet.agent("api", "kill -9 0")
    fleet.send("api")
    assert fleet.settle()["outcomes"] == {"failed": 1}


def test_the_store_itself_refuses_a_second_live_run(project, fleet):
    fleet.agent("api")
    fleet.send("api")
    with connect() as backend:
        [target] = waker_operations.find_due(backend, Site("here")).due
        first = waker_operations.claim(backend, target, Site("here"))
        assert waker_operations.claim(backend, target, Site("elsewhere")) is None
        with pytest.raises(StoreError), backend.db.transaction(write=True):
            run = runs.get(backend.db, target.project, first.run)
            runs.save(backend.db, target.project, run.replace(id="second"))


def test_a_run_on_another_machine_is_taken_up_only_when_its_heartbeat_stops(fleet, clock):
    fleet.agent("api")
    fleet.send("api")
    with connect() as backend:
        theirs = waker_operations.claim(
            backend, waker_operations.find_due(backend, Site("elsewhere")).due[0], Site("elsewhere")
        ).run
        for _ in range(2):
            clock.advance(seconds=20)
            assert fleet.settle()["runs"] == 0
            assert waker_operations.renew_leases(backend, "elsewhere") == [theirs]
        assert fleet.send("api")["notices"] == []

        clock.advance(seconds=31)
        fleet.settle()

        assert waker_operations.renew_leases(backend, "elsewhere") == []
    assert fleet.outcomes() == ["lost", "succeeded"]


@pytest.mark.slow
def test_a_run_that_is_cut_off_from_a_shared_store_ends_before_its_lease_does(fleet, monkeypatch):
    fleet.agent("api", LINGER)
    fleet.send("api")
    renew = mock.Mock(side_effect=chain([mock.DEFAULT], repeat(StoreError("Out of reach."))))
    monkeypatch.setattr(progress, "is_store_shared", lambda: True)
    monkeypatch.setattr(waker_operations, "renew_leases", renew)
    monkeypatch.setattr(wakeups, "LEASE_SECONDS", 13)

    with connect() as backend:
        context = DaemonContext(backend, until_idle=True, say=print)
        (target,) = waker_operations.find_due(backend, Site(wakeups.machine_id())).due
        claimed = waker_operations.claim(backend, target, Site(wakeups.machine_id()))
        renew.return_value = [claimed.run]
        runner.execute(context, target, AgentLock.acquire(target.id), claimed, threading.Event())
        context.close()

    assert fleet.outcomes() == ["stopped"]
    assert not any(map(is_alive, pids(fleet)))


@pytest.mark.sqlite_only
def test_a_program_may_be_named_from_the_home_folder(project, fleet, home):
    fleet.program("api").rename(home / "api")
    project.add_agent("api", "--command", "~/api")
    fleet.send("api")

    assert fleet.settle()["outcomes"] == {"succeeded": 1}
