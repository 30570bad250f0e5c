"""Every sample and public fixture, in and out again through the commands."""

import re

import pytest

from nafuda.transfer.formats import registry
from tests.formats.support import (
    COUPON,
    DATABASE,
    POSTGRES,
    REDIS,
    SHIPPING,
    TARGETS,
    TAX,
    copy_of,
    detected,
    json_lines,
    save,
)
from tests.support.project import Project
from tests.support.shared import shared

pytestmark = pytest.mark.usefixtures("clock")
CLAUDE = "claude-auto-memory/projects/-home-user-webshop"


@pytest.fixture
def other(tmp_path, store):
    made = Project.create(tmp_path / "other")
    yield made
    made.close()


def counts(report):
    return report["live"], report["archived"], report["void"], len(report["skipped"])


def texts(project):
    return {note["text"] for note in project.json("notes")}


@pytest.mark.parametrize(
    ("sample", "name", "expected"),
    [  # live, archived, void, skipped
        ("agent-memory", "agent-memory", (5, 0, 2, 0)),
        ("agents-md/webshop", "agents-md", (9, 0, 0, 1)),  # a comment
        ("anthropic-memory", "anthropic-memory", (2, 0, 0, 0)),
        (CLAUDE, "claude-memory", (7, 0, 0, 1)),  # one topic file has two notes; a dead link
        ("cogx/webshop", "cogx", (6, 0, 2, 2)),  # 4 memories, a block and a fact; two bare entities
        ("copilot/memories.jsonl", "copilot", (4, 0, 0, 0)),
        ("graphiti/graph.json", "graphiti", (4, 0, 2, 11)),  # bare nodes
        ("langgraph/items.json", "langgraph", (6, 0, 0, 0)),
        ("langgraph/store.sqlite", "langgraph", (5, 0, 1, 0)),
        ("letta/webshop.af", "letta", (2, 0, 0, 2)),  # the prompt and the messages
        ("lorekit/store", "lorekit", (4, 1, 1, 0)),
        ("mcp-memory/memory.jsonl", "mcp-memory", (10, 0, 0, 0)),
        ("mem0/get_all_default.json", "mem0", (4, 0, 0, 0)),
        ("mem0/get_all_show_expired.json", "mem0", (4, 0, 1, 0)),
        ("mem0/history.json", "mem0", (1, 0, 1, 0)),
        ("omp-0.6/export.json", "omp-0.6", (4, 0, 2, 0)),
        ("omp-2.0/webshop.omp.zip", "omp-2.0", (4, 0, 2, 0)),
        ("portable-memory/webshop.mem", "mem", (5, 0, 3, 3)),  # a context, an unknown kind, a repeat
    ],
)
@pytest.mark.slow
def test_a_sample_imports_once(project, tmp_path, sample, name, expected):
    path = copy_of(sample, tmp_path / "source")

    report = project.json("import", path)

    assert [report["format"]] == detected(path) == [name]
    assert counts(report) == expected
    assert len(texts(project)) >= expected[0] - 1 and REDIS not in texts(project)
    assert (COUPON in texts(project)) == (sample in ("langgraph/items.json", "mcp-memory/memory.jsonl"))
    assert counts(project.json("import", path))[:3] == (0, 0, 0)


@pytest.mark.parametrize(("suffix", "notes"), [("-admin", 222), ("-jp", 130)])
@pytest.mark.sqlite_only
def test_a_long_memory_file_fills_the_shelf_and_the_rest_is_archived(project, tmp_path, suffix, notes):
    live, archived, void, skipped = counts(project.json("import", copy_of(CLAUDE + suffix, tmp_path)))

    assert 0 < live < archived and (live + archived, void, skipped) == (notes, 0, 0)


@pytest.mark.parametrize(
    ("fixture", "name", "notes", "skipped"),
    [
        ("agents-md/AGENTS.md.sample", "agents-md", 8, 0),
        ("cogx/demo_graph", "cogx", 19 + 86, 1),
        ("graphiti/sample_zep_dump.json", "graphiti", 2 + 4 + 4, 0),
        ("letta/memgpt_agent.af", "letta", 2, 3),
        ("letta/memgpt_agent_with_convo.af", "letta", 2, 3),
        ("mem0/mem0_export.json", "mem0", 4, 0),
        ("omp-2.0/examples", "omp-2.0", 0, 2),
        ("portable-memory/sample.mem", "mem", 2 + 1, 2),
        ("portable-memory/signed.mem", "mem", 2, 1),
    ],
)
@pytest.mark.sqlite_only
def test_a_public_fixture_imports(project, fixture, name, notes, skipped):
    path = shared(f"formats/public/{fixture}")

    report = project.json("import", path)

    assert [report["format"]] == detected(path) == [name]
    assert (report["live"] + report["archived"], report["void"], len(report["skipped"])) == (
        notes,
        0,
        skipped,
    )


