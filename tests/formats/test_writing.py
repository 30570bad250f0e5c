import json
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nafuda.base.errors import BadInput
from nafuda.transfer.formats import registry
from nafuda.transfer.records import AgentProfile, Tombstone
from tests.formats.support import (
    COUPON,
    DATABASE,
    NOTES,
    POSTGRES,
    REDIS,
    SAMPLES,
    TARGETS,
    TAX,
    detected,
    entries,
    json_lines,
    note,
    read,
    save,
    skipped,
    states,
    write,
)

PARTS = {"author": ("author", "author_type"), "state": ("state", "reason"), "at": ("at", "branch")}


def kept_fields(name, notes):
    fields = [
        "text",
        *(part for field in sorted(registry.writer(name).KEPT_FIELDS) for part in PARTS.get(field, [field])),
    ]
    notes = [entry.replace(key=None) if entry.key_is_made else entry for entry in notes]
    return {entry.text: {field: getattr(entry, field) for field in fields} for entry in notes}


@pytest.mark.parametrize(("name", "target"), TARGETS)
def test_every_field_that_a_format_claims_comes_back(tmp_path, name, target):
    path = write(name, tmp_path / target)

    assert detected(path) == [name]
    sent = [entry for entry in NOTES if entry.state == "live" or "state" in registry.writer(name).KEPT_FIELDS]
    assert kept_fields(name, entries(path)) == kept_fields(name, sent)


AWKWARD = st.sampled_from(
    [
        "---",
        "\n",
        "- ",
        "# ",
        "@a.md",
        "`",
        "```",
        "<!--",
        "-->",
        "\\",
        '"',
        ": ",
        "\u2028",
        "\x85",
        "\x7f",
        "🏷",
        "no",
    ]
)
TEXTS = st.lists(AWKWARD | st.text("ab 日", max_size=3), min_size=1, max_size=8).map("".join)


@pytest.mark.parametrize(("name", "target"), TARGETS)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(texts=st.lists(TEXTS.map(str.strip).filter(bool), min_size=1, max_size=6, unique=True), key=TEXTS)
@pytest.mark.slow
def test_awkward_text_comes_back_exactly(name, target, texts, key):
    sent = [
        note(number, text, key=f"{number}{''.join(key.split())}", attributes={f"x.{key}": [key, 1e-7, 2**64]})
        for number, text in enumerate(texts, 1)
    ]
    with tempfile.TemporaryDirectory() as folder:
        assert kept_fields(name, entries(write(name, Path(folder, target), sent), name)) == kept_fields(
            name, sent
        )


@pytest.mark.parametrize(("name", "target"), [pair for pair in TARGETS if pair[0] != "copilot"])
def test_an_export_of_nothing_reads_as_nothing(tmp_path, name, target):
    assert entries(write(name, tmp_path / target, []), name) == []


def test_copilot_is_never_given_the_empty_file_that_it_refuses(tmp_path):
    with pytest.raises(BadInput, match="no live notes"):
        write("copilot", tmp_path / "out.jsonl", [])


def without_envelopes(value):
    if isinstance(value, dict):
        return {
            name: without_envelopes(item) for name, item in value.items() if not name.startswith("nafuda")
        }
    return value


@pytest.mark.parametrize(
    ("name", "target", "file"),
    [
        ("agent-memory", "out.jsonl", "."),
        ("cogx", "out", "memories.jsonl"),
        ("omp-0.6", "out.jsonl", "."),
    ],
)
def test_another_tool_sees_that_void_notes_have_ended(tmp_path, name, target, file):
    path = write(name, tmp_path / target)
    save(path / file, [without_envelopes(record) for record in json_lines(path / file)])

    seen = entries(path, name)

    replaced = {old for entry in seen for old in entry.supersedes}
    ended = {
        e.text for e in seen if e.id in replaced or (e.expires_at or "9") < "2026-12-25" or e.state == "void"
    }
    assert ended == {entry.text for entry in NOTES if entry.state == "void"}


