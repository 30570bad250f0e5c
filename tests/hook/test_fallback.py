"""A broken hook is loud, but not in the way."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from nafuda import clients
from nafuda.store.database import sqlite_path
from tests.support.hooks import OPENING, Hooks, InProcessHooks, context, notice, refusal
from tests.support.project import NAFUDA

pytestmark = pytest.mark.sqlite_only
in_real_processes = pytest.mark.usefixtures("warm_and_cold")
every_client = pytest.mark.parametrize("client", clients.CLIENTS)
NOT_LOADED = "identity and memory could not be loaded"


def damage_the_store():
    for ending in ("-wal", "-shm"):
        Path(sqlite_path() + ending).unlink(missing_ok=True)
    Path(sqlite_path()).write_bytes(b"not a database" * 100)


@pytest.mark.parametrize(("cut", "expected"), [(None, "You are main."), (40, "did not end")])
@pytest.mark.slow
@in_real_processes
def test_input_that_is_never_closed_holds_nothing_up(project, cut, expected):
    payload = json.dumps(Hooks(project, "claude").payload("SessionStart.startup"))[:cut]
    with subprocess.Popen([NAFUDA, "hook", "claude"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        os.write(hook.stdin.fileno(), payload.encode())

        assert hook.wait(timeout=8) == 0
        assert expected in hook.stdout.read().decode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"session_id": "a', "not a whole JSON object"),
        (b"", "not a whole JSON object"),
        (b"[1]", "not a whole JSON object"),
        (b"\xff\xfe\x00", "not a whole JSON object"),
        (b'{"a":' * 50_000 + b"}", "not a whole JSON object"),
        (b'{"hook_event_name": "SessionStart", "session_id": 5}', "no usable session id"),
        (b'{"prompt": "' + b"x" * 2**24 + b'"}', "16 MiB"),
    ],
    ids=["half", "empty", "list", "binary", "deep", "session", "huge"],
)
@pytest.mark.slow
@in_real_processes
def test_bad_input_gets_a_notice_that_names_the_cause(project, data, cause):
    output = Hooks(project, "claude", agent="main").send_bytes(data)

    assert list(output) == ["systemMessage"]
    assert NOT_LOADED in notice(output)
    assert cause in notice(output)


@every_client
def test_a_named_session_gets_a_cached_briefing_marked_as_such(project, client):
    project.json("remember", "Orders use integer cents")
    project.json("remember", "Skip the flaky test", "--ttl", "7d")
    InProcessHooks(project, client, agent="main").open()
    damage_the_store()

    outputs = InProcessHooks(project, client, "two", agent="main").open()

    assert context(*outputs).count("You are main.") == 1
    assert "Orders use integer cents" in context(*outputs)
    assert "flaky" not in context(*outputs)
    assert "cached copy" in context(*outputs)
    assert "is damaged" in notice(*outputs)
    assert refusal(*outputs) == ""


@every_client
def test_only_a_named_session_that_can_get_no_identity_is_blocked(project, client):
    project.add_agent("api")
    InProcessHooks(project, client).open()
    damage_the_store()

    named = InProcessHooks(project, client, "two", agent="api").open()
    unnamed = InProcessHooks(project, client, "three").open()

    assert NOT_LOADED in refusal(named[-1])
    assert refusal(*unnamed) == ""
    assert "You are main." not in context(*named, *unnamed)


@in_real_processes
def test_a_session_that_is_under_way_gets_its_own_copy_after_a_compaction(project):
    hooks = Hooks(project, "claude")
    hooks.open()
    damage_the_store()

    outputs = [hooks.send("SessionStart.compact", "--via", via) for via in ("user", "project")]

    assert context(*outputs).count("You are main.") == 1


def test_a_cached_briefing_has_no_note_that_may_have_ended_since(project):
    project.write("limits.py", "RETRIES = 3\n")
    for words in (
        "Lasting",
        "Forgotten --key one",
        "Superseded --key two",
        "Cited --cite limits.py:1",
        "Branched --at branch",
    ):
        project.json("remember", *words.split())
    InProcessHooks(project, "claude", agent="main").open()
    project.json("forget", "one")
    project.json("remember", "Corrected", "--key", "two")
    damage_the_store()

    cached = context(*InProcessHooks(project, "claude", "two", agent="main").open())

    assert [line.split()[-1] for line in cached.splitlines() if line.startswith("- [")] == ["Lasting"]


def test_an_erased_note_is_in_no_cached_briefing(project, home):
    project.json("remember", "The vault is behind the heron", "--key", "vault")
    hooks = InProcessHooks(project, "claude", agent="main")
    hooks.open()

    project.json("forget", "vault", "--erase")

    assert not [file for file in home.rglob("*") if file.is_file() and b"heron" in file.read_bytes()]
    damage_the_store()
    assert refusal(hooks.send("UserPromptSubmit")) == ""  # it has had its identity


@every_client
def test_a_misspelt_name_blocks_the_prompt(project, client):
    outputs = InProcessHooks(project, client, agent="mian").open()

    assert "Did you mean 'main'?" in refusal(outputs[-1])
    assert context(*outputs) == ""


@pytest.mark.slow
@in_real_processes
def test_a_failure_that_repeats_quietly_reaches_the_person_once_with_its_count(project, home):
    elsewhere = {"NAFUDA_HOME": str(home / "another-machine")}

    sessions = [Hooks(project, "claude", f"s{number}").open(env=elsewhere) for number in range(10)]
    doctor = project.run("doctor", env=elsewhere)

    assert "no identity" in context(*sessions[0])
    assert "nafuda approve" in notice(*sessions[0])
    assert doctor.code == 1
    assert f"failed  project   The project in {project.root} has not joined" in doctor.out
    assert doctor.out.count("10 times") == 1


@every_client
def test_a_session_that_nobody_owns_is_told_so_once(project, client):
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text().replace("default_agent", "# default_agent"))
    project.json("approve", "--yes")
    hooks = InProcessHooks(project, client)

    outputs = [*hooks.open(), hooks.send(OPENING[client][-1])]

    assert context(*outputs).count("has no identity") == 1
    assert notice(*outputs).count("nafuda run AGENT") == 1


@pytest.mark.parametrize("folder", ["missing", "."])
@pytest.mark.slow
@in_real_processes
def test_a_project_that_is_named_and_not_there_is_not_passed_over(project, tmp_path, folder):
    env = {"NAFUDA_PROJECT": str(tmp_path / folder)}

    assert NOT_LOADED in notice(*Hooks(project, "claude").open(env=env))
    assert NOT_LOADED in refusal(*Hooks(project, "claude", "two", "main").open(env=env))
