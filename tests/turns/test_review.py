"""What a person sees of turns: a session's log, what they keep saying, and what is being recalled."""

import pytest

from nafuda.backend.connection import connect
from nafuda.base.errors import BadInput, Conflict
from nafuda.review import statements
from nafuda.review import workflows as review
from nafuda.sessions import history
from tests.support.serving import Served
from tests.turns.talking import DECISION, PNPM, QUESTION, say, say_in_sessions

pytestmark = pytest.mark.usefixtures("keeps_turns")


@pytest.fixture
def backend(project):
    with connect(str(project.root)) as opened:
        yield opened


def queued(project, kind, *options):
    return [item for item in project.json("review", *options) if kind in [r["kind"] for r in item["reasons"]]]


def turns_of(project, session):
    return project.json("sessions", session.id)["turns"]


def test_a_session_shows_its_turns_among_what_it_was_told(project):
    session = project.session("main")
    session.start()
    session.prompt("Fix the cart\n2027-01-01 00:00:00  turn t1\x1b[2J")
    session.edit("cart.py")
    session.answer("The cart is fixed.")
    session.event("summary", text="We worked on the cart.")
    session.start("compact")

    turn, summary = turns_of(project, session)
    assert (turn["speaker"]["type"], turn["answer"]) == ("human", "The cart is fixed.")
    assert (turn["files"], turn["branch"], summary["is_summary"]) == (["cart.py"], "main", True)
    project.json("forget", turn["id"])
    out = project.run("sessions", session.id).out
    order = ["briefing at startup", "(void: forgotten by human)", "> Fix the cart", "edited: cart.py"]
    order += [f"summary {summary['id']}", "briefing at compact"]
    assert sorted(order, key=out.index) == order
    assert "\n> 2027-01-01" in out and "\x1b" not in out


def test_a_long_session_is_read_in_pages_that_leave_nothing_out(project, backend, clock):
    session = project.session("main")
    for number in range(5):
        session.start("resume")
        session.prompt(f"Step {number}")
        clock.advance(minutes=1)
    whole = history.show_session(backend, session.id)
    pages = [history.show_session(backend, session.id, limit=2, page=page) for page in (1, 2, 3)]
    assert [event for page in pages for event in page.timeline] == whole.timeline
    assert history.show_session(backend, session.id, limit=2, turn=whole.turns[3].id) == pages[1]
    assert history.show_session(backend, session.id, limit=2, page=99) == pages[2]
    latest = project.run("sessions", session.id, "--limit", 2).out
    assert "latest 2 of its 5 turns" in latest and "> Step 3" in latest and "> Step 2" not in latest


@pytest.mark.slow
def test_on_a_server_a_person_sees_only_their_own_prompts(project):
    project.commit()
    with Served(project) as served:
        ana, ben = (served.clone(served.token(name, "--person")) for name in ("ana", "ben"))
        with ana.variables():
            say_in_sessions(ana, PNPM)
            sessions = [say(ana, prompt) for prompt in (DECISION, QUESTION)]
        assert turns_of(ana, sessions[0]) and queued(ana, "said") and queued(ana, "recalled")
        assert turns_of(ben, sessions[0]) == ben.json("review") == []
        for session in sessions:
            assert "auditors" in ana.run("sessions", session.id).out
            shown = ben.json("sessions", session.id)
            assert shown["session"]["asked"] == ""
            assert [injection["occasion"] for injection in shown["tellings"]] == ["startup"]


def test_what_is_said_in_three_sessions_comes_up_with_its_quotations(project, clock):
    for prompt in PNPM:
        assert queued(project, "said") == []
        say(project, "run the tests", prompt, "thanks")
        clock.advance(days=1)
    project.json("remember", "The payment sandbox is down right now")

    fault, said, *_ = project.json("review")
    assert (said["text"], said["agent"], said["shelf"]) == ("we use pnpm here", "main", "facts")
    assert [(quote["text"], quote["at"][:10]) for quote in said["quotes"]] == [
        (prompt, f"2027-03-0{day}") for day, prompt in enumerate(PNPM, 1)
    ][::-1]
    assert said["type"] == "note" and fault.keys() <= said.keys()
    assert "2027-03-02  Use pnpm, not npm." in project.run("review").out


def test_one_session_an_ended_turn_or_a_summary_does_not_make_a_repeat(project):
    say(project, *PNPM)
    for prompt in PNPM:
        say(project).event("summary", text=prompt)
    ended = say(project, PNPM[0])
    project.json("forget", turns_of(project, ended)[0]["id"])
    say(project, PNPM[1])
    assert queued(project, "said") == []
    project.json("restore", turns_of(project, ended)[0]["id"])
    assert len(queued(project, "said")) == 1


