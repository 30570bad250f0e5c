"""Which agent here stands for each agent of a source."""

import re
from collections.abc import Iterable, Iterator

from nafuda.agents import layout
from nafuda.backend import names
from nafuda.base.errors import BadInput
from nafuda.base.text import did_you_mean, digest
from nafuda.transfer.importer.import_state import Roster
from nafuda.transfer.records import AgentProfile, MessageEntry, NoteEntry, PlanEntry, Skipped, TransferItem


class AgentMapping:
    def __init__(self, profiles: list[AgentProfile], roster: Roster, chosen: str | None) -> None:
        """`chosen` picks one of several agents, or renames an only one."""
        self._here: dict[str, str] = {}
        self._left_out: dict[str, str] = {}
        for profile in profiles:
            name = _usable(profile.name, taken=self._here.values())
            if layout.passport_path(name) not in roster.files:
                name = roster.imported_agents.get(name, name)
            self._here[profile.name] = name
        if chosen and profiles:
            self._choose(names.validate(chosen))
        for profile in profiles:
            if self._here[profile.name] in roster.retired and not profile.retired:
                self._left_out[profile.name] = f"{self._here[profile.name]} has been retired here"

    def _choose(self, chosen: str) -> None:
        if len(self._here) == 1:
            self._here = dict.fromkeys(self._here, chosen)
        if chosen not in (known := list(self._here.values())):
            raise BadInput(
                f"The source has no agent {chosen!r}.{did_you_mean(chosen, known)} "
                f"Give --agent one of {', '.join(known)}, or leave it out to import them all."
            )
        others = (source for source, here in self._here.items() if here != chosen)
        self._left_out = dict.fromkeys(others, f"only {chosen} was asked for")

    def of(self, name: str) -> str | None:
        """The name here. None for an agent that is left out."""
        return None if name in self._left_out else self._here.get(name, name)

    def applied_to(self, items: Iterable[TransferItem]) -> Iterator[TransferItem]:
        if not self._left_out and all(source == here for source, here in self._here.items()):
            return iter(items)
        return filter(None, map(self._renamed, items))

    def _renamed(self, item: TransferItem) -> TransferItem | None:
        match item:
            case AgentProfile():
                name = self.of(item.name)
                return item.replace(name=name) if name else Skipped(item.where, self._left_out[item.name])
            case NoteEntry() if item.agent not in self._left_out:
                author = self._here.get(item.author or "") if item.author_type == "agent" else None
                return item.replace(agent=item.agent and self.of(item.agent), author=author or item.author)
            case MessageEntry() if item.to not in self._left_out:
                return item.replace(to=self.of(item.to), sender=self._here.get(item.sender, item.sender))
            case PlanEntry() if item.agent not in self._left_out:
                return item.replace(agent=self.of(item.agent))
        return None if isinstance(item, NoteEntry | MessageEntry | PlanEntry) else item


def _usable(name: str, taken: Iterable[str]) -> str:
    """The nearest name that an agent can have."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-_")[: names.MAX_CHARS]
    if plain in names.RESERVED:
        plain += "-agent"
    return plain if plain and plain not in taken else f"{plain[:50] or 'agent'}-{digest(name)[:4]}"
