import os
import subprocess

import pexpect
import pytest

import nafuda
from nafuda.cli import app
from tests.support.project import NAFUDA

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(
    "arguments", [["nonesuch"], ["remember"], ["recall", "x", "--limit", "many"], ["agent"], []]
)
def test_with_json_a_usage_error_is_json_too(project, arguments):
    refused = project.run(*arguments, "--json")
    assert (refused.code, refused.json["error"]) == (2, "bad_input")


def test_text_may_begin_with_a_dash(project):
    assert project.json("remember", "-fPIC is needed here")["text"] == "-fPIC is needed here"
    assert len(project.json("recall", "-fPIC")) == 1
    assert project.run("remember", "--force").code == 2
    assert project.json("remember", "--", "--force")["text"] == "--force"


@pytest.mark.parametrize("group", ["agent", "skill", "plan"])
def test_json_may_come_between_a_group_and_its_command(project, group):
    assert project.run(group, "--json", "list").json == project.json(group, "list")


@pytest.mark.parametrize(
    ("line", "code", "complaint"),
    [
        ("brief >&-", 0, ""),
        ("forget nothing --json >/dev/full", 1, "nafuda: The output could not be written"),
        ("remember - 0>/dev/null", 2, "nafuda: Standard input cannot be read"),
    ],
)
def test_odd_standard_streams(project, line, code, complaint):
    done = subprocess.run(f"{NAFUDA} {line}", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr.rpartition(":")[0]) == (code, complaint)


def test_a_fault_in_nafuda_is_still_one_json_value(project, home, monkeypatch):
    monkeypatch.setattr("nafuda.memory.writing.write", lambda ctx, note: int(note.text))
    failed = project.run("remember", "private words", "--json")
    assert (failed.code, failed.json["error"]) == (1, "failed")
    logged = (home / "nafuda/nafuda.log").read_text()
    assert "ValueError at" in logged
    assert "private" not in logged + failed.out


def test_init_with_a_bad_name_makes_no_folder(project):
    assert project.run("init", "new", "--agent", "two words").code == 2
    assert not (project.root / "new").exists()


@pytest.mark.parametrize("encoding", ["cp932", "cp1252"])
@pytest.mark.slow
def test_text_does_not_depend_on_the_locale(project, encoding):
    text, locale = '設定は"本番"です 🏷', {"PYTHONIOENCODING": encoding, "LC_ALL": "C", "PYTHONUTF8": "0"}
    assert project.spawn("remember", "-", stdin=text, env=locale).code == 0
    assert text in project.spawn("recall", "本番", env=locale).out
    assert project.spawn("notes", "--json", env=locale).json[0]["text"] == text


@pytest.mark.slow
def test_the_shell_completes_commands_and_agents(project):
    script = project.run("completion", "bash").out
    typed = "COMP_WORDS=(nafuda send ma); COMP_CWORD=2; _nafuda_completion {0}; COMP_WORDS=(nafuda rem); COMP_CWORD=1"
    line = f'{script}\n{typed.format(NAFUDA)}; _nafuda_completion {NAFUDA}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash", "-c", line], capture_output=True, text=True).stdout == "main remember\n"


def test_every_public_name_loads():
    assert all(getattr(nafuda, name).__name__ == name for name in nafuda.__all__)


def test_with_json_the_version_and_the_help_are_json_too(project):
    assert project.json("--version") == {"version": nafuda.__version__}
    for command in ([], ["send"], ["agent"], ["agent", "add"]):
        assert project.json(*command, "--help") == {"help": project.run(*command, "--help").out.rstrip()}


def test_with_json_the_hooks_usage_error_is_json_too(project):
    refused = project.spawn("hook", "nonesuch", "--json")
    assert (refused.code, refused.json["error"]) == (2, "bad_input")


@pytest.mark.parametrize(
    "arguments", [["send", "main", "Hello"], ["inbox"], ["remember", "A fact"], ["notes"]]
)
def test_the_frequent_commands_import_nothing_slow(project, arguments):
    done = project.spawn(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert (done.code, "click" in imported) == (0, True)
    assert not imported & {"rich", "yaml", "pydantic", "tomlkit", "nafuda.review", "nafuda.transfer"}


def test_the_list_of_commands_agrees_with_their_own_help_and_imports_none_of_them(project):
    listed = {name: summary for section in app.SECTIONS.values() for name, (_, summary) in section.items()}
    assert listed == {name: app.nafuda.get_command(None, name).get_short_help_str(80) for name in listed}

    done = project.spawn("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert listed["remember"] in done.out
    assert not imported & {"rich", "nafuda.memory.operations"}


@pytest.fixture
def review(project):
    """The full-screen review on a pty, in a locale that is not UTF-8, with one note in its queue."""
    project.json("remember", "The sandbox is down right now", by="main")
    env = {**os.environ, "TERM": "xterm", "PYTHONIOENCODING": "cp1252"}
    with pexpect.spawn(NAFUDA, ["review"], env=env) as terminal:
        terminal.expect_exact("sounds temporary")
        yield terminal


@pytest.mark.slow
def test_an_escape_sequence_that_is_no_key_does_nothing_in_the_review(project, review):
    sequences = "\x1b[1;2f\x1b[k\x1b[97;5u\x1b[?1;2c\x1bOk\x1b[I\x1b[201~\x1b[1;3D"
    review.send(f"{sequences}e{sequences}, 本当に\rq".encode())
    review.expect_exact("1 action taken")
    assert project.json("notes")[0]["text"] == "The sandbox is down right now, 本当に"
