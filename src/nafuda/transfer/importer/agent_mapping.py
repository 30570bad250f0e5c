"""Deciding which agent here stands for each agent of a source."""

import re
from collections.abc import Collection, Iterable, Iterator

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.base.errors import BadInput
from nafuda.base.text import did_you_mean, digest
from nafuda.transfer.importer.import_state import ImportState
from nafuda.transfer.records import (
    AgentProfile,
    MessageEntry,
    NoteEntry,
    PlanEntry,
    Skipped,
    TransferItem,
    TurnEntry,
)


class AgentMapping:
    """Maps the source's agent names to local ones. `chosen` picks one of several, or renames an only one."""

    def __init__(self, profiles: list[AgentProfile], state: ImportState, chosen: str | None) -> None:
        self._local_names: dict[str, str] = {}
        self._excluded: dict[str, str] = {}  # with the reason
        for profile in profiles:
            name = valid_name(profile.name, taken=self._local_names.values())
            if layout.passport_path(name) not in state.files:
                name = state.imported_agents.get(name, name)  # it may have been renamed since
            self._local_names[profile.name] = name
        if chosen and profiles:
            self._choose(names.validate(chosen))
        for profile in profiles:
            name = self._local_names[profile.name]
            if name in state.retired and not profile.retired:
                self._excluded[profile.name] = f"{name} has been retired here"

    def of(self, source_name: str) -> str | None:
        """Return the local name, or None for an agent that is not imported."""
        return None if source_name in self._excluded else self._local_names.get(source_name, source_name)

    def apply(self, items: Iterable[TransferItem]) -> Iterator[TransferItem]:
        """Yield the items under local names, without those of agents that are not imported."""
        if not self._excluded and all(source == local for source, local in self._local_names.items()):
            return iter(items)
        return filter(None, map(self._rename, items))

    def _choose(self, chosen: str) -> None:
        if len(self._local_names) == 1:
            self._local_names = dict.fromkeys(self._local_names, chosen)
        available = list(self._local_names.values())
        if chosen not in available:
            raise BadInput(
                f"The source has no agent {chosen!r}.{did_you_mean(chosen, available)} "
                f"Give --agent one of {', '.join(available)}, or leave it out to import them all."
            )
        others = (source for source, local in self._local_names.items() if local != chosen)
        self._excluded = dict.fromkeys(others, f"only {chosen} was asked for")

    def _rename(self, item: TransferItem) -> TransferItem | None:
        match item:
            case AgentProfile():
                name = self.of(item.name)
                return item.replace(name=name) if name else Skipped(item.where, self._excluded[item.name])
            case (
                NoteEntry(agent=owner)
                | TurnEntry(agent=owner)
                | PlanEntry(agent=owner)
                | MessageEntry(to=owner)
            ) if owner in self._excluded:
                return None
            case NoteEntry():
                author = self._local_names.get(item.author or "") if item.author_type == "agent" else None
                return item.replace(agent=item.agent and self.of(item.agent), author=author or item.author)
            case TurnEntry():
                speaker = self._local_names.get(item.speaker or "") if item.speaker_type == "agent" else None
                return item.replace(agent=item.agent and self.of(item.agent), speaker=speaker or item.speaker)
            case MessageEntry():
                sender = self._local_names.get(item.sender, item.sender)
                return item.replace(to=self.of(item.to), sender=sender)
            case PlanEntry():
                return item.replace(agent=self.of(item.agent))
        return item


def valid_name(name: str, taken: Collection[str]) -> str:
    """Return the nearest name that an agent can have and that is not taken."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-_")[: names.MAX_CHARS]
    if plain in names.RESERVED:
        plain += "-agent"
    return plain if plain and plain not in taken else f"{plain[:50] or 'agent'}-{digest(name)[:4]}"
