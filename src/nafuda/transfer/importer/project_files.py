"""Working out what an import changes in .nafuda/: passports, rules, skills and settings.

Each change is made twice, to the approved copies and to the checkout's files, so that the import approves
only its own. Settings that could make nafuda run something go into the checkout alone, for a person to read.
"""

import math
import os
import re
from pathlib import Path

from nafuda.agents import config, layout, passports
from nafuda.agents import operations as agents
from nafuda.agents.projects import FIRST_ROLE, is_first_passport
from nafuda.base.errors import BadInput
from nafuda.base.secrets import mask
from nafuda.base.settings import Settings
from nafuda.base.text import one_line, size, storable
from nafuda.transfer.importer.agent_mapping import AgentMapping
from nafuda.transfer.importer.context import ALREADY_HERE, RaisedCeiling
from nafuda.transfer.importer.import_state import ImportState, content_digest
from nafuda.transfer.records import (
    SKILL_SUFFIXES,
    AgentProfile,
    ProjectFile,
    ProjectRules,
    Skipped,
    TransferItem,
)

_SAFE_SETTINGS = ("ceilings.", "when_full.", "lease.", "journal.", "reminder.", "review.", "skills.")
_MAX_CEILING_BYTES = 10_000_000

_FOLDER = r"(?:[^/.\\\0][^/\\\0]{0,80}/)"  # neither hidden nor `..`
_FILE = r"[^/\\\0]{1,80}"
_SKILL_PAGE = re.compile(rf"(?:agents/(?P<agent>[\w-]+)/)?(?P<page>skills/{_FOLDER}{{0,8}}{_FILE})", re.I)
_RULE = re.compile(rf"(?:agents/(?P<agent>[\w-]+)/)?(?P<page>rules/{_FILE})")
_RETIRED_PAGE = re.compile(rf"retired/[\w-]{{1,80}}/{_FOLDER}{{0,9}}{_FILE}")


