"""Operations that put the files of .nafuda/ into effect."""

from nafuda.agents import approval, layout
from nafuda.backend import names
from nafuda.backend.context import Context
from nafuda.backend.operation import ANYONE, PERSON, operation, require_person
from nafuda.base import clock
from nafuda.base.authors import CI
from nafuda.base.errors import BadInput
from nafuda.base.record import Record
from nafuda.memory import shelves
from nafuda.memory.lifetimes import expire_due
from nafuda.store import agents, projects
from nafuda.store.notes import Note


class Change(Record):
    path: str  # from .nafuda/
    approved: str | None
    proposed: str | None
    approved_before: str | None  # when, if this very text is an older approved version

    @property
    def warning(self) -> str | None:
        if self.proposed is None and self.path.endswith(layout.PASSPORT):
            return f"{self.path.split('/')[1]} has no passport in this checkout, and would be retired."
        if self.approved_before:
            day = clock.day(self.approved_before)
            return f"{layout.shown(self.path)} would go back to an older version, of {day}."
        return None


class Approved(Record):
    files: list[str]
    archived: list[Note]  # what a lowered ceiling has no room for


@operation("approvals.project_id", who=ANYONE)
def project_id(ctx: Context) -> str:
    return ctx.project.id


@operation("approvals.copies", who=ANYONE)
def copies(ctx: Context) -> dict[str, str]:
    return projects.approved_texts(ctx.db, ctx.project.id)


@operation("approvals.pending", who=ANYONE)
def pending(ctx: Context, files: dict[str, str]) -> list[Change]:
    """How a checkout's files differ from the approved copies."""
    approved = projects.approved_texts(ctx.db, ctx.project.id)
    return [
        Change(
            path, approved.get(path), text, text and projects.approved_at(ctx.db, ctx.project.id, path, text)
        )
        for path in sorted(files.keys() | approved.keys())
        if (text := files.get(path)) != approved.get(path)
    ]


@operation("approvals.create", writes=True, who=ANYONE, before=expire_due)
def create(ctx: Context, files: dict[str, str]) -> Approved:
    """Anyone may begin a new project."""
    if projects.approved_digests(ctx.db, ctx.project.id):
        require_person(ctx)
    return put_into_effect(ctx, dict(files))


@operation("approvals.approve", writes=True, before=expire_due)
def approve(ctx: Context, changes: dict[str, str | None]) -> Approved:
    _require_approver(ctx, bool(changes))
    return put_into_effect(ctx, changes)


@operation("approvals.confirm_approver")
def confirm_approver(ctx: Context) -> None:
    _require_approver(ctx, False)


def _require_approver(ctx: Context, changes_files: bool) -> None:
    """A CI job may join a fresh clone to the store, so long as that changes no approved file."""
    if ctx.author != CI or (changes_files and projects.approved_digests(ctx.db, ctx.project.id)):
        require_person(ctx)


@operation("approvals.rename", writes=True, who=PERSON, before=expire_due)
def rename(ctx: Context, old: str, new: str, changes: dict[str, str | None]) -> Approved:
    if any(agent.name == new for agent in ctx.agents):
        raise BadInput(
            f"The name {new!r} belongs to another agent, present or retired. Choose a different one."
        )
    agents.rename(ctx.db, ctx.project.id, names.find(ctx.agents, old).name, new)
    return put_into_effect(ctx, changes)


@operation("approvals.confirm_person", who=PERSON)
def confirm_person(ctx: Context) -> None:
    """For a door that is about to touch files or ask a question."""


def put_into_effect(ctx: Context, changes: dict[str, str | None]) -> Approved:
    approval.apply(ctx, changes)
    return Approved(sorted(changes), shelves.enforce_ceilings(ctx))
