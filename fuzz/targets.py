"""What is fuzzed. A target takes bytes and may raise a nafuda Error; any other exception is a finding.

An input is a line that names a file, and then the file's content. Only the content is mutated. Each target
runs with a throwaway project as the current folder.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import nafuda
from nafuda import clients
from nafuda.agents import config, passports
from nafuda.backend.connection import connect
from nafuda.base.errors import BadInput
from nafuda.base.events import Reply
from nafuda.base.files import decode
from nafuda.base.labels import escape_labels
from nafuda.base.negation import affirmed
from nafuda.base.secrets import mask
from nafuda.base.text import one_line, printable, size
from nafuda.clients import settings
from nafuda.clients.protocol import InstallSpec
from nafuda.hook import handler
from nafuda.mcp.tools import TOOLBOX
from nafuda.review import document
from nafuda.skills import reader
from nafuda.transfer.formats import registry
from nafuda.transfer.formats.common.archives import open_source
from nafuda.transfer.importer import operations as importer
from nafuda.transfer.importer.workflows import import_path
from nafuda.transfer.records import NoteEntry, Skipped, Tombstone, TurnEntry
from nafuda.watch import findings
from nafuda.watch.logs import scanning
from nafuda.watch.logs.grouping import ErrorGrouper
from nafuda.watch.logs.traces import SourceResolver

HERE = Path(__file__).parent
TESTS = HERE.parent / "tests"
_imported = set()


class Target(NamedTuple):
    run: Callable[[str, bytes], None]
    samples: Path
    pattern: str = "**/*"


def seeds(name):
    """The target's samples, and every input that once broke it."""
    _, samples, pattern = TARGETS[name]
    files = [file for file in sorted(samples.glob(pattern)) if file.is_file()]
    found = [file.read_bytes() for file in sorted((HERE / "findings" / name).glob("*"))]
    return [f"{file.relative_to(samples)}\n".encode() + file.read_bytes() for file in files] + found


def run(name, data):
    """Whether the input was accepted."""
    file, _, content = data.partition(b"\n")
    try:
        TARGETS[name].run(file.decode(), content)
    except nafuda.Error as error:
        assert str(error)
        return False
    return True


def hook(name, _file, content):
    try:
        _, payload = handler.parse_payload(bytearray(content))
    except BadInput:
        return
    client = clients.load(name)
    if event := client.parse_event(payload):
        texts = (event.session, event.cwd, event.source, event.text, *event.edits)
        assert all(isinstance(text, str) for text in texts)
        for reply in (Reply("context", "notice"), Reply(refusal="no")):
            json.loads(json.dumps(client.render_reply(payload, event, reply)))


def client_settings(file, content):
    text, spec = content.decode("utf-8", "ignore"), InstallSpec(("nafuda",), "project", 9400)
    for each in clients.load(Path(file).stem).settings_files("/shop"):
        if each.path.endswith(Path(file).suffix):
            entries = each.entries(spec)
            wired = settings.with_entries(file, text, entries)
            assert settings.with_entries(file, wired, entries) == wired
            wired.encode()
            settings.parse(file, settings.without_entries(file, wired, entries))


def passport(file, content):
    parsed = passports.parse(decode(content, file), file)
    identity = passports.render_identity("main", parsed).rstrip("\n")
    assert identity == printable(identity)
    identity.encode()
    try:
        assert passports.parse(passports.render_file(parsed), file).role == parsed.role
    except nafuda.Error as error:
        raise AssertionError("a passport that nafuda wrote does not parse") from error


def config_file(file, content):
    values = config.parse(text := decode(content, file))
    config.list_commands(values)
    changed = config.edit(text, lambda table: table.update(default_agent="main"))
    assert config.parse(changed) == values | {"default_agent": "main"}


def skill(_file, content):
    Path("SKILL.md").write_bytes(content)
    card, _ = reader.read(os.path.abspath("SKILL.md"))
    assert all(text.strip() == one_line(text) for text in (card.name, card.description))
    "".join((card.name, card.description, *card.triggers, *card.hints, *card.not_for)).encode()


def wording(_file, content):
    for line in content.decode("utf-8", "replace").split("\n"):
        assert size(escape_labels(line)) == size(line)
        affirmed(line, "roll back")


def secrets(_file, content):
    masked, kinds = mask(text := content.decode("utf-8", "replace"))
    assert bool(kinds) == (masked != text)
    assert mask(masked)[0] == masked


def log(_file, content):
    text = content.decode("utf-8", "surrogateescape") + "\n"
    for state in (scanning.GROWING, scanning.ENDED):
        entries, unread = scanning.scan(text, state)
        assert 0 <= unread <= len(text) * (state == scanning.GROWING)
    tally = ErrorGrouper(SourceResolver(os.getcwd()))
    tally.add("watch", "app.log", 0, entries)
    for sighting in tally.error_groups():
        assert sighting.headline == one_line(sighting.headline) and 0 <= sighting.line < 2**31
        (sighting.headline + sighting.sample + sighting.file).encode()


