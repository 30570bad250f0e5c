"""Gemini CLI.

It loses what a hook says at session start (after /clear, or on resuming), so a briefing goes in with the next
prompt. It also compresses its history in mid-turn with no event to say so. Each request is therefore checked
on its way to the model, and one that has lost the briefing gets it back. A subagent, which has no event
either, gets the passport in the same way. Its editing tools correct a path after the hook has seen it, so the
same corrections are made here.
"""

import os
import re
import shlex
from contextlib import suppress

from nafuda.base import events
from nafuda.base.files import read_or_empty
from nafuda.base.variables import absolute_path, getenv
from nafuda.clients import common
from nafuda.clients.common import dig, hook_group, table_at, text_at
from nafuda.clients.protocol import (
    BYTE_ORDER_MARK,
    FINISH_JOB,
    FINISH_TIMEOUT_SECONDS,
    HOOK_TIMEOUT_SECONDS,
    MAIL_JOB,
    SERVER,
    ClientProblem,
    InstallSpec,
    Json,
    Launch,
    SettingsFile,
)

TITLE = "Gemini CLI"
TESTED_VERSION = "0.72.0"
CONTEXT_LIMIT: int | None = None
HOOKLESS_OPTIONS: tuple[str, ...] = ("--skip-trust", "--skipTrust")
SETTINGS_PER_RUN = False  # it takes a settings file from elsewhere only if root owns it
ADDED_HOOKS = {
    f"AfterTool:{MAIL_JOB}": common.MAIL_FEATURE,
    f"AfterAgent:{FINISH_JOB}": common.FINISH_FEATURE,
}
ADDED_OPTIONS: dict[str, str] = {}
QUEUE_COMMAND: tuple[str, ...] = ()  # nothing starts a turn in it, so it has no waiter

_EVENT_KINDS = {
    "SessionStart": events.START,
    "PreCompress": events.START,
    "BeforeModel": events.START,
    "BeforeAgent": events.PROMPT,
    "BeforeTool": events.BEFORE_TOOL,
    "AfterTool": events.AFTER_TOOL,
    "AfterAgent": events.TURN_END,
    "SessionEnd": events.END,
}
EDIT_TOOLS = ("replace", "write_file")
SHELL_TOOL = "run_shell_command"
_MATCHERS = {
    "PreCompress": "manual",  # "auto" fires before every request, whether or not it compresses
    "BeforeTool": f"^({'|'.join([*EDIT_TOOLS, SHELL_TOOL])}|mcp_{SERVER}_.*)$",
    "AfterTool": f"^({'|'.join(EDIT_TOOLS)})$",
}
_NO_ANSWER = "[no response text]"
AFTER_SUMMARY = "Got it. Thanks for the additional context!"  # what it has the model say
EXPORT_SESSION = "export NAFUDA_SESSION="


def parse_event(payload: Json) -> events.Event | None:
    name = text_at(payload, "hook_event_name")
    if name not in _EVENT_KINDS or (name == "PreCompress" and payload.get("trigger") != "manual"):
        return None
    kind, summary = _EVENT_KINDS[name], ""
    text = _final_answer(payload) if name == "AfterAgent" else text_at(payload, "prompt")
    if name == "BeforeModel":
        contents = [text_at(message, "content") for message in _messages(payload)]
        summary = _find_summary(contents)
        if not _has_briefing(contents):
            is_main = contents[0].startswith("<session_context>")  # a subagent's request opens otherwise
            kind = events.START if is_main else events.SUBAGENT_START
        elif summary:
            kind, text, summary = events.SUMMARY, summary, ""
        else:
            return None
    return common.new_event(
        kind,
        "gemini",
        text_at(payload, "session_id"),
        text_at(payload, "cwd"),
        source="compact" if name in ("PreCompress", "BeforeModel") else text_at(payload, "source"),
        text=text,
        summary=summary,
        call=None if dig(payload, "tool_response", "error") else _parse_call(payload),
        subagent=_calling_subagent(payload) if name.endswith("Tool") else "",
        takes_context=name not in ("SessionStart", "PreCompress", "BeforeTool"),
        can_ask=name == "BeforeTool" and _has_interface(payload),
        keeps_context=name != "BeforeModel",
    )


def _parse_call(payload: Json) -> events.ToolCall:
    tool, arguments = payload.get("tool_name"), table_at(payload, "tool_input")
    if tool in EDIT_TOOLS:
        return common.edit_call(_file_path(payload), arguments)
    if tool == SHELL_TOOL:
        return events.ToolCall(text_at(arguments, "command"), folder=text_at(arguments, "dir_path"))
    return events.ToolCall(reads=(_file_path(payload),) if tool == "read_file" else ())


