"""Thirty sessions start at once and go on working, beside a woken run, while 100,000 notes are imported.

    python -m bench.crowd [--notes N] [--sessions N] [--stores sqlite,postgres] [--cold]

Every hook is a process of its own, and is killed after the five seconds that the manual promises. No `nafuda mcp` runs,
so `up` answers the hooks, or with --cold, nothing does. A writer in this process sends mail ten times a
second, and times its wait for the write lock. The PostgreSQL server is the tests' own, with fsync off.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.fleet_setup import printed
from bench.harness import NAFUDA, run, sample_text, scratch_project
from nafuda.backend.connection import connect
from nafuda.base import spool
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from tests.support.hooks import context, refusal
from tests.support.postgres import Server

MAX_WAIT_SECONDS = 1
HOOK_SECONDS = 5
MIN_TURNS = 3
THINKING_SECONDS = (1, 3)  # before each of a turn's events


class Session:
    """One client's session. Half are started under a name, and half in their agent's folder."""

    def __init__(self, number, name, neighbour):
        self.name, self.neighbour, self.chance = name, neighbour, random.Random(number)
        self.env = {**os.environ, "NAFUDA_AGENT": name} if number % 2 else None
        self.is_briefed, self.denied, self.blocked, self.turns, self.seconds = False, 0, 0, [], []

    def hook(self, event, **fields):
        cwd = os.path.abspath(self.name)
        payload = json.dumps({"hook_event_name": event, "session_id": self.name, "cwd": cwd, **fields})
        command, began = [NAFUDA, "hook", "claude", "--via", "project"], time.perf_counter()
        try:
            output = subprocess.check_output(
                command, input=payload.encode(), cwd=cwd, env=self.env, timeout=HOOK_SECONDS
            )
        except subprocess.TimeoutExpired:
            output = b""
        self.seconds.append(time.perf_counter() - began)
        return json.loads(output or "{}")

    def work(self, barrier, imported):
        barrier.wait()
        briefing = context(self.hook("SessionStart", source="startup"))
        self.is_briefed = f"You are {self.name}." in briefing and "cached copy" not in briefing
        while len(self.turns) < MIN_TURNS or not imported.is_set():
            self.take_turn(f"{self.name}-{len(self.turns)}")
        self.hook("SessionEnd")

    def take_turn(self, subject):
        def after_thinking(event, **fields):
            time.sleep(self.chance.uniform(*THINKING_SECONDS))
            return self.hook(event, **fields)

        def edit(event, path):
            return after_thinking(event, tool_name="Edit", tool_input={"file_path": path})

        asked, answer = f"Fix the total of cart {subject}", f"The total of cart {subject} is fixed."
        self.blocked += bool(refusal(after_thinking("UserPromptSubmit", prompt=asked)))
        self.denied += "belongs to" in refusal(edit("PreToolUse", f"../{self.neighbour}/cart.py"))
        edit("PostToolUse", "cart.py")
        after_thinking("Stop", last_assistant_message=answer)
        self.turns.append((asked, answer, [f"{self.name}/cart.py"]))

    def count_stored_turns(self):
        """Those that are there whole, once, and in their place."""
        stored = [(t["prompt"], t["answer"], t["files"]) for t in printed("sessions", self.name)["turns"]]
        return sum(map(tuple.__eq__, stored, self.turns)) if len(stored) <= len(self.turns) else 0

    def has_journal_entry(self):
        entries = [note for note in printed("notes", "--agent", self.name) if note["kind"] == "journal"]
        return len(entries) == 1 and self.turns[-1][1] in entries[0]["text"]


def set_up(root, names, notes):
    """Add the sessions' agents, and `worker`, whose run lasts until the file `done` is there. Write the import."""
    (root.parent / "work").write_text(
        f"cd {root.parent}\necho >> starts\nuntil [ -e done ]; do sleep 0.5; done\n"
    )
    fields = {name: f"owns: {name}/**" for name in names} | {"worker": f"command: sh {root.parent}/work"}
    for name, field in fields.items():
        (root / name).mkdir()
        (root / f".nafuda/agents/{name}").mkdir()
        (root / f".nafuda/agents/{name}/passport.md").write_text(
            f"---\nrole: Worker\npurpose: Fix carts\n{field}\n---\n"
        )
    config = root / ".nafuda/config.toml"
    if "\n[turns]" not in config.read_text():
        config.write_text(config.read_text() + '\n[turns]\nkeep = "90d"\n')
    run(NAFUDA, "approve", "--yes")
    chance = random.Random(0)
    lines = (json.dumps({"key": f"n{number}", "text": sample_text(chance)}) for number in range(notes))
    (root.parent / "notes.jsonl").write_text("\n".join(lines))


