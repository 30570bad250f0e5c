"""Peak memory of `import` and `export` as the file grows, and an import's time beside the first release's.

Give other sizes as arguments. The largest is timed on both databases.
"""

import json
import os
import random
import subprocess
import sys
import time

from bench.harness import NAFUDA, first_release, sample_text, scratch_project

MAX_GROWTH = 1.5  # of peak memory, from the smallest size to the largest
MAX_SHARE = 1 / 3  # of the first release's time


def measure(*arguments):
    """The peak resident memory in MiB, and the seconds, of one command."""
    began = time.perf_counter()
    process = subprocess.Popen([NAFUDA, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"nafuda {' '.join(arguments)} failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), time.perf_counter() - began


def write_notes(path, count):
    chance = random.Random(0)
    with open(path, "w") as file:
        for number in range(count):
            key = {"key": f"n{number}"} if number % 2 else {}
            print(json.dumps({**key, "text": sample_text(chance)}), file=file)


def check_memory(sizes):
    cases = {
        "import": ("import", "notes.jsonl"),
        "import again": ("import", "notes.jsonl"),
        "export": ("export", "all.jsonl", "--format", "nafuda"),
    }
    peaks = {name: [] for name in cases}
    for size in sizes:
        with scratch_project():
            write_notes("notes.jsonl", size)
            for name, arguments in cases.items():
                peak, seconds = measure(*arguments)
                peaks[name].append(peak)
                print(f"{name:14} {size:>10,} notes {peak:7.1f} MiB {seconds:7.1f} s", flush=True)
    growth = {name: measured[-1] / measured[0] for name, measured in peaks.items()}
    for name, ratio in growth.items():
        print(
            f"{name:14} {ratio:.2f} x the memory  {'within' if ratio <= MAX_GROWTH else 'OVER'} {MAX_GROWTH}"
        )
    return max(growth.values()) <= MAX_GROWTH


def check_time(kind, size):
    from bench.serve_load import empty_store  # large, and a child's peak memory starts from its parent's

    def seconds(variables):
        with empty_store(kind) as store, scratch_project(store | variables):
            write_notes("notes.jsonl", size)
            return measure("import", "notes.jsonl")[1]

    with first_release() as release:
        now, then = seconds({}), seconds(release)
    verdict = "within" if now / then <= MAX_SHARE else "OVER"
    print(
        f"{kind:14} {size:>10,} notes {now:7.1f} s, {now / then:.2f} of the first release's {then:.1f} s  {verdict}"
    )
    return now / then <= MAX_SHARE


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [10_000, 100_000]
    sys.exit(
        not all([check_memory(sizes), *(check_time(kind, sizes[-1]) for kind in ("sqlite", "postgres"))])
    )
