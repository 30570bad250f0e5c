import json

import anyio
import pytest
from mcp import Client

from nafuda import ShelfFull
from nafuda.backend.connection import connect
from nafuda.base.text import size
from nafuda.mcp import server, tools
from tests.support.hooks import OPENING, InProcessHooks, context

SKILLS = ".nafuda/skills"


def add(project, name, trigger, body):
    text = f"---\nname: {name}\ndescription: The runbook.\ntriggers: [{trigger}]\n---\n{body}\n"
    return project.write(f"{SKILLS}/{name}/SKILL.md", text)


def started(project):
    session = project.session("main")
    session.start()
    return session


def test_a_skill_is_offered_once_a_session_and_again_after_a_compaction(project):
    add(project, "undo", "roll back", "Deploy the last good tag.")
    session = started(project)

    assert session.prompt("Rename this variable").context == ""
    assert "Deploy the last good tag." in session.prompt("Roll back now").context
    assert session.prompt("I said roll back").context == ""
    assert "last good tag" not in session.start("compact").context
    assert "Deploy the last good tag." in session.prompt("Roll back again").context
    assert "Deploy the last good tag." in started(project).prompt("Roll back").context


def test_a_body_too_long_for_the_prompt_becomes_a_pointer(project):
    add(project, "undo", "roll back", "A long step.\n" * 200)

    [line] = started(project).prompt("Roll back").context.splitlines()

    assert "'undo'" in line
    assert "`skill` tool" in line


def test_a_new_or_edited_skill_reaches_the_next_session_with_no_command(project):
    add(project, "undo", "roll back", "Old steps.")
    started(project).prompt("Roll back")

    add(project, "undo", "go backwards", "New steps.")
    add(project, "tea", "brew sencha", "Cool the water.")
    session = started(project)

    assert session.prompt("Roll back").context == ""
    assert "New steps." in session.prompt("Go backwards").context
    assert "Cool the water." in session.prompt("Brew sencha").context


def test_a_resumed_session_sees_a_skill_written_since_it_stopped(project):
    session = started(project)
    session.prompt("Hello")

    add(project, "tea", "brew sencha", "Cool the water.")
    session.start("resume")

    assert "Cool the water." in session.prompt("Brew sencha").context


def test_a_skill_that_breaks_during_a_session_hides_no_other(project):
    broken = add(project, "undo", "roll back", "Deploy the last good tag.")
    add(project, "tell", "roll back", "Tell the team.")
    session = started(project)
    session.prompt("Hello")

    broken.write_bytes(b"\xff\xfe\xff")

    assert "Tell the team." in session.prompt("Roll back").context


def test_an_agent_saves_its_own_skill_with_the_tool_and_loads_it_by_name(project, monkeypatch):
    project.add_agent("api")
    monkeypatch.setenv("NAFUDA_AGENT", "api")
    saved = {"description": "Undo a deploy.", "body": "Use the last tag.", "triggers": ["roll back"]}
    calls = [{"name": "undo", **saved}, {"name": "../../main/skills/undo", **saved}, {"name": "undo"}]

    async def use_tool(backend):
        async with Client(server.build(tools.TOOLBOX, lambda *_: backend)) as client:
            return [await client.call_tool("skill", arguments) for arguments in calls]

    with connect() as backend:
        results = anyio.run(use_tool, backend)

    assert [result.is_error for result in results] == [False, True, False]
    assert "Use the last tag." in results[2].content[0].text
    assert list(project.root.rglob("SKILL.md")) == [project.root / ".nafuda/agents/api/skills/undo/SKILL.md"]


def test_a_refused_procedure_is_told_to_become_a_skill(project):
    me = project.open("main")
    filler = "Orders use integer cents. " * 90

    with pytest.raises(ShelfFull) as fact:
        me.remember(filler)
    with pytest.raises(ShelfFull) as procedure:
        me.remember(f"1. Stop the worker 2. Run the migration 3. Start it. {filler}")

    assert "skill" not in str(fact.value)
    assert "skill" in str(procedure.value)


@pytest.mark.slow
def test_everything_injected_fits_with_full_memory_200_skills_and_250_messages(project):
    me, sender = project.open("main"), project.add_agent("api")
    with pytest.raises(ShelfFull):
        for number in range(100):
            me.remember(f"Fact {number} is that " + "it goes on " * 8)
    for number in range(200):
        add(project, f"runbook-{number}", f"alarm{number}", f"Steps of number {number}.")
    for number in range(250):
        sender.send("main", f"Message {number}")

    def hook(event, **fields):
        payload = {"hook_event_name": event, "session_id": "one", "cwd": str(project.root), **fields}
        out = project.spawn("hook", "claude", by="main", stdin=json.dumps(payload)).out
        return json.loads(out)["hookSpecificOutput"]["additionalContext"] if out.strip("{}\n") else ""

    briefing = hook("SessionStart", source="startup")
    quiet = hook("UserPromptSubmit", prompt="Rename this variable")
    matched = hook("UserPromptSubmit", prompt="We have alarm17 again")

    assert size(briefing) <= me.brief().ceiling < 10_000
    assert "main" in briefing.splitlines()[0] + briefing.splitlines()[1]
    assert "250" in briefing
    assert "inbox" in briefing
    assert "runbook" not in briefing + quiet
    assert matched.count("Steps of number") == 1
    assert "Steps of number 17." in matched
    assert size(matched) <= 2000


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("client", "env", "offered"),
    [
        ("claude", {}, ["nested", "shared", "own"]),
        ("claude", {"NAFUDA_WOKEN": "1"}, ["top", "nested", "shared", "own"]),
        ("codex", {}, ["top", "nested", "own"]),
        ("gemini", {}, ["top", "nested", "own"]),
        ("opencode", {}, ["own"]),
    ],
)
def test_a_skill_that_the_client_lists_itself_is_not_offered_again(project, client, env, offered):
    folders = {
        "top": ".claude/skills",
        "nested": ".claude/skills/more",
        "shared": ".agents/skills",
        "own": SKILLS,
    }
    for name, folder in folders.items():
        project.write(
            f"{folder}/{name}/SKILL.md", f"---\ndescription: Steps\ntriggers: [do {name}]\n---\nBody"
        )
    project.configure('[skills]\nfolders = [".claude/skills", ".agents/skills"]')
    hooks = InProcessHooks(project, client)
    hooks.open(env=env)

    def is_offered(prompt):
        typed = {"prompt": prompt, "output": {"parts": [{"text": prompt}]}}
        return "Body" in context(hooks.send(OPENING[client][-1], env=env, **typed))

    assert [name for name in folders if is_offered(f"do {name}")] == offered
