"""What has ended does not return by way of a turn, and what was recalled is not stored again."""

import pytest

from tests.turns.talking import found, said, talk

pytestmark = pytest.mark.usefixtures("keeps_turns")

NOTE = "The staging database is reached through the host quokka, as the platform team asked"
STATED = "From now on, reach the staging database through the host quokka."


def everything_given(project):
    """What a new session is given at its start, with a prompt on the subject, and by recall."""
    question, session = "How is the staging database reached, through which host?", project.session()
    given = session.start().context + project.run("recall", question, by="main").out
    return given + session.prompt(question).context


@pytest.mark.parametrize("stated", [STATED, "fyi the staging db can be reached via quokka (that host only)"])
@pytest.mark.parametrize("writer", ["next turn", "terminal", "program"])
def test_the_turn_that_stated_a_fact_ends_with_a_note_written_later(project, stated, writer):
    session = talk(project, stated, "Understood.")
    if writer == "next turn":
        session.prompt("Please make a note of that.")
    env = session.env if writer == "next turn" else None
    project.json("remember", NOTE, "--key", "host", env=env, by="main" if writer == "program" else None)
    assert "quokka" in said(project, "quokka")
    project.json("forget", "host")
    assert "quokka" not in everything_given(project)
    assert "quokka" in said(project, "quokka", "--history")
    project.json("restore", "host")
    assert "quokka" in said(project, "quokka")


@pytest.mark.parametrize("ending", ["expired", "superseded", "forgotten", "withheld"])
@pytest.mark.parametrize("kind", ["answer", "summary"])
def test_a_later_repeat_ends_with_the_note(project, clock, ending, kind):
    project.write("hosts.py", "STAGING = 1\n")
    project.json("remember", NOTE, "--key", "host", "--ttl", "3d", "--cite", "hosts.py:1", by="main")
    clock.advance(days=1)
    repeat = (
        "I ran every pending migration twice and compared both schemas line by line afterwards: "
        "the staging database is reached through host quokka. All of it went well."
    )
    if kind == "answer":
        talk(project, "Run the migrations and tell me how it went.", repeat)
    else:
        project.session().event("summary", text=repeat)
    assert "quokka" in said(project, "migration")
    if ending == "expired":
        clock.advance(days=3)
    elif ending == "superseded":
        project.json("remember", NOTE.replace("quokka", "wombat"), "--key", "host", by="main")
    elif ending == "forgotten":
        project.json("forget", "host")
    else:
        project.write("hosts.py", "STAGING = 2\n")
    assert "quokka" not in everything_given(project) + said(project, "migration")


def test_a_refused_note_takes_its_turn_along(project, clock):
    project.configure("[ceilings]\nfacts = 60")
    session = project.session()
    session.prompt(STATED)
    assert project.run("remember", NOTE, "--ttl", "1d", env=session.env).code == 3
    session.answer("There was no room for it.")
    clock.advance(days=2)
    assert "quokka" not in everything_given(project)


@pytest.mark.parametrize(
    "correction",
    [
        "The staging database is now reached through the host wombat.",
        "The staging database is reached through the host quokka no longer; it is wombat.",
    ],
)
def test_the_turn_that_gives_the_new_value_stays(project, correction):
    project.json("remember", NOTE, "--key", "host", by="main")
    talk(project, correction, "Understood.")
    project.json("remember", NOTE.replace("quokka", "wombat"), "--key", "host", by="main")
    assert correction in said(project, "wombat")


@pytest.mark.parametrize(("old", "new"), [("5433", "6543"), ("quokka", "wombat")])
def test_a_turn_with_another_value_outlives_a_forgotten_note(project, old, new):
    statement = "The nightly billing export for the warehouse goes to {}."
    project.json("remember", statement.format(old), "--key", "export")
    talk(project, statement.format(new), f"Yes. {statement.format(new)}")
    project.json("forget", "export")
    assert new in said(project, "billing export")


@pytest.mark.parametrize(
    ("prompt", "stays"),
    [
        ("Do not use Redis for the session cache any more. Move the sessions to Postgres.", True),
        ("Keep sessions in Postgres instead of using Redis for the session cache.", True),
        ("Don't touch Postgres while we use Redis for the session cache.", False),
    ],
)
def test_a_turn_that_denies_a_note_outlives_it(project, prompt, stays):
    project.json("remember", "Use Redis for the session cache.", "--key", "cache")
    talk(project, prompt, "Understood. Still to do: drop the old container.")
    project.json("forget", "cache")
    assert (prompt in said(project, "Postgres")) == stays
    assert ("old container" in project.run("brief").out) == stays


