"""A person's correction changes what they saw and meant, no more, and it lasts."""

import pytest

from nafuda.base.errors import Conflict
from nafuda.base.text import printable
from nafuda.memory.shelves import ShelfFull
from nafuda.memory.writing import NewNote
from nafuda.review import overviews
from nafuda.review import workflows as review
from nafuda.review.editing import restore_untouched

SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"


@pytest.fixture
def main(project):
    return project.open("main")


def ref(backend, note):
    return review.entry(backend, note.id).ref


def texts(agent):
    return [note.text for note in agent.notes()]


@pytest.fixture
def refused(main):
    """An archived note, whose key a live one has."""
    main.remember("Port 7000", key="port")
    main.remember("x" * 2000, key="filler")
    with pytest.raises(ShelfFull):
        main.remember("Port 5432 " + "x" * 300, key="port")
    main.forget("filler")
    return main.history("port")[-1]


@pytest.mark.parametrize(
    "act",
    [review.restore, lambda backend, ref, replacing: review.edit(backend, ref, "Port 5432", replacing)],
    ids=["restore", "edit"],
)
def test_an_old_version_replaces_only_the_live_note_that_was_confirmed(backend, main, refused, act):
    old = ref(backend, refused)
    with pytest.raises(Conflict, match="“Port 7000”, by agent:main"):
        act(backend, old, None)
    shown = review.key_holder(backend, old)
    review.set_lifetime(backend, shown.ref, "2d")
    with pytest.raises(Conflict, match="Port 7000"):
        act(backend, old, shown.ref)
    act(backend, old, review.key_holder(backend, old).ref)
    assert [text[:9] for text in texts(main)] == ["Port 5432"]
    review.undo(backend)
    assert texts(main) == ["Port 7000"]


@pytest.mark.sqlite_only
def test_neither_a_merge_nor_a_keep_replaces_a_live_note_that_it_does_not_name(
    project, backend, main, refused
):
    main.remember("In cents", key="money")
    main.remember("Room", archive=["money"])
    (archived,) = main.history("money")
    with pytest.raises(Conflict, match="Port 7000"):
        review.merge(backend, [ref(backend, refused), ref(backend, archived)], "Both")
    assert "Port 7000" in project.run("keep", refused.id).err
    assert texts(main) == ["Port 7000", "Room"]


@pytest.mark.sqlite_only
def test_the_restore_command_says_what_it_replaces_and_at_a_terminal_asks(project, main, monkeypatch):
    main.remember("Port 5432", key="port")
    main.remember("Port 7000", key="port")
    assert "“Port 7000”" in project.run("restore", "port").err
    monkeypatch.setattr("nafuda.cli.output.is_interactive", lambda: True)
    assert project.run("restore", "port", stdin="n\n").code and texts(main) == ["Port 5432"]
    assert project.run("restore", "port", stdin="y\n").code == 0 and texts(main) == ["Port 7000"]


def test_a_draft_that_a_full_shelf_refuses_is_stored_nowhere(project, backend, main):
    one, other = (ref(backend, main.remember(text)) for text in ("Port 5432", "In cents"))
    main.remember("x" * 2000)
    before, draft = project.json("notes", "--all"), "walrus " * 100
    for act in (
        lambda: review.edit(backend, one, draft),
        lambda: review.merge(backend, [one, other], draft),
        lambda: review.add(backend, NewNote(draft)),
    ):
        with pytest.raises(ShelfFull, match=r"Shorten it, or forget or merge other notes first\.$"):
            act()
    assert project.json("notes", "--all") == before and main.recall("walrus") == []


@pytest.mark.sqlite_only
def test_a_restore_onto_a_full_shelf_advises_only_what_can_be_done(project, main):
    main.forget(main.remember("old " * 100, key="old").id)
    main.remember("x" * 2000)
    assert "are free. Forget or merge other notes first." in project.run("restore", "old").err


@pytest.mark.sqlite_only
def test_an_action_that_cannot_be_undone_can_be_skipped(project, backend, main):
    for key in "ab":
        review.forget(backend, ref(backend, main.remember(f"Note {key}", key=key)))
    main.remember("Another b", key="b")
    assert "nafuda review --undo --skip" in project.run("review", "--undo").err
    assert "Forgot b" in project.run("review", "--undo", "--skip").out
    project.json("review", "--undo")
    assert texts(main) == ["Note a", "Another b"]


