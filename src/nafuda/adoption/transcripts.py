"""The project's past sessions, as turns. Of another project's transcript, at most the opening is read."""

import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from nafuda.adoption.steps import Findings, Project
from nafuda.base.errors import BadInput, Error
from nafuda.base.files import read_or_empty
from nafuda.base.text import clip, one_line, strip_ansi
from nafuda.base.variables import environ
from nafuda.clients import common, gemini, worktrees
from nafuda.clients.loading import claude
from nafuda.clients.loading.files import find_files, why_unreadable
from nafuda.git import project_keys, repository
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.transcript import reader
from nafuda.transfer.records import Skipped, TransferItem

_OPENCODE_SECONDS = 60
_OPENCODE_AT_ONCE = 4
# So that opencode runs no plugin, installs nothing in the project, and fetches nothing.
_OPENCODE_SWITCHES = ("PURE", "DISABLE_PROJECT_CONFIG", "DISABLE_MODELS_FETCH", "DISABLE_AUTOUPDATE")
_SUMMARY = "{}, for recall"


def find(project: Project, client: str) -> Findings:
    if client == "opencode":
        yield from _find_in_opencode(project)
        return
    roots = [project.root, *worktrees.list_folders(project.root)]
    folder, paths = {"claude": _list_claude, "codex": _list_codex, "gemini": _list_gemini}[client](roots)
    items = (item for path in sorted(paths) for item in _read(Path(path), path, client, project.root))
    yield from project.plan_import("transcripts", folder, items, _SUMMARY)


def list_sessions_beside(folder: str, root: str) -> dict[str, bool]:
    """Return Claude Code's sessions beside a folder of memory, each with whether it was in the same repository."""
    repo, sessions = repository.find_repository(root), {}
    for path in Path(folder).parent.glob("*.jsonl"):
        with suppress(BadInput):
            if began_in := reader.folder_of(_open(path), "claude"):
                sessions[path.stem] = reader.is_in_project(began_in, repo.top if repo else root)
    return sessions


def _list_claude(roots: list[str]) -> tuple[str, list[str]]:
    own = [Path(claude.data_folder(root)) for root in roots]
    # A subfolder's name begins with its project's.
    folders = (
        str(it) for each in own for it in each.parent.glob(f"{each.name[: claude.MAX_NAME_CHARACTERS]}*")
    )
    return str(own[0].parent), find_files(folders, ".jsonl", depth=0)


def _list_codex(_roots: list[str]) -> tuple[str, list[str]]:
    home = common.user_folder("CODEX_HOME", "~/.codex")
    return f"{home}/sessions", find_files([f"{home}/sessions", f"{home}/archived_sessions"], ".jsonl")


def _list_gemini(roots: list[str]) -> tuple[str, list[str]]:
    folder = os.path.join(gemini.settings_folder(None), "tmp")
    hashed, chats = hashlib.sha256(os.fsencode(roots[0])).hexdigest(), []
    for each in Path(folder).glob("*"):
        began_in = os.fsdecode(read_or_empty(f"{each}/.project_root")).strip()
        # An older version names the folder by a hash, and keeps no record of the path.
        if _is_own(began_in, roots[0]) if began_in else len(each.name) != len(hashed) or each.name == hashed:
            chats.append(f"{each}/chats")
    return folder, find_files(chats, (".json", ".jsonl"), depth=0)


def _open(path: Path) -> Source:
    if why := why_unreadable(str(path)):
        raise BadInput(why)
    file = Source(Path(path.anchor)).at(path)  # a reader may look at the files around it
    file.meter.limit = None
    return file


def _read(path: Path, where: str, client: str, root: str) -> Iterator[TransferItem]:
    """Read a transcript, if its session began in the project."""
    try:
        file = _open(path)
        file.where, file.destination_root = where, root
        if began_in := reader.folder_of(file, client):
            yield from reader.read_file(file, client, root) if _is_own(began_in, root) else ()
        elif file.head() and not reader.client_of(file):
            yield Skipped(where, "is no transcript that nafuda knows")
    except BadInput as error:
        yield Skipped.for_error(where, error)


def _is_own(folder: str, root: str) -> bool:
    """Return whether the folder is in the project, and in no other project within it."""
    if not reader.is_in_project(folder, root):
        return False
    nearest = project_keys.find_configured_root(folder)
    return not nearest or project_keys.path_within(root, f"{nearest}/file") in ("file", None)


def _find_in_opencode(project: Project) -> Findings:
    """Ask opencode for its sessions, since its database also holds credentials."""
    folder = os.path.join(common.user_folder("XDG_DATA_HOME", "~/.local/share"), "opencode")
    if not any(Path(folder).glob("opencode*.db")):
        return
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(_OPENCODE_AT_ONCE) as pool:
        run = partial(_run_opencode, project.root, Path(scratch))
        try:
            listing = run("list", "session", "list", "--format=json", "--max-count=1000000").read_bytes()
            marks = {
                f"opencode {each['id']} {each['updated']}": str(each["id"])
                for each in json.loads(listing.strip() or "[]")
                if _is_own(each["directory"], project.root)
            }
        except (Error, ValueError, LookupError, TypeError) as error:
            yield Skipped(folder, f"its sessions cannot be listed: {error}")
            return
        # Each export takes a second, so a session that has not changed since it was adopted is passed over.
        exports = {
            mark: pool.submit(run, str(number), "export", session)
            for number, (mark, session) in enumerate(marks.items())
            if mark not in project.marks
        }
        items: list[TransferItem] = []
        for mark, export in exports.items():
            where = f"opencode's session {marks[mark]}"
            try:
                items += _read(export.result(), where, "opencode", project.root)
            except Error as error:
                items.append(Skipped(where, f"cannot be exported: {error}"))
                del marks[mark]
    yield from project.plan_import("transcripts", folder, items, _SUMMARY, marks)


def _run_opencode(root: str, scratch: Path, name: str, *arguments: str) -> Path:
    """Run opencode, and return a file with its output. Into a pipe, it cuts a long output short."""
    env = {**environ(), **{f"OPENCODE_{switch}": "1" for switch in _OPENCODE_SWITCHES}}
    try:
        with (path := scratch / f"{name}.json").open("wb") as output:
            done = subprocess.run(
                ["opencode", *arguments],
                cwd=root,
                env=env,
                input=b"",
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=_OPENCODE_SECONDS,
            )
    except OSError:
        raise Error("opencode is not on PATH. Install it, and adopt again") from None
    except subprocess.TimeoutExpired:
        raise Error(f"opencode gave no answer in {_OPENCODE_SECONDS} seconds") from None
    if done.returncode:
        raise Error(
            f"opencode failed: {clip(one_line(strip_ansi(done.stderr.decode(errors='replace'))), 200)}"
        )
    return path
