"""The watcher: its memory and speed over a 1 GB log, a storm of errors, and what following logs costs when idle.

python -m bench.watcher [MEGABYTES]
"""

import json
import os
import random
import subprocess
import sys
import time

from bench.fleet_waker import idling_is_cheap
from bench.harness import NAFUDA, run, scratch_project

TRACEBACK = """\
2027-03-01 09:00:00,{:03} ERROR shop: order {} failed
Traceback (most recent call last):
  File "/app/api/orders.py", line 4, in total
    return order["total"]
KeyError: 'total'
"""
IDLE_LOGS = 10


def megabyte():
    """Requests, one in fifty of which speaks of an error, and one traceback for every thousand."""
    chance, lines, size = random.Random(0), [], 0
    while size < 10**6:
        path = "/error-page" if len(lines) % 50 == 1 else f"/cart/{chance.randrange(10**6)}"
        request = f"2027-03-01 09:00:00,000 INFO shop: GET {path} 200 request={chance.getrandbits(64):x}\n"
        lines.append(request if len(lines) % 1000 else TRACEBACK.format(len(lines) % 997, len(lines)))
        size += len(lines[-1])
    return "".join(lines)


def measured(*command):
    """Processor seconds and peak megabytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def catch_up(name, text, copies):
    with open("app.log", "a") as log:
        for _ in range(copies):
            log.write(text)
    plain, _ = measured(sys.executable, "-c", "for line in open('app.log'): 'error' in line.lower()")
    seconds, peak = measured(NAFUDA, "up", "--until-idle")
    size = os.path.getsize("app.log") / 1e6
    print(
        f"{name:16} {size:6.0f} MB {seconds:6.1f} s of processor, {size / seconds:4.0f} MB/s, "
        f"{seconds / plain:4.1f} x a Python loop that looks for one word; peak {peak:.0f} MB"
    )
    os.unlink("app.log")
    return peak


def idle():
    os.mkdir("logs")
    for number in range(IDLE_LOGS):
        with open(f"logs/{number}.log", "w") as log:
            log.write("INFO started\n")
    run(NAFUDA, "watch", "add", "logs/*.log")
    with open(".nafuda/config.toml", "a") as config:
        config.write('[[audits]]\nname = "lint"\ncommand = "true"\ncron = "0 0 1 1 *"\n')
    run(NAFUDA, "approve", "--yes")
    print(f"with {IDLE_LOGS} logs and a schedule, ", end="")
    with subprocess.Popen([NAFUDA, "up"], stdout=subprocess.DEVNULL) as waker:
        try:
            time.sleep(3)
            return idling_is_cheap(waker.pid)
        finally:
            waker.terminate()


def main(megabytes=1000):
    with scratch_project():
        run(NAFUDA, "watch", "add", "app.log")
        block = megabyte()
        small, large = catch_up("a small log", block, 20), catch_up("a large log", f"\n{block}", megabytes)
        [incident] = json.loads(run(NAFUDA, "watch", "list", "--json"))["incidents"]
        assert incident["total"] == (20 + megabytes) * block.count("Traceback"), incident
        storm = "".join(f"2027-03-01T09:00:00Z ERROR request {n:08x} timed out\n" for n in range(1000))
        peaks = [large, catch_up("100,000 errors", storm, 100), catch_up("one line", "x" * 10**6, 200)]
        is_flat = max(peaks) < 1.25 * small
        print(f"memory is {'flat' if is_flat else 'NOT FLAT'}")
        return 0 if idle() and is_flat else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
