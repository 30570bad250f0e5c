"""Reading what a client loads, and counting the bytes that it takes in a request.

The words that a client puts around a source are counted with it. Their sizes were measured in the requests of each
client's tested version, and tests/context/test_real_clients.py checks the sum.
"""

import os
from collections.abc import Callable, Iterable

from nafuda.base import frontmatter
from nafuda.base.errors import BadInput
from nafuda.base.files import decode
from nafuda.base.record import Record
from nafuda.base.text import one_line, size
from nafuda.clients.loading.files import why_unreadable

BRIEFING, TOOLS = "briefing", "tools"
INSTRUCTIONS, MEMORY, SKILLS, SUBAGENTS = "instructions", "memory", "skills", "subagents"
MAX_FILE_BYTES = 2**20
MAX_IMPORTS = 1000
_MAX_HEADER_CHARACTERS = 64 * 1024

Header = dict[str, str]  # the fields of a skill or a subagent. Its body's first line has the key ""


class Source(Record):
    """Something that a client puts before the model in every session."""

    kind: str
    path: str
    bytes: int = 0
    text: str = ""  # as far as it is loaded, with each line in its place in the file
    unreadable: str = ""  # why it could not be read, or not properly
    truncated: str = ""  # why only its start is counted

    def as_json(self) -> dict[str, object]:
        return {"kind": self.kind, "path": self.path, "bytes": self.bytes}

    def with_text(self, text: str) -> "Source":
        return self.replace(text=text, bytes=size(text.strip()))

    def framed(self, framing: int) -> "Source":
        """Return it with the bytes of the client's own words around it. An empty source gets none."""
        return self.replace(bytes=self.bytes + framing) if self.bytes else self

    def cut(self, limit: int, why: str) -> "Source":
        """Return its first `limit` bytes."""
        if self.bytes <= limit:
            return self
        return self.with_text(self.text.encode()[:limit].decode(errors="ignore")).replace(truncated=why)


def read(kind: str, path: str) -> Source:
    """Return the file as a source. One that cannot be read has no bytes, and says why."""
    source = Source(kind, path)
    if why := why_unreadable(path):
        return source.replace(unreadable=f"It {why}")
    try:
        with open(path, "rb") as file:
            data = file.read(2 * MAX_FILE_BYTES)
    except OSError as error:
        return source.replace(unreadable=f"It cannot be read: {error.strerror}.")
    try:
        text = decode(data, "")
    except BadInput:  # clients load text in a legacy encoding all the same
        if b"\0" in data:
            return source.replace(unreadable="It is not text. Put a text file there.")
        text = data.decode(errors="replace")
        source = source.replace(unreadable="Some of it is not UTF-8, and arrives garbled. Save it as UTF-8.")
    return source.with_text(text).cut(MAX_FILE_BYTES, f"Only its first {MAX_FILE_BYTES:,} bytes are counted.")


def read_all(kind: str, paths: Iterable[str]) -> list[Source]:
    """Return each of the files that is there, once."""
    return [read(kind, path) for path in dict.fromkeys(paths) if os.path.lexists(path)]


def under_heading(sources: list[Source], framing: int) -> list[Source]:
    """Return the sources, with the bytes that the client adds once for all of them counted in the first."""
    first = next((source for source in sources if source.bytes), None)
    return [source.framed(framing) if source is first else source for source in sources]


def list_entries(
    kind: str, paths: Iterable[str], entry: Callable[[str, Header], tuple[str, str] | None]
) -> list[Source]:
    """Return skills or subagents, each as its entry in the client's list.

    `entry` gives a name and the entry's text, or None for one that is not listed. The first of a name wins.
    """
    listed: dict[str, Source] = {}
    for source in read_all(kind, paths):
        try:
            found = entry(source.path, parse_header(source)) if source.text else None
        except BadInput as error:
            source, found = source.replace(unreadable=str(error)), None
        if found:
            listed.setdefault(found[0], Source(kind, source.path, size(found[1]) + 1, found[1]))
        elif source.unreadable:
            listed[source.path] = source.with_text("")
    return list(listed.values())


def parse_header(source: Source) -> Header:
    """Return the fields of a TOML file, or of a Markdown file's front matter. Raises BadInput for bad TOML."""
    from nafuda.base import yaml_headers  # slow to import
    from nafuda.clients import settings  # slow to import

    if source.path.endswith(".toml"):
        return {key: str(value) for key, value in settings.parse(source.path, source.text).items()}
    parts = frontmatter.split(source.text)
    fields = yaml_headers.parse_lenient(parts.header[:_MAX_HEADER_CHARACTERS], 1)[0] if parts else []
    first_line = (parts.body if parts else source.text).lstrip("# \n").partition("\n")[0]
    return {"": first_line} | {field.key: one_line(", ".join(field.values)) for field in fields}


def skill_element(path: str, header: Header) -> tuple[str, str] | None:
    """Return a skill's entry in the XML that the Agent Skills specification suggests."""
    if not (header.get("name") and header.get("description")):
        return None
    fields = {"name": header["name"], "description": header["description"], "location": path}
    lines = "".join(f"    <{tag}>{value}</{tag}>\n" for tag, value in fields.items())
    return header["name"], f"  <skill>\n{lines}  </skill>"
