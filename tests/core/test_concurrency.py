import random
import subprocess
import sys
import time

import pytest

WRITER = """
import sys, nafuda
name, count = sys.argv[1], int(sys.argv[2])
with nafuda.open(agent="main") as me:
    print("ready", flush=True)
    sys.stdin.readline()
    for number in range(count):
        try:
            print(me.remember(f"note {number} of writer {name}", key=f"{name}-{number}").key, flush=True)
        except nafuda.ShelfFull:
            pass
"""


def writers(names, count):
    """Processes that all begin to write at the same moment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", WRITER, name, str(count)], **pipes) for name in names
    ]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * len(processes)
    for process in processes:
        process.stdin.close()
    return processes


def acknowledged(processes):
    keys = {line.strip() for process in processes for line in process.stdout if line.endswith("\n")}
    for process in processes:
        process.stdout.close()
        process.wait()
    return keys


def facts(project):
    return next(section for section in project.json("brief")["sections"] if section["name"] == "facts")


@pytest.mark.slow
def test_concurrent_writers_lose_nothing_and_one_gets_the_last_place(project):
    project.configure("[ceilings]\nfacts = 9000")
    processes = writers("abcd", 25)
    assert len(acknowledged(processes)) == len(project.json("notes")) == 100
    assert {process.returncode for process in processes} == {0}

    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text().replace("9000", str(facts(project)["bytes"] + 60)))
    project.json("approve", "--yes")
    assert len(acknowledged(writers("yz", 1))) == 1


@pytest.mark.slow
def test_writers_killed_at_random_lose_no_acknowledged_note_and_overfill_no_shelf(project):
    project.configure('[when_full]\nfacts = "roll"')
    chance, keys = random.Random(8), set()
    for names in ("abcdefgh", "ijklmnop"):
        processes = writers(names, 10**6)
        keys.add(processes[0].stdout.readline().strip())
        for process in chance.sample(processes, len(processes)):
            time.sleep(chance.uniform(0, 0.15))
            process.kill()
        keys |= acknowledged(processes)
        assert facts(project)["bytes"] <= 2200
    assert keys <= {note["key"] for note in project.json("notes", "--all")}
