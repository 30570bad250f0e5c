"""Running `nafuda hook` on the payloads that the real clients sent."""

import json
import math
import os
from contextlib import closing
from pathlib import Path
from unittest import mock

from nafuda.hook.handler import Handler
from nafuda.hook.request import Request
from nafuda.store.connection_cache import ConnectionCache

PAYLOADS = Path(__file__).parents[1] / "data" / "payloads"
# What each client sends from the start of a session up to its first request to the model.
OPENING = {
    "claude": ["SessionStart.startup", "UserPromptSubmit"],
    "codex": ["SessionStart.startup", "UserPromptSubmit"],
    "gemini": ["SessionStart.startup", "BeforeAgent"],
    "opencode": ["session.created", "experimental.chat.system.transform", "chat.message"],
}


class Hooks:
    """One session of one client in a project."""

    def __init__(self, project, client, session="one", agent=None):
        self.project, self.client, self.session, self.agent = project, client, session, agent

    def payload(self, name, **changes):
        text = (PAYLOADS / self.client / f"{name}.json").read_text()
        payload = json.loads(text.replace("/home/user/project", str(self.project.root)))
        for table in (payload, payload.get("input", {}), payload.get("properties", {})):
            table.update(dict.fromkeys(table.keys() & {"session_id", "sessionID"}, self.session))
        return payload | changes

    def send(self, name, *options, env=None, **changes):
        """The hook's output, which is always JSON or nothing, with status 0."""
        return self.send_bytes(
            json.dumps(self.payload(name, **changes), ensure_ascii=False), *options, env=env
        )

    def send_bytes(self, data, *options, env=None):
        done = self.project.spawn("hook", self.client, *options, stdin=data, by=self.agent, env=env)
        assert (done.code, done.err) == (0, "")
        return json.loads(done.out or "{}")

    def open(self, *options, env=None):
        return [self.send(name, *options, env=env) for name in OPENING[self.client]]


class InProcessHooks(Hooks):
    """The same session with its hooks handled in this process, which is much quicker."""

    def send_bytes(self, data, *options, env=None):
        request = Request([self.client, *options], os.getpid(), math.inf)
        request.payload += data.encode()
        with (
            mock.patch.dict(
                os.environ, {**({"NAFUDA_AGENT": self.agent} if self.agent else {}), **(env or {})}
            ),
            # So that a busy machine is not taken for a busy store.
            mock.patch.multiple(
                "nafuda.hook.handler", _LOCK_TIMEOUT=30, _SERVER_WRITE_TIMEOUT=30, _SERVER_TIMEOUT=30
            ),
        ):
            handler = Handler(request, connections := ConnectionCache())
            with closing(connections):
                return json.loads(handler.render(handler.run()) or "{}")


def context(*outputs):
    return "".join(
        it.get("hookSpecificOutput", {}).get("additionalContext", it.get("context", "")) for it in outputs
    )


def notice(*outputs):
    return "".join(it.get("systemMessage", it.get("notice", "")) for it in outputs)


def refusal(*outputs):
    reasons = (it.get("hookSpecificOutput", {}).get("permissionDecisionReason", "") for it in outputs)
    return "".join([*reasons, *(it.get("reason", it.get("refusal", "")) for it in outputs)])
