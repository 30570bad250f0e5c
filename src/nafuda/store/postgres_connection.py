"""Connecting to a PostgreSQL server within a time limit, with error messages that never show the password."""

import math
import re
import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from nafuda.base.errors import BadInput, StoreError
from nafuda.store import postgres_dialect
from nafuda.store.database import Row

T = TypeVar("T")

_EXAMPLE = "postgresql://USER:PASSWORD@HOST:5432/DATABASE"
_DEFAULTS = {
    "fallback_application_name": "nafuda",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
GRACE_SECONDS = 1.5  # by which the server's own lock timeout may be late
_MAX_CONNECT_SECONDS = 10  # for one host to answer
# A failure to connect has no error code, only a message.
_TRANSIENT = re.compile("system is (starting up|shutting down|in recovery|not yet)|too many (clients|conn)")
_ADVICE = {
    "password|authentication|role .* does not exist": "Check the user and password in its URL.",
    "database .* does not exist": "Create it with `createdb`, or correct its URL.",
    "certificate|support SSL": "Check sslmode and sslrootcert in its URL.",
    "too many|connection slots": "Close other connections, or share one through `nafuda serve`.",
    "": "Start the server, or correct its URL.",
}


class Location:
    """A validated database URL. `source` says in error messages where it came from."""

    def __init__(self, url: str, source: str) -> None:
        url = re.sub(r"(?i)^postgres(ql)?(\+\w+)?://", "postgresql://", url.strip())  # as SQLAlchemy has it
        try:
            parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        except (psycopg.Error, UnicodeError):
            parts = None
        if parts is None or not ("://" in url or parts) or _has_unescaped_password(parts):
            raise BadInput(
                f"{source} is not a PostgreSQL URL. Write it as {_EXAMPLE}, with any @, / or % in the "
                "password as %40, %2F or %25."
            )
        self.conninfo = make_conninfo("", **{**_DEFAULTS, **parts, "client_encoding": "UTF8"})
        self.sets_timeout = "connect_timeout" in parts
        self._password = parts.get("password")
        server = ":".join(filter(None, (parts.get("host") or parts.get("hostaddr"), parts.get("port"))))
        self.name = " ".join(
            filter(None, ("The PostgreSQL database", parts.get("dbname"), server and f"at {server}"))
        )

    def cause(self, error: psycopg.Error) -> str:
        """Return the error's first line, without the password. Its details may quote a row, and are left out."""
        line = error.diag.message_primary or str(error).partition("\n")[0]
        line = " ".join(re.sub(r".*(failed|FATAL): ", "", line).split()).rstrip(".")
        return line.replace(self._password, "***") if self._password else line


def _has_unescaped_password(parts: dict[str, str]) -> bool:
    """Whether an unescaped @ or / has put part of the password where a message would show it."""
    port_is_number = re.fullmatch(r"[\d,]*", parts.get("port", ""))
    return not port_is_number or "@" in parts.get("host", "")[1:] + parts.get("dbname", "")


class ServerTimeout(psycopg.OperationalError):
    """The server keeps the connection open but does not answer."""


class Connection(psycopg.Connection[Row]):
    """A connection with a client-side timeout, since a frozen server enforces none of its own."""

    read_timeout: float | None = None  # seconds

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(self._with_timeout(gen), *args, **kwargs)
        except ServerTimeout:
            self.pgconn.finish()
            raise

    def _with_timeout(self, exchange: PQGen[T]) -> PQGen[T]:
        last_ready = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    last_ready = time.monotonic()
                elif self.read_timeout and time.monotonic() - last_ready > self.read_timeout:
                    raise ServerTimeout
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result


def connect(location: Location, timeout: float, wait: float) -> Connection:
    """Connect, retrying a server that is starting or full for `timeout` seconds, and an absent one for `wait`."""
    started = time.monotonic()
    while True:
        left = min(started + timeout - time.monotonic(), _MAX_CONNECT_SECONDS)
        try:
            connection = Connection.connect(
                location.conninfo,
                autocommit=True,
                cursor_factory=psycopg.RawCursor,
                connect_timeout=None if location.sets_timeout else max(1, math.floor(left)),
            )
            connection.read_timeout = timeout + GRACE_SECONDS
            return _configure(connection, location)
        except (psycopg.Error, UnicodeError) as error:
            cause = location.cause(error) if isinstance(error, psycopg.Error) else "bad host name"
            if time.monotonic() - started >= (timeout if _TRANSIENT.search(cause) else wait):
                advice = next(text for pattern, text in _ADVICE.items() if re.search(pattern, str(error)))
                raise StoreError(f"{location.name} cannot be reached ({cause}). {advice}") from None
            time.sleep(0.1)


def _configure(connection: Connection, location: Location) -> Connection:
    """Check the database's encoding, and set the connection up for it and for a pooler."""
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        connection.close()
        raise StoreError(
            f"{location.name} is in {encoding}, which cannot hold all text. "
            "Make one with `createdb --encoding UTF8 --locale C --template template0`."
        )
    if encoding == "SQL_ASCII":  # it keeps bytes as they come, and its SUBSTR may cut a character
        connection.execute("SET client_encoding = 'SQL_ASCII'")
    postgres_dialect.register_adapters(connection.adapters)
    # A pooler makes up the process id. It may give each transaction to another process, where the name of a
    # prepared statement is unknown, or is that of another client's.
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    return connection
