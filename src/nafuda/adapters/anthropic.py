"""A back end for Anthropic's memory tool."""

from collections.abc import Callable
from typing import Any

from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types.beta import BetaCacheControlEphemeralParam
from anyio.to_thread import run_sync

from nafuda.adapters import memory_files
from nafuda.adapters.common import link_of
from nafuda.api import Nafuda
from nafuda.backend.base import Backend
from nafuda.base.errors import Error
from nafuda.memory import render
from nafuda.memory.shelves import ShelfFull

# command: its operation, and the type of each argument. The SDK passes on whatever the model sent.
_COMMANDS: dict[str, tuple[Callable[..., str], dict[str, type]]] = {
    "view": (memory_files.view, {"path": str, "view_range": list}),
    "create": (memory_files.create, {"path": str, "file_text": str}),
    "str_replace": (memory_files.str_replace, {"path": str, "old_str": str, "new_str": str}),
    "insert": (memory_files.insert, {"path": str, "insert_line": int, "insert_text": str}),
    "delete": (memory_files.delete, {"path": str}),
    "rename": (memory_files.rename, {"old_path": str, "new_path": str}),
}
_WANTED = {str: "a string", int: "an integer", list: "a list of two integers"}


class AnthropicMemoryTool(BetaAbstractMemoryTool):
    """The memory tool, with each file a note of the agent that `me` acts as. Give it to a tool runner."""

    def __init__(self, me: Nafuda, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        super().__init__(cache_control=cache_control)
        self._backend = link_of(me)

    def execute(self, command: Any) -> str:
        _require_known(command)
        return str(super().execute(command))

    def _answer(self, command: Any) -> str:
        return _perform(self._backend, command)

    view = create = str_replace = insert = delete = rename = _answer

    def clear_all_memory(self) -> str:
        return memory_files.clear(self._backend)


class AsyncAnthropicMemoryTool(BetaAsyncAbstractMemoryTool):
    """The same for the async client. The store is used from a worker thread."""

    def __init__(self, me: Nafuda, *, cache_control: BetaCacheControlEphemeralParam | None = None) -> None:
        super().__init__(cache_control=cache_control)
        self._backend = link_of(me)

    async def execute(self, command: Any) -> str:
        _require_known(command)
        return str(await super().execute(command))

    async def _answer(self, command: Any) -> str:
        return await run_sync(_perform, self._backend, command)

    view = create = str_replace = insert = delete = rename = _answer

    async def clear_all_memory(self) -> str:
        return await run_sync(memory_files.clear, self._backend)


def _require_known(command: Any) -> None:
    if str(getattr(command, "command", None)) not in _COMMANDS:
        raise ToolError(f"Error: Unknown command. Use one of {', '.join(_COMMANDS)}.")


def _perform(backend: Backend, command: Any) -> str:
    operation, arguments = _COMMANDS[command.command]
    try:
        return operation(backend, *(_argument(command, name, kind) for name, kind in arguments.items()))
    except ShelfFull as full:
        raise ToolError(f"Error: {full}\n{render.lines(full.notes)}") from full
    except Error as error:
        raise ToolError(str(error)) from error


def _argument(command: Any, name: str, kind: type) -> Any:
    value = getattr(command, name, None)
    if kind is list and (value is None or (type(value) is list and all(type(n) is int for n in value))):
        return value
    if kind is list or type(value) is not kind:
        raise ToolError(f"Error: `{name}` must be {_WANTED[kind]} for the {command.command} command.")
    return value
