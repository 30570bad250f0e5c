"""What the clients' modules share: reading untrusted JSON, the hook protocol, a briefing's parts and a job's output.

Claude Code's hook protocol is the pattern, and the other clients vary it.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from nafuda.base import events
from nafuda.base.errors import BadInput
from nafuda.base.events import Event, Reply, ToolCall
from nafuda.base.files import read_or_empty, write_atomically
from nafuda.base.home import private_folder
from nafuda.base.text import digest, size, storable, strip_ansi
from nafuda.base.variables import absolute_path, getcwd, getenv
from nafuda.clients.protocol import SERVER, Client, Json
from nafuda.git import repository

CLAUDE_STYLE_EVENTS = {
    "SessionStart": events.START,
    "UserPromptSubmit": events.PROMPT,
    "PreToolUse": events.BEFORE_TOOL,
    "PostToolUse": events.AFTER_TOOL,
    "SubagentStart": events.SUBAGENT_START,
    "Stop": events.TURN_END,
    "SessionEnd": events.END,
}
MAIL_FEATURE = "add mail and rules to every tool call"
WAIT_FEATURE = "start a turn when delegated work is answered"
FINISH_FEATURE = "run `before_finish` checks"
_NEW_TEXT_ARGUMENTS = ("content", "new_string", "newString", "new_source")
_PATCH_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_OWN_HOOK_OPTION = " --via "
_MAX_SESSION_ID_CHARACTERS = 200
_MAX_AMOUNT = 10**12
_TRANSCRIPT_TAIL_BYTES = 2**20
_PART_LABEL_BYTES = 60
_PART_SLACK_BYTES = 1000  # a part ends at a line's end if there is one within this many bytes of the limit


def dig(value: Any, *names: str) -> Any:
    """Return the value at a path of keys, or None if the JSON has any other shape."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *names: str) -> str:
    """Return the string at a path of keys, or ""."""
    found = dig(value, *names)
    return storable(found) if isinstance(found, str) else ""


def table_at(value: Any, *names: str) -> Json:
    """Return the object at a path of keys, or an empty one."""
    found = dig(value, *names)
    return found if isinstance(found, dict) else {}


def items_at(value: Any, *names: str) -> list[Any]:
    """Return the array at a path of keys, or an empty one."""
    found = dig(value, *names)
    return found if isinstance(found, list) else []


def amount_at(value: Any, *names: str) -> float | None:
    """Return the count or cost at a path of keys, if it is one that can be stored and added up."""
    found = dig(value, *names)
    return found if type(found) in (int, float) and 0 <= found < _MAX_AMOUNT else None


def sum_amounts(table: Json, *names: str) -> int:
    return sum(int(amount_at(table, name) or 0) for name in names)


def new_event(kind: str, client: str, session: str, cwd: str, **details: Any) -> Event:
    """Return an event with a valid session id, in `cwd` or else in the caller's own folder."""
    if not 0 < len(session) <= _MAX_SESSION_ID_CHARACTERS:
        raise BadInput("The hook's input has no usable session id.")
    folder = cwd if os.path.isabs(cwd) else absolute_path(cwd)
    if call := details.pop("call", None):
        details |= {
            "call": None if call == ToolCall() else call,
            "edits": tuple(path for path, _ in call.edits),
        }
    return Event(kind, client, session, folder if os.path.isdir(folder) else getcwd(), **details)


def edit_call(path: str, arguments: Json) -> ToolCall:
    """Return the call of a tool that edits one file, in one place or in several."""
    changes = (arguments, *items_at(arguments, "edits"))
    texts = (text_at(change, name) for change in changes for name in _NEW_TEXT_ARGUMENTS)
    return ToolCall(edits=((path, "\n".join(filter(None, texts))),) if path else ())


