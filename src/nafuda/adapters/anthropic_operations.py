"""Notes as the files of Anthropic's memory tool. Each operation answers in the words that the model expects.

A file is one note, and a folder exists while it has a file. The agent's other notes share its ceiling, so they
appear too, in /memories/nafuda, where the model can read them and delete the agent's own.
"""

from unicodedata import category, normalize
from urllib.parse import unquote

from nafuda.adapters import records
from nafuda.backend.context import Context
from nafuda.backend.operation import operation
from nafuda.base.errors import BadInput, NotAllowed, NotFound
from nafuda.base.text import size
from nafuda.memory import reading, render, scopes
from nafuda.memory.lifetimes import expire_due
from nafuda.store.notes import Note
from nafuda.transfer.formats.anthropic_memory import PATH_ATTRIBUTE

ROOT = "/memories"
OTHER_NOTES = f"{ROOT}/nafuda"
_MAX_PATH_BYTES = 500
_ADVICE = f"Shorten it, or first shorten or delete files under {ROOT} that matter less."
_UNSAFE_IN_NAME = str.maketrans("/\\%", "---")
_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = str.maketrans("", "", "\u200c\u200d")  # Persian, Indic scripts and emoji are spelled with them

Files = dict[str, Note]  # by path


@operation("memory_files.view", before=expire_due)
def view(ctx: Context, path: str, lines: list[int] | None = None) -> str:
    """Return a file with line numbers, or a folder's listing. `lines` is the first and last to show."""
    path, files = _normalize_path(path), _load_files(ctx)
    if path in files:
        text = _content(files[path])
        first, last = _parse_range(lines, text.count("\n") + 1)
        return f"Here's the content of {path} with line numbers:\n{_number_lines(text, first, last)}"
    if path != ROOT and not _files_under(files, path):
        raise NotFound(f"The path {path} does not exist. Please provide a valid path.")
    return _format_listing(files, path)


@operation("memory_files.create", writes=True, before=expire_due)
def create(ctx: Context, path: str, text: str) -> str:
    """Create a file, which must not exist."""
    path, changes = _normalize_path(path), records.ChangeSet(ctx, _ADVICE)
    _require_unused(_load_files(ctx), path, f"Error: File {path} already exists")
    stored = records.clean_text(text)
    _add(changes, path, stored)
    changes.commit()
    return f"File created successfully at: {path}{_notice_if_masked(text, stored)}"


