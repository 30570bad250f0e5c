"""Each export, judged by its format's own software. scripts/check-formats adds the large checkers."""

import hashlib
import json
import os
import subprocess
import zipfile

import jsonschema
import pytest
from portable_memory import BundleImporter, BundleValidator
from portable_memory.inmemory import InMemoryStore

from nafuda.transfer.formats.mem import canonical_json
from nafuda.transfer.records import AgentProfile, Tombstone
from tests.formats.support import NOTES, POSTGRES, SAMPLES, entries, json_lines, write
from tests.support import tools
from tests.support.sandbox import Sandbox
from tests.support.shared import shared

large = pytest.mark.skipif(not os.environ.get("NAFUDA_CHECK_FORMATS"), reason="run scripts/check-formats")


@pytest.fixture
def notes():
    """Ours, and what came from formats that get their own records back."""
    samples = ("cogx/webshop", "letta/webshop.af", "copilot/memories.jsonl", "mcp-memory/memory.jsonl")
    imported = [
        entry for sample in (*samples, "portable-memory/webshop.mem") for entry in entries(SAMPLES / sample)
    ]
    return NOTES + [
        entry.replace(
            id=entry.id or f"n{number}", key=entry.key or f"k{number}", created_at=NOTES[0].created_at
        )
        for number, entry in enumerate(imported)
    ]


