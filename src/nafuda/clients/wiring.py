"""Connecting clients to nafuda through their settings files, and disconnecting them.

The files belong to the person. Every one is read and checked before any is written, wiring twice changes
nothing, and disconnecting gives back the bytes that were there.
"""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress

from nafuda.base.errors import BadInput, Error
from nafuda.base.files import write_atomically
from nafuda.base.record import Record
from nafuda.base.text import digest
from nafuda.clients import CLIENTS, ledger, load, settings, unshared
from nafuda.clients.protocol import Hookup, SettingsFile
from nafuda.git import project_keys, repository

DEFAULT_BRIEFING_BYTES = 9400


class Wired(Record):
    client: str
    files: list[str]
    advice: list[str]


class Change(Record):
    """One settings file, as it is and as it is to be."""

    client: str
    file: SettingsFile
    old: str | None
    new: str
    hookup: Hookup


def found() -> list[str]:
    """The clients that are installed."""
    return [name for name in CLIENTS if shutil.which(name)]


def program() -> tuple[str, ...]:
    """The command that starts this very nafuda, whatever PATH a client has."""
    installed = os.path.join(os.path.dirname(sys.executable), "nafuda")
    ours = os.path.realpath(sys.argv[0] if os.path.basename(sys.argv[0]) == "nafuda" else installed)
    if not os.access(ours, os.X_OK):
        return (sys.executable, "-P", "-m", "nafuda")
    return (ours,)


def check(root: str, names: Iterable[str], user: bool = False) -> None:
    """Raise, writing nothing, if a settings file of these clients is malformed or cannot be written."""
    _check_writable(plan(None if user else root, names, DEFAULT_BRIEFING_BYTES))


def connect(
    root: str, names: Iterable[str], user: bool = False, briefing_bytes: int = DEFAULT_BRIEFING_BYTES
) -> list[Wired]:
    names = list(dict.fromkeys(names))
    changes = _connect(None if user else root, names, briefing_bytes)
    wired = []
    for name in names:
        own = [change for change in changes if change.client == name]
        shared = [
            f"{_shown(change.file.path, root)} is shared through git. Its new entry does nothing for a "
            "teammate without nafuda."
            for change in own
            if change.hookup.shared
        ]
        wired.append(
            Wired(name, [_shown(it.file.path, root) for it in own], load(name).advice(root) + shared)
        )
    return wired


def refresh(root: str, briefing_bytes: int) -> None:
    """Give the wirings that serve this project enough hooks to carry a briefing of this size."""
    for entry in ledger.read().values():
        serves = entry.root is None or _same_project(entry.root, root)
        if serves and briefing_bytes != entry.briefing_bytes and load(entry.client).CONTEXT_LIMIT:
            with suppress(Error):  # the hook and `doctor` both say so if parts are missing
                if is_wired(entry.root, entry.client):
                    _connect(entry.root, [entry.client], briefing_bytes)


def is_wired(root: str | None, name: str) -> bool:
    """Whether the project's settings for a client, or with None the user's, hold an entry of nafuda's."""
    return any(change.new != change.old for change in _removals(root, [name]))


def wired_for_user() -> bool:
    return any(entry.root is None for entry in ledger.read().values())


def disconnect(root: str | None, names: Iterable[str] = CLIENTS) -> list[str]:
    """Take nafuda out of the project's settings, or with None out of the user's. Returns the files changed."""
    names = list(names)
    with ledger.editing() as entries:
        # Subfolders and worktrees that a run has wired go too.
        more = [it.root for it in entries.values() if root and it.root and _same_project(it.root, root)]
        folders = list(dict.fromkeys([root, *more]))
        changed = [it for folder in folders for it in _removals(folder, names) if it.new != it.old]
        _check_writable(changed)
        for change in changed:
            _restore(change, entries.get(change.file.path))
        for file in (it for folder in folders for name in names for it in load(name).settings_files(folder)):
            if entry := entries.pop(file.path, None):
                _remove_if_unused(entry.made_folders)
            if root:
                unshared.set_ignored(file.path, False)
        if root and not any(it.root and _same_clone(it.root, root) for it in entries.values()):
            unshared.remove_launcher(root)
    return [_shown(change.file.path, root) for change in changed]


