"""The command that Claude Code runs for its status bar."""

import json
import os
import sys
from contextlib import suppress

import click

from nafuda.backend.connection import connect
from nafuda.base.environment import server_url
from nafuda.base.errors import Error, NoProject
from nafuda.cli import output
from nafuda.cli.options import MAX_STDIN_BYTES, project_option, with_common_options
from nafuda.clients.common import text_at
from nafuda.git import project_keys
from nafuda.sessions.status import status_line

_STORE_TIMEOUT = 1


@click.command()
@with_common_options(agent=False)
def statusline() -> None:
    """Print one line for Claude Code's status bar.

    It has the session's agent, its unread mail, and the tasks that need you or are ready. Claude Code's JSON is read
    from standard input. Outside a project, nothing is printed.
    """
    payload = _read_payload()
    named = (text_at(payload, "workspace", "project_dir"), text_at(payload, "cwd"))
    try:
        with connect(
            project_option(), cwd=next(filter(os.path.isdir, named), None), timeout=_STORE_TIMEOUT
        ) as backend:
            # A server would take any folder for the token's project.
            is_outside = server_url() and not project_keys.find_configured_root(backend.start)
            status = None if is_outside else status_line(backend, text_at(payload, "session_id"))
        output.show(status, str(status or ""))
    except NoProject:
        output.show(None)
    except Error:
        if output.wants_json():
            raise
        output.say("nafuda: run `nafuda doctor`")


def _read_payload() -> object:
    with suppress(OSError, ValueError, RecursionError):
        if sys.stdin and not sys.stdin.isatty():
            return json.loads(sys.stdin.buffer.read(MAX_STDIN_BYTES))
    return None
