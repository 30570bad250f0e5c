"""With git 2.45 or later, GIT_DEFAULT_REF_FORMAT=reftable runs these on reftable repositories."""

import shutil
import time

import pytest


def begin(repo, name="feature"):
    """Start a branch and write a note on it at once. Gives a function that asks for its fate."""
    repo.git("switch", "--create", name)
    return watch(repo, repo)


def watch(writer, reader):
    name, mark = writer.checkout.branch(), writer.checkout.mark_branch()
    assert mark.isascii()
    return lambda: reader.checkout.branch_fate(name, mark)


def test_a_branchs_fate_is_known_under_another_host_name(repo, rename_host):
    fate = begin(repo)
    repo.commit("a")
    rename_host()
    repo.git("switch", "main")
    repo.git("branch", "--delete", "--force", "feature")

    assert fate() == "deleted"


def test_there_is_no_branch_without_git_or_when_detached(folder):
    assert folder.checkout.branch() is None
    assert folder.checkout.branch_fate("feature", folder.checkout.mark_branch()) == "open"
    folder.git("init", "--initial-branch", "機能/one")
    assert folder.checkout.branch() == "機能/one"
    folder.commit("a")
    folder.git("switch", "--detach")
    assert folder.checkout.branch() is None


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_a_rebase_stopped_at_a_conflict_is_still_on_its_branch(repo, backend):
    repo.git("branch", "feature")
    repo.commit("README.md", "theirs\n")
    repo.git("switch", "feature")
    repo.commit("README.md", "ours\n")
    repo.git("rebase", backend, "main", check=False)

    assert repo.git("branch", "--show-current") == ""
    assert repo.checkout.branch() == "feature"


def fast_forward(repo):
    repo.git("merge", "--ff-only", "feature")


def merge_commit(repo):
    repo.commit("other")
    repo.git("merge", "--no-edit", "feature")


def squash(repo):
    repo.git("merge", "--squash", "feature")
    repo.commit("one", "work on one\nand a fix from review\n")
    repo.commit("two", "rewritten since\n")


def rebase(repo):
    repo.commit("other")
    repo.git("cherry-pick", "main..feature")


@pytest.mark.parametrize("land", [fast_forward, merge_commit, squash, rebase])
def test_commits_made_after_the_mark_count_however_they_are_merged(repo, land):
    fate = begin(repo)
    repo.commit("one")
    repo.commit("two")
    repo.git("switch", "main")
    assert fate() == "open"
    land(repo)
    repo.git("branch", "-D", "feature")

    assert fate() == "merged"


@pytest.mark.parametrize("has_commits", [True, False])
def test_an_abandoned_branch_is_deleted_until_it_is_brought_back(repo, has_commits):
    fate = begin(repo)
    if has_commits:
        repo.commit("README.md", "an experiment\n")
    tip = repo.git("rev-parse", "HEAD")
    repo.git("switch", "main")
    repo.commit("README.md", "something else\n")
    repo.git("pack-refs", "--all")
    assert fate() == "open"
    repo.git("branch", "-D", "feature")
    assert fate() == "deleted"
    if has_commits:  # without any, nothing tells it from a new branch of that name
        repo.git("branch", "feature", tip)
        assert fate() == "open"


@pytest.mark.parametrize("land", [fast_forward, merge_commit])
def test_a_merged_branch_that_was_kept_is_merged_once_nobody_is_on_it(repo, land):
    tree = repo.worktree("feature")
    fate = watch(tree, repo)
    tree.commit("one")
    land(repo)
    assert fate() == "open"
    tree.git("switch", "--detach")
    assert fate() == "merged"


@pytest.mark.parametrize("catch_up", [("merge", "main"), ("rebase", "main"), ("reset", "--hard", "main")])
def test_a_branch_that_only_caught_up_with_main_is_not_merged(repo, catch_up):
    fate = begin(repo)
    repo.git("switch", "main")
    repo.commit("other")
    repo.git("switch", "feature")
    repo.git(*catch_up)
    repo.git("switch", "main")
    assert fate() == "open"
    repo.git("branch", "-D", "feature")
    assert fate() == "deleted"


def test_main_and_other_lasting_branches_never_merge(repo):
    main, staging = watch(repo, repo), begin(repo, "staging")
    repo.commit("one")
    repo.git("switch", "main")
    repo.git("merge", "staging")
    assert staging() == "open"
    repo.git("switch", "--create", "feature")
    repo.git("branch", "-D", "main")
    assert main() == "open"


@pytest.mark.parametrize("land", [fast_forward, merge_commit])
def test_a_merge_is_seen_after_the_worktree_and_its_log_are_gone(repo, land):
    tree = repo.worktree("feature")
    fate = watch(tree, repo)
    tree.commit("one")
    land(repo)
    repo.git("worktree", "remove", tree.path)
    repo.git("branch", "-d", "feature")

    assert fate() == "merged"


