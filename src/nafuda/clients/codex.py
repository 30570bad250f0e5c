"""Codex.

It runs a hook only if it has a hash of the hook's settings on record, and otherwise skips it in silence. A
person's review records the hashes of a project's hooks, so those settings must not change between versions of
nafuda. A run that nafuda starts passes the hashes of its own hooks, which vouches for no others.

A run's settings go in `--config`, which Codex calls deprecated but has no equal for: a profile yields to the
project's settings, and would displace the person's own profile.
"""

import json
import os
import re
from contextlib import suppress

from nafuda.base import events
from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.common import dig, hook_group, text_at
from nafuda.clients.protocol import (
    BYTE_ORDER_MARK,
    COMMENTS,
    FINISH_JOB,
    FINISH_TIMEOUT_SECONDS,
    HOOK_TIMEOUT_SECONDS,
    MAIL_JOB,
    SERVER,
    WAIT_JOB,
    WAIT_TIMEOUT_SECONDS,
    ClientProblem,
    InstallSpec,
    Json,
    Launch,
    SettingsFile,
)

TITLE = "Codex"
TESTED_VERSION = "0.177.4"
CONTEXT_LIMIT: int | None = None  # lifted in the hook's settings
HOOKLESS_OPTIONS: tuple[str, ...] = ("--remote", "--cloud")
SETTINGS_PER_RUN = True
ADDED_HOOKS = {
    f"PostToolUse:{MAIL_JOB}": common.MAIL_FEATURE,
    f"Stop:{WAIT_JOB}": common.WAIT_FEATURE,
    f"Stop:{FINISH_JOB}": common.FINISH_FEATURE,
}
ADDED_OPTIONS = dict.fromkeys(("omit_tools_from", "startup_timeout_sec"), "show nafuda's tools to the model")
QUEUE_COMMAND: tuple[str, ...] = ("codex", "queue", "--thread={session}", "--message={prompt}")

_EVENT_KINDS = common.CLAUDE_STYLE_EVENTS
_EDIT_TOOLS = ("apply_patch", "Bash")  # a patch may come through the shell
_HOOKS_FEATURE = ("hooks", "codex_hooks")  # the second is its former name
_NO_CONTEXT_LIMIT = {"additionalContextLimit": 250_000}
_HOOK_OPTIONS: dict[str, Json] = {
    "SessionStart": _NO_CONTEXT_LIMIT,
    "UserPromptSubmit": _NO_CONTEXT_LIMIT,
    "PreToolUse": {"matcher": "|".join([*_EDIT_TOOLS, f"mcp__{SERVER}__.*"])},
    "PostToolUse": {"matcher": "apply_patch"},
    "SessionEnd": {"timeout": 3},  # the most that it allows
}
_SHARED_AGENT_WARNING = (
    "Codex's shared daemon gives every session the NAFUDA_AGENT of whoever started it, so it is unclear who "
    "this one is. Run `codex app-server daemon stop`, then name agents with "
    "`nafuda run AGENT --client codex`."
)
# An MCP server gets only the variables that are named.
_SERVER_VARIABLES = (
    "NAFUDA_AGENT", "NAFUDA_DATABASE_URL", "NAFUDA_HOME", "NAFUDA_PROJECT", "NAFUDA_RUN", "NAFUDA_SEMANTIC",
    "NAFUDA_TOKEN", "NAFUDA_URL", "XDG_DATA_HOME",
)  # fmt: skip


def parse_event(payload: Json) -> events.Event | None:
    kind = _EVENT_KINDS.get(text_at(payload, "hook_event_name"))
    transcript, cwd = text_at(payload, "transcript_path"), text_at(payload, "cwd")
    is_memory_job = not transcript and os.path.basename(cwd).startswith("memories")
    if not kind or is_memory_job:
        return None
    attended = not _is_exec(transcript)
    compaction = common.last_record(transcript, "compacted") if payload.get("source") == "compact" else {}
    return common.new_event(
        kind,
        "codex",
        text_at(payload, "session_id"),
        cwd,
        source=text_at(payload, "source"),
        text=text_at(payload, "prompt") or text_at(payload, "last_assistant_message"),
        summary=text_at(compaction, "payload", "message"),
        call=_parse_call(payload),
        is_last_event=payload.get("tool_name") == "Bash",
        subagent=text_at(payload, "agent_id"),
        attended=attended,
        identity_problem=_SHARED_AGENT_WARNING if attended and _agent_is_from_daemon() else "",
    )


