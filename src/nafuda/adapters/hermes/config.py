"""Changing the `memory` settings of a config.yaml in place, so that the rest stays as it was typed.

The parser says where each value is, and only those characters change. The outcome is parsed again, and must
differ from the original in just the settings that were meant.
"""

import json
import re
from typing import Any

import yaml

from nafuda.base.errors import BadInput

PROVIDER = "nafuda"
_SETTINGS: dict[str, Any] = {"provider": PROVIDER, "memory_enabled": False, "user_profile_enabled": False}
_DEFAULTS = {"provider": "", "memory_enabled": True, "user_profile_enabled": True}
_MARKER = "  # added by nafuda"


def read_settings(text: str, where: str) -> dict[str, Any]:
    """Return those of nafuda's three settings that the file has. An error calls the file `where`."""
    memory = _parse(text, where)["memory"]
    return {name: memory[name] for name in _SETTINGS if name in memory}


def enable(text: str, where: str) -> str:
    """Return the text with nafuda as the provider, and Hermes's own memory off."""
    return _update(text, where, _SETTINGS)


def disable(text: str, where: str, before: dict[str, Any]) -> str:
    """Return the text with each setting that still has nafuda's value put back as it was `before`."""
    ours = [name for name, value in read_settings(text, where).items() if value == _SETTINGS[name]]
    for name in ours:
        if name not in before:
            text = re.sub(rf"(?m)^ +{name}: \w+{_MARKER}\r?\n", "", text)
    text = re.sub(rf"(?m)^memory:{_MARKER}\r?\n(?!(\s*#.*\n)*\s* \S)", "", text)
    remaining = read_settings(text, where)
    return _update(
        text, where, {name: before.get(name, _DEFAULTS[name]) for name in ours if name in remaining}
    )


def _parse(text: str, where: str) -> dict[str, Any]:
    try:
        whole = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise BadInput(f"{where}{line}: this is not valid YAML. Correct it, then try again.") from None
    if not isinstance(whole, dict) or not isinstance(whole.get("memory") or {}, dict):
        raise BadInput(f"{where}: the settings, and `memory`, must be `name: value` lines. Correct them.")
    return {**whole, "memory": whole.get("memory") or {}}


def _update(text: str, where: str, values: dict[str, Any]) -> str:
    """Return the text with these `memory` settings, or raise BadInput if anything else would change."""
    expected = _parse(text, where)
    expected["memory"] = expected["memory"] | values
    try:
        for name, value in reversed(values.items()):
            text = _set(text, name, value if value == PROVIDER else json.dumps(value))
        if _parse(text, where) == expected:
            return text
    except (yaml.YAMLError, BadInput):
        pass
    raise BadInput(
        f"{where}: `memory` cannot be changed by itself, perhaps for an anchor or an alias. "
        "Write it as plain `name: value` lines."
    )


def _set(text: str, name: str, value: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    root = yaml.compose(text, yaml.SafeLoader)
    key, memory = _find_entry(root, "memory")
    if key is None and getattr(root, "flow_style", False):
        return _insert_in_braces(text, root, f"memory: {{{name}: {value}}}")
    if key is None:
        ending = newline if text and not text.endswith("\n") else ""
        return f"{text}{ending}memory:{_MARKER}{newline}  {name}: {value}{_MARKER}{newline}"
    if (existing := _find_entry(memory, name)[1]) is not None:
        start, end = existing.start_mark.index, existing.end_mark.index
        return f"{text[:start]}{' ' * (start == end)}{value}{text[end:]}"
    if getattr(memory, "flow_style", False):
        return _insert_in_braces(text, memory, f"{name}: {value}")
    if isinstance(memory, yaml.MappingNode):
        indent = memory.value[0][0].start_mark.column
    else:  # nothing, or a word for nothing
        indent = key.start_mark.column + 2
        text = text[: memory.start_mark.index] + text[memory.end_mark.index :]
    line_end = text.find("\n", key.end_mark.index) + 1
    head, tail = (text[:line_end], text[line_end:]) if line_end else (text + newline, "")
    return f"{head}{' ' * indent}{name}: {value}{_MARKER}{newline}{tail}"


def _find_entry(node: Any, name: str) -> tuple[Any, Any]:
    """Return the key and value nodes of a mapping's last entry of that name, which is the one that holds."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next(((key, value) for key, value in reversed(pairs) if key.value == name), (None, None))


def _insert_in_braces(text: str, node: Any, entry: str) -> str:
    inside = text.index("{", node.start_mark.index) + 1
    return f"{text[:inside]}{entry}{', ' * bool(node.value)}{text[inside:]}"
