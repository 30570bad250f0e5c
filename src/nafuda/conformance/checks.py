"""The checks. Each gets an empty store, and raises CheckFailed with what it saw."""

import json
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.conformance.driver import (
    ATTRIBUTES,
    CEILING,
    EXPIRY,
    SUPERSESSION,
    Driver,
    DriverError,
    DriverProcess,
    Json,
)

PASSED, FAILED, NOT_OFFERED = "passed", "failed", "not offered"
Connect = Callable[[], Driver]  # one more process on the same store

_BODIES = ("plain", 'a "quote", a \\ and <b>', "two\nlines\u2028and a\ttab", "本番の設定 🏷", "no", "0123456")
_ATTRIBUTES = {"example.number": 7, "example.flag": False, "example.nested": {"list": ["é", None, 1.5]}}
_WRITERS, _WRITES_EACH = 4, 20


class CheckFailed(Exception):
    """The store did not do what a check expects."""


class CheckResult(Record):
    check: str
    result: str
    detail: str = ""


class ConformanceReport(Record):
    store: str
    results: list[CheckResult]

    @property
    def passed(self) -> bool:
        return all(each.result != FAILED for each in self.results)


def round_trip(connect: Connect) -> None:
    """Bodies are read back and listed unchanged, by another process."""
    writer, bodies = connect(), {f"key-{number}": body for number, body in enumerate(_BODIES)}
    for key, body in bodies.items():
        _write(writer, key=key, body=body)
    reader = connect()
    _expect({key: (reader.read(key) or {}).get("body") for key in bodies}, bodies, "read back")
    _expect(_live_bodies(reader), bodies, "listed")


def unknown_attributes(connect: Connect) -> None:
    """Attributes that the store does not know survive, even when the body is rewritten."""
    _write(connect(), key="key", body="before", attributes=_ATTRIBUTES)
    other = connect()
    _expect((other.read("key") or {}).get("attributes"), _ATTRIBUTES, "read back")
    _write(other, key="key", body="after")
    record = other.read("key") or {}
    _expect([record.get("body"), record.get("attributes")], ["after", _ATTRIBUTES], "after a rewrite, read")


def expiry(connect: Connect) -> None:
    """An expired record is neither listed nor read."""
    store = connect()
    _write(store, key="passing", body="passing", ttl=1)
    _write(store, key="lasting", body="lasting", ttl=3600)
    time.sleep(2.1)  # a store may keep whole seconds
    _expect(_live_bodies(store), {"lasting": "lasting"}, "after one had expired, listed")
    _expect(store.read("passing"), None, "after it had expired, read")


def supersession(connect: Connect) -> None:
    """A replaced record is not listed, and names its successor."""
    store = connect()
    _write(store, key="old", body="Port 8080")
    _write(store, key="new", body="Port 8081", replaces="old")
    _expect(_live_bodies(store), {"new": "Port 8081"}, "listed")
    _expect((store.read("old") or {}).get("replaced_by"), "new", "for the old record's successor, read")


def ceiling(connect: Connect) -> None:
    """The live records never exceed the ceiling, in bytes."""
    store = connect()
    limit = store.describe()["ceiling"]
    filler = "語" * min(limit // 16 or 1, 16_000)
    # Twice the ceiling in bytes: one that counted characters would let all of these in.
    for number in range(2 * limit // len(filler.encode()) + 1):
        store.write({"key": f"key-{number}", "body": f"{number}{filler}"})
        if (used := sum(len(str(body).encode()) for body in _live_bodies(store).values())) > limit:
            raise CheckFailed(f"{used:,} bytes are live under a ceiling of {limit:,}")
    _expect(bool(_live_bodies(store)), True, "for whether anything at all fits, got")


def concurrent_writers(connect: Connect) -> None:
    """No acknowledged write is lost when several processes write at once."""

    def work(name: int, store: Driver) -> list[str]:
        keys = (f"{name}-{number}" for number in range(_WRITES_EACH))
        return [key for key in keys if store.write({"key": key, "body": key})]

    stores = [connect() for _ in range(_WRITERS)]
    with ThreadPoolExecutor(_WRITERS) as pool:
        acknowledged = [key for keys in pool.map(work, range(_WRITERS), stores) for key in keys]
    _expect(bool(acknowledged), True, "for whether any write was accepted, got")
    if lost := [key for key in acknowledged if (stores[0].read(key) or {}).get("body") != key]:
        raise CheckFailed(f"{len(lost)} of {len(acknowledged)} acknowledged writes were lost")


# Each check, and the feature that a store must offer for it to apply.
CHECKS: dict[Callable[[Connect], None], str | None] = {
    round_trip: None,
    unknown_attributes: ATTRIBUTES,
    expiry: EXPIRY,
    supersession: SUPERSESSION,
    ceiling: CEILING,
    concurrent_writers: None,
}


def run_checks(command: list[str]) -> ConformanceReport:
    """Run every check that applies to the driver that this command starts."""
    with tempfile.TemporaryDirectory() as folder, closing(DriverProcess(command, folder)) as driver:
        try:
            about = driver.describe()
        except DriverError as fault:
            raise BadInput(
                f"The driver does not start: {fault}. Check it against the protocol in the manual."
            ) from None
    results = [
        _run_check(check, command)
        if feature in (None, *about["offers"])
        else CheckResult(check.__name__, NOT_OFFERED)
        for check, feature in CHECKS.items()
    ]
    return ConformanceReport(str(about.get("name", command[0])), results)


def _run_check(check: Callable[[Connect], None], command: list[str]) -> CheckResult:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as programs:

        def connect() -> Driver:
            program = programs.enter_context(closing(DriverProcess(command, folder)))
            program.describe()  # wait until it is up, so that starting is not what is raced
            return program

        try:
            check(connect)
        except (CheckFailed, DriverError) as problem:
            return CheckResult(check.__name__, FAILED, str(problem))
    return CheckResult(check.__name__, PASSED)


def _write(store: Driver, **record: object) -> None:
    if not store.write(record):
        raise CheckFailed(f"an almost empty store refused {record['key']}")


def _live_bodies(store: Driver) -> Json:
    return {str(record.get("key")): record.get("body") for record in store.live()}


def _expect(found: object, wanted: object, doing: str) -> None:
    # As JSON, since in Python False equals 0.
    shown, expected = (json.dumps(each, sort_keys=True, ensure_ascii=False) for each in (found, wanted))
    if shown != expected:
        raise CheckFailed(f"{doing} {shown[:200]}; expected {expected[:200]}")
