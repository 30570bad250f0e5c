"""Reading and writing formats without a store."""

import json
import shutil
from pathlib import Path

from nafuda.transfer.formats import registry
from nafuda.transfer.formats.common.archives import open_source
from nafuda.transfer.records import CitationEntry, Export, NoteEntry, Skipped

SAMPLES = Path(__file__).parents[1] / "data/samples"
DATABASE = "Start the test database with `make db-up` before running the checkout tests."
TAX = "消費税は明細ごとではなく、注文の合計に対して切り捨てで計算する。"
SHIPPING = "Ongkos kirim dihitung per kilogram dan selalu dibulatkan ke atas."
COUPON = "Skip the coupon test until the payment sandbox is repaired."
REDIS = "Carts are stored in Redis."
POSTGRES = "Carts are stored in PostgreSQL, table `carts`."

TARGETS = [
    ("agent-memory", "out"),
    ("agent-memory", "out.jsonl"),
    ("agents-md", "AGENTS.md"),
    ("cogx", "out"),
    ("cogx", "out.cogx.tar.gz"),
    ("copilot", "out.jsonl"),
    ("letta", "out.af"),
    ("lorekit", "out"),
    ("mcp-memory", "out.jsonl"),
    ("mem", "out.mem"),
    ("omp-0.6", "out.json"),
    ("omp-0.6", "out.jsonl"),
    ("omp-2.0", "out.omp.zip"),
]


def note(number, text, **fields):
    usual = {"key": f"key-{number}", "agent": "main", "author_type": "agent", "author": "main"}
    return NoteEntry(
        text, id=f"n{number:011}", created_at=f"2026-09-{number:02}T09:00:00.250Z", **usual | fields
    )


ENDED = {"updated_at": "2026-10-01T09:00:00.000Z"}
NOTES = [
    note(1, DATABASE, citations=(CitationEntry("Makefile", 10, 12, fingerprint="abc"),), session="s1"),
    note(2, TAX, key="消費税", at="project", agent=None, author_type="human", author="human"),
    note(3, SHIPPING, at="global", agent=None, attributes={"vcs.pr": 17, "x.y": {"keep": [1, 2.5, None]}}),
    note(4, COUPON, state="void", reason="expired", expires_at="2026-09-11T09:00:00.000Z"),
    note(5, REDIS, key="carts", state="void", reason="superseded", **ENDED),
    note(6, "Carts are stored in files.", state="void", reason="superseded", **ENDED),
    note(7, POSTGRES, key="carts", supersedes=("n00000000005", "n00000000006")),
    note(8, "Mara likes short replies.", kind="observation", about="human", key="no"),
    note(9, "Fixed the cart.\n\n# Next\n- ask @mara", kind="journal", author_type="unknown", author=None),
    note(10, "The sandbox is down.", at="branch", agent=None, branch="fix/coupons", author_type="service"),
    note(11, "Deploys are frozen.", key_is_made=True, expires_at="2126-01-01T00:00:00.500Z", agent="catalog"),
    note(12, "The password hint is a tea.", state="void", reason="forgotten", **ENDED),
    note(13, "An old port was 8080.", state="archived", reason="rolled"),
]


def export_of(entries, repository="github.com/acme/shop", **fields):
    return Export(lambda: iter(entries), "shop", repository, "2026-12-25T09:00:00.000Z", **fields)


def write(name, path, entries=NOTES, **fields):
    """Like the real export, this gives only live notes to a format that cannot mark the others."""
    module = registry.writer(name)
    given = [entry for entry in entries if entry.state == "live" or "state" in module.KEPT_FIELDS]
    module.write(export_of(given, existing=path if path.exists() else None, **fields), path)
    return path


def detected(path):
    """Every format that claims the path, but for `notes`, which takes any JSON Lines that no other does."""
    with open_source(path) as source:
        return [name for name in registry.FORMATS if name != "notes" and registry.reader(name).detect(source)]


def read(path, name=None):
    with open_source(path) as source:
        return list(registry.reader(name or registry.detect(source)).read(source))


def entries(path, name=None):
    return [item for item in read(path, name) if isinstance(item, NoteEntry)]


def states(path):
    return {entry.text: entry.state for entry in entries(path)}


def skipped(path):
    return "\n".join(f"{item.where}: {item.why}" for item in read(path) if isinstance(item, Skipped))


def save(path, content):
    """Text as it is, anything else as JSON or, by the suffix, JSON Lines."""
    if not isinstance(content, str):
        content = "\n".join(map(json.dumps, content if path.suffix == ".jsonl" else [content]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def copy_of(sample, folder):
    """A copy to damage or edit, in which the instruction files have their real names."""
    source = SAMPLES / sample
    for file in source.rglob("*") if source.is_dir() else [source]:
        if file.is_file():
            name = str(file.relative_to(source.parent)).replace("dot-", ".").removesuffix(".sample")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
    return folder / source.name