def patched_files(text: str) -> dict[str, str]:
    """Return the files that an `apply_patch` patch adds, changes, moves or deletes, each with its added lines."""
    files, added = dict[str, list[str]](), list[str]()
    for line in text.split("\n") if "*** Begin Patch" in text else ():
        if line.strip().startswith(_PATCH_HEADERS):
            added = files.setdefault(line.partition(": ")[2].strip(), [])
        elif line.startswith("+"):
            added.append(line[1:])
    return {path: "\n".join(lines) for path, lines in files.items()}


def last_record(transcript: str, kind: str) -> Json:
    """Return the last record of this type near the end of a transcript, or an empty one."""
    with suppress(OSError, ValueError, RecursionError):
        if os.path.isfile(transcript):
            with open(transcript, "rb") as file:
                file.seek(max(os.path.getsize(transcript) - _TRANSCRIPT_TAIL_BYTES, 0))
                lines = file.read(_TRANSCRIPT_TAIL_BYTES).split(b"\n")
            records = (json.loads(line) for line in reversed(lines) if f'"{kind}"'.encode() in line)
            return next((record for record in records if dig(record, "type") == kind), {})
    return {}


def is_own_tool(name: str, prefix: str) -> bool:
    """Return whether this is a tool of nafuda's server, and not of one whose name only begins the same."""
    return name.startswith(prefix) and name.removeprefix(prefix).isalpha()


def claude_style_output(payload: Json, event: Event, reply: Reply) -> Json:
    """Return a reply in Claude Code's format. A call of nafuda's own tools gets the session id added."""
    output: Json = {"systemMessage": reply.notice} if reply.notice else {}
    specific: Json = {"additionalContext": reply.context} if reply.context else {}
    if event.kind != events.BEFORE_TOOL:
        if reply.refusal:
            return {**output, "decision": "block", "reason": reply.refusal}
    elif reply.refusal:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reply.refusal}
    elif reply.question:
        specific |= {"permissionDecision": "ask", "permissionDecisionReason": reply.question}
        output["systemMessage"] = (
            f"{reply.notice}\n{reply.question}".strip()
        )  # an edit's dialog omits the reason
    elif is_own_tool(text_at(payload, "tool_name"), f"mcp__{SERVER}__"):
        # New arguments count only together with "allow", so no other tool's are ever touched.
        arguments = {**table_at(payload, "tool_input"), events.SESSION_ARGUMENT: event.session}
        specific |= {"permissionDecision": "allow", "updatedInput": arguments}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
    return output


def claude_style_sample(session: str, folder: str) -> Json:
    return {"hook_event_name": "SessionStart", "source": "startup", "session_id": session, "cwd": folder}


def hook_group(commands: list[str], matcher: str = "", **options: object) -> list[Json]:
    """Return one event's entry in a client's `hooks` setting."""
    handlers = [{"type": "command", "command": command, **options} for command in commands]
    return [{"matcher": matcher, "hooks": handlers} if matcher else {"hooks": handlers}]


def hook_name(event: str, group: object) -> str:
    """Return EVENT or EVENT:JOB for a group of nafuda's hooks, and "" for anyone else's."""
    found = re.search(rf"{_OWN_HOOK_OPTION}\w+(:\w+)?", str(group))
    return event + (found[1] or "") if found else ""


def missing_hooks(client: Client, text: str) -> list[str]:
    """Return the client's added hooks that the text of a wired settings file lacks."""
    try:
        hooks = table_at(json.loads(text), "hooks")
    except (ValueError, RecursionError):  # a plugin, or JSON with comments
        marks = {name: name[name.index(":") :] if ":" in name else f'"{name}"' for name in client.ADDED_HOOKS}
        return [name for name, mark in marks.items() if mark not in text]
    lists = ((event, groups) for event, groups in hooks.items() if isinstance(groups, list))
    wired = {hook_name(event, group) for event, groups in lists for group in groups}
    return [name for name in client.ADDED_HOOKS if name not in wired]


