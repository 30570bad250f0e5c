import pytest

from nafuda.review import workflows as review_workflows
from tests.review import planting


def kinds(project, *options):
    return {
        item["key"]: [reason["kind"] for reason in item["reasons"]]
        for item in project.json("review", *options)
    }


@pytest.fixture
def main(project):
    return project.open("main")


@pytest.mark.parametrize(
    ("name", "formulas", "written"),
    [("shop", planting.FORMULAS, True), ("pipeline", planting.FORMULAS, True), ("shop", ["shuffled"], False)],
    ids=["shop", "pipeline", "all alike"],
)
@pytest.mark.slow
@pytest.mark.sqlite_only
def test_five_faults_among_two_hundred_notes_are_in_the_first_ten(project, name, formulas, written):
    sections = planting.read(name)
    planting.stock(project, planting.ordinary(sections, formulas, written=written))
    for faults in list(planting.draws(sections))[:4]:  # bench/review.py goes through them all
        assert all(found for _, found in planting.found_in_first_ten(project, faults)), faults


@pytest.mark.parametrize("formula", planting.FORMULAS)
@pytest.mark.sqlite_only
def test_a_family_of_alike_notes_is_a_pattern(project, formula):
    planting.stock(project, planting.ordinary({}, [formula], written=False, total=120))
    assert [item for item in project.json("review") if item["score"] > 0.47] == []


@pytest.mark.sqlite_only
def test_a_contradiction_within_a_family_stands_out(project, main):
    planting.stock(project, planting.ordinary({}, ["ports"], written=False, total=120))
    main.remember("The mailer parser listens on port 9999")
    first = project.json("review")[0]
    assert [first["text"], first["others"][0]["text"]] == [
        "The mailer parser listens on port 9999",
        "The mailer parser listens on port 8001",
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Never deploy on Fridays", "Never deploy on Mondays"),
        ("Do not install dependencies with npm", "Install dependencies with pnpm"),
        ("The staging database is on port 5433", "The production database is on port 5432"),
        ("Caching is disabled in tests", "Do not enable caching in tests"),
        ("Tokens expire after 60 minutes", "Tokens expire after an hour"),
        ("Shard 3 is in the Dublin data centre", "Shard 4 is in the Dublin data centre"),
    ],
)
@pytest.mark.sqlite_only
def test_notes_that_agree_are_not_called_a_contradiction(project, main, one, other):
    main.remember(one)
    main.remember(other)
    assert not any("contradiction" in found for found in kinds(project).values())


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_duplicate_that_shares_hardly_a_word_is_found(project, main):
    planting.stock(project, planting.ordinary(planting.read("clinic"), planting.FORMULAS, total=80))
    main.remember("Uploaded pictures are shrunk before they are stored")
    main.remember("We resize incoming photos prior to saving them")
    found = [item for item in project.json("review")[:10] if "resize" in item["text"]]
    assert [other["text"] for item in found for other in item["others"]] == [
        "Uploaded pictures are shrunk before they are stored"
    ]


@pytest.mark.sqlite_only
def test_among_notes_of_one_shape_even_a_faint_pair_is_offered_as_a_guess(project, main):
    planting.stock(project, planting.ordinary({}, ["numbered"], written=False, total=60))
    main.remember("Report word error rate separately for each accent")
    main.remember("Scores in the report should be broken down by accent")
    (item,) = project.json("review")
    assert item["reasons"][0]["text"] == "Another note may say the same in other words."


def test_what_is_said_of_two_people_is_not_compared(project, main):
    main.remember("Prefers tabs for indentation", about="dana")
    main.remember("Prefers spaces for indentation", about="tom")
    assert kinds(project) == {}


def test_an_item_has_the_notes_fields_the_other_note_and_the_reason(project, main):
    old = project.json("remember", "Releases go out on Tuesdays", "--key", "old", by="main")
    new = project.json("remember", "Releases go out on Thursdays", "--key", "new", by="main")
    (item,) = project.json("review")
    del new["notices"]
    assert item.items() >= new.items()
    assert [other["id"] for other in item["others"]] == [item["reasons"][0]["other"]] == [old["id"]]
    assert "“Thursdays” against “Tuesdays”" in item["reasons"][0]["text"]
    assert "Releases go out on Tuesdays" in project.run("review").out