def _parse_call(payload: Json) -> events.ToolCall:
    text = text_at(payload, "tool_input", "command") if payload.get("tool_name") in _EDIT_TOOLS else ""
    folder = text[3:].partition("&&")[0].strip(" '\"") if text.startswith("cd ") else ""
    edits = tuple((os.path.join(folder, path), added) for path, added in common.patched_files(text).items())
    if edits:  # the lines that a patch removes must not count as the command's words
        text = text.partition("*** Begin Patch")[0] + text.rpartition("*** End Patch")[2]
    return events.ToolCall(text if payload.get("tool_name") == "Bash" else "", edits=edits)


def _agent_is_from_daemon() -> bool:
    """Return whether NAFUDA_AGENT came from Codex's shared daemon, and so may be another session's."""
    return bool(getenv("NAFUDA_AGENT")) and "/app-server-daemon/" in getenv("PATH")


def _is_exec(transcript: str) -> bool:
    """Return whether the session was started by `codex exec`, with no person present."""
    if not os.path.isfile(transcript):
        return False
    with open(transcript, "rb") as file:
        return b'"source":"exec"' in file.read(4096)


render_reply = common.claude_style_output
sample_payload = common.claude_style_sample


def _home() -> str:
    return common.user_folder("CODEX_HOME", "~/.codex")


def settings_files(root: str | None) -> list[SettingsFile]:
    folder = _home() if root is None else os.path.join(root, ".codex")
    hooks, config = os.path.join(folder, "hooks.json"), os.path.join(folder, "config.toml")
    return [
        SettingsFile(
            hooks, lambda spec: {"hooks": _hooks(spec)}, unreadable_with=(COMMENTS, BYTE_ORDER_MARK)
        ),
        SettingsFile(config, lambda spec: {"mcp_servers": {SERVER: _server_entry(spec)}}),
    ]


def _hooks(spec: InstallSpec) -> Json:
    command = [spec.hook_command("codex")]
    hooks = {
        name: hook_group(command, **{"timeout": HOOK_TIMEOUT_SECONDS, **_HOOK_OPTIONS.get(name, {})})
        for name in _EVENT_KINDS
    }
    hooks["PostToolUse"] += hook_group(
        [spec.hook_command("codex", job=MAIL_JOB)], timeout=HOOK_TIMEOUT_SECONDS
    )
    waiter = [spec.hook_command("codex", job=WAIT_JOB)]
    hooks["Stop"] += hook_group(waiter, "", timeout=WAIT_TIMEOUT_SECONDS, **{"async": True})
    hooks["Stop"] += hook_group([spec.hook_command("codex", job=FINISH_JOB)], timeout=FINISH_TIMEOUT_SECONDS)
    return hooks


def _server_entry(spec: InstallSpec) -> Json:
    entry = {
        **spec.server_entry(),
        "env_vars": list(_SERVER_VARIABLES),
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"],  # or most models see only the server's name
        "startup_timeout_sec": 60,  # for a busy machine
    }
    # Codex begins without the tools of a server that is slow to start, unless it is required. But then it
    # does not begin at all where nafuda is missing, which must not happen to a teammate or another project.
    return {**entry, "required": True} if spec.via != "user" and not spec.shared else entry


def _trust_hashes(source: str, hooks: Json) -> dict[str, str]:
    """Return the key and hash under which Codex records its review of each of nafuda's hooks in a file."""
    import hashlib  # slow to import

    from nafuda.clients.settings import own_hooks  # slow to import

    hashes = {}
    for name, position, group, handler in own_hooks(hooks):
        label = re.sub("(?<=.)([A-Z])", r"_\1", name).lower()
        identity = {**group, "event_name": label, "hooks": [{"async": False, **handler}]}
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        hashes[f"{source}:{label}:{position}"] = "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()
    return hashes


