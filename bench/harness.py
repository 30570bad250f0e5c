"""What the benchmarks share: a throwaway project, and timing beside `python -c pass` in the same run."""

import compileall
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import nafuda

NAFUDA = str(Path(sys.executable).parent / "nafuda")
BARE = "python -c pass"
FIRST_RELEASE = "20c6cc5"

_SUBJECTS = "checkout invoice cache webhook migration session cart refund search upload ledger token".split()  # noqa: SIM905
_FILLER = [
    f"{a}{b}{c}" for a in ("re", "un", "pro", "con", "ex") for b in _SUBJECTS for c in "abcdefghklmnprstvwxz"
]


@contextmanager
def scratch_project(variables=()):
    """A git repository with one agent, `main`, as the current folder, in an environment of its own."""
    compileall.compile_dir(Path(nafuda.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory(prefix="nafuda-bench-") as folder:
        root = Path(folder, "project")
        root.mkdir()
        environment = {
            "HOME": folder,
            "NAFUDA_HOME": f"{folder}/store",
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            **dict(variables),
        }
        with mock.patch.dict(os.environ, {**environment, "NAFUDA_SEMANTIC": "off"}, clear=True), chdir(root):
            run("git", "init", "--quiet")
            run(NAFUDA, "init")
            yield root


@contextmanager
def first_release():
    """The variables under which NAFUDA runs the first release, with the packages that are installed now."""
    with tempfile.TemporaryDirectory(prefix="nafuda-release-") as folder:
        archive = f"{folder}/source.tar"
        run("git", "-C", Path(__file__).parents[1], "archive", "--output", archive, FIRST_RELEASE, "src")
        run("tar", "-C", folder, "-xf", archive)
        compileall.compile_dir(folder, quiet=1)
        yield {"PYTHONPATH": f"{folder}/src"}


def cold_and_warm():
    """Yield "cold" while nothing is running, then "warm" while a `nafuda mcp` is."""
    # These are large, and a child's peak memory starts from its parent's.
    from tests.support.mcp import Stdio
    from tests.support.project import Project

    print("With nothing running:")
    yield "cold"
    with Stdio(Project(Path.cwd())):
        print("While `nafuda mcp` runs:")
        yield "warm"


def run(*command, stdin=b"", env=None):
    done = subprocess.run(command, input=stdin, capture_output=True, env=env and {**os.environ, **env})
    if done.returncode:
        raise SystemExit(f"{command} failed: {done.stdout.decode()}{done.stderr.decode()}")
    return done.stdout.decode()


def sample_text(chance):
    """A note of about 100 bytes, in which a few words are common and most are rare."""
    words = [_FILLER[int(len(_FILLER) * chance.random() ** 3)] for _ in range(7)]
    return f"The {chance.choice(_SUBJECTS)} {' '.join(words)} is {chance.randrange(10**6)}"


def fill(count, agent="main", first=0):
    """Import notes of every kind for the agent, which fills its shelves and archives the rest."""
    chance = random.Random(first)
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for number in range(first, first + count):
            kind = ("fact", "fact", "journal", "observation")[number % 4]
            print(json.dumps({"key": f"n{number}", "kind": kind, "text": sample_text(chance)}), file=file)
        file.flush()
        run(NAFUDA, "import", file.name, "--format", "notes", "--agent", agent)


def medians(cases, rounds=31):
    """Median seconds of each case, a function of the round's number. They take turns, so noise hits all alike."""
    cases = {BARE: lambda _: run(sys.executable, "-c", "pass"), **cases}
    times = {name: [] for name in cases}
    for number in range(rounds + 2):
        for name, case in cases.items():
            began = time.perf_counter()
            case(number)
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(taken[2:]) for name, taken in times.items()}


def report(seconds, limits):
    """Print each case as a multiple of bare Python. Return whether all are within their limits."""
    within = True
    for name, taken in seconds.items():
        ratio, limit = taken / seconds[BARE], limits.get(name)
        within &= limit is None or ratio <= limit
        verdict = "" if limit is None else f"{'within' if ratio <= limit else 'OVER'} {limit}"
        print(f"{name:40} {taken * 1000:8.1f} ms {ratio:6.2f} x  {verdict}")
    return within
