"""How long erasing and a backup keep another writer waiting, with 100,000 notes in the store, on both databases.

    python -m bench.holds [NOTES]

A thread writes notes of its own all the while, and its slowest write is the figure. PostgreSQL is the tests' own
server, with fsync off.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import nafuda
from bench.harness import NAFUDA, fill, run, scratch_project
from tests.support.postgres import Server

MAX_SECONDS = 1.0


def slowest_write(root, *command):
    """Return the seconds that the command took, and those of the slowest write meanwhile."""
    slowest = 0
    with nafuda.open(root, agent="writer") as writer, ThreadPoolExecutor() as threads:
        writer.remember("Ready", key="probe")
        began, work = time.perf_counter(), threads.submit(run, NAFUDA, *command)
        while not work.done():
            before = time.perf_counter()
            writer.remember(f"Written at {before}", key="probe")
            slowest = max(slowest, time.perf_counter() - before)
            time.sleep(0.02)
        work.result()
    return time.perf_counter() - began, slowest


def main(server, count):
    within = True
    with scratch_project() as root:
        run(NAFUDA, "agent", "add", "writer", "--role", "writer", "--purpose", "Write")
        fill(count)
        run(NAFUDA, "store", "move", postgres := server.url(server.new_database("")))
        for name, url in (("SQLite", ""), ("PostgreSQL", postgres)):
            os.environ["NAFUDA_DATABASE_URL"] = url
            cases = {
                "backup": ("backup", "../backup"),
                "erase": ("forget", "n0", "--erase", "--agent", "main"),
            }
            for case, command in cases.items():
                seconds, slowest = slowest_write(root, *command)
                print(f"{case} on {name}: {seconds:.1f} s, and the slowest write took {slowest:.2f} s")
                within &= slowest <= MAX_SECONDS
    return within


if __name__ == "__main__":
    with Server() as postgres_server:
        sys.exit(0 if main(postgres_server, int(sys.argv[1]) if sys.argv[1:] else 100_000) else 1)
