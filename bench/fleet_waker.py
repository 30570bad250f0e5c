"""With 30 agents and 10,000 messages stored: the cost of mail, how soon a run starts, and an idle waker."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.fleet_setup import AGENTS, scratch_fleet
from bench.harness import NAFUDA, medians, report, run
from nafuda.backend.connection import connect
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage

IDLE_SECONDS = 20


def store_old_mail(backend):
    sent = [
        mail.send(backend, NewMessage(f"Old news {number}", "all")) for number in range(10_000 // len(AGENTS))
    ]
    for name in AGENTS:  # ten stay unread
        ids = [message.id for each in sent[10:] for message in each.messages if message.to == name]
        mail.read(backend.with_hints(backend.hints.replace(named=name)), ids)


def commands_are_quick():
    sender, reader = {"NAFUDA_AGENT": AGENTS[0]}, {"NAFUDA_AGENT": AGENTS[1]}
    cases = {
        "send": lambda n: run(NAFUDA, "send", AGENTS[2], f"The cart retries {n} times", env=sender),
        "send --wake": lambda n: run(NAFUDA, "send", AGENTS[2], f"Look at cart {n}", "--wake", env=sender),
        "inbox": lambda _: run(NAFUDA, "inbox", env=reader),
    }
    return report(medians(cases), dict.fromkeys(cases, 7))


def runs_start_soon(backend, folder):
    """From just before the mail is sent to the first thing that the agent's program does."""
    waits = []
    for name in AGENTS[3:23]:
        time.sleep(0.3)
        began = time.time()
        mail.send(backend, NewMessage("Wake up", name, wake=True))
        while not (folder / name).exists():
            time.sleep(0.02)
        waits.append((folder / name).stat().st_mtime - began)
    print(
        f"from mail to run: median {statistics.median(waits) * 1000:.0f} ms, longest {max(waits) * 1000:.0f} ms"
    )
    return max(waits) < 1


def idling_is_cheap(pid):
    def seconds_used():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    time.sleep(1)
    before = seconds_used()
    time.sleep(IDLE_SECONDS)
    share = (seconds_used() - before) / IDLE_SECONDS
    megabytes = int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) * 1024 / 1e6
    print(f"idle for {IDLE_SECONDS} s: {share:.2%} of a core, {megabytes:.0f} MB resident")
    return share < 0.01 and megabytes < 60


def main():
    with scratch_fleet(": > $NAFUDA_AGENT") as folder, connect() as backend:
        store_old_mail(backend)
        within = [commands_are_quick()]
        with subprocess.Popen([NAFUDA, "up"], stdout=subprocess.DEVNULL) as waker:
            try:
                time.sleep(1)
                within += [runs_start_soon(backend, folder), idling_is_cheap(waker.pid)]
            finally:
                waker.terminate()
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
