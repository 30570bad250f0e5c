"""The files in .nafuda/ that take effect on approval. Their paths are given from that folder."""

from __future__ import annotations

import os

from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.text import digest

FOLDER = ".nafuda"
CONFIG, RULES, PASSPORT = "config.toml", "rules.md", "passport.md"
LARGEST_FILE = 256 * 1024


def passport_of(agent: str) -> str:
    return f"agents/{agent}/{PASSPORT}"


def rules_of(agent: str) -> str:
    return f"agents/{agent}/{RULES}"


def shown(path: str) -> str:
    return f"{FOLDER}/{path}"


def needs_approval(path: str) -> bool:
    parts = path.lower().split("/")
    return parts in ([CONFIG], [RULES]) or (
        len(parts) == 3 and parts[0] == "agents" and parts[2] in (PASSPORT, RULES)
    )


def locate(root: str) -> dict[str, str]:
    """Where each file is in this checkout, whatever the letter case that it was saved in."""
    base = os.path.join(root, FOLDER)
    folders = ["", *(f"agents/{name}/" for name in _entries(f"{base}/agents") if not name.startswith("."))]
    paths = (folder + name for folder in folders for name in _entries(f"{base}/{folder}"))
    return {path.lower(): f"{base}/{path}" for path in paths if needs_approval(path)}


def read(root: str) -> dict[str, str]:
    return {path: read_text(file, LARGEST_FILE, shown(path)) for path, file in locate(root).items()}


def drift(root: str, approved_digests: dict[str, str]) -> list[str]:
    """The files that differ from their approved copies. A worktree with no .nafuda/ has none."""
    files = locate(root)
    paths = sorted(files.keys() | approved_digests.keys()) if files else []
    return [path for path in paths if _digest_of(files.get(path)) != approved_digests.get(path)]


def _digest_of(file: str | None) -> str | None:
    try:
        return digest(read_text(file, LARGEST_FILE)) if file else None
    except BadInput:
        return "unreadable"


def _entries(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
