"""What a transcript records, in terms that are the same for every client."""

from contextlib import suppress
from typing import Any

from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.clients.common import dig, text_at
from nafuda.transfer.formats.common.fields import parse_time
from nafuda.transfer.records import Skipped

MAX_PATH_CHARACTERS = 4096
_MESSAGE_FIELDS = ("message", "content", "parts", "prompt", "text")


class Origin(Record):
    """Whose the steps are, from here on."""

    session: str
    folder: str  # empty if it is unknown
    branch: str = ""
    is_copy: bool = False  # they were copied from another session, in a fork


class Prompt(Record):
    """A message to the model, which may hold nothing that a person typed."""

    where: str
    at: str
    text: str


class Answer(Record):
    """Words of the model's. With no text, it has called a tool."""

    at: str
    text: str = ""
    is_final: bool = False  # unless the model goes on


class Edit(Record):
    paths: tuple[str, ...]


class Summary(Record):
    """What a compaction kept."""

    where: str
    at: str
    text: str


class End(Record):
    """The turn is over, whether it was answered or interrupted."""

    at: str


class Damage(Record):
    """A record that cannot be read, and may have been any step."""

    where: str
    why: str


class Unknown(Record):
    """A record of a type that nafuda does not know. Most are a client's bookkeeping, but one may be a prompt."""

    where: str
    why: str
    has_words: bool


Step = Origin | Prompt | Answer | Edit | Summary | End | Damage | Unknown | Skipped


def time_at(value: Any, *names: str) -> str:
    """Return the time at a path of keys in the stored form, or ""."""
    with suppress(BadInput):
        time = parse_time(dig(value, *names), "") or ""
        return time if "1970" <= time < "9999" else ""
    return ""


def list_at(value: Any, *names: str) -> list[Any]:
    """Return the list at a path of keys, or an empty one."""
    found = dig(value, *names)
    return found if isinstance(found, list) else []


def joined_text(value: Any, *names: str) -> str:
    """Return the text at a path of keys, which is a string or a list of parts. The model's thoughts are left out."""
    parts = (text_at(part, "text") for part in list_at(value, *names) if not dig(part, "thought"))
    return text_at(value, *names) or "\n".join(filter(None, parts))


def check_version(where: str, version: str, newest_major: int) -> list[Skipped]:
    """Report a version of a client that is newer than any whose transcripts are known."""
    major = version.partition(".")[0][:9]
    if major.isdecimal() and int(major) > newest_major:
        return [Skipped(where, f"whatever is new in version {version[:20]}, which nafuda does not know")]
    return []


def unknown_record(where: str, name: str, record: Any) -> Unknown:
    return Unknown(where, f"records of the unknown type {name[:40]!r}", _has_words(record))


def _has_words(record: Any) -> bool:
    """Whether a record has, at any depth, a message's field or a string of several words."""
    values = [record]
    while values:
        match value := values.pop():
            case str() if " " in value:
                return True
            case dict() if any(map(value.get, _MESSAGE_FIELDS)):
                return True
            case dict():
                values += value.values()
            case list():
                values += value
    return False
