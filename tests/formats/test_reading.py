"""The ways in which other tools' files vary, and are damaged."""

import base64
import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from nafuda.base.errors import BadInput
from nafuda.transfer.formats import registry
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import CitationEntry, Tombstone
from tests.formats.support import (
    COUPON,
    DATABASE,
    NOTES,
    POSTGRES,
    REDIS,
    SAMPLES,
    copy_of,
    detected,
    entries,
    json_lines,
    read,
    save,
    skipped,
    states,
    write,
)

TEXT_SAMPLES = {
    "agent-memory": "agent-memory",
    "agents-md/webshop": "agents-md",
    "anthropic-memory": "anthropic-memory",
    "claude-auto-memory/projects/-home-user-webshop": "claude-memory",
    "cogx/webshop": "cogx",
    "copilot/memories.jsonl": "copilot",
    "graphiti/graph.json": "graphiti",
    "langgraph/items.json": "langgraph",
    "letta/webshop.af": "letta",
    "lorekit/store": "lorekit",
    "mcp-memory/memory.jsonl": "mcp-memory",
    "mem0/get_all_show_expired.json": "mem0",
    "omp-0.6/export.json": "omp-0.6",
    "portable-memory/webshop.mem": "mem",
}
OMP = {"media_type": "text/markdown", "created_at": "2026-09-01T09:00:00Z"}


def files_of(path):
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("sample", TEXT_SAMPLES)
def test_a_file_saved_on_windows_reads_the_same(tmp_path, sample, encoding):
    path = copy_of(sample, tmp_path)
    clean = read(path)
    for file in files_of(path):
        file.write_bytes(file.read_text("utf-8").replace("\n", "\r\n").encode(encoding))

    assert detected(path) == [TEXT_SAMPLES[sample]]
    if (TEXT_SAMPLES[sample], encoding) == ("mem", "utf-16"):
        with pytest.raises(BadInput, match="checksum"):
            read(path)
    else:
        assert read(path) == clean


