"""The queue: every reason that no person has waved through yet, gathered by note and ranked.

It reads the live notes, which their ceilings bound, and the latest refusals; never the rest of the archive.
"""

from collections.abc import Iterator, Sequence

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.memory import scopes, shelves
from nafuda.review import holdings, items, pairs, signs
from nafuda.review.items import Entry, Item, Reason, ShelfView, SkillFile, key_of
from nafuda.store import notes, reviews
from nafuda.store.agents import Agent
from nafuda.store.notes import ARCHIVED, JOURNAL, Note

MAX_REFUSED = 30  # at a time; older ones follow as these are dealt with


def ranked(ctx: Context, agent: Agent | None, skills: Sequence[SkillFile]) -> list[Item]:
    within = holdings.scopes_of(ctx, agent)
    refused = reviews.list_refused(ctx.db, ctx.project.id, within, MAX_REFUSED)
    entries = holdings.entries(ctx, notes.list_live(ctx.db, within) + refused)
    found = [*_items(ctx, agent, entries, both_ways=False).values(), *_skill_items(ctx, agent, skills)]
    return sorted(found, key=lambda item: (-item.score, -item.entry.note.seq if item.entry else 0))


def by_shelf(ctx: Context, agent: Agent | None, *, with_reasons: bool = True) -> list[ShelfView]:
    loaded = [(scope, shelves.load(ctx, scope, kind)) for scope, kind in holdings.shelves_of(ctx, agent)]
    entries = holdings.entries(ctx, [note for _, shelf in loaded for note in shelf.notes])
    found = {entry.note.id: Item(entry, None, [], []) for entry in entries}
    if with_reasons:
        found |= _items(ctx, agent, entries, both_ways=True)
    return [
        ShelfView(
            agent=shelf.owner.name if shelf.owner else None,
            name=shelf.name,
            branch=scopes.branch_of(scope),
            bytes=shelf.bytes,
            ceiling=shelf.ceiling,
            items=[found[note.id] for note in shelf.notes],
        )
        for scope, shelf in loaded
    ]


def keys_of(ctx: Context, note: Note) -> list[str]:
    """The key of every reason that this note gives now, in the fleet's queue or in its agent's."""
    (entry,) = holdings.entries(ctx, [note])
    found = list(signs.reasons(ctx, [entry]))
    chosen, owner = callers.chosen_agent(ctx, None), scopes.agent_of(ctx, note.scope)
    for agent in [chosen, owner] if owner and not chosen else [chosen]:
        entries = holdings.entries(ctx, notes.list_live(ctx.db, holdings.scopes_of(ctx, agent)))
        found += pairs.reasons(_lasting(entries), [agent] if agent else ctx.team, only=note.id)
    return [signs.read_key(entry.ref), *(reason.key for _, reason in found)]


def take_out(ctx: Context, note: Note) -> None:
    """A person has confirmed the note outside a review."""
    reviews.set_seen(ctx.db, ctx.project.id, note.id, keys_of(ctx, note))


def skill_key(skill: SkillFile) -> str:
    return key_of(items.SKILL, skill.ref)


def _lasting(entries: list[Entry]) -> list[Entry]:
    """A journal tells of the past, and rolls by itself."""
    return [entry for entry in entries if entry.note.kind != JOURNAL]


def _reasons(ctx: Context, agent: Agent | None, entries: list[Entry]) -> Iterator[tuple[Entry, Reason]]:
    yield from signs.reasons(ctx, _lasting(entries))
    shelved = [entry for entry in _lasting(entries) if entry.note.state != ARCHIVED]
    yield from pairs.reasons(shelved, [agent] if agent else ctx.team)


def _items(ctx: Context, agent: Agent | None, entries: list[Entry], *, both_ways: bool) -> dict[str, Item]:
    """A reason about two notes is given under one of them, or with `both_ways` under each."""
    by_id = {entry.note.id: entry for entry in entries}
    reasons = sorted(_reasons(ctx, agent, entries), key=lambda found: -found[1].weight)
    involved = {each for entry, reason in reasons for each in (entry.note.id, reason.other) if each}
    seen = {key for keys in reviews.get_seen(ctx.db, ctx.project.id, [*involved]).values() for key in keys}
    found: dict[str, Item] = {}

    def add(entry: Entry, reason: Reason) -> None:
        item = found.setdefault(entry.note.id, Item(entry, None, [], []))
        item.reasons.append(reason)
        if reason.other:
            item.others.append(by_id[reason.other])

    for entry, reason in reasons:
        if reason.key not in seen:
            add(entry, reason)
            if both_ways and reason.other:
                add(by_id[reason.other], reason.replace(other=entry.note.id))
    return found


def _skill_items(ctx: Context, agent: Agent | None, skills: Sequence[SkillFile]) -> Iterator[Item]:
    seen = reviews.get_seen(ctx.db, ctx.project.id, [skill.path for skill in skills])
    for skill in skills:
        is_read = agent is None or skill.is_shared or skill.agent == agent.name
        if is_read and skill_key(skill) not in seen.get(skill.path, ()):
            yield Item(None, skill, [_skill_reason(skill, was_read=skill.path in seen)], [])


def _skill_reason(skill: SkillFile, *, was_read: bool) -> Reason:
    if not skill.is_shared:
        why, weight = f"{skill.agent} writes its own skills, and they need no approval", 0.33
    elif skill.agent:
        why, weight = f"{skill.agent} has edited it, and every agent may be given it", 0.4
    else:
        # No hook sees what a shell writes. Still, a project's new skills are most often a person's.
        why = "An agent may have written it, and every agent may be given it"
        weight = 0.4 if was_read else 0.25
    what = "has changed since a person read it" if was_read else "is new"
    return Reason(items.SKILL, f"This skill {what}. {why}.", weight, skill_key(skill))
