"""opencode.

It has plugins in place of hooks. Ours, opencode.js, registers the MCP server and passes the rest on to
`nafuda hook opencode`: an event as it came, or a plugin hook's two arguments as `input` and `output`.
"""

import os

from nafuda.base import events
from nafuda.base.variables import getenv
from nafuda.clients import common
from nafuda.clients.common import dig, table_at, text_at
from nafuda.clients.protocol import (
    SERVER,
    ClientProblem,
    InstallSpec,
    Json,
    Launch,
    SettingsFile,
)

TITLE = "opencode"
TESTED_VERSION = "1.19.5"
CONTEXT_LIMIT: int | None = None
HOOKLESS_OPTIONS: tuple[str, ...] = ("--pure", "--attach", "attach")
SETTINGS_PER_RUN = True
ADDED_HOOKS = {
    "message.updated": "keep the summaries of compactions and recall notes on an edit",
    "tool.execute.after:mail": common.MAIL_FEATURE,
    "session.idle:wait": common.WAIT_FEATURE,
    "session.idle:finish": common.FINISH_FEATURE,
}
ADDED_OPTIONS: dict[str, str] = {}
QUEUE_COMMAND: tuple[str, ...] = ()

_EVENT_KINDS = {
    "session.created": events.START,
    "session.compacted": events.START,
    "session.idle": events.TURN_END,
    "session.deleted": events.END,
}
EDIT_TOOLS = ("edit", "multiedit", "write")


def parse_event(payload: Json) -> events.Event | None:
    session = text_at(payload, "input", "sessionID") or text_at(payload, "properties", "sessionID")
    parent = text_at(payload, "parent") or text_at(payload, "properties", "info", "parentID")
    details = _parse_bus_event(payload) if "type" in payload else _parse_plugin_hook(payload)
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
        subagent=parent and session,
        attended=payload.get("attended") is not False,
        **details,
    )


def _parse_bus_event(payload: Json) -> Json | None:
    name = text_at(payload, "type")
    if name not in _EVENT_KINDS:
        return None
    source = {"session.created": "startup", "session.compacted": "compact"}.get(name, "")
    return {
        "kind": _EVENT_KINDS[name],
        "source": source,
        "text": text_at(payload, "answer"),
        "summary": text_at(payload, "summary"),
        "takes_context": payload.get("can_continue") is True,
    }


def _parse_plugin_hook(payload: Json) -> Json | None:
    given, output = table_at(payload, "input"), table_at(payload, "output")
    if "system" in output:
        return {"kind": events.START, "source": text_at(payload, "source") or "startup"}
    if isinstance(parts := output.get("parts"), list):
        typed = [text_at(part, "text") for part in parts if not dig(part, "synthetic")]
        return {"kind": events.PROMPT, "text": unquote("\n".join(typed).strip())}
    if "tool" not in given:
        return None
    return {
        "kind": events.BEFORE_TOOL if "args" in output else events.AFTER_TOOL,
        "call": _parse_call(given["tool"], table_at(output, "args") or table_at(given, "args")),
        # After a tool, a plugin from an earlier release sends no output, and ignores the reply.
        "takes_context": bool(output) and "args" not in output,
    }


def _parse_call(tool: object, arguments: Json) -> events.ToolCall:
    path = text_at(arguments, "filePath")
    if path and tool in EDIT_TOOLS:
        return common.edit_call(path, arguments)
    return events.ToolCall(
        command=text_at(arguments, "command") if tool == "bash" else "",
        folder=text_at(arguments, "workdir") if tool == "bash" else "",
        reads=(path,) if path and tool == "read" else (),
        edits=tuple(common.patched_files(text_at(arguments, "patchText")).items()),
    )


def unquote(prompt: str) -> str:
    """Return a prompt without the quotes that `opencode run` puts round an argument with a space."""
    inner = prompt[1:-1]
    is_quoted = prompt == f'"{inner}"' and " " in inner and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else prompt


def render_reply(payload: Json, event: events.Event, reply: events.Reply) -> Json:
    output = {name: value for name, value in reply.replace(rule="").fields().items() if value}
    tool = text_at(payload, "input", "tool")
    if event.kind == events.BEFORE_TOOL and common.is_own_tool(tool, f"{SERVER}_"):
        output["args"] = {events.SESSION_ARGUMENT: event.session}
    return output


def sample_payload(session: str, folder: str) -> Json:
    return {"input": {"sessionID": session}, "output": {"system": []}, "cwd": folder}


def settings_files(root: str | None) -> list[SettingsFile]:
    user_folder = os.path.join(common.user_folder("XDG_CONFIG_HOME", "~/.config"), "opencode")
    folder = user_folder if root is None else os.path.join(root, ".opencode")
    return [SettingsFile(os.path.join(folder, "plugins", "nafuda.js"), _plugin_source)]


def _plugin_source(spec: InstallSpec) -> str:
    """Return opencode.js with this installation's commands filled in."""
    with open(os.path.join(os.path.dirname(__file__), "opencode.js"), encoding="utf-8") as file:
        template = file.read()
    hook = common.compact_json(spec.hook_command("opencode"))
    server = common.compact_json([*spec.program, "mcp"])
    return template.replace('"nafuda hook opencode"', hook).replace('["nafuda", "mcp"]', server)


def advice(root: str) -> list[str]:
    return []


def find_problems(root: str) -> list[ClientProblem]:
    if common.is_on(getenv("OPENCODE_PURE")):
        return [ClientProblem("OPENCODE_PURE keeps it from loading plugins. Unset that.")]
    return []


def interactive_launch(spec: InstallSpec, arguments: list[str]) -> Launch:
    from pathlib import Path  # slow to import

    from nafuda.clients import settings  # slow to import

    name = "OPENCODE_CONFIG_CONTENT"
    plugin = Path(common.write_launch_file("nafuda.js", _plugin_source(spec))).as_uri()
    config = settings.merge_entries(settings.parse(name, getenv(name)), {"plugin": [plugin]})
    return Launch(["opencode", *arguments], {**(spec.variables or {}), name: common.compact_json(config)})