@pytest.mark.parametrize(
    ("sample", "file", "place"),
    [
        ("agent-memory", "flaky-tests.md", "flaky-tests.md"),
        ("cogx/webshop", "memories.jsonl", "memories.jsonl, line 4"),
        ("copilot/memories.jsonl", ".", "memories.jsonl, line 2"),
        ("graphiti/graph.json", ".", r"graph.json, line \d+"),
        ("langgraph/items.json", ".", r"items.json, line \d+"),
        ("langgraph/store.sqlite", ".", "store.sqlite"),
        ("letta/webshop.af", ".", r"webshop.af, line \d+"),
        ("lorekit/store", "project/webshop/entry.md", "project/webshop/entry.md"),
        ("mcp-memory/memory.jsonl", ".", "memory.jsonl, line 4"),
        ("mem0/get_all_default.json", ".", r"get_all_default.json, line \d+"),
        ("omp-0.6/export.json", ".", r"export.json, line \d+"),
        ("portable-memory/webshop.mem", "items/episode.jsonl", "items/episode.jsonl, line 3"),
    ],
)
def test_a_file_that_was_cut_short_names_the_place(tmp_path, sample, file, place):
    path = copy_of(sample, tmp_path)
    data = (path / file).read_bytes()
    (path / file).write_bytes(data[: len(data) // 2])

    with pytest.raises(BadInput, match=place):
        read(path)


def mutations(value):
    """The value with one field, at any depth, replaced by one of another type."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from ({**value, name: other} for other in (None, 7, "x", [[]], {"a": []}, *mutations(item)))
    elif isinstance(value, list) and value:
        yield from ([other] for other in mutations(value[-1]))


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, "out.jsonl") for name in ("agent-memory", "copilot", "mcp-memory", "omp-0.6")],
)
def test_a_field_of_the_wrong_type_never_crashes_a_reader_or_the_next_export(tmp_path, name, target):
    (record,) = json_lines(write(name, tmp_path / target, NOTES[:1]))
    record.pop("checksum", None), record.pop("nafuda", None)
    refused = 0
    for number, changed in enumerate(mutations(record)):
        try:
            found = entries(save(tmp_path / target, [changed]), name)
        except BadInput as error:
            refused += "line 1" in str(error)
        else:
            write(name, tmp_path / f"{number}.jsonl", found or NOTES[:1])
    assert refused


@pytest.mark.parametrize("name", ["agent-memory", "copilot", "mcp-memory", "omp-0.6", "cogx", "mem"])
def test_a_format_of_lines_is_read_without_holding_them(tmp_path, name):
    text = "x" * 20_000
    notes = [NOTES[0].replace(id=f"n{number:011}", key=f"k{number}", text=text) for number in range(150)]
    source = Source(write(name, tmp_path / "out.jsonl", notes))
    tracemalloc.start()
    try:
        assert sum(1 for _ in registry.reader(name).read(source)) == 150
        assert tracemalloc.get_traced_memory()[1] < 150 * len(text) / 3
    finally:
        tracemalloc.stop()


def test_agent_memory_reads_the_sketch_s_second_shape(tmp_path):
    matter = """spec: "agent-memory/0.1"   # the version
id: "01JC7Z3K9V2Q8M4T6R1W5X0YAB"
scope: "branch::github.com/acme/shop::fix/a"
key: no
written_by: Mara
seen_count: 4
anchors:
  - { path: "a.py", lines: "12-20", commit: 0123456 }
  - { path: "../../etc/passwd" }
"""
    (entry,) = entries(save(tmp_path / "note.md", f"---\n{matter}---\nText\n"))

    assert (entry.id, entry.at, entry.branch, entry.key) == (
        "01JC7Z3K9V2Q8M4T6R1W5X0YAB",
        "branch",
        "fix/a",
        "no",
    )
    assert (entry.author_type, entry.author) == ("unknown", "Mara")
    assert entry.citations == (CitationEntry("a.py", 12, 20, "0123456"),)
    assert entry.attributes["agent-memory.seen_count"] == 4


def test_one_key_in_two_repositories_stays_two_notes(tmp_path):
    for name in ("a", "b"):
        save(
            tmp_path / f"repo/acme/{name}/db.md", f'---\nscope: "repo::acme/{name}"\nkey: "db"\n---\n{name}\n'
        )

    first, second = entries(tmp_path)

    assert first.key == "db" != second.key and first.id != second.id


def test_mem_refuses_a_bundle_that_was_edited_or_added_to(tmp_path):
    bundle = copy_of("portable-memory/webshop.mem", tmp_path)
    save(bundle / "items/preference.jsonl", [{"key": "a", "value": "b"}])
    with pytest.raises(BadInput, match=r"preference\.jsonl is not listed"):
        read(bundle)
    save(bundle / "items/core.jsonl", [{"id": "persona", "content": "Someone else"}])
    with pytest.raises(BadInput, match=r"core\.jsonl does not match its checksum"):
        read(bundle)


def test_mem_reads_no_listed_file_outside_the_bundle(tmp_path):
    save(tmp_path / "private.txt", "x")
    manifest = {"format": "1.1.0", "files": [{"path": "../private.txt", "sha256": ""}]}

    with pytest.raises(BadInput, match="out of the import"):
        read(save(tmp_path / "a.mem/manifest.json", manifest).parent)


def test_omp_history_keeps_only_the_last_version_whatever_the_order(tmp_path):
    backend = {"target": "carts", "rel": "supersedes", "version": 9}
    memories = [
        {"identifier": "carts", "version": {"value": "10"}, "body": POSTGRES, "links": [backend], **OMP},
        {"identifier": "carts", "version": 9, "body": REDIS, **OMP},
        {"identifier": "coupon", "version": 1, "body": COUPON, **OMP},
    ]
    stones = [{"identifier": "coupon", "version": 1}, {"identifier": "carts", "version": 8}]
    path = save(tmp_path / "all.json", {"memories": memories, "tombstones": stones})

    assert states(path) == {POSTGRES: "live", REDIS: "void", COUPON: "void"}
    assert entries(path)[0].supersedes == ()
    assert [item.id for item in read(path) if isinstance(item, Tombstone)] == ["omp:coupon"]


def test_omp_reads_a_folder_of_lines_and_markdown(tmp_path):
    encoded = {"body": base64.b64encode(POSTGRES.encode()).decode(), "body_encoding": "base64"}
    approver = [{"id": "human:mara", "kind": "human", "contribution": "approved"}]
    save(tmp_path / "manifest.json", {"protocol_version": "0.6", "exported_at": "2026-10-01", "origin": "s"})
    save(tmp_path / "db.md", f"---\nidentifier: 42\nmedia_type: text/markdown\n---\n\n{DATABASE}\n")
    save(
        tmp_path / "memories.jsonl",
        [
            {"identifier": "a", "provenance": approver, **OMP, **encoded},
            {"identifier": "b", **OMP, **encoded, "media_type": "image/png"},
        ],
    )

    assert [(entry.text, entry.author_type) for entry in entries(tmp_path)] == [
        (DATABASE, "unknown"),
        (POSTGRES, "unknown"),
    ]
    assert "image/png" in skipped(tmp_path)


def test_omp_refuses_a_body_that_does_not_match_its_checksum(tmp_path):
    edited = (SAMPLES / "omp-0.6/export.json").read_text("utf-8").replace("Redis", "Valkey")

    with pytest.raises(BadInput, match=r"memories\[4\] does not match its checksum"):
        read(save(tmp_path / "export.json", edited))


def test_cogx_leaves_password_hashes_and_says_when_records_are_missing(tmp_path):
    archive = copy_of("cogx/webshop", tmp_path)
    save(archive / "permissions.json", {"users": [{"hashed_password": "$2b$12$abc"}]})
    save(archive / "memories.jsonl", json_lines(archive / "memories.jsonl")[:2])
    save(archive / "facts.jsonl", [json_lines(archive / "facts.jsonl")[0] | {"fact_text": None}])

    assert "$2b$" not in repr(read(archive))
    assert "cart stored_in PostgreSQL" in states(archive)
    assert "permissions.json" in skipped(archive) and "2 of the 6" in skipped(archive)


def test_letta_leaves_code_and_secrets_behind(tmp_path):
    file = json.loads((SAMPLES / "letta/webshop.af").read_bytes())
    file["tools"] = [{"id": "tool-0", "source_code": "import PRIVATE"}]
    file["agents"][0]["secrets"] = {"API_KEY": "PRIVATE"}
    path = save(tmp_path / "twice.json", json.dumps(json.dumps(file)))

    assert [entry.key for entry in entries(path)] == ["persona", "project"]
    assert "PRIVATE" not in repr(read(path))
    assert "tools: code" in skipped(path) and "secrets: secrets" in skipped(path)


def test_letta_reads_older_files_and_keeps_each_agent_s_block(tmp_path):
    old = {
        "core_memory": [{"label": "human", "value": "Mara", "metadata_": {}}],
        "archival_memory": [{"text": REDIS}],
    }
    other = {"memory": {"blocks": [{"label": "human", "value": "Sato"}]}}

    assert states(save(tmp_path / "old.json", old)) == {"Mara": "live", REDIS: "archived"}
    assert (
        len(
            {entry.key for entry in entries(save(tmp_path / "two.af", {"agents": [old, other]})) if entry.key}
        )
        == 2
    )


@pytest.mark.parametrize(
    ("file", "content", "name", "texts"),
    [
        (
            "memory.json",
            '{"type":"entity","name":"a","observations":["x"]}\n{"type":"other"}',
            "mcp-memory",
            ["x"],
        ),
        (
            "fork.jsonl",
            [{"_type": "entity", "name": "a", "observations": [{"text": "x"}]}],
            "mcp-memory",
            ["x"],
        ),
        (
            "graph.json",
            {"entities": [{"name": "a", "entityType": "b"}], "relations": []},
            "mcp-memory",
            ["a (b)"],
        ),
        ("list.json", [{"id": "1", "memory": "x"}], "mem0", ["x"]),
        ("empty.json", {"results": []}, "mem0", []),
        (
            "graph.json",
            {"results": [], "relations": [{"source": "a", "relationship": "likes", "target": "b"}]},
            "mem0",
            ["a likes b"],
        ),
        ("edges.jsonl", [{"uuid_": "1", "fact": "x"}, {"uuid_": "2", "fact": "y"}], "graphiti", ["x", "y"]),
        (
            "langmem.json",
            {
                "items": [
                    {"namespace": ["m"], "key": "k", "value": {"kind": "Memory", "content": {"content": "x"}}}
                ]
            },
            "langgraph",
            ["x"],
        ),
        ("record.json", {"id": "1", "record_type": "fact", "content": "x", "active": True}, "omp-2.0", ["x"]),
    ],
)
def test_other_shapes_of_a_dump_are_read(tmp_path, file, content, name, texts):
    path = save(tmp_path / file, content)

    assert detected(path)[0] == name
    assert [entry.text for entry in entries(path)] == texts


def test_a_mem0_memory_lives_through_its_last_day():
    expiries = {entry.text: entry.expires_at for entry in entries(SAMPLES / "mem0/get_all_show_expired.json")}

    assert expiries[COUPON] == "2026-09-12T00:00:00.000Z"


def test_a_graphiti_edge_ends_when_it_is_invalid_not_when_it_was_retired(tmp_path):
    retired = {"uuid": "1", "expired_at": "2026-01-01"}
    path = save(
        tmp_path / "g.json",
        {"edges": [{"fact": "a", "invalid_at": "2126-01-01", **retired}, {"fact": "b", **retired}]},
    )

    assert states(path) == {"a": "live", "b": "archived"}


def test_a_langgraph_database_in_use_is_read_with_its_log_and_left_alone(tmp_path):
    path = shutil.copyfile(SAMPLES / "langgraph/store.sqlite", tmp_path / "store.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("DELETE FROM store WHERE key != 'cart-storage'")
        before = {file: file.read_bytes() for file in tmp_path.iterdir()}

        assert list(states(path)) == [POSTGRES]
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_claude_s_memory_stays_unseen_past_its_limits():
    projects = SAMPLES / "claude-auto-memory/projects"
    long, wide = (
        entries(projects / f"-home-user-webshop-{name}/memory/MEMORY.md") for name in ("admin", "jp")
    )

    assert [entry.where for entry in long if entry.state == "live"][-1].endswith("line 200")
    assert [entry.where for entry in wide if entry.state == "live"][-1].endswith("line 108")


def test_a_claude_topic_with_a_colon_in_its_description_is_read(tmp_path):
    save(
        tmp_path / "role.md",
        "---\nname: Role\ndescription: Mara: the owner\ntype: user\n---\n\nShe owns it.\n",
    )

    (entry,) = entries(tmp_path)

    assert (entry.text, entry.kind, entry.about) == ("She owns it.", "observation", "human")


def test_the_memory_tool_s_folder_gives_no_code_keys_or_links_out(tmp_path):
    folder = copy_of("anthropic-memory/memories", tmp_path)
    for name in (".env", "deploy.sh", "server.pem", "../outside.md"):
        save(folder / name, "PRIVATE")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")

    assert [entry.key for entry in entries(folder)] == ["testing.md", "shop/storage.xml"]
    assert all(name in skipped(folder) for name in (".env", "deploy.sh", "server.pem"))


TEA = "Mara drinks sencha."
DUMPS = {
    "a page of Mem0's JavaScript client": ("mem0", [{"id": "1", "memory": TEA, "createdAt": "2026-09-01"}]),
    "what Mem0's add returns": ("mem0", [{"id": "1", "data": {"memory": TEA}, "event": "ADD"}]),
    "Letta's list of blocks": ("letta", [{"id": "block-1", "label": "human", "value": TEA, "limit": 5000}]),
    "Letta's list of agents": ("letta", [{"id": "a", "memory": {"blocks": [{"label": "h", "value": TEA}]}}]),
    "rows of a LangGraph table": ("langgraph", [{"prefix": "a.b", "key": "k", "value": {"text": TEA}}]),
    "LangMem's memories": (
        "langgraph", {"memories": [{"namespace": ["a"], "key": "k", "value": {"content": TEA}}]}
    ),
    "a graph with mentions, whose times were printed by Python": (
        "graphiti",
        {"edges": [{"uuid": "1", "fact": TEA, "invalid_at": "None"}, {"uuid": "2", "source_node_uuid": "a"}]},
    ),
}  # fmt: skip


@pytest.mark.parametrize(("name", "dump"), DUMPS.values(), ids=DUMPS)
def test_what_a_tools_api_returns_is_read_as_saved(tmp_path, name, dump):
    path = save(tmp_path / "dump.json", dump)

    assert (detected(path), states(path)) == ([name], {TEA: "live"})


def test_an_openmemory_backup_is_read_with_its_states(tmp_path):
    memories = [
        {"id": "1", "content": TEA, "state": "active"},
        {"id": "2", "content": REDIS, "state": "deleted"},
    ]
    save(tmp_path / "backup/memories.json", {"user": {"user_id": "mara"}, "apps": [], "memories": memories})
    save(tmp_path / "backup/memories.jsonl.gz", "")

    archive = shutil.make_archive(str(tmp_path / "export"), "zip", tmp_path / "backup")

    assert states(tmp_path / archive) == {TEA: "live", REDIS: "void"}


def test_a_mem0_page_says_that_more_follow(tmp_path):
    page = {"next": "/v2/memories/?page=2", "results": [{"id": "1", "memory": TEA}]}

    assert "further page" in skipped(save(tmp_path / "page.json", page))


def test_places_are_named_alike_through_a_linked_folder(tmp_path):
    (tmp_path / "link").symlink_to(SAMPLES / "hermes")

    assert entries(tmp_path / "link") == entries(SAMPLES / "hermes")


def test_a_hermes_memory_file_is_known_though_its_lines_end_in_spaces(tmp_path):
    path = save(tmp_path / "MEMORY.md", f"{TEA}  \n§  \n{REDIS}  ")

    assert (detected(path)[0], states(path)) == ("hermes", {TEA: "live", REDIS: "live"})


@pytest.mark.parametrize("own_list", [[], [{"to": "b"}]])
@pytest.mark.parametrize(
    ("name", "record", "field"),
    [
        ("mcp-memory", {"name": "a", "entityType": "b", "observations": ["x"]}, "relations"),
        ("graphiti", {"uuid": "1", "name": "a", "content": "x"}, "entity_edges"),
        ("mem0", {"id": "1", "memory": "x"}, "relations"),
        ("mem0", {"id": "1", "memory": "x"}, "items"),
        ("langgraph", {"namespace": ["a"], "key": "b", "value": {"text": "x"}}, "results"),
        ("omp-2.0", {"id": "1", "record_type": "fact", "content": "x", "active": True}, "conversations"),
    ],
)
def test_a_record_with_a_list_of_its_own_is_not_taken_for_a_wrapper(tmp_path, name, record, field, own_list):
    (entry,) = entries(save(tmp_path / "in.json", record | {field: own_list}), name)

    assert entry.text == "x" and (not own_list or str(own_list) in str(entry.attributes))


def test_the_fields_of_a_wrapped_observation_are_kept(tmp_path):
    entity = {"name": "a", "entityType": "b", "observations": [{"text": "x", "version": "1.0"}]}

    (entry,) = entries(save(tmp_path / "in.jsonl", [entity]))

    assert entry.attributes["mcp-memory.observation.version"] == "1.0"


def test_nothing_in_claude_s_memory_folder_goes_missing_without_a_word(tmp_path):
    save(tmp_path / "memory/MEMORY.md", "- [Ports](ports.md) - the first\n- [Again](ports.md) - the second")
    save(tmp_path / "memory/ports.md", "---\nname: ports\n---\n8081")
    save(tmp_path / "memory/hosts.txt", "staging")

    (entry,) = entries(tmp_path / "memory")

    assert entry.attributes["claude-memory.hint"] == "the first\nthe second"
    assert skipped(tmp_path / "memory") == "hosts.txt: is not Markdown"
