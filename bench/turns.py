"""The hooks' time with 100,000 turns stored, as multiples of `python -c pass`. Give another number as an argument.

The turns are sentences of Python's language reference, 20 turns to a session, with the sessions of decisions.toml
among them. The agent also has a full shelf of facts, and has forgotten 100 notes. Each round is a new session.
"""

import json
import os
import random
import re
import sys
import tomllib
import uuid
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics

import nafuda
from bench import harness
from bench.hooks import hook

LIMITS = {"cold": {}, "warm": {"a prompt that recalls": 3.5, "its turn's end": 2.8}}
TURNS_IN_SESSION = 20
DECISIONS = tomllib.loads(Path(__file__).with_name("decisions.toml").read_text("utf-8"))
SENTENCES = re.findall(r"[A-Z][^.]{40,160}\.", " ".join(" ".join(topics.values()).split()))


def sample_answer(chance):
    return " ".join(chance.sample(SENTENCES, 6))


def write_transcript(file, sessions):
    time = datetime.now(UTC) - timedelta(days=80)
    for turns in sessions:
        session = {"sessionId": str(uuid.uuid4()), "cwd": os.getcwd()}
        for turn in turns:
            time += timedelta(seconds=30)
            for role, text in zip(("user", "assistant"), turn, strict=True):
                record = {"type": role, "uuid": str(uuid.uuid4()), "timestamp": time.isoformat(), **session}
                print(json.dumps({**record, "message": {"role": role, "content": text}}), file=file)


def fill(root, count, chance):
    sessions = [
        [(chance.choice(SENTENCES), sample_answer(chance)) for _ in range(TURNS_IN_SESSION)]
        for _ in range(count // TURNS_IN_SESSION)
    ]
    for turns in DECISIONS["sessions"]:
        sessions.insert(chance.randrange(len(sessions)), turns)
    with open("../turns.jsonl", "w") as file:
        write_transcript(file, sessions)
    print(harness.run(harness.NAFUDA, "import", file.name, "--format", "transcript"), end="")
    with nafuda.open(root, agent="main") as me:
        for _ in range(100):
            me.forget(me.remember(harness.sample_text(chance)).id)
        for _ in range(12):
            me.remember(harness.sample_text(chance))


def session_events(path, prompts, chance):
    """The events of one session in order, each a function of the session's number."""

    def recalling(number):
        if "Recalled history" not in hook("UserPromptSubmit", f"{path}{number}", prompt=next(prompts)):
            raise SystemExit("A prompt recalled nothing.")

    def event(name, field, text):
        return lambda number: hook(name, f"{path}{number}", **{field: text()})

    return {
        "session start": event("SessionStart", "source", lambda: "startup"),
        "a prompt that recalls": recalling,
        "its turn's end": event("Stop", "last_assistant_message", lambda: sample_answer(chance)),
        "a prompt on a subject of many turns": event(
            "UserPromptSubmit", "prompt", lambda: chance.choice(SENTENCES)
        ),
    }


def after_a_paste(path):
    def prompt(text):
        return lambda number: hook("UserPromptSubmit", f"{path}-paste{number}", prompt=text)

    return {
        "session start": lambda number: hook("SessionStart", f"{path}-paste{number}", source="startup"),
        "a prompt on no subject": prompt("Go on."),
        "a prompt of 10 MB": prompt("a line of a log\n" * 625_000),
        "the prompt after that": prompt("Go on."),
    }


def main(count=100_000):
    chance, within = random.Random(0), True
    with harness.scratch_project() as root:
        fill(root, count, chance)
        asked = (case["prompt"] for case in DECISIONS["cases"])
        prompts = [
            each for each in asked if "Recalled history" in hook("UserPromptSubmit", each, prompt=each)
        ]
        print(f"{len(prompts)} of {len(DECISIONS['cases'])} prompts on a past decision recall something")
        for path in harness.cold_and_warm():
            seconds = harness.medians(session_events(path, cycle(prompts), chance), rounds=61)
            within &= harness.report(seconds, LIMITS[path])
            harness.report(harness.medians(after_a_paste(path), rounds=11), {})
    return within


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
