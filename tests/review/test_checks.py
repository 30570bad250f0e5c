import pytest

from nafuda.review import queue
from nafuda.review import workflows as review_workflows
from nafuda.review.checks import Flag, temporary
from nafuda.review.checks.claims import parse_claim
from nafuda.review.items import Reason, reason_key


def check_shouting(batch):
    for entry in batch.entries:
        if entry.text.isupper():
            yield Flag(
                entry, Reason("shouting", "It is in capitals.", 0.5, reason_key("shouting", entry.ref))
            )


def test_a_new_check_is_ranked_and_waived_like_the_others(project, backend, monkeypatch):
    monkeypatch.setattr(queue, "CHECKS", (*queue.CHECKS, check_shouting))
    main = project.open("main")
    main.remember("ORDERS USE INTEGER CENTS", key="loud")
    main.remember("The sandbox is down right now", key="sandbox")

    first, second = review_workflows.queue(backend)
    assert (first.entry.note.key, [reason.kind for reason in second.reasons]) == ("sandbox", ["shouting"])
    review_workflows.keep(backend, second.entry.ref)
    assert [item.entry.note.key for item in review_workflows.queue(backend)] == ["sandbox"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("Use the old client until Friday", "until friday"),
        ("The mirror is acting up", "is acting up"),
        ("The runner crashed again, so use the other", "crashed"),
        ("とりあえず旧APIを使う", "とりあえず"),
        ("If the queue is long, drain it", ""),
    ],
)
def test_the_word_lists_reach_the_patterns(text, phrase):
    evidence = temporary.score_text(text)
    assert (evidence.phrase, evidence.confidence >= temporary.MIN_CONFIDENCE) == (phrase, bool(phrase))


@pytest.mark.parametrize(
    ("one", "other"),
    [("60 seconds", "a minute"), ("500 ms", "half a second"), ("two days", "48h"), ("月曜日", "Monday")],
)
def test_two_spellings_of_a_value_mean_the_same(one, other):
    assert parse_claim(one).words.keys() == parse_claim(other).words.keys()
