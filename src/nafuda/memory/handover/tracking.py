"""Following a session's work, turn by turn.

A piece of work is a request and those that followed it up. An aside, such as a quick question, is no part of it.
"""

import re

from nafuda.base import words
from nafuda.base.text import size
from nafuda.memory.handover import english, excerpts, leftovers
from nafuda.memory.handover.excerpts import Answer, content_terms, count_shared, share, weigh
from nafuda.store.sessions import TurnExcerpts
from nafuda.store.turns import Turn

Handover = tuple[TurnExcerpts, ...]

_MAX_TURNS = 10  # of the latest, and again of those that left something
_MAX_FILES = 200
_MIN_EXPLANATION_BYTES = 200  # of an answer's prose, from which it is more than an aside
_WORK, _ASIDE, _SMALL_TALK = "work", "aside", "small talk"


def add_prompt(handover: Handover, turn: Turn) -> Handover:
    """Return the hand-over with a turn that has just begun."""
    asked, is_pasted = excerpts.read_prompt(turn.prompt)
    sender = "" if turn.speaker.is_person else str(turn.speaker)
    is_follow_up = is_pasted or weigh(asked) < 3
    begun = TurnExcerpts(turn.id, asked, sender, branch=turn.branch, is_follow_up=is_follow_up)
    return _append(handover, begun) if asked else handover


def add_files(handover: Handover, turn_id: str, files: tuple[str, ...], branch: str | None) -> Handover:
    """Return the hand-over with files that a turn has edited."""
    earlier, current = _split_off(handover, turn_id)
    files = tuple(dict.fromkeys((*current.files, *files)))[:_MAX_FILES]
    if earlier and not current.asked and not any(each.left for each in earlier):
        earlier = (*earlier[:-1], earlier[-1].replace(is_aside=False))  # a question that led to this work
    return _append(earlier, current.replace(files=files, branch=branch))


def add_answer(handover: Handover, turn: Turn) -> Handover:
    """Return the hand-over with a turn's end, or without that turn if it was small talk."""
    earlier, current = _split_off(handover, turn.id)
    answer = excerpts.read_answer(turn.answer)
    earlier = tuple(
        each.replace(left=leftovers.after_request(each, current.asked, is_latest=each is earlier[-1]))
        for each in earlier
    )
    kind = _WORK if current.files or current.sender else _classify(current.asked, turn, answer)
    if kind == _SMALL_TALK:
        if not answer.left:
            return earlier
        current = current.replace(asked="")
    if any(each.asked for each in earlier) and _is_foreign_go_ahead(current, turn.answer):
        current = current.replace(asked="", is_follow_up=True)
    is_aside = kind != _WORK or _is_passing_question(earlier, current, answer)
    current = current.replace(
        ended=excerpts.take_last(answer.statements, excerpts.MAX_BYTES),
        left="\n".join(answer.left if is_aside else answer.left + answer.questions),
        branch=turn.branch,
        is_aside=is_aside,
    )
    current = current.replace(left=leftovers.after_request(current, current.asked, is_latest=False))
    earlier = tuple(each.replace(left=leftovers.after_turn(each, current, answer)) for each in earlier)
    return _append(earlier, current)


def add_turn(handover: Handover, turn: Turn) -> Handover:
    """Return the hand-over with all that a stored turn has."""
    handover = add_prompt(handover, turn)
    handover = add_files(handover, turn.id, turn.files, turn.branch) if turn.files else handover
    return add_answer(handover, turn) if turn.answer else handover


def last_work(handover: Handover) -> Handover:
    """Return the turns of the last piece of work. An aside is that only in a session with nothing else."""
    turns = tuple(each for each in handover if not each.is_aside) or handover[-1:]
    start = next((at for at in range(len(turns) - 1, 0, -1) if _begins_work(turns[at], turns[:at])), 0)
    return turns[start:]


def _split_off(handover: Handover, turn_id: str) -> tuple[Handover, TurnExcerpts]:
    """Return the earlier turns, and this one's excerpts so far."""
    if handover and handover[-1].turn == turn_id:
        return handover[:-1], handover[-1]
    return handover, TurnExcerpts(turn_id, is_follow_up=True)