class ProjectFileChanges:
    """Collects the changes in memory. The caller writes `to_write`, and has the store approve `to_approve`."""

    def __init__(self, root: str, on_disk: dict[str, str], state: ImportState, mapping: AgentMapping) -> None:
        self._root = root
        self._on_disk = on_disk
        self._state = state
        self._mapping = mapping
        self._approved = dict(state.files)
        self._working = dict(on_disk)
        self.new_agents: list[str] = []
        self.raised_ceilings: list[RaisedCeiling] = []
        self.skipped: list[Skipped] = []
        self.notices: set[str] = set()

    @property
    def to_approve(self) -> dict[str, str]:
        return {path: text for path, text in self._approved.items() if text != self._state.files.get(path)}

    @property
    def to_write(self) -> dict[str, str | None]:
        return {path: text for path, text in self._working.items() if text != self._on_disk.get(path)}

    def require_unchanged(self) -> None:
        """Raise BadInput if a file that is to be written has changed since it was read."""
        on_disk = layout.read_files(self._root) if self.to_write else {}
        for path in self.to_write:
            if on_disk.get(path) != self._on_disk.get(path):
                raise BadInput(
                    f"{layout.display_path(path)} was changed during the import, so nothing was imported. "
                    "Import again."
                )

    def create_config(self, project_id: str, profiles: list[AgentProfile]) -> None:
        """Add the config.toml of a new project, whose default agent is the source's, or its only one."""
        defaults = (
            profile.name
            for profile in profiles
            if not profile.retired and (profile.is_default or len(profiles) == 1)
        )
        self._put(layout.CONFIG, config.initial_text(project_id, next(defaults, None)))

    def add(self, items: list[TransferItem]) -> None:
        """Add the agents, rules and files among the items, and raise any ceiling that they would exceed."""
        for item in items:
            if isinstance(item, AgentProfile) and not item.retired:
                self._add_agent(item)
        for item in items:
            match item:
                case ProjectRules() | ProjectFile() if content_digest(item) in self._state.imported_texts:
                    pass
                case ProjectRules():
                    self._add_project_rules(item)
                case ProjectFile(path=layout.CONFIG):
                    self._add_settings(item)
                case ProjectFile():
                    self._add_page(item)
        if self.to_approve:
            self._fit_passports_and_rules()

    def raise_ceiling(self, needed: RaisedCeiling) -> None:
        """Raise it to a round number, with a quarter to spare so that the next write is not refused."""
        ceiling = min(math.ceil(needed.after * 1.25 / 100) * 100, _MAX_CEILING_BYTES)
        self._set(needed.agent, f"ceilings.{needed.name}", ceiling)
        self.raised_ceilings.append(needed.replace(after=ceiling))

    def _add_agent(self, profile: AgentProfile) -> None:
        text = profile.passport_file or self._render_passport(profile)
        if profile.name in self._state.imported_agents.values():
            self._skip(profile.where, ALREADY_HERE)
            return
        self._add_passport(profile, text)
        self._add_agent_rules(profile)
        self._add_skill_folders(profile.name, profile.skill_folders)

    def _render_passport(self, profile: AgentProfile) -> str:
        role = one_line(self._mask(profile.role)) or "Agent"
        purpose = one_line(self._mask(profile.purpose)) or "Work here"
        principles = self._mask(profile.principles)
        return passports.render_file(passports.Passport(role, purpose, profile.owns, principles=principles))

    def _add_passport(self, profile: AgentProfile, text: str) -> None:
        """Add the passport, unless the agent has one other than that which `nafuda init` wrote."""
        path = layout.passport_path(profile.name)
        current = self._approved.get(path)
        own = passports.parse(current, layout.PASSPORT) if current else None
        # Another tool's format brings this project's own passport back with additions.
        is_other = own and (current != text if profile.passport_file else profile.role != own.role)
        if own is None or (is_other and is_first_passport(own, self._root)):
            self._put(path, text, profile.where)
            passport = passports.parse(text, profile.where)
            if current is None or not passport.role.startswith(FIRST_ROLE):
                self.new_agents.append(profile.name)
            if passport.command:
                self.notices.add("An agent's command will not run until you read it with `nafuda approve`.")
        elif current != text:
            self._skip(profile.where, f"{profile.name} has a passport here already, which is kept")

    def _add_agent_rules(self, profile: AgentProfile) -> None:
        path, rules = layout.rules_path(profile.name), profile.rules.strip()
        current = self._approved.get(path)
        if rules and current is None:
            text = profile.rules if profile.passport_file else self._mask(rules) + "\n"
            self._put(path, text, profile.where)
        elif rules not in (current or ""):
            self._skip(profile.where, f"{profile.name} has rules here already, which are kept")

    def _add_skill_folders(self, agent: str, folders: tuple[str, ...]) -> None:
        external = [
            os.path.relpath(folder, self._root) if Path(folder).is_relative_to(self._root) else folder
            for folder in folders
            if not Path(folder).is_relative_to(Path(self._root, layout.FOLDER))
        ]
        current = self._settings(agent).items("skills.folders") if external else []
        if new := [folder for folder in external if folder not in current]:
            self._set(agent, "skills.folders", [*current, *new])

    def _add_project_rules(self, rules: ProjectRules) -> None:
        text = self._mask(rules.text.strip())
        for files in (self._approved, self._working):
            current = files.get(layout.RULES, "")
            if text not in current:
                files[layout.RULES] = f"{current.rstrip()}\n\n{text}\n".lstrip()
                _check_size(files[layout.RULES], rules.where)

    def _add_settings(self, file: ProjectFile) -> None:
        """Add the settings of an imported config.toml that are not set here."""
        try:
            settings = config.parse(file.text)
        except BadInput as error:
            raise BadInput(f"{file.where}: {error}") from None
        current = config.parse(self._approved[layout.CONFIG]) | config.parse(self._working[layout.CONFIG])
        for dotted, value in settings.items():
            _, source_agent, name = dotted.split(".", 2) if dotted.startswith("agents.") else ("", "", dotted)
            agent = self._mapping.of(source_agent) if source_agent else None
            if name in ("id", "default_agent") or (source_agent and not agent):
                continue
            if name in config.TABLES:
                value = [table for table in map(self._rename_agents, value) if table]
            current_value = current.get(f"agents.{agent}.{name}" if agent else name)
            if current_value is None:
                self._set(agent, name, value, approve=name.startswith(_SAFE_SETTINGS))
            elif current_value != value:
                self._skip(file.where, f"{dotted} is set here already, and is kept")

    def _rename_agents(self, table: dict[str, str]) -> dict[str, str | None] | None:
        """Return a table of config.toml under local names, or None if its agent is not imported."""
        renamed = {
            key: self._mapping.of(value) if key in ("agent", "owner") else value
            for key, value in table.items()
        }
        return renamed if all(renamed.values()) else None

    def _add_page(self, file: ProjectFile) -> None:
        """Add a page of a skill or of a retired agent, or a rule on a trigger. No other path is written."""
        path, is_document = storable(file.path), file.path.lower().endswith(SKILL_SUFFIXES)
        skill = _SKILL_PAGE.fullmatch(path) or _RULE.fullmatch(path)
        if is_document and _RETIRED_PAGE.fullmatch(path):
            self._put_page(path, file)
        elif not (is_document and skill):
            self._skip(file.where, "is not a page of a skill")
        elif not skill["agent"]:
            self._put_page(skill["page"], file)
        elif agent := self._mapping.of(skill["agent"]):
            self._put_page(f"agents/{agent}/{skill['page']}", file)

    def _put_page(self, path: str, file: ProjectFile) -> None:
        if os.path.lexists(os.path.join(self._root, layout.display_path(path))):
            self._skip(file.where, ALREADY_HERE)
        else:
            self._working[path] = storable(file.text)
            if layout.needs_approval(path):
                self.notices.add(
                    "Rules on a trigger take effect when you have read them with `nafuda approve`."
                )

    def _fit_passports_and_rules(self) -> None:
        self._fit(None, "rules", self._rules_bytes(layout.RULES))
        for name in [path.split("/")[1] for path in self._approved if layout.is_passport(path)]:
            passport = passports.parse(self._approved[layout.passport_path(name)], name)
            identity = passports.render_identity(name, passport)
            self._fit(name, "identity", size(identity) + agents.TEAMMATES_RESERVED_BYTES)
            self._fit(name, "rules", self._rules_bytes(layout.RULES, layout.rules_path(name)))

    def _rules_bytes(self, *paths: str) -> int:
        texts = (passports.compact_markdown(self._approved.get(path, "")) for path in paths)
        return sum(size(text) + 1 for text in texts if text)

    def _fit(self, agent: str | None, section: str, needed: int) -> None:
        ceiling = self._settings(agent).number(f"ceilings.{section}")
        if needed > ceiling:
            self.raise_ceiling(RaisedCeiling(agent, section, ceiling, needed))

    def _settings(self, agent: str | None) -> Settings:
        return Settings(config.parse(self._approved[layout.CONFIG]), agent)

    def _set(self, agent: str | None, name: str, value: object, *, approve: bool = True) -> None:
        name = f"agents.{agent}.{name}" if agent else name
        self._working[layout.CONFIG] = config.with_setting(self._working[layout.CONFIG], name, value)
        if approve:
            self._approved[layout.CONFIG] = config.with_setting(self._approved[layout.CONFIG], name, value)
        else:
            self.notices.add("Some imported settings wait in config.toml. Read them with `nafuda approve`.")

    def _put(self, path: str, text: str, where: str = "") -> None:
        text = storable(text).replace("\r\n", "\n").replace("\r", "\n")
        _check_size(text, where)
        if self._on_disk.get(path, text) not in (text, self._approved.get(path)):
            raise BadInput(
                f"{layout.display_path(path)} is waiting for approval. Approve or remove it, then import again."
            )
        self._approved[path] = self._working[path] = text

    def _mask(self, text: str) -> str:
        text, secrets = mask(storable(text))
        if secrets:
            self.notices.add("A secret was masked in a passport or in rules.")
        return text

    def _skip(self, where: str, why: str) -> None:
        self.skipped.append(Skipped(where, why))


def _check_size(text: str, where: str) -> None:
    if size(text) > layout.MAX_FILE_BYTES:
        raise BadInput(f"{where} is over the limit of 256 KiB for a passport or rules. Shorten it.")
