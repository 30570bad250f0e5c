"""A real PostgreSQL for the tests: installed if need be, started in a throwaway folder, and always stopped."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import psycopg

from nafuda.store import opening
from nafuda.store.postgres import WRITE_LOCK
from tests.support import tools

_FAST_SETTINGS = {
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "64MB",
    "shared_buffers": "16MB",
    "dynamic_shared_memory_type": "mmap",  # so that nothing is left outside the folder
}
_MAX_USES = 50  # of one database, which nothing vacuums
_EMPTY = f"""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid();
SELECT pg_advisory_xact_lock({WRITE_LOCK}), setval(seqrelid, 1, false) FROM pg_sequence;
SET session_replication_role = replica;
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT relname FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
        AND relname <> 'nafuda_format' AND pg_relation_size(oid) > 0
    LOOP EXECUTE 'DELETE FROM ' || name; END LOOP;
END $$
"""
# A line of input stops the server. If the input ends without one, the tests were killed, and the folder goes too.
_SUPERVISOR = """
exec 3<&0; "$@" & server=$!
(read _ <&3; killed=$?; kill -QUIT $server; [ $killed = 0 ] || { sleep 1; rm -rf "$FOLDER"; }) &
wait $server
"""


@cache
def programs():
    """The folder of PostgreSQL's programs: Debian's, or conda-forge's where those cannot be had."""

    def find_debian_initdb():
        found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
        return max(found, key=lambda path: float(path.parts[-3]), default=None)

    if not find_debian_initdb():
        try:
            tools.debian("postgresql", provides="pg_createcluster")
        except (AssertionError, OSError):
            if not shutil.which("micromamba", path=tools.REAL_ENVIRONMENT["PATH"]):
                raise
    return find_debian_initdb().parent if find_debian_initdb() else _install_from_conda_forge()


def _install_from_conda_forge():
    def install(folder):
        where = ("--root-prefix", folder / "root", "--prefix", folder / "env")
        tools.run("micromamba", "create", "--yes", *where, "--channel", "conda-forge", "postgresql")

    return tools.installed("postgresql", install) / "env/bin"


def _unprivileged():
    """Arguments for Popen, since PostgreSQL will not run as root."""
    if os.geteuid():
        return [], {}
    if all(folder.stat().st_mode & 0o001 for folder in programs().parents):
        nobody = pwd.getpwnam("nobody")
        return [], {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    # Only root can reach programs under root's home. A user namespace gives it another number.
    return ["unshare", "--user", "--map-user=1", "--map-group=1"], {}


class Server:
    """It listens on a Unix socket only, which tests in a network namespace can reach too."""

    def __init__(self):
        roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2**30
        self.folder = Path(tempfile.mkdtemp(prefix="nafuda-pg-", dir="/dev/shm" if roomy else "/tmp"))
        self.data, self._supervisor, self._numbers = self.folder / "data", None, itertools.count()
        self._spare = []
        self._prefix, self._account = _unprivileged()
        if self._account:
            os.chown(self.folder, self._account["user"], self._account["group"])

    def __enter__(self):
        try:
            options = ("--no-sync", "--auth=trust", "--username=nafuda", "--encoding=UTF8", "--locale=C")
            command = [*self._prefix, programs() / "initdb", *options, self.data]
            tools.run(*command, cwd=self.folder, **self._account)
            self.start()
            self.sql("CREATE DATABASE migrated")
            with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, NAFUDA_HOME=home):
                opening.upgrade(opening.connect(self.url("migrated"))).close()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, database, user="nafuda"):
        return f"postgresql://{user}@/{database}?host={quote(str(self.folder))}&port=5432"

    def new_database(self, options="TEMPLATE migrated"):
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return name

    @contextmanager
    def empty_store(self, *, of_its_own):
        """Emptying a database is ten times as quick as making one, which a test needs if it alters the schema."""
        database, uses = (self.new_database(), 0) if of_its_own or not self._spare else self._spare.pop()
        try:
            yield self.url(database)
        finally:
            self.start()  # the test may have stopped it
            if of_its_own or uses == _MAX_USES:
                self.drop(database)
            else:
                self.sql(_EMPTY, database)
                self._spare.append((database, uses + 1))

    def drop(self, database):
        self.sql(f"DROP DATABASE {database} WITH (FORCE)")

    def sql(self, statement, database="postgres"):
        with closing(psycopg.connect(self.url(database), autocommit=True)) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        if self._supervisor:
            return
        settings = {
            **_FAST_SETTINGS,
            "listen_addresses": "",
            "unix_socket_directories": self.folder,
            "port": 5432,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        with open(self.folder / "log", "ab") as log:
            self._supervisor = subprocess.Popen(
                [
                    *self._prefix,
                    "sh",
                    "-c",
                    _SUPERVISOR,
                    "sh",
                    programs() / "postgres",
                    "-D",
                    self.data,
                    *options,
                ],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": os.defpath, "FOLDER": str(self.folder)},
                start_new_session=True,
                **self._account,
            )
        while True:
            try:
                self.sql("SELECT")
                return
            except psycopg.OperationalError:
                assert self._supervisor.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.02)

    def stop(self):
        """As in a crash: with no checkpoint, so the next start recovers from the log."""
        if self._supervisor:
            self._supervisor.communicate(b"stop\n")
            self._supervisor = None

    @contextmanager
    def stopped(self):
        self.stop()
        yield
        self.start()

    @contextmanager
    def frozen(self):
        """It keeps its sockets open, and answers nothing."""
        leader = int((self.data / "postmaster.pid").read_text().split()[0])
        processes = [leader, *(pid for (pid,) in self.sql("SELECT pid FROM pg_stat_activity"))]

        def send(number):
            for pid in processes:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)
