import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nafuda.base.stemmer import stem
from nafuda.base.words import MAX_WORD_CHARS, parts, terms, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Café, STRASSE Straße ＡＢＣ", "cafe strasse strasse abc"),
        ("parseHTTPHeader", "parse http header parsehttpheader"),
        ("src/user_id.py", "src user id userid py srcuseridpy"),
        ("the user's APIs don't", "the user apis dont"),
        ("C++ or C#?", "cpp or csharp"),
        ("本番のDB移行。ｶﾞｲﾄﾞ", "本番 番の db 移行 ガイ イド"),
        ("배포는 猫", "배포 포는 猫"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ('"a" OR b* -- ...', "a or b"),
    ],
)
def test_text_is_split_and_folded(text, expected):
    assert words(text) == expected.split()


def test_parts_leave_out_the_wholes_and_terms_the_stop_words():
    assert parts("the user_ids") == ["the", "user", "ids"]
    assert terms("the user_ids") == ["user", "id", "userid"]


@pytest.mark.parametrize(
    "family",
    [
        "deploy deploys deployed deploying deployment",
        "migrate migrated migration migrations",
        "query queries queried",
        "add added adding",
        "run runs running",
        "pdf pdfs",
    ],
)
def test_forms_of_a_word_share_a_stem(family):
    assert len({stem(word) for word in family.split()}) == 1


def test_unrelated_words_keep_their_own_stems():
    assert len({stem(word) for word in ("news", "new", "hoping", "hopping", "dns", "dn")}) == 6


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text() | st.text("aeysY'_-.gind"))
def test_no_word_is_empty_or_could_be_search_syntax(text):
    for word in words(text) + terms(text):
        assert 0 < len(word) <= MAX_WORD_CHARS
        assert not any(letter.isspace() or (letter.isascii() and not letter.isalnum()) for letter in word)
