import pytest

import nafuda
from tests.support import mcp


def section(agent, name):
    return next(each for each in agent.brief().sections if each.name == name)


@pytest.fixture
def full(project):
    """An agent with 1,950 of 2,000 bytes of facts."""
    project.configure("[ceilings]\nfacts = 2000")
    me = project.open("main")
    for number in range(10):
        me.remember(str(number) * 176, key=f"k{number}")
    assert section(me, "facts").bytes == 1950
    return me


def test_a_full_shelf_ends_the_attempt(project, full):
    before = full.brief().text
    refusals = [project.run("remember", "late " * 40, "--key", "xx", "--json", by="main") for _ in range(5)]
    first = refusals[0].json
    assert {refusal.code for refusal in refusals} == {3}
    assert (first["error"], first["bytes"], first["ceiling"], first["needed"]) == (
        "shelf_full",
        1950,
        2000,
        168,
    )
    assert len(first["notes"]) == 10
    assert "Least worth keeping: k0" in first["message"]
    assert "archived" not in first["message"]
    assert ["Stop trying" in refusal.json["message"] for refusal in refusals] == [
        False,
        False,
        True,
        True,
        True,
    ]
    assert full.brief().text == before
    assert [(n["state"], n["key"]) for n in project.json("recall", "late")] == [("archived", "xx")]

    full.remember("Zero and one, merged", replaces=["k0", "k1"])
    full.remember("late " * 40, key="xx")
    assert len(full.notes()) == 10
    assert [note.state for note in full.recall("late", history=True)] == ["live"]


def test_a_refused_consolidation_removes_nothing(full):
    with pytest.raises(nafuda.ShelfFull) as refusal:
        full.remember("y" * 600, key="xx", replaces=["k0", "k1"])
    assert refusal.value.needed == 1950 - 2 * 195 + 619 - 2000
    assert len(full.notes()) == 10


def test_a_refused_rewrite_leaves_the_old_note(full):
    with pytest.raises(nafuda.ShelfFull):
        full.remember("y" * 600, key="k0")
    assert [note.state for note in full.history("k0")] == ["live", "archived"]
    full.remember("y" * 600, replaces=["k1", "k2", "k3", "k4"])
    assert "0" * 176 in full.brief().text


def test_consolidation_cannot_quietly_empty_the_shelf(project, full):
    keys = [note.key for note in full.notes()]
    with pytest.raises(nafuda.BadInput):
        full.remember(" ", replaces=keys)
    with pytest.raises(nafuda.NotFound):
        full.remember("Merged", replaces=[*keys[:4], "nonesuch"])
    assert len(full.notes()) == 10
    for key in keys:
        full.forget(key)
    assert {note["reason"] for note in project.json("notes", "--all")} == {"forgotten by agent:main"}
    for key in keys:
        project.json("restore", key)
    assert [note.key for note in full.notes()] == keys


def test_every_way_in_meets_the_same_ceiling(project):
    project.configure("[ceilings]\nfacts = 2000")
    me, text = project.open("main"), "語" * 700
    me.remember("Small", key="jp")
    before = me.brief().text
    figures = set()
    for attempt in (
        lambda: me.remember(text, key="jp"),
        lambda: me.remember(text, key="jq", replaces="jp"),
        lambda: me.restore(me.recall("語語")[0].id),
    ):
        with pytest.raises(nafuda.ShelfFull) as refusal:
            attempt()
        figures.add((refusal.value.bytes, refusal.value.ceiling, refusal.value.needed))
    cli = project.run("remember", "-", "--key", "jp", "--json", stdin=text, by="main").json
    assert figures == {(cli["bytes"], cli["ceiling"], cli["needed"])} == {(24, 2000, 119)}
    answer, failed = mcp.call(project, "main", "remember", text=text, key="jp")
    assert failed
    assert "24 of 2,000 bytes, and this note needs 119 more" in answer
    assert "Small" in answer
    assert me.brief().text == before


def test_a_procedure_that_does_not_fit_is_told_to_become_a_skill(full):
    with pytest.raises(nafuda.ShelfFull, match="save it as a skill"):
        full.remember(
            "To release:\n1. Run make test\n2. Tag the commit\n3. Push the tag\n4. Watch the deploy"
        )


def test_a_shared_shelf_is_one_size_for_every_reader(project):
    api, me = project.add_agent("api"), project.open("main")
    api.remember("Orders use cents", at="project")
    assert section(api, "shared").bytes == section(me, "shared").bytes > 0


def test_a_service_makes_way_for_itself_only(project):
    project.open("main").remember("An agent's word " + "x" * 400, at="project", key="agents")
    for number in range(12):
        project.json("remember", f"Build {number} failed", "--key", f"b{number}", env={"CI": "1"})
    keys = [note["key"] for note in project.json("notes")]
    assert (keys[0], keys[-1]) == ("agents", "b11")
    assert "b0" not in keys
    assert project.run("remember", "y" * 500, env={"CI": "1"}).code == 3


def test_a_rolling_shelf_never_rolls_a_persons_note_for_an_agents(project):
    project.configure('[ceilings]\nfacts = 200\n[when_full]\nfacts = "roll"')
    project.json("remember", "Mine", "--key", "mine")
    me = project.open("main")
    for number in range(9):
        me.remember(f"Passing thought {number}")
    assert me.notes()[0].key == "mine"
    assert me.notes()[-1].text == "Passing thought 8"
    assert section(me, "facts").bytes <= 200


