"""What an error's lines say: where it happened, what it was, and what its repeats have in common."""

import re
from functools import lru_cache
from typing import NamedTuple

from nafuda.watch.logs.lines import EXCEPTION, TRACEBACK, is_record

_PYTHON = re.compile(r'[\s|>]*File "([^"]+)", line (\d+)(?:, in (\S+))?')
_JVM = re.compile(r"\s+at (?:\S*/)?((?:[\w$]+\.)*)[\w$]+\.([\w$<>-]+)\(([\w$]+\.\w+):(\d+)\)")
_NODE = re.compile(r"\s+at (?:(?:async )?([^(]*) \()?(?:file://)?((?:/|[A-Z]:\\)[^:]*):(\d+):\d+\)?(?: \{)?$")
_PLACE = re.compile(r"(?<![\w./\\@~+-])([\w./\\@~+-]+\.[a-z]{1,5})(?::(?:line )?|\(| on line )(\d+)")
_FRAME = re.compile(r'[\s|]+(?:at |from |File "|\S+\.\w+:\d+)|\S+\.rb:\d+:in [`\']')
_NAMES_INNERMOST = re.compile(r":in [`']|panicked at |\bPHP \w+ error")
_GROUP_MARGIN = re.compile(r"^ +\| ")

_MONTHS_AND_DAYS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|AM|PM"
_NUMBERED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]*+[0-9][A-Za-z0-9]*+")
_VARYING = re.compile(
    rf"""(?<![A-Za-z])(?:[a-f]{{3,}}|[A-F]{{6,}}|{_MONTHS_AND_DAYS})(?![A-Za-z])
      | (?:(?<![a-z])(?:id|ID)|(?<=[a-z])I[dD])["']?(?:[=:]\ ?|\ )["']?[\w#-]+
      | \b(?:req|request|rid|trace|span|session|user|job|order|txn)=["']?[\w#-]+ | \breq[-_][\w#-]+
      | (?<![\w#.+-])[\w#.+-]+@[\w#.-]+
      | ,\ client:\ .*                                       # nginx goes on to describe the request
    """,
    re.X,
)
# Numbers that say what went wrong, in lower case.
_CODE = re.compile(
    r"""\b(?:errno|sqlstate|signal|exit|(?:error|exit|return|status|response|state)[-_ ]?code|ora(?=-))
          [-\ =:"'\[(]+(\d\w{0,4})\b
      | \b(?:(?:http_?)?status|code|exited\ with)[\ =:"']+(\d{1,3})\b
      | \b(?:http(?:/[\d.]+|\ ?error)?|response|error(?=\ \()
            |(?:returned|responded|answered|replied|failed(?=\ with))(?:\ with)?(?:\ an?)?
            |(?:get|put|post|patch|delete)\ (?:/|https?:)\S*)
          [-\ =:>"'\[(]+([45][0-3]\d)\b(?![.,]\d|\ ?(?:ms|bytes|rows)\b)
      | \b(?:got|received)\ (?:an?\ )?([45][0-3]\d)\ (?:from|response)\b
    """,
    re.X,
)
_RUN_OF_THEM = re.compile(r"-?#(?:[-_:.,/+ ]*#| ?(?:[mµun]?s|[kKMG]i?B)\b)*")
_OPENING = re.compile(
    r"(?:time=|ts=|[\[(])?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(?:Z| UTC| ?[+-]\d\d:?\d\d)?[\])]?[ :|-]*"
)
_COMPARED = 600  # characters of a message
_TELLING_FRAMES = 3


class Frame(NamedTuple):
    path: str
    line: int
    function: str = ""
    in_package: bool = False  # the path starts at some folder of sources, as on the JVM


def is_frame(line: str) -> bool:
    return bool(_FRAME.match(line))


def frames(lines: list[str]) -> list[Frame]:
    """Innermost first. Python prints that last; the others print it first, after any "Caused by"."""
    if python := [found for line in lines if (found := _PYTHON.match(line))]:
        return [Frame(found[1], int(found[2][:9]), found[3] or "") for found in reversed(python)]
    causes: list[list[Frame]] = [[]]
    for line in lines[1:]:
        if line.startswith("Caused by"):
            causes.append([])
        elif frame := _frame_in(line):
            causes[-1].append(frame)
    traced = [frame for cause in reversed(causes) for frame in cause]
    if not (named := _frame_in(lines[0])):
        return traced
    # Ruby, Rust and PHP name the innermost place in the first line; a logger names only its own caller.
    return [named, *traced] if _NAMES_INNERMOST.search(lines[0]) else [*traced, named]


@lru_cache(maxsize=512)
def _frame_in(line: str) -> Frame | None:
    if found := _JVM.match(line):
        return Frame(found[1].replace(".", "/") + found[3], int(found[4][:9]), found[2], in_package=True)
    if found := _NODE.match(line):
        return Frame(found[2], int(found[3][:9]), found[1] or "")
    found = _PLACE.search(line)
    return Frame(found[1], int(found[2][:9])) if found else None


def headline(lines: list[str]) -> str:
    """The line that says what went wrong: the exception, if there is one."""
    if len(lines) == 1:
        return lines[0]
    for number in reversed(range(len(lines))):
        if lines[number].endswith(TRACEBACK):
            rest = (_GROUP_MARGIN.sub("", line) for line in lines[number + 1 :])
            return next((line for line in rest if line[:1] not in " \t>"), lines[0])
    if "panicked at" in lines[0] and lines[0].endswith(":"):
        return f"{lines[0]} {lines[1]}"
    return next(filter(EXCEPTION.match, map(str.strip, lines)), lines[0])


def without_time(line: str) -> str:
    opening = _OPENING.match(line)
    return (line[opening.end() :] if opening else line).strip() or line


def signature(lines: list[str], trace: list[Frame], source: str) -> str:
    """The same for errors that differ only in times, ids and numbers other than codes."""
    said = [headline(lines), *(line for line in lines[1:] if line.startswith("Caused by"))]
    if len(lines) > 1 and not trace:
        said += [lines[0], *(line for line in lines[1:2] if not is_record(line))]
    places = (f"{frame.path.rpartition('/')[2]} {frame.function}" for frame in trace[:_TELLING_FRAMES])
    codes = (found[found.lastindex or 0] for found in _CODE.finditer("\n".join([*said, source]).lower()))
    return "\n".join([*map(generalised, said), *codes, *(places if len(lines) > 1 else ())])


def generalised(text: str) -> str:
    return _without_ids(_NUMBERED.sub("#", text[: 2 * _COMPARED]))


@lru_cache(maxsize=512)
def _without_ids(text: str) -> str:
    return _RUN_OF_THEM.sub("#", " ".join(_VARYING.sub("#", text).split()))[:_COMPARED]
