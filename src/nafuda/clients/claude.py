"""Claude Code.

It cuts one hook's context at `CONTEXT_LIMIT`, so a longer briefing is installed as several hooks that each
give one part. Its background sessions all have the environment of the first, so a run's name goes in its settings.
"""

import os
import shlex
from collections import ChainMap
from contextlib import suppress
from functools import partial

from nafuda.base import events
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.variables import environ, getenv
from nafuda.clients import common
from nafuda.clients.common import hook_group, text_at
from nafuda.clients.protocol import (
    COMMENTS,
    FINISH_JOB,
    FINISH_TIMEOUT_SECONDS,
    HOOK_TIMEOUT_SECONDS,
    MAIL_JOB,
    SERVER,
    STATUS_LINE,
    WAIT_JOB,
    WAIT_TIMEOUT_SECONDS,
    ClientProblem,
    InstallSpec,
    Json,
    Launch,
    SettingsFile,
)

TITLE = "Claude Code"
TESTED_VERSION = "2.1.358"
CONTEXT_LIMIT: int | None = 10_000
HOOKLESS_OPTIONS: tuple[str, ...] = (
    "--bare",
    "--safe-mode",
    "--cloud",
    "--environment",
    "--desktop",
    "attach",
)
SETTINGS_PER_RUN = True
ADDED_HOOKS = {
    "PostCompact": "keep the summaries of compactions",
    f"PostToolUse:{MAIL_JOB}": common.MAIL_FEATURE,
    f"PostToolUseFailure:{MAIL_JOB}": common.MAIL_FEATURE,
    f"Stop:{WAIT_JOB}": common.WAIT_FEATURE,
    f"Stop:{FINISH_JOB}": common.FINISH_FEATURE,
}
ADDED_OPTIONS: dict[str, str] = {}
QUEUE_COMMAND: tuple[str, ...] = ()

_EVENT_KINDS = {**common.CLAUDE_STYLE_EVENTS, "StopFailure": events.TURN_END, "PostCompact": events.SUMMARY}
# StopFailure has a last message too, but that is the API's error.
_TEXT_FIELDS = {
    "UserPromptSubmit": "prompt",
    "Stop": "last_assistant_message",
    "PostCompact": "compact_summary",
}
EDIT_TOOLS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_MATCHERS = {
    "PreToolUse": "|".join([*EDIT_TOOLS, "Bash", f"mcp__{SERVER}__.*"]),
    "PostToolUse": "|".join(EDIT_TOOLS),
}
_HOOKLESS_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_SHARED_AGENT_WARNING = (
    "Claude Code's background service gives every session the NAFUDA_AGENT of whoever started it, so it is "
    "unclear who this one is. Name agents with `nafuda run AGENT --client claude -- --bg`, or stop the service "
    "with `claude daemon stop --any`."
)


def parse_event(payload: Json) -> events.Event | None:
    name = text_at(payload, "hook_event_name")
    if not (kind := events.AFTER_TOOL if name == "PostToolUseFailure" else _EVENT_KINDS.get(name)):
        return None
    has_failed = name.endswith("Failure")
    folder = _session_folder(text_at(payload, "cwd"))
    return common.new_event(
        kind,
        "claude",
        text_at(payload, "session_id"),
        folder,
        source=text_at(payload, "source"),
        text=text_at(payload, _TEXT_FIELDS[name]) if name in _TEXT_FIELDS else "",
        # A command that has failed may still have written files.
        call=None if has_failed and payload.get("tool_name") != "Bash" else _parse_call(payload),
        has_failed=has_failed,
        subagent=text_at(payload, "agent_id"),
        attended=getenv("CLAUDE_CODE_SESSION_ATTENDED") != "0",
        can_ask=True,
        identity_problem=_SHARED_AGENT_WARNING if _agent_is_from_service(folder) else "",
    )


