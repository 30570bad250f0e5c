"""An OpenClaw workspace: Markdown pages that hold one agent's identity, instructions and memory."""

import re
from collections.abc import Iterator

from nafuda.base import frontmatter
from nafuda.transfer.formats.common import markdown
from nafuda.transfer.formats.common.identifiers import plain_origin
from nafuda.transfer.formats.common.source import Source
from nafuda.transfer.records import AgentProfile, Skipped, TransferItem

_AGENT = "default"
_IDENTITY_PAGES = ("IDENTITY.md", "SOUL.md")
_RULE_PAGES = ("AGENTS.md", "TOOLS.md")
_KIND_BY_MEMORY_PAGE = {"MEMORY.md": "fact", "USER.md": "observation"}
_PAGES = (*_IDENTITY_PAGES, *_RULE_PAGES, *_KIND_BY_MEMORY_PAGE)
_OWN_MARKS = ("IDENTITY.md", *_RULE_PAGES, "HEARTBEAT.md", "memory")
_HERMES_MARKS = ("memories", "profiles", "profile.yaml", "config.yaml")  # Hermes has a SOUL.md too
_ROLE_LINE = re.compile(r"(?im)^[-* ]*(?:role|creature)\**:[* \t]*([^\W_].{0,79})$")


def detect(source: Source) -> bool:
    def has_any(names: tuple[str, ...]) -> bool:
        return any((source / name).path.exists() for name in names)

    # Without SOUL.md, only the capitals tell it from another tool's pages on the same topics.
    marks = {child.name for child in source.children("*")} & {*_OWN_MARKS} if source.is_dir else set()
    has_soul = (source / "SOUL.md").is_file and has_any(_OWN_MARKS)
    return (has_soul or marks > {"IDENTITY.md"}) and not has_any(_HERMES_MARKS)


def read(source: Source) -> Iterator[TransferItem]:
    if not any((source / name).is_file for name in _IDENTITY_PAGES):
        raise source.wrong_format("an OpenClaw workspace", "SOUL.md or IDENTITY.md")
    yield _read_profile(source)
    for name, kind in _KIND_BY_MEMORY_PAGE.items():
        if (page := source / name).is_file:
            yield from _read_memory(page, kind, injected=True)
    for page in (source / "memory").files():
        if page.suffix == ".md":
            yield from _read_memory(page, "fact", injected=False)
        else:
            yield Skipped(page.where, "is not Markdown")
    taken = {(source / name).path for name in (*_PAGES, "memory", "skills")}
    for other in source.children("[!.]*"):
        if other.path not in taken:
            yield Skipped(other.where, "is not the agent's identity, rules, memory or skills")
    yield from source.skipped_links(*_PAGES, "memory", "skills")


def _read_profile(source: Source) -> AgentProfile:
    def join(*names: str) -> str:
        pages = (source / name for name in names)
        return "\n\n".join(frontmatter.skip(page.text())[0].strip() for page in pages if page.is_file)

    role, skills = _ROLE_LINE.search(join("IDENTITY.md")), source / "skills"
    return AgentProfile(
        name=_AGENT,
        where=(source / "SOUL.md").where,
        role=role[1].strip() if role else markdown.title(join("SOUL.md")) or "Assistant",
        purpose="Carry on the work that began in OpenClaw.",
        principles=join(*_IDENTITY_PAGES),
        rules=join(*_RULE_PAGES),
        skill_folders=(str(skills.path),) if skills.is_dir else (),
        is_default=True,
    )


def _read_memory(page: Source, kind: str, *, injected: bool) -> Iterator[TransferItem]:
    """Read a page as notes. Those of a daily log are archived, since OpenClaw too only searches them."""
    text = page.text()
    as_one_note = plain_origin(kind, None, text)  # as the `hermes` format reads it
    for passage in markdown.split_passages(*frontmatter.skip(text)):
        topic = "" if injected else page.path.stem
        entry = passage.to_entry(page, topic, kind=kind, agent=_AGENT, author_type="agent", author=_AGENT)
        entry = entry.replace(injected=injected, former_origin=as_one_note)
        if passage.is_comment:
            yield Skipped(entry.where, "is a comment, meant for people")
        else:
            yield entry if injected else entry.archived()