@pytest.mark.parametrize("source", ["turn", "note"])
def test_an_answer_in_other_words_ends_with_what_it_was_drawn_from(project, source):
    decision = "We decided to store invoices in MongoDB with one collection per tenant."
    if source == "turn":
        talk(project, decision, "Understood.")
    else:
        project.json("remember", decision)
    (original,) = [note for note in project.json("recall", "MongoDB") if note["kind"] != "journal"]
    talk(
        project,
        "Where do we store invoices for each tenant?",
        "In MongoDB. Every customer gets a collection.",
    )
    assert "Every customer" in said(project, "MongoDB")
    project.json("forget", original["id"])
    assert "MongoDB" not in project.run("recall", "MongoDB").out + project.run("brief").out


def test_the_turn_that_replaces_a_note_does_not_keep_a_repeat_of_it(project):
    project.json("remember", NOTE, "--key", "host", by="main")
    session = project.session()
    session.start()
    session.prompt("Change of plan: the host for staging is now wombat.")
    project.json("remember", NOTE.replace("quokka", "wombat"), "--key", "host", env=session.env)
    session.answer("Noted. For context, the staging database is reached through the host quokka.")
    assert "wombat" in said(project, "staging")
    assert "quokka" not in everything_given(project)


def test_what_the_person_says_afresh_stays(project, clock):
    session = project.session()
    session.start()
    project.json("remember", NOTE, "--key", "host")
    project.json("forget", "host")
    clock.advance(minutes=1)
    talk(project, STATED, "Understood: the staging database is reached through the host quokka.", session)
    assert STATED in said(project, "quokka")


def test_a_lapsed_lease_ends_no_turn(project, clock):
    project.configure("[lease]\nwarnings = 0")
    session = project.session()
    session.prompt(STATED)
    project.json("remember", NOTE, env=session.env)
    session.answer("Noted.")
    clock.advance(days=45)
    assert [note["state"] for note in project.json("notes", "--all") if note["kind"] == "fact"] == [
        "archived"
    ]
    assert STATED in said(project, "quokka")


def test_a_summary_ends_with_any_turn_before_it_and_is_stored_once(project):
    session = talk(project, STATED, "Understood.")
    (turn,) = found(project, "quokka")
    for _ in range(2):
        session.event("summary", text="Key facts:\n- Staging is on quokka.")
    assert len(found(project, "quokka")) == 2
    project.json("forget", turn["id"])
    assert found(project, "quokka") == []


@pytest.mark.parametrize("where", ["answer", "reworded answer", "summary", "prompt"])
def test_what_recall_gave_is_not_stored_again(project, where):
    talk(project, STATED, "Understood.")
    (original,) = found(project, "quokka")
    session = project.session()
    session.prompt("Look through what we have, then fix the deploy script.")
    given = project.run("recall", "quokka", env=session.env).out
    assert STATED in given
    if where == "summary":
        session.event("summary", text=f"The deploy script is being fixed. {STATED}")
    elif where == "prompt":
        talk(project, f"Why did you show this?\n{given}", "It seemed to bear on the deploy script.")
    else:
        repeat = (
            given
            if where == "answer"
            else "As you said, the staging database is reached through host quokka."
        )
        session.answer(f"{repeat}\nThe deploy script is fixed.")
    assert [turn["id"] for turn in found(project, "quokka")] == [original["id"]]
    assert "deploy script" in said(project, "deploy script")


@pytest.mark.parametrize("options", [[], ["--erase"]])
def test_a_turn_that_was_ended_while_open_gains_no_answer(project, options):
    session = project.session()
    session.prompt(STATED)
    (turn,) = found(project, "quokka")
    project.json("forget", turn["id"], *options)
    session.answer("The numbat is next, and still to do.")
    assert "numbat" not in project.run("recall", "numbat", "--history").out + project.run("brief").out
    talk(project, "Feed the numbat.", "Done.", session)
    assert len(found(project, "numbat")) == 1


def test_turns_are_in_no_listing_of_notes_and_follow_a_renamed_agent(project):
    project.add_agent("api")
    talk(project, STATED, "Understood.", project.session("api"))
    assert "turn" not in [note["kind"] for note in project.json("notes", "--all", "--agent", "api")]
    project.json("agent", "rename", "api", "backend")
    (turn,) = found(project, "quokka", "--agent", "backend")
    project.json("agent", "retire", "backend")
    assert found(project, "quokka") == []
    assert project.json("forget", turn["id"], "--erase")["erased"] == 1


@pytest.mark.parametrize("cut", [2000, 12_000, -12_000, -2000])
def test_no_half_of_a_secret_is_left_at_the_cut_of_a_long_text(project, cut):
    secret = "ghp_" + "Zq8Xv3Lm9Kp2" * 3
    text = "word " * 8000
    talk(project, f"Quokka {text[: cut - 27 if cut > 0 else cut + 20]} {secret} {text[cut:]}", "Read.")
    assert "Zq8X" not in said(project, "quokka") != ""
