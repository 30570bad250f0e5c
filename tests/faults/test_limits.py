"""The stated limits, from both sides. The installed program gets what could exhaust it, under caps."""

import gzip
import os
import resource
import subprocess
import tarfile
import zipfile

import pytest

from tests.support.project import NAFUDA
from tests.transfer.support import sample

pytestmark = pytest.mark.sqlite_only
KIB, MIB, GIB = 2**10, 2**20, 2**30
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def capped(*arguments, stdin=os.devnull):
    """The exit code and all output, within 400 MiB of memory and 10 seconds of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 * MIB, 400 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    with open(stdin, "rb") as stream:
        done = subprocess.run(
            [NAFUDA, *map(str, arguments)], stdin=stream, capture_output=True, preexec_fn=cap, timeout=60
        )
    return done.returncode, (done.stdout + done.stderr).decode()


def sparse(path, size):
    with path.open("wb") as file:
        file.write(b'{"text": "')
        file.truncate(size)


def zip_of(path, name, method=zipfile.ZIP_DEFLATED, claims=None):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(name, '{"text": "One"}')
        archive.filelist[0].file_size = claims or archive.filelist[0].file_size


def tar_that_claims(path, kind, size):
    header = tarfile.TarInfo("notes.jsonl")
    header.type, header.size = kind, size
    path.write_bytes(gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(bytes(MIB)) * 1100)


def deep_folder(path):
    path.joinpath(*"a" * 101).mkdir(parents=True)


BOMBS = {
    "a large file": (lambda path: sparse(path, GIB + 1), "notes", "1 GiB"),
    "an endless line": (lambda path: sparse(path, GIB), "notes", "16 MiB"),
    "one document": (lambda path: sparse(path, GIB), "letta", "in parts"),
    "a zip": (lambda path: zip_of(path, "a", claims=GIB + 1), "notes", "1 GiB"),
    "a zip with bzip2": (lambda path: zip_of(path, "a", zipfile.ZIP_BZIP2), "notes", "deflate"),
    "a zip of deep folders": (lambda path: zip_of(path, "a/" * 1500 + "b"), "notes", "limit of 100"),
    "a tar": (lambda path: tar_that_claims(path, tarfile.REGTYPE, GIB + 1), "notes", "1 GiB"),
    "a tar's header": (lambda path: tar_that_claims(path, tarfile.XHDTYPE, GIB), "notes", "1 MiB"),
    "deep folders": (deep_folder, "agent-memory", "limit of 100"),
    "deep JSON": (lambda path: path.write_text("[" * MIB), "mem0", "limit of 100"),
    "deep YAML": (lambda path: path.write_text("---\na:\n" + "- " * 9999 + "x\n---\n"), "lorekit", "of 100"),
    "YAML aliases": (lambda path: path.write_text(f"---\n{ALIASES}---\nText"), "agent-memory", "4 MiB"),
    "a FIFO": (os.mkfifo, "notes", "regular file"),
    "a device": (lambda path: path.symlink_to("/dev/zero"), "notes", "regular file"),
}


@pytest.mark.slow
@pytest.mark.parametrize("bomb", BOMBS)
def test_an_import_that_would_exhaust_the_machine_is_refused_by_name(project, tmp_path, bomb):
    make, format, limit = BOMBS[bomb]
    make(tmp_path / "source")

    code, said = capped("import", tmp_path / "source", "--format", format)

    assert code == 2 and limit in said, said


@pytest.mark.parametrize(
    ("command", "code", "limit"),
    [("remember -", 2, "64 KiB"), ("send main -", 2, "256 KiB"), ("hook claude", 0, "16 MiB")],
)
def test_endless_input_is_refused_by_name(project, command, code, limit):
    exited, said = capped(*command.split(), stdin="/dev/zero")

    assert exited == code and limit in said, said


@pytest.mark.parametrize(
    ("arguments", "most", "limit"),
    [
        (lambda size: ("remember", "x" * size), 64 * KIB, "64 KiB"),
        (lambda size: ("remember", "One", "--key", "k" * size), 600, "600 bytes"),
        (lambda size: ("remember", "One", *(f"--cite=a.py:{n + 1}" for n in range(size))), 10, "10"),
        (lambda size: ("remember", "One", "--cite", f"a.py:1-{size}"), 1000, "1,000"),
        (lambda size: ("send", "main", "x" * size), 256 * KIB, "256 KiB"),
    ],
    ids=["note", "key", "citations", "cited lines", "message"],
)
def test_a_limit_is_exact(project, arguments, most, limit):
    project.write("a.py", "".join(f"LINE = {n}\n" for n in range(1001)))

    under, over = (project.run(*arguments(size)) for size in (most, most + 1))

    assert under.code in (0, 3), under.err  # 3: it went to the archive
    assert over.code == 2 and limit in over.err, over.err


def test_an_import_may_be_nested_100_deep(project):
    def nested(depth):
        return project.write(
            "../notes.jsonl", f'{{"text": "One", "x": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'
        )

    assert "limit of 100" in project.run("import", nested(101)).err
    assert project.json("import", nested(100))["live"] == 1


@pytest.mark.slow
def test_a_long_blank_does_not_stall_the_edit_file(project, tmp_path, monkeypatch):
    edited = project.write("../edited.md", f"# a{' ' * MIB}b\n")
    monkeypatch.setenv("EDITOR", f"cp {edited}")

    assert "names no shelf" in capped("edit")[1]


@pytest.mark.slow
def test_blank_lines_do_not_stall_a_plan_file(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    (source / "src/webshop/checkout/FPLAN-0002.md").write_text("# Long" + "\n" * MIB + "The end.")

    assert capped("import", source)[0] == 0


@pytest.mark.slow
def test_aliases_do_not_multiply_a_passport(project):
    owns = f"[&a {'x' * 15_000}{', *a' * 4000}]"
    project.write(".nafuda/agents/main/passport.md", f"---\nrole: a\npurpose: b\nowns: {owns}\n---\n")

    assert "the ceiling for identity" in capped("approve", "--yes")[1]


@pytest.mark.slow
def test_an_unclosed_string_does_not_stall_a_clients_settings(project):
    project.write(".claude/settings.local.json", '{"a": "' + '\\"' * MIB)

    assert "line 1" in capped("init", "--client", "claude")[1]
