"""What a session is due from the rules that its tool calls have fired.

A rule's body is given once between briefings, and once to each subagent. If the reply that it fired in has no room,
or does not reach the model, it waits for the next. A `before_finish` rule waits for the turn's end, in `checks`.
"""

from nafuda.backend.context import Context
from nafuda.base.events import Event
from nafuda.base.text import size
from nafuda.rules import replies
from nafuda.rules.operations import list_for_agent
from nafuda.store.rules import TELL
from nafuda.store.sessions import Session


def deliver(
    ctx: Context, session: Session, event: Event, budget: int
) -> tuple[str, tuple[str, ...], Session]:
    """Return the due rules that fit, the ids of those that count as fired now, and the session with both marked."""
    if not (event.rules or session.rules_due):
        return "", (), session
    text, fired, given, due = "", list[str](), list[str](), list[str]()
    for rule in list_for_agent(ctx, session.agent):
        mark = f"{event.subagent} {rule.id}"
        is_due = mark in session.rules_due or (rule.id in event.rules and mark not in session.rules_given)
        if not (is_due and rule.body) or rule.before_finish:
            continue
        told = replies.tell(rule, ctx.settings.number("ceilings.prompt"))
        if event.takes_context and size(text + told) <= budget:
            text += told
            given.append(mark)
            fired += [rule.id] if rule.action == TELL else []  # an `ask` was counted with its question
        else:
            due.append(mark)
    others = (mark for mark in session.rules_due if not mark.startswith(f"{event.subagent} "))
    return (
        text,
        tuple(fired),
        session.replace(rules_given=(*session.rules_given, *given), rules_due=(*others, *due)),
    )
