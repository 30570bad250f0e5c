"""The clients' folders of skills in the project, which are added to `skills.folders` and read in place."""

import os
from functools import partial

from nafuda.adoption.steps import Findings, Project, Step
from nafuda.agents import approvals, config, layout
from nafuda.agents.editing import edit_files
from nafuda.backend.base import Backend
from nafuda.base.text import count
from nafuda.clients import CLIENTS, loading
from nafuda.skills import files, reader
from nafuda.skills.skill import FOLDER
from nafuda.transfer.records import Skipped

_SETTING = "skills.folders"


def find(project: Project) -> Findings:
    known = [".nafuda/skills", *project.settings.get(_SETTING, [])]
    seen = {os.path.realpath(os.path.join(project.root, os.path.expanduser(each))) for each in known}
    for folder in (each for name in CLIENTS for each in project.select_own(loading.load(name).skill_folders)):
        path, real = project.show(folder), os.path.realpath(folder)  # one is often a link to another
        is_new = real not in seen and f"skills {path}" not in project.marks
        seen.add(real)
        if not is_new:
            continue
        skills, problems = reader.read_all(files.search([(folder, FOLDER)]))
        yield from (Skipped(project.show(each.path), each.message) for each in problems if each.broken)
        if skills:
            summary = f"{count(len(skills), 'skill')}, read in place"
            add = partial(_add_folder, project.backend, path)
            yield Step("skills", path, len(skills), summary, add, (f"skills {path}",))


def _add_folder(backend: Backend, folder: str) -> None:
    def add(text: str | None) -> str | None:
        return text and config.with_setting(text, _SETTING, [*config.parse(text).get(_SETTING, []), folder])

    with edit_files(backend, {layout.CONFIG: add}) as changes:
        approvals.approve(backend, changes)
