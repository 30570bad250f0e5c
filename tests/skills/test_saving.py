from pathlib import Path

import pytest

from nafuda.base.errors import BadInput, NotAllowed
from tests.support import tools

pytestmark = pytest.mark.sqlite_only


def test_a_saved_skill_reads_back_as_given_and_passes_the_check(checkout):
    library = checkout.library("api")
    description, body = 'Use when: "late" #1\n---\nname: other', "---\nname: forged\n---\n  indented 手順"

    skill = library.save("no", description, body, ["yes: really, now", "棚卸"])

    assert skill.path == str(checkout.root / ".nafuda/agents/api/skills/no/SKILL.md")
    assert (skill.name, skill.triggers) == ("no", ("yes: really, now", "棚卸"))
    assert skill.description == " ".join(description.split())
    assert library.body(skill.path) == body
    assert library.check() == []


@pytest.mark.peer
@pytest.mark.parametrize("description", ["Count the stock.", "Use when: late --- or [very] late"])
def test_a_saved_skill_passes_the_validator_of_the_specification(checkout, description):
    skill = checkout.library().save("stock", description, "Count.", ["stocktake", "count, then order"])

    validator = tools.virtualenv("skills-ref-0.1.1", "skills-ref==0.1.1") / "bin/agentskills"

    assert "Valid skill" in tools.run(validator, "validate", Path(skill.path).parent)


def test_saving_again_replaces_the_agents_own_and_never_the_projects(checkout):
    projects = checkout.add("deploy", "The team's way.")
    own = checkout.write(
        "moved", "---\nname: deploy\ndescription: Old.\n---\nOld", ".nafuda/agents/api/skills"
    )

    assert checkout.library("api").save("deploy", "My way.", "New").path == str(own)
    assert "The team's way." in projects.read_text()
    with pytest.raises(BadInput, match="already exists"):
        checkout.library("api").save("deploy", "Again.", "Newer", replace=False)


def test_secrets_are_masked(checkout):
    leak = "postgres://shop:plum-Otter-4471@db.example/shop"

    skill = checkout.library().save("db", f"Open {leak}", f"psql {leak}", [leak])

    assert "plum-Otter" not in Path(skill.path).read_text()


@pytest.mark.parametrize(
    "bad",
    [
        *(
            {"name": name}
            for name in ("", "..", "../../docs/skills/x", "/tmp/x", "Big", "a--b", "a\n", "a" * 65)
        ),
        {"description": " "},
        {"description": "x" * 1025},
        {"body": "\n"},
        {"body": "x" * 300_000},
        {"triggers": ["?!"]},
    ],
)
def test_bad_input_writes_nothing(checkout, bad):
    with pytest.raises(BadInput):
        checkout.library("api").save(**{"name": "ok", "description": "Fine.", "body": "Steps", **bad})

    assert not checkout.root.exists()


def test_an_agent_cannot_write_through_a_link_to_anothers_skill(checkout):
    theirs = checkout.add("deploy", "Theirs.", under=".nafuda/agents/docs/skills")
    (checkout.root / ".nafuda/agents/api").mkdir()
    (checkout.root / ".nafuda/agents/api/skills").symlink_to(theirs.parents[1])

    with pytest.raises(NotAllowed):
        checkout.library("api").save("deploy", "Mine now.", "Steps")

    assert "Theirs." in theirs.read_text()
