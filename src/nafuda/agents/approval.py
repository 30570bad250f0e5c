"""Turning the files of .nafuda/ into the copy that agents run on. One fault anywhere, and nothing changes."""

from typing import Any

from nafuda.agents import config, layout, passports, team
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.base.settings import Settings
from nafuda.base.text import new_id, size
from nafuda.store import agents, projects, tokens
from nafuda.store.agents import Agent


class Validated(Record):
    settings: dict[str, Any]
    agents: list[Agent]

    @property
    def commands(self) -> list[str]:
        return [agent.command for agent in self.agents if agent.command] + config.commands(self.settings)


def validate(files: dict[str, str]) -> Validated:
    if layout.CONFIG not in files:
        raise BadInput(
            f"{layout.shown(layout.CONFIG)} is missing. Restore it from git, or run `nafuda init`."
        )
    folders = sorted({path.split("/")[1] for path in files if "/" in path})
    values = config.parse(files[layout.CONFIG], folders)
    return Validated(values, [_agent(name, files, Settings(values, name)) for name in folders])


def _agent(name: str, files: dict[str, str], settings: Settings) -> Agent:
    where = layout.shown(layout.passport_of(name))
    if layout.passport_of(name) not in files:
        raise BadInput(f"{where} is missing. Write it, or remove the agent's folder to retire the agent.")
    try:
        names.checked(name)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
    passport = passports.parse(files[layout.passport_of(name)], where)
    identity = passports.as_identity(name, passport)
    rule_files = [path for path in (layout.RULES, layout.rules_of(name)) if path in files]
    rules = "".join(f"{text}\n" for path in rule_files if (text := _rules(files[path])))
    _check_fits(where, size(identity) + team.RESERVED_BYTES, "identity", settings)
    _check_fits(" with ".join(map(layout.shown, rule_files)), size(rules), "rules", settings)
    return Agent(
        id=new_id("a"),
        name=name,
        role=passport.role,
        purpose=passport.purpose,
        owns=list(passport.owns),
        client=passport.client,
        command=passport.command,
        passport=identity,
        rules=rules,
    )


def _rules(markdown: str) -> str:
    """Without a title that only repeats the briefing's heading."""
    text = passports.prose(markdown)
    title, _, rest = text.partition("\n")
    return rest if title.lower() == "# rules" else text


def _check_fits(where: str, used: int, section: str, settings: Settings) -> None:
    if used > (ceiling := settings.number(f"ceilings.{section}")):
        raise BadInput(
            f"{where} would take {used:,} bytes of the briefing, and the ceiling for {section} is {ceiling:,}. "
            f"Cut {used - ceiling:,} bytes, move a procedure into a skill, or raise ceilings.{section}."
        )


def apply(ctx: Context, changes: dict[str, str | None]) -> None:
    """Approve these files, on top of those approved so far. None removes a file."""
    if strays := [path for path in changes if not layout.needs_approval(path) or path != path.lower()]:
        raise BadInput(f"{strays[0][:80]!r} is not a passport, rules or config.toml. Leave it out.")
    merged = projects.approved_texts(ctx.db, ctx.project.id) | changes
    validated = validate({path: text for path, text in merged.items() if text is not None})
    if validated.settings["id"] != ctx.project.id:
        raise BadInput("config.toml has the id of another project. Run `nafuda approve` in its own checkout.")
    for path, text in changes.items():
        projects.approve_file(ctx.db, ctx.project.id, path, text, ctx.now)
    projects.set_settings(ctx.db, ctx.project.id, validated.settings)
    _update_agents(ctx, validated.agents)
    ctx.project = projects.get(ctx.db, ctx.project.id) or ctx.project
    ctx.agents = agents.list_by_project(ctx.db, ctx.project.id)


def _update_agents(ctx: Context, approved: list[Agent]) -> None:
    """An agent whose passport is gone retires with its memory kept, and has it again if the passport returns."""
    before = {agent.name: agent for agent in agents.list_by_project(ctx.db, ctx.project.id)}
    for agent in approved:
        known = before.pop(agent.name, agent)
        agents.save(ctx.db, ctx.project.id, agent.replace(id=known.id))
    for gone in before.values():
        agents.save(ctx.db, ctx.project.id, gone.replace(retired_at=gone.retired_at or ctx.now))
        tokens.revoke_by_agent(ctx.db, gone.id, ctx.now)
