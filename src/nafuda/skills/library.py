"""The skills that one caller can use: its own, the project's, and those in folders that the settings name."""

from __future__ import annotations

import os
from collections.abc import Sequence

from nafuda.base.errors import NotFound
from nafuda.base.text import did_you_mean
from nafuda.base.variables import getenv
from nafuda.base.words import fold
from nafuda.git import repository
from nafuda.skills import document, index, matching
from nafuda.skills.folders import search, stamp
from nafuda.skills.skill import AGENT, FOLDER, PROJECT, Match, Problem, Skill

__all__ = ["Library", "Match", "Problem", "Skill"]


class Library:
    def __init__(self, root: str, agent: str | None, folders: list[str]) -> None:
        """`folders` are absolute, or begin with ~, or are relative to the project's root."""
        self.root = os.path.abspath(root)
        own = [(os.path.join(".nafuda", "agents", agent, "skills"), AGENT)] if agent else []
        named = [(os.path.expanduser(folder), FOLDER) for folder in folders]
        self._places = [
            (os.path.normpath(os.path.join(self.root, folder)), source)
            for folder, source in [*own, (os.path.join(".nafuda", "skills"), PROJECT), *named]
        ]
        if main := _main_checkout(self.root):
            there = (path.replace(self.root, main, 1) for path, _ in self._places)
            self._places += [(path, FOLDER) for path in there if os.path.isdir(path)]

    def skills(self) -> list[Skill]:
        """Every skill in use, by name. Of two with one name, the one from the nearer source is in use."""
        known = index.current(self._places, refresh=True)
        return sorted(map(known.skill, range(len(known.skills))), key=lambda skill: fold(skill.name))

    def find(self, name: str) -> Skill:
        """The skill with this name, or else the one in a folder of this name or at this path."""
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
        """The text after the front matter of the skill at `path`."""
        return document.load(path)[1]

    def match(self, prompt: str, *, refresh: bool = True) -> list[Match]:
        """At most three skills that the prompt calls for, best first.

        Without `refresh`, new and edited skills may go unseen, but those returned are up to date.
        """
        known = index.current(self._places, refresh=refresh)
        matches = matching.judge(known, prompt)
        if refresh or all(stamp(match.path) == known.stamps[match.path] for match in matches):
            return matches
        return self.match(prompt)

    def explain(self, prompt: str) -> list[Match]:
        """Every skill, best first, with whether it would be suggested and why."""
        return matching.judge(index.current(self._places, refresh=True), prompt, everything=True)

    def check(self) -> list[Problem]:
        """What is broken or doubtful in the skill files."""
        from nafuda.skills.indexing import survey

        return survey(search(self._places))[1]

    def save(
        self, name: str, description: str, body: str, triggers: Sequence[str] = (), *, replace: bool = True
    ) -> Skill:
        """Write a skill into the agent's own folder, or the project's if the caller is no agent."""
        from nafuda.skills import authoring

        folder, source = self._places[0]
        own = [skill for skill in self.skills() if skill.source == source]
        path = authoring.place(self.root, folder, name, own, replace=replace)
        authoring.write(path, name, description, body, triggers)
        return self.find(path)


def _main_checkout(root: str) -> str:
    """The project's folder in the person's checkout, if `root` is a worktree that lacks their uncommitted skills."""
    needs_them = getenv("NAFUDA_RUN") or not os.path.isfile(f"{root}/.nafuda/config.toml")
    repo = repository.find_repository(root) if needs_them else None
    if repo and repo.own != repo.common and repo.common.endswith("/.git"):
        return os.path.dirname(repo.common) + root.removeprefix(repo.top)
    return ""
