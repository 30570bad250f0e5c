"""Installing the provider in Hermes's profiles, and removing it.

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
from nafuda.base.files import read_or_empty, read_text, write_atomically
from nafuda.base.home import home as nafuda_home
from nafuda.base.home import private_folder
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import count, did_you_mean, digest
from nafuda.clients.common import dig
from nafuda.clients.install import nafuda_command
from nafuda.memory import operations as memory
from nafuda.store.notes import text_digest
from nafuda.transfer.importer import operations as importer
from nafuda.transfer.importer.agent_mapping import AgentMapping
from nafuda.transfer.records import AgentProfile

_ROOT_PROFILE = "default"
_PLUGIN = "plugins/nafuda"
_SETTINGS = "nafuda.json"  # in the plugin's folder
_BACKUP = "config.before"  # likewise
_REGISTRY = "hermes-profiles"  # in nafuda's home, with a symbolic link to each profile that has the plugin
_MAX_FILE_BYTES = 4 * 2**20
_MANIFEST = (
    f"name: nafuda\nversion: {__version__}\ndescription: Identity, bounded memory and mail from nafuda\n"
)


class ProfileChange(Record):
    """A profile that the plugin was installed in or removed from."""

    profile: str
    home: str
    agent: str
    notices: list[str]


def find_profiles(root: str | None, chosen: Sequence[str]) -> dict[str, Path]:
    """Return the folder of each chosen profile, or of all. `root` is a Hermes home, or one profile's folder."""
    folder = Path(os.path.abspath(os.path.expanduser(root or os.environ.get("HERMES_HOME") or "~/.hermes")))
    if not any((folder / name).exists() for name in ("config.yaml", "SOUL.md", "memories", "profiles")):
        raise BadInput(f"{folder} is not a Hermes home. Run Hermes once, or give --home DIR.")
    found = {_profile_at(folder): folder}
    found |= {each.name: each for each in sorted(folder.glob("profiles/[!.]*")) if each.is_dir()}
    for name in chosen:
        if name.lower() not in found:
            hint = did_you_mean(name, list(found))
            raise BadInput(f"{folder} has no profile {name[:80]!r}.{hint} Choose from {', '.join(found)}.")
    return {name.lower(): found[name.lower()] for name in chosen} or found


def install(backend: Backend, profiles: dict[str, Path]) -> list[ProfileChange]:
    """Install the plugin. Each profile acts as the agent that an import made of it, or as the chosen agent."""
    state = importer.get_import_state(backend)
    team = [agent.name for agent in agents.team(backend)]
    chosen = backend.hints.chosen
    if chosen and len(profiles) > 1:
        raise BadInput(f"--agent is for one profile. Add --profile, with one of {', '.join(profiles)}.")
    mapping = AgentMapping([AgentProfile(name) for name in profiles], state, None)
    planned = []
    for profile, home in profiles.items():
        names = [agents.whoami(backend).agent] if chosen else [_agent_of(home), mapping.of(profile)]
        if not (agent := next((name for name in names if name in team), None)):
            raise BadInput(
                f"No agent here stands for the profile {profile}. Run `nafuda import {home}` first, "
                f"or add --profile {profile} --agent NAME ({', '.join(team)})."
            )
        before = _read_config(home)
        after = config.enable(before, str(home / "config.yaml"))
        change = ProfileChange(profile, str(home), agent, _notices(backend, home, agent, before))
        planned.append((change, before, after))
    for change, before, after in planned:
        _write_plugin(Path(change.home), _environment(backend, change.agent), before, after)
    return [change for change, _, _ in planned]


def remove(profiles: Iterable[Path]) -> list[ProfileChange]:
    """Remove the plugin from each of the profiles that has it, and restore its config.yaml."""
    planned = [(home, _restored_config(home)) for home in profiles if (home / _PLUGIN).is_dir()]
    changes = []
    for home, text in planned:
        changes.append(ProfileChange(_profile_at(home), str(home), _agent_of(home), []))
        if text is None:
            (home / "config.yaml").unlink(missing_ok=True)
        else:
            write_atomically(home / "config.yaml", text)
        shutil.rmtree(home / _PLUGIN)
        _registry_link(home).unlink(missing_ok=True)
    return changes


def installed_profiles(root: str) -> list[Path]:
    """Return the folders of the profiles whose plugin uses this project."""
    known = sorted(link.readlink() for link in Path(nafuda_home(), _REGISTRY).glob("*") if link.is_symlink())
    return [
        home for home in known if dig(_read_plugin_settings(home), "environment", "NAFUDA_PROJECT") == root
    ]


def find_problem(home: Path, team: list[str]) -> str:
    """Return why the provider in this profile would not work, or ""."""
    if (agent := _agent_of(home)) not in team:
        return f"It remembers as {agent or 'another profile'}, which is no agent here."
    if _read_plugin_settings(home).get("command") != _command():
        return "Its plugin starts another nafuda, or one that has moved."
    settings = config.read_settings(_read_config(home), str(home / "config.yaml"))
    if settings.get("provider") != config.PROVIDER:
        return "Its config.yaml no longer names nafuda as the provider."
    return ""


