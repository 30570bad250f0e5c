"""One line of a log: taking off what a terminal or a collector put round it, and telling whether it is an error.

A line's first level decides, so an INFO line may say what it likes. With no level, only the ways in which
runtimes announce a crash or print a stack count; the word "error" in a sentence does not.
"""

import json
import re
from typing import Any

LONGEST = 4000  # characters of a line that are looked at, unless it is JSON
TRACEBACK = "Traceback (most recent call last):"
_GRAVE = "error|err|eror|fatal|ftl|critical|crit|severe|panic|dpanic|alert|emerg|emergency|exception"
_MILD = "trace|debug|dbg|verbose|fine|info|inf|information|notice|log|success|warn|wrn|warning"
_LEVELS = f"{_GRAVE}|{_MILD}"
# In lower case, a line that begins an error has one of these. Only such lines are parsed, which makes reading quick.
SIGNS = (
    "err", "exception", "traceback", "panic", "fatal", "crit", "severe", "alert", "emerg", "eror", "ftl", "fail:",
    "fault", "out of memory", ".rb:",
)  # fmt: skip
PATTERN_SIGNS = (re.compile(rb'level[\\": ]+[56]0'), re.compile(rb"\n[ef][01]\d{3} "))  # of pino, and of klog
FRAME_SIGNS = (b"    at ", b"\tat ")  # or else the next line has one of these

_JSON = json.JSONDecoder(strict=False)
_FOLDED = re.compile(r"\\n(?:  File |    at |\\t)|#012(?:  File |    at |\t|#011)")
_COLOUR = re.compile(r"(?:\x1b|#033)\[[0-9;?]*[A-Za-z]")
_STAMP = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)"
_SYSLOG_STAMP = r"(?:<\d+>)?[A-Z][a-z]{2}[ ][ \d]\d[ ][\d:.]{8,}"
_HOST = rf"(?!(?i:{_LEVELS})[ ])\w[\w.-]*"
_WRAPPER = re.compile(
    rf"""(?:{_SYSLOG_STAMP}|{_STAMP})\ {_HOST}\ [\w./@-]+\[[\w.]+\]:\ ?          # syslog
      | {_SYSLOG_STAMP}\ {_HOST}\ [a-z][\w./@-]*:\ ?
      | {_STAMP}\ std(?:out|err)\ [FP]\ ?                                    # Kubernetes
      | (?:\d\d:\d\d:\d\d\ )?[a-z][\w.-]*[-_.]\d+\ +\|\ ?                    # Compose, foreman
      | \[[0-9a-f]{{8}}-[0-9a-f-]{{27}}\]\ ?                                 # a Rails request
    """,
    re.X,
)
_NAMED_LEVEL = re.compile(r"""(?<![^\s"{,.])(?:level|lvl|severity|levelname|at)"?[=:] ?"?([A-Za-z]+)\b""")
_LEVEL = re.compile(
    rf"""(?<![\w/=?&'-])(?<!\b[Nn]o\ )(?<!\ 0\ )({_LEVELS.upper()})(?![\w=.'-]|/[A-Z]{{2}})
      | [\[<(|\t](?:\w+:)?\ *((?i:{_LEVELS}))\ *[\]>|\t]
      | (?:^|(?<=[\dZ\]:-]\ ))((?i:{_LEVELS})|fail)(?:\[\w+\])?(?::|\ -\ |\ \ |\ \[)
      | (?<=:\d\d)(?:[.,]\d+)?Z?\]?\ ({_LEVELS})\ (?!rate|count)
      | ^([IWEF])[01]\d{{3}}\ \d\d:
    """,
    re.X,
)
_GRAVE_NAMES = frozenset([*_GRAVE.split("|"), "fail", "e", "f"])
_NAMES = _GRAVE_NAMES | frozenset(_MILD.split("|"))
_NONE_OF_THEM = re.compile(r":? *(?:0|none|null|nil|<nil>|false)?\s*(?:$|,)", re.I)
_HEAD = 200  # characters within which a level stands

