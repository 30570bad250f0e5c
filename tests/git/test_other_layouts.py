"""Checkouts that have no .git of their own, or no branch that git knows of: Jujutsu's, and those of GIT_DIR."""

import os

import pytest

from nafuda.clients import gitignore
from nafuda.git import project_keys
from nafuda.git.checkout import Checkout


@pytest.fixture
def colocated(repo, tmp_path, monkeypatch):
    """A repository as jj 0.40 lays it out. The stand-in for jj prints the file named for its command."""
    repo.write(".jj/repo/store/git_target", "../../../.git")
    repo.write(".jj/.gitignore", "/*\n")
    repo.git("switch", "--detach")
    program = tmp_path / "bin/jj"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\ncat .jj/$1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    return repo


def test_under_jj_the_branch_is_the_nearest_bookmark(colocated, forbid_programs):
    assert colocated.checkout.branch() == "main"
    for name in ("topic", "nafuda-task-1"):
        colocated.git("branch", name)
    colocated.commit("a")

    assert colocated.checkout.branch() == "topic"
    forbid_programs()
    assert colocated.checkout.branch_fate("topic", colocated.checkout.mark_branch()) == "open"


def test_a_bookmark_that_was_moved_to_its_work_and_then_merged_is_not_taken_for_deleted(colocated):
    colocated.git("branch", "topic")
    mark = colocated.checkout.mark_branch()
    colocated.commit("a")
    colocated.write(
        ".jj/operation", f"point bookmark main, topic to commit {colocated.git('rev-parse', '@')}\n"
    )
    colocated.git("branch", "--force", "main")
    colocated.git("branch", "--delete", "topic")

    assert colocated.checkout.branch_fate("topic", mark) == "merged"


def test_a_jj_workspace_shares_the_project_and_has_a_branch_of_its_own(colocated):
    colocated.commit("a")
    colocated.git("branch", "topic")
    workspace = colocated.beside("second")
    workspace.write(".jj/repo", "../../shop/.jj/repo")
    workspace.write(".jj/log", colocated.git("rev-parse", "main"))

    assert project_keys.keys(str(workspace.path))[-1] == project_keys.keys(str(colocated.path))[-1]
    assert project_keys.path_within(str(colocated.path), f"{workspace.path}/api/a.py") == "api/a.py"
    assert (colocated.checkout.branch(), workspace.checkout.branch()) == ("topic", "main")


@pytest.mark.parametrize("by_variable", [True, False])
def test_a_checkout_may_exist_only_through_git_dir(repo, tmp_path, monkeypatch, by_variable):
    monkeypatch.setenv("GIT_DIR", str((repo.path / ".git").rename(tmp_path / "shop.git")))
    if by_variable:
        monkeypatch.setenv("GIT_WORK_TREE", str(repo.path))
    else:
        repo.git("config", "core.worktree", "../shop")
    repo.write("src/wiring.json", "{}")

    gitignore.set_ignored(f"{repo.path}/src/wiring.json", True)

    assert repo.git("status", "--porcelain") == ""
    assert Checkout(f"{repo.path}/src").branch() == "main"
    assert Checkout(str(tmp_path)).branch() is None