def test_a_note_is_held_against_the_rules_that_bind_it(project, main):
    api = project.add_agent("api")
    project.write(
        ".nafuda/agents/main/rules.md", "# Care\n\n- Never force-push to a shared branch. Ask first.\n"
    )
    project.json("approve", "--yes")
    main.remember("Force-push to the shared branch after a rebase", key="push")
    (item,) = project.json("review")
    assert (item["key"], item["reasons"][0]["rule"]) == ("push", "Never force-push to a shared branch.")
    main.forget("push")
    api.remember("Force-push to the shared branch after a rebase")
    assert kinds(project) == {}


def test_only_a_passing_problem_with_no_lifetime_is_temporary(project, main):
    main.remember("The sandbox is down right now", key="endless")
    main.remember("Skip the flaky checkout test for now", ttl="7d")
    main.remember("If the queue is stuck, drain it")
    main.remember("Mail is broken today", kind="journal")
    assert kinds(project) == {"endless": ["temporary"]}


@pytest.mark.sqlite_only
def test_a_fault_that_is_worded_like_a_fact_is_temporary_and_a_design_is_not(project, main):
    main.remember("The build runner has a full disk", key="disk")
    main.remember("The package mirror times out, so use the public one", key="mirror")
    main.remember("The parser fails on unknown tags")
    main.remember("A failed build is retried by the queue")
    assert kinds(project) == {"disk": ["temporary"], "mirror": ["temporary"]}


def test_age_brings_unread_notes_and_then_lapsing_leases(project, clock, main):
    main.remember("Orders use integer cents", key="money")
    project.json("remember", "A person's own note")
    assert kinds(project) == {}
    clock.advance(days=15)
    assert kinds(project) == {"money": ["unread"]}
    clock.advance(days=7)
    assert kinds(project) == {"money": ["lapsing", "unread"]}


def test_the_queue_covers_the_fleet_unless_an_agent_is_chosen(project, main):
    project.add_agent("api").remember("The sandbox is down right now", key="theirs")
    main.remember("Deploys are frozen until Monday", key="mine")
    main.remember("Orders use integer cents", key="ours", at="project")
    assert kinds(project) == {"theirs": ["temporary"], "mine": ["temporary"], "ours": ["shared"]}
    assert kinds(project, "--agent", "api").keys() == {"theirs", "ours"}
    assert project.run("review", by="api").code == 4


def test_what_was_reviewed_stays_out_until_it_changes(project, backend, main):
    main.remember("Releases go out on Tuesdays", key="old")
    main.remember("Releases go out on Thursdays", key="new", at="project")
    review_workflows.keep(backend, review_workflows.queue(backend)[0].subject.ref)
    main.keep("new")
    assert kinds(project) == kinds(project, "--agent", "main") == {}
    main.remember("Releases go out on Fridays", key="new", at="project")
    assert kinds(project) == {"new": ["contradiction", "shared"]}


def test_a_reviewed_note_returns_when_its_citation_dies(project, backend):
    project.write("limits.py", "PAGE_SIZE = 50\n")
    note = project.json("remember", "Pages of fifty", "--key", "page", "--cite", "limits.py:1", by="main")
    review_workflows.keep(backend, note["id"])
    project.write("limits.py", "pass\n")
    assert kinds(project) == {"page": ["citation"]}
    assert "stays withheld" in review_workflows.keep(backend, note["id"]).summary
    review_workflows.edit(backend, note["id"], "Page sizes come from the request")
    assert (kinds(project), project.json("notes")[0]["citations"]) == ({}, [])


@pytest.mark.slow
def test_refused_writes_come_a_page_at_a_time(project, backend):
    project.configure("[agents.main.ceilings]\nfacts = 10")
    for number in range(32):
        assert project.run("remember", f"Refused note {number}", "--key", number, by="main").code == 3
    assert list(kinds(project)) == [str(number) for number in range(31, 1, -1)]
    review_workflows.keep(backend, review_workflows.queue(backend)[0].subject.ref)
    assert list(kinds(project)) == [str(number) for number in range(30, 0, -1)]


def test_a_refused_write_can_be_put_on_its_shelf(project, backend, main):
    main.remember("x" * 2150, key="big")
    project.run("remember", "Orders use integer cents, and nothing else", "--key", "money", by="main")
    main.forget("big")
    review_workflows.restore(backend, review_workflows.queue(backend)[0].subject.ref)
    assert ([note.key for note in main.notes()], kinds(project)) == (["money"], {})
