"""Peak memory and time of `import` and `export` as the file grows. Give other sizes as arguments."""

import json
import os
import random
import subprocess
import sys
import time

from bench.harness import NAFUDA, sample_text, scratch_project

MAX_GROWTH = 1.5  # of peak memory, from the smallest size to the largest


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


def main(sizes):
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


if __name__ == "__main__":
    sys.exit(not main([int(size) for size in sys.argv[1:]] or [10_000, 100_000]))
