"""A process that is killed at any step leaves the old state or the new one, and can be run again."""

import itertools
import json
import os
import shutil
import signal
from contextlib import ExitStack
from unittest import mock

import pytest

from nafuda.store import opening, schema
from nafuda.store.database import SCHEMA_VERSION
from nafuda.store.sqlite import SQLite
from nafuda.transfer import stores

pytestmark = [pytest.mark.sqlite_only, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


def killed_at(step, action):
    """Run the action in a child that dies just before its `step`th change. Gives whether it got that far."""
    if child := os.fork():
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])
    steps = itertools.count()

    def dying(function):
        def call(*arguments, **named):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **named)

        return call

    def finish(db, *, commit, original=SQLite.finish):
        (dying(original) if db.writing else original)(db, commit=commit)

    try:
        with ExitStack() as patches:
            for owner, name in [
                (SQLite, "execute"),
                (SQLite, "execute_many"),
                (SQLite, "close"),
                (os, "replace"),
                (os, "rename"),
            ]:
                patches.enter_context(mock.patch.object(owner, name, dying(getattr(owner, name))))
            patches.enter_context(mock.patch.object(SQLite, "finish", finish))
            action()
    finally:
        os._exit(0)


def state(project):
    agents = project.json("agent", "list")
    notes = [
        (agent["name"], note["key"], note["text"], note["state"])
        for agent in agents
        for note in project.json("notes", "--all", "--agent", agent["name"])
    ]
    return agents, notes, project.json("brief")["text"], len(project.json("recall", "walrus", "--history"))


def check_every_step(project, home, tmp_path, action):
    folders = {
        folder: tmp_path / f"saved-{folder.name}" for folder in (home / "nafuda", project.root / ".nafuda")
    }
    old = state(project)
    for folder, copy in folders.items():
        shutil.copytree(folder, copy)
    action()
    new = state(project)
    assert new != old
    for step in itertools.count():
        for folder, copy in folders.items():
            shutil.rmtree(folder)
            shutil.copytree(copy, folder)
        if not killed_at(step, action):
            break
        assert stores.find_faults() == []
        if state(project) == old:
            action()
        assert state(project) == new, f"after a kill at step {step}"
    assert step > 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "remember walrus-new --key one",
        "remember walrus-merged --key both --replaces one --replaces two",
        "forget one --erase",
        "approve --yes",
        "agent add api --role r --purpose p",
        "agent rename main lead",
        "import notes.jsonl --format notes --agent main",
    ],
)
def test_a_command_is_all_or_nothing(project, home, tmp_path, command):
    for key in ("one", "two"):
        project.json("remember", f"The walrus has tusk {key}", "--key", key)
    project.write(".nafuda/rules.md", "Be brief.")
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text() + "[ceilings]\nfacts = 60\n")
    project.write(
        "notes.jsonl", "".join(json.dumps({"key": f"k{n}", "text": f"walrus {n}"}) + "\n" for n in range(3))
    )
    check_every_step(project, home, tmp_path, lambda: project.json(*command.split()))


@pytest.fixture
def next_release(tmp_path):
    """Patches that make this nafuda a later one, with one more migration."""
    folder = shutil.copytree(schema.FOLDER, tmp_path / "migrations")
    script = "ALTER TABLE notes ADD COLUMN mood TEXT;\nUPDATE notes SET mood = 'calm';\n"
    (folder / f"{SCHEMA_VERSION + 1:04}_moods.sql").write_text(script)
    return lambda: (
        mock.patch.object(schema, "FOLDER", folder),
        mock.patch.object(opening, "SCHEMA_VERSION", SCHEMA_VERSION + 1),
    )


@pytest.mark.slow
def test_a_migration_backs_up_first_and_is_all_or_nothing(project, home, next_release):
    project.json("remember", "The walrus has tusks")
    old = state(project)

    def upgrade():
        migrations, version = next_release()
        with migrations, version:
            return state(project)

    for step in itertools.count():
        killed_at(step, upgrade)
        if project.run("notes").code:
            break
        assert state(project) == old
    assert step > 2
    assert upgrade() == old

    store = home / "nafuda/store.db"
    before = store.read_bytes()
    for command in (["remember", "x"], ["store", "restore", f"{store}.format-{SCHEMA_VERSION}.backup"]):
        assert "written by a newer nafuda" in project.run(*command).err
    assert store.read_bytes() == before

    store.unlink()
    project.json("store", "restore", f"{store}.format-{SCHEMA_VERSION}.backup")
    assert state(project) == old
