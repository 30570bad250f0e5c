from concurrent.futures import ThreadPoolExecutor

import pytest

from nafuda.base.stemmer import stem, strip_inflection


@pytest.mark.parametrize(
    "family",
    [
        "story stories",
        "release releases released releasing",
        "add added",
        "stop stopped",
        "pdf pdfs",
        "optimize optimizes optimized optimizing",
        "activity activities",
        "install installs installed",
        "weakness weaknesses",
        "tie ties tied tying",
        "css csses",
    ],
)
def test_plurals_and_tenses_lose_their_inflection(family):
    assert len({strip_inflection(word) for word in family.split()}) == 1


def test_only_the_search_stem_drops_other_suffixes():
    assert stem("production") == stem("products")
    assert strip_inflection("production") != strip_inflection("products")


@pytest.mark.parametrize("word", ["sha256sums", "копии", "größes", "is"])
def test_a_word_that_is_not_plain_english_is_left_alone(word):
    assert stem(word) == strip_inflection(word) == word


def test_an_acronym_has_the_stem_of_its_plural():
    assert [stem("pdfs"), stem("csses")] == ["pdf", "css"]


def test_threads_can_stem_at_once():
    roots = [f"{first}{second}ork" for first in "bcdfg" for second in "hlrw"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(stem, [f"{root}ing" for root in roots])) == roots
