"""Peak memory and time of importing transcripts, as many files and as one. Give other sizes in MB as arguments.

The transcripts are Claude Code's. A turn has a prompt, four tool calls with their output, and an answer: about 27 kB.
"""

import json
import os
import random
import sys
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench.harness import sample_text, scratch_project
from bench.imports import MAX_GROWTH, measure

TURNS_IN_FILE = {"many files": 20, "one file": sys.maxsize}
START = datetime(2026, 1, 1, tzinfo=UTC)


def turn_records(chance, session, number):
    def record(kind, content, **message):
        time = (START + timedelta(minutes=number)).isoformat()
        common = {"uuid": str(uuid.uuid4()), "sessionId": session, "timestamp": time, "cwd": os.getcwd()}
        return {"type": kind, "message": {"role": kind, "content": content, **message}, **common}

    yield record("user", sample_text(chance))
    for call in range(4):
        use = {"type": "tool_use", "id": str(call), "name": "Edit", "input": {"file_path": f"src/{call}.py"}}
        yield record("assistant", [use], stop_reason="tool_use")
        yield record("user", [{"type": "tool_result", "tool_use_id": str(call), "content": "a line\n" * 700}])
    answer = " ".join(sample_text(chance) for _ in range(8))
    yield record("assistant", [{"type": "text", "text": answer}], stop_reason="end_turn")


def write_transcripts(folder, megabytes, turns_in_file):
    """Return the number of turns written."""
    folder.mkdir()
    chance, written, number = random.Random(0), 0, 0
    while written < megabytes * 10**6:
        session = str(uuid.UUID(int=number // turns_in_file))
        with open(folder / f"{session}.jsonl", "a") as file:
            written += sum(
                file.write(json.dumps(each) + "\n") for each in turn_records(chance, session, number)
            )
        number += 1
    return number


def main(sizes):
    growth = {}
    for shape, turns_in_file in TURNS_IN_FILE.items():
        peaks = {"import": [], "import again": []}
        for size in sizes:
            with scratch_project():
                turns = write_transcripts(Path("transcripts"), size, turns_in_file)
                for name, measured in peaks.items():
                    peak, seconds = measure("import", "transcripts")
                    measured.append(peak)
                    print(
                        f"{shape:10} {name:12} {size:5,} MB {turns:7,} turns {peak:7.1f} MiB {seconds:7.1f} s",
                        flush=True,
                    )
        growth |= {f"{shape:10} {name:12}": measured[-1] / measured[0] for name, measured in peaks.items()}
    for name, ratio in growth.items():
        print(f"{name} {ratio:.2f} x the memory  {'within' if ratio <= MAX_GROWTH else 'OVER'} {MAX_GROWTH}")
    return max(growth.values()) <= MAX_GROWTH


if __name__ == "__main__":
    sys.exit(not main([int(size) for size in sys.argv[1:]] or [50, 500]))
