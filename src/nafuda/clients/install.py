"""Installing nafuda in clients' settings files, and uninstalling it.

The files belong to the person. Every one is read and checked before any is written, installing twice changes
nothing, and uninstalling gives back the bytes that were there. For that, a manifest in nafuda's home lists the
files changed on this machine, with their old text. A `root` of None means the user's settings.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product

from nafuda.base import locks
from nafuda.base.errors import BadInput, Error
from nafuda.base.files import write_atomically
from nafuda.base.home import home, private_folder
from nafuda.base.record import Record, to_json
from nafuda.base.text import digest
from nafuda.clients import CLIENTS, claude, common, gitignore, load, settings
from nafuda.clients.protocol import STATUS_LINE, InstallSpec, Json, SettingsFile
from nafuda.git import project_keys, repository

DEFAULT_BRIEFING_BYTES = 9400
_VERSION_SECONDS = 20


class Installation(Record):
    """The result of installing for one client."""

    client: str
    files: list[str]
    advice: list[str]


class SettingsChange(Record):
    """One settings file, as it is and as it is to be."""

    client: str
    file: SettingsFile
    old: str | None
    new: str
    spec: InstallSpec

    @property
    def is_needed(self) -> bool:
        return self.new != self.old

    @property
    def why_unreadable(self) -> str:
        """Why the client could not read the file, with the fix; or ""."""
        found = " and ".join(
            it for it in settings.list_extensions(self.new) if it in self.file.unreadable_with
        )
        title = load(self.client).TITLE
        return found and f"{title} cannot read {self.file.path}, since it has {found}. Save it as plain JSON."

    @property
    def is_upgrade(self) -> bool:
        """Whether the file is as an earlier release wired it: it lacks what was added, and is otherwise in order."""
        client, entries, old = load(self.client), self.file.entries(self.spec), self.old or ""
        missing = [*common.missing_hooks(client, old), *common.missing_options(client, old)]
        if isinstance(entries, str):
            return bool(missing) and common.compact_json(self.spec.hook_command(self.client)) in old
        return settings.with_entries(self.file.path, old, _without(entries, missing)) == old


def _without(entries: Json, names: list[str]) -> Json:
    """Return nafuda's entries without the hooks and options that have these names."""
    kept: Json = {}
    for key, value in entries.items():
        if isinstance(value, dict):
            value = _without(value, names)
        elif isinstance(value, list):
            value = [item for item in value if common.hook_name(key, item) not in names]
        if value != [] and key not in names:
            kept[key] = value
    return kept


class InstalledFile(Record):
    """An entry of the manifest. The fields' names are stored."""

    client: str
    root: str | None  # the folder that it serves, or None for the user's own settings
    before: str | None  # None if nafuda made the file
    after: str  # the digest of what nafuda wrote, while nobody else has written since
    made_folders: list[str]
    briefing_bytes: int
    replaced: Json | None = None  # each setting that nafuda switched off, with its value before, or None

    @property
    def is_only_switched(self) -> bool:
        """Whether nafuda switched a setting off in the file, and is not installed there."""
        return bool(self.replaced) and not self.briefing_bytes


def available_clients() -> list[str]:
    """Return the clients that are on PATH."""
    return [name for name in CLIENTS if shutil.which(name)]


