"""Tools, each a schema and a function of a backend and arguments. This module needs no MCP library."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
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

# What a tool does to the store, as MCP's annotations. Their defaults are left out, to save bytes.
READS = {"readOnlyHint": True, "openWorldHint": False}
ADDS = {"destructiveHint": False, "openWorldHint": False}
DESTROYS = {"destructiveHint": True, "openWorldHint": False}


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
    annotations: dict[str, bool]
    result_schema: dict[str, Any] | None = None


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
        self,
        *,
        instructions: str | None = None,
        prefix: str = "",
        explain: Callable[[Error], str] = format_error,
        lenient: bool = False,
    ) -> None:
        """`explain` formats an error. A `lenient` toolbox ignores unknown arguments, as some other servers do."""
        self.tools: dict[str, Tool] = {}
        self.resources: dict[str, Resource] = {}  # by URI
        self.instructions = instructions
        self._prefix, self._explain, self._lenient = prefix, explain, lenient

    def tool(
        self, annotations: dict[str, bool], description: str, /, *required: str, **arguments: dict[str, Any]
    ) -> Callable[[Function], Tool]:
        """Offer the function under its own name. Schemas are written by hand because every session pays for them."""

        def add(function: Function) -> Tool:
            name = self._prefix + function.__name__.rstrip("_")
            self.tools[name] = Tool(
                name, description, object_schema(*required, **arguments), function, annotations
            )
            return self.tools[name]

        return add

    def returns(self, result_schema: dict[str, Any]) -> Callable[[Tool], Tool]:
        """Give a tool a schema for its result."""

        def add(tool: Tool) -> Tool:
            self.tools[tool.name] = tool.replace(result_schema=result_schema)
            return self.tools[tool.name]

        return add

    def find(self, name: str) -> Tool:
        if name not in self.tools:
            raise BadInput(f"There is no tool {name[:80]!r}. The tools are {', '.join(self.tools)}.")
        return self.tools[name]

    def call(self, backend: Backend, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Run a tool. An expected failure is a result too, for the model to read."""
        try:
            tool = self.find(name)
            result = tool.function(backend, **self._validate_arguments(tool, arguments))
        except Error as error:
            return ToolResult(self._explain(error), failed=True)
        return ToolResult(result) if isinstance(result, str) else result

    def _validate_arguments(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments, coerced and checked. Models send null or "" for what they mean to leave out."""
        import jsonschema  # slow, and listing the tools does not need it

        known, given = tool.schema["properties"], {}
        for name, value in arguments.items():
            if name not in known and not self._lenient:
                raise BadInput(
                    f"{tool.name} has no argument {name!r}.{did_you_mean(name, list(known))} Leave it out."
                )
            if name in known and (value != "" or name in tool.schema.get("required", ())):
                given[name] = coerce(value, known[name])
        given = {name: value for name, value in given.items() if value is not None}
        problems = jsonschema.Draft202012Validator(tool.schema).iter_errors(given)
        if problem := next(problems, None):
            where = ".".join(map(str, problem.path)) or tool.name
            raise BadInput(f"{where}: {problem.message[:200]}. Correct it and call again.")
        return given


def coerce(value: Any, schema: dict[str, Any]) -> Any:
    """Return a model's argument in the schema's type, where its meaning is plain. Text is never changed.

    Models send JSON or a Python list in a string for any other type, one item for a list of one, and 2.0 for 2.
    """
    kind = schema.get("type", "string")
    if isinstance(value, str) and kind != "string":
        decoded = _decode(value)
        if kind != "array" or isinstance(decoded, list | None):
            value = decoded
    # A client that knows the schema may have made a list of one from that string.
    if kind == "array" and isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        inner = _decode(value[0])
        if inner and isinstance(inner, list) and all(isinstance(item, str) for item in inner):
            value = inner
    if kind == "array" and value is not None:
        return [coerce(item, schema["items"]) for item in (value if isinstance(value, list) else [value])]
    if kind == "object" and isinstance(value, dict):
        return {name: coerce(item, schema["properties"].get(name, {})) for name, item in value.items()}
    return int(value) if kind == "integer" and isinstance(value, float) and value.is_integer() else value


def _decode(text: str) -> Any:
    """Return the value that the text spells in JSON or as a Python list, or else the text."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    if re.match(r"""\s*\[\s*['"]""", text):
        with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError, OverflowError):
            return ast.literal_eval(text.strip())
    return text


def object_schema(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def enum_schema(*choices: str) -> dict[str, Any]:
    return {**TEXT, "enum": list(choices)}
