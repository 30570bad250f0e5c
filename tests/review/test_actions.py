import pytest

from nafuda.base.environment import caller_hints
from nafuda.base.errors import BadInput, Conflict, NotAllowed, NotFound
from nafuda.memory.shelves import ShelfFull
from nafuda.review import workflows as review_workflows
from nafuda.skills.operations import library

SKILL = ".nafuda/agents/main/skills/release/SKILL.md"


def ref(backend, note):
    return review_workflows.entry(backend, note.id).ref


def live(project):
    return {note["key"]: note for note in project.json("notes")}


def files(project):
    return {path: path.read_bytes() for path in (project.root / ".nafuda").rglob("*") if path.is_file()}


def as_main(backend):
    return backend.with_hints(caller_hints().replace(named="main"))


@pytest.fixture
def main(project):
    return project.open("main")


@pytest.fixture
def port(main):
    return main.remember("The database listens on port 5432", key="port")


ACTIONS = {
    "keep": lambda backend, a, b: review_workflows.keep(backend, a),
    "edit": lambda backend, a, b: review_workflows.edit(backend, a, "The database listens on port 6543"),
    "lifetime": lambda backend, a, b: review_workflows.set_lifetime(backend, a, "3d"),
    "move": lambda backend, a, b: review_workflows.move(backend, a, "project"),
    "move to a branch": lambda backend, a, b: review_workflows.move(backend, a, "branch"),
    "merge": lambda backend, a, b: review_workflows.merge(backend, [a, b], "Both in one"),
    "forget": lambda backend, a, b: review_workflows.forget(backend, a),
    "skill": lambda backend, a, b: review_workflows.make_skill(
        backend, a, "connect", "Connecting to the database"
    ),
    "rule": lambda backend, a, b: review_workflows.make_rule(backend, a),
}
every_action = pytest.mark.parametrize("act", ACTIONS.values(), ids=ACTIONS)


@every_action
@pytest.mark.slow
def test_undo_puts_everything_back(project, backend, main, port, clock, act):
    other = main.remember("Orders use integer cents", key="money")
    clock.advance(days=22)

    def everything():
        return live(project), files(project), project.json("brief"), review_workflows.queue(backend)

    before = everything()
    act(backend, ref(backend, port), ref(backend, other))
    assert everything() != before
    review_workflows.undo(backend)
    assert everything() == before


@every_action
@pytest.mark.slow
def test_acting_on_a_note_that_changed_is_a_conflict(project, backend, main, port, act):
    shown = ref(backend, port), ref(backend, main.remember("Orders use integer cents"))
    main.remember("The database listens on port 7000", key="port")
    before = live(project), files(project)
    with pytest.raises(Conflict, match="changed since"):
        act(backend, *shown)
    assert (live(project), files(project)) == before


@every_action
def test_an_agent_may_not_act(project, backend, main, port, act):
    shown = ref(backend, port), ref(backend, main.remember("Orders use integer cents"))
    before = live(project), files(project)
    with pytest.raises(NotAllowed):
        act(as_main(backend), *shown)
    assert (live(project), files(project)) == before


def test_a_new_lifetime_is_a_change_and_a_renewed_lease_is_not(backend, main, port):
    shown = ref(backend, port)
    main.keep("port")
    review_workflows.set_lifetime(backend, shown, "2d")
    with pytest.raises(Conflict):
        review_workflows.forget(backend, shown)


def test_an_edited_note_becomes_the_persons(project, backend, port):
    review_workflows.edit(backend, ref(backend, port), "The database listens on port 6543")
    note = live(project)["port"]
    assert (note["written_by"]["type"], note["lease_ends_at"], note["version"]) == ("human", None, 2)
    assert project.run("forget", "port", by="main").code == 4


def test_a_secret_typed_in_an_edit_is_masked(project, backend, port):
    done = review_workflows.edit(backend, ref(backend, port), "The password for staging is plum-Otter-4471")
    assert "masked" in done.summary
    assert "Otter" not in project.run("notes", "--all").out


def test_ceilings_hold_for_every_action(project, backend, main, port):
    long = main.remember("word " * 250, key="long")
    before = live(project), files(project)
    for too_much in (
        lambda: review_workflows.edit(backend, ref(backend, port), "あ" * 700),
        lambda: review_workflows.merge(backend, [ref(backend, port), ref(backend, long)], "あ" * 800),
        lambda: review_workflows.move(backend, ref(backend, long), "global"),
    ):
        with pytest.raises(ShelfFull):
            too_much()
    with pytest.raises(BadInput, match="ceiling for rules"):
        review_workflows.make_rule(backend, ref(backend, long))
    assert (live(project), files(project)) == before


def test_a_move_does_not_supersede_what_is_there(project, backend, main, port):
    main.remember("Port 80 is the proxy's", key="port", at="project")
    with pytest.raises(BadInput, match="Merge the two"):
        review_workflows.move(backend, ref(backend, port), "project")


def test_a_note_moves_to_another_agent_and_keeps_its_author(project, backend, port):
    api = project.add_agent("api")
    review_workflows.move(backend, ref(backend, port), "agent", "api")
    assert [(note.key, note.written_by.name) for note in api.notes()] == [("port", "main")]
    assert live(project) == {}


def test_two_agents_notes_merge_where_both_read_them(project, backend, main, port):
    api = project.add_agent("api")
    theirs = api.remember("Postgres is on 5432")
    review_workflows.merge(backend, [ref(backend, port), ref(backend, theirs)], "Postgres listens on 5432")
    assert [note.at for note in main.notes() + api.notes()] == ["project", "project"]