def _append(earlier: Handover, latest: TurnExcerpts) -> Handover:
    """Add a turn, and drop old ones. Asides do not count, so that no number of them pushes work out."""
    every = (*(each for each in earlier if each.left or not each.is_aside), latest)
    first_request = [each for each in last_work(every) if each.asked][:1]
    unfinished = [each for each in every if each.left]
    kept = {each.turn for each in (*first_request, *unfinished[-_MAX_TURNS:], *every[-_MAX_TURNS:])}
    return tuple(each for each in every if each.turn in kept)


def _classify(asked: str, turn: Turn, answer: Answer) -> str:
    """Classify a turn that edited nothing. In doubt it is an aside, which displaces no work."""
    phrases = [each for each in excerpts.split_phrases(asked) if not _is_echoed(each, turn.answer)]
    orders = [
        each for each in phrases if not (excerpts.is_courtesy(each) or re.match(english.PERSONAL, each))
    ]
    weights = [weight for weight in map(weigh, orders) if weight] or [0]
    sentences = answer.statements + answer.left + answer.questions
    report = " ".join(each for each in sentences if not re.search(english.ADDRESS, each))
    is_english = excerpts.is_english(f"{asked} {turn.answer[:400]}")

    # A full request is work, however it is answered. Otherwise the answer has to show that something was done.
    if (is_english and max(weights) >= 4) or excerpts.has_code_name(asked):
        return _WORK
    if re.match(english.PARTING, re.sub(english.INTERJECTION, "", turn.answer)):
        return _WORK if count_shared(" ".join(orders), report) else _SMALL_TALK
    if not asked and (excerpts.is_courtesy(turn.prompt) or excerpts.is_courtesy(turn.answer)):
        return _SMALL_TALK
    shared = count_shared(" ".join(phrases), report)
    is_concrete = excerpts.has_code_name(report) or re.search(r"\d", report) or _is_long(answer)
    is_completed = (weights[0] or not asked) and any(
        re.match(english.COMPLETED, each) for each in answer.statements
    )
    is_open = (answer.left and weights[0]) or (answer.questions and weights[0] >= 3)
    if is_concrete or is_completed or is_open or shared >= 2:
        return _WORK
    if is_english and (shared or re.match(english.CORRECTION, asked) or weigh(report) >= (4 if asked else 2)):
        return _WORK
    # In any language, thanks and goodbyes open with a phrase of a word or two.
    return _ASIDE if shared or weights[0] >= 3 or (is_english and weigh(report) >= 2) else _SMALL_TALK


def _is_echoed(phrase: str, answer: str) -> bool:
    """Whether a phrase is one such as "bonne soirée", which the answer gives back as it was."""
    if weigh(phrase) > 2:
        return False
    ending = " ".join(words.parts(phrase))
    return any(" ".join(words.parts(each)).endswith(ending) for each in excerpts.split_phrases(answer[:400]))


def _is_long(answer: Answer) -> bool:
    return size(" ".join(answer.statements)) >= _MIN_EXPLANATION_BYTES


def _is_foreign_go_ahead(current: TurnExcerpts, answer: str) -> bool:
    """Whether a prompt is a few words, in a language with no filler list, of which the answer takes up none."""
    asked = current.asked
    if excerpts.is_english(asked) or excerpts.is_english(f"{asked} {answer[:400]}"):
        return False
    if excerpts.has_code_name(asked) or weigh(asked) > 3:
        return False
    return not count_shared(asked, f"{answer} {' '.join(current.files)}")


def _is_passing_question(earlier: Handover, current: TurnExcerpts, answer: Answer) -> bool:
    if current.files or not excerpts.is_question(current.asked):
        return False
    return not _is_long(answer) or any(each.left for each in earlier)


def _begins_work(turn: TurnExcerpts, earlier: Handover) -> bool:
    """Whether a turn takes up a new subject. After edits, one that only talks is taken to be about them."""
    last_edit = next((each for each in reversed(earlier) if each.files), None)
    if turn.is_follow_up or (last_edit and (not turn.files or set(turn.files) & set(last_edit.files))):
        return False
    return share(content_terms(turn.asked), content_terms(earlier[-1].asked)) < 0.5
