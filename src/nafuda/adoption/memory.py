"""A client's own memory of the project, as notes. They stay in the archive for as long as the client loads it."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from nafuda.adoption import operations, transcripts
from nafuda.adoption.steps import Findings, Project
from nafuda.backend.base import Backend
from nafuda.base import clock
from nafuda.base.text import one_line
from nafuda.base.words import parts
from nafuda.clients import CLIENTS, common, install, load, loading
from nafuda.clients.loading.files import MEMORY_INDEX, why_unreadable
from nafuda.memory.recall.eligibility import LOADED_BY
from nafuda.store.notes import LIVE
from nafuda.transfer.formats import claude_memory
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import NoteEntry, Skipped, TransferItem

_MIN_STATEMENT_WORDS = 4
_SWITCH = "autoMemoryEnabled"  # Claude Code's; no other client can switch off one project's memory


def find(project: Project, client: str) -> Findings:
    faults = {path: why_unreadable(path) for path in loading.load(client).memory_files(project.root)}
    yield from (Skipped(project.show(path), why) for path, why in faults.items() if why)
    if not (files := [path for path, why in faults.items() if not why]):
        return
    folder = os.path.dirname(files[0])
    # Claude Code gives /a/b-c and /a/b/c one folder, and only its sessions tell whose that is.
    sessions = transcripts.list_sessions_beside(folder, project.root)
    if sessions and not any(sessions.values()):
        yield Skipped(project.show(folder), "is another project's memory")
        return
    items = (
        item
        for item in _read(Source(Path(folder), folder), client)
        if not isinstance(item, NoteEntry) or sessions.get(item.session or "", True)
    )
    is_on = loading.load(client).is_memory_on(project.root)
    place = f", in the archive while {load(client).TITLE} loads its own" if is_on else ""
    yield from project.plan_import("memory", folder, items, "{}" + place)


def _read(folder: Source, client: str) -> Iterator[TransferItem]:
    """Read the folder, in which Gemini CLI keeps an index and topics as Claude Code does."""
    index = folder / MEMORY_INDEX
    for item in chain(folder.skipped_links(*os.listdir(folder.path)), claude_memory.read_leniently(folder)):
        if isinstance(item, NoteEntry):
            file = folder / item.where.partition(", line ")[0]
            # A client loads the index at the start, and a topic only if the model asks.
            is_loaded = item.state == LIVE if file.path == index.path else _repeats_index(item, index)
            reason = (LOADED_BY if is_loaded else "{client} keeps it").format(client=client)
            item = item.archived(reason).replace(
                author=client,
                created_at=item.created_at or _time_saved(file),
                attributes={**item.attributes, operations.REASON: reason},
            )
        yield item.replace(where=os.path.join(folder.path, item.where))


def _repeats_index(topic: NoteEntry, index: Source) -> bool:
    """Return whether the index has the topic's whole text, or a statement from it beside its link."""
    hint = parts(str(topic.attributes.get(claude_memory.HINT, "")))
    text = " ".join(parts(topic.text))
    return one_line(topic.text) in index.head() or (
        len(hint) >= _MIN_STATEMENT_WORDS and " ".join(hint) in text
    )


def _time_saved(file: Source) -> str | None:
    return clock.stamp(datetime.fromtimestamp(file.path.stat().st_mtime, UTC)) if file.is_file else None


def place_notes(backend: Backend) -> int:
    """Move adopted notes to where they belong, as the clients are set now. Return how many came onto a shelf."""
    clients = [name for name in CLIENTS if loading.load(name).is_memory_on(backend.root)]
    return operations.place_notes(backend, clients)


def list_loaded_twice(backend: Backend) -> list[str]:
    """Return the clients that load their own memory while notes that were adopted from it are in a briefing."""
    return [
        name for name in operations.list_shelved(backend) if loading.load(name).is_memory_on(backend.root)
    ]


def can_switch_off(root: str) -> bool:
    """Return whether Claude Code loads a memory of this project, which `switch_off` would end."""
    claude = loading.load("claude")
    is_loading = claude.is_memory_on(root) and bool(claude.memory_files(root))
    return is_loading and install.can_switch_off(common.in_main_worktree(root))


def switch_off(backend: Backend) -> int:
    """Switch off Claude Code's memory until `uninstall`. Return how many of its notes came onto a shelf."""
    install.switch_off(common.in_main_worktree(backend.root), _SWITCH)  # those settings serve every worktree
    return place_notes(backend)
