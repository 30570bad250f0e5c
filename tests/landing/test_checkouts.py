"""The person's files while a task lands, and after `land` is killed."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.support.fleet import until
from tests.support.project import NAFUDA

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only]  # test_auto.py has every operation on PostgreSQL


def sh(project, script):
    subprocess.run(["sh", "-c", script], cwd=project.root, check=True, capture_output=True)


def test_uncommitted_changes_block_only_in_files_that_would_change(shop, project, fleet):
    task = shop.task("echo two > api/cart.py; mkdir api/tax; echo new > api/tax/rates.py; echo new > api/fee")
    before = shop.tip
    project.write(".git/info/exclude", "rates.py\n")
    for path, script in [
        ("api/cart.py", "echo mine > api/cart.py"),
        ("api/cart.py", "echo mine > api/cart.py; git add api"),
        ("api/fee", "echo mine > api/fee"),
        ("api/fee/notes", "mkdir api/fee; echo mine > api/fee/notes"),
        ("api/tax", "echo mine > api/tax"),
        ("api/tax/rates.py", "mkdir api/tax; echo mine > api/tax/rates.py"),
    ]:
        sh(project, script)
        result = shop.land(task)
        assert result.code == 1 and f"uncommitted changes to {path} in" in result.err
        assert shop.read(path) == "mine\n"
        sh(project, "git reset --hard; git clean -fdx api")
    assert (shop.tip, shop.state(task), shop.sent_back(task), fleet.lines("checked")) == (
        before,
        "ready",
        [],
        [],
    )

    sh(project, "echo staged > README; git add README; echo more >> README; touch api/cart.py api/notes")
    assert shop.land(task).code == 0 and shop.read() == "two\n"
    assert project.git("status", "--porcelain") == "MM README\n?? api/notes\n"


def test_a_file_that_is_edited_during_the_check_is_kept(shop):
    task, before = shop.task(), shop.tip
    shop.during_next_check('echo mine > "$ROOT/api/cart.py"')
    assert "uncommitted changes to api/cart.py" in shop.land(task).err
    assert (shop.read(), shop.tip, shop.state(task)) == ("mine\n", before, "ready")


def test_files_are_put_back_if_the_branch_cannot_be_moved(shop, project):
    task = shop.task()
    project.write(f".git/refs/heads/{shop.base}.lock", "")
    assert shop.land(task).code == 1
    assert (project.git("status", "--porcelain"), shop.read(), shop.state(task)) == ("", "one\n", "ready")


def test_the_base_may_be_checked_out_elsewhere_or_nowhere(shop, project, tmp_path):
    first, second = shop.task(), shop.task("echo new > api/tax.py")
    project.git("switch", "--quiet", "--create", "mine")
    assert shop.land(first).code == 0 and shop.read() == "one\n"
    other = tmp_path / "other"
    project.git("worktree", "add", "--quiet", str(other), shop.base)
    assert shop.land(second).code == 0
    assert (other / "api/tax.py").exists() and project.git("-C", str(other), "status", "--porcelain") == ""


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_a_base_with_an_unfinished_merge_or_rebase_is_refused(shop, project, command):
    task = shop.task()
    sh(project, "git switch -c other; echo a > README; git commit -am A; git switch -; echo b > README")
    sh(project, f"git commit -am B; ! git {command} other")
    assert f"in the middle of a {command}" in shop.land(task).err and shop.state(task) == "ready"


@pytest.mark.parametrize("step", ["worktree add", "merge --quiet", "read-tree", "update-ref -m", "--delete"])
def test_a_kill_at_any_step_is_cleared_up_and_the_task_lands_once(shop, project, fleet, step):
    task, folder = shop.task(), fleet.folder / "shim"
    folder.mkdir()
    wait = f'touch "{folder}/reached"; while [ ! -e "{folder}/killed" ]; do sleep 0.02; done'
    git, done = f'{shutil.which("git")} "$@"', f'touch "{folder}/done"'
    (folder / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *"{step}"*) {wait}; {git}; {done};; *) {git};; esac'
    )
    (folder / "git").chmod(0o755)
    env = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen([NAFUDA, "land", task], env=env, start_new_session=True) as process:
        try:
            until((folder / "reached").exists)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            (folder / "killed").touch()
    until((folder / "done").exists)

    project.json("task", "list")
    assert "landing-" not in project.git("worktree", "list")
    assert shop.land(task).code == 0 and shop.read() == "two\n"
    assert project.git("log", "--format=%s").count("Land task") == 1
    shop.assert_tidy()


def test_a_worktree_whose_removal_was_cut_short_is_removed(shop, project):
    task = shop.task()
    shutil.rmtree(shop.worktree(task))
    (project.root / ".git/worktrees" / task / "gitdir").unlink()
    assert shop.land(task).code == 0
    assert not (project.root / ".git/worktrees" / task).exists()


def test_two_processes_land_each_task_once(shop, project):
    tasks = [shop.task(f"echo new > api/{name}.py") for name in "ab"]
    processes = [subprocess.Popen([NAFUDA, "land", *order]) for order in (tasks, tasks[::-1])]
    assert [process.wait() for process in processes] == [0, 0]
    assert project.git("log", "--format=%s").count("Land task") == 2
    shop.assert_tidy()
