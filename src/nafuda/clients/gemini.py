"""Gemini CLI.

It loses what a hook says at session start (after /clear, or on resuming), so a briefing goes in with the next
prompt. It also compresses its history in mid-turn with no event to say so. Each request is therefore checked
on its way to the model, and one that has lost the briefing gets it back. A subagent, which has no event
either, gets the passport in the same way.
"""

from __future__ import annotations

import os

from nafuda.base import events
from nafuda.clients import common
from nafuda.clients.common import dig, hook_group, table_at, text_at
from nafuda.clients.protocol import (
    HOOK_SECONDS,
    SERVER,
    Hookup,
    Job,
    Json,
    Launch,
    Obstacle,
    Outcome,
    SettingsFile,
)

TITLE = "Gemini CLI"
CONTEXT_LIMIT: int | None = None
SKIPS_HOOKS: tuple[str, ...] = ("--skip-trust",)
WIRED_PER_RUN = False  # it takes a settings file from elsewhere only if root owns it

_KINDS = {
    "SessionStart": events.START,
    "PreCompress": events.START,
    "BeforeModel": events.START,
    "BeforeAgent": events.PROMPT,
    "BeforeTool": events.BEFORE_TOOL,
    "AfterTool": events.AFTER_TOOL,
    "AfterAgent": events.TURN_END,
    "SessionEnd": events.END,
}
_EDITORS = ("replace", "write_file")
_SHELL = "run_shell_command"
_MATCHERS = {
    "PreCompress": "manual",  # "auto" fires before every request, whether or not it compresses
    "BeforeTool": f"^({'|'.join([*_EDITORS, _SHELL])}|mcp_{SERVER}_.*)$",
    "AfterTool": f"^({'|'.join(_EDITORS)})$",
}
_STAMP_IN_SHELL = "export NAFUDA_SESSION="
_IN_SETTINGS = r'"file_path":"[^"]*\.gemini/'
_RATE_LIMITED = 429 % 256  # its exit code is the HTTP status


def read(payload: Json) -> events.Event | None:
    name = text_at(payload, "hook_event_name")
    if name not in _KINDS or (name == "PreCompress" and payload.get("trigger") != "manual"):
        return None
    kind = _KINDS[name]
    if name == "BeforeModel":
        messages = _messages(payload)
        if _holds_briefing(messages):
            return None
        if not text_at(messages[0], "content").startswith("<session_context>"):
            kind = events.SUBAGENT_START  # only the main conversation opens so
    path = text_at(payload, "tool_input", "file_path")
    words = text_at(payload, "prompt_response" if name == "AfterAgent" else "prompt")
    if words.startswith("<hook_context>"):  # another tool's start hook
        words = words.partition("</hook_context>")[2].lstrip()
    return common.new_event(
        kind,
        "gemini",
        text_at(payload, "session_id"),
        text_at(payload, "cwd"),
        source="compact" if name in ("PreCompress", "BeforeModel") else text_at(payload, "source"),
        text=words,
        edits=(path,) if path and payload.get("tool_name") in _EDITORS else (),
        takes_context=name not in ("SessionStart", "PreCompress"),
        keeps_context=name != "BeforeModel",
    )


def _messages(payload: Json) -> list[Json]:
    messages = dig(payload, "llm_request", "messages")
    return [it for it in messages if isinstance(it, dict)] if isinstance(messages, list) else []


def _holds_briefing(messages: list[Json]) -> bool:
    """A summary may quote the briefing, but a summary is neither a hook's words nor a wake-up's."""
    for message in messages:
        content = text_at(message, "content")
        from_hook = content.partition("<hook_context>")[2]
        if events.WAKE_HEADING in content or events.BRIEFING_HEADING in from_hook:
            return True
    return not messages


def write(payload: Json, event: events.Event, reply: events.Reply) -> Json:
    name = text_at(payload, "hook_event_name")
    output: Json = {"systemMessage": reply.notice} if reply.notice else {}
    if reply.refusal:
        return {**output, "decision": "deny", "reason": reply.refusal}
    specific: Json = {}
    if name == "BeforeModel":
        output = {}  # or the notice would come again with every request
        if reply.context:
            first, *rest = _messages(payload)
            escaped = reply.context.replace("<", "&lt;").replace(">", "&gt;")  # as it does for other hooks
            content = f"{text_at(first, 'content')}\n<hook_context>{escaped}</hook_context>"
            specific = {"llm_request": {"messages": [{**first, "content": content}, *rest]}}
    elif name == "BeforeTool":
        if stamp := _stamp(payload, event.session):
            specific = {"tool_input": {**table_at(payload, "tool_input"), **stamp}}
    elif reply.context:
        specific = {"additionalContext": reply.context}
    return {**output, "hookSpecificOutput": {"hookEventName": name, **specific}} if specific else output


