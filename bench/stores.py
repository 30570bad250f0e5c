"""PostgreSQL beside SQLite: recall's R@10, the hook, an import, and the memory that `store move` takes.

    python -m bench.stores

The server is the tests' own: on a Unix socket, with fsync off. So its commits are quicker than a real one's.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import mean

import nafuda
from bench import recall_quality
from bench.harness import NAFUDA, cold_and_warm, fill, medians, report, run, scratch_project
from tests.support.postgres import Server

URL = "NAFUDA_DATABASE_URL"
MAX_GAP = 0.02
SIZES = (5_000, 50_000)
MAX_GROWTH = 1.25  # of the move's memory, from the small store to the large


@contextmanager
def project_in(url):
    with scratch_project() as root:
        os.environ[URL] = url
        run(NAFUDA, "approve", "--yes")
        yield root


def recall_at_ten(url):
    scores = []
    with project_in(url) as root:
        for talk in recall_quality.conversations(recall_quality.DEFAULT_FOLDER):
            run(NAFUDA, "agent", "add", talk.name, "--role", "listener", "--purpose", "Remember")
            run(NAFUDA, "import", talk.notes, "--format", "notes", "--agent", talk.name)
            with nafuda.open(root, agent=talk.name) as me:
                scores += recall_quality.scores(me, talk.questions)
    return mean(scores)


def timed(work):
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def move(url):
    """Return its peak memory in MB."""
    process = subprocess.Popen([NAFUDA, "store", "move", url], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The move failed.")
    return usage.ru_maxrss / 1024


def session_start(root, prefix):
    def case(number):
        payload = {"hook_event_name": "SessionStart", "source": "startup", "cwd": str(root)}
        stdin = json.dumps({**payload, "session_id": f"{prefix}{number}"}).encode()
        assert "You are main" in run(NAFUDA, "hook", "claude", stdin=stdin)

    return case


def main(server):
    def empty():
        return server.url(server.new_database())

    ours, theirs = recall_at_ten(""), recall_at_ten(empty())
    print(f"R@10 by words alone: SQLite {ours:.3f}, PostgreSQL {theirs:.3f}")
    for name, url in (("SQLite", ""), ("PostgreSQL", empty())):
        with project_in(url):
            print(f"import of {SIZES[0]:,} notes into {name}: {timed(lambda: fill(SIZES[0]))[1]:.1f} s")
    peaks = []
    with scratch_project() as root:
        for first, size in zip((0, *SIZES), SIZES, strict=False):
            fill(size - first, first=first)
            peak, seconds = timed(lambda: move(server.url(server.new_database(""))))
            print(f"store move of {size:,} notes: {seconds:.1f} s, {peak:.0f} MB")
            peaks.append(peak)
        move(url := empty())
        os.environ[URL] = url
        for path in cold_and_warm():
            report(medians({"session start on PostgreSQL": session_start(root, path)}, rounds=11), {})
    return abs(ours - theirs) <= MAX_GAP and peaks[1] <= MAX_GROWTH * peaks[0]


if __name__ == "__main__":
    with Server() as postgres:
        sys.exit(0 if main(postgres) else 1)
