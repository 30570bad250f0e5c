import json
import os

import pytest

from nafuda.transfer.exporter import operations as exporter
from nafuda.transfer.formats import notes
from tests.support.project import Project
from tests.transfer.support import counts, states, texts, tree, write_lines


def lines_of(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


@pytest.fixture
def populated(project):
    """A project with some of everything."""
    project.write("app.py", "PORT = 8081\nDEBUG = False\n")
    project.commit()
    api = project.add_agent("api", "--owns", "src/api/**", "--command", "true")
    project.add_agent("old").remember("A retired agent's")
    project.json("agent", "retire", "old")
    project.write(".nafuda/rules.md", "Every change needs a test.\n")
    project.write(".nafuda/agents/api/rules.md", "Money is cents.\n")
    project.write(
        ".nafuda/agents/api/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ship it\n---\nGo.\n"
    )
    project.write(".nafuda/agents/api/skills/ship/references/ports.csv", "api,8081\n")
    project.configure("[agents.api.ceilings]\nfacts = 3000")
    for port in (8080, 8081):
        api.remember(f"Port is {port}", key="port", ttl="70d", cite="app.py:1")
    api.forget(api.remember("Forgotten").key)
    api.remember("Mara likes small diffs", about="mara")
    api.remember("On this branch", at="branch")
    project.json("remember", "A person's word", "--at", "project")
    project.json("remember", "Erased for good", "--key", "gone", by="api")
    project.json("forget", "gone", "--erase", "--agent", "api")
    question = project.open("main").send("api", "Which port?", kind="bug")
    api.reply(question.id, "8081")
    api.new_plan("Ship", ["Build", "Test"])
    api.finish_steps(1)
    return project


def everything(project):
    listings = [("notes", "--all"), ("inbox", "--all"), ("plan", "list"), ("brief",), ("skill", "list")]
    shown = [project.json(*listing, "--agent", agent) for agent in ("main", "api") for listing in listings]
    for note in (*shown[0], *shown[len(listings)]):
        del note["lease_ends_at"]
    return json.dumps([project.json("agent", "list"), *shown], indent=1).replace(str(project.root), "")


@pytest.mark.slow
def test_the_own_format_loses_nothing_on_the_way_to_another_store(populated, tmp_path, monkeypatch):
    before = everything(populated)
    files = {folder: tree(populated.root / ".nafuda" / folder) for folder in ("agents", "retired")}
    assert populated.json("export", tmp_path / "all.jsonl", "--format", "nafuda")["lost"] == []
    monkeypatch.setenv("NAFUDA_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.delenv("NAFUDA_DATABASE_URL", raising=False)
    populated.git("clone", "--quiet", ".", tmp_path / "clone")
    (tmp_path / "clone/.nafuda").rename(tmp_path / "unused")
    moved = Project(tmp_path / "clone")

    assert moved.json("import", tmp_path / "all.jsonl")["skipped"] == []

    assert everything(moved) == before
    assert {folder: tree(moved.root / ".nafuda" / folder) for folder in files} == files and files["retired"]
    moved.json("export", tmp_path / "again.jsonl", "--format", "nafuda")
    first, second = (
        [n for n in lines_of(tmp_path / f) if n.get("type") == "note"] for f in ("all.jsonl", "again.jsonl")
    )
    assert first == second and "A retired agent's" in [note["text"] for note in second]


def test_mail_keeps_its_place_in_a_chain_of_wake_ups(project, tmp_path):
    message = {
        "type": "message",
        "sender": "ci",
        "to": "main",
        "subject": "",
        "text": "Go on",
        "kind": "task",
    }
    chain = [
        message | {"id": "m00000000001"},
        message | {"id": "m00000000002", "cause": "m00000000001", "hops": 7},
    ]
    project.json("import", write_lines(project, {"format": "nafuda"}, *chain, {"type": "end"}))

    project.json("export", tmp_path / "out", "--format", "nafuda")

    mail = [line for line in lines_of(tmp_path / "out") if line.get("type") == "message"]
    assert [(line["cause"], line["hops"]) for line in mail] == [(None, 0), ("m00000000001", 7)]


@pytest.mark.slow
def test_a_copy_in_the_same_store_is_whole_and_leaves_the_original_alone(populated, other, tmp_path):
    before = everything(populated)
    populated.json("export", tmp_path / "all.jsonl", "--format", "nafuda")

    other.json("import", tmp_path / "all.jsonl")
    again = other.json("import", tmp_path / "all.jsonl")

    assert (counts(again), again["messages"], again["plans"]) == ((0, 0, 0), 0, 0)
    old, new = other.json("history", "port", "--agent", "api")
    assert (old["text"], old["superseded_by"]) == ("Port is 8080", new["id"])
    question, answer = (other.json("inbox", "--all", "--agent", name)[0] for name in ("api", "main"))
    assert answer["thread"] == question["id"]
    assert everything(populated) == before


@pytest.mark.parametrize("format", ["nafuda", "notes", "aipass", "hermes"])
@pytest.mark.slow
def test_an_export_that_comes_back_adds_nothing(populated, tmp_path, format):
    populated.json("export", tmp_path / "out", "--format", format)
    populated.json("forget", "port", by="api")
    before, files = everything(populated), tree(populated.root / ".nafuda")

    assert populated.json("import", tmp_path / "out")["format"] == format

    assert everything(populated) == before and tree(populated.root / ".nafuda") == files


@pytest.mark.parametrize("format", ["nafuda", "agent-memory", "cogx", "lorekit", "mem", "omp-0.6", "omp-2.0"])
@pytest.mark.slow
def test_forgetting_travels_both_ways_between_two_stores(project, tmp_path, clock, monkeypatch, format):
    def go(name):
        clock.advance(hours=1)
        monkeypatch.setenv("NAFUDA_HOME", str(tmp_path / f"store-of-{name}"))
        return Project(tmp_path / name) if (tmp_path / name).exists() else Project.create(tmp_path / name)

    def carry(source, target, *forgotten):
        for key in forgotten:
            go(source).json("forget", key)
        go(source).json("export", path := tmp_path / f"from-{source}", "--format", format)
        go(target).json("import", path)
        return sorted(texts(go(target)))

    monkeypatch.delenv("NAFUDA_DATABASE_URL", raising=False)
    for key in "abc":
        go("laptop").json("remember", f"Note {key}", "--key", key, by="main")

    assert carry("laptop", "desktop") == ["Note a", "Note b", "Note c"]
    assert carry("laptop", "desktop", "a") == ["Note b", "Note c"]
    assert carry("desktop", "laptop", "b") == ["Note c"]
    go("laptop").json("restore", "b")
    assert carry("desktop", "laptop") == ["Note b", "Note c"]


@pytest.mark.slow
def test_imported_commands_and_wake_settings_wait_for_approval(populated, other, tmp_path):
    populated.configure('notify = "true --loud"\nwake.allow = ["make"]')
    populated.json("export", tmp_path / "all.jsonl", "--format", "nafuda")

    report = other.json("import", tmp_path / "all.jsonl")

    assert sum("nafuda approve" in notice for notice in report["notices"]) == 2
    waiting = other.run("approve")
    assert "+notify" in waiting.out and '+allow = ["make"]' in waiting.out and "+facts" not in waiting.out


@pytest.mark.slow
def test_an_export_that_was_cut_short_imports_nothing(populated, other, tmp_path):
    path = tmp_path / "all.jsonl"
    populated.json("export", path, "--format", "nafuda")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    assert "cut short" in other.run("import", path).err
    assert [agent["name"] for agent in other.json("agent", "list")] == ["main"]


def test_a_file_in_an_export_cannot_land_outside_the_skills(project):
    paths = ("../escaped.md", "skills/../../escaped.md", "agents/main/passport.md", "skills/a/run.sh")
    paths += ("retired/a/../../rules.md", "retired/../rules.md", "retired/a/run.sh")
    files = ({"type": "file", "path": path, "text": "x"} for path in paths)
    before = tree(project.root)

    report = project.json("import", write_lines(project, {"format": "nafuda"}, *files, {"type": "end"}))

    assert report["skipped_count"] == len(paths) and tree(project.root) == before


def test_an_agent_exports_only_what_it_can_read(populated, tmp_path):
    populated.json("send", "api", "For api alone")

    populated.json("export", tmp_path / "out", "--format", "nafuda", by="main")

    written = (tmp_path / "out").read_text()
    assert "A person's word" in written and "Port is" not in written and "For api alone" not in written


def test_an_export_says_what_the_format_cannot_hold(populated, tmp_path):
    report = populated.json("export", tmp_path / "out", "--format", "hermes")

    assert {"citations", "expires_at", "state", "mail", "plans"} <= set(report["lost"])
    assert report["left_out"] == 2
    assert "Forgotten" not in (tmp_path / "out/profiles/api/memories/MEMORY.md").read_text()


def test_unknown_fields_and_foreign_ids_survive(project, other, tmp_path):
    unknown = {"colour": {"deep": [1, None, "é"]}, "state": "CA"}
    project.json("import", write_lines(project, {"text": "One", **unknown, "nafuda": {"id": "urn:1"}}))
    project.json("export", tmp_path / "between", "--format", "nafuda")
    other.json("import", tmp_path / "between")

    other.json("export", tmp_path / "out", "--format", "notes")

    (line,) = lines_of(tmp_path / "out")
    assert unknown.items() <= line.items() and line["nafuda"]["id"] == "urn:1"


def test_a_note_that_was_superseded_at_its_source_and_restored_here_travels_live(project, other, tmp_path):
    old = {"text": "Old", "nafuda": {"id": "urn:a", "key": "old"}}
    new = {"text": "New", "nafuda": {"id": "urn:b", "supersedes": ["urn:a"]}}
    project.json("import", write_lines(project, old, new))
    project.json("restore", "old")
    project.json("export", tmp_path / "out", "--format", "nafuda")

    other.json("import", tmp_path / "out")

    assert sorted(texts(other)) == ["New", "Old"]


def test_two_agents_notes_on_one_key_both_survive_on_one_shelf(project, other, tmp_path):
    project.add_agent("api").remember("8081", key="port")
    project.open("main").remember("3000", key="port")
    project.json("export", tmp_path / "out", "--format", "notes")

    other.json("import", tmp_path / "out")

    assert sorted(texts(other)) == ["3000", "8081"]


def test_a_text_that_another_tool_edited_supersedes_ours(project, tmp_path):
    project.open("main").remember("Port is 8080")
    project.json("export", tmp_path / "out", "--format", "notes")
    (line,) = lines_of(tmp_path / "out")

    project.json("import", write_lines(project, line | {"text": "Port is 9090"}))

    assert states(project) == {"Port is 8080": "void", "Port is 9090": "live"}


def test_an_export_goes_through_every_page(project, tmp_path, monkeypatch):
    monkeypatch.setattr(exporter, "PAGE_SIZE", 2)
    for number in range(4):
        project.json("remember", f"Fact {number}")
        project.json("send", "main", f"Mail {number}")

    project.json("export", tmp_path / "out", "--format", "nafuda")

    written = [line["text"] for line in lines_of(tmp_path / "out") if line.get("type") in ("note", "message")]
    assert written == [f"{word} {number}" for word in ("Fact", "Mail") for number in range(4)]


@pytest.mark.parametrize(("format", "file"), [("notes", "."), ("hermes", "memories/MEMORY.md")])
def test_an_export_replaces_its_own_files_and_no_others(project, tmp_path, format, file):
    target = tmp_path / "new/out"
    project.json("export", target, "--format", format)
    project.json("remember", "Second time")
    project.json("export", target, "--format", format)
    assert "Second time" in (target / file).read_text()
    (target / file).write_text("Edited by hand")
    before = tree(tmp_path / "new")

    result = project.run("export", target, "--format", format)

    assert result.code == 2 and "Move it away" in result.err
    assert tree(tmp_path / "new") == before


def test_a_second_export_removes_what_the_first_wrote_of_an_erased_note(project, tmp_path):
    project.json("remember", "Erase me later", "--key", "gone")
    project.write("../out/README", "Someone else's")
    project.json("export", tmp_path / "out", "--format", "agent-memory")
    project.json("forget", "gone", "--erase")

    project.json("export", tmp_path / "out", "--format", "agent-memory")

    assert os.listdir(tmp_path / "out") == ["README"]


def test_an_export_that_fails_leaves_nothing_half_written(project, tmp_path, monkeypatch):
    def fill_the_disk(export, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    project.json("remember", "One")
    project.json("export", tmp_path / "to/out", "--format", "notes")
    before = tree(tmp_path / "to")
    monkeypatch.setattr(notes, "write", fill_the_disk)

    assert "No space left" in project.run("export", tmp_path / "to/out", "--format", "notes").err
    assert tree(tmp_path / "to") == before


def test_a_format_that_only_comes_in_is_refused(project, tmp_path):
    result = project.run("export", tmp_path / "out", "--format", "mem0")

    assert result.code == 2 and "can only be imported" in result.err


@pytest.mark.sqlite_only
def test_rules_on_a_trigger_move_with_a_project_and_wait_for_approval(project, other, tmp_path):
    project.add_agent("api")
    project.json("rule", "new", "pnpm", "Use pnpm.", "--command", "npm")
    project.json("rule", "new", "tests", "--before-finish", "make test", "--agent", "api")
    assert "rules on a trigger" in project.json("export", tmp_path / "home", "--format", "hermes")["lost"]
    assert project.json("export", tmp_path / "all.jsonl", "--format", "nafuda")["lost"] == []

    assert "nafuda approve" in " ".join(other.json("import", tmp_path / "all.jsonl")["notices"])

    assert other.json("rule", "list") == []
    other.json("approve", "--yes")
    assert other.json("rule", "list") == project.json("rule", "list")
