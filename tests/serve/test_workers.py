"""`nafuda serve --workers`: several processes that behave as one server."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from nafuda.web.limits import MAX_STREAMS
from tests.support.project import NAFUDA

pytestmark = pytest.mark.sqlite_only


@contextmanager
def serving(rate):
    """The parent process, and a client whose every request may reach either worker."""
    command = [NAFUDA, "serve", "--port", "0", "--workers", "2", "--rate-limit", str(rate), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url, headers = json.loads(server.stdout.readline())["url"], {"Connection": "close"}
            options = {"trust_env": False, "verify": False, "timeout": 30, "limits": httpx.Limits()}
            with httpx.Client(base_url=url, headers=headers, **options) as http:
                yield server, http
        finally:
            server.kill()


def workers_of(server):
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
    while len(found := children.read_text().split()) < 2:
        time.sleep(0.01)
    return [int(each) for each in found]


def bearer(project, name):
    return {"Authorization": f"Bearer {project.json('token', 'add', name)['token']}"}


@pytest.mark.slow
def test_workers_answer_as_one_server_and_none_outlives_it(project):
    busy, writer, revoked = (bearer(project, name) for name in ("busy", "writer", "revoked"))
    with serving(rate := 30) as (server, http):

        def statuses(headers, count):
            return [http.get("/v1/notes", headers=headers).status_code for _ in range(count)]

        began = time.monotonic()
        allowed = statuses(busy, 2 * rate).count(200)
        assert rate <= allowed <= rate + (time.monotonic() - began) * rate / 60

        once = {"json": {"to": "main", "text": "Hello"}, "headers": writer | {"Idempotency-Key": "k"}}
        assert len({http.post("/v1/messages", **once).json()["id"] for _ in range(10)}) == 1

        assert set(statuses(revoked, 10)) == {200}
        project.json("token", "revoke", "revoked")
        assert set(statuses(revoked, 10)) == {401}

        taken = project.run("serve", "--port", str(http.base_url.port), "--workers", "2")
        assert "Cannot listen" in taken.err

        os.kill(killed := workers_of(server)[0], signal.SIGKILL)
        while killed in workers_of(server):
            time.sleep(0.01)
        assert set(statuses(writer, 10)) == {200}

        server.kill()
        assert b"is replaced" in server.communicate(timeout=30)[1]  # the pipes close with the last worker


@pytest.mark.slow
def test_workers_share_the_limit_on_streams_and_end_them_cleanly(project):
    token = bearer(project, "bot")
    with serving(1000) as (server, http), ExitStack() as stack:

        def listen():
            return stack.enter_context(http.stream("GET", "/v1/changes/stream", headers=token))

        streams = [listen() for _ in range(MAX_STREAMS)]
        assert ({stream.status_code for stream in streams}, listen().status_code) == ({200}, 429)
        server.terminate()
        assert all(stream.read() for stream in streams)  # it raises if one was cut off
        assert (server.communicate(timeout=30), server.returncode) == ((b"", b""), 0)
