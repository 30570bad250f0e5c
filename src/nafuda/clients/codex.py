"""Codex.

It runs a hook only if it has a hash of the hook's settings on record, and otherwise skips it in silence. A
person's review records the hashes of a project's hooks, so those settings must not change between versions of
nafuda. A run that nafuda starts passes the hashes of its own hooks, which vouches for no others.
"""

from __future__ import annotations

import os

from nafuda.base import events
from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.common import dig, hook_group, text_at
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

TITLE = "Codex"
CONTEXT_LIMIT: int | None = None  # lifted in the hook's settings
SKIPS_HOOKS: tuple[str, ...] = ("--remote",)
WIRED_PER_RUN = True

_KINDS = common.CLAUDE_STYLE_EVENTS
_EDITORS = ("apply_patch", "Bash")  # a patch may come through the shell
_ANY_LENGTH = {"additionalContextLimit": 250_000}
_OPTIONS: dict[str, Json] = {
    "SessionStart": _ANY_LENGTH,
    "UserPromptSubmit": _ANY_LENGTH,
    "PreToolUse": {"matcher": "|".join([*_EDITORS, f"mcp__{SERVER}__.*"])},
    "PostToolUse": {"matcher": "apply_patch"},
    "SessionEnd": {"timeout": 3},  # the most that it allows
}
_DAEMON_HOLDS_A_NAME = (
    "Codex's shared daemon gives every session the NAFUDA_AGENT of whoever started it, so it is unclear who "
    "this one is. Run `codex app-server daemon stop`, then name agents with `nafuda run AGENT --client codex`."
)
# An MCP server gets only the variables that are named.
_PASSED_ON = (
    "NAFUDA_AGENT", "NAFUDA_DATABASE_URL", "NAFUDA_HOME", "NAFUDA_PROJECT", "NAFUDA_RUN", "NAFUDA_SEMANTIC",
    "NAFUDA_TOKEN", "NAFUDA_URL", "XDG_DATA_HOME",
)  # fmt: skip


def read(payload: Json) -> events.Event | None:
    kind = _KINDS.get(text_at(payload, "hook_event_name"))
    transcript, cwd = text_at(payload, "transcript_path"), text_at(payload, "cwd")
    is_memory_job = not transcript and os.path.basename(cwd).startswith("memories")
    if not kind or is_memory_job:
        return None
    patch = text_at(payload, "tool_input", "command") if payload.get("tool_name") in _EDITORS else ""
    folder = patch[3:].partition("&&")[0].strip(" '\"") if patch.startswith("cd ") else ""
    attended = not _is_exec(transcript)
    return common.new_event(
        kind,
        "codex",
        text_at(payload, "session_id"),
        cwd,
        source=text_at(payload, "source"),
        text=text_at(payload, "prompt") or text_at(payload, "last_assistant_message"),
        edits=tuple(os.path.join(folder, path) for path in common.patched_files(patch)),
        only_report=payload.get("tool_name") == "Bash",
        in_subagent=bool(payload.get("agent_id")),
        attended=attended,
        doubt=_DAEMON_HOLDS_A_NAME if attended and _daemon_holds_a_name() else "",
    )


def _daemon_holds_a_name() -> bool:
    return bool(getenv("NAFUDA_AGENT")) and "/app-server-daemon/" in getenv("PATH")


def _is_exec(transcript: str) -> bool:
    if not os.path.isfile(transcript):
        return False
    with open(transcript, "rb") as file:
        return b'"source":"exec"' in file.read(4096)


def write(payload: Json, event: events.Event, reply: events.Reply) -> Json:
    return common.claude_style_output(payload, event, reply)


def sample(session: str, folder: str) -> Json:
    return {"hook_event_name": "SessionStart", "source": "startup", "session_id": session, "cwd": folder}


def _home() -> str:
    return common.user_folder("CODEX_HOME", "~/.codex")


def settings_files(root: str | None) -> list[SettingsFile]:
    folder = _home() if root is None else os.path.join(root, ".codex")
    return [
        SettingsFile(os.path.join(folder, "hooks.json"), lambda hookup: {"hooks": _hooks(hookup)}),
        SettingsFile(os.path.join(folder, "config.toml"), lambda it: {"mcp_servers": {SERVER: _server(it)}}),
    ]


def _hooks(hookup: Hookup) -> Json:
    command = [hookup.hook("codex")]
    return {
        name: hook_group(command, **{"timeout": HOOK_SECONDS, **_OPTIONS.get(name, {})}) for name in _KINDS
    }


