"""A task's branch and worktree: what goes in, what never does, and when they are removed."""

import shutil
from pathlib import Path

import pytest

from nafuda.tasks.branches import Clone
from tests.support.fleet import in_turn, until

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only, pytest.mark.usefixtures("api")]


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def files_on(project, branch):
    return {path for path in project.git("ls-tree", "-r", "--name-only", branch).split() if path[0] != "."}


def change(project, path, text):
    project.write(path, text)
    project.commit()


def test_a_commit_is_in_the_runs_words_and_names_the_agent(project, fleet):
    task = fleet.work("api", r"echo two > api/cart.py; printf 'Count in cents\n\nFloats lost a cent.'")
    author, message = project.git("log", "-1", "--format=%an%n%B", task["branch"]).split("\n", 1)
    assert author == "api" and message.startswith("Count in cents\n\nFloats lost a cent.\n\nAgent: api\n")
    assert "+two" in project.run("task", "diff", task["id"]).out


def test_ended_tasks_leave_no_worktree_or_branch_and_the_agents_branch_has_only_ready_ones(
    project, fleet, home
):
    fleet.work("api", "true")
    kept, dropped, other = (fleet.work("api", f"touch api/{name}") for name in ("kept", "dropped", "other"))
    project.json("task", "drop", dropped["id"])

    project.git("merge", "nafuda-api")

    assert files_on(project, "main") == {"api/cart.py", "api/kept", "api/other"}
    assert [fleet.task(task["id"])["state"] for task in (kept, other)] == ["landed", "landed"]
    assert branches(project) == ["main", "nafuda-api"] and not list((home / "nafuda/worktrees").iterdir())
    assert len(project.git("worktree", "list").splitlines()) == 1
    project.json("uninstall")
    assert branches(project) == ["main"]


def test_dropping_a_task_says_how_to_take_it_off_an_agents_branch_that_is_checked_out(project, fleet):
    task = fleet.work("api", "touch api/dropped")["id"]
    project.git("switch", "nafuda-api")

    assert "nafuda-api is checked out" in project.run("task", "drop", task).err

    project.git("switch", "main")
    project.json("task", "list")
    assert files_on(project, "nafuda-api") == {"api/cart.py"}


def test_a_deleted_spike_never_reaches_main(project, fleet):
    fleet.work("api", "touch api/first")
    project.git("switch", "--create", "spike")
    change(project, "spike.py", "")
    on_spike = fleet.work("api", "touch api/second")
    project.git("switch", "main")
    project.git("branch", "-D", "spike")
    fleet.work("api", "touch api/third")

    project.git("merge", "nafuda-api")

    assert files_on(project, "main") == {"api/cart.py", "api/first", "api/third"}
    assert (on_spike["base"], fleet.task(on_spike["id"])["state"]) == ("spike", "needs_you")
    assert sum("spike, is gone" in notice for notice in fleet.notices()) == 1


@pytest.mark.parametrize("is_kept", [False, True])
def test_the_agents_branch_brings_a_tasks_own_work_without_the_branch_that_it_began_on(
    project, fleet, is_kept
):
    project.git("switch", "--create", "spike")
    change(project, "spike.py", "")
    task = fleet.work("api", "echo two >> api/cart.py")
    if not is_kept:
        project.git("switch", "main")
        project.git("branch", "-D", "spike")

    project.git("merge", "nafuda-api")

    assert (project.root / "api/cart.py").read_text() == "one\ntwo\n"
    assert "spike.py" not in files_on(project, "main")
    assert fleet.task(task["id"])["state"] == ("landed" if is_kept else "needs_you")


def test_an_agents_new_files_are_kept_beside_those_that_were_put_there_for_it(project, fleet):
    change(project, ".gitignore", "*.key\n")
    project.write("api/dev.key", "secret\n")
    project.configure(
        '[wake]\nsetup = "sh -c \'mkdir -p migrations; touch migrations/.seen\'"\ncopy = ["api"]'
    )
    task = fleet.work("api", "cat api/dev.key; touch api/new.py migrations/001.sql")
    assert (task["summary"], task["files"]) == ("secret", ["api/new.py", "migrations/001.sql"])


