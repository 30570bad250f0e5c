"""Approval: putting the files of .nafuda/ into effect.

Agents run on copies in the store, never on the files themselves, so an agent cannot change its own passport
by editing it. The files are validated together, and an error in any one of them changes nothing.
"""

from collections.abc import Iterator
from typing import Any

from nafuda.agents import config, layout, passports, rule_files
from nafuda.agents.operations import TEAMMATES_RESERVED_BYTES
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, PERSON, operation, require_person
from nafuda.base import clock
from nafuda.base.authors import CI
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.settings import Settings
from nafuda.base.text import new_id, size
from nafuda.memory import shelves
from nafuda.memory.lifetimes import expire_due
from nafuda.store import agents, projects, rules, tasks, tokens
from nafuda.store.agents import Agent
from nafuda.store.notes import Note
from nafuda.store.rules import Rule


class ValidatedFiles(Record):
    """The settings, agents and rules on a trigger that a set of files defines."""

    settings: dict[str, Any]
    agents: list[Agent]
    rules: list[Rule]  # each with its agent's name, since the store has the ids

    @property
    def commands(self) -> list[str]:
        """Every command that these files could make nafuda run."""
        own = [*(agent.command for agent in self.agents), *(rule.before_finish for rule in self.rules)]
        return [*filter(None, own), *config.list_commands(self.settings)]


class FileChange(Record):
    """A file that differs from its approved copy. A text of None means that there is no such file."""

    path: str  # relative to .nafuda/
    approved: str | None
    proposed: str | None
    approved_before: str | None  # when, if this very text is an older approved version

    @property
    def warning(self) -> str | None:
        """What the person should know before approving this, if anything."""
        if self.proposed is None and layout.is_passport(self.path):
            return f"{self.path.split('/')[1]} has no passport in this checkout, and would be retired."
        if self.proposed == self.approved:
            return f"{layout.display_path(self.path)} is unchanged, but an earlier release misread its globs."
        if self.approved_before:
            day = clock.day(self.approved_before)
            return f"{layout.display_path(self.path)} would go back to an older version, of {day}."
        if self.proposed and layout.is_passport(self.path):
            return passports.warn_of_comment(self.proposed, layout.display_path(self.path))
        return None


class Approved(Record):
    """The result of an approval."""

    files: list[str]
    archived: list[Note]  # the notes that a lowered ceiling has no room for


@operation("approvals.project_id", who=ANYONE)
def project_id(ctx: Context) -> str:
    return ctx.project.id


@operation("approvals.copies", who=ANYONE)
def approved_files(ctx: Context) -> dict[str, str]:
    """Return the approved text of each file, by path."""
    return projects.approved_texts(ctx.db, ctx.project.id)


@operation("approvals.pending", who=ANYONE)
def pending_changes(ctx: Context, files: dict[str, str]) -> list[FileChange]:
    """Return how a checkout's files differ from the approved copies."""
    approved = projects.approved_texts(ctx.db, ctx.project.id)
    misread = [
        FileChange(path, text, text, None)
        for agent in ctx.team
        if (text := files.get(path := layout.passport_path(agent.name)))
        and text == approved.get(path)
        and _owns_otherwise(agent, text)
    ]
    return misread + [
        FileChange(
            path, approved.get(path), text, text and projects.approved_at(ctx.db, ctx.project.id, path, text)
        )
        for path in sorted(files.keys() | approved.keys())
        if (text := files.get(path)) != approved.get(path)
    ]


def _owns_otherwise(agent: Agent, passport: str) -> bool:
    """Return whether the release that approved this passport read other globs in it than this one does."""
    try:
        return list(passports.parse(passport, agent.name).owns) != agent.owns
    except BadInput:
        return False


@operation("approvals.create", writes=True, who=ANYONE, before=expire_due)
def create(ctx: Context, files: dict[str, str]) -> Approved:
    """Approve a new project's first files. Anyone may, unless the project has approved files already."""
    if projects.approved_digests(ctx.db, ctx.project.id):
        require_person(ctx)
    return apply_changes(ctx, dict(files))


@operation("approvals.approve", writes=True, before=expire_due)
def approve(ctx: Context, changes: dict[str, str | None]) -> Approved:
    _require_approver(ctx, changes_files=bool(changes))
    return apply_changes(ctx, changes)


@operation("approvals.confirm_approver")
def confirm_approver(ctx: Context) -> None:
    """Raise NotAllowed unless the caller may approve a checkout."""
    _require_approver(ctx, changes_files=False)


def _require_approver(ctx: Context, *, changes_files: bool) -> None:
    """Allow a person; or a CI job, which may join a fresh clone to the store if no approved file changes."""
    if ctx.author != CI or (changes_files and projects.approved_digests(ctx.db, ctx.project.id)):
        require_person(ctx)


@operation("approvals.rename", writes=True, who=PERSON, before=expire_due)
def rename(ctx: Context, old: str, new: str, changes: dict[str, str | None]) -> Approved:
    """Rename an agent, keeping its memory, and approve the files that go with the new name."""
    if any(agent.name == new for agent in ctx.agents):
        raise BadInput(
            f"The name {new!r} belongs to another agent, present or retired. Choose a different one."
        )
    agents.rename(ctx.db, ctx.project.id, names.find(ctx.agents, old).name, new)
    return apply_changes(ctx, changes)


