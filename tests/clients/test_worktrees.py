"""A clone's other worktrees are wired as the project is."""

import shutil
from pathlib import Path

import pytest

from nafuda.base.home import home
from nafuda.clients import CLIENTS, install

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]
ALL = [word for name in CLIENTS for word in ("--client", name)]
HOOK = ".git/hooks/post-checkout"


def add_worktree(project, name):
    project.git("worktree", "add", "--quiet", f"../{name}")
    return project.root.parent / name


def wired(folder):
    return [name for name in CLIENTS if install.is_installed(str(folder), name)]


def test_worktrees_from_before_and_after_init_are_wired_and_uninstall_leaves_nothing(project):
    project.commit()
    before = add_worktree(project, "before")

    project.json("init", *ALL)
    after = add_worktree(project, "after")

    assert wired(before) == wired(after) == list(CLIENTS)
    assert (after / ".mcp.json").read_text() == (project.root / ".mcp.json").read_text()
    assert project.git("-C", after, "status", "--porcelain") == ""
    project.json("uninstall")
    assert {path.name for folder in (before, after) for path in folder.iterdir()} == {".git", ".nafuda"}
    assert not any((project.root / path).exists() for path in (HOOK, ".git/nafuda"))


def test_a_file_that_git_shares_is_left_to_git(project):
    project.write(".gemini/settings.json", "{}")
    project.commit()
    project.write(".mcp.json", "{}")
    project.json("init", "--client", "claude", "--client", "gemini")

    folder = add_worktree(project, "new")

    assert project.git("-C", folder, "status", "--porcelain") == ""
    assert "?? .mcp.json" in project.git("status", "--porcelain")


def test_the_persons_own_git_hook_is_kept_and_init_wires_the_worktree(project):
    project.commit()
    theirs = project.write(HOOK, "#!/bin/sh\n")

    assert "after `git worktree add`" in project.run("init", "--client", "gemini").err
    folder = add_worktree(project, "new")
    project.json("init", "--client", "gemini")

    assert wired(folder) == ["gemini"]
    project.json("uninstall")
    assert theirs.read_text() == "#!/bin/sh\n"


def test_doctor_asks_for_init_where_the_git_hook_is_missing(project):
    project.json("init", "--client", "gemini")
    (project.root / HOOK).unlink()

    assert "A new git worktree would lack" in project.run("doctor").out


def test_lines_that_the_person_adds_to_nafudas_git_hook_run_and_are_kept(project):
    project.commit()
    project.json("init", "--client", "gemini")
    hook = project.write(HOOK, (project.root / HOOK).read_text() + "touch .git/ran\n")

    project.json("init", "--client", "gemini")
    project.git("switch", "--quiet", "--create", "other")
    project.json("uninstall")

    assert (project.root / ".git/ran").exists()
    assert hook.read_text() == "#!/bin/sh\ntouch .git/ran\n"


def test_no_git_hook_is_written_through_a_link_to_a_shared_folder(project):
    shared = project.write("githooks/pre-push", "").parent
    shutil.rmtree(project.root / ".git/hooks", ignore_errors=True)
    (project.root / ".git/hooks").symlink_to(shared)

    assert "after `git worktree add`" in project.run("init", "--client", "gemini").err
    assert [path.name for path in shared.iterdir()] == ["pre-push"]


@pytest.mark.parametrize("is_wired_again", [False, True])
def test_uninstall_reaches_a_worktree_that_was_moved(project, is_wired_again):
    project.commit()
    project.json("init", *ALL)
    moved = project.root.parent / "moved"
    project.git("worktree", "move", add_worktree(project, "first"), moved)
    if is_wired_again:
        project.json("init", *ALL)

    project.json("uninstall")

    assert {path.name for path in moved.iterdir()} == {".git", ".nafuda"}


def test_doctor_asks_for_init_where_the_git_hook_knows_of_no_wiring(project):
    project.json("init", "--client", "gemini")
    (Path(home()) / "wiring.json").unlink()  # a project that was moved is as unknown to it

    assert "A new git worktree would lack" in project.run("doctor").out


def test_uninstall_leaves_what_git_brought_to_another_worktree(project):
    project.write(".mcp.json", "{}")
    project.json("init", "--client", "claude")
    project.commit()
    folder = add_worktree(project, "new")

    project.json("uninstall")

    assert project.git("-C", folder, "status", "--porcelain") == ""
