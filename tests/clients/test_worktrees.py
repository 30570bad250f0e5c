"""A clone's other worktrees are wired as the project is."""

import pytest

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
    assert not (project.root / HOOK).exists()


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
