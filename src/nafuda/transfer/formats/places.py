"""Where a note holds, and what it cites, as the formats that know of repositories spell them."""

from pathlib import PureWindowsPath

from nafuda.base.errors import BadInput
from nafuda.transfer.records import CitationEntry

_LEVELS = {"global": "global", "project": "project", "repo": "project", "branch": "branch"}


def address(level: str, value: str, where: str) -> tuple[str, str | None]:
    """Our address and branch for a level and its value, such as "branch" and "acme/shop::main".

    A level that we do not know may be narrower than the project, so it stays with the agent.
    """
    at = _LEVELS.get(level.strip().lower(), "agent")
    branch = value.partition("::")[2].strip() if at == "branch" else None
    if branch == "":
        raise BadInput(f"{where}: {value[:80]!r} names no branch. Write it as repository::branch.")
    return at, branch


def cited(path: str, first: int | None = None, last: int | None = None) -> tuple[CitationEntry, ...]:
    """The citation, unless its path leads out of a repository or its lines make no range."""
    parsed = PureWindowsPath(path)  # which knows both kinds of slash, and drives
    outside = parsed.anchor or ".." in parsed.parts or path.startswith("~") or "://" in path
    if not parsed.parts or outside or (first is not None and not 0 < first <= (last or first)):
        return ()
    return (CitationEntry(parsed.as_posix(), first, first and (last or first)),)
