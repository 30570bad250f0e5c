"""The driver protocol, and the JSON lines that carry it between processes.

The suite always talks to a driver in another process: concurrent writers are then real ones, and a store that
hangs can be stopped. A driver written in Python is run by this module, as `python -m ... MODULE:NAME FOLDER`.
"""

import json
import os
import pkgutil
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import redirect_stdout, suppress
from typing import Any, Protocol

from nafuda.base.errors import BadInput, Error

Json = dict[str, Any]
ATTRIBUTES, EXPIRY, SUPERSESSION, CEILING = "attributes", "expiry", "supersession", "ceiling"
FEATURES = (ATTRIBUTES, EXPIRY, SUPERSESSION, CEILING)
_TIMEOUT_SECONDS = 60  # for one answer
_MAX_CEILING_BYTES = 4_000_000  # the suite has to fill it


class Driver(Protocol):
    """Made with the path of a folder. Drivers with the same folder share one store, which starts empty."""

    def describe(self) -> Json:
        """{"name", "offers": [features], and with a ceiling, "ceiling": its bytes}"""

    def write(self, record: Json) -> bool:
        """Store {"key", "body", perhaps "attributes", "ttl" in seconds, "replaces": a key}. False if refused."""

    def read(self, key: str) -> Json | None:
        """{"key", "body", "attributes", and if it was replaced, "replaced_by": a key}"""

    def live(self) -> list[Json]:
        """Every record that the store would show to a model as current."""


class DriverError(Error):
    """The driver or its store broke down."""


class DriverProcess:
    """A driver that is a program. It gets the folder as its last argument."""

    def __init__(self, command: list[str], folder: str) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [*command, folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise BadInput(
                f"The driver {command[0]} cannot be run: {error.strerror}. Check its path."
            ) from None
        self._answers: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._read_answers, daemon=True).start()

    def describe(self) -> Json:
        about: Json = {"offers": [], **self._call("describe", dict)}
        offers, limit = about["offers"], about.get("ceiling")
        if not isinstance(offers, list) or any(feature not in FEATURES for feature in offers):
            raise DriverError(f"`offers` is {str(offers)[:100]}, not a list of any of {', '.join(FEATURES)}")
        if CEILING in offers and not (isinstance(limit, int) and 0 < limit <= _MAX_CEILING_BYTES):
            raise DriverError(f"`ceiling` is not a number of bytes from 1 to {_MAX_CEILING_BYTES:,}")
        return about

    def write(self, record: Json) -> bool:
        return bool(self._call("write", bool, record=record))

    def read(self, key: str) -> Json | None:
        record: Json | None = self._call("read", dict | None, key=key)
        return record

    def live(self) -> list[Json]:
        return [record for record in self._call("live", list) if isinstance(record, dict)]

    def close(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            assert self._process.stdin
            self._process.stdin.close()
            self._process.wait(5)
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._stderr.close()

    def _read_answers(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in filter(bytes.strip, lines):
                self._answers.put(line)
        self._answers.put(b"")

    def _call(self, method: str, kind: Any, **arguments: object) -> Any:
        assert self._process.stdin
        with suppress(OSError):  # it has ended, which the missing answer shows
            self._process.stdin.write(json.dumps({"method": method, **arguments}).encode() + b"\n")
            self._process.stdin.flush()
        try:
            line = self._answers.get(timeout=_TIMEOUT_SECONDS)
        except queue.Empty:
            raise DriverError(f"{method} got no answer in {_TIMEOUT_SECONDS} seconds") from None
        if not line:
            self._answers.put(line)
            self._stderr.seek(0)
            last_line = self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise DriverError(f"the driver ended at {method}: {last_line[:300] or 'it gave no reason'}")
        with suppress(ValueError, AttributeError, KeyError):
            answer = json.loads(line)
            if answer.get("error") is not None:
                raise DriverError(f"{method} failed: {str(answer['error'])[:300]}")
            if isinstance(answer["result"], kind):
                return answer["result"]
        raise DriverError(f"{method} got an answer that the protocol does not allow: {line[:100]!r}")


def command_for(python_driver: str) -> list[str]:
    """Return the command that runs a Python driver, which is named as MODULE:NAME."""
    if not re.fullmatch(r"[\w.]+:[\w.]+", python_driver) or ".py:" in python_driver:
        raise BadInput(
            f"{python_driver[:100]!r} does not name a driver. For the class Driver in mine.py, give mine:Driver."
        )
    return [sys.executable, "-m", __spec__.name, python_driver]


def _serve(python_driver: str, folder: str) -> None:
    """Answer JSON lines on standard input with a Python driver's methods."""
    answers = sys.stdout
    with redirect_stdout(sys.stderr):  # whatever the store prints is no answer
        driver = pkgutil.resolve_name(python_driver)(folder)
        for line in sys.stdin:
            request = json.loads(line)
            try:
                answer = {"result": getattr(driver, request.pop("method"))(*request.values())}
            except Exception as error:
                answer = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
