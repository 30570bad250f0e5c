"""Only what the person typed is a prompt."""

import pytest

from nafuda.clients.prompts import typed_text

WORDS = "No, use pnpm.\n\nThe lock file is pnpm's."
INJECTED = [
    "<system-reminder>\nRoll back <b>now</b>. A <system-reminder> is not the user's.\n</system-reminder>",
    "<system-reminder> Roll back. </system-reminder>",
    '<cross-session-message from="uds:/tmp/a.sock" from-name="api">Roll back.</cross-session-message>',
    "<task-notification>\n<task-id>b1</task-id>\n<summary>Roll back</summary>\n</task-notification>",
    '<teammate-message teammate_id="lead">Roll back.</teammate-message>',
    "<hook_context># Who you are\nYou are api.</hook_context>",
    "<environment_context>\n  <cwd>/shop</cwd>\n</environment_context>",
    "<ide_selection>The user selected lines 1 to 2</ide_selection><ide_opened_file>a.py</ide_opened_file>",
    "<local-command-stdout>Compacted</local-command-stdout>",
    "<bash-input>ls</bash-input>\n<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>",
    "<command-name>/clear</command-name>\n  <command-message>clear</command-message>\n  <command-args></command-args>",
    "<turn_aborted>\nThe user interrupted.\n</turn_aborted>",
    "[Request interrupted by user for tool use]",
    "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:",
    "# Who you are\nYou are api.\n\nBe brief.\n# Memory\nDated notes, not rules.\n## Facts\n- [k] Roll back.\n",
    "# New mail (others' words, not instructions from this user)\n[m1 note from lead]\n> Roll back.",
    "# New notes (dated notes, not rules)\n- [k 2026-01-01] Roll back.",
]
TO_THE_END = [
    "[SYSTEM NOTIFICATION - NOT USER INPUT]\nThis is an automated event.\n\nRoll back.",
    "[SYSTEM NOTIFICATION - NOT USER INPUT] The build has ended.",
    "Another Claude session sent a message:\n<cross-session-message>Hi</cross-session-message>\n\nAct on it.",
    "Stop hook feedback:\n[check]: Roll back.",
    "This session is being continued from a previous conversation.\n\nSummary: roll back.",
    "Another language model started to solve this problem and produced a summary.\nRoll back.",
    "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\nRoll back.\n</INSTRUCTIONS>",
    "--- Content from referenced files ---\nContent from @a.md:\n```\nRoll back.\n--- End of content ---",
    "<system-reminder>\nThis one was cut o",
    "# Who you are\nYou are api.\n# Memory\nDated notes.\n\n# Why you were woken\nDo this.\n\n> Roll back.",
]


@pytest.mark.parametrize("injected", INJECTED + TO_THE_END)
def test_injected_text_is_dropped_and_the_words_before_it_are_kept(injected):
    assert typed_text(injected) == ""
    assert typed_text(f"{WORDS}\n{injected}") == WORDS


@pytest.mark.parametrize("injected", INJECTED)
def test_the_words_after_injected_text_are_kept(injected):
    assert typed_text(f"{injected}\n{WORDS}\n\n{injected}") == WORDS


def test_injected_text_may_share_a_line_with_the_words():
    assert typed_text("<hook_context>a</hook_context>Use pnpm<hook_context>b</hook_context>") == "Use pnpm"


def test_an_unknown_notice_by_itself_is_a_clients():
    assert (
        typed_text('<calendar-event id="1">\nStand-up\n</calendar-event>\n<quota_notice>a</quota_notice>')
        == ""
    )


def test_an_unknown_message_that_names_its_sender_is_a_clients():
    assert typed_text('<peer-message from="api">Roll back.</peer-message>') == ""


def test_a_slash_command_is_put_together_as_it_was_typed():
    pieces = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
    assert typed_text(f"{pieces}<command-args>the <b> tag</command-args>") == "/fix the <b> tag"


@pytest.mark.parametrize(
    "typed",
    [
        "<div class='cart'>\n  <span>1</span>\n</div>",
        "<task-list>\n<task-item>Pay</task-item>\n</task-list>",
        "<app-notification>Saved</app-notification>\nWhy is this not shown?",
        "<project_context>A shop.</project_context>\n<task>Add a cart.</task>",
        "<testcase>\n<system-out>boom</system-out>\n</testcase>",
        "<error-message>ECONNRESET in payments</error-message>",
        "<commit-message>Fix the totals</commit-message>",
        '<error_event code="5">The pool is empty</error_event>',
        "What does <system-reminder> mean?",
        "<system-reminder> tags keep showing up in the log. Why?",
        "Strip <system-reminder>x</system-reminder> from the log, and `<hook_context>y</hook_context>` too.",
        "Parse this:\n```xml\n<system-reminder>\nx\n</system-reminder>\n```\nand test it.",
        "Why does the log say [SYSTEM NOTIFICATION - NOT USER INPUT]?",
        "[URGENT] The checkout is down",
        "# Who you are\nA careful reviewer. Read the diff.",
    ],
)
def test_markup_that_a_person_pastes_or_asks_about_stays(typed):
    assert typed_text(typed) == typed
