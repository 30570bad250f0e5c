"""R@10: the share of a question's evidence among recall's first ten notes, by words alone and with the model.

    python -m bench.recall_quality [FOLDER]

The default folder, ../shared/recall-eval, holds five conversations of LoCoMo (Maharana et al., 2024) as notes,
with its authors' questions and evidence labels. The weights were chosen on these five, so expect less of others.
"""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import nafuda
from bench.harness import NAFUDA, run, scratch_project

DEFAULT_FOLDER = Path(__file__).parents[2] / "shared" / "recall-eval"
LEAST = {"off": 0.78, "on": 0.80}


class Conversation(NamedTuple):
    name: str
    notes: Path
    questions: list[dict]


def conversations(folder):
    for notes in sorted(folder.glob("*.notes.jsonl")):
        name = notes.name.partition(".")[0]
        lines = (folder / f"{name}.questions.jsonl").read_text("utf-8").splitlines()
        yield Conversation(name, notes, [json.loads(line) for line in lines])


def scores(me, questions):
    for question in questions:
        found = {note.key for note in me.recall(question["question"], limit=10)}
        yield mean(key in found for key in question["evidence"])


def chosen_folder():
    return Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_FOLDER


@contextmanager
def imported(folder):
    """A scratch project with an agent for each conversation, and the conversations."""
    talks = list(conversations(folder.resolve()))
    if not talks:
        raise SystemExit(f"{folder} holds no *.notes.jsonl.")
    # The model comes through the user's own hub settings and cache.
    hub = {"HF_HOME": os.path.expanduser("~/.cache/huggingface")}
    hub |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    with scratch_project() as root:
        os.environ.update(hub)
        for talk in talks:
            run(NAFUDA, "agent", "add", talk.name, "--role", "listener", "--purpose", "Remember a talk")
            run(NAFUDA, "import", talk.notes, "--format", "notes", "--agent", talk.name)
        yield root, talks


def main():
    within = True
    with imported(chosen_folder()) as (root, talks):
        for mode, least in LEAST.items():
            os.environ["NAFUDA_SEMANTIC"] = mode
            each = []
            for talk in talks:
                with nafuda.open(root, agent=talk.name) as me:
                    each.append(list(scores(me, talk.questions)))
            overall = mean(score for some in each for score in some)
            print(
                f"semantic {mode:3}  R@10 {overall:.3f}  ({', '.join(f'{mean(some):.3f}' for some in each)})"
            )
            within &= overall >= least
    return within


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
