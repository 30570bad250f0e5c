"""Stand-in agents, which are shell scripts, and wakers in processes of their own."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.project import NAFUDA

# Runs the agent's own script, and reports as Claude Code does. Each run costs 25 cents.
CLAUDE = r"""#!/bin/sh
printf '%s\n' "$@" > "FOLDER/$NAFUDA_RUN.arguments"
said=$("FOLDER/bin/$NAFUDA_AGENT") && failed=false || failed=true
said=$(printf %s "$said" | sed 's/[\\"]/\\&/g' | awk '{printf "%s%s", (NR > 1 ? "\\n" : ""), $0}')
printf '{"type":"result","num_turns":2,"is_error":%s,"result":"%s","session_id":"%s",' $failed "$said" "s-$NAFUDA_RUN"
printf '"total_cost_usd":0.25,"usage":{"output_tokens":7}}\n'
"""


class Fleet:
    def __init__(self, project, folder):
        self.project, self.folder, self._wakers = project, Path(folder), []
        self._patch = pytest.MonkeyPatch()
        (self.folder / "bin").mkdir(parents=True)

    def agent(self, name, script=""):
        """An agent whose every run keeps its standard input, then goes on with `script`."""
        return self.project.add_agent(name, "--command", str(self.program(name, script)))

    def client(self, name, script="", *, owns=None):
        """An agent that is woken in a stand-in for Claude Code. What `script` prints is its final answer."""
        claude = self.folder / "bin/claude"
        claude.write_text(CLAUDE.replace("FOLDER", str(self.folder)))
        claude.chmod(0o755)
        if shutil.which("claude") != str(claude):
            self._patch.setenv("PATH", str(claude.parent), prepend=os.pathsep)
        self.program(name, script)
        return self.project.add_agent(name, "--client", "claude", *(("--owns", owns) if owns else ()))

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

    def send(self, to, text="Please look.", *options):
        return self.project.json("send", to, text, "--wake", *options)

    def work(self, to, script, text="Please look."):
        """Open a task, let `script` do it, and return it."""
        self.program(to, script)
        task = self.send(to, text)["task"]
        self.settle()
        return self.task(task)

    def arguments(self, name):
        """The command line of each of the agent's runs in the stand-in client."""
        return [self.lines(f"{run}.arguments") for run in self.lines(f"{name}.runs")]

    def task(self, task_id):
        return self.project.json("task", "show", task_id)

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
        self._patch.undo()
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


def in_turn(*scripts):
    """A stand-in's script that does the first of these on the agent's first run, the second on its next, and so on."""
    cases = "".join(f"{number}) {script};; " for number, script in enumerate(scripts, 1))
    return f'case $(wc -l < "$HERE/$NAFUDA_AGENT.runs") in {cases}*) exit 1;; esac'


def quietly(command):
    return f"nafuda {command} >/dev/null"


def wait_for(file):
    """A line for a stand-in's script."""
    return f'while [ ! -e "$HERE/{file}" ]; do sleep 0.05; done'
