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
from nafuda.clients.protocol import BYTE_ORDER_MARK, COMMENTS, SERVER, STATUS_LINE

MAX_FILE_BYTES = 64 * 2**20  # Claude Code keeps its history beside the user's MCP servers
_OWN_COMMAND = re.compile(r"nafuda'? hook \w+ --via ")
_OWN_STATUS_COMMAND = re.compile(
    r"(?:/[\w@%+=:,./-]*/nafuda|'[^']*/nafuda'|(?:\S+|'[^']*') -P -m nafuda|sh -c 'nafuda_at=[^']*' nafuda) statusline"
)
_OWN_TABLE = re.compile(r"(?:^\r?\n)?^\[\w+\.nafuda\]\r?\n(?:\w.*\n?)*", re.MULTILINE)
_BOM = "\ufeff"


def read(path: str) -> str | None:
    """Return the file's text with its line ends and byte order mark, or None if there is no file."""
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is not a settings file of at most {MAX_FILE_BYTES:,} bytes. Move it away.")
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    if decode(data, path) and (b"\0" in data or data[0] >= 0xFE):
        raise BadInput(f"{path} is in UTF-16, which its client cannot read. Save it as UTF-8.")
    return data.decode("utf-8", "ignore")


def parse(path: str, text: str) -> dict[str, Any]:
    """Return the settings in a JSON or TOML file's text, or raise BadInput with the line."""
    text = text.removeprefix(_BOM)
    try:
        value = toml.loads(text) if path.endswith(".toml") else jsonc.loads(text if text.strip() else "{}")
    except json.JSONDecodeError as error:
        raise _malformed(path, *_describe_json_error(error)) from None
    except toml.TomlError as error:
        raise _malformed(path, error.line, str(error)) from None
    except (RecursionError, ValueError):
        raise _malformed(path, 1, "It is nested too deeply, or a number is too long") from None
    if not isinstance(value, dict):
        raise _malformed(path, 1, "Settings are an object in braces")
    return value


def list_extensions(text: str) -> list[str]:
    """Return what a JSON file has that `parse` takes, and strict JSON does not."""
    found = {COMMENTS: jsonc.has_comments(text), BYTE_ORDER_MARK: text.startswith(_BOM)}
    return [name for name in found if found[name]]


def _describe_json_error(error: json.JSONDecodeError) -> tuple[int, str]:
    before = error.doc[: error.pos].rstrip()
    if before.endswith(",") and error.doc[error.pos : error.pos + 1] in ("}", "]"):
        return before.count("\n") + 1, f"No comma may come before the bracket on line {error.lineno}"
    return error.lineno, error.msg


def _malformed(path: str, line: int, cause: str) -> BadInput:
    return BadInput(f"{path}, line {line}: {cause}. Nothing was changed. Fix the file and try again.")


def with_entries(path: str, text: str | None, entries: dict[str, Any] | str) -> str:
    """Return the file's text with nafuda's entries added or brought up to date."""
    if isinstance(entries, str):
        if not _is_own_file(text or "", entries):
            raise BadInput(
                f"{path} was not written by nafuda. Nothing was changed. Move it away, and try again."
            )
        return entries
    return _edit(path, text or "", entries, adding=True)


def without_entries(path: str, text: str, entries: dict[str, Any] | str) -> str:
    """Return the file's text without nafuda's entries: nothing, if the whole file is nafuda's."""
    if isinstance(entries, str):
        return "" if _is_own_file(text, entries) else text
    return _edit(path, text, entries, adding=False)


def with_value(path: str, text: str, name: str, value: object) -> str:
    """Return a JSON file's text with one setting changed, or with None removed."""
    values = parse(path, text) | {name: value}
    if value is None:
        del values[name]
    return _rewrite_json(text, values)


def _is_own_file(text: str, ours: str) -> bool:
    """Return whether the file is empty, or has the opening words by which nafuda signs it."""
    return not text.strip() or ours.partition(",")[0] in text