def test_a_renamed_branch_shares_the_fate_of_its_new_name(repo):
    fate = begin(repo)
    repo.commit("one")
    repo.git("switch", "main")
    repo.git("branch", "--move", "feature", "better")
    repo.git("branch", "--move", "better", "best")
    assert fate() == "renamed best"
    repo.git("merge", "best")
    assert fate() == "merged"
    repo.git("branch", "-d", "best")
    assert fate() == "merged"


@pytest.mark.parametrize(
    ("ending", "start", "expected"),
    [
        (["branch -D feature"], "main", "deleted"),
        (["merge feature", "branch -d feature"], "main", "merged"),
        (["branch --move feature earlier"], "main", "renamed earlier"),
        (["tag was feature", "branch -D feature"], "was", "open"),
    ],
)
@pytest.mark.parametrize("later", [False, True])
def test_a_new_branch_is_not_taken_for_one_that_had_its_name(
    repo, monkeypatch, ending, start, expected, later
):
    repo.git("switch", "--create", "feature")
    repo.commit("one")
    fate = watch(repo, repo)
    repo.commit("one", "amended\n")
    assert fate() == "open"
    repo.git("switch", "main")
    for command in ending:
        repo.git(*command.split())
    if later:
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    repo.git("switch", "--create", "feature", start)
    repo.commit("two")
    assert fate() == expected


def test_a_branch_that_gets_its_first_name_back_is_followed(repo):
    begin(repo)
    repo.commit("one")
    repo.git("branch", "--move", "better")
    fate = watch(repo, repo)
    repo.git("branch", "--move", "feature")
    assert fate() == "renamed feature"


def test_a_trunk_that_is_renamed_carries_on_under_its_new_name(repo):
    repo.git("branch", "--move", "master")
    fate = watch(repo, repo)
    repo.commit("one")
    repo.git("branch", "--move", "main")
    assert fate() == "renamed main"


def test_only_the_clone_that_had_the_branch_can_declare_it_gone(repo):
    clone = repo.clone("clone")
    repo.git("switch", "--create", "feature")
    mark = repo.checkout.mark_branch()
    repo.git("switch", "main")
    repo.git("branch", "-D", "feature")
    shutil.copytree(repo.path, repo.beside("copy").path)
    repo.path.rename(repo.beside("moved").path)

    assert clone.checkout.branch_fate("feature", mark) == "open"
    assert repo.beside("copy").checkout.branch_fate("feature", mark) == "open"
    assert repo.beside("moved").checkout.branch_fate("feature", mark) == "deleted"


def test_a_pushed_branch_is_open_until_the_remote_merges_it(repo):
    clone = repo.clone("clone")
    fate = begin(clone)
    clone.commit("one")
    clone.git("push", "origin", "feature")
    clone.git("switch", "main")
    clone.git("branch", "-D", "feature")
    assert fate() == "open"
    repo.git("merge", "--squash", "feature")
    repo.commit()
    repo.git("branch", "-D", "feature")
    clone.git("fetch", "--prune")
    assert fate() == "merged"


def test_a_branch_with_no_commit_at_all_stays_open(folder):
    folder.git("init", "--initial-branch", "first")
    fate = watch(folder, folder)
    assert fate() == "open"
    folder.git("switch", "--create", "second")
    folder.commit("one")
    assert fate() == "open"


@pytest.mark.parametrize("mark", ["", "junk", "a.b.c.d"])
def test_a_mark_from_elsewhere_decides_nothing(repo, mark):
    assert repo.checkout.branch_fate("gone", mark) == "open"


def test_a_fate_is_not_guessed_or_remembered_while_git_is_missing(repo, monkeypatch):
    fate = begin(repo)
    repo.git("switch", "main")
    repo.git("branch", "-D", "feature")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert fate() == "open"
    assert fate() == "deleted"


def test_asking_again_does_not_start_git(repo, forbid_programs):
    fate = begin(repo)
    repo.commit("one")
    repo.git("switch", "main")
    assert fate() == "open"
    forbid_programs()
    assert fate() == "open"


def test_a_reftable_repository_is_read_through_git_once(folder, forbid_programs):
    if not folder.git("init", "--ref-format=reftable", check=False):
        pytest.skip("reftable needs git 2.45 or later")
    folder.commit("one")
    fate = begin(folder)
    folder.commit("two")
    folder.git("switch", "main")
    folder.git("branch", "-D", "feature")
    assert fate() == "deleted"
    forbid_programs()
    assert (folder.checkout.branch(), fate()) == ("main", "deleted")
