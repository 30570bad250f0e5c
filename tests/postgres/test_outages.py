"""A database that is stopped, frozen or restarted."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import pytest

from nafuda.base.errors import StoreError
from nafuda.store import key_values, projects
from tests.support.hooks import Hooks, context, notice, refusal

pytestmark = pytest.mark.postgres_only


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_every_hook_lets_the_person_go_on_in_time(project, postgres_server, outage):
    hooks = Hooks(project, "claude")
    names = ["SessionStart.startup", "UserPromptSubmit", "PreToolUse.mcp", "Stop"]
    with getattr(postgres_server, outage)(), ThreadPoolExecutor(len(names)) as pool:
        began = time.monotonic()
        outputs = list(pool.map(hooks.send, names))
        assert time.monotonic() - began < 8  # each takes its own five seconds at most, on a busy machine

    assert refusal(*outputs) == ""
    assert "identity and memory could not be loaded" in notice(outputs[0])
    assert all(len(notice(output).splitlines()) == 1 for output in outputs)
    assert "You are main" in context(hooks.send("SessionStart.compact"))


def test_a_frozen_server_costs_a_caller_only_its_timeout(connections, postgres_server):
    db = connections(timeout=0.2)
    with postgres_server.frozen(), pytest.raises(StoreError, match=r"did not answer within 0\.2 seconds"):
        db.begin(write=True)
    with db.transaction(write=True):
        projects.create(db, "p", "shop", "")


def test_a_restart_keeps_what_was_acknowledged_and_an_open_handle_goes_on(
    project, connections, postgres_server
):
    me, db = project.open("main"), connections()
    before = me.remember("Before")
    with pytest.raises(StoreError, match="nothing was changed"), db.transaction(write=True):
        key_values.put(db, before.project, "half", "done")
        postgres_server.stop()
        key_values.put(db, before.project, "whole", "done")
    (starting := Timer(0.2, postgres_server.start)).start()
    me.remember("After")
    starting.join()

    assert [note.text for note in me.notes()] == ["Before", "After"]
    assert key_values.get(db, before.project, "half") is None


def test_a_commit_that_got_no_answer_is_not_called_a_failure(connections, postgres_server):
    db = connections(timeout=0.2)
    db.begin(write=True)
    projects.create(db, "p", "shop", "")
    with postgres_server.frozen(), pytest.raises(StoreError, match="may or may not"):
        db.finish(commit=True)