def plan(root: str | None, names: Iterable[str], briefing_bytes: int) -> list[Change]:
    """What connecting would write, in the project or with None in the user's settings."""
    changes = []
    for name in names:
        for file in load(name).settings_files(root):
            if root and (backend := unshared.cloned_way_out(file.path, root)):
                raise BadInput(
                    f"{backend} is a link in the repository that leads out of it. Nothing was changed. "
                    "Remove the link, or wire your own settings with `nafuda init --user`."
                )
            old = settings.read(file.path)
            is_shared = unshared.is_tracked if file.personal else unshared.may_be_shared
            shared = root is not None and is_shared(file.path)
            via = "user" if root is None else "project"
            hookup = Hookup(unshared.ANYWHERE if shared else program(), via, briefing_bytes, shared)
            new = settings.with_entries(file.path, old, file.entries(hookup))
            changes.append(Change(name, file, old, new, hookup))
    return changes


def _connect(root: str | None, names: list[str], briefing_bytes: int) -> list[Change]:
    with ledger.editing() as entries:
        if root is None:  # the user's own settings serve other projects too, so they never shrink
            briefing_bytes = max(
                [briefing_bytes, *(it.briefing_bytes for it in entries.values() if not it.root)]
            )
        changes = plan(root, names, briefing_bytes)
        for change in changes:
            path, known = change.file.path, entries.get(change.file.path)
            if not known or change.old is None:
                before = _as_the_person_had_it(change)
                known = ledger.Entry(change.client, root, before, digest(change.old or ""), _missing(path), 0)
            untouched = known.after == digest(change.old or "")
            if change.new != change.old:
                _write(path, change.new)
            after = digest(change.new) if untouched else ""
            entries[path] = known.replace(after=after, briefing_bytes=briefing_bytes)
            if root and change.hookup.shared:
                unshared.leave_launcher(root, program())
            elif root:
                unshared.set_ignored(path, True)
    return changes


def _as_the_person_had_it(change: Change) -> str | None:
    """Without what an earlier `init` wrote. An entry of nafuda's name that they wrote themselves is theirs."""
    signs = (" --via ", "nafuda_at=", program()[0])
    if change.old and any(sign in change.old for sign in signs):
        return _removal(change.client, change.file, change.old).new
    return change.old


def _removals(root: str | None, names: Iterable[str]) -> list[Change]:
    files = [(name, file) for name in names for file in load(name).settings_files(root)]
    return [
        _removal(name, file, old) for name, file in files if (old := settings.read(file.path)) is not None
    ]


def _removal(name: str, file: SettingsFile, old: str) -> Change:
    hookup = Hookup(program(), "project", DEFAULT_BRIEFING_BYTES)
    return Change(name, file, old, settings.without_entries(file.path, old, file.entries(hookup)), hookup)


def _restore(change: Change, entry: ledger.Entry | None) -> None:
    text: str | None = change.new
    if entry and entry.after == digest(change.old or ""):
        text = entry.before
    elif change.new.strip() in ("", "{}") and not (entry and entry.before):
        text = None
    if text is None or (not text and change.file.path.endswith(".js")):
        os.unlink(change.file.path)
    else:
        _write(change.file.path, text)


def _check_writable(changes: list[Change]) -> None:
    for path in (change.file.path for change in changes if change.new != change.old):
        folder = next(filter(os.path.exists, repository.ancestors(path)[1:]))
        if not os.path.isdir(folder):
            raise BadInput(
                f"{folder} is a file, and {path} needs a folder there. Nothing was changed. Move it away."
            )
        if not os.access(folder, os.W_OK | os.X_OK):
            raise Error(f"{path} cannot be written. Nothing was changed. Check the permissions of {folder}.")


def _write(path: str, text: str) -> None:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise Error(f"{path} cannot be written: {error.strerror}. Check its folder's permissions.") from None


def _missing(path: str) -> list[str]:
    """The folders that writing this file will make, innermost first."""
    return [folder for folder in repository.ancestors(os.path.dirname(path)) if not os.path.exists(folder)]


def _remove_if_unused(folders: list[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            os.rmdir(folder)


def _same_clone(one: str, other: str) -> bool:
    repos = [repository.find_repository(folder) for folder in (one, other)]
    return len({repo and repo.common for repo in repos}) == 1


def _same_project(folder: str, root: str) -> bool:
    keys = set(project_keys.keys(root))
    return any(place.key in keys for place in project_keys.candidates(folder))


def _shown(path: str, root: str | None) -> str:
    return path.removeprefix(f"{root}/") if root else path
