import pytest

import nafuda
from tests.support import mcp


def states(agent):
    return {note.key: (note.state, note.reason) for note in agent.notes(all=True)}


def bytes_of_store(home):
    return b"".join(path.read_bytes() for path in (home / "nafuda").rglob("*") if path.is_file())


def test_a_note_past_its_ttl_is_gone_though_it_was_read_daily(project, clock):
    me = project.open("main")
    me.remember("Skip the flaky checkout test", key="flaky", ttl="7d")
    lasting = me.remember("The checkout uses cents", key="cents")
    for _ in range(6):
        clock.advance(days=1)
        assert len(me.recall("checkout")) == 2
    clock.advance(days=2)
    context = project.session().start().context
    assert "flaky" not in context
    assert context.index("You are main") < context.index("not rules") < context.index("[cents 2027-03-01]")
    assert me.recall("checkout") == [lasting.replace(seq=me.notes()[0].seq)]
    assert ("void", "expired") in [(note.state, note.reason) for note in me.recall("flaky", history=True)]
    clock.advance(days=-8)
    assert "flaky" not in me.brief().text


def test_a_lease_lapses_after_its_time_and_three_warnings(project, clock):
    me = project.open("main")
    me.remember("Left alone", key="alone")
    me.remember("Confirmed", key="kept")
    me.remember("Said again", key="again")
    project.json("remember", "A person's word", "--key", "mine")
    for _ in range(5):
        assert "lapse" not in project.session().start().context
    clock.advance(days=45)
    for _ in range(2):
        session = project.session()
        context = session.start().context
        assert "? [alone" in context
        assert "keep those that still hold: alone, kept, again" in context
        session.start("compact")
        me.brief()
    me.keep("kept")
    me.remember("Said again")
    assert "Left alone" in project.session().start().context
    assert "Left alone" not in project.session().start().context
    assert states(me) == {
        "alone": ("archived", "lease lapsed"),
        **dict.fromkeys(("kept", "again", "mine"), ("live", None)),
    }
    assert me.recall("alone")[0].key == "alone"
    assert me.keep("alone").state == "live"


def test_warnings_alone_do_not_end_a_lease(project, clock):
    me = project.open("main")
    me.remember("Left alone")
    clock.advance(days=22)
    for _ in range(5):
        assert "? [" in project.session().start().context
    clock.advance(days=7)
    assert me.notes() == []


def test_a_program_with_no_sessions_is_warned_on_three_days_instead(project, clock):
    me = project.open("main")
    me.remember("Left alone", key="alone")
    clock.advance(days=10)
    me.remember("Written later", key="later")
    clock.advance(days=19)
    for _ in range(4):
        project.json("brief")  # a person's look warns no agent
        clock.advance(days=1)
    for _ in range(3):
        for _ in range(4):
            assert "? [alone" in me.brief().text
        clock.advance(days=1, minutes=1)
    assert states(me) == {"alone": ("archived", "lease lapsed"), "later": ("live", None)}


def test_the_list_of_notes_says_what_will_end_each(project, clock):
    project.write("limits.py", "RETRIES = 3\n")
    project.json("remember", "Lasting")
    project.json("remember", "Retries are three for now", "--ttl", "2d", "--cite", "limits.py:1")
    *_, lasting, _, ends = project.run("notes").out.splitlines()
    assert lasting.endswith("Lasting")
    assert ends.startswith("    until 2027-03-03 ") and ends.endswith(" UTC; cites limits.py:1")


def test_a_span_that_may_mean_months_is_refused(project):
    assert project.run("remember", "The freeze is on", "--ttl", "6M").code == 2


def test_a_text_that_only_looks_empty_replaces_nothing(project):
    project.json("remember", "The port is 8080", "--key", "port")
    assert project.run("remember", "\ufeff\u200b", "--replaces", "port").code == 2


def test_branch_notes_follow_a_branch_that_is_renamed(project):
    project.commit()
    project.git("switch", "--create", "wip")
    me = project.open("main")
    me.remember("The walrus flag is on here", key="flag", at="branch")
    project.write("feature.py", "x = 1\n")
    project.commit()
    project.git("branch", "--move", "walrus")
    assert [note.branch for note in me.notes()] == [note.branch for note in me.recall("flag")] == ["walrus"]
    project.git("switch", "main")
    project.git("merge", "walrus")
    assert states(me) == {"flag": ("archived", "branch merged")}


def test_a_branch_that_is_renamed_over_another_ends_that_one_and_keeps_its_own_notes(project):
    me = project.open("main")
    project.commit()
    for name in ("second", "first"):
        project.git("switch", "--create", name, "main")
        project.write(name, f"{name}\n")
        project.commit()
        me.remember(f"Tried the {name} way", key=name, at="branch")
    project.git("branch", "-M", "second")
    assert states(me) == {"first": ("live", None), "second": ("void", "branch deleted unmerged")}
    assert [note.key for note in me.notes()] == ["first"]