@contextmanager
def woken_run(folder, is_cold):
    """Have `up` start a run, and let that end after the block."""
    env = {**os.environ, "NAFUDA_WARM": "off" if is_cold else ""}
    with subprocess.Popen([NAFUDA, "up"], stdout=subprocess.DEVNULL, env=env) as waker:
        try:
            run(NAFUDA, "send", "worker", "Keep working", "--wake")
            wait_until((folder / "starts").exists)
            yield
            (folder / "done").touch()
            wait_until(lambda: all(each["ended_at"] for each in printed("runs")))
        finally:
            (folder / "done").touch()
            waker.terminate()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"The woken run did not start or end within {seconds} seconds.")
        time.sleep(0.2)


def time_writes(stop):
    """Return each write's wait for its locks, and for how long each event that was seen in the spool stayed there."""
    waits, first_seen, stays = [], {}, {}

    def timed(method):
        def call(*args, **kwargs):
            began = time.perf_counter()
            try:
                return method(*args, **kwargs)
            finally:
                waits[-1] += time.perf_counter() - began

        return call

    with connect() as backend:
        backend.db.begin, backend.db.confine = timed(backend.db.begin), timed(backend.db.confine)
        while not stop.wait(0.1):
            waits.append(0)
            mail.send(backend, NewMessage(f"Message {len(waits)}", "main"))
            now = time.perf_counter()
            stays |= {name: now - first_seen.setdefault(name, now) for name in spool.names()}
    return waits, list(stays.values())


def crowd(url, size, notes, is_cold):
    names = [f"agent{number:02}" for number in range(size)]
    with scratch_project() as root:
        os.environ["NAFUDA_DATABASE_URL"] = url
        set_up(root, names, notes)
        sessions = [Session(number, name, names[number - 1]) for number, name in enumerate(names)]
        barrier, imported, stop = threading.Barrier(size + 1), threading.Event(), threading.Event()
        with woken_run(root.parent, is_cold), ThreadPoolExecutor(size + 1) as pool:
            writer = pool.submit(time_writes, stop)
            working = [pool.submit(session.work, barrier, imported) for session in sessions]
            try:
                barrier.wait()
                began = time.perf_counter()
                run(NAFUDA, "import", Path("../notes.jsonl"), "--format", "notes", "--agent", "main")
                print(f"import of {notes:,} notes: {time.perf_counter() - began:.1f} s")
                imported.set()
                for each in working:
                    each.result()
            finally:
                imported.set()
                stop.set()
        return report(sessions, len((root.parent / "starts").read_text()), *writer.result())


def report(sessions, starts, waits, stays):
    turns, outcomes = sum(len(each.turns) for each in sessions), [each["outcome"] for each in printed("runs")]
    seconds = sorted(taken for each in sessions for taken in each.seconds)
    counts = {
        "briefings given": (sum(each.is_briefed for each in sessions), len(sessions)),
        "prompts let through": (turns - sum(each.blocked for each in sessions), turns),
        "forbidden edits denied": (sum(each.denied for each in sessions), turns),
        "turns stored": (sum(each.count_stored_turns() for each in sessions), turns),
        "journal entries up to date": (sum(each.has_journal_entry() for each in sessions), len(sessions)),
        "runs that ended well, unrestarted": (int(starts == 1 and outcomes == ["succeeded"]), 1),
    }
    for name, (got, wanted) in counts.items():
        print(f"{name:36} {got:5} of {wanted:<5} {'' if got == wanted else 'MISSED'}")
    is_prompt = max(waits) <= MAX_WAIT_SECONDS
    verdict = f"{'within' if is_prompt else 'OVER'} {MAX_WAIT_SECONDS} s"
    print(f"longest wait for the write lock, of {len(waits):,} writes: {max(waits):.2f} s, {verdict}")
    print(
        f"events seen in the spool, denials included: {len(stays)}, for at most {max(stays, default=0):.1f} s"
    )
    print(f"a hook's whole time: median {seconds[len(seconds) // 2]:.2f} s, longest {seconds[-1]:.2f} s")
    return is_prompt and all(got == wanted for got, wanted in counts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--notes", type=int, default=100_000)
    parser.add_argument("--sessions", type=int, default=30, choices=range(2, 101), metavar="2..100")
    parser.add_argument(
        "--stores", default="sqlite,postgres", choices=("sqlite", "postgres", "sqlite,postgres")
    )
    parser.add_argument("--cold", action="store_true")
    options, results = parser.parse_args(), []
    for store in options.stores.split(","):
        print(f"{store}, with {options.sessions} sessions:")
        with ExitStack() as stack:
            server = stack.enter_context(Server()) if store == "postgres" else None
            url = server.url(server.new_database()) if server else ""
            results.append(crowd(url, options.sessions, options.notes, options.cold))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
