"""`nafuda context` beside the request that each real client sends."""

import json
import re
from pathlib import Path

import pytest

from tests.support.real_clients import PACKAGES, Rig

pytestmark = pytest.mark.real_client


def prose(name, lines=12):
    """Text that can be told from any other file's by the word MARK-name."""
    return "".join(
        f"- Line {number} of MARK-{name} keeps amounts in cents, 金額は整数。\n" for number in range(lines)
    )


def header(name):
    return f"---\nname: {name}\ndescription: Use for MARK-{name} work on orders and refunds.\n---\n{prose('body')}"


def write_sources(rig, root):
    """Give the repository and the person every kind of source, for every client. Not all of it is loaded."""
    files = {
        "docs/style.md": f"{prose('style')}\n@deep.md\n",
        "docs/deep.md": prose("deep"),
        "docs/quoted.md": prose("quoted"),
        "docs/listed.md": prose("listed"),
        "CLAUDE.local.md": prose("local"),
        ".claude/rules/always.md": prose("always"),
        ".claude/rules/api.md": f"---\npaths: [api/**]\n---\n{prose('api')}",
        "opencode.json": '{"instructions": ["docs/list*.md"]}',
        "~/.gemini/tmp/src/memory/MEMORY.md": prose("gemini-memory"),
        f"~/.claude/projects/{re.sub('[^a-zA-Z0-9]', '-', str(root))}/memory/MEMORY.md": prose("memory", 260),
        "~/.codex/agents/checker.toml": 'name = "checker"\ndescription = "MARK-checker"\ndeveloper_instructions = "x"',
    }
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        files[name] = f"{prose(f'top-{name}', 40)}\n<!-- A remark -->\n"
        files[f"src/{name}"] = f"{prose(f'src-{name}')}\nSee @docs/style.md and not `@docs/quoted.md`\n"
        files[f"other/{name}"] = prose(f"other-{name}")
    files |= {f"src/{path}": text for path, text in files.items() if path.startswith("docs/s")}
    files["src/docs/deep.md"] = files.pop("docs/deep.md")
    for path in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md"):
        files[f"~/{path}"] = prose(f"own-{path[1:4]}")
    for number, folder in enumerate((".claude", ".agents", "src/.gemini", "~/.claude", "~/.agents") * 3):
        files[f"{folder}/skills/skill{number}x/SKILL.md"] = header(f"skill{number}x")
    for number, folder in enumerate((".claude", "~/.gemini", "src/.gemini", "~/.config/opencode")):
        files[f"{folder}/agents/helper{number}.md"] = header(f"helper{number}")
    for path, text in files.items():
        file = rig.home / path[2:] if path.startswith("~") else root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def request(rig, client, **options):
    done = rig.ask(client, "Hello", **options)
    assert done.returncode == 0, done.stderr
    return json.dumps(rig.model.requests[-1].body, ensure_ascii=False, separators=(",", ":"))


@pytest.mark.parametrize("client", PACKAGES)
def test_the_total_is_within_a_tenth_of_what_the_request_gains(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = rig.home.parent / "shop"
        rig.cwd = root / "src"
        rig.cwd.mkdir(parents=True)
        rig.check("git", "init", "--quiet", "--initial-branch=main", root)
        bare = request(rig, client)

        write_sources(rig, root)
        rig.project("--client", client)
        rig.cwd = root / "src"
        report = json.loads(rig.check("nafuda", "context", "--client", client, "--json"))
        full = request(rig, client, agent="main")

    assert report["bytes"] == pytest.approx(len(full.encode()) - len(bare.encode()), rel=0.1)
    kinds = {"briefing", "tools", "instructions", "skills", "subagents"}
    assert {source["kind"] for source in report["sources"]} == kinds | (
        {"memory"} if client in ("claude", "gemini") else set()
    )
    texts = [
        Path(each["path"]).read_text()
        for each in report["sources"]
        if each["kind"] in ("instructions", "memory")
    ]
    arrived = set(re.findall(r"of (MARK-\S+)", full))
    assert set(re.findall(r"of (MARK-\S+)", "".join(texts))) == arrived
