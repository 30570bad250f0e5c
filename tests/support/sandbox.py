"""A place to run programs in: a network that reaches nothing, an empty environment and a throwaway home.

One idle process holds a network namespace open and commands join it. The holder also opens listening sockets
there and hands them over, so a server that runs in the test's own process can answer inside the sandbox.
"""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte

from tests.support import tools

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_ROOT = os.geteuid() == 0
_HOLDER = """
import socket, subprocess, sys
subprocess.run([sys.argv[1], "link", "set", "lo", "up"], check=True)
line = socket.socket(fileno=0)
line.send(b"ready")
while line.recv(1):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.send_fds(line, [b"."], [server.fileno()])
"""


class Sandbox:
    """`env` is all that a command inherits. Programs linked into `bin` come first on its PATH."""

    def __init__(self, folder):
        self.home, self.bin = Path(folder) / "home", Path(folder) / "bin"
        self.home.mkdir(parents=True, exist_ok=True)
        self.bin.mkdir(exist_ok=True)
        self.cwd = self.home
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin}:{SYSTEM_PATH}", "LANG": "C.UTF-8"}
        self._ip = tools.debian("iproute2", provides="ip")
        self._line, theirs = socket.socketpair()
        unshare = ["unshare", "--net", *([] if _ROOT else ["--map-root-user"])]
        with theirs:
            command = [*unshare, sys.executable, "-S", "-c", _HOLDER, self._ip]
            self._holder = subprocess.Popen(command, stdin=theirs, env={"PATH": SYSTEM_PATH})
        assert self._line.recv(5) == b"ready", "this machine does not let tests make a network namespace"
        self.pid = self._holder.pid
        self._network = os.readlink(f"/proc/{self.pid}/ns/net")

    def install(self, program, name=None):
        (self.bin / (name or Path(program).name)).symlink_to(program)

    def listen(self):
        """A socket that listens on the sandbox's loopback address."""
        self._line.send(b".")
        return socket.socket(fileno=socket.recv_fds(self._line, 1, 1)[1][0])

    def start(self, *command, cwd=None, env=None, **options):
        """A Popen. A variable set to None in `env` is removed."""
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.Popen(self._inside(command), cwd=cwd or self.cwd, env=self._env(env), **options)

    def run(self, *command, cwd=None, env=None, input="", timeout=240):
        """A CompletedProcess, with its output as text."""
        return subprocess.run(
            self._inside(command), cwd=cwd or self.cwd, env=self._env(env), input=input,
            capture_output=True, encoding="utf-8", timeout=timeout,
        )  # fmt: skip

    def spawn(self, *command, size):
        """A pexpect child, on a terminal of so many rows and columns."""
        program, *arguments = self._inside(command)
        return pexpect.spawn(
            program, arguments, cwd=self.cwd, env=self._env({"TERM": "xterm"}), dimensions=size
        )

    def terminal(self, *command, cwd=None, env=None):
        return Terminal(self._inside(command), cwd or self.cwd, self._env({"TERM": "xterm", **(env or {})}))

    def close(self):
        """End all that was started here, a client's daemons too: only those are in this namespace."""
        for backend in Path("/proc").glob("[0-9]*/ns/net"):
            with suppress(OSError):
                if os.readlink(backend) == self._network:
                    os.kill(int(backend.parts[2]), signal.SIGKILL)
        self._holder.wait()
        self._line.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _inside(self, command):
        as_user = [] if _ROOT else ["--user", "--preserve-credentials"]
        return ["/usr/bin/nsenter", f"--target={self.pid}", "--net", *as_user, *map(str, command)]

    def _env(self, changes):
        env = {**self.env, **(changes or {})}
        return {name: str(value) for name, value in env.items() if value is not None}


class Terminal:
    """A full-screen program, read and typed at as a person would."""

    def __init__(self, command, cwd, env):
        self._screen = pyte.Screen(160, 50)
        self._child = pexpect.spawn(command[0], command[1:], cwd=cwd, env=env, dimensions=(50, 160))
        self._screen.write_process_input = self._child.send
        self._screen.report_device_status = lambda *_, **__: self._child.send("\x1b[1;1R")
        self._screen.select_graphic_rendition = lambda *_, **__: None  # pyte fails on private ones
        self._stream = pyte.ByteStream(self._screen)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).strip()

    def wait_for(self, words, seconds=90, gone=False):
        for _ in range(seconds * 5):
            if (words in self.text) != gone:
                return
            self._read_until_quiet()
        raise AssertionError(f"Waited in vain for {words!r}:\n{self.text}")

    def press(self, keys):
        self._child.send(keys)
        self._read_until_quiet()

    def enter(self, line):
        """Type a line. The pause before Return keeps a client from taking it for a paste."""
        self.press(line)
        self.wait_for(line)
        self._read_until_quiet()
        self.press("\r")

    def _read_until_quiet(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            for _ in range(20):
                self._stream.feed(self._child.read_nonblocking(65536, timeout=0.2))
