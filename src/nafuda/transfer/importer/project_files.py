"""What an import changes in .nafuda/: passports, rules, skills and settings.

Each change is made twice, to the approved copies and to the checkout's files, so that the import approves
only its own. Settings that could make nafuda run something go into the checkout alone, for a person to read.
"""

import os
import re
from pathlib import Path
from typing import Any

from nafuda.agents import config, layout, passports
from nafuda.agents import operations as agents
from nafuda.agents.projects import FIRST_PASSPORT
from nafuda.base.errors import BadInput
from nafuda.base.secrets import mask
from nafuda.base.settings import Settings
from nafuda.base.text import one_line, size, storable
from nafuda.transfer.importer import import_state
from nafuda.transfer.importer.agent_mapping import AgentMapping
from nafuda.transfer.importer.context import KNOWN, Raised
from nafuda.transfer.importer.import_state import Roster
from nafuda.transfer.records import (
    SKILL_SUFFIXES,
    AgentProfile,
    ProjectFile,
    ProjectRules,
    Skipped,
    TransferItem,
)

_HARMLESS = ("ceilings.", "when_full.", "lease.", "journal.", "reminder.", "review.", "skills.")
_SKILL_PAGE = re.compile(r"(agents/([\w-]+)/)?(skills/(?:[^/.\\\0][^/\\\0]{0,80}/){0,8}[^/\\\0]{1,80})", re.I)
_RETIRED_PAGE = re.compile(r"retired/[\w-]{1,80}/(?:[^/.\\\0][^/\\\0]{0,80}/){0,9}[^/\\\0]{1,80}")
_HIGHEST = 10_000_000