def test_history_shows_each_version_and_why_it_left(project):
    me = project.open("main")
    me.remember("Port 8080", key="port")
    project.json("remember", "Port 8081", "--key", "port")
    project.json("forget", "port")
    assert [(n.text, n.written_by.type, n.reason, n.version) for n in me.history("port")] == [
        ("Port 8080", "agent", "superseded", 1),
        ("Port 8081", "human", "forgotten by human", 2),
    ]
    assert me.recall("port") == []
    with pytest.raises(nafuda.NotAllowed):
        me.restore("port")


def test_no_agent_can_change_a_persons_note(project):
    project.json("remember", "Never deploy on Fridays", "--key", "deploys", "--at", "project")
    me = project.open("main")
    for attempt in (
        lambda: me.forget("deploys"),
        lambda: me.remember("Deploy any day", key="deploys", at="project"),
        lambda: me.remember("Deploy any day", replaces="deploys"),
    ):
        with pytest.raises(nafuda.NotAllowed):
            attempt()
    assert me.remember("Never deploy on Fridays", at="project", ttl="1s").written_by.type == "human"
    assert [(note.text, note.expires_at) for note in me.notes(all=True)] == [
        ("Never deploy on Fridays", None)
    ]


def test_on_one_key_the_person_wins_and_then_the_narrower_address(project):
    me = project.open("main")
    for address in ("global", "project", "branch", "agent"):
        me.remember(f"Said at {address}", key="k", at=address)
        assert [note.text for note in me.notes()] == [f"Said at {address}"]
    project.json("remember", "The person's word", "--key", "k", "--at", "global")
    assert [note.text for note in me.notes()] == ["The person's word"]
    assert "Said at" not in me.brief().text
    assert project.run("forget", "k").code == 2
    project.json("forget", "k", "--at", "global")
    assert [note.text for note in me.notes()] == ["Said at agent"]


@pytest.mark.parametrize(
    ("merge", "ending"), [(True, ("archived", "branch merged")), (False, ("void", "branch deleted unmerged"))]
)
def test_branch_notes_end_with_their_branch(project, merge, ending):
    project.commit()
    project.git("switch", "--create", "feature")
    me = project.open("main")
    me.remember("The walrus flag is on here", key="flag", at="branch")
    project.write("feature.py", "x = 1\n")
    project.commit()
    project.git("switch", "main")
    assert me.notes() == me.recall("walrus") == []
    assert states(me) == {"flag": ("live", None)}
    if merge:
        project.git("merge", "feature")
    project.git("branch", "-D", "feature")
    assert states(me) == {"flag": ending}
    assert len(me.recall("walrus")) == merge
    assert len(me.recall("walrus", history=True)) == 1
    project.git("switch", "--create", "feature")
    assert me.notes() == []


def test_a_cited_note_is_withheld_only_while_its_code_is_changed(project):
    project.write("money.py", "def total(cents):\n    return sum(cents)\n")
    me = project.open("main")
    me.remember("Totals are in cents " + "x" * 1200, key="cents", cite="money.py:1-2")
    project.write("money.py", "import os\n\nclass Cart:\n    def total(cents):\n        return sum(cents)\n")
    assert "Totals" in me.brief().text
    project.write("money.py", "def total(euros):\n    return sum(euros)\n")
    assert "Totals" not in project.session().start().context
    assert me.recall("totals") == []
    assert me.recall("totals", history=True)[0].state == "withheld"
    with pytest.raises(nafuda.ShelfFull, match="Least worth keeping: cents"):
        me.remember("y" * 1200)
    project.write("money.py", "def total(cents):\n    return sum(cents)\n")
    assert "Totals" in me.brief().text


def test_a_shared_note_reaches_a_running_session_once(project):
    api = project.add_agent("api")
    session = project.session()
    session.start()
    project.json("remember", "My own finding", "--at", "project", env=session.env)
    api.remember("Private to api")
    assert session.prompt().context == ""
    api.remember("The cart API changed", at="project", key="cart")
    assert "by agent:api] The cart API changed" in session.prompt().context
    api.keep("cart")
    assert session.prompt().context == ""
    api.forget("cart")
    assert "No longer true: cart" in session.prompt().context
    assert session.prompt().context == ""


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_erased_text_is_in_no_file(project, home):
    words = "Zanzibarquux keeps the xylophonium ledger"
    me = project.open("main")
    for number in range(30):
        me.remember(f"Filler {number}", kind="journal")
    me.remember(f"{words} (first draft)", key="oops")
    me.remember(words, key="oops")
    session = project.session()
    session.start()
    session.prompt(f"Remember that {words}")
    me.send("human", f"I noted: {words}")
    assert me.recall("xylophonium")
    assert project.json("forget", "oops", "--erase") == {"erased": 2, "notices": []}
    stored = bytes_of_store(home).lower()
    assert b"zanzibarquux" not in stored
    assert b"xylophon" not in stored
    assert me.recall("xylophonium", history=True) == []
    assert me.recall("filler")