def test_landing_warns_of_a_reply_that_no_agent_has_seen(project, fleet):
    task = fleet.work("api", "touch api/new")["id"]
    project.json("reply", task, "Also add a test")
    assert "cancels this message to api: Also add a test" in project.run("land", task).err


def test_a_service_or_a_detached_head_takes_the_default_branch(project, fleet):
    project.git("switch", "--create", "feature")
    project.json("send", "api", "From CI", "--wake", env={"CI": "true"})
    project.git("switch", "--detach")
    fleet.send("api")
    assert [task["base"] for task in project.json("task", "list")] == ["main", "main"]


def test_a_later_run_has_the_latest_base_and_nothing_that_the_base_has_dropped(project, fleet):
    change(project, "mistake.py", "")
    task = fleet.work("api", "touch api/mine")
    project.git("reset", "--hard", "HEAD~")
    change(project, "later.py", "")
    assert fleet.task(task["id"])["files"] == ["api/mine"]

    project.json("reply", task["id"], "Go on")
    fleet.settle()

    assert files_on(project, task["branch"]) == {"api/cart.py", "api/mine", "later.py"}


def test_work_that_conflicts_is_kept_and_so_is_that_of_a_deleted_worktree(project, fleet, home):
    task = fleet.work("api", "echo agent > api/cart.py")
    change(project, "api/cart.py", "person\n")
    shutil.rmtree(home / "nafuda/worktrees" / task["id"])
    fleet.program("api", "cat api/cart.py")

    project.json("reply", task["id"], "What is there?")
    fleet.settle()

    assert fleet.task(task["id"])["summary"] == "agent" and "is behind main" in fleet.given("api")[-1]


@pytest.mark.parametrize(
    "giving_up", ["true", "git add --all", "git rm -q --cached api/cart.py; git add api"]
)
def test_a_conflict_that_an_agent_leaves_is_never_committed(project, fleet, giving_up):
    task = fleet.work("api", "echo agent > api/cart.py")
    change(project, "api/cart.py", "person\n")
    fleet.program("api", in_turn("", f"git merge main >/dev/null; {giving_up}", "echo both > api/cart.py"))
    project.json("reply", task["id"], "Merge main")
    fleet.settle()

    assert fleet.task(task["id"])["state"] == "needs_you" and "conflict in api/cart.py" in fleet.notices()[-1]
    assert "<<<" not in project.git("log", "--all", "--patch")

    project.json("task", "retry", task["id"])
    fleet.settle()
    project.git("merge", "--ff-only", "nafuda-api")
    assert (project.root / "api/cart.py").read_text() == "both\n"


def test_conflict_markers_that_an_agent_commits_itself_stay_off_its_branch(project, fleet):
    pasted = fleet.work("api", r"printf '<<<<<<< a\n=======\n>>>>>>> b\n' > api/pasted")
    task = fleet.work("api", "echo agent > api/cart.py")
    change(project, "api/cart.py", "person\n")
    fleet.program("api", "git merge main; git commit --all --no-edit")
    project.json("reply", task["id"], "Merge main")
    fleet.settle()
    assert [fleet.task(each["id"])["state"] for each in (pasted, task)] == ["ready", "needs_you"]
    assert "<<<" not in project.git("diff", "main...nafuda-api")


def test_a_renamed_agents_branch_follows_it(project, fleet):
    fleet.work("api", "touch api/new")
    project.json("agent", "rename", "api", "backend")
    project.json("task", "list")
    assert "nafuda-api" not in branches(project) and "api/new" in files_on(project, "nafuda-backend")


def test_a_branch_that_git_refuses_to_set_holds_up_nothing_else(project, fleet):
    project.git("branch", "nafuda-api/mine")
    task = fleet.work("api", "touch api/new")
    project.json("task", "drop", task["id"])
    assert branches(project) == ["main", "nafuda-api/mine"]


