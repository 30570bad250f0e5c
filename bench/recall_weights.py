"""Fit recall's weights, and score each conversation with weights that were fitted to the others.

    python -m bench.recall_weights [FOLDER]

The fit is a softmax regression: it makes the evidence likely among the results of each question. The weights by words
come first. Those that differ with the model are then fitted with the rest held still. It needs the `semantic` extra.
"""

import json
import os
from statistics import mean
from typing import NamedTuple
from unittest import mock

import numpy

import nafuda
from bench.recall_quality import chosen_folder, imported
from nafuda.memory.recall import scoring

NAMES = scoring.Signals._fields
BY_WORDS = [name for name in NAMES[: NAMES.index("has_every_word")] if "meaning" not in name]
WITH_MEANING = ["words", "passage", "session", "meaning", "passage_meaning"]
SHRINKAGE, STEPS, STRIDE = 3e-4, 20, 0.5


class Case(NamedTuple):
    conversation: str
    signals: numpy.ndarray  # a row for each result
    evidence: numpy.ndarray  # each result's share of the question's evidence


def cases(root, talk):
    notes = map(json.loads, talk.notes.read_text("utf-8").splitlines())
    keys = {(note["session"], " ".join(note["text"].split())): note["key"] for note in notes}
    with nafuda.open(root, agent=talk.name) as me:
        for question in talk.questions:
            with mock.patch.object(scoring, "Scorer", wraps=scoring.Scorer) as made:
                me.recall(question["question"])
            field, evidence = scoring.Scorer(*made.call_args.args), question["evidence"]
            results = field.results()
            found = [keys[match.note.thread, " ".join(match.note.opening.split())] for match in results]
            signals = numpy.array([field.signals(match) for match in results], float).reshape(-1, len(NAMES))
            yield Case(
                talk.name, signals, numpy.array([evidence.count(key) / len(evidence) for key in found])
            )


def fitted(cases, names, start):
    """Newton's method, from nought for the named weights."""
    free, weights = [NAMES.index(name) for name in names], numpy.array(start, float)
    weights[free] = 0
    cases = [case for case in cases if case.evidence.any()]
    for _ in range(STEPS):
        slope, curve = SHRINKAGE * len(cases) * weights[free], SHRINKAGE * len(cases) * numpy.eye(len(free))
        for _, signals, evidence in cases:
            chance = numpy.exp(signals @ weights)
            chance /= chance.sum()
            centred = signals[:, free] - chance @ signals[:, free]
            slope -= evidence @ centred
            curve += evidence.sum() * (centred.T * chance) @ centred
        weights[free] -= STRIDE * numpy.linalg.solve(curve, slope)
    return weights


def both_fitted(by_words, with_meaning, *, without=None):
    first = fitted([case for case in by_words if case.conversation != without], BY_WORDS, scoring.BY_WORDS)
    return first, fitted([case for case in with_meaning if case.conversation != without], WITH_MEANING, first)


def main():
    with imported(chosen_folder()) as (root, talks):
        modes = {}
        for mode in ("off", "on"):
            os.environ["NAFUDA_SEMANTIC"] = mode
            modes[mode] = [case for talk in talks for case in cases(root, talk)]
    left_out = {talk.name: both_fitted(*modes.values(), without=talk.name) for talk in talks}
    of_all = both_fitted(*modes.values())
    for number, (mode, names) in enumerate(zip(modes, (BY_WORDS, WITH_MEANING), strict=True)):
        score = mean(
            evidence[numpy.argsort(-signals @ left_out[conversation][number])[:10]].sum()
            for conversation, signals, evidence in modes[mode]
        )
        print(f"semantic {mode:3}  R@10 {score:.3f}, leaving one conversation out")
        print(*(f"  {name}={of_all[number][NAMES.index(name)]:.1f}" for name in names), sep="\n")


if __name__ == "__main__":
    main()
