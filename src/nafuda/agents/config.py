"""Reading config.toml, with the line of any error, and editing it with its comments kept."""

import re
import shlex
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from nafuda.agents import layout
from nafuda.agents.passports import check_command
from nafuda.base import clock, settings, toml
from nafuda.base.errors import BadInput
from nafuda.base.text import did_you_mean

_CHOICES = {
    "when_full": ("roll", "refuse"),
    "guard.scope": ("deny", "ask", "warn", "off"),
    "recall.semantic": ("auto", "on", "off"),
}
# Below these, nafuda's own words would not fit, or nothing could ever run.
_MINIMUMS = {
    "ceilings.frame": 600,
    "ceilings.recall": 200,
    "review.tellings": 1,
    "wake.tries": 1,
    "wake.at_once": 1,
}
_MAX_NUMBER = 10_000_000
# For each list of tables: the keys that an entry must have, and those that it may.
TABLES = {
    "watches": (("path",), ("owner",)),
    "audits": (("name", "command"), ("cron", "owner")),
    "schedules": (("agent", "cron", "task"), ("name",)),
}

_TEMPLATE = """\
# Changes here, and to passports and rules, take effect when a person runs `nafuda approve`.
id = "{id}"
{default_agent}
# Ceilings count UTF-8 bytes. One agent can have its own, under [agents.NAME.ceilings].
# [ceilings]
# facts = 2200

# Prompts and final answers are stored, so that later sessions can recall them. "0d" stores none.
# [turns]
# keep = "90d"
"""


def initial_text(project: str, default_agent: str | None) -> str:
    """Return the config.toml of a new project."""
    line = f'default_agent = "{default_agent}"\n' if default_agent else ""
    return _TEMPLATE.format(id=project, default_agent=line)


def parse(text: str, agents: list[str] | None = None) -> dict[str, Any]:
    """Return the settings by their dotted names. With `agents`, they may name no other agent."""
    try:
        values = dict(_flatten(toml.loads(text)))
    except (toml.TomlError, RecursionError) as error:
        line = error.line if isinstance(error, toml.TomlError) else 1
        pasted = any(mark in "\xa0“”" for mark in "".join(text.split("\n")[line - 1 : line]))
        advice = "Type its no-break spaces or curly quotes as plain ones" if pasted else "Correct it"
        raise _error_at(line, f"this is not valid TOML ({error}). {advice}") from None
    for name, value in values.items():
        try:
            values[name] = _validate_setting(name, value, agents)
        except (ValueError, BadInput) as problem:
            raise _error_at(_find_line(text, name), str(problem).rstrip(".")) from None
    if not re.fullmatch(r"[\w.-]{1,64}", values.get("id", "")):
        raise _error_at(
            _find_line(text, "id"), "the project's id is missing or malformed. Put back its `id = …` line"
        )
    return values


def choices(name: str) -> tuple[str, ...]:
    """Return the values that a setting can have, or nothing if it is not a choice."""
    return _CHOICES.get(name) or _CHOICES.get(name.partition(".")[0], ())


def list_commands(values: dict[str, Any]) -> list[str]:
    """Return every command that these settings could run, and every privilege of a woken client."""
    found = [values.get("notify"), *(audit["command"] for audit in values.get("audits", []))]
    found += [values.get("wake.setup"), *values.get("land.check", [])]
    for name, value in values.items():
        if name.endswith("wake.allow"):
            found += value
        elif name.endswith("wake.client_args"):
            found.append(shlex.join(value))
    return list(dict.fromkeys(filter(None, found)))


def edit(text: str, change: Callable[[Any], object]) -> str:
    """Return the file after `change` has altered its tables, which behave as dictionaries."""
    import tomlkit  # slow to import

    parse(text)
    document = tomlkit.parse(text)
    change(document)
    return tomlkit.dumps(document)


def with_setting(text: str, name: str, value: object) -> str:
    """Return the text of config.toml with the setting of this dotted name added or changed."""

    def change(table: Any) -> None:
        *parents, last = name.split(".")
        for part in parents:
            table = table.setdefault(_existing_spelling(table, part), {})
        table[_existing_spelling(table, last)] = value

    return edit(text, change)


def _existing_spelling(table: Any, key: str) -> str:
    """Return the key in the letter case in which the table already has it."""
    return next((str(existing) for existing in table if existing.lower() == key), key)


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key.lower()}.")
        else:
            yield prefix + key.lower(), value


