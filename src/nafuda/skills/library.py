"""The skills that one caller can use, and the text that offers them to an agent.

The index is derived from files in the caller's checkout, so it is cached on this machine and stays out of the
store, which may be remote. A cache that is missing, damaged or left by other code is rebuilt, and only
rebuilding imports YAML and the vocabulary.
"""

import marshal
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from nafuda import base
from nafuda.base.cache import Cache
from nafuda.base.errors import NotFound
from nafuda.base.text import clip, did_you_mean, digest, one_line, quote_lines, size, storable
from nafuda.base.variables import absolute_path, getenv
from nafuda.base.words import fold
from nafuda.git import repository
from nafuda.skills import files
from nafuda.skills.matching import SkillIndex, find_matches
from nafuda.skills.skill import AGENT, FOLDER, PROJECT, Match, Skill, SkillProblem

_CACHE = Cache("skills")
_MAX_DESCRIPTION_BYTES = 160


class Library:
    """An agent's own skills, the project's, and those in the folders that the settings name."""

    def __init__(self, root: str, agent: str | None, folders: list[str]) -> None:
        """`folders` are absolute, or begin with ~, or are relative to the project's root."""
        self.root = absolute_path(root)
        own = [(os.path.join(".nafuda", "agents", agent, "skills"), AGENT)] if agent else []
        named = [(os.path.expanduser(folder), FOLDER) for folder in folders]
        self._folders = [
            (os.path.normpath(os.path.join(self.root, folder)), source)
            for folder, source in [*own, (os.path.join(".nafuda", "skills"), PROJECT), *named]
        ]
        if main := _main_checkout(self.root):
            in_main = (path.replace(self.root, main, 1) for path, _ in self._folders)
            self._folders += [(path, FOLDER) for path in in_main if os.path.isdir(path)]

    def skills(self) -> list[Skill]:
        """Return every skill in use, by name. Of two with one name, that from the nearer source is in use."""
        index = _load_index(self._folders, refresh=True)
        return sorted(map(index.skill, range(len(index.skills))), key=lambda skill: fold(skill.name))

    def find(self, name: str) -> Skill:
        """Return the skill with this name, or else the one at this path or in a folder of this name."""
        skills, wanted = self.skills(), fold(name.strip().removeprefix("/"))
        path = os.path.normpath(os.path.join(self.root, name))
        for fits in (
            lambda skill: fold(skill.name) == wanted,
            lambda skill: path in (skill.path, os.path.dirname(skill.path)),
            lambda skill: fold(os.path.dirname(skill.path)).endswith(os.sep + wanted),
        ):
            if skill := next(filter(fits, skills), None):
                return skill
        for problem in self.check():
            if problem.broken and fold(os.path.basename(os.path.dirname(problem.path))) == wanted:
                raise NotFound(f"The skill at {problem.path} is broken: {problem.message}")
        nearest = did_you_mean(name, [skill.name for skill in skills])
        raise NotFound(f"There is no skill {name[:100]!r}.{nearest} `nafuda skill list` shows them all.")

    def body(self, path: str) -> str:
        """Return the text after the front matter of the skill at `path`."""
        return files.read_parts(path).body

    def match(self, prompt: str, *, refresh: bool = True) -> list[Match]:
        """Return at most three skills that the prompt calls for, best first.

        Without `refresh`, new and edited skills may go unseen, but those returned are up to date.
        """
        index = _load_index(self._folders, refresh=refresh)
        matches = find_matches(index, prompt)
        if refresh or all(files.stamp(match.path) == index.stamps[match.path] for match in matches):
            return matches
        return self.match(prompt)

    def without_listed(self, matches: list[Match], listed: list[str]) -> list[Match]:
        """Return the matches without those among these files, or with a copy there: a client offers those itself."""
        real, names = set(map(os.path.realpath, listed)), set(map(_folder_name, listed))
        return [
            match
            for match in matches
            if os.path.realpath(match.path) not in real
            and (_folder_name(match.path) not in names or "/.nafuda/" in match.path.removeprefix(self.root))
        ]

    def explain(self, prompt: str) -> list[Match]:
        """Return every skill, best first, with whether it would be suggested and why."""
        return find_matches(_load_index(self._folders, refresh=True), prompt, everything=True)

    def check(self, other_agents: Sequence[str] = ()) -> list[SkillProblem]:
        """Return what is broken or doubtful in the skill files, and in those of the other agents named."""
        from nafuda.skills import reader  # slow to import

        _, problems = reader.read_all(files.search(self._folders))
        others = [problem for agent in other_agents for problem in Library(self.root, agent, []).check()]
        return list(dict.fromkeys(problems + others))

    def save(
        self, name: str, description: str, body: str, triggers: Sequence[str] = (), *, replace: bool = True
    ) -> Skill:
        """Write a skill into the agent's own folder, or the project's if the caller is no agent."""
        from nafuda.skills import authoring  # slow to import

        folder, source = self._folders[0]
        own = [skill for skill in self.skills() if skill.source == source]
        path = authoring.choose_path(self.root, folder, name, own, replace=replace)
        authoring.write(path, name, description, body, triggers)
        return self.find(path)