def advice(root: str) -> list[str]:
    lines = ["Open codex here once, trust the folder, then trust nafuda's hooks. Until then it skips them."]
    if dig(common.peek_settings(os.path.join(_home(), "config.toml")), "features", "memories"):
        lines.append(
            "Its own memory is on, and has no ceiling. To turn it off: codex features disable memories"
        )
    return lines


def _turns_hooks_off(config: Json) -> bool:
    return any(dig(config, "features", name) is False for name in _HOOKS_FEATURE)


def find_problems(root: str) -> list[ClientProblem]:
    config = common.peek_settings(os.path.join(_home(), "config.toml"))
    if _turns_hooks_off(config):
        return [ClientProblem("Its hooks are turned off. Run: codex features enable hooks")]
    if _turns_hooks_off(common.peek_settings(path := os.path.join(root, ".codex", "config.toml"))):
        return [ClientProblem(f"[features] in {path} turns its hooks off. Remove that.")]
    for path in (settings_files(scope)[0].path for scope in (common.in_main_worktree(root), None)):
        hashes = _trust_hashes(path, common.table_at(common.peek_settings(path), "hooks"))
        states = {key: common.table_at(config, "hooks", "state", key) for key in hashes}
        if states and all(
            state.get("trusted_hash") == hashes[key] and state.get("enabled", True)
            for key, state in states.items()
        ):
            return []
    unreviewed = (
        "It skips nafuda's hooks until you have reviewed them. Open codex here and trust them (/hooks)."
    )
    return [ClientProblem(unreviewed, expected=True)]


def _config_arguments(spec: InstallSpec) -> list[str]:
    """Return the options that install nafuda, already trusted, for one run."""
    import tomlkit  # slow to import

    hooks = _hooks(spec)
    hashes = _trust_hashes("/<session-flags>/config.toml", hooks)
    state = {key: {"trusted_hash": hashes[key]} for key in hashes}
    values = {f"hooks.{name}": value for name, value in {**hooks, "state": state}.items()}
    values[f"mcp_servers.{SERVER}"] = _server_entry(spec)
    arguments = []
    for name, value in values.items():
        inline = tomlkit.array()
        inline.append(value)
        arguments += ["--config", f"{name}={inline.as_string()[1:-1]}"]
    return arguments


def _check_arguments(arguments: list[str]) -> None:
    """Refuse the person's arguments if they would turn hooks off, or replace those of the run."""
    from nafuda.base import toml  # slow to import

    for feature in {*common.option_values(arguments, "--disable")} & {*_HOOKS_FEATURE}:
        common.refuse_hookless(TITLE, f"--disable {feature}")
    for profile in common.option_values(arguments, "--profile", "-p"):
        if _turns_hooks_off(common.peek_settings(os.path.join(_home(), f"{profile}.config.toml"))):
            common.refuse_hookless(TITLE, f"--profile {profile}")
    for override in common.option_values(arguments, "--config", "-c"):
        with suppress(toml.TomlError):  # Codex takes such a value for a string
            config = toml.loads(override)
            key, names = override.partition("=")[0].strip(), common.table_at(config, "hooks").keys()
            if _turns_hooks_off(config) or key == "hooks" or names & {*_EVENT_KINDS, "state"}:
                common.refuse_hookless(TITLE, f"--config {key}")


def interactive_launch(spec: InstallSpec, arguments: list[str]) -> Launch:
    _check_arguments(arguments)
    # The shared daemon keeps the environment of whoever started it first, and with it their NAFUDA_AGENT.
    no_daemon = [] if "--no-daemon" in arguments else ["--no-daemon"]
    return Launch(["codex", *no_daemon, *_config_arguments(spec), *arguments], spec.variables or {})
