"""Putting the provider into Hermes's profiles, and taking it out.

Every profile is checked before any is changed. The plugin's folder keeps the earlier config.yaml, which comes
back byte for byte unless the file has been edited since; then only our three settings are put back.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

from nafuda import __version__
from nafuda.adapters.hermes import config
from nafuda.agents import operations as agents
from nafuda.backend.base import Backend
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text, write_atomically
from nafuda.base.home import home as own_home
from nafuda.base.home import private_folder
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import count, did_you_mean, digest
from nafuda.clients.common import dig
from nafuda.clients.install import nafuda_command
from nafuda.memory import operations as memory
from nafuda.store.notes import text_digest
from nafuda.transfer import operations as transfer
from nafuda.transfer.importer.agent_mapping import AgentMapping
from nafuda.transfer.records import AgentProfile

_ROOT_PROFILE = "default"
_PLUGIN, _SETTINGS, _COPY = "plugins/nafuda", "nafuda.json", "config.before"
_KNOWN = "hermes-profiles"  # in nafuda's home, with a link to each profile that has the plugin
_LARGEST_FILE = 4 * 2**20
_MANIFEST = (
    f"name: nafuda\nversion: {__version__}\ndescription: Identity, bounded memory and mail from nafuda\n"
)


class ProfileChange(Record):
    profile: str
    home: str
    agent: str
    notices: list[str]


def find_profiles(root: str | None, chosen: Sequence[str]) -> dict[str, Path]:
    """By profile. `root` is a Hermes home, or one profile's folder."""
    folder = Path(os.path.abspath(os.path.expanduser(root or os.environ.get("HERMES_HOME") or "~/.hermes")))
    if not any((folder / sign).exists() for sign in ("config.yaml", "SOUL.md", "memories", "profiles")):
        raise BadInput(f"{folder} is not a Hermes home. Run Hermes once, or give --home DIR.")
    found = {_profile_at(folder): folder}
    found |= {each.name: each for each in sorted(folder.glob("profiles/[!.]*")) if each.is_dir()}
    for name in chosen:
        if name.lower() not in found:
            hint = did_you_mean(name, list(found))
            raise BadInput(f"{folder} has no profile {name[:80]!r}.{hint} Choose from {', '.join(found)}.")
    return {name.lower(): found[name.lower()] for name in chosen} or found


def install(backend: Backend, profiles: dict[str, Path]) -> list[ProfileChange]:
    """Each profile becomes the agent that an import made of it, or the one that the link has chosen."""
    roster, team = transfer.get_import_state(backend), [agent.name for agent in agents.team(backend)]
    if backend.hints.chosen and len(profiles) > 1:
        raise BadInput(f"--agent is for one profile. Add --profile, with one of {', '.join(profiles)}.")
    naming, planned = AgentMapping([AgentProfile(name) for name in profiles], roster, None), []
    for profile, home in profiles.items():
        names = (
            [agents.whoami(backend).agent] if backend.hints.chosen else [_agent_of(home), naming.of(profile)]
        )
        if not (agent := next((name for name in names if name in team), None)):
            raise BadInput(
                f"No agent here stands for the profile {profile}. Run `nafuda import {home}` first, "
                f"or add --profile {profile} --agent NAME ({', '.join(team)})."
            )
        before = _config(home)
        after = config.switched_on(before, str(home / "config.yaml"))
        planned.append(
            (ProfileChange(profile, str(home), agent, _losses(backend, home, agent, before)), before, after)
        )
    for change, before, after in planned:
        _put_in(Path(change.home), _environment(backend, change.agent), before, after)
    return [change for change, _, _ in planned]


def remove(profiles: Iterable[Path]) -> list[ProfileChange]:
    planned = [(home, _restored(home)) for home in profiles if (home / _PLUGIN).is_dir()]
    changes = []
    for home, text in planned:
        changes.append(ProfileChange(_profile_at(home), str(home), _agent_of(home), []))
        if text is None:
            (home / "config.yaml").unlink(missing_ok=True)
        else:
            write_atomically(home / "config.yaml", text)
        shutil.rmtree(home / _PLUGIN)
        _link_to(home).unlink(missing_ok=True)
    return changes


def installed_profiles(root: str) -> list[Path]:
    """The folders of the profiles that remember in this project."""
    known = sorted(
        backend.readlink() for backend in Path(own_home(), _KNOWN).glob("*") if backend.is_symlink()
    )
    return [home for home in known if dig(_installed(home), "environment", "NAFUDA_PROJECT") == root]