@pytest.mark.sqlite_only
def test_only_this_project_s_memory_is_taken_from_claude_s_home(project, tmp_path):
    save(
        tmp_path / f".claude/projects/{re.sub(r'[^A-Za-z0-9]', '-', str(project.root))}/memory/MEMORY.md",
        "- Ours",
    )
    save(tmp_path / ".claude/projects/-home-other/memory/MEMORY.md", "- Theirs")

    assert counts(project.json("import", tmp_path / ".claude")) == (1, 0, 0, 1)
    assert texts(project) == {"Ours"}


@pytest.mark.sqlite_only
def test_only_this_repository_s_entries_are_taken_from_a_lorekit_store(project, tmp_path):
    project.git("remote", "add", "origin", "git@github.com:Example-Shop/webshop.git")
    store = copy_of("lorekit/store", tmp_path)
    save(store / "repo/acme/other/db.md", '---\nscope: "repo::acme/other"\nkey: "db"\n---\nTheirs\n')

    assert counts(project.json("import", store)) == (4, 1, 1, 1)
    assert "Theirs" not in texts(project)


def fill(project, clock):
    for folder in (project.root, project.root.parent / "other"):
        (folder / "Makefile").write_text("db-up:\n\tdocker compose up db\n")
    project.json("remember", DATABASE, "--key", "db", "--cite", "Makefile:1-2", by="main")
    project.json("remember", TAX, "--at", "project")
    project.json("remember", SHIPPING, "--ttl", "30d", by="main")
    project.json(
        "remember", "Mara likes short replies.", "--kind", "observation", "--about", "human", by="main"
    )
    project.json("remember", COUPON, "--ttl", "1h", by="main")
    project.json("remember", REDIS, "--key", "carts", by="main")
    project.json("remember", POSTGRES, "--key", "carts", by="main")
    project.json("remember", "The hint is a tea.", "--key", "hint", by="main")
    project.json("forget", "hint")
    clock.advance(days=1)


SHOWN = {"author": ("written_by",), "state": ("state", "reason")}


@pytest.mark.parametrize(("name", "target"), TARGETS)
@pytest.mark.slow
@pytest.mark.sqlite_only
def test_an_export_comes_back_as_far_as_the_format_allows(project, other, clock, tmp_path, name, target):
    fill(project, clock)
    holds = registry.writer(name).KEPT_FIELDS
    fields = ["text", *(shown for field in holds - {"id"} for shown in SHOWN.get(field, [field]))]

    def notes(of):
        listed = of.json("notes", *["--all"] * ("state" in holds))
        return {note["text"]: {field: note.get(field) for field in fields} for note in listed}

    lost = project.json("export", tmp_path / target, "--format", name)["lost"]

    assert other.json("import", tmp_path / target)["format"] == name
    assert notes(other) == notes(project)
    assert texts(other) == {DATABASE, TAX, SHIPPING, POSTGRES, "Mara likes short replies."}
    assert ("author" in lost) == ("author" not in holds)


@pytest.mark.parametrize(("name", "target"), TARGETS)
@pytest.mark.slow
@pytest.mark.sqlite_only
def test_an_export_brings_back_nothing_that_has_changed_since(project, other, clock, tmp_path, name, target):
    fill(project, clock)
    project.json("export", tmp_path / target, "--format", name)
    project.json("forget", "db")
    project.json("remember", "Carts are stored in SQLite.", "--key", "carts")
    before = project.json("notes")

    project.json("import", tmp_path / target)

    assert project.json("notes") == before


@pytest.mark.parametrize(
    ("name", "target"),
    [pair for pair in TARGETS if pair[1] in ("out", "out.af", "out.mem", "out.json", "out.omp.zip")],
)
@pytest.mark.sqlite_only
def test_unknown_attributes_survive_a_journey_through_another_format(project, other, tmp_path, name, target):
    project.json("import", copy_of("agent-memory", tmp_path))
    project.json("export", tmp_path / target, "--format", name)
    other.json("import", tmp_path / target)

    other.json("export", tmp_path / "last.jsonl", "--format", "agent-memory")

    (record,) = (record for record in json_lines(tmp_path / "last.jsonl") if record["body"] == DATABASE)
    assert (record["id"], record["kind"], record["version"]) == (
        "d77d5e50-3ad1-439f-985a-c494268b351b",
        "lesson",
        2,
    )
    assert record["address"] == {"level": "repo", "value": "github.com/example-shop/webshop"}
    assert record["attributes"]["example.unknown"] == {"keep": [1, 2]}
    assert record["anchors"][0]["sha256"].startswith("48168fa9")
