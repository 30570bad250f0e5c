"""What a person can do in the console. Each action reads a form, calls one operation and returns a notice."""

from collections.abc import Callable
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from nafuda.agents import projects
from nafuda.agents import workflows as agents_workflows
from nafuda.agents.rule_files import Trigger
from nafuda.base.authors import NAFUDA, PERSON
from nafuda.base.errors import BadInput, Conflict
from nafuda.base.record import Record
from nafuda.base.text import count, digest
from nafuda.clients import install
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage, SendResult
from nafuda.memory.writing import NewNote
from nafuda.review import workflows as review_workflows
from nafuda.review.items import ActionResult
from nafuda.runs import operations as runs
from nafuda.sessions.operations import max_briefing_bytes
from nafuda.store.rules import TELL
from nafuda.store.tasks import LANDED
from nafuda.tasks import operations as tasks
from nafuda.tasks.reports import TaskReport
from nafuda.web.console import landings
from nafuda.web.console.display import name_recipients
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


def _make_rule(visit: Visit, form: Form) -> ActionResult:
    paths, commands = ((form[name],) if form[name].strip() else () for name in ("paths", "commands"))
    trigger = Trigger(paths, commands, action=form["when_fired"]) if paths or commands else None
    if not trigger and form["when_fired"] not in ("", TELL):
        raise BadInput("Only a rule on a trigger can ask or deny. Give it paths or commands.")
    return review_workflows.make_rule(visit.backend, form["ref"], form.get("text"), trigger)


def _add(visit: Visit, form: Form) -> Outcome:
    given = {name: form[name].strip() or None for name in ("key", "kind", "at", "ttl", "about")}
    new_note = NewNote(form["text"]).replace(**given)
    return Outcome(str(review_workflows.add(visit.backend_for_agent(form["agent"]), new_note)))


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
    if "to" in form and not form["to"]:
        raise BadInput("The message has no recipient. Choose one.")
    given = {name: form[name] or None for name in ("to", "subject", "kind", "reply_to")}
    new = NewMessage(form["text"], wake=bool(form["wake"])).replace(**given)
    sent = mail.send(visit.backend, new.replace(idempotency_key=_idempotency_key(form, new)))
    mail.read(visit.backend, form.getlist("seen"))
    first = sent.messages[0]
    opens_task = first.task and not new.reply_to
    page = address("tasks", str(first.task)) if opens_task else address("mail", first.thread)
    return Outcome(_describe_sent(sent), page=page)


def _idempotency_key(form: Form, content: object) -> str | None:
    """Return a key that is the same only if the same form is sent again with the same content."""
    return f"{form['once']} {fingerprint(content)}" if form["once"] else None


def _describe_sent(sent: SendResult) -> str:
    names = name_recipients([message.to for message in sent.messages])
    if sent.is_duplicate:
        return f"This had already been sent to {names}, and was not sent again."
    return " ".join([f"Sent to {names}.", *sent.notices])


def _task_action(act: Callable[[Visit, Form, TaskReport], Outcome]) -> Action:
    """Make an action on a task. It deals with what the person was told of that task, which then counts as read."""

    def action(visit: Visit, form: Form) -> Outcome:
        visit.sync_tasks()
        details = tasks.show(visit.backend, form["id"])
        outcome = act(visit, form, details.task)
        unread = (each for each in details.messages if each.to == PERSON.name and not each.read_at)
        if told := [each.id for each in unread if each.author == NAFUDA or each.awaits_answer]:
            mail.read(visit.backend, told)
        visit.sync_tasks()
        return outcome

    return action


def _reply(visit: Visit, form: Form, task: TaskReport) -> Outcome:
    sent = tasks.reply(visit.backend, task.id, form["text"], _idempotency_key(form, form["text"]))
    mail.read(visit.backend, form.getlist("seen"))
    opened = sent.messages[0].task
    return Outcome(
        _describe_sent(sent), page=address("tasks", opened) if opened and opened != task.id else None
    )


def _land(visit: Visit, form: Form, task: TaskReport) -> Outcome:
    if not visit.has_checkout:
        raise BadInput(f"A server has no checkout. Run `nafuda land {task.id}` where its branch is.")
    if task.state == LANDED:
        return Outcome(f"Task {task.id} has already landed.")
    if form["stamp"] != landings.stamp_of(task):
        raise Conflict(landings.CHANGED)
    has_ended = visit.landings.start(visit.backend, task.id, form["stamp"])
    return Outcome("" if has_ended else f"Task {task.id} is being checked, and lands if it passes.")


def _retry(visit: Visit, form: Form, task: TaskReport) -> Outcome:
    return Outcome(f"Task {task.id} goes on. {tasks.retry(visit.backend, task.id).reason}")


def _stop(visit: Visit, form: Form, task: TaskReport) -> Outcome:
    runs.stop(visit.backend, form["run"] or task.id)
    return Outcome(f"Stopped task {task.id}. What it has done so far is kept.")


def _dismiss(visit: Visit, form: Form, task: TaskReport) -> Outcome:
    tasks.dismiss(visit.backend, task.id)
    return Outcome(f"Task {task.id} goes on without an answer.")


def _drop(visit: Visit, form: Form, task: TaskReport) -> Outcome:
    tasks.drop(visit.backend, task.id)
    return Outcome(f"Dropped task {task.id}.")


def _mark_read(visit: Visit, form: Form) -> Outcome:
    return Outcome(f"Marked {count(len(mail.read(visit.backend, form.getlist('id'))), 'message')} as read.")


def _pause(visit: Visit, form: Form) -> Outcome:
    runs.pause(visit.backend, form["agent"] or None)
    return Outcome(f"{form['agent'] or 'Every agent'} is paused. Mail is kept, and a run under way goes on.")


def _resume(visit: Visit, form: Form) -> Outcome:
    paused = ", ".join(runs.resume(visit.backend, form["agent"] or None))
    return Outcome(f"Resumed.{paused and f' Still paused: {paused}.'}")


def _retry_agent(visit: Visit, form: Form) -> Outcome:
    runs.retry(visit.backend, form["agent"])
    return Outcome(f"The mail of {form['agent']} has all its tries again, with no delay.")


ACTIONS: dict[str, Action] = {
    "keep": _review_action(lambda visit, form: review_workflows.keep(visit.backend, form["ref"])),
    "restore": _review_action(
        lambda visit, form: review_workflows.restore(visit.backend, form["ref"], form["replacing"])
    ),
    "edit": _review_action(
        lambda visit, form: review_workflows.edit(visit.backend, form["ref"], form["text"], form["replacing"])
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
    "rule": _review_action(_make_rule),
    "undo": _review_action(
        lambda visit, form: review_workflows.undo(visit.backend, form["id"] or None), can_undo=False
    ),
    "skip": _review_action(
        lambda visit, form: review_workflows.skip_undo(visit.backend, form["id"] or None), can_undo=False
    ),
    "add": _add,
    "passport": _rewrite_passport,
    "approve": _approve,
    "send": _send,
    "read": _mark_read,
    "pause": _pause,
    "resume": _resume,
    "retry-agent": _retry_agent,
    "reply": _task_action(_reply),
    "land": _task_action(_land),
    "retry": _task_action(_retry),
    "stop": _task_action(_stop),
    "dismiss": _task_action(_dismiss),
    "drop": _task_action(_drop),
}
