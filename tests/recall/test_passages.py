import pytest

from nafuda.base.text import size
from nafuda.memory.recall.passages import excerpt

FILLER = "The build went through without any trouble. " * 30


def test_a_short_text_is_given_whole_on_one_line():
    assert excerpt("# Use pnpm\n\nnot npm", "deploy", 100) == "# Use pnpm not npm"


def test_a_long_text_is_cut_to_the_sentences_that_hold_the_query():
    text = f"{FILLER}Refunds are rounded down.\nNever up. {FILLER}"
    assert excerpt(text, "how do we round a refund", 80).startswith("…Refunds are rounded down. Never up.")


def test_a_text_without_the_query_is_cut_to_its_start():
    assert excerpt(FILLER, "refund", 20) == "The build went th…"


@pytest.mark.parametrize("text", ["x" * 900 + " 返金 " + "y " * 900, "天気がいい" * 200 + "返金は切り捨て"])
def test_a_text_without_sentences_is_cut_too(text):
    found = excerpt(text, "返金", 200)
    assert "返金" in found
    assert size(found) <= 200
