"""Other tools' ids, keys, addresses and paths, made unique within a store and safe for file names."""

import re
from pathlib import PureWindowsPath
from urllib.parse import quote

from nafuda.base.errors import BadInput
from nafuda.base.text import digest
from nafuda.memory.writing import clean_text
from nafuda.store.disk_index import DiskIndex
from nafuda.store.notes import text_digest
from nafuda.transfer import sanitize
from nafuda.transfer.records import CitationEntry, NoteEntry

CONTENT_ORIGIN_PREFIX = "#"  # starts the origin of a note that its source gave no id
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ULID = re.compile(r"[0-7][0-9A-HJKMNP-TV-Z]{25}")
_NATIVE_OR_PREFIXED = re.compile(r"n[0-9a-hjkmnp-tv-z]{11}|(agent-memory|cogx|mem|mem0|omp)(/[^:]*)?:.+")
_ADDRESS_BY_LEVEL = {"global": "global", "project": "project", "repo": "project", "branch": "branch"}


def global_id(id: str, *namespace: str) -> str:
    """Return an id that means the same everywhere. One such as "ep_1" is given its namespace: "mem:ep_1"."""
    if UUID.fullmatch(id) or _ULID.fullmatch(id) or _NATIVE_OR_PREFIXED.fullmatch(id):
        return id
    return _prefix(namespace) + id


def local_id(id: str | None, *namespace: str) -> str:
    """Undo `global_id`, if the id came from this namespace."""
    return (id or "").removeprefix(_prefix(namespace))


def _prefix(namespace: tuple[str, ...]) -> str:
    return "/".join(quote(part, safe="", errors="replace") for part in namespace if part) + ":"


def slug(text: str) -> str:
    """Return the text's first words, of any script, in lower case and joined by hyphens."""
    return "-".join(re.findall(r"[^\W_]+", text[:500].lower()))[:24].rstrip("-")


def topic_key(topic: str, text: str) -> str | None:
    """Return a key for one of many notes on a topic, which shows the topic and supersedes nothing."""
    return f"{slug(topic)}-{digest(topic + text)[:8]}" if slug(topic) else None


def plain_origin(kind: str, key: str | None, text: str) -> str | None:
    """Return the origin under which an import stores a note that has no id, or None if it would store none."""
    try:
        return content_origin(kind, sanitize.key(key), None, None, clean_text(text)[0])
    except BadInput:
        return None


def content_origin(kind: str, key: str | None, about: str | None, occasion: object, text: str) -> str:
    return CONTENT_ORIGIN_PREFIX + digest(ascii((kind, key, about, occasion, text_digest(text))))


def with_unique_key(entry: NoteEntry, owner: str, keys: DiskIndex) -> NoteEntry:
    """Return the entry, with a longer key if another owner has its key on the same shelf.

    An owner is a scope, a namespace or a project that the source kept apart from the others, so their notes
    must not supersede each other here.
    """
    if not entry.key or keys.reserve((entry.at, entry.branch, entry.agent, entry.key.casefold()), owner):
        return entry
    return entry.replace(key=f"{entry.key}-{digest(owner)[:6]}")


def unique_file_stem(key: str, id: str, stems: DiskIndex, folder: str = "") -> str:
    """Return a plain ASCII name for a record's file, which no other record in the folder has."""
    stem = "-".join(re.findall(r"[a-z0-9]+", key.lower()))[:80].rstrip("-") or "entry"
    return stem if stems.reserve((folder.lower(), stem), id) else f"{stem}-{digest(id)[:12]}"


def parse_address(level: str, value: str, where: str) -> tuple[str, str | None]:
    """Return our address and branch for a level and its value, such as "branch" and "acme/shop::main".

    An unknown level may be narrower than the project, so its notes stay with the agent.
    """
    at = _ADDRESS_BY_LEVEL.get(level.strip().lower(), "agent")
    branch = value.partition("::")[2].strip() if at == "branch" else None
    if branch == "":
        raise BadInput(f"{where}: {value[:80]!r} names no branch. Write it as repository::branch.")
    return at, branch


def parse_citation(path: str, first: int | None = None, last: int | None = None) -> CitationEntry | None:
    """Return the citation, unless its path leads out of a repository or its lines make no range."""
    parsed = PureWindowsPath(path)  # which knows both kinds of slash, and drives
    is_outside = parsed.anchor or ".." in parsed.parts or path.startswith("~") or "://" in path
    if not parsed.parts or is_outside or (first is not None and not 0 < first <= (last or first)):
        return None
    return CitationEntry(parsed.as_posix(), first, first and (last or first))