@operation("memory_files.str_replace", writes=True, before=expire_due)
def str_replace(ctx: Context, path: str, old: str, new: str) -> str:
    """Replace the one occurrence of `old` in a file."""
    path = _normalize_path(path)
    note = _find_editable(ctx, path, f"Error: The path {path} does not exist. Please provide a valid path.")
    text = records.text_of(note)
    if old not in text:
        raise BadInput(f"No replacement was performed, old_str `{old}` did not appear verbatim in {path}.")
    if text.count(old) > 1:
        raise BadInput(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` "
            f"in lines: {', '.join(map(str, _find_lines(text, old)))}. Please ensure it is unique"
        )
    line, wanted = text.count("\n", 0, text.index(old)) + 1, text.replace(old, new)
    stored = _rewrite(ctx, note, wanted)
    return (
        "The memory file has been edited. Here is the snippet showing the change (with line numbers):\n"
        f"{_number_lines(stored, max(line - 2, 1), line + 2)}{_notice_if_masked(wanted, stored)}"
    )


@operation("memory_files.insert", writes=True, before=expire_due)
def insert(ctx: Context, path: str, after: int, text: str) -> str:
    """Insert text after a line of a file, or at its start if `after` is 0."""
    path = _normalize_path(path)
    note = _find_editable(ctx, path, f"Error: The path {path} does not exist")
    current = records.text_of(note)
    lines = current.removesuffix("\n").split("\n") if current else []
    if not 0 <= after <= len(lines):
        raise BadInput(
            f"Error: Invalid `insert_line` parameter: {after}. "
            f"It should be within the range of lines of the file: [0, {len(lines)}]"
        )
    lines.insert(after, text.rstrip("\n"))
    wanted = "\n".join(lines).removesuffix("\n") + "\n"
    stored = _rewrite(ctx, note, wanted)
    return f"The file {path} has been edited.{_notice_if_masked(wanted, stored)}"


@operation("memory_files.delete", writes=True, before=expire_due)
def delete(ctx: Context, path: str) -> str:
    """Forget a file, or all the files in a folder."""
    path, changes = _normalize_path(path), records.ChangeSet(ctx, _ADVICE)
    unwanted = _subtree(_load_files(ctx), path)
    for name, note in unwanted.items():
        if not _path_of(note) and note.at != scopes.AGENT:
            raise NotAllowed(f"Error: {name} is shared with other agents, and can only be viewed here.")
    changes.forget(unwanted.values())
    changes.commit()
    return f"Successfully deleted {path}"


@operation("memory_files.rename", writes=True, before=expire_due)
def rename(ctx: Context, old: str, new: str) -> str:
    """Move a file or a folder."""
    old, new = _normalize_path(old), _normalize_path(new)
    files, changes = _load_files(ctx), records.ChangeSet(ctx, _ADVICE)
    moving = _subtree(files, old)
    _require_unused(files, new, f"Error: The destination {new} already exists")
    if new.startswith(f"{old}/"):
        raise BadInput(f"Error: {old} cannot be moved into itself. Choose a destination outside it.")
    for path, note in moving.items():
        _require_file(path, note)
        _add(changes, _normalize_path(new + path.removeprefix(old)), records.text_of(note), replaces=note)
    changes.commit()
    return f"Successfully renamed {old} to {new}"


@operation("memory_files.clear", writes=True, before=expire_due)
def clear(ctx: Context) -> str:
    """Forget the tool's own files, except those that a person has corrected."""
    changes = records.ChangeSet(ctx, _ADVICE)
    changes.forget(
        note for note in records.list_live(ctx) if _path_of(note) and not note.written_by.is_person
    )
    changes.commit()
    return "All memory cleared"


def _normalize_path(path: str) -> str:
    """Return the path in its plain form, or raise BadInput if it could lead out of the root.

    No file system is behind these paths, but an export or another program may take them to one.
    """
    if size(path) > _MAX_PATH_BYTES:
        raise BadInput(f"Error: A path may have at most {_MAX_PATH_BYTES} bytes. Shorten it.")
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise BadInput(f"Path must start with {ROOT}, got: {path}")
    plain = path
    while (decoded := unquote(normalize("NFKC", plain)).translate(_JOINERS)) != plain:
        plain = decoded
    climbs = any(part.strip() == ".." for part in plain.split("/"))
    has_control = any(category(character) in _CONTROL_CATEGORIES for character in plain)
    if climbs or has_control or "\\" in plain or plain.count("/") != path.count("/"):
        raise BadInput(
            f"Error: The path {path!r} could lead out of {ROOT}. "
            "Give one without .., backslashes, encoded separators or control characters."
        )
    return "/" + "/".join(part for part in records.validate_name(path).split("/") if part not in ("", "."))


def _path_of(note: Note) -> str | None:
    """Return the note's path, or None if it is not one of the tool's files."""
    path = records.attribute(note, PATH_ATTRIBUTE, str)
    return path if path and path.startswith(f"{ROOT}/") else None


def _load_files(ctx: Context) -> Files:
    files = {path: note for note in records.list_live(ctx) if (path := _path_of(note))}
    for note in reading.list_visible(ctx):
        if not _path_of(note):
            name = note.key.translate(_UNSAFE_IN_NAME).strip(".")
            path = f"{OTHER_NOTES}/{name}"
            is_usable = name and path not in files and size(path) <= _MAX_PATH_BYTES
            files[path if is_usable else f"{OTHER_NOTES}/{note.id}"] = note
    return files


def _content(note: Note) -> str:
    """Return a file's text. Any other note has its label, so that it cannot pass for the model's own."""
    return records.text_of(note) if _path_of(note) else render.line(note).rstrip("\n")


def _files_under(files: Files, folder: str) -> Files:
    return {path: note for path, note in files.items() if path.startswith(f"{folder}/")}


def _subtree(files: Files, path: str) -> Files:
    """Return the file at the path, or the files in that folder."""
    if path == ROOT:
        raise BadInput(f"Error: {ROOT} itself cannot be deleted or renamed. Name something inside it.")
    if found := {path: files[path]} if path in files else _files_under(files, path):
        return found
    raise NotFound(f"Error: The path {path} does not exist")


def _find_editable(ctx: Context, path: str, message: str) -> Note:
    if not (note := _load_files(ctx).get(path)):
        raise NotFound(message)
    _require_file(path, note)
    return note


def _require_file(path: str, note: Note) -> None:
    if not _path_of(note):
        raise NotAllowed(f"Error: {path} is a note that cannot be edited here. Create a file of your own.")


def _require_unused(files: Files, path: str, message: str) -> None:
    if path == ROOT or path in files or _files_under(files, path):
        raise BadInput(message)
    if f"{path}/".startswith(f"{OTHER_NOTES}/"):
        raise NotAllowed(
            f"Error: {OTHER_NOTES} shows notes that were written elsewhere. Choose another folder."
        )
    if parent := next((other for other in files if path.startswith(f"{other}/")), None):
        raise BadInput(f"Error: {parent} is a file, not a directory. Choose another path.")


def _add(changes: records.ChangeSet, path: str, text: str, replaces: Note | None = None) -> None:
    changes.add(
        text, {PATH_ATTRIBUTE: path}, key=path.removeprefix(f"{ROOT}/"), owner=path, replaces=replaces
    )


def _rewrite(ctx: Context, note: Note, text: str) -> str:
    changes, stored = records.ChangeSet(ctx, _ADVICE), records.clean_text(text)
    changes.rewrite(note, stored, {})
    changes.commit()
    return stored


def _notice_if_masked(given: str, stored: str) -> str:
    return "" if stored == given else "\nA secret in it was masked. Note where it is kept instead."


def _find_lines(text: str, part: str) -> list[int]:
    """Return the line number of each occurrence of `part`."""
    numbers, line, done = [], 1, 0
    start = text.find(part)
    while start >= 0:
        line, done = line + text.count("\n", done, start), start
        numbers.append(line)
        start = text.find(part, start + 1)
    return numbers


def _parse_range(lines: list[int] | None, length: int) -> tuple[int, int]:
    if not lines:
        return 1, length
    if len(lines) != 2 or lines[0] > length or (lines[1] != -1 and lines[1] < max(lines[0], 1)):
        raise BadInput(
            f"Error: Invalid `view_range` parameter: {lines[:3]}. "
            f"Give a first and a last line within [1, {length}], or -1 for the end."
        )
    return max(lines[0], 1), length if lines[1] == -1 else lines[1]


def _number_lines(text: str, first: int, last: int) -> str:
    return "\n".join(f"{n:6}\t{line}" for n, line in enumerate(text.split("\n")[first - 1 : last], first))


def _format_listing(files: Files, folder: str) -> str:
    """List a folder. Its size is that of all its files, which is what a writer short of room needs."""
    sizes = {folder: 0}
    for path, note in sorted(_files_under(files, folder).items(), key=lambda file: file[0].split("/")):
        parts, length = path.removeprefix(f"{folder}/").split("/"), size(_content(note))
        sizes[folder] += length
        for depth, part in enumerate(parts[:2], 1):
            if part.startswith(".") or part == "node_modules":
                break
            shown = "/".join([folder, *parts[:depth]]) + "/" * (depth < len(parts))
            sizes[shown] = sizes.get(shown, 0) + length
    heading = (
        f"Here're the files and directories up to 2 levels deep in {folder}, "
        "excluding hidden items and node_modules:"
    )
    return "\n".join([heading, *(f"{_format_size(length)}\t{path}" for path, length in sizes.items())])


def _format_size(length: int) -> str:
    return f"{length}B" if length < 1024 else f"{length / 1024:.1f}".removesuffix(".0") + "K"
