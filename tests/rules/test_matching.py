"""Which commands and edits fire a rule."""

import pytest

from nafuda.base.events import ToolCall
from nafuda.rules import matching
from nafuda.store.rules import Rule

NPM = Rule("npm", "", commands=(("npm",), ("git", "push", "--force")))


@pytest.fixture(autouse=True)
def without_time_limits(monkeypatch):
    monkeypatch.setattr(matching, "STEP_SECONDS", 60)
    monkeypatch.setattr(matching, "CALL_SECONDS", 60)


@pytest.fixture
def fires(tmp_path):
    root = str(tmp_path.resolve())
    return lambda rule, *call, **fields: (
        matching.match([rule], ToolCall(*call, **fields), root, root)[0] == [rule]
    )


@pytest.mark.parametrize(
    "command",
    [
        "npm",
        "cd web && FOO=1 npm i",
        "/usr/local/bin/npm i",
        "ls|npm i",
        "true || npm i &",
        "ls\nnpm i",
        "ls\n\\npm i",
        "a | b | c\nnpm i > log",
        "(cd web; npm i)",
        "if true; then for x in a; do npm i; done; fi",
        'echo "$(npm -v)"',
        "echo `npm -v`",
        "diff <(npm ls) old",
        "'npm' i",
        'n"p"m i',
        "sudo -u web env A=1 nice -n 5 timeout 10s npm i",
        "time npm i",
        "ls | xargs -n 1 npm view",
        "bash -lc 'cd web && npm i'",
        "eval npm i",
        "cat <<EOF | npm publish\ntext\nEOF",
        "cat <<EOF > notes | npm publish\ntext\nEOF",
        "cat <<EOF\n$(npm -v)\nEOF",
        "cat <<'EOF'\nit's\nEOF\nnpm i",
        "git push origin main --force",
        "git -C web push \\\n  --force",
        "git push >log 2>&1 --force",
        "git push $(git remote) '--force'",
        "git commit -m \"$(cat <<'EOF'\nIt's done (at last)\nEOF\n)\" && git push --force",
        "cat <<EOF | A=1 npm publish\ntext\nEOF",
        "cat <<-EOF\n\t`npm -v`\n\tEOF",
        "bash -e <<'EOF'\nnpm i\nEOF",
        "bash -c -- $'ls\\nnpm i'",
        "ls | xargs -IFILE npm view FILE",
        "timeout $LIMIT npm i",
        pytest.param(f"echo '{'a' * 2**21}'; npm i", id="long word"),
        "echo 設定 && npm i",
        "npm i 'unclosed",
    ],
)
def test_a_program_is_found_wherever_the_shell_would_run_it(fires, command):
    assert fires(NPM, command)


@pytest.mark.parametrize(
    "command",
    [
        "pnpm i",
        "echo npm",
        "echo 'a; npm i'",
        'git commit -m "npm | npm && git push --force"',
        "echo '$(npm i)'",
        "ls # npm i; npm i",
        "cat <<EOF\nnpm i\nEOF",
        "cat <<'EOF' | tee README.md >/dev/null\nnpm i\nEOF",
        "cat > notes <<'EOF'\n  EOF\nEOF ends it\nnpm i $(npm -v)\nEOF",
        "cat <<A <<B\nnpm i\nA\nnpm i\nB",
        "bash setup.sh <<EOF\nnpm\nEOF",
        "ls > npm",
        "npm=1 ls",
        "for x in npm yarn; do echo $x; done",
        "command -v npm",
        "sudo echo npm",
        "ls npm/",
        "git push",
        "git push --force-with-lease",
        "git push; git checkout --force",
        "git push | grep -- --force",
        "git log $(echo push --force)",
    ],
)
def test_a_mention_is_not_a_run(fires, command):
    assert not fires(NPM, command)


def test_paths_are_edited_by_a_tool_or_a_redirection_and_read_only_for_tell(fires, tmp_path):
    (tmp_path / "db").mkdir()
    (tmp_path / "db/1.sql").touch()
    (tmp_path / "link").symlink_to("db")
    tell = Rule("db", "", paths=("db/**",))
    deny = tell.replace(action="deny")

    for path in ("db/2.sql", "web/../DB/2.sql", "link/2.sql", str(tmp_path / "db/2.sql")):
        assert fires(deny, edits=((path, ""),))
    assert fires(deny, "echo x >> db/1.sql") and fires(deny, "cd db && cat > 2.sql <<EOF\nx\nEOF")
    assert fires(deny, "(cd web && ls); echo x > db/1.sql") and fires(deny, "cd web; cd -; ls > db/1.sql")
    assert fires(deny, "cd db && (ls > 1.sql)") and not fires(deny, "(cd db); ls > 1.sql")
    assert not fires(deny.replace(paths=("**",)), 'cd db; ls 2>&1 >&2 > "$TMPDIR/out" 2> ~/errors')
    assert not fires(deny, edits=(("web/db/2.sql", ""), ("../db/2.sql", "")))
    assert not fires(deny, "cat db/1.sql 2>&1 > out") and not fires(deny, reads=("db/1.sql",))
    assert (
        fires(tell, "sed -n 1p db/1.sql")
        and fires(tell, "wc < db/1.sql")
        and fires(tell, reads=("db/1.sql",))
    )
    assert not fires(tell, "echo db/none.sql")


def test_an_expression_holds_alone_or_together_with_another_key(fires):
    alone = Rule("todo", "", matching=r"^\s*TODO(?!\()|--no-verify")
    with_path, with_command = alone.replace(paths=("*.py",)), alone.replace(commands=(("git",),))

    assert fires(alone, "hg ci --no-verify") and fires(alone, edits=(("a.js", "x\n  TODO"),))
    assert not fires(alone, edits=(("a.js", "TODO(ann)"),)) and not fires(alone, "ls > /dev/null")
    assert fires(with_path, edits=(("a.py", "TODO"),)) and not fires(with_path, "git ci --no-verify")
    assert not fires(with_path, edits=(("a.py", "fine"), ("a.js", "TODO")))
    assert fires(with_command, "git ci --no-verify") and not fires(with_command, "hg ci --no-verify")
    assert not fires(with_command, "git ci") and not fires(with_command, edits=(("a.py", "TODO"),))


def test_a_command_that_is_too_long_to_split_fires_the_rules_whose_words_it_has(fires, monkeypatch):
    monkeypatch.setattr(matching, "STEP_SECONDS", 0)

    assert fires(NPM, "ls; npm i") and not fires(NPM, "ls; git push")


@pytest.mark.slow
def test_slow_expressions_leave_time_for_the_other_rules(monkeypatch):
    monkeypatch.setattr(matching, "CALL_SECONDS", 1)
    slow = Rule("slow", "", "deny", matching="(a|aa)+$")

    assert matching.match([slow, NPM], ToolCall(f"npm {'a' * 500}!"), "/", "/") == ([NPM], [slow])


@pytest.mark.slow
def test_a_very_long_pipeline_is_still_split(fires):
    assert fires(NPM, "a|" * 20_000 + "npm")
