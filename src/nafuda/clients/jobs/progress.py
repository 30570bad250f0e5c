"""What a job is doing, as lines for a person, from the activities in its client's output."""

import os
from collections.abc import Iterable

from nafuda.base.events import SESSION_ARGUMENT
from nafuda.base.secrets import mask_and_elide
from nafuda.base.text import clip, one_line, storable, strip_ansi
from nafuda.clients.common import json_lines, text_at
from nafuda.clients.protocol import SERVER, Activity, HeadlessClient

_MAX_LINE_BYTES = 300
_MAX_MASKED_CHARS = 8000
_MAX_DENIALS = 20
_VERBS = {
    "edits": ("apply_patch", "edit", "multiedit", "notebookedit", "patch", "replace", "write", "write_file"),
    "reads": ("read", "read_file"),
    "runs": ("bash", "run_shell_command", "shell"),
    "searches": ("glob", "grep", "grep_search"),
    "lists": ("list", "list_directory"),
}
_VERB_OF_TOOL = {tool: verb for verb, tools in _VERBS.items() for tool in tools}
_SUBJECT_ARGUMENTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "dir_path", "path")


class ProgressReader:
    """Describes one job's output, a line at a time. Paths in `folder` are shown relative to it."""

    def __init__(self, client: HeadlessClient, folder: str = "") -> None:
        self._client, self._folder = client, folder
        self._calls: dict[str, Activity] = {}
        self._words = ""  # of a message that is still arriving

    def describe(self, line: str) -> list[str]:
        """Return what this line of output adds. Each result is one line that opens with a word of nafuda's."""
        lines = []
        for record in json_lines(line):
            activities = list(self._client.parse_activities(record))
            if [activity.kind for activity in activities] == ["words"]:
                self._words = (self._words + activities[0].text)[:_MAX_MASKED_CHARS]
            else:
                lines += self.flush() + [text for activity in activities if (text := self._render(activity))]
        return lines

    def flush(self) -> list[str]:
        """Return the message that was still arriving, if any."""
        words, self._words = self._words, ""
        return [_short(f"says {words}")] if words.strip() else []

    def _render(self, activity: Activity) -> str:
        if activity.kind == "call":
            self._calls[activity.id] = activity
            verb = _VERB_OF_TOOL.get(activity.tool.lower()) or f"calls {_tool_name(activity)}"
            return _short(f"{verb} {_subject(activity, self._folder)}")
        if activity.kind == "denial":
            return _short(f"denied {_name_call(self._calls.get(activity.id, activity), self._folder)}")
        label = "error" if activity.kind == "error" else "says"
        return _short(f"{label} {activity.text}") if activity.text.strip() else ""


def list_denied(activities: Iterable[Activity]) -> tuple[str, ...]:
    """Return the calls that were refused, each once, such as "Bash: npm install"."""
    calls, denied = {}, []
    for activity in activities:
        if activity.kind == "call":
            calls[activity.id] = activity
        elif activity.kind == "denial":
            denied.append(_short(_name_call(calls.get(activity.id, activity))))
    return tuple(dict.fromkeys(denied))[:_MAX_DENIALS]


def _name_call(call: Activity, folder: str = "") -> str:
    return ": ".join(filter(None, (_tool_name(call), _subject(call, folder)))) or "a call"


def _tool_name(call: Activity) -> str:
    """Return the tool's name, without the prefix that each client gives nafuda's own."""
    return call.tool.removeprefix("mcp").lstrip("_").removeprefix(f"{SERVER}_").lstrip("_")


def _subject(call: Activity, folder: str) -> str:
    """Return the command, path or pattern of a call; or else all its text arguments."""
    given = {name: text_at(call.arguments, name) for name in call.arguments or () if name != SESSION_ARGUMENT}
    subject = next(filter(None, map(given.get, _SUBJECT_ARGUMENTS)), " ".join(given.values()))
    return subject.removeprefix(os.path.join(folder, ""))


def _short(text: str) -> str:
    """Return one short line. Secrets are masked first, since half of one would not be recognised."""
    return clip(one_line(mask_and_elide(strip_ansi(storable(text)), _MAX_MASKED_CHARS)), _MAX_LINE_BYTES)
