"""Anthropic's memory tool, for the SDK's tool runner. The work is done by `anthropic_operations`."""

from collections.abc import Callable
from typing import Any

from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import BetaCacheControlEphemeralParam
from anyio.to_thread import run_sync
from jsonschema import Draft202012Validator

from nafuda.adapters import anthropic_operations, records
from nafuda.api import Nafuda
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.mcp.toolbox import NUMBER, TEXT, coerce
from nafuda.memory import render
from nafuda.memory.shelves import ShelfFull

_RANGE = {"type": "array", "items": NUMBER}
# command: its operation, and the schema of each argument. The SDK passes on whatever the model sent.
_COMMANDS: dict[str, tuple[Callable[..., str], dict[str, dict[str, Any]]]] = {
    "view": (anthropic_operations.view, {"path": TEXT, "view_range": _RANGE}),
    "create": (anthropic_operations.create, {"path": TEXT, "file_text": TEXT}),
    "str_replace": (anthropic_operations.str_replace, {"path": TEXT, "old_str": TEXT, "new_str": TEXT}),
    "insert": (anthropic_operations.insert, {"path": TEXT, "insert_line": NUMBER, "insert_text": TEXT}),
    "delete": (anthropic_operations.delete, {"path": TEXT}),
    "rename": (anthropic_operations.rename, {"old_path": TEXT, "new_path": TEXT}),
}
_DEFAULTS = {"view_range": None, "new_str": ""}
_TYPE_NAMES = {"string": "a string", "integer": "an integer", "array": "a list of two integers"}


class AnthropicMemoryTool(BetaAbstractMemoryTool):
    """The memory tool, with each file a note of the agent that `me` acts as. Give it to a tool runner."""

    def __init__(self, me: Nafuda, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        super().__init__(cache_control=cache_control)
        self._backend = records.backend_of(me)

    def execute(self, command: Any) -> str:
        _validate_command(command)
        return str(super().execute(command))

    def _run(self, command: Any) -> str:
        return _perform(self._backend, command)

    view = create = str_replace = insert = delete = rename = _run

    def clear_all_memory(self) -> str:
        return anthropic_operations.clear(self._backend)


class AsyncAnthropicMemoryTool(BetaAsyncAbstractMemoryTool):
    """The memory tool for the async client. The store is used from a worker thread."""

    def __init__(self, me: Nafuda, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        super().__init__(cache_control=cache_control)
        self._backend = records.backend_of(me)

    async def execute(self, command: Any) -> str:
        _validate_command(command)
        return str(await super().execute(command))

    async def _run(self, command: Any) -> str:
        return await run_sync(_perform, self._backend, command)

    view = create = str_replace = insert = delete = rename = _run

    async def clear_all_memory(self) -> str:
        return await run_sync(anthropic_operations.clear, self._backend)


def _validate_command(command: Any) -> None:
    if str(getattr(command, "command", None)) not in _COMMANDS:
        raise ToolError(f"Error: Unknown command. Use one of {', '.join(_COMMANDS)}.")


def _perform(backend: Backend, command: Any) -> str:
    operation, arguments = _COMMANDS[command.command]
    try:
        return operation(backend, *(_get_argument(command, *argument) for argument in arguments.items()))
    except ShelfFull as full:
        raise ToolError(f"Error: {full}\n{render.lines(full.notes)}") from full
    except Error as error:
        raise ToolError(str(error)) from error


def _get_argument(command: Any, name: str, schema: dict[str, Any]) -> Any:
    value = coerce(getattr(command, name, None), schema)
    if value is None and name in _DEFAULTS:
        return _DEFAULTS[name]
    if not Draft202012Validator(schema).is_valid(value):
        expected = _TYPE_NAMES[schema["type"]]
        raise ToolError(f"Error: `{name}` must be {expected} for the {command.command} command.")
    return value
