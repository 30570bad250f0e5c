"""What `nafuda context` finds in instruction files."""

import os
import subprocess

import pytest

from tests.support.project import NAFUDA


def filler(name):
    return "".join(f"- Point {name} {word} holds for all such work, whoever does it.\n" for word in "abcd")


def found(project, kind, client="claude", **options):
    report = project.json("context", "--client", client, **options)
    return [each for each in report["findings"] if each["kind"] in kind.split()]


def places(findings):
    return [(os.path.basename(each["path"]), *each["lines"]) for each in findings]


def test_text_is_loaded_twice_however_it_is_wrapped_but_not_if_a_word_differs(project):
    project.write(
        "CLAUDE.md",
        "# Money\n\nAmounts are whole cents,\nnever floats.\n\n- Round half up on every invoice.\n\n@a.md",
    )
    repeat = "## Money\n\n* Amounts are **whole** cents, never floats.\n"
    project.write("a.md", f"Other words come first.\n\n{repeat}\nNever round half up on every invoice.\n")
    [finding] = found(project, "duplicate")
    assert places([finding]) == [("a.md", 3, 5)]
    assert finding["bytes"] == len(repeat) and "line 1 of CLAUDE.md" in finding["text"]


def test_what_the_briefing_already_says_is_loaded_twice(project):
    project.write(".nafuda/rules.md", "Use pnpm and never npm\n\nAsk before you add a dependency\n")
    project.json("approve", "--yes")
    project.json("remember", "Staging is reset every night at two", by="main")
    project.write(
        "CLAUDE.md",
        "Ask before you add a dependency.\nWrite tests first.\n- Staging is reset every night at two.\n",
    )
    repeats = found(project, "duplicate")
    assert places(repeats) == [("CLAUDE.md", 1, 1), ("CLAUDE.md", 3, 3)]
    assert all("briefing" in each["text"] for each in repeats)


def test_a_file_that_arrives_by_two_ways_is_found_in_the_clients_that_load_it_twice(project):
    project.write("AGENTS.md", filler("one"))
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    project.write("opencode.json", '{"instructions": ["CLAUDE.md"]}')
    project.write("GEMINI.md", "@AGENTS.md\n@AGENTS.md\n")
    assert found(project, "duplicate") == []
    assert places(found(project, "duplicate", "opencode")) == [("CLAUDE.md", 1, 4)]
    assert places(found(project, "duplicate", "gemini")) == [("AGENTS.md", 1, 4)]


def test_paths_that_are_gone_are_found(project):
    project.write("src/app.py", "")
    lines = [
        "Prices are in `src/prices.py`.",
        "See legacy/billing.rb, and src/app.py.",
        "Handlers live in `src/handlers/`.",
        "Read [the plan](PLAN.md#goals).",
        "@docs/style.md",
        "```sh\npython src/seed.py\n```",
    ]
    project.write("CLAUDE.md", "\n".join(lines))
    missing = found(project, "missing_path")
    assert [(each["lines"][0], each["text"].split()[4]) for each in missing] == [
        (1, "src/prices.py"),
        (2, "legacy/billing.rb"),
        (3, "src/handlers/"),
        (4, "PLAN.md"),
        (5, "docs/style.md"),
        (7, "src/seed.py"),
    ]


def test_what_only_looks_like_a_missing_path_is_left_alone(project, home):
    project.write("src/shop/api/orders.py", "")
    project.write(".gitignore", "dist/\n*.env\n")
    project.write(home / ".claude/CLAUDE.md", "Where there is one, read docs/design.md.")
    project.write(
        "CLAUDE.md",
        "Use `api/orders.py:12`, `dist/main.js`, `src/local.env`, `src/*.py`, `src/<a>/b.py` and `path/to/a.py`.\n"
        "Send text/html and/or Node.js/React.js to `/v1/orders.json`, from origin/main, with @types/node or @alice.\n"
        "See https://example.com/a/b.html, github.com/acme/shop.git and `../sister/README.md`.\n"
        "Create `src/shop/thing.py` for a thing.\n"
        "```js\nimport a from './util/a.js'\n```\n",
    )
    assert found(project, "missing_path") == []


SECTIONS = f"""# Shop

## Overview
{filler("one")}
## Migrations
{filler("two")}
## Layers
Views are in `web/views/` and their tests in `web/tests/`.
{filler("three")}
## Docker
Start it with `docker compose up`.
{filler("four")}
## Commit messages
{filler("five")}
## It's $(touch pwned) `touch pwned`; "rotate" keys!
1. Make a key, and give it a name that says what it is for.
2. Put it in the vault, beside the one that it replaces.
3. Revoke the old one, once nothing has used it for a day.

## Core principles
1. Be plain in all that you write, so that a hurried reader gets it the first time.
2. Be brief in all that you write, so that a hurried reader gets to the end of it.
3. Be kind in all that you write.
"""


@pytest.fixture
def instructed(project):
    for path in ("db/migrations/1.sql", "web/views/a.ts", "web/tests/a.ts"):
        project.write(path, "")
    return project


def test_sections_for_some_paths_a_command_or_a_procedure_could_load_on_a_trigger(instructed):
    instructed.write("CLAUDE.md", SECTIONS)
    instructed.write("CLAUDE.local.md", SECTIONS.replace("Point", "Private point"))
    suggested = found(instructed, "rule skill")
    assert [each["command"] for each in suggested[:4]] == [
        "nafuda rule new migrations --path 'db/migrations/**' --from CLAUDE.md:9-13",
        "nafuda rule new layers --path 'web/**' --from CLAUDE.md:15-20",
        "nafuda rule new docker --command docker --from CLAUDE.md:22-27",
        "nafuda rule new commit-messages --command 'git commit' --from CLAUDE.md:29-33",
    ]
    assert [each["kind"] for each in suggested[4:]] == ["skill"]
    assert suggested[0]["bytes"] == len("## Migrations\n" + filler("two"))


def test_a_section_too_long_for_a_rule_could_be_a_skill_under_a_free_name(instructed):
    instructed.json("skill", "new", "migrations")
    instructed.write("CLAUDE.md", f"# Shop\n## Migrations\n{'Keep each one small. ' * 100}\n\n## Other\n")
    [finding] = found(instructed, "rule skill")
    assert finding["command"].startswith("nafuda skill new migrations-2 ")


@pytest.mark.slow
def test_the_printed_commands_work_when_pasted_into_a_shell(instructed):
    instructed.write("web/CLAUDE.md", "@it's\\ my.md")
    instructed.write("web/it's my.md", SECTIONS.replace("\n", "\r\n"))
    printed = instructed.run("context", "--client", "claude", cwd="web").out
    commands = [line for line in printed.splitlines() if line.startswith("    nafuda ")]
    assert len(commands) == 5
    path = f"{os.path.dirname(NAFUDA)}:{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", "\n".join(commands)],
        cwd=instructed.root / "web",
        env=os.environ | {"PATH": path},
        check=True,
    )

    assert not (instructed.root / "pwned").exists()
    assert [each["name"] for each in instructed.json("rule", "test", "--path", "db/migrations/2.sql")] == [
        "migrations"
    ]
    assert [each["name"] for each in instructed.json("rule", "test", "--command", "docker ps")] == ["docker"]
    [skill] = instructed.json("skill", "match", "how do I rotate the keys?")
    assert instructed.json("skill", "show", skill["name"])["body"].strip().endswith("used it for a day.")
