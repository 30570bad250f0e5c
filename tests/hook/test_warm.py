"""A running `nafuda mcp` answers hooks, and nothing depends on it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import pytest

import nafuda
from nafuda import clients
from nafuda.store.database import SCHEMA_VERSION
from nafuda.store.opening import open_store
from tests.support.hooks import OPENING, Hooks, context, notice, refusal
from tests.support.mcp import Stdio
from tests.support.project import NAFUDA, Project

on_sqlite = pytest.mark.sqlite_only
SLOW = {"pathlib", "dataclasses", "subprocess", "socket", "tomllib", "nafuda.cli", "nafuda.memory.recall"}
SLOW |= {"tomlkit", "yaml", "click", "rich", "mcp", "pydantic", "psycopg"}
BEFORE_TOOL = {"gemini": "BeforeTool.mcp", "opencode": "tool.execute.before.mcp"}
SERVER = """
import os, sys
from nafuda.hook import handler, warm_server
{patch}
with warm_server.serving(os.getcwd()):
    print("ready", flush=True)
    sys.stdin.read()
"""


def traced(hooks, name, env=None, folder=None, **changes):
    """A hook's output, and the modules that its own process imported."""
    variables = {**os.environ, **({"NAFUDA_AGENT": hooks.agent} if hooks.agent else {}), **(env or {})}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", NAFUDA, "hook", hooks.client],
        input=json.dumps(hooks.payload(name, **changes)),
        cwd=folder or hooks.project.root,
        env=variables,
        capture_output=True,
        text=True,
        check=True,
    )
    lines = done.stderr.partition(" site\n")[2].splitlines()
    return json.loads(done.stdout or "{}"), {line.rpartition("|")[2].strip() for line in lines}


def is_warm(imported):
    return "nafuda.hook.cold" not in imported


def answered_warm(hooks, name, **options):
    """The output of a hook that the server answers. On a busy machine a hook may not wait, so it is repeated."""
    for attempt in range(5):
        again = Hooks(hooks.project, hooks.client, f"{hooks.session}-{attempt}", hooks.agent)
        output, imported = traced(again, name, **options)
        if is_warm(imported):
            return output, imported
    pytest.fail("the server answered no hook")