def test_a_worktree_is_set_up_once_and_what_that_brings_is_never_committed(project, fleet):
    change(project, ".gitignore", ".env\n")
    project.write(".env", "KEY=1\n")
    project.write("local/cert.pem", "secret\n")
    setup = (
        f"sh -c 'mkdir venv; cp .env venv/ready; echo x >> api/cart.py; echo ran >> {fleet.folder}/setups'"
    )
    project.configure(f'[wake]\nsetup = "{setup}"\ncopy = [".env", "local", "missing"]')

    task = fleet.work("api", "cat venv/ready local/cert.pem; rm .gitignore; git add --force .env")
    project.json("reply", task["id"], "Again")
    fleet.program("api", "touch api/new")
    fleet.settle()

    assert task["summary"] == "KEY=1\nsecret" and fleet.lines("setups") == ["ran"]
    assert fleet.task(task["id"])["files"] == [".gitignore", "api/new"]


def test_a_waker_that_is_killed_during_the_setup_spends_no_try(project, fleet):
    begun = fleet.folder / "begun"
    project.configure(f"[wake]\ntries = 1\nsetup = \"sh -c 'test -e {begun} || (touch {begun}; sleep 60)'\"")
    task = fleet.send("api")["task"]
    waker = fleet.start()
    until(begun.exists)

    waker.kill(), waker.wait()
    fleet.settle()

    assert (fleet.outcomes(), fleet.task(task)["state"]) == (["stopped", "succeeded"], "done")


def test_a_failed_setup_is_reported_once_with_its_output_and_spends_no_run(project, fleet):
    project.configure(
        f"[wake]\nsetup = \"sh -c 'touch junk; echo No such package; test -e {fleet.folder}/ok'\""
    )
    task = fleet.send("api")["task"]
    fleet.settle(), fleet.settle()

    [notice] = fleet.notices()
    assert task in notice and "> No such package" in notice
    assert (project.json("runs"), fleet.given("api"), fleet.task(task)["state"]) == ([], [], "needs_you")

    fleet.touch("ok")
    project.json("task", "retry", task)
    fleet.settle()
    assert fleet.task(task)["state"] == "done"


@pytest.mark.sqlite_only
def test_a_worktree_has_the_submodules(project, fleet, tmp_path):
    library = tmp_path / "library"
    project.git("init", "--quiet", library)
    (library / "lib.py").write_text("shared\n")
    project.git("-C", library, "add", ".")
    project.git("-C", library, "commit", "--message", "Begin")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/lib")
    project.commit()
    shutil.rmtree(library)

    task = fleet.work("api", "cat vendor/lib/lib.py; touch api/new")

    assert (task["summary"], task["files"]) == ("shared", ["api/new"])
    assert "submodule vendor/lib" in fleet.work("api", "echo mine > vendor/lib/lib.py")["reason"]
    assert "submodule vendor/lib" in fleet.work("api", "touch vendor/lib/new.py")["reason"]
    committed = fleet.work("api", "git -C vendor/lib commit --allow-empty -m Mine; touch api/more")
    assert ("submodule vendor/lib" in committed["reason"], committed["files"]) == (True, ["api/more"])
    project.git("submodule", "deinit", "vendor/lib")
    assert "submodule vendor/lib" in fleet.work("api", "touch vendor/lib/new.py")["reason"]


@pytest.mark.sqlite_only
def test_a_task_of_a_checkout_named_by_git_dir_leaves_that_checkout_alone(
    project, fleet, tmp_path, monkeypatch
):
    project.commit()
    monkeypatch.setenv("GIT_DIR", str((project.root / ".git").rename(tmp_path / "shop.git")))
    monkeypatch.setenv("GIT_WORK_TREE", str(project.root))
    head = project.git("rev-parse", "HEAD")

    task = fleet.work("api", "touch api/new; git add api; git commit --allow-empty -m New; nafuda whoami")

    assert (task["files"], project.git("rev-parse", "HEAD")) == (["api/new"], head)
    project.json("land", task["id"])
    assert (project.root / "api/new").exists()