def _server(hookup: Hookup) -> Json:
    entry = {**hookup.server(), "env_vars": list(_PASSED_ON), "default_tools_approval_mode": "approve"}
    # Codex begins without the tools of a server that is slow to start, unless it is required. But then it
    # does not begin at all where nafuda is missing, which must not befall a teammate or another project.
    return {**entry, "required": True} if hookup.via != "user" and not hookup.shared else entry


def _hashes(source: str, hooks: Json) -> dict[str, str]:
    """For each of nafuda's hooks in a file, the key and the hash under which Codex records its review."""
    import hashlib
    import json
    import re

    from nafuda.clients.settings import own_hooks

    hashes = {}
    for name, place, group, handler in own_hooks(hooks):
        label = re.sub("(?<=.)([A-Z])", r"_\1", name).lower()
        identity = {**group, "event_name": label, "hooks": [{"async": False, **handler}]}
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        hashes[f"{source}:{label}:{place}"] = "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()
    return hashes


def advice(root: str) -> list[str]:
    told = ["Open codex here once, trust the folder, then trust nafuda's hooks. Until then it skips them."]
    if dig(common.peek(os.path.join(_home(), "config.toml")), "features", "memories"):
        told.append(
            "Its own memory is on, and has no ceiling. To turn it off: codex features disable memories"
        )
    return told


def obstacles(root: str) -> list[Obstacle]:
    config = common.peek(os.path.join(_home(), "config.toml"))
    if dig(config, "features", "hooks") is False:
        return [Obstacle("Its hooks are turned off. Run: codex features enable hooks")]
    for path in (os.path.join(root, ".codex", "hooks.json"), os.path.join(_home(), "hooks.json")):
        hashes = _hashes(path, common.table_at(common.peek(path), "hooks"))
        states = {key: common.table_at(config, "hooks", "state", key) for key in hashes}
        if states and all(
            state.get("trusted_hash") == hashes[key] and state.get("enabled", True)
            for key, state in states.items()
        ):
            return []
    unreviewed = (
        "It skips nafuda's hooks until you have reviewed them. Open codex here and trust them (/hooks)."
    )
    return [Obstacle(unreviewed, expected=True)]


def _overrides(hookup: Hookup) -> list[str]:
    import tomlkit

    hooks = _hooks(hookup)
    state = {key: {"trusted_hash": it} for key, it in _hashes("/<session-flags>/config.toml", hooks).items()}
    values = {f"hooks.{name}": value for name, value in {**hooks, "state": state}.items()}
    values[f"mcp_servers.{SERVER}"] = _server(hookup)
    words = []
    for name, value in values.items():
        inline = tomlkit.array()
        inline.append(value)
        words += ["--config", f"{name}={inline.as_string()[1:-1]}"]
    return words


def launch(hookup: Hookup, arguments: list[str]) -> Launch:
    # The shared daemon keeps the environment of whoever started it first, and with it their NAFUDA_AGENT.
    alone = [] if "--no-daemon" in arguments else ["--no-daemon"]
    return Launch(["codex", *alone, *_overrides(hookup), *arguments], {})


def wake(hookup: Hookup, job: Job) -> Launch:
    """Codex reads through its shell, so it keeps one. Its sandbox confines every command to the folder."""
    from nafuda.base.home import private_folder
    from nafuda.base.text import digest

    arguments = ["exec", "--json", "--skip-git-repo-check"]
    if not {"-s", "--sandbox"} & {word.partition("=")[0] for word in job.arguments}:
        arguments += ["--sandbox", "workspace-write"]
    for setting in (
        "sandbox_workspace_write.exclude_slash_tmp=true",
        'web_search="disabled"',
    ):
        arguments += ["--config", setting]
    scratch = private_folder("scratch", digest(job.folder)[:12])
    return Launch(launch(hookup, [*arguments, *job.arguments, "-"]).command, {"TMPDIR": scratch}, job.prompt)


def outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "item", "type") or text_at(line, "type"): line for line in lines}
    session = text_at(last, "thread.started", "thread_id")
    if exit_code or "turn.completed" not in last:
        error = text_at(last, "turn.failed", "error", "message") or common.last_words(stderr, exit_code)
        return Outcome(False, error, session, rate_limited=common.tells_of_rate_limit(error))
    tokens = common.total(common.table_at(last, "turn.completed", "usage"), "input_tokens", "output_tokens")
    if not tokens and "agent_message" not in last:
        return Outcome(False, "A hook blocked the prompt. Run `nafuda doctor`.", session, 0, blocked=True)
    return Outcome(True, text_at(last, "agent_message", "item", "text"), session, tokens)