@pytest.mark.sqlite_only
def test_a_shared_note_is_marked_for_the_agent_whose_own_overrides_it(project, backend, main):
    project.add_agent("api").remember("The proxy has 80", key="port")
    note = main.remember("The database has 5432", key="port")
    assert "It is withheld from api," in review.move(backend, ref(backend, note), "project").summary

    def states(agent):
        shelved = (item.entry for shelf in review.shelves(backend, agent=agent) for item in shelf.items)
        return {entry.place: (entry.note.state, entry.withheld_from) for entry in shelved}

    assert states("api") == {"api facts": ("live", ()), "project": ("withheld", ("api",))}
    assert states("main") == {"project": ("live", ("api",))}
    (found,) = overviews.search(backend, "database", agent=None, history=False, limit=5)
    assert (found.note.state, found.withheld_from) == ("live", ("api",))
    # A person's note comes first, wherever it is.
    assert "The one in api facts is withheld from api," in review.edit(backend, found.ref, "On 5432").summary
    assert states("api") == {"api facts": ("withheld", ("api",)), "project": ("live", ())}


@pytest.mark.sqlite_only
def test_the_lifetime_that_a_person_gave_outlasts_an_agents_repeat_but_not_a_correction(backend, main):
    note = main.remember("The sandbox is down on port 80", key="sandbox", ttl="30d")
    for ttl in (None, "2d"):
        chosen = review.set_lifetime(backend, ref(backend, note), ttl).note.expires_at
        for repeat in ({}, {"key": "sandbox"}, {"key": "sandbox", "ttl": "90d"}, {"ttl": "1h"}):
            assert main.remember("the sandbox is down on port 80.", **repeat).expires_at == chosen
    assert main.remember("On port 80 the sandbox is still down", key="sandbox").expires_at == chosen
    assert main.remember("The sandbox has moved to port 81", key="sandbox").expires_at is None


@pytest.mark.parametrize(
    ("original", "edit"),
    [
        (f"Ship to {SCOTLAND} first", lambda text: text.replace("first", "last")),
        ("Errors are \x1b[31mred\x1b[0m", lambda text: f"Our {text.lower()}!"),
        (f"North {SCOTLAND}. West {WALES}", lambda text: text.partition(". ")[2]),
        (
            f"We ship to the north, {SCOTLAND} today. Next week comes {WALES}",
            lambda text: ". ".join(text.split(". ")[::-1]),
        ),
        (f"{SCOTLAND} {'and so on ' * 200}{WALES}", lambda text: f"A {text[:900]}x{text[900:]} z"),
        ("\u202bשלום\u202c\u2028next\x0cpage", lambda text: f"{text}s"),
    ],
    ids=["flag", "escapes", "deleted", "moved", "long", "separators"],
)
def test_an_edit_keeps_the_characters_that_could_not_be_shown(original, edit):
    assert restore_untouched(original, edit(printable(original))) == edit(original)


def test_a_character_that_could_not_be_shown_can_be_deleted():
    assert restore_untouched("Hidden\U000e0041 words\x1b", "Hidden words\ufffd") == "Hidden words\x1b"


@pytest.mark.sqlite_only
def test_editing_the_shelves_as_a_file_keeps_those_characters_too(project, main):
    main.remember(f"Ship to {SCOTLAND} first, in \x1b[31mred", key="first")
    main.remember(f"To {WALES} first", key="stays")
    project.json("edit", env={"EDITOR": "sed -i s/first/last/g"})
    assert set(texts(main)) == {f"Ship to {SCOTLAND} last, in \x1b[31mred", f"To {WALES} last"}


@pytest.mark.sqlite_only
def test_the_longest_names_are_whole_wherever_an_author_is_named(project, main):
    names = ["a" * 63 + last for last in "12"]
    for name in names:
        agent = project.add_agent(name)
        agent.send("main", "Hello")
        agent.remember(f"Said by {name[-1]}", at="project")
    briefing, inbox = main.brief().text, project.run("inbox", by="main").out
    for name in names:
        assert f"by agent:{name}]" in briefing and f"from agent:{name}]" in briefing
        assert f"agent:{name}" in inbox