def test_an_edit_outside_the_agents_scope_is_flagged(project, fleet):
    fleet.client("web", owns="web/**")
    task = fleet.work("api", "mkdir web; touch web/page.js api/mine README; echo '' >> .nafuda/config.toml")
    assert task["warnings"] == [
        "It changes .nafuda/config.toml, one of nafuda's own files.",
        "api changed README, which is outside its scope.",
        "api changed web/page.js, which belongs to web.",
    ]
    assert task["warnings"][-1] in fleet.notices()[0]


def test_a_project_that_has_moved_goes_on(project, fleet, monkeypatch):
    task = fleet.work("api", "touch api/first")
    project.root = project.root.rename(project.root.with_name("moved"))
    monkeypatch.chdir(project.root)
    project.json("approve", "--yes")
    fleet.program("api", "git status --short; touch api/second")

    project.json("reply", task["id"], "Go on")
    fleet.settle()

    assert fleet.task(task["id"])["files"] == ["api/first", "api/second"]


def test_a_project_that_was_cloned_again_in_place_says_what_it_lost_and_goes_on(project, fleet, monkeypatch):
    task = fleet.work("api", "touch api/first")
    old = project.root.rename(project.root.with_name("old"))
    project.root.mkdir()
    project.git("clone", "--quiet", old, ".")
    monkeypatch.chdir(project.root)
    project.json("approve", "--yes")

    assert fleet.work("api", "touch api/second")["state"] == "ready"
    assert "is gone" in fleet.task(task["id"])["reason"]
    project.json("task", "retry", task["id"])
    fleet.settle()
    assert fleet.task(task["id"])["state"] == "ready"


def test_a_task_stays_in_the_clone_that_has_its_branch(project, fleet, clock, tmp_path):
    task = fleet.work("api", "touch api/first")
    other = tmp_path / "other"
    project.git("clone", "--quiet", ".", other)
    project.json("approve", "--yes", cwd=other)
    project.json("reply", task["id"], "Go on")

    clock.advance(hours=2)
    assert project.json("up", "--until-idle", cwd=other)["runs"] == 0
    assert "waiting for the clone" in fleet.notices()[-1]
    assert "api/first" in project.run("task", "diff", task["id"], cwd=other).out
    assert fleet.settle()["runs"] == 1


def test_a_task_that_is_merged_while_its_branch_is_being_looked_at_is_landed(project, fleet, monkeypatch):
    task = fleet.work("api", "touch api/new")
    change(project, "later.py", "")
    inspect = Clone.inspect

    def merge_first(*arguments):
        project.git("merge", task["branch"])
        return inspect(*arguments)

    monkeypatch.setattr(Clone, "inspect", merge_first)
    assert fleet.task(task["id"])["state"] == "landed"


def test_a_task_that_was_squashed_and_then_changed_is_landed(project, fleet):
    task = fleet.work("api", "echo two >> api/cart.py")
    project.git("merge", "--squash", task["branch"])
    project.commit()
    change(project, "api/cart.py", "three\n")
    assert fleet.task(task["id"])["state"] == "landed"


def test_work_that_the_release_left_on_an_agents_branch_is_a_task(project, fleet, home):
    old = Path(home, "nafuda/worktrees/shop-12345678/api")
    project.git("worktree", "add", "--quiet", "-b", "nafuda-api", old)
    project.git("branch", "nafuda-main")
    (old / "api/done.py").touch()
    project.git("-C", old, "add", ".")
    project.git("-C", old, "commit", "--message", "Work of run r1")
    (old / "api/interrupted.py").touch()

    [task], [again] = project.json("task", "list"), project.json("task", "list")

    assert task == again and (task["state"], task["agents"]) == ("ready", ["api"])
    assert task["files"] == ["api/done.py", "api/interrupted.py"]
    assert fleet.notices() == [] and not old.exists()
    assert "api/interrupted.py" in files_on(project, "nafuda-api")
    project.json("task", "drop", task["id"])
    assert project.json("task", "list") == [] and files_on(project, "nafuda-api") == {"api/cart.py"}
