"""Finding which of the items that an answer left to do have since been done or cancelled.

An item is removed only if a later turn names it. In doubt it stays, and the entry shows that an earlier turn left it.
"""

import re
from collections.abc import Callable

from nafuda.memory.handover import english
from nafuda.memory.handover.excerpts import Answer, content_terms, share, split_phrases
from nafuda.store.sessions import TurnExcerpts

_GENERIC = content_terms(english.GENERIC_VERBS)


def after_turn(old: TurnExcerpts, new: TurnExcerpts, answer: Answer) -> str:
    """Return what an earlier turn left, without what a new one has done, or has listed again."""
    listed = content_terms(new.left)
    items = [item for item in old.left.splitlines() if share(content_terms(item), listed) <= 0.5]
    if new.is_aside or not items:
        return "\n".join(items)
    if answer.is_complete and not new.asked:  # after a request of its own, "all done" is about that
        return ""
    # A request counts once it has led to edits or to a reported action, and not if the answer says that it failed.
    said = answer.statements
    has_acted = new.files or any(re.match(english.COMPLETED, each) or "`" in each for each in said)
    is_granted = has_acted and not re.search(english.NOT_COMPLETED, " ".join(said[:1]))
    actions = [
        action
        for sentence in (new.asked if is_granted else "", *said)
        for phrase in split_phrases(sentence)
        for action in re.split(english.CONJUNCTION, phrase)
        if content_terms(action) and not re.search(english.NOT_COMPLETED, action)
    ]
    tasks = [item for item in items if not item.endswith(("?", "？"))]  # a question has had its reply
    return _keep(tasks, lambda subtask: not _is_done(subtask, actions, new.asked))


def after_request(old: TurnExcerpts, asked: str, *, is_latest: bool) -> str:
    """Return what a turn left, without what a request cancels: one subtask, or the whole piece of work."""
    unwanted: list[set[str]] = []
    for phrase in split_phrases(asked) if old.left else ():
        verb = re.match(english.CANCELLATION, phrase)
        if verb and not _is_the_task(verb[0], old.left):
            objects = re.split(english.CONJUNCTION, phrase[verb.end() :])
            named = [content_terms(each) - _GENERIC for each in objects]
            is_this_work = _is_named(f"{old.asked} {old.ended}", named) if any(named) else is_latest
            if is_this_work and re.search(english.UNDOING, verb[0]) and not _is_named(old.left, named):
                return old.left if asked == old.asked else ""  # what the undoing itself left is still to do
            unwanted += named
    if not unwanted:
        return old.left
    return _keep(old.left.splitlines(), lambda subtask: not _is_named(subtask, unwanted))


def _is_the_task(verb: str, left: str) -> bool:
    """Whether a verb such as "drop" is what is left to do, as in "drop the old column"."""
    return not re.search(english.NOT_COMPLETED, verb) and bool(content_terms(verb) & content_terms(left))


def _is_named(text: str, names: list[set[str]]) -> bool:
    return any(share(name, content_terms(text)) > 0.5 for name in names)


def _keep(items: list[str], stays: Callable[[str], bool]) -> str:
    """Return the items, one on each line, each with only the subtasks for which `stays` is true."""
    kept = []
    for item in items:
        head = re.split(english.REASON, item, maxsplit=1)[0]
        subtasks = [subtask for subtask in re.split(english.CONJUNCTION, head) if content_terms(subtask)]
        staying = list(filter(stays, subtasks))
        kept.append(item if staying == subtasks else ", ".join(staying))
    return "\n".join(filter(None, kept))


def _is_done(subtask: str, actions: list[str], asked: str) -> bool:
    """Whether the actions complete a subtask. One with another verb, such as "rename the cache", does not count."""
    wanted = content_terms(subtask) - _GENERIC
    covered: set[str] = set()
    for action in actions:
        terms, head = content_terms(action), content_terms(re.split(english.PREPOSITION, action)[0])
        opening = next(filter(None, map(content_terms, action.split())), set())
        if not (opening & (wanted | _GENERIC) and head & wanted):
            continue
        is_action = bool(terms & _GENERIC) or action in asked
        if is_action and terms <= wanted | _GENERIC:
            return True
        if is_action or len(wanted) > 1:  # "the tests pass" does not do "tests"
            covered |= terms
    return share(wanted, covered) >= 0.75