def checker(_file, content):
    for finding in findings.parse(content.decode("utf-8", "replace"), os.getcwd()):
        assert str(finding) == printable(str(finding)) and not finding.file.startswith(("/", "../"))


def edit_file(file, content):
    lines, _ = document.parse(text := decode(content, file), ["main facts", "main journal", "project"])
    assert all(line.text.strip() and 1 <= line.number <= text.count("\n") + 1 for line in lines)


def mcp_arguments(file, content):
    try:
        arguments = json.loads(content)
        json.dumps(arguments, ensure_ascii=False).encode()  # the MCP library refuses half a character
    except (ValueError, RecursionError):
        return
    if isinstance(arguments, dict):
        with connect(os.getcwd()) as backend:
            TOOLBOX.call(backend, Path(file).stem, arguments).text.encode()


def importing(format, sample, whole, file, content):
    copy = Path("..", f"{format}-{sample.name}")
    if not copy.exists():
        shutil.copytree(sample, copy)
    place, manifest = copy / file, copy / "manifest.json"
    before = {path: path.read_bytes() for path in (place, manifest) if path.exists()}
    if format == "mem":  # or every mutation would end at the checksum
        old, new = (hashlib.sha256(data).hexdigest() for data in (before[place], content))
        manifest.write_text(manifest.read_text().replace(old, new))
    place.write_bytes(content)
    try:
        _import_news(format, copy if whole else place)
    finally:
        with suppress(FileNotFoundError):
            place.unlink()
        for path, data in before.items():
            path.write_bytes(data)


def _import_news(format, path):
    """Most of a mutated source is as before, so only records that are new go on to the store, in a dry run."""
    with open_source(path) as source:
        source.destination_root = os.getcwd()
        registry.reader(format).detect(source)
        items = {hash(repr(item)): item for item in registry.reader(format).read(source)}
    if not (news := [item for mark, item in items.items() if mark not in _imported]):
        return
    _imported.update(items)
    with connect(os.getcwd()) as backend:
        if all(isinstance(item, NoteEntry | TurnEntry | Tombstone | Skipped) for item in news):
            report = importer.import_items(backend, news, importer.ImportOptions({}, dry_run=True))
        else:
            report = import_path(backend, str(path), format, dry_run=True)
    assert min(report.live, report.archived, report.void) >= 0


def _format(format, folder, pattern="**/*", whole=True):
    return {format: Target(partial(importing, format, folder, whole), folder, pattern)}


_DATA, _OWN = TESTS / "data/samples", HERE / "seeds"
TARGETS = {
    **{f"hook-{c}": Target(partial(hook, c), TESTS / "data/payloads" / c) for c in clients.CLIENTS},
    "settings": Target(client_settings, _OWN / "settings"),
    "passport": Target(passport, HERE.parent / "src/nafuda/agents/starters", "*.md"),
    "config": Target(config_file, _OWN, "config.toml"),
    "skill": Target(skill, _DATA / "skills", "**/SKILL.md"),
    "secrets": Target(secrets, _OWN, "secrets.txt"),
    "log": Target(log, TESTS / "watching/logs"),
    "checker": Target(checker, _OWN, "checkers.txt"),
    "edit-file": Target(edit_file, _OWN, "shelves.txt"),
    "mcp-arguments": Target(mcp_arguments, _OWN / "mcp-arguments"),
    "wording": Target(wording, _OWN, "wording.txt"),
    **_format("nafuda", _OWN, "nafuda.jsonl", whole=False),
    **_format("notes", _OWN, "notes.jsonl", whole=False),
    **_format("transcript", _DATA / "transcripts", whole=False),
    **_format("aipass", _DATA / "aipass-2.8/webshop", "src/*/checkout/**/*"),
    **_format("hermes", _DATA / "hermes/profiles/shop-backend"),
    **_format("openclaw", _OWN / "openclaw"),
    **_format("mem", _DATA / "portable-memory/webshop.mem"),
    **_format("cogx", _DATA / "cogx/webshop"),
    **_format("omp-2.0", _DATA / "omp-2.0", whole=False),
    **_format("omp-0.6", _DATA / "omp-0.6", whole=False),
    **_format("letta", _DATA / "letta", whole=False),
    **_format("copilot", _DATA / "copilot", whole=False),
    **_format("mcp-memory", _DATA / "mcp-memory", whole=False),
    **_format("agent-memory", _DATA / "agent-memory", whole=False),
    **_format("lorekit", _DATA / "lorekit/store"),
    **_format("graphiti", _DATA / "graphiti", whole=False),
    **_format("langgraph", _DATA / "langgraph", whole=False),
    **_format("mem0", _DATA / "mem0", "get_all*", whole=False),
    **_format("claude-memory", _DATA / "claude-auto-memory/projects/-home-user-webshop/memory"),
    **_format("agents-md", _DATA / "agents-md/webshop", "*.sample", whole=False),
    **_format("anthropic-memory", _DATA / "anthropic-memory/memories"),
}
