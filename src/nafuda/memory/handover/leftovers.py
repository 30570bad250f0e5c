"""Telling which of the things that an answer left to do have since been done or called off.

An item goes only when words name it. In doubt it stays, and the entry shows that an earlier turn left it.
"""

import re
from collections.abc import Callable

from nafuda.memory.handover import english
from nafuda.memory.handover.excerpts import Answer, content_terms, share, split_phrases
from nafuda.store.sessions import TurnExcerpts

_DOING = content_terms(english.DOING)


def after_turn(old: TurnExcerpts, new: TurnExcerpts, answer: Answer) -> str:
    """Return what an earlier turn left, without what a new one has done, or has listed again."""
    listed = content_terms(new.left)
    items = [item for item in old.left.splitlines() if share(content_terms(item), listed) <= 0.5]
    if new.is_aside or not items:
        return "\n".join(items)
    if answer.is_complete and not new.asked:  # after a request of its own, "all done" is about that
        return ""
    # A request counts once it has led to edits or to a deed, and not if the answer says that it failed.
    has_acted = new.files or any(re.match(english.DEED, each) or "`" in each for each in answer.statements)
    is_granted = has_acted and not re.search(english.NO_DEED, " ".join(answer.statements[:1]))
    deeds = [
        deed
        for sentence in (new.asked if is_granted else "", *answer.statements)
        for phrase in split_phrases(sentence)
        for deed in re.split(english.CONJUNCTION, phrase)
        if content_terms(deed) and not re.search(english.NO_DEED, deed)
    ]
    tasks = [item for item in items if not item.endswith(("?", "？"))]  # a question has had its reply
    return _keep(tasks, lambda thing: not _is_done(thing, deeds, new.asked))


def after_request(old: TurnExcerpts, asked: str, *, is_latest: bool) -> str:
    """Return what a turn left, without what a request calls off: one of the things, or the work that they belong to."""
    unwanted: list[set[str]] = []
    for phrase in split_phrases(asked) if old.left else ():
        verb = re.match(english.CALLING_OFF, phrase)
        if verb and not _is_the_task(verb[0], old.left):
            named = [
                content_terms(each) - _DOING for each in re.split(english.CONJUNCTION, phrase[verb.end() :])
            ]
            is_this_work = _is_named(f"{old.asked} {old.ended}", named) if any(named) else is_latest
            if is_this_work and re.search(english.UNDOING, verb[0]) and not _is_named(old.left, named):
                return old.left if asked == old.asked else ""  # what the undoing itself left is still to do
            unwanted += named
    return (
        _keep(old.left.splitlines(), lambda thing: not _is_named(thing, unwanted)) if unwanted else old.left
    )


def _is_the_task(verb: str, left: str) -> bool:
    """Whether a verb such as "drop" is what is left to do, as in "drop the old column"."""
    return not re.search(english.NO_DEED, verb) and bool(content_terms(verb) & content_terms(left))


def _is_named(text: str, names: list[set[str]]) -> bool:
    return any(share(name, content_terms(text)) > 0.5 for name in names)


def _keep(items: list[str], stays: Callable[[str], bool]) -> str:
    """Return the items, one on each line, with only those of the things in each that stay."""
    kept = []
    for item in items:
        head = re.split(english.REASON, item, maxsplit=1)[0]
        things = [thing for thing in re.split(english.CONJUNCTION, head) if content_terms(thing)]
        staying = list(filter(stays, things))
        kept.append(item if staying == things else ", ".join(staying))
    return "\n".join(filter(None, kept))


def _is_done(thing: str, deeds: list[str], asked: str) -> bool:
    """Whether deeds cover a thing. One that does something else to it, as "rename the cache" does, has no part."""
    wanted = content_terms(thing) - _DOING
    covered: set[str] = set()
    for deed in deeds:
        terms, head = content_terms(deed), content_terms(re.split(english.PREPOSITION, deed)[0])
        opening = next(filter(None, map(content_terms, deed.split())), set())
        if not (opening & (wanted | _DOING) and head & wanted):
            continue
        is_action = bool(terms & _DOING) or deed in asked
        if is_action and terms <= wanted | _DOING:
            return True
        if is_action or len(wanted) > 1:  # "the tests pass" does not do "tests"
            covered |= terms
    return share(wanted, covered) >= 0.75
