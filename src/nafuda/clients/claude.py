"""Claude Code."""

from __future__ import annotations

import os

from nafuda.base import events, jsonlite
from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.common import hook_group, text_at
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

TITLE = "Claude Code"
CONTEXT_LIMIT: int | None = 10_000
SKIPS_HOOKS: tuple[str, ...] = ("--bare", "--safe-mode")
WIRED_PER_RUN = True

_KINDS = {**common.CLAUDE_STYLE_EVENTS, "StopFailure": events.TURN_END}
_EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_MATCHERS = {
    "PreToolUse": "|".join([*_EDITORS, "Bash", f"mcp__{SERVER}__.*"]),
    "PostToolUse": "|".join(_EDITORS),
}


def read(payload: Json) -> events.Event | None:
    kind = _KINDS.get(text_at(payload, "hook_event_name"))
    if not kind:
        return None
    path = text_at(payload, "tool_input", "file_path") or text_at(payload, "tool_input", "notebook_path")
    prompt = text_at(payload, "prompt")
    if prompt.startswith("<task-notification>"):  # a background task's report, which nobody typed
        prompt = ""
    return common.new_event(
        kind,
        "claude",
        text_at(payload, "session_id"),
        _folder(text_at(payload, "cwd")),
        source=text_at(payload, "source"),
        text=prompt or text_at(payload, "last_assistant_message"),
        edits=(path,) if path and payload.get("tool_name") in _EDITORS else (),
        in_subagent=bool(payload.get("agent_id")),
        attended=getenv("CLAUDE_CODE_SESSION_ATTENDED") != "0",
    )


def _folder(cwd: str) -> str:
    """Where the session is; or where it began, if it has moved out of there."""
    began = getenv("CLAUDE_PROJECT_DIR")
    return began if began and not f"{cwd}/".startswith(f"{began}/") else cwd


def write(payload: Json, event: events.Event, reply: events.Reply) -> Json:
    return common.claude_style_output(payload, event, reply)


def sample(session: str, folder: str) -> Json:
    return {"hook_event_name": "SessionStart", "source": "startup", "session_id": session, "cwd": folder}


def settings_files(root: str | None) -> list[SettingsFile]:
    if root is None:
        return [
            SettingsFile(_user_settings(), _settings),
            SettingsFile(os.path.join(common.user_folder("CLAUDE_CONFIG_DIR", "~"), ".claude.json"), _server),
        ]
    # Unlike settings.json, the local file is read from a subfolder too, and its permissions count at once.
    local = os.path.join(root, ".claude", "settings.local.json")
    return [
        SettingsFile(local, lambda hookup: {**_settings(hookup), "enabledMcpjsonServers": [SERVER]}, True),
        SettingsFile(os.path.join(root, ".mcp.json"), _server),
    ]


def _user_settings() -> str:
    return os.path.join(common.user_folder("CLAUDE_CONFIG_DIR", "~/.claude"), "settings.json")


def _settings(hookup: Hookup) -> Json:
    from nafuda.clients.parts import needed

    parts = needed(hookup.briefing_bytes, CONTEXT_LIMIT)
    whole = [hookup.hook("claude")]
    in_parts = [hookup.hook("claude", "--part", f"{part}/{parts}") for part in range(1, parts + 1)]
    hooks = {}
    for name, kind in _KINDS.items():
        commands = in_parts if parts > 1 and kind in (events.START, events.PROMPT) else whole
        hooks[name] = hook_group(commands, _MATCHERS.get(name, ""), timeout=HOOK_SECONDS)
    return {"hooks": hooks, "permissions": {"allow": [f"mcp__{SERVER}"]}}


def _server(hookup: Hookup) -> Json:
    return {"mcpServers": {SERVER: {**hookup.server(), "alwaysLoad": True}}}


def _setting(root: str, name: str) -> object:
    paths = [os.path.join(root, ".claude", file) for file in ("settings.local.json", "settings.json")]
    layers = map(common.peek, [*paths, _user_settings()])
    return next((layer[name] for layer in layers if name in layer), None)


def advice(root: str) -> list[str]:
    told = ["If it asks whether to trust this folder, say yes: the default is no, and no hook runs before."]
    switched_off = getenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY").lower() in ("1", "true")
    if not switched_off and _setting(root, "autoMemoryEnabled") is not False:
        told.append(
            "Its own memory is on, has no ceiling, and is shared by all your agents. To turn it off, put "
            '"autoMemoryEnabled": false in .claude/settings.local.json.'
        )
    return told


def obstacles(root: str) -> list[Obstacle]:
    if _setting(root, "disableAllHooks"):
        return [Obstacle('Its settings have "disableAllHooks". Remove that.')]
    return []


def launch(hookup: Hookup, arguments: list[str]) -> Launch:
    from nafuda.clients import settings

    # Only the last --settings counts, so the person's are folded into ours.
    theirs, rest = "{}", []
    words = iter(arguments)
    for word in words:
        name, _, value = word.partition("=")
        if name == "--settings":
            theirs = value or next(words, "{}")
        else:
            rest.append(word)
    if theirs.lstrip().startswith("{"):
        given = settings.parse("--settings", theirs)
    else:
        from nafuda.base.files import read_text

        given = settings.parse(theirs, read_text(theirs, settings.LIMIT))
    ours = common.file_for_run("settings.json", jsonlite.dumps(settings.added(given, _settings(hookup))))
    # --mcp-config takes every word up to the next option, so it must not come last.
    return Launch(["claude", "--mcp-config", jsonlite.dumps(_server(hookup)), "--settings", ours, *rest], {})


def wake(hookup: Hookup, job: Job) -> Launch:
    tools = "Read,Glob,Grep,Edit,Write" + (",Bash" if job.commands else "")
    allowed = ["Edit(./**)", *(f"Bash({command}:*)" for command in job.commands)]
    arguments = ["--allowedTools", *allowed, "--tools", tools, "--permission-mode", "dontAsk"]
    arguments += ["--strict-mcp-config", "--output-format", "json", "--print", *job.arguments]
    return launch(hookup, arguments).replace(stdin=common.without_mentions(job.prompt))


def outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    results = [line for line in common.json_lines(stdout) if line.get("type") == "result"]
    if not results:
        return Outcome(False, common.last_words(stderr, exit_code))
    result = results[-1]
    failed = bool(exit_code or result.get("is_error"))
    blocked = not failed and result.get("num_turns") == 0
    text = text_at(result, "result") or (text_at(result, "subtype") if failed else "")
    counts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
    return Outcome(
        succeeded=not failed and not blocked,
        text=text,
        session=text_at(result, "session_id"),
        tokens=common.total(common.table_at(result, "usage"), *counts),
        cost=common.amount_at(result, "total_cost_usd"),
        rate_limited=failed and (result.get("api_error_status") == 429 or common.tells_of_rate_limit(text)),
        blocked=blocked,
    )