@pytest.fixture
def sandbox(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def validate(value, schema):
    schema = json.loads(shared(f"formats/public/{schema}.schema.json").read_bytes())
    jsonschema.validate(value, schema, format_checker=jsonschema.FormatChecker())


def test_portable_memory_validates_and_imports_the_bundle(tmp_path, notes):
    bundle = write("mem", tmp_path / "out.mem", notes)

    assert BundleValidator().validate(bundle).issues == []
    assert BundleImporter().import_bundle(InMemoryStore(), bundle).applied == {"episode": len(notes)}
    assert BundleValidator().validate(write("mem", tmp_path / "empty.mem", [])).issues == []


@pytest.mark.slow
def test_the_bundle_passes_the_published_schemas(tmp_path, notes):
    bundle = write("mem", tmp_path / "out.mem", notes, tombstones=lambda: iter([Tombstone("gone")]))

    assert BundleValidator().validate(bundle).issues == []
    validate(*json_lines(bundle / "audit/tombstones.jsonl"), "portable-memory/schemas/tombstone")
    validate(json.loads((bundle / "manifest.json").read_bytes()), "portable-memory/schemas/manifest")
    for episode in json_lines(bundle / "items/episode.jsonl"):
        validate(episode, "portable-memory/schemas/episode")


def test_canonical_json_matches_the_published_vectors():
    vectors = json.loads(shared("formats/public/portable-memory/canonical-json.json").read_bytes())["vectors"]

    assert [canonical_json(vector["input"]).decode() for vector in vectors] == [
        v["canonical"] for v in vectors
    ]


def test_the_omp_archive_passes_the_published_schemas(tmp_path, notes):
    with zipfile.ZipFile(write("omp-2.0", tmp_path / "out.omp.zip", notes)) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        memories = [archive.read(name) for name in sorted(archive.namelist()) if name.startswith("memories/")]

    validate(manifest, "omp-2.0/schemas/manifest")
    for memory in memories:
        validate(json.loads(memory), "omp-2.0/schemas/memory-record")
    assert manifest["counts"]["memories"] == len(memories) == len(notes)
    assert manifest["checksum"] == "sha256:" + hashlib.sha256(b"".join(memories)).hexdigest()


def test_omp_checksums_follow_the_draft(tmp_path, notes):
    for memory in json.loads(write("omp-0.6", tmp_path / "out.json", notes).read_bytes())["memories"]:
        covered = ("identifier", "version", "created_at", "updated_at", "media_type", "body")
        text = "\n".join(str(memory[name]) for name in covered if name in memory)
        assert memory["checksum"] == "sha256:" + hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.slow
def test_the_cogx_archive_passes_the_schemas_of_cognee_s_models(tmp_path, notes):
    archive = write("cogx", tmp_path / "out", notes)

    validate(json.loads((archive / "manifest.json").read_bytes()), "cogx/manifest.generated")
    for file in archive.glob("*.jsonl"):
        for record in json_lines(file)[:14]:
            assert "kind" in record
            validate(record, "cogx/record.generated")


@pytest.mark.peer
def test_the_mcp_memory_server_reads_the_graph(tmp_path, sandbox, notes):
    package = tools.npm_package("server-memory-2026.8.31", "@modelcontextprotocol/server-memory@2026.8.31")
    path = write("mcp-memory", tmp_path / "out.jsonl", notes)
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    calls = [("initialize", hello), ("tools/call", {"name": "read_graph", "arguments": {}})]

    server = sandbox.start(
        package / "node_modules/.bin/mcp-server-memory",
        env={"MEMORY_FILE_PATH": str(path)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8",
    )  # fmt: skip
    with server:
        for id, (method, params) in enumerate(calls):
            print(
                json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            answer = json.loads(server.stdout.readline())

    graph = answer["result"]["structuredContent"]
    assert len(graph["entities"]) + len(graph["relations"]) == len(json_lines(path))
    assert {"name": "carts", "entityType": "nafuda fact", "observations": [POSTGRES]} in graph["entities"]


@large
@pytest.mark.peer
@pytest.mark.parametrize("repository", ["github.com/acme/shop", None])
def test_copilot_s_dry_run_accepts_every_record(tmp_path, sandbox, notes, repository):
    copilot = tools.npm_package("copilot-1.0.102", "@github/copilot@1.0.102") / "node_modules/.bin/copilot"
    path = write("copilot", tmp_path / "out.jsonl", notes, repository=repository)

    result = json.loads(
        sandbox.run(copilot, "memories", "import", path, "--dry-run", "--output", "json").stdout
    )

    assert result["ok"], result["diagnostics"]
    assert [record["status"] for record in result["records"]] == ["validated"] * len(json_lines(path))


COGNEE = """
import sys
from cognee.modules.migration.cogx import read_archive, read_manifest, verify_checksum
records = list(read_archive(sys.argv[1]))
assert all(verify_checksum(record) is not False for record in records)
assert all("nafuda" in record.metadata for record in records)
print(len(records), sum(read_manifest(sys.argv[1]).counts.values()))
"""


@large
@pytest.mark.peer
def test_cognee_reads_the_archive(tmp_path, sandbox, notes):
    python = tools.virtualenv("cognee-1.6.6", "cognee==1.6.6") / "bin/python"
    archive = write("cogx", tmp_path / "out", notes)

    done = sandbox.run(python, "-c", COGNEE, archive, env={"TELEMETRY_DISABLED": "1"}, timeout=600)

    assert done.stdout.split()[-2:] == [str(len(notes))] * 2, done.stderr


LETTA = """
import sys
from letta.schemas.agent_file import AgentFileSchema
from letta.services.agent_serialization_manager import AgentSerializationManager as Manager
file = AgentFileSchema.model_validate_json(open(sys.argv[1], encoding="utf-8").read())
Manager.__new__(Manager)._validate_schema(file)  # the checks of ids and references that a server makes
print(*(agent.name for agent in file.agents))
"""


@large
@pytest.mark.peer
def test_letta_accepts_the_agent_file(tmp_path, sandbox, notes):
    python = tools.virtualenv("letta-0.16.8", "letta==0.16.8", "asyncpg") / "bin/python"
    path = write("letta", tmp_path / "out.af", notes, profiles=(AgentProfile("main"), AgentProfile("web.eu")))

    done = sandbox.run(python, "-c", LETTA, path, timeout=600)

    assert done.stdout.split()[-3:] == ["catalog", "main", "web-eu"], done.stderr
