"""A hundred clients of one server at once, beside an empty route of the same server.

    python -m bench.serve_load [SECONDS]

Each client has a token and a connection of its own, and sends its next request as soon as it has an answer: a note,
a message, a recall and a briefing in turn, on ten agents. A listener follows the stream of changes. At the end, every
write that was acknowledged must be in the store, and every note must have reached the listener. The store is the one
that NAFUDA_DATABASE_URL names, or else a new SQLite file.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from urllib.parse import urlsplit

import nafuda
from bench import harness
from bench.harness import NAFUDA
from nafuda.agents import passports
from nafuda.agents import tokens as token_ops
from nafuda.agents import workflows as agents_workflows
from nafuda.backend import tokens
from nafuda.backend.connection import connect

CLIENTS, AGENTS = 100, 10


@contextmanager
def serving():
    """The address of a server for the present store."""
    with subprocess.Popen([NAFUDA, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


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


def nothing(_):
    while True:
        yield "empty route", "/", None


async def listen(url, token, heard):
    connection = await Connection.open(url, token)
    connection.send("/v1/changes/stream")
    async for line in connection.reader:
        if line.startswith(b"data: "):
            heard.add(json.loads(line[6:])["id"])


async def load(url, holders, requests, seconds):
    tally, began = Tally(), time.perf_counter()
    await asyncio.gather(
        *(tally.drive(url, token, requests(n), began + seconds) for n, token in enumerate(holders))
    )
    elapsed, times = time.perf_counter() - began, dict(tally.seconds)
    if len(times) > 1:
        times["all four"] = [each for taken in times.values() for each in taken]
    for name, taken in times.items():
        middle, high = (sorted(taken)[int(len(taken) * share)] * 1000 for share in (0.5, 0.99))
        rate = f"{len(taken):7,} requests {len(taken) / elapsed:7.0f} a second"
        print(f"{name:12} {rate}   p50 {middle:6.0f} ms   p99 {high:6.0f} ms")
    return tally


async def measure(url, holders, person, seconds):
    await load(url, holders, nothing, seconds / 6)
    heard = set()
    listener = asyncio.create_task(listen(url, person, heard))
    tally = await load(url, holders, work, seconds)
    await asyncio.sleep(2)
    listener.cancel()
    return tally, heard


def new_token(backend, name):
    secret = tokens.new_secret()
    return tokens.format_token(token_ops.add(backend, name, tokens.digest(secret)), secret)


def main():
    database, seconds = os.environ.get("NAFUDA_DATABASE_URL", ""), float(sys.argv[1]) if sys.argv[1:] else 60
    with harness.scratch_project():
        if database:
            os.environ["NAFUDA_DATABASE_URL"] = database
            harness.run(NAFUDA, "approve", "--yes")
        names = [f"agent-{number}" for number in range(AGENTS)]
        with connect() as backend:
            for name in names:
                agents_workflows.add(backend, name, passports.Passport(role="Engineer", purpose="Keep busy"))
            holders, person = (
                [new_token(backend, names[n % AGENTS]) for n in range(CLIENTS)],
                new_token(backend, "human"),
            )
        with serving() as url:
            tally, heard = asyncio.run(measure(url, holders, person, seconds))
        stored = set()
        for name in (*names, None):
            with nafuda.open(agent=name) as me:
                stored |= {each.id for each in (*me.notes(all=True), *me.inbox())}
    written = tally.written["remember"] | tally.written["send"]
    lost, unheard = len(written - stored), len(tally.written["remember"] - heard)
    print(
        f"{tally.errors.total()} errors; of {len(written):,} writes, {lost} lost and {unheard} missed by the stream"
    )
    print(*(f"{times} x {error}" for error, times in tally.errors.most_common(5)), sep="\n")
    return int(bool(tally.errors or lost or unheard))


if __name__ == "__main__":
    sys.exit(main())
