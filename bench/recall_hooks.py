"""The time of a prompt that recalls, and of a turn's end, with 100,000 turns stored.

python -m bench.recall_hooks [TURNS]

The turns are made of words from the docstrings and comments of Python's standard library, a module to a session, so
that words are as common, and subjects as clustered, as in real technical prose.
"""

import random
import re
import sys
import sysconfig
from pathlib import Path

from bench import harness
from bench.hooks import hook
from nafuda.backend.connection import connect
from nafuda.base import clock
from nafuda.base.authors import PERSON
from nafuda.base.text import new_id
from nafuda.memory import scopes
from nafuda.store import agents, indexing, turns

TURNS_IN_SESSION = 10
ROUNDS = 41
LIMITS = {"cold": {}, "warm": {"prompt that recalls": 3.5, "long prompt that recalls": 3.5, "turn end": 2.8}}


def load_subjects():
    """The words of the prose in each module of the standard library that has much."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    prose = (re.findall(r'(?s)""".*?"""|# [^\n]*', file.read_text("utf-8", "replace")) for file in files)
    subjects = (re.sub('["#]', "", " ".join(found)).split() for found in prose)
    return [words for words in subjects if len(words) > 1000]


def sample_turn(chance, words):
    """A prompt of about 15 words, and an answer of about 100 that goes on from it."""
    asked, answered = (min(int(chance.lognormvariate(mean, 0.7)) + 2, 450) for mean in (2.5, 4.4))
    start = chance.randrange(len(words) - asked - answered)
    return " ".join(words[start : start + asked]), " ".join(words[start + asked : start + asked + answered])


def fill(count, subjects):
    """Store turns in bulk, as an import would."""
    chance, now = random.Random(0), clock.now()
    with connect() as backend, backend.db.transaction(write=True):
        db, project = backend.db, backend.db.value("SELECT id FROM projects")
        agent = agents.list_by_project(db, project)[0]
        for number in range(count):
            if number % TURNS_IN_SESSION == 0:
                session, words = f"past{number}", chance.choice(subjects)
            said_at = clock.shift(now, (number - count) * 60)
            turn = turns.Turn(
                new_id("t"), agent.id, session, PERSON, said_at, now, *sample_turn(chance, words)
            )
            turns.insert(db, project, scopes.of_turns(agent, ""), turn.replace(branch="master"))
        indexing.catch_up(db)


def session_events(prefix, subjects, recalls):
    def prompt(words):
        def send(number):
            chance = random.Random(f"{prefix}{words}{number}")
            subject = chance.choice(subjects)
            start = chance.randrange(len(subject) - words)
            text = " ".join(subject[start : start + words])
            recalls.append("# Recalled" in hook("UserPromptSubmit", f"{prefix}{number}", prompt=text))

        return send

    def end(number):
        chance = random.Random(number)
        _, answer = sample_turn(chance, chance.choice(subjects))
        hook("Stop", f"{prefix}{number}", last_assistant_message=answer)

    return {
        "session start": lambda number: hook("SessionStart", f"{prefix}{number}", source="startup"),
        "prompt that recalls": prompt(15),
        "turn end": end,
        "long prompt that recalls": prompt(80),
        "its turn end": end,
    }


def main():
    count, subjects = int(sys.argv[1]) if sys.argv[1:] else 100_000, load_subjects()
    with harness.scratch_project():
        fill(count, subjects)
        print(f"{count:,} turns")
        within = True
        for path in harness.cold_and_warm():
            recalls = []
            times = harness.medians(session_events(path, subjects, recalls), rounds=ROUNDS)
            within &= harness.report(times, LIMITS[path])
            print(f"{sum(recalls)} of {len(recalls)} prompts recalled something")
        return within


if __name__ == "__main__":
    sys.exit(not main())
