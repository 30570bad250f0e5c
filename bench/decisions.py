"""Whether a past decision comes back unasked, and nothing else does.

    python -m bench.decisions [FOLDER]

The default folder, ../shared/decisions-eval, holds chats and bug reports of sde-bench (Vectorize), and prompts of
SWE-Together from other projects. Its README gives the method. decisions.toml is a second, model-written set.
The thresholds were chosen with both in view, so expect less of others.
"""

import json
import re
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

from bench.harness import scratch_project
from tests.support.project import Project

DEFAULT_FOLDER = Path(__file__).parents[2] / "shared" / "decisions-eval"
# The position of the chat that each amendment amends. It lacks the case's patterns, but is one of its own chats.
AMENDED = {"dedupe-amended": 105, "overage-amended": 60, "retryjitter-amended": 3}


class Results(NamedTuple):
    """The prompts, or the ids of the cases, that went wrong."""

    missed: list[str]
    false: list[str]
    near_misses: list[str]


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def to_turns(chat):
    """Each prompt of a chat with the answers after it, joined."""
    turns = []
    for message in chat["turns"]:
        if message["role"] == "user":
            turns.append([message["text"], ""])
        else:
            turns[-1][1] += f"{message['text']}\n\n"
    return turns


def play(project, turns):
    session = project.session()
    session.start()
    for prompt, answer, *files in turns:
        session.prompt(prompt)
        if files:
            session.edit(*files)
        session.answer(answer)
    session.end()
    return session


def play_all(project, chats):
    return [play(project, chat).id for chat in chats]


def probe(project, prompt):
    """What the prompt hook adds in a new session, which is then erased."""
    session = project.session()
    session.start()
    added = session.prompt(prompt).context
    erase(project, session.id)
    return added


def erase(project, session):
    project.json("forget", session, "--session")


def holds(case, text):
    return all(re.search(pattern, text, re.IGNORECASE) for pattern in case["patterns"])


def measure_public(project, folder, store=play_all):
    """`store` puts chats into the project, and returns their sessions' ids."""
    chats = [to_turns(chat) for chat in read_lines(folder / "sessions.jsonl")]
    cases = read_lines(folder / "cases.jsonl")
    sessions = store(project, chats)
    missed = [case["id"] for case in cases if not holds(case, probe(project, case["prompt"]))]
    unrelated = [line["prompt"] for line in read_lines(folder / "unrelated.jsonl")]
    false = [prompt for prompt in unrelated if probe(project, prompt)]
    near_misses = []
    for case in cases:
        own = [
            number
            for number, chat in enumerate(chats)
            if number == AMENDED.get(case["id"]) or holds(case, " ".join(map(" ".join, chat)))
        ]
        for number in own:
            erase(project, sessions[number])
        near_misses += [case["id"]] if probe(project, case["prompt"]) else []
        store(project, [chats[number] for number in own])
    return Results(missed, false, near_misses), len(cases), len(unrelated)


def measure_own(project):
    given = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for turns in given["sessions"]:
        play(project, turns)
    missed = [case["prompt"] for case in given["cases"] if not holds(case, probe(project, case["prompt"]))]
    false = [prompt for prompt in given["quiet"] if probe(project, prompt)]
    return Results(missed, false, []), len(given["cases"]), len(given["quiet"])


def is_good_enough(results, unrelated):
    return (
        len(results.missed) <= 1
        and AMENDED.keys().isdisjoint(results.missed)
        and len(results.false) <= 0.03 * unrelated
        and len(results.near_misses) <= 3
    )


def report(name, results, cases, unrelated):
    print(
        f"{name}: found {cases - len(results.missed)} of {cases}, false {len(results.false)} of {unrelated}"
    )
    for kind, prompts in results._asdict().items():
        for prompt in prompts:
            print(f"  {kind}: {prompt[:90]!r}")


def main():
    folder = Path(sys.argv[1]).resolve() if sys.argv[1:] else DEFAULT_FOLDER
    with scratch_project() as root:
        report("decisions.toml", *measure_own(Project(root)))
    with scratch_project() as root:
        results, cases, unrelated = measure_public(Project(root), folder)
    report(folder.name, results, cases, unrelated)
    print(f"near misses answered: {len(results.near_misses)} of {cases}")
    return is_good_enough(results, unrelated)


if __name__ == "__main__":
    sys.exit(not main())
