"""Calling nafuda's MCP tools through the official client."""

import json
import subprocess

import anyio
from mcp import Client

from nafuda.backend.connection import connect
from nafuda.base.environment import CallerHints
from nafuda.mcp import server
from nafuda.mcp.tools import TOOLBOX
from tests.support.project import NAFUDA


def call(project, agent, tool, /, **arguments):
    """The text of one call in this process, and whether it failed."""

    async def ask(backend):
        async with Client(server.build(TOOLBOX, lambda *_: backend)) as client:
            result = await client.call_tool(tool, arguments)
        return result.content[0].text, result.is_error

    with connect(str(project.root), hints=CallerHints(named=agent, in_client=True)) as backend:
        return anyio.run(ask, backend)


class Stdio:
    """`nafuda mcp` in a process of its own, spoken to as an older client does."""

    def __init__(self, project, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([NAFUDA, "mcp", *arguments], cwd=project.root, **pipes)
        client = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send({"method": "notifications/initialized"})

    def request(self, method, **params):
        self._send({"id": 1, "method": method, "params": params})
        return json.loads(self._process.stdout.readline())["result"]

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        return result["content"][0]["text"], result.get("isError", False)

    def _send(self, message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=20)
