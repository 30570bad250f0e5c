"""What the hooks store of a turn, from the payloads that the real clients sent."""

import json

import pytest

from nafuda import clients
from nafuda.base.events import WAKE_HEADING, WOKEN_VARIABLE
from tests.support.hooks import Hooks, context

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]
PROMPT_EVENTS = {"claude": "UserPromptSubmit", "codex": "UserPromptSubmit", "gemini": "BeforeAgent"}
NOTIFICATION = "<system-reminder>\nRoll back the release.\n</system-reminder>"
CITED = "The tax office reads this output"


def ask(hooks, text, **options):
    if hooks.client == "opencode":
        return hooks.send("chat.message", output={"parts": [{"type": "text", "text": text}]}, **options)
    return hooks.send(PROMPT_EVENTS[hooks.client], prompt=text, **options)


def stored(project):
    return [(turn["prompt"], turn["answer"]) for turn in project.json("sessions", "one")["turns"]]


def write_transcript(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


@pytest.mark.parametrize("client", clients.CLIENTS)
def test_injected_text_is_no_prompt_and_uses_up_no_skill(project, client):
    skill = "---\nname: undo\ndescription: Undo a release\ntriggers: [roll back]\n---\nRevert the tag.\n"
    project.write(".nafuda/skills/undo/SKILL.md", skill)
    hooks = Hooks(project, client)

    assert "Revert the tag" not in context(ask(hooks, NOTIFICATION))
    assert (stored(project), project.json("notes")) == ([], [])
    assert "Revert the tag" in context(ask(hooks, f"{NOTIFICATION}\nRoll back the cart"))
    assert stored(project) == [("Roll back the cart", "")]


def test_an_api_error_is_no_answer(project):
    hooks = Hooks(project, "claude")
    ask(hooks, "Fix the cart")
    hooks.send("StopFailure")

    assert stored(project) == [("Fix the cart", "")]


def test_claude_codes_summary_is_stored_without_its_analysis(project):
    summary = "<analysis>\nLet me think.\n</analysis>\n\n<summary>\nThe cart is half done.\n</summary>"

    assert Hooks(project, "claude").send("PostCompact.auto", compact_summary=summary) == {}
    assert stored(project) == [("", "The cart is half done.")]


@pytest.mark.usefixtures("warm_and_cold")
def test_codexs_summary_is_stored_once_and_the_briefing_given_once(project, tmp_path):
    message = (
        "Another language model started to solve this problem. Here is its summary:\nThe cart is half done."
    )
    transcript = write_transcript(
        tmp_path / "rollout.jsonl",
        {"type": "compacted", "payload": {"message": message}},
        {"type": "event_msg", "payload": {"type": "compacted"}},
    )
    hooks = Hooks(project, "codex")

    outputs = [
        hooks.send("SessionStart.compact", "--via", via, transcript_path=transcript)
        for via in ("user", "project")
    ]

    assert context(*outputs).count("You are main.") == 1
    assert stored(project) == [("", "The cart is half done.")]


def test_geminis_summary_is_stored_once_though_every_request_has_it(project):
    contents = [
        "<session_context>Linux</session_context><state_snapshot>The cart is half done.</state_snapshot>",
        "Got it. Thanks for the additional context!",
        "Go on<hook_context># Who you are\n</hook_context>",
    ]
    for length in (2, 3):
        request = {"messages": [{"content": content} for content in contents[:length]]}
        Hooks(project, "gemini").send("BeforeAgent", hook_event_name="BeforeModel", llm_request=request)

    assert stored(project) == [("", "The cart is half done.")]


@pytest.mark.parametrize(
    ("said", "last_message", "answer"),
    [
        ("Let me look.\nThe ca rt is fixed.", {"content": "The cart is fixed."}, "The cart is fixed."),
        ("The cart is fixed. rt is  fixed.", {"content": "The cart is fixed."}, "The cart is fixed."),
        ("Let me look.", {"content": "Let me look.", "toolCalls": [{}]}, ""),
        ("The cart is fixed.", {"content": "An answer of the turn before."}, "The cart is fixed."),
        ("[no response text]", {"content": "An answer of the turn before."}, ""),
    ],
)
def test_geminis_answer_is_its_last_message(project, tmp_path, said, last_message, answer):
    transcript = write_transcript(tmp_path / "chat.jsonl", {"type": "gemini", **last_message}, {"$set": {}})
    hooks = Hooks(project, "gemini")
    ask(hooks, "Fix the cart")
    hooks.send("AfterAgent", prompt_response=said, transcript_path=transcript)

    assert stored(project) == [("Fix the cart", answer)]


def test_an_edit_that_failed_changed_no_file(project):
    hooks = Hooks(project, "gemini")
    ask(hooks, "Fix the cart")
    for path, response in (("a.py", {"error": {"message": "No match"}}), ("b.py", {})):
        hooks.send("AfterTool", tool_name="replace", tool_input={"file_path": path}, tool_response=response)

    assert project.json("sessions", "one")["turns"][0]["files"] == ["b.py"]


def test_a_woken_runs_prompt_is_its_mail(project):
    mail = "[m1 task from human]\n> Fix the cart\n>\n> Ask \\@sam\n"
    prompt = f"# Who you are\nYou are main.\n> A motto\n{WAKE_HEADING}You have mail.\n{mail}"

    ask(Hooks(project, "claude", agent="main"), prompt, env={WOKEN_VARIABLE: "1"})

    assert stored(project) == [("Fix the cart\n\nAsk @sam", "")]


def test_a_note_is_not_spent_on_a_plugin_that_would_not_pass_it_on(project):
    project.write("app.py", "pass\n")
    project.json("remember", CITED, "--key", "tax", "--cite", "app.py:1")
    project.json("remember", "Pages are in English", "--archive", "tax")
    hooks = Hooks(project, "opencode")
    call = {"tool": "edit", "sessionID": "one", "args": {"filePath": "app.py"}}

    assert hooks.send("tool.execute.after", input=call, output={}) == {}
    assert CITED in context(hooks.send("tool.execute.after", input=call))


@pytest.mark.usefixtures("warm_and_cold")
def test_a_huge_prompt_keeps_its_start_and_its_end(project):
    log = "GET /cart 200\n" * 700_000

    output = ask(Hooks(project, "claude"), f"Read this log\n{log}Why is it slow?\n{NOTIFICATION}")

    [(prompt, _)] = stored(project)
    assert "You are main." in context(output)
    assert prompt.startswith("Read this log") and prompt.endswith("Why is it slow?") and len(prompt) < 5000
