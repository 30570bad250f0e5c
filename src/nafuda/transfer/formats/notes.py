"""JSON Lines with `text`, and optionally `key`, `kind`, `author`, `session` and `created_at`."""

import re
from collections.abc import Iterator
from pathlib import Path

from nafuda.base.errors import BadInput
from nafuda.memory.scopes import ADDRESSES
from nafuda.store.notes import KINDS
from nafuda.transfer.formats.common import envelope
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.formats.common.json_files import dump_json
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.formats.protocol import FIELDS, Export
from nafuda.transfer.records import AUTHOR_TYPES, STATES, NoteEntry, TransferItem

# Most readers of this format take every line as true, so only live notes go out.
HOLDS = FIELDS - {"state"}
_PLAIN = ("text", "key", "kind", "author", "session", "created_at")


def detect(source: Source) -> bool:
    if first := source.first_json():
        return Fields(first, source.where).has("text")
    if source.suffix in (".jsonl", ".ndjson"):
        return source.is_file  # empty or damaged, which reading it will say
    return bool(re.match(r'(\[\s*\{[^}]*|\{.*)"text"\s*:', source.head()[:4096], re.IGNORECASE))


def read(source: Source) -> Iterator[TransferItem]:
    if re.match(r"\[\s*[{\]]", source.head()):
        return map(_entry, Fields({"notes": source.json()}, source.where).each("notes"))
    return (_entry(Fields(value, where)) for where, value in source.json_lines())


def _entry(line: Fields) -> NoteEntry:
    if isinstance(line.peek("text"), int | float):
        raise BadInput(f"{line.where}: `text` should be text. Put it in quotes.")
    sealed = line.take(envelope.KEY)
    # The fields of `nafuda notes --json` are understood too, where they have the values that it gives them.
    state = _if_among(line, "state", (*STATES, "withheld")) or "live"
    writer = next(
        (line.child(name) for name in ("written_by", "author") if isinstance(line.peek(name), dict)), None
    )
    entry = NoteEntry(
        text=line.required("text"),
        where=line.where,
        key=line.text("key"),
        kind=line.choice("kind", KINDS, "fact"),
        at=_if_among(line, "at", ADDRESSES) or "agent",
        state="archived" if state == "withheld" else state,
        reason=line.text("reason") if state != "live" else None,
        author_type=writer.choice("type", AUTHOR_TYPES, "unknown") if writer else "unknown",
        author=writer.text("name") if writer else line.text("author"),
        session=line.text("session"),
        created_at=line.time("created_at"),
        expires_at=line.time("expires_at"),
        attributes=line.rest("notes."),
    )
    return envelope.unseal(entry, sealed)


def _if_among(line: Fields, name: str, choices: tuple[str, ...]) -> str | None:
    return line.text(name) if line.peek(name) in choices else None


def write(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for entry in export.entries():
            plain = {name: value for name in _PLAIN if (value := getattr(entry, name))}
            unknown = envelope.own_attributes(entry.attributes, "notes.")
            file.write(dump_json({**plain, **unknown, envelope.KEY: envelope.seal(entry)}))