def test_the_global_shelf_has_one_ceiling_for_all_projects(project, tmp_path):
    other = type(project).create(tmp_path / "other")
    project.json("remember", "I prefer tabs " + "x" * 200, "--at", "global")
    assert "I prefer tabs" in other.json("brief")["text"]
    other.configure("[ceilings]\nglobal = 100")
    assert project.json("notes") == []
    assert project.run("remember", "y" * 200, "--at", "global").code == 3


def test_saying_it_again_stores_it_once(project):
    me = project.open("main")
    first = me.remember("Orders use integer cents")
    assert me.remember("Orders use  integer cents.").id == first.id
    assert me.remember("Orders use integer cents", key="money").id == first.id
    assert [note.key for note in me.notes(all=True)] == ["money"]


def test_a_key_made_from_the_text_supersedes_nothing(project):
    me = project.open("main")
    me.remember("Deploy window opens at nine")
    me.remember("Deploy window opens late on Mondays")
    me.remember("Deploy window opens early in summer", at="project")
    assert len({note.key for note in me.notes()}) == 3


@pytest.mark.parametrize(
    "arguments",
    [
        [""],
        ["x" * (64 * 1024 + 1)],
        ["x", "--ttl", "soon"],
        ["x", "--ttl", "0s"],
        ["x", "--ttl", "-1d"],
        ["x", "--key", ""],
        ["x", "--cite", "nonesuch.py:1"],
        ["x", "--cite", "../outside.py:1"],
        ["x", "--kind", "journal", "--at", "project"],
        ["x", "--bogus"],
        ["--bogus"],
    ],
)
def test_bad_input_exits_2_and_stores_nothing(project, arguments):
    refused = project.run("remember", *arguments, "--json")
    assert (refused.code, refused.json["error"]) == (2, "bad_input")
    assert project.json("notes", "--all") == []


def test_a_write_can_name_the_version_that_it_read(project):
    me = project.open("main")
    read = me.remember("One", key="k", if_version=0)
    me.remember("Two", key="k", if_version=read.version)
    with pytest.raises(nafuda.Conflict):
        me.remember("Three", key="k", if_version=read.version)
    assert [note.text for note in me.notes()] == ["Two"]


def test_an_answer_to_an_agent_is_bounded(project):
    for number in range(5):
        assert project.run("remember", f"walrus {number} " + "tusk " * 5000, by="main").code == 3
    answer = project.run("recall", "walrus", by="main").out
    assert answer.count("walrus ") == 5
    assert len(answer.encode()) <= 4000
    assert len(project.json("recall", "walrus")[0]["text"]) > 25000


def test_the_count_of_refusals_starts_again_in_another_session_or_later(project, full, clock):
    def told_to_stop(session):
        return "Stop trying" in project.run("remember", "late " * 40, env=session.env).err

    first, second = project.session(), project.session()
    first.start()
    second.start()
    for session in (first, second):
        assert [told_to_stop(session) for _ in range(3)] == [False, False, True]
    clock.advance(days=1)
    assert not told_to_stop(second)


@pytest.mark.parametrize(
    "again",
    [
        "DEPLOYS GO THROUGH THE STAGING HOST",
        "deploys go through the staging host.",
        "Deploys  go through the\nstaging host!",
    ],
)
def test_another_spelling_of_a_note_is_the_same_note(project, again):
    me = project.open("main")
    first = me.remember("Deploys go through the staging host", key="deploys")
    assert me.remember(again).id == first.id
    assert len(me.notes(all=True)) == 1


def test_another_spelling_of_an_archived_note_brings_that_note_back(project):
    me = project.open("main")
    first = me.remember("Deploys go through the staging host")
    me.remember("Prices are in cents", archive=first.key)
    assert me.remember("deploys go through the Staging host.").id == first.id


@pytest.mark.parametrize("options", [{}, {"key": "deploys"}, {"at": "project"}, {"about": "dana"}])
@pytest.mark.parametrize("writer", ["main", None])
def test_a_note_said_as_it_was_printed_is_the_same_note(project, options, writer):
    first = project.open(writer).remember("Deploys go through [the] staging host", **options)
    me = project.open("main")
    (briefed,) = [line for line in me.brief().text.splitlines() if "staging" in line]
    for line in (briefed, briefed.removeprefix("- "), project.run("recall", "staging").out):
        again = me.remember(line)
        assert (again.id, again.text) == (first.id, first.text)
    assert len(me.notes(all=True)) == 1


def test_an_agent_archives_a_true_note_to_make_room(project):
    project.configure("[ceilings]\nfacts = 100")
    me = project.open("main")
    me.remember("The walrus importer reads its files as Latin-1 text", key="walrus")
    text = "Refunds above one hundred need a second approval"
    refusal, failed = mcp.call(project, "main", "remember", text=text)
    assert failed
    assert "archive" in refusal
    assert "Archived walrus" in mcp.call(project, "main", "remember", text=text, archive=["walrus"])[0]
    assert [note.text for note in me.notes()] == [text]
    assert [(note.key, note.state) for note in me.recall("walrus")] == [("walrus", "archived")]


def test_a_write_that_is_still_refused_archives_nothing(project):
    project.configure("[ceilings]\nfacts = 100")
    project.json("remember", "Short", "--key", "short", by="main")
    assert project.run("remember", "long " * 30, "--archive", "short", by="main").code == 3
    assert [note["key"] for note in project.json("notes")] == ["short"]


def test_an_agent_cannot_archive_a_persons_note(project):
    project.json("remember", "Never deploy on Fridays", "--key", "fridays")
    assert project.run("remember", "Deploy daily", "--archive", "fridays", by="main").code == 4
    assert [note["key"] for note in project.json("notes")] == ["fridays"]
