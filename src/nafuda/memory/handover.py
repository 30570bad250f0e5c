"""A session's hand-over: the excerpts of its latest turns of substance, and the journal entry's text made from them.

The entry is about the last piece of work, which is a request and those that followed it up. An aside, such as a quick
question, is no part of it. What a turn left to do stays until a later turn does it.
"""

import re

from nafuda.base.text import clip, clip_together, one_line, size
from nafuda.memory import excerpts
from nafuda.memory.excerpts import Answer, content_terms, weigh
from nafuda.store.sessions import TurnExcerpts
from nafuda.store.turns import Turn

Handover = tuple[TurnExcerpts, ...]

_MAX_TURNS = 10  # besides those that are quoted
_MAX_FILES = 200
_MAX_SMALL_TALK_BYTES = 200
_MIN_EXPLANATION_BYTES = 200  # of an answer's prose, from which a question is more than an aside
_MIN_ITEM_BYTES = 40
_SEPARATOR = " | "
_LABEL = r"\b(Asked|Mail from \S+|Then|Changed|Ended|Left|Branch):(?= )"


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
    if not current.files and _is_small_talk(current, turn, answer):
        if not answer.left:
            return earlier
        current = current.replace(asked="", is_aside=True)
    if any(each.asked for each in earlier) and _is_foreign_go_ahead(current, turn.answer):
        current = current.replace(asked="", is_follow_up=True)
    current = current.replace(
        ended=_take_last(answer.statements, excerpts.MAX_BYTES),
        branch=turn.branch,
        is_aside=current.is_aside or _is_aside(earlier, current, turn, answer),
    )
    left = answer.left if current.is_aside else answer.left + answer.questions
    current = current.replace(left="\n".join(left))
    return _append(tuple(each.replace(left=_still_left(each, current, answer)) for each in earlier), current)


def add_turn(handover: Handover, turn: Turn) -> Handover:
    """Return the hand-over with all that a stored turn has."""
    handover = add_prompt(handover, turn)
    handover = add_files(handover, turn.id, turn.files, turn.branch) if turn.files else handover
    return add_answer(handover, turn) if turn.answer else handover