def _validate_setting(name: str, value: Any, agents: list[str] | None) -> Any:
    """Return the value in its stored form, or raise ValueError."""
    if name.startswith("agents.") and name.count(".") > 1:
        _, agent, name = name.split(".", 2)
        _validate_agent(agent, agents)
        if name in settings.PER_PROJECT:
            raise ValueError(f"{name} is the same for every agent. Move it out of [agents.{agent}]")
    if name not in settings.ALL:
        raise ValueError(
            f"{name[:60]!r} is not a setting.{did_you_mean(name, list(settings.ALL))} Correct or remove it"
        )
    default = settings.ALL[name][0]
    if default is None:
        if type(value) not in (int, float) or not 0 <= value <= _MAX_NUMBER:
            raise ValueError(f"{name} is an amount in US dollars. Write it like 2.50, or leave it out")
        return value
    if type(value) is not type(default):
        example = str(default).lower() if isinstance(default, int | list) else f'"{default}"'
        raise ValueError(f"{name} has the wrong kind of value. Write it like {example}")
    if name in TABLES:
        return [_validate_entry(name, entry, agents) for entry in value]
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        raise ValueError(f"{name} must be a list of texts. Put each in quotes")
    for command in value if name == "land.check" else ():
        if not command.strip():
            raise ValueError("land.check has an empty command. Remove it")
        check_command(command)
    if name == "wake.copy" and any(not path or path[0] in "/~" or ".." in path.split("/") for path in value):
        raise ValueError("wake.copy takes paths inside the project. Write each from the project's root")
    if type(value) is int and not _MINIMUMS.get(name, 0) <= value <= _MAX_NUMBER:
        raise ValueError(
            f"{name} is out of range. Give a number from {_MINIMUMS.get(name, 0)} to {_MAX_NUMBER:,}"
        )
    return _validate_text(name, value, default, agents) if isinstance(value, str) else value


def _validate_text(name: str, value: str, default: str, agents: list[str] | None) -> str:
    if allowed := choices(name):
        if value.lower() not in allowed:
            raise ValueError(f"{name} cannot be {value[:40]!r}. Choose one of {', '.join(allowed)}")
        return value.lower()
    if default[:1].isdigit():
        clock.parse_duration(value, allow_zero=name == "turns.keep")
    if name in ("notify", "wake.setup"):
        check_command(value)
    return _validate_agent(value, agents) if name == "default_agent" and value else value


def _validate_entry(name: str, entry: Any, agents: list[str] | None) -> dict[str, str]:
    required, optional = TABLES[name]
    is_table = isinstance(entry, dict) and all(isinstance(v, str) and v.strip() for v in entry.values())
    if not is_table or not set(required) <= entry.keys() <= {*required, *optional}:
        raise ValueError(
            f"each [[{name}]] takes the texts {', '.join(required)}, and perhaps {', '.join(optional)}"
        )
    check_command(entry.get("command", ""))
    if "cron" in entry:
        _check_cron(entry["cron"])
    return {
        key: _validate_agent(text, agents) if key in ("agent", "owner") else text
        for key, text in entry.items()
    }


def _check_cron(expression: str) -> None:
    from cronsim import CronSim, CronSimError  # slow to import

    try:
        CronSim(expression, datetime.now())
    except (CronSimError, ValueError) as error:
        raise ValueError(
            f'{expression[:60]!r} is not a cron schedule ({error}). Write it like "0 6 * * *"'
        ) from None


def _validate_agent(name: str, agents: list[str] | None) -> str:
    if agents is not None and name.lower() not in agents:
        raise ValueError(
            f"there is no agent {name[:80]!r}.{did_you_mean(name, agents)} Correct or remove the name"
        )
    return name.lower()


def _find_line(text: str, name: str) -> int:
    """Return the line that sets `name`, or else that of its nearest table. tomllib keeps no positions."""
    table, best = "", (0, 1)
    for number, line in enumerate(text.lower().split("\n"), 1):
        key = re.sub(r"[\s\"']", "", line.partition("#")[0].partition("=")[0])
        table = f"{key.strip('[]')}." if key.startswith("[") else table
        path = table if key.startswith("[") else f"{table}{key}."
        if f"{name}.".startswith(path) and len(path) > best[0]:
            best = (len(path), number)
    return best[1]


def _error_at(line: int, problem: str) -> BadInput:
    return BadInput(f"{layout.display_path(layout.CONFIG)}, line {line}: {problem}.")
