import os
import time

import pytest

from tests.support.fleet import Fleet


class Shop(Fleet):
    """A project whose agents `api` and `web` own folders. Nobody is woken until a test resumes them."""

    def agent(self, name, script=""):
        return self.project.add_agent(name, "--command", self.program(name, script), "--owns", f"{name}/**")

    def watch(self, path="app.log", *options):
        if "*" not in path and not (self.project.root / path).exists():
            self.project.write(path, "")
        return self.project.json("watch", "add", path, *options)

    def log(self, text, path="app.log", ago=2):
        """Append, as if `ago` seconds back, so that no test waits for the log to come to rest."""
        file = self.project.root / path
        file.parent.mkdir(exist_ok=True)
        with open(file, "ab") as stream:
            stream.write(text if isinstance(text, bytes) else text.encode())
        os.utime(file, (time.time() - ago,) * 2)
        return file

    def mail(self, name="human"):
        return self.project.json("inbox", "--all", *(("--agent", name) if name != "human" else ()))

    def counts(self):
        """After `up` has caught up: how often each error has been seen."""
        self.settle()
        incidents = self.project.json("watch", "list")["incidents"]
        return {each["headline"].removeprefix("ERROR "): each["total"] for each in incidents}


@pytest.fixture
def shop(project, tmp_path):
    made = Shop(project, tmp_path / "fleet")
    made.agent("api"), made.agent("web")
    project.json("pause")
    yield made
    made.close()
