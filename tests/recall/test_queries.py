"""What a query finds, and that it finds nothing else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

NOTES = {
    "japanese": "本番では移行の前に必ずバックアップを取る",
    "chinese": "部署前先备份数据库",
    "korean": "배포는 금요일에 하지 않는다",
    "check": "設定のチェック 🏷",
    "cents": "Orders use integer cents",
    "code": "Call get_user_by_id in src/api/accounts.py",
    "users": "A user may have several carts",
    "hamlet": "To be or not to be",
    "login": "Authentication goes through the Café gateway",
    "domain": "We bought the domain from a reseller",
    "freeze": "The code freeze starts on 2027-04-15",
    "ticket-4471": "Refunds are slow",
}


@pytest.fixture
def me(project):
    me = project.open("main")
    for key, text in NOTES.items():
        me.remember(text, key=key)
    return me


def keys(notes):
    return [note.key for note in notes]


def found(me, expected):
    return {query: " ".join(keys(me.recall(query))) for query in expected}


def test_text_without_spaces_finds_its_own_note_and_no_other(me):
    expected = {"移行": "japanese", "バックアップ": "japanese", "备份": "chinese", "배포": "korean"}
    expected |= {"库": "chinese", "移": "japanese", "배포를": "korean", "ﾊﾞｯｸｱｯﾌﾟ": "japanese"}
    assert found(me, expected) == expected


def test_words_are_found_in_their_other_forms(me):
    expected = {"ordering": "cents", "CAFE": "login", "buy": "domain", "auth": "login", "🏷": "check"}
    assert found(me, expected) == expected


def test_a_word_that_no_note_holds_is_found_with_another_ending(me):
    me.remember("Резервные копии базы делаются ночью", key="russian")
    expected = {"резервная копия": "russian", "база": "russian", "копилка": ""}
    assert found(me, expected) == expected


def test_a_hash_is_found_at_any_length(me):
    me.remember("Commit 9d6f482ab0c1 broke the build", key="hash")
    expected = {"9d6f482": "hash", "9d6f482ab0c177d03b5c": "hash", "9d6f483": "", "447": ""}
    assert found(me, expected) == expected


def test_code_names_and_paths_are_found_whole_and_by_their_parts(me):
    expected = dict.fromkeys(("get_user_by_id", "getUserById", "src/api/accounts.py", "accounts.py"), "code")
    assert found(me, expected) == expected
    assert set(keys(me.recall("user"))) == {"code", "users"}


def test_a_key_finds_its_note_first(me):
    made = me.remember("Webhooks are retried twice")
    me.remember("Cents, cents and cents again", key="other")

    assert keys(me.recall("cents")) == ["cents", "other"]
    assert keys(me.recall("4471")) == ["ticket-4471"]
    assert keys(me.recall(made.key)) == [made.key]


def test_stop_words_count_only_when_there_is_nothing_else(me):
    assert keys(me.recall("to be or not to be")) == ["hamlet"]
    assert keys(me.recall("what is to be the reseller")) == ["domain"]


def test_a_query_that_matches_nothing_finds_nothing(me):
    expected = dict.fromkeys(("zeppelin", "main zeppelin", "???", "猫", "1999-19-45"), "")
    assert found(me, expected) == expected


def test_search_syntax_is_plain_text(me):
    queries = (
        '"integer',
        "integer*",
        "NOT integer",
        "-integer",
        "text:integer",
        "NEAR(integer)",
        "integer & !",
    )
    expected = dict.fromkeys((*queries, "integer'); --", "^integer\0", "integer \ud800"), "cents")
    assert found(me, expected) == expected


@pytest.mark.slow
def test_any_text_finds_the_note_that_holds_it(project):
    me = project.open("main")

    @settings(max_examples=40)
    @given(st.text(st.characters(categories=("L", "M", "N", "P", "S", "Zs")), min_size=1, max_size=20))
    def check(text):
        note = me.remember(f"x {text}", key="any")
        assert note.id in [each.id for each in me.recall(note.text)]
        me.recall(f"{text}.")

    check()


def test_the_longest_query_is_answered(me):
    query = "reseller " + " ".join(f"w{number}" for number in range(10_000))
    assert keys(me.recall(query)) == ["domain"]


def test_a_note_with_more_of_the_query_comes_first(me):
    me.remember("The gateway times out", key="partly")
    assert keys(me.recall("authentication gateway")) == ["login", "partly"]
    assert keys(me.recall("authentication gateway", limit=1)) == ["login"]


def test_a_long_note_with_every_word_beats_a_short_one_with_the_rarest(project):
    me = project.open("main")
    for number in range(20):
        me.remember(f"Printer {number} works", kind="journal")
    me.remember("The printer password is in the folder. " + "More detail. " * 60, key="long")
    me.remember("Rotate the password", key="short")

    assert keys(me.recall("printer password", limit=2)) == ["long", "short"]


def test_a_plain_note_with_every_word_beats_a_detailed_one_with_most(me):
    me.remember("The nightly export job is slow", key="exact")
    me.remember("Yesterday the nightly export job on `db-2` failed", key="detailed")

    assert keys(me.recall("slow nightly export job")) == ["exact", "detailed", "ticket-4471"]


@pytest.mark.parametrize(
    "when", ["2027-03-01", "on 1st March 2027", "March 1, 2027", "in March", "Mar 2027", "3月1日"]
)
def test_a_date_prefers_the_notes_written_then(project, clock, when):
    me = project.open()
    me.remember("The deploy failed", key="then")
    clock.advance(days=60)
    me.remember("The deploy worked", key="now")

    assert keys(me.recall("deploy")) == ["now", "then"]
    assert keys(me.recall(f"deploy {when}")) == ["then", "now"]


def test_the_day_itself_comes_before_the_week_after(project, clock):
    me = project.open()
    me.remember("The deploy failed", key="then")
    clock.advance(days=2)
    me.remember("The deploy worked", key="after")

    assert keys(me.recall("deploy 2027-03-01")) == ["then", "after"]


def test_a_day_alone_finds_what_was_written_on_it(project, clock):
    me = project.open("main")
    me.remember("Moved the queue", key="before")
    clock.advance(days=1)
    me.remember("Renamed the worker", key="after")

    assert keys(me.recall("what happened yesterday?")) == ["before"]
    assert keys(me.recall("worker today")) == ["after"]
    assert me.recall("staging is broken today") == []


def test_naming_an_author_prefers_their_notes_and_adds_none(project):
    api, web = project.add_agent("api"), project.add_agent("web")
    api.remember("The timeout is 5 seconds", key="theirs", at="project")
    api.remember("Lunch is at noon", key="unrelated", at="project")
    web.remember("The timeout is 9 seconds", key="mine")

    assert keys(web.recall("timeout")) == ["mine", "theirs"]
    assert keys(web.recall("what timeout did api choose?")) == ["theirs", "mine"]
    assert set(keys(web.recall("api"))) == {"theirs", "unrelated"}