def compose(handover: Handover, room: int) -> tuple[str, list[str]]:
    """Return an entry's text in at most `room` bytes, and the ids of the turns that it quotes."""
    if not (work := _last_work(handover)):
        return "", []
    requests = [each for each in work if each.asked]
    requests = requests[:1] + requests[1:][-2 if room > 400 else -1 :]
    ending = _find_ending(work)
    editing = [each for each in (*work, *reversed(handover)) if each.files]
    files, shown = _format_files([file for each in editing for file in each.files], room // 5)
    unfinished = [each for each in reversed(handover) if each.left]

    later = work[work.index(ending) + 1 :] if ending else ()
    asked = [(_label_request(each, each is requests[0]), each.asked) for each in requests]
    answered = max(1, sum(each not in later for each in requests))
    parts = [
        *asked[:answered],
        ("Changed", files),
        ("Ended", ending.ended if ending else ""),
        ("Left", "\n".join(each.left for each in unfinished)),
        *asked[answered:],
        ("Branch", clip(work[-1].branch or "", room // 6)),
    ]
    quoted = [*requests, *unfinished, *(each for each in editing if shown.intersection(each.files))]
    quoted += [ending] if ending else []
    return _fit([part for part in parts if part[1]], room), list(dict.fromkeys(each.turn for each in quoted))


def escape(text: str) -> str:
    """Return quoted text with nothing in it that could pass for a label of an entry, or for the bar before one."""
    return re.sub(_LABEL, r"\1 -", re.sub("[|｜│∣ǀ]", "¦", text))


def _split_off(handover: Handover, turn_id: str) -> tuple[Handover, TurnExcerpts]:
    """Return the earlier turns, and this one's excerpts so far."""
    if handover and handover[-1].turn == turn_id:
        return handover[:-1], handover[-1]
    return handover, TurnExcerpts(turn_id, is_follow_up=True)


def _append(earlier: Handover, latest: TurnExcerpts) -> Handover:
    """Add a turn, and let go of old ones. Asides do not count, so that no number of them pushes work out."""
    every = (*(each for each in earlier if each.left or not each.is_aside), latest)
    first_request = [each for each in _last_work(every) if each.asked][:1]
    kept = every[-_MAX_TURNS:]
    return (*(each for each in first_request if each not in kept), *kept)


def _is_small_talk(current: TurnExcerpts, turn: Turn, answer: Answer) -> bool:
    """Whether a turn that edited nothing is only a greeting, thanks or the like."""
    said = " ".join(answer.statements + answer.questions)
    if excerpts.replies_to_thanks(turn.answer) and weigh(current.asked) <= 5:
        return True
    if not current.asked:
        if excerpts.is_courtesy(turn.prompt) or excerpts.is_courtesy(turn.answer) or weigh(said) < 2:
            return True
    elif excerpts.has_code_name(current.asked) or weigh(current.asked) > 8 or current.sender:
        return False
    if size(turn.answer) > _MAX_SMALL_TALK_BYTES or excerpts.has_code_name(said):
        return False
    if excerpts.is_english(f"{current.asked} {turn.answer}"):
        is_thanks = excerpts.is_courtesy(current.asked) and weigh(current.asked) < 3
        return (is_thanks or excerpts.is_courtesy(turn.answer)) and weigh(said) < 3
    return bool(re.search("[!！☺-➿🌀-🫿]", turn.answer)) or not (current.asked and content_terms(turn.answer))


def _is_foreign_go_ahead(current: TurnExcerpts, answer: str) -> bool:
    """Whether a prompt is a few words, in a language with no filler list, of which the answer takes up none."""
    asked = current.asked
    if excerpts.is_english(f"{asked} {answer[:400]}") or excerpts.has_code_name(asked) or weigh(asked) > 3:
        return False
    stems = {term[:4] for term in content_terms(f"{answer} {' '.join(current.files)}")}
    return not any(term[:4] in stems for term in content_terms(asked))


def _is_aside(earlier: Handover, current: TurnExcerpts, turn: Turn, answer: Answer) -> bool:
    if current.files:
        return False
    is_short = size(" ".join(answer.statements)) < _MIN_EXPLANATION_BYTES
    if excerpts.is_question(current.asked):
        return is_short or any(each.left for each in earlier)
    if excerpts.is_english(f"{current.asked} {turn.answer[:400]}"):
        return False
    is_plain = weigh(current.asked) <= 6 and not excerpts.has_code_name(f"{current.asked} {turn.answer}")
    return bool(earlier) and is_short and is_plain


def _still_left(old: TurnExcerpts, new: TurnExcerpts, answer: Answer) -> str:
    """Return what an earlier turn left, without what a new one has done, or has listed again."""
    if not old.left:
        return ""
    listed = content_terms(new.left)
    items = [item for item in old.left.split("\n") if _share(content_terms(item), listed) <= 0.5]
    if new.is_aside:
        return "\n".join(items)
    tasks = [item for item in items if not item.endswith(("?", "？"))]  # a question has had its reply
    asked = content_terms(new.asked)
    said = asked | content_terms(" ".join((*answer.statements, *new.files)))
    undone = [rest for task in tasks if (rest := _undone_part(task, asked, said, bool(new.files)))]
    goes_on = not new.asked and len(tasks) == len(items)
    if answer.is_complete and (goes_on or undone != tasks or set(old.files) & set(new.files)):
        return ""
    # Told to go on, an agent works through its list, and if it stops early, says what is left or does a small part.
    did_small_part = undone != tasks and len(undone) >= len(tasks) / 2
    if goes_on and new.files and (answer.left or not did_small_part):
        return ""
    return "\n".join(undone)


def _undone_part(task: str, asked: set[str], said: set[str], has_edits: bool) -> str:
    """Return a task without the things in it that a turn has done, going by the words that they share."""
    head = re.split(r",? (?:because|since|which|so|before|once|[-–—]) | \(", task, maxsplit=1)[0]
    things = [thing for thing in re.split(r",? (?:and|or) |, ", head) if content_terms(thing)]

    def is_done(thing: str) -> bool:
        terms = content_terms(thing)
        if has_edits:
            return _share(terms, said) > 0.5 or _share(asked, terms) > 0.5
        return _share(terms, said) >= 0.75

    undone = [thing for thing in things if not is_done(thing)]
    return task if undone == things else ", ".join(undone)


def _share(terms: set[str], among: set[str]) -> float:
    return len(terms & among) / len(terms) if terms else 0


def _last_work(handover: Handover) -> Handover:
    """Return the turns of the last piece of work. An aside is that only in a session with nothing else."""
    turns = tuple(each for each in handover if not each.is_aside) or handover[-1:]
    start = next((at for at in range(len(turns) - 1, 0, -1) if _begins_work(turns[at], turns[:at])), 0)
    return turns[start:]


def _begins_work(turn: TurnExcerpts, earlier: Handover) -> bool:
    """Whether a turn takes up a new subject. After edits, one that only talks is taken to be about them."""
    last_edit = next((each for each in reversed(earlier) if each.files), None)
    if turn.is_follow_up or (last_edit and (not turn.files or set(turn.files) & set(last_edit.files))):
        return False
    return _share(content_terms(turn.asked), content_terms(earlier[-1].asked)) < 0.5


def _find_ending(work: Handover) -> TurnExcerpts | None:
    """Return the turn at which the work stopped. A bare "Noted." does not displace what came before it."""
    answered = [each for each in work if each.ended or each.left]
    telling = [each for each in answered if each.files or each.left or weigh(each.ended) >= 2]
    return (telling or answered)[-1] if answered else None


def _label_request(turn: TurnExcerpts, is_first: bool) -> str:
    return f"Mail from {turn.sender}" if turn.sender else "Asked" if is_first else "Then"


def _format_files(files: list[str], room: int) -> tuple[str, set[str]]:
    """Return the first files that fit with a count of the others, and those that are named."""
    files = list(dict.fromkeys(files))
    shown = files[:1]
    while len(shown) < len(files) and size(", ".join(files[: len(shown) + 1])) <= room - len(" +199"):
        shown = files[: len(shown) + 1]
    more = f" +{len(files) - len(shown)}" if len(shown) < len(files) else ""
    return clip(one_line(", ".join(shown)), room - len(more)) + more, set(shown)


def _fit(parts: list[tuple[str, str]], room: int) -> str:
    """Join labelled texts in `room` bytes. Files and branch stay whole, and what is left gets a double share."""
    parts = [(label, escape(text)) for label, text in parts]
    whole = ("Changed", "Branch")
    free = room + len(_SEPARATOR) - sum(size(f"{_SEPARATOR}{label}: ") for label, _ in parts)
    free -= sum(size(text) for label, text in parts if label in whole)
    shares = {at: 2 if label == "Left" else 1 for at, (label, _) in enumerate(parts) if label not in whole}
    for at in sorted(shares, key=lambda at: size(parts[at][1]) / shares[at]):
        label, text = parts[at]
        limit = max(free, 0) * shares[at] // sum(shares.values())
        if label == "Left":
            text = _take_first(text.split("\n"), limit)
        elif label == "Ended":
            text = _take_last(text.split("\n"), limit).replace("\n", " ")
        parts[at] = label, clip(text, limit)
        free -= size(parts[at][1])
        del shares[at]
    return clip(_SEPARATOR.join(f"{label}: {text}" for label, text in parts if text), room)


def _take_first(items: list[str], limit: int) -> str:
    """Join as many of the items as can each keep a useful part, and count the others."""
    items = [item.rstrip(".。") for item in items]
    for count in range(len(items), 0, -1):
        more = f" (+{len(items) - count} more)" if count < len(items) else ""
        room = limit - len(more) - len("; ") * (count - 1)
        if sum(min(size(item), _MIN_ITEM_BYTES) for item in items[:count]) <= room:
            break
    return "; ".join(clip_together(items[:count], room)) + more


def _take_last(sentences: list[str], limit: int) -> str:
    """Return the last sentences that fit, one on each line."""
    kept = sentences[-1:]
    while len(kept) < len(sentences) and size("\n".join(sentences[-len(kept) - 1 :])) <= limit:
        kept = sentences[-len(kept) - 1 :]
    return "\n".join(kept)