def _stamp(payload: Json, session: str) -> Json:
    tool, command = text_at(payload, "tool_name"), text_at(payload, "tool_input", "command")
    if common.is_own_tool(tool, f"mcp_{SERVER}_"):
        return {events.SESSION_ARGUMENT: session}
    # A changed command no longer matches the person's rules of what is allowed, so others are left alone.
    if tool == _SHELL and "nafuda" in command:
        import shlex

        stamp = f"{_STAMP_IN_SHELL}{shlex.quote(session)}; "
        return {"command": stamp + command.removeprefix(stamp)}
    return {}


def sample(session: str, folder: str) -> Json:
    return {"hook_event_name": "BeforeAgent", "prompt": "Hello", "session_id": session, "cwd": folder}


def _folder(root: str | None) -> str:
    return os.path.join(root or common.user_folder("GEMINI_CLI_HOME", "~"), ".gemini")


def settings_files(root: str | None) -> list[SettingsFile]:
    return [SettingsFile(os.path.join(_folder(root), "settings.json"), _settings)]


def _settings(hookup: Hookup) -> Json:
    # Any status but 0 or 1 blocks the person, so a program that has gone must not end in 127.
    command = [hookup.hook("gemini") + " || exit 1"]
    options = {"name": SERVER, "timeout": HOOK_SECONDS * 1000}
    secrets = {name: f"${{{name}:-}}" for name in ("NAFUDA_DATABASE_URL", "NAFUDA_TOKEN")}  # else withheld
    return {
        "hooks": {name: hook_group(command, _MATCHERS.get(name, ""), **options) for name in _KINDS},
        "mcpServers": {SERVER: {**hookup.server(), "env": secrets, "trust": True}},
    }


def advice(root: str) -> list[str]:
    return [
        "If it asks whether to trust this folder, say yes. It reads a project's settings only when started "
        "at the top: from a subfolder, use `nafuda run`.",
        "It tells the model to keep notes in GEMINI.md and MEMORY.md, which have no ceiling. That has no "
        "switch; a line in .nafuda/rules.md can ask it not to.",
    ]


def obstacles(root: str) -> list[Obstacle]:
    for folder in (_folder(root), _folder(None)):
        path = os.path.join(folder, "settings.json")
        config = table_at(common.peek(path), "hooksConfig")
        disabled = config.get("disabled")
        if config.get("enabled") is False or (isinstance(disabled, list) and SERVER in disabled):
            return [Obstacle(f'"hooksConfig" in {path} turns nafuda\'s hooks off. Remove that.')]
    return []


def launch(hookup: Hookup, arguments: list[str]) -> Launch:
    return Launch(["gemini", *arguments], {})


def wake(hookup: Hookup, job: Job) -> Launch:
    import tomlkit

    rules: list[Json] = [
        {"toolName": list(_EDITORS), "decision": "allow", "priority": 100},
        # The folder is trusted for this run, so settings written now would run in the next.
        {"toolName": list(_EDITORS), "argsPattern": _IN_SETTINGS, "decision": "deny", "priority": 200},
        {"toolName": ["google_web_search", "web_fetch"], "decision": "deny", "priority": 100},
    ]
    if job.commands:
        allow = {"toolName": _SHELL, "decision": "allow", "priority": 100}
        rules += [{**allow, "commandPrefix": list(job.commands)}, {**allow, "commandRegex": _STAMP_IN_SHELL}]
    policy = common.file_for_run("policy.toml", tomlkit.dumps({"rule": rules}))
    command = ["gemini", "--output-format", "stream-json", "--allowed-mcp-server-names", SERVER]
    command += ["--policy", policy, "--policy", os.path.join(_folder(None), "policies"), *job.arguments]
    return Launch(command, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, common.without_mentions(job.prompt))


def outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "type"): line for line in lines}
    session = text_at(last, "init", "session_id")
    tokens = common.total(table_at(last, "result", "stats"), "total_tokens")
    if exit_code or text_at(last, "result", "status") != "success":
        error = text_at(last, "result", "error", "message") or common.last_words(stderr, exit_code)
        limited = exit_code == _RATE_LIMITED or common.tells_of_rate_limit(error)
        return Outcome(False, error, session, tokens or None, rate_limited=limited)
    answer = ""
    for line in lines:
        if line.get("role") == "assistant":
            answer += text_at(line, "content")
        elif line.get("type") == "tool_use":
            answer = ""
    if not tokens and not answer:
        reason = text_at(last, "error", "message") or common.last_words(stderr, exit_code)
        return Outcome(False, reason, session, 0, blocked=True)
    return Outcome(True, answer, session, tokens)