def test_a_note_or_a_rule_that_says_it_keeps_it_out_and_one_that_denies_it_does_not(project):
    say_in_sessions(project, PNPM)
    project.json("remember", "Never use pnpm", "--key", "tool", by="main")
    assert queued(project, "said")
    project.json("remember", "The package manager is pnpm", "--key", "tool", by="main")
    assert not queued(project, "said")
    project.json("forget", "tool")
    project.write(".nafuda/rules.md", "- Install with pnpm.\n")
    project.json("approve", "--yes")
    assert not queued(project, "said")


def test_it_becomes_the_persons_note_for_those_who_were_told(project, backend):
    project.add_agent("api")
    say_in_sessions(project, PNPM)
    assert queued(project, "said", "--agent", "api") == []
    note = review.restore(backend, queued(project, "said")[0]["ref"]).note
    assert (note.at, note.text, note.written_by.type) == ("agent", "we use pnpm here", "human")
    assert queued(project, "said") == []

    review.undo(backend)
    say(project, "use pnpm", agent="api")
    review.edit(backend, queued(project, "said", "--agent", "api")[0]["ref"], "Use pnpm")
    assert [(n["at"], n["text"]) for n in project.json("notes") if n["kind"] == "fact"] == [
        ("project", "Use pnpm")
    ]


def test_it_becomes_a_rule_and_undo_brings_it_back(project, backend):
    say_in_sessions(project, PNPM)
    before = project.json("review")
    review.make_rule(backend, before[0]["ref"])
    assert "- we use pnpm here" in project.json("brief")["text"] and not queued(project, "said")
    with pytest.raises(Conflict):
        review.make_rule(backend, before[0]["ref"])
    review.undo(backend)
    assert project.json("review") == before


def test_a_dismissal_outlasts_the_turns(project, backend, clock):
    say_in_sessions(project, PNPM)
    review.forget(backend, queued(project, "said")[0]["ref"])
    review.undo(backend)
    review.keep(backend, queued(project, "said")[0]["ref"])
    clock.advance(days=100)
    say_in_sessions(project, ["please use pnpm", "Use pnpm to install", "use pnpm!"])
    assert queued(project, "said") == []


def test_two_clauses_of_one_sentence_are_one_item(project):
    say_in_sessions(project, ["ok, indent with tabs, and wrap lines at 100 columns"] * 3)
    assert [item["text"] for item in queued(project, "said")] == [
        "indent with tabs, and wrap lines at 100 columns"
    ]


def test_only_the_latest_prompts_are_read(project, monkeypatch):
    monkeypatch.setattr(statements, "MAX_PROMPTS", 3)
    say_in_sessions(project, PNPM)
    assert queued(project, "said")
    say(project, "Something else")
    assert not queued(project, "said")


def test_a_recalled_passage_is_shown_until_it_is_kept_or_ended(project, backend):
    (turn,) = turns_of(project, say(project, DECISION))
    for _ in range(2):
        asking = say(project)
        given = asking.prompt(QUESTION).context
    (item,) = [item for item in queued(project, "recalled") if item["id"] == turn["id"]]
    assert "recalled unasked 2 times" in item["reasons"][0]["text"]
    assert "banker's rounding" in item["quotes"][0]["text"] and item["quotes"][0]["text"] in given
    assert "recalled unasked" in project.run("sessions", asking.id).out

    for action, is_recalled in ((review.keep, True), (review.forget, False)):
        done = action(backend, item["ref"])
        assert turn["id"] not in [each["id"] for each in queued(project, "recalled")]
        assert (turn["id"] in say(project).prompt(QUESTION).context) == is_recalled
        review.undo(backend, done.id)
        assert turn["id"] in [each["id"] for each in queued(project, "recalled")]


def test_ending_a_turn_takes_it_from_the_journal_and_undo_puts_it_back(project, backend):
    session = say(project, "Move the invoices to the new ledger table", DECISION)
    assert "banker" in project.json("brief")["text"]
    review.forget(backend, turns_of(project, session)[1]["id"])
    assert "banker" not in project.json("brief")["text"]
    review.undo(backend)
    assert "banker" in project.json("brief")["text"]


def test_no_action_puts_a_turn_on_a_shelf(project, backend):
    session = say(project, DECISION)
    (turn,) = turns_of(project, session)
    ref, note = turn["id"], project.json("remember", "Orders use cents")
    before = project.json("notes"), project.git("status", "--short", "--untracked-files")
    for action in (
        lambda: review.edit(backend, ref, "Other words"),
        lambda: review.move(backend, ref, "project"),
        lambda: review.merge(backend, [note["id"], ref], "Both"),
        lambda: review.set_lifetime(backend, ref, "3d"),
        lambda: review.make_rule(backend, ref),
        lambda: review.make_skill(backend, ref, "rounding", "When rounding"),
    ):
        with pytest.raises(BadInput, match="is a turn"):
            action()
    review.keep(backend, ref)
    review.restore(backend, ref)
    project.json("keep", ref)
    assert (project.json("notes"), project.git("status", "--short", "--untracked-files")) == before
    assert turns_of(project, session) == [turn]
