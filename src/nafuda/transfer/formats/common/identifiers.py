"""Other tools' ids and keys, made unique enough to share a store, and names that are safe for files."""

import re
from urllib.parse import quote

from nafuda.base.text import digest
from nafuda.transfer.formats.lookup import Lookup
from nafuda.transfer.records import NoteEntry

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ULID = re.compile(r"[0-7][0-9A-HJKMNP-TV-Z]{25}")
_OURS = re.compile(r"n[0-9a-hjkmnp-tv-z]{11}|(agent-memory|cogx|mem|mem0|omp)(/[^:]*)?:.+")


def global_id(local: str, *space: str) -> str:
    """An id that means the same everywhere. One such as "ep_1" is put in its space: "mem:ep_1"."""
    if UUID.fullmatch(local) or _ULID.fullmatch(local) or _OURS.fullmatch(local):
        return local
    return _prefix(space) + local


def local_id(id: str | None, *space: str) -> str:
    """What `global_id` was given, if the id came from this space."""
    return (id or "").removeprefix(_prefix(space))


def _prefix(space: tuple[str, ...]) -> str:
    return "/".join(quote(part, safe="", errors="replace") for part in space if part) + ":"


def slug(text: str, length: int = 24) -> str:
    """Lower-case words of any script, joined by hyphens."""
    return "-".join(re.findall(r"[^\W_]+", text[:500].lower()))[:length].rstrip("-")


def topic_key(topic: str, text: str) -> str | None:
    """A key for one of many notes on a topic. It shows the topic in the briefing and supersedes nothing."""
    return f"{slug(topic)}-{digest(topic + text)[:8]}" if slug(topic) else None


def with_free_key(entry: NoteEntry, owner: str, taken: Lookup) -> NoteEntry:
    """The entry, with a longer key if another scope, namespace or project uses its key on the same shelf.

    The source kept the two apart, so neither may supersede the other here.
    """
    if not entry.key or taken.claim((entry.at, entry.branch, entry.agent, entry.key.casefold()), owner):
        return entry
    return entry.replace(key=f"{entry.key}-{digest(owner)[:6]}")


def file_stem(key: str, folder: str, taken: Lookup, id: str) -> str:
    """A plain ASCII name for a record's file, which no other record in the folder has."""
    stem = "-".join(re.findall(r"[a-z0-9]+", key.lower()))[:80].rstrip("-") or "entry"
    return stem if taken.claim((folder.lower(), stem), id) else f"{stem}-{digest(id)[:12]}"
