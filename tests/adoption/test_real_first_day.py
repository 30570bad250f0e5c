"""A real client's files and sessions, through `init` and its questions, to a first session and back."""

import pytest

from tests.support.model import say
from tests.support.real_clients import Rig

FILES = {
    "CLAUDE.md": "Run the linter first. See @docs/style.md\n",
    "docs/style.md": "Indent with four spaces.\n",
    "src/CLAUDE.md": "Keep handlers thin.\n",
    ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Publish a tagged build\n---\nTag it.\n",
    ".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: Hunts for regressions\n---\nName each risk.\n",
    ".claude/settings.local.json": '{\n\t"permissions": {"allow": ["Bash(ls:*)"]}\n}',
    "package.json": '{"name": "shop", "description": "Sells loose tea", "scripts": {"test": "node --test"}}',
}
REMEMBERED, DECIDED = "The staging cart store is on port 6543", "Carts go in Redis, since they expire"


def read_all(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


@pytest.mark.real_client
def test_init_and_its_questions_lead_to_a_session_that_recalls_an_old_decision(tmp_path):
    with Rig(tmp_path, "claude") as rig:
        rig.cwd = rig.home / "shop"
        for name, text in FILES.items():
            rig.write(f"shop/{name}", text)
        rig.check("git", "init", "--quiet")
        rig.model.script(say(f"{DECIDED}."))
        assert rig.ask("claude", "Should the cart store be Redis or PostgreSQL?").returncode == 0
        [folder] = (rig.home / ".claude/projects").iterdir()
        rig.write(folder / "memory/MEMORY.md", f"- {REMEMBERED}\n")
        before = read_all(rig.cwd, folder)

        def ask_in_a_new_session():
            assert (
                rig.ask("claude", "Which cart store did we choose?", "--no-session-persistence").returncode
                == 0
            )
            request = rig.model.requests[-1]
            sent = "\n".join([request.text, *request.tools])
            once = (
                "Run the linter",
                "four spaces",
                "tagged build",
                "for regressions",
                "loose tea",
                REMEMBERED,
            )
            assert {text: sent.count(text) for text in once} == dict.fromkeys(once, 1)
            return sent

        def answer(command, **keys):
            terminal = rig.terminal("sh", "-c", f"nafuda {command}; echo exit $?")
            for question, key in keys.items():
                terminal.wait_for(question)
                terminal.press(f"{key}\r")
            terminal.wait_for("exit 0")

        answer("init", **{"Adopt these?": "", "Approve?": "y", "Switch it off?": "n"})
        assert ask_in_a_new_session().count(DECIDED) == 1

        answer("adopt", **{"Switch it off?": "y"})
        assert f"by agent:claude] {REMEMBERED}" in ask_in_a_new_session()

        rig.check("nafuda", "uninstall")
        after = read_all(rig.cwd, folder)
        assert {path: data for path, data in after.items() if ".nafuda" not in path.parts} == before