EXCEPTION = re.compile(
    r"(?:Uncaught |Unhandled exception\. )?(?:[\w$]+(?:\.|::))*(?:[A-Z][\w$]*)?(?:Error|Exception)"
    r"(?: \[\w+\])?(?::(?! *(?:0|None)$)| \(.*\):$|$)"
)
_RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z]\w*[a-z]\w*): ")  # an exception of any name
_CRASH = re.compile(
    r"^(?:Exception in thread |Unhandled(?:PromiseRejection| [Rr]ejection| [Ee]xception)|Fatal (?:Python )?error)"
    r"|^fatal (?:runtime )?error: |^thread '.*panicked at |\bpanic serving |\bPHP (?:Fatal|Parse) error"
    r"|^\S+\.rb:\d+:in .*\([A-Z][\w:]+\)$|Segmentation fault|\bsegfault at |\bOut of memory: Kill"
    r"|^[\d\[][\d:.,/TZ\]+ -]{7,40}(?:[\w$]+\.)*[A-Z]\w*(?:Error|Exception): "
    r'|^[^"]{1,200}: [A-Z]\w*Error(?: \[\w+\])?: '  # as console.error("It failed:", error) prints
)
_STACK_FRAME = re.compile(r"(?:    |\t)at .*(?::\d+\)?|\((?:<anonymous>|Native Method)\))$")
_TIMED = re.compile(
    r"\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|\d\d?[-/]\w{3}[-/]\d{4}|[A-Z][a-z]{2} [ \d]\d )"
)


def unwrapped(line: str) -> str:
    """The line as its program wrote it."""
    line = line.rstrip().lstrip("\0\ufeff").replace("\xa0", " ")
    if line.startswith('{"log":') and isinstance(inner := (as_object(line) or {}).get("log"), str):
        line = inner.rstrip()  # Docker's
    if "\x1b" in line or "#033" in line:
        line = _COLOUR.sub("", line)
    if wrapper := _WRAPPER.match(line):
        line = line[wrapper.end() :].replace("#011", "\t")
    if line.startswith('> File "'):
        line = f" {line[1:]}"  # loguru points at the frame that caught the exception
    return line if line.startswith("{") or _FOLDED.search(line) else line[:LONGEST]


def unfolded(line: str) -> list[str] | None:
    """The lines of a trace that was escaped onto one, as logfmt and rsyslog do."""
    if not _FOLDED.search(line):
        return None
    for escape, meant in (("\\n", "\n"), ("#012", "\n"), ("\\t", "\t"), ("#011", "\t"), ('\\"', '"')):
        line = line.replace(escape, meant)
    return [each[:LONGEST] for each in line.split("\n") if each.strip()]


def as_object(line: str) -> dict[str, Any] | None:
    if not line.startswith("{"):
        return None
    try:
        found: dict[str, Any] = _JSON.raw_decode(line)[0]
    except (ValueError, RecursionError):
        return None
    return found


def is_grave(level: str) -> bool:
    return level.lower() in _GRAVE_NAMES


def level_of(line: str) -> str | None:
    named = _NAMED_LEVEL.search(line, 0, 2 * _HEAD) if "=" in line or '":' in line else None
    if named and named[1].lower() not in _NAMES:
        named = None
    # What stands in quotes is a request or a message, and may be anyone's words.
    found = _LEVEL.search(line[: named.start() if named else _HEAD].partition('"')[0])
    if not found:
        return named[1] if named else None
    is_a_count = found.end() < len(line) and _NONE_OF_THEM.match(line, found.end())
    return None if is_a_count and line[found.end() :].strip(": ") else found[found.lastindex or 0]


def begins_error(line: str) -> bool:
    if line.endswith(TRACEBACK):
        return True
    if level := level_of(line):
        return is_grave(level)
    return bool(EXCEPTION.match(line) or _CRASH.search(line))


def heads_stack(line: str, following: str) -> bool:
    """Whether this line, which has no level, has a stack under it. So Node prints an error of any name."""
    is_bare = bool(line[:1].strip()) and "Warning: " not in line and not level_of(line)
    return is_bare and bool(_STACK_FRAME.match(following))


def is_record(line: str) -> bool:
    """Whether a logger began this line, which then continues nothing."""
    if _TIMED.match(line) or line.startswith('{"'):
        return True
    if (raised := _RAISED.match(line)) and raised[1].lower() not in _NAMES:
        return False
    return level_of(line[:40].strip()) is not None