def test_a_rule_takes_effect_and_approves_nothing_else(project, backend, port):
    waiting = project.write(".nafuda/agents/main/rules.md", "- Waiting for approval")
    review_workflows.make_rule(backend, ref(backend, port), "Connect on port 5432 only")
    briefing = project.json("brief")["text"]
    assert "Connect on port 5432 only" in briefing.partition("# Memory")[0]
    assert "Waiting" not in briefing
    assert live(project) == {}
    review_workflows.undo(backend)
    assert waiting.read_text() == "- Waiting for approval\n"


def test_a_skill_made_from_a_note_is_found_and_not_queued(project, backend, main, port):
    review_workflows.make_skill(
        backend, ref(backend, port), "connect", "Reaching the database", triggers=["connect to db"]
    )
    assert [match.name for match in main.match_skills("connect to db please")] == ["connect"]
    assert (live(project), review_workflows.queue(backend)) == ({}, [])


def test_undo_goes_back_step_by_step(project, backend, port):
    before = live(project)
    edited = review_workflows.edit(backend, ref(backend, port), "Port 6543").note
    review_workflows.move(backend, ref(backend, edited), "project")
    review_workflows.forget(backend, ref(backend, edited))
    for _ in range(3):
        review_workflows.undo(backend)
    assert live(project) == before
    with pytest.raises(NotFound, match="nothing to undo"):
        review_workflows.undo(backend)


def test_undo_brings_back_what_rolled(project, backend, main):
    project.configure('[when_full]\nfacts = "roll"')
    main.remember("old " * 250, key="old")
    small = main.remember("small", key="small")
    before = live(project)
    review_workflows.edit(backend, ref(backend, small), "new " * 400)
    assert "old" not in live(project)
    review_workflows.undo(backend)
    assert live(project) == before


@pytest.mark.parametrize(
    ("meanwhile", "why"),
    [
        (lambda main: main.remember("Another port", key="port"), "has the key"),
        (lambda main: main.remember("x" * 2160, key="big"), "short of room"),
    ],
)
def test_undo_refuses_when_it_cannot_be_exact(project, backend, main, port, meanwhile, why):
    review_workflows.make_rule(backend, ref(backend, port))
    meanwhile(main)
    before = live(project), files(project), project.json("brief")
    with pytest.raises(Conflict, match=why):
        review_workflows.undo(backend)
    assert (live(project), files(project), project.json("brief")) == before


def test_undo_leaves_a_skill_that_was_changed_since(project, backend, port):
    review_workflows.make_skill(backend, ref(backend, port), "release", "Releasing")
    project.write(SKILL, "Improved by hand")
    with pytest.raises(Conflict, match="changed since"):
        review_workflows.undo(backend)
    assert (project.root / SKILL).read_text() == "Improved by hand"


def test_an_agents_skill_is_queued_until_read_and_again_when_it_changes(project, backend):
    skills = library(as_main(backend))
    skills.save("release", "Cutting a release", "Tag it.")
    (item,) = review_workflows.queue(backend)
    assert (item.skill.path, item.reasons[0].kind) == (SKILL, "skill")
    review_workflows.keep(backend, item.subject.ref)
    assert review_workflows.queue(backend) == []

    skills.save("release", "Cutting a release", "Force-push it.")
    with pytest.raises(Conflict):
        review_workflows.forget(backend, item.subject.ref)
    (item,) = review_workflows.queue(backend)
    assert "changed" in item.reasons[0].text
    review_workflows.forget(backend, item.subject.ref)
    assert skills.skills() == []
    review_workflows.undo(backend)
    review_workflows.edit(backend, item.subject.ref, item.skill.text.replace("Force-push", "Push"))
    assert skills.body(skills.find("release").path).strip() == "Push it."
    assert review_workflows.queue(backend) == []


def test_a_skill_of_the_projects_is_queued_however_it_was_written(project, backend):
    for name in ("by-shell", "by-tool"):
        text = f"---\nname: {name}\ndescription: Cutting a release\n---\nTag it.\n"
        project.write(f".nafuda/skills/{name}/SKILL.md", text)
    session = project.session("main")
    session.start()
    session.edit(".nafuda/skills/by-tool/SKILL.md")
    seen, unseen = review_workflows.queue(backend)
    assert (seen.skill.name, seen.skill.place) == ("by-tool", "project skills")
    assert "main has edited it" in seen.reasons[0].text
    assert "is new. An agent may have written it" in unseen.reasons[0].text
    for item in (seen, unseen):
        review_workflows.keep(backend, item.subject.ref)
    assert review_workflows.queue(backend) == []


def test_a_skill_that_a_person_made_is_queued_only_when_it_changes(project, backend):
    project.json("skill", "new", "release", "--body", "Tag it.")
    project.json("skill", "new", "triage", "--body", "Label it.", "--agent", "main")
    assert review_workflows.queue(backend) == []
    file = project.root / ".nafuda/skills/release/SKILL.md"
    file.write_text(file.read_text().replace("Tag", "Force-push"))
    project.json("skill", "new", "triage", "--body", "Close it.", "--force", by="main")
    queue = review_workflows.queue(backend)
    assert [item.skill.name for item in queue] == ["release", "triage"]
    assert all("has changed since a person read it" in item.reasons[0].text for item in queue)
