"""Stand-in agents, which are shell scripts, and wakers in processes of their own."""

import os
import subprocess
import time
from pathlib import Path

from tests.support.project import NAFUDA


class Fleet:
    def __init__(self, project, folder):
        self.project, self.folder, self._wakers = project, Path(folder), []
        (self.folder / "bin").mkdir(parents=True)

    def agent(self, name, script=""):
        """An agent whose every run keeps its standard input, then goes on with `script`."""
        return self.project.add_agent(name, "--command", str(self.program(name, script)))

    def program(self, name, script=""):
        """Write, or rewrite, a stand-in. `$HERE` is `folder`, and `$GIVEN` the file that has its input."""
        path = self.folder / "bin" / name
        path.write_text(
            f'#!/bin/sh\nHERE={self.folder}; GIVEN="$HERE/$NAFUDA_RUN"\n'
            f'cat > "$GIVEN"; echo "$NAFUDA_RUN" >> "$HERE/$NAFUDA_AGENT.runs"\n{script}\n'
        )
        path.chmod(0o755)
        return path

    def given(self, name):
        """The standard input of each run of the agent so far."""
        return [(self.folder / run).read_text() for run in self.lines(f"{name}.runs")]

    def lines(self, file):
        path = self.folder / file
        return path.read_text().splitlines() if path.exists() else []

    def touch(self, file):
        (self.folder / file).touch()

    def send(self, to, text="Please look."):
        return self.project.json("send", to, text, "--wake")

    def settle(self):
        """Run `up --until-idle`, in this process."""
        return self.project.json("up", "--until-idle")

    def start(self, *options, env=None):
        """A waker in a process of its own."""
        with open(self.folder / "wakers.log", "ab") as log:
            command, env = [NAFUDA, "up", *options], os.environ | (env or {})
            self._wakers.append(
                subprocess.Popen(command, cwd=self.project.root, env=env, stdout=log, stderr=log)
            )
        return self._wakers[-1]

    def outcomes(self, *options):
        return [run["outcome"] for run in self.project.json("runs", *options)]

    def state(self, name):
        return next(
            agent["state"] for agent in self.project.json("status")["agents"] if agent["name"] == name
        )

    def unread(self, name):
        return self.project.json("inbox", "--agent", name)

    def notices(self):
        return [message["text"] for message in self.project.json("inbox")]

    def close(self):
        for waker in self._wakers:
            waker.terminate()
            waker.wait(30)


def until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_for(file):
    """A line for a stand-in's script."""
    return f'while [ ! -e "$HERE/{file}" ]; do sleep 0.05; done'
