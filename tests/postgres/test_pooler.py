"""PostgreSQL behind a real PgBouncer, which lends one connection to every client, a transaction at a time."""

import os
import subprocess
import time

import pytest

import nafuda
from tests.support import tools

pytestmark = pytest.mark.postgres_only
SETTINGS = """
[databases]
* = host={folder} port=5432 user=nafuda
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""


@pytest.fixture
def pooled(store, postgres_server, monkeypatch):
    folder = postgres_server.folder
    (settings := folder / "pooler.ini").write_text(SETTINGS.format(folder=folder))
    settings.chmod(0o644)
    command = [tools.debian("pgbouncer", provides="pgbouncer"), settings]
    if not os.geteuid():  # it will not run as root
        folder.chmod(0o777)
        command += ["--user", "nobody"]
    with subprocess.Popen(command) as pooler:
        try:
            while not (folder / ".s.PGSQL.6432").exists():
                assert pooler.poll() is None
                time.sleep(0.01)
            monkeypatch.setenv(
                "NAFUDA_DATABASE_URL", os.environ["NAFUDA_DATABASE_URL"].replace("=5432", "=6432")
            )
            yield
        finally:
            pooler.terminate()


def test_clients_that_share_a_connection_do_not_meet_each_others_statements(project, pooled):
    with nafuda.open(project.root, agent="main") as one, nafuda.open(project.root, agent="main") as other:
        for number in range(10):  # the driver would prepare a statement at its sixth use
            one.remember(f"Step {number} is done")
            assert len(other.notes()) == number + 1