def _folder_name(path: str) -> str:
    return os.path.basename(os.path.dirname(path))


def offer(matches: list[Match], bodies: dict[str, str], budget: int) -> tuple[str, list[str]]:
    """Return text of at most `budget` bytes that offers the matches to an agent, and the paths offered.

    In order of rank, a sure match is given whole if it fits in what is left, and any other gets a pointer.
    """
    blocks, offered, remaining = [], [], budget + 1  # the last block needs no newline
    for match in matches:
        body = bodies.get(match.path, "") if match.sure else ""
        choices = [_render_body(match, body)] if body.strip() and len(body) <= remaining else []
        choices += [_render_pointer(match, _MAX_DESCRIPTION_BYTES), _render_pointer(match, 0)]
        if block := next((choice for choice in choices if size(choice) < remaining), ""):
            blocks.append(block)
            offered.append(match.path)
            remaining -= size(block) + 1
    return storable("\n".join(blocks)), offered  # a path need not be UTF-8


def _render_body(match: Match, body: str) -> str:
    """Quote every line of the skill, so that none can close the block or pass for one of nafuda's own."""
    heading = f"The skill {one_line(match.name)!r} fits this prompt. Its steps, from {one_line(match.path)}:"
    return f"{heading}\n{quote_lines(body)}"


def _render_pointer(match: Match, description_bytes: int) -> str:
    handle = one_line(match.path if match.shared_name else match.name)
    description = clip(one_line(match.description), description_bytes)
    return f"The skill {handle!r} may help; load it with the `skill` tool. {description}".rstrip()


def _load_index(folders: list[tuple[str, str]], *, refresh: bool) -> SkillIndex:
    """Return the index of the skills in these folders. Without `refresh`, a cached one is taken on trust."""
    if not any(os.path.isdir(folder) for folder, _ in folders):
        return _empty_index({})
    key, version = digest(ascii(folders)), _code_version()
    index = _read_cache(key, version)
    if index and (not refresh or files.is_unchanged(index.stamps)):
        return index
    result = files.search(folders)
    if result.files:
        from nafuda.skills.indexing import build_index  # slow to import

        index = build_index(result)
    else:
        index = _empty_index(result.stamps)
    _CACHE.sweep(keep_recently_read=True)  # worktrees come and go
    _CACHE.write(key, version + marshal.dumps(index.fields()))
    return index


def _empty_index(stamps: dict[str, files.Stamp]) -> SkillIndex:
    return SkillIndex(stamps, skills=[], postings={}, phrases=[], chores=frozenset(), lexicon={})


def _read_cache(key: str, version: bytes) -> SkillIndex | None:
    data = _CACHE.read_bytes(key)
    if data.startswith(version):
        with suppress(EOFError, ValueError, TypeError):
            return SkillIndex(**marshal.loads(memoryview(data)[len(version) :]))
    return None


def _code_version() -> bytes:
    """Return a line that changes with Python, the stemmer, and the code and data that build an index."""
    import Stemmer  # a shared library, which a project with no skills need not load

    paths = [Stemmer.__file__]
    for folder in (*base.__path__, os.path.dirname(__file__)):
        paths += [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if "." in name]
    return f"{sys.hexversion} {[files.stamp(path) for path in paths]}\n".encode()


def _main_checkout(root: str) -> str:
    """Return the project's folder in the person's checkout, or "".

    It is needed when `root` is a worktree, which lacks their uncommitted skills.
    """
    lacks_skills = getenv("NAFUDA_RUN") or not os.path.isfile(f"{root}/.nafuda/config.toml")
    repo = repository.find_repository(root) if lacks_skills else None
    if repo and repo.own != repo.common and repo.common.endswith("/.git"):
        return os.path.dirname(repo.common) + root.removeprefix(repo.top)
    return ""
