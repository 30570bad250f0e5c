"""The clients' subagent files in the project, as agents. What does not fit in a passport becomes the agent's skill."""

import re
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

from nafuda.adoption.steps import Findings, Project, Step
from nafuda.agents import layout, passports, workflows
from nafuda.agents.operations import TEAMMATES_RESERVED_BYTES
from nafuda.agents.passports import Passport
from nafuda.base import toml, yaml_headers
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.settings import Settings
from nafuda.base.text import clip, digest, one_line, printable, size, storable
from nafuda.clients import CLIENTS, install, loading
from nafuda.clients.common import text_at
from nafuda.clients.loading.files import why_unreadable
from nafuda.skills import files
from nafuda.skills.library import Library
from nafuda.skills.reader import MAX_DESCRIPTION_CHARACTERS
from nafuda.transfer.formats.common.markdown import split_passages
from nafuda.transfer.importer.agent_mapping import valid_name
from nafuda.transfer.records import Skipped

_MAX_ROLE_BYTES, _MAX_PURPOSE_BYTES = 60, 240
_MAX_HEADER_CHARACTERS = 64 * 1024  # PyYAML takes seconds over more
_ORIGIN = "<!-- Adopted from {}'s subagent {}. -->"  # a teammate's clone knows the agent by this
# "You are a senior backend engineer with ...", as most instructions begin.
_ROLE = re.compile(
    r"(?i)You(?: are|'re) (?:an?|the) (.+?)([.,;:!]( |$)| (with|who|that|\w+ing in) | ?[(—–]| - |$)"
)
# A description's examples show the client when to delegate, and are no part of the purpose.
_EXAMPLES = re.compile(r"(?i)(?<=\S)( |\\n){0,9}(Examples?:( |\\n|-){0,9})?<example>.*")
_POINTER = "The rest of your instructions is the skill {!r}. Load it with the `skill` tool before you start."


class _Subagent(Record):
    name: str
    description: str
    instructions: str


def find(project: Project) -> Findings:
    written = {path.split("/")[1]: text for path, text in project.files.items() if layout.PASSPORT in path}
    taken, seen = {*written, *project.retired}, set(project.marks)
    for client in CLIENTS:
        for path in project.select_own(loading.load(client).subagent_files):
            try:
                subagent = _read(path)
            except BadInput as error:
                yield Skipped.for_error(path, error).replace(where=project.show(path))
                continue
            # An agent's name is ASCII, as a file's often is where the subagent's is not.
            name = valid_name(
                subagent.name if re.search("[A-Za-z0-9]", subagent.name) else Path(path).stem, ()
            )
            origin = _ORIGIN.format(client, name)
            content = digest(" ".join(subagent.fields().values()))  # another client may have a copy
            is_known = origin in project.marks or any(origin in text for text in written.values())
            if not is_known and content not in seen:
                name = valid_name(f"{name}-{client}", taken) if name in taken else name
                taken.add(name)
                passport, rest = _to_passport(project, name, subagent, client)
                passport = passport.replace(principles=f"{origin}\n{passport.principles}")
                add = partial(_add, project, name, passport, subagent.description, rest)
                summary = f"the agent {name}{', with a skill' if rest else ''}"
                yield Step("subagents", project.show(path), 1, summary, add, (origin, content))
            seen.add(content)


def _read(path: str) -> _Subagent:
    """Read a subagent's file: Codex's TOML, or Markdown with front matter."""
    if why := why_unreadable(path):
        raise BadInput(why)
    if path.endswith(".toml"):
        try:
            fields = toml.loads(read_text(path, files.MAX_FILE_BYTES))
        except toml.TomlError as error:
            raise BadInput(f"line {error.line}: this is not valid TOML ({error})") from None
        body = text_at(fields, "developer_instructions")
    else:
        file = files.read_parts(path)
        header = yaml_headers.parse_lenient(file.header[:_MAX_HEADER_CHARACTERS], file.header_line)[0]
        fields, body = {field.key.lower(): " ".join(field.values) for field in header}, file.body
    if text_at(fields, "disable").lower() == "true" or text_at(fields, "kind") == "remote":
        raise BadInput("is switched off, or runs elsewhere")
    name, description = text_at(fields, "name").strip() or Path(path).stem, text_at(fields, "description")
    if not any(map(str.isalnum, description)) or description.strip() == "null":
        raise BadInput("has no description. Add one, and adopt again")
    name, description, body = (
        printable(mask(storable(text))[0]).strip() for text in (name, description, body)
    )
    return _Subagent(one_line(name), one_line(description), body)


def _to_passport(project: Project, name: str, subagent: _Subagent, client: str) -> tuple[Passport, str]:
    """Return the passport, and the text for which it has no room."""
    installed = install.available_clients()
    passport = Passport(
        role=_find_role(subagent),
        purpose=clip(_EXAMPLES.sub("", subagent.description), _MAX_PURPOSE_BYTES),
        client=client if client in installed or not installed else installed[0],
    )
    room = Settings(project.settings, name).number("ceilings.identity") - TEAMMATES_RESERVED_BYTES
    room -= size(passports.render_identity(name, passport)) + 1
    left_out = "" if passport.purpose == subagent.description else subagent.description
    if _briefing_size(subagent.instructions) <= room:
        return passport.replace(principles=_demote_headings(subagent.instructions)), left_out
    pointer = _POINTER.format(_skill_name(name))
    kept, rest = _split(subagent.instructions, room - size(pointer) - 1)
    principles = f"{_demote_headings(kept)}\n{pointer}"
    return passport.replace(principles=principles), f"{left_out}\n\n{rest}".strip()


def _find_role(subagent: _Subagent) -> str:
    """Return what the instructions begin by calling the subagent, or else its name."""
    opening = re.sub(r"\A(#.*\s+)+|\*\*", "", subagent.instructions[:1000]).partition("\n\n")[0]
    said = found[1] if (found := _ROLE.match(one_line(opening))) else ""
    named = " ".join(re.findall(r"[^\W_]+", subagent.name)) or "Agent"
    role = said if 0 < size(said) <= _MAX_ROLE_BYTES else clip(named, _MAX_ROLE_BYTES)
    return role[0].upper() + role[1:]


def _add(project: Project, name: str, passport: Passport, description: str, rest: str) -> None:
    if rest:
        description = clip(_EXAMPLES.sub("", description), MAX_DESCRIPTION_CHARACTERS)
        Library(project.root, name, []).save(_skill_name(name), description, rest)
    workflows.add(project.backend, name, passport)


def _skill_name(agent: str) -> str:
    return "-".join([*re.findall(r"[^\W_]+", agent[:50]), "guide"])


def _demote_headings(markdown: str) -> str:
    """Return the text with no heading that could pass for one of the briefing's. Code is left as it is."""
    return re.sub(r"(?ms)(^```.*?^```)|^##? ", lambda found: found[1] or "### ", markdown)


def _briefing_size(markdown: str) -> int:
    return size(passports.compact_markdown(_demote_headings(markdown)))


def _split(markdown: str, room: int) -> tuple[str, str]:
    """Return the whole passages at the start that fit in so many bytes, and the rest."""
    lines = markdown.split("\n")
    starts = (passage.line - 1 for passage in split_passages(markdown))
    fitting = takewhile(
        lambda cut: _briefing_size("\n".join(lines[:cut])) <= room, chain(starts, [len(lines)])
    )
    cut = max(fitting, default=0)
    while 0 < cut < len(lines) and lines[cut - 1][:1] in ("", "#"):  # a heading stays with what it introduces
        cut -= 1
    return "\n".join(lines[:cut]), "\n".join(lines[cut:])