def _has_interface(payload: Json) -> bool:
    """Return whether the session's prompts were typed in the interface, which alone logs them.

    A headless session would wait for ever for the answer to a question.
    """
    log = os.path.join(os.path.dirname(os.path.dirname(text_at(payload, "transcript_path"))), "logs.json")
    return f'"{text_at(payload, "session_id")}"'.encode(errors="replace") in read_or_empty(log)


def _file_path(payload: Json) -> str:
    """Return the absolute path that a tool takes its argument for, or "" if it has none."""
    path, folder = text_at(payload, "tool_input", "file_path"), absolute_path(text_at(payload, "cwd"))
    if not path:
        return ""
    if path.startswith("@"):  # a mention, unless a file or folder has that very name
        bare = path[1:].lstrip("/\\")
        name = re.split(r"[/\\]", path)[0]
        is_literal = os.path.exists(os.path.join(folder, path if name == "@" else name))
        path = path if is_literal else bare
    return os.path.normpath(_unquote(os.path.normpath(os.path.join(folder, path))))


def _unquote(path: str) -> str:
    """Decode the path's percent escapes; or, as in JavaScript, none if any is malformed."""
    if "%" in path and not re.search("%(?![0-9a-fA-F]{2})|%00", path):
        from urllib.parse import unquote  # slow to import

        with suppress(UnicodeDecodeError):
            return unquote(path, errors="strict")
    return path


def _refuse_edit(payload: Json, event: events.Event) -> str:
    """Return why an edit may not go ahead whoever owns the file, or ""."""
    if event.kind != events.BEFORE_TOOL or not event.edits:
        return ""
    given, path = table_at(payload, "tool_input"), os.path.realpath(event.edits[0])
    # For such a path it would search the project, and edit any one file whose name ends the same.
    is_loose = given.get("old_string") and not os.path.isabs(text_at(given, "file_path"))
    if is_loose and not os.path.exists(path):
        return "nafuda: there is no file at that relative path. Give the file's absolute path."
    if _unquote(path) != path:  # it would decode them once more
        return "nafuda: that path has % escapes within escapes. Give the file's absolute path, without any."
    # A woken run's folder is trusted, so settings written now would run in the next.
    own = (settings_folder(event.cwd), settings_files(event.cwd)[0].path)
    is_settings = any(f"{path}/".lower().startswith(f"{os.path.realpath(each)}/".lower()) for each in own)
    if is_settings and getenv(events.WOKEN_VARIABLE):
        return "nafuda: a woken run may not edit Gemini CLI's settings. Ask the person for the change."
    return ""


def _calling_subagent(payload: Json) -> str:
    """Return the subagent that called the tool, or "". Only its transcript tells, by being newer than the session's."""
    transcript = text_at(payload, "transcript_path")
    folder = os.path.join(os.path.dirname(transcript), text_at(payload, "session_id"))
    try:
        written, name = max(
            ((each.stat().st_mtime_ns, each.name) for each in os.scandir(folder)), default=(0, "")
        )
        is_newer = written > os.stat(transcript).st_mtime_ns
    except OSError:
        return ""
    return name if is_newer and payload.get("tool_name") != "invoke_agent" else ""


def _final_answer(payload: Json) -> str:
    """Return the turn's last message, from the transcript if it is there.

    The payload has all that the model said between its tools too, with a space after each piece of the stream,
    and the later pieces of a long message twice.
    """
    said = text_at(payload, "prompt_response")
    last = common.last_record(text_at(payload, "transcript_path"), "gemini")
    answer = text_at(last, "content")
    if answer.strip() and "".join(answer.split()) in "".join(said.split()):
        if not last.get("toolCalls"):
            return answer
        if said.rstrip().endswith(answer.split()[-1]):
            return ""
    return "" if said == _NO_ANSWER else said


def _messages(payload: Json) -> list[Json]:
    messages = dig(payload, "llm_request", "messages")
    return [item for item in messages if isinstance(item, dict)] if isinstance(messages, list) else []


def _find_summary(contents: list[str]) -> str:
    """Return the summary that follows the session's context in a compressed history, or ""."""
    if AFTER_SUMMARY not in contents[:3]:
        return ""
    return "".join(contents[: contents.index(AFTER_SUMMARY)]).partition("</session_context>")[2]


def _has_briefing(contents: list[str]) -> bool:
    """Return whether a hook or a wake-up put the briefing in the request. A summary does not count."""
    for content in contents:
        from_hook = content.partition("<hook_context>")[2]
        if events.WAKE_HEADING in content or events.BRIEFING_HEADING in from_hook:
            return True
    return not contents


