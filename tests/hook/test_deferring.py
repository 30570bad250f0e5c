"""A reply needs only a read. What a hook cannot write now is recorded later, in order and once."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest import mock

import pytest

from nafuda.base import spool
from nafuda.base.errors import StoreBusy, StoreError
from nafuda.sessions import deferring
from nafuda.store import sessions
from nafuda.store.database import Database, sqlite_path
from tests.support.hooks import Hooks, InProcessHooks, context, notice, refusal
from tests.support.serving import Served

on_sqlite = pytest.mark.sqlite_only
TURNS = [("Fix the cart total", "The total is fixed."), ("Round the tax down", "The tax is rounded down.")]
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr("nafuda.sessions.workflows._DRAIN_SECONDS", 30)
    monkeypatch.setattr(deferring, "_READ_WAIT_SECONDS", 30)


@contextmanager
def refusing(error, *, reads=False):
    """Have the store refuse each write at once, and perhaps each read."""
    transaction = Database.transaction

    def refuse(db, *, write):
        if write or reads:
            raise error
        return transaction(db, write=write)

    with mock.patch.object(Database, "transaction", refuse):
        yield


def locked():
    return refusing(StoreBusy("The store is locked."))


def unreachable():
    return refusing(StoreError("The store cannot be reached."), reads=True)


class Claude(InProcessHooks):
    def __init__(self, project, session="one", agent=None, env=None):
        super().__init__(project, "claude", session, agent)
        self.env = env

    def event(self, name, *options, **fields):
        return self.send(name, *options, env=self.env, **fields)

    def start(self, *options, **fields):
        return self.event("SessionStart.startup", *options, **fields)

    def prompt(self, text="Go on."):
        return self.event("UserPromptSubmit", prompt=text)

    def tool(self, path, when="PreToolUse"):
        return self.event(
            "PreToolUse", hook_event_name=when, tool_name="Edit", tool_input={"file_path": path}
        )

    def turn(self, asked, answer):
        edit = "PostToolUse"
        return [
            self.prompt(asked),
            self.tool("cart.py", edit),
            self.event("Stop", last_assistant_message=answer),
        ]


def turns(project, session="one"):
    return [(turn["prompt"], turn["answer"]) for turn in project.json("sessions", session)["turns"]]


def occasions(project, session="one"):
    return [each["occasion"] for each in project.json("sessions", session)["tellings"]]


def test_a_whole_session_goes_on_unnoticed_while_the_store_is_locked(project, keeps_turns):
    project.json("remember", "Orders use integer cents")
    hooks = Claude(project, agent="main")
    with locked():
        start = hooks.start()
        later = [output for turn in TURNS for output in hooks.turn(*turn)] + [hooks.event("SessionEnd")]

    assert "Orders use integer cents" in context(start) and "cached" not in context(start)
    assert (notice(start), later) == ("", [{}] * 7)
    assert "tax is rounded down" in context(Claude(project, "two").start())
    assert (turns(project), occasions(project), spool.names()) == (TURNS, ["startup"], [])
    assert project.json("sessions", "one")["session"]["ended_at"]


@on_sqlite
@pytest.mark.slow
def test_real_hooks_brief_and_deny_while_another_program_holds_the_store(project):
    project.add_agent("api", "--owns", "api/**")
    hooks = Hooks(project, "claude")
    with closing(sqlite3.connect(sqlite_path())) as other:
        other.execute("BEGIN EXCLUSIVE")
        start = hooks.send("SessionStart.startup")
        edit = hooks.send("PreToolUse", tool_name="Edit", tool_input={"file_path": "api/cart.py"})

    assert "You are main." in context(start) and "belongs to api" in refusal(edit)
    assert occasions(project) == ["startup", "denied"]


@on_sqlite
@pytest.mark.parametrize("fault", [locked, unreachable])
def test_the_guard_denies_a_quiet_session_whatever_ails_the_store(project, clock, fault):
    project.add_agent("api", "--owns", "api/**")
    (hooks := Claude(project)).start()
    clock.advance(minutes=5)
    with fault():
        assert "belongs to api" in refusal(hooks.tool("api/cart.py"))
        assert refusal(hooks.tool("cart.py")) == ""
        assert "nafuda approve" in notice(hooks.tool(".nafuda/rules.md"))

    assert occasions(project) == ["startup", "denied"]
    assert "main is editing .nafuda/rules.md" in project.json("inbox")[0]["text"]


@on_sqlite
def test_with_no_room_even_to_keep_an_event_it_is_answered_and_the_person_is_told(project):
    project.add_agent("api", "--owns", "api/**")
    hooks, no_room = Claude(project), OSError(28, "No space left on device")
    with refusing(StoreError("The disk is full.")), mock.patch("os.fsync", side_effect=no_room):
        start, edit = hooks.start(), hooks.tool("api/cart.py")

    assert "You are main." in context(start) and "belongs to api" in refusal(edit)
    assert "not recorded" in notice(start) and "disk is full" in notice(start)


@on_sqlite
def test_the_person_hears_of_a_lock_that_lasts(project, clock):
    hooks = Claude(project)
    with locked():
        hooks.start()
        clock.advance(minutes=2)

        assert "recorded later. The store is locked" in notice(hooks.prompt())


def test_a_briefing_from_a_read_has_no_note_that_is_due_to_end(project, clock):
    project.commit()
    project.git("switch", "--quiet", "--create", "work")
    for words in ("Lasting", "Passing --ttl 1h", "Branched --at branch"):
        project.json("remember", *words.split())
    project.git("switch", "--quiet", "main")
    project.git("branch", "--quiet", "-D", "work")
    clock.advance(hours=2)
    with locked():
        briefing = context(Claude(project).start())
        assert project.json("brief")["text"] == briefing

    assert [line.split()[-1] for line in briefing.splitlines() if line.startswith("- [")] == ["Lasting"]


@on_sqlite
def test_news_is_given_once_whether_or_not_that_could_be_recorded(project):
    (hooks := Claude(project)).start()
    api = project.add_agent("api")
    api.send("main", "The cart API changed")
    api.remember("Deploys are frozen", at="project")
    project.write(
        ".nafuda/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ship a release\n---\nTag it.\n"
    )
    with locked():
        first, second = hooks.prompt("Use the ship skill"), hooks.prompt("Use the ship skill")

    assert all(news in context(first) for news in ("cart API changed", "Deploys are frozen", "ship"))
    assert context(second, hooks.prompt("Use the ship skill")) == ""
    assert occasions(project) == ["startup", "prompt", "skills"]


@on_sqlite
def test_two_wirings_give_one_briefing(project):
    hooks = Claude(project)
    with locked():
        outputs = [hooks.start("--via", wiring) for wiring in ("user", "project")]

    assert context(*outputs).count("You are main.") == 1
    assert occasions(project) == ["startup"]


@on_sqlite
def test_a_session_that_is_not_stored_yet_keeps_the_identity_that_it_was_briefed_with(project):
    project.add_agent("api", "--owns", "api/**").remember("Cursors are opaque")
    project.write("api/cart.py", "")
    hooks, shell = Claude(project), {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "one"}
    with locked():
        assert "You are api." in context(hooks.start(cwd=str(project.root / "api")))
        assert refusal(hooks.tool("api/cart.py")) == ""
        assert project.json("brief", env=shell)["agent"] == "api"
        assert project.run("brief", env=shell, by="main").code == 4

    assert project.json("brief", env=shell)["agent"] == "api"


@on_sqlite
def test_events_keep_their_time_and_branch_through_an_outage(project, clock):
    project.commit()
    project.git("switch", "--quiet", "--create", "work")
    (hooks := Claude(project)).start()
    with unreachable():
        assert refusal(*hooks.turn(*TURNS[0])) == ""
    project.git("switch", "--quiet", "main")
    clock.advance(days=2)

    history = project.json("sessions", "one")
    assert [(t["created_at"][:10], t["branch"], t["files"]) for t in history["turns"]] == [
        ("2027-03-01", "work", ["cart.py"])
    ]
    assert (history["session"]["seen_at"][:10], history["session"]["prompts"]) == ("2027-03-01", 1)


def test_an_event_is_recorded_once_though_drainers_are_killed_or_race(project, keeps_turns):
    hooks = Claude(project)
    with locked():
        hooks.start()
        for turn in TURNS:
            hooks.turn(*turn)
    removals = mock.patch.object(spool, "remove", wraps=spool.remove, side_effect=[mock.DEFAULT, SystemExit])
    with removals, pytest.raises(SystemExit):  # after the first prompt's commit
        deferring.try_drain(str(project.root), 30)
    with mock.patch.object(spool, "_try_lock", return_value=True), ThreadPoolExecutor(3) as pool:
        list(pool.map(deferring.try_drain, [str(project.root)] * 3, [30] * 3))

    assert (spool.names(), turns(project), occasions(project)) == ([], TURNS, ["startup"])


@on_sqlite
def test_an_event_that_the_store_refuses_holds_up_only_its_own_session(project, monkeypatch):
    def save(db, project_id, session, save=sessions.save):
        if session.id == "one":
            raise StoreError("The store failed.")
        save(db, project_id, session)

    monkeypatch.setattr(deferring, "_REFUSAL_SECONDS", 30)
    one, two = Claude(project), Claude(project, "two")
    with mock.patch.object(sessions, "save", save):
        assert "The store failed" in notice(one.turn(*TURNS[0])[0])
        with locked():
            two.turn(*TURNS[1])

        assert turns(project, "two") == TURNS[1:]
    assert turns(project) == TURNS[:1]


@on_sqlite
def test_a_damaged_entry_is_logged_and_holds_nothing_up(project, home):
    hooks = Claude(project)
    with locked():
        hooks.start()
        hooks.turn(*TURNS[0])
    (home / "nafuda/spool" / spool.names()[0]).write_text('{"event": ')

    assert turns(project) == TURNS[:1]
    assert "is damaged" in (home / "nafuda/nafuda.log").read_text()


@on_sqlite
@pytest.mark.parametrize("queue", ["this", "another"])
def test_kept_events_are_private_and_hold_no_secret_or_erased_note(project, home, queue):
    def holding(word):
        return [file for file in home.rglob("*") if file.is_file() and word.encode() in file.read_bytes()]

    project.json("remember", "The vault is behind the heron", "--key", "vault")
    hooks = Claude(project, env={"NAFUDA_OWNER": "ann"} if queue == "another" else None)
    with locked():
        hooks.start()
        hooks.prompt(f"Push with {TOKEN}. The vault is behind the heron")

    assert {file.stat().st_mode & 0o777 for file in (home / "nafuda/spool").iterdir()} == {0o600}
    assert not holding(TOKEN)
    project.json("forget", "vault", "--erase")
    assert not holding("heron")


@on_sqlite
def test_what_was_erased_elsewhere_meanwhile_is_not_brought_back(project):
    project.json("remember", "The vault is behind the heron", "--key", "vault")
    (erased := Claude(project, "erased")).start()
    with locked():
        Claude(project).start()
        erased.turn(*TURNS[0])
    with mock.patch.object(spool, "names", return_value=[]):  # as on another machine
        project.json("forget", "vault", "--erase")
        project.json("forget", "erased", "--session")

    assert "heron" not in str(project.json("sessions", "one"))
    assert turns(project, "erased") == []


@on_sqlite
@pytest.mark.slow
def test_a_server_is_sent_what_it_missed(project, keeps_turns):
    project.add_agent("api", "--owns", "api/**")
    project.commit()
    with Served(project) as served, mock.patch("nafuda.backend.remote._SHARE_IF_DOWN", 0):
        clone = served.clone(served.token("human"))
        hooks = Claude(clone, env=clone.env)
        with locked():
            assert "You are main." in context(hooks.start())
            hooks.turn(*TURNS[0])
        with unreachable():
            assert "belongs to api" in refusal(hooks.tool("api/cart.py"))
            hooks.turn(*TURNS[1])

        assert (turns(clone), occasions(clone)) == (TURNS, ["startup", "denied"])


@on_sqlite
def test_a_command_that_reads_many_times_waits_only_once_for_a_locked_store(project, monkeypatch):
    monkeypatch.setattr(deferring, "_RETRY_SECONDS", 3600)
    with locked(), mock.patch.object(deferring, "try_drain") as try_drain:
        Claude(project).start()
        project.json("status")

    assert try_drain.call_count == 1
