"""Wakers and servers on several machines, with one PostgreSQL between them."""

import itertools
import json
import subprocess
from contextlib import closing, suppress
from unittest import mock

import httpx
import pytest

from nafuda.backend.connection import connect
from nafuda.base.errors import StoreError
from nafuda.mail import messages
from nafuda.runs import waker_operations
from nafuda.runs.waker_operations import Site
from tests.support.fleet import Fleet, until, wait_for
from tests.support.project import NAFUDA

pytestmark = pytest.mark.postgres_only

# A stand-in's first words: they note any other run of the same agent, and where this one is.
ALONE = """
exec 9> "$HERE/$NAFUDA_AGENT.lock"; flock --nonblock 9 || echo $NAFUDA_AGENT >> "$HERE/overlaps"
basename "$NAFUDA_HOME" >> "$HERE/$NAFUDA_AGENT.machines"
"""
# As when every waker has been silent for longer than a lease. Those that are alive are soon heard again.
LAPSE = """
UPDATE runs SET heard_at = '2000-01-01T00:00:00Z';
DELETE FROM marks WHERE name LIKE 'wake.heartbeat.%';
UPDATE procrastinate_workers SET last_heartbeat = now() - interval '11 s'
"""


@pytest.fixture
def fleet(project, tmp_path):
    with closing(Fleet(project, tmp_path / "fleet")) as made:
        yield made
    assert made.lines("overlaps") == []


def test_the_job_is_queued_with_the_mail_or_not_at_all(project, fleet, sql):
    fleet.agent("api")
    with mock.patch.object(messages, "_explain_wake", side_effect=StoreError("Too late.")):
        assert project.run("send", "api", "Lost", "--wake").code == 1
    project.json("send", "api", "No hurry")
    assert sql("SELECT * FROM procrastinate_jobs") == []

    fleet.send("api")
    fleet.send("api")
    assert sql("SELECT task_name, status FROM procrastinate_jobs") == [("nafuda.wake", "todo")]
    assert fleet.settle()["outcomes"] == {"succeeded": 1}
    assert sql("SELECT * FROM procrastinate_jobs") == []


def test_a_job_that_a_dead_worker_took_is_taken_from_it(fleet, sql):
    fleet.agent("api")
    fleet.send("api")
    [(worker,)] = sql(
        "INSERT INTO procrastinate_workers VALUES (DEFAULT, now() - interval '9 s') RETURNING id"
    )
    sql(f"SELECT procrastinate_fetch_job_v2(NULL, {worker})")

    assert fleet.settle()["outcomes"] == {"succeeded": 1}
    assert sql("SELECT last_heartbeat < now() - interval '10 s' FROM procrastinate_workers") == [(True,)]


def test_a_run_is_not_taken_from_a_worker_that_the_queue_knows_to_be_alive(fleet, sql):
    fleet.agent("api")
    fleet.send("api")
    [(worker,)] = sql(
        "INSERT INTO procrastinate_workers VALUES (DEFAULT, now() + interval '1 h') RETURNING id"
    )
    sql(f"SELECT procrastinate_fetch_job_v2(NULL, {worker})")
    with connect() as backend:
        [target] = waker_operations.find_due(backend, Site("east")).due
        waker_operations.claim(backend, target, Site("east"))
        sql("UPDATE runs SET heard_at = '2000-01-01T00:00:00Z'")
        assert waker_operations.find_due(backend, Site("west")).due == []
        sql(LAPSE)
        assert waker_operations.find_due(backend, Site("west")).due == [target]


def test_machines_share_a_budget_and_leave_to_others_what_they_cannot_run(project, fleet, machine):
    project.json("approve", "--yes", env=machine("east"))
    project.configure("[wake]\nper_agent_hour = 2")
    fleet.agent("api", ALONE)
    project.json("approve", "--yes", env=machine("west"))
    for name, runs in [("east", 0), ("west", 1), ("nafuda", 1), ("west", 0)]:
        fleet.send("api")
        outcomes = project.json("up", "--until-idle", env=machine(name) if name != "nafuda" else {})[
            "outcomes"
        ]
        assert sum(outcomes.values()) == runs
    assert fleet.lines("api.machines") == ["west", "nafuda"]


class Servers:
    """Two `nafuda serve`, and a client that takes them in turn and notes what they acknowledge."""

    def __init__(self, project):
        command = [NAFUDA, "serve", "--port", "0", "--json"]
        self.processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
        token = project.json("token", "add", "bot")["token"]
        self._http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=30)
        self._urls = [json.loads(process.stdout.readline())["url"] for process in self.processes]
        self.notes, self.mail, self._numbers = [], [], itertools.count()

    def write(self):
        """Gives the number of writes that were acknowledged."""
        before = len(self.notes + self.mail)
        for url in self._urls:
            text = f"Write number {next(self._numbers)}."
            for path, fields, acknowledged in [
                ("notes", {"at": "project"}, self.notes),
                ("messages", {"to": "docs", "wake": True}, self.mail),
            ]:
                with suppress(httpx.TransportError):
                    if self._http.post(f"{url}/v1/{path}", json={"text": text, **fields}).is_success:
                        acknowledged.append(text)
        return len(self.notes + self.mail) - before

    def close(self):
        self._http.close()
        for process in self.processes:
            process.kill()
            process.communicate()


def test_nothing_is_lost_or_run_twice_at_once_whichever_process_dies(
    project, fleet, machine, postgres_server, sql
):
    project.configure("[wake]\nper_agent_hour = 100")
    fleet.agent("api", ALONE + wait_for("go"))
    fleet.agent("docs", ALONE + "sleep 0.1")
    wakers = {}
    for name in ("east", "west"):
        project.json("approve", "--yes", env=machine(name))
        wakers[name] = fleet.start(env=machine(name))
    with closing(Servers(project)) as servers:
        fleet.send("api")
        [first] = until(lambda: fleet.lines("api.machines"))
        assert servers.write() == 4

        postgres_server.stop()
        postgres_server.start()
        until(lambda: servers.write() == 4)
        until(lambda: not fleet.unread("docs"))
        assert fleet.outcomes("--agent", "api") == ["running"]

        servers.processes[0].kill()
        until(lambda: servers.write() == 2)  # its worker processes end a moment after it

        until(lambda: not fleet.unread("docs") and fleet.state("docs") == "idle")
        wakers[first].kill()
        subprocess.run(["flock", fleet.folder / "api.lock", "true"], timeout=30)  # its run ends with it
        sql(LAPSE)
        assert servers.write() == 2
        fleet.touch("go")
        until(lambda: not fleet.unread("api") and not fleet.unread("docs"))

    assert fleet.outcomes("--agent", "api") == ["lost", "succeeded"]
    assert sorted(fleet.lines("api.machines")) == ["east", "west"]
    assert set(servers.notes) <= {note["text"] for note in project.json("notes", "--all")}
    assert ["".join(fleet.given("docs")).count(f"> {text}") for text in servers.mail] == [1] * len(
        servers.mail
    )
