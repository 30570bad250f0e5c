"""What a person can do in the console. Each action reads a form, calls one operation and returns a notice."""

from collections.abc import Callable
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from nafuda.agents import projects
from nafuda.agents import workflows as agents_workflows
from nafuda.base.errors import Conflict
from nafuda.base.record import Record
from nafuda.base.text import count, digest
from nafuda.clients import install
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from nafuda.memory import operations as memory
from nafuda.memory.writing import NewNote
from nafuda.review import workflows as review_workflows
from nafuda.review.items import ActionResult
from nafuda.runs import operations as runs
from nafuda.sessions.operations import max_briefing_bytes
from nafuda.web.console.visit import Visit, address


class Form(ImmutableMultiDict[str, str]):
    """A submitted form. Indexing a field that was not sent gives "", and `get` gives its default."""

    def __getitem__(self, name: str) -> str:
        return self._dict.get(name, "")

    def get(self, name: str, default: Any = None) -> Any:
        return self._dict.get(name, default)


class Outcome(Record):
    """What to tell the person after an action."""

    notice: str
    undo: str = ""  # the id of the review action to offer to undo
    page: str | None = None  # where to go, if not back


Action = Callable[[Visit, Form], Outcome]


def fingerprint(shown: object) -> str:
    """Return a digest for a form to carry, so that it acts only on what its page showed."""
    return digest(repr(shown))


def _review_action(act: Callable[[Visit, Form], ActionResult], *, can_undo: bool = True) -> Action:
    """Make an action of a review step, offering to undo it."""

    def action(visit: Visit, form: Form) -> Outcome:
        result = act(visit, form)
        # A note's own page goes on to the note that took its place.
        page = address("notes", result.note.id) if result.note and form["back"].startswith("notes/") else None
        return Outcome(result.summary, result.id if can_undo else "", page)

    return action


def _move(visit: Visit, form: Form) -> ActionResult:
    at, _, agent = form["to"].partition(":")
    return review_workflows.move(visit.backend, form["ref"], at, agent or None)


def _make_skill(visit: Visit, form: Form) -> ActionResult:
    triggers = [line.strip() for line in form["triggers"].splitlines() if line.strip()]
    return review_workflows.make_skill(
        visit.backend, form["ref"], form["name"], form["description"], form["text"], triggers
    )


def _add(visit: Visit, form: Form) -> Outcome:
    given = {name: form[name].strip() or None for name in ("key", "kind", "at", "ttl", "about")}
    # Version 0 is "no note has this key", so a new note never supersedes one unseen.
    new_note = NewNote(form["text"]).replace(**given, if_version=0 if given["key"] else None)
    return Outcome(str(memory.remember(visit.backend_for_agent(form["agent"]), new_note)))


def _rewrite_passport(visit: Visit, form: Form) -> Outcome:
    if fingerprint(agents_workflows.passport_text(visit.backend, form["agent"])) != form["stamp"]:
        raise Conflict("The passport has changed since it was shown. Compare the two, and save again.")
    agent = agents_workflows.rewrite(visit.backend, form["agent"], form["text"])
    return Outcome(f"Saved and approved the passport of {agent.name}.")


def _approve(visit: Visit, form: Form) -> Outcome:
    proposal = projects.propose(visit.backend)
    if fingerprint(proposal) != form["stamp"]:
        raise Conflict(
            "The files have changed since they were shown, so nothing was approved. Read them again."
        )
    archived = projects.approve(visit.backend, proposal).archived
    install.refresh(proposal.root, max_briefing_bytes(visit.backend))
    keys = ", ".join(note.key for note in archived)
    return Outcome(
        "Approved." + (keys and f" Archived {count(len(archived), 'note')} that no longer fit: {keys}")
    )


def _send(visit: Visit, form: Form) -> Outcome:
    given = {name: form[name] or None for name in ("to", "subject", "kind", "reply_to")}
    given["idempotency_key"] = form["once"] or None
    sent = mail.send(visit.backend, NewMessage(form["text"], wake=bool(form["wake"])).replace(**given))
    first, names = sent.messages[0], ", ".join(message.to for message in sent.messages)
    return Outcome(" ".join([f"Sent to {names}.", *sent.notices]), page=address("mail", first.thread))


def _mark_read(visit: Visit, form: Form) -> Outcome:
    return Outcome(f"Marked {count(len(mail.read(visit.backend, form.getlist('id'))), 'message')} as read.")


def _pause(visit: Visit, form: Form) -> Outcome:
    runs.pause(visit.backend, form["agent"] or None)
    return Outcome(f"{form['agent'] or 'Every agent'} is paused. Mail is kept, and a run under way goes on.")


def _resume(visit: Visit, form: Form) -> Outcome:
    paused = ", ".join(runs.resume(visit.backend, form["agent"] or None))
    return Outcome(f"Resumed.{paused and f' Still paused: {paused}.'}")


ACTIONS: dict[str, Action] = {
    "keep": _review_action(lambda visit, form: review_workflows.keep(visit.backend, form["ref"])),
    "restore": _review_action(lambda visit, form: review_workflows.restore(visit.backend, form["ref"])),
    "edit": _review_action(
        lambda visit, form: review_workflows.edit(visit.backend, form["ref"], form["text"])
    ),
    "lifetime": _review_action(
        lambda visit, form: review_workflows.set_lifetime(visit.backend, form["ref"], form["ttl"])
    ),
    "move": _review_action(_move),
    "merge": _review_action(
        lambda visit, form: review_workflows.merge(
            visit.backend, [form["ref"], *form.getlist("other")], form["text"]
        )
    ),
    "forget": _review_action(lambda visit, form: review_workflows.forget(visit.backend, form["ref"])),
    "skill": _review_action(_make_skill),
    "rule": _review_action(
        lambda visit, form: review_workflows.make_rule(visit.backend, form["ref"], form.get("text"))
    ),
    "undo": _review_action(
        lambda visit, form: review_workflows.undo(visit.backend, form["id"] or None), can_undo=False
    ),
    "add": _add,
    "passport": _rewrite_passport,
    "approve": _approve,
    "send": _send,
    "read": _mark_read,
    "pause": _pause,
    "resume": _resume,
}