@contextmanager
def server(project, patch=""):
    """The warm server alone, in a process of its own, after `patch` has run there."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", SERVER.format(patch=patch)], cwd=project.root, **pipes
    ) as it:
        assert it.stdout.readline() == b"ready\n"
        yield it


def pipes(home):
    return list((home / "nafuda/warm").iterdir())


@on_sqlite
@pytest.mark.parametrize("client", clients.CLIENTS)
def test_a_cold_hook_imports_nothing_slow(project, client):
    others = {f"nafuda.clients.{other}" for other in clients.CLIENTS if other != client}

    for name in (*OPENING[client][:-1], BEFORE_TOOL.get(client, "PreToolUse.mcp")):
        _, imported = traced(Hooks(project, client), name)

        assert "nafuda.store.sqlite" in imported
        assert imported & (SLOW | others) == set()


@pytest.mark.slow
def test_mcp_answers_hooks_as_their_own_agent_and_leaves_nothing_behind(project, home):
    project.add_agent("api")
    project.add_agent("web", "--owns", "web/**")
    edit = {"tool_name": "Write", "tool_input": {"file_path": "web/a.js"}}
    with mock.patch.dict(os.environ, NAFUDA_AGENT="web", CLAUDE_CODE_SESSION_ID="stale"):
        mcp = Stdio(project)

    with mcp:
        named, imported = answered_warm(Hooks(project, "claude", "one", "api"), "SessionStart.startup")
        unnamed, _ = answered_warm(Hooks(project, "claude", "two"), "SessionStart.startup")
        denied, _ = answered_warm(Hooks(project, "claude", "three", "api"), "PreToolUse", **edit)

    assert "You are api." in context(named)
    assert "You are main." in context(unnamed)
    assert "belongs to web" in refusal(denied)
    assert imported & {"json", "typing", "sqlite3", *SLOW} == set()
    assert pipes(home) == []


@on_sqlite
def test_relative_paths_are_the_hooks_and_not_the_servers(project):
    project.add_agent("web", "--owns", "web/**")
    folder = project.write("web/a.js", "").parent
    env = {"NAFUDA_PROJECT": "..", "NAFUDA_HOME": os.path.relpath(os.environ["NAFUDA_HOME"], folder)}

    with server(project):
        for cwd in (".", "/no/such/folder"):
            hooks = Hooks(project, "claude", cwd)
            output, _ = answered_warm(hooks, "SessionStart.startup", env=env, folder=folder, cwd=cwd)

            assert "You are web." in context(output)


@on_sqlite
@pytest.mark.slow
def test_another_project_or_store_is_not_answered(project, tmp_path, home):
    other = Project.create(tmp_path / "other", agent="solo")
    with server(project):
        output, imported = traced(Hooks(other, "claude"), "SessionStart.startup")
        assert ("You are solo." in context(output), is_warm(imported)) == (True, False)

        for env in ({"NAFUDA_URL": "http://127.0.0.1:1"}, {"NAFUDA_WARM": "off"}):
            assert not is_warm(traced(Hooks(project, "claude"), "PreToolUse", env=env)[1])


@on_sqlite
def test_a_folder_that_others_can_enter_is_not_used(project, home):
    with server(project):
        assert [oct(path.stat().st_mode & 0o777) for path in pipes(home)] == ["0o600"]
        (home / "nafuda/warm").chmod(0o777)

        output, imported = traced(Hooks(project, "claude"), "SessionStart.startup")

    assert ("You are main." in context(output), is_warm(imported)) == (True, False)


@on_sqlite
@pytest.mark.slow
def test_a_server_stands_down_when_nafuda_is_upgraded_under_it(project, tmp_path, home, monkeypatch):
    installed = shutil.copytree(Path(nafuda.__file__).parent, tmp_path / "site/nafuda")
    hooks = Hooks(project, "claude")
    with server(project):
        monkeypatch.setenv("PYTHONPATH", str(installed.parent))
        assert not is_warm(traced(hooks, "PreToolUse")[1])  # that is another installation
    with server(project):
        answered_warm(hooks, "PreToolUse")
        os.utime(installed / "sessions/guard.py")

        output, imported = traced(hooks, "SessionStart.startup")

        assert ("You are main." in context(output), is_warm(imported)) == (True, False)
        assert pipes(home) == []


@on_sqlite
@pytest.mark.slow
def test_a_frozen_server_is_passed_over_and_does_not_handle_the_event_later(project):
    hooks = Hooks(project, "claude", "frozen")
    with server(project) as process:
        process.send_signal(signal.SIGSTOP)
        outputs = hooks.open()
        process.send_signal(signal.SIGCONT)
        answered_warm(Hooks(project, "claude"), "PreToolUse")

    assert (context(*outputs).count("You are main."), notice(*outputs)) == (1, "")
    assert project.json("sessions", "frozen")["session"]["prompts"] == 1


@on_sqlite
def test_the_pipe_of_a_killed_server_is_removed_by_the_next_hook(project, home):
    with server(project) as process:
        process.kill()

    assert "You are main." in context(*Hooks(project, "claude").open())
    assert pipes(home) == []


@pytest.mark.parametrize("step", ["run", "render"], ids=["before the commit", "after the commit"])
@pytest.mark.slow
def test_an_event_is_handled_once_though_the_server_dies_with_it(project, step):
    hooks = Hooks(project, "claude")
    hooks.send("SessionStart.startup")
    project.add_agent("api").send("main", "The cart API changed")
    prompts = []

    with server(project, f"handler.Handler.{step} = lambda *_: os._exit(9)") as process:
        while process.poll() is None and len(prompts) < 5:  # more than once only if the machine is busy
            prompts.append(hooks.send("UserPromptSubmit"))
    prompts.append(hooks.send("UserPromptSubmit"))

    assert process.returncode == 9
    assert (context(*prompts).count("The cart API changed"), notice(*prompts)) == (1, "")
    assert project.json("sessions", "one")["session"]["prompts"] == len(prompts)


@on_sqlite
@pytest.mark.slow
def test_mail_is_not_spent_on_a_hook_that_has_been_killed(project):
    hooks = Hooks(project, "claude")
    hooks.send("SessionStart.startup")
    project.add_agent("api").send("main", "The cart API changed")
    patch = """
import time
from nafuda.sessions import prompt
def kill_the_hook(*arguments, gather=prompt.gather):
    prompt.gather = gather
    os.kill(pid, 9)
    time.sleep(0.5)
    return gather(*arguments)
def run(self, run=handler.Handler.run):
    global pid
    pid = self._request.pid
    print(run(self), flush=True)
