"""Finding the words of a prompt and of an answer that are worth quoting in the journal.

Most rules go by form, which works in any language: code, pasted output, lists, headings and content words.
Only what is left to do is found by `english` phrases. In another language, the end of the answer stands in for that.
"""

import math
import re
from collections.abc import Iterator

from nafuda.base import words
from nafuda.base.record import Record
from nafuda.base.text import clip, one_line, size
from nafuda.memory.handover import english

MAX_BYTES = 260  # of one request, statement or item
_MAX_ITEMS = 10

_FILLER_TERMS = frozenset(words.terms(english.FILLER))
_ENGLISH = words.STOP_WORDS | frozenset(english.FILLER.split())

_CODE_NAME = r"`|[A-Za-z0-9][_/][A-Za-z0-9]|[A-Za-z]{2}\.[a-z]|[a-z][A-Z]|\w\(\)|#\d|\d\.\d"
_FENCE = r"(?ms)^[ \t]*+(```|~~~)[^\n`]*+\n(.*?)(?:^[ \t]*+\1[^\n]*+|\Z)"
_OUTPUT_LINE = r"""(?x)
    (?:\t|[ ]{2})\s*+(?![-*•]\s|\d+[.)]\s)  # indented, and not in a list
    | Traceback[ ]\( | During[ ]handling[ ]of | The[ ]above[ ]exception | Caused[ ]by: | at[ ]\S+[ ]\( | [$>E][ ]
    | \[?\d{2,4}[-/:]\d\d[-/:]\d\d | \w{3}[ ]+\d+[ ]\d\d:\d\d  # a log's time
    | (?:npm[ ])?\[?(?:ERR|ERROR|WARN|WARNING|INFO|DEBUG|FATAL|FAIL|FAILED|PASS|PASSED)\b
    | (?i:error|fatal|panic|warning)(?:\[\w+\])?: | (?:Uncaught[ ])?[\w.]*(?:Error|Exception|[a-z][A-Z.]\w+):[ ]
    | \S+\.\w+[:(]\d+[:,] | [-=_*]{4} | [][{}]\W*$
"""
_ERROR = r"(?i)error|exception|fail|fatal|panic"
_LIST_MARK = r"\s*+(?:[-*+•]|\d{1,2}[.)])\s+"
_SENTENCE_END = r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])"
_PHRASE_END = r"[,;.!?](?:\s+|$)|[，、。！？]"


class Answer(Record):
    """The prose of an answer, sorted."""

    statements: list[str]  # a list counts as one, with its title
    left: list[str]
    questions: list[str]  # to the person, at the end
    is_complete: bool  # it says that nothing is left


def content_terms(text: str) -> set[str]:
    """Return the terms that bear on a subject. Japanese writes its grammar and its courtesies in hiragana."""
    return {term for term in words.terms(text) if not "ぁ" <= min(term) <= max(term) <= "ゟ"} - _FILLER_TERMS


def weigh(text: str) -> int:
    """Return about how many content words the text has. Without spaces, a word gives two terms or so."""
    return math.ceil(sum(0.5 if words.is_unspaced(term) else 1 for term in content_terms(text)))


def share(terms: set[str], among: set[str]) -> float:
    return len(terms & among) / len(terms) if terms else 0


def has_code_name(text: str) -> bool:
    return bool(re.search(_CODE_NAME, text))


def is_english(text: str) -> bool:
    found = words.parts(text)
    return 4 * sum(word in _ENGLISH for word in found) >= len(found)


def is_question(text: str) -> bool:
    return bool(re.search(english.QUESTION, text)) and not re.search(english.POLITE_ORDER, text)


def is_courtesy(text: str) -> bool:
    """Whether English text opens with a greeting, with thanks, or with a reply to thanks or to a goodbye."""
    return bool(re.match(english.GREETING, text) or re.match(english.PARTING, text))


def split_phrases(text: str) -> list[str]:
    """Return the pieces between a text's commas and stops."""
    return [phrase for phrase in re.split(_PHRASE_END, text.replace("’", "'")) if phrase]


