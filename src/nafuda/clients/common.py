"""What the clients' modules share. Claude Code's hook protocol is the pattern: the others vary it."""

from __future__ import annotations

import os
from typing import Any

from nafuda.base import events, jsonlite
from nafuda.base.errors import BadInput
from nafuda.base.events import Event, Reply
from nafuda.base.text import storable
from nafuda.base.variables import getenv
from nafuda.clients.protocol import SERVER, Json

CLAUDE_STYLE_EVENTS = {
    "SessionStart": events.START,
    "UserPromptSubmit": events.PROMPT,
    "PreToolUse": events.BEFORE_TOOL,
    "PostToolUse": events.AFTER_TOOL,
    "SubagentStart": events.SUBAGENT_START,
    "Stop": events.TURN_END,
    "SessionEnd": events.END,
}
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_LONGEST_SESSION_ID = 200
_LARGEST_AMOUNT = 10**12


def dig(value: Any, *names: str) -> Any:
    """The value at a path of keys, or None: no shape is taken on trust."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *names: str) -> str:
    found = dig(value, *names)
    return storable(found) if isinstance(found, str) else ""


def table_at(value: Any, *names: str) -> Json:
    found = dig(value, *names)
    return found if isinstance(found, dict) else {}


def new_event(kind: str, client: str, session: str, cwd: str, **details: Any) -> Event:
    if not 0 < len(session) <= _LONGEST_SESSION_ID:
        raise BadInput("The hook's input has no usable session id.")
    return Event(kind, client, session, cwd if os.path.isdir(cwd) else os.getcwd(), **details)


def patched_files(text: str) -> tuple[str, ...]:
    """The files that a patch in the `apply_patch` format adds, changes, moves or deletes."""
    if "*** Begin Patch" not in text:
        return ()
    lines = (line.strip() for line in text.split("\n"))
    return tuple(line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS))


def is_own_tool(name: str, prefix: str) -> bool:
    """Whether this is a tool of nafuda's server, and not of one whose name only begins the same."""
    return name.startswith(prefix) and name.removeprefix(prefix).isalpha()


def claude_style_output(payload: Json, event: Event, reply: Reply) -> Json:
    output: Json = {"systemMessage": reply.notice} if reply.notice else {}
    specific: Json = {"additionalContext": reply.context} if reply.context else {}
    if event.kind != events.BEFORE_TOOL:
        if reply.refusal:
            return {**output, "decision": "block", "reason": reply.refusal}
    elif reply.refusal:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reply.refusal}
    elif is_own_tool(text_at(payload, "tool_name"), f"mcp__{SERVER}__"):
        # New arguments count only together with "allow", so no other tool's are ever touched.
        stamped = {**table_at(payload, "tool_input"), events.SESSION_ARGUMENT: event.session}
        specific |= {"permissionDecision": "allow", "updatedInput": stamped}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
    return output


def hook_group(commands: list[str], matcher: str = "", **options: object) -> list[Json]:
    handlers = [{"type": "command", "command": command, **options} for command in commands]
    return [{"matcher": matcher, "hooks": handlers} if matcher else {"hooks": handlers}]


def user_folder(variable: str, default: str) -> str:
    return getenv(variable) or os.path.expanduser(default)


def peek(path: str) -> Json:
    """The settings in a file, for giving advice. One that cannot be read holds none."""
    from nafuda.clients import settings

    try:
        return settings.parse(path, settings.read(path) or "")
    except BadInput:
        return {}


def file_for_run(name: str, text: str) -> str:
    """The path of a file in nafuda's home with this text. Runs that need the same text share it."""
    from nafuda.base.files import write_atomically
    from nafuda.base.home import private_folder
    from nafuda.base.text import digest

    path = os.path.join(private_folder("launch"), f"{digest(text)[:12]}-{name}")
    write_atomically(path, text)
    return path


def without_mentions(prompt: str) -> str:
    """Clients attach the file named after an @, whoever wrote it, and mail may quote anyone's words."""
    import re

    return re.sub(r"(?<![A-Za-z0-9\\])@", r"\\@", prompt)


def json_lines(output: str) -> list[Json]:
    """The JSON objects that a client printed one to a line, without whatever else it printed."""
    found = []
    for line in output.split("\n"):
        try:
            if line.startswith("{"):
                found.append(jsonlite.loads(line))
        except ValueError:
            continue
    return found


def total(table: Json, *names: str) -> int:
    return sum(int(amount_at(table, name) or 0) for name in names)


def amount_at(value: Any, *names: str) -> float | None:
    """A count or a cost, if it is one that can be stored and added up."""
    found = dig(value, *names)
    return found if type(found) in (int, float) and 0 <= found < _LARGEST_AMOUNT else None


def last_words(stderr: str, exit_code: int) -> str:
    return "\n".join(stderr.strip().splitlines()[-5:]) or f"The client ended with status {exit_code}."


def tells_of_rate_limit(error: str) -> bool:
    import re

    status = r"(?<!line )(?<![\w.:/-])429\b"
    words = r"rate.?limit|usage.limit|too many requests|(?<!disk )quota\b|resource.exhausted|hit your.{0,20} limit"
    return bool(re.search(f'{status}|":429\\b|{words}', error, re.IGNORECASE))
