"""Reaching a PostgreSQL server in bounded time, and speaking of it without its password."""

import math
import re
import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from nafuda.base.errors import BadInput, StoreError
from nafuda.store import postgres_dialect

Row = tuple[Any, ...]
T = TypeVar("T")

_EXAMPLE = "postgresql://USER:PASSWORD@HOST:5432/DATABASE"
_DEFAULTS = {
    "fallback_application_name": "nafuda",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
GRACE = 0.5  # seconds by which the server's own verdict on a lock may be late
_LONGEST_ATTEMPT = 10  # seconds for one host to answer
# A failure to connect carries no code, only words.
_PASSING = re.compile("system is (starting up|shutting down|in recovery|not yet)|too many (clients|conn)")
_ADVICE = {
    "password|authentication|role .* does not exist": "Check the user and password in its URL.",
    "database .* does not exist": "Create it with `createdb`, or correct its URL.",
    "certificate|support SSL": "Check sslmode and sslrootcert in its URL.",
    "too many|connection slots": "Close other connections, or share one through `nafuda serve`.",
    "": "Start the server, or correct its URL.",
}


class Location:
    """Where a database is. `source` says in a message where the URL came from."""

    def __init__(self, url: str, source: str) -> None:
        url = re.sub(r"(?i)^postgres(ql)?(\+\w+)?://", "postgresql://", url.strip())  # as SQLAlchemy has it
        try:
            parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        except (psycopg.Error, UnicodeError):
            parts = None
        if parts is None or not ("://" in url or parts) or _holds_stray_password(parts):
            raise BadInput(
                f"{source} is not a PostgreSQL URL. Write it as {_EXAMPLE}, with any @, / or % in the "
                "password as %40, %2F or %25."
            )
        self.conninfo = make_conninfo("", **{**_DEFAULTS, **parts, "client_encoding": "UTF8"})
        self.sets_timeout, self._password = "connect_timeout" in parts, parts.get("password")
        server = ":".join(filter(None, (parts.get("host") or parts.get("hostaddr"), parts.get("port"))))
        self.name = " ".join(
            filter(None, ("The PostgreSQL database", parts.get("dbname"), server and f"at {server}"))
        )

    def cause(self, error: psycopg.Error) -> str:
        """The error's first line only: its details may quote a row."""
        line = error.diag.message_primary or str(error).partition("\n")[0]
        line = " ".join(re.sub(r".*(failed|FATAL): ", "", line).split()).rstrip(".")
        return line.replace(self._password, "***") if self._password else line


def _holds_stray_password(parts: dict[str, str]) -> bool:
    """An unescaped @ or / in a password puts the rest of it where a message would show it."""
    port_is_number = re.fullmatch(r"[\d,]*", parts.get("port", ""))
    return not port_is_number or "@" in parts.get("host", "")[1:] + parts.get("dbname", "")


class Silence(psycopg.OperationalError):
    """The server keeps the connection open and says nothing."""


class Connection(psycopg.Connection[Row]):
    """A server that is frozen enforces no timeout of its own, so this end keeps the time."""

    silence_allowed: float | None = None  # seconds

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except Silence:
            self.pgconn.finish()
            raise

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        heard = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif self.silence_allowed and time.monotonic() - heard > self.silence_allowed:
                    raise Silence
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result


def connect(location: Location, timeout: float, wait: float) -> Connection:
    """A server that is starting or full is tried for `timeout` seconds, and one that is not there for `wait`."""
    began = time.monotonic()
    while True:
        left = min(began + timeout - time.monotonic(), _LONGEST_ATTEMPT)
        try:
            connection = Connection.connect(
                location.conninfo,
                autocommit=True,
                cursor_factory=psycopg.RawCursor,
                connect_timeout=None if location.sets_timeout else max(1, math.floor(left)),
            )
            connection.silence_allowed = timeout + GRACE
            return _checked(connection, location)
        except (psycopg.Error, UnicodeError) as error:
            cause = location.cause(error) if isinstance(error, psycopg.Error) else "bad host name"
            if time.monotonic() - began >= (timeout if _PASSING.search(cause) else wait):
                advice = next(text for sign, text in _ADVICE.items() if re.search(sign, str(error)))
                raise StoreError(f"{location.name} cannot be reached ({cause}). {advice}") from None
            time.sleep(0.1)


def _checked(connection: Connection, location: Location) -> Connection:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        connection.close()
        raise StoreError(
            f"{location.name} is in {encoding}, which cannot hold all text. "
            "Make one with `createdb --encoding UTF8 --locale C --template template0`."
        )
    if encoding == "SQL_ASCII":  # it keeps bytes as they come, and its SUBSTR may cut a character
        connection.execute("SET client_encoding = 'SQL_ASCII'")
    postgres_dialect.adapt(connection.adapters)
    # A pooler makes up the process id. It may give each transaction to another process, where the name of a
    # prepared statement is unknown, or is that of another client's.
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    return connection
