"""Driving a project as its users do: by the command line, the Python API, MCP and a client's hooks."""

import io
import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import nafuda
from nafuda.agents import projects
from nafuda.backend.connection import connect
from nafuda.base import events
from nafuda.cli import app
from nafuda.sessions import workflows as sessions_workflows
from nafuda.sessions.operations import announce_turns

NAFUDA = str(Path(sys.executable).parent / "nafuda")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@contextmanager
def _as(agent, env):
    with mock.patch.dict(os.environ, {**({"NAFUDA_AGENT": agent} if agent else {}), **(env or {})}):
        yield


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self._opened = []

    @classmethod
    def create(cls, root, agent="main"):
        root.mkdir(parents=True)
        project = cls(root)
        project.git("init", "--quiet")
        with connect(str(root)) as backend:
            projects.init_project(backend, agent)
            announce_turns(backend)  # as `nafuda init` does
        return project

    def run(self, *arguments, by=None, env=None, stdin=b"", cwd="."):
        """Run a command in this process, as the person or `by` an agent."""
        out, err = io.StringIO(), io.StringIO()
        keyboard = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
        with (
            _as(by, env),
            chdir(self.root / cwd),
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch("sys.stdin", keyboard),
        ):
            code = app.run([str(argument) for argument in arguments])
        return Result(code, out.getvalue(), err.getvalue())

    def json(self, *arguments, **options):
        """The JSON of a command that must succeed."""
        result = self.run("--json", *arguments, **options)
        assert result.code == 0, result.out + result.err
        return result.json

    def spawn(self, *arguments, by=None, env=None, stdin=b"", cwd=".", timeout=60):
        """Run the installed program in a process of its own."""
        with _as(by, env):
            data = stdin.encode() if isinstance(stdin, str) else stdin
            command = [NAFUDA, *map(str, arguments)]
            done = subprocess.run(
                command, input=data, cwd=self.root / cwd, capture_output=True, timeout=timeout
            )
        return Result(done.returncode, done.stdout.decode(), done.stderr.decode())

    def open(self, agent=None):
        """The Python API, as that agent or as the person."""
        self._opened.append(nafuda.open(self.root, agent=agent))
        return self._opened[-1]

    def add_agent(self, name, *options):
        self.json(
            "agent", "add", name, "--role", f"{name} engineer", "--purpose", f"Look after {name}", *options
        )
        return self.open(name)

    def configure(self, toml):
        """Add to config.toml, and approve it."""
        path = self.root / ".nafuda/config.toml"
        present = path.read_text()
        if toml.startswith("[turns]"):
            present = re.sub(r"(?m)^\[turns\]\nkeep = .*", "", present)
        path.write_text(f"{present}\n{toml}\n" if toml.lstrip().startswith("[") else f"{toml}\n{present}")
        return self.json("approve", "--yes")

    def session(self, agent=None, **options):
        return Session(self, agent, **options)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True
        ).stdout

    def commit(self, message="work"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)

    def close(self):
        for handle in self._opened:
            handle.close()


class Session:
    """One session of a client, at the level of events. Each method gives the hook's Reply."""

    def __init__(self, project, agent, cwd=".", attended=True):
        self.id, self.agent, self.attended = str(uuid.uuid4()), agent, attended
        self.cwd = str(project.root / cwd)
        self.env = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": self.id}  # of its shell

    def event(self, kind, **fields):
        with _as(self.agent, None), connect(cwd=self.cwd) as backend:
            return sessions_workflows.respond(
                backend, events.Event(kind, "claude", self.id, self.cwd, attended=self.attended, **fields)
            )

    def start(self, source="startup"):
        return self.event(events.START, source=source)

    def prompt(self, text="Go on."):
        return self.event(events.PROMPT, text=text)

    def before_edit(self, *paths):
        return self.event(events.BEFORE_TOOL, edits=paths)

    def edit(self, *paths):
        return self.event(events.AFTER_TOOL, edits=paths)

    def answer(self, text="Done."):
        return self.event(events.TURN_END, text=text)

    def end(self):
        return self.event(events.END)


class Clock:
    START = datetime(2027, 3, 1, 9, tzinfo=UTC)

    def __init__(self, traveller):
        self._traveller = traveller

    def advance(self, **span):
        self._traveller.shift(timedelta(**span))