@operation("approvals.confirm_person", who=PERSON)
def confirm_person(ctx: Context) -> None:
    """Raise NotAllowed unless the caller is a person. Call it before touching files or asking a question."""


def apply_changes(ctx: Context, changes: dict[str, str | None]) -> Approved:
    """Approve these files on top of those approved so far. A text of None removes a file."""
    if unknown := [path for path in changes if not layout.needs_approval(path) or path != path.lower()]:
        raise BadInput(f"{unknown[0][:80]!r} is not a passport, rules or config.toml. Leave it out.")
    merged = projects.approved_texts(ctx.db, ctx.project.id) | changes
    validated = validate({path: text for path, text in merged.items() if text is not None})
    if validated.settings["id"] != ctx.project.id:
        raise BadInput("config.toml has the id of another project. Run `nafuda approve` in its own checkout.")
    for path, text in changes.items():
        projects.approve_file(ctx.db, ctx.project.id, path, text, ctx.now)
    projects.set_settings(ctx.db, ctx.project.id, validated.settings)
    tasks.mark_all_stale(ctx.db, ctx.project.id)
    _update_agents(ctx, validated.agents)
    ctx.project = projects.get(ctx.db, ctx.project.id) or ctx.project
    ctx.agents = agents.list_by_project(ctx.db, ctx.project.id)
    ids = {"": "", **{agent.name: agent.id for agent in ctx.agents}}
    rules.replace_all(
        ctx.db, ctx.project.id, [rule.replace(agent=ids[rule.agent]) for rule in validated.rules]
    )
    return Approved(sorted(changes), shelves.enforce_ceilings(ctx))


def _update_agents(ctx: Context, approved: list[Agent]) -> None:
    """Save the approved agents and retire the rest. A retired agent keeps its memory, and may come back."""
    existing = {agent.name: agent for agent in agents.list_by_project(ctx.db, ctx.project.id)}
    for agent in approved:
        known = existing.pop(agent.name, agent)
        agents.save(ctx.db, ctx.project.id, agent.replace(id=known.id))
    for removed in existing.values():
        agents.save(ctx.db, ctx.project.id, removed.replace(retired_at=removed.retired_at or ctx.now))
        tokens.revoke_by_agent(ctx.db, removed.id, ctx.now)


def validate(files: dict[str, str]) -> ValidatedFiles:
    """Parse a whole project's files. Raises BadInput, with the file and line, at the first error."""
    if layout.CONFIG not in files:
        raise BadInput(
            f"{layout.display_path(layout.CONFIG)} is missing. Restore it from git, or run `nafuda init`."
        )
    folders = sorted({path.split("/")[1] for path in files if path.startswith("agents/")})
    values = config.parse(files[layout.CONFIG], folders)
    team = [_build_agent(name, files, Settings(values, name)) for name in folders]
    return ValidatedFiles(values, team, list(_build_rules(files, values, folders)))


def _build_rules(files: dict[str, str], values: dict[str, Any], team: list[str]) -> Iterator[Rule]:
    for path, text in sorted(files.items()):
        if not (parsed := layout.parse_rule_path(path)):
            continue
        (name, agent), where = parsed, layout.display_path(path)
        rule = rule_files.parse(name, text, where).replace(agent=agent or "")
        readers = [agent] if agent else team
        ceiling = min(Settings(values, each).number("ceilings.prompt") for each in readers or [""])
        if size(rule.body) > ceiling:
            raise BadInput(
                f"{where} has a body of {size(rule.body):,} bytes, and ceilings.prompt is {ceiling:,}. "
                f"Cut {size(rule.body) - ceiling:,} bytes, move a procedure into a skill, or raise that ceiling."
            )
        yield rule


def _build_agent(name: str, files: dict[str, str], settings: Settings) -> Agent:
    where = layout.display_path(layout.passport_path(name))
    if layout.passport_path(name) not in files:
        raise BadInput(f"{where} is missing. Write it, or remove the agent's folder to retire the agent.")
    try:
        names.validate(name)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
    passport = passports.parse(files[layout.passport_path(name)], where)
    identity = passports.render_identity(name, passport)
    rule_paths = [path for path in (layout.RULES, layout.rules_path(name)) if path in files]
    standing = "".join(f"{text}\n" for path in rule_paths if (text := _render_rules(files[path])))
    _check_ceiling(where, size(identity) + TEAMMATES_RESERVED_BYTES, "identity", settings)
    _check_ceiling(" with ".join(map(layout.display_path, rule_paths)), size(standing), "rules", settings)
    return Agent(
        id=new_id("a"),
        name=name,
        role=passport.role,
        purpose=passport.purpose,
        owns=list(passport.owns),
        client=passport.client,
        command=passport.command,
        passport=identity,
        rules=standing,
    )


def _render_rules(markdown: str) -> str:
    """Return a rules file as agents read it, without a title that repeats the briefing's heading."""
    text = passports.compact_markdown(markdown)
    title, _, rest = text.partition("\n")
    return rest if title.lower() == "# rules" else text


def _check_ceiling(where: str, used: int, section: str, settings: Settings) -> None:
    if used > (ceiling := settings.number(f"ceilings.{section}")):
        raise BadInput(
            f"{where} would take {used:,} bytes of the briefing, and the ceiling for {section} is "
            f"{ceiling:,}. Cut {used - ceiling:,} bytes, move a procedure into a skill, or raise "
            f"ceilings.{section}."
        )
