"""Starting a client as an agent, with wiring of its own, so that any folder or worktree will do."""

import shutil

from nafuda.base import environment, events
from nafuda.base.errors import BadInput, Error
from nafuda.clients import load, unshared, wiring
from nafuda.clients.protocol import Hookup, Job, Launch, Outcome
from nafuda.git import project_keys
from nafuda.sessions.briefing import Briefing


def attended(name: str, briefing: Briefing, folder: str, arguments: list[str]) -> Launch:
    """The client for a person to use in `folder`. Here and below, `env` is the whole environment."""
    hookup = _prepare(name, folder, arguments, briefing.ceiling)
    for obstacle in load(name).obstacles(project_keys.default_root(folder)):
        if not obstacle.expected:  # a run brings what is needed for those that are
            raise Error(f"{load(name).TITLE} would run without its identity. {obstacle.message}")
    return _as_agent(load(name).launch(hookup, arguments), briefing.agent)


def unattended(name: str, briefing: Briefing, job: Job) -> Launch:
    """The client doing a job alone. Run it in `job.folder`, write `stdin` to it, and close that.

    Some clients put a hook's words after the prompt. So the briefing opens the prompt itself, and the hooks
    give it again only after a compaction.
    """
    client = load(name)
    hookup = _prepare(name, job.folder, list(job.arguments), briefing.ceiling)
    if not client.WIRED_PER_RUN:
        for file in client.settings_files(job.folder):
            unshared.hide_change(file.path)
    launch = client.wake(hookup, job.replace(prompt=briefing.text + events.WAKE_HEADING + job.prompt))
    return _as_agent(launch.replace(env={**launch.env, events.WOKEN_VARIABLE: "1"}), briefing.agent)


def outcome(name: str, exit_code: int, stdout: str, stderr: str) -> Outcome:
    """How a job ended. Clients exit with 0 from a blocked prompt, so the exit code alone does not tell."""
    return load(name).outcome(exit_code, stdout, stderr)


def _prepare(name: str, folder: str, arguments: list[str], briefing_bytes: int) -> Hookup:
    client = load(name)
    if not shutil.which(name):
        raise Error(
            f"{client.TITLE} is not installed: `{name}` is not on PATH. Install it, or choose another."
        )
    for option in {word.partition("=")[0] for word in arguments} & {*client.SKIPS_HOOKS}:
        raise BadInput(f"With {option}, {client.TITLE} would run without its identity. Leave that out.")
    if not client.WIRED_PER_RUN and not wiring.is_wired(None, name):
        wiring.connect(folder, [name], briefing_bytes=briefing_bytes)
    return Hookup(wiring.program(), "run", briefing_bytes)


def _as_agent(launch: Launch, agent: str) -> Launch:
    return launch.replace(env=environment.agent_environment(agent) | launch.env)
