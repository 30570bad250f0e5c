"""Writes the two pages of the manual that come from the code. A test fails if they are out of date."""

import inspect
import json
from pathlib import Path

import click

from nafuda.agents import config
from nafuda.base import settings
from nafuda.cli.app import SECTIONS, nafuda

DOCS = Path(__file__).parents[1] / "docs"
_COMMON = {"json", "project", "help"}

_COMMANDS_OPENING = """\
# Commands

<!-- Written by scripts/reference.py. -->

Every command works from any folder of the project, or from elsewhere with `--project DIR`. With `--json` it prints
one JSON value, [errors](python.md#errors) included. Nothing prompts without a terminal.
A `KEY` can also be the id of a note.
"""
_SETTINGS_OPENING = """\
# Settings

<!-- Written by scripts/reference.py. -->

Settings are in `.nafuda/config.toml`, and take effect with `nafuda approve`. The part of a name before the dot is its
table. A span of time is written like `"90s"`, `"20m"`, `"12h"` or `"28d"`.

```toml
[ceilings]
facts = 3000

[agents.api.ceilings]    # for one agent
facts = 4000
```
"""
_VARIABLES = """
## Environment

| Variable | Sets |
| --- | --- |
| `NAFUDA_AGENT` | the agent that this process is |
| `NAFUDA_PROJECT` | the project's folder, from outside it |
| `NAFUDA_HOME` | the folder of the store, caches and log; by default `nafuda` in the user's data folder |
| `NAFUDA_DATABASE_URL` | a PostgreSQL store |
| `NAFUDA_URL`, `NAFUDA_TOKEN` | a `nafuda serve` elsewhere |
| `NAFUDA_WARM` | `off` stops `nafuda mcp` and `nafuda up` from answering hooks |
| `NAFUDA_SEMANTIC` | `recall.semantic`, for this process |
"""


def commands_page():
    root, page = click.Context(nafuda, info_name="nafuda"), _COMMANDS_OPENING
    for heading, names in SECTIONS.items():
        page += f"\n## {heading}\n"
        page += "".join(
            _command(nafuda.get_command(root, name), root) for name in names if nafuda.get_command(root, name)
        )
    return page


def _command(command, parent):
    ctx = click.Context(command, parent, info_name=command.name)
    children = command.commands.values() if isinstance(command, click.Group) else []
    text = ""
    if not children or command.invoke_without_command:
        arguments = [piece for each in command.params for piece in each.get_usage_pieces(ctx)]
        about = inspect.cleandoc(command.help).replace("\b\n", "")
        options = [each.get_help_record(ctx) for each in command.params if each.name not in _COMMON]
        listing = "".join(
            f"- `{record[0]}` {record[1]}".rstrip() + "\n"
            for record in options
            if record and record[0][0] == "-"
        )
        text = f"\n### `{' '.join([ctx.command_path.replace(' [OPTIONS]', ''), *arguments])}`\n\n{about}\n"
        text += listing and f"\n{listing}"
    return text + "".join(_command(child, ctx) for child in children if not child.hidden)


def settings_page():
    page = _SETTINGS_OPENING
    for heading, group in (
        ("For the project", settings.PER_PROJECT),
        ("For the project or one agent", settings.PER_AGENT),
    ):
        page += f"\n## {heading}\n\n| Setting | Default | Sets |\n| --- | --- | --- |\n"
        for name, (default, about) in group.items():
            if name in config.TABLES:
                required, optional = (", ".join(f"`{key}`" for key in keys) for keys in config.TABLES[name])
                about += f": each `[[{name}]]` has {required}, and may have {optional}"
            if choices := config.choices(name):
                about += f" ({', '.join(f'`{choice}`' for choice in choices)})"
            shown = "none" if default is None else f"`{json.dumps(default)}`"
            page += f"| `{name}` | {shown} | {about} |\n"
    return page + _VARIABLES


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, write in PAGES.items():
        (DOCS / name).write_text(write(), "utf-8")
