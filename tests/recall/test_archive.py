"""Recall over imported archives: journals, crowds of like notes, and a public test set."""

import json

import pytest

from bench import recall_quality
from nafuda.memory.recall.query import MAX_FETCHED
from tests.support.shared import shared


def archive(project, notes, agent="main"):
    file = project.write("archive.jsonl", "".join(json.dumps(note) + "\n" for note in notes))
    project.json("import", file, "--format", "notes", "--agent", agent)
    return project.open(agent)


def keys(notes):
    return [note.key for note in notes]


def talk(kind):
    said = {
        "hello": ("Ann", "Morning"),
        "question": ("Bo", "Which queue did we choose?"),
        "answer": ("Ann", "Redis, since it is there already"),
        "aside": ("Bo", "Lunch is at noon"),
    }
    return [{"key": k, "author": a, "text": t, "kind": kind, "session": "s1"} for k, (a, t) in said.items()]


def test_in_a_journal_a_question_leads_to_its_answer(project):
    assert set(keys(archive(project, talk("journal")).recall("queue"))) == {"question", "answer"}


def test_in_a_journal_the_words_of_a_passage_count_together(project):
    said = ["The importer is new", "Coffee", "Lunch", "Tea", "It crashed on start"]
    notes = [{"key": f"n{n}", "text": text, "session": "s1"} for n, text in enumerate(said)]
    notes += [
        {"text": "Tea", "session": "s2"},
        {"key": "other", "text": "It crashed on start", "session": "s2"},
    ]
    found = keys(archive(project, [note | {"kind": "journal"} for note in notes]).recall("importer crashed"))

    assert found == ["n0", "n4", "other"]


def test_facts_get_no_credit_from_their_neighbours(project):
    assert keys(archive(project, talk("fact")).recall("Ann queue")) == ["question"]


@pytest.mark.slow
def test_old_notes_are_found_under_a_crowd_of_newer_ones(project):
    project.open("main").remember("Never deploy late", key="live")
    crowd = [
        {"text": f"{('deploy', 'rollback')[n % 2]} run {n}", "kind": "journal"}
        for n in range(3 * MAX_FETCHED)
    ]
    old = {"key": "both", "text": "A deploy needs a rollback", "kind": "journal"}
    me = archive(project, [old, *crowd])

    assert keys(me.recall("deploy rollback"))[0] == "both"
    assert "live" in keys(me.recall("deploy", limit=100))
    assert len(me.recall("run", limit=1000)) == 1000


@pytest.mark.slow
def test_another_agents_archive_changes_nothing(project):
    me = archive(project, [{"key": "a", "text": "Deploy slowly"}, {"key": "b", "text": "Rollback quickly"}])
    before = me.recall("deploy rollback")
    project.add_agent("busy")
    archive(project, ({"text": f"rollback {n}", "kind": "journal"} for n in range(MAX_FETCHED + 1)), "busy")

    assert me.recall("deploy rollback") == before
    assert len(before) == 2


@pytest.mark.slow
def test_most_evidence_for_questions_about_a_long_conversation_is_in_the_first_ten(project):
    """bench.recall_quality measures all five."""
    conversation = next(iter(recall_quality.conversations(shared("recall-eval"))))
    project.json("import", conversation.notes, "--format", "notes")

    scores = list(recall_quality.scores(project.open("main"), conversation.questions))

    assert len(scores) > 100
    assert sum(scores) / len(scores) >= 0.80
