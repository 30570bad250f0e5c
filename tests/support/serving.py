"""`nafuda serve` on a real socket, in a thread of the test's process, and the callers that it has."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from unittest import mock

import httpx

import nafuda
from nafuda.backend.connection import connect
from nafuda.backend.server import ServerBackend
from nafuda.base.environment import CallerHints
from nafuda.web import middleware
from nafuda.web.server import HttpServer
from tests.support.project import Project


class Served:
    def __init__(self, project, rate=10**6):
        self.project, self._rate, self._port, self._clones = project, rate, 0, 0
        self.start()
        self.http = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=30)

    def start(self):
        """Again on the same port, after `stop`."""
        self._service = HttpServer("127.0.0.1", self._port, self._rate)
        self.url, self.app = self._service.url, self._service.app
        self._port = int(self.url.rpartition(":")[2])
        self._thread = threading.Thread(target=self._service.run)
        self._thread.start()

    def stop(self):
        self._service.stop()
        self._thread.join()

    def token(self, name, *options, of=None):
        return (of or self.project).json("token", "add", name, *options)["token"]

    def request(self, token, method, path, headers=None, **options):
        credentials = {"Authorization": f"Bearer {token}"} if token else {}
        return self.http.request(method, path, headers={**credentials, **(headers or {})}, **options)

    def json(self, token, method, path, **options):
        """The JSON of a request that must succeed."""
        response = self.request(token, method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def tool(self, token, name, arguments, **options):
        """The response to one call of an MCP tool."""
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": name, "arguments": arguments},
        }
        headers = {"Accept": "application/json, text/event-stream", **options.pop("headers", {})}
        return self.request(token, "POST", "/mcp", json=call, headers=headers, **options)

    def backend(self, token, hints=None):
        """What a route calls operations on. It decides the token's rights, and is quicker than a request."""
        pool = self.app.state.pool
        return ServerBackend(pool, middleware._authenticate(pool, token), hints or CallerHints())

    def clone(self, token, of=None):
        """A plain clone that has never joined a store, and is used with the two variables."""
        self._clones += 1
        root = self.project.root.with_name(f"clone-{self._clones}")
        subprocess.run(["git", "clone", "--quiet", (of or self.project).root, root], check=True)
        return Clone(root, {"NAFUDA_URL": self.url, "NAFUDA_TOKEN": token})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.stop()


class Clone(Project):
    def __init__(self, root, env):
        super().__init__(root)
        self.env, self.home = env, root.with_name(f"{root.name}-home")

    def run(self, *arguments, env=None, **options):
        return super().run(*arguments, env={**self.env, **(env or {})}, **options)

    def spawn(self, *arguments, env=None, **options):
        """As on another machine: with a home of its own, and no store."""
        elsewhere = {"NAFUDA_HOME": str(self.home), "NAFUDA_DATABASE_URL": ""}
        return super().spawn(*arguments, env={**self.env, **elsewhere, **(env or {})}, **options)

    def hook(self, event, session, env=None, **fields):
        """What `nafuda hook claude` prints."""
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.root), **fields}
        done = self.spawn("hook", "claude", stdin=json.dumps(payload), env=env)
        assert (done.code, done.err) == (0, "")
        return json.loads(done.out or "{}")

    def open(self, agent=None):
        with self.variables():
            return nafuda.open(self.root, agent=agent)

    def backend(self, **options):
        with self.variables():
            return connect(cwd=str(self.root), **options)

    @contextmanager
    def variables(self):
        with mock.patch.dict(os.environ, self.env):
            yield