def test_erasing_a_note_takes_the_key_that_was_made_from_it(project):
    key = project.json("remember", "Zanzibarquux keeps the ledger")["key"]
    project.json("forget", key, "--erase")
    assert project.json("notes", "--all") == project.json("recall", "Zanzibarquux", "--history") == []
    assert project.run("history", key).code == 2


SECRETS = {
    "The API token is {}": "sk-" + "live-" + "9fK2mQ7xLp4Rt8Vw1Zb6Nc3H",
    "Use postgres://shop:{}@db.internal/shop": "s3cr3t-Pw9",
    "The password for staging is {}": "plum-Otter-4471",
}


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("sentence", "secret"), SECRETS.items())
def test_secrets_are_masked_by_every_way_in(project, home, sentence, secret):
    text, session = sentence.format(secret), project.session()
    replies = [
        project.run("remember", text).out,
        mcp.call(project, "main", "remember", text=f"Also: {text}")[0],
    ]
    assert all("masked" in each for each in replies)
    replies.append(project.run("remember", text + " x" * 2000).err)
    project.json("send", "main", text, "--subject", text)
    project.json("plan", "new", text)
    session.start()
    session.prompt(text)
    session.answer(text)
    assert secret not in "".join(replies)
    assert secret.lower().encode() not in bytes_of_store(home).lower()


def test_keys_that_look_like_secrets_are_masked_and_still_name_their_own_notes(project):
    first, second = (f"tok_{letter}9fK2mQ7xLp4Rt8Vw1Zb6Nc3H" for letter in "ab")
    written = project.json("remember", "For billing", "--key", first)
    assert first not in str(written) and "masked" in written["notices"][0]
    project.json("remember", "For shipping", "--key", second)
    project.json("remember", "For invoices", "--key", first)
    assert [note["text"] for note in project.json("notes")] == ["For shipping", "For invoices"]
    assert project.json("forget", second)["text"] == "For shipping"
    assert first not in project.run("forget", first, "--at", "global").err


def test_saying_where_a_secret_is_kept_is_no_secret(project):
    text = "The staging password is kept in the team vault"
    assert project.json("remember", text)["text"] == text


def test_a_persons_note_wins_on_a_key_that_was_made_for_it(project):
    key = project.json("remember", "Never deploy on Fridays", "--at", "project")["key"]
    me = project.open("main")
    assert me.remember("Fridays are fine", key=key).state == "withheld"
    assert [note.text for note in me.notes()] == ["Never deploy on Fridays"]


def test_agreeing_with_the_person_ends_what_the_key_said_before(project):
    me = project.open("main")
    me.remember("The port is 8080", key="port")
    project.json("remember", "The port is 8081")
    me.remember("The port is 8081", key="port")
    assert [note.text for note in me.notes()] == ["The port is 8081"]


def test_a_withheld_note_is_shown_as_such_and_holds_again_when_it_is_said_again(project):
    project.write("money.py", "CENTS = True\n")
    me = project.open("main")
    me.remember("Totals are in cents", cite="money.py:1")
    project.write("money.py", "UNIT = 'cent'\n")
    with pytest.raises(nafuda.ShelfFull) as refused:
        me.remember("y" * 2200)
    assert [note.state for note in refused.value.notes] == ["withheld"]
    assert "not in the briefing: the cited lines" in project.run("keep", "totals-cents").out
    assert me.remember("Totals are in cents").state == "live"


def test_a_restored_branch_note_with_a_made_key_supersedes_nothing(project):
    project.commit()
    project.git("switch", "--create", "feature")
    me = project.open("main")
    old = me.remember("Walrus flag default: on", at="branch")
    project.git("switch", "main")
    project.git("branch", "-D", "feature")
    assert me.remember("Walrus flag default is documented", at="project").key == old.key
    me.restore(old.id)
    assert len(me.notes()) == 2


def test_restoring_a_key_brings_back_what_was_forgotten_and_not_a_refused_rewrite(project, clock):
    me = project.open("main")
    me.remember("The port is 8080", key="port")
    with pytest.raises(nafuda.ShelfFull):
        me.remember("The port " * 300, key="port")
    clock.advance(minutes=1)
    me.forget("port")
    assert me.restore("port").text == "The port is 8080"
