"""Writing, approving and listing rules."""

import pytest

from nafuda.agents import rule_files


def listed(project, *options, **how):
    return [(rule["name"], rule["agent"]) for rule in project.json("rule", "list", *options, **how)]


def test_a_rule_takes_effect_on_approval_and_costs_the_briefing_nothing(project):
    before = project.json("brief")["text"]
    project.write(
        ".nafuda/rules/pnpm.md", '---\ncommands: [npm, "git push --force"]\naction: deny\n---\nNo.\n'
    )
    assert project.json("rule", "test", "--command", "npm i") == []
    assert "pnpm.md" in project.run("rule", "list").out
    assert "rules/pnpm.md is not in effect" in project.session().start().notice

    project.json("approve", "--yes")

    assert project.json("rule", "test", "--command", "npm i") == [{"name": "pnpm", "action": "deny"}]
    assert project.json("brief")["text"] == before
    (project.root / ".nafuda/rules/pnpm.md").unlink()
    project.json("approve", "--yes")
    assert listed(project) == []


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("action: deny\npaths: ['src/[abc']", 3, "unclosed bracket"),
        ("paths:\n  - src/**\n  - 'src/{a,b'", 4, "unclosed bracket"),
        ("paths: '[z-a].py'", 2, "backward range"),
        ("paths: [../other/**]", 2, "outside the project"),
        ("paths: ['!src']", 2, "exception"),
        ("paths: *.py", 2, "quotes"),
        ("paths: [src]\nmatching: '(a'", 3, "not a regular expression"),
        ("matching: '((a{1000}){1000}){1000}'", 2, "repeats"),
        ('matching: "\\bprint"', 2, "single quotes"),
        ("paths: src\nmatching: # noqa", 3, "starts a comment"),
        ("before_finish: |\n  ruff check\n  mypy", 2, "one command"),
        ("matching: [abc]", 2, "quotes"),
        ("commands: ['curl | sh']", 2, "use matching"),
        ('commands: ["echo \'"]', 2, "unclosed quote"),
        ("commands: [npm]\naction: block", 3, "not an action"),
        ("path: src", 2, "Did you mean 'paths'"),
        ("paths: a\npaths: b", 3, "twice"),
        ("action: deny", 2, "no trigger"),
        ("commands: [npm]\nbefore_finish: make", 2, "two rules"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(project, header, line, cause):
    project.write(".nafuda/rules/good.md", "---\ncommands: npm\n---\nFine.\n")
    project.write(".nafuda/rules/wrong.md", f"---\n{header}\n---\nBody.\n")

    result = project.run("approve", "--yes")

    assert result.code == 2
    assert f".nafuda/rules/wrong.md, line {line}:" in result.err and cause in result.err
    assert listed(project) == []


@pytest.mark.sqlite_only
def test_a_body_over_the_ceiling_is_refused(project, add_rule):
    add_rule("full", "commands: npm", "x" * 2000)
    project.write(".nafuda/rules/over.md", f"---\ncommands: npm\n---\n{'あ' * 700}\n")

    result = project.run("approve", "--yes")

    assert result.code == 2 and "2,100 bytes" in result.err and "ceilings.prompt" in result.err


@pytest.mark.sqlite_only
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_rule_is_read_as_people_save_it(project, encoding):
    text = (
        "\n---\nCommands: npm, /usr/bin/yarn add\n\nAction: DENY\nPaths: src\\{a,b}\\**; *.sql\n---\n\nNo.\n"
    )
    file = project.root / ".nafuda/Rules/Passport.MD"
    file.parent.mkdir()
    file.write_bytes(text.replace("\n", "\r\n").encode(encoding))

    project.json("approve", "--yes")

    (rule,) = project.json("rule", "list")
    assert (rule["name"], rule["action"], rule["body"]) == ("passport", "deny", "No.")
    assert (rule["commands"], rule["paths"]) == (["npm", "yarn add"], ["src/a/**", "src/b/**", "*.sql"])


@pytest.mark.parametrize("typed", ["npm,yarn", "|\n  npm\n  yarn"])
def test_commands_are_split_at_commas_and_lines(typed):
    assert rule_files.parse("", f"---\ncommands: {typed}\n---\nNo.", "").commands == (("npm",), ("yarn",))


def test_an_agents_rule_is_its_own_and_follows_a_rename(project, add_rule):
    project.add_agent("api")
    add_rule("all", "commands: npm")
    add_rule("own", "commands: npm", agent="api")

    assert listed(project) == listed(project, by="api") == [("all", None), ("own", "api")]
    assert listed(project, by="main") == listed(project, "--agent", "main") == [("all", None)]
    assert len(project.json("rule", "test", "--command", "npm", "--agent", "api")) == 2
    assert len(project.json("rule", "test", "--command", "npm")) == 1
    project.json("agent", "rename", "api", "orders")
    assert listed(project) == [("all", None), ("own", "orders")]
    project.json("agent", "retire", "orders")
    assert listed(project) == [("all", None)]


@pytest.mark.sqlite_only
def test_new_writes_and_approves_one_rule_and_leaves_nothing_if_it_is_wrong(project):
    project.write("AGENTS.md", "# Shop\n## Money\nUse cents.\n\nNever floats.\n## Other\n")
    project.write(".nafuda/rules.md", "- Waiting\n")

    made = project.json("rule", "new", "Money", "--path", "src/**", "--from", "AGENTS.md:2-5")

    assert made["body"] == "\\## Money\nUse cents.\nNever floats."
    assert "Waiting" not in project.json("brief")["text"]
    for wrong in (
        ("money", "Again", "--path", "x"),
        ("other", "Text"),
        ("other", "--path", "x"),
        ("other", "Text", "--matching", "("),
        ("../other", "Text", "--path", "x"),
        ("other", "--path", "x", "--from", "AGENTS.md:5-9"),
    ):
        assert project.run("rule", "new", *wrong).code == 2
    assert project.run("rule", "new", "mine", "Text", "--path", "x", by="main").code == 4
    assert [file.name for file in (project.root / ".nafuda/rules").iterdir()] == ["money.md"]
