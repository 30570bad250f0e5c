import os
from pathlib import Path

import pytest

# Fails while any file in api/ says "broken". A test may add to it, in the file `during`.
CHECK = """#!/bin/sh
HERE=$(dirname "$0"); ROOT=PROJECT
git rev-parse HEAD >> "$HERE/checked"
if [ -e "$HERE/during" ]; then mv "$HERE/during" "$HERE/begun"; . "$HERE/begun"; fi
! grep -r broken api
"""


class Shop:
    """A project with a commit, a check, and the agent `api` in a stand-in client."""

    def __init__(self, project, fleet):
        self.project, self.fleet = project, fleet
        fleet.client("api", owns="api/**")
        self.check = fleet.folder / "check"
        self.check.write_text(CHECK.replace("PROJECT", str(project.root)))
        self.check.chmod(0o755)
        project.write("api/cart.py", "one\n")
        project.write("README", "A shop.\n")
        project.commit()
        self.base = project.git("branch", "--show-current").strip()

    def configure(self, toml=""):
        self.project.configure(f'land.check = ["{self.check}"]\n{toml}')
        self.project.commit("Configure")

    def task(self, script="echo two > api/cart.py"):
        """Have api do some work, and return the task's id."""
        return self.fleet.work("api", f"{script}\necho Changed it.")["id"]

    def during_next_check(self, script):
        (self.fleet.folder / "during").write_text(script)

    def land(self, *arguments, **options):
        return self.project.run("land", *arguments, **options)

    def state(self, task):
        return self.fleet.task(task)["state"]

    def sent_back(self, task):
        return [each["text"] for each in self.fleet.task(task)["messages"] if each["from"] == "ci"]

    def worktree(self, task):
        return Path(os.environ["NAFUDA_HOME"], "worktrees", task)

    def read(self, path="api/cart.py"):
        return (self.project.root / path).read_text()

    @property
    def tip(self):
        return self.project.git("rev-parse", self.base).strip()

    def assert_tidy(self):
        """The checkout is clean, and no lock, worktree or branch of a task is left."""
        assert self.project.git("status", "--porcelain") == ""
        assert len(self.project.git("worktree", "list").splitlines()) == 1
        assert list(self.worktree("").iterdir()) == []
        assert self.project.git("branch", "--list", "nafuda-task-*") == ""
        locks = (self.project.root / ".git").rglob("*.lock")
        assert [lock for lock in locks if lock.parent.name != "nafuda"] == []


@pytest.fixture
def unchecked(project, fleet):
    return Shop(project, fleet)


@pytest.fixture
def shop(unchecked):
    unchecked.configure()
    return unchecked
