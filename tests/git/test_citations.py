import os
import shutil
import time

import pytest

from nafuda.base.errors import BadInput
from nafuda.git import fingerprints
from nafuda.git.citations import Citation

PRICES = """\
import decimal

TAX_RATE = 19


def total(cart):
    cents = sum(item.cents for item in cart)

    return cents + cents * TAX_RATE // 100


def discount(code):
    if code not in CODES:
        return None
    return CODES[code]


def coupon(user):
    if user.is_new:
        return None
    return user.coupon
"""
RATE, TOTAL, FIRST_NONE = "src/prices.py:3", "src/prices.py:6-9", "src/prices.py:14"


def pause():
    """Let the clock that stamps files move on."""
    time.sleep(0.035)


@pytest.fixture
def code(folder):
    folder.write("src/prices.py", PRICES)
    return folder


@pytest.fixture(params=["git", "no git"])
def project(request, code):
    if request.param == "git":
        code.git("init")
        code.commit()
    return code


def test_a_citation_names_its_lines_from_the_root_and_keeps_none_of_their_text(code):
    citation = code.checkout.pin("prices.py:6-9", str(code.path / "src"))

    assert str(citation) == TOTAL
    assert str(code.checkout.pin(RATE, str(code.path / "src"))) == RATE
    assert str(code.pin(f"{code.path}/src/prices.py#L6-L9")) == TOTAL
    assert "cents" not in citation.fingerprint


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("src/prices.py", "FILE:LINE"),
        ("src/prices.py:1-2-3", "FILE:LINE"),
        ("src/\0:1", "FILE:LINE"),
        ("src/prices.py:" + "9" * 5000, "FILE:LINE"),
        ("src/prices.py:0", "count from 1"),
        ("src/prices.py:9-6", "lower number"),
        ("src/prices.py:22", "has 21 lines"),
        ("src/prices.py:4-5", "blank"),
        ("src/prices.py:1-1001", "limit of 1,000"),
        ("src/nothing.py:1", "no file"),
        ("src:1", "not a regular file"),
        ("pipe:1", "not a regular file"),
        ("../shop-next-door:1", "outside the project"),
        ("link:1", "outside the project"),
        ("logo.png:1", "binary"),
        ("huge.log:1", "limit of 4 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_citation_is_refused_with_its_cause(code, spec, cause):
    code.write("../shop-next-door", "text\n")
    (code.path / "link").symlink_to("../shop-next-door")
    os.mkfifo(code.path / "pipe")
    code.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    code.write("huge.log", "")
    os.truncate(code.path / "huge.log", 5 * 2**20)

    with pytest.raises(BadInput, match=cause):
        code.pin(spec)


@pytest.mark.parametrize(
    "saved",
    [
        "# A new header\n\n" + PRICES,
        PRICES.replace("    ", "\t"),
        "class Prices:\n" + "".join(f"    {line}  \n" for line in PRICES.splitlines()),
        "\n\n\n".join(PRICES.split("\n\n\n")[::-1]),
        PRICES.replace("\n\n", "\n"),
        PRICES.replace("\n", "\r\n").encode("utf-8-sig"),
        PRICES.encode("utf-16"),
        ("# 価格\n" + PRICES).encode("shift_jis"),
    ],
    ids=["moved", "tabs", "nested", "reordered", "compact", "windows", "utf-16", "shift-jis"],
)
def test_a_citation_survives_changes_that_leave_its_code_alone(code, saved):
    citations = [code.pin(spec) for spec in (RATE, TOTAL, FIRST_NONE)]
    code.write("src/prices.py", saved)

    assert [code.checkout.holds(citation) for citation in citations] == [True] * 3


@pytest.mark.parametrize(
    ("spec", "old", "new"),
    [
        (RATE, "= 19", "= 21"),
        (RATE, "= 19", "= 190"),
        (RATE, "TAX_RATE =", "# TAX_RATE ="),
        (TOTAL, "cart)\n\n", "cart)\n    cents -= 1\n"),
        (FIRST_NONE, "CODES:\n        return None", "CODES:\n        raise KeyError(code)"),
    ],
)
def test_a_citation_fails_while_its_code_is_changed_whatever_copies_there_are(code, spec, old, new):
    citation = code.pin(spec)
    assert code.checkout.holds(citation)
    code.write("src/prices_old.py", PRICES)
    code.write("src/prices.py", PRICES.replace(old, new))
    assert not code.checkout.holds(citation)
    code.write("src/prices.py", PRICES)
    assert code.checkout.holds(citation)


def test_a_repeated_line_holds_when_it_is_the_other_one_that_changed(code):
    citation = code.pin(FIRST_NONE)
    code.write("src/prices.py", PRICES.replace("is_new:\n        return None", "is_new:\n        return 5"))

    assert code.checkout.holds(citation)


def test_a_bare_keyword_is_not_found_in_another_function(folder):
    source = "def can_read():\n    return {}\n\ndef can_write():\n    return {}\n"
    folder.write("rights.py", source.format(True, False))
    citation = folder.pin("rights.py:2")
    folder.write("rights.py", source.format(False, True))

    assert not folder.checkout.holds(citation)


def test_changing_the_only_line_of_a_file_is_not_undone_by_a_copy(folder):
    folder.write("port.py", "PORT = 8080\n")
    citation = folder.pin("port.py:1")
    folder.write("other_port.py", "PORT = 8080\n")
    folder.write("port.py", "PORT = 9090\n")

    assert not folder.checkout.holds(citation)


@pytest.mark.parametrize("new", ["src/money.py", "lib/billing/prices.py", "src/価格 表.pyi"])
def test_a_citation_follows_a_plain_move_and_fails_on_a_change_there(project, new):
    citations = [project.pin(spec) for spec in (RATE, TOTAL, FIRST_NONE)]
    project.move("src/prices.py", new)
    assert all(map(project.checkout.holds, citations))
    project.write(new, PRICES.replace("= 19", "= 21"))
    assert [project.checkout.holds(citation) for citation in citations] == [False, True, True]


def test_a_citation_follows_a_moved_folder(project):
    pause()
    citation = project.pin(RATE)
    project.move("src", "packages/shop")

    assert project.checkout.holds(citation)


def test_the_search_for_a_renamed_file_never_opens_the_store(project, monkeypatch):
    pause()
    citation, opened, read = project.pin(RATE), [], fingerprints.read_normalized
    (project.path / "src/prices.py").unlink()
    for name in ("home/store.db", "home/store.db-shm", "home/other.txt"):
        project.write(name, "text")
    monkeypatch.setattr(fingerprints, "read_normalized", lambda path: opened.append(path) or read(path))

    assert not project.checkout.holds(citation)
    assert [path for path in opened if "/home/" in path.removeprefix(str(project.path))] == [
        str(project.path / "home/other.txt")
    ]


def test_a_citation_follows_a_staged_then_committed_rename_in_any_clone(repo):
    repo.commit("src/prices.py", PRICES)
    citation = repo.pin(RATE)
    repo.git("mv", "src/prices.py", "src/money.py")
    assert repo.checkout.holds(citation)
    repo.commit("src/prices.py", "from money import *\n")
    assert repo.checkout.holds(citation)
    assert repo.clone("clone").checkout.holds(citation)


def test_a_project_in_a_subfolder_follows_renames_within_itself_only(repo):
    repo.commit("app/src/prices.py", PRICES)
    app = repo.beside("shop/app")
    citation = app.pin(RATE)
    app.git("mv", "src/prices.py", "money.py")
    assert app.checkout.holds(citation)
    app.git("mv", "money.py", "../money.py")
    assert not app.checkout.holds(citation)


def test_a_function_is_followed_into_a_new_module(project):
    citation, function = project.pin(TOTAL), PRICES.split("\n\n\n")[1]
    project.write("src/prices.py", PRICES.replace(function, ""))
    assert not project.checkout.holds(citation)
    project.write("src/totals.py", function)

    assert project.checkout.holds(citation)


def test_a_deleted_file_is_not_found_in_a_twin_a_backup_or_a_stranger(project):
    project.write("src/twin.py", PRICES)
    pause()
    citations = [project.pin(spec) for spec in (RATE, FIRST_NONE)]
    project.move("src/prices.py", "src/prices.py.orig")
    project.write("tax/prices.py", "import decimal\nTAX_RATE = 19\n\ndef vat():\n    return None\n")

    assert not any(map(project.checkout.holds, citations))


def test_remembered_answers_need_no_git_and_give_way_to_any_change(project, forbid_programs):
    project.write("src/gone.py", "RETRIES = 3\n")
    moved, gone = project.pin(RATE), project.pin("src/gone.py:1")
    project.move("src/prices.py", "lib/prices.py")
    project.move("src/gone.py", "../aside.py")
    pause()
    assert project.checkout.holds(moved) and not project.checkout.holds(gone)
    project.move("../aside.py", "lib/back.py")
    pause()
    assert project.checkout.holds(gone)

    forbid_programs()
    assert project.beside("shop").checkout.holds(moved)
    before = os.stat(project.path / "lib/prices.py")
    project.write("lib/prices.py", PRICES.replace("= 19", "= 21"))
    os.utime(project.path / "lib/prices.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not project.checkout.holds(moved)


def test_a_file_that_turns_up_far_away_is_found_within_the_hour(code, time_machine):
    for number in range(20):
        code.write(f"area{number}/deep/readme", "")
    citation = code.pin(RATE)
    code.move("src/prices.py", "../aside.py")
    pause()
    assert not code.checkout.holds(citation)
    code.move("../aside.py", "area9/deep/prices.py")
    time_machine.move_to(time.time() + 3601)

    assert code.beside("shop").checkout.holds(citation)


@pytest.mark.slow
def test_a_git_that_hangs_is_waited_for_once_however_many_files_are_missing(repo, monkeypatch):
    repo.commit("src/prices.py", PRICES)
    citations = [repo.pin(spec) for spec in (RATE, TOTAL, FIRST_NONE)]
    (repo.path / "src/prices.py").unlink()
    tools = repo.beside("tools")
    tools.write("git", f"#!/bin/sh\necho started >> {tools.path}/log\nexec sleep 60\n")
    (tools.path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools.path), prepend=":")

    assert not any(map(repo.checkout.holds, citations))
    assert (tools.path / "log").read_text() == "started\n"


def test_a_damaged_or_unusable_cache_changes_no_answer(code):
    citation, cache = code.pin(RATE), code.path.parent / "nafuda-home/cache"
    pause()
    assert code.checkout.holds(citation)
    (answer,) = cache.glob("checkout/*")
    for damage in (answer.read_bytes()[:9], b"x\0end", b"\0soon\0\0end"):
        answer.write_bytes(damage)
        assert code.checkout.holds(citation)
    shutil.rmtree(cache)
    cache.write_text("not a folder")
    assert code.checkout.holds(code.pin(RATE))


@pytest.mark.parametrize("fingerprint", ["", "from another tool"])
def test_an_imported_citation_holds_while_its_file_is_in_the_project(code, fingerprint):
    code.write("../outside.py", PRICES)
    paths = ["src/prices.py", "src/gone.py", "../outside.py", str(code.path.parent / "outside.py")]

    held = [code.checkout.holds(Citation(path, 1, 1, fingerprint)) for path in paths]
    assert held == [True, False, False, False]
