"""nafuda's MemoryProvider. `nafuda adapter install hermes` copies this file into a profile's plugins.

It runs in Hermes's interpreter, where nafuda is not installed. So it holds no logic of its own: for each event it
starts the nafuda that nafuda.json names, with one JSON object as input and one as output.
"""

import json
import logging
import os
import subprocess
from pathlib import Path
from typing import Any

from agent.memory_provider import MemoryProvider  # type: ignore[import-not-found]

_FOLDER = Path(__file__).parent
_TIMEOUT_SECONDS = 7  # Hermes waits eight for a prefetch
_TOOL_TIMEOUT_SECONDS = 60
_EDITING_TOOLS = ("write_file", "patch")
_log = logging.getLogger(__name__)

Json = dict[str, Any]


class Nafuda(MemoryProvider):  # type: ignore[misc]
    """The provider that Hermes calls at each point in a session's life."""

    def __init__(self) -> None:
        self._home = _FOLDER.parents[1]
        self._session = ""
        self._source = "startup"  # of the next briefing
        self._attended = True
        self._warn = _log.warning
        self._tools: list[Json] = []

    @property
    def name(self) -> str:
        return "nafuda"

    def is_available(self) -> bool:
        """Say yes even if nafuda has gone: Hermes would then be silent, whereas a failed call is reported."""
        return True

    def initialize(self, session_id: str, **details: Any) -> None:
        # A gateway serves several profiles from one process, and loads a plugin only once.
        self._home = Path(details.get("hermes_home") or self._home)
        self._session = session_id
        self._attended = details.get("platform") != "cron"
        self._warn = details.get("warning_callback") or self._warn
        self._export_identity()

    def get_tool_schemas(self) -> list[Json]:
        self._tools = self._tools or self._request("tools").get("tools", [])
        return self._tools

    def handle_tool_call(self, tool_name: str, args: Json, **_: Any) -> str:
        answer = self._request("call", _TOOL_TIMEOUT_SECONDS, tool=tool_name, arguments=args)
        return json.dumps(answer, ensure_ascii=False)

    def system_prompt_block(self) -> str:
        source, self._source = self._source, "compact"
        answer = self._request("start", source=source)
        if "error" in answer:
            return f"Your memory could not be loaded, and nothing is being remembered: {answer['error']}"
        return str(answer["context"])

    def prefetch(self, query: str, **_: Any) -> str:
        return str(self._request("prompt", text=query).get("context", ""))

    def sync_turn(self, user_content: str, assistant_content: str, **details: Any) -> None:
        messages = details.get("messages") or []
        start = max((n for n, message in enumerate(messages) if message.get("role") == "user"), default=0)
        summaries = [message.get("content") for message in messages if message.get("_compressed_summary")]
        summary = summaries[-1] if summaries and isinstance(summaries[-1], str) else ""
        self._request(
            "turn_end", text=assistant_content, edits=_edited_paths(messages[start:]), summary=summary
        )

    def on_session_switch(self, new_session_id: str, **details: Any) -> None:
        """End the session, unless Hermes only gave it a new id on compacting it: that keeps one journal entry."""
        if details.get("reason") != "compression" and new_session_id != self._session:
            self._request("end")
            self._session, self._source = new_session_id, "clear" if details.get("reset") else "resume"

    def shutdown(self) -> None:
        if self._session:
            self._request("end")

    def _load_settings(self) -> Json:
        settings = dict(json.loads((self._home / "plugins/nafuda/nafuda.json").read_bytes()))
        if settings["profile"] != (self._home.name if self._home.parent.name == "profiles" else "default"):
            raise ValueError(f"its plugin was copied from the profile {settings['profile']}")
        return settings

    def _export_identity(self) -> None:
        """Set variables so that `nafuda` in the agent's terminal is that agent or nobody, never the person."""
        try:
            ours = self._load_settings()["environment"]
        except (OSError, ValueError, KeyError):
            ours = {}
        if "NAFUDA_SESSION" not in os.environ:
            os.environ.update({name: value for name, value in ours.items() if name not in os.environ})
        if any(os.environ.get(name) != ours.get(name) for name in ("NAFUDA_AGENT", "NAFUDA_PROJECT")):
            os.environ.pop("NAFUDA_AGENT", None)
        os.environ["NAFUDA_SESSION"] = "hermes"

    def _request(self, kind: str, timeout: float = _TIMEOUT_SECONDS, **fields: Any) -> Json:
        """Return nafuda's answer, which has `error` if it failed. Pass any notice on to the person."""
        request = {
            "kind": kind,
            "home": str(self._home),
            "session": self._session,
            "attended": self._attended,
        }
        try:
            answer = _run(self._load_settings(), request | fields, timeout)
        except (OSError, ValueError, KeyError, subprocess.TimeoutExpired) as problem:
            message = f"nafuda did not answer ({problem}). Run `nafuda adapter install hermes` again."
            answer = {"error": message, "notice": message}
        if notice := answer.pop("notice", None):
            self._warn(notice)
        return answer


def _run(settings: Json, request: Json, timeout: float) -> Json:
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")
    }
    result = subprocess.run(
        settings["command"],
        input=json.dumps(request).encode(),
        env=inherited | settings["environment"],
        capture_output=True,
        timeout=timeout,
    )
    if result.returncode:
        raise ValueError(result.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return dict(json.loads(result.stdout))


def _edited_paths(messages: list[Json]) -> list[str]:
    """Return the files that Hermes's own tools were asked to change."""
    paths = []
    for call in (call for message in messages for call in message.get("tool_calls") or ()):
        try:
            if call["function"]["name"] in _EDITING_TOOLS:
                path = os.path.expanduser(json.loads(call["function"]["arguments"])["path"])
                paths.append(os.path.abspath(os.path.join(os.environ.get("TERMINAL_CWD", ""), path)))
        except (KeyError, TypeError, ValueError):
            continue  # the model's call was malformed, so it changed nothing
    return paths


def register(ctx: Any) -> None:
    """Register the provider. Hermes calls this when it loads the plugin."""
    ctx.register_memory_provider(Nafuda())
