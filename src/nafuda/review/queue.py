"""The review queue: every reason that no person has waived, grouped by note and ranked.

It reads only the live notes, which their ceilings bound, and the latest refused writes, prompts and injections, so
its cost does not grow with the archive.
"""

from collections.abc import Iterator, Sequence

from nafuda.backend import callers
from nafuda.backend.context import Context
from nafuda.memory import scopes, shelves
from nafuda.review import listing, recalled, statements
from nafuda.review.checks import Batch, Check, Flag, note_checks, pairs, temporary
from nafuda.review.items import (
    SKILL,
    ListedNote,
    Reason,
    ReviewItem,
    ShelfView,
    SkillFile,
    read_key,
    skill_key,
)
from nafuda.store import notes, reviews
from nafuda.store.agents import Agent
from nafuda.store.notes import JOURNAL, Note

MAX_REFUSED_NOTES = 30  # at a time; older ones follow as these are dealt with

# A note's reasons of equal weight are shown in this order.
CHECKS: tuple[Check, ...] = (
    note_checks.check_refused,
    note_checks.check_withheld,
    note_checks.check_lapsing,
    note_checks.check_shared,
    note_checks.check_unread,
    temporary.check_temporary,
    pairs.check_pairs,
)


def build_queue(ctx: Context, agent: Agent | None, skills: Sequence[SkillFile]) -> list[ReviewItem]:
    """Return the queue for what the agent reads or, with no agent, for everything. The most urgent is first."""
    visible = listing.list_scopes(ctx, agent)
    refused = reviews.list_refused(ctx.db, ctx.project.id, visible, MAX_REFUSED_NOTES)
    entries = listing.to_entries(ctx, notes.list_live(ctx.db, visible) + refused)
    noted = _note_items(ctx, agent, entries, both_ways=False)
    by_id = {note_id: item for note_id, item in noted.items() if item.reasons}
    for note_id, item in recalled.find_items(ctx, agent).items():
        earlier = by_id[note_id].reasons if note_id in by_id else []  # a refused write can be recalled too
        by_id[note_id] = item.replace(reasons=earlier + item.reasons)
    items = [*by_id.values(), *_skill_items(ctx, agent, skills), *statements.list_items(ctx, agent)]
    return sorted(items, key=lambda item: (-item.score, -item.entry.note.seq if item.entry else 0))


def view_shelves(ctx: Context, agent: Agent | None, *, with_reasons: bool = True) -> list[ShelfView]:
    """Return each shelf that the agent reads, with all of its notes."""
    loaded = [(scope, shelves.load(ctx, scope, kind)) for scope, kind in listing.list_shelves(ctx, agent)]
    entries = listing.to_entries(ctx, [note for _, shelf in loaded for note in shelf.notes])
    items = {entry.note.id: ReviewItem(entry, None, [], []) for entry in entries}
    if with_reasons:
        items |= _note_items(ctx, agent, entries, both_ways=True)
    return [
        ShelfView(
            agent=shelf.owner.name if shelf.owner else None,
            name=shelf.name,
            branch=scopes.branch_of(scope),
            bytes=shelf.bytes,
            ceiling=shelf.ceiling,
            items=[items[note.id] for note in shelf.notes],
        )
        for scope, shelf in loaded
    ]


def reason_keys(ctx: Context, note: Note) -> list[str]:
    """Return the key of every reason that the note has now, in the whole queue or in its agent's."""
    entries = listing.to_entries(ctx, [note])
    chosen, owner = callers.chosen_agent(ctx, None), scopes.agent_of(ctx, note.scope)
    keys = [read_key(note)]
    for agent in [chosen, owner] if owner and not chosen else [chosen]:
        live = listing.to_entries(ctx, notes.list_live(ctx.db, listing.list_scopes(ctx, agent)))
        batch = Batch(ctx, entries, _without_journal(live), [agent] if agent else ctx.team, exhaustive=True)
        keys += [reason.key for _, reason in _run_checks(batch)]
    return list(dict.fromkeys(keys))


def dismiss(ctx: Context, note: Note) -> None:
    """Take the note out of the queue until something changes. Unlike an action, this cannot be undone."""
    reviews.set_seen(ctx.db, ctx.project.id, note.id, reason_keys(ctx, note))


def _run_checks(batch: Batch) -> list[Flag]:
    return [flag for check in CHECKS for flag in check(batch)]


def _without_journal(entries: list[ListedNote]) -> list[ListedNote]:
    """Drop journal entries, which describe the past and roll off by themselves."""
    return [entry for entry in entries if entry.note.kind != JOURNAL]


def _note_items(
    ctx: Context, agent: Agent | None, entries: list[ListedNote], *, both_ways: bool
) -> dict[str, ReviewItem]:
    """Return each note's item by its id. A reason about two notes goes under one, or with `both_ways` under each."""
    entries = _without_journal(entries)
    flags = _run_checks(Batch(ctx, entries, entries, [agent] if agent else ctx.team))
    flags.sort(key=lambda flag: -flag.reason.weight)
    involved = {note_id for entry, reason in flags for note_id in (entry.note.id, reason.other) if note_id}
    waived = {key for keys in reviews.get_seen(ctx.db, ctx.project.id, [*involved]).values() for key in keys}
    by_id = {entry.note.id: entry for entry in listing.mark_overridden(ctx, entries, agent)}
    items = {note_id: ReviewItem(entry, None, [], []) for note_id, entry in by_id.items()}

    def add(entry: ListedNote, reason: Reason) -> None:
        item = items[entry.note.id]
        item.reasons.append(reason)
        if reason.other:
            item.others.append(by_id[reason.other])

    for entry, reason in flags:
        if reason.key not in waived:
            add(entry, reason)
            if both_ways and reason.other:
                add(by_id[reason.other], reason.replace(other=entry.note.id))
    return items


def _skill_items(ctx: Context, agent: Agent | None, skills: Sequence[SkillFile]) -> Iterator[ReviewItem]:
    waived = reviews.get_seen(ctx.db, ctx.project.id, [skill.path for skill in skills])
    for skill in skills:
        is_visible = agent is None or skill.is_shared or skill.agent == agent.name
        if is_visible and skill_key(skill) not in waived.get(skill.path, ()):
            yield ReviewItem(None, skill, [_skill_reason(skill, was_read=skill.path in waived)], [])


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
    return Reason(SKILL, f"This skill {what}. {why}.", weight, skill_key(skill))
