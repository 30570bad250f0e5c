"""A folder's path says only where a project once was."""

import shutil
from pathlib import Path

import pytest

from nafuda.store.database import sqlite_path
from tests.support.hooks import InProcessHooks, context, notice, refusal
from tests.support.project import Project

pytestmark = pytest.mark.sqlite_only
CONFIG = ".nafuda/config.toml"


def start(project, session="new", agent=None):
    return InProcessHooks(project, "claude", session, agent).send("SessionStart.startup")


def change_id(project):
    text = (project.root / CONFIG).read_text()
    project.write(CONFIG, text.replace(project.json("whoami")["project"], "pother"))


@pytest.fixture
def other(project, tmp_path):
    """Another project, which has an agent of the same name."""
    project.json("remember", "Orders use cents", by="main")
    made = Project.create(tmp_path / "blog")
    made.commit()
    return made


@pytest.mark.parametrize("replaced", ["", ".nafuda"])
def test_another_project_in_the_same_place_has_not_joined(project, other, replaced, monkeypatch):
    shutil.rmtree(project.root / replaced)
    shutil.copytree(other.root / replaced, project.root / replaced)
    monkeypatch.chdir(project.root)

    opening = start(project)
    assert "nafuda approve" in notice(opening)
    assert "You are" not in context(opening)
    assert "has not joined" in project.run("notes").err
    assert project.json("approve", "--yes")["joined"]
    assert project.json("notes") == []


@pytest.mark.parametrize("uses_git", [True, False])
def test_a_folder_with_no_project_in_the_same_place_is_none(tmp_path, store, uses_git):
    folder = Project(tmp_path / "shop")
    for name in ("first", "second"):
        folder.root.mkdir()
        if uses_git:
            folder.git("init")
        assert start(folder, name) == {}
        assert folder.json("init", "--agent", name, "--client", "claude")["created"]
        shutil.rmtree(folder.root / ".nafuda")
        assert f"You are {name}." in context(start(folder, name))
        folder.root.rename(tmp_path / name)


def test_the_same_project_cloned_again_in_its_place_has_its_memory(project, tmp_path):
    project.commit()
    old = Project(project.root.rename(tmp_path / "old"))
    old.git("clone", old.root, project.root)

    project.json("remember", "Orders use cents", by="main")
    project.write(CONFIG, "damaged")

    assert "Orders use cents" in context(start(project))


@pytest.mark.parametrize(("newline", "encoding"), [("\r", "utf-8-sig"), ("\r\n", "utf-16")])
def test_the_id_is_read_however_the_file_was_saved(project, newline, encoding):
    project.write(CONFIG, f"# id = 'pold'{newline} ID='pother' # new{newline}".encode(encoding))
    assert "has not joined" in project.run("notes").err


def test_a_session_that_changes_the_id_keeps_its_identity_and_its_guard(project):
    project.add_agent("web", "--owns", "web/**")
    hooks = InProcessHooks(project, "claude")
    hooks.open()

    change_id(project)

    assert "belongs to web" in refusal(
        hooks.send("PreToolUse", tool_name="Edit", tool_input={"file_path": "web/a"})
    )
    assert "You are" not in context(start(project))


def test_a_worktree_goes_by_a_new_id_that_is_not_committed_yet(project, tmp_path):
    project.json("remember", "Orders use cents", by="main")
    project.commit()
    project.git("worktree", "add", tmp_path / "tree")
    change_id(project)
    project.json("approve", "--yes")

    assert project.json("whoami", cwd=tmp_path / "tree")["project"] == "pother"


def test_a_cached_briefing_is_not_given_to_another_project(project, other):
    start(project, "old", "main")
    for ending in ("-wal", "-shm"):
        Path(sqlite_path() + ending).unlink(missing_ok=True)
    Path(sqlite_path()).write_bytes(b"not a database" * 100)
    assert "cached copy" in context(start(project, "before", "main"))

    shutil.copy(other.root / CONFIG, project.root / CONFIG)

    assert "You are" not in context(start(project, "after", "main"))