def merge_entries(settings: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of parsed settings with nafuda's entries added."""
    settings = deepcopy(settings)
    _apply_entries(settings, entries, adding=True, where="the settings given")
    return settings


def _edit(path: str, text: str, entries: dict[str, Any], adding: bool) -> str:
    old = parse(path, text)
    new = deepcopy(old)
    _apply_entries(new, entries, adding, path)
    if new == old:
        return text
    if not path.endswith(".toml"):
        return _rewrite_json(text, new)
    bom, text = _split_bom(text)
    for edited in _toml_edits(path, text, entries, adding):
        with suppress(toml.TomlError):
            if toml.loads(edited) == new:
                return bom + edited
    raise BadInput(
        f"{path} is laid out so that nafuda's entry would disturb the rest. Nothing was changed. "
        "Give each MCP server a table of its own, as in [mcp_servers.NAME], and try again."
    )


def _rewrite_json(text: str, values: dict[str, Any]) -> str:
    bom, text = _split_bom(text)
    return bom + jsonc.rewrite(text if text.strip() else "{}\n", values)


def _split_bom(text: str) -> tuple[str, str]:
    return _BOM if text.startswith(_BOM) else "", text.removeprefix(_BOM)


def _toml_edits(path: str, text: str, entries: dict[str, Any], adding: bool) -> Iterator[str]:
    """Yield ways to edit the text, safest first.

    A table at the end comes first: beside a dotted key, tomlkit's table takes in the keys that follow it.
    """
    import tomlkit  # slow to import

    rest = _OWN_TABLE.sub("", text)
    ours = "\n" * bool(rest) + tomlkit.dumps(entries) if adding else ""
    yield rest + (ours.replace("\n", "\r\n") if "\r\n" in text else ours)
    document = tomlkit.parse(text)
    _apply_entries(document, entries, adding, path)
    yield tomlkit.dumps(document)


def _apply_entries(
    table: MutableMapping[str, Any], entries: dict[str, Any], adding: bool, where: str
) -> None:
    """Add the entries to the table in place, or remove them and any table that this leaves empty."""
    for key, ours in entries.items():
        existing = table.get(key)
        if key == SERVER:
            if not adding:
                table.pop(key, None)
            elif existing != ours:
                table[key] = ours
        elif key == STATUS_LINE and existing is not None:
            if is_own_status_line(existing) and adding:
                existing.update(ours)
            elif is_own_status_line(existing):
                del table[key]
        elif existing is None:
            if adding:
                table[key] = deepcopy(ours)
        elif not isinstance(existing, type(ours)):
            shape = "a list" if isinstance(ours, list) else "an object"
            raise BadInput(f'{where}: "{key}" should be {shape}. Nothing was changed. Fix it and try again.')
        elif existing or adding:
            if isinstance(ours, list):
                table[key] = _apply_to_list(existing, ours, adding)
            else:
                _apply_entries(existing, ours, adding, where)
            if not table[key]:
                del table[key]


def _apply_to_list(existing: list[Any], ours: list[Any], adding: bool) -> list[Any]:
    """Return the list with our items added or removed.

    An item that is already right keeps its position, which is part of what Codex records of a hook.
    """
    kept = []
    for item in existing:
        handlers = _handlers(item)
        theirs = [handler for handler in handlers if not _is_own_hook(handler)]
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


def _is_own_hook(handler: Any) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    return isinstance(command, str) and bool(_OWN_COMMAND.search(command))


def is_own_status_line(entry: Any) -> bool:
    """Return whether `init` wrote this entry. A command of the person's that calls nafuda is theirs."""
    return isinstance(entry, dict) and bool(_OWN_STATUS_COMMAND.fullmatch(str(entry.get("command"))))


def own_hooks(hooks: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    """Yield the event, position ("group:handler"), group and handler of each of nafuda's hooks."""
    for event, groups in hooks.items():
        for i, group in enumerate(groups if isinstance(groups, list) else []):
            for j, handler in enumerate(_handlers(group)):
                if _is_own_hook(handler):
                    yield event, f"{i}:{j}", group, handler
