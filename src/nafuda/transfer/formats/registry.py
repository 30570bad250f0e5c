"""Every format by name. A module is imported only when it is needed."""

from importlib import import_module
from typing import cast

from nafuda.base.errors import BadInput
from nafuda.base.text import did_you_mean
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.protocol import Format, Writable

# In the order of detection: the surest signs come first.
FORMATS = {
    "nafuda": "native",
    "aipass": "aipass",
    "hermes": "hermes",
    "mem": "mem",
    "cogx": "cogx",
    "omp-2.0": "omp_2_0",
    "omp-0.6": "omp_0_6",
    "letta": "letta",
    "copilot": "copilot",
    "mcp-memory": "mcp_memory",
    "agent-memory": "agent_memory",
    "lorekit": "lorekit",
    "graphiti": "graphiti",
    "langgraph": "langgraph",
    "mem0": "mem0",
    "notes": "notes",
    "claude-memory": "claude_memory",
    "agents-md": "agents_md",
    "anthropic-memory": "anthropic_memory",
}


def _format_of(source: Source) -> str | None:
    return next((name for name in FORMATS if reader(name).detect(source)), None)


def reader(name: str) -> Format:
    if name not in FORMATS:
        raise BadInput(
            f"{name[:40]!r} is not a format.{did_you_mean(name, list(FORMATS))} "
            f"The formats are {', '.join(sorted(FORMATS))}."
        )
    return cast(Format, import_module(f"nafuda.transfer.formats.{FORMATS[name]}"))


def writer(name: str) -> Writable:
    module = reader(name)
    if not isinstance(module, Writable):
        writable = sorted(other for other in FORMATS if isinstance(reader(other), Writable))
        raise BadInput(f"{name} can only be imported. Export as one of {', '.join(writable)}.")
    return module


def detect(source: Source) -> str:
    if name := _format_of(source):
        return name
    within = [(child, _format_of(child)) for child in source.children("[!.]*", most=20)]
    if known := [f"{child.where} ({name})" for child, name in within if name]:
        raise BadInput(f"{source.where} is no export itself. Import what it holds: {', '.join(known)}.")
    raise BadInput(
        f"{source.where} is in no format that nafuda recognises. "
        f"Name one with --format: {', '.join(sorted(FORMATS))}."
    )