def is_outdated(home: Path) -> bool:
    """Return whether the profile's copy of the provider is that of another release."""
    return read_or_empty(str(home / _PLUGIN / "__init__.py")) != _provider_source()


def _provider_source() -> bytes:
    return (resources.files(__package__) / "provider.py").read_bytes()


def _registry_link(home: Path) -> Path:
    return Path(private_folder(_REGISTRY), digest(str(home)))


def _command() -> list[str]:
    return [*nafuda_command(), "adapter", "answer"]


def _read_config(home: Path) -> str:
    """Return config.yaml with its own line ends and byte order mark. Hermes reads only UTF-8."""
    path = home / "config.yaml"
    if not path.exists():
        return ""
    read_text(path, _MAX_FILE_BYTES)  # raises unless it is a readable text file within the limit
    data = path.read_bytes()
    if data.decode(errors="replace").encode() != data or b"\0" in data:
        raise BadInput(f"{path} is not UTF-8, so Hermes cannot read it either. Save it as UTF-8.")
    if re.search(rb"\r(?!\n)", data):
        raise BadInput(f"{path} has lines that end in CR alone. Save it with LF or CRLF line ends.")
    return data.decode()


def _read_plugin_settings(home: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((home / _PLUGIN / _SETTINGS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _agent_of(home: Path) -> str:
    """Return the profile's agent, or "". A profile that was cloned has another's plugin, but not its agent."""
    record = _read_plugin_settings(home)
    return str(record["environment"]["NAFUDA_AGENT"]) if record.get("profile") == _profile_at(home) else ""


def _profile_at(home: Path) -> str:
    return home.name if home.parent.name == "profiles" else _ROOT_PROFILE


def _environment(backend: Backend, agent: str) -> dict[str, str]:
    """Return the provider's variables. A database's URL and a token are secrets, so Hermes must supply them."""
    store = {"NAFUDA_HOME": os.path.abspath(home)} if (home := os.environ.get("NAFUDA_HOME")) else {}
    return {"NAFUDA_PROJECT": backend.root, "NAFUDA_AGENT": agent, **store}


def _write_plugin(home: Path, environment: dict[str, str], before: str, after: str) -> None:
    """Write the plugin, and config.yaml last, so that Hermes is never pointed at half a plugin."""
    folder, record, path = home / _PLUGIN, _read_plugin_settings(home), home / "config.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    if before != after:
        earlier = config.read_settings(before, str(path))
        if earlier.get("provider") == config.PROVIDER:  # partly switched back by hand
            record |= {"digest": None}
        else:
            os.close(os.open(folder / _BACKUP, os.O_CREAT, 0o600))  # settings may hold keys
            write_atomically(folder / _BACKUP, before)
            record |= {"before": earlier, "existed": path.exists(), "digest": digest(after)}
    record |= {"profile": _profile_at(home), "command": _command(), "environment": environment}
    write_atomically(folder / _SETTINGS, json.dumps(record, indent=2, default=str) + "\n")
    write_atomically(folder / "plugin.yaml", _MANIFEST)
    write_atomically(folder / "__init__.py", _provider_source())
    with suppress(FileExistsError):
        _registry_link(home).symlink_to(home)
    write_atomically(path, after)


def _restored_config(home: Path) -> str | None:
    """Return what config.yaml is to hold without the plugin, or None if it is to be deleted."""
    record, text, backup = _read_plugin_settings(home), _read_config(home), home / _PLUGIN / _BACKUP
    if record.get("digest") == digest(text) and backup.is_file():
        return backup.read_bytes().decode() if record.get("existed") else None
    return config.disable(text, str(home / "config.yaml"), record.get("before", {})) or None


def _notices(backend: Backend, home: Path, agent: str, config_text: str) -> list[str]:
    """Return a notice for each thing that Hermes gives its model now and will stop giving."""
    settings, notices = config.read_settings(config_text, str(home / "config.yaml")), []
    if settings.get("provider") not in (None, "", config.PROVIDER):
        notices.append(
            f"Hermes takes one provider, so {settings['provider']} is off until nafuda is removed."
        )
    notes = memory.list_notes(backend.with_hints(backend.hints.replace(chosen=agent)), everything=True)
    known = {text_digest(note.text) for note in notes}
    for name, switch in (("MEMORY.md", "memory_enabled"), ("USER.md", "user_profile_enabled")):
        if settings.get(switch, True) and (file := home / "memories" / name).is_file():
            sections = re.split(r"(?m)^§[ \t]*$", read_text(file, _MAX_FILE_BYTES))
            entries = filter(None, map(str.strip, sections))
            if missing := {text_digest(mask(entry)[0]) for entry in entries} - known:
                notices.append(
                    f"{name} has {count(len(missing), 'note')} that {agent} lacks. "
                    f"To bring them: nafuda import {file} --format hermes --agent {agent}"
                )
    return notices