def find_problem(home: Path, team: list[str]) -> str:
    """Why the provider in this profile would not serve; or nothing."""
    if (agent := _agent_of(home)) not in team:
        return f"It remembers as {agent or 'another profile'}, which is no agent here."
    if _installed(home).get("command") != _command():
        return "Its plugin starts another nafuda, or one that has moved."
    if config.settings(_config(home), str(home / "config.yaml")).get("provider") != config.OURS["provider"]:
        return "Its config.yaml no longer names nafuda as the provider."
    return ""


def _link_to(home: Path) -> Path:
    return Path(private_folder(_KNOWN), digest(str(home)))


def _command() -> list[str]:
    return [*nafuda_command(), "adapter", "answer"]


def _config(home: Path) -> str:
    """With its own line ends and byte order mark. Hermes reads it as UTF-8, so no other encoding will do."""
    path = home / "config.yaml"
    if not path.exists():
        return ""
    read_text(path, _LARGEST_FILE)
    data = path.read_bytes()
    if data.decode(errors="replace").encode() != data or b"\0" in data:
        raise BadInput(f"{path} is not UTF-8, so Hermes cannot read it either. Save it as UTF-8.")
    if re.search(rb"\r(?!\n)", data):
        raise BadInput(f"{path} has lines that end in CR alone. Save it with LF or CRLF line ends.")
    return data.decode()


def _installed(home: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((home / _PLUGIN / _SETTINGS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _agent_of(home: Path) -> str:
    """A profile that was cloned from another has its plugin, but is not its agent."""
    record = _installed(home)
    return str(record["environment"]["NAFUDA_AGENT"]) if record.get("profile") == _profile_at(home) else ""


def _profile_at(home: Path) -> str:
    return home.name if home.parent.name == "profiles" else _ROOT_PROFILE


def _environment(backend: Backend, agent: str) -> dict[str, str]:
    """A database's URL and a token are secrets, so they must come from Hermes's own environment."""
    store = {"NAFUDA_HOME": os.path.abspath(home)} if (home := os.environ.get("NAFUDA_HOME")) else {}
    return {"NAFUDA_PROJECT": backend.root, "NAFUDA_AGENT": agent, **store}


def _put_in(home: Path, environment: dict[str, str], before: str, after: str) -> None:
    """config.yaml changes last, so Hermes is never pointed at half a plugin."""
    folder, record, path = home / _PLUGIN, _installed(home), home / "config.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    if before != after:
        earlier = config.settings(before, str(path))
        if earlier.get("provider") == config.OURS["provider"]:  # partly switched back by hand
            record |= {"digest": None}
        else:
            os.close(os.open(folder / _COPY, os.O_CREAT, 0o600))  # settings may hold keys
            write_atomically(folder / _COPY, before)
            record |= {"before": earlier, "existed": path.exists(), "digest": digest(after)}
    record |= {
        "profile": _profile_at(home),
        "command": _command(),
        "environment": environment,
    }
    write_atomically(folder / _SETTINGS, json.dumps(record, indent=2, default=str) + "\n")
    write_atomically(folder / "plugin.yaml", _MANIFEST)
    write_atomically(
        folder / "__init__.py", resources.files(__package__).joinpath("provider.py").read_bytes()
    )
    with suppress(FileExistsError):
        _link_to(home).symlink_to(home)
    write_atomically(path, after)


def _restored(home: Path) -> str | None:
    """What config.yaml is to hold, or None if there is to be none."""
    record, text, copy = _installed(home), _config(home), home / _PLUGIN / _COPY
    if record.get("digest") == digest(text) and copy.is_file():
        return copy.read_bytes().decode() if record.get("existed") else None
    return config.switched_off(text, str(home / "config.yaml"), record.get("before", {})) or None


def _losses(backend: Backend, home: Path, agent: str, config_text: str) -> list[str]:
    """What Hermes gives its model today and will no longer give."""
    present, notices = config.settings(config_text, str(home / "config.yaml")), []
    if present.get("provider") not in (None, "", config.OURS["provider"]):
        notices.append(f"Hermes takes one provider, so {present['provider']} is off until nafuda is removed.")
    here = memory.list_notes(backend.with_hints(backend.hints.replace(chosen=agent)), everything=True)
    known = {text_digest(note.text) for note in here}
    for name, switch in (("MEMORY.md", "memory_enabled"), ("USER.md", "user_profile_enabled")):
        if present.get(switch, True) and (file := home / "memories" / name).is_file():
            entries = filter(None, map(str.strip, re.split(r"(?m)^§[ \t]*$", read_text(file, _LARGEST_FILE))))
            if missing := {text_digest(mask(entry)[0]) for entry in entries} - known:
                notices.append(
                    f"{name} has {count(len(missing), 'note')} that {agent} lacks. "
                    f"To bring them: nafuda import {file} --format hermes --agent {agent}"
                )
    return notices
