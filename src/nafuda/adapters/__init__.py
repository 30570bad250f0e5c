"""nafuda behind other tools' memory interfaces.

`anthropic` and `langgraph` are classes for Python libraries, `mcp_memory` and `lorekit` emulate MCP servers, and
`hermes` is a plugin for that agent. `records` stores their data as notes.

The names in `__all__` are the public interface. Each loads its library on first use, and is made from what
`nafuda.open` returns:

    with nafuda.open("path/to/project", agent="backend") as me:
        graph = builder.compile(store=LangGraphStore(me))
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nafuda.adapters.anthropic import AnthropicMemoryTool, AsyncAnthropicMemoryTool
    from nafuda.adapters.langgraph import LangGraphStore

__all__ = ["AnthropicMemoryTool", "AsyncAnthropicMemoryTool", "LangGraphStore"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nafuda.adapters' has no attribute {name!r}")
    extra = "langgraph" if name == "LangGraphStore" else "anthropic"
    try:
        return getattr(import_module(f"{__name__}.{extra}"), name)
    except ImportError as error:
        raise ImportError(
            f"{name} needs nafuda's `{extra}` extra ({error}). Install nafuda[{extra}]."
        ) from error


def __dir__() -> list[str]:
    return __all__
