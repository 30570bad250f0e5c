"""Tools, each a schema and a function of a backend and arguments. This module needs no MCP library."""

from collections.abc import Callable
from typing import Any

from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput, Error
from nafuda.base.record import Record
from nafuda.base.text import did_you_mean
from nafuda.memory import render
from nafuda.memory.shelves import ShelfFull

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
NUMBER = {"type": "integer"}
FLAG = {"type": "boolean"}


class ToolResult(Record):
    text: str
    structured: dict[str, Any] | None = None
    failed: bool = False


Function = Callable[..., str | ToolResult]


class Tool(Record):
    name: str
    description: str
    schema: dict[str, Any]
    function: Function
    result_schema: dict[str, Any] | None = None
    hints: dict[str, bool] | None = None  # MCP's annotations


class Resource(Record):
    """A JSON document that a client can read."""

    name: str
    read: Callable[[Backend], str]


def format_error(error: Error) -> str:
    """Return an error as a tool's result. A full shelf is listed, so that the agent can choose what to drop."""
    shelf = f"\n{render.lines(error.notes)}" if isinstance(error, ShelfFull) else ""
    return f"{error.code}: {error}{shelf}"


class Toolbox:
    """The tools and resources of one MCP server."""

    def __init__(
        self, *, prefix: str = "", explain: Callable[[Error], str] = format_error, lenient: bool = False
    ) -> None:
        """`explain` formats an error. A `lenient` toolbox ignores unknown arguments, as some other servers do."""
        self.tools: dict[str, Tool] = {}
        self.resources: dict[str, Resource] = {}  # by URI
        self._prefix, self._explain, self._lenient = prefix, explain, lenient

    def tool(
        self, description: str, /, *required: str, **arguments: dict[str, Any]
    ) -> Callable[[Function], Tool]:
        """Offer the function under its own name. Schemas are written by hand because every session pays for them."""

        def add(function: Function) -> Tool:
            name = self._prefix + function.__name__.rstrip("_")
            self.tools[name] = Tool(name, description, object_schema(*required, **arguments), function)
            return self.tools[name]

        return add

    def describe(self, result_schema: dict[str, Any], **hints: bool) -> Callable[[Tool], Tool]:
        """Give a tool a schema for its result, and MCP's annotations."""

        def add(tool: Tool) -> Tool:
            self.tools[tool.name] = tool.replace(result_schema=result_schema, hints=hints)
            return self.tools[tool.name]

        return add

    def call(self, backend: Backend, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Run a tool. An expected failure is a result too, for the model to read."""
        try:
            if not (tool := self.tools.get(name)):
                raise BadInput(f"There is no tool {name[:80]!r}. The tools are {', '.join(self.tools)}.")
            result = tool.function(backend, **self._validate_arguments(tool, arguments))
        except Error as error:
            return ToolResult(self._explain(error), failed=True)
        return ToolResult(result) if isinstance(result, str) else result

    def _validate_arguments(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments, normalized and checked against the schema.

        Models send null or "" for what they mean to leave out, and one item for a list of one.
        """
        import jsonschema  # slow, and listing the tools does not need it

        known, given = tool.schema["properties"], {}
        for name, value in arguments.items():
            if name not in known and not self._lenient:
                raise BadInput(
                    f"{tool.name} has no argument {name!r}.{did_you_mean(name, list(known))} Leave it out."
                )
            if (
                name in known
                and value is not None
                and (value != "" or name in tool.schema.get("required", ()))
            ):
                if isinstance(value, float) and value.is_integer() and known[name].get("type") == "integer":
                    value = int(value)  # the schema allows 2.0, which is how some clients send every number
                is_lone = known[name].get("type") == "array" and not isinstance(value, list)
                given[name] = [value] if is_lone else value
        problems = jsonschema.Draft202012Validator(tool.schema).iter_errors(given)
        if problem := next(problems, None):
            where = ".".join(map(str, problem.path)) or tool.name
            raise BadInput(f"{where}: {problem.message[:200]}. Correct it and call again.")
        return given


def object_schema(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def enum_schema(*choices: str) -> dict[str, Any]:
    return {**TEXT, "enum": list(choices)}