def _parse_call(payload: Json) -> events.ToolCall:
    tool, arguments = payload.get("tool_name"), common.table_at(payload, "tool_input")
    path = text_at(arguments, "file_path") or text_at(arguments, "notebook_path")
    if tool in EDIT_TOOLS:
        return common.edit_call(path, arguments)
    command = text_at(arguments, "command") if tool == "Bash" else ""
    return events.ToolCall(command, reads=(path,) if path and tool == "Read" else ())


def _agent_is_from_service(folder: str) -> bool:
    """Return whether this is a background session with a NAFUDA_AGENT that none of its own settings gave it."""
    agent, job = getenv("NAFUDA_AGENT"), getenv("CLAUDE_JOB_DIR")
    if not (agent and job):
        return False
    if not (state := common.peek_settings(os.path.join(job, "state.json"))):
        return not getenv(events.WIRED_VARIABLE)  # its arguments are not on record
    layers = _layers(getenv("CLAUDE_PROJECT_DIR") or folder)
    with suppress(BadInput):
        flags = [text_at(flag) for flag in common.items_at(state, "respawnFlags")]
        layers += map(_read_given_settings, common.option_values(flags, "--settings"))
    return agent not in (text_at(layer, "env", "NAFUDA_AGENT") for layer in layers)


def _session_folder(cwd: str) -> str:
    """Return the session's folder; or the one where it started, if it has moved out of that."""
    project = getenv("CLAUDE_PROJECT_DIR")
    return project if project and not f"{cwd}/".startswith(f"{project}/") else cwd


render_reply = common.claude_style_output
sample_payload = common.claude_style_sample


def settings_files(root: str | None) -> list[SettingsFile]:
    file = partial(SettingsFile, unreadable_with=(COMMENTS,))
    if root is None:
        state = os.path.join(common.user_folder("CLAUDE_CONFIG_DIR", "~"), ".claude.json")
        return [file(_user_settings_path(), _hook_settings), file(state, _server_settings)]
    # Unlike settings.json, the local file is read from a subfolder too, and its permissions count at once.
    return [
        file(os.path.join(root, ".claude", "settings.local.json"), _local_settings, personal=True),
        file(os.path.join(root, ".mcp.json"), _server_settings),
    ]


def _user_settings_path() -> str:
    return os.path.join(common.user_folder("CLAUDE_CONFIG_DIR", "~/.claude"), "settings.json")


def _hook_settings(spec: InstallSpec) -> Json:
    parts = common.count_parts(spec.briefing_bytes, CONTEXT_LIMIT)
    whole = [spec.hook_command("claude")]
    in_parts = [spec.hook_command("claude", "--part", f"{part}/{parts}") for part in range(1, parts + 1)]
    hooks = {}
    for name, kind in _EVENT_KINDS.items():
        commands = in_parts if parts > 1 and kind in (events.START, events.PROMPT) else whole
        hooks[name] = hook_group(commands, _MATCHERS.get(name, ""), timeout=HOOK_TIMEOUT_SECONDS)
    mail = hook_group([spec.hook_command("claude", job=MAIL_JOB)], timeout=HOOK_TIMEOUT_SECONDS)
    hooks["PostToolUse"] += mail
    hooks["PostToolUseFailure"] = mail
    waiter = [spec.hook_command("claude", job=WAIT_JOB)]
    hooks["Stop"] += hook_group(waiter, asyncRewake=True, timeout=WAIT_TIMEOUT_SECONDS)
    hooks["Stop"] += hook_group([spec.hook_command("claude", job=FINISH_JOB)], timeout=FINISH_TIMEOUT_SECONDS)
    entries: Json = {"hooks": hooks, "permissions": {"allow": [f"mcp__{SERVER}"]}}
    if spec.status_line:
        entries[STATUS_LINE] = {"type": "command", "command": shlex.join([*spec.program, "statusline"])}
    return entries


def _local_settings(spec: InstallSpec) -> Json:
    return {**_hook_settings(spec), "enabledMcpjsonServers": [SERVER]}


def _server_settings(spec: InstallSpec) -> Json:
    return {"mcpServers": {SERVER: {**spec.server_entry(), "alwaysLoad": True}}}