def count_shared(asked: str, said: str) -> int:
    """Count a request's words that an answer takes up. Prefixes are compared, since only English is stemmed."""
    terms = content_terms(asked)
    if not is_english(f"{asked} {said[:400]}"):  # short words are grammar
        terms = {term for term in terms if len(term) > 3 or words.is_unspaced(term)}
    return len({term[:5] for term in terms} & {term[:5] for term in content_terms(said)})


def take_last(sentences: list[str], limit: int) -> str:
    """Return the last sentences that fit, one on each line."""
    kept = sentences[-1:]
    while len(kept) < len(sentences) and size("\n".join(sentences[-len(kept) - 1 :])) <= limit:
        kept = sentences[-len(kept) - 1 :]
    return "\n".join(kept)


def read_prompt(prompt: str) -> tuple[str, bool]:
    """Return the request in a prompt, which is empty if it makes none, and whether that is mostly pasted output."""
    own, pasted = _split_pasted(prompt)
    if re.match(r"/[\w:-]+(?: |$)", own) and weigh(own.partition(" ")[2]) < 3:
        return "", False  # a slash command
    if pasted and weigh(own) < 3:
        errors = [line for line in pasted if re.search(_ERROR, line)] or pasted
        line = ([line for line in errors if not line[0].isspace()] or errors)[-1]
        return clip(f"{own} (pasted: {clip(one_line(line), MAX_BYTES // 2)})".lstrip(), MAX_BYTES), True
    # One content word is a request only beside English stop words, as in "do the docs". Alone it may be "gracias".
    min_weight = 1 if is_english(own) and not is_courtesy(own) else 2
    if weigh(own) < min_weight and not has_code_name(own):
        return "", False
    if size(own) > MAX_BYTES:  # a long prompt often comes to its point last
        last = clip(_split_sentences(own)[-1], MAX_BYTES // 2)
        if not own.startswith(last.removesuffix("…")):
            return f"{clip(own, MAX_BYTES - size(last) - 1)} {last}", False
    return clip(own, MAX_BYTES), False


def read_answer(answer: str) -> Answer:
    """Sort an answer's prose. Code, tables, courtesies and offers are left out."""
    statements: list[str] = []
    left: list[str] = []
    for title, items in _split_blocks(answer):
        if not items:
            for clause in _split_clauses(re.sub(english.INTERJECTION, "", title)):
                if _says_left(clause):
                    left.append(re.sub(english.LEFT_LABEL, "", clause))
                elif clause and not (is_courtesy(clause) or re.search(english.OFFER, clause)):
                    statements.append(clause)
            continue
        is_left = _is_left_title(title)
        open_items = [item for item in items if _is_open(item, under_left_title=is_left)]
        left += (item.removeprefix("[ ] ") for item in open_items)
        if others := [item.removeprefix("[x] ").rstrip(".。") for item in items if item not in open_items]:
            opening = "" if is_left or not title else f"{title.rstrip(':：')}: "
            statements.append(f"{opening}{'; '.join(others)}.")
    questions: list[str] = []
    while statements and statements[-1].endswith(("?", "？")):
        questions.insert(0, statements.pop())
    return Answer(
        [clip(each, MAX_BYTES) for each in statements],
        [clip(each, MAX_BYTES) for each in dict.fromkeys(left) if content_terms(each)][:_MAX_ITEMS],
        [clip(each, MAX_BYTES) for each in questions[-2:] if weigh(each) >= 2],
        any(_says_nothing_left(each) for each in statements[:1] + statements[-3:]),
    )


def _split_pasted(prompt: str) -> tuple[str, list[str]]:
    """Return a prompt's own words on one line, and the lines of code and output that were pasted into it."""
    pasted = [line for _, code in re.findall(_FENCE, prompt) for line in code.split("\n")]
    own = []
    unfenced = re.sub(_FENCE, "", prompt).replace(" Traceback (most", "\nTraceback (most")
    for paragraph in unfenced.split("\n\n"):
        lines = paragraph.split("\n")
        output = [at for at, line in enumerate(lines) if re.match(_OUTPUT_LINE, line)]
        start, end = (output[0], output[-1] + 1) if output and prompt.count("\n") else (0, 0)
        pasted += lines[start:end]
        own += lines[:start] + lines[end:]
    return one_line(" ".join(own)), [line for line in pasted if line.strip()]


def _split_blocks(answer: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each list with its title, and each other sentence with no items. A heading takes a paragraph as a list."""
    title, items = "", list[str]()
    for line in _prose_lines(answer):
        if mark := re.match(_LIST_MARK, line):
            items.append(_strip_marks(line[mark.end() :]))
            continue
        if items and line[:1].isspace():
            items[-1] += f" {_strip_marks(line)}"
            continue
        if items:
            yield title, items
            title, items = "", []
        sentences = _split_sentences(_strip_marks(line))
        if re.fullmatch(r"#+ .*|\W*\*\*[^*.!?]+\*\*:?", line):
            title = title if _is_left_title(title) else " ".join(sentences)  # a subheading is part of it
            continue
        following = sentences.pop() if sentences and sentences[-1].endswith((":", "：")) else ""
        if _is_left_title(title) and sentences:
            yield title, sentences
        else:
            yield from ((sentence, []) for sentence in sentences)
        title = title if _is_left_title(title) and following and not sentences else following
    if items:
        yield title, items


def _prose_lines(answer: str) -> list[str]:
    """Return the lines that are not code, quotations or tables. A table's row that is still open becomes an item."""
    start, _, end = answer.replace("’", "'").partition("\n[… left out …]\n")
    # The end of a long answer begins in the middle of a line, and perhaps of a block of code.
    end = ("```\n" if end.count("```") % 2 else "") + end.partition("\n")[2] if "\n" in end else end
    text = "\n".join(re.sub(_FENCE, _inline_short_code, part) for part in (start, end))
    text = re.sub(r"(?<=:)\s+(?=`[^`\n]++`\n)|(?<=[a-z,])\n(?=[a-z])", " ", text + "\n")
    lines = []
    for line in text.split("\n"):
        if line.lstrip().startswith("|"):
            if re.search(english.OPEN_CELL, line):
                lines.append(f"- [ ] {line.split('|')[1].strip()}")
        elif re.search(r"\w", line) and not line.startswith(">"):
            lines.append(line.rstrip())
    return lines


def _inline_short_code(block: re.Match[str]) -> str:
    """Return a command of one line that a colon introduces, as in "You still need to run:", and else nothing."""
    code = block[2].strip()
    is_introduced = block.string[: block.start()].rstrip().endswith(":")
    return f"`{code}`" if is_introduced and "\n" not in code and len(code) <= 80 else ""


def _strip_marks(line: str) -> str:
    line = re.sub(r"\[([^\[\]]++)\]\([^()\s]++\)", r"\1", line)
    return one_line(re.sub(r"^#+ |\*\*", "", line)).replace("[X] ", "[x] ")


def _split_sentences(line: str) -> list[str]:
    return [sentence.strip() for sentence in re.split(_SENTENCE_END, line) if re.search(r"\w", sentence)]


def _split_clauses(sentence: str) -> list[str]:
    """Separate what was done from what was not, in a sentence that says both."""
    first, *rest = re.split(r"; |,? but ", sentence, maxsplit=1)
    return [f"{first}.", *rest] if rest and _says_left(rest[0]) and not _says_left(first) else [sentence]


def _says_left(text: str) -> bool:
    if not re.search(english.LEFT_PHRASE, text):
        return False
    return not (_says_nothing_left(text) or re.match(english.OFFER, text) or _is_on_purpose(text))


def _is_on_purpose(text: str) -> bool:
    return bool(re.search(english.ON_PURPOSE, text))


def _says_nothing_left(text: str) -> bool:
    return bool(re.search(english.NOTHING_LEFT, text)) and not re.search(english.EXCEPTION, text)


def _is_left_title(title: str) -> bool:
    is_label = len(title.split()) <= 4 and re.search(english.LEFT_TITLE, title) and not _is_on_purpose(title)
    return bool(is_label) or _says_left(title)


def _is_open(item: str, *, under_left_title: bool) -> bool:
    is_checked = item.startswith(("[x] ", "✅", "~~"))
    if is_checked or re.match(r"(?i)none\b|nothing\b", item) or _is_on_purpose(item):
        return False
    is_listed = under_left_title and not re.search(english.OFFER, item)
    return item.startswith("[ ] ") or is_listed or _says_left(item)
