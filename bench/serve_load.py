"""A hundred clients of one server at once, beside the same load on the first release.

    python -m bench.serve_load [--seconds N] [--rounds N] [--stores sqlite,postgres] [--workers N]

Each client has a token and a connection of its own, and sends its next request as soon as it has an answer: a note,
a recall, a message and a briefing in turn, on ten agents. A listener follows the stream of changes. At the end, every
write that was acknowledged must be in the store, and every note must have reached the listener. PostgreSQL is the
tests' throwaway server, which does not sync its commits. CPU time is that of the server's own processes.

All clients begin with a write, at one instant. That burst is reported apart, and the first seconds are not in the other
figures. The two releases take turns, and the ratios are the medians of the rounds.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from bench import harness
from bench.harness import NAFUDA
from tests.support import postgres

CLIENTS, AGENTS = 100, 10
WARM_UP_SECONDS = 3
WRITES = ("remember", "send")
MIN_RATE_RATIO, MAX_P99_RATIO = 2, 1 / 3
# Runs many commands in one process, of whichever release is on the path.
_COMMANDS = "import json, sys; from nafuda.cli.app import run; sys.exit(any(map(run, json.load(sys.stdin))))"


@contextmanager
def server_process(*options):
    """A server for the present store, and its address."""
    command = [NAFUDA, "serve", "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield server, json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


@contextmanager
def serving():
    with server_process() as (_, url):
        yield url


def cpu_seconds(pid):
    """Of a process and its children, so far."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


class Connection:
    """HTTP by hand, so that the clients leave the processor to the server."""

    @classmethod
    async def open(cls, url, token):
        self, address = cls(), urlsplit(url)
        self.reader, self.writer = await asyncio.open_connection(address.hostname, address.port, limit=2**24)
        self.headers = f"Host: bench\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        return self

    def send(self, path, body=None):
        data = json.dumps(body) if body else ""
        more = f"Content-Length: {len(data)}\r\nIdempotency-Key: {os.urandom(8).hex()}\r\n" if body else ""
        self.writer.write(
            f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\n{self.headers}{more}\r\n{data}".encode()
        )

    async def ask(self, path, body=None):
        self.send(path, body)
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = int(head.lower().partition(b"content-length:")[2].split()[0])
        return int(head[9:12]), json.loads(await self.reader.readexactly(length))


class Tally:
    def __init__(self):
        self.seconds, self.errors, self.written = defaultdict(list), Counter(), defaultdict(set)

    async def drive(self, url, token, requests, until):
        connection = await Connection.open(url, token)
        while (began := time.perf_counter()) < until:
            name, path, body = next(requests)
            status, answer = await connection.ask(path, body)
            self.seconds[name].append(time.perf_counter() - began)
            if status >= 300:
                self.errors[f"{name}: {status} {answer['message']}"] += 1
            elif body:
                self.written[name].add(answer["id"])
        connection.writer.close()


def work(number):
    chance = random.Random(number)
    while True:
        yield "remember", "/v1/notes", {"text": harness.sample_text(chance), "kind": "journal"}
        yield "recall", f"/v1/recall?query={'+'.join(harness.sample_text(chance).split()[1:4])}", None
        yield "send", "/v1/messages", {"to": "human", "text": harness.sample_text(chance)}
        yield "briefing", "/v1/briefing", None


async def listen(url, token, heard):
    connection = await Connection.open(url, token)
    connection.send("/v1/changes/stream")
    async for line in connection.reader:
        if line.startswith(b"data: "):
            heard.add(json.loads(line[6:])["id"])