def find_untested_version(name: str) -> str:
    """Return the version of the client on PATH if it is newer than the one that nafuda was tested with, or ""."""
    try:
        done = subprocess.run(
            [name, "--version"], cwd="/", input=b"", capture_output=True, timeout=_VERSION_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.search(r"\d{1,9}(\.\d{1,9})+", done.stdout.decode(errors="replace"))
    installed, tested = found[0] if found else "0", load(name).TESTED_VERSION
    return installed if [*map(int, installed.split("."))] > [*map(int, tested.split("."))] else ""


def nafuda_command() -> tuple[str, ...]:
    """Return the command that starts this very nafuda, whatever PATH a client has."""
    installed = os.path.join(os.path.dirname(sys.executable), "nafuda")
    ours = os.path.realpath(sys.argv[0] if os.path.basename(sys.argv[0]) == "nafuda" else installed)
    if not os.access(ours, os.X_OK):
        return (sys.executable, "-P", "-m", "nafuda")
    return (ours,)


def check(root: str, names: Iterable[str], user: bool = False) -> None:
    """Raise, writing nothing, if a settings file of these clients is malformed or cannot be written."""
    _check_writable(plan(None if user else root, names, DEFAULT_BRIEFING_BYTES))


def install_clients(
    root: str,
    names: Iterable[str],
    user: bool = False,
    briefing_bytes: int = DEFAULT_BRIEFING_BYTES,
    status_line: bool = False,
) -> list[Installation]:
    """Add nafuda to these clients' settings for the project, or with `user` for all the user's projects."""
    names = list(dict.fromkeys(names))
    if names and not user:
        gitignore.record_missing(root)
    keeps_status_line = status_line and claude.has_persons_status_line(root)
    changes = _install(None if user else root, names, briefing_bytes, status_line and not keeps_status_line)
    installations = []
    for name in names:
        specs = {
            _display_path(change.file.path, root): change.spec for change in changes if change.client == name
        }
        warnings = [
            f"{path} is shared through git. Its new entry does nothing for a teammate without nafuda."
            for path, spec in specs.items()
            if spec.shared
        ]
        warnings += filter(None, (change.why_unreadable for change in changes if change.client == name))
        if keeps_status_line and name == "claude":
            warnings.append(
                "Your own status line was kept. Its command can pipe its input to `nafuda statusline`."
            )
        installations.append(Installation(name, list(specs), load(name).advice(root) + warnings))
    return installations


def refresh(root: str, briefing_bytes: int) -> None:
    """Give the installations that serve this project enough hooks to carry a briefing of this size."""
    for entry in read_wiring().values():
        serves = entry.root is None or _same_project(entry.root, root)
        if serves and briefing_bytes != entry.briefing_bytes and load(entry.client).CONTEXT_LIMIT:
            with suppress(Error):  # the hook and `doctor` both say so if parts are missing
                if is_installed(entry.root, entry.client):
                    _install(entry.root, [entry.client], briefing_bytes)


def install_like(source: str, target: str) -> None:
    """Give another worktree the files that were installed at `source`. Those that git shares are left to git."""
    entries = {path: entry for path, entry in read_wiring().items() if entry.root == source}
    private = [path for path in entries if os.path.exists(path) and not gitignore.may_be_shared(path)]
    names = list(dict.fromkeys(entries[path].client for path in private))
    size = max((entry.briefing_bytes for entry in entries.values()), default=0)
    _install(target, names, size, only={target + path.removeprefix(source) for path in private})


def can_switch_off(root: str) -> bool:
    """Return whether nafuda briefs Claude Code here, and the project's local settings for it are the person's own."""
    path = claude.settings_files(root)[0].path
    is_wired = any(
        entry.client == "claude" and entry.root in (root, None) for entry in read_wiring().values()
    )
    return is_wired and not (gitignore.is_tracked(path) or gitignore.find_escaping_symlink(path, root))


def switch_off(root: str, name: str) -> None:
    """Make a setting false in the project's local settings for Claude Code, until nafuda is uninstalled."""
    path = claude.settings_files(root)[0].path
    gitignore.record_missing(root)
    with _edit_manifest() as entries:
        before = settings.read(path)
        old = before or ""
        entry = entries.get(path) or InstalledFile(
            "claude", root, before, digest(old), _missing_folders(path), 0
        )
        replaced = {**(entry.replaced or {}), name: settings.parse(path, old).get(name)}
        _write(path, new := settings.with_value(path, old, name, False))
        after = digest(new) if entry.after == digest(old) else ""
        entries[path] = entry.replace(after=after, replaced=replaced)
        gitignore.set_ignored(path, True)


def _switch_back(change: SettingsChange, entry: InstalledFile | None) -> SettingsChange:
    """Add to a removal that the settings which nafuda switched off, and which are still off, are put back."""
    for name, value in ((entry and entry.replaced) or {}).items():
        if settings.parse(change.file.path, change.new).get(name) is False:
            change = change.replace(new=settings.with_value(change.file.path, change.new, name, value))
    return change


def upgrade_advice(root: str) -> list[str]:
    """Return a line for each client in which a feature needs `init` again."""
    return list(filter(None, (common.upgrade_advice(name, load(name), root) for name in CLIENTS)))


def is_installed(root: str | None, name: str) -> bool:
    """Return whether a client's settings hold an entry of nafuda's."""
    texts = [(file, settings.read(file.path)) for file in load(name).settings_files(root)]
    removals = [_plan_removal(name, file, old) for file, old in texts if old is not None]
    return any(change.is_needed for change in removals)


def is_installed_for_user() -> bool:
    return any(entry.root is None for entry in read_manifest().values())


def uninstall_clients(
    root: str | None, names: Iterable[str] = CLIENTS, worktrees: Iterable[str] = ()
) -> list[str]:
    """Take nafuda out of the project's settings, or with None out of the user's. Return the files changed.

    `worktrees` are the project's folders in other worktrees, which the manifest does not know once they are moved.
    """
    names = list(names)
    with _edit_manifest() as entries:
        # Subfolders and worktrees where a run has installed nafuda go too.
        related = [folder for folder in _project_roots(entries) if root and _same_project(folder, root)]
        folders = dict.fromkeys([root, *related, *worktrees])
        files = [
            (at, name, file) for at, name in product(folders, names) for file in load(name).settings_files(at)
        ]
        # What was switched off for the sake of the user's own wiring goes back with that.
        switched = [
            it.root for it in entries.values() if it.is_only_switched and it.client in names and not root
        ]
        files += [(at, "claude", claude.settings_files(at)[0]) for at in switched]
        changes = [
            change
            for folder, name, file in files
            if (old := settings.read(file.path)) is not None
            and (change := _switch_back(_plan_removal(name, file, old), entries.get(file.path))).is_needed
            # What git brought to another worktree is left to git.
            and (folder == root or file.path in entries or not gitignore.is_tracked(file.path))
        ]
        _check_writable(changes)
        for change in changes:
            _restore(change, entries.get(change.file.path))
        changed = {change.file.path for change in changes}
        for folder, _, file in files:
            entry = entries.pop(file.path, None)
            guessed = _folders_within(file.path, folder) if file.path in changed else []
            for made in entry.made_folders if entry else guessed:
                with suppress(OSError):  # it is not empty
                    os.rmdir(made)
            if folder:
                gitignore.set_ignored(file.path, False)
    for folder in filter(None, switched):
        clean_git_folder(folder)
    return [_display_path(change.file.path, root) for change in changes]


def clean_git_folder(root: str) -> None:
    """Remove the last of nafuda from the git folder, unless it is still installed somewhere in the clone."""
    if not any(_same_clone(folder, root) for folder in _project_roots(read_manifest())):
        gitignore.remove_launcher(root)
        gitignore.remove_made(root)


def plan(
    root: str | None, names: Iterable[str], briefing_bytes: int, status_line: bool = False
) -> list[SettingsChange]:
    """Return what installing would write, without writing it. A status line of nafuda's is kept up to date."""
    changes = []
    for name in names:
        for file in load(name).settings_files(root):
            if root and (symlink := gitignore.find_escaping_symlink(file.path, root)):
                raise BadInput(
                    f"{symlink} is a link in the repository that leads out of it. Nothing was changed. "
                    "Remove the link, or wire your own settings with `nafuda init --user`."
                )
            old = settings.read(file.path)
            is_shared = gitignore.is_tracked if file.personal else gitignore.may_be_shared
            shared = root is not None and is_shared(file.path)
            via = "user" if root is None else "project"
            program = gitignore.PORTABLE_COMMAND if shared else nafuda_command()
            has_status_line = f'"{STATUS_LINE}"' in (old or "") and settings.is_own_status_line(
                common.peek_settings(file.path).get(STATUS_LINE)
            )
            spec = InstallSpec(program, via, briefing_bytes, shared, status_line or has_status_line)
            new = settings.with_entries(file.path, old, file.entries(spec))
            changes.append(SettingsChange(name, file, old, new, spec))
    return changes


def _install(
    root: str | None,
    names: list[str],
    briefing_bytes: int,
    status_line: bool = False,
    only: set[str] | None = None,
) -> list[SettingsChange]:
    with _edit_manifest() as entries:
        if root is None:  # the user's own settings serve other projects too, so they never shrink
            sizes = [entry.briefing_bytes for entry in entries.values() if not entry.root]
            briefing_bytes = max([briefing_bytes, *sizes])
        changes = plan(root, names, briefing_bytes, status_line)
        if only is not None:
            changes = [change for change in changes if change.file.path in only and not change.spec.shared]
            for path in [
                path for path, it in entries.items() if not (it.before or os.path.exists(it.root or "/"))
            ]:
                del entries[path]  # its worktree was removed
        for change in changes:
            path, entry = change.file.path, entries.get(change.file.path)
            if not entry or change.old is None:
                before = _original_text(change)
                is_adopted = before is None and change.old is not None
                made = _folders_within(path, root) if is_adopted else _missing_folders(path)
                entry = InstalledFile(change.client, root, before, digest(change.old or ""), made, 0)
            untouched = entry.after == digest(change.old or "")
            if change.is_needed:
                _write(path, change.new)
            after = digest(change.new) if untouched else ""
            entries[path] = entry.replace(after=after, briefing_bytes=briefing_bytes)
            if root and change.spec.shared:
                gitignore.write_launcher(root, nafuda_command())
            elif root:
                gitignore.set_ignored(path, True)
    return changes


def read_manifest() -> dict[str, InstalledFile]:
    """Return the manifest's entries by path. Losing them is no error: nafuda recognises its own settings."""
    try:
        with open(_manifest_path(), encoding="utf-8") as file:
            return {path: InstalledFile(**fields) for path, fields in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def read_wiring() -> dict[str, InstalledFile]:
    """Return the manifest's entries for the files in which nafuda is installed."""
    return {path: entry for path, entry in read_manifest().items() if not entry.is_only_switched}


@contextmanager
def _edit_manifest() -> Iterator[dict[str, InstalledFile]]:
    """Yield the entries, to be changed in place, under a lock. They are saved even if the block fails."""
    with locks.hold(os.path.join(private_folder(), "wiring.lock")):
        entries = read_manifest()
        try:
            yield entries
        finally:
            os.close(os.open(_manifest_path(), os.O_CREAT, 0o600))  # settings may hold keys
            write_atomically(_manifest_path(), json.dumps(to_json(entries), indent=1))


def _manifest_path() -> str:
    return os.path.join(home(), "wiring.json")


def _original_text(change: SettingsChange) -> str | None:
    """Return the file without what an earlier `init` wrote, or None if that is all. The person's entries stay."""
    markers = (" --via ", "nafuda_at=", nafuda_command()[0])
    if change.old and any(marker in change.old for marker in markers):
        rest = _plan_removal(change.client, change.file, change.old).new
        return None if _is_empty(rest) else rest
    return change.old


def _is_empty(text: str) -> bool:
    return text.strip() in ("", "{}")


def _plan_removal(name: str, file: SettingsFile, old: str) -> SettingsChange:
    spec = InstallSpec(nafuda_command(), "project", DEFAULT_BRIEFING_BYTES, status_line=True)
    return SettingsChange(name, file, old, settings.without_entries(file.path, old, file.entries(spec)), spec)


def _restore(change: SettingsChange, entry: InstalledFile | None) -> None:
    """Put back the original file, or if someone has edited it since, take out only nafuda's entries."""
    text: str | None = change.new
    if entry and entry.after == digest(change.old or ""):
        text = entry.before
    elif _is_empty(change.new) and not (entry and entry.before):
        text = None
    if text is None or (not text and change.file.path.endswith(".js")):
        os.unlink(change.file.path)
    else:
        _write(change.file.path, text)


def _check_writable(changes: list[SettingsChange]) -> None:
    for path in (change.file.path for change in changes if change.is_needed):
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


def _missing_folders(path: str) -> list[str]:
    """Return the folders that writing this file will make, innermost first."""
    return [folder for folder in repository.ancestors(os.path.dirname(path)) if not os.path.exists(folder)]


def _folders_within(path: str, root: str | None) -> list[str]:
    """Return the folders between a project's root and a file, innermost first."""
    folders = repository.ancestors(os.path.dirname(path))
    return [folder for folder in folders if root and folder.startswith(f"{root}/")]


def _project_roots(entries: dict[str, InstalledFile]) -> list[str]:
    return [entry.root for entry in entries.values() if entry.root]


def _same_clone(one: str, other: str) -> bool:
    repos = [repository.find_repository(folder) for folder in (one, other)]
    return len({repo and repo.common for repo in repos}) == 1


def _same_project(folder: str, root: str) -> bool:
    keys = set(project_keys.keys(root))
    return any(place.key in keys for place in project_keys.candidates(folder))


def _display_path(path: str, root: str | None) -> str:
    return path.removeprefix(f"{root}/") if root else path