prompt.gather, handler.Handler.run = kill_the_hook, run
"""
    with server(project, patch) as process:
        killed = project.spawn("hook", "claude", stdin=json.dumps(hooks.payload("UserPromptSubmit")))
        if killed.code == 0:
            pytest.skip("the machine was too busy for the server to take the hook")
        assert b"did not answer" in process.stdout.readline()

    assert "The cart API changed" in context(hooks.send("UserPromptSubmit"))


@on_sqlite
@pytest.mark.slow
def test_a_server_that_hangs_with_an_event_costs_only_the_deadline(project):
    hooks = Hooks(project, "claude")
    with server(project, "import time; handler.Handler.run = lambda *_: time.sleep(60)"):
        notices = (notice(hooks.send("PreToolUse.mcp")) for _ in range(5))

        assert "did not answer" in next(filter(None, notices))


@on_sqlite
@pytest.mark.slow
def test_servers_share_hooks_that_come_at_once_and_outlive_each_other(project):
    names = ["main", "api", "web"]
    for name in names[1:]:
        project.add_agent(name)
    sessions = [Hooks(project, "claude", f"s{number}", names[number % 3]) for number in range(6)]

    with server(project):
        with server(project), ThreadPoolExecutor(6) as pool:
            outputs = list(pool.map(lambda hooks: traced(hooks, "SessionStart.startup")[0], sessions))
        answered_warm(Hooks(project, "claude"), "PreToolUse")

    for hooks, output in zip(sessions, outputs, strict=True):
        assert context(output).startswith(f"# Who you are\nYou are {hooks.agent}.")
        assert len(project.json("sessions", hooks.session)["tellings"]) == 1


@on_sqlite
@pytest.mark.slow
def test_with_no_server_a_hook_that_is_loading_answers_those_that_start_meanwhile(project, home):
    project.add_agent("api")
    # It goes on loading until another hook has queued.
    first = """
import select, sys
from nafuda.hook import main, warm
def ask(request, ask=warm.ask):
    ask(request)
    print("loading", file=sys.stderr, flush=True)
    select.select([request.queue[1]], [], [])
from nafuda.hook import cold, warm_server
warm.ask = ask
main.serve(["claude"])
"""
    payload = json.dumps(Hooks(project, "claude", "first").payload("SessionStart.startup"))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    for attempt in range(5):  # more than once only if the machine is busy
        with subprocess.Popen(
            [sys.executable, "-c", first], cwd=project.root, text=True, **streams
        ) as process:
            process.stdin.write(payload)
            process.stdin.close()
            assert process.stderr.readline() == "loading\n"
            output, imported = traced(Hooks(project, "claude", f"s{attempt}", "api"), "SessionStart.startup")
            first_output = json.loads(process.stdout.read())
        if is_warm(imported):
            break

    assert is_warm(imported)
    assert "You are api." in context(output)
    assert "You are main." in context(first_output)
    assert pipes(home) == []


def warm_briefing(project, session):
    return answered_warm(Hooks(project, "claude", session), "SessionStart.startup")[0]


@on_sqlite
@pytest.mark.slow
def test_a_server_opens_the_store_once_and_sees_what_others_write_and_erase(project, home):
    count_openings = """
from nafuda.store.sqlite import SQLite
def connect(self, connect=SQLite._connect):
    print("opened", flush=True)
    connect(self)
SQLite._connect = connect
"""
    with server(project, count_openings) as process:
        warm_briefing(project, "first")
        project.json("remember", "The vault is in Oslo", "--key", "vault")
        assert "Oslo" in context(warm_briefing(project, "second"))
        assert process.communicate()[0] == b"opened\n"

    with server(project):
        warm_briefing(project, "third")
        project.json("forget", "vault", "--erase")

        assert "Oslo" not in context(warm_briefing(project, "fourth"))
        assert not any(b"Oslo" in file.read_bytes() for file in home.glob("nafuda/store.db*"))


@on_sqlite
@pytest.mark.slow
def test_a_server_follows_a_store_that_is_replaced_under_it(project, home, tmp_path):
    project.json("backup", tmp_path / "backup.db")
    project.close()
    with server(project):
        warm_briefing(project, "before")
        for file in home.glob("nafuda/store.db*"):
            file.unlink()
        project.json("store", "restore", tmp_path / "backup.db")
        project.open("main").remember("Prices are cents")  # its connection keeps this in the new store's WAL

        assert "Prices are cents" in context(warm_briefing(project, "after"))
        assert "Prices are cents" in project.spawn("notes").out
        assert "after" in project.spawn("sessions").out


@on_sqlite
@pytest.mark.slow
def test_a_server_refuses_a_store_that_a_newer_release_has_upgraded(project):
    with server(project):
        warm_briefing(project, "before")
        with closing(open_store()) as db, db.transaction(write=True):
            db.set_schema_version(SCHEMA_VERSION + 1)

        output, _ = answered_warm(Hooks(project, "claude"), "PreToolUse.mcp")

    assert "newer nafuda" in notice(output)
