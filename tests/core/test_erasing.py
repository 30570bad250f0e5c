"""`forget --erase`, where the text has been repeated in some other shape."""

import pytest


def erase(project, name):
    project.json("forget", name, "--erase")


def assert_gone(home, *words):
    stored = b"".join(path.read_bytes() for path in (home / "nafuda").rglob("*") if path.is_file()).lower()
    assert [word for word in words if word.lower().encode() in stored] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("qzx7 wok", ["qzx7"]),
        ("鬱金香", ["鬱金"]),
        ("本番の鍵は麒麟の棚にある。", ["麒麟"]),
        ("Zanzibarquux keeps the ledger.", ["zanzibar"]),
        ("Zanzibarquux keeps it\n\n  under the xylophonium", ["zanzibar", "xylophon"]),
        ("Zanzibarquux keeps the xylophonium, " + "and so on, " * 40, ["zanzibar", "xylophon"]),
    ],
)
def test_the_journal_and_later_briefings_lose_their_excerpts(project, home, text, words):
    session = project.session()
    session.start()
    session.prompt(f"Remember that {text.lower().rstrip('.。')}, please")
    note = project.open("main").remember(text)
    session.answer(f"Noted as {note.key}: {text}")
    project.session().start()
    erase(project, note.id)
    assert_gone(home, *words)
    assert "Asked: Remember that [erased]" in project.open("main").brief().text


def test_mail_and_plans_lose_their_quotations(project, home):
    me, session = project.open("main"), project.session()
    session.start()
    text = 'Zanzibarquux is "away"\nask the xylophonium desk'
    me.remember(text, key="away")
    project.json("send", "main", text)
    me.new_plan("Find out", [text])
    session.prompt()
    project.session().start()
    erase(project, "away")
    assert_gone(home, "zanzibar", "xylophon")
    assert [(message.subject, message.text) for message in me.inbox()] == [("[erased]", "[erased]")]


def test_a_key_made_from_the_text_goes_wherever_it_was_named(project, home, clock):
    me = project.open("main")
    me.remember("Someone keeps it", key="vague")
    note = me.remember("Zanzibarquux keeps the ledger", replaces="vague")
    me.remember("Zanzibarquux keeps the ledger, and is slow about it")
    clock.advance(days=25)
    assert f"hold: {note.key}" in project.session().start().context
    erase(project, note.key)
    assert_gone(home, "zanzibar")
    assert [(n.key, n.text) for n in me.notes()] == [("erased-slow", "[erased], and is slow about it")]
    assert me.recall("slow")


def test_words_that_only_happen_to_be_the_same_are_left(project):
    me = project.open("main")
    me.remember("Postgres", key="short")
    me.remember("Before a release:\nrun the whole suite", key="long")
    kept = me.remember("On Postgres, run the whole suite")
    sent = me.send("main", "Hello\nOn Postgres, run the whole suite")
    erase(project, "short")
    erase(project, "long")
    assert [note.text for note in me.notes()] == [kept.text]
    assert me.inbox()[0].text == sent.text
