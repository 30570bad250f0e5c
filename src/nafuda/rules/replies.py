"""What a model and a person are told when a rule fires."""

from collections.abc import Iterable

from nafuda.base.events import CHECK_FAILED, Event, Reply
from nafuda.base.text import clip, one_line, quote_lines, share_bytes, size
from nafuda.store.rules import ASK, DENY, Rule


def verdict(rules: Iterable[Rule], event: Event) -> Reply:
    """Return the refusal or the question of the strictest of these rules that a call has fired, if there is one."""
    fired = [rule for rule in rules if rule.id in event.rules and not rule.before_finish]
    rule = next((rule for action in (DENY, ASK) for rule in fired if rule.action == action), None)
    if rule is None:
        return Reply()
    if rule.action == ASK and event.attended and event.can_ask:
        return Reply(question=f"nafuda: the rule {_name(rule)} has you decide.\n{rule.body}", rule=rule.id)
    why = "forbids this" if rule.action == DENY else "leaves this to the person, who cannot be asked here"
    return Reply(refusal=f"nafuda: the rule {_name(rule)} {why}.\n{rule.body}".strip(), rule=rule.id)


def tell(rule: Rule, ceiling: int) -> str:
    """Return a rule as a session is given it. A body that fills the ceiling goes without its heading."""
    text = f"# Rule: {_name(rule)}\n{rule.body}\n"
    return text if size(text) <= ceiling else f"{rule.body}\n" if size(rule.body) < ceiling else rule.body


def check_failed(failures: list[tuple[Rule, str]], ceiling: int) -> str:
    """Return the text that sends failed checks back, with the end of each one's output."""
    text = f"{CHECK_FAILED} Fix the cause before you finish.\n"
    for rule, output in failures:
        heading = f"The rule {_name(rule)} ran: {clip(one_line(rule.before_finish), 200)}\n"
        room = max((ceiling - size(CHECK_FAILED) - 40) // len(failures) - size(heading), 0)
        for_body, for_output = share_bytes([size(rule.body), size(quote_lines(output))], room)
        lines = (
            clip(rule.body, for_body - 1 if for_body < size(rule.body) else for_body),
            _tail(output, for_output),
        )
        text += heading + "".join(f"{line}\n" for line in lines if line)
    return clip(text, ceiling)


def unchecked(rules: list[Rule]) -> str:
    """Return the notice for the person about rules that took too long."""
    names = clip(", ".join(map(_name, rules)), 200)
    return (
        names
        and f"nafuda: it took too long to check this call against {names}. Simplify any `matching` there."
    )


def _tail(output: str, limit: int) -> str:
    """Return the end of the output, quoted, in at most `limit` bytes."""
    quoted = quote_lines(output)
    if size(quoted) <= limit:
        return quoted
    return "> …" + quoted.encode()[5 - limit :].decode(errors="ignore") if limit > 5 else ""


def _name(rule: Rule) -> str:
    return clip(one_line(rule.name), 80)