def _layers(root: str) -> list[Json]:
    """Return the local, project and user settings. The first to have a value takes effect."""
    local = [f"{folder}/.claude/settings.local.json" for folder in (common.in_main_worktree(root), root)]
    paths = dict.fromkeys([*local, f"{root}/.claude/settings.json", _user_settings_path()])
    return [*map(common.peek_settings, paths)]


def _list_values(root: str, name: str) -> list[object]:
    return [layer[name] for layer in _layers(root) if name in layer]


def _effective_setting(root: str, name: str) -> object:
    return next(iter(_list_values(root, name)), None)


def has_persons_status_line(root: str) -> bool:
    from nafuda.clients.settings import is_own_status_line  # slow to import

    return not all(map(is_own_status_line, filter(None, _list_values(root, STATUS_LINE))))


def advice(root: str) -> list[str]:
    lines = ["If it asks whether to trust this folder, say yes: the default is no, and no hook runs before."]
    switched_off = common.is_on(getenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY"))
    if not switched_off and _effective_setting(root, "autoMemoryEnabled") is not False:
        lines.append(
            "Its own memory is on, has no ceiling, and is shared by all your agents. `nafuda adopt` offers to "
            'take over its notes and switch it off, as "autoMemoryEnabled": false does.'
        )
    if not _effective_setting(root, STATUS_LINE):
        lines.append("Its status bar can show the agent, its mail and your tasks: nafuda init --statusline")
    return lines


def _find_hooks_switch(layers: list[Json]) -> str:
    """Return the name of a setting or variable in these settings that turns hooks off, or ""."""
    if next((layer["disableAllHooks"] for layer in layers if "disableAllHooks" in layer), False):
        return "disableAllHooks"
    variables = ChainMap(*(common.table_at(layer, "env") for layer in layers))
    return next((name for name in _HOOKLESS_VARIABLES if common.is_on(variables.get(name))), "")


def find_problems(root: str) -> list[ClientProblem]:
    from nafuda.clients.settings import is_own_status_line  # slow to import

    if switch := _find_hooks_switch(_layers(root)):
        return [ClientProblem(f'Its settings have "{switch}". Remove that.')]
    if switch := _find_hooks_switch([{"env": environ()}]):
        return [ClientProblem(f"{switch} keeps it from running hooks. Unset that.")]
    if is_own_status_line(_effective_setting(root, STATUS_LINE)) and has_persons_status_line(root):
        hidden = (
            f'nafuda\'s status line hides yours. Remove "{STATUS_LINE}" from .claude/settings.local.json.'
        )
        return [ClientProblem(hidden, expected=True)]
    return []


def _read_given_settings(value: str) -> Json:
    """Return the settings in the value of --settings, which is JSON or a file's path."""
    from nafuda.clients import settings  # slow to import

    if value.lstrip().startswith("{"):
        return settings.parse("--settings", value)
    return settings.parse(value, read_text(value, settings.MAX_FILE_BYTES))


def interactive_launch(spec: InstallSpec, arguments: list[str], allow: list[str] | None = None) -> Launch:
    from nafuda.clients import settings  # slow to import

    # Only the last --settings counts, so the person's are folded into ours.
    theirs, rest = "{}", []
    words = iter(arguments)
    for word in words:
        name, _, value = word.partition("=")
        if name == "--settings":
            theirs = value or next(words, "{}")
        else:
            rest.append(word)
    given = _read_given_settings(theirs)
    if switch := _find_hooks_switch([given]):
        common.refuse_hookless(TITLE, f'"{switch}" in --settings')
    merged = settings.merge_entries(given, _hook_settings(spec))
    merged["env"] = common.table_at(given, "env") | (spec.variables or {})
    merged["permissions"]["allow"] += allow or []
    path = common.write_launch_file("settings.json", common.compact_json(merged))
    servers = common.compact_json(_server_settings(spec))
    # --mcp-config takes every word up to the next option, so it must not come last.
    return Launch(["claude", "--mcp-config", servers, "--settings", path, *rest], {})