async def load(url, pid, holders, person, seconds):
    """Run the clients, print what they saw, and return the requests a second, a write's p99 and the faults."""
    tally, heard = Tally(), set()
    listener = asyncio.create_task(listen(url, person, heard))
    warming = [await Connection.open(url, token) for token in holders[:AGENTS]]
    await asyncio.gather(*(each.ask("/v1/recall?query=warm") for each in warming))
    until = time.perf_counter() + WARM_UP_SECONDS + seconds
    clients = asyncio.gather(*(tally.drive(url, token, work(n), until) for n, token in enumerate(holders)))
    await asyncio.sleep(WARM_UP_SECONDS)
    print(f"  the longest write of the opening burst took {max(tally.seconds['remember']) * 1000:.0f} ms")
    tally.seconds.clear()
    began, cpu = time.perf_counter(), cpu_seconds(pid)
    await clients
    elapsed, cpu = time.perf_counter() - began, cpu_seconds(pid) - cpu
    await asyncio.sleep(2)
    listener.cancel()

    times = dict(tally.seconds)
    times["writes"] = [each for name in WRITES for each in times[name]]
    times["all"] = [each for taken in tally.seconds.values() for each in taken]
    for name, taken in times.items():
        rate = f"{len(taken):7,} requests {len(taken) / elapsed:7.0f} a second"
        print(
            f"  {name:10} {rate}   p50 {percentile(taken, 50):6.0f} ms   p99 {percentile(taken, 99):6.0f} ms"
        )
    print(f"  {cpu / len(times['all']) * 1000:.2f} ms of CPU time for each request")

    reader = await Connection.open(url, person)
    paths = ["/v1/messages", *(f"/v1/notes?all=true&agent=agent-{number}" for number in range(AGENTS))]
    stored = {each["id"] for path in paths for each in (await reader.ask(path))[1]}
    written = tally.written["remember"] | tally.written["send"]
    lost, unheard = len(written - stored), len(tally.written["remember"] - heard)
    print(f"  {tally.errors.total()} errors; {lost} writes lost, and {unheard} missed by the stream")
    for error, count in tally.errors.most_common(5):
        print(f"  {count} x {error}")
    return len(times["all"]) / elapsed, percentile(times["writes"], 99), tally.errors.total() + lost + unheard


def percentile(seconds, rank):
    return sorted(seconds)[len(seconds) * rank // 100] * 1000


def run_commands(commands):
    listed = json.dumps([[*command, "--json"] for command in commands])
    return harness.run(sys.executable, "-c", _COMMANDS, stdin=listed.encode())


def measure(variables, seconds, *options):
    with harness.scratch_project(variables):
        names = [f"agent-{number}" for number in range(AGENTS)]
        run_commands(["agent", "add", name, "--role", "Engineer", "--purpose", "Keep busy"] for name in names)
        issued = run_commands(["token", "add", name] for name in ("human", *names * (CLIENTS // AGENTS)))
        person, *holders = (json.loads(line)["token"] for line in issued.splitlines())
        with server_process(*options) as (server, url):
            return asyncio.run(load(url, server.pid, holders, person, seconds))


@contextmanager
def empty_store(kind):
    """The variables that name it."""
    if kind == "sqlite":
        yield {}
        return
    with postgres.Server() as server:
        yield {"NAFUDA_DATABASE_URL": server.url(server.new_database(""))}


def compare(kind, given):
    """Measure both releases once, and return the ratios of the rate and of the p99, and the faults."""
    print(f"{kind}, this checkout:")
    with empty_store(kind) as store:
        options = ["--workers", given.workers] if given.workers else []
        rate, p99, faults = measure(store, given.seconds, *options)
    print(f"{kind}, commit {harness.FIRST_RELEASE}:")
    with empty_store(kind) as store, harness.first_release() as release:
        old_rate, old_p99, _ = measure(store | release, given.seconds)
    return rate / old_rate, p99 / old_p99, faults


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--stores", default="sqlite,postgres")
    parser.add_argument("--workers")
    given, is_met = parser.parse_args(), True
    for kind in given.stores.split(","):
        rates, p99s, faults = zip(*(compare(kind, given) for _ in range(given.rounds)), strict=True)
        for name, ratios in (("the requests", rates), ("a write's p99", p99s)):
            print(f"{kind}: {median(ratios):.2f} x {name} ({min(ratios):.2f} to {max(ratios):.2f})")
        is_met &= median(rates) >= MIN_RATE_RATIO and median(p99s) <= MAX_P99_RATIO and not any(faults)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
