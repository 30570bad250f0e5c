"""Hooks on a disk that takes no write, where not even an event can be kept."""

import json

import pytest

from tests.faults.mounts import in_own_mounts
from tests.support.hooks import Hooks, context, notice, refusal

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]


def test_a_read_only_home_still_briefs_and_guards(project):
    project.add_agent("api", "--owns", "api/**")
    project.close()
    hooks = Hooks(project, "claude")
    edit = hooks.payload("PreToolUse", tool_name="Edit", tool_input={"file_path": "api/cart.py"})
    project.write("start.json", json.dumps(hooks.payload("SessionStart.startup")))
    project.write("edit.json", json.dumps(edit))

    start, edit = in_own_mounts(
        project,
        """mount --bind "$NAFUDA_HOME" "$NAFUDA_HOME" && mount -o remount,bind,ro "$NAFUDA_HOME"
        n hook claude < start.json; n hook claude < edit.json""",
    )

    assert "You are main." in context(start) and "not recorded" in notice(start)
    assert "belongs to api" in refusal(edit)
