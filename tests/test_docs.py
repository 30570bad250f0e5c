"""Check the manual: its examples run, and the commands and pages that it mentions exist."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from nafuda.cli.app import nafuda
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def shown_output(page):
    """The lines of each `text` block that directly follows an `sh` block."""
    shown = re.findall(
        r"^```sh\n(?:(?!```).*\n)*```\n\n```text\n((?s:.*?))^```", page.read_text("utf-8"), re.M
    )
    return "".join(shown).splitlines()


def as_pattern(shown):
    """A regular expression for a line of output. Ids and numbers vary, and an ellipsis stands for anything."""
    pattern = re.sub(r"\b[a-z](?=[a-z]*\d)[a-z\d]{11}\b", r"\\w+", re.escape(shown))
    return re.sub(r"\d[\d,]*", r"[\\d,]+", pattern).replace("…", ".+")


def assert_printed(shown, printed):
    for line in shown:
        assert re.search(as_pattern(line), printed), f"{line!r} is not in:\n{printed}"


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda page: page.name
    )


@pytest.mark.sqlite_only
@pages_with("sh")
@pytest.mark.slow
def test_the_shell_examples_run_and_print_what_is_shown(project, page):
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    script = "\n".join(blocks(page, "sh"))
    done = subprocess.run(
        ["bash", "-ec", script], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert_printed(shown_output(page), done.stdout)


@pytest.mark.sqlite_only
def test_the_python_example_runs(project, capsys):
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    assert "['money']" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_is_mentioned_exists(page):
    """This covers the examples that need a terminal, a client or a server, and those within sentences."""
    for mention in re.findall(r"(?:`|\$ (?:\w+=\S+ )*)nafuda ([^`\n#|>]+)", page.read_text("utf-8")):
        words = shlex.split(mention.rstrip("\\ ").partition(" -- ")[0].partition(")")[0], posix=False)
        command, ctx = nafuda, click.Context(nafuda)
        while isinstance(command, click.Group) and words and words[0].isalpha() and words[0].islower():
            command = command.get_command(ctx, words.pop(0))
            assert command, mention
        known = {name for option in command.get_params(ctx) for name in option.opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, mention


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_pages_are_those_of_the_code(name):
    assert (reference.DOCS / name).read_text("utf-8") == reference.PAGES[name](), "run scripts/reference.py"


@pytest.mark.parametrize("name", ["ARCHITECTURE.md", "CONTRIBUTING.md"])
def test_the_modules_that_are_mentioned_exist(name):
    for path in re.findall(r"`([a-z_/]+\.py|[a-z_/\d]+/)`", (ROOT / name).read_text("utf-8")):
        assert (ROOT / path).exists() or any((ROOT / "src/nafuda").rglob(path)), path


def test_the_architecture_has_a_row_for_every_package():
    packages = [f"`{file.parent.name}/`" for file in ROOT.glob("src/nafuda/*/__init__.py")]
    first_cells = "".join(re.findall(r"^\| (.*?) \|", (ROOT / "ARCHITECTURE.md").read_text("utf-8"), re.M))

    assert [package for package in packages if package not in first_cells] == []