class Preparation:
    def __init__(self, root: str, checkout: dict[str, str], found: Roster, naming: AgentMapping) -> None:
        self._root, self._found, self._naming = root, found, naming
        self._checkout = checkout
        self._approved, self._working = dict(found.files), dict(checkout)
        self.new_agents: list[str] = []
        self.raised: list[Raised] = []
        self.skipped: list[Skipped] = []
        self.notices: set[str] = set()

    @property
    def to_approve(self) -> dict[str, str]:
        return {path: text for path, text in self._approved.items() if text != self._found.files.get(path)}

    @property
    def to_write(self) -> dict[str, str | None]:
        return {path: text for path, text in self._working.items() if text != self._checkout.get(path)}

    def begin_project(self, project: str, profiles: list[AgentProfile]) -> None:
        usual = (
            each.name for each in profiles if not each.retired and (each.is_default or len(profiles) == 1)
        )
        self._put(layout.CONFIG, config.initial_text(project, next(usual, None)))

    def add(self, items: list[TransferItem]) -> None:
        profiles = [item for item in items if isinstance(item, AgentProfile) and not item.retired]
        for profile in profiles:
            self._add_agent(profile)
        for item in items:
            if (
                isinstance(item, ProjectRules | ProjectFile)
                and import_state.digest_of(item) not in self._found.imported_texts
            ):
                if isinstance(item, ProjectRules):
                    self._add_rules(item)
                elif item.path == layout.CONFIG:
                    self._add_settings(item)
                else:
                    self._add_document(item)
        if self.to_approve:
            self._fit_identities()

    def raise_ceiling(self, need: Raised) -> None:
        """To a round number, with a quarter to spare so that the next write is not refused."""
        after = min(-(-need.after * 5 // 400) * 100, _HIGHEST)
        self._set(need.agent, f"ceilings.{need.name}", after)
        self.raised.append(need.replace(after=after))

    def _add_agent(self, profile: AgentProfile) -> None:
        name, path = profile.name, layout.passport_path(profile.name)
        text = profile.passport_file or self._passport_file(profile)
        present = self._approved.get(path)
        if name in self._found.imported_agents.values():
            self.skipped.append(Skipped(profile.where, KNOWN))
            return
        if present is None or (_is_stock(present) and FIRST_PASSPORT.role not in text):
            self._put(path, text, profile.where)
            self.new_agents.append(name)
            if passports.parse(text, profile.where).command:
                self.notices.add("An agent's command will not run until you read it with `nafuda approve`.")
        elif present != text:
            self.skipped.append(Skipped(profile.where, f"{name} has a passport here already, which is kept"))
        rules_here = self._approved.get(layout.rules_path(name))
        if profile.rules.strip() and rules_here is None:
            rules = profile.rules if profile.passport_file else self._masked(profile.rules.strip()) + "\n"
            self._put(layout.rules_path(name), rules, profile.where)
        elif profile.rules.strip() not in (rules_here or ""):
            self.skipped.append(Skipped(profile.where, f"{name} has rules here already, which are kept"))
        self._add_skill_folders(name, profile.skill_folders)

    def _passport_file(self, profile: AgentProfile) -> str:
        role, purpose = (one_line(self._masked(text)) for text in (profile.role, profile.purpose))
        principles = self._masked(profile.principles)
        passport = passports.Passport(
            role or "Agent", purpose or "Work here", profile.owns, principles=principles
        )
        return passports.render_file(passport)

    def _add_skill_folders(self, agent: str, folders: tuple[str, ...]) -> None:
        own = Path(self._root, layout.FOLDER)
        named = [
            os.path.relpath(folder, self._root) if Path(folder).is_relative_to(self._root) else folder
            for folder in folders
            if not Path(folder).is_relative_to(own)
        ]
        present = self._settings(agent).items("skills.folders") if named else []
        if new := [folder for folder in named if folder not in present]:
            self._set(agent, "skills.folders", [*present, *new])

    def _add_rules(self, rules: ProjectRules) -> None:
        text = self._masked(rules.text.strip())
        for files in (self._approved, self._working):
            present = files.get(layout.RULES, "")
            if text not in present:
                files[layout.RULES] = _within_limit(f"{present.rstrip()}\n\n{text}\n".lstrip(), rules.where)

    def _add_settings(self, file: ProjectFile) -> None:
        try:
            settings = config.parse(file.text)
        except BadInput as error:
            raise BadInput(f"{file.where}: {error}") from None
        present = config.parse(self._approved[layout.CONFIG]) | config.parse(self._working[layout.CONFIG])
        for dotted, value in settings.items():
            _, source, name = dotted.split(".", 2) if dotted.startswith("agents.") else ("", "", dotted)
            agent = self._naming.of(source) if source else None
            if name in ("id", "default_agent") or (source and not agent):
                continue
            if name in config.TABLES:
                value = [entry for entry in map(self._renamed_entry, value) if entry]
            if (here := present.get(f"agents.{agent}.{name}" if agent else name)) is None:
                self._set(agent, name, value, approved=name.startswith(_HARMLESS))
            elif here != value:
                self.skipped.append(Skipped(file.where, f"{dotted} is set here already, and is kept"))

    def _renamed_entry(self, entry: dict[str, str]) -> dict[str, str | None] | None:
        renamed = {
            key: self._naming.of(text) if key in ("agent", "owner") else text for key, text in entry.items()
        }
        return renamed if all(renamed.values()) else None

    def _add_document(self, file: ProjectFile) -> None:
        path, is_page = storable(file.path), file.path.lower().endswith(SKILL_SUFFIXES)
        if is_page and _RETIRED_PAGE.fullmatch(path):
            self._add_page(path, file)
        elif not is_page or not (match := _SKILL_PAGE.fullmatch(path)):
            self.skipped.append(Skipped(file.where, "is not a page of a skill"))
        elif not match[2] or self._naming.of(match[2]):
            self._add_page(f"agents/{self._naming.of(match[2])}/{match[3]}" if match[2] else match[3], file)

    def _add_page(self, path: str, file: ProjectFile) -> None:
        if os.path.lexists(os.path.join(self._root, layout.display_path(path))):
            self.skipped.append(Skipped(file.where, KNOWN))
        else:
            self._working[path] = storable(file.text)

    def _fit_identities(self) -> None:
        def rules_size(*paths: str) -> int:
            return sum(
                size(text) + 1
                for path in paths
                if (text := passports.compact_markdown(self._approved.get(path, "")))
            )

        self._fit(None, "rules", rules_size(layout.RULES))
        for name in [path.split("/")[1] for path in self._approved if path.endswith(layout.PASSPORT)]:
            passport = passports.parse(self._approved[layout.passport_path(name)], name)
            self._fit(
                name,
                "identity",
                size(passports.render_identity(name, passport)) + agents.TEAMMATES_RESERVED_BYTES,
            )
            self._fit(name, "rules", rules_size(layout.RULES, layout.rules_path(name)))

    def _fit(self, agent: str | None, section: str, needed: int) -> None:
        if needed > (ceiling := self._settings(agent).number(f"ceilings.{section}")):
            self.raise_ceiling(Raised(agent, section, ceiling, needed))

    def _settings(self, agent: str | None) -> Settings:
        return Settings(config.parse(self._approved[layout.CONFIG]), agent)

    def _set(self, agent: str | None, name: str, value: object, *, approved: bool = True) -> None:
        def change(table: Any) -> None:
            *parents, last = [*(["agents", agent] if agent else []), *name.split(".")]
            for part in parents:
                table = table.setdefault(_spelling(table, part), {})
            table[_spelling(table, last)] = value

        for files in (self._working, self._approved) if approved else (self._working,):
            files[layout.CONFIG] = config.edit(files[layout.CONFIG], change)
        if not approved:
            self.notices.add("Some imported settings wait in config.toml. Read them with `nafuda approve`.")

    def _put(self, path: str, text: str, where: str = "") -> None:
        text = _within_limit(storable(text).replace("\r\n", "\n").replace("\r", "\n"), where)
        if self._checkout.get(path, text) not in (text, self._approved.get(path)):
            raise BadInput(
                f"{layout.display_path(path)} is waiting for approval. Approve or remove it, then import again."
            )
        self._approved[path] = self._working[path] = text

    def _masked(self, text: str) -> str:
        text, secrets = mask(storable(text))
        if secrets:
            self.notices.add("A secret was masked in a passport or in rules.")
        return text


def _is_stock(passport_file: str) -> bool:
    return passports.parse(passport_file, layout.PASSPORT) == FIRST_PASSPORT


def _spelling(table: Any, key: str) -> str:
    return next((str(present) for present in table if present.lower() == key), key)


def _within_limit(text: str, where: str) -> str:
    if size(text) > layout.MAX_FILE_BYTES:
        raise BadInput(f"{where} is over the limit of 256 KiB for a passport or rules. Shorten it.")
    return text
