"""Adding nafuda's entries to a client's settings, and taking them out again, as values and as text.

Entries are a small tree with the shape of the settings. Only its paths are visited, and at each, nafuda's
entry is known by its name or its command. So nothing of the person's is touched, even under the same name.
"""

import json
import os
import re
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from nafuda.base import toml
from nafuda.base.errors import BadInput
from nafuda.base.files import decode
from nafuda.clients import jsonc
from nafuda.clients.common import text_at
from nafuda.clients.protocol import SERVER

LIMIT = 64 * 2**20  # Claude Code keeps its history beside the user's MCP servers
_OWN_COMMAND = re.compile(r"nafuda'? hook \w+ --via ")
_OWN_TABLE = re.compile(r"(?:^\r?\n)?^\[\w+\.nafuda\]\r?\n(?:\w.*\n?)*", re.MULTILINE)
_BOM = "\ufeff"


def read(path: str) -> str | None:
    """The file exactly as it is, or None if there is none."""
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path) or os.path.getsize(path) > LIMIT:
        raise BadInput(f"{path} is not a settings file of at most {LIMIT:,} bytes. Move it away.")
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    if decode(data, path) and (b"\0" in data or data[0] >= 0xFE):
        raise BadInput(f"{path} is in UTF-16, which its client cannot read. Save it as UTF-8.")
    return data.decode("utf-8", "ignore")


def parse(path: str, text: str) -> dict[str, Any]:
    text = text.removeprefix(_BOM)
    try:
        loads = toml.loads if path.endswith(".toml") else jsonc.loads
        value = loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise _malformed(path, *_fault(error)) from None
    except toml.TomlError as error:
        raise _malformed(path, error.line, str(error)) from None
    except (RecursionError, ValueError):
        raise _malformed(path, 1, "It is nested too deeply, or a number is too long") from None
    if not isinstance(value, dict):
        raise _malformed(path, 1, "Settings are an object in braces")
    return value


def _fault(error: json.JSONDecodeError) -> tuple[int, str]:
    before = error.doc[: error.pos].rstrip()
    if before.endswith(",") and error.doc[error.pos : error.pos + 1] in ("}", "]"):
        return before.count("\n") + 1, f"No comma may come before the bracket on line {error.lineno}"
    return error.lineno, error.msg


def _malformed(path: str, line: int, cause: str) -> BadInput:
    return BadInput(f"{path}, line {line}: {cause}. Nothing was changed. Fix the file and try again.")


def with_entries(path: str, text: str | None, entries: dict[str, Any] | str) -> str:
    if isinstance(entries, str):
        if not _is_own_file(text or "", entries):
            raise BadInput(
                f"{path} was not written by nafuda. Nothing was changed. Move it away, and try again."
            )
        return entries
    return _edited(path, text or "", entries, adding=True)


def without_entries(path: str, text: str, entries: dict[str, Any] | str) -> str:
    """The rest of the text: nothing, if the file is all nafuda's."""
    if isinstance(entries, str):
        return "" if _is_own_file(text, entries) else text
    return _edited(path, text, entries, adding=False)


def _is_own_file(text: str, ours: str) -> bool:
    """Its first words say who wrote it."""
    return not text.strip() or ours.partition(",")[0] in text


def added(settings: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    settings = deepcopy(settings)
    _blend(settings, entries, adding=True, where="the settings given")
    return settings


def _edited(path: str, text: str, entries: dict[str, Any], adding: bool) -> str:
    old = parse(path, text)
    new = deepcopy(old)
    _blend(new, entries, adding, path)
    if new == old:
        return text
    mark, text = _BOM if text.startswith(_BOM) else "", text.removeprefix(_BOM)
    if not path.endswith(".toml"):
        return mark + jsonc.rewrite(text if text.strip() else "{}\n", new)
    for edited in _toml_edits(path, text, entries, adding):
        with suppress(toml.TomlError):
            if toml.loads(edited) == new:
                return mark + edited
    raise BadInput(
        f"{path} is laid out so that nafuda's entry would disturb the rest. Nothing was changed. "
        "Give each MCP server a table of its own, as in [mcp_servers.NAME], and try again."
    )


def _toml_edits(path: str, text: str, entries: dict[str, Any], adding: bool) -> Iterator[str]:
    """A table at the end comes first: beside a dotted key, tomlkit's table takes in the keys that follow it."""
    import tomlkit

    rest = _OWN_TABLE.sub("", text)
    ours = "\n" * bool(rest) + tomlkit.dumps(entries) if adding else ""
    yield rest + (ours.replace("\n", "\r\n") if "\r\n" in text else ours)
    document = tomlkit.parse(text)
    _blend(document, entries, adding, path)
    yield tomlkit.dumps(document)


def _blend(table: MutableMapping[str, Any], entries: dict[str, Any], adding: bool, where: str) -> None:
    for key, ours in entries.items():
        found = table.get(key)
        if key == SERVER:
            if not adding:
                table.pop(key, None)
            elif found != ours:
                table[key] = ours
        elif found is None:
            if adding:
                table[key] = deepcopy(ours)
        elif not isinstance(found, type(ours)):
            shape = "a list" if isinstance(ours, list) else "an object"
            raise BadInput(f'{where}: "{key}" should be {shape}. Nothing was changed. Fix it and try again.')
        elif found or adding:
            if isinstance(ours, list):
                table[key] = _blended_list(found, ours, adding)
            else:
                _blend(found, ours, adding, where)
            if not table[key]:
                del table[key]


def _blended_list(found: list[Any], ours: list[Any], adding: bool) -> list[Any]:
    """An entry that is already right keeps its place, which is part of what Codex records of a hook."""
    kept = []
    for item in found:
        handlers = _handlers(item)
        theirs = [handler for handler in handlers if not _is_own(handler)]
        if item in ours:
            kept += [item] if adding and item not in kept else []
        elif theirs == handlers:
            kept.append(item)
        elif theirs:
            kept.append({**item, "hooks": theirs})
    return kept + [item for item in ours if adding and item not in kept]


def _handlers(group: Any) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def _is_own(handler: Any) -> bool:
    return bool(_OWN_COMMAND.search(text_at(handler, "command")))


def own_hooks(hooks: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    """The event, the place ("group:handler"), the group and the handler of each of nafuda's hooks."""
    for event, groups in hooks.items():
        for i, group in enumerate(groups if isinstance(groups, list) else []):
            for j, handler in enumerate(_handlers(group)):
                if _is_own(handler):
                    yield event, f"{i}:{j}", group, handler