def test_lorekit_finds_each_key_once_and_ended_notes_hidden(tmp_path):
    store = write("lorekit", tmp_path / "out")
    for file in store.rglob("*.md"):  # as LoreKit rewrites a file
        lines = file.read_text("utf-8").split("\n")
        save(file, "\n".join(line for line in lines if not line.startswith("nafuda:")))

    seen = {entry.text: entry for entry in entries(store)}

    assert (seen[POSTGRES].key, seen[POSTGRES].state) == ("carts", "live")
    assert seen[REDIS].state == "archived" and seen[REDIS].key != "carts"
    assert seen[COUPON].expires_at == "2026-09-11T09:00:00.000Z"
    assert (store / "branch/acme/shop/fix/coupons/key-10.md").is_file()


@pytest.mark.parametrize("name", ["agent-memory", "lorekit"])
def test_a_key_or_scope_cannot_place_a_file_outside_the_export(tmp_path, name):
    sly = note(1, "text", key="../../x", attributes={"lorekit.scope": "branch::../..::../../y"})

    write(name, tmp_path / "out", [sly])

    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list((tmp_path / "out").rglob("*.md"))) == 1


@pytest.mark.parametrize(
    ("repository", "scope"),
    [("github.com/acme/shop", "repository"), ("gitlab.com/a/b", "user"), (None, "user")],
)
def test_copilot_gets_a_repository_only_if_it_is_on_github(tmp_path, repository, scope):
    (record,) = json_lines(write("copilot", tmp_path / "out.jsonl", NOTES[:1], repository=repository))

    assert record["scope"]["type"] == scope
    assert record["citations"] == [{"type": "file", "path": "Makefile", "lineStart": 10, "lineEnd": 12}]


@pytest.mark.parametrize(("name", "sample"), [("copilot", "memories.jsonl"), ("mcp-memory", "memory.jsonl")])
def test_a_format_without_an_envelope_gets_its_own_records_back(tmp_path, name, sample):
    records = [record | {"vendor": [1]} for record in json_lines(SAMPLES / name / sample)]

    again = write(name, tmp_path / "again.jsonl", entries(save(tmp_path / sample, records)))

    assert json_lines(again) == records


def test_mem_gets_its_own_episodes_back(tmp_path):
    sample = SAMPLES / "portable-memory/webshop.mem"
    episodes = [entry for entry in entries(sample) if entry.id.startswith("mem:") and entry.state == "live"]

    again = json_lines(write("mem", tmp_path / "out.mem", episodes) / "items/episode.jsonl")

    assert list(map(without_envelopes, again)) == json_lines(sample / "items/episode.jsonl")[:5]


@pytest.mark.parametrize(
    ("name", "target"), [("mem", "out.mem"), ("omp-0.6", "out.json"), ("omp-0.6", "out.jsonl")]
)
def test_an_erased_note_goes_out_as_a_tombstone(tmp_path, name, target):
    path = write(name, tmp_path / target, tombstones=lambda: iter([Tombstone("n00000000099")]))

    assert [item.id for item in read(path) if isinstance(item, Tombstone)] == ["n00000000099"]


def test_cogx_gets_its_facts_and_blocks_back_as_such(tmp_path):
    again = write("cogx", tmp_path / "out", entries(SAMPLES / "cogx/webshop"))

    (fact,), (block,) = json_lines(again / "facts.jsonl"), json_lines(again / "memory_blocks.jsonl")
    assert (fact["external_id"], fact["subject_ref"], fact["fact_text"]) == ("fact-1", "ent-cart", POSTGRES)
    assert (block["label"], block["limit"]) == ("persona", 2200)


def test_what_letta_did_to_a_block_stands(tmp_path):
    path = write("letta", tmp_path / "out.af", profiles=(AgentProfile("main", role="Checkout"),))
    file = json.loads(path.read_bytes())
    facts = next(block for block in file["blocks"] if DATABASE in block["value"])
    facts["value"] = facts["value"].replace(f"- {DATABASE}", "The tests need no database now.")

    seen = states(save(path, file))

    assert DATABASE not in seen and {"The tests need no database now.", POSTGRES, TAX} <= seen.keys()
    assert "copy of a passport" in skipped(path)


def test_a_link_that_another_tool_adds_finds_our_note(tmp_path):
    with zipfile.ZipFile(path := write("omp-2.0", tmp_path / "out.omp.zip", NOTES[:1]), "a") as archive:
        theirs = json.loads(archive.read(archive.namelist()[0]))["id"]
        archive.writestr("memories/new.json", json.dumps({"id": "new", "content": "x", "supersedes": theirs}))

    assert [entry.supersedes for entry in entries(path) if entry.text == "x"] == [(NOTES[0].id,)]
