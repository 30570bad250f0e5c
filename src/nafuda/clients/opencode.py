"""opencode.

It has plugins in place of hooks. Ours, opencode.js, registers the MCP server and passes the rest on to
`nafuda hook opencode`: an event as it came, or a plugin hook's two arguments as `input` and `output`.
"""

from __future__ import annotations

import os

from nafuda.base import events, jsonlite
from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.common import dig, table_at, text_at
from nafuda.clients.protocol import SERVER, Hookup, Job, Json, Launch, Obstacle, Outcome, SettingsFile

TITLE = "opencode"
CONTEXT_LIMIT: int | None = None
SKIPS_HOOKS: tuple[str, ...] = ("--pure", "--attach")
WIRED_PER_RUN = True

_KINDS = {
    "session.created": events.START,
    "session.compacted": events.START,
    "session.idle": events.TURN_END,
    "session.deleted": events.END,
}
_EDITORS = ("edit", "multiedit", "write")
_BLOCKED = "nafuda blocked this prompt: "  # as the plugin prints it


def read(payload: Json) -> events.Event | None:
    session = text_at(payload, "input", "sessionID") or text_at(payload, "properties", "sessionID")
    parent = text_at(payload, "parent") or text_at(payload, "properties", "info", "parentID")
    details = _of_event(payload) if "type" in payload else _of_hook(payload)
    if not details:
        return None
    if parent and details["kind"] == events.START:
        details = {"kind": events.SUBAGENT_START}
    elif parent and details["kind"] in (events.TURN_END, events.END):
        return None
    return common.new_event(
        client="opencode",
        session=parent or session,
        cwd=text_at(payload, "cwd"),
        in_subagent=bool(parent),
        attended=payload.get("attended") is not False,
        **details,
    )


def _of_event(payload: Json) -> Json | None:
    name = text_at(payload, "type")
    if name not in _KINDS:
        return None
    source = {"session.created": "startup", "session.compacted": "compact"}.get(name, "")
    return {
        "kind": _KINDS[name],
        "source": source,
        "text": text_at(payload, "answer"),
        "takes_context": False,
    }


def _of_hook(payload: Json) -> Json | None:
    given, output = table_at(payload, "input"), table_at(payload, "output")
    if "system" in output:
        return {"kind": events.START, "source": text_at(payload, "source") or "startup"}
    if isinstance(parts := output.get("parts"), list):
        typed = [text_at(part, "text") for part in parts if not dig(part, "synthetic")]
        return {"kind": events.PROMPT, "text": "\n".join(typed).strip()}
    if "tool" not in given:
        return None
    arguments = output.get("args", given.get("args"))
    path = text_at(arguments, "filePath")
    edits = (path,) if path and given["tool"] in _EDITORS else ()
    kind = events.BEFORE_TOOL if "args" in output else events.AFTER_TOOL
    return {"kind": kind, "edits": edits or common.patched_files(text_at(arguments, "patchText"))}


def write(payload: Json, event: events.Event, reply: events.Reply) -> Json:
    output = {name: value for name, value in reply.fields().items() if value}
    if event.kind == events.BEFORE_TOOL and common.is_own_tool(
        text_at(payload, "input", "tool"), f"{SERVER}_"
    ):
        output["args"] = {events.SESSION_ARGUMENT: event.session}
    return output


def sample(session: str, folder: str) -> Json:
    return {"input": {"sessionID": session}, "output": {"system": []}, "cwd": folder}


def settings_files(root: str | None) -> list[SettingsFile]:
    users = os.path.join(common.user_folder("XDG_CONFIG_HOME", "~/.config"), "opencode")
    folder = users if root is None else os.path.join(root, ".opencode")
    return [SettingsFile(os.path.join(folder, "plugins", "nafuda.js"), _plugin)]


def _plugin(hookup: Hookup) -> str:
    with open(os.path.join(os.path.dirname(__file__), "opencode.js"), encoding="utf-8") as file:
        template = file.read()
    hook = jsonlite.dumps(hookup.hook("opencode"))
    server = jsonlite.dumps([*hookup.program, "mcp"])
    return template.replace('"nafuda hook opencode"', hook).replace('["nafuda", "mcp"]', server)


def advice(root: str) -> list[str]:
    return []


def obstacles(root: str) -> list[Obstacle]:
    if getenv("OPENCODE_PURE").lower() in ("1", "true"):
        return [Obstacle("OPENCODE_PURE keeps it from loading plugins. Unset that.")]
    return []


def launch(hookup: Hookup, arguments: list[str]) -> Launch:
    from pathlib import Path

    from nafuda.clients import settings

    name = "OPENCODE_CONFIG_CONTENT"
    plugin = Path(common.file_for_run("nafuda.js", _plugin(hookup))).as_uri()
    config = settings.added(settings.parse(name, getenv(name)), {"plugin": [plugin]})
    return Launch(["opencode", *arguments], {name: jsonlite.dumps(config)})


def wake(hookup: Hookup, job: Job) -> Launch:
    # The last rule that matches decides. Its own settings and plugins would run in the next job.
    permissions = {
        "*": "deny",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        **dict.fromkeys(("glob", "grep", "list", "todowrite", f"{SERVER}_*"), "allow"),
        "edit": {"*": "allow", "*.opencode/*": "deny", "*opencode.json*": "deny"},
        "bash": {"*": "deny", **{f"{command} *": "allow" for command in job.commands}},
    }
    started = launch(hookup, ["run", "--format", "json", "--title", "nafuda", *job.arguments])
    env = {**started.env, "OPENCODE_PERMISSION": jsonlite.dumps(permissions)}
    return Launch(started.command, env, job.prompt)


def outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "type"): line for line in lines}
    session = text_at(lines[0], "sessionID") if lines else ""
    if _BLOCKED in stderr:
        return Outcome(False, stderr.partition(_BLOCKED)[2].partition("\n")[0], session, 0, blocked=True)
    steps = [table_at(line, "part") for line in lines if line.get("type") == "step_finish"]
    tokens = sum(common.total(table_at(step, "tokens"), "total") for step in steps)
    cost = sum(common.amount_at(step, "cost") or 0 for step in steps)
    if exit_code or "error" in last or not steps:
        error = table_at(last, "error", "error", "data")
        text = text_at(error, "message") or common.last_words(stderr, exit_code)
        limited = error.get("statusCode") == 429 or common.tells_of_rate_limit(text)
        return Outcome(False, text, session, tokens or None, cost or None, limited)
    return Outcome(True, text_at(last, "text", "part", "text"), session, tokens, cost)
