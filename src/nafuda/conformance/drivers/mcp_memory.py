"""The MCP reference memory server, with a record as an entity that has one observation."""

import atexit
import os
import shutil
from contextlib import ExitStack
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from nafuda.conformance.driver import Json

_PROGRAM = "mcp-server-memory"


class Store:
    def __init__(self, folder: str) -> None:
        if not shutil.which(_PROGRAM):
            raise SystemExit(f"{_PROGRAM} is not on PATH; npm has it as @modelcontextprotocol/server-memory")
        server = StdioServerParameters(
            command=_PROGRAM, env={"MEMORY_FILE_PATH": os.path.join(folder, "memory.jsonl")}
        )
        running = ExitStack()
        atexit.register(running.close)
        self._portal = running.enter_context(start_blocking_portal())
        self._client = running.enter_context(self._portal.wrap_async_context_manager(Client(server)))

    def describe(self) -> Json:
        return {"name": "MCP reference memory server", "offers": []}

    def write(self, record: Json) -> bool:
        entity = {"name": record["key"], "entityType": "record", "observations": [record["body"]]}
        return bool(self._call("create_entities", entities=[entity]))

    def read(self, key: str) -> Json | None:
        return next(map(_record, self._call("open_nodes", names=[key])), None)

    def live(self) -> list[Json]:
        return list(map(_record, self._call("read_graph")))

    def _call(self, tool: str, **arguments: Any) -> list[Json]:
        result = self._portal.call(self._client.call_tool, tool, arguments)
        if result.is_error:
            raise RuntimeError(getattr(result.content[0], "text", tool))
        return list(result.structured_content["entities"])


def _record(entity: Json) -> Json:
    return {"key": entity["name"], "body": entity["observations"][0]}