def missing_options(client: Client, text: str) -> list[str]:
    """Return the client's added options that nafuda's server lacks in the text of a settings file."""
    return [name for name in client.ADDED_OPTIONS if name not in text.partition(SERVER)[2]]


def upgrade_advice(name: str, client: Client, root: str) -> str:
    """Return a line that asks for `init` again, if no wiring for this project has all that the features need."""
    advice = []
    for scope in (root, None):
        files = client.settings_files(scope)
        hooks = _peek_text(files[0].path)
        if f" hook {name}{_OWN_HOOK_OPTION}" not in hooks:
            continue
        server = _peek_text(files[-1].path) if client.ADDED_OPTIONS else ""
        missing = [*missing_hooks(client, hooks), *missing_options(client, server)]
        if not (features := dict.fromkeys((client.ADDED_HOOKS | client.ADDED_OPTIONS)[it] for it in missing)):
            return ""
        command = f"nafuda init --client {name}{'' if scope else ' --user'}"
        advice.append(f"{client.TITLE} needs newer wiring to {'; to '.join(features)}. Run `{command}`.")
    return advice[0] if advice else ""


def _peek_text(path: str) -> str:
    return read_or_empty(path).decode("utf-8-sig", "replace")


def count_parts(briefing_bytes: int, limit: int | None) -> int:
    """Return how many hooks are sure to carry a briefing, in a client that cuts each one's output at `limit`."""
    if limit is None or briefing_bytes <= limit:
        return 1
    return -(-briefing_bytes // (limit - _PART_LABEL_BYTES - _PART_SLACK_BYTES))


def split_into_parts(text: str, limit: int, max_parts: int) -> list[str]:
    """Return labelled parts of at most `limit` bytes. Lines stay whole, unless that takes too many parts."""
    room = limit - _PART_LABEL_BYTES
    pieces = _cut_into_pieces(text, room, slack=room)
    first, *later = pieces if len(pieces) <= max_parts else _cut_into_pieces(text, room, _PART_SLACK_BYTES)
    total = len(later) + 1
    labelled = (f"(nafuda briefing, part {n} of {total})\n{piece}" for n, piece in enumerate(later, 2))
    return [f"{first}(nafuda briefing, end of part 1 of {total})", *labelled]


def _cut_into_pieces(text: str, room: int, slack: int) -> list[str]:
    rest, pieces = text.encode("utf-8", "replace"), []
    while len(rest) > room:
        end = (
            rest.rfind(b"\n", room - slack, room) + 1 or rest.rfind(b" ", room - _PART_SLACK_BYTES, room) + 1
        )
        pieces.append(rest[: end or room].decode("utf-8", "ignore"))
        rest = rest[size(pieces[-1]) :]
    return [*pieces, rest.decode()]


def user_folder(variable: str, default: str) -> str:
    """Return the folder that the environment variable names, or else the default."""
    return getenv(variable) or os.path.expanduser(default)


def in_main_worktree(folder: str) -> str:
    """Return the folder's place in the clone's main worktree, from which clients take some of their settings."""
    repo = repository.find_repository(folder)
    if not (repo and repo.is_linked) or repo.main_top == repo.common:  # a bare clone has none
        return folder
    return os.path.normpath(os.path.join(repo.main_top, os.path.relpath(folder, repo.top)))


def is_on(value: object) -> bool:
    """Return whether a client takes this value of a variable for true."""
    return str(value).strip().lower() in ("1", "true", "yes", "on")


def option_values(arguments: Sequence[str], *names: str) -> Iterator[str]:
    """Yield each value of an option, given as `--name VALUE`, `--name=VALUE` or `-nVALUE`."""
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        for name in names:
            if word == name:
                yield following
            elif word.startswith(f"{name}=" if name.startswith("--") else name):
                yield word.removeprefix(name).removeprefix("=")


def refuse_hookless(title: str, given: str) -> NoReturn:
    raise BadInput(f"With {given}, {title} would run without its identity. Leave that out.")


def peek_settings(path: str) -> Json:
    """Return the settings in a file, or none if it cannot be read. For advice, never for editing."""
    from nafuda.clients import settings  # slow to import

    try:
        return settings.parse(path, settings.read(path) or "")
    except BadInput:
        return {}


def write_launch_file(name: str, text: str) -> str:
    """Write a file in nafuda's home and return its path. Runs that need the same text share one file."""
    path = os.path.join(private_folder("launch"), f"{digest(text)[:12]}-{name}")
    write_atomically(path, text)
    return path


def compact_json(value: Any, *, ensure_ascii: bool = True) -> str:
    """Return JSON on one line. A number such as 1e999 was read as infinity, which JSON lacks, so it becomes null."""
    finite = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(finite, separators=(",", ":"), ensure_ascii=ensure_ascii)


def escape_mentions(prompt: str) -> str:
    """Escape each @, since clients attach the file named after one, and mail may quote anyone's words."""
    return re.sub(r"(?<![A-Za-z0-9\\])@", r"\\@", prompt)


def json_lines(output: str) -> list[Json]:
    """Return the JSON objects that a client printed one to a line, and skip whatever else it printed."""
    objects = []
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                objects.append(json.loads(line.rstrip()))
    return objects


def stderr_tail(stderr: str, exit_code: int) -> str:
    """Return the last lines of a failed client's standard error, or else its exit status."""
    lines = strip_ansi(stderr).strip().splitlines()
    return "\n".join(lines[-5:]) or f"The client ended with status {exit_code}."


def is_outage(error: str, status: object = None) -> bool:
    """Return whether a client's error, or its HTTP status, says that the model's server is down or out of reach."""
    phrases = (
        r"(status|error)\W{1,3}5\d\d\b|overloaded|high demand|at capacity|request timed out",
        r"connection (error|failed|refused|reset)|(cannot|unable to) connect|fetch failed",
        r"error sending request|stream disconnected|waiting for network",
    )
    return status in range(500, 600) or bool(re.search("|".join(phrases), error, re.IGNORECASE))


def is_rate_limit_error(error: str) -> bool:
    """Return whether an error says that a provider's limit was reached, and does not merely mention one."""
    limit = r"(rate|usage|session|daily|weekly|\d+.hour).limit"
    phrases = (
        r"(http(/[\d.]+)?|status(.?code)?|code|error|rejected)\W{1,4}429|429\W{1,3}(status|client error)",
        r"too many requests|resource.exhausted|resource has been exhausted",
        rf"({limit}|(?<!disk )quota)( has been| was| is)?.(reached|exceeded|exhausted)",
        rf"(hit|reached|exceed(ed|s)?|exhausted) (a|the|your)( [\w',-]+){{0,3}} {limit}",
        r"(hit|reached|exceeded|exhausted) your( [\w'-]+){0,2} (limit|quota|capacity)",
        r"(^|error: |being |been |temporarily )rate.limited|error: rate limit(?=\W*$)",
        r"rate_limit_error|insufficient_quota|(\w+\.)*(RateLimit|TerminalQuota|RetryableQuota)Error(?=:)",
    )
    # Whole words only: no part of an identifier, a path or a file's name.
    message = rf"(?<![\w./-])({'|'.join(phrases)})(?![\w/(-]|\.\w)"
    # What test runners and compilers print may quote a real message.
    report = (
        r"^\W*(FAIL(ED)? |FAIL: |not ok |E {3})|^\s*[✕✖✗×●]|::test|\b[Aa]ssert|\b[Ee]xpected\b"
        r"|^\S+\.\w+[:(]\d+|\b(Name|Import|Attribute|Key|Type|Reference|Syntax)Error\b"
    )
    lines = (line[:2000] for line in strip_ansi(error).splitlines())
    return any(re.search(message, line, re.IGNORECASE) and not re.search(report, line) for line in lines)
