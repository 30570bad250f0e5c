"""Plain notes: JSON Lines with `text`, and optionally `key`, `kind`, `author`, `session` and `created_at`."""

import re
from collections.abc import Iterator
from pathlib import Path

from nafuda.base.errors import BadInput
from nafuda.memory.scopes import ADDRESSES
from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields, original_fields
from nafuda.transfer.formats.common.json_files import dump_json, peek_first_object, read_json, read_json_lines
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import AUTHOR_TYPES, NOTE_FIELDS, STATES, Export, NoteEntry, TransferItem

# Most readers of this format take every line as true, so only live notes go out.
KEPT_FIELDS = NOTE_FIELDS - {"state"}

_PREFIX = "notes."
_PLAIN_FIELDS = ("text", "key", "kind", "author", "session", "created_at")


def detect(source: Source) -> bool:
    if first := peek_first_object(source):
        return Fields(first, source.where).has("text")
    if source.suffix in (".jsonl", ".ndjson"):
        return source.is_file  # empty or damaged, which reading it will say
    return bool(re.match(r'(\[\s*\{[^}]*|\{.*)"text"\s*:', source.head()[:4096], re.IGNORECASE))


def read(source: Source) -> Iterator[TransferItem]:
    """Read JSON Lines, or a JSON list such as `nafuda notes --json` prints."""
    if re.match(r"\[\s*[{\]]", source.head()):
        return map(_read_note, Fields({"notes": read_json(source)}, source.where).each("notes"))
    return (_read_note(Fields(value, where)) for where, value in read_json_lines(source))


def _read_note(line: Fields) -> NoteEntry:
    if isinstance(line.peek("text"), int | float):
        raise BadInput(f"{line.where}: `text` should be text. Put it in quotes.")
    saved = line.take(envelope.KEY)
    state = _take_if_one_of(line, "state", (*STATES, "withheld")) or "live"
    author = next(
        (line.child(name) for name in ("written_by", "author") if isinstance(line.peek(name), dict)), None
    )
    entry = NoteEntry(
        text=line.required("text"),
        where=line.where,
        key=line.text("key"),
        kind=line.choice("kind", KINDS, "fact"),
        at=_take_if_one_of(line, "at", ADDRESSES) or "agent",
        state="archived" if state == "withheld" else state,
        reason=line.text("reason") if state != "live" else None,
        author_type=author.choice("type", AUTHOR_TYPES, "unknown") if author else "unknown",
        author=author.text("name") if author else line.text("author"),
        session=line.text("session"),
        created_at=line.time("created_at"),
        expires_at=line.time("expires_at"),
        attributes=line.rest(_PREFIX),
    )
    return envelope.restore(entry, saved)


def _take_if_one_of(line: Fields, name: str, choices: tuple[str, ...]) -> str | None:
    """Take a field only if it has a value that nafuda gives it. Any other stays among the attributes."""
    return line.text(name) if line.peek(name) in choices else None


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for entry in export.entries():
            plain = {name: value for name in _PLAIN_FIELDS if (value := getattr(entry, name))}
            original = original_fields(entry.attributes, _PREFIX)
            file.write(dump_json({**plain, **original, envelope.KEY: envelope.build(entry)}))
