"""Parsing one line of a log, plain or JSON, and deciding whether it begins an error.

A line's first level decides, so an INFO line may say what it likes. With no level, only the ways in which
runtimes announce a crash or print a stack count; the word "error" in a sentence does not.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from importlib import resources
from typing import Any

KEYWORDS: dict[str, list[str]] = tomllib.loads(
    resources.files("nafuda.watch.logs").joinpath("keywords.toml").read_text("utf-8")
)

MAX_LINE_CHARS = 4000  # the rest of a line is ignored, unless it is JSON
TRACEBACK = "Traceback (most recent call last):"
_MAX_LEVEL_COLUMN = 200
_MAX_JSON_DEPTH = 4
_NUMERIC_ERROR_LEVELS = range(50, 100)  # pino's and bunyan's

_LEVELS = "|".join(KEYWORDS["error_levels"] + KEYWORDS["other_levels"])
_ERROR_LEVELS = frozenset([*KEYWORDS["error_levels"], "fail", "e", "f"])  # with .NET's, and klog's letters
_KNOWN_LEVELS = _ERROR_LEVELS.union(KEYWORDS["other_levels"])
_ERROR_FIELDS = KEYWORDS["json_error_fields"]

_JSON_DECODER = json.JSONDecoder(strict=False)
_ESCAPED_TRACE = re.compile(r"\\n(?:  File |    at |\\t)|#012(?:  File |    at |\t|#011)")
_ESCAPES = {"\\n": "\n", "#012": "\n", "\\t": "\t", "#011": "\t", '\\"': '"'}
_ANSI_ESCAPE = re.compile(r"(?:\x1b|#033)\[[0-9;?]*[A-Za-z]")
_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)"
_SYSLOG_TIME = r"(?:<\d+>)?[A-Z][a-z]{2}[ ][ \d]\d[ ][\d:.]{8,}"
_HOST = rf"(?!(?i:{_LEVELS})[ ])\w[\w.-]*"
_COLLECTOR_PREFIX = re.compile(
    rf"""(?:{_SYSLOG_TIME}|{_ISO_TIME})\ {_HOST}\ [\w./@-]+\[[\w.]+\]:\ ?    # syslog, with a pid
      | {_SYSLOG_TIME}\ {_HOST}\ [a-z][\w./@-]*:\ ?                          # syslog, without
      | {_ISO_TIME}\ std(?:out|err)\ [FP]\ ?                                 # Kubernetes
      | (?:\d\d:\d\d:\d\d\ )?[a-z][\w.-]*[-_.]\d+\ +\|\ ?                    # Compose, foreman
      | \[[0-9a-f]{{8}}-[0-9a-f-]{{27}}\]\ ?                                 # a Rails request
      | \ {{9,}}(?=(?:DEBUG|INFO|WARNING|ERROR)\ \ |CRITICAL\ ) | \ \ (?=●)     # the margins of Rich and Jest
    """,
    re.X,
)
_LEVEL_FIELD = re.compile(r"""(?<![^\s"{,.])(?:level|lvl|severity|levelname|at)"?[=:] ?"?([A-Za-z]+)\b""")
_BARE_LEVEL = re.compile(
    rf"""(?<![\w/=?&'-])(?<!\b[Nn]o\ )(?<!\ 0\ )({_LEVELS.upper()})(?![\w=.'-]|/[A-Z]{{2}})  # ERROR
      | [\[<(|\t](?:\w+:)?\ *((?i:{_LEVELS}))\ *[\]>|\t]                                   # [error]
      | (?:^|(?<=[\dZ\]:-]\ ))(?:fatal\ )?((?i:{_LEVELS})|fail)(?:\[\w+\]|\ [A-Z]+\d+)?(?::|\ -\ |\ \ |\ \[)  # error:
      | (?<=:\d\d)(?:[.,]\d+)?Z?\]?\ ({_LEVELS})\ (?!rate|count)                           # 09:00:00 error
      | (?<=[a-z])(Warning):                                                               # UserWarning:
      | ^([IWEF])[01]\d{{3}}\ \d\d:                                                        # klog
      | ^(?:[\d-]{{5,10}}\ [\d:.]+(?:\ +\d+){{0,2}}\ )?([VDIWEF])(?:/|(?<=\d\ .)\ )[\w.$-]+[\ (\d)]*:\   # logcat
    """,
    re.X,
)
_EMPTY_VALUE = re.compile(r":? *(?:0|none|null|nil|<nil>|false|compilation error :)?\s*(?:$|,)", re.I)

EXCEPTION = re.compile(
    r"(?:Uncaught |Unhandled exception\. )?(?:[\w$]+(?:\.|::))*(?:[A-Z][\w$]*)?(?:Error|Exception)"
    r"(?: \[\w+\])?(?::(?! *(?:0|None)$)| \(.*\):$|$)"
    r"|\*\* \([\w.]+Error\) "  # Elixir's
)
_ANY_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*([A-Z]\w*[a-z]\w*): ")  # whatever its name ends in
_CRASH = re.compile("|".join(KEYWORDS["crashes"]))
BUILD_SUMMARY = re.compile("|".join(KEYWORDS["build_summaries"]))
_STACK_FRAME = re.compile(r"\s+at .*(?::(?:line )?\d+\)?|\((?:<anonymous>|Native Method|Unknown Source)\))$")
_POSSIBLE_ERROR = re.compile(r"(?i:\berror\b)[\w ]{0,20}:|^● (?!Console)")  # as Vite and Jest begin one
_BOX = re.compile(r" *(?:([╭┌+][─-]+ Trace.*[╮┐+])|[╭┌│╰└].*[╮┐│╯┘]|\| .* \||\+-.*-\+)")
LEADING_TIME = re.compile(
    r"\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d|(?:\d\d-\d\d )?\d\d?:\d\d:\d\d|\d\d?[-/]\w{3}[-/]\d{4}|[A-Z][a-z]{2} [ \d]\d )"
)


def unwrap(line: str) -> str:
    """Return the line as its program wrote it, without colours or what a log collector added."""
    line = line.rstrip().lstrip("\0\ufeff").replace("\xa0", " ")
    if line.startswith('{"log":') and isinstance(inner := (parse_json(line) or {}).get("log"), str):
        line = inner.rstrip()  # Docker's json-file driver
    if "\x1b" in line or "#033" in line:
        line = _ANSI_ESCAPE.sub("", line)
    if prefix := _COLLECTOR_PREFIX.match(line):
        line = line[prefix.end() :].replace("#011", "\t")
    if line[-1:] in "╮┐│╯┘|+" and (box := _BOX.fullmatch(line[:MAX_LINE_CHARS])):
        return TRACEBACK if box[1] else f"  {box[0].lstrip()}"  # as Rich draws one
    if line.startswith('> File "'):
        line = f" {line[1:]}"  # loguru points at the frame that caught the exception
    return line if line.startswith("{") or _ESCAPED_TRACE.search(line) else line[:MAX_LINE_CHARS]


def split_escaped_trace(line: str) -> list[str] | None:
    """Return the lines of a trace that was escaped onto one line, as logfmt and rsyslog do."""
    if not _ESCAPED_TRACE.search(line):
        return None
    for escape, character in _ESCAPES.items():
        line = line.replace(escape, character)
    return [part[:MAX_LINE_CHARS] for part in line.split("\n") if part.strip()]


def find_level(line: str) -> str | None:
    """Return the line's first level, which is a word such as ERROR or the value of a field such as `level=`."""
    field = _LEVEL_FIELD.search(line, 0, 2 * _MAX_LEVEL_COLUMN) if "=" in line or '":' in line else None
    if field and field[1].lower() not in _KNOWN_LEVELS:
        field = None
    # What stands in quotes is a request or a message, and may be anyone's words.
    bare = _BARE_LEVEL.search(line[: field.start() if field else _MAX_LEVEL_COLUMN].partition('"')[0])
    if not bare:
        return field[1] if field else None
    if _EMPTY_VALUE.match(line, bare.end()) and line[bare.end() :].strip(": "):
        return None  # as in "error: 0" or "ERROR: none"
    return bare[bare.lastindex or 0]


def begins_error(line: str) -> bool:
    if (line := line[:MAX_LINE_CHARS]).endswith(TRACEBACK):
        return True
    if level := find_level(line):
        return level.lower() in _ERROR_LEVELS
    return bool(EXCEPTION.match(line) or _CRASH.search(line) or BUILD_SUMMARY.match(line))


def may_begin_error(line: str, next_line: str) -> bool:
    """Return whether a line with no level begins an error, provided that the lines under it name a place in code."""
    is_bare = bool(line[:1].strip()) and "Warning: " not in line and not find_level(line)
    has_details = not next_line[:1].strip() and _POSSIBLE_ERROR.search(line)
    return is_bare and bool(has_details or _STACK_FRAME.match(next_line))


def begins_record(line: str) -> bool:
    """Return whether a logger began this line, so that it cannot continue the line before."""
    if LEADING_TIME.match(line) or line.startswith('{"'):
        return True
    if (exception := _ANY_EXCEPTION.match(line)) and exception[1].lower() not in _KNOWN_LEVELS:
        return False
    return find_level(line[:40].strip()) is not None


def parse_json(line: str) -> dict[str, Any] | None:
    """Return the JSON object that the line begins with, if any."""
    try:
        return _JSON_DECODER.raw_decode(line)[0] if line.startswith("{") else None
    except (ValueError, RecursionError):
        return None


def json_error_lines(record: dict[str, Any]) -> list[str] | None:
    """Return the lines that a plain log would have for a JSON record, or None if it is not an error."""
    fields = _flatten(record)
    messages = [text for name in KEYWORDS["json_message_fields"] for text in _extract_texts(fields.get(name))]
    errors = [text for name in _ERROR_FIELDS for text in _extract_texts(fields.get(name))]
    errors += [text for text in fields.values() if isinstance(text, str) and TRACEBACK in text]
    if not _is_json_error(fields, messages, errors):
        return None
    texts = list(dict.fromkeys(messages[:1] + errors)) or [json.dumps(record, ensure_ascii=False)]
    # A stack begins by repeating the message.
    texts = [text for text in texts if not any(text in other and text != other for other in texts)]
    if len(texts) > 1 and "\n" not in texts[0] + texts[1]:
        texts[:2] = [f"{texts[0]}: {texts[1]}"]
    lines = [line[:MAX_LINE_CHARS].rstrip() for text in texts for line in text.splitlines() if line.strip()]
    if len(lines) == 1 and (location := _find_location(fields)):
        lines.append(f"    at {location}")
    return lines or None


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    """Return the fields by lower-case name, with nested ones lifted and dotted ones such as `error.type` grouped."""
    fields = {name.lower(): value for name, value in record.items()}
    for parent in KEYWORDS["json_nested_fields"]:
        if isinstance(fields.get(parent), dict):
            fields = {name.lower(): value for name, value in fields[parent].items()} | fields
    for name, value in list(fields.items()):
        parent, _, child = name.partition(".")
        if child and parent == "log":
            fields.setdefault(child, value)
        elif child and parent in _ERROR_FIELDS and isinstance(fields.setdefault(parent, {}), dict):
            fields[parent][child] = value
    return fields


def _is_json_error(fields: dict[str, Any], messages: list[str], errors: list[str]) -> bool:
    level = next((each for each in map(fields.get, KEYWORDS["json_level_fields"]) if each is not None), None)
    if isinstance(level, dict):
        level = level.get("name")
    if isinstance(level, str) and level.isdecimal():
        level = int(level[:9])
    if isinstance(level, int):
        return level in _NUMERIC_ERROR_LEVELS
    if isinstance(level, str):
        return level.strip().lower() in _ERROR_LEVELS
    has_trace = any("\n" in text or EXCEPTION.match(text) for text in errors)
    return has_trace or any(map(begins_error, messages))


def _extract_texts(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the texts in a message or error field, which may be a string, a list of lines or an object."""
    if isinstance(value, str) and value.strip():
        yield value.strip("\n")
    elif isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        yield "\n".join(line.rstrip("\n") for line in value)
    elif isinstance(value, list) and value and depth < _MAX_JSON_DEPTH:
        yield from _extract_texts(value[0], depth + 1)
    elif isinstance(value, dict) and isinstance(value.get("frames"), list):  # structlog's
        frames = (
            f'  File "{frame.get("filename")}", line {frame.get("lineno")}, in {frame.get("name")}'
            for frame in value["frames"]
            if isinstance(frame, dict)
        )
        yield "\n".join([TRACEBACK, *frames, f"{value.get('exc_type')}: {value.get('exc_value')}"])
    elif isinstance(value, dict) and depth < _MAX_JSON_DEPTH:
        kind = value.get("type") or value.get("name") or value.get("class") or value.get("kind")
        parts = [part for part in (kind, value.get("message") or value.get("value")) if isinstance(part, str)]
        yield from _extract_texts(": ".join(parts))
        for name in _ERROR_FIELDS:
            yield from _extract_texts(value.get(name), depth + 1)


def _find_location(fields: dict[str, Any]) -> str | None:
    """Return the `file:line` that logged a record."""
    for name in KEYWORDS["json_location_fields"]:
        path, line = fields.get(name), fields.get("lineno") or fields.get("line") or 0
        if isinstance(path, dict):
            line = path.get("line") or line
            path = path.get("path") or path.get("file")
        if isinstance(path, str) and "." in path:
            return (path if ":" in path else f"{path}:{line}")[:MAX_LINE_CHARS]
    return None