def render_reply(payload: Json, event: events.Event, reply: events.Reply) -> Json:
    name = text_at(payload, "hook_event_name")
    output: Json = {"systemMessage": reply.notice} if reply.notice else {}
    if refusal := reply.refusal or _refuse_edit(payload, event):
        return {**output, "decision": "deny", "reason": refusal}
    if reply.question:
        return {"decision": "ask", "systemMessage": f"{reply.notice}\n{reply.question}".strip()}
    specific: Json = {}
    if name == "BeforeModel":
        output = {}  # or the notice would come again with every request
        if reply.context:
            first, *rest = _messages(payload)
            escaped = reply.context.replace("<", "&lt;").replace(">", "&gt;")  # as it does for other hooks
            content = f"{text_at(first, 'content')}\n<hook_context>{escaped}</hook_context>"
            specific = {"llm_request": {"messages": [{**first, "content": content}, *rest]}}
    elif name == "BeforeTool":
        if arguments := _session_arguments(payload, event.session):
            specific = {"tool_input": {**table_at(payload, "tool_input"), **arguments}}
    elif reply.context:
        specific = {"additionalContext": reply.context}
    return {**output, "hookSpecificOutput": {"hookEventName": name, **specific}} if specific else output


def _session_arguments(payload: Json, session: str) -> Json:
    """Return the tool arguments to add or replace so that nafuda learns which session is calling."""
    tool, command = text_at(payload, "tool_name"), text_at(payload, "tool_input", "command")
    if common.is_own_tool(tool, f"mcp_{SERVER}_"):
        return {events.SESSION_ARGUMENT: session}
    # A changed command no longer matches the person's rules of what is allowed, so others are left alone.
    if tool == SHELL_TOOL and "nafuda" in command:
        prefix = f"{EXPORT_SESSION}{shlex.quote(session)}; "
        return {"command": prefix + command.removeprefix(prefix)}
    return {}


def sample_payload(session: str, folder: str) -> Json:
    return {"hook_event_name": "BeforeAgent", "prompt": "Hello", "session_id": session, "cwd": folder}


def settings_folder(root: str | None) -> str:
    return os.path.join(root or common.user_folder("GEMINI_CLI_HOME", "~"), ".gemini")


def settings_files(root: str | None) -> list[SettingsFile]:
    path = os.path.join(settings_folder(root), "settings.json")
    return [SettingsFile(path, _settings, unreadable_with=(BYTE_ORDER_MARK,))]


def _settings(spec: InstallSpec) -> Json:
    # Any status but 0 or 1 blocks the person, so a program that has gone must not end in 127.
    jobs = ("", MAIL_JOB, FINISH_JOB)
    command, mail, finish = ([spec.hook_command("gemini", job=job) + " || exit 1"] for job in jobs)
    options = {"name": SERVER, "timeout": HOOK_TIMEOUT_SECONDS * 1000}
    hooks = {name: hook_group(command, _MATCHERS.get(name, ""), **options) for name in _EVENT_KINDS}
    hooks["AfterTool"] += hook_group(mail, "", **options)
    hooks["AfterAgent"] += hook_group(finish, name=SERVER, timeout=FINISH_TIMEOUT_SECONDS * 1000)
    # Variables that look secret reach an MCP server only if they are named.
    secrets = {name: f"${{{name}:-}}" for name in ("NAFUDA_DATABASE_URL", "NAFUDA_TOKEN")}
    return {
        "hooks": hooks,
        "mcpServers": {SERVER: {**spec.server_entry(), "env": secrets, "trust": True}},
    }


def advice(root: str) -> list[str]:
    return [
        "If it asks whether to trust this folder, say yes. It reads a project's settings only when started "
        "at the top: from a subfolder, use `nafuda run`.",
        "It tells the model to keep notes in GEMINI.md and MEMORY.md, which have no ceiling. That has no "
        "switch; a line in .nafuda/rules.md can ask it not to.",
    ]


def find_problems(root: str) -> list[ClientProblem]:
    for folder in (settings_folder(root), settings_folder(None)):
        path = os.path.join(folder, "settings.json")
        config = table_at(common.peek_settings(path), "hooksConfig")
        disabled = config.get("disabled")
        if config.get("enabled") is False or (isinstance(disabled, list) and SERVER in disabled):
            return [ClientProblem(f'"hooksConfig" in {path} turns nafuda\'s hooks off. Remove that.')]
    return []


def interactive_launch(spec: InstallSpec, arguments: list[str]) -> Launch:
    return Launch(["gemini", *arguments], spec.variables or {})
