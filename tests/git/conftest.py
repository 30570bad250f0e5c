import os
import subprocess

import pytest

from nafuda.git.checkout import Checkout


class Folder:
    """A folder that a person works in, with git at hand."""

    def __init__(self, path):
        self.path = path
        self.checkout = Checkout(str(path))

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def move(self, old, new):
        (self.path / new).parent.mkdir(parents=True, exist_ok=True)
        (self.path / old).rename(self.path / new)

    def commit(self, name=None, content=None):
        if name:
            self.write(name, content or f"work on {name}\n")
        self.git("add", "--all")
        self.git("commit", "--message", f"Change {name}")

    def worktree(self, name):
        self.git("worktree", "add", "-b", name, self.path.parent / name)
        return self.beside(name)

    def clone(self, name):
        self.git("clone", self.path, self.path.parent / name)
        return self.beside(name)

    def beside(self, name):
        return Folder(self.path.parent / name)

    def pin(self, spec):
        return self.checkout.pin(spec, str(self.path))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        "[maintenance]\nauto = false\n[core]\nfsync = none\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)
    monkeypatch.setenv("NAFUDA_HOME", str(tmp_path / "nafuda-home"))
    (tmp_path / "shop").mkdir()
    return Folder(tmp_path.resolve() / "shop")


@pytest.fixture
def repo(folder):
    folder.git("init")
    folder.commit("README.md")
    return folder


@pytest.fixture
def forbid_programs(monkeypatch):
    return lambda: monkeypatch.setattr(subprocess, "run", lambda *a, **_: pytest.fail(f"started {a}"))
