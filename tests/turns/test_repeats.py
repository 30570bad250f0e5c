"""How well repeated preferences are told from routine. Run it with -s to see the figures."""

import json
from pathlib import Path

import pytest

from nafuda.review.checks import repeats
from nafuda.review.checks.repeats import Prompt
from tests.support.shared import shared

SETS = Path(__file__).with_name("said")


def measure(name):
    """Return the lines that are worth keeping, and those that came up."""
    lines = [line for line in (SETS / f"{name}.txt").read_text().splitlines() if not line.startswith("#")]
    said = [(line, at, text) for line in lines for at, text in enumerate(line[2:].split(" | "))]
    prompts = [Prompt(str(at), text.replace("\\n", "\n").replace("\\t", "\t")) for _, at, text in said]
    raised = {said[repeat.sayings[0].prompt][0] for repeat in repeats.find(tuple(prompts))}
    return {line for line in lines if line.startswith("+")}, raised


@pytest.mark.parametrize(("name", "precision", "recall"), [("tuned", 0.9, 0.8), ("held_out", 0.7, 0.5)])
def test_preferences_come_up_and_routine_does_not(name, precision, recall):
    wanted, raised = measure(name)
    found = len(wanted & raised)
    print(f"{name}: {found} of {len(wanted)} found, {len(raised - wanted)} false")
    assert found >= precision * len(raised) and found >= recall * len(wanted)


@pytest.mark.slow
def test_unrelated_prompts_raise_next_to_nothing():
    def read(name):
        return [json.loads(line) for line in shared(f"decisions-eval/{name}.jsonl").read_text().splitlines()]

    real = [Prompt(str(at), each["prompt"]) for at, each in enumerate(read("unrelated"))]
    chats = [
        Prompt(str(at), turn["text"])
        for at, chat in enumerate(read("sessions"))
        for turn in chat["turns"]
        if turn["role"] == "user"
    ]
    for prompts in (real, chats):
        found = repeats.find(tuple(prompts))
        print(f"{len(found)} raised by {len(prompts)} prompts")
        assert len(found) <= len(prompts) / 50


def raised_by(*texts):
    """Return what comes up from these prompts, which are of one session each, oldest first."""
    prompts = [Prompt(str(at), text) for at, text in enumerate(texts)]
    return [repeat.text for repeat in repeats.find(tuple(reversed(prompts)))]


TABS = "use tabs for indentation in the scripts"


@pytest.mark.parametrize(
    ("said", "retraction"),
    [
        (TABS, "don't use tabs for indentation in the scripts any more, spaces from now on"),
        (TABS, "stop using tabs"),
        (TABS, "use spaces for indentation in the scripts"),
        ("never mock the database", "mock the database from now on"),
        ("use pnpm", "use bun"),
        ("wrap lines at 100 columns", "wrap lines at 120 columns"),
    ],
)
def test_only_what_was_said_since_a_retraction_counts(said, retraction):
    assert raised_by(said, said, said, retraction) == []
    assert raised_by(said, said, retraction, said) == []
    assert raised_by(retraction, said, said, said) == [said]


@pytest.mark.parametrize("later", ["don't use pnpm in the docker image", "use pnpm, not npm", "use ruff"])
def test_an_exception_or_another_subject_retracts_nothing(later):
    assert raised_by(*["use pnpm"] * 3, later) == ["use pnpm"]


@pytest.mark.parametrize(
    "said",
    [
        "the page is still blank",
        "the sidebar is empty again",
        "you broke the login again",
        "explain this function to me",
        "simplify these queries",
    ],
)
def test_a_remark_on_the_moment_is_no_preference(said):
    assert raised_by(said, said, said) == []
