"""Thirty agents get 10,000 messages while senders, runs, their keepers and two wakers are killed at random."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from bench.fleet_setup import AGENTS, printed, scratch_fleet
from bench.harness import NAFUDA, run
from nafuda.backend.connection import connect

MESSAGES, SENDERS, WAKERS = 10_000, 2, 2
# The lock is inherited, so it is held for as long as any process of the run lives.
_AGENT = """\
exec 9> $NAFUDA_AGENT.lock
flock --nonblock 9 || echo $NAFUDA_AGENT >> doubled
echo $$ $PPID > $NAFUDA_AGENT.pids
sleep 0.2
grep '^> job' > $NAFUDA_RUN.given
rm $NAFUDA_AGENT.pids
"""
# After a kill it goes on from the last message that it knows to be sent, so some are sent twice.
_SENDER = """
import os, sys
from nafuda.backend.connection import connect
from nafuda.mail.messages import NewMessage
from nafuda.mail.operations import send
first, total, step = map(int, sys.argv[2:5])
with connect() as backend, open(sys.argv[1], "ab", buffering=0) as sent:
    for number in range(first + step * max(os.path.getsize(sys.argv[1]) - 1, 0), total, step):
        send(backend, NewMessage(f"job {number}", f"agent{number % 30:02}", wake=True, idempotency_key=str(number)))
        sent.truncate((number - first) // step + 1)
"""


def start_waker():
    return subprocess.Popen([NAFUDA, "up"], stdout=subprocess.DEVNULL)


def start_sender(folder, number):
    arguments = map(str, (folder / f"sent{number}", number, MESSAGES, SENDERS))
    return subprocess.Popen([sys.executable, "-c", _SENDER, *arguments])


def kill_in_a_run(folder, chance, which):
    """Kill a run's program (0) or its keeper (1). A stale number could be anyone's, so its folder is checked."""
    with suppress(OSError, IndexError):
        pid = int(chance.choice(sorted(folder.glob("*.pids"))).read_text().split()[which])
        if Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(folder.parent.resolve()):
            os.kill(pid, signal.SIGKILL)
            return True
    return False


def storm(folder):
    chance, kills = random.Random(1), Counter()
    wakers = [start_waker() for _ in range(WAKERS)]
    senders = [start_sender(folder, number) for number in range(SENDERS)]
    try:
        while any(sender.poll() != 0 for sender in senders):
            time.sleep(chance.uniform(0.1, 0.4))
            victim, number = chance.choice(("sender", "waker", "program", "keeper")), chance.randrange(2)
            if victim in ("program", "keeper"):
                kills[victim] += kill_in_a_run(folder, chance, victim == "keeper")
                continue
            group = senders if victim == "sender" else wakers
            group[number].kill()
            if group[number].wait():
                assert group[number].returncode == -signal.SIGKILL, f"a {victim} failed by itself"
                group[number] = start_sender(folder, number) if victim == "sender" else start_waker()
                kills[victim] += 1
    finally:
        for process in wakers + senders:
            process.kill()
            process.wait()
    return kills


def main():
    os.nice(10)
    began = time.monotonic()
    with scratch_fleet(_AGENT) as folder:
        kills = storm(folder)
        while any(agent["unread"] for agent in printed("status")["agents"]):
            run(NAFUDA, "resume")  # rather than wait out the rests
            run(NAFUDA, "up", "--until-idle")
        with connect() as backend:
            stored = Counter(text for (text,) in backend.db.rows("SELECT text FROM messages WHERE wake = 1"))
        runs = printed("runs", "--limit", "1000000")
        handled = Counter(
            line.removeprefix("> ")
            for each in runs
            if each["outcome"] == "succeeded"
            for line in (folder / f"{each['id']}.given").read_text().splitlines()
        )
        doubled = (folder / "doubled").read_text().split() if (folder / "doubled").exists() else []
    jobs = [f"job {number}" for number in range(MESSAGES)]
    faults = {
        "lost": sum(not stored[job] or not handled[job] for job in jobs),
        "stored twice": sum(stored[job] > 1 for job in jobs),
        "handled by two successful runs": sum(handled[job] > 1 for job in jobs),
        "two runs of one agent at once": len(doubled),
    }
    print(f"{MESSAGES:,} messages to {len(AGENTS)} agents in {time.monotonic() - began:.0f} s")
    for title, counts in (
        ("killed", kills),
        ("runs", Counter(each["outcome"] for each in runs)),
        ("faults", faults),
    ):
        print(f"{title}: {', '.join(f'{name} {number}' for name, number in counts.items())}")
    return 1 if any(faults.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
