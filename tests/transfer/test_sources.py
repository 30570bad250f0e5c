"""Files as people save them, and files that are damaged."""

import gzip
import io
import os
import tarfile
import zipfile

import pytest

from nafuda.base import yaml_headers
from nafuda.base.errors import BadInput
from nafuda.transfer.formats.common import archives, fields
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import Skipped
from tests.formats.support import read
from tests.transfer.support import states, texts

TEXT = '設定は"本番"です 🏷'
LINES = '{"text": "設定は\\"本番\\"です 🏷"}\n{"text": "Two\u2028lines"}\n'
GOOD = b'{"text": "Good"}\n'


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


SAVED = {
    **{name: LINES.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "windows lines": LINES.replace("\n", "\r\n").encode(),
    "blank lines, no last newline": ("\n" + LINES.replace("\n", "\n \n").rstrip()).encode(),
    "capitals": LINES.replace('"text"', '"Text"').encode(),
    "gzip": gzip.compress(LINES.encode()),
    "zip": zipped({"notes.jsonl": LINES, "__MACOSX/._notes.jsonl": "x"}),
    "tar": tarred({"./notes.jsonl": LINES.encode()}),
}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("how", SAVED)
def test_however_a_file_was_saved_it_reads_the_same(project, how):
    project.json("import", project.write("../saved", SAVED[how]))

    assert texts(project) == [TEXT, "Two\u2028lines"]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_locale_changes_nothing(project):
    path = project.write("../設定.jsonl", LINES)

    result = project.spawn("import", path, "--json", env={"PYTHONIOENCODING": "cp1252", "LC_ALL": "C"})

    assert result.json["live"] == 2 and texts(project)[0] == TEXT


DAMAGED = {
    "shift-jis": ('{"text": "設定は本番です"}\n'.encode("shift_jis"), "not UTF-8"),
    "cut short": (b'{"text": "Ha', "not valid JSON"),
    "not an object": (b"[1]\n", "expected an object"),
    "no text": (b'{"key": "k"}\n', "`text` is missing"),
    "number for text": (b'{"text": 5}\n', "should be text"),
    "unknown kind": (b'{"text": "x", "kind": "rumour"}\n', "fact, observation, journal"),
    "ambiguous date": (b'{"text": "x", "created_at": "01/02/2026"}\n', "not a clear date"),
    "nested 101 deep": (b'{"text": "x", "a": ' + b"[" * 100 + b"]" * 100 + b"}", "limit of 100"),
    "nested without end": (b"[" * 100_000, "limit of 100"),
}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("how", DAMAGED)
def test_damage_is_named_by_file_and_line_and_nothing_comes_in(project, how):
    line, cause = DAMAGED[how]

    result = project.run("import", project.write("../notes.jsonl", GOOD * 2 + line))

    assert result.code == 2 and "notes.jsonl, line 3" in result.err and cause in result.err
    assert states(project) == {}


def test_a_hundred_levels_are_allowed(project):
    line = b'{"text": "Deep", "a": ' + b"[" * 99 + b"]" * 99 + b"}"

    assert project.json("import", project.write("../notes.jsonl", line))["live"] == 1


@pytest.mark.sqlite_only
def test_what_is_not_a_readable_source_is_refused(project, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge.jsonl", "wb") as huge:
        huge.truncate(2**30 + 1)
    project.write("../picture.png", b"\x89PNG\r\n\x1a\n\0\0")
    project.write("../cut.zip", zipped({"notes.jsonl": GOOD})[:40])
    causes = {
        "absent": "does not exist",
        "pipe": "not a regular file",
        "huge.jsonl": "limit of 1 GiB",
        "picture.png": "--format",
        "cut.zip": "cannot be unpacked",
    }

    for name, cause in causes.items():
        result = project.run("import", tmp_path / name)
        assert result.code == 2 and cause in result.err


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{tmp}/escaped"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, monkeypatch, pack, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "archive").write_bytes(pack({name.format(tmp=tmp_path): GOOD}))

    with pytest.raises(BadInput, match="outside the archive"), archives.open_source(tmp_path / "archive"):
        pass
    assert os.listdir(tmp_path) == ["archive"]


def test_links_in_an_archive_are_not_made(tmp_path):
    (tmp_path / "archive").write_bytes(tarred({"link": str(tmp_path), "link/escaped": GOOD, "b": GOOD}))

    with archives.open_source(tmp_path / "archive") as source:
        assert [file.where for file in source.files()] == ["b", "link/escaped"]
    assert os.listdir(tmp_path) == ["archive"]


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: gzip.compress(members["a"])])
def test_an_archive_cannot_unpack_past_the_limit(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_BYTES", 10_000)
    (tmp_path / "archive").write_bytes(pack({"a": b" " * 10_001}))

    with pytest.raises(BadInput, match="limit of 1 GiB"), archives.open_source(tmp_path / "archive"):
        pass


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-09-01T09:00:00Z", "2026-09-01 18:00+09:00", "2026/9/1 9:00", "2026-09-01t09:00:00z",
        "Tue, 01 Sep 2026 09:00:00 GMT", 1788253200, 1788253200000, 1788253200000000,
        "2026/09/01 (Tue) 09:00", "2026-09-01 06:00:00 PM UTC+0900", "9:00 am on 1 September, 2026",
        "Tuesday, September 1st, 2026 at 9:00 AM", "2026-09-01T09:00:00.000000000Z[UTC]", "2026年9月1日 9:00",
        "Tue Sep 01 2026 18:00:00 GMT+0900 (Japan Standard Time)", "Tue Sep  1 09:00:00 2026",
    ],
)  # fmt: skip
def test_dates_are_read_in_any_clear_spelling(spelling):
    assert fields.parse_time(spelling, "here") == "2026-09-01T09:00:00.000Z"


def test_the_afternoon_is_not_taken_for_the_morning():
    assert fields.parse_time("1 Sep 2026 1:56 PM", "here") == "2026-09-01T13:56:00.000Z"
    assert fields.parse_time("1 Sep 2026 12:05 AM", "here") == "2026-09-01T00:05:00.000Z"


@pytest.mark.parametrize("spelling", ["1 Sep 2026 09:00 (IST)", "1 Sep 26", "01.09.2026", "September 2026"])
def test_a_date_that_needs_a_guess_is_refused(spelling):
    with pytest.raises(BadInput, match="not a clear date"):
        fields.parse_time(spelling, "here")


def test_front_matter_keeps_words_as_words():
    text = (
        "---\na: no\nb: 0123456\nc: 2026-09-01\nd: [1, true, null]\ne: !!python/name:os.getcwd x\n---\nBody"
    )

    fields, body = yaml_headers.load(text, "a.md")

    assert (fields, body) == (
        {"a": "no", "b": "0123456", "c": "2026-09-01", "d": [1, True, None], "e": "x"},
        "Body",
    )


def test_yaml_aliases_cannot_expand_without_limit():
    levels = "".join(f"l{n}: &l{n} [{f'*l{n - 1}, ' * 9}]\n" for n in range(1, 12))

    with pytest.raises(BadInput, match="aliases expand"):
        yaml_headers.load_yaml(f"l0: &l0 {'x' * 500}\n{levels}", "a.md")


def test_an_empty_file_is_said_to_be_so(project):
    result = project.run("import", project.write("../notes.jsonl", ""))

    assert result.code == 0 and "notes.jsonl holds nothing to import" in result.out


def test_what_notes_prints_can_be_imported(project, other):
    project.json("remember", "A person's word", "--key", "word", "--at", "project")

    other.json("import", project.write("../listed", project.run("notes", "--json").out))

    (note,) = other.json("notes")
    assert (note["key"], note["at"], note["written_by"]["type"]) == ("word", "project", "human")


def test_a_folder_that_only_holds_an_export_names_it(project):
    path = project.write("../downloads/old.jsonl", '{"text": "One"}')

    assert "Import what it holds: old.jsonl (notes)" in project.run("import", path.parent).err


def test_an_escaped_emoji_in_front_matter_stays_whole(project):
    path = project.write("../a.md", '---\nspec: agent-memory/0.1\nid: a\nkey: "\\ud83c\\udff7"\n---\nOne\n')
    project.json("import", path)

    assert project.json("notes")[0]["key"] == "🏷"


@pytest.mark.parametrize("good_lines", [0, 3, 5000])
@pytest.mark.parametrize("damage", [b'{"text": "\xff"}\n' + GOOD, '{"text": "設'.encode()[:-1]])
def test_a_bad_byte_is_named_by_its_line_however_far_into_the_file(tmp_path, good_lines, damage):
    (tmp_path / "a.jsonl").write_bytes(GOOD * good_lines + damage)

    with pytest.raises(BadInput, match=f"a.jsonl, line {good_lines + 1}: this is not UTF-8"):
        list(Source(tmp_path / "a.jsonl").lines())


@pytest.mark.parametrize("newline", ["\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_bad_byte_is_named_by_its_line_in_any_encoding_and_with_any_line_ends(tmp_path, encoding, newline):
    lines = ['{"text": "上"}', '{"text": "下"}', '{"text": "\udc00"}']  # in UTF-16, 上 has a byte like "\n"
    (tmp_path / "a.jsonl").write_bytes(newline.join(lines).encode(encoding, "surrogatepass"))

    with pytest.raises(BadInput, match="line 3: this is not UTF-8"):
        list(Source(tmp_path / "a.jsonl").lines())


def test_a_fault_is_reported_before_a_bad_byte_further_on(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(GOOD + b'{"text": \n{"text": "\xff"}\n')

    with pytest.raises(BadInput, match=r"line 2, column \d+: this is not valid JSON"):
        read(tmp_path / "a.jsonl", "notes")


@pytest.mark.parametrize("data", [b"\0\0\1\2\xff\xfe", b"\0\0\0\x18\xff\xfe", b"\1\0\0\0\xff\xfe", b"\0\xff"])
def test_a_binary_file_among_the_memory_tool_s_files_is_skipped(tmp_path, data):
    (tmp_path / "data").write_bytes(data)

    assert [type(item) for item in read(tmp_path, "anthropic-memory")] == [Skipped]
